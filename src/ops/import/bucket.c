/* Lists objects a page ahead, and reads them as they were listed. */
#include "ops/import/bucket.h"

#include "io/blob/origin.h"
#include "io/schemes/url.h"
#include "ops/import/other_store.h"
#include "pack/path.h"
#include "util/hash.h"
#include "util/text.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { PAGE_OBJECTS = 1000, READS_IN_FLIGHT = 64, READ_AHEAD_BYTES = 16 << 20, US_IN_S = 1000000 };

/* Sources in one bucket share its connections. */
typedef struct floe_bucket {
    struct floe_bucket *next;
    floe_backend *backend;
    char url[];
} floe_bucket;

typedef struct lister lister;

/* The next page, while a task fetches it. */
typedef struct {
    floe_task task;
    lister *lister;
    floe_buf after; /* the last key so far */
    floe_found *first, *last;
    size_t objects;
    bool started, met_store, past_range;
    bool may_be_store, namesake_is_empty;
} page;

struct lister {
    floe_import_source source;
    floe_backend *backend;
    size_t key_start; /* where the key starts in the source's root */
    bool resolved;    /* whether the root is known to be a folder */
    floe_view store;  /* the store's folder below the root, or empty */
    bool warned;
    floe_found *ready;
    page page;
    floe_import_source *other_store; /* which gives the files, if the root has turned out to be a store */
};

static const char *root_key(const lister *l) { return l->source.root + l->key_start; }

/* ---- Listing, in a task ---- */

static floe_status keep(page *p, floe_view relative, const floe_object *object, floe_error *err) {
    if (!floe_filter_lets_find(&p->lister->source.import->filter, relative, p->lister->source.named))
        return FLOE_OK;
    floe_found *file = floe_found_new(&p->lister->source, floe_view_of(""), relative, object->tag);
    if (!file) return floe_no_memory(err);
    file->size = object->size;
    file->modified_us = object->modified_us;
    file->mode = S_IFREG | 0644;
    file->stamp = object->tag ? floe_hash(floe_view_of(object->tag)) : 0;
    file->natural_time = true;
    *(p->last ? &p->last->next : &p->first) = file;
    p->last = file;
    return FLOE_OK;
}

static bool in_store(const lister *l, floe_view relative) {
    return l->store.len && floe_path_inside(relative, l->store);
}

/* How Hadoop marks a folder. */
static bool is_marker(const floe_object *object) {
    const char *ending = strrchr(object->name, '_');
    return !object->size && ending && !strcmp(ending, "_$folder$");
}

/* The backend leaves the usual folder markers out, and refuses keys that come out of order. */
static floe_status on_object(void *context, const floe_object *object, floe_error *err) {
    page *p = context;
    floe_view key = floe_view_of(object->name), root = floe_view_of(root_key(p->lister));
    FLOE_TRY(floe_buf_set(&p->after, key, err));
    p->objects++;
    floe_view relative = floe_view_from(key, root.len);
    p->past_range = floe_filter_is_past(&p->lister->source.import->filter, relative);
    p->may_be_store |= floe_is_store_object((const char *)relative.data);
    if (in_store(p->lister, relative)) {
        p->met_store |= floe_filter_passes(&p->lister->source.import->filter,
                                           (floe_view){relative.data, p->lister->store.len + 1});
        return FLOE_OK;
    }
    return is_marker(object) ? FLOE_OK : keep(p, relative, object, err);
}

/* If the page ended in a folder that is left out, the next one starts at that folder's end. */
static floe_status pass_over_folder(page *p, floe_error *err) {
    static const char greatest[] = "\xf4\x8f\xbf\xbf"; /* U+10FFFF, since keys are UTF-8 */
    const lister *l = p->lister;
    floe_view last = floe_view_from(floe_buf_view(&p->after), strlen(root_key(l)));
    for (floe_view folder = {last.data, 1}; folder.len <= last.len; folder.len++) {
        if (last.data[folder.len - 1] != '/') continue;
        if (!in_store(l, folder) && floe_filter_passes(&l->source.import->filter, folder)) continue;
        if (floe_view_compare(floe_view_from(last, folder.len), floe_view_of(greatest)) >= 0) break;
        p->after.len -= last.len - folder.len;
        floe_buf_text(&p->after, greatest);
        break;
    }
    return floe_buf_status(&p->after, err);
}

