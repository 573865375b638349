/* Stacks: additions, locks, reloads, compaction, and what failures and other processes do to them. */
#include "model.h"
#include "support/allocations.h"

#include "format/reftable/iter.h"
#include "format/reftable/table.h"
#include "util/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static char *folder;
static floe_reftable_stack *stack; /* never waits for a lock, and compacts only when asked */

static floe_reftable_stack *open_stack(bool compacts, int64_t lock_timeout_ms) {
    floe_reftable_stack_options options = {sizeof options, .lock_timeout_ms = lock_timeout_ms,
                                           .no_auto_compaction = !compacts};
    floe_reftable_stack *opened;
    assert_ok(floe_reftable_stack_open(folder, &options, &opened, &test_error));
    return opened;
}

static int set_up(void **state) {
    (void)state;
    folder = test_folder_new();
    stack = open_stack(false, -1);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_reftable_stack_close(stack);
    test_folder_remove(folder);
    return 0;
}

/* The text lives until the next call. */
static const char *path_of(const char *name, const char *suffix) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", folder, name, suffix);
    return path;
}

static void put_file(const char *path, const char *text) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    require(fd >= 0 && !floe_write_all(fd, floe_view_of(text)));
    floe_close(fd);
}

static size_t table_count(const floe_reftable_stack *of) {
    size_t count;
    floe_reftable_stack_tables(of, &count);
    return count;
}

static const char *table_name(size_t i) {
    size_t count;
    floe_reftable *const *tables = floe_reftable_stack_tables(stack, &count);
    require(i < count);
    return strrchr(floe_source_name(tables[i]->source), '/') + 1;
}

/* The folder holds the list and its tables, and nothing else. */
static void assert_tidy(void) {
    assert_ok(floe_reftable_stack_reload(stack, &test_error));
    DIR *listing = opendir(folder);
    require(listing);
    size_t files = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) files += entry->d_name[0] != '.';
    closedir(listing);
    assert_int_equal(files, table_count(stack) + (table_count(stack) > 0));
}

/* One addition from words such as "a" (set it, with a log) and "-a" (delete it). */
static floe_status change(floe_reftable_stack *to, const char *words) {
    floe_reftable_ref refs[8];
    floe_reftable_log logs[8];
    size_t count = 0, log_count = 0;
    floe_view id = floe_view_of("twenty bytes of hash");
    for (; *words; words += strspn(words, " ")) {
        bool deleted = *words == '-';
        floe_view name = floe_view_at(words + deleted, strcspn(words, " ") - deleted);
        refs[count++] = (floe_reftable_ref){name, 0, deleted ? FLOE_REFTABLE_DELETION : FLOE_REFTABLE_OBJECT,
                                            .value = id};
        if (!deleted) logs[log_count++] = plain_log(name, 0, id);
        words += name.len + deleted;
    }
    return floe_reftable_stack_add(to, refs, count, logs, log_count, &test_error);
}

static floe_reftable_iter *view_stack(floe_reftable_stack *of, floe_reftable_kind kind, bool show_deletions) {
    floe_reftable_iter_options options = {sizeof options, kind, show_deletions};
    floe_reftable_iter *it;
    assert_ok(floe_reftable_stack_iter_new(of, &options, &it, &test_error));
    return it;
}

/* `wanted` has each name and its update index, such as "a1 -b2 ". Frees the iterator. */
static void assert_view(floe_reftable_iter *it, const char *wanted) {
    floe_buf text = {0};
    for (;;) {
        const floe_reftable_ref *ref = NULL;
        const floe_reftable_log *log = NULL;
        assert_ok(it->options.kind == FLOE_REFTABLE_REFS
                      ? floe_reftable_iter_next_ref(it, &ref, &test_error)
                      : floe_reftable_iter_next_log(it, &log, &test_error));
        if (ref)
            floe_buf_printf(&text, "%s%s%" PRIu64 " ", ref->type ? "" : "-", ref->name.data,
                            ref->update_index);
        if (log) floe_buf_printf(&text, "%s%" PRIu64 " ", log->name.data, log->update_index);
        if (!ref && !log) break;
    }
    assert_string_equal(floe_buf_string(&text), wanted);
    floe_buf_release(&text);
    floe_reftable_iter_free(it);
}
#define assert_refs(of, wanted) assert_view(view_stack(of, FLOE_REFTABLE_REFS, true), wanted)
#define assert_logs(of, wanted) assert_view(view_stack(of, FLOE_REFTABLE_LOGS, true), wanted)

