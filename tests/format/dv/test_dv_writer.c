/* The writer of deletion vectors. */
#include "dv_rig.h"
#include "support/allocations.h"

#include <stdio.h>

#define FILE_NAMED(name) (&(floe_dv_data_file){.path = floe_view_of(name)})

typedef struct {
    floe_dv_writer *writer;
    floe_buf bytes;
    floe_dv_flushed flushed;
    floe_bitmap **bitmaps; /* read back, one for each vector */
} rig;

static rig rig_new(void) {
    rig r = {0};
    assert_ok(floe_dv_writer_new(&r.writer, &test_error));
    return r;
}

static void drop_bitmaps(rig *r) {
    for (size_t i = 0; r->bitmaps && i < r->flushed.count; i++) floe_bitmap_free(r->bitmaps[i]);
    free(r->bitmaps);
    r->bitmaps = NULL;
}

static void rig_release(rig *r) {
    drop_bitmaps(r);
    floe_dv_writer_free(r->writer);
    floe_buf_release(&r->bytes);
}

static floe_status open_bytes(void *bytes, const char *path, uint64_t length, floe_source **out,
                              floe_error *err) {
    (void)length;
    return floe_source_open_memory(floe_buf_view(bytes), path, out, err);
}

/* Flushes, and reads everything back by what the flush returned, checking that against the footer. */
static void flush(rig *r) {
    drop_bitmaps(r);
    floe_buf_clear(&r->bytes);
    assert_ok(floe_dv_writer_flush(r->writer, floe_buf_sink(&r->bytes), &r->flushed, &test_error));
    assert_int_equal(r->flushed.puffin_length, r->bytes.len);
    floe_dv_entry *entries = calloc(r->flushed.count + 1, sizeof *entries);
    r->bitmaps = calloc(r->flushed.count + 1, sizeof(floe_bitmap *));
    require(entries && r->bitmaps);
    for (size_t i = 0; i < r->flushed.count; i++) {
        const floe_dv_written *v = &r->flushed.vectors[i];
        assert_int_equal(v->offset, i ? v[-1].offset + v[-1].length : 4);
        entries[i] = (floe_dv_entry){"p",       r->flushed.puffin_length,        v->offset,
                                     v->length, (const char *)v->file.path.data, v->cardinality};
    }
    floe_dv_read_options options = {
        .size = sizeof options, .open = open_bytes, .context = &r->bytes, .flags = FLOE_DV_CHECK_FOOTER};
    assert_ok(floe_dv_read(entries, r->flushed.count, &options, r->bitmaps, &test_error));
    free(entries);
}

static void add(rig *r, const char *path, int64_t position) {
    assert_ok(floe_dv_writer_add(r->writer, FILE_NAMED(path), position, &test_error));
}

static void writes_nothing_without_positions(void **state) {
    (void)state;
    rig r = rig_new();
    floe_bitmap *empty = bitmap_of(NULL, 0);
    assert_ok(floe_dv_writer_add_many(r.writer, FILE_NAMED("a"), NULL, 0, &test_error));
    assert_ok(floe_dv_writer_merge(r.writer, FILE_NAMED("a"), NULL, &test_error));
    assert_ok(floe_dv_writer_merge(r.writer, FILE_NAMED("a"), empty, &test_error));
    flush(&r);
    require(!r.flushed.count && !r.bytes.len);
    floe_bitmap_free(empty);
    rig_release(&r);
}

static void collapses_repeats_merges_and_flushes_again(void **state) {
    (void)state;
    rig r = rig_new();
    char path[] = "b"; /* one buffer for both paths: its address must not stand for its text */
    add(&r, path, 7);
    add(&r, path, 7);
    path[0] = 'a';
    add(&r, path, 8);
    add(&r, "b", FLOE_DV_MAX_POSITION);
    add(&r, "b", 0);
    floe_bitmap *previous = bitmap_of(POSITIONS(1, 7, INT64_C(1) << 33));
    assert_ok(floe_dv_writer_merge(r.writer, FILE_NAMED("b"), previous, &test_error));
    floe_bitmap_free(previous);
    add(&r, "b", 1);
    flush(&r);
    assert_int_equal(r.flushed.count, 2);
    assert_string_equal((const char *)r.flushed.vectors[0].file.path.data, "b");
    assert_holds(r.bitmaps[0], POSITIONS(0, 1, 7, INT64_C(1) << 33, FLOE_DV_MAX_POSITION));
    assert_holds(r.bitmaps[1], POSITIONS(8));
    add(&r, "a", 9);
    flush(&r);
    assert_holds(r.bitmaps[1], POSITIONS(8, 9));
    rig_release(&r);
}

