/* Walks a local folder depth first, in byte order of full paths, while the next folders are being listed. */
#include "ops/import/disk.h"

#include "io/backend.h"
#include "io/schemes/url.h"
#include "ops/extract/local_file.h"
#include "ops/import/other_store.h"
#include "pack/path.h"
#include "util/file.h"
#include "util/sorter.h"
#include "util/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

enum {
    AHEAD_IN_FOLDER = 6, /* less than the total, so that some are left for the folders further down */
    AHEAD_IN_ALL = 18,
    SORT_SHARE = 8 /* a listing gets this fraction of the memory for sorting */
};

typedef struct walk walk;

typedef struct folder {
    floe_task task;
    walk *walk;
    /* A subfolder's name ends in a slash, which sorts it where its files belong. */
    floe_sorter *names;
    floe_sorter *subfolders; /* again, to be listed before their turn. NULL without any */
    floe_identity identity;
    bool is_store, is_loop;
    struct folder *parent;
    struct folder *ahead[AHEAD_IN_FOLDER]; /* a ring of the next subfolders */
    size_t entered, started;
    floe_view path; /* relative: "" or with a trailing slash */
    char text[];
} folder;

struct walk {
    floe_disk_source disk;
    floe_identity store; /* zeros if it is not on a disk */
    floe_found *lone;
    folder *unlisted; /* the root, until its listing is awaited */
    folder *current;
};

/* ---- Listing one folder, in a task ---- */

static floe_status add_name(const floe_import *import, floe_sorter **sorter, floe_view name,
                            floe_error *err) {
    if (!*sorter)
        FLOE_TRY(floe_sorter_new(floe_store_tuning(import->store)->sort_bytes / SORT_SHARE, sorter, err));
    return floe_sorter_add(*sorter, name, floe_view_of(""), err);
}

static floe_status unreadable(const folder *f, int number, floe_error *err) {
    return floe_fail_errno(err, number, "cannot read the folder %s",
                           floe_quote_in(&f->walk->disk.source, f->path));
}

static floe_status read_names(folder *f, floe_folder *entries, floe_buf *path, floe_error *err) {
    const floe_import *import = f->walk->disk.source.import;
    FLOE_TRY(floe_buf_set(path, f->path, err));
    for (size_t seen = 0;; seen++) {
        if (seen % 4096 == 0) FLOE_TRY(floe_check_interrupt(floe_store_env(import->store), err));
        const char *entry = floe_folder_next(entries);
        if (!entry) return entries->failure ? unreadable(f, entries->failure, err) : FLOE_OK;
        bool subfolder = floe_folder_at_subfolder(entries, floe_follows_links(&f->walk->disk.source));
        if (subfolder && !strcmp(entry, FLOE_STATE_FOLDER) && floe_has_sync_state(entries->fd)) continue;
        path->len = f->path.len;
        floe_buf_text(path, entry);
        if (subfolder) floe_buf_byte(path, '/');
        FLOE_TRY(floe_buf_status(path, err));
        if (!floe_filter_lets_find(&import->filter, floe_buf_view(path), false)) continue;
        floe_view name = floe_view_from(floe_buf_view(path), f->path.len);
        FLOE_TRY(add_name(import, &f->names, name, err));
        if (subfolder) FLOE_TRY(add_name(import, &f->subfolders, name, err));
    }
}

static floe_status list_open_folder(folder *f, int place, floe_error *err) {
    struct stat st;
    if (fstat(place, &st)) return unreadable(f, errno, err);
    f->identity = (floe_identity){st.st_dev, st.st_ino};
    for (const folder *above = f->parent; above && floe_follows_links(&f->walk->disk.source);
         above = above->parent)
        f->is_loop |= floe_identity_is(above->identity, &st);
    if ((f->is_store = floe_identity_is(f->walk->store, &st)) || f->is_loop) return FLOE_OK;
    floe_folder entries = floe_folder_open(place, ".");
    floe_buf path = {0};
    floe_status s = read_names(f, &entries, &path, err);
    floe_buf_release(&path);
    floe_folder_close(&entries);
    if (!s && f->names) s = floe_sorter_rewind(f->names, err);
    if (!s && f->subfolders) s = floe_sorter_rewind(f->subfolders, err);
    return s;
}

