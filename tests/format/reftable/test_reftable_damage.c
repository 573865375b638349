/* Tables that are cut, damaged, or turned to zeros while they are read. */
#include "exercise.h"
#include "model.h"

/* Each has all kinds of block, and a ref index of several levels. */
static const floe_reftable_writer_options layouts[] = {
    {.block_size = 128, .restart_interval = 2},
    {.block_size = 100, .restart_interval = 3, .version = 2, .unaligned = true},
};

static void every_cut_is_refused(void **state) {
    (void)state;
    for (size_t i = 0; i < FLOE_COUNT(layouts); i++) {
        fixture f;
        fixture_numbered(&f, layouts[i], 60, 4, true);
        for (size_t length = 0; length <= f.bytes.len; length++) {
            exercise e = {0};
            exercise_bytes(&e, (floe_view){f.bytes.data, length}, length % 2);
            require(length < f.bytes.len ? e.failures && !e.records : !e.failures && e.records > 128);
        }
        fixture_release(&f);
    }
}

/* Ref blocks have no checksum, so a changed name or id can pass. What has one must not. */
static void every_changed_byte_is_survived(void **state) {
    (void)state;
    for (size_t i = 0; i < FLOE_COUNT(layouts); i++) {
        fixture f;
        fixture_numbered(&f, layouts[i], 60, 4, true);
        const floe_reftable_info *info = floe_reftable_describe(f.table);
        size_t header = floe_reftable_header_length(info->version);
        for (size_t at = 0; at < f.bytes.len; at++) {
            uint8_t original = f.bytes.data[at];
            const uint8_t changes[] = {original ^ 1, original ^ 0x80, original ? 0 : 0xff};
            bool checked = at < header || at >= f.bytes.len - header - REFTABLE_FOOTER_FIELDS;
            for (size_t change = 0; change < FLOE_COUNT(changes); change++) {
                exercise e = {0};
                f.bytes.data[at] = changes[change];
                exercise_bytes(&e, floe_buf_view(&f.bytes), (at + change) % 2);
                if (checked && !e.failures) test_fail("layout %zu: a change at %zu passed", i, at);
            }
            f.bytes.data[at] = original;
        }
        fixture_release(&f);
    }
}

static floe_status scan_all(fixture *f) {
    fixture_close(f);
    FLOE_TRY(fixture_open(f, false));
    floe_reftable_iter *refs = iter_over(f, FLOE_REFTABLE_REFS, true),
                       *logs = iter_over(f, FLOE_REFTABLE_LOGS, true);
    const floe_reftable_ref *ref;
    const floe_reftable_log *log;
    floe_status s = floe_reftable_iter_seek(refs, floe_view_of("a"), &test_error);
    while (!s && !(s = floe_reftable_iter_next_ref(refs, &ref, &test_error)) && ref) continue;
    while (!s && !(s = floe_reftable_iter_next_log(logs, &log, &test_error)) && log) continue;
    floe_reftable_iter_free(refs);
    floe_reftable_iter_free(logs);
    return s;
}

