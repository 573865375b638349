/* floe_labels_read: checks the path of each row that the parsers give, and has the rows sorted. */
#include "ops/labels/arrow_stream.h"
#include "ops/labels/parse.h"
#include "ops/labels/sorting.h"
#include "pack/path.h"
#include "util/options.h"
#include "util/text.h"

#include <sys/stat.h>

enum { LONGEST_LINE = 4 << 20 };

typedef struct {
    floe_lines lines;
    struct ArrowArrayStream *stream; /* or NULL */
    floe_naming naming;
    floe_table_keys keys;
    floe_labels_sorting *sorting;
    bool has_foreign_paths;
} reading;

static bool is_slash(uint8_t byte) { return byte == '/' || byte == '\\'; }

/* `path` without the folder `root`, if it starts with that. Slashes of either kind are alike. */
static floe_view below_root(floe_view path, floe_view root) {
    size_t at = 0;
    while (root.len && is_slash(root.data[root.len - 1])) root.len--;
    if (path.len <= root.len + 1 || !is_slash(path.data[root.len])) return path;
    while (at < root.len &&
           (path.data[at] == root.data[at] || (is_slash(path.data[at]) && is_slash(root.data[at]))))
        at++;
    return at == root.len ? floe_view_from(path, at + 1) : path;
}

static floe_status take_row(void *self, uint64_t place, floe_view path, floe_view changes, floe_error *err) {
    reading *r = self;
    const floe_text_options *options = &r->lines.options;
    floe_error flaw;
    path = floe_text_path(path);
    if (options->path_root) path = below_root(path, floe_text_path(floe_view_of(options->path_root)));
    bool is_foreign =
        floe_label_is_foreign(path) && path.len <= FLOE_MAX_PATH && floe_utf8_valid_prefix(path) == path.len;
    r->has_foreign_paths |= is_foreign;
    if (is_foreign || !floe_path_check(path, &flaw))
        return floe_labels_sorting_add(r->sorting, place, path, changes, err);
    if (!floe_view_starts(path, floe_view_of("../")))
        return floe_lines_refuse(&r->lines, place, err, "names no file: %s", flaw.message);
    return floe_lines_refuse(&r->lines, place, err,
                             "names no file: %s. To drop what paths start with, give %sFOLDER", flaw.message,
                             floe_text_root_option(options));
}

static floe_status check_options(const floe_text_options *options, floe_error *err) {
    FLOE_TRY(floe_flags_check(options->flags, FLOE_TEXT_GATHER | FLOE_TEXT_NAME_FLAGS, err));
    if (!options->quotes || !strcmp(options->quotes, "text") || !strcmp(options->quotes, "csv"))
        return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "give %stext or %scsv, not %s", floe_text_quotes_option(options),
                     floe_text_quotes_option(options), floe_quote(options->quotes));
}

static floe_status parse_stream(reading *r, floe_label_sink sink, floe_error *err) {
    floe_dataframe *dataframe;
    FLOE_TRY(floe_arrow_stream_open(r->stream, r->lines.options.name, &dataframe, err));
    floe_status s = floe_labels_parse_dataframe(dataframe, 0, &r->lines, &r->naming, sink, &r->keys, err);
    floe_dataframe_close(dataframe);
    return s;
}

static floe_status parse(reading *r, floe_error *err) {
    floe_label_sink sink = {take_row, r};
    struct stat facts;
    bool is_parquet;
    r->keys.are_all = true;
    if (r->stream) return parse_stream(r, sink, err);
    if (!fstat(r->lines.input.descriptor, &facts) && S_ISDIR(facts.st_mode))
        return floe_labels_parse_parts(&r->lines, &r->naming, sink, &r->keys, err);
    FLOE_TRY(floe_lines_start(&r->lines, &is_parquet, err));
    if (is_parquet) return floe_labels_parse_parquet(&r->lines, &r->naming, sink, &r->keys, err);
    r->keys.are_all = false;
    return floe_labels_parse(&r->lines, &r->naming, sink, err);
}

static floe_status read_rows(reading *r, size_t memory, floe_labels **out, floe_error *err) {
    const floe_text_options *options = &r->lines.options;
    FLOE_TRY(check_options(options, err));
    FLOE_TRY(floe_naming_init(&r->naming, options, err));
    FLOE_TRY(floe_labels_sorting_new(memory, &r->sorting, err));
    FLOE_TRY(parse(r, err));
    const char *column = floe_buf_string(&r->naming.fields[0].name);
    floe_labels_origin origin = {.name = options->name,
                                 .unit = r->lines.unit,
                                 .column = r->naming.is_template ? "" : column,
                                 .template = r->naming.is_template ? options->path_template : "",
                                 .flags = options->flags,
                                 .is_id = r->naming.is_id,
                                 .has_foreign_paths = r->has_foreign_paths};
    floe_env env = {.interrupted = options->interrupted, .interrupted_context = options->context};
    floe_labels_repeats rule = options->flags & FLOE_TEXT_GATHER ? FLOE_REPEATS_GATHER : FLOE_REPEATS_JOIN;
    FLOE_TRY(floe_labels_sorting_finish(r->sorting, &origin, rule, &env, out, err));
    (*out)->keys = r->keys;
    r->keys = (floe_table_keys){0};
    return FLOE_OK;
}

static floe_status read_table(int descriptor, struct ArrowArrayStream *stream,
                              const floe_text_options *options, size_t memory, floe_labels **out,
                              floe_error *err) {
    reading r = {.stream = stream};
    *out = NULL;
    floe_lines_init(&r.lines, descriptor, options, LONGEST_LINE, false);
    floe_status s = read_rows(&r, memory, out, err);
    floe_labels_sorting_free(r.sorting);
    floe_naming_release(&r.naming);
    floe_buf_release(&r.keys.records);
    floe_lines_release(&r.lines);
    return s;
}

floe_status floe_labels_read_within(int descriptor, const floe_text_options *options, size_t memory,
                                    floe_labels **out, floe_error *err) {
    return read_table(descriptor, NULL, options, memory, out, err);
}

floe_status floe_labels_read_arrow(struct ArrowArrayStream *stream, const floe_text_options *options,
                                   floe_labels **out, floe_error *err) {
    return read_table(-1, stream, options, FLOE_LABELS_SORT_BYTES, out, err);
}

floe_status floe_labels_read(int descriptor, const floe_text_options *options, floe_labels **out,
                             floe_error *err) {
    return floe_labels_read_within(descriptor, options, FLOE_LABELS_SORT_BYTES, out, err);
}
