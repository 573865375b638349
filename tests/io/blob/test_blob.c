/* Blob handles: the cursor, the requests that each way of reading costs, and the memory budget. */
#include "blob_rig.h"

#include "support/allocations.h"
#include "support/places.h"
#include "util/text.h"

#include <sys/wait.h>
#include <unistd.h>

static void the_cursor_behaves_like_a_file(void **state) {
    (void)state;
    rig *r = rig_new(100, WHOLE, 0);
    floe_blob *blob = rig_open(r);
    size_t got;
    assert_int_equal(floe_blob_size(blob), 100);
    assert_ok(floe_blob_seek(blob, -10, FLOE_SEEK_END, &test_error));
    assert_ok(floe_blob_seek(blob, -5, FLOE_SEEK_CURRENT, &test_error));
    assert_fails(floe_blob_seek(blob, -1, FLOE_SEEK_START, &test_error), FLOE_INVALID, "clip.mp4");
    assert_fails(floe_blob_seek(blob, INT64_MAX, FLOE_SEEK_END, &test_error), FLOE_INVALID, "cannot seek");
    assert_fails(floe_blob_seek(blob, 0, (floe_whence)3, &test_error), FLOE_INVALID, "kind of seek");
    assert_fails(floe_blob_read(blob, NULL, 1, &got, &test_error), FLOE_INVALID, "nowhere");
    assert_int_equal(floe_blob_tell(blob), 85);
    assert_int_equal(rig_requests(r), 0);
    assert_ok(floe_blob_read(blob, r->out, SIZE_MAX, &got, &test_error));
    assert_view_equal(((floe_view){r->out, got}), ((floe_view){r->content + 85, 15}));
    seek_to(blob, INT64_MAX);
    assert_ok(floe_blob_read(blob, r->out, 10, &got, &test_error));
    require(got == 0 && floe_blob_tell(blob) == INT64_MAX);

    floe_range ranges[] = {{0, 10, r->out}, {95, 6, r->out}};
    assert_fails(floe_blob_read_ranges(blob, ranges, 2, NULL, &test_error), FLOE_INVALID, "pass the end");
    assert_fails(floe_blob_read_range(blob, UINT64_MAX, 2, r->out, &test_error), FLOE_INVALID,
                 "pass the end");
    assert_fails(floe_blob_copy(blob, 0, 101, floe_sink_for_descriptor(-1), &test_error), FLOE_INVALID,
                 "pass the end");
    assert_ok(floe_blob_read_range(blob, 100, 0, NULL, &test_error));
    assert_int_equal(rig_requests(r), 1);
    floe_blob_close(blob);
    assert_int_equal(r->closes, 1);

    floe_blob_options options = rig_options(r);
    options.offset = INT64_MAX;
    assert_fails(floe_backend_open_blob(r->memory, "pack", &options, &blob, &test_error), FLOE_INVALID,
                 "limit");
    require(!blob && r->closes == 2);
    options.offset = 50;
    assert_ok(floe_backend_open_blob(r->memory, "pack", &options, &blob, &test_error));
    assert_fails(rig_try(r, blob, 100, 100), FLOE_CORRUPT, "cut short");
    floe_blob_close(blob);
    rig_free(r);
}

/* A blob of 256 MiB over a sparse file, in chunks of `chunk_bytes`, or without checksums if that is 0. */
typedef struct {
    place disk;
    faulty *f;
    floe_budget *budget;
} big;

static uint64_t chunk_bytes;

static uint8_t scratch[1 << 20];

static floe_status load_zeros(void *context, uint64_t *checksums, size_t count, floe_error *err) {
    (void)context, (void)err;
    static const uint8_t zeros[1 << 20];
    uint64_t checksum = floe_hash((floe_view){zeros, chunk_bytes});
    for (size_t i = 0; i < count; i++) checksums[i] = checksum;
    return FLOE_OK;
}

static int big_setup(void **state) {
    big *b = *state = calloc(1, sizeof *b);
    require(b);
    b->disk = place_new(PLACE_LOCAL);
    assert_ok(floe_backend_put(b->disk.backend, "big", 0, floe_view_of(""), &test_error));
    char *path = floe_format("%s/big", floe_backend_location(b->disk.backend));
    require(path && !truncate(path, 256 << 20));
    free(path);
    b->f = faulty_new(b->disk.backend);
    return floe_budget_new(0, &b->budget, &test_error);
}

