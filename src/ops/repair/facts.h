/* Facts about the rows of listings or the items of packs, several kinds for each, in a sorter. */
#ifndef FLOE_OPS_REPAIR_FACTS_H
#define FLOE_OPS_REPAIR_FACTS_H

#include "util/buf.h"
#include "util/sorter.h"

enum { FLOE_FACT_KINDS = 4 };

typedef struct {
    uint8_t bytes[13];
} floe_fact_key;

/* `object` is the key of a listing or a pack in its map, and `index` the number of a row or an item. */
floe_fact_key floe_fact_key_of(uint64_t object, uint32_t index, unsigned kind);
static inline floe_view floe_fact_key_view(const floe_fact_key *key) {
    return floe_view_at(key->bytes, sizeof key->bytes);
}

/* Makes the sorter if it is NULL. A value is never empty. */
floe_status floe_facts_add(floe_sorter **facts, floe_fact_key key, floe_view value, floe_error *err);

/* Gets one value of each kind, which is empty if there is none. */
typedef floe_status (*floe_facts_visitor)(void *context, uint64_t object, uint32_t index,
                                          const floe_view values[FLOE_FACT_KINDS], floe_error *err);
/* By object and index. `facts` may be NULL. */
floe_status floe_facts_visit(floe_sorter *facts, floe_facts_visitor visit, void *context, floe_error *err);

#endif
