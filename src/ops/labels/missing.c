/* Looks for the file that a row may have meant: one in another folder, or with another ending. */
#include "ops/labels/missing.h"

#include "format/text/lines.h"
#include "txn/changes.h"
#include "util/text.h"

#include <strings.h>

/* The search gives up after so many files, and leaves a folder after so many of them. For a mere warning it
 * looks at no more files than that. */
enum { MOST_STEPS = 20000, MOST_IN_FOLDER = 200 };

typedef struct {
    floe_places *places;
    floe_view base;
    const char *path;
    floe_buf key, folder;
    floe_buf near;  /* in full; empty until one is found */
    size_t dropped; /* how much of `path` is too much, with the slash */
} search;

/* Whether `name` is `other`, or that with an ending, in any case. */
static bool is_named(const char *name, const char *other, size_t length) {
    return length && !strncasecmp(name, other, length) && (!name[length] || name[length] == '.');
}

static bool is_near(const char *file, const char *path) {
    const char *name = floe_base_name(file), *wanted = floe_base_name(path), *dot = strrchr(wanted, '.');
    return is_named(name, wanted, strlen(wanted)) || (dot && is_named(name, wanted, (size_t)(dot - wanted)));
}

static floe_status set_key(search *s, floe_view start, const char *rest, floe_error *err) {
    floe_buf_set(&s->key, start, NULL);
    floe_buf_text(&s->key, rest);
    return floe_buf_status(&s->key, err);
}

static floe_status try_shorter(search *s, floe_error *err) {
    for (const char *slash = s->path; (slash = strchr(slash, '/')); slash++) {
        bool exists;
        FLOE_TRY(set_key(s, s->base, slash + 1, err));
        FLOE_TRY(floe_places_have(s->places, floe_buf_string(&s->key), &exists, err));
        if (!exists) continue;
        s->dropped = (size_t)(slash + 1 - s->path);
        return floe_buf_set(&s->near, floe_buf_view(&s->key), err);
    }
    return FLOE_OK;
}

/* The first file at or after the key, if it lies below the base. Notes it if it is near. */
static floe_status look(search *s, const floe_entry **file, floe_error *err) {
    FLOE_TRY(floe_txn_seek(s->places->txn, floe_buf_view(&s->key), file, err));
    if (*file && !floe_view_starts(floe_view_of((*file)->path), s->base)) *file = NULL;
    if (!*file || !is_near((*file)->path, s->path)) return FLOE_OK;
    return floe_buf_set(&s->near, floe_view_of((*file)->path), err);
}

/* Looks for the path in the current folder, as it is and with an ending. */
static floe_status try_folder(search *s, floe_error *err) {
    const floe_entry *file;
    FLOE_TRY(set_key(s, floe_buf_view(&s->folder), s->path, err));
    FLOE_TRY(look(s, &file, err));
    floe_buf_byte(&s->key, '.');
    return s->near.len ? FLOE_OK : look(s, &file, err);
}

static floe_status walk(search *s, unsigned most_steps, floe_buf *next, floe_error *err) {
    FLOE_TRY(floe_buf_set(&s->folder, s->base, err));
    FLOE_TRY(try_folder(s, err));
    FLOE_TRY(floe_buf_set(next, s->base, err));
    for (unsigned steps = 0, in_folder = 0; !s->near.len && steps < most_steps; steps++) {
        const floe_entry *file;
        FLOE_TRY(set_key(s, floe_buf_view(next), "", err));
        FLOE_TRY(look(s, &file, err));
        if (!file || s->near.len) break;
        FLOE_TRY(floe_buf_set(next, floe_view_at(file->path, strlen(file->path) + 1), err));
        floe_view folder = floe_view_at(next->data, (size_t)(floe_base_name(file->path) - file->path));
        if (!floe_view_equal(folder, floe_buf_view(&s->folder))) {
            in_folder = 0;
            FLOE_TRY(floe_buf_set(&s->folder, folder, err));
            FLOE_TRY(try_folder(s, err));
        } else if (++in_folder >= MOST_IN_FOLDER && folder.len > s->base.len) {
            next->len = folder.len;
            next->data[folder.len - 1] = '/' + 1;
        }
    }
    return FLOE_OK;
}

