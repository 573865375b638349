/* Checks the bytes of a window on their way to the reader.
 *
 * A unit that lies whole in the window is checked before any of it is handed on. Any other is hashed as it
 * passes, and checked when its end is there. Whatever can fail happens before the hasher moves, so a failed
 * read can be tried again without a gap in the check. */
#include "io/blob/verifier.h"

#include "io/blob/policy.h"
#include "util/bytes.h"
#include "util/error.h"

static uint64_t length_of(floe_unit unit) { return unit.end - unit.start; }
static bool has(floe_unit unit, uint64_t position) { return unit.start <= position && position < unit.end; }
/* A unit that is cheap to fetch again. */
static bool is_small(floe_unit unit) { return length_of(unit) <= FLOE_REQUEST_MAX; }

void floe_verifier_release(floe_verifier *verifier) {
    if (verifier->hasher) floe_hasher_free(verifier->hasher);
}

void floe_verifier_moved(floe_verifier *verifier, uint64_t position) {
    if (position <= verifier->partial.start) verifier->partial = (floe_unit){0};
    verifier->good = verifier->owed = (floe_unit){0};
}

void floe_verifier_lost(floe_verifier *verifier, const floe_origin *origin, uint64_t position) {
    floe_unit unit = floe_origin_unit(origin, position), owed = verifier->owed;
    if (has(verifier->good, position) && is_small(unit)) owed = (floe_unit){unit.start, position};
    floe_verifier_moved(verifier, position);
    verifier->owed = owed;
}

static floe_status need_hasher(floe_verifier *verifier, floe_error *err) {
    if (!verifier->hasher && !(verifier->hasher = floe_hasher_new())) return floe_no_memory(err);
    return FLOE_OK;
}

/* The rest of a unit is about to be fetched anew, and can only be checked along with its start. */
static floe_status hash_owed(floe_verifier *verifier, const floe_origin *origin, floe_error *err) {
    FLOE_TRY(need_hasher(verifier, err));
    size_t length = (size_t)length_of(verifier->owed);
    uint8_t *data = malloc(length);
    if (!data) return floe_no_memory(err);
    floe_read read = floe_origin_read(origin, verifier->owed.start, length, data);
    floe_status s = floe_backend_read(origin->backend, &read, err);
    if (!s) {
        floe_hasher_reset(verifier->hasher);
        floe_hasher_update(verifier->hasher, (floe_view){data, length});
        verifier->partial = verifier->owed;
        verifier->owed = (floe_unit){0};
    }
    free(data);
    return s;
}

static void hash_window(floe_verifier *verifier, const floe_window *window, floe_unit unit, uint64_t from,
                        uint64_t to) {
    if (from == unit.start) floe_hasher_reset(verifier->hasher);
    while (from < to) {
        floe_view bytes = floe_window_view(window, from, to);
        floe_hasher_update(verifier->hasher, bytes);
        from += bytes.len;
    }
    verifier->partial = (floe_unit){unit.start, to};
}

/* Fetches a unit again. That helps only if its first `passed` bytes, which hashed to `passed_hash` and which
 * the reader already has, were right. */
static bool mend(floe_window *window, floe_unit unit, uint64_t passed, uint64_t passed_hash) {
    if (passed && !is_small(unit) && window->start > unit.start) return false;
    uint8_t *data = malloc((size_t)length_of(unit));
    bool mended = data && !floe_origin_refetch(window->origin, unit, data, NULL) &&
                  (!passed || floe_hash((floe_view){data, (size_t)passed}) == passed_hash);
    if (mended) floe_window_mend(window, unit.start, (floe_view){data, (size_t)length_of(unit)});
    free(data);
    return mended;
}

/* Hashes a unit from `from` to its end, and judges it. */
static floe_status finish_unit(floe_verifier *verifier, floe_window *window, floe_unit unit, uint64_t from,
                               uint64_t expected, floe_error *err) {
    uint64_t passed = from - unit.start, passed_hash = passed ? floe_hasher_digest(verifier->hasher) : 0,
             hash;
    floe_view first = floe_window_view(window, from, unit.end);
    if (first.len == length_of(unit)) {
        hash = floe_hash(first);
    } else {
        FLOE_TRY(need_hasher(verifier, err));
        hash_window(verifier, window, unit, from, unit.end);
        hash = floe_hasher_digest(verifier->hasher);
    }
    verifier->partial = (floe_unit){0};
    if (hash != expected && !mend(window, unit, passed, passed_hash)) {
        verifier->damaged = unit;
        return floe_origin_damaged(window->origin, unit, err);
    }
    if (verifier->good.end != unit.start) verifier->good.start = unit.start;
    verifier->good.end = unit.end;
    return FLOE_OK;
}

/* Where hashing of `unit` can go on from, or UINT64_MAX if the reader has skipped some of it. */
static uint64_t hash_from(const floe_verifier *verifier, const floe_window *window, floe_unit unit) {
    floe_unit partial = verifier->partial;
    if (length_of(partial) && partial.start == unit.start && partial.end >= window->start) return partial.end;
    return window->start <= unit.start ? unit.start : UINT64_MAX;
}

/* Once some of a unit has passed, waiting early for its end would only hold up the read-ahead. */
static bool can_finish(const floe_window *window, floe_unit unit, uint64_t from, uint64_t stop) {
    if (stop == unit.end) return true;
    if (!is_small(unit) || window->end < unit.end) return false;
    return from == unit.start || floe_window_segment(window, stop - 1)->end >= unit.end;
}

floe_status floe_verifier_admit(floe_verifier *verifier, floe_window *window, uint64_t position,
                                uint64_t stop, floe_error *err) {
    floe_origin *origin = window->origin;
    if (!floe_origin_checked(origin) || has(verifier->good, position))
        return floe_window_wait(window, position, stop, err);
    if (length_of(verifier->owed)) FLOE_TRY(hash_owed(verifier, origin, err));

    floe_unit unit = floe_origin_unit(origin, position);
    uint64_t from = hash_from(verifier, window, unit), expected = 0;
    if (from >= stop) return floe_window_wait(window, position, stop, err);
    if (can_finish(window, unit, from, stop)) {
        FLOE_TRY(floe_origin_expected(origin, unit, &expected, err));
        FLOE_TRY(floe_window_wait(window, floe_min(from, position), unit.end, err));
        return finish_unit(verifier, window, unit, from, expected, err);
    }
    FLOE_TRY(need_hasher(verifier, err));
    FLOE_TRY(floe_window_wait(window, floe_min(from, position), stop, err));
    hash_window(verifier, window, unit, from, stop);
    return FLOE_OK;
}
