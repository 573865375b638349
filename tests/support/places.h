/* An empty backend of each kind, for tests that run on all of them. */
#ifndef TESTS_SUPPORT_PLACES_H
#define TESTS_SUPPORT_PLACES_H

#include <floeberg/backend.h>

typedef enum { PLACE_MEMORY, PLACE_LOCAL, PLACE_S3 } place_kind;

typedef struct {
    place_kind kind;
    floe_backend *backend;
    char *folder; /* of a local place */
} place;

place place_new(place_kind kind);
void place_free(place *p);

/* The kind that the tests run on now, set by run_in_each_place. */
extern place_kind current_place;

/* Runs a cmocka group on memory and on local disk; or, if FLOEBERG_TEST_S3 holds a URL, only below that. */
#define run_in_each_place(tests) run_in_places(tests, sizeof(tests) / sizeof((tests)[0]))
struct CMUnitTest;
int run_in_places(const struct CMUnitTest *tests, size_t count);

/* The names of all objects under `prefix`, each followed by a space. From malloc. */
char *place_names(floe_backend *backend, const char *prefix);

#endif
