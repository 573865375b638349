/* Stores for tests, and their model. */
#include "support/stores.h"

#include "io/backend.h"
#include "support/check.h"
#include "util/hash.h"

#include <stdio.h>
#include <sys/stat.h>
#include <zstd.h>

const floe_tuning tiny_tuning = {.pack = {.target_bytes = 8000, .page_bytes = 2000, .max_rows = 7},
                                 .listing = {.max_rows = 11, .group_rows = 3},
                                 .index = {.shard_bytes = 1500, .merge_records = 16, .block_bytes = 200},
                                 .sort_bytes = 1500};

/* A writer that is killed or stalls leaves the hint stale, which is no damage. */
void note_warning(void *context, const char *message) {
    if (!strstr(message, "other engines may miss")) floe_buf_printf(context, "%s\n", message);
}

void skip_sleep(void *self, int64_t duration_us) { (void)self, (void)duration_us; }

static int64_t read_clock(void *clock_us) { return *(int64_t *)clock_us; }
floe_env env_with_clock(int64_t *clock_us) { return (floe_env){.self = clock_us, .now_us = read_clock}; }

floe_status try_open_store(floe_backend *backend, store_setup setup, floe_store **out) {
    floe_store_options options = {.size = sizeof options,
                                  .flags = FLOE_STORE_CREATE,
                                  .backend = backend,
                                  .at = setup.at,
                                  .cache_dir = setup.cache_dir ? setup.cache_dir : "off",
                                  .warn = setup.warnings ? note_warning : NULL,
                                  .context = setup.warnings};
    floe_tuning tuning = setup.tuning ? *setup.tuning : (floe_tuning){0};
    /* With one thread there is nobody to wait for, such as the writer of a stale hint. */
    if (tuning.no_threads && !tuning.env.sleep_us) tuning.env.sleep_us = skip_sleep;
    return floe_store_open_tuned(NULL, &options, &tuning, out, &test_error);
}

floe_store *open_store(floe_backend *backend, store_setup setup) {
    floe_store *store;
    assert_ok(try_open_store(backend, setup, &store));
    return store;
}

typedef struct {
    const char *suffix;
    size_t count;
} counting;

static floe_status count_object(void *context, const floe_object *object, floe_error *err) {
    counting *c = context;
    size_t length = strlen(object->name), tail = strlen(c->suffix);
    (void)err;
    c->count += length >= tail && !strcmp(object->name + length - tail, c->suffix);
    return FLOE_OK;
}

size_t count_objects(floe_backend *backend, const char *prefix, const char *suffix) {
    counting c = {suffix, 0};
    floe_list_options options = {.size = sizeof options, .prefix = prefix};
    assert_ok(floe_backend_list(backend, &options, count_object, &c, &test_error));
    return c.count;
}

typedef struct {
    floe_backend *backend;
    floe_view bytes;
    size_t count;
} holders;

/* It knows no format, so that it finds what floeberg's own readers would miss. */
static bool holds(floe_view object, floe_view bytes) {
    static const uint8_t magic[] = {0x28, 0xb5, 0x2f, 0xfd};
    const uint8_t *end = object.data + object.len;
    bool found = memmem(object.data, object.len, bytes.data, bytes.len);
    for (const uint8_t *at = object.data;
         !found && (at = memmem(at, (size_t)(end - at), magic, sizeof magic)); at++) {
        size_t stored = ZSTD_findFrameCompressedSize(at, (size_t)(end - at));
        if (ZSTD_isError(stored)) continue;
        unsigned long long size = ZSTD_getFrameContentSize(at, stored);
        require(size < 1 << 28); /* which it is not if the frame does not tell */
        void *plain = malloc(size + 1);
        require(plain);
        found =
            ZSTD_decompress(plain, size, at, stored) == size && memmem(plain, size, bytes.data, bytes.len);
        free(plain);
    }
    return found;
}

static floe_status count_if_holder(void *context, const floe_object *object, floe_error *err) {
    holders *h = context;
    floe_buf content = {0};
    floe_status s = floe_backend_get(h->backend, object->name, 0, UINT32_MAX, &content, err);
    h->count += holds(floe_buf_view(&content), h->bytes);
    floe_buf_release(&content);
    return s;
}

size_t count_holders(floe_backend *backend, floe_view bytes) {
    holders h = {backend, bytes, 0};
    assert_ok(floe_backend_list(backend, NULL, count_if_holder, &h, &test_error));
    return h.count;
}

floe_txn *begin_txn(floe_store *store) {
    floe_txn *txn;
    assert_ok(floe_txn_begin(store, NULL, &txn, &test_error));
    return txn;
}

void put_text(floe_txn *txn, const char *path, const char *text) {
    assert_ok(floe_txn_put(txn, path, floe_view_of(text), NULL, &test_error));
}

floe_commit_result commit_txn(floe_txn *txn) {
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    assert_ok(floe_txn_commit(txn, &result, &test_error));
    floe_txn_free(txn);
    return result;
}

void commit_paths(floe_store *store, const char *const *paths) {
    floe_txn *txn = begin_txn(store);
    for (; *paths; paths++) put_text(txn, *paths, *paths);
    commit_txn(txn);
}

void assert_text(floe_store *store, const char *path, const char *text) {
    uint8_t *data;
    size_t length;
    assert_ok(floe_store_read(store, path, &data, &length, &test_error));
    assert_string_equal((const char *)data, text);
    assert_int_equal(length, strlen(text));
    floe_free(data);
}

