/* Random records, the tables made of them, and a source that counts and fails its reads. */
#ifndef TESTS_REFTABLE_MODEL_H
#define TESTS_REFTABLE_MODEL_H

#include "support/check.h"

#include "format/reftable/format.h"
#include "format/reftable/writer.h"
#include "util/source.h"

#include <stdio.h>

/* A table in memory. */
typedef struct {
    floe_buf bytes;
    uint64_t refs_end;
    floe_source *source;
    floe_reftable *table;
    uint64_t reads, fail_at;       /* read number `fail_at` fails */
    uint64_t lowest, last, length; /* the lowest and the last offset read, and the last length */
} fixture;

static inline floe_status fixture_borrow(void *self, uint64_t offset, size_t length, const uint8_t **out,
                                         floe_error *err) {
    fixture *f = self;
    require(length && floe_fits(offset, length, f->bytes.len));
    if (++f->reads == f->fail_at) return floe_fail(err, FLOE_IO, "the read failed");
    f->lowest = floe_min(f->lowest, offset);
    f->last = offset;
    f->length = length;
    *out = f->bytes.data + offset;
    return FLOE_OK;
}

static inline floe_status fixture_read(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    for (size_t i = 0; i < count; i++) {
        const uint8_t *bytes;
        memset(ranges[i].data, 0xee, ranges[i].length); /* a failed read leaves rubbish */
        FLOE_TRY(fixture_borrow(self, ranges[i].offset, ranges[i].length, &bytes, err));
        memcpy(ranges[i].data, bytes, ranges[i].length);
    }
    return FLOE_OK;
}

static inline floe_status fixture_open(fixture *f, bool lends) {
    floe_source_ops ops = {.size = sizeof ops, .read = fixture_read, .borrow = lends ? fixture_borrow : NULL};
    FLOE_TRY(floe_source_open(&ops, f, "t.ref", f->bytes.len, &f->source, &test_error));
    return floe_reftable_open(f->source, &f->table, &test_error);
}

static inline void fixture_close(fixture *f) {
    floe_reftable_close(f->table);
    floe_source_close(f->source);
    f->table = NULL;
    f->source = NULL;
}

static inline void fixture_release(fixture *f) {
    fixture_close(f);
    floe_buf_release(&f->bytes);
}

static inline floe_reftable_writer *fixture_start(fixture *f, floe_reftable_writer_options options) {
    *f = (fixture){0};
    options.size = sizeof options;
    floe_reftable_writer *writer;
    assert_ok(floe_reftable_writer_new(floe_buf_sink(&f->bytes), &options, &writer, &test_error));
    return writer;
}

static inline void fixture_finish(fixture *f, floe_reftable_writer *writer, bool lends) {
    assert_ok(floe_reftable_writer_finish(writer, &test_error));
    assert_int_equal(floe_reftable_writer_length(writer), f->bytes.len);
    f->refs_end = floe_reftable_writer_refs_end(writer);
    floe_reftable_writer_free(writer);
    assert_ok(fixture_open(f, lends));
}

static inline floe_reftable_iter *iter_over(const fixture *f, floe_reftable_kind kind, bool show_deletions) {
    floe_reftable_iter_options options = {sizeof options, kind, show_deletions};
    floe_reftable_iter *it;
    assert_ok(floe_reftable_iter_new(f->table, &options, &it, &test_error));
    return it;
}

/* Names in the order of their numbers. The text lives until the end of the enclosing block. */
static inline floe_view numbered_into(char out[32], size_t number) {
    return floe_view_at(out, (size_t)snprintf(out, 32, "refs/heads/%08zu", number));
}
#define numbered(number) numbered_into((char[32]){0}, number)

/* An object id that follows from its number. */
static inline floe_view id_into(uint8_t out[32], uint64_t number, size_t length) {
    test_fill(&number, out, length);
    return floe_view_at(out, length);
}
#define id_of(number, length) id_into((uint8_t[32]){0}, number, length)

static inline floe_reftable_log plain_log(floe_view name, uint64_t update_index, floe_view id) {
    return (floe_reftable_log){.name = name,
                               .update_index = update_index,
                               .old_id = id,
                               .new_id = id,
                               .committer = floe_view_of("A U Thor"),
                               .email = floe_view_of("author@example.com"),
                               .time_s = 1700000000 + update_index,
                               .zone = -830,
                               .message = floe_view_of("update\n")};
}

/* Ref N holds object N / 2, and has one log. */
static inline floe_status add_numbered(floe_reftable_writer *writer, size_t refs, size_t logs) {
    for (size_t i = 0; i < refs; i++) {
        floe_reftable_ref ref = {
            .name = numbered(i), .type = FLOE_REFTABLE_OBJECT, .value = id_of(i / 2, 20)};
        FLOE_TRY(floe_reftable_writer_add_ref(writer, &ref, &test_error));
    }
    for (size_t i = 0; i < logs; i++) {
        floe_reftable_log log = plain_log(numbered(i), 0, id_of(i, 20));
        FLOE_TRY(floe_reftable_writer_add_log(writer, &log, &test_error));
    }
    return FLOE_OK;
}

static inline void fixture_numbered(fixture *f, floe_reftable_writer_options options, size_t refs,
                                    size_t logs, bool lends) {
    floe_reftable_writer *writer = fixture_start(f, options);
    assert_ok(add_numbered(writer, refs, logs));
    fixture_finish(f, writer, lends);
}

#endif
