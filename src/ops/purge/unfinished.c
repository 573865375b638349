/* Marks a purge as unfinished, until it is.
 *
 * The mark is an empty object. Its name has 16 bits of a hash of what was asked for: enough that a mistyped
 * command does not pass for the same one, and too few to hold a name. It is no table property, since old
 * metadata files would keep that after the purge has ended.
 *
 * A purge that lets missing paths pass needs a mark too, since repair goes by it. That one has another name,
 * as it does not show that the paths ever matched. */
#include "ops/purge/unfinished.h"

#include "io/backend.h"

#include <stdio.h>

typedef struct {
    char name[sizeof FLOE_UNFINISHED_PURGE_PREFIX + 4];
    floe_buf ids[2]; /* of its old versions and of its delete markers, each with a NUL */
} mark;

static bool is_lenient(const floe_selection *selection) {
    return selection->options.flags & FLOE_PURGE_IGNORE_MISSING;
}

static mark mark_of(const floe_selection *selection, bool lenient) {
    mark m = {0};
    snprintf(m.name, sizeof m.name, FLOE_UNFINISHED_PURGE_PREFIX "%04x",
             (uint16_t)(floe_selection_hash(selection) + lenient));
    return m;
}

static void release(mark *m) {
    for (size_t i = 0; i < FLOE_COUNT(m->ids); i++) floe_buf_release(&m->ids[i]);
}

static floe_status note_remnant(void *context, const floe_remnant *remnant, floe_error *err) {
    mark *m = context;
    floe_buf *ids = &m->ids[remnant->kind == FLOE_REMNANT_DELETE_MARKER];
    if (!strcmp(remnant->name, m->name)) floe_buf_append(ids, remnant->id, strlen(remnant->id) + 1);
    return floe_buf_status(ids, err);
}

floe_status floe_unfinished_mark(floe_backend *backend, const floe_selection *selection, floe_error *err) {
    mark m = mark_of(selection, is_lenient(selection));
    return floe_backend_put(backend, m.name, 0, floe_view_of(""), err);
}

floe_status floe_unfinished_find(floe_backend *backend, const floe_selection *selection, bool *out,
                                 floe_error *err) {
    mark m = mark_of(selection, false);
    floe_status s = floe_backend_stat(backend, m.name, &(floe_object){0}, err);
    *out = !s;
    if (s != FLOE_NOT_FOUND) return s;
    s = floe_backend_list_remnants(backend, FLOE_REMNANT_OLD_VERSION, note_remnant, &m, err);
    *out = m.ids[0].len || m.ids[1].len;
    release(&m);
    return s;
}

static floe_status clear(floe_backend *backend, mark m, bool versioned, floe_error *err) {
    static const floe_remnant_kind kinds[] = {FLOE_REMNANT_OLD_VERSION, FLOE_REMNANT_DELETE_MARKER};
    const char *name = m.name;
    floe_status s = floe_backend_remove(backend, &name, 1, err);
    if (!s && versioned) s = floe_backend_list_remnants(backend, kinds[0], note_remnant, &m, err);
    for (size_t i = 0; i < FLOE_COUNT(kinds); i++)
        FLOE_EACH_STRING (id, &m.ids[i])
            if (!s) s = floe_backend_remove_remnants(backend, kinds[i], &name, &id, 1, err);
    release(&m);
    return s;
}

floe_status floe_unfinished_clear(floe_backend *backend, const floe_selection *selection, bool versioned,
                                  floe_error *err) {
    FLOE_TRY(clear(backend, mark_of(selection, true), versioned, err));
    return clear(backend, mark_of(selection, false), versioned, err);
}
