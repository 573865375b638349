/* Watches the storage between turns, and knows from the order of commits what each version must hold. */
#ifndef TESTS_SIMULATION_ORACLE_H
#define TESTS_SIMULATION_ORACLE_H

#include "iceberg/catalog/private.h"
#include "simulation/records.h"
#include "support/check.h"
#include "support/stores.h"
#include "table/properties.h"
#include "table/store_private.h"
#include "util/text.h"

#include <stdio.h>

enum { PATHS = 12, MOST_CHANGES = 128, MOST_VERSIONS = 256, MOST_CONTENT = 700, LEAST_CONTENT = 16 };
#define DELETED UINT64_MAX

/* For each path, the seed of its content; 0 if it is absent. */
typedef struct {
    uint64_t seeds[PATHS];
} tree;

/* A transaction, whose message is its position in the oracle. */
typedef struct {
    tree effect; /* 0 where it leaves a path alone */
    edit edit;
    uint64_t version; /* 0 until its commit is seen */
    bool refused;     /* its writer was told that it did not commit */
} change;

static struct {
    floe_backend *storage;
    floe_metadata *head;
    tree versions[MOST_VERSIONS];
    record_state records[MOST_VERSIONS][RECORDS];
    struct {
        uint64_t seed, number; /* what a purge took from `versions`, and in which metadata file */
    } erased[MOST_VERSIONS][PATHS];
    change changes[MOST_CHANGES];
    size_t change_count;
    size_t path_in_purge; /* PATHS if the turn is not that of a purge */
    char violation[2048]; /* the first */
} oracle;

static floe_tuning plain_tuning;

#define violate(...)                                                                                         \
    (*oracle.violation ? 0 : snprintf(oracle.violation, sizeof oracle.violation, __VA_ARGS__))

static const char *path_name(size_t index) {
    static const char *const names[PATHS] = {"a/0", "a/1", "a/2", "a/3", "b/0",   "b/1",
                                             "b/2", "b/3", "c",   "d",   "e/f/0", "e/f/1"};
    return names[index];
}

static floe_view content_of(uint64_t seed, uint8_t out[MOST_CONTENT]) {
    size_t size = LEAST_CONTENT + seed % (MOST_CONTENT - LEAST_CONTENT);
    test_fill(&seed, out, size);
    return floe_view_at(out, size);
}

/* A wrong answer is a violation. A failure to answer is the caller's to judge. */
static floe_status compare_file(floe_store *store, size_t path, uint64_t seed, floe_error *err) {
    uint8_t expected[MOST_CONTENT], *data;
    size_t length;
    floe_status s = floe_store_read(store, path_name(path), &data, &length, err);
    if (s && s != FLOE_NOT_FOUND) return s;
    if (s ? seed != 0 : !seed || !floe_view_equal(floe_view_at(data, length), content_of(seed, expected)))
        violate("in version %d, %s is %s", (int)floe_store_version(store), path_name(path),
                s      ? "lost"
                : seed ? "not what was written last"
                       : "back from the dead");
    floe_free(data);
    return FLOE_OK;
}

static floe_status compare_tree(floe_store *store, tree expected, floe_error *err) {
    for (size_t i = 0; i < PATHS; i++) FLOE_TRY(compare_file(store, i, expected.seeds[i], err));
    return FLOE_OK;
}

static floe_status compare_records(floe_store *store, uint64_t version, floe_error *err) {
    for (record_id id = 0; id < RECORDS; id++) {
        record_state found;
        FLOE_TRY(record_read(store, id, &found, &(floe_entry){0}, err));
        if (!records_equal(found, oracle.records[version][id]))
            violate("in version %d, %s has lost %s", (int)version, record_paths[id],
                    found.number == oracle.records[version][id].number ? "a change of its labels"
                                                                       : "a write");
    }
    return FLOE_OK;
}

static floe_store *open_unharmed(uint64_t version, floe_buf *warnings) {
    floe_store *store;
    store_setup setup = {&plain_tuning, floe_decimal((int64_t)version), .warnings = warnings};
    if (try_open_store(oracle.storage, setup, &store)) violate("cannot open: %s", test_error.message);
    return store;
}

static void check_version(uint64_t version, bool thoroughly) {
    floe_buf warnings = {0};
    floe_store *store = open_unharmed(version, &warnings);
    floe_status s = store ? compare_tree(store, oracle.versions[version], &test_error) : FLOE_OK;
    if (store && !s) s = compare_records(store, version, &test_error);
    if (store && !s && thoroughly) s = floe_store_verify(store, NULL, NULL, &test_error);
    if (s || warnings.len)
        violate("version %d is not whole: %s", (int)version,
                s ? test_error.message : floe_buf_string(&warnings));
    floe_store_close(store);
    floe_buf_release(&warnings);
}