static floe_status list_folder(floe_task *task, floe_error *err) {
    folder *f = (folder *)task;
    const floe_import_source *source = &f->walk->disk.source;
    /* No file in it could be stored, and a file system can make up folders without end. */
    if (source->import->filter.prefix.len + f->path.len > FLOE_MAX_PATH + 1)
        return floe_fail(err, FLOE_INVALID, "cannot add %s: its path is past the limit of %d bytes",
                         floe_quote_in(source, f->path), FLOE_MAX_PATH);
    floe_disk_way way = {0};
    const char *name;
    floe_status s = floe_disk_way_enter(&way, source, f->path, &name, err);
    if (!s) s = list_open_folder(f, way.descent.fd, err);
    floe_disk_way_release(&way);
    return s;
}

/* ---- The walk ---- */

static floe_status start_listing(walk *w, folder *parent, floe_view name, folder **out, floe_error *err) {
    floe_view above = parent ? parent->path : floe_view_of("");
    folder *f = *out = calloc(1, sizeof *f + above.len + name.len + 1);
    if (!f) return floe_no_memory(err);
    f->task.run = list_folder;
    f->walk = w;
    f->parent = parent;
    f->path = floe_view_at(f->text, above.len + name.len);
    memcpy(mempcpy(f->text, above.data, above.len), name.data, name.len);
    floe_pool_submit(w->disk.source.import->pool, &f->task);
    return FLOE_OK;
}

static void free_listing(folder *f) {
    floe_pool_cancel(f->walk->disk.source.import->pool, &f->task);
    floe_sorter_free(f->names);
    floe_sorter_free(f->subfolders);
    free(f);
}

static void leave_folder(walk *w) {
    folder *f = w->current;
    w->current = f->parent;
    for (; f->entered < f->started; f->entered++) free_listing(f->ahead[f->entered % AHEAD_IN_FOLDER]);
    free_listing(f);
}

/* Starts listing the next subfolders of `f`: at least one if that is `needed` now. */
static floe_status look_ahead(walk *w, folder *f, bool needed, floe_error *err) {
    floe_import *import = w->disk.source.import;
    while (f->subfolders && f->started - f->entered < AHEAD_IN_FOLDER &&
           (import->listings_ahead < AHEAD_IN_ALL || (needed && f->started == f->entered))) {
        const floe_sorted *name;
        FLOE_TRY(floe_sorter_next(f->subfolders, &name, err));
        if (!name) break;
        FLOE_TRY(start_listing(w, f, name->key, &f->ahead[f->started % AHEAD_IN_FOLDER], err));
        f->started++;
        import->listings_ahead++;
    }
    return FLOE_OK;
}

static floe_status enter_folder(walk *w, folder *f, floe_error *err) {
    w->current = f;
    FLOE_TRY(floe_pool_wait(w->disk.source.import->pool, &f->task, err));
    if (f->is_store) floe_skip_own_store(&w->disk.source, f->path);
    if (f->is_loop)
        floe_store_warn(w->disk.source.import->store, "skipped %s: it loops back to a folder that holds it",
                        floe_quote_in(&w->disk.source, f->path));
    return look_ahead(w, f, false, err);
}

static floe_status enter_subfolder(walk *w, floe_error *err) {
    folder *parent = w->current;
    FLOE_TRY(look_ahead(w, parent, true, err));
    w->disk.source.import->listings_ahead--;
    return enter_folder(w, parent->ahead[parent->entered++ % AHEAD_IN_FOLDER], err);
}