static void append_doubled(floe_buf *out, const char *from, const char *end) {
    for (; from < end; from++)
        floe_buf_append(out, (char[]){*from, *from}, *from == '{' || *from == '}' ? 2 : 1);
}

static void advise(const floe_labels_origin *origin, search *s, floe_buf *out) {
    const char *near = floe_buf_string(&s->near), *inside = NULL;
    if (*near) floe_buf_printf(out, ". There is %s", floe_quote(near));
    for (const char *at = *near ? near + s->base.len : ""; (at = strstr(at, s->path)); at++) inside = at;
    if (s->dropped) {
        floe_view root = floe_view_at(s->path, s->dropped > 1 ? s->dropped - 1 : 1);
        floe_buf_printf(out, ": to name it, give %s%s", floe_text_root_option(origin), floe_quote_view(root));
    } else if (inside) {
        floe_buf_clear(&s->key);
        append_doubled(&s->key, near + s->base.len, inside);
        floe_buf_printf(&s->key, *origin->column ? "{%s}" : "%s",
                        *origin->column ? origin->column : origin->template);
        append_doubled(&s->key, inside + strlen(s->path), near + s->near.len);
        floe_buf_printf(out, ": to name it, give %s%s", floe_text_template_option(origin),
                        floe_quote_view(floe_buf_view(&s->key)));
    } else if (*near || origin->is_id) {
        floe_buf_printf(out, ". To build the path from columns, give %sTEXT",
                        floe_text_template_option(origin));
    } else if (*s->path == '/' || strchr(s->path, ':')) {
        floe_buf_printf(out, ". To drop what paths start with, give %sFOLDER", floe_text_root_option(origin));
    } else if (!floe_is_ascii(floe_view_of(s->path))) {
        floe_buf_text(out, " (accents must be spelled in the same Unicode form)");
    }
    if (origin->is_id)
        floe_buf_printf(out, ". If another column than %s names the file, give %sNAME",
                        floe_quote(origin->column), floe_text_column_option(origin));
}

static floe_status add_first(floe_missing_rows *m, uint64_t place, const char *path, bool if_partial,
                             floe_error *err) {
    const floe_labels_origin *origin = m->origin;
    bool has_base = floe_view_starts(floe_view_at(path, strlen(path)), m->base);
    search s = {.places = &m->places, .base = m->base, .path = has_base ? path + m->base.len : path};
    floe_buf text = {0};
    floe_status status = try_shorter(&s, err);
    if (!status && !s.near.len) status = walk(&s, m->are_ignored ? MOST_IN_FOLDER : MOST_STEPS, &text, err);
    if (!status && (!if_partial || s.dropped || strstr(floe_buf_string(&s.near), s.path))) {
        m->count++;
        floe_buf_clear(&text);
        advise(origin, &s, &text);
        floe_error_set(&m->first, FLOE_NOT_FOUND,
                       "%s %" PRIu64 " of %.200s names %s, but there is no such file%s", origin->unit, place,
                       origin->name, floe_quote(*s.path == '/' ? s.path : path), floe_buf_string(&text));
        status = floe_buf_status(&text, err);
    }
    floe_buf_release(&text);
    floe_buf_release(&s.key);
    floe_buf_release(&s.folder);
    floe_buf_release(&s.near);
    return status || m->are_ignored ? status : floe_error_copy(err, &m->first);
}

floe_status floe_missing_rows_add(floe_missing_rows *m, uint64_t place, const char *path, floe_error *err) {
    if (!m->count) return add_first(m, place, path, false, err);
    m->count++;
    return FLOE_OK;
}

floe_status floe_missing_rows_add_if_partial(floe_missing_rows *m, uint64_t place, const char *path,
                                             floe_error *err) {
    bool exists;
    FLOE_TRY(floe_places_have(&m->places, path, &exists, err));
    return exists || m->count ? FLOE_OK : add_first(m, place, path, true, err);
}
