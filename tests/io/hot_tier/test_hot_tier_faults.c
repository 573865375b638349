/* No fault of the hot tier changes a result: failed calls, crashes, damage, threads and processes. */
#include "io/hot_tier/tier_rig.h"

#include "support/allocations.h"

#include <floeberg/blob.h>

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 400000, MARK = 70000, METADATA = FLOE_READ_METADATA };

/* Whether the tier gives for `read` what cold storage gives. Any thread may ask. */
static bool agrees_with_cold(floe_backend *tier, floe_backend *cold, floe_read read) {
    floe_read reads[2] = {read, read};
    floe_status statuses[2];
    for (int i = 0; i < 2; i++) {
        if (read.kind != FLOE_READ_WHOLE) reads[i].data = malloc(read.length);
        statuses[i] = floe_backend_read(i ? cold : tier, &reads[i], NULL);
    }
    bool same =
        statuses[0] == statuses[1] &&
        (statuses[0] || (reads[0].offset == reads[1].offset &&
                         (read.kind == FLOE_READ_RANGE || reads[0].object_size == reads[1].object_size) &&
                         floe_view_equal((floe_view){reads[0].data, reads[0].length},
                                         (floe_view){reads[1].data, reads[1].length})));
    free(reads[0].data);
    free(reads[1].data);
    return same;
}

static void require_agreement(floe_backend *tier, floe_backend *cold) {
    static const floe_read reads[] = {{"a", .offset = SIZE - 100, .length = 100},
                                      {"a", .offset = MARK - 100, .length = 200},
                                      {"a", FLOE_READ_RANGE, METADATA, .offset = 10, .length = 9000},
                                      {"a", FLOE_READ_TAIL, METADATA, .length = SIZE - MARK},
                                      {"a", FLOE_READ_RANGE, 0, .length = SIZE},
                                      {"a", FLOE_READ_WHOLE, METADATA, .length = SIZE}};
    for (size_t i = 0; i < FLOE_COUNT(reads); i++)
        if (!agrees_with_cold(tier, cold, reads[i])) test_fail("read %zu differs from cold storage", i);
}

/* After a fault, reading refills the tier. */
static void require_recovery(rig *r) {
    rig_restart(r, 0);
    require_agreement(r->tier, r->place.backend);
    rig_reset(r);
    require_agreement(r->tier, r->place.backend);
    assert_int_equal(r->cold->calls, 0);
}

static void any_call_to_hot_storage_may_fail(void **state) {
    (void)state;
    for (fault_kind fault = FAIL_ONCE; fault <= FAIL_FLIP; fault++) {
        bool fired = true;
        for (size_t nth = 1; fired; nth++) {
            rig r = rig_new(0);
            faulty_reset(r.hot, nth, fault);
            put(r.tier, "a", SIZE, MARK);
            require_agreement(r.tier, r.place.backend);
            fired = r.hot->fired;
            require_recovery(&r);
            rig_free(&r);
        }
    }
}

static void a_failed_write_to_cold_storage_leaves_no_copy(void **state) {
    (void)state;
    for (int variant = 0; variant < 6; variant++) {
        unsigned flags = variant % 2 ? FLOE_IF_ABSENT : 0;
        floe_status s = FLOE_IO;
        for (size_t nth = 1; s; nth++) {
            rig r = rig_new(0);
            faulty_reset(r.cold, nth, (fault_kind)(variant / 2));
            s = write_marked(r.tier, "a", flags, (floe_view){content(), SIZE}, MARK);
            require((s != FLOE_OK) == r.cold->fired);
            assert_files(r.disk, FOLDER, s ? "" : "a.meta.70000 a.pieces ");
            rig_restart(&r, 0);
            require_agreement(r.tier, r.place.backend);
            rig_free(&r);
        }
    }
}

static void a_failed_read_of_cold_storage_keeps_nothing(void **state) {
    (void)state;
    rig r = rig_new(0);
    put(r.place.backend, "a", SIZE, NO_MARK);
    for (fault_kind fault = FAIL_ONCE; fault <= FAIL_LOST_REPLY; fault++) {
        floe_read read = {"a", FLOE_READ_WHOLE, METADATA, .length = SIZE};
        faulty_reset(r.cold, 1, fault);
        assert_fails(floe_backend_read(r.tier, &read, &test_error), FLOE_IO, "injected");
        assert_files(r.disk, "hot-1/", "");
    }
    rig_free(&r);
}

