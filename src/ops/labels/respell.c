/* Finds the file that a table's path means, where the table spells it another way.
 *
 * A path names the file of that very name. If there is none, backslashes are slashes, and an absolute path
 * names the file of a source that lies there. */
#include "ops/labels/respell.h"

#include "format/text/lines.h"
#include "io/schemes/url.h"
#include "ops/labels/sorting.h"
#include "pack/path.h"
#include "txn/changes.h"

#include <stdlib.h>

enum { ROWS_BETWEEN_CHECKS = 4096 };

typedef struct {
    floe_missing_rows *missing;
    floe_labels_cursor cursor;
    floe_labels_sorting *sorting;
    floe_buf name, full;
} respelling;

static void replace(floe_buf *text, size_t start, uint8_t byte, uint8_t by) {
    for (size_t i = start; i < text->len; i++)
        if (text->data[i] == byte) text->data[i] = by;
}

void floe_turn_backslashes(floe_buf *path, size_t start) { replace(path, start, '\\', '/'); }

floe_status floe_labels_any_starts(const floe_labels *labels, floe_view folder, bool *out, floe_error *err) {
    floe_labels_cursor cursor = {.labels = labels};
    floe_buf start = {0};
    floe_status s = floe_buf_set(&start, folder, err);
    *out = false;
    for (int turn = 0; !s && !*out && turn < 2; turn++) {
        const floe_label *row;
        s = floe_labels_seek(&cursor, floe_buf_view(&start), &row, err);
        *out = !s && row && floe_view_starts(row->path, floe_buf_view(&start));
        replace(&start, 0, '/', '\\');
    }
    floe_labels_cursor_release(&cursor);
    floe_buf_release(&start);
    return s;
}

static floe_status set_full(respelling *r, floe_view folder, floe_view path, floe_error *err) {
    floe_buf_set(&r->full, folder, NULL);
    floe_buf_view_append(&r->full, path);
    return floe_buf_status(&r->full, err);
}

/* Sets `r->name` to the path with slashes, or to the one that a file: URL names. */
static floe_status set_name(respelling *r, floe_view path, floe_error *err) {
    char *local = NULL;
    if (floe_view_starts(path, floe_view_of("file:")) &&
        floe_url_local_path((const char *)path.data, &local, NULL) == FLOE_NO_MEMORY)
        return floe_no_memory(err);
    floe_status s = floe_buf_set(&r->name, local ? floe_view_of(local) : path, err);
    free(local);
    floe_turn_backslashes(&r->name, 0);
    floe_buf_string(&r->name);
    return s;
}

static floe_status find_full_path(respelling *r, floe_view path, floe_error *err) {
    floe_places *places = &r->missing->places;
    bool stays = !floe_label_is_foreign(path);
    FLOE_TRY(set_full(r, r->missing->base, path, err));
    if (!stays) FLOE_TRY(floe_places_have(places, floe_buf_string(&r->full), &stays, err));
    if (stays) return FLOE_OK;
    FLOE_TRY(set_name(r, path, err));
    const char *relative = floe_places_relative(places, (char *)r->name.data);
    return relative ? set_full(r, places->prefix, floe_view_of(relative), err)
                    : set_full(r, r->missing->base, floe_text_path(floe_buf_view(&r->name)), err);
}

static floe_status respell_all(respelling *r, const floe_env *env, floe_error *err) {
    for (const floe_label *row;;) {
        FLOE_TRY(floe_labels_next(&r->cursor, &row, err));
        if (!row) return FLOE_OK;
        if (row->number % ROWS_BETWEEN_CHECKS == 0) FLOE_TRY(floe_check_interrupt(env, err));
        FLOE_TRY(find_full_path(r, row->path, err));
        FLOE_TRY(floe_path_check(floe_buf_view(&r->full), NULL)
                     ? floe_missing_rows_add(r->missing, row->place, floe_buf_string(&r->full), err)
                     : floe_labels_sorting_add(r->sorting, row->place, floe_buf_view(&r->full), row->changes,
                                               err));
    }
}

floe_status floe_labels_respell(const floe_labels *labels, floe_missing_rows *missing, floe_labels **out,
                                floe_error *err) {
    const floe_env *env = floe_store_env(floe_txn_store(missing->places.txn));
    respelling r = {.missing = missing, .cursor.labels = labels};
    *out = NULL;
    floe_status s = floe_labels_sorting_new(FLOE_LABELS_SORT_BYTES, &r.sorting, err);
    if (!s) s = respell_all(&r, env, err);
    if (!s) s = floe_labels_sorting_finish(r.sorting, &labels->origin, FLOE_REPEATS_RESPELLED, env, out, err);
    floe_labels_sorting_free(r.sorting);
    floe_labels_cursor_release(&r.cursor);
    floe_buf_release(&r.name);
    floe_buf_release(&r.full);
    return s;
}
