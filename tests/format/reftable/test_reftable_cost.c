/* What seeks cost, in allocations, reads and records passed. */
#include "model.h"
#include "support/allocations.h"

#include "format/reftable/iter.h"
#include "format/reftable/table.h"

enum { RECORDS = 3000, TOMBSTONES = 100000 };

/* Forward and back, to hits, to misses and past the end. */
static void seek_around(floe_reftable_iter *refs, floe_reftable_iter *logs, uint64_t seed, int rounds) {
    while (rounds--) {
        size_t number = test_below(&seed, RECORDS + RECORDS / 10);
        const floe_reftable_ref *ref;
        const floe_reftable_log *log;
        assert_ok(floe_reftable_iter_seek(refs, numbered(number), &test_error));
        for (size_t i = number; i < number + 3; i++) {
            assert_ok(floe_reftable_iter_next_ref(refs, &ref, &test_error));
            require(i < RECORDS ? ref && floe_view_equal(ref->name, numbered(i)) : !ref);
        }
        assert_ok(floe_reftable_iter_find(refs, floe_view_of("refs/heads/0000100x"), &ref, &test_error));
        require(!ref);
        assert_ok(floe_reftable_iter_seek_object(refs, id_of(number / 2, 20), &test_error));
        assert_ok(floe_reftable_iter_next_ref(refs, &ref, &test_error));
        require(!ref == (number >= RECORDS));
        assert_ok(floe_reftable_iter_seek_log(logs, numbered(number), 5, &test_error));
        assert_ok(floe_reftable_iter_next_log(logs, &log, &test_error));
        require(!log == (number >= RECORDS));
    }
}

static void a_warm_seek_allocates_nothing(void **state) {
    (void)state;
    fixture f[4];
    floe_reftable *tables[4];
    for (size_t i = 0; i < 4; i++) {
        floe_reftable_writer_options options = {.block_size = i % 3 ? 4096 : 256, .unaligned = i / 2};
        fixture_numbered(f + i, options, RECORDS, RECORDS, i % 2);
        tables[i] = f[i].table;
    }
    for (size_t view = 0; view <= 4; view++) {
        floe_reftable_iter *its[2];
        uint64_t cold = test_allocations();
        for (floe_reftable_kind kind = FLOE_REFTABLE_REFS; kind <= FLOE_REFTABLE_LOGS; kind++) {
            floe_reftable_iter_options options = {.size = sizeof options, .kind = kind};
            assert_ok(view < 4 ? floe_reftable_iter_new(tables[view], &options, its + kind, &test_error)
                               : floe_reftable_iter_new_merged(tables, 4, &options, its + kind, &test_error));
        }
        seek_around(its[0], its[1], 1, 1);
        uint64_t warm = test_allocations();
        require(warm > cold);
        seek_around(its[0], its[1], 2, 500);
        assert_int_equal(test_allocations(), warm);
        floe_reftable_iter_free(its[0]);
        floe_reftable_iter_free(its[1]);
    }
    for (size_t i = 0; i < 4; i++) fixture_release(f + i);
}

static void a_seek_reads_the_one_block_that_locate_names(void **state) {
    (void)state;
    for (int unaligned = 0; unaligned < 2; unaligned++) {
        fixture f;
        fixture_numbered(&f, (floe_reftable_writer_options){.unaligned = unaligned}, 20000, 0, false);
        uint64_t reads = f.reads;
        floe_reftable_iter *it = iter_over(&f, FLOE_REFTABLE_REFS, false);
        assert_int_equal(f.reads, reads);
        for (size_t i = 1; i < 100; i++) {
            size_t number = i * 7001 % 20000, length;
            uint64_t offset;
            f.lowest = UINT64_MAX;
            assert_ok(floe_reftable_iter_locate(it, numbered(number), &offset, &length, &test_error));
            require(f.lowest >= f.refs_end && length <= 4096);
            reads = f.reads;
            for (int again = 0; again < 2; again++) {
                const floe_reftable_ref *ref;
                assert_ok(floe_reftable_iter_find(it, numbered(number), &ref, &test_error));
                require(ref && f.reads == reads + 1 && f.last == offset && f.length == length);
            }
        }
        floe_reftable_iter_free(it);
        fixture_release(&f);
    }
}

