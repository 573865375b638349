/* Encodes records, and writes them as an Avro file of one block. */
#include "format/avro/container.h"

#include "util/hash.h"

#define ZLIB_CONST
#include <zlib.h>

/* Below this, setting deflate up costs more than the bytes that it saves. */
enum { DEFLATE_FROM = 8 << 10, DEFLATE_MEMORY_LEVEL = 8 };

static void put_long(floe_buf *out, int64_t value) { floe_buf_varint(out, floe_zigzag(value)); }

static void put_bytes(floe_buf *out, floe_view bytes) {
    put_long(out, (int64_t)bytes.len);
    floe_buf_view_append(out, bytes);
}

static void put_value(floe_buf *out, floe_avro_kind kind, const floe_avro_value *value) {
    switch (kind) {
    case FLOE_AVRO_BOOLEAN: floe_buf_byte(out, value->number != 0); break;
    case FLOE_AVRO_INT:
    case FLOE_AVRO_LONG: put_long(out, value->number); break;
    case FLOE_AVRO_STRING:
    case FLOE_AVRO_BYTES: put_bytes(out, value->bytes); break;
    case FLOE_AVRO_RECORD: break;
    default:
        if (value->number) {
            put_long(out, value->number);
            floe_buf_view_append(out, value->bytes);
        }
        put_long(out, 0);
    }
}

void floe_avro_encode(floe_buf *out, const floe_avro_field *fields, size_t count,
                      const floe_avro_value *values) {
    for (size_t i = 0; i < count; i++) {
        if (fields[i].optional) put_long(out, values[i].present);
        if (!fields[i].optional || values[i].present) put_value(out, fields[i].kind, &values[i]);
    }
}

/* ---- The schema ---- */

static void describe_fields(floe_buf *out, const floe_avro_field *fields, size_t count);

static void describe_record(floe_buf *out, int id, const floe_avro_field *fields, size_t count) {
    floe_buf_printf(out, "{\"type\":\"record\",\"name\":\"r%d\",", id);
    describe_fields(out, fields, count);
}

static void describe_type(floe_buf *out, const floe_avro_field *field) {
    static const char *const primitives[] = {[FLOE_AVRO_BOOLEAN] = "\"boolean\"",
                                             [FLOE_AVRO_INT] = "\"int\"",
                                             [FLOE_AVRO_LONG] = "\"long\"",
                                             [FLOE_AVRO_STRING] = "\"string\"",
                                             [FLOE_AVRO_BYTES] = "\"bytes\""};
    const floe_avro_field *parts = field->parts;
    switch (field->kind) {
    case FLOE_AVRO_RECORD: describe_record(out, field->id, field + 1, field->count); return;
    case FLOE_AVRO_LIST:
        floe_buf_printf(out, "{\"type\":\"array\",\"element-id\":%d,\"items\":", parts[0].id);
        describe_type(out, &parts[0]);
        break;
    case FLOE_AVRO_MAP:
        floe_buf_printf(out,
                        "{\"type\":\"array\",\"logicalType\":\"map\",\"items\":"
                        "{\"type\":\"record\",\"name\":\"k%d_v%d\",",
                        parts[0].id, parts[1].id);
        describe_fields(out, parts, field->count);
        break;
    case FLOE_AVRO_RECORD_LIST:
        floe_buf_printf(out, "{\"type\":\"array\",\"element-id\":%d,\"items\":", field->element_id);
        describe_record(out, field->element_id, parts, field->count);
        break;
    default: floe_buf_text(out, primitives[field->kind]); return;
    }
    floe_buf_byte(out, '}');
}

/* The end of a record's description. */
static void describe_fields(floe_buf *out, const floe_avro_field *fields, size_t count) {
    floe_buf_text(out, "\"fields\":[");
    for (size_t i = 0; i < count; i += 1 + (fields[i].kind == FLOE_AVRO_RECORD ? fields[i].count : 0)) {
        const floe_avro_field *field = &fields[i];
        floe_buf_printf(out, "%s{\"name\":\"%s\",\"field-id\":%d,\"type\":%s", i ? "," : "", field->name,
                        field->id, field->optional ? "[\"null\"," : "");
        describe_type(out, field);
        floe_buf_text(out, field->optional ? "],\"default\":null}" : "}");
    }
    floe_buf_text(out, "]}");
}