static int big_teardown(void **state) {
    big *b = *state;
    assert_int_equal(floe_budget_used(b->budget), 0);
    floe_budget_free(b->budget);
    faulty_free(b->f);
    place_free(&b->disk);
    free(b);
    return 0;
}

static floe_blob *big_open_first(const big *b, uint64_t length) {
    floe_blob_options options = {.size = sizeof options,
                                 .length = length,
                                 .budget = b->budget,
                                 .load_chunks = chunk_bytes ? load_zeros : NULL,
                                 .chunk_bytes = chunk_bytes};
    floe_blob *blob;
    assert_ok(floe_backend_open_blob(b->f->backend, "big", &options, &blob, &test_error));
    return blob;
}

static floe_blob *big_open(const big *b) { return big_open_first(b, 256 * MIB); }

static void skim(floe_blob *blob, uint64_t total, size_t step) {
    for (size_t got; total; total -= got) assert_ok(floe_blob_read(blob, scratch, step, &got, &test_error));
}

static void require_each_byte_once(const faulty *f) {
    for (size_t i = 1; i < f->calls; i++)
        assert_int_equal(f->log[i].offset, f->log[i - 1].offset + f->log[i - 1].length);
}

static void small_reads_in_order_take_few_requests(void **state) {
    big *b = *state;
    floe_blob *blob = big_open(b);
    skim(blob, 4 * MIB, 8192);
    require(faulty_bytes(b->f, CALL_READ, "") >= 24 * MIB);
    skim(blob, 124 * MIB, 8192);
    assert_in_range(b->f->calls, 1, 40);
    assert_in_range(b->f->reads_in_flight, 3, 8);
    assert_in_range(floe_budget_used(b->budget), 24 * MIB, 48 * MIB);
    skim(blob, 128 * MIB, 8192);
    require_each_byte_once(b->f);
    assert_int_equal(faulty_bytes(b->f, CALL_READ, ""), 256 * MIB);
    assert_int_equal(floe_budget_used(b->budget), 0);
    floe_blob_close(blob);
}

static void a_blob_of_128_mib_takes_few_requests_and_each_byte_once(void **state) {
    big *b = *state;
    floe_blob *blob = big_open_first(b, 128 * MIB);
    skim(blob, 128 * MIB, 8192);
    assert_int_equal(b->f->calls, chunk_bytes == MIB ? 25 : 28);
    require_each_byte_once(b->f);
    assert_int_equal(faulty_bytes(b->f, CALL_READ, ""), 128 * MIB);
    floe_blob_close(blob);
}

static void no_scattered_read_fetches_much(void **state) {
    big *b = *state;
    static const uint64_t lengths[] = {4 << 20, 256 << 20};
    for (size_t i = 0; i < FLOE_COUNT(lengths); i++) {
        floe_blob *blob = big_open_first(b, lengths[i]);
        for (uint64_t n = 0, seed = 1; n < 200; n++) {
            faulty_reset(b->f, 0, FAIL_ONCE);
            seek_to(blob, n == 0 ? 0 : n == 1 ? lengths[i] - 60000 : test_below(&seed, lengths[i] - 4096));
            skim(blob, 4096, 4096);
            require(b->f->calls <= 1 &&
                    faulty_bytes(b->f, CALL_READ, "") <= floe_max(64 * KIB, 2 * chunk_bytes));
        }
        floe_blob_close(blob);
    }
}

static void the_buffer_size_caps_what_a_handle_holds(void **state) {
    (void)state;
    static const uint64_t sizes[] = {FLOE_BLOB_NO_BUFFER, 10000, 100000, 1 << 20, 3000000};
    rig *r = rig_new(10 * MIB, CHUNKED, 0);
    r->chunk_bytes = 1000;
    for (size_t i = 0; i < FLOE_COUNT(sizes); i++) {
        floe_blob *blob;
        floe_blob_options options = rig_options(r);
        options.buffer_size = sizes[i];
        assert_ok(floe_backend_open_blob(r->f->backend, "pack", &options, &blob, &test_error));
        faulty_reset(r->f, 0, FAIL_ONCE);
        uint64_t most = 0;
        while (floe_blob_tell(blob) < r->size) {
            rig_read(r, blob, floe_min(7000, r->size - floe_blob_tell(blob)), 7000);
            most = floe_max(most, floe_budget_used(r->budget));
        }
        assert_in_range(most, sizes[i] / 2, sizes[i] == FLOE_BLOB_NO_BUFFER ? 0 : sizes[i]);
        assert_int_equal(rig_fetched(r), r->size);
        floe_blob_close(blob);
    }
    rig_free(r);
}

