/* Writers, readers, clients that write what follows from a read, curators who move, copy and relabel, and
 * maintenance share a store under a seeded scheduler, with failed calls, lost replies, stalls, skewed clocks
 * and crashes. `test_simulation FIRST COUNT` runs other seeds than the usual ones. */
#include "io/backend.h"
#include "ops/gc/references.h"
#include "simulation/oracle.h"
#include "support/faulty.h"
#include "support/scheduler.h"
#include "table/attributes.h"
#include "table/packs.h"
#include "table/store_private.h"
#include "txn/fence.h"
#include "txn/label_changes.h"
#include "txn/txn.h"

#include <floeberg/erasure.h>
#include <floeberg/stage.h>

#define HOUR_US INT64_C(3600000000)
enum { ROUNDS = 5, USUAL_SEEDS = 120, SABOTAGED_SEEDS = 300 };

/* ---- The guards that the simulation must miss when they are gone. The linker routes calls here ---- */

static enum {
    INTACT,
    NO_CONDITIONAL_CREATE,
    NO_GC_CUTOFF,
    NO_COMPACTION_CHECK,
    NO_FOREIGN_REFERENCES,
    NO_REFERENCE_FENCE,
    NO_IF_ABSENT,
    NO_IF_CHECKSUM,
    NO_REQUIRE,
    NO_DELETE_CHECK,
    NO_ANNOTATION_CHECK,
    NO_LABEL_MERGE,
    SABOTAGES
} sabotage;

__typeof__(floe_backend_create) __real_floe_backend_create, __wrap_floe_backend_create;
__typeof__(floe_fence_check_packs) __real_floe_fence_check_packs, __wrap_floe_fence_check_packs;
__typeof__(floe_row_set_contains) __real_floe_row_set_contains, __wrap_floe_row_set_contains;
__typeof__(floe_dependencies_add) __real_floe_dependencies_add, __wrap_floe_dependencies_add;
__typeof__(floe_label_changes_apply) __real_floe_label_changes_apply, __wrap_floe_label_changes_apply;
__typeof__(floe_references_add) __real_floe_references_add, __wrap_floe_references_add;
__typeof__(floe_fence_check_references) __real_floe_fence_check_references,
    __wrap_floe_fence_check_references;

floe_status __wrap_floe_backend_create(floe_backend *backend, const char *name, unsigned flags,
                                       floe_upload **out, floe_error *err) {
    return __real_floe_backend_create(backend, name, sabotage == NO_CONDITIONAL_CREATE ? 0 : flags, out, err);
}

floe_status __wrap_floe_fence_check_packs(const floe_packer *packer, const floe_state *head,
                                          floe_error *err) {
    return sabotage == NO_GC_CUTOFF ? FLOE_OK : __real_floe_fence_check_packs(packer, head, err);
}

floe_status __wrap_floe_fence_check_references(const floe_packer *packer, floe_state *head, floe_error *err) {
    return sabotage == NO_REFERENCE_FENCE ? FLOE_OK : __real_floe_fence_check_references(packer, head, err);
}

/* Adds the pack of each file to `packs[1]` if its row came after the pack, and else to `packs[0]`. */
static void sort_packs(uint64_t version, floe_map packs[2]) {
    floe_store *store;
    floe_entry entry;
    if (try_open_store(oracle.storage, (store_setup){&plain_tuning, .at = floe_decimal((int64_t)version)},
                       &store))
        return;
    for (size_t i = 0; i < PATHS; i++)
        if (!floe_store_stat(store, path_name(i), &entry, NULL))
            require(floe_map_put(&packs[oracle.versions[version].files[i].refers], entry.pack, packs));
    floe_store_close(store);
}

/* Makes gc go by the listing that was written with each pack, and by no other. */
floe_status __wrap_floe_references_add(floe_references *references, const floe_metadata *metadata,
                                       const floe_map *except, floe_error *err) {
    floe_map packs[2] = {0};
    FLOE_TRY(__real_floe_references_add(references, metadata, except, err));
    for (size_t i = 0; sabotage == NO_FOREIGN_REFERENCES && i < metadata->snapshot_count; i++)
        if (!floe_map_get(except, (uint64_t)metadata->snapshots[i].id))
            sort_packs((uint64_t)metadata->snapshots[i].sequence_number, packs);
    for (size_t i = 0; i < packs[1].cap; i++)
        if (packs[1].slots[i].value && !floe_map_get(&packs[0], packs[1].slots[i].key))
            floe_map_remove(&references->packs, packs[1].slots[i].key);
    floe_map_release(&packs[0]);
    floe_map_release(&packs[1]);
    return FLOE_OK;
}

