/* What every C test includes: cmocka, assertions on statuses, seeded randomness and scratch folders. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "util/buf.h"

#include <stdlib.h>

/* The error that calls under test fill: assert_ok(call(..., &test_error)). */
extern _Thread_local floe_error test_error;

__attribute__((noreturn, format(printf, 3, 4))) void test_fail_at(const char *file, int line,
                                                                  const char *format, ...);
/* Unlike cmocka's own, these tell the analyser that a failure does not return. */
#define test_fail(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define require(condition) ((condition) ? (void)0 : test_fail("%s is false", #condition))
#define assert_ok(call) ((call) ? test_fail("%s failed: %s", #call, test_error.message) : (void)0)

/* The call fails with `status`, and a message that holds `text`. */
#define assert_fails(call, status, text) test_check_failure(call, status, text, __FILE__, __LINE__)
void test_check_failure(floe_status got, floe_status wanted, const char *text, const char *file, int line);

#define assert_view_equal(a, b) require(floe_view_equal(a, b))

/* A seeded generator: `state` starts as the seed. */
uint64_t test_random(uint64_t *state);
static inline uint64_t test_below(uint64_t *state, uint64_t bound) { return test_random(state) % bound; }
void test_fill(uint64_t *state, void *data, size_t length);

/* A new, empty folder. Removing it also frees the name. */
char *test_folder_new(void);
void test_folder_remove(char *folder);

#endif
