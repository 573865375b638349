/* Fuzzes the Puffin reader. The first byte says whether the rest is a whole file, a footer's JSON, or edits
 * to a file with every codec. jansson must agree with any JSON that is accepted. */
#include <floeberg/puffin.h>

#include "util/buf.h"

#include <jansson.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { WHOLE_FILE, FOOTER_JSON, EDITS, EDITS_WITH_LZ4_FOOTER, MODES };

static floe_error error;

static void insist(bool holds) {
    if (!holds) abort();
}

static void insist_on_place(floe_status s) {
    insist(!s || (s != FLOE_NO_MEMORY && strstr(error.message, "at byte")));
}

/* The number of blobs, or -1 if the file is refused. */
static long read_file(floe_view bytes) {
    floe_source *source;
    floe_puffin *puffin;
    insist(!floe_source_open_memory(bytes, "input", &source, &error));
    insist_on_place(
        floe_puffin_open(source, &(floe_puffin_options){sizeof(floe_puffin_options), 40}, &puffin, &error));
    long count = puffin ? (long)floe_puffin_blob_count(puffin) : -1;
    for (long i = 0; i < count; i++) {
        const floe_puffin_blob *blob = floe_puffin_blob_at(puffin, (size_t)i);
        insist(floe_fits(blob->offset, blob->length, bytes.len - floe_puffin_footer_length(puffin)));
        for (size_t p = 0; p < blob->property_count; p++)
            insist(floe_puffin_find_property(blob->properties, blob->property_count,
                                             blob->properties[p].key) == blob->properties[p].value);
        uint8_t *data;
        size_t length;
        insist_on_place(floe_puffin_read(puffin, (size_t)i, FLOE_MIB, &data, &length, &error));
        insist(length <= FLOE_MIB);
        floe_free(data);
    }
    floe_puffin_close(puffin);
    floe_source_close(source);
    return count;
}

static void read_json(floe_view json, floe_buf *file) {
    floe_buf_text(file, "PFA1 some bytes for blobs PFA1");
    floe_buf_view_append(file, json);
    floe_buf_le(file, json.len, 8); /* and no flags */
    floe_buf_text(file, "PFA1");
    long count = read_file(floe_buf_view(file));
    if (count < 0) return;
    json_t *tree =
        json_loadb((const char *)json.data, json.len, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    insist(tree && json_array_size(json_object_get(tree, "blobs")) == (size_t)count);
    json_decref(tree);
}

static void read_edited(floe_view edits, unsigned flags, floe_buf *file) {
    static const char *const codecs[] = {NULL, "lz4", "zstd"};
    static floe_buf samples[2];
    floe_buf *sample = &samples[flags];
    if (!sample->len) {
        floe_puffin_writer *writer;
        floe_puffin_property properties[] = {{"a", "\n"}, {"b", "\xc3\xa9"}};
        insist(!floe_puffin_writer_new(floe_buf_sink(sample), &writer, &error));
        for (size_t i = 0; i < FLOE_COUNT(codecs); i++) {
            floe_puffin_blob blob = {sizeof blob, "t", (int32_t[]){1, 2}, 2, -1, 1, codecs[i], properties, i,
                                     0,           0};
            insist(
                !floe_puffin_writer_add(writer, &blob, floe_view_of("again, again, again, again"), &error));
        }
        insist(!floe_puffin_writer_finish(writer, properties, 2, flags, &error));
        floe_puffin_writer_free(writer);
    }
    insist(!floe_buf_set(file, floe_buf_view(sample), &error));
    for (size_t at = 0; at + 3 <= edits.len; at += 3)
        file->data[floe_load_le(edits.data + at, 2) % file->len] = edits.data[at + 2];
    insist(read_file(floe_buf_view(file)) == FLOE_COUNT(codecs) || edits.len >= 3);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    floe_view rest = {data + 1, size - 1};
    floe_buf file = {0};
    switch (data[0] % MODES) {
    case WHOLE_FILE: read_file(rest); break;
    case FOOTER_JSON: read_json(rest, &file); break;
    case EDITS: read_edited(rest, 0, &file); break;
    default: read_edited(rest, FLOE_PUFFIN_LZ4_FOOTER, &file);
    }
    floe_buf_release(&file);
    return 0;
}
