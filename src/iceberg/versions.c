/* Finds out which versions exist, without reading them. */
#include "iceberg/versions.h"

#include "iceberg/lookup.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>

#define NAME_START "metadata/v"
#define NAME_END ".metadata.json"

enum { PROBES = 8 };

const char *floe_version_name(uint64_t number, char out[FLOE_VERSION_NAME_SIZE]) {
    snprintf(out, FLOE_VERSION_NAME_SIZE, NAME_START "%" PRIu64 NAME_END, number);
    return out;
}

const char *floe_compressed_version_name(uint64_t number, char out[FLOE_VERSION_NAME_SIZE]) {
    snprintf(out, FLOE_VERSION_NAME_SIZE, NAME_START "%" PRIu64 ".gz" NAME_END, number);
    return out;
}

/* A local disk says what it means: a file that may not be read is there. */
bool floe_version_is_absent(const floe_backend *backend, floe_status s) {
    return s == FLOE_NOT_FOUND || (s == FLOE_DENIED && floe_backend_abilities(backend).hides_absence);
}

typedef struct {
    uint64_t present; /* the highest that is known to exist */
    uint64_t absent;  /* the lowest above it that is known not to, or 0 */
} bracket;

/* Probes ascending numbers in one round trip. */
static floe_status probe(floe_backend *backend, const uint64_t *numbers, size_t count, bracket *b,
                         floe_error *err) {
    char names[PROBES][FLOE_VERSION_NAME_SIZE], bytes[PROBES];
    floe_read reads[PROBES];
    floe_status results[PROBES], failure = FLOE_OK;
    for (size_t i = 0; i < count; i++) {
        reads[i] = (floe_read){.name = floe_version_name(numbers[i], names[i]),
                               .kind = FLOE_READ_TAIL,
                               .length = 1,
                               .data = &bytes[i]};
        results[i] = failure ? failure : floe_backend_read_start(backend, &reads[i], err);
        if (!floe_version_is_absent(backend, results[i])) failure = results[i];
    }
    for (size_t i = 0; i < count; i++) {
        if (failure) {
            if (!results[i]) floe_backend_read_cancel(backend, &reads[i]);
            continue;
        }
        floe_status s = results[i] ? results[i] : floe_backend_read_wait(backend, &reads[i], err);
        if (!s)
            *b = (bracket){numbers[i], b->absent > numbers[i] ? b->absent : 0};
        else if (!floe_version_is_absent(backend, s))
            failure = s;
        else if (!b->absent || numbers[i] < b->absent)
            b->absent = numbers[i];
    }
    return failure;
}

/* Evenly within the bracket, or ever farther while it is open. */
static size_t spread(bracket b, uint64_t numbers[PROBES]) {
    size_t count = 0;
    if (b.absent) {
        uint64_t step = (b.absent - b.present + PROBES) / (PROBES + 1);
        for (uint64_t n = b.present + step; n < b.absent && count < PROBES; n += step) numbers[count++] = n;
        return count;
    }
    for (uint64_t step = 1; count < PROBES; step *= 4) numbers[count++] = b.present + step;
    numbers[PROBES - 1] = floe_max(numbers[PROBES - 1], 2 * b.present);
    return count;
}

floe_status floe_versions_advance(floe_backend *backend, uint64_t *number, floe_error *err) {
    bracket b = {*number, 0};
    uint64_t numbers[PROBES] = {b.present + 1};
    for (size_t count = 1; count; count = spread(b, numbers)) {
        FLOE_TRY(probe(backend, numbers, count, &b, err));
        if (b.present > FLOE_VERSION_MAX)
            return floe_fail(err, FLOE_CORRUPT, "%s claims to hold more versions than a table can",
                             floe_quote(floe_backend_location(backend)));
    }
    *number = b.present;
    return FLOE_OK;
}

/* ---- Files that a search would miss ---- */

/* FLOE_OK if the file exists, and else the read's failure. */
static floe_status touch(floe_backend *backend, uint64_t number, floe_error *err) {
    floe_lookup lookup = {0};
    floe_lookup_presence(&lookup, number, false);
    return floe_backend_read(backend, &lookup.read, err);
}

floe_status floe_versions_check_no_gap(floe_backend *backend, uint64_t number, uint64_t later,
                                       floe_error *err) {
    floe_status s = touch(backend, number, err);
    if (s != FLOE_NOT_FOUND) return s;
    return floe_fail(err, FLOE_CORRUPT,
                     "in %s, " NAME_START "%" PRIu64 NAME_END " is missing though v%" PRIu64
                     " exists: put it back, or " FLOE_RUN_REPAIR,
                     floe_quote(floe_backend_location(backend)), number, later);
}

static floe_status refuse_compressed(const floe_backend *backend, uint64_t number, floe_error *err) {
    char name[FLOE_VERSION_NAME_SIZE];
    return floe_fail(err, FLOE_UNSUPPORTED,
                     "another engine has compressed the metadata of %s: unpack %s under the name without .gz",
                     floe_quote(floe_backend_location(backend)), floe_compressed_version_name(number, name));
}

