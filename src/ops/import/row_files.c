/* Knows how Hugging Face keeps files in Parquet, and names them. docs/import.md has the rules. */
#include "ops/import/row_files.h"

#include "format/parquet/reader.h"
#include "ops/labels/data_rows.h"
#include "util/json.h"
#include "util/text.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { LONGEST_METADATA = 16 << 20 };

struct floe_row_files {
    floe_archive_file *archive;
    char *name;
    floe_source *source;
    floe_dataframe *dataframe;
    floe_lines lines;
    floe_data_rows rows;
    floe_table_keys keys;
    json_t *metadata, *class_keys;

    floe_naming naming;
    bool has_naming;
    size_t file_columns, next_column;
    uint64_t empty_cells;
    floe_buf folder, path;
    floe_view content; /* what is left of the member */
};

/* ---- Which columns hold files ---- */

/* The bytes of Hugging Face's Image, Audio, Video and Pdf. */
static const floe_data_type *embedded_bytes(const floe_data_type *type) {
    return floe_data_member(type, "bytes", FLOE_DATA_BYTES);
}

static bool nests_files(const floe_data_type *type) {
    for (const floe_data_type *child = type->children; child && child < type->children + type->count; child++)
        if ((embedded_bytes(child) && floe_data_member(child, "path", FLOE_DATA_STRING)) ||
            nests_files(child))
            return true;
    return false;
}

static bool has_embedded(const floe_dataframe *dataframe) {
    for (size_t i = 0; i < dataframe->column_count; i++)
        if (embedded_bytes(&dataframe->columns[i])) return true;
    return false;
}

/* ---- The file ---- */

static floe_status read_ranges(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    floe_archive_file *archive = self;
    for (const floe_range *range = ranges; range < ranges + count; range++) {
        size_t got;
        FLOE_TRY(archive->input.read(archive, range->offset, range->data, range->length, &got, err));
        if (got < range->length) return floe_found_changed(archive->file, "shrank", err);
    }
    return FLOE_OK;
}

static floe_status open_footer(floe_archive_file *archive, floe_row_files **out, floe_error *err) {
    static const floe_source_ops ops = {.size = sizeof ops, .read = read_ranges};
    floe_row_files *f = *out = calloc(1, sizeof *f);
    if (!f || !(f->name = floe_format("%s%s", archive->file->source->root, archive->file->relative.data)))
        return floe_no_memory(err);
    f->archive = archive;
    FLOE_TRY(floe_source_open(&ops, archive, f->name, archive->input.length, &f->source, err));
    return floe_parquet_open(f->source, &f->dataframe, err);
}

static void close_files(void *self) {
    floe_row_files *f = self;
    if (!f) return;
    floe_data_rows_release(&f->rows);
    floe_naming_release(&f->naming);
    floe_dataframe_close(f->dataframe);
    floe_source_close(f->source);
    json_decref(f->metadata);
    json_decref(f->class_keys);
    floe_buf_release(&f->keys.records);
    floe_buf_release(&f->folder);
    floe_buf_release(&f->path);
    free(f->name);
    free(f);
}

floe_status floe_row_files_probe(floe_archive_file *archive, bool *out, floe_error *err) {
    floe_row_files *f;
    floe_status s = open_footer(archive, &f, err);
    *out = false;
    for (size_t i = 0; !s && i < f->dataframe->column_count; i++) {
        const floe_data_type *type = &f->dataframe->columns[i];
        *out |= type->kind == FLOE_DATA_BYTES || embedded_bytes(type) || nests_files(type);
    }
    close_files(f);
    return s;
}

/* ---- Columns ---- */

/* Beside files in structs, a plain column of bytes is more likely a hash or the like. */
static floe_status choose_files(floe_row_files *f, floe_error *err) {
    bool are_embedded = has_embedded(f->dataframe);
    for (floe_data_column *column = f->rows.columns; column < f->rows.columns + f->rows.count; column++) {
        const floe_data_type *type = column->type;
        if (nests_files(type))
            return floe_lines_refuse(&f->lines, 0, err,
                                     "has files inside the lists or structs of the column %s: give each a "
                                     "row or a column of its own, or exclude this file",
                                     floe_quote_view(type->name));
        column->bytes_type = are_embedded                    ? embedded_bytes(type)
                             : type->kind == FLOE_DATA_BYTES ? type
                                                             : NULL;
        if (!column->bytes_type) continue;
        column->text_type = floe_data_member(type, "path", FLOE_DATA_STRING);
        column->is_label = false;
        f->file_columns++;
    }
    return f->file_columns ? FLOE_OK : floe_lines_refuse(&f->lines, 0, err, "has no column of bytes");
}