/* ---- The file ---- */

static void put_pair(floe_buf *out, const char *key, floe_view value) {
    put_bytes(out, floe_view_of(key));
    put_bytes(out, value);
}

/* Returns where the checksum's value ends. */
static size_t put_header(floe_buf *out, floe_view schema, const char *codec, const char *const *header) {
    char blank[FLOE_HASH_TEXT_SIZE];
    size_t words = 0;
    while (header[words]) words += 2;
    floe_buf_text(out, FLOE_AVRO_MAGIC);
    put_long(out, (int64_t)(3 + words / 2));
    put_pair(out, FLOE_AVRO_CHECKSUM_KEY, floe_view_of(floe_hash_text(0, blank)));
    size_t checksum_end = out->len;
    put_pair(out, "avro.schema", schema);
    put_pair(out, "avro.codec", floe_view_of(codec));
    for (size_t i = 0; i < words; i += 2) put_pair(out, header[i], floe_view_of(header[i + 1]));
    put_long(out, 0);
    return checksum_end;
}

/* With room for the worst case, only memory can fail. */
static void pack_deflate(floe_view plain, floe_buf *out) {
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.len};
    out->failed = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, DEFLATE_MEMORY_LEVEL,
                               Z_DEFAULT_STRATEGY) != Z_OK;
    stream.avail_out = (uInt)deflateBound(&stream, plain.len);
    stream.next_out = floe_buf_extend(out, stream.avail_out);
    if (stream.next_out && deflate(&stream, Z_FINISH) != Z_STREAM_END) out->failed = true;
    out->len = stream.total_out;
    deflateEnd(&stream);
}

static void put_file(floe_buf *out, floe_view schema, const char *codec, const char *const *header,
                     floe_view block, uint64_t count) {
    /* A marker need only be unlikely to occur in the block, which a hash of the block is. */
    uint8_t sync[FLOE_AVRO_SYNC_SIZE];
    floe_store_le(sync, floe_hash(block), 8);
    floe_store_le(sync + 8, floe_hash((floe_view){sync, 8}), 8);
    size_t checksum_end = put_header(out, schema, codec, header);
    floe_buf_append(out, sync, sizeof sync);
    if (count) {
        put_long(out, (int64_t)count);
        put_bytes(out, block);
        floe_buf_append(out, sync, sizeof sync);
    }
    if (out->failed) return;
    char checksum[FLOE_HASH_TEXT_SIZE];
    floe_hash_text(floe_hash(floe_view_from(floe_buf_view(out), checksum_end)), checksum);
    memcpy(out->data + checksum_end - (sizeof checksum - 1), checksum, sizeof checksum - 1);
}

floe_status floe_avro_write(const floe_avro_layout *layout, const char *const *header,
                            const floe_buf *records, uint64_t count, floe_buf *out, floe_error *err) {
    FLOE_TRY(floe_buf_status(records, err));
    if (records->len > FLOE_AVRO_MAX / 2)
        return floe_fail(err, FLOE_INVALID, "%zu bytes of records are too many for one Avro file",
                         records->len);
    floe_buf schema = {0}, packed = {0};
    bool compress = records->len >= DEFLATE_FROM;
    floe_buf_printf(&schema, "{\"type\":\"record\",\"name\":\"%s\",", layout->name);
    describe_fields(&schema, layout->fields, layout->count);
    if (compress) pack_deflate(floe_buf_view(records), &packed);
    floe_buf_clear(out);
    out->failed = schema.failed || packed.failed;
    put_file(out, floe_buf_view(&schema), compress ? "deflate" : "null", header,
             floe_buf_view(compress ? &packed : records), count);
    floe_buf_release(&schema);
    floe_buf_release(&packed);
    return floe_buf_status(out, err);
}
