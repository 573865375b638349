/* Checks every byte of a version, that its parts agree, and the way to the head.
 *
 * It reads the listings, and sorts their live rows by pack and item. It then reads each pack that they refer
 * to, which gives the rows their places and names the files whose bytes are damaged. Last, it compares the
 * rows, now by path, with the index. */
#include "index/value.h"
#include "ops/verify/check.h"

/* ---- Listings ---- */

static floe_status add_rows(floe_check *c, const floe_loaded_rows *rows, floe_error *err) {
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        floe_error problem;
        if (!floe_rows_is_live(rows, i)) continue;
        if (floe_rows_get(rows, i, &row, &problem))
            floe_check_report(c, NULL, &problem);
        else
            FLOE_TRY(floe_check_add_row(c, &row, rows->listing, i, err));
    }
    return FLOE_OK;
}

/* The first row group fails for a listing's first four bytes too, which only other engines read. */
static floe_status add_rows_despite_magic(floe_check *c, floe_loaded_rows rows, bool *sound,
                                          floe_error *err) {
    floe_listing_group *group;
    floe_error failure;
    floe_status s =
        floe_listing_groups_load(c->cold, rows.footer, &(size_t){0}, 1, FLOE_WITH_ALL, &group, &failure);
    if (s) return floe_is_damage(s) ? FLOE_OK : floe_error_copy(err, &failure);
    *sound = true;
    rows.group = group;
    s = add_rows(c, &rows, err);
    floe_listing_group_free(group);
    return s;
}

static floe_status check_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    floe_check *c = context;
    bool sound = !rows->damage;
    /* A damaged vector comes with each of its listing's row groups. */
    if (!sound && (!rows->group || !rows->first)) floe_check_report(c, NULL, rows->damage);
    if (sound) FLOE_TRY(add_rows(c, rows, err));
    if (rows->footer && !rows->group && !rows->first) FLOE_TRY(add_rows_despite_magic(c, *rows, &sound, err));
    if (!sound && !floe_map_put(&c->unsound, rows->listing, (void *)rows->file)) return floe_no_memory(err);
    /* The bytes of a format 1 pack count when its content is read. */
    if (rows->footer && !rows->footer->format_1 && rows->end == rows->file->rows)
        c->done.bytes += rows->file->size;
    return FLOE_OK;
}

/* ---- The index ---- */

static void report_file(floe_check *c, const char *path, const char *flaw) {
    floe_error problem;
    floe_error_set(&problem, FLOE_CORRUPT, "%s %s", floe_quote(path), flaw);
    floe_check_report(c, path, &problem);
}

static bool same_value(const floe_entry *entry, floe_view value) {
    uint8_t encoded[FLOE_VALUE_MAX];
    return floe_view_equal(floe_value_encode(entry, encoded), value);
}

/* For a file that only the index knows. */
static floe_status check_unmatched(floe_check *c, const floe_entry *entry, floe_error *err) {
    const floe_data_file *listing = floe_map_get(&c->unsound, entry->listing);
    if (!listing) {
        report_file(c, entry->path, "is in the index, but has no live row");
        return FLOE_OK;
    }
    floe_error problem;
    floe_error_set(&problem, FLOE_CORRUPT, "%s is listed in %s, whose rows cannot be read",
                   floe_quote(entry->path), listing->name);
    floe_check_report(c, entry->path, &problem);
    return floe_check_interrupt(floe_store_env(c->store), err);
}

static floe_status compare_with(floe_check *c, floe_index_cursor *cursor, floe_error *err) {
    floe_view all = floe_view_of(""), path = all;
    const floe_entry *entry;
    const floe_sorted *row;
    uint64_t files = 0, bytes = 0;
    FLOE_TRY(floe_index_seek(cursor, all, err));
    FLOE_TRY(floe_index_next(cursor, all, &entry, &path, err));
    FLOE_TRY(floe_sorter_rewind(c->by_path, err));
    FLOE_TRY(floe_sorter_next(c->by_path, &row, err));
    while (entry || row) {
        int order = !row ? -1 : !entry ? 1 : floe_view_compare(path, row->key);
        if (order < 0)
            FLOE_TRY(check_unmatched(c, entry, err));
        else if (order > 0)
            report_file(c, (const char *)row->key.data, "has a live row that the index lacks");
        else if (row->value.len && !same_value(entry, row->value))
            report_file(c, entry->path, "is not in the index as it is in its listing and its pack");
        if (order <= 0) {
            files++;
            bytes += entry->size;
            FLOE_TRY(floe_index_next(cursor, all, &entry, &path, err));
        }
        if (order >= 0) FLOE_TRY(floe_sorter_next(c->by_path, &row, err));
    }
    if (files == cursor->index->files && bytes == cursor->index->bytes) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "its totals do not match its records");
}

