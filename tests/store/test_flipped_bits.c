/* Flips one bit anywhere in a store or its hot tier, and reads by every route of the C API.
 *
 * Each route writes down all that it is given. That must be what the intact store gives, or, if the route
 * fails, the start of it. FLOEBERG_TEST_TRIALS sets how many bits are tried. */
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"

#include <floeberg/view.h>

#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

enum { PATHS = 24, RANGE_SEEDS = 4, MOST_OBJECTS = 400, USUAL_TRIALS = 400 };

static store_model model;
static uint8_t contents[PATHS][MODEL_FILE_BYTES];

typedef struct {
    floe_store *store;
    uint64_t random;
    floe_buf told;
} reading;

static void tell_entry(reading *r, const floe_entry *entry) {
    floe_buf_printf(&r->told, "%s %" PRIu64 " %" PRId64 " %" PRIx64 " %o\n", entry->path, entry->size,
                    entry->modified_us, entry->checksum, entry->mode);
}

static floe_status by_name(reading *r) {
    for (size_t i = 0; i < model.count; i++) {
        floe_entry entry;
        char *attributes;
        FLOE_TRY(floe_store_stat(r->store, model.files[i].path, &entry, &test_error));
        tell_entry(r, &entry);
        FLOE_TRY(floe_store_read_entry(r->store, &entry, contents[0], &test_error));
        floe_buf_append(&r->told, contents[0], entry.size);
        FLOE_TRY(floe_store_attributes(r->store, &entry, &attributes, &test_error));
        floe_buf_text(&r->told, attributes);
        floe_free(attributes);
    }
    return FLOE_OK;
}

static floe_status by_batch(reading *r) {
    const char *paths[PATHS];
    floe_entry entries[PATHS];
    void *data[PATHS];
    for (size_t i = 0; i < PATHS; i++) {
        paths[i] = model.files[test_below(&r->random, model.count)].path;
        data[i] = contents[i];
    }
    FLOE_TRY(floe_store_stat_many(r->store, paths, PATHS, entries, &test_error));
    FLOE_TRY(floe_store_read_entries(r->store, entries, PATHS, data, &test_error));
    for (size_t i = 0; i < PATHS; i++) floe_buf_append(&r->told, data[i], entries[i].size);
    return FLOE_OK;
}

static floe_status by_listing(reading *r) {
    floe_listing *listing;
    const floe_entry *entry;
    floe_status s = floe_listing_open(r->store, "", FLOE_LISTING_RECURSIVE, &listing, &test_error);
    while (!s && !(s = floe_listing_next(listing, &entry, &test_error)) && entry) tell_entry(r, entry);
    floe_listing_close(listing);
    return s;
}

static floe_status tell_commit(void *context, const floe_log_entry *entry, floe_error *err) {
    (void)err;
    floe_buf_printf(context, "%" PRIu64 " %" PRId64 " %" PRId64 " %s %" PRIu64 " %" PRIu64 "\n",
                    entry->version, entry->snapshot_id, entry->time_us, entry->operation, entry->added,
                    entry->removed);
    return FLOE_OK;
}

static floe_status by_summary(reading *r) {
    floe_info info = FLOE_INFO_INIT;
    FLOE_TRY(floe_store_info(r->store, &info, &test_error));
    floe_free(info.metadata_location);
    floe_buf_printf(&r->told, "%" PRIu64 " %" PRIu64 "\n", info.files, info.bytes);
    return floe_store_log(r->store, tell_commit, &r->told, &test_error);
}

static floe_range any_range(reading *r, const floe_blob *blob, void *data) {
    uint64_t size = floe_blob_size(blob), offset = test_below(&r->random, size + 1);
    return (floe_range){offset, test_below(&r->random, size - offset + 1), data};
}

static floe_status told_range(reading *r, floe_range range, floe_status s) {
    if (!s) floe_buf_append(&r->told, range.data, range.length);
    return s;
}

static floe_status at_cursor(reading *r, floe_blob *blob) {
    floe_range range = any_range(r, blob, contents[0]);
    floe_blob_set_buffer_size(blob, test_below(&r->random, 2) ? 0 : FLOE_BLOB_DEFAULT_BUFFER);
    assert_ok(floe_blob_seek(blob, (int64_t)range.offset, FLOE_SEEK_START, &test_error));
    return told_range(r, range, floe_blob_read(blob, range.data, range.length, &range.length, &test_error));
}

static floe_status one_range(reading *r, floe_blob *blob) {
    floe_range range = any_range(r, blob, contents[0]);
    return told_range(r, range,
                      floe_blob_read_range(blob, range.offset, range.length, range.data, &test_error));
}

static floe_status two_ranges(reading *r, floe_blob *blob) {
    floe_range ranges[2];
    for (size_t i = 0; i < 2; i++) ranges[i] = any_range(r, blob, contents[i]);
    floe_status s = floe_blob_read_ranges(blob, ranges, 2, NULL, &test_error);
    return told_range(r, ranges[1], told_range(r, ranges[0], s));
}

static floe_status copied(reading *r, floe_blob *blob) {
    floe_range range = any_range(r, blob, NULL);
    return floe_blob_copy(blob, range.offset, range.length, floe_buf_sink(&r->told), &test_error);
}

