/* Encodes what a transaction relies on: a serial number, the kind, the hash, the file and the changes. */
#include "txn/reliances.h"

#include "index/value.h"

enum { SERIAL_BYTES = 6 };

void floe_reliances_release(floe_reliances *r) {
    floe_sorter_free(r->sorter);
    floe_buf_release(&r->encoded);
}

floe_status floe_reliances_add(floe_reliances *r, floe_view path, floe_reliance_kind kind,
                               const floe_entry *file, uint64_t labels_hash, floe_view changes,
                               floe_error *err) {
    uint8_t value[FLOE_VALUE_MAX];
    if (!r->sorter) FLOE_TRY(floe_sorter_new(r->memory, &r->sorter, err));
    r->kinds |= 1U << kind;
    floe_buf_clear(&r->encoded);
    floe_buf_be(&r->encoded, floe_sorter_count(r->sorter), SERIAL_BYTES);
    floe_buf_byte(&r->encoded, (uint8_t)kind);
    floe_buf_varint(&r->encoded, labels_hash);
    floe_buf_counted(&r->encoded, file ? floe_value_encode(file, value) : floe_view_of(""));
    floe_buf_view_append(&r->encoded, changes);
    FLOE_TRY(floe_buf_status(&r->encoded, err));
    return floe_sorter_add(r->sorter, path, floe_buf_view(&r->encoded), err);
}

floe_reliance_kind floe_reliance_kind_of(floe_view value) { return value.data[SERIAL_BYTES]; }

floe_status floe_reliance_decode(floe_view value, const char *path, floe_reliance *out, floe_error *err) {
    floe_cursor c = floe_cursor_at(floe_view_from(value, SERIAL_BYTES + 1), "a temporary file", 0);
    floe_view file;
    *out = (floe_reliance){floe_reliance_kind_of(value), .file.path = path};
    FLOE_TRY(floe_cursor_varint(&c, "a hash", &out->labels_hash, err));
    FLOE_TRY(floe_cursor_counted(&c, "a file", &file, err));
    out->changes = floe_view_from(c.in, c.pos);
    out->has_file = file.len;
    return file.len ? floe_value_decode(floe_cursor_at(file, c.object, 0), &out->file, err) : FLOE_OK;
}
