/* Avro files: ours read back, others' are read by field id, and bad ones are refused. */
#include "format/avro/container.h"
#include "support/allocations.h"
#include "support/check.h"

#include <zstd.h>

enum { NUMBER, INNER, TEXT, PAIRS, FIELDS };
static const floe_avro_field pair[] = {{5, "key", .kind = FLOE_AVRO_INT},
                                       {6, "value", .kind = FLOE_AVRO_BYTES}};
static const floe_avro_field fields[FIELDS] = {
    [NUMBER] = {1, "number", .kind = FLOE_AVRO_LONG},
    [INNER] = {2, "inner", FLOE_AVRO_RECORD, .count = 1},
    [TEXT] = {3, "text", FLOE_AVRO_STRING, .optional = true},
    [PAIRS] = {4, "pairs", FLOE_AVRO_MAP, .optional = true, .count = 2, .parts = pair}};
static const floe_avro_layout layout = {"test", fields, FIELDS};

#define BYTES(text) ((floe_view){(const uint8_t *)(text), sizeof(text) - 1})

static void encode_records(size_t count, floe_buf *out) {
    static const int64_t numbers[] = {0, -1, INT64_MAX, INT64_MIN, 300};
    for (size_t i = 0; i < count; i++) {
        floe_avro_value values[FIELDS] = {[NUMBER] = floe_avro_number(numbers[i % FLOE_COUNT(numbers)])};
        if (i % 2) values[TEXT] = floe_avro_bytes((floe_view){(const uint8_t *)"some\0text", i % 10});
        if (i % 3) values[PAIRS] = floe_avro_items(i % 3 - 1, i % 3 == 2 ? BYTES("\x02\x04hi") : BYTES(""));
        floe_avro_encode(out, fields, FIELDS, values);
    }
}

static floe_status write_file(size_t count, floe_buf *records, floe_buf *out) {
    encode_records(count, records);
    return floe_avro_write(&layout, (const char *[]){"note", "hello", NULL}, records, count, out,
                           &test_error);
}

/* Encodes again what it reads. */
static floe_status read_file(floe_view file, floe_buf *out) {
    floe_avro_reader *reader;
    floe_avro_value *values;
    floe_buf_clear(out);
    floe_status s = floe_avro_reader_new(file, "test.avro", &layout, true, &reader, &test_error);
    while (!s && !(s = floe_avro_reader_next(reader, &values, &test_error)) && values)
        floe_avro_encode(out, fields, FIELDS, values);
    floe_avro_reader_free(reader);
    return s ? s : floe_buf_status(out, &test_error);
}

static void records_read_back_whatever_allocation_fails(void **state) {
    (void)state;
    static const size_t counts[] = {0, 1, 30, 20000};
    for (size_t i = 0; i < FLOE_COUNT(counts); i++) {
        for (uint64_t nth = 1, reached = true; reached; nth++) {
            floe_buf records = {0}, file = {0}, again = {0};
            test_fail_allocation(nth);
            floe_status s = write_file(counts[i], &records, &file);
            if (!s) s = read_file(floe_buf_view(&file), &again);
            reached = !test_fail_allocation(0);
            require(s == (reached ? FLOE_NO_MEMORY : FLOE_OK));
            if (!s) assert_view_equal(floe_buf_view(&records), floe_buf_view(&again));
            if (!s && counts[i] > 1000) require(file.len < records.len / 4);
            floe_buf_release(&records);
            floe_buf_release(&file);
            floe_buf_release(&again);
        }
    }
}

