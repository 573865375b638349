/* Finds the bytes of a table in Parquet: in a file, a pipe, or the folder of parts that Spark writes. */
#include "format/parquet/reader.h"
#include "ops/labels/parse.h"
#include "util/file.h"
#include "util/sorter.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAMES_SORT_BYTES = 4 << 20 };

typedef struct {
    floe_lines *lines;
    floe_naming *naming;
    floe_label_sink sink;
    floe_table_keys *keys;

    /* The file that is being read. */
    const char *name;
    int fd;
    uint64_t start;
} reading;

static floe_status read_ranges(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    const reading *r = self;
    for (const floe_range *range = ranges; range < ranges + count; range++)
        FLOE_TRY(
            floe_read_exactly(r->fd, r->name, r->start + range->offset, range->length, range->data, err));
    return FLOE_OK;
}

static floe_status read_file(reading *r, floe_error *err) {
    static const floe_source_ops ops = {.size = sizeof ops, .read = read_ranges};
    floe_source *source;
    floe_dataframe *dataframe;
    struct stat facts;
    if (fstat(r->fd, &facts)) return floe_fail_errno(err, errno, "cannot read %.200s", r->name);
    uint64_t length = (uint64_t)facts.st_size - floe_min(r->start, (uint64_t)facts.st_size);
    FLOE_TRY(floe_source_open(&ops, r, r->name, length, &source, err));
    floe_status s = floe_parquet_open(source, &dataframe, err);
    if (!s) s = floe_labels_parse_dataframe(dataframe, length, r->lines, r->naming, r->sink, r->keys, err);
    floe_dataframe_close(dataframe);
    floe_source_close(source);
    /* It is the user's input that is damaged, and not the store. */
    if (s == FLOE_CORRUPT) s = floe_wrap(err, FLOE_INVALID, "the table is not whole Parquet");
    return s;
}

/* Parquet is read from its end. */
static floe_status copy_stream(reading *r, floe_error *err) {
    floe_lines *l = r->lines;
    FLOE_TRY(floe_scratch_open(&r->fd, err));
    for (;;) {
        FLOE_TRY(floe_scratch_write(r->fd, floe_buf_view(&l->raw), err));
        floe_buf_clear(&l->raw);
        if (l->input.ended) return FLOE_OK;
        FLOE_TRY(floe_text_input_read(&l->input, &l->options, &l->raw, err));
    }
}

floe_status floe_labels_parse_parquet(floe_lines *lines, floe_naming *naming, floe_label_sink sink,
                                      floe_table_keys *keys, floe_error *err) {
    reading r = {lines, naming, sink, keys, lines->options.name, .fd = lines->input.descriptor};
    struct stat facts;
    off_t at = lseek(r.fd, 0, SEEK_CUR);
    if (lines->input.kind == FLOE_INPUT_PLAIN && at >= (off_t)lines->raw.len && !fstat(r.fd, &facts) &&
        S_ISREG(facts.st_mode)) {
        r.start = (uint64_t)at - lines->raw.len;
        return read_file(&r, err);
    }
    r.fd = -1;
    floe_status s = copy_stream(&r, err);
    if (!s) s = read_file(&r, err);
    floe_close(r.fd);
    return s;
}

/* ---- Folders ---- */

/* Names such as _SUCCESS and .part-0.crc are the writer's own notes. */
static floe_status list_parts(const floe_lines *lines, floe_sorter *names, floe_error *err) {
    floe_folder folder = floe_folder_open(lines->input.descriptor, ".");
    floe_status s = FLOE_OK;
    for (const char *name; !s && (name = floe_folder_next(&folder));) {
        if (*name == '_' || *name == '.') continue;
        s = floe_parquet_is_name(name) && !floe_folder_at_subfolder(&folder, true)
                ? floe_sorter_add(names, floe_view_of(name), floe_view_of(""), err)
                : floe_lines_refuse(
                      lines, 0, err,
                      "is a folder, so it may hold only the Parquet files of one table, but it has %s",
                      floe_quote(name));
    }
    int failure = floe_folder_close(&folder);
    if (!s && failure) s = floe_fail_errno(err, failure, "cannot read %.200s", lines->options.name);
    if (!s && !floe_sorter_count(names))
        s = floe_lines_refuse(lines, 0, err, "is a folder without Parquet files");
    return s ? s : floe_sorter_rewind(names, err);
}

static floe_status read_part(reading *r, const char *part, floe_error *err) {
    char *name = floe_format("%s/%s", r->lines->options.name, part);
    if (!(r->name = name)) return floe_no_memory(err);
    r->fd = openat(r->lines->input.descriptor, part, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    floe_status s = r->fd < 0 ? floe_fail_errno(err, errno, "cannot read %.200s", name) : read_file(r, err);
    floe_close(r->fd);
    free(name);
    return s;
}

floe_status floe_labels_parse_parts(floe_lines *lines, floe_naming *naming, floe_label_sink sink,
                                    floe_table_keys *keys, floe_error *err) {
    reading r = {lines, naming, sink, .keys = keys};
    floe_sorter *names;
    const floe_sorted *part;
    FLOE_TRY(floe_sorter_new(NAMES_SORT_BYTES, &names, err));
    floe_status s = list_parts(lines, names, err);
    while (!s && !(s = floe_sorter_next(names, &part, err)) && part)
        s = read_part(&r, (const char *)part->key.data, err);
    floe_sorter_free(names);
    return s;
}
