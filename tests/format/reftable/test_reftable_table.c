/* The writer's bytes and refusals, layouts that git does not write, and failures of memory and of the sink.
 */
#include "model.h"
#include "support/allocations.h"

#include "format/reftable/section_writer.h"
#include "format/reftable/table.h"
#include "util/crc32.h"

#define literal(text) floe_view_at(text, sizeof(text) - 1)
#define ZERO8 "\0\0\0\0\0\0\0\0"

/* Ends a table of version 1, given the footer's five positions. */
static void append_footer(floe_buf *table, const uint64_t positions[5]) {
    uint8_t footer[REFTABLE_HEADER_V1 + REFTABLE_FOOTER_FIELDS];
    memcpy(footer, table->data, REFTABLE_HEADER_V1);
    for (size_t i = 0; i < 5; i++) floe_store_be(footer + REFTABLE_HEADER_V1 + 8 * i, positions[i], 8);
    floe_store_be(footer + 64, floe_crc32((floe_view){footer, 64}), 4);
    floe_buf_append(table, footer, sizeof footer);
}

static void bytes_follow_the_specification(void **state) {
    (void)state;
    fixture f;
    floe_reftable_writer *writer =
        fixture_start(&f, (floe_reftable_writer_options){.min_update_index = 1, .max_update_index = 300});
    floe_reftable_ref refs[] = {
        {literal("HEAD"), 1, FLOE_REFTABLE_SYMBOLIC, .value = literal("r/m")},
        {literal("r/m"), 129, FLOE_REFTABLE_OBJECT, .value = literal("twenty bytes of hash")},
        {literal("r/n"), 300, .type = FLOE_REFTABLE_DELETION}};
    for (size_t i = 0; i < 3; i++) assert_ok(floe_reftable_writer_add_ref(writer, refs + i, &test_error));
    fixture_finish(&f, writer, true);
    floe_buf wanted = {0};
    floe_buf_view_append(&wanted, literal("REFT\1\0\x10\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\1\x2c"));
    floe_buf_view_append(&wanted, literal("r\0\0\x4c"));
    floe_buf_view_append(&wanted, literal("\0\x23HEAD\0\3r/m"));
    floe_buf_view_append(&wanted, literal("\0\x19r/m\x80\0twenty bytes of hash"));
    floe_buf_view_append(&wanted, literal("\2\x08n\x81\x2b"));
    floe_buf_view_append(&wanted, literal("\0\0\x1c\0\1"));
    append_footer(&wanted, (uint64_t[5]){0});
    assert_view_equal(floe_buf_view(&f.bytes), floe_buf_view(&wanted));
    floe_buf_release(&wanted);
    fixture_release(&f);
}

static void bad_options_are_refused(void **state) {
    (void)state;
    static const struct {
        floe_reftable_writer_options options;
        const char *message;
    } rows[] = {
        {{.block_size = 63}, "block size"},
        {{.block_size = 1 << 24}, "block size"},
        {{.hash = 21}, "hash"},
        {{.version = 3}, "version"},
        {{.min_update_index = 1}, "update index"},
        {{.version = 1, .hash = FLOE_REFTABLE_SHA256}, "version"},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        floe_reftable_writer_options options = rows[i].options;
        options.size = sizeof options;
        floe_reftable_writer *writer;
        assert_fails(floe_reftable_writer_new((floe_sink){0}, &options, &writer, &test_error), FLOE_INVALID,
                     rows[i].message);
        require(!writer);
    }
}