static void no_damage_passes(void **state) {
    (void)state;
    floe_buf records = {0}, file = {0}, again = {0};
    assert_ok(write_file(6, &records, &file));
    for (size_t length = 0; length < file.len; length++)
        assert_fails(read_file((floe_view){file.data, length}, &again), FLOE_CORRUPT, "of 'test.avro'");
    for (size_t bit = 0; bit < 8 * file.len; bit++) {
        file.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        floe_status s = read_file(floe_buf_view(&file), &again);
        /* A damaged name of the checksum hides it, but then all that it covers is intact. */
        require(s == FLOE_CORRUPT || (!s && bit / 8 < 6 + strlen(FLOE_AVRO_CHECKSUM_KEY)));
        if (!s) assert_view_equal(floe_buf_view(&records), floe_buf_view(&again));
        file.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    floe_buf_release(&records);
    floe_buf_release(&file);
    floe_buf_release(&again);
}

/* ---- Files made by hand ---- */

static void put_counted(floe_buf *out, floe_view bytes) {
    floe_buf_varint(out, 2 * bytes.len);
    floe_buf_view_append(out, bytes);
}

/* In `schema`, ' stands for ". */
static floe_status read_foreign(const char *schema, const char *codec, int64_t count, floe_view block,
                                floe_buf *out) {
    floe_buf file = {0};
    floe_buf_text(&file, FLOE_AVRO_MAGIC "\x04");
    put_counted(&file, floe_view_of("avro.schema"));
    put_counted(&file, floe_view_of(schema));
    for (size_t i = file.len - strlen(schema); i < file.len; i++)
        if (file.data[i] == '\'') file.data[i] = '"';
    put_counted(&file, floe_view_of("avro.codec"));
    put_counted(&file, floe_view_of(codec));
    floe_buf_view_append(&file, BYTES("\0the sync marker."));
    floe_buf_varint(&file, floe_zigzag(count));
    put_counted(&file, block);
    floe_buf_text(&file, "the sync marker.");
    floe_status s = read_file(floe_buf_view(&file), out);
    floe_buf_release(&file);
    return s;
}

#define RECORD(name, members) "{'type':'record','name':'" name "','fields':[" members "]}"
#define FIELD(id, type) "{'name':'f','field-id':" #id ",'type':" type "}"
#define ARRAY(items) "{'type':'array','items':" items "}"
/* The required fields, after `more`. */
#define WITH(more) RECORD("r", more "," FIELD(1, "'int'") "," FIELD(2, RECORD("i", "")))
#define PLAIN WITH(FIELD(9, "'null'"))

static void fields_are_found_by_id(void **state) {
    (void)state;
    const struct {
        const char *schema;
        floe_view stored, expected;
    } cases[] = {
        {PLAIN, BYTES("\x54"), BYTES("\x54\0\0")},
        {RECORD("r", FIELD(2, RECORD("i", FIELD(1, "'long'") "," FIELD(3, "['string','null']"))) "," FIELD(
                         1, "{'type':'long','logicalType':'x'}")),
         BYTES("\x08\0\x02z\x54"), BYTES("\x54\x02\x02z\0")},
        /* Parts in another order, and blocks that state their size. */
        {WITH(FIELD(4,
                    ARRAY(RECORD("p", FIELD(6, "'bytes'") "," FIELD(7, "'boolean'") "," FIELD(5, "'int'"))))),
         BYTES("\x01\x08\x02x\x01\x06\x02\x02y\0\x08\0\x54"), BYTES("\x54\0\x02\x04\x06\x02x\x08\x02y\0")},
        {WITH(FIELD(7, "'float'") "," FIELD(8, "{'type':'map','values':'double'}") "," FIELD(
             9, "{'type':'enum','name':'e','symbols':['a']}")),
         BYTES("4444\x02\x02k88888888\0\0\x54"), BYTES("\x54\0\0")},
        /* Two types of one short name, and references to each. */
        {WITH(FIELD(7, "{'type':'fixed','name':'x','size':1}") "," FIELD(
             8, RECORD("n.q", FIELD(7, "{'type':'fixed','name':'x','size':2}") "," FIELD(
                                  7, "'x'"))) "," FIELD(9, "'x'") "," FIELD(10, "'n.x'")),
         BYTES("12222122\x54"), BYTES("\x54\0\0")}};
    floe_buf out = {0};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        assert_ok(read_foreign(cases[i].schema, "null", 1, cases[i].stored, &out));
        assert_view_equal(floe_buf_view(&out), cases[i].expected);
    }
    floe_buf_release(&out);
}

static void zstd_blocks_are_read(void **state) {
    (void)state;
    enum { RECORDS = 50000 };
    static uint8_t plain[RECORDS], packed[RECORDS];
    floe_buf expected = {0}, out = {0};
    uint64_t random = 1;
    for (size_t i = 0; i < RECORDS; i++) {
        plain[i] = (uint8_t)test_below(&random, 16);
        floe_buf_le(&expected, plain[i], 3);
    }
    /* As two frames, which is allowed. */
    size_t length = ZSTD_compress(packed, sizeof packed, plain, 100, 1);
    length += ZSTD_compress(packed + length, sizeof packed - length, plain + 100, RECORDS - 100, 1);
    assert_ok(read_foreign(PLAIN, "zstandard", RECORDS, (floe_view){packed, length}, &out));
    assert_view_equal(floe_buf_view(&out), floe_buf_view(&expected));
    assert_fails(read_foreign(PLAIN, "zstandard", RECORDS, (floe_view){packed, length - 1}, &out),
                 FLOE_CORRUPT, "cannot be unpacked");
    floe_buf_release(&expected);
    floe_buf_release(&out);
}

