/* Lists a local folder as S3 would: every file at every depth, in byte order. */
#include "io/local/local.h"

#include "util/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

typedef struct {
    const floe_list_options *options;
    floe_object_visitor visit;
    void *context;
    floe_buf path;
    size_t root_length; /* with its slash */
    uint64_t left;
    bool cache, only_partial;
} listing;

/* A folder's entries, each ending in a NUL. A subfolder's ends in a slash, which makes it sort right. */
typedef struct {
    floe_buf text;
    const char **sorted;
    size_t count;
} entries;

bool floe_local_is_partial(const char *path) {
    const char *slash = strrchr(path, '/');
    return floe_view_starts(floe_view_of(slash ? slash + 1 : path), floe_view_of(FLOE_LOCAL_PARTIAL_PREFIX));
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int read_entries(const char *path, bool hide_partial, entries *e) {
    DIR *folder = opendir(path);
    if (!folder) return errno == ENOENT || errno == ENOTDIR ? 0 : errno;
    const struct dirent *entry;
    while (errno = 0, (entry = readdir(folder))) {
        const char *name = entry->d_name;
        if (!strcmp(name, ".") || !strcmp(name, "..") || (hide_partial && floe_local_is_partial(name)))
            continue;
        floe_buf_text(&e->text, name);
        if (floe_is_folder(folder, entry)) floe_buf_byte(&e->text, '/');
        floe_buf_byte(&e->text, 0);
        e->count++;
    }
    int failure = errno;
    closedir(folder);
    if (failure) return failure;
    if (e->text.failed || !(e->sorted = calloc(e->count + 1, sizeof *e->sorted))) return ENOMEM;
    const char *name = floe_buf_string(&e->text);
    for (size_t i = 0; i < e->count; i++, name += strlen(name) + 1) e->sorted[i] = name;
    qsort(e->sorted, e->count, sizeof *e->sorted, compare_names);
    return 0;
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
    entries e = {0};
    size_t length = l->path.len;
    const char *path = floe_buf_string(&l->path);
    int failure = read_entries(path, !l->cache && !l->only_partial, &e);
    if (l->cache && failure == EACCES) failure = 0;
    floe_status s = failure ? floe_fail_errno(err, failure, "cannot list %s", floe_quote(path)) : FLOE_OK;
    for (size_t i = 0; !s && i < e.count && l->left; i++) {
        l->path.len = length;
        floe_buf_text(&l->path, e.sorted[i]);
        if (!(s = floe_buf_status(&l->path, err))) s = list_entry(l, err);
    }
    floe_buf_release(&e.text);
    free(e.sorted);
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
