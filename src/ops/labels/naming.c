/* Knows the usual names of the file's column, and reads templates of paths. */
#include "ops/labels/naming.h"

#include "util/text.h"

#include <strings.h>

enum { LONGEST_USUAL_NAME = 64, MOST_WIDTH = 64, LISTED_BYTES = 400 };

/* ---- Templates ---- */

/* `text` is what stands between the braces: a name, and perhaps a width such as ":06". */
static floe_status add_field(floe_naming *n, floe_view before, floe_view text, floe_error *err) {
    floe_naming_field *field = &n->fields[n->count++];
    const uint8_t *colon = memrchr(text.data, ':', text.len);
    floe_view width = floe_view_from(text, colon ? (size_t)(colon - text.data) + 1 : text.len);
    size_t shorter = text.len - width.len - 1;
    if (width.len && width.data[width.len - 1] == 'd') width.len--;
    if (width.len && width.data[0] == '0' && floe_parse_decimal(width, &field->width) &&
        field->width <= MOST_WIDTH)
        text.len = shorter;
    else
        field->width = 0;
    field->before = before;
    return floe_buf_set(&field->name, floe_text_trim(text), err);
}

static floe_status refuse_template(const char *template, const char *flaw, floe_error *err) {
    return floe_fail(err, FLOE_INVALID,
                     "the path template %s %s: write columns in braces, as in 'train/{id}.jpg', and double a "
                     "brace that is part of the path",
                     floe_quote(template), flaw);
}

static floe_status parse_template(floe_naming *n, const char *template, floe_error *err) {
    const char *from = template;
    for (const char *at = template; (at = strpbrk(at, "{}"));) {
        if (at[0] == at[1]) {
            at += 2;
            continue;
        }
        const char *close = strpbrk(at + 1, "{}");
        if (*at == '}' || !close || *close != '}') return refuse_template(template, "has a lone brace", err);
        if (n->count == FLOE_NAMING_MOST_FIELDS)
            return refuse_template(template, "is past the limit of 16 columns", err);
        FLOE_TRY(add_field(n, floe_view_at(from, (size_t)(at - from)),
                           floe_view_at(at + 1, (size_t)(close - at) - 1), err));
        if (!n->fields[n->count - 1].name.len) return refuse_template(template, "has empty braces", err);
        from = at = close + 1;
    }
    n->after = floe_view_of(from);
    return n->count ? FLOE_OK : refuse_template(template, "names no column", err);
}

floe_status floe_naming_init(floe_naming *n, const floe_text_options *options, floe_error *err) {
    const char *column = options->path_column, *template = options->path_template;
    *n = (floe_naming){.is_template = template, .is_given = template || column};
    if (template && column)
        return floe_fail(err, FLOE_INVALID, "give %sNAME or %sTEXT, not both",
                         floe_text_column_option(options), floe_text_template_option(options));
    if (template) return parse_template(n, template, err);
    if (column && !*column) return floe_fail(err, FLOE_INVALID, "the name of the path's column is empty");
    n->count = 1;
    return floe_buf_set(&n->fields[0].name, floe_view_of(column), err);
}

void floe_naming_release(floe_naming *n) {
    for (size_t i = 0; i < n->count; i++) {
        floe_buf_release(&n->fields[i].name);
        floe_buf_release(&n->fields[i].value);
    }
    floe_buf_release(&n->path);
}

static void append_undoubled(floe_buf *out, floe_view text) {
    for (size_t i = 0; i < text.len; i += text.data[i] == '{' || text.data[i] == '}' ? 2 : 1)
        floe_buf_byte(out, text.data[i]);
}

floe_status floe_naming_path(floe_naming *n, floe_view *path, floe_error *err) {
    floe_buf_clear(&n->path);
    for (const floe_naming_field *field = n->fields; field < n->fields + n->count; field++) {
        append_undoubled(&n->path, field->before);
        for (size_t length = field->value.len; length < field->width; length++) floe_buf_byte(&n->path, '0');
        floe_buf_view_append(&n->path, floe_buf_view(&field->value));
    }
    append_undoubled(&n->path, n->after);
    *path = floe_buf_view(&n->path);
    return floe_buf_status(&n->path, err);
}

/* ---- Columns ---- */

static bool is_among(const char *word, const char *const *words) {
    while (*words && strcasecmp(word, *words)) words++;
    return *words;
}