floe_status floe_versions_look_past(floe_backend *backend, uint64_t head, floe_error *err) {
    enum { NEXT, BEHIND_GAP, COMPRESSED, LOOKUPS };
    floe_lookup found[LOOKUPS] = {0};
    floe_lookup_presence(&found[NEXT], head + 1, false);
    floe_lookup_presence(&found[BEHIND_GAP], head + 2, false);
    floe_lookup_presence(&found[COMPRESSED], head + 1, true);
    floe_lookups_start(backend, found, LOOKUPS);
    floe_status s = floe_lookups_wait(backend, found, LOOKUPS, err);
    if (!s && !found[NEXT].arrived) {
        if (found[COMPRESSED].arrived)
            s = refuse_compressed(backend, head + 1, err);
        else if (found[BEHIND_GAP].arrived)
            s = floe_versions_check_no_gap(backend, head + 1, head + 2, err);
        else if (found[NEXT].error.status == FLOE_DENIED)
            s = floe_versions_check_denial(backend, head + 1, err);
    }
    floe_lookups_release(backend, found, LOOKUPS);
    return s;
}

static floe_status note_first(void *context, const floe_object *object, floe_error *err) {
    (void)err;
    floe_version_number(object->name, context);
    return FLOE_OK;
}

floe_status floe_versions_check_denial(floe_backend *backend, uint64_t number, floe_error *err) {
    char name[FLOE_VERSION_NAME_SIZE];
    floe_list_options options = {
        .size = sizeof options, .prefix = floe_version_name(number, name), .limit = 1};
    uint64_t listed = 0;
    floe_status s = floe_backend_list(backend, &options, note_first, &listed, err);
    if (s) return s == FLOE_DENIED ? FLOE_OK : s;
    /* It may have been committed since the 403. */
    if (listed != number || !(s = touch(backend, number, err))) return FLOE_OK;
    return floe_wrap(err, s, "the store has a newer version");
}

/* ---- Listings ---- */

/* Returns what follows the number in the name of a version, or NULL. */
static const char *parse_number(const char *name, uint64_t *number) {
    if (!floe_view_starts(floe_view_of(name), floe_view_of(NAME_START))) return NULL;
    const char *digits = name + strlen(NAME_START), *end = digits + strspn(digits, "0123456789");
    bool good = *digits != '0' && floe_parse_decimal(floe_view_at(digits, (size_t)(end - digits)), number) &&
                *number <= FLOE_VERSION_MAX;
    return good ? end : NULL;
}

bool floe_version_number(const char *name, uint64_t *number) {
    const char *end = parse_number(name, number);
    return end && !strcmp(end, NAME_END);
}

void floe_version_census_add(floe_version_census *census, const char *name) {
    uint64_t number;
    const char *end = parse_number(name, &number);
    if (end && !strcmp(end, NAME_END)) census->highest = floe_max(census->highest, number);
    if (end && !strcmp(end, ".gz" NAME_END))
        census->highest_gzipped = floe_max(census->highest_gzipped, number);
}

floe_status floe_version_census_check(const floe_version_census *census, const floe_backend *backend,
                                      floe_error *err) {
    if (census->highest_gzipped <= census->highest) return FLOE_OK;
    return refuse_compressed(backend, census->highest_gzipped, err);
}

typedef struct {
    floe_version_census census;
    uint64_t *numbers;
    size_t count, cap;
} listing;

static floe_status note_version(void *context, const floe_object *object, floe_error *err) {
    listing *l = context;
    uint64_t number;
    floe_version_census_add(&l->census, object->name);
    if (!floe_version_number(object->name, &number)) return FLOE_OK;
    if (!floe_array_reserve(l->numbers, l->cap, l->count + 1)) return floe_no_memory(err);
    l->numbers[l->count++] = number;
    return FLOE_OK;
}

/* The caller frees the numbers, on failure too. */
static floe_status list(floe_backend *backend, listing *l, floe_error *err) {
    floe_list_options options = {.size = sizeof options, .prefix = NAME_START};
    FLOE_TRY(floe_backend_list(backend, &options, note_version, l, err));
    return floe_version_census_check(&l->census, backend, err);
}

floe_status floe_versions_list(floe_backend *backend, uint64_t *out, floe_error *err) {
    listing l = {0};
    floe_status s = list(backend, &l, err);
    *out = l.census.highest;
    free(l.numbers);
    return s;
}

static int ascending(const void *a, const void *b) {
    return floe_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A listing may miss a file that is committed while it runs, so what it lacks is looked up. */
floe_status floe_versions_check_all(floe_backend *backend, floe_error *err) {
    listing l = {0};
    floe_status s = list(backend, &l, err);
    if (!s && l.count) qsort(l.numbers, l.count, sizeof *l.numbers, ascending);
    for (size_t i = 1; !s && i < l.count; i++)
        for (uint64_t number = l.numbers[i - 1] + 1; !s && number < l.numbers[i]; number++)
            s = floe_versions_check_no_gap(backend, number, l.numbers[i], err);
    free(l.numbers);
    return s;
}
