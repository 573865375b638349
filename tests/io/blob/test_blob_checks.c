/* Blob handles under damage and faults: what is verified and when, and a model test against an array. */
#include "blob_rig.h"

static void damage_is_found_in_order_and_not_forgotten(void **state) {
    (void)state;
    static const struct {
        checking checks;
        uint64_t size, damaged, buffer, header, step;
        uint64_t stops_at; /* the cursor, after the read that fails */
    } cases[] = {
        {WHOLE, 1000, 999, FLOE_BLOB_DEFAULT_BUFFER, 0, 1, 0},
        {WHOLE, 1000, 0, 0, 0, 100, 900},
        {WHOLE, 1000, 3, 0, 64, 100, 900},
        {WHOLE, 100000, 3, 1000, 0, 100, 99000},
        {WHOLE, 2 << 20, 3, FLOE_BLOB_DEFAULT_BUFFER, 64, 2 << 20, 0},
        {WHOLE, 9 << 20, 3, FLOE_BLOB_DEFAULT_BUFFER, 0, 1 << 20, 8 << 20},
        {CHUNKED, 9 << 20, 3, FLOE_BLOB_DEFAULT_BUFFER, 64, 9 << 20, 0},
        {CHUNKED, 9 << 20, (6 << 20) - 1, FLOE_BLOB_DEFAULT_BUFFER, 0, 8192, 5 << 20},
        {CHUNKED, 9 << 20, 1 << 20, 0, 0, 1 << 19, 3 << 19},
        {CHUNKED, (9 << 20) + 1, 9 << 20, FLOE_BLOB_DEFAULT_BUFFER, 0, 1 << 20, 9 << 20},
    };
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig *r = rig_new(cases[i].size, cases[i].checks, 0);
        rig_store(r, cases[i].damaged);
        floe_blob *blob = rig_open(r);
        floe_blob_set_buffer_size(blob, cases[i].buffer);
        assert_ok(rig_try(r, blob, cases[i].header, 64));
        assert_int_equal(r->loads, 0);
        seek_to(blob, 0);
        assert_fails(rig_try(r, blob, r->size, cases[i].step), FLOE_CORRUPT, "'clip.mp4' is damaged");
        if (floe_blob_tell(blob) != cases[i].stops_at)
            test_fail("case %zu stops at %" PRIu64, i, floe_blob_tell(blob));
        assert_fails(rig_try(r, blob, 1, 1), FLOE_CORRUPT, "of 'pack'");
        require(r->loads == (r->checks == CHUNKED) && floe_budget_used(r->budget) == 0);
        floe_blob_close(blob);
        rig_free(r);
    }
}

typedef enum { BY_CURSOR, BY_RANGE, BY_RANGES, BY_COPY, WAYS } way;

/* Sets `*passed` to how many bytes of `r->out` the caller may use. */
static floe_status read_by(way by, rig *r, floe_blob *blob, uint64_t offset, size_t length, size_t *passed) {
    floe_buf sunk = {.data = r->out, .cap = r->size + 1};
    floe_status s = FLOE_OK;
    if (by == BY_CURSOR) {
        seek_to(blob, offset);
        return floe_blob_read(blob, r->out, length, passed, &test_error);
    }
    if (by == BY_RANGE) s = floe_blob_read_range(blob, offset, length, r->out, &test_error);
    if (by == BY_RANGES)
        s = floe_blob_read_ranges(blob, &(floe_range){offset, length, r->out}, 1, NULL, &test_error);
    if (by == BY_COPY) s = floe_blob_copy(blob, offset, length, floe_buf_sink(&sunk), &test_error);
    *passed = by == BY_COPY ? sunk.len : s ? 0 : length;
    return s;
}

