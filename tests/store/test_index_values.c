/* The forms of an index value, and the room that they take. */
#include "index/value.h"
#include "support/check.h"

static floe_entry decoded(const floe_templates *templates, floe_view value) {
    floe_entry entry = {0};
    floe_view found = floe_templates_find(floe_buf_view(&templates->blob));
    assert_ok(floe_templates_decode(found, value, "test", &entry, &test_error));
    return entry;
}

static floe_view round_trip(floe_templates *templates, const floe_entry *entry,
                            uint8_t room[FLOE_VALUE_MAX]) {
    floe_view value;
    assert_ok(floe_templates_encode(templates, entry, room, &value, &test_error));
    floe_entry back = decoded(templates, value);
    assert_memory_equal(&back, entry, sizeof back);
    return value;
}

static uint64_t any_length(uint64_t *random, unsigned bits) {
    return test_random(random) >> (64 - bits) >> test_below(random, bits);
}

static void test_any_entry_comes_back_also_past_the_last_template(void **state) {
    (void)state;
    floe_templates templates = {0};
    uint8_t room[FLOE_VALUE_MAX];
    uint64_t random = 1, forms[5] = {0};
    for (uint64_t i = 0; i < 40000; i++) {
        floe_entry entry = {.size = any_length(&random, 42),
                            .modified_us = (int64_t)test_random(&random),
                            .checksum = test_random(&random),
                            .mode = i % 4 ? 0100644 : UINT32_MAX,
                            .flags = (uint32_t)test_below(&random, 16),
                            .pack = i % 2 ? ~i : 7,
                            .item = (uint32_t)any_length(&random, 32),
                            .row = (uint32_t)any_length(&random, 32),
                            .offset = any_length(&random, 42),
                            .listing = i % 3};
        if (i % 5 < 2) entry.place[i % 5] = (uint32_t)any_length(&random, 32);
        forms[round_trip(&templates, &entry, room).data[0]]++;
    }
    require(templates.by_hash.count == 16384 && forms[2] && forms[3] && forms[4]);
    floe_templates_release(&templates);
}

static void test_an_import_takes_less_room_than_in_format_1(void **state) {
    (void)state;
    floe_templates templates = {0};
    uint8_t room[FLOE_VALUE_MAX];
    uint64_t random = 1, bytes = 0;
    enum { FILES = 20000, FORMAT_1_BYTES = 36 };
    for (uint32_t i = 0; i < FILES; i++) {
        floe_entry entry = {NULL,
                            1000,
                            INT64_C(1700000000000000) + (int64_t)test_below(&random, 86400000000),
                            test_random(&random),
                            0100644,
                            FLOE_ENTRY_COMPRESSED,
                            .pack = 1 + i / 5000,
                            .item = i % 5000,
                            .row = i,
                            .offset = i % 5000 * 200,
                            .listing = 9,
                            .place = {9000, i % 64 * 1000}};
        bytes += round_trip(&templates, &entry, room).len;
    }
    assert_in_range((bytes + templates.blob.len) / FILES, 20, FORMAT_1_BYTES - 6);
    floe_templates_release(&templates);
}

static void test_format_1_is_read_and_bad_values_are_not(void **state) {
    (void)state;
    static const uint8_t old[] = {1, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0, 6, 7, 8, 9, 3, 21};
    floe_entry entry = decoded(&(floe_templates){0}, (floe_view){old, sizeof old});
    floe_entry wanted = {NULL,        9,           -2,
                         6,           10,          FLOE_ENTRY_HAS_ATTRIBUTES | FLOE_ENTRY_FORMAT_1,
                         .pack = 5,   .item = 7,   .row = 7,
                         .offset = 8, .listing = 5};
    assert_memory_equal(&entry, &wanted, sizeof entry);
    require(!floe_templates_find(floe_view_of("PFA1{\"blobs\":[]}")).len);

    static const struct {
        uint8_t bytes[20];
        size_t length;
        const char *message;
    } bad[] = {{{3}, 15, "out of range"},
               {{3}, 14, "cut short"},
               {{4}, 16, "cut short"},
               {{5}, 20, "unknown form"},
               {{0}, 0, "cut short"}};
    for (size_t i = 0; i < FLOE_COUNT(bad); i++)
        assert_fails(floe_templates_decode(floe_view_of(""), (floe_view){bad[i].bytes, bad[i].length}, "test",
                                           &entry, &test_error),
                     FLOE_CORRUPT, bad[i].message);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_entry_comes_back_also_past_the_last_template),
        cmocka_unit_test(test_an_import_takes_less_room_than_in_format_1),
        cmocka_unit_test(test_format_1_is_read_and_bad_values_are_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