/* Only the check of a commit plan's `only_rows` calls this. */
bool __wrap_floe_row_set_contains(const floe_row_set *rows, const floe_entry *file) {
    return sabotage == NO_COMPACTION_CHECK || __real_floe_row_set_contains(rows, file);
}

floe_status __wrap_floe_dependencies_add(floe_dependencies *dependencies, floe_view path,
                                         floe_dependency_kind kind, const floe_entry *file,
                                         uint64_t labels_hash, floe_view changes, floe_error *err) {
    if ((sabotage == NO_IF_ABSENT && kind == FLOE_DEP_ABSENT) ||
        (sabotage == NO_IF_CHECKSUM && kind == FLOE_DEP_CHECKSUM) ||
        (sabotage == NO_REQUIRE && kind == FLOE_DEP_UNCHANGED) ||
        (sabotage == NO_DELETE_CHECK && kind == FLOE_DEP_REMOVED))
        return FLOE_OK;
    return __real_floe_dependencies_add(dependencies, path, kind, file, labels_hash, changes, err);
}

floe_status __wrap_floe_label_changes_apply(floe_view before, floe_view changes, floe_view theirs,
                                            floe_buf *out, floe_error *err) {
    if (sabotage == NO_ANNOTATION_CHECK) return floe_attributes_merge(theirs, changes, out, err);
    return __real_floe_label_changes_apply(before, changes, sabotage == NO_LABEL_MERGE ? before : theirs, out,
                                           err);
}

/* ---- The world ---- */

typedef struct actor {
    const char *role;
    floe_status (*work)(struct actor *a, floe_error *err);
    uint64_t random;
    int64_t skew_us;
    floe_tuning tuning;
    faulty *storage;
    floe_store *store; /* kept open now and then, so that it falls behind */
    floe_buf warnings;
    bool harmed, removed;
    erasure erasure;
    size_t remains_listed; /* at the last time that its purge listed the packs */
} actor;

static int64_t clock_us;
static uint64_t clock_random, fault_one_in, stall_one_in;
static struct {
    uint64_t commits, conflicts, compactions, removals, erasures, expired_reads, faults, edits, refusals,
        merges, references[RELABEL + 1], followed, nameless;
} seen;

static int64_t now_us(void *self) { return clock_us + (self ? ((actor *)self)->skew_us : 0); }
static uint64_t draw(void *self) { return test_random(&((actor *)self)->random); }
static bool chance(actor *a, uint64_t one_in) { return one_in && !test_below(&a->random, one_in); }

static void sleep_us(void *self, int64_t duration_us) {
    (void)self;
    scheduler_yield((uint64_t)duration_us / 1000);
}

static void before_call(void *context, const faulty_call *call) {
    static const fault_kind faults[] = {FAIL_ONCE, FAIL_FOR_GOOD, FAIL_LOST_REPLY};
    actor *a = context;
    bool is_commit = call->kind == CALL_FINISH && call->flags & FLOE_IF_ABSENT;
    /* Nobody sees an upload until it is finished, so its other calls need no turns of their own. */
    if (call->kind != CALL_CREATE && call->kind != CALL_WRITE)
        scheduler_yield(chance(a, is_commit ? 4 : stall_one_in) ? test_below(&a->random, 600) : 0);
    a->removed = call->kind == CALL_REMOVE;
    if (a->erasure.path < PATHS && call->kind == CALL_LIST && !strcmp(call->name, "packs/"))
        a->remains_listed = count_remains(&a->erasure);
    bool crashed = a->storage->fired && a->storage->fault == FAIL_FOR_GOOD;
    if (crashed || !chance(a, is_commit ? fault_one_in / 40 : fault_one_in)) return;
    faulty_reset(a->storage, 1, faults[test_below(&a->random, FLOE_COUNT(faults))]);
    a->harmed = true;
    seen.faults++;
}

/* ---- What actors do ---- */