static void check_kept_versions(bool thoroughly) {
    for (size_t i = 0; i < oracle.head->snapshot_count; i++)
        check_version((uint64_t)oracle.head->snapshots[i].sequence_number, thoroughly);
}

static void note_snapshot(const floe_snapshot *snapshot) {
    const char *message;
    uint64_t version = (uint64_t)snapshot->sequence_number, index;
    require(version < MOST_VERSIONS && version == (uint64_t)oracle.head->last_sequence_number + 1);
    assert_ok(floe_snapshot_summary(snapshot, FLOE_SUMMARY_MESSAGE, &message, &test_error));
    tree *now = &oracle.versions[version];
    *now = now[-1];
    memcpy(oracle.records[version], oracle.records[version - 1], sizeof *oracle.records);
    if (!floe_parse_decimal(floe_view_of(message), &index)) return; /* a compaction */
    change *c = &oracle.changes[index];
    if (c->version || c->refused)
        violate("change %s was committed %s", message, c->refused ? "after all" : "twice");
    c->version = version;
    record_state *file = &oracle.records[version][c->edit.id];
    const char *obstacle = edit_obstacle(&c->edit, *file);
    if (obstacle) violate("in version %d, %s", (int)version, obstacle);
    if (c->edit.kind) edit_apply(&c->edit, file);
    for (size_t i = 0; i < PATHS; i++)
        if (c->effect.seeds[i]) now->seeds[i] = c->effect.seeds[i] == DELETED ? 0 : c->effect.seeds[i];
}

static void erase(size_t path) {
    for (size_t version = 0; version < MOST_VERSIONS; version++) {
        uint64_t *seed = &oracle.versions[version].seeds[path];
        if (!*seed) continue;
        oracle.erased[version][path].seed = *seed;
        oracle.erased[version][path].number = oracle.head->number;
        *seed = 0;
    }
}

/* A store that has not seen a purge may still read what that erased. */
static tree tree_of(floe_store *store) {
    uint64_t version = floe_store_version(store);
    tree expected = oracle.versions[version];
    for (size_t i = 0; i < PATHS; i++)
        if (store->state->metadata->number < oracle.erased[version][i].number)
            expected.seeds[i] = oracle.erased[version][i].seed;
    return expected;
}

/* How many objects hold what a version up to `newest` wrote to the path. */
static size_t count_copies(size_t path, uint64_t newest) {
    size_t count = 0;
    for (const change *c = oracle.changes; c < oracle.changes + oracle.change_count; c++) {
        uint8_t bytes[MOST_CONTENT];
        uint64_t seed = c->effect.seeds[path];
        if (c->version && c->version <= newest && seed && seed != DELETED)
            count += count_holders(oracle.storage, content_of(seed, bytes));
    }
    return count;
}

/* A commit of purge takes its path out of every version, or out of none. */
static void note_purge(void) {
    size_t path = oracle.path_in_purge;
    if (path == PATHS) {
        violate("the purge epoch changed without a purge");
        return;
    }
    for (size_t i = 0; i < oracle.head->snapshot_count; i++) {
        uint64_t version = (uint64_t)oracle.head->snapshots[i].sequence_number;
        if (!oracle.versions[version].seeds[path]) continue;
        floe_store *store = open_unharmed(version, NULL);
        bool gone =
            store && floe_store_stat(store, path_name(path), &(floe_entry){0}, NULL) == FLOE_NOT_FOUND;
        floe_store_close(store);
        if (gone) erase(path);
        break;
    }
    check_kept_versions(false);
}

/* Takes in the next metadata file, if there is one by now. */
static bool observe_commit(void) {
    floe_metadata *next;
    if (*oracle.violation || floe_catalog_load_old(&(floe_catalog){.backend = oracle.storage},
                                                   oracle.head->number + 1, &next, NULL))
        return false;
    require(next);
    int64_t step = next->last_sequence_number - oracle.head->last_sequence_number;
    if (step == 1) note_snapshot(&next->snapshots[next->snapshot_count - 1]);
    if (step != 0 && step != 1) violate("metadata file %d does not follow the one before", (int)next->number);
    for (floe_ref ref = {0}; floe_metadata_next_ref(oracle.head, &ref);)
        if (floe_metadata_ref(next, ref.name, NULL) == NULL && ref.is_branch) violate("a branch is lost");
    bool purged = floe_property_differs(oracle.head, next, FLOE_PURGE_EPOCH);
    floe_metadata_release(oracle.head);
    oracle.head = next;
    if (purged) note_purge();
    return true;
}

#endif
