/* Sorts a subset's paths: to find its samples, and for scans by path. */
#include "ops/scan/subset.h"
#include "util/sorter.h"

enum { NUMBER_BYTES = 8, INTERRUPT_EVERY = 1 << 16 };

static size_t key_length(floe_view path) {
    const uint8_t *slash = memrchr(path.data, '/', path.len);
    for (size_t at = slash ? (size_t)(slash - path.data) + 2 : 1; at < path.len; at++) {
        if (path.data[at] != '.') continue;
        size_t end = at + 1;
        while (end < path.len && path.data[end] >= '0' && path.data[end] <= '9') end++;
        if (end == at + 1 || end == path.len || path.data[end] != '.') return at;
    }
    return path.len;
}

size_t floe_sample_key_length(const char *path) { return key_length(floe_view_of(path)); }

typedef struct {
    floe_subset *subset;
    floe_sorter *sorter;
    floe_buf key, files;
    uint64_t done;
} sorting;

static floe_status sorting_start(sorting *job, floe_subset *subset, floe_error *err) {
    *job = (sorting){.subset = subset};
    return floe_sorter_new(floe_store_tuning(subset->store)->sort_bytes, &job->sorter, err);
}

static void sorting_release(sorting *job) {
    floe_sorter_free(job->sorter);
    floe_buf_release(&job->key);
    floe_buf_release(&job->files);
}

static floe_status add_numbered(sorting *job, floe_view key, uint64_t number, floe_error *err) {
    uint8_t value[NUMBER_BYTES];
    floe_store_le(value, number, NUMBER_BYTES);
    return floe_sorter_add(job->sorter, key, (floe_view){value, NUMBER_BYTES}, err);
}

static floe_status next_sorted(sorting *job, const floe_sorted **out, floe_error *err) {
    if (++job->done % INTERRUPT_EVERY == 0)
        FLOE_TRY(floe_check_interrupt(floe_store_env(job->subset->store), err));
    return floe_sorter_next(job->sorter, out, err);
}

static floe_status note(const sorting *job, floe_numbers *numbers, uint64_t value, floe_error *err) {
    return floe_numbers_add(numbers, value, floe_store_tuning(job->subset->store)->sort_bytes / 32, err);
}

/* Appends the numbers that each record's value holds, and to `starts`, if not NULL, where they start. */
static floe_status write_out(sorting *job, floe_numbers *numbers, floe_numbers *starts, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(job->sorter, err));
    for (const floe_sorted *record;;) {
        if (starts) FLOE_TRY(note(job, starts, numbers->count, err));
        FLOE_TRY(next_sorted(job, &record, err));
        if (!record) break;
        for (size_t at = 0; at < record->value.len; at += NUMBER_BYTES)
            FLOE_TRY(note(job, numbers, floe_load_le(record->value.data + at, NUMBER_BYTES), err));
    }
    if (starts) FLOE_TRY(floe_numbers_finish(starts, err));
    return floe_numbers_finish(numbers, err);
}

/* ---- Grouping ---- */

/* A NUL after the key keeps a sample's files together: "x.01.jpg" would sort between "x" and "x.jpg". */
static floe_status add_by_key(void *context, const floe_subset_file *file, floe_error *err) {
    sorting *job = context;
    size_t length = key_length(file->row.path);
    floe_buf_set(&job->key, (floe_view){file->row.path.data, length}, NULL);
    floe_buf_byte(&job->key, 0);
    floe_buf_view_append(&job->key, floe_view_from(file->row.path, length));
    FLOE_TRY(floe_buf_status(&job->key, err));
    return add_numbered(job, floe_buf_view(&job->key), file->position, err);
}

