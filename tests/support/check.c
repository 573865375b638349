/* Assertions, seeded randomness and scratch folders. */
#include "support/check.h"

#include "util/text.h"

#include <ftw.h>
#include <stdio.h>

_Thread_local floe_error test_error;

void test_fail_at(const char *file, int line, const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    print_error("%s:%d: %s\n", file, line, text);
    _fail(file, line);
    abort();
}

void test_check_failure(floe_status got, floe_status wanted, const char *text, const char *file, int line) {
    if (got != wanted || test_error.status != wanted || !strstr(test_error.message, text))
        test_fail_at(file, line, "wanted status %d with \"%s\", got %d with \"%s\"", wanted, text, got,
                     got ? test_error.message : "");
}

uint64_t test_random(uint64_t *state) { /* SplitMix64 */
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

void test_fill(uint64_t *state, void *data, size_t length) {
    for (size_t at = 0; at < length; at += 8)
        floe_store_le((uint8_t *)data + at, test_random(state), (size_t)floe_min(8, length - at));
}

char *test_folder_new(void) {
    const char *parent = getenv("TMPDIR");
    char *folder = floe_format("%s/floeberg-test-XXXXXX", parent && *parent ? parent : "/tmp");
    require(folder && mkdtemp(folder));
    return folder;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place) {
    (void)st, (void)type, (void)place;
    return remove(path);
}

void test_folder_remove(char *folder) {
    require(!nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
    free(folder);
}
