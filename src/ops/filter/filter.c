/* Globs and lists of paths, applied below a prefix. */
#include "ops/filter/filter.h"

#include "format/parquet/reader.h"
#include "pack/path.h"
#include "util/glob.h"
#include "util/text.h"

#include <stdlib.h>

static int compare_views(const void *a, const void *b) {
    return floe_view_compare(*(const floe_view *)a, *(const floe_view *)b);
}

/* A path such as "./a" would exclude nothing, unnoticed. But one that is too long or no UTF-8 is welcome:
 * excluding it is the way past it. */
static floe_status check_excluded(floe_view path, floe_error *err) {
    if (path.len > 1 && path.data[path.len - 1] == '/') path.len--;
    if (path.len > FLOE_MAX_PATH || floe_utf8_valid_prefix(path) != path.len) return FLOE_OK;
    floe_status s = floe_path_check(path, err);
    return s ? floe_wrap(err, s, "cannot exclude a path") : FLOE_OK;
}

floe_status floe_filter_init(floe_filter *f, const floe_add_options *options, floe_error *err) {
    *f = (floe_filter){.options = *options};
    floe_sized_copy(&f->unpacker, options->unpacker);
    FLOE_TRY(floe_path_folder(f->options.prefix, &f->prefix, err));
    if (!(f->paths = calloc(f->options.exclude_path_count + 1, sizeof *f->paths))) return floe_no_memory(err);
    floe_view prefix = floe_buf_view(&f->prefix);
    for (size_t i = 0; i < f->options.exclude_path_count; i++) {
        floe_view path = floe_view_of(f->options.exclude_paths[i]);
        FLOE_TRY(check_excluded(path, err));
        if (floe_path_inside(prefix, (floe_view){path.data, path.len - (path.data[path.len - 1] == '/')}))
            f->excludes_all = true;
        else if (floe_view_starts(path, prefix))
            f->paths[f->path_count++] = floe_view_from(path, prefix.len);
    }
    qsort(f->paths, f->path_count, sizeof *f->paths, compare_views);
    return FLOE_OK;
}

void floe_filter_release(floe_filter *f) {
    floe_buf_release(&f->prefix);
    free(f->paths);
}

/* Whether the list has the path or a folder above it, with or without a trailing slash. */
static bool is_listed(const floe_filter *f, floe_view path) {
    for (floe_view start = {path.data, 1}; f->path_count && start.len <= path.len; start.len++) {
        bool whole = start.len == path.len || path.data[start.len] == '/' || path.data[start.len - 1] == '/';
        if (whole && bsearch(&start, f->paths, f->path_count, sizeof start, compare_views)) return true;
    }
    return false;
}

static bool any_covers(const char *const *globs, size_t count, floe_view path) {
    for (size_t i = 0; i < count; i++)
        if (floe_glob_covers(globs[i], path)) return true;
    return false;
}

bool floe_filter_excludes(const floe_filter *f, floe_view path) {
    return f->excludes_all || is_listed(f, path) ||
           any_covers(f->options.exclude, f->options.exclude_count, path);
}

bool floe_filter_passes(const floe_filter *f, floe_view path) {
    const floe_add_options *o = &f->options;
    if (floe_filter_excludes(f, path)) return false;
    bool is_folder = !path.len || path.data[path.len - 1] == '/';
    return is_folder || !o->include_count || any_covers(o->include, o->include_count, path);
}

bool floe_filter_is_past(const floe_filter *f, floe_view path) {
    return f->options.through && floe_view_compare(path, floe_view_of(f->options.through)) > 0;
}

bool floe_filter_is_in_range(const floe_filter *f, floe_view path) {
    floe_view after = floe_view_of(f->options.after);
    bool is_folder = !path.len || path.data[path.len - 1] == '/';
    return (floe_view_compare(path, after) > 0 || (is_folder && floe_view_starts(after, path))) &&
           !floe_filter_is_past(f, path);
}

static bool is_in_excluded_folder(const floe_filter *f, floe_view path) {
    const uint8_t *slash = memrchr(path.data, '/', path.len);
    return slash ? floe_filter_excludes(f, floe_view_at(path.data, (size_t)(slash + 1 - path.data)))
                 : f->excludes_all;
}

bool floe_filter_lets_find(const floe_filter *f, floe_view path, bool named) {
    char name[FLOE_MAX_PATH + 1];
    if (!floe_filter_is_in_range(f, path)) return false;
    if (floe_filter_passes(f, path)) return true;
    if (!f->options.unpacker || path.len > FLOE_MAX_PATH) return false;
    if (f->options.flags & FLOE_ADD_MIRROR ? is_in_excluded_folder(f, path) : floe_filter_excludes(f, path))
        return false;
    *(char *)mempcpy(name, path.data, path.len) = 0;
    return named || f->unpacker.claims_name(name) || floe_parquet_is_name(name);
}
