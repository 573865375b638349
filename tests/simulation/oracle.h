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

#include <floeberg/erasure.h>
#include <stdio.h>

enum { PATHS = 12, MOST_CHANGES = 128, MOST_VERSIONS = 256, MOST_CONTENT = 700, LEAST_CONTENT = 16 };
#define DELETED UINT64_MAX

/* All zero if it is absent. */
typedef struct {
    uint64_t seed;  /* of its content */
    uint64_t id;    /* which a move and a relabel keep */
    uint64_t label; /* 0 for none */
    bool refers;    /* its row was written for bytes that the store had already */
} known_file;

typedef struct {
    known_file files[PATHS];
} tree;

/* A change that writes no content. */
typedef struct {
    enum { NO_REFERENCE, MOVE, COPY, RELABEL } kind;
    size_t source, dest;
    uint64_t from; /* the version that a copy is taken from */
} reference;

/* A transaction, whose message is its position in the oracle. */
typedef struct {
    uint64_t seeds[PATHS]; /* 0 where it puts and deletes nothing */
    reference reference;
    edit edit;
    uint64_t version; /* 0 until its commit is seen */
    bool refused;     /* its writer was told that it did not commit */
} change;

/* One call of purge. */
typedef struct {
    size_t path; /* PATHS while there is none */
    uint64_t copies, began_at;
    uint64_t doomed[MOST_VERSIONS]; /* the seeds that it has taken from the path */
    size_t doomed_count;
} erasure;