static void messages_name_the_cause_and_the_place(void **state) {
    (void)state;
    fixture f;
    fixture_numbered(&f, (floe_reftable_writer_options){.block_size = 128}, 60, 1, false);
    const floe_reftable_info info = *floe_reftable_describe(f.table);
    size_t footer = f.bytes.len - 68, second_end = 128 + f.bytes.data[131];
    /* The second block starts at 128, and its first two records at 132 and 175. */
    const struct {
        uint64_t at, value;
        const char *message;
        uint64_t offset;
    } rows[] = {
        {0, 'X', "the reftable magic is missing", 0},
        {8, 1, "the lowest update index is above the highest", 8},
        {16, 1, "the table is cut short or its footer differs from its header", footer},
        {footer + 24, 1, "the footer's CRC is wrong", footer},
        {24, 'o', "the first block has the wrong type", 24},
        {128, 'g', "a block has the wrong type", 128},
        {128, 'i', "a block has the wrong type", 128},
        {129, 0xff, "a block runs past the end of its section", 128},
        {131, 5, "a block is too short", 128},
        {second_end - 1, 0, "a block's restart table does not fit", 128},
        {second_end - 2, 1, "a block's restart table does not fit", 128},
        {132, 1, "a record is damaged", 132},
        {176, 1 << 3 | 4, "a record is damaged", 175},
        {177, '!', "a record is out of order", 175},
        {135, 'a', "a record is out of order", 132},
        {178, 1, "a ref's update index is above the table's highest", 175},
        {info.log_position + 1, 0xff, "a log block is cut short", info.log_position},
        {info.log_position + 2, 1, "a log block does not inflate to its length", info.log_position},
        {footer - 1, f.bytes.data[footer - 1] ^ 1u, "a log block does not inflate to its length",
         info.log_position},
    };
    assert_ok(scan_all(&f));
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        char wanted[200];
        snprintf(wanted, sizeof wanted, "%s at byte %" PRIu64 " of", rows[i].message, rows[i].offset);
        uint8_t original = f.bytes.data[rows[i].at];
        f.bytes.data[rows[i].at] = (uint8_t)rows[i].value;
        assert_fails(scan_all(&f), FLOE_CORRUPT, wanted);
        require(strstr(test_error.message, "t.ref"));
        f.bytes.data[rows[i].at] = original;
    }
    f.bytes.data[4] = 3;
    assert_fails(scan_all(&f), FLOE_UNSUPPORTED, "version 3 is unknown at byte 4");
    f.bytes.data[4] = 2;
    assert_fails(scan_all(&f), FLOE_UNSUPPORTED, "is unknown at byte 24");
    fixture_release(&f);
}

/* Bytes that turn to zeros at the Nth loan or record. */
typedef struct {
    floe_buf bytes;
    uint64_t countdown;
} fading;

static void tick(void *self) {
    fading *f = self;
    if (!--f->countdown) memset(f->bytes.data, 0, f->bytes.len);
}

static floe_status lend_and_tick(void *self, uint64_t offset, size_t length, const uint8_t **out,
                                 floe_error *err) {
    (void)err;
    require(floe_fits(offset, length, ((fading *)self)->bytes.len));
    tick(self);
    *out = ((fading *)self)->bytes.data + offset;
    return FLOE_OK;
}

static floe_status read_and_tick(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    for (size_t i = 0; i < count; i++) {
        const uint8_t *bytes;
        FLOE_TRY(lend_and_tick(self, ranges[i].offset, ranges[i].length, &bytes, err));
        memcpy(ranges[i].data, bytes, ranges[i].length);
    }
    return FLOE_OK;
}

static void borrowed_bytes_may_turn_to_zeros_at_any_step(void **state) {
    (void)state;
    static const floe_source_ops ops = {.size = sizeof ops, .read = read_and_tick, .borrow = lend_and_tick};
    for (size_t i = 0; i < FLOE_COUNT(layouts); i++) {
        fixture f;
        fixture_numbered(&f, layouts[i], 60, 4, true);
        fading copy = {0};
        uint64_t noticed = 0, steps = 1;
        for (uint64_t nth = 1; nth <= steps; nth++) {
            assert_ok(floe_buf_set(&copy.bytes, floe_buf_view(&f.bytes), &test_error));
            copy.countdown = nth == 1 ? UINT64_MAX : nth - 1; /* the first round counts the steps */
            floe_source *source;
            assert_ok(floe_source_open(&ops, &copy, "t.ref", f.bytes.len, &source, &test_error));
            exercise e = {.after_record = tick, .context = &copy};
            exercise_source(&e, source);
            floe_source_close(source);
            if (nth == 1) steps = UINT64_MAX - copy.countdown;
            noticed += e.failures > 0;
        }
        assert_in_range(noticed, steps * 9 / 10, steps);
        floe_buf_release(&copy.bytes);
        fixture_release(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_is_refused),
        cmocka_unit_test(every_changed_byte_is_survived),
        cmocka_unit_test(messages_name_the_cause_and_the_place),
        cmocka_unit_test(borrowed_bytes_may_turn_to_zeros_at_any_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
