/* Bitmaps against a sorted array, and damaged ones. */
#include "dv_rig.h"
#include "support/allocations.h"
#include "util/crc32.h"

typedef struct {
    int64_t positions[MOST_RANDOM_POSITIONS];
    size_t count;
} model;

static size_t rank_in(const model *m, int64_t position) {
    size_t low = 0, high = m->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (m->positions[middle] < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void check_mask(const floe_bitmap *bitmap, const model *m, int64_t first, size_t rows) {
    size_t length = (rows + 7) / 8, kept = 0, next = rank_in(m, first);
    uint8_t *got = malloc(length + 1), *wanted = calloc(length + 1, 1);
    require(got && wanted);
    memset(got, 0x5a, length + 1);
    wanted[length] = 0x5a;
    for (size_t row = 0; row < rows; row++) {
        bool deleted = next < m->count && m->positions[next] == first + (int64_t)row;
        next += deleted;
        kept += !deleted;
        wanted[row / 8] |= (uint8_t)(!deleted << row % 8);
    }
    assert_int_equal(floe_bitmap_keep_mask(bitmap, (uint64_t)first, rows, got), kept);
    require(!memcmp(got, wanted, length + 1));
    free(got);
    free(wanted);
}

static void check_queries(const floe_bitmap *bitmap, const model *m, uint64_t *seed) {
    assert_holds(bitmap, m->positions, m->count);
    assert_int_equal(floe_bitmap_maximum(bitmap), m->positions[m->count - 1]);
    for (int probe = 0; probe < 100; probe++) {
        int64_t near = m->positions[test_below(seed, m->count)], reach = probe % 2 ? 3 : 100000;
        int64_t at = llabs(near - reach + (int64_t)test_below(seed, 2 * (uint64_t)reach)), listed[5];
        size_t rank = rank_in(m, at), count = (size_t)floe_min(5, m->count - rank);
        bool set = count && m->positions[rank] == at;
        require(floe_bitmap_contains(bitmap, at) == set);
        assert_int_equal(floe_bitmap_rank(bitmap, at), rank);
        if (!set) assert_int_equal(floe_bitmap_nth_unset(bitmap, at - (int64_t)rank), at);
        assert_int_equal(floe_bitmap_list(bitmap, (uint64_t)at, listed, 5), count);
        require(!memcmp(listed, m->positions + rank, count * sizeof *listed));
        check_mask(bitmap, m, at, (size_t)test_below(seed, probe % 20 ? 1500 : 200000));
    }
}

static floe_bitmap *stored_and_parsed(floe_bitmap *bitmap, floe_bitmap_format format) {
    floe_buf bytes = bytes_of(bitmap, format);
    floe_bitmap_free(bitmap);
    assert_ok(floe_bitmap_parse(floe_buf_view(&bytes), format, "b", 0, &bitmap, &test_error));
    floe_buf_release(&bytes);
    return bitmap;
}

static void agrees_with_a_sorted_array(void **state) {
    (void)state;
    static model m, mixed;
    for (uint64_t round = 1; round <= 80; round++) {
        uint64_t seed = round;
        print_message("seed %" PRIu64 "\n", seed);
        m.count = random_positions(&seed, m.positions);
        mixed = m;
        if (round % 2) shuffle(&seed, mixed.positions, m.count, sizeof *m.positions);

        /* Three overlapping shares: stored ones hold runs, which a union and single adds must cope with. */
        size_t cut = (size_t)test_below(&seed, m.count), singles = cut + (m.count - cut) / 2;
        floe_bitmap *first = stored_and_parsed(bitmap_of(mixed.positions, cut), FLOE_BITMAP_PORTABLE), *all;
        floe_bitmap *second = bitmap_of(mixed.positions + cut / 2, singles - cut / 2);
        if (round % 3) second = stored_and_parsed(second, FLOE_BITMAP_DV_BLOB);
        assert_ok(floe_bitmap_copy(first, &all, &test_error));
        assert_ok(floe_bitmap_union(all, second, &test_error));
        assert_ok(floe_bitmap_union(all, all, &test_error));
        for (size_t i = singles; i < m.count; i++)
            assert_ok(floe_bitmap_add(all, mixed.positions[i], &test_error));
        assert_int_equal(floe_bitmap_cardinality(first), cut);
        floe_bitmap_free(first);
        floe_bitmap_free(second);

        check_queries(all, &m, &seed);
        all = stored_and_parsed(all, FLOE_BITMAP_DV_BLOB);
        check_queries(all, &m, &seed);
        floe_bitmap_free(all);
    }
}

static void the_ends_of_the_range_work(void **state) {
    (void)state;
    uint8_t mask[2];
    int64_t listed;
    floe_bitmap *bitmap = stored_and_parsed(bitmap_of(POSITIONS(INT64_MAX, 0)), FLOE_BITMAP_DV_BLOB);
    assert_fails(floe_bitmap_add(bitmap, -1, &test_error), FLOE_INVALID, "position -1");
    assert_fails(floe_bitmap_add_many(bitmap, POSITIONS(5, INT64_MIN), &test_error), FLOE_INVALID,
                 "position");
    assert_holds(bitmap, POSITIONS(0, INT64_MAX));
    require(!floe_bitmap_contains(bitmap, -1) && !floe_bitmap_contains(bitmap, INT64_MIN));
    require(floe_bitmap_rank(bitmap, INT64_MAX) == 1 && floe_bitmap_rank(bitmap, INT64_MIN) == 0);
    require(floe_bitmap_nth_unset(bitmap, INT64_MAX - 2) == INT64_MAX - 1);
    require(floe_bitmap_nth_unset(bitmap, INT64_MAX - 1) == -1 && floe_bitmap_nth_unset(bitmap, -1) == -1);
    require(!floe_bitmap_list(bitmap, (uint64_t)INT64_MAX + 1, &listed, 1));
    require(floe_bitmap_keep_mask(bitmap, INT64_MAX - 1, 3, mask) == 2 && mask[0] == 5);
    require(floe_bitmap_keep_mask(bitmap, UINT64_MAX, 3, mask) == 3 && mask[0] == 7);
    floe_bitmap_free(bitmap);

    assert_holds(NULL, NULL, 0);
    require(floe_bitmap_maximum(NULL) == -1 && !floe_bitmap_contains(NULL, 0) && !floe_bitmap_rank(NULL, 9));
    require(floe_bitmap_nth_unset(NULL, 9) == 9);
    require(floe_bitmap_keep_mask(NULL, 0, 9, mask) == 9 && mask[0] == 0xff && mask[1] == 1);
}

/* Stored bitmaps as 16-bit words. */
#define WORDS(...) (const uint16_t[]){__VA_ARGS__}, FLOE_COUNT(((const uint16_t[]){__VA_ARGS__}))
#define ONE_PART 1, 0, 0, 0, 0, 0
#define PLAIN(containers) 12346, 0, containers, 0
/* The flags that mark run containers take one byte, so parse_words drops the upper half of this word. */
enum { RUN_FLAGS = 0xaa01 };
#define RUNS 12347, 0, RUN_FLAGS

static floe_status parse_words(const uint16_t *words, size_t count, floe_bitmap **out) {
    floe_buf bytes = {0};
    for (size_t i = 0; i < count; i++) floe_buf_le(&bytes, words[i], words[i] == RUN_FLAGS ? 1 : 2);
    floe_status s =
        floe_bitmap_parse(floe_buf_view(&bytes), FLOE_BITMAP_PORTABLE, "b", 100, out, &test_error);
    floe_buf_release(&bytes);
    return s;
}

static void refuses_what_croaring_would_trust(void **state) {
    (void)state;
    const struct {
        const uint16_t *words;
        size_t count;
        const char *message;
    } rows[] = {
        {WORDS(0xffff, 0xffff, 0xffff, 0x7fff), "key is cut short at byte 108 of 'b'"},
        {WORDS(0, 0, 0, 0, 0), "stray bytes follow the bitmap at byte 108"},
        {WORDS(1, 0, 0, 0, 0, 0x8000, PLAIN(0)), "top bit set at byte 108"},
        {WORDS(2, 0, 0, 0, 3, 0, PLAIN(0), 3, 0, PLAIN(0)), "key is out of order at byte 120"},
        {WORDS(ONE_PART, 12345, 0, 0, 0), "cookie is missing at byte 112"},
        {WORDS(ONE_PART, 12346, 0, 1, 1), "too many containers"},
        {WORDS(ONE_PART, PLAIN(0xffff)), "header is cut short"},
        {WORDS(ONE_PART, PLAIN(1), 0, 1, 16, 0, 7, 7), "array container is out of order at byte 130"},
        {WORDS(ONE_PART, PLAIN(1), 0, 2, 16, 0, 7, 8), "array container is cut short"},
        {WORDS(ONE_PART, PLAIN(1), 0, 0, 18, 0, 7), "wrong offset"},
        {WORDS(ONE_PART, PLAIN(2), 1, 0, 1, 0, 24, 0, 26, 0, 7, 7), "a container is out of order"},
        {WORDS(ONE_PART, PLAIN(1), 0, 4096, 16, 0, 1), "bitset container is cut short"},
        {WORDS(ONE_PART, RUNS, 0, 0, 0), "a container of 0 values claims 1"},
        {WORDS(ONE_PART, RUNS, 0, 9, 1, 5, 3), "a container of 4 values claims 10"},
        {WORDS(ONE_PART, RUNS, 0, 3, 2, 5, 1, 6, 1), "a run is out of order"},
        {WORDS(ONE_PART, RUNS, 0, 1, 1, 0xffff, 1), "out of range"},
    };
    floe_bitmap *bitmap;
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        assert_fails(parse_words(rows[i].words, rows[i].count, &bitmap), FLOE_CORRUPT, rows[i].message);
        require(!bitmap);
    }
    static uint16_t bitset[14 + 4096] = {ONE_PART, PLAIN(1), 0, 4096, 16, 0, 3};
    assert_fails(parse_words(bitset, FLOE_COUNT(bitset), &bitmap), FLOE_CORRUPT, "of 2 values claims 4097");

    uint16_t array[14 + 100] = {ONE_PART, PLAIN(1), 0, 99, 16, 0};
    for (size_t repeat = 1; repeat < 100; repeat++) {
        for (size_t i = 0; i < 100; i++) array[14 + i] = (uint16_t)(600 * (i - (i == repeat)));
        assert_fails(parse_words(array, FLOE_COUNT(array), &bitmap), FLOE_CORRUPT, "out of order");
    }
}

/* Iceberg's Java library writes an empty part for each unused key below the last. */
static void reads_empty_parts_and_touching_runs(void **state) {
    (void)state;
    floe_bitmap *bitmap;
    assert_ok(parse_words(WORDS(3, 0, 0, 0, 0, 0, PLAIN(0), 1, 0, RUNS, 0, 2, 2, 5, 1, 7, 0, 2, 0, PLAIN(0)),
                          &bitmap));
    int64_t base = INT64_C(1) << 32;
    assert_int_equal(floe_bitmap_maximum(bitmap), base + 7);
    assert_holds(bitmap, POSITIONS(base + 5, base + 6, base + 7));
    assert_ok(floe_bitmap_add_many(bitmap, POSITIONS(base + 8, base + 4, 1), &test_error));
    bitmap = stored_and_parsed(bitmap, FLOE_BITMAP_DV_BLOB);
    assert_holds(bitmap, POSITIONS(1, base + 4, base + 5, base + 6, base + 7, base + 8));
    floe_bitmap_free(bitmap);
}

static void any_cut_is_named_even_behind_a_right_checksum(void **state) {
    (void)state;
    floe_bitmap *bitmap = bitmap_of(POSITIONS(1, 2, 3, 4, 5, 70000, 140000, 210000, INT64_C(1) << 32)),
                *parsed;
    floe_buf whole = bytes_of(bitmap, FLOE_BITMAP_DV_BLOB), cut = {0};
    for (size_t length = 0; length < whole.len; length++) {
        assert_fails(floe_bitmap_parse((floe_view){whole.data, length}, FLOE_BITMAP_DV_BLOB, "b", 7, &parsed,
                                       &test_error),
                     FLOE_CORRUPT, "at byte 7 of 'b'");
        if (length < 20) continue;
        floe_view covered = {whole.data + 4, length - 8};
        floe_buf_clear(&cut);
        floe_buf_be(&cut, covered.len, 4);
        floe_buf_view_append(&cut, covered);
        floe_buf_be(&cut, floe_crc32(covered), 4);
        assert_fails(
            floe_bitmap_parse(floe_buf_view(&cut), FLOE_BITMAP_DV_BLOB, "b", 7, &parsed, &test_error),
            FLOE_CORRUPT, "vector at byte 7: ");
    }
    floe_buf_release(&cut);
    floe_buf_release(&whole);
    floe_bitmap_free(bitmap);
}

static void refuses_a_blob_over_the_limit(void **state) {
    (void)state;
    uint8_t *zeros = calloc(FLOE_DV_MAX_LENGTH + 1, 1);
    floe_bitmap *bitmap;
    require(zeros);
    for (size_t over = 0; over < 2; over++) {
        floe_view blob = {zeros, FLOE_DV_MAX_LENGTH + over};
        assert_fails(floe_bitmap_parse(blob, FLOE_BITMAP_DV_BLOB, "b", 4, &bitmap, &test_error),
                     over ? FLOE_INVALID : FLOE_CORRUPT,
                     over ? "at byte 4 of 'b' is over the limit" : "magic");
    }
    free(zeros);
}

static void a_failed_allocation_changes_nothing(void **state) {
    (void)state;
    int64_t spread[20];
    for (int64_t i = 0; i < 20; i++) spread[i] = i << 32;
    floe_bitmap *other = bitmap_of(spread, 20);
    for (int by_union = 0; by_union < 2; by_union++)
        for (uint64_t nth = 1, done = false; !done; nth++) {
            floe_bitmap *bitmap = bitmap_of(spread + 5, 1);
            test_fail_allocation(nth);
            floe_status s = by_union ? floe_bitmap_union(bitmap, other, &test_error)
                                     : floe_bitmap_add_many(bitmap, spread, 20, &test_error);
            done = test_fail_allocation(0);
            assert_int_equal(s, done ? FLOE_OK : FLOE_NO_MEMORY);
            assert_holds(bitmap, done ? spread : spread + 5, done ? 20 : 1);
            floe_bitmap_free(bitmap);
        }
    floe_bitmap_free(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_sorted_array),
        cmocka_unit_test(the_ends_of_the_range_work),
        cmocka_unit_test(refuses_what_croaring_would_trust),
        cmocka_unit_test(reads_empty_parts_and_touching_runs),
        cmocka_unit_test(any_cut_is_named_even_behind_a_right_checksum),
        cmocka_unit_test(refuses_a_blob_over_the_limit),
        cmocka_unit_test(a_failed_allocation_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
