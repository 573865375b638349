/* Encodes files for this process's own temporary files. Their labels are most of it, so the rest is short. */
#include "ops/merge/file.h"

#include "txn/dependencies.h"

/* Then come the lengths of the path and of the home, and the three texts. A path that is the key is left out,
 * and so is a home that is the path. */
enum { ROLE_AT, FLAGS_AT, ID_AT, ENTRY_AT = ID_AT + 8, LENGTHS_AT = ENTRY_AT + FLOE_ENTRY_BYTES };
enum { LENGTH_BYTES = 2, TEXTS_AT = LENGTHS_AT + 2 * LENGTH_BYTES, REPEATED = 0xffff };

static floe_status encode(const floe_merge_file *file, floe_view key, floe_buf *out, floe_error *err) {
    bool is_key = floe_view_equal(file->path, key), is_home = floe_view_equal(file->home, file->path);
    floe_buf_clear(out);
    floe_buf_byte(out, (uint8_t)file->role);
    floe_buf_byte(out, file->flags);
    floe_buf_le(out, (uint64_t)file->row_id, 8);
    floe_buf_view_append(out, floe_entry_bytes(&file->entry));
    floe_buf_le(out, is_key ? REPEATED : file->path.len, LENGTH_BYTES);
    floe_buf_le(out, is_home ? REPEATED : file->home.len, LENGTH_BYTES);
    if (!is_key) floe_buf_view_append(out, file->path);
    if (!is_home) floe_buf_view_append(out, file->home);
    floe_buf_view_append(out, file->labels);
    return floe_buf_status(out, err);
}

static floe_view take_text(floe_view *rest, const uint8_t *length, floe_view repeated) {
    floe_view text = {rest->data, (size_t)floe_load_le(length, LENGTH_BYTES)};
    if (text.len == REPEATED) return repeated;
    *rest = floe_view_from(*rest, text.len);
    return text;
}

static void decode(floe_view key, floe_view value, floe_merge_file *out) {
    out->role = (floe_role)value.data[ROLE_AT];
    out->flags = value.data[FLAGS_AT];
    out->row_id = (int64_t)floe_load_le(value.data + ID_AT, 8);
    out->entry = floe_entry_from_bytes(value.data + ENTRY_AT, NULL);
    out->labels = floe_view_from(value, TEXTS_AT);
    out->path = take_text(&out->labels, value.data + LENGTHS_AT, key);
    out->home = take_text(&out->labels, value.data + LENGTHS_AT + LENGTH_BYTES, out->path);
}

floe_status floe_merge_file_copy(const floe_merge_file *file, floe_buf *room, floe_merge_file *out,
                                 floe_error *err) {
    FLOE_TRY(encode(file, floe_view_of(""), room, err));
    decode(floe_view_of(""), floe_buf_view(room), out);
    return FLOE_OK;
}

void floe_merge_files_release(floe_merge_files *files) {
    floe_sorter_free(files->sorter);
    floe_buf_release(&files->encoded);
    *files = (floe_merge_files){.memory = files->memory};
}

floe_status floe_merge_files_add(floe_merge_files *files, floe_view key, const floe_merge_file *file,
                                 floe_error *err) {
    if (!files->sorter) FLOE_TRY(floe_sorter_new(files->memory, &files->sorter, err));
    FLOE_TRY(encode(file, key, &files->encoded, err));
    return floe_sorter_add(files->sorter, key, floe_buf_view(&files->encoded), err);
}

floe_status floe_merge_files_step(floe_merge_files *files, floe_error *err) {
    const floe_sorted *record = NULL;
    if (files->sorter) FLOE_TRY(floe_sorter_next(files->sorter, &record, err));
    files->at = record ? &files->current : NULL;
    if (record) decode(files->key = record->key, record->value, &files->current);
    return FLOE_OK;
}

floe_status floe_merge_files_rewind(floe_merge_files *files, floe_error *err) {
    if (files->sorter) FLOE_TRY(floe_sorter_rewind(files->sorter, err));
    return floe_merge_files_step(files, err);
}
