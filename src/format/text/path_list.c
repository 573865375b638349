/* Reads a list of paths, one a line. */
#include "format/text/csv.h"
#include "util/options.h"

#include <strings.h>

static bool has_cell_named_path(floe_view line) {
    for (const char *separator = FLOE_CSV_SEPARATORS; *separator; separator++) {
        for (floe_view rest = line, cell; floe_text_take_until(&rest, *separator, &cell);) {
            cell = floe_csv_bare(cell);
            if (cell.len == strlen("path") && !strncasecmp((const char *)cell.data, "path", cell.len))
                return true;
        }
    }
    return false;
}

/* A path is taken literally. Where it may name nothing, a mistake in it would go unnoticed. */
static void warn_of_likely_mistakes(floe_lines *l, floe_view path, bool is_first) {
    uint8_t last = path.data[path.len - 1];
    bool is_header = is_first && has_cell_named_path(path);
    const char *sign = is_header                            ? "looks like a table's header"
                       : path.data[0] == '"' && last == '"' ? "is in quotes"
                       : last == ',' || last == ';'         ? "ends in a separator"
                       : memchr(path.data, '\t', path.len)  ? "holds a tab"
                       : memchr(path.data, '\r', path.len)  ? "holds a CR"
                       : memchr(path.data, '\\', path.len)  ? "holds a backslash"
                                                            : NULL;
    if (floe_text_trim(path).len != path.len)
        floe_lines_warn(l, FLOE_GUESS_SPACES, l->number,
                        "starts or ends with white space, which counts as part of the path");
    else if (sign)
        floe_lines_warn(l, FLOE_GUESS_CELLS, l->number, "%s, but all of it counts as one path: %s", sign,
                        floe_quote_view(path));
}

/* Empty for a line that has none. */
static floe_status take_path(floe_lines *l, bool is_first, floe_view *path, floe_error *err) {
    *path = l->line;
    if (l->ending != FLOE_LINES_NUL) {
        if (memchr(path->data, '\n', path->len))
            return floe_lines_refuse(
                l, l->number, err,
                "ends in LF, but earlier lines in CR: use one kind, or -0 for paths that hold them");
        if (floe_text_trim(*path).len)
            warn_of_likely_mistakes(l, *path, is_first);
        else
            path->len = 0;
    }
    *path = floe_text_path(*path);
    if (path->len <= FLOE_MAX_PATH) return FLOE_OK;
    return floe_lines_refuse(l, l->number, err, "is longer than a path may be, %d bytes", FLOE_MAX_PATH);
}

floe_status floe_path_list_read(int descriptor, unsigned flags, const floe_text_options *options,
                                floe_status (*visit)(void *context, const char *path, floe_error *err),
                                void *context, floe_error *err) {
    FLOE_TRY(floe_flags_check(flags, FLOE_PATH_LIST_NUL, err));
    floe_lines lines;
    floe_lines_init(&lines, descriptor, options, FLOE_MIB, flags & FLOE_PATH_LIST_NUL);
    floe_status s;
    floe_view path;
    for (bool is_first = true; !(s = floe_lines_next(&lines, err)) && !lines.ended; is_first &= !path.len) {
        if ((s = take_path(&lines, is_first, &path, err))) break;
        if (path.len && (s = visit(context, (const char *)path.data, err))) break;
    }
    floe_lines_release(&lines);
    return s;
}
