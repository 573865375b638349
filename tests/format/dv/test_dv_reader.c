/* The batch reader: what it returns, what it refuses, and how many reads it takes. */
#include <floeberg/puffin.h>

#include "dv_rig.h"
#include "support/allocations.h"
#include "util/file.h"
#include "util/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

enum { MOST = 64 };

/* One Puffin file, served under any name by sources that count what is asked of them. */
typedef struct {
    floe_buf bytes;
    floe_dv_entry entries[MOST];
    char data_files[MOST][32];
    floe_bitmap *out[MOST];
    floe_dv_read_options options;
    bool overlaps; /* the sources can start reads */
    size_t opens, open_now, most_open, reads, in_flight, most_in_flight, fail_at_read;
} rig;

static floe_status serve(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    rig *r = self;
    for (size_t i = 0; i < count; i++) {
        if (++r->reads == r->fail_at_read) return floe_error_set(err, FLOE_IO, "the disk broke");
        memcpy(ranges[i].data, r->bytes.data + ranges[i].offset, ranges[i].length);
    }
    return FLOE_OK;
}

static floe_status start(void *self, const floe_range *range, void **ticket, floe_error *err) {
    rig *r = self;
    *ticket = NULL;
    FLOE_TRY(serve(r, range, 1, err));
    r->most_in_flight = (size_t)floe_max(r->most_in_flight, ++r->in_flight);
    return FLOE_OK;
}

static void cancel(void *self, void *ticket) {
    (void)ticket;
    ((rig *)self)->in_flight--;
}

static floe_status await(void *self, void *ticket, floe_error *err) {
    (void)err;
    cancel(self, ticket);
    return FLOE_OK;
}

static void count_close(void *self) { ((rig *)self)->open_now--; }

static floe_status count_open(void *context, const char *path, uint64_t length, floe_source **out,
                              floe_error *err) {
    (void)length;
    rig *r = context;
    floe_source_ops ops = {.size = sizeof ops, .read = serve, .close = count_close};
    if (r->overlaps) ops.start = start, ops.wait = await, ops.cancel = cancel;
    r->opens++;
    r->most_open = (size_t)floe_max(r->most_open, ++r->open_now);
    return floe_source_open(&ops, r, path, r->bytes.len, out, err);
}

/* Vector i holds i, 1000 and 2^40. `padding` bytes of another blob follow each. */
static void rig_init(rig *r, size_t count, size_t padding) {
    static const uint8_t filler[100 * FLOE_KIB];
    *r = (rig){.options = {.size = sizeof r->options, .open = count_open, .context = r}};
    floe_puffin_writer *writer;
    assert_ok(floe_puffin_writer_new(floe_buf_sink(&r->bytes), &writer, &test_error));
    for (size_t i = 0; i < count; i++) {
        floe_bitmap *bitmap = bitmap_of(POSITIONS((int64_t)i, 1000, INT64_C(1) << 40));
        floe_buf bytes = bytes_of(bitmap, FLOE_BITMAP_DV_BLOB);
        snprintf(r->data_files[i], sizeof r->data_files[i], "data-%zu", i);
        floe_puffin_property properties[] = {{"referenced-data-file", r->data_files[i]},
                                             {"cardinality", "3"}};
        floe_puffin_blob blob = {
            .size = sizeof blob, .type = FLOE_DV_BLOB_TYPE, .properties = properties, .property_count = 2};
        floe_puffin_blob pad = {.size = sizeof pad, .type = "padding"};
        assert_ok(floe_puffin_writer_add(writer, &blob, floe_buf_view(&bytes), &test_error));
        assert_ok(floe_puffin_writer_add(writer, &pad, (floe_view){filler, padding}, &test_error));
        r->entries[i] =
            (floe_dv_entry){"a.puffin", 0, (int64_t)blob.offset, (int64_t)blob.length, r->data_files[i], 3};
        floe_buf_release(&bytes);
        floe_bitmap_free(bitmap);
    }
    assert_ok(floe_puffin_writer_finish(writer, NULL, 0, 0, &test_error));
    floe_puffin_writer_free(writer);
}

