/* An open table: where its sections lie. */
#ifndef FLOE_REFTABLE_TABLE_H
#define FLOE_REFTABLE_TABLE_H

#include "format/reftable/format.h"
#include "util/source.h"

/* Blocks of one type, then the levels of their index from the lowest up. */
typedef struct {
    uint8_t type;
    uint64_t start, end; /* equal if the section is absent */
    uint64_t index;      /* where the top level starts, or 0 */
} floe_reftable_section;

struct floe_reftable {
    floe_source *source;
    floe_reftable_info info;
    floe_reftable_section refs, objects, logs;
};

/* Opens a version 1 table that is known to start with refs, without I/O: `tail` holds its footer, which
 * repeats its header. */
floe_status floe_reftable_open_refs(floe_source *source, floe_view tail, floe_reftable **out,
                                    floe_error *err);

/* Where a seek for `name` would read its ref block, from index blocks alone. Without an index, that is all
 * ref blocks. `*length` is 0 if `name` is past the last ref. `it` is an iterator over one table's refs;
 * seek it before the next `next`. */
floe_status floe_reftable_iter_locate(floe_reftable_iter *it, floe_view name, uint64_t *offset,
                                      size_t *length, floe_error *err);

#endif
