/* For targets whose input is a list of edits to a valid file, so that they need no corpus to get deep. */
#ifndef FUZZ_EDITS_H
#define FUZZ_EDITS_H

#include "util/buf.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void must(floe_status s) {
    if (s) abort();
}

/* Bad input may be refused in these ways only. */
static inline floe_status refused(floe_status s) {
    if (s && s != FLOE_CORRUPT && s != FLOE_UNSUPPORTED) abort();
    return s;
}

/* An edit is a position in two bytes, a byte that holds how much to remove and to insert, and the insert. */
static inline void apply_edits(floe_buf *file, floe_view edits) {
    while (edits.len >= 3) {
        size_t at = floe_load_le(edits.data, 2) % (file->len + 1);
        size_t removed = floe_min(edits.data[2] >> 4, file->len - at);
        size_t inserted = floe_min(edits.data[2] & 15, edits.len - 3);
        if (!floe_buf_reserve(file, inserted)) abort();
        memmove(file->data + at + inserted, file->data + at + removed, file->len - at - removed);
        memcpy(file->data + at, edits.data + 3, inserted);
        file->len += inserted - removed;
        edits = floe_view_from(edits, 3 + inserted);
    }
}

#endif
