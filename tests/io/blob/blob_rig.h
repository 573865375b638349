/* What the blob tests share: random content inside an object, behind a backend that logs and fails. */
#ifndef TESTS_IO_BLOB_RIG_H
#define TESTS_IO_BLOB_RIG_H

#include "io/blob/budget.h"
#include "io/blob/layout.h"
#include "support/check.h"
#include "support/faulty.h"
#include "util/buf.h"
#include "util/hash.h"

#define KIB ((uint64_t)FLOE_KIB)
#define MIB ((uint64_t)FLOE_MIB)
enum { BASE = 13 }; /* where the blob starts in its object */

/* IN_PIECES has block checksums behind each piece. PACKED has chunks, whose bytes are stored inverted. */
typedef enum { UNCHECKED, WHOLE, CHUNKED, IN_PIECES, PACKED } checking;
enum { PIECE_GAP = 70, CHECKSUM_MASK = 0x5eed };

typedef struct {
    floe_backend *memory;
    faulty *f;
    uint8_t *object, *content, *out;
    uint64_t size, checksum, chunk_bytes, piece_bytes;
    checking checks;
    floe_env env; /* its clock is `now_us` */
    _Atomic int64_t now_us;
    floe_budget *budget;
    atomic_uint loads, closes;
    bool refuse_load;
} rig;

static inline int64_t rig_now(void *self) { return ((rig *)self)->now_us; }

static inline floe_blob_piece rig_piece(void *context, uint64_t position) {
    const rig *r = context;
    uint64_t index = position / r->piece_bytes, start = index * r->piece_bytes;
    uint64_t length = floe_min(r->piece_bytes, r->size - start);
    uint64_t offset = BASE + start + index * (PIECE_GAP + r->piece_bytes / r->chunk_bytes * 8);
    uint64_t table = offset + length + PIECE_GAP;
    return (floe_blob_piece){
        {start, start + length}, offset, table, {table, table + ((length - 1) / r->chunk_bytes + 1) * 8}};
}

static inline floe_extent rig_locate(void *context, floe_extent units) {
    (void)context;
    return (floe_extent){BASE + units.start, BASE + units.end};
}

static inline floe_status rig_unpack(void *context, floe_extent unit, floe_view stored, void *data,
                                     floe_error *err) {
    (void)context, (void)err;
    require(stored.len == unit.end - unit.start);
    for (size_t i = 0; i < stored.len; i++) ((uint8_t *)data)[i] = (uint8_t)~stored.data[i];
    return FLOE_OK;
}

static inline void rig_lay_out_pieces(rig *r, floe_buf *object) {
    object->len = BASE;
    for (uint64_t start = 0; start < r->size; start += r->piece_bytes) {
        uint64_t end = rig_piece(r, start).extent.end;
        floe_buf_append(object, r->content + start, end - start);
        floe_buf_append(object, (uint8_t[PIECE_GAP]){0}, PIECE_GAP);
        for (uint64_t at = start; at < end; at += r->chunk_bytes)
            floe_buf_le(object,
                        floe_hash((floe_view){r->content + at, floe_min(r->chunk_bytes, end - at)}) ^
                            CHECKSUM_MASK,
                        8);
    }
}

/* Stores the object, with one bit flipped at `damaged` unless that is past the content. */
static inline void rig_store(rig *r, uint64_t damaged) {
    floe_buf object = {0};
    floe_buf_append(&object, r->object, BASE + r->size + 5);
    if (r->checks == IN_PIECES) rig_lay_out_pieces(r, &object);
    require(!object.failed);
    if (r->checks == PACKED)
        rig_unpack(r, (floe_extent){0, r->size}, (floe_view){r->content, r->size}, object.data + BASE, NULL);
    if (damaged < r->size)
        object.data[r->checks == IN_PIECES ? rig_piece(r, damaged).offset + damaged % r->piece_bytes
                                           : BASE + damaged] ^= 1;
    assert_ok(floe_backend_put(r->memory, "pack", 0, floe_buf_view(&object), &test_error));
    floe_buf_release(&object);
}