static floe_status each_blob(reading *r, floe_status (*read)(reading *, floe_blob *)) {
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < model.count; i++) {
        floe_blob *blob;
        if (!(s = floe_blob_open(r->store, model.files[i].path, &blob, &test_error))) s = read(r, blob);
        floe_blob_close(blob);
    }
    return s;
}

static floe_status by_cursor(reading *r) { return each_blob(r, at_cursor); }
static floe_status by_range(reading *r) { return each_blob(r, one_range); }
static floe_status by_ranges(reading *r) { return each_blob(r, two_ranges); }
static floe_status by_copy(reading *r) { return each_blob(r, copied); }

static floe_status by_scan(reading *r) {
    floe_scan_options options = {sizeof options, .order = test_below(&r->random, 4), .seed = r->random};
    floe_subset *subset;
    floe_scan *scan = NULL;
    const floe_batch *batch;
    floe_status s = floe_subset_open(r->store, &subset, &test_error);
    if (!s) s = floe_scan_open(subset, &options, &scan, &test_error);
    while (!s && !(s = floe_scan_next(scan, 1, &batch, &test_error)) && batch) {
        tell_entry(r, batch->entries);
        floe_buf_text(&r->told, batch->attributes[0]);
        s = told_range(r, (floe_range){0, batch->entries->size, contents[0]},
                       floe_scan_read(scan, (void *[]){contents[0]}, &test_error));
    }
    floe_scan_close(scan);
    floe_subset_close(subset);
    return s;
}

static floe_status by_tar(reading *r) {
    floe_extraction *extraction;
    floe_status s = floe_extraction_new(r->store, &extraction, &test_error);
    if (!s) s = floe_extraction_select(extraction, (const char *[]){""}, 1, &test_error);
    floe_buf tar = {0};
    if (!s) s = floe_extraction_write_tar(extraction, floe_buf_sink(&tar), NULL, &test_error);
    /* A failed stream ends in a block that makes readers see it as cut. */
    floe_buf_append(&r->told, floe_buf_view(&tar).data, s ? tar.len - floe_min(tar.len, 512) : tar.len);
    floe_buf_release(&tar);
    floe_extraction_free(extraction);
    return s;
}

static const struct {
    const char *name;
    floe_status (*read)(reading *);
} routes[] = {{"name", by_name},   {"batch", by_batch},    {"listing", by_listing}, {"cursor", by_cursor},
              {"range", by_range}, {"ranges", by_ranges},  {"copy", by_copy},       {"scan", by_scan},
              {"tar", by_tar},     {"summary", by_summary}};
enum { ROUTES = FLOE_COUNT(routes) };

/* Three versions, with replaced and deleted files, so that there are vectors and several runs of the index.
 */
static void fill(floe_store *store) {
    uint64_t random = 1;
    model.count = 0;
    for (int version = 0; version < 3; version++) {
        floe_txn *txn = begin_txn(store);
        for (int i = 0; i < PATHS; i += 1 + 4 * version) {
            model_file file = {.seed = test_random(&random), .size = test_below(&random, 600)};
            snprintf(file.path, sizeof file.path, "%d/%d", i % 3, i);
            assert_ok(model_put(txn, &file));
            model_set(&model, file);
        }
        if (version) {
            assert_ok(floe_txn_delete(txn, (const char *[]){model.files[7].path}, 1, 0, &test_error));
            model_remove(
                &model, (model_file[]) { model.files[7] } -> path, false);
        }
        commit_txn(txn);
    }
    assert_store_matches(store, &model);
}

static struct {
    const char *pattern;
    char paths[MOST_OBJECTS][256];
    size_t count;
} objects;

static int note_object(const char *path, const struct stat *st, int kind, struct FTW *walk) {
    (void)walk;
    require(objects.count < MOST_OBJECTS);
    if (kind == FTW_F && st->st_size && !fnmatch(objects.pattern, path, 0))
        snprintf(objects.paths[objects.count++], sizeof *objects.paths, "%s", path);
    return 0;
}

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

static const char *any_object(const char *folder, const char *pattern, uint64_t *random) {
    objects.pattern = pattern;
    objects.count = 0;
    require(!nftw(folder, note_object, 8, FTW_PHYS) && objects.count);
    qsort(objects.paths, objects.count, sizeof *objects.paths, by_text);
    return objects.paths[test_below(random, objects.count)];
}

static void flip(int fd, uint64_t bit) {
    uint8_t byte;
    require(pread(fd, &byte, 1, (off_t)(bit / 8)) == 1);
    byte ^= 1 << bit % 8;
    require(pwrite(fd, &byte, 1, (off_t)(bit / 8)) == 1);
}

typedef struct {
    floe_backend *backend;
    store_setup setup;
    floe_buf intact[RANGE_SEEDS][ROUTES];
    size_t failures[ROUTES];
} rig;