static floe_status list(page *p, uint64_t limit, floe_object_visitor visit, floe_error *err) {
    char *after = strdup(floe_buf_string(&p->after)); /* the visitor moves the original on */
    if (!after) return floe_no_memory(err);
    floe_list_options options = {
        .size = sizeof options, .prefix = root_key(p->lister), .after = after, .limit = limit};
    floe_status s = floe_backend_list(p->lister->backend, &options, visit, p, err);
    free(after);
    return s ? floe_wrap(err, s, "cannot list the source %s", floe_quote(p->lister->source.root)) : FLOE_OK;
}

static const char *base_name(const lister *l) { return floe_base_name(l->source.root); }

static floe_status on_namesake(void *context, const floe_object *object, floe_error *err) {
    page *p = context;
    if (strcmp(object->name, root_key(p->lister))) return FLOE_OK;
    p->objects++;
    p->namesake_is_empty = !object->size;
    p->lister->source.named = true;
    return keep(p, floe_view_of(base_name(p->lister)), object, err);
}

static floe_status on_child(void *context, const floe_object *object, floe_error *err) {
    (void)object, (void)err;
    page *p = context;
    floe_found_free_chain(p->first);
    p->first = p->last = NULL;
    p->objects = 0;
    p->lister->source.named = false;
    return FLOE_OK;
}

/* A listing, unlike a look at the object, gives the same time and tag as its folder's would. An empty object
 * with others below it is how some tools mark a folder. */
static floe_status find_namesake(page *p, floe_error *err) {
    FLOE_TRY(list(p, 1, on_namesake, err));
    if (!p->namesake_is_empty) return FLOE_OK;
    char *folder = floe_format("%s/", root_key(p->lister));
    if (!folder) return floe_no_memory(err);
    floe_list_options options = {.size = sizeof options, .prefix = folder, .limit = 1};
    floe_status s = floe_backend_list(p->lister->backend, &options, on_child, p, err);
    free(folder);
    return s;
}

static floe_status resolve_as_folder(lister *l, floe_error *err) {
    if (*base_name(l)) {
        char *root = floe_format("%s/", l->source.root);
        if (!root) return floe_no_memory(err);
        free(l->source.root);
        l->source.root = root;
    }
    l->resolved = true;
    floe_view store = floe_view_of(floe_store_location(l->source.import->store));
    floe_view folder = floe_view_at(l->source.root, strlen(l->source.root) - 1);
    if (floe_view_equal(store, folder)) return floe_refuse_own_store(&l->source, err);
    if (floe_path_inside(store, folder)) l->store = floe_view_from(store, folder.len + 1);
    return FLOE_OK;
}

static floe_status list_page(page *p, floe_error *err) {
    lister *l = p->lister;
    bool is_first = !l->resolved;
    if (is_first && *base_name(l)) FLOE_TRY(find_namesake(p, err));
    if (p->objects) {
        l->source.root[base_name(l) - l->source.root] = 0;
        return FLOE_OK;
    }
    if (is_first) FLOE_TRY(resolve_as_folder(l, err));
    const char *after = l->source.import->filter.options.after;
    if (is_first && after) floe_buf_printf(&p->after, "%s%s", root_key(l), after);
    FLOE_TRY(floe_buf_status(&p->after, err));
    FLOE_TRY(list(p, PAGE_OBJECTS, on_object, err));
    if (is_first && !after && !p->objects && *root_key(l))
        return floe_fail(err, FLOE_NOT_FOUND, "cannot read the source %s: there is no such object or prefix",
                         floe_quote_view(floe_view_at(l->source.root, strlen(l->source.root) - 1)));
    /* A range of names may start past the objects that would show it. */
    if (is_first && (p->may_be_store || (after && strcmp(after, FLOE_METADATA_FOLDER) >= 0)))
        FLOE_TRY(floe_other_store_open(l->source.import, l->source.root, &l->other_store, err));
    return p->objects == PAGE_OBJECTS ? pass_over_folder(p, err) : FLOE_OK;
}

