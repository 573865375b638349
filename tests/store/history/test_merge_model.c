/* Random merges against a model, which keeps every version whole and never forgets one. */
#include "io/backend.h"
#include "support/check.h"
#include "support/stores.h"
#include "table/ancestry.h"
#include "table/packs.h"
#include "table/rows.h"

#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <floeberg/merge.h>
#include <stdio.h>

enum { SEEDS = 36, STEPS = 70, VERSIONS = 3 * STEPS, BRANCHES = 3, KEYS = 2, IDS = 2000, KINDS = 8 };
enum { OURS, THEIRS, NOWHERE = -1 };

static const char *const branches[BRANCHES] = {"main", "left", "right"};
/* Some are the folders of others. */
static const char *const paths[] = {"a", "a.x", "a/b", "a/c", "a/c/d", "e", "f", "g", "h", "i/j", "i/k", "l"};
enum { PATHS = FLOE_COUNT(paths) };

typedef struct {
    int id; /* 0 for no file, and negative for a copy that has yet to get one */
    int content, time, labels[KEYS];
} file;

typedef struct {
    file at[PATHS];
} tree;

typedef struct {
    bool has[VERSIONS];
} lineage;

typedef struct {
    uint64_t seed, random;
    floe_backend *memory;
    floe_store *stores[BRANCHES];
    tree trees[VERSIONS];
    lineage ancestors[VERSIONS];
    uint64_t heads[BRANCHES];
    int last_id;
    int64_t row_ids[IDS]; /* plus one */
    bool is_tagged[VERSIONS];
} rig;

static struct { int conflicts[KINDS], clean, crossed; } seen;

/* ---- The model ---- */

typedef struct {
    int preferred, conflicts[KINDS], count, copies;
    struct {
        file file;
        int path, home;
    } merged[3 * PATHS];
} outcome;

static int three_way(outcome *o, floe_merge_conflict_kind kind, int base, int ours, int theirs) {
    if (ours == theirs || base == theirs) return OURS;
    if (base == ours) return THEIRS;
    o->conflicts[kind]++;
    return o->preferred;
}

static int path_of(const tree *t, int id) {
    for (int p = 0; id && p < PATHS; p++)
        if (t->at[p].id == id) return p;
    return NOWHERE;
}

/* `at` has its path on each side. */
static void merge_file(outcome *o, const file *base, int base_path, const tree *const sides[2],
                       const int at[2]) {
    const file none = {.content = NOWHERE}, *old = base ? base : &none;
    if (at[OURS] == NOWHERE && at[THEIRS] == NOWHERE) return;
    int side = at[OURS] == NOWHERE;
    file result = sides[side]->at[at[side]];
    if (at[!side] != NOWHERE) {
        const file *f[] = {&sides[OURS]->at[at[OURS]], &sides[THEIRS]->at[at[THEIRS]]};
        side = three_way(o, FLOE_MERGE_MOVED, base_path, at[OURS], at[THEIRS]);
        result = *f[three_way(o, base ? FLOE_MERGE_CONTENT : FLOE_MERGE_ADDED, old->content, f[OURS]->content,
                              f[THEIRS]->content)];
        if (f[OURS]->content == f[THEIRS]->content && f[OURS]->id == old->id) result = *f[THEIRS];
        for (int k = 0; k < KEYS; k++)
            result.labels[k] =
                f[three_way(o, FLOE_MERGE_LABEL, old->labels[k], f[OURS]->labels[k], f[THEIRS]->labels[k])]
                    ->labels[k];
    } else if (base) {
        if (at[side] == base_path && result.content == base->content &&
            !memcmp(result.labels, base->labels, sizeof base->labels))
            return;
        o->conflicts[FLOE_MERGE_DELETED]++;
        if (side != o->preferred) return;
    }
    int our_path = path_of(sides[OURS], result.id);
    if (our_path != NOWHERE && our_path != at[OURS]) result.id = -++o->copies;
    o->merged[o->count].file = result;
    o->merged[o->count].path = at[side];
    o->merged[o->count++].home = at[o->preferred];
}

static bool clash(int a, int b) {
    require(a >= 0 && b >= 0);
    size_t common = floe_min(strlen(paths[a]), strlen(paths[b]));
    return a == b || (!strncmp(paths[a], paths[b], common) && paths[a][common] + paths[b][common] == '/');
}

