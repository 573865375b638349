/* Keeps the notes in a sorter. Each is a serial number, the kind, the hash, the file and the changes. */
#include "txn/dependencies.h"

enum { SERIAL_BYTES = 6 };

void floe_dependencies_release(floe_dependencies *dependencies) {
    floe_sorter_free(dependencies->sorter);
    floe_buf_release(&dependencies->encoded);
}

floe_status floe_dependencies_add(floe_dependencies *dependencies, floe_view path, floe_dependency_kind kind,
                                  const floe_entry *file, uint64_t labels_hash, floe_view changes,
                                  floe_error *err) {
    if (!dependencies->sorter) FLOE_TRY(floe_sorter_new(dependencies->memory, &dependencies->sorter, err));
    dependencies->kinds |= 1U << kind;
    floe_buf_clear(&dependencies->encoded);
    floe_buf_be(&dependencies->encoded, floe_sorter_count(dependencies->sorter), SERIAL_BYTES);
    floe_buf_byte(&dependencies->encoded, (uint8_t)kind);
    floe_buf_varint(&dependencies->encoded, labels_hash);
    floe_buf_counted(&dependencies->encoded, file ? floe_entry_bytes(file) : floe_view_of(""));
    floe_buf_view_append(&dependencies->encoded, changes);
    FLOE_TRY(floe_buf_status(&dependencies->encoded, err));
    return floe_sorter_add(dependencies->sorter, path, floe_buf_view(&dependencies->encoded), err);
}

floe_dependency_kind floe_dependency_kind_of(floe_view value) { return value.data[SERIAL_BYTES]; }

floe_status floe_dependency_decode(floe_view value, const char *path, floe_dependency *out, floe_error *err) {
    floe_cursor c = floe_cursor_at(floe_view_from(value, SERIAL_BYTES + 1), "a temporary file", 0);
    floe_view file;
    *out = (floe_dependency){floe_dependency_kind_of(value), .file.path = path};
    FLOE_TRY(floe_cursor_varint(&c, "a hash", &out->labels_hash, err));
    FLOE_TRY(floe_cursor_counted(&c, "a file", &file, err));
    out->changes = floe_view_from(c.in, c.pos);
    out->has_file = file.len;
    if (file.len) out->file = floe_entry_from_bytes(file.data, path);
    return FLOE_OK;
}

floe_status floe_dependencies_join(floe_dependencies *dependencies, floe_dependencies *later,
                                   floe_error *err) {
    if (!later->sorter) return FLOE_OK;
    FLOE_TRY(floe_sorter_rewind(later->sorter, err));
    for (const floe_sorted *record;;) {
        floe_dependency note;
        FLOE_TRY(floe_sorter_next(later->sorter, &record, err));
        if (!record) return FLOE_OK;
        FLOE_TRY(floe_dependency_decode(record->value, NULL, &note, err));
        FLOE_TRY(floe_dependencies_add(dependencies, record->key, note.kind,
                                       note.has_file ? &note.file : NULL, note.labels_hash, note.changes,
                                       err));
    }
}

floe_status floe_dependency_check(const floe_dependency *condition, const char *path, const floe_entry *now,
                                  floe_error *err) {
    if (condition->kind == FLOE_DEP_ABSENT)
        return now ? floe_fail(err, FLOE_EXISTS, "%s exists already", floe_quote(path)) : FLOE_OK;
    if (!now)
        return floe_fail(err, FLOE_CONFLICT, "%s was to have the checksum %016" PRIx64 ", but does not exist",
                         floe_quote(path), condition->file.checksum);
    if (now->checksum == condition->file.checksum) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT, "%s has changed: its checksum is %016" PRIx64 ", not %016" PRIx64,
                     floe_quote(path), now->checksum, condition->file.checksum);
}