static void a_refused_record_leaves_no_trace(void **state) {
    (void)state;
    static uint8_t large[FLOE_REFTABLE_MAX_NAME + 1];
    memset(large, 'z', sizeof large);
    floe_view z = {large, 1}, id = {large, 20};
    const struct {
        floe_reftable_ref ref;
        const char *message;
    } rows[] = {
        {{.name = {NULL, 0}}, "1 to 65,535"},
        {{.name = {large, sizeof large}}, "1 to 65,535"},
        {{.name = {large, 4096}}, "does not fit"},
        {{z, .type = FLOE_REFTABLE_SYMBOLIC, .value = {large, 4096}}, "does not fit"},
        {{.name = numbered(9)}, "repeated or out of order"},
        {{.name = numbered(8)}, "repeated or out of order"},
        {{z, .update_index = 1}, "update index"},
        {{z, .type = 4}, "type"},
        {{z, .type = FLOE_REFTABLE_OBJECT, .value = {large, 32}}, "wrong length"},
        {{z, .type = FLOE_REFTABLE_PEELED, .value = id}, "wrong length"},
    };
    fixture f, clean;
    floe_reftable_writer *writer = fixture_start(&f, (floe_reftable_writer_options){0});
    assert_ok(add_numbered(writer, 10, 0));
    for (size_t i = 0; i < FLOE_COUNT(rows); i++)
        assert_fails(floe_reftable_writer_add_ref(writer, &rows[i].ref, &test_error), FLOE_INVALID,
                     rows[i].message);
    assert_ok(add_numbered(writer, 0, 2));
    assert_fails(floe_reftable_writer_add_ref(writer, &(floe_reftable_ref){.name = z}, &test_error),
                 FLOE_INVALID, "refs come before logs");
    floe_reftable_log newer = plain_log(numbered(1), 1, id), short_id = plain_log(z, 0, z);
    assert_fails(floe_reftable_writer_add_log(writer, &newer, &test_error), FLOE_INVALID, "out of order");
    assert_fails(floe_reftable_writer_add_log(writer, &short_id, &test_error), FLOE_INVALID, "wrong length");
    fixture_finish(&f, writer, true);
    fixture_numbered(&clean, (floe_reftable_writer_options){0}, 10, 2, true);
    assert_view_equal(floe_buf_view(&f.bytes), floe_buf_view(&clean.bytes));
    fixture_release(&f);
    fixture_release(&clean);
}

/* Names that differ early share no prefix, so in an aligned table the index cannot shrink to one block. */
static void the_longest_names_are_found(void **state) {
    (void)state;
    static uint8_t name[FLOE_REFTABLE_MAX_NAME];
    for (int unaligned = 0; unaligned < 2; unaligned++) {
        floe_reftable_ref ref = {.name = {name, unaligned ? sizeof name : 4000},
                                 .type = FLOE_REFTABLE_SYMBOLIC};
        fixture f;
        floe_reftable_writer *writer =
            fixture_start(&f, (floe_reftable_writer_options){.unaligned = unaligned});
        for (name[0] = 0; name[0] < 20; name[0]++)
            assert_ok(floe_reftable_writer_add_ref(writer, &ref, &test_error));
        fixture_finish(&f, writer, false);
        require(unaligned || f.table->refs.end - f.table->refs.index > 19 * 4096);
        floe_reftable_iter *it = iter_over(&f, FLOE_REFTABLE_REFS, false);
        for (int i = 0; i < 21; i++) {
            const floe_reftable_ref *got;
            name[0] = (uint8_t)(i * 8 % 21);
            assert_ok(floe_reftable_iter_find(it, ref.name, &got, &test_error));
            require(name[0] < 20 ? got && floe_view_equal(got->name, ref.name) : !got);
        }
        floe_reftable_iter_free(it);
        fixture_release(&f);
    }
}

static floe_section_writer start_by_hand(fixture *f, uint32_t block_size) {
    floe_section_writer w = {.sink = floe_buf_sink(&f->bytes),
                             .options = {.block_size = block_size, .restart_interval = 16}};
    floe_buf_text(&w.block, "REFT\1");
    floe_buf_be(&w.block, block_size, 3);
    floe_buf_view_append(&w.block, literal(ZERO8 ZERO8));
    floe_section_begin(&w, REF_BLOCK);
    return w;
}