/* Most servers give times in whole seconds. An object is read only once its second is over, by the server's
 * clock, so that whatever replaces the bytes that were read has a later time. */
static floe_status wait_until_writes_show(const page *p, floe_error *err) {
    const floe_env *env = floe_store_env(p->lister->source.import->store);
    int64_t now_us = 0, wait_us = 0, long_ago_us = floe_now_us(env) - (int64_t)86400 * US_IN_S;
    for (const floe_found *file = p->first; file; file = file->next) {
        if (file->modified_us % US_IN_S || !file->size || file->modified_us < long_ago_us) continue;
        if (!now_us && floe_backend_now(p->lister->backend, &now_us, NULL)) return FLOE_OK;
        int64_t left_us = file->modified_us + US_IN_S - now_us;
        if (left_us > wait_us && left_us <= (int64_t)3 * US_IN_S) wait_us = left_us;
    }
    return wait_us ? floe_sleep_us(env, wait_us, err) : FLOE_OK;
}

static floe_status fetch_page(floe_task *task, floe_error *err) {
    page *p = (page *)task;
    FLOE_TRY(list_page(p, err));
    return p->lister->other_store ? FLOE_OK : wait_until_writes_show(p, err);
}

/* ---- Reading, in a task ---- */

static floe_backend *backend_of(const floe_file_range *range) {
    return ((const lister *)range->file->source)->backend;
}

floe_status floe_bucket_failure(floe_status s, const floe_found *file, floe_error *err) {
    if (s == FLOE_NOT_FOUND) return floe_found_changed(file, "vanished", err);
    if (s == FLOE_CONFLICT) return floe_found_changed(file, "changed", err);
    return floe_wrap(err, s, "cannot read %s", floe_found_quote(file));
}

static char *key_of(const floe_found *file) {
    return floe_format("%s%s", root_key((const lister *)file->source), (const char *)file->relative.data);
}

static floe_status open_blob(const floe_found *file, floe_blob **out, floe_error *err) {
    char *key = key_of(file);
    floe_blob_options options = {.size = sizeof options,
                                 .length = file->size,
                                 .budget = floe_store_content(file->source->import->store)->read_ahead,
                                 .buffer_size = READ_AHEAD_BYTES};
    floe_status s =
        key ? floe_backend_open_blob(((const lister *)file->source)->backend, key, &options, out, err)
            : floe_no_memory(err);
    if (!s) floe_blob_require_tag(*out, file->tag);
    free(key);
    return s;
}

/* Leaves `read->name` NULL if nothing is under way. */
static floe_status start_read(const floe_file_range *range, floe_read *read, floe_error *err) {
    const floe_found *file = range->file;
    *read =
        (floe_read){.offset = range->offset, .length = range->length, .data = range->data, .tag = file->tag};
    if (!range->length) return FLOE_OK;
    char *key = key_of(file);
    if (!(read->name = key)) return floe_no_memory(err);
    floe_status s = floe_backend_read_start(backend_of(range), read, err);
    if (!s) return FLOE_OK;
    free(key);
    read->name = NULL;
    return floe_bucket_failure(s, file, err);
}

