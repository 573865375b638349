/* What reads of a store cost with default settings, by the backend's own count. On S3 that is HTTP requests.
 */
#include "support/check.h"
#include "support/places.h"
#include "support/stores.h"
#include "util/bytes.h"

#include <stdio.h>

enum { FILES = 2000, FILE_BYTES = 100, BIG_BYTES = 128 << 20, HANDLES = 100 };

static place here;
static char *tier;
static floe_store *store;
static floe_io_stats counted;

static floe_io_stats traffic_since_last(void) {
    floe_io_stats before = counted;
    counted = floe_store_io_stats(store);
    return (floe_io_stats){.requests = counted.requests - before.requests,
                           .bytes_read = counted.bytes_read - before.bytes_read};
}

static const char *small_path(uint64_t number) {
    static char path[24];
    snprintf(path, sizeof path, "d%d/f%d", (int)(number % 7), (int)number);
    return path;
}

/* Every eight bytes of the big file hold their own offset. */
static void put_big(floe_txn *txn) {
    static uint64_t words[FLOE_MIB / 8];
    assert_ok(floe_txn_put_begin(txn, "big", BIG_BYTES, NULL, &test_error));
    for (uint64_t offset = 0; offset < BIG_BYTES; offset += sizeof words) {
        for (size_t i = 0; i < FLOE_COUNT(words); i++) words[i] = offset + 8 * i;
        assert_ok(floe_txn_put_write(txn, floe_view_at(words, sizeof words), &test_error));
    }
    assert_ok(floe_txn_put_end(txn, &test_error));
}

static void read_big(floe_blob *blob, uint64_t offset, size_t length) {
    uint64_t words[1024];
    size_t got;
    assert_ok(floe_blob_seek(blob, (int64_t)offset, FLOE_SEEK_START, &test_error));
    assert_ok(floe_blob_read(blob, words, length, &got, &test_error));
    require(got == length && words[0] == offset && words[length / 8 - 1] == offset + length - 8);
}

static void a_read_by_name_is_one_request(void) {
    for (uint64_t number = 0; number < FILES; number += 97) {
        uint8_t *data, expected[FILE_BYTES];
        size_t length;
        test_fill(&(uint64_t){number}, expected, sizeof expected);
        assert_ok(floe_store_read(store, small_path(number), &data, &length, &test_error));
        assert_view_equal(floe_view_at(data, length), floe_view_at(expected, sizeof expected));
        floe_free(data);
        floe_io_stats cost = traffic_since_last();
        assert_int_equal(cost.requests, 1);
        assert_int_equal(cost.bytes_read, FILE_BYTES);
    }
}

static void reads_in_order_fetch_each_byte_once(void) {
    floe_blob *blob;
    assert_ok(floe_blob_open(store, "big", &blob, &test_error));
    for (uint64_t offset = 0; offset < BIG_BYTES; offset += 8192) read_big(blob, offset, 8192);
    floe_blob_close(blob);
    floe_io_stats cost = traffic_since_last();
    assert_in_range(cost.requests, 1, 40);
    assert_int_equal(cost.bytes_read, BIG_BYTES);
}

static void probes_fetch_one_chunk(void) {
    floe_blob *blobs[HANDLES];
    for (size_t i = 0; i < HANDLES; i++) {
        assert_ok(floe_blob_open(store, "big", &blobs[i], &test_error));
        read_big(blobs[i], 0, 64);
    }
    for (size_t i = 0; i < HANDLES; i++) floe_blob_close(blobs[i]);
    floe_io_stats cost = traffic_since_last();
    assert_int_equal(cost.requests, HANDLES);
    assert_int_equal(cost.bytes_read, HANDLES * FLOE_BLOB_CHUNK_BYTES);
}

static void scattered_reads_fetch_one_chunk(void) {
    floe_blob *blob;
    assert_ok(floe_blob_open(store, "big", &blob, &test_error));
    for (uint64_t n = 0, seed = 1; n < 200; n++) {
        read_big(blob, test_below(&seed, BIG_BYTES / 4096) * 4096, 4096);
        assert_in_range(traffic_since_last().bytes_read, 0, FLOE_BLOB_CHUNK_BYTES);
    }
    floe_blob_close(blob);
}

/* One test, since the store is costly to fill. */
static void with_a_warm_tier(void **state) {
    (void)state;
    here = place_new(current_place);
    tier = test_folder_new();
    store = open_store(here.backend, (store_setup){.cache_dir = tier});
    floe_txn *txn = begin_txn(store);
    for (uint64_t number = 0; number < FILES; number++) {
        uint8_t content[FILE_BYTES];
        test_fill(&(uint64_t){number}, content, sizeof content);
        assert_ok(
            floe_txn_put(txn, small_path(number), floe_view_at(content, sizeof content), NULL, &test_error));
    }
    put_big(txn);
    commit_txn(txn);
    floe_store_close(store);

    store = open_store(here.backend, (store_setup){.cache_dir = tier});
    traffic_since_last();
    a_read_by_name_is_one_request();
    reads_in_order_fetch_each_byte_once();
    probes_fetch_one_chunk();
    scattered_reads_fetch_one_chunk();
    floe_store_close(store);
    test_folder_remove(tier);
    place_free(&here);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(with_a_warm_tier)};
    return run_in_each_place(tests);
}