static void count_down_to_crash(void *context, const faulty_call *call) {
    (void)call;
    if (!--*(size_t *)context) raise(SIGKILL);
}

static int wait_for(pid_t child) {
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

static void a_process_may_die_before_any_call(void **state) {
    (void)state;
    enum { CREATE, REPLACE, REMOVE };
    for (int work = CREATE; work <= REMOVE; work++) {
        int status = 1;
        size_t nth = 0;
        while (status) {
            rig r = rig_new(0);
            if (work != CREATE)
                assert_ok(write_marked(r.tier, "a", 0, (floe_view){content() + 1, SIZE}, MARK));
            size_t calls_left = ++nth;
            pid_t child = fork();
            if (!child) {
                r.cold->before = r.hot->before = count_down_to_crash;
                r.cold->context = r.hot->context = &calls_left;
                floe_status s = work == REMOVE
                                    ? floe_backend_remove(r.tier, &(const char *){"a"}, 1, NULL)
                                    : write_marked(r.tier, "a", 0, (floe_view){content(), SIZE}, MARK);
                _exit(s != FLOE_OK);
            }
            status = wait_for(child);
            require(!status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
            require_agreement(r.tier, r.place.backend);
            rig_free(&r);
        }
        require(nth > 5);
    }
}

typedef enum {
    DELETE,
    EMPTY,
    CUT_ONE,
    CUT_HALF,
    EXTEND,
    ZERO,
    FLIP_FIRST,
    FLIP_MIDDLE,
    FLIP_LAST,
    SWAP_FRAMES,
    OTHER_OBJECT,
    FIFO,
    DAMAGES
} damage;

static void apply(rig *r, const char *file, const char *same_file_of_other, damage how) {
    floe_buf b = {0};
    assert_ok(floe_backend_get(r->disk, how == OTHER_OBJECT ? same_file_of_other : file, 0, SIZE_MAX, &b,
                               &test_error));
    if (how == EMPTY) b.len = 0;
    if (how == CUT_ONE) b.len--;
    if (how == CUT_HALF) b.len /= 2;
    if (how == EXTEND) floe_buf_le(&b, 0, 8);
    if (how == ZERO) memset(b.data, 0, b.len);
    if (how == FLIP_FIRST) b.data[0] ^= 1;
    if (how == FLIP_MIDDLE) b.data[b.len / 2] ^= 1;
    if (how == FLIP_LAST) b.data[b.len - 1] ^= 1;
    if (how == SWAP_FRAMES && b.len > 8208) memcpy(b.data, b.data + 4104, 4104);
    assert_ok(floe_backend_put(r->disk, file, 0, floe_buf_view(&b), &test_error));
    char *path = floe_format("%s/%s", r->folder, file);
    if (how == DELETE || how == FIFO) require(!unlink(path));
    if (how == FIFO) require(!mkfifo(path, 0600));
    free(path);
    floe_buf_release(&b);
}

static void a_damaged_hot_file_is_never_used_and_is_replaced(void **state) {
    (void)state;
    static const char *const files[][2] = {{FOLDER "a.meta.70000", FOLDER "b.meta.70000"},
                                           {FOLDER "a.part.0-20000", FOLDER "b.part.0-20000"},
                                           {FOLDER "a.pieces", FOLDER "b.pieces"},
                                           {"hot-1/.usage", FOLDER "b.pieces"}};
    for (size_t i = 0; i < FLOE_COUNT(files); i++) {
        for (damage how = 0; how < DAMAGES; how++) {
            rig r = rig_new(0);
            put(r.tier, "a", SIZE, MARK);
            read_range(r.tier, "a", METADATA, 0, 20000);
            assert_ok(write_marked(r.tier, "b", 0, (floe_view){content() + 1, SIZE + 1}, MARK));
            require(agrees_with_cold(r.tier, r.place.backend,
                                     (floe_read){"b", .flags = METADATA, .length = 20000}));
            apply(&r, files[i][0], files[i][1], how);
            require_recovery(&r);
            rig_free(&r);
        }
    }
}

static void a_directory_that_is_gone_or_unusable_changes_nothing(void **state) {
    (void)state;
    rig r = rig_new(0);
    put(r.tier, "a", SIZE, MARK);
    test_folder_remove(strdup(r.folder));
    require_recovery(&r);

    assert_ok(floe_backend_put(r.disk, "file", 0, floe_view_of("mine"), &test_error));
    char *file = floe_format("%s/file", r.folder), *below_file = floe_format("%s/cache", file);
    const char *directories[] = {file, below_file, "", NULL};
    for (size_t i = 0; i < FLOE_COUNT(directories); i++) {
        r.options = (floe_hot_tier_options){.size = sizeof r.options, .directory = directories[i]};
        rig_restart(&r, 1);
        put(r.tier, "a", SIZE, MARK);
        require_agreement(r.tier, r.place.backend);
        floe_hot_tier_keep_suffix(r.tier, "a", 0, (floe_view){content(), SIZE});
        assert_int_equal(cold_bytes(&r, "a", 0, MARK, 10), 10);
        assert_ok(floe_backend_remove(r.tier, &(const char *){"a"}, 1, &test_error));
    }
    free(file);
    free(below_file);
    rig_free(&r);
}

static void refuse_changes(void *context, const faulty_call *call) {
    faulty *hot = context;
    if (call->kind == CALL_CREATE || call->kind == CALL_REMOVE) hot->fail_at = hot->calls + 1;
}

static void a_read_only_tier_still_serves_what_it_has(void **state) {
    (void)state;
    rig r = rig_new(0);
    put(r.tier, "a", SIZE, MARK);
    r.hot->before = refuse_changes;
    r.hot->context = r.hot;
    put(r.tier, "b", SIZE, MARK);
    require_agreement(r.tier, r.place.backend);
    assert_int_equal(cold_bytes(&r, "a", METADATA, 0, SIZE), MARK);
    assert_int_equal(cold_bytes(&r, "b", METADATA, 0, SIZE), SIZE);
    apply(&r, FOLDER "a.meta.70000", NULL, FLIP_MIDDLE);
    require_agreement(r.tier, r.place.backend);
    assert_files(r.disk, FOLDER, "a.meta.70000 a.pieces ");
    rig_free(&r);
}

/* A limit on the length of files stands in for the disk: a write takes what fits, and then fails. */
static void a_full_disk_leaves_no_half_written_file(void **state) {
    (void)state;
    rig r = rig_new(0);
    struct rlimit limit;
    require(!getrlimit(RLIMIT_FSIZE, &limit) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, limit.rlim_max}));
    floe_status s = write_marked(r.tier, "a", 0, (floe_view){content(), SIZE}, MARK);
    bool same = agrees_with_cold(r.tier, r.place.backend,
                                 (floe_read){"a", FLOE_READ_WHOLE, METADATA, .length = SIZE});
    require(!setrlimit(RLIMIT_FSIZE, &limit) && !s && same);
    assert_files(r.disk, "hot-1/", "");
    require_recovery(&r);
    rig_free(&r);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    static uint8_t bytes[SIZE];
    bool armed = false;
    for (uint64_t nth = 1; !armed; nth++) {
        rig r = rig_new(0);
        floe_backend *tier;
        floe_read range = {"a", .flags = METADATA, .offset = 5, .length = SIZE - 5, .data = bytes};
        floe_read whole = {"a", FLOE_READ_WHOLE, METADATA, .length = SIZE};
        floe_hot_tier_options options = {.size = sizeof options, .directory = r.folder};
        test_fail_allocation(nth);
        floe_status s = floe_backend_open_hot_tier(r.place.backend, KEY, 0, &options, &tier, &test_error);
        if (!s) s = write_marked(tier, "a", 0, (floe_view){content(), SIZE}, MARK);
        if (!s) s = floe_backend_read(tier, &range, &test_error);
        if (!s) s = floe_backend_read(tier, &whole, &test_error);
        if (!s) s = floe_backend_remove(tier, &(const char *){"b"}, 1, &test_error);
        armed = test_fail_allocation(0);
        require(s ? s == FLOE_NO_MEMORY
                  : !memcmp(bytes, content() + 5, SIZE - 5) && !memcmp(whole.data, content(), SIZE));
        free(whole.data);
        floe_backend_close(tier);
        require_agreement(r.tier, r.place.backend);
        rig_free(&r);
    }
}