static void a_refused_call_changes_nothing(void **state) {
    (void)state;
    static const int64_t bad[] = {-1, INT64_MIN, FLOE_DV_MAX_POSITION + 1, INT64_MAX};
    static const floe_view bad_paths[] = {{NULL, 0},
                                          {NULL, 3},
                                          {(const uint8_t *)"", 0},
                                          {(const uint8_t *)"a\0b", 3},
                                          {(const uint8_t *)"\xff", 1}};
    rig r = rig_new();
    add(&r, "old", FLOE_DV_MAX_POSITION - 1);
    for (size_t i = 0; i < 2 * FLOE_COUNT(bad); i++) {
        const floe_dv_data_file *file = FILE_NAMED(i % 2 ? "new" : "old");
        assert_fails(floe_dv_writer_add(r.writer, file, bad[i / 2], &test_error), FLOE_INVALID, "position");
        assert_fails(floe_dv_writer_add_many(r.writer, file, POSITIONS(1, INT64_C(1) << 40, bad[i / 2], 2),
                                             &test_error),
                     FLOE_INVALID, "position");
        floe_bitmap *previous = bitmap_of(POSITIONS(3, INT64_MAX));
        assert_fails(floe_dv_writer_merge(r.writer, file, previous, &test_error), FLOE_INVALID, "position");
        floe_bitmap_free(previous);
    }
    for (size_t i = 0; i < FLOE_COUNT(bad_paths); i++) {
        floe_dv_data_file file = {.path = bad_paths[i]};
        assert_fails(floe_dv_writer_add(r.writer, &file, FLOE_DV_MAX_POSITION, &test_error), FLOE_INVALID,
                     "path");
    }
    flush(&r);
    assert_int_equal(r.flushed.count, 1);
    assert_holds(r.bitmaps[0], POSITIONS(FLOE_DV_MAX_POSITION - 1));
    rig_release(&r);
}

static void paths_that_differ_in_any_byte_are_different_files(void **state) {
    (void)state;
    for (size_t length = 1; length < 200; length++) {
        rig r = rig_new();
        char path[200] = {0};
        memset(path, 'x', length);
        for (size_t i = 0; i < length; i++) {
            add(&r, path, 2 * (int64_t)i);
            path[i] = 'y';
            add(&r, path, 2 * (int64_t)i + 1);
            path[i] = 'x';
        }
        flush(&r);
        assert_int_equal(r.flushed.count, length + 1);
        assert_int_equal(r.flushed.vectors[0].cardinality, length);
        rig_release(&r);
    }
}

static void the_first_call_fixes_spec_and_partition(void **state) {
    (void)state;
    rig r = rig_new();
    char day[] = "2024-05-06";
    floe_view partition[] = {floe_view_of(day), {NULL, 0}, floe_view_of("")};
    floe_dv_data_file file = {floe_view_of("a \"quoted\"\n\xc3\xa9"), 9, partition, 3};
    assert_fails(floe_dv_writer_add(r.writer, &file, -1, &test_error), FLOE_INVALID, "position");
    file.spec_id = 3;
    assert_ok(floe_dv_writer_add(r.writer, &file, 1, &test_error));
    day[0] = 'X';
    file.spec_id = 4;
    file.partition_count = 1;
    assert_ok(floe_dv_writer_add(r.writer, &file, 0, &test_error));
    flush(&r);
    const floe_dv_data_file *kept = &r.flushed.vectors[0].file;
    require(kept->spec_id == 3 && kept->partition_count == 3);
    assert_view_equal(kept->path, file.path);
    assert_view_equal(kept->partition[0], floe_view_of("2024-05-06"));
    require(!kept->partition[1].data && kept->partition[2].data && !kept->partition[2].len);
    rig_release(&r);
}

static void single_and_batch_calls_give_the_same_bytes_in_any_order(void **state) {
    (void)state;
    static int64_t positions[MOST_RANDOM_POSITIONS];
    print_message("seeds 1 to 60\n");
    for (uint64_t round = 1; round <= 60; round++) {
        uint64_t seed = round;
        size_t count = random_positions(&seed, positions);
        rig single = rig_new(), batch = rig_new(), mixed = rig_new();
        for (size_t i = 0; i < count; i++) add(&single, "a", positions[i]);
        assert_ok(floe_dv_writer_add_many(batch.writer, FILE_NAMED("a"), positions, count, &test_error));
        flush(&single);
        flush(&batch);
        assert_holds(single.bitmaps[0], positions, count);

        size_t part = (size_t)test_below(&seed, count + 1);
        shuffle(&seed, positions, part, sizeof *positions);
        for (size_t i = 0; i < part; i++) add(&mixed, "a", positions[i]);
        assert_ok(floe_dv_writer_add_many(mixed.writer, FILE_NAMED("a"), positions + part / 2,
                                          count - part / 2, &test_error));
        flush(&mixed);
        if (!floe_view_equal(floe_buf_view(&single.bytes), floe_buf_view(&batch.bytes)) ||
            !floe_view_equal(floe_buf_view(&single.bytes), floe_buf_view(&mixed.bytes)))
            test_fail("the bytes differ with seed %" PRIu64, round);
        rig_release(&single);
        rig_release(&batch);
        rig_release(&mixed);
    }
}