static void views_keep_their_moment(void **state) {
    (void)state;
    floe_reftable_stack *reader = open_stack(false, -1);
    assert_ok(change(stack, "b a"));
    assert_refs(reader, "");
    assert_ok(floe_reftable_stack_reload(reader, &test_error));
    floe_reftable_iter *old = view_stack(reader, FLOE_REFTABLE_REFS, false);
    assert_ok(change(stack, "-a c"));
    assert_ok(change(reader, "b"));
    assert_refs(reader, "-a2 b3 c2 ");
    assert_ok(floe_reftable_stack_compact(stack, NULL, &test_error));
    assert_refs(stack, "b3 c2 ");
    assert_logs(stack, "a1 b3 b1 c2 ");
    floe_reftable_stack_close(reader);
    assert_view(old, "a1 b1 ");
    assert_tidy();
}

static void a_refused_addition_changes_nothing(void **state) {
    (void)state;
    static const struct {
        const char *words;
        floe_status status;
        const char *message;
    } rows[] = {
        {"x x", FLOE_INVALID, "repeated"}, {"x y..z", FLOE_INVALID, "not a valid ref name"},
        {"x a", FLOE_EXISTS, "a/b/c"},     {"x a/b/c/d", FLOE_EXISTS, "a/b/c"},
        {"x x-y x/y", FLOE_EXISTS, "x/y"}, {"-a/b/c a", FLOE_EXISTS, "a/e"},
    };
    assert_ok(change(stack, "a/b/c a/e"));
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        assert_fails(change(stack, rows[i].words), rows[i].status, rows[i].message);
        assert_tidy();
    }
    floe_reftable_ref stale = {.name = floe_view_of("x"), .update_index = 1};
    assert_fails(floe_reftable_stack_add(stack, &stale, 1, NULL, 0, &test_error), FLOE_INVALID,
                 "update index");
    floe_reftable_log log = plain_log(stale.name, 0, id_of(0, 20));
    log.message = floe_view_of("two\nlines");
    assert_fails(floe_reftable_stack_add(stack, NULL, 0, &log, 1, &test_error), FLOE_INVALID, "line break");
    assert_ok(change(stack, ""));
    assert_ok(change(stack, "-a/b/c -a/e a"));
    assert_refs(stack, "a2 -a/b/c2 -a/e2 ");
    assert_tidy();
}

static void the_lock_shuts_others_out(void **state) {
    (void)state;
    floe_reftable_stack *other = open_stack(false, 5);
    assert_ok(floe_reftable_stack_lock(stack, &test_error));
    assert_fails(floe_reftable_stack_lock(stack, &test_error), FLOE_INVALID, "locked already");
    assert_fails(change(other, "b"), FLOE_CONFLICT, "tables.list.lock");
    assert_fails(floe_reftable_stack_compact(other, NULL, &test_error), FLOE_CONFLICT, "another writer");
    pid_t child = fork();
    if (!child) {
        floe_status s = change(stack, "c");
        floe_reftable_stack_close(stack);
        _exit(s);
    }
    int result;
    require(waitpid(child, &result, 0) == child && WIFEXITED(result) && WEXITSTATUS(result) == FLOE_CONFLICT);
    assert_ok(change(stack, "a"));
    assert_ok(floe_reftable_stack_lock(other, &test_error));
    assert_refs(other, "a1 ");
    floe_reftable_stack_close(other);
    assert_tidy();
}

static void sizes_stay_geometric(void **state) {
    (void)state;
    floe_reftable_stack *writer = open_stack(true, -1);
    uint64_t random = 1;
    size_t most = 0;
    for (size_t i = 0, number = 0; i < 100; i++) {
        char names[40][32];
        floe_reftable_ref refs[40];
        size_t count = 1 + test_below(&random, test_below(&random, 5) ? 2 : 40);
        for (size_t j = 0; j < count; j++)
            refs[j] = (floe_reftable_ref){numbered_into(names[j], number++), 0, FLOE_REFTABLE_SYMBOLIC,
                                          .value = floe_view_of("a")};
        assert_ok(floe_reftable_stack_add(writer, refs, count, NULL, 0, &test_error));
        floe_reftable *const *tables = floe_reftable_stack_tables(writer, &count);
        const uint64_t header_and_footer = 92;
        for (size_t j = 1; j < count; j++) {
            const floe_reftable_info *older = &tables[j - 1]->info, *newer = &tables[j]->info;
            require(older->length - header_and_footer >= 2 * (newer->length - header_and_footer));
            require(older->max_update_index + 1 == newer->min_update_index);
        }
        most = floe_max(most, count);
    }
    require(most >= 4);
    floe_reftable_stack_close(writer);
    assert_tidy();
}