/* Such a name is a kind of file, a word for its name, or both. */
static floe_fit fit_of_usual(floe_view name) {
    static const char *const kinds[] = {"image", "img", "audio", "wav", "video", ""};
    static const char *const words[] = {"file", "filename", "filepath", "fname", "path", NULL};
    static const char *const others[] = {"relpath", "relativepath", "fullpath", NULL};
    char bare[LONGEST_USUAL_NAME + 1] = {0};
    size_t length = 0;
    if (name.len > LONGEST_USUAL_NAME) return FLOE_FIT_NONE;
    for (size_t i = 0; i < name.len; i++)
        if (!strchr("_-. ", name.data[i])) bare[length++] = (char)name.data[i];
    for (size_t i = 0; i < FLOE_COUNT(kinds); i++) {
        if (strncasecmp(bare, kinds[i], strlen(kinds[i]))) continue;
        const char *rest = bare + strlen(kinds[i]);
        if (is_among(rest, words) || (*kinds[i] && (!*rest || !strcasecmp(rest, "name"))))
            return FLOE_FIT_USUAL;
        if (!strcasecmp(rest, "id")) return FLOE_FIT_ID;
    }
    if (is_among(bare, others)) return FLOE_FIT_USUAL;
    const char *end = bare + length - floe_min(length, strlen("filename"));
    return !strcasecmp(end, "filename") || !strcasecmp(end, "filepath") ? FLOE_FIT_ID : FLOE_FIT_NONE;
}

static floe_fit fit_of(const floe_naming_field *field, floe_view name) {
    floe_view wanted = field->name.len ? floe_buf_view(&field->name) : floe_view_of("path");
    if (floe_view_equal(name, wanted)) return FLOE_FIT_EXACT;
    if (name.len == wanted.len && !strncasecmp((const char *)name.data, (const char *)wanted.data, name.len))
        return FLOE_FIT_ANY_CASE;
    return field->name.len ? FLOE_FIT_NONE : fit_of_usual(name);
}

floe_fit floe_naming_fit(const floe_naming *n, floe_view name) { return fit_of(&n->fields[0], name); }

/* Explains why `best` gives no one column, with the names that fit so well. */
static floe_status refuse_choice(const floe_naming_field *field, floe_fit best, const floe_view *names,
                                 size_t count, const floe_lines *lines, uint64_t line, floe_error *err) {
    const char *flag = floe_text_column_option(&lines->options);
    floe_buf list = {0};
    for (size_t i = 0; i < count && list.len < LISTED_BYTES; i++)
        if (fit_of(field, names[i]) == best)
            floe_buf_printf(&list, "%s%s", list.len ? ", " : "", floe_quote_view(names[i]));
    const char *listed = list.len ? floe_buf_string(&list) : "none";
    if (best >= FLOE_FIT_ANY_CASE)
        floe_lines_explain(lines, line, err, "has two columns named %.200s",
                           field->name.len ? floe_quote_view(floe_buf_view(&field->name)) : "path");
    else if (best)
        floe_lines_explain(lines, line, err,
                           "has several columns that may name the file: choose with %sNAME among %s", flag,
                           listed);
    else if (field->name.len)
        floe_lines_explain(lines, line, err, "has no column named %s. Its columns are %s",
                           floe_quote_view(floe_buf_view(&field->name)), listed);
    else
        floe_lines_explain(lines, line, err,
                           "has no column named path, file_name or the like: name the file's column with "
                           "%sNAME. Its columns are %s",
                           flag, listed);
    floe_buf_release(&list);
    return FLOE_INVALID;
}

floe_status floe_naming_choose(floe_naming *n, const floe_view *names, size_t count, const floe_lines *lines,
                               uint64_t line, floe_error *err) {
    for (floe_naming_field *field = n->fields; field < n->fields + n->count; field++) {
        floe_fit best = FLOE_FIT_NONE;
        bool is_tied = false;
        for (size_t i = 0; i < count; i++) {
            floe_fit fit = fit_of(field, names[i]);
            if (fit >= best) is_tied = fit == best;
            if (fit > best) best = fit, field->column = i;
        }
        if (!best || is_tied) return refuse_choice(field, best, names, count, lines, line, err);
        n->is_id = best == FLOE_FIT_ID;
        FLOE_TRY(floe_buf_set(&field->name, names[field->column], err));
    }
    return FLOE_OK;
}

bool floe_naming_by_number(floe_naming *n) {
    for (floe_naming_field *field = n->fields; field < n->fields + n->count; field++) {
        uint64_t number;
        if (!floe_parse_decimal(floe_buf_view(&field->name), &number) || !number) return false;
        field->column = (size_t)number - 1;
    }
    return true;
}
