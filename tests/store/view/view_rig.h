/* Stores of numbered files, packed class by class, and scans that check what they give. */
#ifndef TESTS_STORE_VIEW_VIEW_RIG_H
#define TESTS_STORE_VIEW_VIEW_RIG_H

#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"

#include <floeberg/view.h>
#include <stdio.h>

enum { RIG_CLASSES = 10, RIG_STARTS = 65521, RIG_NOISE_BYTES = 1 << 20, RIG_LONGEST = 24 << 20 };

/* The content of file `number` is a stretch of one long noise. */
static inline floe_view content_of(uint64_t number, size_t size) {
    static uint8_t noise[RIG_STARTS + RIG_LONGEST];
    static size_t filled;
    require(size <= RIG_LONGEST);
    for (size_t step; filled < RIG_STARTS + size; filled += step) {
        step = (size_t)floe_min(RIG_NOISE_BYTES, sizeof noise - filled);
        test_fill(&(uint64_t){filled}, noise + filled, step);
    }
    return (floe_view){noise + number * 13 % RIG_STARTS, size};
}

static inline uint64_t number_of(const char *path) { return strtoull(strchr(path, 'f') + 1, NULL, 10); }

/* File `number` of `count`. It lies in the folder of its class, and has the attribute "fold". */
static inline void put_numbered(floe_txn *txn, uint64_t number, uint64_t count, size_t size) {
    char path[48], attributes[32];
    snprintf(path, sizeof path, "c%d/f%06d", (int)(number * RIG_CLASSES / count), (int)number);
    snprintf(attributes, sizeof attributes, "{\"fold\":%d}", (int)(number % 5));
    floe_put_options options = {sizeof options, .attributes = attributes};
    assert_ok(floe_txn_put(txn, path, content_of(number, size), &options, &test_error));
}

static inline void fill_numbered(floe_store *store, uint64_t count, size_t size) {
    floe_txn *txn = begin_txn(store);
    for (uint64_t number = 0; number < count; number++) put_numbered(txn, number, count, size);
    commit_txn(txn);
}

static inline floe_subset *open_subset(floe_store *store) {
    floe_subset *subset;
    assert_ok(floe_subset_open(store, &subset, &test_error));
    return subset;
}

static inline floe_subset *narrow(floe_subset *subset, floe_subset_filter filter) {
    floe_subset *rest;
    filter.size = sizeof filter;
    assert_ok(floe_subset_narrow(subset, &filter, &rest, &test_error));
    return rest;
}

static inline floe_scan *open_scan(floe_subset *subset, floe_scan_options options) {
    floe_scan *scan;
    options.size = sizeof options;
    assert_ok(floe_scan_open(subset, &options, &scan, &test_error));
    return scan;
}

/* Reads the batch that `scan` has lent, into `room`, and checks every byte. */
static inline floe_status read_numbered(floe_scan *scan, const floe_batch *batch, uint8_t *room) {
    void *data[1024];
    require(batch->files <= FLOE_COUNT(data));
    for (size_t i = 0, used = 0; i < batch->files; used += batch->entries[i++].size) data[i] = room + used;
    FLOE_TRY(floe_scan_read(scan, data, &test_error));
    for (size_t i = 0; i < batch->files; i++) {
        const floe_entry *entry = &batch->entries[i];
        assert_view_equal(floe_view_at(data[i], entry->size),
                          content_of(number_of(entry->path), entry->size));
    }
    return FLOE_OK;
}

/* What a scan gave. */
typedef struct {
    uint64_t files, bytes;
    uint64_t sum, digest; /* of the files' numbers. The digest depends on their order */
} harvest;

static inline void gather(harvest *h, const floe_batch *batch) {
    for (size_t i = 0; i < batch->files; i++) {
        uint64_t number = number_of(batch->entries[i].path);
        *h = (harvest){h->files + 1, h->bytes + batch->entries[i].size, h->sum + number,
                       h->digest * 1000003 + number};
    }
}

/* Goes on until `h` has `files`, or to the end. `room` holds a batch. */
static inline void read_until(floe_scan *scan, uint64_t files, uint8_t *room, harvest *h) {
    for (const floe_batch *batch; h->files < files; gather(h, batch)) {
        assert_ok(floe_scan_next(scan, (size_t)(files - h->files), &batch, &test_error));
        if (!batch) break;
        assert_ok(read_numbered(scan, batch, room));
    }
}

static inline uint8_t *main_room(void) {
    static uint8_t room[RIG_LONGEST];
    return room;
}

static inline harvest scan_all(floe_subset *subset, floe_scan_options options) {
    harvest h = {0};
    floe_scan *scan = open_scan(subset, options);
    read_until(scan, UINT64_MAX, main_room(), &h);
    floe_scan_close(scan);
    return h;
}

#endif