/* ---- Random work, alone and shared ---- */

enum { OBJECTS = 6 };

static floe_view object_bytes(unsigned index) {
    return (floe_view){content() + index, (size_t)(index * index) * 9000 + 1};
}

typedef struct {
    floe_backend *tier, *cold;
    uint64_t seed;
    bool alone; /* so objects may change */
} worker;

static bool random_step(const worker *w, uint64_t *random, uint64_t *epoch) {
    unsigned index = (unsigned)test_below(random, OBJECTS), pick = (unsigned)test_below(random, 100);
    const char *name = (char[]){(char)('a' + index), 0};
    floe_view bytes = object_bytes(w->alone ? (unsigned)test_below(random, OBJECTS) : index);
    uint64_t offset = test_below(random, bytes.len + 1);
    if (pick < 1) floe_hot_tier_advance(w->tier, ++*epoch);
    if (pick < 3 && w->alone) return !floe_backend_remove(w->tier, &name, 1, NULL);
    if (pick < 12) return !write_marked(w->tier, name, 0, bytes, offset);
    floe_read read = {name,
                      pick < 20   ? FLOE_READ_WHOLE
                      : pick < 30 ? FLOE_READ_TAIL
                                  : FLOE_READ_RANGE,
                      pick % 16 == 0 ? FLOE_READ_COLD
                      : pick % 4     ? METADATA
                                     : 0,
                      .offset = offset,
                      .length = 1 + test_below(random, (uint64_t)4 << test_below(random, 18))};
    return agrees_with_cold(w->tier, w->cold, read);
}