static floe_status fill_txn(actor *a, floe_txn *txn, change *c, floe_error *err) {
    static const floe_put_options unlabelled = {sizeof unlabelled, .attributes = "{}"};
    for (uint64_t count = 1 + test_below(&a->random, 5); count--;) {
        size_t path = test_below(&a->random, PATHS);
        const char *name = path_name(path);
        uint8_t bytes[MOST_CONTENT];
        uint64_t seed = chance(a, 3) ? DELETED : draw(a) >> 1 | 1;
        floe_status s = seed == DELETED ? floe_txn_delete(txn, &name, 1, 0, err)
                                        : floe_txn_put(txn, name, content_of(seed, bytes), &unlabelled, err);
        if (!s) c->seeds[path] = seed;
        if (s && (s != FLOE_NOT_FOUND || seed != DELETED)) return s;
    }
    return FLOE_OK;
}

static bool has_changed(size_t path, uint64_t read) {
    for (uint64_t version = read + 1; version <= newest_version(); version++)
        if (files_differ(oracle.committed[version].files[path], oracle.committed[read].files[path]))
            return true;
    return false;
}

static bool deletes_a_newer_file(const change *c, uint64_t read) {
    for (uint64_t version = read + 1; version <= newest_version(); version++)
        for (size_t i = 0; i < PATHS; i++)
            if (c->seeds[i] == DELETED && oracle.committed[version].files[i].seed &&
                files_differ(oracle.committed[version].files[i], oracle.committed[version - 1].files[i]))
                return true;
    return false;
}

/* Once the file has another row, and the old one has been removed, nobody can compare their labels. */
static bool deletes_labels_that_were_swept(const change *c, const floe_state *read) {
    for (size_t i = 0; i < PATHS; i++)
        if (c->seeds[i] == DELETED && oracle.committed[floe_state_version(read)].files[i].label)
            return floe_sweeps_differ(read->metadata, oracle.head);
    return false;
}

static floe_status write_files(actor *a, floe_error *err) {
    require(oracle.change_count < MOST_CHANGES);
    floe_txn_options options = {sizeof options, .message = floe_decimal((int64_t)oracle.change_count)};
    change *c = &oracle.changes[oracle.change_count++];
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    floe_txn *txn;
    FLOE_TRY(floe_txn_begin(a->store, &options, &txn, err));
    floe_state *read = floe_state_retain(txn->began);
    floe_status s = fill_txn(a, txn, c, err);
    if (!s) s = floe_txn_commit(txn, &result, err);
    floe_txn_free(txn);
    scheduler_yield(0); /* lets the oracle catch up */

    bool puts = false;
    for (size_t i = 0; i < PATHS; i++) puts |= c->seeds[i] && c->seeds[i] != DELETED;
    c->refused = s && s != FLOE_UNKNOWN_OUTCOME;
    if (c->refused && c->version)
        violate("version %d was committed, but its writer got: %s", (int)c->version, err->message);
    if (!s && (result.version != c->version || (puts && !c->version)))
        violate("the acknowledged version %d is lost", (int)result.version);
    seen.commits += !s;
    seen.conflicts += s == FLOE_CONFLICT;
    /* gc or purge has taken its packs, or another writer has replaced what it deletes. */
    bool excused =
        puts || deletes_a_newer_file(c, floe_state_version(read)) || deletes_labels_that_were_swept(c, read);
    floe_state_release(read);
    return s == FLOE_CONFLICT && excused ? FLOE_OK : s;
}

static floe_status put_number(floe_txn *txn, const edit *e, floe_put_options options, floe_error *err) {
    options.size = sizeof options;
    return floe_txn_put(txn, record_paths[e->id], floe_view_of(floe_decimal((int64_t)e->number)), &options,
                        err);
}

static floe_status increment(actor *a, floe_txn *txn, edit *e, floe_error *err) {
    floe_entry entry;
    FLOE_TRY(record_read(a->store, COUNTER, &e->seen, &entry, err));
    e->number = e->seen.number + 1;
    if (chance(a, 2))
        return put_number(txn, e,
                          entry.path ? (floe_put_options){.if_checksum = &entry.checksum}
                                     : (floe_put_options){.flags = FLOE_PUT_IF_ABSENT},
                          err);
    FLOE_TRY(floe_txn_require(txn, record_paths[COUNTER], entry.path ? &entry : NULL, err));
    return put_number(txn, e, (floe_put_options){0}, err);
}

