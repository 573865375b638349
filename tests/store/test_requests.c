/* What reads of a store cost with default settings, by the backend's own count. On S3 that is HTTP requests.
 */
#include "support/check.h"
#include "support/items.h"
#include "support/places.h"
#include "support/stores.h"
#include "util/bytes.h"

#include <floeberg/view.h>

#include <stdio.h>

enum { FILES = 2000, FILE_BYTES = 100, BIG_BYTES = 128 << 20, HANDLES = 100 };
enum { TEXTS = 2000, TEXT_BYTES = 1000, BLOCK_CHECKSUMS = BIG_BYTES / 1024, PIECES = 16 };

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

/* Every eight bytes of the big file follow from their offset, and do not compress. */
static uint64_t word_at(uint64_t offset) { return test_random(&offset); }

static void put_big(floe_txn *txn) {
    static uint64_t words[FLOE_MIB / 8];
    assert_ok(floe_txn_put_begin(txn, "big", BIG_BYTES, NULL, &test_error));
    for (uint64_t offset = 0; offset < BIG_BYTES; offset += sizeof words) {
        for (size_t i = 0; i < FLOE_COUNT(words); i++) words[i] = word_at(offset + 8 * i);
        assert_ok(floe_txn_put_write(txn, floe_view_at(words, sizeof words), &test_error));
    }
    assert_ok(floe_txn_put_end(txn, &test_error));
}

static void read_big(floe_blob *blob, uint64_t offset, size_t length) {
    uint64_t words[1024];
    size_t got;
    assert_ok(floe_blob_seek(blob, (int64_t)offset, FLOE_SEEK_START, &test_error));
    assert_ok(floe_blob_read(blob, words, length, &got, &test_error));
    require(got == length && words[0] == word_at(offset) &&
            words[length / 8 - 1] == word_at(offset + length - 8));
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
    assert_in_range(cost.bytes_read, BIG_BYTES, BIG_BYTES + BLOCK_CHECKSUMS + PIECES * 256);
}

/* The first also fetches block checksums, which the hot tier then has. */
static void probes_are_one_short_request(void) {
    floe_blob *blobs[HANDLES];
    for (size_t i = 0; i < HANDLES; i++) {
        assert_ok(floe_blob_open(store, "big", &blobs[i], &test_error));
        read_big(blobs[i], 0, 64);
    }
    for (size_t i = 0; i < HANDLES; i++) floe_blob_close(blobs[i]);
    floe_io_stats cost = traffic_since_last();
    assert_int_equal(cost.requests, HANDLES + 1);
    assert_int_equal(cost.bytes_read, HANDLES * 32 * FLOE_KIB + BLOCK_CHECKSUMS / PIECES);
}

static void scattered_reads_fetch_little(void) {
    floe_blob *blob;
    assert_ok(floe_blob_open(store, "big", &blob, &test_error));
    for (uint64_t n = 0, seed = 1; n < 200; n++)
        read_big(blob, test_below(&seed, BIG_BYTES / 4096) * 4096, 4096);
    floe_blob_close(blob);
    floe_io_stats cost = traffic_since_last();
    assert_in_range(cost.requests, 1, 200 + PIECES);
    assert_in_range(cost.bytes_read, 1, 200 * 16 * FLOE_KIB + BLOCK_CHECKSUMS);
}

static void put_texts(floe_txn *txn) {
    for (uint64_t number = 0; number < TEXTS; number++) {
        char path[24];
        uint8_t content[TEXT_BYTES];
        snprintf(path, sizeof path, "texts/%d", (int)number);
        fill_content(&(uint64_t){number}, TEXT, content, sizeof content);
        assert_ok(floe_txn_put(txn, path, floe_view_at(content, sizeof content), NULL, &test_error));
    }
}

static uint64_t bytes_of_a_scan(floe_subset *texts, floe_scan_order order) {
    static uint8_t room[TEXTS][TEXT_BYTES];
    static void *data[TEXTS];
    for (size_t i = 0; i < TEXTS; i++) data[i] = room[i];
    floe_scan *scan;
    floe_pages_clear(&floe_store_content(store)->pages);
    assert_ok(floe_scan_open(texts, &(floe_scan_options){sizeof(floe_scan_options), .order = order}, &scan,
                             &test_error));
    for (const floe_batch *batch; floe_scan_remaining(scan);) {
        assert_ok(floe_scan_next(scan, 0, &batch, &test_error));
        assert_ok(floe_scan_read(scan, data, &test_error));
    }
    floe_scan_close(scan);
    return traffic_since_last().bytes_read;
}

/* The cache of pages is turned off, since it would hold them all. */
static void a_scan_in_any_order_fetches_each_page_once(void) {
    floe_subset *all, *texts;
    assert_ok(floe_subset_open(store, &all, &test_error));
    assert_ok(floe_subset_narrow(all, &(floe_subset_filter){sizeof(floe_subset_filter), .folder = "texts"},
                                 &texts, &test_error));
    floe_store_content(store)->pages.kept.capacity = 0;
    bytes_of_a_scan(texts, FLOE_SCAN_BY_PATH); /* loads the metadata */
    uint64_t pages = bytes_of_a_scan(texts, FLOE_SCAN_IN_ORDER);
    assert_in_range(pages, 1, TEXTS * TEXT_BYTES / 3);
    for (floe_scan_order order = FLOE_SCAN_SHUFFLE; order <= FLOE_SCAN_BY_PATH; order++)
        assert_int_equal(bytes_of_a_scan(texts, order), pages);
    floe_subset_close(texts);
    floe_subset_close(all);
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
    put_texts(txn);
    put_big(txn);
    commit_txn(txn);
    floe_store_close(store);

    store = open_store(here.backend, (store_setup){.cache_dir = tier});
    traffic_since_last();
    a_read_by_name_is_one_request();
    probes_are_one_short_request();
    reads_in_order_fetch_each_byte_once();
    scattered_reads_fetch_little();
    a_scan_in_any_order_fetches_each_page_once();
    floe_store_close(store);
    test_folder_remove(tier);
    place_free(&here);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(with_a_warm_tier)};
    return run_in_each_place(tests);
}
