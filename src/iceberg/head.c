/* Loads a table's newest metadata in few round trips, whatever state the hint is in.
 *
 * Versions are made in order and never deleted. So a version whose successor was absent at some moment
 * during the search is at least as new as the head was when the search began. */
#include "iceberg/hint.h"
#include "iceberg/metadata_text.h"
#include "io/backend.h"
#include "util/text.h"

#include <stdlib.h>

typedef struct {
    floe_backend *backend;
    floe_metadata *held;
    uint64_t number;    /* the highest version known to exist, or 0 */
    bool is_head;       /* its successor was absent */
    bool is_held;       /* it is `held`, unchanged */
    floe_buf text;      /* its bytes, if they have been read */
    uint64_t hint;      /* 0 if it is of no use */
    floe_error absence; /* why the last version that was looked for seemed not to be there */
} search;

/* One of the reads of a round trip. It is left out unless it is given a name. */
typedef struct {
    floe_read read;
    char name[FLOE_VERSION_NAME_SIZE];
    bool started, arrived;
    floe_error error;
} request;

static void ask_for_version(request *r, uint64_t number) {
    r->read = (floe_read){
        .name = floe_version_name(number, r->name), .kind = FLOE_READ_WHOLE, .length = FLOE_METADATA_MAX};
}

static void run_requests(floe_backend *backend, request *requests, size_t count) {
    for (request *r = requests; r < requests + count; r++)
        r->started = r->read.name && !floe_backend_read_start(backend, &r->read, &r->error);
    for (request *r = requests; r < requests + count; r++) {
        r->arrived = r->started && !floe_backend_read_wait(backend, &r->read, &r->error);
        if (r->arrived) r->error.status = FLOE_OK;
    }
}

static floe_view arrival(const request *r) {
    return r->arrived ? floe_view_at(r->read.data, r->read.length) : floe_view_of("");
}

static floe_status keep(search *s, uint64_t number, request *r, floe_error *err) {
    uint8_t *data = realloc(r->read.data, r->read.length + 1); /* a buffer has room for a NUL */
    if (!data) return floe_no_memory(err);
    r->read.data = NULL;
    floe_buf_release(&s->text);
    s->text = (floe_buf){.data = data, .len = r->read.length, .cap = r->read.length + 1};
    s->number = number;
    return FLOE_OK;
}

enum { THIS, NEXT, HINT, REQUESTS };

static floe_status digest(search *s, uint64_t number, request r[REQUESTS], floe_error *err) {
    bool compares = r[THIS].read.name && r[THIS].read.kind == FLOE_READ_RANGE;
    for (size_t i = 0; i < REQUESTS; i++) {
        floe_status status = r[i].error.status;
        bool wrong_size = status == FLOE_CORRUPT && (i == HINT || (i == THIS && compares));
        bool harmless =
            wrong_size || floe_version_is_absent(s->backend, status) || (i == HINT && status == FLOE_DENIED);
        if (status && !harmless) return floe_error_copy(err, &r[i].error);
    }
    if (r[HINT].read.name) s->hint = floe_hint_parse(arrival(&r[HINT]));
    if (r[THIS].error.status) s->absence = r[THIS].error;
    if (r[NEXT].arrived) return keep(s, number + 1, &r[NEXT], err);
    if (compares && r[THIS].arrived) {
        s->is_held = floe_view_starts(floe_buf_view(&s->held->text), arrival(&r[THIS]));
        if (s->is_held) s->number = number;
    } else if (r[THIS].arrived) {
        FLOE_TRY(keep(s, number, &r[THIS], err));
    }
    s->is_head = number && s->number == number;
    return FLOE_OK;
}

/* One round trip for a version (unless it is 0), its successor and perhaps the hint. If `held` is that
 * version, its start is enough to tell that the table has not been replaced. */
static floe_status look(search *s, uint64_t number, bool is_guess, bool with_hint, floe_error *err) {
    request r[REQUESTS] = {0};
    uint8_t identity[FLOE_METADATA_IDENTITY_SIZE];
    if (number && number != s->number) ask_for_version(&r[THIS], number);
    if (number) ask_for_version(&r[NEXT], number + 1);
    if (is_guess && s->held && s->held->commit_id[0])
        r[THIS].read = (floe_read){.name = r[THIS].name, .length = sizeof identity, .data = identity};
    if (with_hint) r[HINT].read = (floe_read){FLOE_HINT_NAME, FLOE_READ_WHOLE, .length = FLOE_HINT_MAX};
    run_requests(s->backend, r, REQUESTS);
    floe_status status = digest(s, number, r, err);
    for (size_t i = 0; i < REQUESTS; i++)
        if (r[i].arrived && r[i].read.kind == FLOE_READ_WHOLE) free(r[i].read.data);
    return status;
}