/* The format lets an aligned table do without an index, or have one that is larger than a block. */
static void an_index_may_be_absent_or_oversized(void **state) {
    (void)state;
    for (int indexed = 0; indexed < 2; indexed++) {
        fixture f = {0};
        floe_section_writer w = start_by_hand(&f, 128);
        for (size_t i = 0; i < 200; i++) {
            floe_record_content ref = {FLOE_REFTABLE_OBJECT, literal("\0"), id_of(i, 20)};
            assert_ok(floe_section_add(&w, numbered(i), 0, &ref, &test_error));
        }
        assert_ok(floe_section_flush(&w, &test_error));
        uint64_t positions[5] = {0};
        w.options.block_size = REFTABLE_MAX_BLOCK;
        if (indexed) assert_ok(floe_section_write_index(&w, positions, &test_error));
        floe_section_writer_release(&w);
        require(f.bytes.len - positions[0] > 512);
        append_footer(&f.bytes, positions);
        assert_ok(fixture_open(&f, false));
        floe_reftable_iter *it = iter_over(&f, FLOE_REFTABLE_REFS, false);
        for (size_t i = 0; i < 201; i++) {
            size_t number = i * 77 % 201;
            const floe_reftable_ref *ref;
            assert_ok(floe_reftable_iter_find(it, numbered(number), &ref, &test_error));
            require(number < 200 ? ref && floe_view_equal(ref->value, id_of(number, 20)) : !ref);
        }
        floe_reftable_iter_free(it);
        fixture_release(&f);
    }
}

/* The format lets each object's key be as short as tells it from the others. */
static void object_keys_may_differ_in_length(void **state) {
    (void)state;
    static const char *const ids[] = {"aa..................", "bbbbb1..............", "bbbbb2..............",
                                      "bbc................."};
    static const size_t lengths[] = {2, 6, 6, 3};
    fixture f = {0};
    floe_section_writer w = start_by_hand(&f, 4096);
    for (size_t i = 0; i < 4; i++) {
        floe_record_content ref = {FLOE_REFTABLE_OBJECT, literal("\0"), floe_view_of(ids[i])};
        assert_ok(floe_section_add(&w, numbered(i), 0, &ref, &test_error));
    }
    assert_ok(floe_section_flush(&w, &test_error));
    floe_section_begin(&w, OBJECT_BLOCK);
    for (size_t i = 0; i < 4; i++) {
        floe_record_content in_first_block = {.kind = 1, .head = literal("\0")};
        assert_ok(floe_section_add(&w, floe_view_at(ids[i], lengths[i]), 0, &in_first_block, &test_error));
    }
    assert_ok(floe_section_flush(&w, &test_error));
    floe_section_writer_release(&w);
    append_footer(&f.bytes, (uint64_t[5]){[1] = 4096 << 5 | 3});
    assert_ok(fixture_open(&f, true));

    floe_reftable_iter *it = iter_over(&f, FLOE_REFTABLE_REFS, false);
    for (size_t i = 0; i < 5; i++) {
        const floe_reftable_ref *ref;
        assert_ok(floe_reftable_iter_seek_object(it, floe_view_of(i < 4 ? ids[i] : "bbbbb3.............."),
                                                 &test_error));
        assert_ok(floe_reftable_iter_next_ref(it, &ref, &test_error));
        require(i < 4 ? ref && floe_view_equal(ref->name, numbered(i)) : !ref);
    }
    floe_reftable_iter_free(it);
    fixture_release(&f);
}

static void misuse_of_an_iterator_is_refused(void **state) {
    (void)state;
    fixture f;
    fixture_numbered(&f, (floe_reftable_writer_options){0}, 3, 3, true);
    floe_reftable_iter *it = iter_over(&f, FLOE_REFTABLE_REFS, false);
    const floe_reftable_ref *ref;
    const floe_reftable_log *log;
    assert_fails(floe_reftable_iter_next_log(it, &log, &test_error), FLOE_INVALID, "not over logs");
    assert_fails(floe_reftable_iter_seek_object(it, id_of(0, 32), &test_error), FLOE_INVALID,
                 "20 bytes, not 32");
    assert_ok(floe_reftable_iter_find(it, numbered(1), &ref, &test_error));
    assert_ok(floe_reftable_iter_find(it, ref->name, &ref, &test_error));
    assert_view_equal(ref->name, numbered(1));
    assert_fails(floe_reftable_iter_next_ref(it, &ref, &test_error), FLOE_INVALID, "must be sought");
    floe_reftable_iter_free(it);
    fixture_release(&f);
}

