/* Fetches the suffix of a pack of format 1. */
#include "pack/format1_layout.h"

enum { GUESS_ROW_BYTES = 32, GUESS_PACK_SHARE = 64 };

static floe_status decode(void *out, floe_sealed *sealed, floe_error *err) {
    return floe_pack1_suffix_decode(sealed->suffix, out, err);
}

floe_status floe_pack1_suffix_read(floe_source *source, floe_pack1_suffix **out, floe_error *err) {
    *out = NULL;
    return floe_sealed_read(source, decode, out, err);
}

floe_status floe_pack1_suffix_load(floe_backend *backend, uint64_t id, unsigned flags,
                                   floe_pack1_suffix **out, floe_error *err) {
    return floe_pack1_suffix_load_known(backend, id, flags, 0, 0, out, err);
}

floe_status floe_pack1_suffix_load_known(floe_backend *backend, uint64_t id, unsigned flags, uint64_t rows,
                                         uint64_t file_size, floe_pack1_suffix **out, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    uint64_t by_rows = floe_min(rows, FLOE_PACK_MAX_ITEMS) * GUESS_ROW_BYTES;
    *out = NULL;
    return floe_sealed_load(backend, floe_pack_name(id, true, name), flags,
                            (size_t)floe_min(by_rows, file_size / GUESS_PACK_SHARE), decode, out, err);
}