/* Without the right to list, the first version is a place to start from. */
static floe_status look_in_listing(search *s, floe_error *err) {
    uint64_t listed = 0;
    floe_error failure;
    floe_status status = floe_versions_list(s->backend, &listed, &failure);
    if (status && status != FLOE_DENIED) return floe_error_copy(err, &failure);
    if (!status && !listed && !s->number)
        return floe_fail(err, FLOE_NOT_FOUND, "there is no store at %s",
                         floe_quote(floe_backend_location(s->backend)));
    uint64_t expected = floe_max(listed, 1);
    if (expected <= s->number) return FLOE_OK;
    FLOE_TRY(look(s, expected, false, false, err));
    if (s->number >= expected) return FLOE_OK;
    return floe_error_copy(err, status ? &failure : &s->absence);
}

static floe_status advance(search *s, floe_error *err) {
    uint64_t before = s->number;
    FLOE_TRY(floe_versions_advance(s->backend, &s->number, err));
    if (s->number != before) floe_buf_release(&s->text);
    return FLOE_OK;
}

static floe_status find(search *s, uint64_t guess, floe_error *err) {
    if (guess) FLOE_TRY(look(s, guess, true, false, err));
    if (!s->is_head) FLOE_TRY(look(s, s->number, false, true, err));
    if (!s->is_head && s->hint > s->number) FLOE_TRY(look(s, s->hint, false, false, err));
    if (!s->is_head && (!s->hint || s->hint > s->number)) FLOE_TRY(look_in_listing(s, err));
    return s->is_head ? FLOE_OK : advance(s, err);
}

/* What seems damaged is read once more, since that may have happened on the way. */
static floe_status decode(search *s, floe_metadata **out, floe_error *err) {
    char name[FLOE_VERSION_NAME_SIZE];
    char *url = floe_backend_url(s->backend, floe_version_name(s->number, name));
    if (!url) return floe_no_memory(err);
    floe_status status = FLOE_CORRUPT;
    for (int attempt = 0; status == FLOE_CORRUPT && attempt < 2; attempt++) {
        status =
            s->text.data ? FLOE_OK : floe_backend_get(s->backend, name, 0, FLOE_METADATA_MAX, &s->text, err);
        if (!status) status = floe_metadata_decode(&s->text, s->number, url, out, err);
    }
    free(url);
    return status;
}

/* A version becomes a stub only once it has a successor, which may have come since it was probed. */
static floe_status decode_past_stubs(search *s, floe_metadata **out, floe_error *err) {
    for (;;) {
        FLOE_TRY(decode(s, out, err));
        if (*out) return FLOE_OK;
        uint64_t stub = s->number;
        FLOE_TRY(advance(s, err));
        if (s->number == stub) FLOE_TRY(look_in_listing(s, err));
        if (s->number == stub)
            return floe_fail(err, FLOE_CORRUPT,
                             "%s has lost its newest metadata: v%" PRIu64 ".metadata.json is only a stub",
                             floe_quote(floe_backend_location(s->backend)), stub);
    }
}

static floe_status check_succession(const search *s, const floe_metadata *head, floe_error *err) {
    const char *location = floe_backend_location(s->backend);
    if (strcmp(head->uuid, s->held->uuid))
        return floe_fail(err, FLOE_CONFLICT,
                         "the store at %s has been replaced by another since it was opened",
                         floe_quote(location));
    if (head->number < s->held->number)
        return floe_fail(err, FLOE_CORRUPT,
                         "%s has lost its newest metadata: v%" PRIu64 ".metadata.json is gone",
                         floe_quote(location), s->held->number);
    return FLOE_OK;
}

floe_status floe_versions_load_head(floe_backend *backend, floe_metadata *held, uint64_t known,
                                    floe_metadata **out, floe_error *err) {
    search s = {.backend = backend, .held = held};
    floe_metadata *head = NULL;
    floe_status status = find(&s, held ? held->number : known <= FLOE_VERSION_MAX ? known : 0, err);
    if (!status && held && s.number == held->number &&
        (s.is_held || floe_view_equal(floe_buf_view(&s.text), floe_buf_view(&held->text))))
        head = floe_metadata_retain(held);
    else if (!status)
        status = decode_past_stubs(&s, &head, err);
    if (!status && held) status = check_succession(&s, head, err);
    if (status) floe_metadata_release(head);
    *out = status ? NULL : head;
    floe_buf_release(&s.text);
    return status;
}
