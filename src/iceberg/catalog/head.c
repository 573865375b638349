/* Finds a table's newest metadata, the head, in few round trips.
 *
 * Each commit creates the file metadata/v<N>.metadata.json with the next number, and then writes N into the
 * hint. No file is ever deleted. So if the successor of a file is absent at some moment of the search, that
 * file is at least as new as the head was when the search began. The hint only says where to look: a writer
 * may have died before writing it, and a slow write may have put an old number back.
 *
 * 1. One round trip reads the hint. If the caller has a guess at N, it also reads that file and the next, and
 *    asks whether the one after those exists. Mostly that settles it.
 * 2. If the hint is further on, the same is done there. If it is missing or names no file, a listing takes
 *    its place.
 * 3. If the next file exists, probes at growing distances find the end (numbers.c).
 * 4. Unless the hint agrees with the result, the names that follow are checked too: a lost file leaves a gap,
 *    and another engine may have compressed the next file. Either is an error. An older file never stands in
 *    for the head, since a commit on top of it would fork the history.
 * 5. If the caller holds an earlier head, the new one must descend from it. The table's UUID does not tell: a
 *    store that is restored from a backup keeps it, and uses numbers again. */
#include "iceberg/catalog/private.h"

#include <stdlib.h>

typedef struct {
    floe_backend *backend;
    floe_metadata *held;
    uint64_t number;    /* the highest file known to exist, or 0 */
    bool is_head;       /* its successor was absent */
    bool next_denied;   /* that answer was a 403 */
    bool later_seen;    /* the last look found the second file after the one that it asked for */
    bool is_held;       /* the file with the number of `held` is unchanged */
    bool held_in_place; /* it is that commit, if only as a stub */
    floe_buf text;      /* the bytes of `number`, if they have been read */
    uint64_t dead_end;  /* the first file whose successor was absent, or 0 */
    uint64_t hint;      /* 0 if it is of no use */
    bool listed;        /* a listing has shown all files */
    floe_error absence; /* why the last file that was looked for seemed not to be there */
} search;

static floe_status keep(search *s, uint64_t number, floe_probe *found, floe_error *err) {
    uint8_t *data = realloc(found->read.data, found->read.length + 1); /* a buffer has room for a NUL */
    if (!data) return floe_no_memory(err);
    found->read.data = NULL;
    floe_buf_release(&s->text);
    s->text = (floe_buf){.data = data, .len = found->read.length, .cap = found->read.length + 1};
    s->number = number;
    return FLOE_OK;
}

static void compare_with_held(search *s, const floe_probe *found) {
    char commit_id[FLOE_COMMIT_ID_SIZE];
    floe_metadata_peek_commit_id(floe_probe_bytes(found), commit_id);
    s->is_held = floe_probe_matches(found, s->held);
    s->held_in_place = s->is_held || (*commit_id && !strcmp(commit_id, s->held->commit_id));
}

enum { THIS, NEXT, BEHIND_GAP, HINT, PROBES };

static floe_status digest(search *s, uint64_t number, floe_probe found[PROBES], floe_error *err) {
    bool first = found[HINT].read.name;
    if (first) s->hint = floe_hint_parse(floe_probe_bytes(&found[HINT]));
    if (first && s->held) compare_with_held(s, &found[THIS]);
    if (found[THIS].error.status) s->absence = found[THIS].error;
    if (found[THIS].arrived || found[NEXT].arrived) s->later_seen = found[BEHIND_GAP].arrived;
    if (found[NEXT].arrived) {
        s->is_head = false;
        return keep(s, number + 1, &found[NEXT], err);
    }
    if (!found[THIS].arrived) return FLOE_OK;
    if (found[THIS].read.kind == FLOE_READ_WHOLE) FLOE_TRY(keep(s, number, &found[THIS], err));
    s->number = number;
    s->is_head = true;
    s->next_denied = found[NEXT].error.status == FLOE_DENIED;
    if (!s->dead_end) s->dead_end = number;
    return FLOE_OK;
}

/* One round trip for a file (unless it is 0) and its successor, and for the name behind a gap. The first
 * also reads the hint, and of a file that is held only enough to tell that it is unchanged. */