static floe_status load(const floe_file_range *ranges, size_t count, floe_error *err) {
    floe_read reads[READS_IN_FLIGHT];
    floe_status s = FLOE_OK;
    for (size_t started = 0, ended = 0; ended < (s ? started : count);) {
        if (!s && started < count && started - ended < READS_IN_FLIGHT) {
            s = start_read(&ranges[started], &reads[started % READS_IN_FLIGHT], err);
            started++;
            continue;
        }
        const floe_file_range *range = &ranges[ended];
        floe_read *read = &reads[ended++ % READS_IN_FLIGHT];
        if (!read->name) continue;
        if (s)
            floe_backend_read_cancel(backend_of(range), read);
        else if ((s = floe_backend_read_wait(backend_of(range), read, err)))
            s = floe_bucket_failure(s, range->file, err);
        free((char *)read->name);
    }
    return s;
}

/* ---- The source ---- */

static void start_page(lister *l) {
    l->page.objects = 0;
    l->page.started = true;
    floe_pool_submit(l->source.import->pool, &l->page.task);
}

static floe_status next_object(floe_import_source *source, floe_found **out, floe_error *err) {
    lister *l = (lister *)source;
    page *p = &l->page;
    *out = NULL;
    while (!l->ready && p->started) {
        p->started = false;
        FLOE_TRY(floe_pool_wait(source->import->pool, &p->task, err));
        if (l->other_store) break;
        if (p->met_store && !l->warned) floe_skip_own_store(source, l->store);
        l->warned = p->met_store;
        l->ready = p->first;
        p->first = p->last = NULL;
        if (p->objects == PAGE_OBJECTS && !p->past_range) start_page(l);
    }
    if (l->other_store) return l->other_store->next(l->other_store, out, err);
    if ((*out = l->ready)) l->ready = l->ready->next;
    return FLOE_OK;
}

static void close_lister(floe_import_source *source) {
    lister *l = (lister *)source;
    floe_pool_cancel(source->import->pool, &l->page.task);
    if (l->other_store) l->other_store->close(l->other_store);
    floe_found_free_chain(l->ready);
    floe_found_free_chain(l->page.first);
    floe_buf_release(&l->page.after);
    free(source->root);
    free(l);
}

static floe_status bucket_at(floe_import *import, floe_view url, floe_backend **out, floe_error *err) {
    floe_bucket *b = import->buckets;
    while (b && !floe_view_equal(floe_view_of(b->url), url)) b = b->next;
    if (!b) {
        if (!(b = calloc(1, sizeof *b + url.len + 1))) return floe_no_memory(err);
        b->next = import->buckets;
        import->buckets = b;
        memcpy(b->url, url.data, url.len);
        FLOE_TRY(floe_backend_open_url(b->url, &floe_store_storage(import->store)->s3, &b->backend, err));
    }
    *out = b->backend;
    return FLOE_OK;
}

void floe_buckets_close(floe_import *import) {
    for (floe_bucket *b; (b = import->buckets);) {
        import->buckets = b->next;
        if (b->backend) floe_store_count_traffic(import->store, floe_backend_io_stats(b->backend));
        floe_backend_close(b->backend);
        free(b);
    }
}

floe_status floe_bucket_source_open(floe_import *import, const char *url, floe_import_source **out,
                                    floe_error *err) {
    *out = NULL;
    floe_view bucket = floe_url_bucket(url);
    floe_backend *backend;
    FLOE_TRY(bucket_at(import, bucket, &backend, err));
    const char *location = floe_backend_location(backend);
    char *root = floe_format("%s/%s", location, url[bucket.len] ? url + bucket.len + 1 : "");
    lister *l = root ? malloc(sizeof *l) : NULL;
    if (!l) {
        free(root);
        return floe_no_memory(err);
    }
    *l = (lister){.source = {import, .root = root, .next = next_object, .load = load, .open_blob = open_blob,
                             .close = close_lister},
                  .backend = backend,
                  .key_start = strlen(location) + 1,
                  .page = {.task.run = fetch_page, .lister = l}};
    start_page(l);
    *out = &l->source;
    return FLOE_OK;
}
