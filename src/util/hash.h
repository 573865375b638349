/* XXH3-64, with the widest vector instructions that the processor has. */
#ifndef FLOE_UTIL_HASH_H
#define FLOE_UTIL_HASH_H

#include <floeberg/base.h>

uint64_t floe_hash(floe_view bytes);

/* "XXH3:" and 16 hex digits. Returns `out`. */
enum { FLOE_HASH_TEXT_SIZE = 22 };
const char *floe_hash_text(uint64_t hash, char out[FLOE_HASH_TEXT_SIZE]);

/* The same hash, of bytes that come in pieces. */
typedef struct floe_hasher floe_hasher;
floe_hasher *floe_hasher_new(void); /* NULL without memory */
void floe_hasher_reset(floe_hasher *hasher);
void floe_hasher_update(floe_hasher *hasher, floe_view bytes);
uint64_t floe_hasher_digest(const floe_hasher *hasher);
void floe_hasher_free(floe_hasher *hasher);

#endif
