/* The names of packs. */
#include "pack/pack.h"

#include "pack/seal.h"
#include "util/text.h"

#include <stdio.h>

#define NAME_END ".parquet"

static const char *folder(bool format_1) { return format_1 ? "data/" : "packs/"; }

const char *floe_pack_name(uint64_t id, bool format_1, char out[FLOE_PACK_NAME_SIZE]) {
    snprintf(out, FLOE_PACK_NAME_SIZE, "%s%016" PRIx64 NAME_END, folder(format_1), id);
    return out;
}

bool floe_pack_id(const char *name, bool format_1, uint64_t *id) {
    floe_view text = floe_view_of(name), start = floe_view_of(folder(format_1));
    return text.len > start.len + FLOE_PACK_HEX_DIGITS && floe_view_starts(text, start) &&
           !strcmp(name + start.len + FLOE_PACK_HEX_DIGITS, NAME_END) &&
           floe_parse_hex((floe_view){text.data + start.len, FLOE_PACK_HEX_DIGITS}, id);
}