static bool settle_clash(outcome *o) {
    for (int i = 0; i < o->count; i++)
        for (int k = 0; o->merged[i].path != o->merged[i].home && k < o->count; k++) {
            if (k == i || o->merged[k].path == NOWHERE || !clash(o->merged[i].path, o->merged[k].path))
                continue;
            o->conflicts[o->merged[i].path == o->merged[k].path ? FLOE_MERGE_PATH : FLOE_MERGE_FOLDER]++;
            o->merged[i].path = o->merged[i].home;
            return true;
        }
    return false;
}

static tree merge_trees(outcome *o, const tree *base, const tree *ours, const tree *theirs) {
    const tree *const sides[] = {ours, theirs};
    tree result = {0};
    for (int p = 0; p < PATHS; p++) {
        int old[2], added[2];
        for (int s = 0; s < 2; s++) {
            int id = sides[s]->at[p].id;
            old[s] = path_of(sides[s], base->at[p].id);
            added[s] = id && path_of(base, id) == NOWHERE ? p : NOWHERE;
            if (!base->at[p].id || old[s] != NOWHERE) continue;
            old[s] = added[s];
            added[s] = NOWHERE;
        }
        if (base->at[p].id) merge_file(o, &base->at[p], p, sides, old);
        merge_file(o, NULL, NOWHERE, sides, added);
    }
    while (settle_clash(o)) continue;
    for (int i = 0; i < o->count; i++)
        if (o->merged[i].path != NOWHERE) result.at[o->merged[i].path] = o->merged[i].file;
    return result;
}

static int total(const int conflicts[KINDS]) {
    int count = 0;
    for (int k = 0; k < KINDS; k++) count += conflicts[k];
    return count;
}

static void join(lineage *to, const lineage *other) {
    for (int v = 0; v < VERSIONS; v++) to->has[v] |= other->has[v];
}

/* Returns how many bases there are, or 0 if they conflict or lie deeper than a merge looks. */
// NOLINTNEXTLINE(misc-no-recursion)
static int find_base(const rig *r, const lineage *a, const lineage *b, int level, tree *out) {
    lineage below = {0};
    int count = 0;
    for (int v = VERSIONS; level <= FLOE_BASE_LEVELS && v--;) {
        if (!a->has[v] || !b->has[v] || below.has[v]) continue;
        outcome o = {0};
        tree older;
        if (count && !find_base(r, &below, &r->ancestors[v], level + 1, &older)) return 0;
        *out = count++ ? merge_trees(&o, &older, out, &r->trees[v]) : r->trees[v];
        if (total(o.conflicts) || o.copies) return 0;
        join(&below, &r->ancestors[v]);
    }
    return count;
}

/* ---- The store ---- */

typedef struct {
    tree files;
    int64_t row_ids[PATHS];
} reading;

static floe_status read_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    reading *read = context;
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        int p = 0;
        if (!floe_rows_is_live(rows, i)) continue;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        while (!floe_view_equal(row.path, floe_view_of(paths[p]))) require(++p < PATHS);
        require(!read->files.at[p].id && row.row_id >= 0);
        read->files.at[p] = (file){1, (int)row.size, .time = (int)row.modified_us};
        read->row_ids[p] = row.row_id + 1;
        for (size_t at = 0; at < row.attributes.len; at++) /* "k0":1 */
            if (row.attributes.data[at] == 'k')
                read->files.at[p].labels[row.attributes.data[at + 1] - '0'] =
                    row.attributes.data[at + 4] - '0';
    }
    return FLOE_OK;
}

/* A row id that is new goes to the file that `expected` has there, or to a new one. */
static tree read_tree(rig *r, floe_store *store, const tree *expected) {
    reading read = {0};
    const floe_files *listings;
    floe_state *state = floe_store_state(store);
    assert_ok(floe_state_files(store, state, &listings, &test_error));
    assert_ok(floe_files_walk(
        store, listings, (floe_rows_walk){FLOE_WITH_ALL, .visit = read_rows, .context = &read}, &test_error));
    floe_state_release(state);
    for (int p = 0; p < PATHS; p++) {
        int id = r->last_id;
        if (!read.row_ids[p]) continue;
        while (id && r->row_ids[id] != read.row_ids[p]) id--;
        if (!id) id = expected && !r->row_ids[expected->at[p].id] ? expected->at[p].id : ++r->last_id;
        r->row_ids[id] = read.row_ids[p];
        read.files.at[p].id = id;
        for (int q = 0; q < p; q++)
            if (read.row_ids[q] == read.row_ids[p])
                test_fail("seed %" PRIu64 ": a row id is repeated", r->seed);
    }
    return read.files;
}