static void adding_allocates_nothing_in_the_steady_state(void **state) {
    (void)state;
    rig r = rig_new();
    add(&r, "a", 0);
    add(&r, "b", 0);
    uint64_t before = test_allocations();
    for (int64_t i = 1; i < 300000; i++) add(&r, "a", i);
    for (int64_t i = 1000; i > 0; i--) add(&r, i % 2 ? "a" : "b", i);
    assert_int_equal(test_allocations(), before);
    rig_release(&r);
}

static void takes_100000_data_files(void **state) {
    (void)state;
    enum { FILES = 100000 };
    rig r = rig_new();
    for (int i = 0; i < 2 * FILES; i++) {
        char path[64];
        snprintf(path, sizeof path, "s3://bucket/table/data/%d.parquet", i % FILES);
        add(&r, path, i);
    }
    flush(&r);
    assert_int_equal(r.flushed.count, FILES);
    for (int64_t i = 0; i < FILES; i++) assert_holds(r.bitmaps[i], POSITIONS(i, i + FILES));
    rig_release(&r);
}

static floe_status refuse_bytes(void *self, floe_view bytes, floe_error *err) {
    (void)self, (void)bytes;
    return floe_error_set(err, FLOE_IO, "the disk is full");
}

static void a_failed_flush_can_be_repeated(void **state) {
    (void)state;
    rig r = rig_new();
    add(&r, "a", 5);
    assert_fails(floe_dv_writer_flush(r.writer, (floe_sink){refuse_bytes, NULL}, &r.flushed, &test_error),
                 FLOE_IO, "the disk is full");
    assert_int_equal(r.flushed.count, 0);
    flush(&r);
    assert_holds(r.bitmaps[0], POSITIONS(5));
    rig_release(&r);
}

enum { STEPS = 5 };

static floe_status take_step(rig *r, int step, const floe_bitmap *previous) {
    floe_buf bytes = {0};
    floe_dv_flushed flushed;
    floe_status s;
    switch (step) {
    case 0: return floe_dv_writer_add(r->writer, FILE_NAMED("a"), 1, &test_error);
    case 1:
        return floe_dv_writer_add_many(r->writer, FILE_NAMED("a"),
                                       POSITIONS(2, INT64_C(3) << 32, INT64_C(1) << 32), &test_error);
    case 2: return floe_dv_writer_merge(r->writer, FILE_NAMED("a"), previous, &test_error);
    case 3: return floe_dv_writer_merge(r->writer, FILE_NAMED("b"), previous, &test_error);
    default:
        s = floe_dv_writer_flush(r->writer, floe_buf_sink(&bytes), &flushed, &test_error);
        floe_buf_release(&bytes);
        return s;
    }
}

static void a_failed_allocation_changes_nothing(void **state) {
    (void)state;
    floe_bitmap *previous = bitmap_of(POSITIONS(9, INT64_C(2) << 32, INT64_C(7) << 32));
    for (int step = 0; step < STEPS; step++)
        for (uint64_t nth = 1, done = false; !done; nth++) {
            rig tried = rig_new(), untouched = rig_new();
            for (int i = 0; i < step; i++) {
                assert_ok(take_step(&tried, i, previous));
                assert_ok(take_step(&untouched, i, previous));
            }
            test_fail_allocation(nth);
            floe_status s = take_step(&tried, step, previous);
            if ((done = test_fail_allocation(0))) {
                require(!s && nth > 1);
            } else {
                assert_fails(s, FLOE_NO_MEMORY, "out of memory");
                flush(&tried);
                flush(&untouched);
                assert_view_equal(floe_buf_view(&tried.bytes), floe_buf_view(&untouched.bytes));
            }
            rig_release(&tried);
            rig_release(&untouched);
        }
    floe_bitmap_free(previous);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_nothing_without_positions),
        cmocka_unit_test(collapses_repeats_merges_and_flushes_again),
        cmocka_unit_test(a_refused_call_changes_nothing),
        cmocka_unit_test(paths_that_differ_in_any_byte_are_different_files),
        cmocka_unit_test(the_first_call_fixes_spec_and_partition),
        cmocka_unit_test(single_and_batch_calls_give_the_same_bytes_in_any_order),
        cmocka_unit_test(adding_allocates_nothing_in_the_steady_state),
        cmocka_unit_test(takes_100000_data_files),
        cmocka_unit_test(a_failed_flush_can_be_repeated),
        cmocka_unit_test(a_failed_allocation_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
