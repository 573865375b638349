/* Reads a LIST: a text file with one path a line. */
#include "path_list.h"

#include "report.h"
#include "text_file.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum { MARK_LENGTH = sizeof BYTE_ORDER_MARK - 1 };

typedef struct {
    const char *name;
    cli_words *paths;
    bool null_separated;
    /* The first line decides. Where lines end in LF, a CR inside one belongs to the path. */
    enum { UNDECIDED, LINES_END_IN_LF, LINES_END_IN_CR } ending;
    size_t pending_returns; /* CRs whose meaning the next byte tells */
    bool warned;
    size_t number, length;
    char line[MARK_LENGTH + FLOE_MAX_PATH + 1];
} splitter;

static floe_status refuse(const splitter *s, const char *flaw, floe_error *err) {
    return floe_error_set(err, FLOE_INVALID, "%s %zu of %.200s %s", s->null_separated ? "path" : "line",
                          s->number, s->name, flaw);
}

static bool is_utf8(const char *text, size_t length) {
    for (size_t at = 0, n; at < length; at += n)
        if (!(n = floe_utf8_length((floe_view){(const uint8_t *)text + at, length - at}))) return false;
    return true;
}

static bool has_blank_at_an_end(const char *text, size_t length) {
    if (strchr(" \t", text[0]) || strchr(" \t", text[length - 1])) return true;
    return length >= 2 && (!memcmp(text, NO_BREAK_SPACE, 2) || !memcmp(text + length - 2, NO_BREAK_SPACE, 2));
}

static floe_status take_line(splitter *s, floe_error *err) {
    const char *path = s->line;
    /* Not only on the first line: lists get joined with cat. */
    if (!strncmp(path, BYTE_ORDER_MARK, MARK_LENGTH)) path += MARK_LENGTH;
    size_t length = strlen(path);
    if (strspn(path, " \t") == length) return FLOE_OK;
    if (!is_utf8(path, length)) return refuse(s, "is not UTF-8: save the list as UTF-8", err);
    /* Where a path may name nothing, a stray space would otherwise go unnoticed. */
    if (has_blank_at_an_end(path, length) && !s->warned) {
        cli_report(
            "warning: line %zu of %.200s starts or ends with white space, which counts as part of the path",
            s->number, s->name);
        s->warned = true;
    }
    return cli_words_add(s->paths, path, err);
}

static floe_status end_line(splitter *s, floe_error *err) {
    s->line[s->length] = 0;
    if (s->length) CLI_TRY(s->null_separated ? cli_words_add(s->paths, s->line, err) : take_line(s, err));
    s->length = 0;
    s->number++;
    return FLOE_OK;
}

static floe_status append(splitter *s, char c, floe_error *err) {
    if (s->length == sizeof s->line - 1) return refuse(s, "is longer than a path may be, 4096 bytes", err);
    s->line[s->length++] = c;
    return FLOE_OK;
}

static floe_status take_text_byte(splitter *s, char c, floe_error *err) {
    if (!c) return refuse(s, "holds a NUL: give -0 if paths end in NUL, or else save the list as UTF-8", err);
    if (c == '\r') {
        s->pending_returns++;
        return FLOE_OK;
    }
    if (c == '\n') {
        if (s->ending == LINES_END_IN_CR)
            return refuse(
                s, "ends in LF, but earlier lines in CR: use one kind, or -0 for paths that hold them", err);
        s->ending = LINES_END_IN_LF;
        s->pending_returns = 0;
        return end_line(s, err);
    }
    for (; s->pending_returns; s->pending_returns--) {
        if (s->ending == UNDECIDED) s->ending = LINES_END_IN_CR;
        CLI_TRY(s->ending == LINES_END_IN_CR ? end_line(s, err) : append(s, '\r', err));
    }
    return append(s, c, err);
}

static floe_status split(void *self, floe_view bytes, floe_error *err) {
    splitter *s = self;
    for (size_t i = 0; i < bytes.len; i++) {
        char c = (char)bytes.data[i];
        if (s->null_separated)
            CLI_TRY(c ? append(s, c, err) : end_line(s, err));
        else
            CLI_TRY(take_text_byte(s, c, err));
    }
    return FLOE_OK;
}

floe_status cli_read_lists(const cli_call *call, cli_flag_id flag, cli_words *paths, floe_error *err) {
    for (size_t i = 0; i < call->values[flag].count; i++) {
        const char *file = call->values[flag].items[i];
        splitter s = {.name = cli_text_file_name(file),
                      .paths = paths,
                      .null_separated = cli_has(call, FLAG_NULL),
                      .number = 1};
        CLI_TRY(cli_text_file_read(file, s.null_separated, (floe_sink){split, &s}, err));
        CLI_TRY(end_line(&s, err));
    }
    return FLOE_OK;
}

floe_status cli_gather_paths(const cli_call *call, size_t first, cli_words *paths, floe_error *err) {
    for (size_t i = first; i < call->operands.count; i++)
        CLI_TRY(cli_words_add(paths, call->operands.items[i], err));
    return cli_read_lists(call, FLAG_FROM, paths, err);
}