static floe_status make_edit(actor *a, floe_txn *txn, edit *e, floe_error *err) {
    char label[RECORD_TEXT];
    snprintf(label, sizeof label, "{\"%c\":%d}", 'a' + (int)e->key, (int)e->number);
    if (e->kind == INCREMENT) return increment(a, txn, e, err);
    floe_put_options options = {.flags = e->kind == ACQUIRE ? FLOE_PUT_IF_ABSENT : 0,
                                .attributes = e->kind == RESET ? "{}" : NULL};
    floe_status s = e->kind == REMOVE     ? floe_txn_delete(txn, &record_paths[e->id], 1, 0, err)
                    : e->kind == ANNOTATE ? floe_txn_annotate(txn, record_paths[e->id], label, err)
                                          : put_number(txn, e, options, err);
    e->seen = oracle.records[floe_state_version(txn->base)][e->id];
    return s;
}

static floe_status stage_and_commit(floe_txn *txn, floe_commit_result *result, floe_error *err) {
    uint8_t *fragment;
    size_t length;
    floe_commit_options options = {sizeof options, .message = txn->options.message};
    FLOE_TRY(floe_txn_stage(txn, &fragment, &length, err));
    floe_status s = floe_store_commit(txn->store, &(floe_view){fragment, length}, 1, &options, result, err);
    floe_free(fragment);
    return s;
}

/* A refusal needs a cause in a version that was the head during the call, however old the client's own was.
 */
static bool has_cause(const edit *e, floe_status s, const floe_state *read, uint64_t first_head) {
    if (s == FLOE_NOT_FOUND) return (e->kind == REMOVE || e->kind == ANNOTATE) && !e->seen.number;
    if (s != FLOE_EXISTS && (floe_property_differs(read->metadata, oracle.head, FLOE_GC_RUNS) ||
                             floe_property_differs(read->metadata, oracle.head, FLOE_PURGE_EPOCH)))
        return s == FLOE_CONFLICT || s == FLOE_EXPIRED;
    for (uint64_t version = first_head; version <= (uint64_t)oracle.head->last_sequence_number; version++)
        if (edit_obstacle(e, oracle.records[version][e->id])) return s == FLOE_CONFLICT || s == FLOE_EXISTS;
    return false;
}

static floe_status edit_record(actor *a, floe_error *err) {
    static const edit edits[] = {
        {INCREMENT, .id = COUNTER}, {INCREMENT, .id = COUNTER}, {INCREMENT, .id = COUNTER},
        {ACQUIRE, .id = LOCK},      {ACQUIRE, .id = LOCK},      {REMOVE, .id = LOCK},
        {REPLACE, .id = LABELLED},  {REPLACE, .id = LABELLED},  {REPLACE, .id = LABELLED},
        {RESET, .id = LABELLED},    {REMOVE, .id = LABELLED},   {ANNOTATE, .id = LABELLED},
        {ANNOTATE, .id = LABELLED}, {ANNOTATE, .id = LABELLED}, {ANNOTATE, .id = LABELLED},
        {ANNOTATE, .id = LABELLED}};
    require(oracle.change_count < MOST_CHANGES);
    floe_txn_options options = {sizeof options, .message = floe_decimal((int64_t)oracle.change_count)};
    change *c = &oracle.changes[oracle.change_count++];
    edit *e = &c->edit;
    *e = edits[test_below(&a->random, FLOE_COUNT(edits))];
    e->key = test_below(&a->random, KEYS);
    e->number = oracle.change_count;
    uint64_t first_head = (uint64_t)oracle.head->last_sequence_number;
    if (e->kind == ANNOTATE && !oracle.records[first_head][LABELLED].number) e->kind = REPLACE;
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    floe_txn *txn;
    FLOE_TRY(floe_txn_begin(a->store, &options, &txn, err));
    floe_state *read = floe_state_retain(txn->began);
    floe_status s = make_edit(a, txn, e, err);
    bool staged = (e->kind == REPLACE || e->kind == RESET) && chance(a, 3);
    if (!s) s = staged ? stage_and_commit(txn, &result, err) : floe_txn_commit(txn, &result, err);
    floe_txn_free(txn);
    scheduler_yield(0); /* lets the oracle catch up */

    c->refused = s && s != FLOE_UNKNOWN_OUTCOME;
    if (c->refused && c->version)
        violate("version %d was committed, but its client got: %s", (int)c->version, err->message);
    if (!s && (result.version != c->version || (e->kind != REMOVE && !c->version)))
        violate("the acknowledged version %d is lost", (int)result.version);
    bool refused = s && has_cause(e, s, read, first_head);
    floe_state_release(read);
    seen.edits += !s;
    seen.refusals += refused;
    seen.merges += c->version && (e->kind == REPLACE || e->kind == ANNOTATE) &&
                   !records_equal(e->seen, oracle.records[c->version - 1][e->id]);
    return !refused ? s : s == FLOE_EXPIRED ? floe_store_refresh(a->store, err) : FLOE_OK;
}