/* A table's stream that counts the calls on it. */
typedef struct {
    floe_reftable_iter base;
    floe_reftable_iter *inner;
    uint64_t calls;
} counter;

static floe_status counted_seek(floe_reftable_iter *it, floe_view key, floe_error *err) {
    ((counter *)it)->calls++;
    return floe_reftable_stream_seek(((counter *)it)->inner, key, err);
}

static floe_status counted_next(floe_reftable_iter *it, const floe_reftable_entry **out, floe_error *err) {
    ((counter *)it)->calls++;
    return floe_reftable_stream_next(((counter *)it)->inner, out, err);
}

static void counter_free(floe_reftable_iter *it) { floe_reftable_iter_free(((counter *)it)->inner); }

/* Of refs 0 to TOMBSTONES - 1, only the multiples of `spacing` are live. */
static void write_tombstones(fixture *f, size_t spacing) {
    floe_reftable_writer *writer = fixture_start(f, (floe_reftable_writer_options){0});
    for (size_t i = 0; i < TOMBSTONES; i++) {
        floe_reftable_ref ref = {numbered(i), 0,
                                 i % spacing ? FLOE_REFTABLE_DELETION : FLOE_REFTABLE_SYMBOLIC,
                                 .value = numbered(i)};
        assert_ok(floe_reftable_writer_add_ref(writer, &ref, &test_error));
    }
    fixture_finish(f, writer, true);
}

static void seeks_among_tombstones_take_linear_time(void **state) {
    (void)state;
    static const floe_reftable_stream_ops ops = {
        .seek = counted_seek, .next = counted_next, .free = counter_free};
    static const struct {
        size_t spacing, stride; /* the stride orders the seeks: up, down or scattered */
    } rows[] = {{TOMBSTONES, 1},     {TOMBSTONES, TOMBSTONES - 1},
                {TOMBSTONES, 61803}, {30000, 61803},
                {500, 61803},        {40, 61803}};
    for (size_t row = 0; row < FLOE_COUNT(rows); row++) {
        size_t spacing = rows[row].spacing;
        fixture f;
        write_tombstones(&f, spacing);
        counter c = {.inner = iter_over(&f, FLOE_REFTABLE_REFS, true)};
        floe_reftable_iter_init(&c.base, &ops, NULL);
        for (uint64_t i = 0; i < TOMBSTONES; i++) {
            size_t number = (size_t)(i * rows[row].stride % TOMBSTONES),
                   live = (number + spacing - 1) / spacing * spacing;
            const floe_reftable_ref *ref;
            assert_ok(floe_reftable_iter_seek(&c.base, numbered(number), &test_error));
            assert_ok(floe_reftable_iter_next_ref(&c.base, &ref, &test_error));
            require(live < TOMBSTONES ? ref && floe_view_equal(ref->name, numbered(live)) : !ref);
            require(c.calls <= TOMBSTONES + 25 * i);
        }
        require(c.base.runs.count <= 1024);
        floe_reftable_iter_free(&c.base);
        fixture_release(&f);
    }
}

static void a_find_passes_no_tombstones(void **state) {
    (void)state;
    fixture f[2];
    fixture_numbered(f, (floe_reftable_writer_options){.no_object_index = true}, TOMBSTONES, 0, false);
    write_tombstones(f + 1, TOMBSTONES);
    for (size_t number = 1; number < TOMBSTONES; number += 997) {
        floe_reftable_iter *it;
        const floe_reftable_ref *ref;
        f[0].reads = f[1].reads = 0;
        assert_ok(floe_reftable_iter_new_merged((floe_reftable *[]){f[0].table, f[1].table}, 2, NULL, &it,
                                                &test_error));
        assert_ok(floe_reftable_iter_find(it, numbered(number), &ref, &test_error));
        require(!ref && !f[0].reads && f[1].reads <= 3);
        floe_reftable_iter_free(it);
    }
    fixture_release(f);
    fixture_release(f + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warm_seek_allocates_nothing),
        cmocka_unit_test(a_seek_reads_the_one_block_that_locate_names),
        cmocka_unit_test(seeks_among_tombstones_take_linear_time),
        cmocka_unit_test(a_find_passes_no_tombstones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
