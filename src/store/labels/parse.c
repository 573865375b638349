/* Finds where a table starts, and reads JSON Lines. */
#include "store/labels/parse.h"

#include "format/text/csv.h"
#include "store/attributes.h"

enum { MOST_TITLE_LINES = 50 };

typedef struct {
    floe_buf object, path, changes;
} scratch;

static floe_status take_object(floe_lines *lines, scratch *b, floe_label_sink sink, floe_error *err) {
    floe_error flaw;
    floe_status s = floe_attributes_check((const char *)lines->line.data, &b->object, &flaw);
    if (!s) s = floe_attributes_take(floe_buf_view(&b->object), "path", &b->path, &b->changes, &flaw);
    if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
    if (s) return floe_lines_refuse(lines, lines->number, err, "is no row of JSON Lines: %s", flaw.message);
    return sink.take(sink.self, lines->number, floe_buf_view(&b->path), floe_buf_view(&b->changes), err);
}

static floe_status parse_objects(floe_lines *lines, floe_label_sink sink, floe_error *err) {
    scratch b = {0};
    floe_status s = FLOE_OK;
    while (!s && !lines->ended) {
        if (floe_text_trim(lines->line).len) s = take_object(lines, &b, sink, err);
        if (!s) s = floe_lines_next(lines, err);
    }
    floe_buf_release(&b.object);
    floe_buf_release(&b.path);
    floe_buf_release(&b.changes);
    return s;
}

/* Whether `line` is `mark`, and then nothing or `next`. A title may start with a bracket too. */
static bool opens(floe_view line, uint8_t mark, uint8_t next) {
    if (!line.len || line.data[0] != mark) return false;
    line = floe_text_trim(floe_view_from(line, 1));
    return !line.len || line.data[0] == next;
}

/* Empty rows, and the line by which Excel names the separator. */
static bool says_nothing(const floe_lines *lines) {
    const char *text = (const char *)lines->line.data;
    return !text[strspn(text, " \t,;\"")] || !strncmp(text, "sep=", strlen("sep="));
}

floe_status floe_labels_parse(floe_lines *lines, floe_label_sink sink, floe_error *err) {
    char title[FLOE_QUOTE_SIZE];
    uint64_t title_line = 0;
    for (unsigned titles = 0; titles <= MOST_TITLE_LINES; titles += !says_nothing(lines)) {
        FLOE_TRY(floe_lines_next(lines, err));
        if (lines->ended) break;
        floe_view line = floe_text_trim(lines->line);
        if (opens(line, '[', '{'))
            return floe_lines_refuse(
                lines, lines->number, err,
                "starts a JSON array: give one object a line, as jq -c '.[]' prints them");
        bool is_json = opens(line, '{', '"');
        char separator = floe_csv_find_separator(lines->line, "path");
        if ((is_json || separator) && titles)
            floe_lines_warn(lines, FLOE_GUESS_TITLE, lines->number,
                            "starts the table. Left out above it: %s%s", title,
                            titles > 1 ? " and more" : "");
        if (is_json) return parse_objects(lines, sink, err);
        if (separator) return floe_labels_parse_cells(lines, separator, sink, err);
        if (titles || says_nothing(lines)) continue;
        floe_quote_into(title, line);
        title_line = lines->number;
    }
    if (!title_line) return floe_fail(err, FLOE_INVALID, "%.200s is empty", lines->options.name);
    return floe_lines_refuse(
        lines, title_line, err,
        "is no header, and none follows: a table needs a column named path, and another after a "
        "comma, a semicolon or a tab. The line is %s",
        title);
}