static floe_status make_reference(actor *a, floe_txn *txn, change *c, floe_error *err) {
    reference *r = &c->reference;
    char label[RECORD_TEXT];
    const floe_metadata *known = txn->base->metadata;
    r->kind = MOVE + test_below(&a->random, RELABEL);
    bool from_the_past = r->kind == COPY && known->snapshot_count && chance(a, 2);
    r->from = from_the_past
                  ? (uint64_t)known->snapshots[test_below(&a->random, known->snapshot_count)].sequence_number
                  : floe_state_version(txn->base);
    r->source = test_below(&a->random, PATHS);
    for (size_t tries = 0; tries < PATHS && !oracle.committed[r->from].files[r->source].seed; tries++)
        r->source = (r->source + 1) % PATHS;
    r->dest = r->kind == RELABEL ? r->source : (r->source + 1 + test_below(&a->random, PATHS - 1)) % PATHS;
    const char *source = path_name(r->source), *dest = path_name(r->dest);
    snprintf(label, sizeof label, "{\"n\":%d}", (int)(c - oracle.changes) + 1);
    if (r->kind == RELABEL) return floe_txn_annotate(txn, source, label, err);
    if (r->kind == MOVE) return floe_txn_move(txn, source, dest, FLOE_TRANSFER_FORCE, err);
    floe_status s = floe_txn_copy(txn, source, dest, from_the_past ? floe_decimal((int64_t)r->from) : NULL,
                                  FLOE_TRANSFER_FORCE, err);
    if (!from_the_past) r->from = floe_state_version(txn->base);
    return s;
}

/* A compaction is no cause, though it gives the file another row and another pack. */
static bool reference_may_fail(const reference *r, floe_status s, const floe_state *read) {
    uint64_t version = floe_state_version(read);
    bool overtaken = r->kind != COPY && has_changed(r->source, version);
    if (s == FLOE_NOT_FOUND) return overtaken || !oracle.versions[r->from].files[r->source].seed;
    if (floe_sweeps_differ(read->metadata, oracle.head)) return s == FLOE_CONFLICT || s == FLOE_EXPIRED;
    return s == FLOE_CONFLICT && (overtaken || has_changed(r->dest, version));
}

static floe_status curate(actor *a, floe_error *err) {
    for (int waits = 0; waits < 10 && !newest_version(); waits++) scheduler_yield(200);
    if (!chance(a, 4)) FLOE_TRY(floe_store_refresh(a->store, err));
    require(oracle.change_count < MOST_CHANGES);
    floe_txn_options options = {sizeof options, .message = floe_decimal((int64_t)oracle.change_count)};
    change *c = &oracle.changes[oracle.change_count++];
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    floe_txn *txn;
    FLOE_TRY(floe_txn_begin(a->store, &options, &txn, err));
    floe_state *read = floe_state_retain(txn->began);
    floe_status s = make_reference(a, txn, c, err);
    if (!s && chance(a, c->reference.kind == COPY ? 2 : 4))
        scheduler_yield(test_below(&a->random, 1500)); /* for gc to overtake it */
    if (!s) s = floe_txn_commit(txn, &result, err);
    floe_txn_free(txn);
    scheduler_yield(0); /* lets the oracle catch up */

    c->refused = s && s != FLOE_UNKNOWN_OUTCOME;
    if (c->refused && c->version)
        violate("version %d was committed, but its curator got: %s", (int)c->version, err->message);
    if (!s && (result.version != c->version || (c->reference.kind != COPY && !c->version)))
        violate("the acknowledged version %d is lost", (int)result.version);
    bool refused = s && reference_may_fail(&c->reference, s, read);
    floe_state_release(read);
    seen.references[c->reference.kind] += !s;
    return refused ? floe_store_refresh(a->store, err) : s;
}