static void whole_units_are_fetched_again_once(void **state) {
    (void)state;
    static const struct {
        checking checks;
        uint64_t size, offset, length, good_before;
    } cases[] = {{WHOLE, 5000, 0, 5000, 0},
                 {WHOLE, 3 << 20, 0, 3 << 20, 0},
                 {CHUNKED, 9 << 20, 100, 3 << 20, (1 << 20) - 100}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig *r = rig_new(cases[i].size, cases[i].checks, 0);
        uint64_t offset = cases[i].offset, length = cases[i].length;
        size_t passed;
        for (way by = 0; by < WAYS; by++) {
            floe_blob *blob = rig_open(r);
            faulty_reset(r->f, 1, FAIL_FLIP);
            assert_ok(read_by(by, r, blob, offset, length, &passed));
            require(passed == length && !memcmp(r->out, r->content + offset, length));
            require(r->f->calls == 2 && r->f->log[0].flags == 0 && r->f->log[1].flags == FLOE_READ_COLD);
            floe_blob_close(blob);
        }
        rig_store(r, offset + length / 2);
        for (way by = 0; by < WAYS; by++) {
            floe_blob *blob = rig_open(r);
            floe_blob_set_buffer_size(blob, 0);
            faulty_reset(r->f, 0, FAIL_ONCE);
            assert_fails(read_by(by, r, blob, offset, length, &passed), FLOE_CORRUPT, "checksum");
            require(r->f->calls == 2 && passed == (by == BY_COPY ? cases[i].good_before : 0));
            floe_blob_close(blob);
        }
        rig_free(r);
    }
}

static void a_second_fetch_helps_only_if_nothing_bad_has_passed(void **state) {
    (void)state;
    rig *r = rig_new(1000, WHOLE, 0);
    for (size_t flipped = 1; flipped <= 4; flipped++) {
        floe_blob *blob = rig_open(r);
        floe_blob_set_buffer_size(blob, 0);
        faulty_reset(r->f, flipped, FAIL_FLIP);
        if (flipped == 4)
            rig_read(r, blob, 1000, 250);
        else
            assert_fails(rig_try(r, blob, 1000, 250), FLOE_CORRUPT, "checksum");
        floe_blob_close(blob);
    }
    rig_free(r);
}

static void a_long_blob_without_chunks_is_checked_at_its_end(void **state) {
    (void)state;
    rig *r = rig_new(9 * MIB, WHOLE, 0);
    floe_blob *blob = rig_open(r);
    size_t passed;
    faulty_reset(r->f, 2, FAIL_FLIP);
    rig_read(r, blob, r->size, r->size);
    faulty_reset(r->f, 2, FAIL_FLIP);
    assert_fails(read_by(BY_COPY, r, blob, 0, r->size, &passed), FLOE_CORRUPT, "checksum");
    assert_int_equal(passed, 8 * MIB);
    floe_blob_close(blob);
    rig_free(r);
}

static void chunk_checksums_are_asked_for_until_they_come(void **state) {
    (void)state;
    rig *r = rig_new(9 * MIB, CHUNKED, 0);
    floe_blob *blob = rig_open(r);
    r->refuse_load = true;
    assert_ok(floe_blob_read_range(blob, 1, MIB, r->out, &test_error));
    assert_fails(rig_try(r, blob, r->size, r->size), FLOE_IO, "no checksums today");
    require(r->loads == 1 && rig_requests(r) == 6 && floe_backend_io_stats(r->memory).bytes_read == MIB);
    r->refuse_load = false;
    rig_read(r, blob, r->size, 100000);
    assert_int_equal(r->loads, 2);
    floe_blob_close(blob);
    rig_free(r);
}

static void bytes_fetched_after_a_loss_are_still_checked(void **state) {
    (void)state;
    rig *r = rig_new(50000, WHOLE, 80000);
    floe_blob *idle = rig_open(r), *rival = rig_open(r);
    rig_read(r, idle, 100, 100);
    r->now_us += FLOE_IDLE_US;
    rig_read(r, rival, 100, 100);
    rig_store(r, 40000);
    assert_fails(rig_try(r, idle, r->size - 100, 1000), FLOE_CORRUPT, "checksum");
    floe_blob_close(idle);
    floe_blob_close(rival);
    rig_free(r);
}

/* Any size from 1 to `most`, small ones as likely as large. */
static uint64_t any_size(uint64_t *random, uint64_t most) {
    return 1 + test_below(random, floe_min(most, (uint64_t)2 << test_below(random, 24)));
}

