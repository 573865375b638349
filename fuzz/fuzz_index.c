/* Fuzzes the index's own parsers: the input is a record's value, and the body of a root. */
#include "index/run.h"
#include "index/value.h"

#include <floeberg/puffin.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static floe_error error;

static void must(bool holds) {
    if (!holds) abort();
}

/* The input is a blob of templates, if it starts like one, and then the value. */
static void try_value(floe_view input) {
    floe_entry first = {0}, second = {0};
    floe_templates own = {0};
    uint8_t encoded[FLOE_VALUE_MAX];
    floe_view templates = floe_templates_find(input), value;
    if (templates.len) input = floe_view_from(input, (size_t)(templates.data - input.data) + templates.len);
    floe_status s = floe_templates_decode(templates, input, "input", &first, &error);
    must(!s || (s == FLOE_CORRUPT && strstr(error.message, "at byte")));
    if (s) return;
    must(!floe_value_decode(floe_cursor_at(floe_value_encode(&first, encoded), "copy", 0), &second, &error));
    must(!memcmp(&first, &second, sizeof first));

    second.row = second.item = 1;
    second.modified_us = -1;
    must(!floe_templates_encode(&own, &second, encoded, &value, &error));
    must(!floe_templates_encode(&own, &first, encoded, &value, &error));
    must(!floe_templates_decode(floe_templates_find(floe_buf_view(&own.blob)), value, "copy", &second,
                                &error));
    must(!memcmp(&first, &second, sizeof first));
    floe_templates_release(&own);
}

static void wrap_in_puffin(floe_view body, floe_buf *file) {
    floe_puffin_writer *writer;
    floe_puffin_blob blob = {.size = sizeof blob, .type = "floeberg-index-root-v1"};
    must(!floe_puffin_writer_new(floe_buf_sink(file), &writer, &error));
    must(!floe_puffin_writer_add(writer, &blob, body, &error));
    must(!floe_puffin_writer_finish(writer, NULL, 0, 0, &error));
    floe_puffin_writer_free(writer);
}

static void try_root(floe_view input) {
    floe_buf file = {0};
    floe_index_io io = {0};
    floe_index *index;
    wrap_in_puffin(input, &file);
    floe_status s = floe_index_decode(&io, floe_buf_view(&file), "input", &index, &error);
    must(!s || (s == FLOE_CORRUPT && strstr(error.message, "at byte")));
    for (size_t r = 0; !s && r < index->run_count; r++) {
        const floe_run *run = &index->runs[r];
        for (size_t i = 0; i < run->count; i++) must(floe_run_search(run, run->shards[i]->facts.first) == i);
    }
    floe_index_free(index);
    floe_buf_release(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_value(floe_view_at(data, size));
    try_root(floe_view_at(data, size));
    return 0;
}