/* Gives `samples` a record for each key: the least position of its files, and all of them. */
static floe_status gather(sorting *by_key, floe_sorter *samples, floe_error *err) {
    const floe_sorted *record;
    FLOE_TRY(floe_sorter_rewind(by_key->sorter, err));
    FLOE_TRY(next_sorted(by_key, &record, err));
    while (record) {
        uint64_t least = UINT64_MAX;
        uint8_t place[NUMBER_BYTES];
        floe_view key = {record->key.data, strlen((const char *)record->key.data) + 1};
        FLOE_TRY(floe_buf_set(&by_key->key, key, err));
        floe_buf_clear(&by_key->files);
        while (record && floe_view_starts(record->key, floe_buf_view(&by_key->key))) {
            least = floe_min(least, floe_load_le(record->value.data, NUMBER_BYTES));
            floe_buf_view_append(&by_key->files, record->value);
            FLOE_TRY(next_sorted(by_key, &record, err));
        }
        FLOE_TRY(floe_buf_status(&by_key->files, err));
        floe_store_be(place, least, NUMBER_BYTES);
        FLOE_TRY(
            floe_sorter_add(samples, (floe_view){place, NUMBER_BYTES}, floe_buf_view(&by_key->files), err));
    }
    return FLOE_OK;
}

static floe_status find_samples(floe_subset *grouped, floe_error *err) {
    sorting by_key, samples = {0};
    floe_status s = sorting_start(&by_key, grouped, err);
    if (!s) s = sorting_start(&samples, grouped, err);
    if (!s) s = floe_subset_each(grouped, FLOE_ALL_PACKS, add_by_key, &by_key, err);
    if (!s) s = gather(&by_key, samples.sorter, err);
    sorting_release(&by_key);
    if (!s) s = write_out(&samples, &grouped->sample_files, &grouped->sample_starts, err);
    if (!s) grouped->items = floe_sorter_count(samples.sorter);
    sorting_release(&samples);
    return s;
}

floe_status floe_subset_group(floe_subset *subset, floe_subset **out, floe_error *err) {
    floe_subset *grouped;
    if (subset->ungrouped) return floe_subset_hand_over(floe_subset_retain(subset), FLOE_OK, out);
    *out = NULL;
    floe_subset_retain(subset);
    floe_status s = floe_subset_omit_dangling(&subset, NULL, err);
    if (!s) s = floe_subset_new(subset->store, subset->state, 0, &grouped, err);
    if (s) return floe_subset_hand_over(subset, s, out);
    grouped->ungrouped = subset;
    grouped->readable = true;
    grouped->packs = subset->packs;
    grouped->pack_count = subset->pack_count;
    grouped->by_id = subset->by_id;
    grouped->files = subset->files;
    grouped->bytes = subset->bytes;
    grouped->pack_bytes = subset->pack_bytes;
    grouped->fingerprint = ~subset->fingerprint;
    return floe_subset_hand_over(grouped, find_samples(grouped, err), out);
}

/* ---- By path ---- */

typedef struct {
    sorting job;
    uint64_t item, first_file; /* the next item, and the least position of its files */
} listing;

static uint64_t first_file_of(const floe_subset *subset, uint64_t item) {
    uint64_t least = UINT64_MAX;
    if (item == subset->items) return least;
    if (!subset->ungrouped) return item;
    uint64_t end = floe_numbers_at(&subset->sample_starts, item + 1);
    for (uint64_t at = floe_numbers_at(&subset->sample_starts, item); at < end; at++)
        least = floe_min(least, floe_numbers_at(&subset->sample_files, at));
    return least;
}

static floe_status add_by_path(void *context, const floe_subset_file *file, floe_error *err) {
    listing *l = context;
    floe_view key = file->row.path;
    if (file->position != l->first_file) return FLOE_OK;
    if (l->job.subset->ungrouped) key.len = key_length(key);
    FLOE_TRY(add_numbered(&l->job, key, l->item++, err));
    l->first_file = first_file_of(l->job.subset, l->item);
    return FLOE_OK;
}

floe_status floe_subset_sort(floe_subset *subset, floe_numbers *out, floe_error *err) {
    listing l = {0};
    floe_status s = sorting_start(&l.job, subset, err);
    if (!s) s = floe_subset_each(subset, FLOE_ALL_PACKS, add_by_path, &l, err);
    if (!s) s = write_out(&l.job, out, NULL, err);
    sorting_release(&l.job);
    return s;
}