static void compaction_keeps_off_locked_tables(void **state) {
    (void)state;
    assert_ok(change(stack, "a"));
    assert_ok(change(stack, "-a b"));
    put_file(path_of(table_name(0), ".lock"), "");
    assert_fails(floe_reftable_stack_compact(stack, NULL, &test_error), FLOE_CONFLICT, "another compaction");
    floe_reftable_stack *writer = open_stack(true, -1);
    assert_ok(change(writer, "c"));
    assert_int_equal(table_count(writer), 2);
    assert_refs(writer, "-a2 b2 c3 ");
    floe_reftable_stack_close(writer);
    require(!unlink(path_of(table_name(0), ".lock")));
    assert_tidy();
}

static void logs_expire_by_update_index_or_time(void **state) {
    (void)state;
    for (int i = 0; i < 3; i++) assert_ok(change(stack, "a"));
    floe_reftable_expiry expiry = {sizeof expiry, .before_time_s = 1700000000, .before_update_index = 2};
    assert_ok(floe_reftable_stack_compact(stack, &expiry, &test_error));
    assert_logs(stack, "a3 a2 ");
    expiry.before_time_s++;
    assert_ok(floe_reftable_stack_compact(stack, &expiry, &test_error));
    assert_logs(stack, "");
    assert_refs(stack, "a3 ");
}

static void a_bad_list_leaves_the_stack_as_it_was(void **state) {
    (void)state;
    assert_ok(change(stack, "a"));
    put_file(path_of("cut.ref", ""), "REFT");
    const char *const rows[][2] = {
        {"lost.ref\n", "is missing"},
        {"cut.ref\n", "cut short"},
        {"../x.ref\n", "not a table's name at byte 43"},
        {"x.r", "cut short at byte 43"},
        {path_of(table_name(0), "\n") + strlen(folder) + 1, "listed twice at byte 43"},
    };
    char texts[FLOE_COUNT(rows)][200];
    for (size_t i = 0; i < FLOE_COUNT(rows); i++)
        snprintf(texts[i], sizeof texts[i], "%s\n%s", table_name(0), rows[i][0]);
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        put_file(path_of("tables.list", ""), texts[i]);
        assert_fails(floe_reftable_stack_reload(stack, &test_error), FLOE_CORRUPT, rows[i][1]);
        assert_fails(change(stack, "b"), FLOE_CORRUPT, rows[i][1]);
        assert_refs(stack, "a1 ");
    }
}

static void options_reach_the_files(void **state) {
    (void)state;
    floe_reftable_writer_options tables = {sizeof tables, .block_size = 512};
    floe_reftable_stack_options options = {sizeof options, &tables, .file_mode = 0662};
    floe_reftable_stack *other;
    assert_fails(floe_reftable_stack_open(path_of("absent", ""), NULL, &other, &test_error), FLOE_NOT_FOUND,
                 "absent");
    assert_ok(floe_reftable_stack_open(folder, &options, &other, &test_error));
    assert_ok(change(other, "a"));
    size_t count;
    assert_int_equal(floe_reftable_stack_tables(other, &count)[0]->info.block_size, 512);
    floe_reftable_stack_close(other);
    assert_tidy();
    struct stat st;
    require(!stat(path_of("tables.list", ""), &st) && (st.st_mode & 0777) == 0662);
    require(!stat(path_of(table_name(0), ""), &st) && (st.st_mode & 0777) == 0662);
    tables.hash = FLOE_REFTABLE_SHA256;
    assert_fails(floe_reftable_stack_open(folder, &options, &other, &test_error), FLOE_INVALID,
                 "another hash");
}

