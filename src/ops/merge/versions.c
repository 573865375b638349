/* Lists the changed paths from the indexes, looks each up in every version, and then reads the rows in the
 * order of the listings. A row that several versions share is read once. */
#include "ops/merge/versions.h"

#include "ops/history/changed_rows.h"
#include "pack/typed_labels.h"
#include "table/finder.h"
#include "table/packs.h"
#include "table/row_queue.h"
#include "table/rows.h"
#include "txn/dependencies.h"

/* The note of a queued row: a bit for each version that has it, its entry, and its path. */
enum { MASK_BYTES = 2, PATH_AT = MASK_BYTES + FLOE_ENTRY_BYTES, PATHS_SHARE = 4 };

typedef struct {
    floe_merge_versions *versions;
    bool only_theirs;
    floe_sorter *paths;
    floe_finder *finders[FLOE_MOST_VERSIONS];
    floe_row_queue rows;
    floe_buf batch, note, labels;
    const floe_data_file *listing; /* of the latest row */
    uint64_t listing_id;
} reading;

static floe_status note_path(void *context, floe_view path, const floe_entry *const files[FLOE_SIDES],
                             floe_error *err) {
    (void)files;
    if (path.len > FLOE_MAX_PATH)
        return floe_fail(err, FLOE_CORRUPT, "the index has a path of %zu bytes", path.len);
    return floe_sorter_add(((reading *)context)->paths, path, floe_view_of(""), err);
}

static floe_status list_paths(reading *r, floe_error *err) {
    floe_merge_versions *v = r->versions;
    FLOE_TRY(floe_sorter_new(floe_store_tuning(v->store)->sort_bytes / PATHS_SHARE, &r->paths, err));
    for (size_t i = r->only_theirs ? FLOE_THEIRS : FLOE_OURS; i < v->count; i++)
        FLOE_TRY(floe_changed_rows_visit(v->store, (floe_state *[]){v->states[FLOE_BASE], v->states[i]}, NULL,
                                         note_path, r, err));
    return FLOE_OK;
}

/* ---- The index ---- */

static floe_status queue_rows(reading *r, floe_view path, bool *goes_on, floe_error *err) {
    floe_entry files[FLOE_MOST_VERSIONS] = {{0}};
    bool waits[FLOE_MOST_VERSIONS] = {0};
    size_t count = r->versions->count;
    for (size_t i = 0; i < count; i++)
        FLOE_TRY(floe_finder_find(r->finders[i], path, &files[i], &waits[i], err));
    *goes_on =
        !r->only_theirs || (waits[FLOE_BASE] == waits[FLOE_OURS] &&
                            (!waits[FLOE_BASE] || files[FLOE_BASE].checksum == files[FLOE_OURS].checksum));
    for (size_t i = 0; i < count; i++) {
        unsigned mask = 0;
        if (!waits[i]) continue;
        for (size_t k = i; k < count; k++) {
            if (!waits[k] || !floe_entries_same_row(&files[i], &files[k])) continue;
            mask |= 1u << k;
            waits[k] = false;
        }
        floe_buf_clear(&r->note);
        floe_buf_le(&r->note, mask, MASK_BYTES);
        floe_buf_view_append(&r->note, floe_entry_bytes(&files[i]));
        floe_buf_view_append(&r->note, path);
        FLOE_TRY(floe_buf_status(&r->note, err));
        FLOE_TRY(floe_row_queue_add(&r->rows, files[i].listing, files[i].row, floe_buf_view(&r->note), err));
    }
    return FLOE_OK;
}

/* Takes paths from `*next` on, each once. */
static floe_status fill_batch(reading *r, const floe_sorted **next, const char **paths, size_t *count,
                              floe_error *err) {
    floe_buf_clear(&r->batch);
    for (*count = 0; *next && *count < FLOE_PREFETCH_PATHS; ++*count) {
        size_t start = r->batch.len, length = (*next)->key.len;
        floe_buf_append(&r->batch, (*next)->key.data, length + 1);
        FLOE_TRY(floe_buf_status(&r->batch, err));
        while (*next && floe_view_equal((*next)->key, floe_view_at(r->batch.data + start, length)))
            FLOE_TRY(floe_sorter_next(r->paths, next, err));
    }
    const char *path = floe_buf_string(&r->batch);
    for (size_t i = 0; i < *count; i++, path += strlen(path) + 1) paths[i] = path;
    return FLOE_OK;
}

