/* Paged files: what they keep, and what they do when the file changes under them. */
#include "io/paged_file.h"
#include "support/check.h"
#include "util/file.h"
#include "util/hash.h"

#include <unistd.h>

enum { PAGE = FLOE_PAGE_BYTES, PAGES = 12, LENGTH = PAGES * PAGE - 100 };

static uint8_t content[LENGTH], checksums[PAGES * 8], out[LENGTH];
static int fd;
static floe_paged_file *file;

static int set_up(void **state) {
    (void)state;
    test_fill(&(uint64_t){1}, content, LENGTH);
    for (size_t at = 0; at < LENGTH; at += PAGE)
        floe_store_le(checksums + at / PAGE * 8,
                      floe_hash((floe_view){content + at, floe_min(PAGE, LENGTH - at)}), 8);
    assert_ok(floe_scratch_open(&fd, &test_error));
    assert_ok(floe_scratch_write(fd, (floe_view){content, LENGTH}, &test_error));
    return !(file = floe_paged_file_new(fd, "shard", LENGTH, checksums));
}

static int tear_down(void **state) {
    (void)state;
    floe_paged_file_free(file);
    return close(fd);
}

static void read_often(size_t offset, size_t length) {
    for (int i = 0; i < FLOE_READS_TO_KEEP; i++)
        assert_ok(floe_paged_file_read(file, offset, length, out, &test_error));
}

static void reads_and_loans_agree_with_the_file(void **state) {
    (void)state;
    for (uint64_t random = 1, n = 0; n < 300; n++) {
        size_t offset = test_below(&random, LENGTH), length = 1 + test_below(&random, LENGTH - offset);
        const uint8_t *lent = floe_paged_file_lend(file, offset, length);
        require(!lent || !memcmp(lent, content + offset, length));
        read_often(offset, length);
        require(!memcmp(out, content + offset, length) && floe_paged_file_lend(file, offset, length));
    }
}

static void a_few_passes_keep_nothing(void **state) {
    (void)state;
    for (size_t n = 0; n < (size_t)FLOE_READS_TO_KEEP * (PAGES - 2); n++) {
        size_t at = 10 + n % (PAGES - 2) * PAGE;
        require(!floe_paged_file_lend(file, at, PAGE));
        assert_ok(floe_paged_file_read(file, at, PAGE, out, &test_error));
    }
}

static void a_changed_page_is_neither_read_nor_lent(void **state) {
    (void)state;
    read_often(PAGE, 10);
    require(pwrite(fd, &(uint8_t){content[3 * PAGE - 1] ^ 1}, 1, 3 * PAGE - 1) == 1);
    require(!floe_paged_file_lend(file, PAGE + 10, PAGE));
    assert_fails(floe_paged_file_read(file, PAGE + 10, PAGE, out, &test_error), FLOE_CORRUPT, "checksum");
}

static void a_cut_takes_only_what_was_not_kept(void **state) {
    (void)state;
    read_often(PAGE, 10);
    const uint8_t *lent = floe_paged_file_lend(file, PAGE, 10);
    require(lent && !ftruncate(fd, 0) && !memcmp(lent, content + PAGE, 10));
    assert_fails(floe_paged_file_read(file, 0, 10, out, &test_error), FLOE_CORRUPT, "cut short");
    require(!floe_paged_file_lend(file, 0, 10));
}

int main(void) {
#define on_a_file(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        on_a_file(reads_and_loans_agree_with_the_file), on_a_file(a_few_passes_keep_nothing),
        on_a_file(a_changed_page_is_neither_read_nor_lent), on_a_file(a_cut_takes_only_what_was_not_kept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
