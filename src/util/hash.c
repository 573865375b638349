/* XXH3-64 from xxHash. */
#include "util/hash.h"

#include <inttypes.h>
#include <stdio.h>

#ifdef FLOE_HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* renames the XXH3 calls to versions that pick SSE2, AVX2 or AVX-512 */

/* The dispatcher picks on its first long input, without a lock: let that happen before any thread runs. */
__attribute__((constructor)) static void pick_instructions(void) {
    static const uint8_t sample[1024];
    volatile uint64_t kept = floe_hash((floe_view){sample, sizeof sample});
    (void)kept;
}
#else
#include <xxhash.h>
#endif

uint64_t floe_hash(floe_view bytes) { return XXH3_64bits(bytes.data, bytes.len); }

const char *floe_hash_text(uint64_t hash, char out[FLOE_HASH_TEXT_SIZE]) {
    snprintf(out, FLOE_HASH_TEXT_SIZE, "XXH3:%016" PRIx64, hash);
    return out;
}

floe_hasher *floe_hasher_new(void) {
    floe_hasher *hasher = (floe_hasher *)XXH3_createState();
    if (hasher) floe_hasher_reset(hasher);
    return hasher;
}

void floe_hasher_reset(floe_hasher *hasher) { XXH3_64bits_reset((XXH3_state_t *)hasher); }

void floe_hasher_update(floe_hasher *hasher, floe_view bytes) {
    XXH3_64bits_update((XXH3_state_t *)hasher, bytes.data, bytes.len);
}

uint64_t floe_hasher_digest(const floe_hasher *hasher) {
    return XXH3_64bits_digest((const XXH3_state_t *)hasher);
}

void floe_hasher_free(floe_hasher *hasher) { XXH3_freeState((XXH3_state_t *)hasher); }