static floe_status next_file(floe_import_source *source, floe_found **out, floe_error *err) {
    walk *w = (walk *)source;
    folder *root = w->unlisted;
    *out = w->lone;
    w->lone = NULL;
    w->unlisted = NULL;
    if (root) FLOE_TRY(enter_folder(w, root, err));
    while (w->current) {
        const floe_sorted *name = NULL;
        if (w->current->names) FLOE_TRY(floe_sorter_next(w->current->names, &name, err));
        if (!name)
            leave_folder(w);
        else if (name->key.data[name->key.len - 1] == '/')
            FLOE_TRY(enter_subfolder(w, err));
        else
            return (*out = floe_found_new(source, w->current->path, name->key, NULL)) ? FLOE_OK
                                                                                      : floe_no_memory(err);
    }
    return FLOE_OK;
}

static void close_walk(floe_import_source *source) {
    walk *w = (walk *)source;
    if (w->unlisted) free_listing(w->unlisted);
    while (w->current) leave_folder(w);
    free(w->lone);
    free(source->root);
    free(w);
}

static floe_status begin_with_file(walk *w, const char *path, floe_error *err) {
    floe_import_source *source = &w->disk.source;
    const char *name = floe_base_name(path);
    source->named = true;
    if (!(source->root = strndup(path, (size_t)(name - path)))) return floe_no_memory(err);
    if (!floe_filter_lets_find(&source->import->filter, floe_view_of(name), true)) return FLOE_OK;
    w->lone = floe_found_new(source, floe_view_of(""), floe_view_of(name), NULL);
    return w->lone ? FLOE_OK : floe_no_memory(err);
}

/* Whether its folder metadata/ has a name that a store's would have. */
static bool may_be_store(int place) {
    floe_folder metadata = floe_folder_open(place, "metadata");
    const char *name;
    while ((name = floe_folder_next(&metadata)) && fnmatch("v[0-9]*.metadata.json", name, 0)) continue;
    floe_folder_close(&metadata);
    return name;
}

static floe_status begin_with_folder(walk *w, const char *path, int place, const struct stat *st,
                                     floe_import_source **other_store, floe_error *err) {
    floe_import_source *source = &w->disk.source;
    w->disk.root = (floe_identity){st->st_dev, st->st_ino};
    if (!(source->root = floe_format("%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/")))
        return floe_no_memory(err);
    const floe_backend *backend = floe_store_backend(source->import->store);
    struct stat store;
    if (floe_backend_abilities(backend).folder && !stat(floe_backend_location(backend), &store))
        w->store = (floe_identity){store.st_dev, store.st_ino};
    if (floe_identity_is(w->store, st)) return floe_refuse_own_store(source, err);
    if (!source->import->only_folders && may_be_store(place))
        FLOE_TRY(floe_other_store_open(source->import, source->root, other_store, err));
    return *other_store ? FLOE_OK : start_listing(w, NULL, floe_view_of(""), &w->unlisted, err);
}

static floe_status begin(walk *w, const char *path, floe_import_source **other_store, floe_error *err) {
    struct stat st;
    floe_status s;
    int fd = floe_open_place(path);
    if (fd < 0 || fstat(fd, &st))
        s = floe_fail_errno(err, errno, "cannot read the source %s", floe_quote(path));
    else
        s = S_ISDIR(st.st_mode) ? begin_with_folder(w, path, fd, &st, other_store, err)
                                : begin_with_file(w, path, err);
    floe_close(fd);
    return s;
}

floe_status floe_disk_source_open(floe_import *import, const char *url, floe_import_source **out,
                                  floe_error *err) {
    *out = NULL;
    walk *w = calloc(1, sizeof *w);
    if (!w) return floe_no_memory(err);
    w->disk.source = (floe_import_source){
        .import = import, .next = next_file, .load = floe_disk_load, .close = close_walk};
    char *path = NULL;
    floe_status s = floe_url_local_path(url, &path, err);
    if (!s) s = begin(w, path, out, err);
    free(path);
    if (s || *out)
        close_walk(&w->disk.source);
    else
        *out = &w->disk.source;
    return s;
}
