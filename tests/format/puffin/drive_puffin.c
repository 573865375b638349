/* Copies a Puffin file to the output, with other codecs: drive_puffin FILE none|lz4|zstd none|lz4 */
#include <floeberg/puffin.h>

#include "support/check.h"

#include <unistd.h>

int main(int count, char **words) {
    require(count == 4);
    floe_source *source;
    floe_puffin *puffin;
    floe_puffin_writer *writer;
    assert_ok(floe_source_open_file(words[1], &source, &test_error));
    assert_ok(floe_puffin_open(source, NULL, &puffin, &test_error));
    assert_ok(floe_puffin_writer_new(floe_sink_for_descriptor(STDOUT_FILENO), &writer, &test_error));
    for (size_t i = 0; i < floe_puffin_blob_count(puffin); i++) {
        floe_puffin_blob blob = *floe_puffin_blob_at(puffin, i);
        blob.codec = strcmp(words[2], "none") ? words[2] : NULL;
        uint8_t *data;
        size_t length;
        assert_ok(floe_puffin_read(puffin, i, SIZE_MAX, &data, &length, &test_error));
        assert_ok(floe_puffin_writer_add(writer, &blob, (floe_view){data, length}, &test_error));
        floe_free(data);
    }
    size_t property_count;
    const floe_puffin_property *properties = floe_puffin_properties(puffin, &property_count);
    unsigned flags = strcmp(words[3], "lz4") ? 0 : FLOE_PUFFIN_LZ4_FOOTER;
    assert_ok(floe_puffin_writer_finish(writer, properties, property_count, flags, &test_error));
    floe_puffin_writer_free(writer);
    floe_puffin_close(puffin);
    floe_source_close(source);
    return 0;
}