static floe_status read_files(actor *a, floe_error *err) {
    scheduler_yield(test_below(&a->random, 1000)); /* for maintenance to overtake it */
    floe_status s = compare_tree(a->store, tree_of(a->store->state), err);
    if (s != FLOE_EXPIRED) return s;
    if (floe_metadata_snapshot_at(oracle.head, (int64_t)floe_store_version(a->store)) &&
        !floe_property_differs(a->store->state->metadata, oracle.head, FLOE_PURGE_EPOCH))
        return s;
    seen.expired_reads++;
    return floe_store_refresh(a->store, err);
}

static floe_status compact(actor *a, floe_error *err) {
    floe_compact_result result = FLOE_COMPACT_RESULT_INIT;
    FLOE_TRY(floe_store_compact(a->store, NULL, &result, err));
    seen.compactions += result.files_moved > 0;
    return FLOE_OK;
}

static floe_status collect(actor *a, floe_error *err) {
    static const uint64_t ages[] = {0, 0, 3600, 86400};
    floe_gc_options options = {sizeof options, 0, &ages[test_below(&a->random, FLOE_COUNT(ages))],
                               &ages[test_below(&a->random, FLOE_COUNT(ages))]};
    floe_gc_result result = FLOE_GC_RESULT_INIT;
    scheduler_yield(test_below(&a->random, 1000)); /* so that it lasts as long as the curators */
    FLOE_TRY(floe_store_gc(a->store, &options, &result, err));
    seen.removals += result.objects_removed;
    return FLOE_OK;
}

/* If the first warning has that text. */
static void drop_warning(actor *a, const char *text) {
    const char *all = floe_buf_string(&a->warnings), *found = strstr(all, text), *end = strchr(all, '\n');
    if (!found || found > end) return;
    a->warnings.len = strlen(end + 1);
    memmove(a->warnings.data, end + 1, a->warnings.len);
}

/* Mostly one end of a move or a copy. */
static size_t path_to_purge(actor *a) {
    size_t path = test_below(&a->random, PATHS);
    for (const change *c = oracle.changes; c < oracle.changes + oracle.change_count; c++)
        if (c->version && c->reference.source != c->reference.dest && !chance(a, 3))
            path = chance(a, 2) ? c->reference.source : c->reference.dest;
    return path;
}

static floe_status purge(actor *a, floe_error *err) {
    /* Writers learn of a purge through the guard that this sabotage takes out. */
    if (sabotage == NO_GC_CUTOFF || !chance(a, 4)) return FLOE_OK;
    erasure *e = &a->erasure;
    scheduler_yield(test_below(&a->random, 2000)); /* until there is a history */
    *e = (erasure){.path = path_to_purge(a), .began_at = newest_version()};
    e->copies = chance(a, 2) ? FLOE_COPIES_ERASE : FLOE_COPIES_KEEP;
    const char *name = path_name(e->path);
    floe_purge_options options = {sizeof options, FLOE_PURGE_IGNORE_MISSING, &name, 1, .copies = e->copies};
    floe_purge_result result = FLOE_PURGE_RESULT_INIT;
    floe_status s = floe_store_purge(a->store, &options, &result, err);
    /* A rival that read the file earlier may upload a copy after the last search. It cannot commit that. */
    if (!s && a->remains_listed && count_remains(e)) violate("purge left a copy of %s", name);
    scheduler_yield(0); /* lets the oracle catch up */
    if (!s && oracle.versions[e->began_at].files[e->path].seed &&
        floe_metadata_snapshot_at(oracle.head, (int64_t)e->began_at))
        violate("purge left %s in version %d", name, (int)e->began_at);
    e->path = PATHS;
    seen.erasures += result.packs_rewritten > 0;
    seen.nameless += result.nameless_bytes > 0;
    if (result.paths_missing) drop_warning(a, "was in no version");
    drop_warning(a, "of moved files");
    /* A copy that is committed once its original is gone can only be named. */
    bool late_copy =
        s == FLOE_EXISTS && e->copies == FLOE_COPIES_ERASE && strstr(err->message, "cannot be compared");
    return late_copy ? FLOE_OK : s;
}