static floe_status look(search *s, uint64_t number, bool first, floe_error *err) {
    floe_probe found[PROBES] = {0};
    if (first && s->held)
        floe_probe_identity(&found[THIS], s->held);
    else if (number)
        floe_probe_whole(&found[THIS], number);
    if (number) floe_probe_whole(&found[NEXT], number + 1);
    if (number) floe_probe_presence(&found[BEHIND_GAP], number + 2, false);
    if (first) floe_probe_hint(&found[HINT]);
    floe_probes_start(s->backend, found, PROBES);
    floe_status status = floe_probes_wait(s->backend, found, PROBES, err);
    if (!status) status = digest(s, number, found, err);
    floe_probes_release(s->backend, found, PROBES);
    return status;
}

/* Without the right to list, the first file is a place to start from. */
static floe_status look_in_listing(search *s, floe_error *err) {
    floe_metadata_files list = {0};
    floe_error failure;
    floe_status status = floe_numbers_list(s->backend, &list, &failure);
    uint64_t listed = list.last;
    floe_metadata_files_release(&list);
    if (status && status != FLOE_DENIED) return floe_error_copy(err, &failure);
    s->listed = !status;
    uint64_t expected = s->listed ? listed : !s->hint;
    if (expected <= s->number) return FLOE_OK;
    FLOE_TRY(look(s, expected, false, err));
    if (s->number >= expected) return FLOE_OK;
    return floe_error_copy(err, status ? &failure : &s->absence);
}

static floe_status advance(search *s, floe_error *err) {
    uint64_t before = s->number;
    FLOE_TRY(floe_numbers_advance(s->backend, &s->number, err));
    if (s->number != before) floe_buf_release(&s->text);
    return FLOE_OK;
}

/* The hint is written only after the file that it names. */
static floe_status refuse_hint(const search *s, floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_metadata_name(s->hint, name);
    if (s->listed || s->absence.status != FLOE_DENIED)
        return floe_fail(err, FLOE_CORRUPT,
                         "%s has lost its newest metadata: the hint names %s, which is missing. Put it back, "
                         "or " FLOE_RUN_REPAIR,
                         floe_quote(floe_backend_location(s->backend)), name);
    floe_error_copy(err, &s->absence);
    return floe_wrap(err, FLOE_DENIED,
                     "the hint names %s as the newest metadata (if that file is lost, " FLOE_RUN_REPAIR ")",
                     name);
}

static floe_status refuse_nothing(const search *s, floe_error *err) {
    const char *location = floe_backend_location(s->backend);
    if (!s->held) return floe_fail(err, FLOE_NOT_FOUND, "there is no store at %s", floe_quote(location));
    return floe_fail(err, FLOE_CONFLICT, "the store at %s has been removed or replaced since it was opened",
                     floe_quote(location));
}

/* A hint that agrees with the search is a second witness. Without one, or where it costs next to nothing, the
 * names that follow are looked up too. */
static floe_status confirm(search *s, floe_error *err) {
    if (s->dead_end && s->dead_end < s->number)
        FLOE_TRY(floe_numbers_check_no_gap(s->backend, s->dead_end + 1, s->number, err));
    if (s->listed) return FLOE_OK;
    if (s->hint != s->number || !s->is_head || s->later_seen || !floe_backend_abilities(s->backend).remote)
        return floe_numbers_look_past(s->backend, s->number, err);
    return s->next_denied ? floe_numbers_check_denial(s->backend, s->number + 1, err) : FLOE_OK;
}

static floe_status find(search *s, uint64_t guess, floe_error *err) {
    FLOE_TRY(look(s, guess, true, err));
    if (s->hint > s->number) FLOE_TRY(look(s, s->hint, false, err));
    if (!s->hint || s->hint > s->number) FLOE_TRY(look_in_listing(s, err));
    if (s->hint > s->number) return refuse_hint(s, err);
    if (!s->number) return refuse_nothing(s, err);
    if (!s->is_head && (s->later_seen || s->hint != s->number)) FLOE_TRY(advance(s, err));
    return confirm(s, err);
}

/* What seems damaged is read once more, since that may have happened on the way. */
static floe_status decode(search *s, floe_metadata **out, floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    char *url = floe_backend_url(s->backend, floe_metadata_name(s->number, name));
    if (!url) return floe_no_memory(err);
    floe_status status = FLOE_CORRUPT;
    for (int attempt = 0; status == FLOE_CORRUPT && attempt < 2; attempt++) {
        status =
            s->text.data ? FLOE_OK : floe_backend_get(s->backend, name, 0, FLOE_METADATA_MAX, &s->text, err);
        if (!status) status = floe_metadata_decode(&s->text, s->number, url, out, err);
    }
    free(url);
    if (status != FLOE_CORRUPT) return status;
    return floe_wrap(err, status, "the newest metadata is damaged, so " FLOE_RUN_REPAIR);
}