/* Reads, checks what must hold after any outcome, and frees the bitmaps. */
static floe_status read_checked(rig *r, const floe_dv_entry *entries, size_t count, floe_bitmap **out) {
    r->opens = r->reads = r->most_open = r->most_in_flight = 0;
    floe_status s = floe_dv_read(entries, count, &r->options, out, &test_error);
    require(!r->open_now && !r->in_flight);
    for (size_t i = 0; i < count; i++) {
        require(!out[i] == !!s);
        if (s) continue;
        int64_t number = strtoll(entries[i].data_file + strlen("data-"), NULL, 10), listed[4];
        assert_int_equal(floe_bitmap_list(out[i], 0, listed, 4), 3);
        require(listed[0] == number && listed[1] == 1000 && listed[2] == INT64_C(1) << 40);
        floe_bitmap_free(out[i]);
    }
    return s;
}

static floe_status read_first(rig *r, size_t count) { return read_checked(r, r->entries, count, r->out); }

static void neighbours_cost_one_read_in_any_order(void **state) {
    (void)state;
    static const size_t counts[] = {2, 16, 64}, paddings[] = {0, 1, 4096, 64 * FLOE_KIB};
    uint64_t seed = 1;
    for (size_t c = 0; c < FLOE_COUNT(counts); c++)
        for (size_t p = 0; p < FLOE_COUNT(paddings); p++) {
            rig r;
            rig_init(&r, counts[c], paddings[p]);
            for (int round = 0; round < 8; round++) {
                r.overlaps = round % 2;
                assert_ok(read_first(&r, counts[c]));
                require(r.opens == 1 && r.reads == 1);
                shuffle(&seed, r.entries, counts[c], sizeof *r.entries);
            }
            floe_buf_release(&r.bytes);
        }
}

static void the_plan_decides_what_is_merged(void **state) {
    (void)state;
    static const struct {
        uint64_t gap, cap;
        size_t reads;
    } rows[] = {{0, 0, 8}, {FLOE_MIB, 0, 1}, {FLOE_MIB, 150 * FLOE_KIB, 4}, {FLOE_NO_GAP, 0, 8}};
    rig r;
    rig_init(&r, 8, 100 * FLOE_KIB);
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        floe_plan_options plan = {sizeof plan, rows[i].gap, rows[i].cap};
        r.options.plan = &plan;
        assert_ok(read_first(&r, 8));
        assert_int_equal(r.reads, rows[i].reads);
    }
    floe_buf_release(&r.bytes);
}

static void opens_each_file_once_and_overlaps_their_reads(void **state) {
    (void)state;
    static const char *const names[] = {"c", "a", "e", "b", "d"};
    rig r;
    rig_init(&r, MOST, 0);
    r.overlaps = true;
    r.entries[7] = r.entries[2]; /* a vector may be asked for twice */
    for (size_t i = 0; i < MOST; i++) r.entries[i].puffin_file = names[i % 5];
    assert_ok(read_first(&r, MOST));
    require(r.opens == 5 && r.reads == 5 && r.most_in_flight == 5);
    r.options.max_open_files = 2;
    assert_ok(read_first(&r, MOST));
    require(r.opens == 5 && r.reads == 5 && r.most_open == 2);
    assert_ok(read_first(&r, 0));
    assert_int_equal(r.opens, 0);
    floe_buf_release(&r.bytes);
}