static floe_status compare(void *context, floe_index *index, floe_error *err) {
    floe_index_cursor cursor;
    FLOE_TRY(floe_index_cursor_init(&cursor, index, err));
    floe_status s = compare_with(context, &cursor, err);
    floe_index_cursor_release(&cursor);
    return s;
}

static floe_status check_index(floe_check *c, const floe_state *state, floe_error *err) {
    const char *root = NULL;
    if (state->snapshot) FLOE_TRY(floe_snapshot_summary(state->snapshot, FLOE_SUMMARY_INDEX, &root, err));
    if (!root) return FLOE_OK; /* another engine's snapshot has none */
    floe_progress uncounted = {0};
    floe_error failure;
    floe_status s = floe_state_read_index_through(c->store, state, c->cold, &uncounted, compare, c, &failure);
    if (!floe_is_damage(s)) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    floe_error_prefix(&failure, FLOE_CORRUPT, "the index is damaged, which slows reads but loses nothing");
    floe_check_report(c, NULL, &failure);
    return FLOE_OK;
}

/* ---- The whole ---- */

/* Leaves `content` NULL if it is damaged. One that a later commit has replaced may be gone, and the newest
 * has the packs of all versions too. */
static floe_status load_content(floe_check *c, floe_metadata *metadata, floe_error *err) {
    floe_metadata *head = NULL;
    floe_error failure;
    floe_backend *cold = floe_store_cold(c->store);
    floe_status s = floe_files_load(cold, metadata, metadata->content, &c->content, &failure);
    if (floe_is_damage(s) && !floe_store_newest_metadata(c->store, &head, NULL) &&
        head->number != metadata->number)
        s = floe_files_load(cold, head, head->content, &c->content, &failure);
    floe_metadata_release(head);
    if (!floe_is_damage(s)) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    floe_error_prefix(&failure, FLOE_CORRUPT, "the content snapshot is damaged");
    floe_check_report(c, NULL, &failure);
    return FLOE_OK;
}

static floe_status check_version(floe_check *c, const floe_state *state, floe_error *err) {
    size_t sort_bytes = floe_store_tuning(c->store)->sort_bytes / 2;
    floe_error failure;
    if (floe_files_load(c->cold, state->metadata, state->snapshot, &c->files, &failure)) {
        if (!floe_is_damage(failure.status)) return floe_error_copy(err, &failure);
        floe_check_report(c, NULL, &failure);
        return FLOE_OK;
    }
    for (const floe_data_file *file = c->files->files; file && file < c->files->files + c->files->count;
         file++) {
        c->done.total_files += file->rows - file->vector.cardinality;
        c->done.total_bytes += file->size;
    }
    floe_rows_walk walk = {FLOE_WITH_ALL | FLOE_WITH_MAGIC, c->cold, true, check_rows, .context = c};
    floe_status s = load_content(c, state->metadata, err);
    if (!s) s = floe_sorter_new(sort_bytes, &c->by_item, err);
    if (!s) s = floe_sorter_new(sort_bytes, &c->by_path, err);
    if (!s) s = floe_files_walk(c->store, c->files, walk, err);
    if (!s) s = floe_check_packs(c, err);
    floe_sorter_free(c->by_item);
    if (!s) s = check_index(c, state, err);
    floe_sorter_free(c->by_path);
    floe_map_release(&c->unsound);
    floe_map_release_all(&c->packs);
    floe_buf_release(&c->key);
    floe_files_free(c->content);
    floe_files_free(c->files);
    return s;
}

/* Whatever version is checked, the store's head must be found too. */
static floe_status check_head(floe_check *c, const floe_state *state, floe_error *err) {
    floe_error warning = {0}, failure;
    floe_status s = floe_catalog_audit(floe_store_catalog(c->store), state->metadata, &warning, &failure);
    if (s && s != FLOE_CORRUPT) return floe_error_copy(err, &failure);
    if (s) floe_check_report(c, NULL, &failure);
    if (warning.status) floe_store_warn(c->store, "%s", warning.message);
    return FLOE_OK;
}

floe_status floe_store_verify(floe_store *store, const floe_verify_options *options, floe_progress *done,
                              floe_error *err) {
    floe_check c = {.store = store};
    floe_sized_copy(&c.options, options);
    floe_state *state = floe_store_state(store);
    floe_status s = floe_store_explained(store, floe_store_cold(store), &c.cold, err);
    if (!s) s = check_head(&c, state, err);
    if (!s) s = check_version(&c, state, err);
    if (!s && c.problems)
        s = floe_fail(err, FLOE_CORRUPT, "version %" PRIu64 " has %" PRIu64 " problem%s: %s",
                      floe_state_version(state), c.problems, c.problems == 1 ? "" : "s, the first of them",
                      c.first_problem.message);
    floe_backend_close(c.cold);
    floe_state_release(state);
    if (done) *done = c.done;
    return s;
}
