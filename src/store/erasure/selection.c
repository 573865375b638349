/* Keeps the given paths and the found ones in hash tables, and tries each folder above a path in turn. */
#include "store/erasure/selection.h"

#include "store/attributes.h"
#include "store/path.h"
#include "util/hash.h"
#include "util/options.h"

#include <stdlib.h>

enum {
    AS_FILE = 1, /* it was given without a trailing slash */
    MET_FILE = 2,
    MET_FOLDER = 4
};

/* Leaves `*key` at the name's slot, or at a free one. */
static floe_name *find(const floe_map *names, floe_view text, uint64_t *key) {
    floe_name *name;
    for (*key = floe_hash(text); (name = floe_map_get(names, *key)); ++*key)
        if (floe_view_equal(floe_view_at(name->text, name->length), text)) break;
    return name;
}

static floe_status add(floe_map *names, floe_view text, floe_name **out, floe_error *err) {
    uint64_t key;
    if ((*out = find(names, text, &key))) return FLOE_OK;
    floe_name *name = calloc(1, sizeof *name + text.len + 1);
    if (!name || !floe_map_put(names, key, name)) {
        free(name);
        return floe_no_memory(err);
    }
    name->length = text.len;
    memcpy(name->text, text.data, text.len);
    *out = name;
    return FLOE_OK;
}

static void release_names(floe_map *names) {
    for (size_t i = 0; i < names->cap; i++) free(names->slots[i].value);
    floe_map_release(names);
}

static bool is_recursive(const floe_selection *s) { return s->options.flags & FLOE_PURGE_RECURSIVE; }

static floe_status refuse_folder(const char *path, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "%s is a folder: purging it has to be recursive", floe_quote(path));
}

static floe_status give(floe_selection *s, const char *text, floe_error *err) {
    floe_view path = floe_view_of(text);
    floe_name *name;
    bool is_folder = path.len > 1 && path.data[path.len - 1] == '/';
    path.len -= is_folder;
    FLOE_TRY(floe_path_check(path, err));
    if (is_folder && !is_recursive(s)) return refuse_folder(text, err);
    FLOE_TRY(add(&s->given, path, &name, err));
    if (!is_folder) name->marks |= AS_FILE;
    return FLOE_OK;
}

floe_status floe_selection_init(floe_selection *s, const floe_purge_options *options, floe_error *err) {
    *s = (floe_selection){0};
    FLOE_TRY(floe_options_take(&s->options, options, FLOE_MAINTENANCE_DRY_RUN | FLOE_PURGE_RECURSIVE, err));
    const floe_purge_options *o = &s->options;
    /* A list that came out empty must not stand for the whole store, nor pass for a proof. */
    if (o->paths ? !o->path_count : o->path_count || !o->where_count)
        return floe_fail(err, FLOE_INVALID, "no path was given");
    for (size_t i = 0; i < o->where_count; i++)
        if (!o->where || !o->where[i].key || !o->where[i].value)
            return floe_fail(err, FLOE_INVALID, "a condition lacks its key or its value");
    for (size_t i = 0; i < o->path_count; i++) FLOE_TRY(give(s, o->paths[i], err));
    return FLOE_OK;
}

void floe_selection_release(floe_selection *s) {
    release_names(&s->given);
    release_names(&s->found);
}

/* With `noting`, it marks the given paths that `path` is or lies in. */
static bool is_covered(const floe_selection *s, floe_view path, bool noting) {
    uint64_t key;
    if (!s->given.count) return true;
    floe_name *name = find(&s->given, path, &key);
    bool covered = name && name->marks & AS_FILE;
    if (covered && noting) name->marks |= MET_FILE;
    for (size_t end = 0; end < path.len; end++) {
        if (path.data[end] != '/' || !(name = find(&s->given, floe_view_at(path.data, end), &key))) continue;
        covered |= is_recursive(s);
        if (noting) name->marks |= MET_FOLDER;
    }
    return covered;
}

bool floe_selection_has_path(const floe_selection *s, floe_view path) {
    uint64_t key;
    return s->options.where_count ? find(&s->found, path, &key) != NULL : is_covered(s, path, false);
}

static bool takes(const floe_selection *s, const floe_pack_row *row, bool noting) {
    const floe_purge_options *o = &s->options;
    if (!is_covered(s, row->path, noting)) return false;
    return !o->where_count || floe_selection_has_path(s, row->path) ||
           (row->attributes.len && floe_attributes_match(row->attributes, o->where, o->where_count));
}

bool floe_selection_has_row(const floe_selection *s, const floe_pack_row *row) {
    return takes(s, row, false);
}

floe_status floe_selection_name(floe_selection *s, floe_view path, floe_name **out, floe_error *err) {
    return add(&s->found, path, out, err);
}

floe_status floe_selection_note(floe_selection *s, const floe_pack_row *row, bool *selected,
                                floe_error *err) {
    floe_name *name;
    if (!(*selected = takes(s, row, true))) return FLOE_OK;
    FLOE_TRY(floe_selection_name(s, row->path, &name, err));
    s->files += !(name->marks & MET_FILE);
    name->marks |= MET_FILE;
    return FLOE_OK;
}

/* Counts the given paths that have met just `met`. */
static size_t count_given(const floe_selection *s, unsigned met, const char **least) {
    size_t count = 0;
    for (size_t i = 0; i < s->given.cap; i++) {
        const floe_name *name = s->given.slots[i].value;
        if (!name || (name->marks & (MET_FILE | MET_FOLDER)) != met) continue;
        if (!count++ || strcmp(name->text, *least) < 0) *least = name->text;
    }
    return count;
}

floe_status floe_selection_check_folders(const floe_selection *s, floe_error *err) {
    const char *folder;
    return !is_recursive(s) && count_given(s, MET_FOLDER, &folder) ? refuse_folder(folder, err) : FLOE_OK;
}

size_t floe_selection_unmatched(const floe_selection *s, const char **example) {
    return count_given(s, 0, example);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

floe_status floe_selection_tell(const floe_selection *s, floe_error *err) {
    if (!s->options.erased) return FLOE_OK;
    const char **paths = calloc(s->found.count + 1, sizeof *paths);
    if (!paths) return floe_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < s->found.cap; i++) {
        const floe_name *name = s->found.slots[i].value;
        if (name && name->marks & MET_FILE) paths[count++] = name->text;
    }
    qsort((void *)paths, count, sizeof *paths, by_text);
    for (size_t i = 0; i < count; i++) s->options.erased(s->options.context, paths[i]);
    free((void *)paths);
    return FLOE_OK;
}