static floe_status write_table(floe_sink sink) {
    floe_reftable_writer_options options = {.size = sizeof options, .block_size = 128};
    floe_reftable_writer *writer;
    FLOE_TRY(floe_reftable_writer_new(sink, &options, &writer, &test_error));
    floe_status s = add_numbered(writer, 60, 10);
    if (s)
        assert_int_equal(floe_reftable_writer_finish(writer, NULL), FLOE_INVALID);
    else
        s = floe_reftable_writer_finish(writer, &test_error);
    floe_reftable_writer_free(writer);
    return s;
}

static floe_status fail_nth_write(void *countdown, floe_view bytes, floe_error *err) {
    (void)bytes;
    return --*(int *)countdown ? FLOE_OK : floe_fail(err, FLOE_IO, "the disk is full");
}

static void a_failed_write_ends_the_table(void **state) {
    (void)state;
    for (int nth = 1, countdown = 0; countdown <= 0; nth++) {
        countdown = nth;
        floe_status s = write_table((floe_sink){fail_nth_write, &countdown});
        assert_int_equal(s, countdown > 0 ? FLOE_OK : FLOE_IO);
    }
}

static floe_status write_and_read(fixture *f, floe_reftable_iter **refs, floe_reftable_iter **logs) {
    FLOE_TRY(write_table(floe_buf_sink(&f->bytes)));
    FLOE_TRY(fixture_open(f, false));
    floe_reftable_iter_options of_logs = {.size = sizeof of_logs, .kind = FLOE_REFTABLE_LOGS};
    FLOE_TRY(
        floe_reftable_iter_new_merged((floe_reftable *[]){f->table, f->table}, 2, NULL, refs, &test_error));
    FLOE_TRY(floe_reftable_iter_new(f->table, &of_logs, logs, &test_error));
    const floe_reftable_ref *ref;
    const floe_reftable_log *log;
    FLOE_TRY(floe_reftable_iter_seek_object(*refs, id_of(25, 20), &test_error));
    FLOE_TRY(floe_reftable_iter_next_ref(*refs, &ref, &test_error));
    require(ref && floe_view_equal(ref->name, numbered(50)));
    FLOE_TRY(floe_reftable_iter_seek(*logs, numbered(7), &test_error));
    FLOE_TRY(floe_reftable_iter_next_log(*logs, &log, &test_error));
    require(log && floe_view_equal(log->new_id, id_of(7, 20)));
    return FLOE_OK;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (uint64_t nth = 1, spared = false; !spared; nth++) {
        fixture f = {0};
        floe_reftable_iter *refs = NULL, *logs = NULL;
        test_fail_allocation(nth);
        floe_status s = write_and_read(&f, &refs, &logs);
        spared = test_fail_allocation(0);
        if (s != (spared ? FLOE_OK : FLOE_NO_MEMORY))
            test_fail("allocation %" PRIu64 " gave status %d", nth, s);
        floe_reftable_iter_free(refs);
        floe_reftable_iter_free(logs);
        fixture_release(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_follow_the_specification),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(a_refused_record_leaves_no_trace),
        cmocka_unit_test(the_longest_names_are_found),
        cmocka_unit_test(an_index_may_be_absent_or_oversized),
        cmocka_unit_test(object_keys_may_differ_in_length),
        cmocka_unit_test(misuse_of_an_iterator_is_refused),
        cmocka_unit_test(a_failed_write_ends_the_table),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
