/* Fuzzes the Avro reader. The input is a byte of options, then a whole file, or else edits to one part of a
 * file that uses every Avro type. What is read must survive being written and read again. */
#include "edits.h"
#include "format/avro/container.h"

#include <zlib.h>
#include <zstd.h>

enum { WHOLE, SCHEMA, RECORDS, PACKED, FRAMING, PARTS };

static const floe_avro_field pair[] = {{5, "key", .kind = FLOE_AVRO_INT},
                                       {6, "value", FLOE_AVRO_BOOLEAN, .optional = true}};
static const floe_avro_field fields[] = {
    {1, "number", .kind = FLOE_AVRO_LONG},
    {2, "inner", FLOE_AVRO_RECORD, .count = 1},
    {3, "text", FLOE_AVRO_STRING, .optional = true},
    {4, "pairs", FLOE_AVRO_MAP, .optional = true, .count = 2, .parts = pair},
    {7, "list", FLOE_AVRO_LIST, .optional = true, .count = 1, .parts = pair}};
static const floe_avro_layout layout = {"test", fields, FLOE_COUNT(fields)};

#define JSON(...) #__VA_ARGS__
// clang-format off
static const char schema[] = JSON({"type":"record","name":"r","namespace":"n","fields":[
    {"field-id":2,"type":{"type":"record","name":"i","fields":[{"field-id":3,"type":["null","string"]}]}},
    {"field-id":4,"type":{"type":"array","items":{"type":"record","name":"p","fields":[
        {"field-id":6,"type":"boolean"},{"field-id":5,"type":"int"}]}}},
    {"field-id":7,"type":{"type":"array","items":"long"}},
    {"type":{"type":"map","values":["n.p","float",{"type":"fixed","name":"f","size":2}]}},
    {"type":{"type":"enum","name":"e"}},
    {"field-id":1,"type":"long"}]});
// clang-format on
static const char record[] = "\x02\x04hi"
                             "\x01\x04\x01\x06\x00"
                             "\x04\x02\x04\x00"
                             "\x02\x02k\x04xx\x00"
                             "\x00\x54";

static floe_error error;

static void put_counted(floe_buf *out, floe_view bytes) {
    floe_buf_varint(out, 2 * bytes.len);
    floe_buf_view_append(out, bytes);
}

static void pack(floe_avro_codec codec, floe_buf *block) {
    enum { ZLIB_HEADER = 2 };
    static uint8_t packed[1 << 16];
    uLongf length = sizeof packed;
    if (codec == FLOE_AVRO_DEFLATE && compress(packed, &length, block->data, block->len) == Z_OK)
        must(floe_buf_set(block, (floe_view){packed + ZLIB_HEADER, length - ZLIB_HEADER}, &error));
    if (codec == FLOE_AVRO_ZSTD &&
        !ZSTD_isError(length = ZSTD_compress(packed, length, block->data, block->len, 1)))
        must(floe_buf_set(block, (floe_view){packed, length}, &error));
}

static void make_file(int part, floe_avro_codec codec, floe_view edits, floe_buf *out) {
    static const char *const codecs[] = {"null", "deflate", "zstandard"};
    floe_buf text = {0}, block = {0};
    floe_buf_text(&text, schema);
    for (int i = 0; i < 2; i++) floe_buf_append(&block, record, sizeof record - 1);
    if (part == SCHEMA || part == RECORDS) apply_edits(part == SCHEMA ? &text : &block, edits);
    pack(codec, &block);
    if (part == PACKED) apply_edits(&block, edits);
    floe_buf_text(out, FLOE_AVRO_MAGIC "\x04\x16"
                                       "avro.schema");
    put_counted(out, floe_buf_view(&text));
    put_counted(out, floe_view_of("avro.codec"));
    put_counted(out, floe_view_of(codecs[codec]));
    floe_buf_byte(out, 0);
    floe_buf_text(out, "the sync marker.\x04");
    put_counted(out, floe_buf_view(&block));
    floe_buf_text(out, "the sync marker.");
    if (part == FRAMING) apply_edits(out, edits);
    floe_buf_release(&text);
    floe_buf_release(&block);
}

static floe_status read_file(floe_view file, floe_buf *records, uint64_t *count) {
    floe_avro_reader *reader;
    floe_avro_value *values;
    floe_status s = floe_avro_reader_new(file, "input", &layout, true, &reader, &error);
    for (*count = 0; !s && !(s = floe_avro_reader_next(reader, &values, &error)) && values; ++*count)
        floe_avro_encode(records, fields, layout.count, values);
    floe_avro_reader_free(reader);
    return s;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    int part = data[0] % PARTS;
    floe_view rest = {data + 1, size - 1};
    floe_buf file = {0}, records = {0}, again = {0};
    uint64_t count;
    if (part != WHOLE) make_file(part, (floe_avro_codec)(data[0] / PARTS % 3), rest, &file);
    if (!refused(read_file(part == WHOLE ? rest : floe_buf_view(&file), &records, &count))) {
        must(floe_avro_write(&layout, (const char *[]){NULL}, &records, count, &file, &error));
        must(read_file(floe_buf_view(&file), &again, &count));
        if (!floe_view_equal(floe_buf_view(&records), floe_buf_view(&again))) abort();
    } else if (part != WHOLE && rest.len < 3) {
        abort();
    }
    floe_buf_release(&file);
    floe_buf_release(&records);
    floe_buf_release(&again);
    return 0;
}
