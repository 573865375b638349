/* A hot tier in a scratch folder, over cold storage in the current place. The calls to both are logged. */
#ifndef TESTS_IO_HOT_TIER_TIER_RIG_H
#define TESTS_IO_HOT_TIER_TIER_RIG_H

#include "io/local/local.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "util/text.h"

#include <floeberg/hot_tier.h>

#define KEY "table-1"
#define FOLDER "hot-1/" KEY "/0000000000000000/"
#define NO_MARK SIZE_MAX

enum { CONTENT_BYTES = 5 << 20 };

typedef struct {
    place place;
    char *folder;
    floe_backend *disk; /* the tier's folder, unlogged */
    faulty *cold, *hot;
    floe_hot_tier_options options;
    floe_backend *tier;
} rig;

/* Every object is a prefix of these bytes. */
static inline const uint8_t *content(void) {
    static uint8_t bytes[CONTENT_BYTES];
    static uint64_t seed;
    if (!seed) test_fill(&seed, bytes, sizeof bytes);
    return bytes;
}

static inline void rig_reset(rig *r) {
    faulty_reset(r->cold, 0, FAIL_ONCE);
    faulty_reset(r->hot, 0, FAIL_ONCE);
}

/* Opens the tier anew, as another process would. */
static inline void rig_restart(rig *r, uint64_t epoch) {
    floe_backend_close(r->tier);
    rig_reset(r);
    assert_ok(floe_backend_open_hot_tier(r->cold->backend, KEY, epoch, &r->options, &r->tier, &test_error));
}

static inline rig rig_new(uint64_t capacity) {
    rig r = {.place = place_new(current_place), .folder = test_folder_new()};
    assert_ok(floe_local_open(r.folder, false, &r.disk, &test_error));
    r.cold = faulty_new(r.place.backend);
    r.hot = faulty_new(r.disk);
    r.options =
        (floe_hot_tier_options){.size = sizeof r.options, .capacity = capacity, .storage = r.hot->backend};
    rig_restart(&r, 0);
    content();
    return r;
}

static inline void rig_free(rig *r) {
    floe_backend_close(r->tier);
    faulty_free(r->cold);
    faulty_free(r->hot);
    floe_backend_close(r->disk);
    test_folder_remove(r->folder);
    place_free(&r->place);
}

/* Writes `bytes`, of which those from `mark` on are the suffix. */
static inline floe_status write_marked(floe_backend *backend, const char *name, unsigned flags,
                                       floe_view bytes, size_t mark) {
    floe_upload *upload;
    FLOE_TRY(floe_backend_create(backend, name, flags, &upload, &test_error));
    size_t before = (size_t)floe_min(mark, bytes.len);
    floe_status s = floe_upload_write(upload, (floe_view){bytes.data, before}, &test_error);
    if (mark != NO_MARK) floe_upload_mark_suffix(upload);
    size_t third = (bytes.len - before) / 3;
    if (!s) s = floe_upload_write(upload, (floe_view){bytes.data + before, third}, &test_error);
    if (!s) s = floe_upload_write(upload, floe_view_from(bytes, before + third), &test_error);
    if (!s) s = floe_upload_finish(upload, &test_error);
    floe_upload_free(upload);
    return s;
}

static inline void put(floe_backend *backend, const char *name, size_t size, size_t mark) {
    assert_ok(write_marked(backend, name, 0, (floe_view){content(), size}, mark));
}

/* Reads, and checks the bytes against the content. The result has no data. */
static inline floe_read read_checked(floe_backend *backend, floe_read read) {
    if (read.kind != FLOE_READ_WHOLE) require(read.data = malloc(read.length));
    assert_ok(floe_backend_read(backend, &read, &test_error));
    require(!memcmp(read.data, content() + read.offset, read.length));
    free(read.data);
    read.data = NULL;
    return read;
}

static inline void read_range(floe_backend *backend, const char *name, unsigned flags, uint64_t offset,
                              size_t length) {
    floe_read got =
        read_checked(backend, (floe_read){.name = name, .flags = flags, .offset = offset, .length = length});
    require(got.offset == offset && got.length == length);
}

/* The bytes that a range read takes from cold storage, in at most one request. */
static inline uint64_t cold_bytes(rig *r, const char *name, unsigned flags, uint64_t offset, size_t length) {
    rig_reset(r);
    read_range(r->tier, name, flags, offset, length);
    require(r->cold->calls <= 1);
    return faulty_bytes(r->cold, CALL_READ, "");
}

/* The files under `prefix`, without it, each followed by a space. */
static inline void assert_files(floe_backend *disk, const char *prefix, const char *expected) {
    char *names = place_names(disk, prefix);
    for (char *at = names; (at = strstr(at, prefix));)
        memmove(at, at + strlen(prefix), strlen(at + strlen(prefix)) + 1);
    if (strcmp(names, expected)) test_fail("%s holds \"%s\", not \"%s\"", prefix, names, expected);
    free(names);
}

#endif