static void bad_files_are_refused(void **state) {
    (void)state;
    const struct {
        const char *schema, *codec;
        int64_t count;
        floe_view stored;
        const char *message;
    } cases[] = {
        {"{", "null", 1, BYTES("\0"), "not valid JSON"},
        {"'long'", "null", 1, BYTES("\0"), "where a record belongs"},
        {WITH(FIELD(9, "['null','r']")), "null", 1, BYTES("\0\0"), "unknown or recursive type 'r'"},
        {WITH(FIELD(9, "7")), "null", 1, BYTES("\0"), "not a type"},
        {WITH(FIELD(9, "{'type':'fixed','name':'x','size':-1}")), "null", 1, BYTES("\0"), "without a size"},
        {WITH(FIELD(4, "'string'")), "null", 1, BYTES("\0\0"), "gives 'pairs' the wrong type"},
        {RECORD("r", FIELD(1, "'int'")), "null", 1, BYTES("\0"), "without 'inner' (field 2)"},
        {WITH(FIELD(9, "['null']")), "null", 1, BYTES("\x02\0"), "no branch 1"},
        {WITH(FIELD(9, "'bytes'")), "null", 1, BYTES("\x01\0"), "negative length"},
        {WITH(FIELD(9, ARRAY("'null'"))), "null", 1, BYTES("\xfe\xff\xff\xff\xff\xff\x7f\0\0"),
         "more items than bytes"},
        {WITH(FIELD(4, ARRAY(RECORD("p", FIELD(5, "'long'") "," FIELD(6, "'bytes'"))))), "null", 1,
         BYTES("\x02\x80\x80\x80\x80\x10\0\0\0"), "'key' is too large"},
        {PLAIN, "null", 1, BYTES("\0\0"), "goes on after its last record"},
        {PLAIN, "null", 0, BYTES("\0"), "bytes but no record"},
        {PLAIN, "null", -1, BYTES("\0"), "negative count"},
        {PLAIN, "deflate", 1, BYTES("\x01\x01\0\xfe"), "cannot be unpacked"},
        {PLAIN, "deflate", 1, BYTES("\x01\x01\0\xfe\xff\x80"), "within the unpacked block"},
        {PLAIN, "zstandard", 1, BYTES("\x28\xb5\x2f\xfd"), "cannot be unpacked"}};
    floe_buf out = {0};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++)
        assert_fails(read_foreign(cases[i].schema, cases[i].codec, cases[i].count, cases[i].stored, &out),
                     FLOE_CORRUPT, cases[i].message);
    assert_fails(read_foreign(PLAIN, "snappy", 1, BYTES("\0"), &out), FLOE_UNSUPPORTED,
                 "compressed with 'snappy'");
    floe_buf_release(&out);
}

static void small_files_cannot_cost_much(void **state) {
    (void)state;
    floe_buf deep = {0}, doubling = {0}, out = {0};
    for (int i = 0; i < 80; i++) floe_buf_byte(&deep, i < 40 ? '[' : ']');
    assert_fails(read_foreign(floe_buf_string(&deep), "null", 1, BYTES("\0"), &out), FLOE_UNSUPPORTED,
                 "levels");
    floe_buf_text(&doubling, "[" RECORD("t0", ""));
    for (int i = 0; i < 25; i++)
        floe_buf_printf(&doubling, "," RECORD("t%d", FIELD(9, "'t%d'") "," FIELD(9, "'t%d'")), i + 1, i, i);
    floe_buf_byte(&doubling, ']');
    assert_fails(read_foreign(floe_buf_string(&doubling), "null", 1, BYTES("\0"), &out), FLOE_UNSUPPORTED,
                 "types");

    uint8_t *zeros = calloc(4, FLOE_MIB), packed[1000];
    require(zeros);
    floe_view bomb = {packed, ZSTD_compress(packed, sizeof packed, zeros, 4 * FLOE_MIB, 1)};
    require(!ZSTD_isError(bomb.len));
    assert_fails(read_foreign(PLAIN, "zstandard", 4 << 20, bomb, &out), FLOE_CORRUPT, "unpacks to too much");
    free(zeros);
    floe_buf_release(&deep);
    floe_buf_release(&doubling);
    floe_buf_release(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(records_read_back_whatever_allocation_fails),
                                       cmocka_unit_test(no_damage_passes),
                                       cmocka_unit_test(fields_are_found_by_id),
                                       cmocka_unit_test(zstd_blocks_are_read),
                                       cmocka_unit_test(bad_files_are_refused),
                                       cmocka_unit_test(small_files_cannot_cost_much)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