/* Notes the version that a branch has come to, and compares it with `expected`, unless that is NULL. */
static void arrive(rig *r, int branch, const tree *expected, uint64_t merged) {
    uint64_t version = floe_store_version(r->stores[branch]);
    tree found = read_tree(r, r->stores[branch], expected);
    for (int p = 0; expected && p < PATHS; p++)
        if (memcmp(&found.at[p], &expected->at[p], sizeof(file)) != 0)
            test_fail("seed %" PRIu64 ": version %" PRIu64 " differs at %s", r->seed, version, paths[p]);
    if (version == r->heads[branch]) return;
    require(version < VERSIONS);
    r->trees[version] = found;
    r->ancestors[version] = r->ancestors[r->heads[branch]];
    r->ancestors[version].has[version] = true;
    join(&r->ancestors[version], &r->ancestors[merged]);
    r->heads[branch] = version;
}

static int below(rig *r, uint64_t bound) { return (int)test_below(&r->random, bound); }

static bool is_free(const tree *t, int path) {
    for (int p = 0; p < PATHS; p++)
        if (t->at[p].id && clash(p, path)) return false;
    return true;
}

static void change_file(rig *r, floe_txn *txn, tree *t, int choice) {
    static const char bytes[8] = {0};
    int p = below(r, PATHS), q = below(r, PATHS), key = below(r, KEYS), value = below(r, 3);
    file *f = &t->at[p];
    char labels[32];
    if (f->id ? choice < 2 : is_free(t, p) && choice < 7) {
        f->time = f->id = ++r->last_id;
        f->content = 1 + value;
        floe_put_options options = {sizeof options, .modified_us = &(int64_t){f->time}};
        assert_ok(
            floe_txn_put(txn, paths[p], floe_view_at(bytes, (size_t)f->content), &options, &test_error));
    } else if (f->id && choice == 2) {
        assert_ok(floe_txn_delete(txn, &paths[p], 1, 0, &test_error));
        *f = (file){0};
    } else if (f->id && choice < 7 && (t->at[q].id ? choice == 3 && p != q : is_free(t, q))) {
        assert_ok(floe_txn_move(txn, paths[p], paths[q], FLOE_TRANSFER_FORCE, &test_error));
        t->at[q] = *f;
        *f = (file){0};
    } else if (f->id) {
        snprintf(labels, sizeof labels, "{\"k%d\":%s}", key, value ? floe_decimal(value) : "null");
        assert_ok(floe_txn_annotate(txn, paths[p], labels, &test_error));
        f->labels[key] = value;
    }
}

static void change(rig *r, int branch, int count, int choices) {
    tree t = r->trees[r->heads[branch]];
    floe_txn *txn = begin_txn(r->stores[branch]);
    while (count--) change_file(r, txn, &t, below(r, (uint64_t)choices));
    commit_txn(txn);
    arrive(r, branch, &t, 0);
}

static void count_conflict(void *counts, const floe_merge_conflict *conflict) {
    ((int *)counts)[conflict->kind]++;
}

static void merge(rig *r, int branch, uint64_t theirs, bool is_head) {
    uint64_t ours = r->heads[branch];
    int conflicts[KINDS] = {0}, preference = below(r, 4);
    floe_merge_options options = {sizeof options, (uint64_t)preference % 3, .conflict = count_conflict,
                                  conflicts};
    outcome o = {.preferred = options.flags == FLOE_MERGE_PREFER_THEIRS};
    tree base = {0};
    int bases = find_base(r, &r->ancestors[ours], &r->ancestors[theirs], 1, &base);
    tree expected = merge_trees(&o, &base, &r->trees[ours], &r->trees[theirs]);
    for (int p = 0; p < PATHS; p++)
        if (expected.at[p].id < 0) expected.at[p].id = ++r->last_id;
    floe_status s =
        floe_store_merge(r->stores[branch], floe_decimal((int64_t)theirs), &options, NULL, NULL, &test_error);
    if (s != (total(conflicts) && !options.flags ? FLOE_CONFLICT : FLOE_OK))
        test_fail("seed %" PRIu64 ": %s", r->seed, test_error.message);
    bool is_exact = bases;
    for (int k = 0; is_exact && k < KINDS; k++) {
        /* How many clashes there are depends on the order in which they are settled. */
        if (k < FLOE_MERGE_PATH ? conflicts[k] != o.conflicts[k] : !total(conflicts) != !total(o.conflicts))
            test_fail("seed %" PRIu64 ": %d conflicts of the kind %s, not %d, with %d bases", r->seed,
                      conflicts[k], floe_merge_conflict_name((floe_merge_conflict_kind)k), o.conflicts[k],
                      bases);
        seen.conflicts[k] += conflicts[k];
    }
    seen.crossed += is_exact && bases > 1;
    seen.clean += !total(conflicts) && floe_store_version(r->stores[branch]) != ours;
    arrive(r, branch, s ? &r->trees[ours] : is_exact ? &expected : NULL, theirs);
    if (s || !is_head) return;
    floe_commit_result again = FLOE_COMMIT_RESULT_INIT;
    assert_ok(
        floe_store_merge(r->stores[branch], floe_decimal((int64_t)theirs), NULL, NULL, &again, &test_error));
    assert_int_equal(again.version, 0);
}