static void arm_at_random(rig *r, uint64_t *random, bool flips) {
    if (!test_below(random, 4))
        faulty_reset(r->f, 1 + test_below(random, 4),
                     (fault_kind[]){FAIL_ONCE, FAIL_LOST_REPLY, FAIL_FLIP}[test_below(random, 2 + flips)]);
    if (!test_below(random, 8)) r->now_us += FLOE_IDLE_US;
}

static void resize_at_random(floe_blob *blob, uint64_t *random) {
    uint64_t pick = test_below(random, 30);
    if (pick < 4)
        floe_blob_set_buffer_size(blob, pick == 0   ? 0
                                        : pick == 1 ? FLOE_BLOB_DEFAULT_BUFFER
                                                    : any_size(random, 8 * MIB));
}

static void wander(rig *r, uint64_t *random, uint64_t seed) {
    floe_blob *blobs[3] = {rig_open(r), rig_open(r), rig_open(r)};
    for (int i = 0; i < 150; i++) {
        floe_blob *blob = blobs[test_below(random, 3)];
        uint64_t cursor = floe_blob_tell(blob), offset = cursor, pick = test_below(random, 16);
        way by = pick < WAYS ? (way)pick : BY_CURSOR;
        if (pick <= WAYS || offset == r->size) offset = test_below(random, r->size);
        if (pick == 5) offset -= floe_min(offset, any_size(random, MIB));
        if (pick == 6) offset += any_size(random, r->size - offset) - 1;
        size_t length = any_size(random, floe_min(r->size - offset, 2 * MIB)), passed;
        resize_at_random(blob, random);
        arm_at_random(r, random, false);
        floe_status s = read_by(by, r, blob, offset, length, &passed);
        if ((s ? s != FLOE_IO || !r->f->fired : passed != length) ||
            memcmp(r->out, r->content + offset, passed) ||
            floe_blob_tell(blob) != (by == BY_CURSOR ? offset + passed : cursor))
            test_fail("seed %" PRIu64 ", step %d: status %d", seed, i, s);
    }
    for (int i = 0; i < 3; i++) floe_blob_close(blobs[i]);
}

/* Whatever goes wrong on the way, a reader that reaches the end has the right bytes. */
static void read_through(rig *r, uint64_t *random, uint64_t seed) {
    floe_blob *blob = rig_open(r), *rival = rig_open(r);
    floe_status s = FLOE_OK;
    while (floe_blob_tell(blob) < r->size && s != FLOE_CORRUPT) {
        uint64_t length = any_size(random, r->size - floe_blob_tell(blob));
        resize_at_random(blob, random);
        arm_at_random(r, random, true);
        s = rig_try(r, blob, length, length);
        size_t got;
        seek_to(rival, test_below(random, r->size));
        floe_blob_read(rival, (uint8_t[4096]){0}, 4096, &got, NULL);
    }
    if (!s && memcmp(r->out, r->content, r->size)) test_fail("seed %" PRIu64 ": a flipped bit passed", seed);
    floe_blob_close(blob);
    floe_blob_close(rival);
}

static void a_handle_agrees_with_an_array(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        uint64_t random = seed, size = seed % 20 ? any_size(&random, 3 * MIB) : 9 * MIB + seed;
        if (seed % 2) size += MIB;
        rig *r = rig_new(size, (checking)(seed % 3), seed % 5 ? any_size(&random, 16 * MIB) : 0);
        wander(r, &random, seed);
        for (int i = 0; i < 8 && r->checks != UNCHECKED; i++) read_through(r, &random, seed);
        rig_free(r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damage_is_found_in_order_and_not_forgotten),
        cmocka_unit_test(whole_units_are_fetched_again_once),
        cmocka_unit_test(a_second_fetch_helps_only_if_nothing_bad_has_passed),
        cmocka_unit_test(a_long_blob_without_chunks_is_checked_at_its_end),
        cmocka_unit_test(chunk_checksums_are_asked_for_until_they_come),
        cmocka_unit_test(bytes_fetched_after_a_loss_are_still_checked),
        cmocka_unit_test(a_handle_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
