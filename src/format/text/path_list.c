/* Reads a list of paths, one a line. */
#include "format/text/csv.h"
#include "util/options.h"

#include <strings.h>

static bool is_named_path(floe_view cell) {
    cell = floe_csv_bare(cell);
    return cell.len == strlen("path") && !strncasecmp((const char *)cell.data, "path", cell.len);
}

static bool has_cell_named_path(floe_view line) {
    for (const char *separator = FLOE_CSV_SEPARATORS; *separator; separator++)
        for (floe_view rest = line, cell; floe_text_take_until(&rest, *separator, &cell);)
            if (is_named_path(cell)) return true;
    return false;
}

/* A path is taken literally. Where it may name nothing, a mistake in it would go unnoticed. */
static floe_status check_for_mistakes(floe_lines *l, floe_view path, bool is_first, bool is_strict,
                                      floe_error *err) {
    uint8_t last = path.data[path.len - 1];
    bool is_padded = floe_text_trim(path).len != path.len, is_header = is_first && has_cell_named_path(path);
    const char *sign = is_padded                            ? "starts or ends with white space"
                       : is_header                          ? "looks like a table's header"
                       : path.data[0] == '"' && last == '"' ? "is in quotes"
                       : last == ',' || last == ';'         ? "ends in a separator"
                       : memchr(path.data, '\t', path.len)  ? "holds a tab"
                       : memchr(path.data, '\r', path.len)  ? "holds a CR"
                       : memchr(path.data, '\\', path.len)  ? "holds a backslash"
                                                            : NULL;
    if (!sign) return FLOE_OK;
    /* The header of a single column spoils no other line. */
    if (is_strict && !(is_header && is_named_path(path)))
        return floe_lines_refuse(
            l, l->number, err,
            "%s, so it may not name the file that is meant: %s. Correct it or, if that is "
            "the path, end all paths in NUL%s",
            sign, floe_quote_view(path), floe_text_option(&l->options, " and give -0", ""));
    floe_lines_warn(l, is_padded ? FLOE_GUESS_SPACES : FLOE_GUESS_CELLS, l->number,
                    "%s, but all of it counts as one path: %s", sign, floe_quote_view(path));
    return FLOE_OK;
}

/* Empty for a line that has none. */
static floe_status take_path(floe_lines *l, bool is_first, bool is_strict, floe_view *path, floe_error *err) {
    *path = l->line;
    if (l->ending != FLOE_LINES_NUL) {
        if (memchr(path->data, '\n', path->len))
            return floe_lines_refuse(
                l, l->number, err,
                "ends in LF, but earlier lines in CR: use one kind, or -0 for paths that hold them");
        if (floe_text_trim(*path).len)
            FLOE_TRY(check_for_mistakes(l, *path, is_first, is_strict, err));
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
    FLOE_TRY(floe_flags_check(flags, FLOE_PATH_LIST_NUL | FLOE_PATH_LIST_STRICT, err));
    floe_lines lines;
    floe_lines_init(&lines, descriptor, options, FLOE_MIB, flags & FLOE_PATH_LIST_NUL);
    floe_status s;
    floe_view path;
    for (bool is_first = true; !(s = floe_lines_next(&lines, err)) && !lines.ended; is_first &= !path.len) {
        if ((s = take_path(&lines, is_first, flags & FLOE_PATH_LIST_STRICT, &path, err))) break;
        if (path.len && (s = visit(context, (const char *)path.data, err))) break;
    }
    floe_lines_release(&lines);
    return s;
}
