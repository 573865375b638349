/* Random tables and merged views, held against a sorted array: a reused iterator gives what a new one gives.
 */
#include "model.h"

#include "format/reftable/table.h"

enum { MOST_TABLES = 6, MOST_NAMES = 700, LONGEST = 300, UPDATES = 3, OBJECTS = 40, SEEDS = 150 };

typedef struct {
    uint8_t bytes[LONGEST];
    size_t len;
} name;

/* What a table says of a key: 0 for nothing, or a number from which the record follows. */
typedef uint32_t version;

typedef struct {
    uint64_t seed, random;
    size_t id_length, name_count, table_count;
    name names[MOST_NAMES];
    version refs[MOST_NAMES], logs[MOST_NAMES * UPDATES]; /* as merged */
    fixture tables[MOST_TABLES];
} env;

#define check(w, condition)                                                                                  \
    ((condition) ? (void)0                                                                                   \
                 : test_fail("seed %" PRIu64 ": %s (%s)", (w)->seed, #condition, test_error.message))

static floe_view view_of(const name *n) { return floe_view_at(n->bytes, n->len); }

static int compare_names(const void *a, const void *b) { return floe_view_compare(view_of(a), view_of(b)); }

/* Few letters, so that names share prefixes and are prefixes of each other. */
static void random_name(env *w, name *n, size_t longest, bool with_nul) {
    static const uint8_t letters[] = {'a', '/', 0xff, 0x80, 0};
    n->len = 1 + test_below(&w->random, longest);
    size_t common = test_below(&w->random, 2) * test_below(&w->random, n->len);
    for (size_t i = 0; i < n->len; i++)
        n->bytes[i] = i < common ? 'a' : letters[test_below(&w->random, with_nul ? 5 : 4)];
}

static floe_reftable_ref ref_of(const env *w, size_t i, version v, uint8_t space[96]) {
    floe_reftable_ref ref = {.name = view_of(w->names + i), .update_index = 5 + v % 300, .type = v % 4};
    ref.value = ref.peeled = floe_view_of("");
    if (ref.type == FLOE_REFTABLE_SYMBOLIC) ref.value = id_into(space, v / 4 % OBJECTS, v / 7 % 33);
    if (ref.type == FLOE_REFTABLE_OBJECT || ref.type == FLOE_REFTABLE_PEELED)
        ref.value = id_into(space, v / 4 % OBJECTS, w->id_length);
    if (ref.type == FLOE_REFTABLE_PEELED) ref.peeled = id_into(space + 32, v / 400 % OBJECTS, w->id_length);
    return ref;
}

static floe_reftable_log log_of(const env *w, size_t i, version v, uint8_t space[96]) {
    floe_reftable_log log = plain_log(view_of(w->names + i / UPDATES), (UPDATES - i % UPDATES) * 100,
                                      id_into(space, v, w->id_length));
    log.new_id = id_into(space + 32, v + 1, w->id_length);
    log.message = id_into(space + 64, v, v / 4 % 33);
    log.time_s = UINT64_MAX >> v / 4 % 64;
    log.zone = (int16_t)v;
    log.deleted = v % 4 == 0;
    return log;
}

static version random_version(env *w, uint64_t density, uint64_t deletions) {
    if (test_below(&w->random, 100) >= density) return 0;
    version v = 4 + (version)test_below(&w->random, 1 << 24);
    return test_below(&w->random, 100) < deletions ? v & ~3u : v;
}

static void add_table(env *w, size_t longest, bool with_logs) {
    floe_reftable_writer_options options = {.min_update_index = 5,
                                            .max_update_index = 305,
                                            .restart_interval = (uint32_t)test_below(&w->random, 20),
                                            .hash = (floe_reftable_hash)w->id_length,
                                            .version = (uint16_t)(2 * test_below(&w->random, 2)),
                                            .unaligned = test_below(&w->random, 2),
                                            .no_object_index = !test_below(&w->random, 4)};
    options.block_size = (uint32_t)((options.unaligned ? 64 : longest + 112) +
                                    test_below(&w->random, test_below(&w->random, 3) ? 200 : 6000));
    fixture *f = w->tables + w->table_count++;
    floe_reftable_writer *writer = fixture_start(f, options);
    uint64_t density = test_below(&w->random, 6) * 20, deletions = test_below(&w->random, 4) ? 0 : 99;
    uint8_t space[96];
    for (size_t i = 0; i < w->name_count; i++) {
        version v = random_version(w, density, deletions);
        if (!v) continue;
        floe_reftable_ref ref = ref_of(w, i, w->refs[i] = v, space);
        check(w, !floe_reftable_writer_add_ref(writer, &ref, &test_error));
    }
    density = with_logs ? test_below(&w->random, 3) * 15 : 0;
    for (size_t i = 0; i < w->name_count * UPDATES; i++) {
        version v = random_version(w, density, deletions);
        if (!v) continue;
        floe_reftable_log log = log_of(w, i, w->logs[i] = v, space);
        check(w, !floe_reftable_writer_add_log(writer, &log, &test_error));
    }
    fixture_finish(f, writer, test_below(&w->random, 2));
}

static env *world_new(uint64_t seed, bool with_logs) {
    env *w = calloc(1, sizeof *w);
    require(w);
    w->seed = w->random = seed;
    w->id_length = test_below(&w->random, 2) ? FLOE_REFTABLE_SHA1 : FLOE_REFTABLE_SHA256;
    size_t longest = test_below(&w->random, 4) ? 24 : LONGEST;
    size_t count = test_below(&w->random, test_below(&w->random, 4) ? MOST_NAMES : 12);
    for (size_t i = 0; i < count; i++) random_name(w, w->names + i, longest, !with_logs);
    qsort(w->names, count, sizeof(name), compare_names);
    for (size_t i = 0; i < count; i++)
        if (!i || compare_names(w->names + i, w->names + w->name_count - 1))
            w->names[w->name_count++] = w->names[i];
    size_t tables = test_below(&w->random, 2) ? 1 : test_below(&w->random, MOST_TABLES + 1);
    while (tables--) add_table(w, longest, with_logs);
    return w;
}

static void world_free(env *w) {
    for (size_t i = 0; i < w->table_count; i++) fixture_release(w->tables + i);
    free(w);
}

static floe_reftable_iter *view_world(env *w, floe_reftable_kind kind, bool show) {
    if (w->table_count == 1) return iter_over(w->tables, kind, show);
    floe_reftable *tables[MOST_TABLES];
    for (size_t i = 0; i < w->table_count; i++) tables[i] = w->tables[i].table;
    floe_reftable_iter_options options = {sizeof options, kind, show};
    floe_reftable_iter *it;
    assert_ok(floe_reftable_iter_new_merged(tables, w->table_count, &options, &it, &test_error));
    return it;
}

static bool visible(version v, bool show) { return v && (show || v % 4); }

static void check_ref(env *w, const floe_reftable_ref *got, size_t i) {
    check(w, !got == (i == w->name_count));
    if (!got) return;
    uint8_t space[96];
    floe_reftable_ref ref = ref_of(w, i, w->refs[i], space);
    check(w, floe_view_equal(got->name, ref.name) && !got->name.data[got->name.len]);
    check(w, got->type == ref.type && got->update_index == ref.update_index);
    check(w, floe_view_equal(got->value, ref.value) && floe_view_equal(got->peeled, ref.peeled));
}

static bool holds(const env *w, size_t i, floe_view id) {
    uint8_t space[96];
    floe_reftable_ref ref = ref_of(w, i, w->refs[i], space);
    return ref.type != FLOE_REFTABLE_SYMBOLIC &&
           (floe_view_equal(ref.value, id) || floe_view_equal(ref.peeled, id));
}

/* Takes `steps` refs, which must be those from name `i` on: all, or those that hold `id`. */
static void check_refs(env *w, floe_reftable_iter *it, bool show, size_t i, size_t steps, floe_view id) {
    for (; steps--; i += i < w->name_count) {
        while (i < w->name_count && !(visible(w->refs[i], show) && (!id.len || holds(w, i, id)))) i++;
        const floe_reftable_ref *got;
        check(w, !floe_reftable_iter_next_ref(it, &got, &test_error));
        check_ref(w, got, i);
    }
}

static void check_logs(env *w, floe_reftable_iter *it, bool show, size_t i, size_t steps) {
    for (size_t end = w->name_count * UPDATES; steps--; i += i < end) {
        while (i < end && !visible(w->logs[i], show)) i++;
        const floe_reftable_log *got;
        check(w, !floe_reftable_iter_next_log(it, &got, &test_error));
        check(w, !got == (i == end));
        if (!got) continue;
        uint8_t space[96];
        floe_reftable_log log = log_of(w, i, w->logs[i], space);
        check(w, floe_view_equal(got->name, log.name) && !got->name.data[got->name.len]);
        check(w, got->update_index == log.update_index && got->deleted == log.deleted);
        if (log.deleted) continue;
        check(w, floe_view_equal(got->old_id, log.old_id) && floe_view_equal(got->new_id, log.new_id));
        check(w, floe_view_equal(got->committer, log.committer) && floe_view_equal(got->email, log.email));
        check(w, got->time_s == log.time_s && got->zone == log.zone);
        check(w, floe_view_equal(got->message, log.message));
    }
}

/* Picks a key: any, or a name near the last one. Moves `*at` to the first name that is not before it. */
static floe_view pick_key(env *w, name *key, size_t *at, bool with_nul) {
    size_t near = *at + test_below(&w->random, test_below(&w->random, 2) ? 6 : 40) - 2;
    if (near < w->name_count && test_below(&w->random, 3))
        *key = w->names[near];
    else
        random_name(w, key, 24, with_nul);
    if (!test_below(&w->random, 5)) key->len--;
    for (*at = 0; *at < w->name_count && compare_names(w->names + *at, key) < 0;) ++*at;
    return view_of(key);
}

static size_t pick_steps(env *w) { return test_below(&w->random, test_below(&w->random, 10) ? 3 : 120); }

/* A read that fails in the middle of a seek or a scan must leave no trace. */
static void fail_a_read(env *w, floe_reftable_iter *it, floe_view key) {
    fixture *f = w->tables + test_below(&w->random, w->table_count);
    f->fail_at = f->reads + 1 + test_below(&w->random, 3);
    floe_status s = floe_reftable_iter_seek(it, key, &test_error);
    const floe_reftable_ref *ref;
    for (int i = 0; i < 30 && !s; i++) s = floe_reftable_iter_next_ref(it, &ref, &test_error);
    check(w, s == (f->reads >= f->fail_at ? FLOE_IO : FLOE_OK));
    f->fail_at = 0;
}

static void refs_agree_with_the_model(void **state) {
    (void)state;
    floe_view all = floe_view_of("");
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        env *w = world_new(seed, seed % 5 == 0);
        bool show = seed % 2;
        floe_reftable_iter *reused = view_world(w, FLOE_REFTABLE_REFS, show);
        if (seed % 3) check_refs(w, reused, show, 0, w->name_count + 2, all);
        size_t at = 0;
        for (int round = 0; round < 150; round++) {
            name space;
            floe_view key = pick_key(w, &space, &at, true), id = id_of(at % (OBJECTS + 2), w->id_length);
            size_t steps = pick_steps(w), action = test_below(&w->random, 12), length;
            uint64_t offset;
            if (action == 0 && w->table_count) fail_a_read(w, reused, key);
            if (action == 1 && w->table_count == 1)
                check(w, !floe_reftable_iter_locate(reused, id, &offset, &length, &test_error));
            floe_reftable_iter *fresh = view_world(w, FLOE_REFTABLE_REFS, show), *both[] = {reused, fresh};
            for (size_t i = 0; i < 2; i++) {
                const floe_reftable_ref *got;
                if (action == 2) {
                    check(w, !floe_reftable_iter_seek_object(both[i], id, &test_error));
                    check_refs(w, both[i], show, 0, steps * 10, id);
                } else if (action == 3 || action == 4) {
                    check(w, !floe_reftable_iter_find(both[i], key, &got, &test_error));
                    bool there = at < w->name_count && !compare_names(w->names + at, &space);
                    check_ref(w, got, there && visible(w->refs[at], show) ? at : w->name_count);
                } else {
                    check(w, !floe_reftable_iter_seek(both[i], key, &test_error));
                    check_refs(w, both[i], show, at, steps, all);
                }
            }
            floe_reftable_iter_free(fresh);
        }
        floe_reftable_iter_free(reused);
        world_free(w);
    }
}

static void logs_agree_with_the_model(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS / 3; seed++) {
        env *w = world_new(seed, true);
        bool show = seed % 2;
        floe_reftable_iter *reused = view_world(w, FLOE_REFTABLE_LOGS, show);
        if (seed % 3) check_logs(w, reused, show, 0, w->name_count * UPDATES + 2);
        size_t at = 0;
        for (int round = 0; round < 60; round++) {
            name space;
            floe_view key = pick_key(w, &space, &at, false);
            size_t steps = pick_steps(w), passed = test_below(&w->random, UPDATES + 1);
            uint64_t update = (UPDATES - passed) * 100 + test_below(&w->random, 2);
            bool there = at < w->name_count && !compare_names(w->names + at, &space);
            floe_reftable_iter *fresh = view_world(w, FLOE_REFTABLE_LOGS, show), *both[] = {reused, fresh};
            for (size_t i = 0; i < 2; i++) {
                check(w, !(passed ? floe_reftable_iter_seek_log(both[i], key, update, &test_error)
                                  : floe_reftable_iter_seek(both[i], key, &test_error)));
                check_logs(w, both[i], show, at * UPDATES + (there ? passed : 0), steps);
            }
            floe_reftable_iter_free(fresh);
        }
        floe_reftable_iter_free(reused);
        world_free(w);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refs_agree_with_the_model),
        cmocka_unit_test(logs_agree_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
