/* Blob handles under damage and faults: what is checked and at what cost, and a model test against an array.
 */
#include "blob_rig.h"
#include "io/blob/origin.h"
#include "support/allocations.h"

/* The unit that holds `position`. */
static uint64_t unit_start(const rig *r, uint64_t position) {
    return r->checks >= CHUNKED ? position - position % r->chunk_bytes : 0;
}

static uint64_t unit_end(const rig *r, uint64_t position) {
    return r->checks >= CHUNKED ? floe_min(unit_start(r, position) + r->chunk_bytes, r->size) : r->size;
}

static void no_byte_of_a_damaged_unit_passes_the_cursor(void **state) {
    (void)state;
    static const struct {
        checking checks;
        uint64_t chunk, size, damaged, step;
    } cases[] = {{WHOLE, 0, 1000, 999, 1},
                 {WHOLE, 0, 100000, 99999, 100},
                 {WHOLE, 0, 2 << 20, 1 << 20, 64},
                 {WHOLE, 1 << 20, 9 << 20, 8 << 20, 1 << 20},
                 {CHUNKED, 1 << 20, 5 << 20, (4 << 20) - 1, 8192},
                 {CHUNKED, 1 << 20, (2 << 20) + 1, 2 << 20, 1 << 19},
                 {CHUNKED, 8192, 1 << 20, 700000, 512},
                 {CHUNKED, 1000, 100000, 54321, 1},
                 {IN_PIECES, 8192, 50000, 30000, 512},
                 {IN_PIECES, 8192, 1 << 20, 700000, 512},
                 {PACKED, 65536, 1 << 20, 700000, 512}};
    static const uint64_t buffers[] = {0, 1000, 100000, FLOE_BLOB_DEFAULT_BUFFER};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig *r = rig_new(cases[i].size, cases[i].checks, 0);
        r->chunk_bytes = cases[i].chunk;
        rig_store(r, cases[i].damaged);
        for (size_t b = 0; b < FLOE_COUNT(buffers); b++) {
            floe_blob *blob = rig_open(r);
            floe_blob_set_buffer_size(blob, buffers[b]);
            assert_fails(rig_try(r, blob, r->size, cases[i].step), FLOE_CORRUPT, "'clip.mp4' is damaged");
            if (floe_blob_tell(blob) != unit_start(r, cases[i].damaged))
                test_fail("case %zu stops at %" PRIu64, i, floe_blob_tell(blob));
            assert_fails(rig_try(r, blob, 1, 1), FLOE_CORRUPT, "of 'pack'");
            require(floe_budget_used(r->budget) == 0);
            seek_to(blob, unit_end(r, cases[i].damaged));
            rig_read(r, blob, r->size - floe_blob_tell(blob), 5000);
            floe_blob_close(blob);
        }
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

static void a_unit_is_fetched_again_once(void **state) {
    (void)state;
    static const struct {
        checking checks;
        uint64_t size, offset, length, good_before;
    } cases[] = {{WHOLE, 5000, 0, 5000, 0},
                 {WHOLE, 5000, 4000, 10, 0},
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

static void small_reads_in_one_unit_fetch_it_once(void **state) {
    (void)state;
    static const uint64_t chunks[] = {1000, 8192, 1 << 20, 0};
    for (size_t i = 0; i < FLOE_COUNT(chunks); i++) {
        rig *r = rig_new(3 * MIB, chunks[i] ? CHUNKED : WHOLE, 0);
        r->chunk_bytes = chunks[i];
        uint64_t start = unit_start(r, 2 * MIB), end = unit_end(r, 2 * MIB), seed = 1;
        for (way by = 0; by < WAYS; by++) {
            floe_blob *blob = rig_open(r);
            floe_blob_set_buffer_size(blob, 0);
            faulty_reset(r->f, 0, FAIL_ONCE);
            for (int n = 0; n < 50; n++) {
                size_t passed, offset = n % 10 ? start + test_below(&seed, end - start - 10) : end - 10;
                assert_ok(read_by(by, r, blob, offset, 10, &passed));
                require(passed == 10 && !memcmp(r->out, r->content + offset, 10));
            }
            require(rig_requests(r) == 1 && rig_fetched(r) == end - start);
            assert_int_equal(floe_budget_used(r->budget), end - start);
            floe_blob_close(blob);
        }
        rig_free(r);
    }
}

static void ranges_share_their_units(void **state) {
    (void)state;
    rig *r = rig_new(20 * MIB, CHUNKED, 0);
    floe_blob *blob = rig_open(r);
    floe_range ranges[] = {{MIB + 500, 10, NULL}, {5, 10, NULL},        {MIB - 5, 10, NULL},
                           {0, 0, NULL},          {4 * MIB, MIB, NULL}, {7 * MIB + 1, 10 * MIB, NULL},
                           {7 * MIB, 1, NULL}};
    for (size_t i = 0; i < FLOE_COUNT(ranges); i++) ranges[i].data = r->out + ranges[i].offset;
    assert_ok(floe_blob_read_ranges(blob, ranges, FLOE_COUNT(ranges), NULL, &test_error));
    for (size_t i = 0; i < FLOE_COUNT(ranges); i++)
        require(!memcmp(ranges[i].data, r->content + ranges[i].offset, ranges[i].length));
    assert_int_equal(rig_fetched(r), (2 + 1 + 11) * MIB);
    static const uint64_t damaged[] = {100, 2 * MIB - 1, 4 * MIB, 7 * MIB + 9, 12 * MIB, 18 * MIB - 1};
    for (size_t i = 0; i < FLOE_COUNT(damaged); i++) {
        rig_store(r, damaged[i]);
        assert_fails(floe_blob_read_ranges(blob, ranges, FLOE_COUNT(ranges), NULL, &test_error), FLOE_CORRUPT,
                     "checksum");
    }
    floe_blob_close(blob);
    rig_free(r);
}

static void a_spent_budget_keeps_a_part_of_each_unit(void **state) {
    (void)state;
    rig *r = rig_new(MIB, WHOLE, 2 * MIB);
    floe_blob *blobs[8];
    for (size_t i = 0; i < FLOE_COUNT(blobs); i++) {
        rig_read(r, blobs[i] = rig_open(r), 64, 64);
        assert_in_range(floe_budget_used(r->budget), MIB, 2 * MIB);
    }
    faulty_reset(r->f, 0, FAIL_ONCE);
    rig_read(r, blobs[7], MIB - 64, 1000);
    assert_in_range(rig_requests(r), 16, 22); /* each serves 48 KiB or more */
    for (size_t i = 0; i < FLOE_COUNT(blobs); i++) floe_blob_close(blobs[i]);
    rig_free(r);
}

static void a_long_blob_without_chunks_is_read_through_first(void **state) {
    (void)state;
    rig *r = rig_new(9 * MIB, WHOLE, 4 * MIB);
    floe_blob *blob = rig_open(r);
    size_t passed;
    rig_read(r, blob, 10, 10);
    assert_int_equal(rig_fetched(r), r->size + MIB);
    faulty_reset(r->f, 0, FAIL_ONCE);
    assert_ok(read_by(BY_RANGE, r, blob, 5 * MIB, 10, &passed));
    assert_int_equal(rig_fetched(r), MIB);
    rig_store(r, 8 * MIB);
    assert_fails(read_by(BY_RANGE, r, blob, 8 * MIB + 5, 10, &passed), FLOE_CORRUPT, "checksum");
    floe_blob_close(blob);

    blob = rig_open(r);
    assert_fails(read_by(BY_COPY, r, blob, 0, r->size, &passed), FLOE_CORRUPT, "checksum");
    assert_int_equal(passed, 0);
    rig_store(r, UINT64_MAX);
    faulty_reset(r->f, 2, FAIL_FLIP);
    rig_read(r, blob, 10, 10);
    require(r->f->fired);
    floe_blob_close(blob);
    rig_free(r);
}

static void chunk_checksums_are_asked_for_until_they_come(void **state) {
    (void)state;
    rig *r = rig_new(9 * MIB, CHUNKED, 0);
    floe_blob *blob = rig_open(r);
    r->refuse_load = true;
    assert_fails(floe_blob_read_range(blob, 1, 1, r->out, &test_error), FLOE_IO, "no checksums today");
    assert_fails(rig_try(r, blob, r->size, r->size), FLOE_IO, "no checksums today");
    require(r->loads == 2 && rig_requests(r) == 6 && floe_backend_io_stats(r->memory).bytes_read == 0);
    r->refuse_load = false;
    rig_read(r, blob, r->size, 100000);
    assert_int_equal(r->loads, 3);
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

static size_t checksum_requests(const rig *r) {
    size_t count = 0;
    for (size_t i = 0; i < r->f->calls; i++) count += !!(r->f->log[i].flags & FLOE_READ_METADATA);
    return count;
}

static void block_checksums_come_beside_the_bytes(void **state) {
    (void)state;
    rig *r = rig_new(24 * MIB, IN_PIECES, 0);
    size_t passed;
    for (way by = 0; by < WAYS; by++) {
        floe_blob *blob = rig_open(r);
        faulty_reset(r->f, 0, FAIL_ONCE);
        assert_ok(read_by(by, r, blob, 9 * MIB + 100, 4096, &passed));
        require(rig_requests(r) == 2 && checksum_requests(r) == 1 && r->f->most_reads_in_flight == 2);
        assert_int_equal(rig_fetched(r), (by == BY_CURSOR ? 16 * KIB : 8 * KIB) + 8 * KIB);
        assert_ok(read_by(by, r, blob, 15 * MIB, 4096, &passed));
        require(rig_requests(r) == 3 && checksum_requests(r) == 1);
        floe_blob_close(blob);
    }

    /* A request for a whole piece brings them along, and one for the whole blob needs none. */
    r->piece_bytes = MIB;
    rig_store(r, UINT64_MAX);
    floe_blob *blob = rig_open(r);
    faulty_reset(r->f, 0, FAIL_ONCE);
    assert_ok(read_by(BY_COPY, r, blob, 0, r->size, &passed));
    require(rig_requests(r) == 24 && !checksum_requests(r));
    floe_blob_close(blob);
    rig_free(r);
    r = rig_new(MIB, IN_PIECES, 0);
    for (way by = 0; by < WAYS; by++) {
        blob = rig_open(r);
        faulty_reset(r->f, 0, FAIL_ONCE);
        assert_ok(read_by(by, r, blob, 0, r->size, &passed));
        require(rig_requests(r) == 1 && rig_fetched(r) == r->size);
        floe_blob_close(blob);
    }
    rig_free(r);
}

static void ranges_in_many_pieces_take_few_round_trips_and_little_memory(void **state) {
    (void)state;
    enum { PIECES = 400 };
    rig *r = rig_new(PIECES * 16 * KIB, IN_PIECES, 0);
    floe_range ranges[PIECES];
    r->chunk_bytes = 16; /* so a piece has as many checksums as a real one */
    r->piece_bytes = 16 * KIB;
    rig_store(r, UINT64_MAX);
    for (size_t i = 0; i < PIECES; i++) ranges[i] = (floe_range){i * r->piece_bytes, 10, r->out + 10 * i};
    floe_blob *blob = rig_open(r);
    floe_plan_options apart = {.size = sizeof apart, .merge_gap = FLOE_NO_GAP};
    assert_ok(floe_blob_read_ranges(blob, ranges, PIECES, &apart, &test_error));
    require(checksum_requests(r) == PIECES && r->f->most_reads_in_flight >= 250);
    uint64_t held = test_heap_bytes();
    floe_blob_close(blob);
    require(held - test_heap_bytes() < 400 * KIB); /* a sanitizer rounds sizes up */
    rig_free(r);
}

static void matching_fetches_only_checksums_and_odd_ends(void **state) {
    (void)state;
    for (checking checks = CHUNKED; checks <= PACKED; checks++) {
        rig *r = rig_new(2 * MIB + 5, checks, 0);
        floe_blob *blob = rig_open(r);
        bool same;
        assert_ok(floe_blob_matches(blob, 0, (floe_view){r->content, MIB}, &same, &test_error));
        require(same);
        assert_ok(floe_blob_matches(blob, MIB, (floe_view){r->content + MIB, MIB + 5}, &same, &test_error));
        require(same && rig_requests(r) == checksum_requests(r) && rig_requests(r) <= 1);
        assert_ok(floe_blob_matches(blob, MIB, (floe_view){r->content + MIB, MIB + 6}, &same, &test_error));
        require(!same);
        for (uint64_t offset = 0; offset < 2; offset++)
            for (int flips = 0; flips < 2; flips++) {
                r->content[100] ^= 1;
                assert_ok(floe_blob_matches(blob, offset, (floe_view){r->content + offset, MIB}, &same,
                                            &test_error));
                require(same == flips);
            }
        floe_blob_close(blob);
        rig_free(r);
    }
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

/* An earlier flip may lie in what was read ahead. If the second try is flipped too, that looks like damage.
 */
static bool second_try_was_hit(const rig *r) {
    return r->f->fired && r->f->log[r->f->fail_at - 1].flags & FLOE_READ_COLD;
}

/* Any read gives the right bytes, unless a request fails or it touches the unit that holds `damaged`. */
static void wander(rig *r, uint64_t damaged, uint64_t *random, uint64_t seed) {
    rig_store(r, damaged);
    floe_blob *blobs[3] = {rig_open(r), rig_open(r), rig_open(r)};
    for (int i = 0; i < 150; i++) {
        floe_blob *blob = blobs[test_below(random, 3)];
        uint64_t cursor = floe_blob_tell(blob), offset = cursor, pick = test_below(random, 16);
        way by = pick < WAYS ? (way)pick : BY_CURSOR;
        if (pick <= WAYS || offset == r->size) offset = test_below(random, r->size);
        if (pick == 5) offset -= floe_min(offset, any_size(random, MIB));
        if (pick == 6) offset += any_size(random, r->size - offset) - 1;
        size_t length = any_size(random, floe_min(r->size - offset, 2 * MIB)), passed;
        if (r->size > 8 * MIB && !test_below(random, 12)) length = r->size - (offset %= 100000) - i;
        resize_at_random(blob, random);
        arm_at_random(r, random, r->checks != UNCHECKED);
        bool doomed =
            damaged < r->size && offset < unit_end(r, damaged) && offset + length > unit_start(r, damaged);
        floe_status s = read_by(by, r, blob, offset, length, &passed);
        doomed |= s && second_try_was_hit(r);
        bool expected = s == FLOE_IO ? r->f->fired : doomed ? s == FLOE_CORRUPT : !s && passed == length;
        if (!expected || memcmp(r->out, r->content + offset, passed) ||
            floe_blob_tell(blob) != (by == BY_CURSOR ? offset + passed : cursor))
            test_fail("seed %" PRIu64 ", step %d: status %d, %s", seed, i, s, test_error.message);
    }
    for (int i = 0; i < 3; i++) floe_blob_close(blobs[i]);
}

/* A flipped bit on the way costs a second request, and the reader never sees it. */
static void read_through(rig *r, uint64_t *random, uint64_t seed) {
    floe_blob *blob = rig_open(r), *rival = rig_open(r);
    while (floe_blob_tell(blob) < r->size) {
        uint64_t length = any_size(random, r->size - floe_blob_tell(blob));
        resize_at_random(blob, random);
        arm_at_random(r, random, true);
        if (rig_try(r, blob, length, length) == FLOE_CORRUPT) test_fail("seed %" PRIu64 ": not mended", seed);
        size_t got;
        seek_to(rival, test_below(random, r->size));
        floe_blob_read(rival, (uint8_t[4096]){0}, 4096, &got, NULL);
    }
    if (memcmp(r->out, r->content, r->size)) test_fail("seed %" PRIu64 ": a flipped bit passed", seed);
    floe_blob_close(blob);
    floe_blob_close(rival);
}

static void a_handle_agrees_with_an_array(void **state) {
    (void)state;
    static const uint64_t chunks[] = {777, 8192, 65536, 300001, 1 << 20, 3 << 20, 9 << 20};
    for (uint64_t seed = 1; seed <= 60; seed++) {
        uint64_t random = seed, size = seed % 20 ? any_size(&random, 3 * MIB) : 9 * MIB + seed;
        if (seed % 2) size += MIB;
        checking checks = seed % 3 ? CHUNKED : seed % 9 ? WHOLE : UNCHECKED;
        if (checks == CHUNKED) checks = (checking[]){CHUNKED, IN_PIECES, IN_PIECES, PACKED}[seed / 3 % 4];
        rig *r = rig_new(size, checks, seed % 5 ? any_size(&random, 16 * MIB) : 0);
        if (checks >= CHUNKED) r->chunk_bytes = chunks[seed % (checks == IN_PIECES ? 2 : FLOE_COUNT(chunks))];
        r->piece_bytes = r->chunk_bytes * any_size(&random, 2000);
        wander(r, UINT64_MAX, &random, seed);
        for (int i = 0; i < 2 && checks != UNCHECKED; i++) read_through(r, &random, seed);
        if (checks >= CHUNKED) wander(r, test_below(&random, size), &random, seed);
        rig_free(r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_byte_of_a_damaged_unit_passes_the_cursor),
        cmocka_unit_test(a_unit_is_fetched_again_once),
        cmocka_unit_test(small_reads_in_one_unit_fetch_it_once),
        cmocka_unit_test(ranges_share_their_units),
        cmocka_unit_test(a_spent_budget_keeps_a_part_of_each_unit),
        cmocka_unit_test(a_long_blob_without_chunks_is_read_through_first),
        cmocka_unit_test(chunk_checksums_are_asked_for_until_they_come),
        cmocka_unit_test(bytes_fetched_after_a_loss_are_still_checked),
        cmocka_unit_test(block_checksums_come_beside_the_bytes),
        cmocka_unit_test(ranges_in_many_pieces_take_few_round_trips_and_little_memory),
        cmocka_unit_test(matching_fetches_only_checksums_and_odd_ends),
        cmocka_unit_test(a_handle_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