/* A file becomes a stub only once it has a successor, which may have come since it was probed. */
static floe_status decode_past_stubs(search *s, floe_metadata **out, floe_error *err) {
    for (;;) {
        FLOE_TRY(decode(s, out, err));
        if (*out) return FLOE_OK;
        uint64_t stub = s->number;
        FLOE_TRY(advance(s, err));
        if (s->number == stub) FLOE_TRY(look_in_listing(s, err));
        if (s->number == stub)
            return floe_fail(err, FLOE_CORRUPT,
                             "%s has lost its newest metadata: v%" PRIu64
                             ".metadata.json is only a stub. Put the later files back, or " FLOE_RUN_REPAIR,
                             floe_quote(floe_backend_location(s->backend)), stub);
    }
}

static bool snapshots_agree(const floe_metadata *held, const floe_metadata *head) {
    for (size_t i = held->snapshot_count; i--;) {
        const floe_snapshot *same = floe_metadata_snapshot_at(head, held->snapshots[i].sequence_number);
        if (same && same->id != held->snapshots[i].id) return false;
    }
    return head->last_sequence_number >= held->last_sequence_number;
}

/* A file that is gone or damaged tells nothing, and neither does a stub without a commit id. */
static floe_status find_other_commit(floe_backend *backend, const floe_metadata *held, bool *other,
                                     floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE], commit_id[FLOE_COMMIT_ID_SIZE];
    floe_buf text = {0};
    floe_status s =
        floe_backend_get(backend, floe_metadata_name(held->number, name), 0, FLOE_METADATA_MAX, &text, err);
    if (!s) s = floe_metadata_read_commit_id(floe_buf_view(&text), name, commit_id, err);
    if (!s)
        *other = *commit_id ? strcmp(commit_id, held->commit_id) != 0
                            : text.len > FLOE_STUB_MAX &&
                                  !floe_view_equal(floe_buf_view(&text), floe_buf_view(&held->text));
    floe_buf_release(&text);
    return s == FLOE_CORRUPT || floe_is_absent(backend, s) ? FLOE_OK : s;
}

/* For a head that is another file than the held one. */
static floe_status check_descent(const search *s, const floe_metadata *head, floe_error *err) {
    bool foreign = strcmp(head->uuid, s->held->uuid) != 0;
    bool other = foreign || head->number <= s->held->number || !snapshots_agree(s->held, head);
    if (!other && !s->held_in_place) FLOE_TRY(find_other_commit(s->backend, s->held, &other, err));
    if (!other) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT,
                     "the store at %s has been replaced by %s since it was opened: open it again",
                     floe_quote(floe_backend_location(s->backend)), foreign ? "another" : "an earlier copy");
}

static floe_status load(search *s, floe_metadata **out, floe_error *err) {
    floe_metadata *held = s->held;
    if (!held || s->number != held->number || !s->is_held) {
        FLOE_TRY(decode_past_stubs(s, out, err));
        if (!held) return FLOE_OK;
        if (s->number != held->number ||
            !floe_view_equal(floe_buf_view(&(*out)->text), floe_buf_view(&held->text)))
            return check_descent(s, *out, err);
        floe_metadata_release(*out);
    }
    *out = floe_metadata_retain(held);
    return FLOE_OK;
}

floe_status floe_head_load(floe_backend *backend, floe_metadata *held, uint64_t known, floe_metadata **out,
                           uint64_t *hint, floe_error *err) {
    search s = {.backend = backend, .held = held};
    floe_metadata *head = NULL;
    uint64_t guess = held ? held->number : known <= FLOE_METADATA_NUMBER_MAX ? known : 0;
    floe_status status = find(&s, guess, err);
    if (status == FLOE_CORRUPT && s.hint > s.number) { /* the hint has no checksum, so it is read once more */
        floe_buf_release(&s.text);
        s = (search){.backend = backend, .held = held};
        status = find(&s, guess, err);
    }
    if (!status) status = load(&s, &head, err);
    if (status) floe_metadata_release(head);
    *out = status ? NULL : head;
    *hint = s.hint;
    floe_buf_release(&s.text);
    return status;
}