/* A feature is a ClassLabel or, in one of two spellings, a list of them. */
static const json_t *class_names_of(const json_t *feature) {
    const json_t *inner =
        json_is_array(feature) ? json_array_get(feature, 0) : json_object_get(feature, "feature");
    if (inner) feature = inner;
    const char *kind = floe_json_string(feature, "_type");
    const json_t *names = json_object_get(feature, "names");
    return kind && !strcmp(kind, "ClassLabel") && json_is_array(names) ? names : NULL;
}

static floe_status add_class_names(floe_row_files *f, floe_error *err) {
    floe_view note = f->dataframe->metadata(f->dataframe, "huggingface");
    if (!note.len || note.len > LONGEST_METADATA) return FLOE_OK;
    f->metadata = json_loadb((const char *)note.data, note.len, 0, NULL);
    const json_t *features = json_object_get(json_object_get(f->metadata, "info"), "features");
    if (!(f->class_keys = json_array())) return floe_no_memory(err);
    for (size_t i = 0; i < f->dataframe->column_count; i++) {
        const floe_data_column *source = &f->rows.columns[i];
        const floe_data_type *number =
            source->type->kind == FLOE_DATA_LIST ? source->type->children : source->type;
        FLOE_TRY(floe_buf_set(&f->path, f->rows.names[i], err));
        const json_t *names = class_names_of(json_object_get(features, floe_buf_string(&f->path)));
        if (!names || !source->is_label || number->kind != FLOE_DATA_INTEGER) continue;
        floe_buf_text(&f->path, "_name");
        FLOE_TRY(floe_buf_status(&f->path, err));
        if (floe_data_rows_find(&f->rows, floe_buf_string(&f->path))) continue;
        json_t *key = json_string_nocheck(floe_buf_string(&f->path));
        if (json_array_append_new(f->class_keys, key)) return floe_no_memory(err);
        floe_data_column *column =
            floe_data_rows_add(&f->rows, floe_view_of(json_string_value(key)), FLOE_DATA_STRING);
        column->is_label = true;
        column->class_names = names;
        column->source = i;
    }
    return FLOE_OK;
}

/* The one column of strings whose name says best that it holds paths, if there is such a one. */
static floe_data_column *find_path_column(const floe_row_files *f) {
    floe_data_column *found = NULL;
    floe_fit best = FLOE_FIT_ID;
    for (size_t i = 0; i < f->dataframe->column_count; i++) {
        floe_fit fit = floe_naming_fit(&f->naming, f->rows.names[i]);
        if (f->rows.columns[i].type->kind != FLOE_DATA_STRING || fit < best) continue;
        found = fit > best ? &f->rows.columns[i] : NULL;
        best = fit;
    }
    return found;
}

static floe_status choose_naming(floe_row_files *f, floe_error *err) {
    FLOE_TRY(floe_naming_init(&f->naming, &f->lines.options, err));
    if (f->naming.is_given) {
        f->has_naming = true;
        if (!floe_data_rows_find(&f->rows, "row")) {
            floe_data_column *row = floe_data_rows_add(&f->rows, floe_view_of("row"), FLOE_DATA_INTEGER);
            row->is_counted = true;
            row->step = 1;
        }
        return floe_data_rows_name_files(&f->rows, &f->naming, err);
    }
    floe_data_column *column = find_path_column(f);
    if (!(f->has_naming = column)) return FLOE_OK;
    f->naming.fields[0].column = (size_t)(column - f->rows.columns);
    column->text_type = column->type;
    /* A struct's own path comes first, and may be another. */
    column->is_label = has_embedded(f->dataframe);
    return FLOE_OK;
}

static bool is_interrupted(void *self) {
    const floe_archive_file *archive = self;
    return floe_check_interrupt(floe_store_env(archive->file->source->import->store), NULL);
}

floe_status floe_row_files_open(floe_archive_file *archive, floe_view folder, floe_row_files **out,
                                floe_error *err) {
    const floe_add_options *options = &archive->file->source->import->filter.options;
    FLOE_TRY(open_footer(archive, out, err));
    floe_row_files *f = *out;
    f->lines.options = (floe_text_options){.name = "the file",
                                           .warn = archive->input.warn,
                                           .interrupted = is_interrupted,
                                           .context = archive,
                                           .flags = FLOE_TEXT_NAME_FLAGS,
                                           .path_column = options->path_column,
                                           .path_template = options->path_template};
    FLOE_TRY(floe_buf_set(&f->folder, folder, err));
    FLOE_TRY(floe_data_rows_init(&f->rows, f->dataframe, &f->lines, archive->input.length, err));
    FLOE_TRY(choose_files(f, err));
    FLOE_TRY(add_class_names(f, err));
    FLOE_TRY(choose_naming(f, err));
    FLOE_TRY(floe_data_rows_start(&f->rows, err));
    f->next_column = f->rows.count;
    return floe_data_rows_keys(&f->rows, false, &f->keys, err);
}