static void probes_are_one_request_each(void **state) {
    big *b = *state;
    floe_blob *blobs[1000];
    size_t count = chunk_bytes == MIB ? 300 : 1000; /* 300 MiB pass the budget */
    for (size_t i = 0; i < count; i++) blobs[i] = big_open(b);
    require(b->f->calls == 0 && floe_budget_used(b->budget) == 0);
    for (size_t i = 0; i < count; i++) skim(blobs[i], 64, 64);
    assert_int_equal(b->f->calls, count);
    assert_int_equal(faulty_bytes(b->f, CALL_READ, ""), count * floe_max(32 * KIB, chunk_bytes));
    assert_in_range(floe_budget_used(b->budget), 1, FLOE_DEFAULT_BUDGET);
    for (size_t i = 0; i < count; i++) floe_blob_close(blobs[i]);
}

static void a_seek_shrinks_the_window(void **state) {
    big *b = *state;
    floe_blob *blob = big_open(b);
    skim(blob, 2 * MIB, 8192);
    faulty_reset(b->f, 0, FAIL_ONCE);
    for (uint64_t i = 0, seed = 1; i < 200; i++) {
        seek_to(blob, 64 * MIB + test_below(&seed, 190 * MIB));
        skim(blob, 4096, 4096);
    }
    assert_in_range(b->f->calls, 190, 200);
    assert_in_range(faulty_bytes(b->f, CALL_READ, ""), 1,
                    200 * floe_max(16 * KIB, chunk_bytes + 16 * KIB * (chunk_bytes == MIB)));
    require(b->f->reads_in_flight == 0 && floe_budget_used(b->budget) == floe_max(16 * KIB, chunk_bytes));
    floe_blob_close(blob);
}

static floe_status note_peak(void *self, floe_view bytes, floe_error *err) {
    (void)bytes, (void)err;
    big *b = self;
    assert_in_range(floe_budget_used(b->budget), 1, 16 * MIB);
    require(b->f->calls >= 4);
    return FLOE_OK;
}

static void a_copy_reads_ahead_at_once_within_the_buffer_size(void **state) {
    big *b = *state;
    floe_blob *blob = big_open(b);
    floe_blob_set_buffer_size(blob, 16 * MIB);
    assert_ok(floe_blob_copy(blob, 7, 100 * MIB, (floe_sink){note_peak, b}, &test_error));
    require_each_byte_once(b->f);
    require(b->f->calls == 26 && faulty_bytes(b->f, CALL_READ, "") == 100 * MIB + chunk_bytes);
    assert_fails(floe_blob_copy(blob, 0, 100 * MIB, floe_sink_for_descriptor(-1), &test_error), FLOE_IO, "");
    require(b->f->reads_in_flight == 0 && floe_blob_tell(blob) == 0);
    floe_blob_close(blob);
}

