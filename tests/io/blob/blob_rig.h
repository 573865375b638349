/* What the blob tests share: random content inside an object, behind a backend that logs and fails. */
#ifndef TESTS_IO_BLOB_RIG_H
#define TESTS_IO_BLOB_RIG_H

#include "io/blob/budget.h"
#include "support/check.h"
#include "support/faulty.h"
#include "util/hash.h"

#define KIB ((uint64_t)FLOE_KIB)
#define MIB ((uint64_t)FLOE_MIB)
enum { BASE = 13 }; /* where the blob starts in its object */

typedef enum { UNCHECKED, WHOLE, CHUNKED } checking;

typedef struct {
    floe_backend *memory;
    faulty *f;
    uint8_t *object, *content, *out;
    uint64_t size, checksum, chunk_bytes;
    checking checks;
    floe_env env; /* its clock is `now_us` */
    _Atomic int64_t now_us;
    floe_budget *budget;
    atomic_uint loads, closes;
    bool refuse_load;
} rig;

static inline int64_t rig_now(void *self) { return ((rig *)self)->now_us; }

/* Stores the object, with one bit flipped at `damaged` unless that is past the content. */
static inline void rig_store(rig *r, uint64_t damaged) {
    if (damaged < r->size) r->content[damaged] ^= 1;
    assert_ok(
        floe_backend_put(r->memory, "pack", 0, (floe_view){r->object, BASE + r->size + 5}, &test_error));
    if (damaged < r->size) r->content[damaged] ^= 1;
}

static inline rig *rig_new(uint64_t size, checking checks, uint64_t budget) {
    rig *r = calloc(1, sizeof *r);
    require(r && (r->object = malloc(BASE + size + 5)) && (r->out = malloc(size + 1)));
    r->content = r->object + BASE;
    r->size = size;
    r->checks = checks;
    r->chunk_bytes = MIB;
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
    options.load_chunks = r->checks == CHUNKED ? rig_load : NULL;
    options.chunk_bytes = r->chunk_bytes;
    options.on_close = rig_closed;
    options.context = r;
    return options;
}

static inline floe_blob *rig_open(rig *r) {
    floe_blob_options options = rig_options(r);
    floe_blob *blob;
    assert_ok(floe_backend_open_blob(r->f->backend, "pack", &options, &blob, &test_error));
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