void assert_listing(floe_store *store, const char *path, unsigned flags, const char *expected) {
    floe_listing *listing;
    floe_buf names = {0};
    assert_ok(floe_listing_open(store, path, flags, &listing, &test_error));
    for (const floe_entry *entry;;) {
        assert_ok(floe_listing_next(listing, &entry, &test_error));
        if (!entry) break;
        floe_buf_printf(&names, "%s ", entry->path);
    }
    floe_listing_close(listing);
    assert_string_equal(floe_buf_string(&names), expected);
    floe_buf_release(&names);
}

const model_file *model_find(const store_model *model, const char *path) {
    for (size_t i = 0; i < model->count; i++)
        if (!strcmp(model->files[i].path, path)) return &model->files[i];
    return NULL;
}

size_t model_remove(store_model *model, const char *path, bool folder) {
    size_t kept = 0, length = strlen(path), before = model->count;
    for (size_t i = 0; i < before; i++) {
        const char *own = model->files[i].path;
        if (strncmp(own, path, length) || (own[length] && !(folder && own[length] == '/')))
            model->files[kept++] = model->files[i];
    }
    model->count = kept;
    return before - kept;
}

void model_set(store_model *model, model_file file) {
    model_remove(model, file.path, false);
    require(model->count < MODEL_FILES);
    size_t at = model->count++;
    for (; at && strcmp(model->files[at - 1].path, file.path) > 0; at--)
        model->files[at] = model->files[at - 1];
    model->files[at] = file;
}

typedef struct {
    uint8_t bytes[MODEL_FILE_BYTES];
    floe_view content;
    int64_t modified_us;
    uint32_t mode;
    char attributes[40];
} expansion;

static void expand(const model_file *file, expansion *out) {
    uint64_t seed = file->seed;
    test_fill(&seed, out->bytes, file->size);
    out->content = floe_view_at(out->bytes, file->size);
    out->modified_us = (int64_t)(file->seed % (UINT64_C(1) << 52)) - (INT64_C(1) << 50);
    out->mode = S_IFREG | (uint32_t)(file->seed >> 52);
    snprintf(out->attributes, sizeof out->attributes, file->seed % 3 ? "{}" : "{\"seed\":%" PRIu64 "}",
             file->seed);
}

floe_status model_put(floe_txn *txn, const model_file *file) {
    expansion e;
    expand(file, &e);
    floe_put_options options = {sizeof options, &e.modified_us, e.mode, e.attributes, .flags = 0};
    if (file->seed % 5) return floe_txn_put(txn, file->path, e.content, &options, &test_error);
    size_t half = file->size / 2;
    FLOE_TRY(floe_txn_put_begin(txn, file->path, file->seed % 2 ? file->size : FLOE_UNKNOWN_LENGTH, &options,
                                &test_error));
    FLOE_TRY(floe_txn_put_write(txn, (floe_view){e.bytes, half}, &test_error));
    FLOE_TRY(floe_txn_put_write(txn, floe_view_from(e.content, half), &test_error));
    return floe_txn_put_end(txn, &test_error);
}

static void assert_file_matches(floe_store *store, const model_file *file, const floe_entry *entry,
                                const void *data) {
    expansion e;
    char *attributes;
    expand(file, &e);
    assert_int_equal(entry->size, file->size);
    assert_int_equal(entry->modified_us, e.modified_us);
    assert_int_equal(entry->mode, e.mode);
    assert_int_equal(entry->checksum, floe_hash(e.content));
    assert_view_equal(floe_view_at(data, file->size), e.content);
    assert_ok(floe_store_attributes(store, entry, &attributes, &test_error));
    assert_string_equal(attributes, e.attributes);
    floe_free(attributes);
}

static void assert_listings_match(floe_store *store, const store_model *model) {
    floe_buf all = {0}, top = {0};
    for (size_t i = 0; i < model->count; i++) {
        const char *path = model->files[i].path;
        size_t length = strcspn(path, "/") + 1;
        floe_buf_printf(&all, "%s ", path);
        if (!i || strncmp(path, model->files[i - 1].path, length))
            floe_buf_printf(&top, "%.*s ", (int)length, path);
    }
    assert_listing(store, "", FLOE_LISTING_RECURSIVE, floe_buf_string(&all));
    assert_listing(store, "", 0, floe_buf_string(&top));
    floe_buf_release(&all);
    floe_buf_release(&top);
}

void assert_store_matches(floe_store *store, const store_model *model) {
    const char *paths[MODEL_FILES];
    floe_entry entries[MODEL_FILES];
    void *data[MODEL_FILES];
    size_t count = model->count;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) { /* backwards, since results must follow the caller's order */
        paths[i] = model->files[count - 1 - i].path;
        data[i] = malloc(MODEL_FILE_BYTES);
        bytes += model->files[i].size;
    }
    assert_ok(floe_store_stat_many(store, paths, count, entries, &test_error));
    assert_ok(floe_store_read_entries(store, entries, count, data, &test_error));
    for (size_t i = 0; i < count; i++) {
        assert_file_matches(store, &model->files[count - 1 - i], &entries[i], data[i]);
        free(data[i]);
    }
    assert_listings_match(store, model);

    floe_info info = FLOE_INFO_INIT;
    assert_ok(floe_store_info(store, &info, &test_error));
    assert_int_equal(info.files, count);
    assert_int_equal(info.bytes, bytes);
    floe_free(info.metadata_location);
}