/* Returns NULL if all went well. */
static void *work_at_random(void *context) {
    const worker *w = context;
    uint64_t random = w->seed, epoch = 0;
    for (int step = 0; step < 300; step++) {
        if (random_step(w, &random, &epoch)) continue;
        fprintf(stderr, "seed %" PRIu64 " fails at step %d\n", w->seed, step);
        return context;
    }
    return NULL;
}

static void random_work_agrees_with_cold_storage(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 9; seed++) {
        rig r = rig_new((uint64_t[]){0, 300000, 1}[seed % 3]);
        require(!work_at_random(&(worker){r.tier, r.place.backend, seed, true}));
        rig_free(&r);
    }
}

static floe_backend *open_unlogged(const rig *r, uint64_t capacity) {
    floe_backend *tier;
    floe_hot_tier_options options = {.size = sizeof options, .directory = r->folder, .capacity = capacity};
    assert_ok(floe_backend_open_hot_tier(r->place.backend, KEY, 0, &options, &tier, &test_error));
    return tier;
}

static void threads_and_forked_processes_share_a_directory(void **state) {
    (void)state;
    rig r = rig_new(0);
    floe_backend *tier = open_unlogged(&r, 500000);
    for (unsigned i = 0; i < OBJECTS; i++)
        assert_ok(write_marked(tier, (char[]){(char)('a' + i), 0}, 0, object_bytes(i), 0));
    worker workers[5];
    pthread_t threads[3];
    pid_t children[2];
    for (size_t i = 0; i < FLOE_COUNT(workers); i++)
        workers[i] = (worker){tier, r.place.backend, 100 + i, false};
    for (size_t i = 0; i < FLOE_COUNT(children); i++)
        if (!(children[i] = fork())) _exit(work_at_random(&workers[3 + i]) != NULL);
    for (size_t i = 0; i < FLOE_COUNT(threads); i++)
        require(!pthread_create(&threads[i], NULL, work_at_random, &workers[i]));
    for (size_t i = 0; i < FLOE_COUNT(threads); i++) {
        void *failed;
        require(!pthread_join(threads[i], &failed) && !failed);
    }
    for (size_t i = 0; i < FLOE_COUNT(children); i++) assert_int_equal(wait_for(children[i]), 0);
    floe_backend_close(tier);
    rig_free(&r);
}

/* Reads every fourth block of "a". */
static void *read_blocks(void *context) {
    const worker *w = context;
    bool right = true;
    for (uint64_t at = w->seed * 4000; at < SIZE; at += 16000)
        right &= agrees_with_cold(w->tier, w->cold,
                                  (floe_read){"a", .flags = METADATA, .offset = at, .length = 4000});
    return right ? NULL : context;
}

static void threads_that_fill_one_object_lose_no_block(void **state) {
    (void)state;
    rig r = rig_new(0);
    put(r.place.backend, "a", SIZE, NO_MARK);
    worker workers[4];
    pthread_t threads[4];
    for (size_t i = 0; i < FLOE_COUNT(threads); i++) {
        workers[i] = (worker){r.tier, r.place.backend, i, false};
        require(!pthread_create(&threads[i], NULL, read_blocks, &workers[i]));
    }
    for (size_t i = 0; i < FLOE_COUNT(threads); i++) {
        void *failed;
        require(!pthread_join(threads[i], &failed) && !failed);
    }
    assert_int_equal(cold_bytes(&r, "a", 0, 0, SIZE), 0);
    rig_free(&r);
}