static const actor cast[] = {
    {.role = "a writer", .work = write_files}, {.role = "a writer", .work = write_files},
    {.role = "a writer", .work = write_files}, {.role = "a reader", .work = read_files},
    {.role = "a reader", .work = read_files},  {.role = "compact", .work = compact},
    {.role = "gc", .work = collect},           {.role = "gc", .work = collect},
    {.role = "purge", .work = purge},          {.role = "purge", .work = purge},
    {.role = "a client", .work = edit_record}, {.role = "a client", .work = edit_record},
    {.role = "a client", .work = edit_record}, {.role = "a curator", .work = curate},
    {.role = "a curator", .work = curate}};
static actor actors[FLOE_COUNT(cast)];

/* Without a fault, nothing may fail or find damage, whatever the others do. */
static void act(size_t index) {
    actor *a = &actors[index];
    if (sabotage >= NO_IF_ABSENT && a->work != edit_record) return; /* they would only slow the search */
    if (sabotage == NO_REFERENCE_FENCE && (a->work == edit_record || a->work == purge)) return;
    for (int round = 0; round < ROUNDS && !*oracle.violation; round++) {
        floe_error err;
        scheduler_yield(test_below(&a->random, 400));
        faulty_reset(a->storage, 0, FAIL_ONCE);
        a->harmed = false;
        floe_store_options options = {.size = sizeof options,
                                      .backend = a->storage->backend,
                                      .cache_dir = "off",
                                      .warn = note_warning,
                                      .context = &a->warnings};
        floe_status s =
            a->store ? FLOE_OK : floe_store_open_tuned(NULL, &options, &a->tuning, &a->store, &err);
        if (!s) s = a->work(a, &err);
        if (!a->harmed && (s || a->warnings.len))
            violate("%s failed: %s", a->role, s ? err.message : floe_buf_string(&a->warnings));
        floe_buf_clear(&a->warnings);
        if (!a->harmed && chance(a, 2)) continue;
        floe_store_close(a->store);
        a->store = NULL;
    }
    floe_store_close(a->store);
}

static void between_turns(size_t index) {
    uint64_t leap = test_below(&clock_random, 300);
    clock_us += leap == 0 ? 30 * HOUR_US : leap == 1 ? -HOUR_US : leap < 5 ? HOUR_US : 20000;
    oracle.erasure = &actors[index].erasure;
    if (observe_commit()) check_version((uint64_t)oracle.head->last_sequence_number, false);
    if (actors[index].removed &&
        (actors[index].work == collect || actors[index].work == purge || actors[index].work == compact))
        check_kept_versions(false);
    actors[index].removed = false;
}

/* A last gc must leave exactly what the head needs. */
static void check_nothing_leaks(void) {
    static const uint64_t zero = 0;
    floe_gc_options options = {sizeof options, 0, &zero, &zero};
    floe_gc_result again = FLOE_GC_RESULT_INIT;
    clock_us += 1000 * HOUR_US;
    floe_store *store = open_store(oracle.storage, (store_setup){.tuning = &plain_tuning});
    assert_ok(floe_store_gc(store, &options, NULL, &test_error));
    assert_ok(floe_store_gc(store, &options, &again, &test_error));
    floe_info info = FLOE_INFO_INIT;
    assert_ok(floe_store_info(store, &info, &test_error));
    floe_free(info.metadata_location);
    const floe_files *files;
    assert_ok(floe_state_files(store, store->state, &files, &test_error));
    size_t listings = files->count;
    floe_store_close(store);
    observe_commit();
    check_kept_versions(true);
    if (again.bytes_freed || count_objects(oracle.storage, "data/", ".parquet") != listings ||
        count_objects(oracle.storage, "packs/", "") != info.packs)
        violate("gc left garbage");
}

