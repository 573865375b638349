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
    return add_numbered(job, floe_buf_view(&job->key), floe_subset_file_position(file), err);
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
    if (!s) s = floe_subset_each(grouped, FLOE_ALL_FILES, FLOE_WITH_PATH, add_by_key, &by_key, err);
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
    if (!s) s = floe_subset_new(subset, 0, &grouped, err);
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
    /* In a grouped subset: the sample that was looked up last, and the least position of its files and of the
     * next one's. Those positions ascend with the samples. */
    uint64_t sample, first_file, next_first_file;
} ranking;

static uint64_t first_file_of(const floe_subset *subset, uint64_t sample) {
    uint64_t least = UINT64_MAX;
    if (sample >= subset->items) return least;
    uint64_t end = floe_numbers_at(&subset->sample_starts, sample + 1);
    for (uint64_t at = floe_numbers_at(&subset->sample_starts, sample); at < end; at++)
        least = floe_min(least, floe_numbers_at(&subset->sample_files, at));
    return least;
}

/* Moves to the last sample that starts at or before `position`. Mostly that is the same one, or the next. */
static void seek_sample(ranking *r, uint64_t position) {
    const floe_subset *subset = r->job.subset;
    if (position >= r->first_file && position < r->next_first_file) return;
    if (position && position == r->next_first_file) {
        r->sample++;
    } else {
        r->sample = 0;
        for (uint64_t high = subset->items; high - r->sample > 1;) {
            uint64_t middle = r->sample + (high - r->sample) / 2;
            *(first_file_of(subset, middle) <= position ? &r->sample : &high) = middle;
        }
    }
    r->first_file = first_file_of(subset, r->sample);
    r->next_first_file = first_file_of(subset, r->sample + 1);
}

static floe_status add_by_path(void *context, const floe_subset_file *file, floe_error *err) {
    ranking *r = context;
    floe_view path = file->row.path;
    uint64_t position = floe_subset_file_position(file);
    if (!r->job.subset->ungrouped) return add_numbered(&r->job, path, position, err);
    seek_sample(r, position);
    if (position != r->first_file) return FLOE_OK;
    return add_numbered(&r->job, (floe_view){path.data, key_length(path)}, r->sample, err);
}

floe_status floe_subset_sort(floe_subset *subset, floe_numbers *out, floe_error *err) {
    ranking r = {0};
    floe_status s = sorting_start(&r.job, subset, err);
    if (!s) s = floe_subset_each(subset, FLOE_ALL_FILES, FLOE_WITH_PATH, add_by_path, &r, err);
    if (!s) s = write_out(&r.job, out, NULL, err);
    sorting_release(&r.job);
    return s;
}