static void step(rig *r) {
    static const uint64_t zero = 0;
    int branch = below(r, BRANCHES), other = (branch + 1 + below(r, 2)) % BRANCHES, choice = below(r, 24);
    floe_store *store = r->stores[branch];
    uint64_t head = r->heads[branch], tagged = (uint64_t)below(r, VERSIONS);
    char name[32];
    assert_ok(floe_store_refresh(store, &test_error));
    if (choice < 12) {
        change(r, branch, 1 + below(r, 2), 10);
    } else if (choice < 18) {
        merge(r, branch, r->heads[other], true);
        if (choice == 17) merge(r, other, head, true); /* criss-cross */
    } else if (choice == 18) {
        assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
        arrive(r, branch, &r->trees[head], 0);
    } else if (choice < 21) {
        assert_ok(floe_store_gc(store, &(floe_gc_options){sizeof(floe_gc_options), 0, &zero, &zero}, NULL,
                                &test_error));
    } else if (choice == 21 && !r->is_tagged[head]) {
        snprintf(name, sizeof name, "v%" PRIu64, head);
        assert_ok(floe_store_create_ref(store, FLOE_REF_TAG, name, NULL, 0, NULL, &test_error));
        r->is_tagged[head] = true;
    } else if (choice == 22 && branch) { /* the branch starts anew, and its tags stay */
        floe_store_close(store);
        assert_ok(
            floe_store_delete_ref(r->stores[0], FLOE_REF_BRANCH, branches[branch], 0, NULL, &test_error));
        assert_ok(floe_store_create_ref(r->stores[0], FLOE_REF_BRANCH, branches[branch], branches[other], 0,
                                        NULL, &test_error));
        r->stores[branch] =
            open_store(r->memory, (store_setup){floe_store_tuning(r->stores[0]), .at = branches[branch]});
        r->heads[branch] = r->heads[other];
    } else {
        for (int i = 0; i < VERSIONS && !r->is_tagged[tagged]; i++) tagged = (tagged + 1) % VERSIONS;
        if (r->is_tagged[tagged] && r->seed % 2) merge(r, branch, tagged, false);
    }
}

static void run(uint64_t seed) {
    rig *r = calloc(1, sizeof *r);
    require(r);
    floe_tuning tuning = seed % 4 ? (floe_tuning){0} : tiny_tuning;
    tuning.no_threads = true;
    r->seed = r->random = seed;
    assert_ok(floe_backend_open_memory_in(&tuning.env, &r->memory, &test_error));
    r->stores[0] = open_store(r->memory, (store_setup){.tuning = &tuning});
    change(r, 0, PATHS / 2, 1);
    for (int b = 1; b < BRANCHES; b++) {
        assert_ok(
            floe_store_create_ref(r->stores[0], FLOE_REF_BRANCH, branches[b], NULL, 0, NULL, &test_error));
        r->stores[b] = open_store(r->memory, (store_setup){&tuning, .at = branches[b]});
        r->heads[b] = r->heads[0];
    }
    for (int i = 0; i < STEPS; i++) step(r);
    for (int b = 0; b < BRANCHES; b++) {
        assert_ok(floe_store_refresh(r->stores[b], &test_error));
        assert_ok(floe_store_verify(r->stores[b], NULL, NULL, &test_error));
        floe_store_close(r->stores[b]);
    }
    floe_backend_close(r->memory);
    free(r);
}

static void random_merges_match_the_model(void **state) {
    (void)state;
    const char *more = getenv("FLOE_MERGE_SEEDS");
    run(217); /* a file of theirs has the id of one of ours, which moves */
    for (uint64_t seed = 1; seed <= (more ? strtoull(more, NULL, 10) : SEEDS); seed++) run(seed);
    for (int k = 0; k < KINDS; k++)
        if (!seen.conflicts[k] && k != FLOE_MERGE_MODE) test_fail("no seed had a conflict of the kind %d", k);
    require(seen.clean && seen.crossed);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_merges_match_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