/* Returns whether all went well. */
static bool simulate(uint64_t seed) {
    static const floe_env storage_world = {.now_us = now_us};
    memset(&oracle, 0, sizeof oracle);
    clock_us = 500000 * HOUR_US;
    clock_random = test_random(&seed);
    fault_one_in = test_below(&seed, 4) * 150;
    stall_one_in = 20 + test_below(&seed, 200);
    assert_ok(floe_backend_open_memory_in(&storage_world, &oracle.storage, &test_error));
    floe_store_close(open_store(oracle.storage, (store_setup){.tuning = &plain_tuning}));
    assert_ok(
        floe_catalog_load_old(&(floe_catalog){.backend = oracle.storage}, 1, &oracle.head, &test_error));
    for (size_t i = 0; i < FLOE_COUNT(cast); i++) {
        actor *a = &actors[i];
        *a = cast[i];
        a->erasure.path = PATHS;
        a->random = test_random(&seed);
        a->skew_us = ((int64_t)test_below(&seed, 100) - 50) * HOUR_US;
        a->tuning = plain_tuning;
        a->tuning.env = (floe_env){a, now_us, sleep_us, .random = draw};
        a->storage = faulty_new(oracle.storage);
        a->storage->before = before_call;
        a->storage->context = a;
    }
    scheduler_run(test_random(&seed), FLOE_COUNT(cast), act, between_turns);
    if (!*oracle.violation) check_kept_versions(true);
    if (!*oracle.violation) check_nothing_leaks();
    seen.followed += oracle.followed;

    for (size_t i = 0; i < FLOE_COUNT(cast); i++) {
        faulty_free(actors[i].storage);
        floe_buf_release(&actors[i].warnings);
    }
    floe_metadata_release(oracle.head);
    floe_backend_close(oracle.storage);
    return !*oracle.violation;
}

static uint64_t first_seed = 1, seed_count = USUAL_SEEDS;

static void test_no_seed_breaks_a_promise(void **state) {
    (void)state;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
        if (!simulate(seed)) test_fail("seed %" PRIu64 ": %s", seed, oracle.violation);
    print_message("%" PRIu64 " commits, %" PRIu64 " conflicts, %" PRIu64 " compactions, %" PRIu64
                  " objects removed, %" PRIu64 " erasures, %" PRIu64 " expired reads, %" PRIu64 " faults\n",
                  seen.commits, seen.conflicts, seen.compactions, seen.removals, seen.erasures,
                  seen.expired_reads, seen.faults);
    print_message("%" PRIu64 " edits, %" PRIu64 " refusals, %" PRIu64 " merges\n", seen.edits, seen.refusals,
                  seen.merges);
    print_message("%" PRIu64 " moves, %" PRIu64 " copies, %" PRIu64 " relabels, %" PRIu64
                  " erasures under another name, %" PRIu64 " without one\n",
                  seen.references[MOVE], seen.references[COPY], seen.references[RELABEL], seen.followed,
                  seen.nameless);
    require(seed_count < USUAL_SEEDS || (seen.references[MOVE] && seen.references[COPY] &&
                                         seen.references[RELABEL] && seen.followed && seen.nameless));
    require(seed_count < USUAL_SEEDS || (seen.refusals && seen.merges));
    require(seed_count < USUAL_SEEDS ||
            (seen.conflicts && seen.compactions && seen.removals && seen.erasures && seen.expired_reads));
}

static void test_it_notices_each_missing_guard(void **state) {
    (void)state;
    for (sabotage = NO_CONDITIONAL_CREATE; sabotage < SABOTAGES; sabotage++) {
        uint64_t seed = 1;
        while (simulate(seed)) require(seed++ < SABOTAGED_SEEDS);
        print_message("guard %d, seed %" PRIu64 ": %s\n", sabotage, seed, oracle.violation);
        if (sabotage == NO_FOREIGN_REFERENCES || sabotage == NO_REFERENCE_FENCE)
            require(strstr(oracle.violation, "packs/"));
    }
    sabotage = INTACT;
}

int main(int argc, char **argv) {
    if (argc == 3 && !(floe_parse_decimal(floe_view_of(argv[1]), &first_seed) &&
                       floe_parse_decimal(floe_view_of(argv[2]), &seed_count)))
        return 2;
    plain_tuning = tiny_tuning;
    plain_tuning.no_threads = true;
    plain_tuning.sort_bytes = 0; /* so that it needs no temporary files */
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_no_seed_breaks_a_promise),
                                       cmocka_unit_test(test_it_notices_each_missing_guard)};
    if (argc == 3) cmocka_set_test_filter("test_no_seed*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
