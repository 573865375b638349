/* Knows an import's sources by their absolute names, and looks for files. */
#include "ops/labels/places.h"

#include "io/schemes/url.h"
#include "pack/path.h"
#include "txn/changes.h"
#include "util/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Takes over `name`, which is NULL for lack of memory. */
static floe_status add_name(floe_places *p, char *name, bool is_folder, floe_error *err) {
    for (size_t n = name ? strlen(name) : 0; n && name[n - 1] == '/'; n--) name[n - 1] = 0;
    if (!p->sources) p->sources = json_object();
    bool failed = !name || json_object_set_new_nocheck(p->sources, name, json_boolean(is_folder));
    free(name);
    return failed ? floe_no_memory(err) : FLOE_OK;
}

/* A table may have a source's name as a shell shows it, or with its links resolved. */
static floe_status add_local(floe_places *p, const char *path, floe_error *err) {
    char real[PATH_MAX];
    struct stat st;
    if (stat(path, &st) || !realpath(path, real)) return FLOE_OK; /* the import reports it */
    bool is_folder = S_ISDIR(st.st_mode);
    if (is_folder && p->folder_count < FLOE_PLACES_MOST_FOLDERS &&
        !(p->folders[p->folder_count++] = strdup(real)))
        return floe_no_memory(err);
    /* A link to a file is stored under its own name. */
    if (is_folder) FLOE_TRY(add_name(p, strdup(real), true, err));
    if (*path == '/') return add_name(p, strdup(path), is_folder, err);
    char *here = get_current_dir_name();
    const char *rest = !strcmp(path, ".") ? "" : strncmp(path, "./", 2) ? path : path + 2;
    floe_status s =
        here ? add_name(p, floe_format("%s/%s", here[1] ? here : "", rest), is_folder, err) : FLOE_OK;
    free(here);
    return s;
}

floe_status floe_places_add_source(floe_places *p, const char *source, floe_error *err) {
    if (floe_url_is_bucket(source)) return add_name(p, strdup(source), true, err);
    char *path;
    FLOE_TRY(floe_url_local_path(source, &path, err));
    floe_status s = add_local(p, path, err);
    free(path);
    return s;
}

void floe_places_release(floe_places *p) {
    json_decref(p->sources);
    while (p->folder_count) free(p->folders[--p->folder_count]);
}

floe_status floe_places_have(floe_places *p, const char *path, bool *out, floe_error *err) {
    floe_view name = floe_view_of(path);
    const floe_entry *file;
    *out = false;
    if (floe_path_check(name, NULL)) return FLOE_OK;
    FLOE_TRY(floe_txn_find(p->txn, name, &file, err));
    *out = file;
    for (size_t i = 0; !*out && i < p->folder_count && floe_view_starts(name, p->prefix); i++) {
        char local[PATH_MAX];
        struct stat st;
        *out =
            snprintf(local, sizeof local, "%s/%s", p->folders[i], path + p->prefix.len) < (int)sizeof local &&
            !lstat(local, &st) && !S_ISDIR(st.st_mode);
    }
    return FLOE_OK;
}

const char *floe_places_relative(const floe_places *p, char *name) {
    char *slash = strrchr(name, '/');
    if (slash && json_object_get(p->sources, name)) return slash + 1;
    for (; slash; slash = memrchr(name, '/', (size_t)(slash - name))) {
        *slash = 0;
        bool is_source = json_is_true(json_object_get(p->sources, name));
        *slash = '/';
        if (is_source) return slash + 1;
    }
    return NULL;
}