static void requests_of_each_pattern(void **state) {
    (void)state;
    static const struct {
        uint64_t size, buffer, header;
        bool rewind;
        uint64_t step;
        size_t requests, checked_requests;
    } cases[] = {
        {0, FLOE_BLOB_DEFAULT_BUFFER, 0, false, 1, 0, 0},
        {60 << 10, FLOE_BLOB_DEFAULT_BUFFER, 64, true, 100, 1, 1},
        {60 << 10, FLOE_BLOB_DEFAULT_BUFFER, 60 << 10, true, 100, 1, 1},
        {8 << 20, FLOE_BLOB_DEFAULT_BUFFER, 0, false, 8 << 20, 1, 1},
        {3 << 20, FLOE_BLOB_DEFAULT_BUFFER, 64, false, 3 << 20, 2, 1},
        {3 << 20, FLOE_BLOB_DEFAULT_BUFFER, 64, true, 3 << 20, 2, 1},
        {3 << 20, FLOE_BLOB_DEFAULT_BUFFER, 200 << 10, true, 3 << 20, 2, 1},
        {20 << 20, FLOE_BLOB_DEFAULT_BUFFER, 0, false, 20 << 20, 10, 10},
        {100 << 10, 0, 0, false, 1024, 100, 1},
        {100 << 10, 4096, 0, false, 1024, 25, 1},
    };
    for (size_t n = 0; n < 2 * FLOE_COUNT(cases); n++) {
        size_t i = n / 2, checked = n % 2;
        rig *r = rig_new(cases[i].size, !checked ? UNCHECKED : cases[i].size > 8 * MIB ? CHUNKED : WHOLE, 0);
        floe_blob *blob = rig_open(r);
        floe_blob_set_buffer_size(blob, cases[i].buffer);
        rig_read(r, blob, cases[i].header, cases[i].header);
        if (cases[i].rewind) seek_to(blob, 0);
        rig_read(r, blob, r->size - floe_blob_tell(blob), cases[i].step);
        if (rig_requests(r) != (checked ? cases[i].checked_requests : cases[i].requests) ||
            rig_fetched(r) != r->size)
            test_fail("case %zu: %zu requests for %" PRIu64 " bytes", n, rig_requests(r), rig_fetched(r));
        if (r->size > 8 * MIB) require(r->f->most_reads_in_flight == 10 && floe_budget_used(r->budget) == 0);
        floe_blob_close(blob);
        rig_free(r);
    }
}

static void the_buffer_survives_ranges_near_seeks_and_a_new_size(void **state) {
    (void)state;
    rig *r = rig_new(MIB, UNCHECKED, 0);
    floe_blob *blob = rig_open(r);
    rig_read(r, blob, 10, 10);
    uint8_t a[5], b[5], c[5];
    assert_ok(floe_blob_read_range(blob, 1, 5, a, &test_error));
    require(rig_requests(r) == 2 && r->f->log[1].length == 5);
    floe_range ranges[] = {{500010, 5, b}, {7, 0, NULL}, {500000, 5, c}};
    assert_ok(floe_blob_read_ranges(blob, ranges, 3, NULL, &test_error));
    require(!memcmp(a, r->content + 1, 5) && !memcmp(b, r->content + 500010, 5) &&
            !memcmp(c, r->content + 500000, 5));
    require(rig_requests(r) == 3 && floe_blob_tell(blob) == 10);

    floe_blob_set_buffer_size(blob, 0);
    assert_ok(floe_blob_seek(blob, 0, FLOE_SEEK_END, &test_error));
    seek_to(blob, 5);
    rig_read(r, blob, 32 * KIB - 5, 1000);
    require(rig_requests(r) == 3 && floe_budget_used(r->budget) == 0);
    rig_read(r, blob, 30, 10);
    assert_int_equal(rig_requests(r), 6);
    floe_blob_set_buffer_size(blob, FLOE_BLOB_DEFAULT_BUFFER);
    rig_read(r, blob, MIB - floe_blob_tell(blob), 100);
    assert_in_range(rig_requests(r), 7, 10);
    floe_blob_close(blob);
    rig_free(r);
}

static void idle_handles_give_way(void **state) {
    (void)state;
    rig *r = rig_new(12 * MIB, UNCHECKED, 4 * MIB);
    floe_blob *idle[12], *busy = rig_open(r);
    for (size_t i = 0; i < FLOE_COUNT(idle); i++) {
        rig_read(r, idle[i] = rig_open(r), 512 * KIB, 8192);
        assert_in_range(floe_budget_used(r->budget), 1, 4 * MIB);
    }
    faulty_reset(r->f, 0, FAIL_ONCE);
    rig_read(r, busy, MIB, 8192);
    assert_in_range(rig_requests(r), 64, 128);
    r->now_us += FLOE_IDLE_US;
    faulty_reset(r->f, 0, FAIL_ONCE);
    rig_read(r, busy, 11 * MIB, 8192);
    assert_in_range(rig_requests(r), 1, 16);
    floe_blob_close(busy);
    for (size_t i = 0; i < FLOE_COUNT(idle); i++) {
        rig_read(r, idle[i], MIB, 50000);
        floe_blob_close(idle[i]);
    }
    rig_free(r);
}