/* The child needs the very turn that was taken, at the fork, by a call that it will never finish. */
static void fork_during_a_turn(void *context, const faulty_call *call) {
    rig *r = context;
    if (call->kind != CALL_CREATE || strcmp(call->name, FOLDER "a.pieces")) return;
    r->hot->before = NULL;
    pid_t child = fork();
    if (!child) {
        alarm(60);
        _exit(
            !agrees_with_cold(r->tier, r->place.backend, (floe_read){"a", .flags = METADATA, .length = 10}));
    }
    assert_int_equal(wait_for(child), 0);
}

static void a_child_neither_waits_for_its_parent_nor_aborts_its_upload(void **state) {
    (void)state;
    rig r = rig_new(0);
    floe_upload *upload;
    assert_ok(floe_backend_create(r.tier, "a", 0, &upload, &test_error));
    floe_upload_mark_suffix(upload);
    assert_ok(floe_upload_write(upload, (floe_view){content(), SIZE}, &test_error));
    pid_t child = fork();
    if (!child) {
        floe_upload_free(upload);
        _exit(0);
    }
    assert_int_equal(wait_for(child), 0);
    r.hot->before = fork_during_a_turn;
    r.hot->context = &r;
    assert_ok(floe_upload_finish(upload, &test_error));
    floe_upload_free(upload);
    require(!r.hot->before);
    assert_int_equal(cold_bytes(&r, "a", 0, 0, SIZE), 0);
    rig_free(&r);
}

static bool read_in_order(floe_blob *blob, uint64_t end) {
    uint8_t bytes[8192];
    for (size_t at, got; (at = floe_blob_tell(blob)) < end;)
        if (floe_blob_read(blob, bytes, sizeof bytes, &got, NULL) || memcmp(bytes, content() + at, got))
            return false;
    return true;
}

static void a_blob_reads_ahead_through_the_tier_and_across_a_fork(void **state) {
    (void)state;
    rig r = rig_new(0);
    put(r.tier, "a", CONTENT_BYTES, CONTENT_BYTES - MARK);
    floe_blob *blob;
    floe_blob_options options = {.size = sizeof options, .length = CONTENT_BYTES};
    assert_ok(floe_backend_open_blob(r.tier, "a", &options, &blob, &test_error));
    rig_reset(&r);
    require(read_in_order(blob, FLOE_MIB) && r.cold->reads_in_flight > 1);
    pid_t child = fork();
    bool right = read_in_order(blob, CONTENT_BYTES);
    floe_blob_close(blob);
    if (!child) _exit(!right);
    require(!wait_for(child) && right);
    assert_int_equal(faulty_bytes(r.cold, CALL_READ, ""), CONTENT_BYTES - MARK);
    assert_int_equal(faulty_count(r.hot, CALL_CREATE, ""), 0); /* content is never kept */
    rig_free(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_write_to_cold_storage_leaves_no_copy),
        cmocka_unit_test(a_failed_read_of_cold_storage_keeps_nothing),
        cmocka_unit_test(a_directory_that_is_gone_or_unusable_changes_nothing),
        cmocka_unit_test(a_read_only_tier_still_serves_what_it_has),
        cmocka_unit_test(random_work_agrees_with_cold_storage),
        cmocka_unit_test(threads_and_forked_processes_share_a_directory),
        cmocka_unit_test(threads_that_fill_one_object_lose_no_block),
        cmocka_unit_test(a_blob_reads_ahead_through_the_tier_and_across_a_fork),
        cmocka_unit_test(a_child_neither_waits_for_its_parent_nor_aborts_its_upload),
    };
    /* These repeat their work many times, and learn nothing from the kind of cold storage. */
    const struct CMUnitTest on_local_disk[] = {
        cmocka_unit_test(any_call_to_hot_storage_may_fail),
        cmocka_unit_test(a_damaged_hot_file_is_never_used_and_is_replaced),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_process_may_die_before_any_call),
    };
    int failed = run_in_each_place(tests);
    if (current_place == PLACE_S3) return failed;
    current_place = PLACE_LOCAL;
    failed |= cmocka_run_group_tests(on_local_disk, NULL, NULL);
    current_place = PLACE_MEMORY; /* on a disk, the limit on files would hit cold storage too */
    const struct CMUnitTest in_memory[] = {cmocka_unit_test(a_full_disk_leaves_no_half_written_file)};
    return cmocka_run_group_tests(in_memory, NULL, NULL) || failed;
}