static struct {
    floe_backend *storage;
    floe_metadata *head;
    tree versions[MOST_VERSIONS];
    tree committed[MOST_VERSIONS];            /* as they were before any purge */
    uint64_t erased_in[MOST_VERSIONS][PATHS]; /* the number of the metadata file */
    record_state records[MOST_VERSIONS][RECORDS];
    change changes[MOST_CHANGES];
    size_t change_count;
    erasure *erasure;     /* of the actor whose turn it was */
    uint64_t followed;    /* how often a purge took a file from under another name */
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

static bool files_differ(known_file a, known_file b) { return a.id != b.id || a.label != b.label; }

static uint64_t newest_version(void) { return (uint64_t)oracle.head->last_sequence_number; }

static floe_status read_label(floe_store *store, const floe_entry *entry, uint64_t *out, floe_error *err) {
    char *labels;
    FLOE_TRY(floe_store_attributes(store, entry, &labels, err));
    const char *colon = strchr(labels, ':');
    *out = colon ? strtoull(colon + 1, NULL, 10) : 0;
    floe_free(labels);
    return FLOE_OK;
}

/* A wrong answer is a violation. A failure to answer is the caller's to judge. */
static floe_status compare_file(floe_store *store, size_t path, known_file file, floe_error *err) {
    uint8_t expected[MOST_CONTENT], data[MOST_CONTENT];
    uint64_t label = 0;
    floe_entry entry;
    floe_status s = floe_store_stat(store, path_name(path), &entry, err);
    if (s && s != FLOE_NOT_FOUND) return s;
    if (!s) FLOE_TRY(floe_store_read_entry(store, &entry, data, err));
    if (!s) FLOE_TRY(read_label(store, &entry, &label, err));
    const char *wrong = s            ? (file.seed ? "is lost" : NULL)
                        : !file.seed ? "is back from the dead"
                        : !floe_view_equal(floe_view_at(data, entry.size), content_of(file.seed, expected))
                            ? "is not what was written last"
                        : label != file.label ? "has the wrong label"
                                              : NULL;
    if (wrong) violate("in version %d, %s %s", (int)floe_store_version(store), path_name(path), wrong);
    return FLOE_OK;
}

static floe_status compare_tree(floe_store *store, tree expected, floe_error *err) {
    for (size_t i = 0; i < PATHS; i++) FLOE_TRY(compare_file(store, i, expected.files[i], err));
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

/* `number` is one that no other change has. */
static void apply_reference(const reference *r, uint64_t number, uint64_t version) {
    known_file *files = oracle.versions[version].files;
    known_file file = r->kind == COPY ? oracle.versions[r->from].files[r->source] : files[r->source];
    if (!file.seed) violate("version %d refers to %s, which is gone", (int)version, path_name(r->source));
    file.refers = true;
    if (r->kind == MOVE) files[r->source] = (known_file){0};
    if (r->kind == COPY) file.id = number;
    if (r->kind == RELABEL) file.label = number;
    files[r->dest] = file;
}

static void apply_change(uint64_t index, uint64_t version) {
    change *c = &oracle.changes[index];
    if (c->version || c->refused)
        violate("change %d was committed %s", (int)index, c->refused ? "after all" : "twice");
    c->version = version;
    record_state *file = &oracle.records[version][c->edit.id];
    const char *obstacle = edit_obstacle(&c->edit, *file);
    if (obstacle) violate("in version %d, %s", (int)version, obstacle);
    if (c->edit.kind) edit_apply(&c->edit, file);
    if (c->reference.kind) apply_reference(&c->reference, index + 1, version);
    for (size_t i = 0; i < PATHS; i++) {
        uint64_t seed = c->seeds[i] == DELETED ? 0 : c->seeds[i];
        if (c->seeds[i]) oracle.versions[version].files[i] = (known_file){seed, .id = seed};
    }
}

static void note_snapshot(const floe_snapshot *snapshot) {
    const char *message;
    uint64_t version = (uint64_t)snapshot->sequence_number, index;
    require(version < MOST_VERSIONS && version == (uint64_t)oracle.head->last_sequence_number + 1);
    assert_ok(floe_snapshot_summary(snapshot, FLOE_SUMMARY_MESSAGE, &message, &test_error));
    oracle.versions[version] = oracle.versions[version - 1];
    memcpy(oracle.records[version], oracle.records[version - 1], sizeof *oracle.records);
    if (floe_parse_decimal(floe_view_of(message), &index))
        apply_change(index, version); /* not a compaction */
    oracle.committed[version] = oracle.versions[version];
}

/* A store that has not seen a purge may still read what that erased. */
static tree tree_of(const floe_state *state) {
    uint64_t version = floe_state_version(state);
    tree expected = oracle.versions[version];
    for (size_t i = 0; i < PATHS; i++)
        if (state->metadata->number < oracle.erased_in[version][i])
            expected.files[i] = oracle.committed[version].files[i];
    return expected;
}

/* ---- Purges ---- */

/* The first version from `first` on in which the path had that content, and that id unless it is 0. Or 0. */
static uint64_t version_with(size_t path, uint64_t seed, uint64_t id, uint64_t first) {
    for (uint64_t version = first; version <= newest_version(); version++) {
        const known_file *file = &oracle.committed[version].files[path];
        if (file->seed == seed && (!id || file->id == id)) return version;
    }
    return 0;
}

static bool is_doomed(const erasure *e, uint64_t seed) {
    for (size_t i = 0; i < e->doomed_count; i++)
        if (e->doomed[i] == seed) return true;
    return false;
}

static bool is_shared(size_t path, uint64_t seed) {
    for (size_t other = 0; other < PATHS; other++)
        if (other != path && version_with(other, seed, 0, 1)) return true;
    return false;
}

/* How many objects hold what the path had when the purge began, and no other path may keep. */
static size_t count_remains(const erasure *e) {
    size_t count = 0;
    for (uint64_t version = 1; version <= e->began_at; version++) {
        uint8_t bytes[MOST_CONTENT];
        uint64_t seed = oracle.committed[version].files[e->path].seed;
        if (!seed || seed == oracle.committed[version - 1].files[e->path].seed) continue;
        if (!is_shared(e->path, seed) || (e->copies == FLOE_COPIES_ERASE && is_doomed(e, seed)))
            count += count_holders(oracle.storage, content_of(seed, bytes));
    }
    return count;
}

/* Whether purge may take this file from under another path. It cannot always know what expired versions had.
 */
static bool may_go(const erasure *e, uint64_t version, known_file file) {
    if (e->copies == FLOE_COPIES_ERASE) return version_with(e->path, file.seed, 0, 1);
    return version != newest_version() && version_with(e->path, file.seed, file.id, 1);
}

/* Whether it must: as a copy, or as an earlier name that the file never had again. */
static bool must_go(const erasure *e, uint64_t version, size_t path, known_file file) {
    if (e->copies == FLOE_COPIES_ERASE) return is_doomed(e, file.seed);
    uint64_t moved = version_with(e->path, file.seed, file.id, 1);
    return moved > version && oracle.erased_in[moved][e->path] == oracle.head->number &&
           floe_metadata_snapshot_at(oracle.head, (int64_t)moved) &&
           !version_with(path, file.seed, file.id, moved);
}

static void erase(uint64_t version, size_t path) {
    oracle.erased_in[version][path] = oracle.head->number;
    oracle.versions[version].files[path] = (known_file){0};
}

/* Takes what a version has lost out of the model, and returns whether the purged path was part of it. */
static bool note_losses(erasure *e, uint64_t version) {
    floe_store *store = open_unharmed(version, NULL);
    bool lost_path = false;
    for (size_t path = 0; store && path < PATHS; path++) {
        known_file file = oracle.versions[version].files[path];
        if (!file.seed || floe_store_stat(store, path_name(path), &(floe_entry){0}, NULL) != FLOE_NOT_FOUND)
            continue;
        if (path != e->path && !may_go(e, version, file))
            violate("a purge of %s took %s from version %d", path_name(e->path), path_name(path),
                    (int)version);
        if (path == e->path && !is_doomed(e, file.seed)) e->doomed[e->doomed_count++] = file.seed;
        lost_path |= path == e->path;
        oracle.followed += path != e->path;
        erase(version, path);
    }
    floe_store_close(store);
    return lost_path;
}

/* A commit of purge takes its path out of every version, or out of none. */
static void note_purge(void) {
    erasure *e = oracle.erasure;
    bool erased = false;
    if (e->path == PATHS) {
        violate("the purge epoch changed without a purge");
        return;
    }
    for (size_t i = 0; i < oracle.head->snapshot_count; i++)
        erased |= note_losses(e, (uint64_t)oracle.head->snapshots[i].sequence_number);
    for (uint64_t version = 1; erased && version <= newest_version(); version++)
        for (size_t path = 0; path < PATHS; path++) {
            known_file file = oracle.versions[version].files[path];
            if (!file.seed || (path != e->path && !must_go(e, version, path, file))) continue;
            if (floe_metadata_snapshot_at(oracle.head, (int64_t)version))
                violate("a purge of %s left %s in version %d", path_name(e->path), path_name(path),
                        (int)version);
            erase(version, path);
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
