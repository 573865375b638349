/* A reference to a file's bytes: where they are stored, and what they must read as.
 *
 * Only `pack` and `content` look inside one. In format 1 a file is stored as it is, in one range of one pack,
 * so `stored` equals `size`. Whatever plans I/O goes by the former, and whatever fills memory by the latter.
 */
#ifndef FLOE_CONTENT_REF_H
#define FLOE_CONTENT_REF_H

#include "util/bytes.h"
#include "util/hash.h"

#include <floeberg/store.h>

typedef struct {
    uint64_t pack, item;
    uint64_t offset, stored; /* the range of the pack */
    uint64_t size, checksum; /* of the file */
} floe_content_ref;

static inline floe_content_ref floe_content_ref_of(const floe_entry *entry) {
    return (floe_content_ref){entry->pack, entry->row,  entry->offset,
                              entry->size, entry->size, entry->checksum};
}

static inline bool floe_content_ref_matches(floe_content_ref ref, const void *data) {
    return floe_hash(floe_view_at(data, (size_t)ref.size)) == ref.checksum;
}

#endif