/* Returns what is wrong, or NULL. */
static const char *read_every_way(rig *r, floe_store *store, uint64_t seed, bool may_fail) {
    const char *wrong = floe_store_version(store) == 3 ? NULL : "version";
    for (size_t i = 0; !wrong && i < ROUTES; i++) {
        reading read = {store, .random = seed + 1};
        floe_status s = routes[i].read(&read);
        floe_buf *intact = &r->intact[seed][i];
        if (!intact->len && !s) floe_buf_view_append(intact, floe_buf_view(&read.told));
        bool refused = may_fail && (s == FLOE_CORRUPT || s == FLOE_UNSUPPORTED);
        if ((s ? !refused : read.told.len != intact->len) ||
            !floe_view_starts(floe_buf_view(intact), floe_buf_view(&read.told)))
            wrong = routes[i].name;
        r->failures[i] += s != FLOE_OK;
        floe_buf_release(&read.told);
    }
    return wrong;
}

static void try_one_bit(rig *r, const char *tier, uint64_t seed) {
    /* Each kind gets its share, however few objects it has. */
    static const char *const kinds[] = {"*",      "*.parquet",          "*/data/*.puffin", "*/_index/*",
                                        "*.avro", "*/v4.metadata.json", "*/metadata/v*"};
    uint64_t random = seed;
    floe_store *store = NULL;
    /* Now and then the bit flips under a store that has read it before. */
    if (!test_below(&random, 8))
        require(!read_every_way(r, store = open_store(r->backend, r->setup), 0, false));
    const char *path = tier ? any_object(tier, "*", &random)
                            : any_object(floe_backend_location(r->backend),
                                         kinds[test_below(&random, FLOE_COUNT(kinds))], &random);
    bool may_fail = !tier && !strstr(path, "/_index/"); /* those are only copies, or derived */
    int fd = chmod(path, 0600) ? -1 : open(path, O_RDWR);
    require(fd >= 0);
    /* Checksums and what marks them lie at the ends of objects. */
    uint64_t bits = 8 * (uint64_t)lseek(fd, 0, SEEK_END), where = test_below(&random, 8);
    uint64_t bit = test_below(&random, where < 2 ? floe_min(bits, 8 * 64) : bits);
    flip(fd, bit = where ? bit : bits - 1 - bit);
    floe_status s = store ? FLOE_OK : try_open_store(r->backend, r->setup, &store);
    const char *wrong = !s ? read_every_way(r, store, test_below(&random, RANGE_SEEDS), may_fail)
                        : may_fail && s != FLOE_NOT_FOUND ? NULL
                                                          : "opening";
    if (wrong)
        test_fail("seed %" PRIu64 ": bit %" PRIu64 " of %s spoils '%s' (last error: %s)", seed, bit, path,
                  wrong, test_error.message);
    floe_store_close(store);
    flip(fd, bit);
    close(fd);
}

static uint64_t seeded(void *state) { return test_random(state); }
static int64_t fixed_time(void *state) {
    (void)state;
    return INT64_C(1700000000000000);
}

static void flip_bits(bool through_tier) {
    const char *asked = getenv("FLOEBERG_TEST_TRIALS");
    uint64_t trials = asked ? strtoull(asked, NULL, 10) : USUAL_TRIALS;
    place disk = place_new(PLACE_LOCAL);
    faulty *wrapper = faulty_new(disk.backend); /* takes the paths that a store on S3 does */
    char *tier = through_tier ? test_folder_new() : NULL;
    uint64_t ids = 1;
    floe_tuning tuning = {.env = {&ids, fixed_time, .random = seeded},
                          .pack = tiny_tuning.pack,
                          .index = tiny_tuning.index,
                          .no_threads = true};
    floe_buf warnings = {0};
    rig r = {tier ? wrapper->backend : disk.backend,
             .setup = {&tuning, .cache_dir = tier, .warnings = &warnings}};
    floe_store *store = open_store(r.backend, r.setup);
    fill(store);
    for (uint64_t seed = 0; seed < RANGE_SEEDS; seed++) require(!read_every_way(&r, store, seed, false));
    floe_store_close(store);
    for (uint64_t seed = 1; seed <= trials; seed++) {
        r.setup.cache_dir = seed % 4 < 2 ? tier : NULL; /* its intact copies hide most damage */
        try_one_bit(&r, seed % 4 ? NULL : tier, seed);
        faulty_reset(wrapper, 0, FAIL_ONCE);
        floe_buf_clear(&warnings);
    }
    for (size_t i = 0; i < ROUTES; i++) {
        /* These need only the index, and a damaged one is rebuilt. */
        if (!r.failures[i] && routes[i].read != by_listing && routes[i].read != by_summary)
            test_fail("no flip has reached '%s'", routes[i].name);
        for (size_t seed = 0; seed < RANGE_SEEDS; seed++) floe_buf_release(&r.intact[seed][i]);
    }
    floe_buf_release(&warnings);
    if (tier) test_folder_remove(tier);
    faulty_free(wrapper);
    place_free(&disk);
}

static void on_a_local_disk(void **state) {
    (void)state;
    flip_bits(false);
}

static void through_a_hot_tier(void **state) {
    (void)state;
    flip_bits(true);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(on_a_local_disk),
                                       cmocka_unit_test(through_a_hot_tier)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