static void refuses_a_bad_entry_before_any_io(void **state) {
    (void)state;
    static const struct {
        floe_dv_entry entry;
        const char *message;
    } rows[] = {
        {{NULL, 0, 4, 30, "d", 1}, "entry 2 names no Puffin file"},
        {{"", 0, 4, 30, "d", 1}, "names no Puffin file"},
        {{"z", 0, 4, 30, NULL, 1}, "at byte 4 of 'z': entry 2 names no data file"},
        {{"z", 0, -1, 30, "d", 1}, "negative offset"},
        {{"z", 0, 4, 19, "d", 1}, "too short"},
        {{"z", 0, 4, INT64_MIN, "d", 1}, "too short"},
        {{"z", 0, 4, FLOE_DV_MAX_LENGTH + 1, "d", 1}, "256 MiB"},
        {{"z", 0, 4, 30, "d", -1}, "negative cardinality"},
        {{"z", -1, 4, 30, "d", 1}, "negative file length"},
        {{"z", 33, 4, 30, "d", 1}, "passes the end"},
        {{"z", 0, INT64_MAX - 29, 30, "d", 1}, "passes the end"},
        {{"a.puffin", 0, 5, 100000, "d", 1}, "passes the end"},
        {{"a.puffin", 100000, 500, 30, "d", 1}, "another file length"},
    };
    rig r;
    rig_init(&r, 2, 0);
    r.entries[0].puffin_length = (int64_t)r.bytes.len;
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        r.entries[2] = rows[i].entry;
        assert_fails(read_first(&r, 3), FLOE_INVALID, rows[i].message);
        assert_int_equal(r.opens, 0);
    }
    r.options.flags = 2;
    assert_fails(read_first(&r, 1), FLOE_INVALID, "unknown flags");
    floe_buf_release(&r.bytes);
}

static void names_the_file_and_offset_of_any_damage(void **state) {
    (void)state;
    rig r;
    rig_init(&r, 3, 0);
    floe_dv_entry *second = &r.entries[1];
    char place[64];
    snprintf(place, sizeof place, "at byte %" PRId64 " of 'a.puffin'", second->offset);
    for (int64_t bit = 0; bit < 8 * second->length; bit++) {
        r.bytes.data[second->offset + bit / 8] ^= 1u << bit % 8;
        assert_fails(read_first(&r, 3), FLOE_CORRUPT, place);
        require(strstr(test_error.message, bit < 32 ? "length" : bit < 64 ? "magic" : "CRC-32"));
        r.bytes.data[second->offset + bit / 8] ^= 1u << bit % 8;
    }
    second->cardinality = 4;
    assert_fails(read_first(&r, 3), FLOE_CORRUPT, "the cardinality is 3 and not 4");
    require(strstr(test_error.message, place));
    second->cardinality = 3;

    r.options.plan = &(floe_plan_options){sizeof(floe_plan_options), 0, 1};
    r.fail_at_read = 1;
    assert_fails(read_checked(&r, second, 2, r.out), FLOE_IO, "the disk broke");
    require(strstr(test_error.message, place));
    r.fail_at_read = 0;

    r.entries[0].puffin_length = (int64_t)r.bytes.len--;
    assert_fails(read_first(&r, 3), FLOE_CORRUPT, "cut short");
    r.entries[0].puffin_length = 0;
    r.bytes.len = (size_t)(second->offset + second->length - 1);
    assert_fails(read_first(&r, 3), FLOE_CORRUPT, place);
    floe_buf_release(&r.bytes);
}

static void checks_entries_against_the_footer_on_request(void **state) {
    (void)state;
    static const struct {
        const char *from, *to, *message; /* an edit of the footer */
    } rows[] = {
        {"vector-v1", "vector-v9", "another type, 'deletion-vector-v9'"},
        {"data-0", "data-7", "another data file, 'data-7'"},
        {"referenced", "REFERENCED", "another data file, ''"},
        {"\"3\"", "\"4\"", "another cardinality, '4'"},
        {"\"3\"", "\"x\"", "another cardinality, 'x'"},
        {"\"offset\":4", "\"offset\":5", "lists no blob"},
        {"\"referenced-data-file\":\"data-0\",\"cardinality\":\"3\"}",
         "\"a\":\"b\"},\"compression-codec\":\"lz4\"                ", "another codec, 'lz4'"},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        rig r;
        rig_init(&r, 4, 10);
        r.options.flags = FLOE_DV_CHECK_FOOTER;
        assert_ok(read_first(&r, 4));
        require(r.opens == 1 && r.reads == 2);
        uint8_t *at = memmem(r.bytes.data, r.bytes.len, rows[i].from, strlen(rows[i].from));
        require(at && strlen(rows[i].from) == strlen(rows[i].to));
        memcpy(at, rows[i].to, strlen(rows[i].to)); // NOLINT(bugprone-not-null-terminated-result)
        assert_fails(read_first(&r, 4), FLOE_CORRUPT, rows[i].message);
        require(strstr(test_error.message, "at byte 4 of 'a.puffin'"));
        r.options.flags = 0;
        assert_ok(read_first(&r, 4));
        floe_buf_release(&r.bytes);
    }
}

