/* The small tools: messages, patterns, the sorter, the hash table and the pool. */
#include "support/check.h"
#include "util/file.h"
#include "util/glob.h"
#include "util/hash.h"
#include "util/map.h"
#include "util/pool.h"
#include "util/sorter.h"
#include "util/text.h"

#include <unistd.h>

static void messages_are_safe_for_a_terminal(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"plain \xc3\xa9", "'plain \xc3\xa9'"}, {"a\nb\x1b[2J", "'a\\x0ab\\x1b[2J'"},
        {"bad\xff\xc3", "'bad\\xff\\xc3'"},     {"\xc2\x9b", "'\\xc2\\x9b'"}, /* a C1 control */
        {"\xed\xa0\x80", "'\\xed\\xa0\\x80'"},                                /* a surrogate */
        {"\xc0\xaf", "'\\xc0\\xaf'"},                                         /* an overlong slash */
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) assert_string_equal(floe_quote(rows[i][0]), rows[i][1]);

    floe_buf name = {0};
    for (int i = 0; i < 2000; i++) floe_buf_text(&name, "\xe2\x82\xac");
    floe_buf_text(&name, "end");
    const char *quoted = floe_quote(floe_buf_string(&name));
    require(strstr(quoted, "...") && strstr(quoted, "end'") && !strchr(quoted, '\\'));
    assert_int_equal(floe_utf8_valid_prefix(floe_view_of(quoted)), strlen(quoted));
    floe_buf_release(&name);
}

static void hashes_as_xxhsum_does(void **state) {
    (void)state;
    assert_int_equal(floe_hash(floe_view_of("")), 0x2d06800538d394c2);
    uint8_t data[5000];
    uint64_t seed = 3;
    test_fill(&seed, data, sizeof data);
    floe_hasher *hasher = floe_hasher_new();
    floe_hasher_update(hasher, floe_view_at(data, 1234));
    floe_hasher_update(hasher, floe_view_at(data + 1234, sizeof data - 1234));
    assert_int_equal(floe_hasher_digest(hasher), floe_hash(floe_view_at(data, sizeof data)));
    floe_hasher_free(hasher);
}

static void patterns_cover_files_and_folders(void **state) {
    (void)state;
    static const struct {
        const char *pattern, *path;
        bool covers;
    } rows[] = {
        {"*.jpg", "a.jpg", true},
        {"*.jpg", "x/y/a.jpg", true},
        {"*.jpg", "a.jpg.txt", false},
        {"*", ".hidden", true},
        {"tmp", "a/tmp/b", true},
        {"tmp", "a/tmp2/b", false},
        {"tmp/", "a/tmp", false},
        {"tmp/", "a/tmp/", true},
        {"tmp/*", "tmp/a/b", true},
        {"tmp/*", "a/tmp/b", false},
        {"/tmp", "a/tmp", false},
        {"./tmp", "tmp/x", true},
        {"a/*.c", "a/b/x.c", false},
        {"a/**/*.c", "a/x.c", true},
        {"a/**/*.c", "a/b/c/x.c", true},
        {"**/b/c", "b/b/b/c", true},
        {"a/**", "a/x", true},
        {"a/**", "a", false},
        {"?.txt", "\xc3\xa9.txt", true},
        {"bad*", "bad\xff", true},
        {"bad?", "bad\xff", true},
        {"[a-c]x", "bx", true},
        {"[!a-c]x", "bx", false},
        {"[]]", "]", true},
        {"a[", "a[", true},
        {"\\*", "*", true},
        {"\\*", "a", false},
        {"a*b*c", "aXbXbXc", true},
        {"*a*a*a*b", "aaaaaaaa", false},
        {"", "a", false},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++)
        if (floe_glob_covers(rows[i].pattern, floe_view_of(rows[i].path)) != rows[i].covers)
            test_fail("pattern %s, path %s", rows[i].pattern, rows[i].path);
}

static void expect_sorted(floe_sorter *sorter, uint64_t count, uint64_t sum) {
    floe_buf last = {0}, last_value = {0};
    const floe_sorted *record;
    assert_ok(floe_sorter_rewind(sorter, &test_error));
    for (; count; count--) {
        assert_ok(floe_sorter_next(sorter, &record, &test_error));
        require(record && record->key.data[record->key.len] == 0);
        int order = floe_view_compare(floe_buf_view(&last), record->key);
        require(order < 0 || (!order && floe_view_compare(floe_buf_view(&last_value), record->value) <= 0));
        assert_ok(floe_buf_set(&last_value, record->value, &test_error));
        assert_ok(floe_buf_set(&last, record->key, &test_error));
        sum -= floe_hash(record->key) ^ floe_hash(record->value) * 3;
    }
    assert_ok(floe_sorter_next(sorter, &record, &test_error));
    require(!record && !sum);
    floe_buf_release(&last_value);
    floe_buf_release(&last);
}

static void sorts_whatever_its_memory(void **state) {
    (void)state;
    static uint8_t data[70000];
    const size_t memories[] = {1, 200, 20000, 1 << 24};
    for (size_t round = 0; round < 2 * FLOE_COUNT(memories); round++) {
        floe_sorter *sorter;
        uint64_t seed = round, sum = 0;
        assert_ok(floe_sorter_new(memories[round / 2], &sorter, &test_error));
        for (uint64_t i = 0; i < 3000; i++) {
            if (i % 1000 == 0) expect_sorted(sorter, i, sum);
            test_fill(&seed, data, 16);
            if (round % 2) floe_store_be(data, i, 4);
            floe_view key = {data, round % 2 ? 4 : test_below(&seed, 5)};
            floe_view value = {data + 4, i % 999 ? test_below(&seed, 12) : sizeof data - 4};
            assert_ok(floe_sorter_add(sorter, key, value, &test_error));
            sum += floe_hash(key) ^ floe_hash(value) * 3;
        }
        expect_sorted(sorter, 3000, sum);
        floe_sorter_free(sorter);
    }
}