static void a_full_disk_changes_nothing(void **state) {
    (void)state;
    for (int i = 0; i < 6; i++) assert_ok(change(stack, "a"));
    struct rlimit usual;
    require(!getrlimit(RLIMIT_FSIZE, &usual) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    /* The first limit stops the table, and the second only the list. */
    const struct {
        rlim_t bytes;
        const char *message;
    } rows[] = {{50, ".ref.tmp"}, {290, "tables.list.lock"}};
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){rows[i].bytes, usual.rlim_max}));
        floe_status s = change(stack, "b");
        require(!setrlimit(RLIMIT_FSIZE, &usual));
        require(s && strstr(test_error.message, rows[i].message));
        assert_tidy();
        assert_refs(stack, "a6 ");
    }
}

/* An addition takes effect exactly if it says so, though the compaction after it may fail. */
static void any_allocation_may_fail(void **state) {
    (void)state;
    for (uint64_t nth = 1, spared = false; !spared; nth++) {
        tear_down(NULL);
        set_up(NULL);
        assert_ok(change(stack, "a"));
        floe_reftable_stack *writer = NULL;
        test_fail_allocation(nth);
        floe_status s = floe_reftable_stack_open(folder, NULL, &writer, &test_error);
        if (!s) s = change(writer, "b/c d");
        spared = test_fail_allocation(0);
        require(!s || s == FLOE_NO_MEMORY);
        assert_tidy();
        assert_refs(stack, s ? "a1 " : "a1 b/c2 d2 ");
        assert_logs(stack, s ? "a1 " : "a1 b/c2 d2 ");
        require(!spared || table_count(stack) == 1);
        floe_reftable_stack_close(writer);
    }
}

/* Adds one to the number that the ref "counter" holds in its id. */
static uint64_t count_up(floe_reftable_stack *own) {
    assert_ok(floe_reftable_stack_lock(own, &test_error));
    floe_reftable_iter *it = view_stack(own, FLOE_REFTABLE_REFS, false);
    const floe_reftable_ref *old;
    assert_ok(floe_reftable_iter_find(it, floe_view_of("counter"), &old, &test_error));
    uint8_t id[FLOE_REFTABLE_SHA1] = {0};
    floe_store_le(id, old ? floe_load_le(old->value.data, 8) + 1 : 1, 8);
    floe_reftable_iter_free(it);
    floe_reftable_ref ref = {floe_view_of("counter"), 0, FLOE_REFTABLE_OBJECT, .value = {id, sizeof id}};
    floe_reftable_log log = plain_log(ref.name, 0, ref.value);
    assert_ok(floe_reftable_stack_add(own, &ref, 1, &log, 1, &test_error));
    return floe_load_le(id, 8);
}

static void processes_lose_no_update(void **state) {
    (void)state;
    enum { WRITERS = 4, ROUNDS = 40 };
    for (int i = 0; i < WRITERS; i++) {
        pid_t child = fork();
        require(child >= 0);
        if (child) continue;
        setenv("CMOCKA_TEST_ABORT", "1", true); /* or a failure would go on to the next test in the child */
        floe_reftable_stack *own = open_stack(true, 600000);
        for (int round = 0; round < ROUNDS; round++) count_up(own);
        _exit(0);
    }
    for (int running = WRITERS, result; running; usleep(200)) {
        assert_ok(floe_reftable_stack_reload(stack, &test_error));
        if (waitpid(-1, &result, WNOHANG) <= 0) continue;
        assert_int_equal(result, 0);
        running--;
    }
    assert_int_equal(count_up(stack), WRITERS * ROUNDS + 1);
    floe_buf wanted = {0};
    for (int update = WRITERS * ROUNDS + 1; update; update--) floe_buf_printf(&wanted, "counter%d ", update);
    assert_logs(stack, floe_buf_string(&wanted));
    floe_buf_release(&wanted);
    assert_tidy();
}

#define in_a_folder(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        in_a_folder(views_keep_their_moment),
        in_a_folder(a_refused_addition_changes_nothing),
        in_a_folder(the_lock_shuts_others_out),
        in_a_folder(sizes_stay_geometric),
        in_a_folder(compaction_keeps_off_locked_tables),
        in_a_folder(logs_expire_by_update_index_or_time),
        in_a_folder(a_bad_list_leaves_the_stack_as_it_was),
        in_a_folder(options_reach_the_files),
        in_a_folder(a_full_disk_changes_nothing),
        in_a_folder(any_allocation_may_fail),
        in_a_folder(processes_lose_no_update),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