/* ---- Members ---- */

static const char *ending_for(floe_view content) {
    static const struct {
        size_t at;
        const char *sign, *ending;
    } kinds[] = {{0, "\xff\xd8\xff", "jpg"}, {0, "\x89PNG", "png"},   {0, "GIF8", "gif"},
                 {8, "WEBP", "webp"},        {0, "II*", "tif"},       {8, "WAVE", "wav"},
                 {0, "fLaC", "flac"},        {0, "OggS", "ogg"},      {0, "ID3", "mp3"},
                 {0, "\xff\xfb", "mp3"},     {0, "\xff\xf3", "mp3"},  {8, "AVI ", "avi"},
                 {4, "ftypavif", "avif"},    {4, "ftypheic", "heic"}, {4, "ftypM4A", "m4a"},
                 {4, "ftyp", "mp4"},         {0, "%PDF-", "pdf"},     {0, "\x93NUMPY", "npy"}};
    for (size_t i = 0; i < FLOE_COUNT(kinds); i++)
        if (content.len >= kinds[i].at &&
            floe_view_starts(floe_view_from(content, kinds[i].at), floe_view_of(kinds[i].sign)))
            return kinds[i].ending;
    return "bin";
}

static floe_status name_member(floe_row_files *f, const floe_data_column *column, floe_error *err) {
    floe_view name = floe_buf_view(&column->text), lacking;
    if (f->naming.is_given || (f->has_naming && !name.len)) {
        FLOE_TRY(floe_data_rows_path(&f->rows, &f->naming, &name, &lacking, err));
        if (!name.len && f->naming.is_given)
            return floe_lines_refuse(&f->lines, f->lines.number, err, "has no path in the column %s",
                                     floe_quote_view(lacking));
    }
    floe_buf_clear(&f->path);
    if (f->file_columns > 1) {
        floe_buf_view_append(&f->path, column->type->name);
        floe_buf_byte(&f->path, '/');
    }
    floe_buf_view_append(&f->path, name.len ? name : floe_buf_view(&f->folder));
    if (!name.len)
        floe_buf_printf(&f->path, "%s%06" PRIu64 ".%s", f->folder.len ? "/" : "", f->lines.number - 1,
                        ending_for(column->bytes));
    FLOE_TRY(floe_buf_status(&f->path, err));
    if (!memchr(f->path.data, 0, f->path.len)) return FLOE_OK;
    return floe_lines_refuse(&f->lines, f->lines.number, err, "has a NUL in its path");
}

static floe_status finish(floe_row_files *f) {
    if (f->empty_cells)
        floe_lines_warn(&f->lines, FLOE_GUESS_NO_FILE, 0,
                        "has null in place of %" PRIu64 " %s, left out with the labels", f->empty_cells,
                        f->empty_cells == 1 ? "file" : "files");
    return FLOE_OK;
}

static floe_status next_member(void *self, floe_member *out, floe_error *err) {
    floe_row_files *f = self;
    const floe_data_column *column;
    for (;;) {
        if (f->next_column == f->rows.count) {
            bool found;
            FLOE_TRY(floe_data_rows_next(&f->rows, &found, err));
            if (!found) return finish(f);
            f->next_column = 0;
        }
        column = &f->rows.columns[f->next_column++];
        if (!column->bytes_type) continue;
        if (column->bytes.data) break;
        if (column->text.len)
            return floe_lines_refuse(&f->lines, f->lines.number, err,
                                     "has only the path %s, and not its bytes: add the files themselves, "
                                     "with this table as their --attributes",
                                     floe_quote_view(floe_buf_view(&column->text)));
        f->empty_cells++;
    }
    FLOE_TRY(name_member(f, column, err));
    f->content = column->bytes;
    *out = (floe_member){floe_buf_string(&f->path), .size = f->content.len,
                         .modified_us = f->archive->file->modified_us, .mode = S_IFREG | 0644,
                         .flags = FLOE_MEMBER_UTF8};
    return FLOE_OK;
}

static floe_status read_member(void *self, void *data, size_t length, size_t *got, floe_error *err) {
    floe_row_files *f = self;
    (void)err;
    memcpy(data, f->content.data, *got = (size_t)floe_min(length, f->content.len));
    f->content = floe_view_from(f->content, *got);
    return FLOE_OK;
}

const floe_unpacker floe_row_files_unpacker = {
    .size = sizeof(floe_unpacker), .next = next_member, .read = read_member, .close = close_files};

const floe_table_keys *floe_row_files_keys(const floe_row_files *f) { return &f->keys; }
floe_view floe_row_files_labels(const floe_row_files *f) { return floe_buf_view(&f->rows.labels); }
uint64_t floe_row_files_row(const floe_row_files *f) { return f->lines.number; }
