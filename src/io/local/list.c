/* Lists a local folder as S3 would: every file at every depth, in byte order. */
#include "io/local/local.h"

#include "util/file.h"
#include "util/sorter.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum { SORT_BYTES = 1 << 30 }; /* so only a folder of many millions of names needs a temporary file */

typedef struct {
    const floe_list_options *options;
    floe_object_visitor visit;
    void *context;
    floe_buf path;
    size_t root_length; /* with its slash */
    uint64_t left;
    bool cache, only_partial;
} listing;

/* A subfolder's name ends in a slash, which sorts it where its files belong. */
static floe_status read_names(listing *l, floe_sorter *names, floe_error *err) {
    const char *path = floe_buf_string(&l->path);
    floe_folder folder = floe_folder_open(AT_FDCWD, path);
    floe_buf key = {0};
    floe_status s = FLOE_OK;
    for (const char *name; !s && (name = floe_folder_next(&folder));) {
        if (!l->cache && !l->only_partial && floe_local_is_partial(name)) continue;
        key.len = 0;
        floe_buf_text(&key, name);
        if (floe_folder_at_subfolder(&folder, false)) floe_buf_byte(&key, '/');
        if (!(s = floe_buf_status(&key, err)))
            s = floe_sorter_add(names, floe_buf_view(&key), floe_view_of(""), err);
    }
    floe_buf_release(&key);
    int failure = floe_folder_close(&folder);
    if (failure && failure != ENOENT && failure != ENOTDIR && !(l->cache && failure == EACCES))
        return floe_fail_errno(err, failure, "cannot list %s", floe_quote(path));
    return s ? s : floe_sorter_rewind(names, err);
}

static floe_status list_folder(listing *l, floe_error *err);

static floe_status list_entry(listing *l, floe_error *err) {
    const char *path = floe_buf_string(&l->path);
    floe_view name = floe_view_of(path + l->root_length);
    floe_view prefix = floe_view_of(l->options->prefix), after = floe_view_of(l->options->after);
    bool past = floe_view_compare(name, after) > 0, inside = floe_view_starts(name, prefix);
    if (name.data[name.len - 1] == '/') {
        /* The root of a disk has this folder, which only the superuser may read. */
        if (floe_view_equal(name, floe_view_of("lost+found/"))) return FLOE_OK;
        bool wanted = (inside || floe_view_starts(prefix, name)) && (past || floe_view_starts(after, name));
        return wanted ? list_folder(l, err) : FLOE_OK;
    }
    if (!past || !inside || (l->only_partial && !floe_local_is_partial(path))) return FLOE_OK;
    struct stat st;
    if (lstat(path, &st))
        return errno == ENOENT ? FLOE_OK : floe_fail_errno(err, errno, "cannot look at %s", floe_quote(path));
    l->left--;
    floe_object object = {
        .name = path + l->root_length, .size = (uint64_t)st.st_size, .modified_us = floe_modified_us(&st)};
    return l->visit(l->context, &object, err);
}

static floe_status list_folder(listing *l, floe_error *err) {
    size_t length = l->path.len;
    floe_sorter *names;
    FLOE_TRY(floe_sorter_new(SORT_BYTES, &names, err));
    floe_status s = read_names(l, names, err);
    for (const floe_sorted *name; !s && l->left && !(s = floe_sorter_next(names, &name, err)) && name;) {
        l->path.len = length;
        floe_buf_view_append(&l->path, name->key);
        if (!(s = floe_buf_status(&l->path, err))) s = list_entry(l, err);
    }
    floe_sorter_free(names);
    return s;
}

static floe_status list_root(const floe_local *local, listing l, floe_error *err) {
    l.left = l.options->limit ? l.options->limit : UINT64_MAX;
    l.cache = !local->durable;
    floe_buf_printf(&l.path, "%s/", local->root);
    l.root_length = l.path.len;
    floe_status s = floe_buf_status(&l.path, err);
    if (!s) s = list_folder(&l, err);
    floe_buf_release(&l.path);
    return s;
}

floe_status floe_local_list(void *self, const floe_list_options *options, floe_object_visitor visit,
                            void *context, floe_error *err) {
    char *path;
    FLOE_TRY(floe_local_path(self, options->prefix, &path, err));
    free(path);
    return list_root(self, (listing){options, visit, .context = context}, err);
}

typedef struct {
    floe_remnant_visitor visit;
    void *context;
} remnant_listing;

static floe_status visit_partial(void *context, const floe_object *file, floe_error *err) {
    const remnant_listing *l = context;
    floe_remnant upload = {FLOE_REMNANT_PARTIAL_UPLOAD, file->name, file->name, file->size,
                           .modified_us = file->modified_us};
    return l->visit(l->context, &upload, err);
}

floe_status floe_local_list_remnants(void *self, floe_remnant_kind kind, floe_remnant_visitor visit,
                                     void *context, floe_error *err) {
    static const floe_list_options all = {.prefix = "", .after = ""};
    if (kind != FLOE_REMNANT_PARTIAL_UPLOAD) return FLOE_OK;
    return list_root(
        self, (listing){&all, visit_partial, &(remnant_listing){visit, context}, .only_partial = true}, err);
}