static floe_status look_up(reading *r, bool *goes_on, floe_error *err) {
    floe_merge_versions *v = r->versions;
    const floe_sorted *next;
    for (size_t i = 0; i < v->count; i++)
        FLOE_TRY(floe_finder_take(v->store, v->states[i], &r->finders[i], err));
    FLOE_TRY(floe_sorter_rewind(r->paths, err));
    FLOE_TRY(floe_sorter_next(r->paths, &next, err));
    while (next && *goes_on) {
        const char *paths[FLOE_PREFETCH_PATHS];
        size_t count;
        FLOE_TRY(floe_check_interrupt(floe_store_env(v->store), err));
        FLOE_TRY(fill_batch(r, &next, paths, &count, err));
        for (size_t i = 0; floe_store_is_remote(v->store) && i < v->count; i++)
            FLOE_TRY(floe_finder_look_ahead(r->finders[i], paths, count, 0, err));
        for (size_t i = 0; *goes_on && i < count; i++)
            FLOE_TRY(queue_rows(r, floe_view_of(paths[i]), goes_on, err));
    }
    return FLOE_OK;
}

/* ---- The listings ---- */

static floe_status inherit_id(reading *r, floe_state *state, uint64_t listing, uint32_t index, floe_row *row,
                              floe_error *err) {
    const floe_files *files;
    char name[FLOE_LISTING_NAME_SIZE];
    if (!r->listing || r->listing_id != listing) {
        FLOE_TRY(floe_state_files(r->versions->store, state, &files, err));
        r->listing_id = listing;
        if (!(r->listing = floe_files_find(files, floe_listing_name(listing, name))))
            return floe_fail(err, FLOE_CORRUPT, "the index of version %" PRIu64 " names %s, which that lacks",
                             floe_state_version(state), name);
    }
    floe_row_inherit(row, FLOE_WITH_ROW_ID, r->listing, index);
    return FLOE_OK;
}

static floe_status keep_file(void *context, const floe_queued_row *queued, floe_error *err) {
    reading *r = context;
    floe_merge_versions *v = r->versions;
    unsigned mask = (unsigned)floe_load_le(queued->note.data, MASK_BYTES);
    floe_state *state = v->states[__builtin_ctz(mask)];
    floe_row row = queued->row;
    floe_view path = floe_view_from(queued->note, PATH_AT);
    if (row.row_id < 0) FLOE_TRY(inherit_id(r, state, queued->listing, queued->index, &row, err));
    FLOE_TRY(floe_labels_conform(state->metadata->typed, row.attributes, FLOE_CONFORM_LENIENT, path,
                                 &r->labels, err));
    floe_merge_file file = {floe_entry_from_bytes(queued->note.data + MASK_BYTES, NULL), row.row_id,
                            .path = path, .labels = floe_buf_view(&r->labels), .home = path};
    for (size_t i = 0; i < v->count; i++)
        if (mask >> i & 1) FLOE_TRY(floe_merge_files_put(&v->files[i], &file, err));
    return FLOE_OK;
}

floe_status floe_merge_versions_read(floe_merge_versions *v, bool *only_theirs, floe_error *err) {
    reading r = {v, *only_theirs, .rows.store = v->store};
    bool goes_on = true;
    for (size_t i = 0; i < v->count; i++) {
        floe_merge_files_release(&v->files[i]);
        v->files[i].memory = floe_store_tuning(v->store)->sort_bytes / v->count;
    }
    floe_status s = list_paths(&r, err);
    if (!s) s = look_up(&r, &goes_on, err);
    for (size_t i = 0; i < v->count; i++) floe_finder_give(r.finders[i]);
    floe_sorter_free(r.paths);
    if (!s && goes_on)
        s = floe_row_queue_drain(&r.rows, FLOE_WITH_ATTRIBUTES | FLOE_WITH_ROW_ID, keep_file, &r, err);
    floe_row_queue_release(&r.rows);
    floe_buf_release(&r.batch);
    floe_buf_release(&r.note);
    floe_buf_release(&r.labels);
    *only_theirs &= goes_on;
    return s;
}

void floe_merge_versions_release(floe_merge_versions *v) {
    for (size_t i = 0; i < v->count; i++) {
        floe_merge_files_release(&v->files[i]);
        floe_state_release(v->states[i]);
    }
    v->count = 0;
}