static void *read_at_random(void *context) {
    rig *r = context;
    uint64_t seed = (uint64_t)(uintptr_t)&seed;
    uint8_t data[16384];
    floe_blob *blobs[3] = {rig_open(r), rig_open(r), rig_open(r)};
    bool right = true;
    for (int i = 0; i < 1500; i++) {
        floe_blob **blob = &blobs[test_below(&seed, 3)];
        if (floe_blob_tell(*blob) == r->size || !test_below(&seed, 50)) {
            floe_blob_close(*blob);
            *blob = rig_open(r);
        }
        size_t got, at = floe_blob_tell(*blob);
        right &= !floe_blob_read(*blob, data, sizeof data, &got, NULL) && !memcmp(data, r->content + at, got);
        r->now_us += FLOE_IDLE_US / 16;
    }
    for (int i = 0; i < 3; i++) floe_blob_close(blobs[i]);
    return right ? r : NULL;
}

static void threads_share_a_budget(void **state) {
    (void)state;
    rig *r = rig_new(600 * KIB, WHOLE, MIB);
    pthread_t threads[4];
    for (size_t i = 0; i < FLOE_COUNT(threads); i++)
        require(!pthread_create(&threads[i], NULL, read_at_random, r));
    for (size_t i = 0; i < FLOE_COUNT(threads); i++) {
        void *result;
        require(!pthread_join(threads[i], &result) && result);
    }
    rig_free(r);
}

static void parent_and_child_read_on(void **state) {
    (void)state;
    rig *r = rig_new(10 * MIB, CHUNKED, 0);
    floe_blob *blob = rig_open(r);
    rig_read(r, blob, MIB, 8192);
    require(r->f->reads_in_flight > 0);
    pid_t child = fork();
    bool right = !rig_try(r, blob, 9 * MIB, 8192) && !memcmp(r->out, r->content, r->size);
    floe_blob_close(blob);
    if (!child) _exit(!right);
    int status;
    require(right && waitpid(child, &status, 0) == child && status == 0);
    rig_free(r);
}

static void failed_allocations_are_reported_or_ridden_out(void **state) {
    (void)state;
    rig *r = rig_new(MIB + 100, CHUNKED, 0);
    floe_blob_options options = rig_options(r);
    bool armed = false;
    for (uint64_t nth = 1; !armed; nth++) {
        floe_blob *blob;
        floe_buf copy = {0};
        test_fail_allocation(nth);
        floe_status s = floe_backend_open_blob(r->f->backend, "pack", &options, &blob, &test_error);
        if (!s) s = rig_try(r, blob, r->size, 20000);
        if (!s) s = floe_blob_read_ranges(blob, &(floe_range){0, MIB, r->out}, 1, NULL, &test_error);
        if (!s) s = floe_blob_copy(blob, 0, r->size, floe_buf_sink(&copy), &test_error);
        armed = test_fail_allocation(0);
        require(s ? s == FLOE_NO_MEMORY
                  : !memcmp(r->out, r->content, r->size) && !memcmp(copy.data, r->content, r->size));
        floe_buf_release(&copy);
        floe_blob_close(blob);
        assert_int_equal(r->closes, nth);
    }
    rig_free(r);
}

int main(void) {
#define on_big(test) cmocka_unit_test_setup_teardown(test, big_setup, big_teardown)
    const struct CMUnitTest for_each_chunk_size[] = {
        on_big(small_reads_in_order_take_few_requests),
        on_big(a_blob_of_128_mib_takes_few_requests_and_each_byte_once),
        on_big(no_scattered_read_fetches_much),
        on_big(probes_are_one_request_each),
        on_big(a_seek_shrinks_the_window),
        on_big(a_copy_reads_ahead_at_once_within_the_buffer_size),
    };
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cursor_behaves_like_a_file),
        cmocka_unit_test(the_buffer_size_caps_what_a_handle_holds),
        cmocka_unit_test(requests_of_each_pattern),
        cmocka_unit_test(the_buffer_survives_ranges_near_seeks_and_a_new_size),
        cmocka_unit_test(idle_handles_give_way),
        cmocka_unit_test(threads_share_a_budget),
        cmocka_unit_test(parent_and_child_read_on),
        cmocka_unit_test(failed_allocations_are_reported_or_ridden_out),
    };
    static const uint64_t chunks[] = {0, 8 << 10, 1 << 20};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < FLOE_COUNT(chunks); i++) {
        chunk_bytes = chunks[i];
        failures += cmocka_run_group_tests(for_each_chunk_size, NULL, NULL);
    }
    return failures;
}
