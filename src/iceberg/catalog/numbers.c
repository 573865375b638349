/* Finds out which metadata files exist, without reading them. */
#include "iceberg/catalog/private.h"

enum { PROBES = 8 };

typedef struct {
    uint64_t present; /* the highest that is known to exist */
    uint64_t absent;  /* the lowest above it that is known not to, or 0 */
} bracket;

/* Probes ascending numbers in one round trip. */
static floe_status narrow(floe_backend *backend, const uint64_t *numbers, size_t count, bracket *b,
                          floe_error *err) {
    floe_probe found[PROBES] = {0};
    for (size_t i = 0; i < count; i++) floe_probe_presence(&found[i], numbers[i], false);
    floe_probes_start(backend, found, count);
    floe_status s = floe_probes_wait(backend, found, count, err);
    for (size_t i = 0; !s && i < count; i++) {
        if (found[i].arrived)
            *b = (bracket){numbers[i], b->absent > numbers[i] ? b->absent : 0};
        else if (!b->absent || numbers[i] < b->absent)
            b->absent = numbers[i];
    }
    floe_probes_release(backend, found, count);
    return s;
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

floe_status floe_numbers_advance(floe_backend *backend, uint64_t *number, floe_error *err) {
    bracket b = {*number, 0};
    uint64_t numbers[PROBES] = {b.present + 1};
    for (size_t count = 1; count; count = spread(b, numbers)) {
        FLOE_TRY(narrow(backend, numbers, count, &b, err));
        if (b.present > FLOE_METADATA_NUMBER_MAX)
            return floe_fail(err, FLOE_CORRUPT, "%s claims to hold more versions than a table can",
                             floe_quote(floe_backend_location(backend)));
    }
    *number = b.present;
    return FLOE_OK;
}

/* ---- Files that a search would miss ---- */

/* FLOE_OK if the file exists, and else the read's failure. */
static floe_status touch(floe_backend *backend, uint64_t number, floe_error *err) {
    floe_probe probe = {0};
    floe_probe_presence(&probe, number, false);
    return floe_backend_read(backend, &probe.read, err);
}

floe_status floe_numbers_check_no_gap(floe_backend *backend, uint64_t number, uint64_t later,
                                      floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_status s = touch(backend, number, err);
    if (s != FLOE_NOT_FOUND) return s;
    return floe_fail(err, FLOE_CORRUPT,
                     "in %s, %s is missing though v%" PRIu64 " exists: put it back, or " FLOE_RUN_REPAIR,
                     floe_quote(floe_backend_location(backend)), floe_metadata_name(number, name), later);
}

floe_status floe_numbers_look_past(floe_backend *backend, uint64_t head, floe_error *err) {
    enum { NEXT, BEHIND_GAP, COMPRESSED, COUNT };
    floe_probe found[COUNT] = {0};
    floe_probe_presence(&found[NEXT], head + 1, false);
    floe_probe_presence(&found[BEHIND_GAP], head + 2, false);
    floe_probe_presence(&found[COMPRESSED], head + 1, true);
    floe_probes_start(backend, found, COUNT);
    floe_status s = floe_probes_wait(backend, found, COUNT, err);
    if (!s && !found[NEXT].arrived) {
        if (found[COMPRESSED].arrived)
            s = floe_metadata_files_check(&(floe_metadata_files){.last_compressed = head + 1}, backend, err);
        else if (found[BEHIND_GAP].arrived)
            s = floe_numbers_check_no_gap(backend, head + 1, head + 2, err);
        else if (found[NEXT].error.status == FLOE_DENIED)
            s = floe_numbers_check_denial(backend, head + 1, err);
    }
    floe_probes_release(backend, found, COUNT);
    return s;
}

static floe_status note_first(void *context, const floe_object *object, floe_error *err) {
    (void)err;
    *(uint64_t *)context = floe_metadata_number(object->name, false);
    return FLOE_OK;
}

floe_status floe_numbers_check_denial(floe_backend *backend, uint64_t number, floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_list_options options = {
        .size = sizeof options, .prefix = floe_metadata_name(number, name), .limit = 1};
    uint64_t listed = 0;
    floe_status s = floe_backend_list(backend, &options, note_first, &listed, err);
    if (s) return s == FLOE_DENIED ? FLOE_OK : s;
    /* It may have been committed since the 403. */
    if (listed != number || !(s = touch(backend, number, err))) return FLOE_OK;
    return floe_wrap(err, s, "the store has a newer version");
}

/* ---- Listings ---- */

static floe_status add_file(void *list, const floe_object *object, floe_error *err) {
    return floe_metadata_files_add(list, object, err);
}

floe_status floe_numbers_list(floe_backend *backend, floe_metadata_files *list, floe_error *err) {
    floe_list_options options = {.size = sizeof options, .prefix = FLOE_METADATA_NAME_START};
    FLOE_TRY(floe_backend_list(backend, &options, add_file, list, err));
    floe_metadata_files_sort(list);
    return floe_metadata_files_check(list, backend, err);
}

/* A listing may miss a file that is committed while it runs, so what it lacks is looked up. */
floe_status floe_catalog_check_complete(floe_catalog *catalog, floe_error *err) {
    floe_metadata_files list = {.with_stubs = true};
    floe_status s = floe_numbers_list(catalog->backend, &list, err);
    for (size_t i = 1; !s && i < list.count; i++)
        for (uint64_t number = list.files[i - 1].number + 1; !s && number < list.files[i].number; number++)
            s = floe_numbers_check_no_gap(catalog->backend, number, list.files[i].number, err);
    floe_metadata_files_release(&list);
    return s;
}