static void save(const char *path, floe_view bytes) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0 && !floe_write_all(fd, bytes));
    floe_close(fd);
}

static void opens_local_paths_and_file_urls(void **state) {
    (void)state;
    static const struct {
        const char *prefix, *suffix;
        floe_status status;
    } rows[] = {{"", "", FLOE_OK},
                {"file:", "", FLOE_OK},
                {"file://", "", FLOE_OK},
                {"FILE://localhost", "", FLOE_OK},
                {"", ".gone", FLOE_NOT_FOUND},
                {"file://elsewhere", "", FLOE_UNSUPPORTED},
                {"s3://bucket", "", FLOE_UNSUPPORTED}};
    rig r;
    rig_init(&r, 1, 0);
    r.options.open = NULL;
    char *folder = test_folder_new(), *path = floe_format("%s/a%%20b.puffin", folder);
    save(path, floe_buf_view(&r.bytes));
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        char *name = floe_format("%s%s%s", rows[i].prefix, path, rows[i].suffix);
        r.entries[0].puffin_file = name;
        assert_int_equal(read_first(&r, 1), rows[i].status);
        require(!rows[i].status || strstr(test_error.message, name));
        free(name);
    }
    free(path);
    test_folder_remove(folder);
    floe_buf_release(&r.bytes);
}

static void thousands_of_files_stay_under_the_descriptor_limit(void **state) {
    (void)state;
    enum { FILES = 3000, LIMIT = 40 };
    static floe_dv_entry entries[FILES];
    static floe_bitmap *out[FILES];
    rig r;
    rig_init(&r, 2, 0);
    char *folder = test_folder_new();
    for (size_t i = 0; i < FILES; i++) {
        entries[i] = r.entries[i % 2];
        entries[i].puffin_file = floe_format("%s/%zu.puffin", folder, i);
        save(entries[i].puffin_file, floe_buf_view(&r.bytes));
    }
    struct rlimit before;
    require(!getrlimit(RLIMIT_NOFILE, &before));
    require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, before.rlim_max}));
    r.overlaps = true;
    assert_ok(read_checked(&r, entries, FILES, out));
    require(r.opens == FILES && r.most_open == LIMIT / 4);
    r.options.open = NULL;
    assert_ok(read_checked(&r, entries, FILES, out));
    require(!setrlimit(RLIMIT_NOFILE, &before));
    for (size_t i = 0; i < FILES; i++) free((void *)entries[i].puffin_file);
    test_folder_remove(folder);
    floe_buf_release(&r.bytes);
}

static void any_failed_read_or_allocation_leaves_nothing(void **state) {
    (void)state;
    rig r;
    rig_init(&r, 6, 100 * FLOE_KIB);
    r.overlaps = true;
    r.options.flags = FLOE_DV_CHECK_FOOTER;
    r.entries[1].puffin_file = r.entries[4].puffin_file = "b.puffin";
    for (r.fail_at_read = 1; r.fail_at_read <= 8; r.fail_at_read++)
        assert_fails(read_first(&r, 6), FLOE_IO, "the disk broke");
    for (uint64_t nth = 1;; nth++) {
        test_fail_allocation(nth);
        floe_status s = read_first(&r, 6);
        if (test_fail_allocation(0)) {
            require(!s && nth > 20);
            break;
        }
        assert_fails(s, FLOE_NO_MEMORY, "out of memory");
    }
    floe_buf_release(&r.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbours_cost_one_read_in_any_order),
        cmocka_unit_test(the_plan_decides_what_is_merged),
        cmocka_unit_test(opens_each_file_once_and_overlaps_their_reads),
        cmocka_unit_test(refuses_a_bad_entry_before_any_io),
        cmocka_unit_test(names_the_file_and_offset_of_any_damage),
        cmocka_unit_test(checks_entries_against_the_footer_on_request),
        cmocka_unit_test(opens_local_paths_and_file_urls),
        cmocka_unit_test(thousands_of_files_stay_under_the_descriptor_limit),
        cmocka_unit_test(any_failed_read_or_allocation_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
