/* Finds out which versions exist, without reading them. */
#include "iceberg/versions.h"

#include "util/text.h"

#include <stdio.h>

#define NAME_START "metadata/v"
#define NAME_END ".metadata.json"

enum { PROBES = 8 };

const char *floe_version_name(uint64_t number, char out[FLOE_VERSION_NAME_SIZE]) {
    snprintf(out, FLOE_VERSION_NAME_SIZE, NAME_START "%" PRIu64 NAME_END, number);
    return out;
}

/* A local disk says what it means: a file that may not be read is there. */
bool floe_version_is_absent(const floe_backend *backend, floe_status s) {
    return s == FLOE_NOT_FOUND || (s == FLOE_DENIED && !floe_versions_on_disk(backend));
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

floe_status floe_versions_check_no_gap(floe_backend *backend, uint64_t head, uint64_t last, floe_error *err) {
    if (head < last) FLOE_TRY(floe_versions_advance(backend, &head, err));
    if (head >= last) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT,
                     "v%" PRIu64 ".metadata.json is missing though v%" PRIu64
                     " exists, so nothing was changed: put a copy of an earlier file in each such gap",
                     head + 1, last);
}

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
    return floe_fail(err, FLOE_UNSUPPORTED,
                     "another engine has compressed the metadata of %s: unpack " NAME_START "%" PRIu64
                     ".gz" NAME_END " under the name without .gz",
                     floe_quote(floe_backend_location(backend)), census->highest_gzipped);
}

static floe_status note_version(void *context, const floe_object *object, floe_error *err) {
    (void)err;
    floe_version_census_add(context, object->name);
    return FLOE_OK;
}

floe_status floe_versions_list(floe_backend *backend, uint64_t *out, floe_error *err) {
    floe_list_options options = FLOE_LIST_OPTIONS_INIT;
    floe_version_census census = {0};
    options.prefix = NAME_START;
    FLOE_TRY(floe_backend_list(backend, &options, note_version, &census, err));
    FLOE_TRY(floe_version_census_check(&census, backend, err));
    *out = census.highest;
    return FLOE_OK;
}