/* Keys that share long starts, end at every place in a digit, hold the least and the greatest byte, and
 * repeat. */
static void sorts_keys_that_are_nearly_alike(void **state) {
    (void)state;
    static const uint8_t letters[] = {0, 1, 255};
    const size_t shared_bytes[] = {1, 30, 4000};
    for (uint64_t round = 0, seed = 1; round < FLOE_COUNT(shared_bytes); round++) {
        floe_sorter *sorter;
        uint64_t sum = 0;
        assert_ok(floe_sorter_new(1 << 26, &sorter, &test_error));
        for (size_t i = 0; i < 5000; i++) {
            uint8_t data[4004] = {0};
            size_t length = test_below(&seed, shared_bytes[round]);
            for (size_t more = test_below(&seed, 4); more; more--)
                data[length++] = letters[test_below(&seed, 3)];
            floe_view key = {data, length}, value = {letters, test_below(&seed, 4)};
            assert_ok(floe_sorter_add(sorter, key, value, &test_error));
            sum += floe_hash(key) ^ floe_hash(value) * 3;
        }
        expect_sorted(sorter, 5000, sum);
        floe_sorter_free(sorter);
    }
}

static void a_new_value_of_a_map_is_zeroed(void **state) {
    (void)state;
    floe_map map = {0};
    uint64_t *value = floe_map_put_new(&map, 7, sizeof *value);
    require(value && !*value && floe_map_get(&map, 7) == value);
    floe_map_release_all(&map);
    require(!map.count);
}

static void the_map_agrees_with_an_array(void **state) {
    (void)state;
    void *model[300] = {0};
    floe_map map = {0};
    for (uint64_t i = 0, seed = 5; i < 20000; i++) {
        uint64_t key = test_below(&seed, 300);
        require(floe_map_get(&map, key * key) == model[key]);
        model[key] = test_below(&seed, 2) ? &model[i % 300] : NULL;
        if (model[key])
            require(floe_map_put(&map, key * key, model[key]));
        else
            floe_map_remove(&map, key * key);
    }
    size_t visited = 0, before_break = 0;
    FLOE_EACH_VALUE (void, value, &map) visited += value != NULL;
    FLOE_EACH_VALUE (void, value, &map)
        if (++before_break == 2) break;
    require(visited == map.count && before_break == 2);
    floe_map_release(&map);
}

typedef struct {
    floe_task task;
    int number, runs;
} job;

static floe_status run_job(floe_task *task, floe_error *err) {
    job *j = (job *)task;
    j->runs++;
    return j->number % 7 ? FLOE_OK : floe_fail(err, FLOE_IO, "a seventh job");
}

static void the_pool_runs_each_task_once(void **state) {
    (void)state;
    for (unsigned threads = 0; threads < 6; threads += 5) {
        floe_pool *pool;
        job jobs[50];
        assert_ok(floe_pool_new(threads, NULL, &pool, &test_error));
        for (int i = 0; i < 50; i++) {
            jobs[i] = (job){.task.run = run_job, .number = i};
            floe_pool_submit(pool, &jobs[i].task);
        }
        floe_pool_cancel(pool, &jobs[49].task);
        require(threads || !jobs[49].runs);
        for (int i = 48; i >= 0; i--) {
            assert_int_equal(floe_pool_wait(pool, &jobs[i].task, &test_error), i % 7 ? FLOE_OK : FLOE_IO);
            assert_int_equal(jobs[i].runs, 1);
        }
        floe_pool_free(pool);
    }
}

static bool is_the_waiter(void *waiter) { return pthread_equal(*(pthread_t *)waiter, pthread_self()); }

static floe_status sleep_long(floe_task *task, floe_error *err) {
    atomic_store((atomic_bool *)(task + 1), true);
    return floe_sleep_us(NULL, 30000000, err);
}

static void a_task_stops_when_it_is_cancelled_or_its_waiter_is_interrupted(void **state) {
    (void)state;
    pthread_t self = pthread_self();
    floe_env env = {.interrupted_context = &self};
    struct {
        floe_task task;
        atomic_bool begun;
    } sleeper = {.task.run = sleep_long};
    floe_pool *pool;
    assert_ok(floe_pool_new(1, &env, &pool, &test_error));
    floe_pool_submit(pool, &sleeper.task);
    while (!atomic_exchange(&sleeper.begun, false)) usleep(1000);
    floe_pool_cancel(pool, &sleeper.task);
    assert_int_equal(sleeper.task.error.status, FLOE_INTERRUPTED);

    env.interrupted = is_the_waiter;
    floe_pool_submit(pool, &sleeper.task);
    while (!sleeper.begun) usleep(1000);
    assert_int_equal(floe_pool_wait(pool, &sleeper.task, &test_error), FLOE_INTERRUPTED);
    floe_pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_safe_for_a_terminal),
        cmocka_unit_test(hashes_as_xxhsum_does),
        cmocka_unit_test(patterns_cover_files_and_folders),
        cmocka_unit_test(sorts_whatever_its_memory),
        cmocka_unit_test(sorts_keys_that_are_nearly_alike),
        cmocka_unit_test(a_new_value_of_a_map_is_zeroed),
        cmocka_unit_test(the_map_agrees_with_an_array),
        cmocka_unit_test(the_pool_runs_each_task_once),
        cmocka_unit_test(a_task_stops_when_it_is_cancelled_or_its_waiter_is_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
