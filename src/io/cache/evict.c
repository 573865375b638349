/* Evicts the files that were used longest ago.
 *
 * Finding them takes a listing of the whole tier, which a short-lived process cannot afford. So writers keep
 * a running total in one record, and list only when it passes the capacity. Rival processes can lose each
 * other's additions, so they also list whenever an eighth of the capacity has been written. */
#include "io/cache/evict.h"

#include "io/cache/names.h"

#include <stdlib.h>

enum { USED, WRITTEN_SINCE_SWEEP, USAGE_NUMBERS };

/* No writer takes this long between two writes to a hot file. */
#define ABANDONED_AFTER_US ((int64_t)3600 * 1000000)

typedef struct {
    size_t name_at;
    uint64_t cost;
    int64_t used_us;
} hot_file;

typedef struct {
    floe_hot_storage *storage;
    floe_buf names;
    hot_file *files;
    size_t count, cap;
    uint64_t total;
    int64_t now_us; /* 0 until it is needed */
} sweep;

static uint64_t slack_of(const floe_hot_storage *storage) { return storage->capacity / 8; }

static bool is_abandoned(sweep *w, const floe_object *file) {
    if (!w->now_us && floe_backend_now(w->storage->backend, &w->now_us, NULL)) return false;
    return file->modified_us < w->now_us - ABANDONED_AFTER_US;
}

static floe_status note_file(void *context, const floe_object *file, floe_error *err) {
    sweep *w = context;
    floe_view object;
    floe_hot_kind kind = floe_hot_name_parse(file->name, &object);
    if (kind == FLOE_HOT_FOREIGN) return FLOE_OK;
    if (kind == FLOE_HOT_UNFINISHED && is_abandoned(w, file)) {
        floe_hot_file_remove(w->storage, file->name);
        return FLOE_OK;
    }
    if (!floe_array_reserve(w->files, w->cap, w->count + 1)) return floe_no_memory(err);
    hot_file noted = {w->names.len, floe_hot_file_cost(file->size), file->modified_us};
    floe_buf_append(&w->names, file->name, strlen(file->name) + 1);
    FLOE_TRY(floe_buf_status(&w->names, err));
    w->files[w->count++] = noted;
    w->total += noted.cost;
    return FLOE_OK;
}

/* Ties go by name, which keeps an object's files together. */
static int compare_use(const void *a, const void *b) {
    const hot_file *x = a, *y = b;
    if (x->used_us != y->used_us) return x->used_us < y->used_us ? -1 : 1;
    return floe_order(x->name_at, y->name_at);
}

/* Leaves room for a good many writes, and returns what is still used. */
static uint64_t evict(floe_hot_storage *storage) {
    sweep w = {.storage = storage, .total = floe_hot_file_cost(floe_hot_record_length(USAGE_NUMBERS))};
    floe_list_options everything = {.size = sizeof everything, .prefix = FLOE_HOT_ROOT};
    /* If the listing breaks off, the cap holds for the files that it reached. */
    floe_backend_list(storage->backend, &everything, note_file, &w, NULL);
    if (w.count) qsort(w.files, w.count, sizeof *w.files, compare_use);
    for (size_t i = 0; i < w.count && w.total > storage->capacity - slack_of(storage); i++) {
        floe_hot_file_remove(storage, (const char *)w.names.data + w.files[i].name_at);
        w.total -= w.files[i].cost;
    }
    floe_buf_release(&w.names);
    free(w.files);
    return w.total;
}

/* Adds to the running total. If `may_sweep` and a sweep is due, returns true and resets the total instead, so
 * that other writers do not start the same sweep. */
static bool add_usage(floe_hot_storage *storage, uint64_t cost, bool may_sweep) {
    atomic_uint *lock = floe_hot_record_lock(storage, FLOE_HOT_USAGE);
    size_t count;
    uint64_t *before = floe_hot_record_read(storage, FLOE_HOT_USAGE, &count), usage[USAGE_NUMBERS] = {0};
    bool known = before && count == USAGE_NUMBERS;
    if (known) memcpy(usage, before, sizeof usage);
    usage[USED] += cost;
    if (may_sweep) usage[WRITTEN_SINCE_SWEEP] += cost;
    bool due = may_sweep &&
               (!known || usage[USED] > storage->capacity || usage[WRITTEN_SINCE_SWEEP] > slack_of(storage));
    if (due) memset(usage, 0, sizeof usage);
    floe_hot_record_write(storage, FLOE_HOT_USAGE, usage, USAGE_NUMBERS);
    floe_hot_record_unlock(lock);
    free(before);
    return due;
}

void floe_hot_add_usage(floe_hot_storage *storage, uint64_t cost) {
    if (add_usage(storage, cost, true)) add_usage(storage, evict(storage), false);
}