static inline rig *rig_new(uint64_t size, checking checks, uint64_t budget) {
    rig *r = calloc(1, sizeof *r);
    require(r && (r->object = malloc(BASE + size + 5)) && (r->out = malloc(size + 1)));
    r->content = r->object + BASE;
    r->size = size;
    r->checks = checks;
    r->chunk_bytes = checks == IN_PIECES ? 8 * KIB : MIB;
    r->piece_bytes = 8 * MIB;
    r->env = (floe_env){.self = r, .now_us = rig_now};
    test_fill(&(uint64_t){size}, r->object, BASE + size + 5);
    r->checksum = floe_hash((floe_view){r->content, size});
    assert_ok(floe_backend_open_memory(&r->memory, &test_error));
    assert_ok(floe_budget_new_in(&r->env, budget, &r->budget, &test_error));
    r->f = faulty_new(r->memory);
    rig_store(r, UINT64_MAX);
    return r;
}

static inline void rig_free(rig *r) {
    assert_int_equal(floe_budget_used(r->budget), 0);
    floe_budget_free(r->budget);
    faulty_free(r->f);
    floe_backend_close(r->memory);
    free(r->object);
    free(r->out);
    free(r);
}

static inline floe_status rig_load(void *context, uint64_t *checksums, size_t count, floe_error *err) {
    rig *r = context;
    r->loads++;
    if (r->refuse_load) return floe_fail(err, FLOE_IO, "no checksums today");
    uint64_t chunk = r->chunk_bytes;
    require(count == (r->size + chunk - 1) / chunk);
    for (size_t i = 0; i < count; i++)
        checksums[i] = floe_hash((floe_view){r->content + i * chunk, floe_min(chunk, r->size - i * chunk)});
    return FLOE_OK;
}

static inline void rig_closed(void *context) { ((rig *)context)->closes++; }

static inline floe_blob_options rig_options(rig *r) {
    floe_blob_options options = FLOE_BLOB_OPTIONS_INIT;
    options.offset = BASE;
    options.length = r->size;
    options.name = "clip.mp4";
    options.budget = r->budget;
    options.checksum = r->checks == UNCHECKED ? NULL : &r->checksum;
    options.load_chunks = r->checks == CHUNKED || r->checks == PACKED ? rig_load : NULL;
    options.chunk_bytes = r->chunk_bytes;
    options.on_close = rig_closed;
    options.context = r;
    return options;
}

static inline floe_blob *rig_open(rig *r) {
    floe_blob_options options = rig_options(r);
    floe_blob *blob;
    floe_blob_layout layout = {0};
    if (r->checks == IN_PIECES) layout = (floe_blob_layout){rig_piece, .checksum_mask = CHECKSUM_MASK};
    if (r->checks == PACKED) layout = (floe_blob_layout){.locate = rig_locate, .unpack = rig_unpack};
    assert_ok(floe_backend_open_blob_in(r->f->backend, "pack", &options, &layout, &blob, &test_error));
    return blob;
}

static inline size_t rig_requests(const rig *r) { return faulty_count(r->f, CALL_READ, ""); }
static inline uint64_t rig_fetched(const rig *r) { return faulty_bytes(r->f, CALL_READ, ""); }

static inline void seek_to(floe_blob *blob, uint64_t position) {
    assert_ok(floe_blob_seek(blob, (int64_t)position, FLOE_SEEK_START, &test_error));
}

/* Reads `total` bytes, `step` at a time, into their place in `r->out`. */
static inline floe_status rig_try(rig *r, floe_blob *blob, uint64_t total, uint64_t step) {
    for (size_t got; total; total -= got) {
        FLOE_TRY(
            floe_blob_read(blob, r->out + floe_blob_tell(blob), floe_min(step, total), &got, &test_error));
        require(got == floe_min(step, total));
    }
    return FLOE_OK;
}

/* The same, and they must be right. */
static inline void rig_read(rig *r, floe_blob *blob, uint64_t total, uint64_t step) {
    uint64_t from = floe_blob_tell(blob);
    memset(r->out + from, 0, total);
    assert_ok(rig_try(r, blob, total, step));
    require(!memcmp(r->out + from, r->content + from, total));
}

#endif
