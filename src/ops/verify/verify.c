/* Checks every byte of a version, its index against its packs and vectors, and the way to the head. */
#include "index/value.h"
#include "table/rows.h"

#include <stdlib.h>

typedef struct {
    floe_store *store;
    floe_backend *cold; /* past the hot tier, which would hide what the store has lost */
    floe_verify_options options;
    floe_progress done;
    uint64_t problems;
    floe_error first_problem;
    floe_sorter *rows; /* the live ones of all sound packs */
    floe_map unsound;  /* the packs whose rows are not known, by id */
    const floe_loaded_pack *pack;
} check;

static void report(check *c, const char *path, const floe_error *problem) {
    if (!c->problems++) c->first_problem = *problem;
    if (c->options.damaged) c->options.damaged(c->options.context, path, problem->message);
}

static void report_file(check *c, const char *path, const char *flaw) {
    floe_error problem;
    floe_error_set(&problem, FLOE_CORRUPT, "%s %s", floe_quote(path), flaw);
    report(c, path, &problem);
}

static floe_status on_damage(void *context, uint64_t index, const floe_error *damage, floe_error *err) {
    check *c = context;
    char *path = NULL;
    if (index != UINT64_MAX && !floe_bitmap_contains(c->pack->deleted, (int64_t)index)) {
        floe_pack1_row row;
        floe_pack1_suffix_row(c->pack->suffix, index, &row);
        if (!(path = strndup((const char *)row.path.data, row.path.len))) return floe_no_memory(err);
    }
    report(c, path, damage);
    free(path);
    return FLOE_OK;
}

static floe_status on_progress(void *context, uint64_t bytes, floe_error *err) {
    check *c = context;
    c->done.bytes += bytes;
    return floe_store_report(c->store, &c->done, err);
}

static floe_status check_content(check *c, const floe_loaded_pack *pack, floe_error *err) {
    floe_source *source;
    c->pack = pack;
    FLOE_TRY(floe_backend_open_source(c->cold, pack->file->name, pack->file->size, 0, &source, err));
    floe_status s = floe_pack1_verify(source, pack->suffix, on_damage, on_progress, c, err);
    floe_source_close(source);
    c->done.files += pack->file->rows - pack->file->vector.cardinality;
    return s ? s : on_progress(c, pack->file->size - floe_pack1_suffix_start(pack->suffix), err);
}

static floe_status check_pack(void *context, const floe_loaded_pack *pack, floe_error *err) {
    check *c = context;
    if (!pack->damage) {
        FLOE_TRY(check_content(c, pack, err));
        return floe_rows_sort(pack, c->rows, err);
    }
    report(c, NULL, pack->damage);
    return floe_map_put(&c->unsound, pack->id, (void *)pack->file) ? FLOE_OK : floe_no_memory(err);
}

static bool same_value(const floe_entry *entry, floe_view value) {
    uint8_t encoded[FLOE_VALUE_MAX];
    return floe_view_equal(floe_value_encode(entry, encoded), value);
}

/* For a file that only the index knows. */
static floe_status check_unmatched(check *c, const floe_entry *entry, floe_error *err) {
    const floe_data_file *pack = floe_map_get(&c->unsound, entry->pack);
    if (!pack) {
        report_file(c, entry->path, "is in the index, but has no live row");
        return FLOE_OK;
    }
    floe_error problem;
    floe_error_set(&problem, FLOE_CORRUPT, "%s lies in %s, whose metadata is damaged",
                   floe_quote(entry->path), pack->name);
    report(c, entry->path, &problem);
    return floe_check_interrupt(floe_store_env(c->store), err);
}

static floe_status compare_with(check *c, floe_index_cursor *cursor, floe_error *err) {
    floe_view all = floe_view_of(""), path = all;
    const floe_entry *entry;
    const floe_sorted *row;
    uint64_t files = 0, bytes = 0;
    FLOE_TRY(floe_index_seek(cursor, all, err));
    FLOE_TRY(floe_index_next(cursor, all, &entry, &path, err));
    FLOE_TRY(floe_sorter_rewind(c->rows, err));
    FLOE_TRY(floe_sorter_next(c->rows, &row, err));
    while (entry || row) {
        int order = !row ? -1 : !entry ? 1 : floe_view_compare(path, row->key);
        if (order < 0)
            FLOE_TRY(check_unmatched(c, entry, err));
        else if (order > 0)
            report_file(c, (const char *)row->key.data, "has a live row that the index lacks");
        else if (!same_value(entry, row->value))
            report_file(c, entry->path, "is not in the index as it is in its pack");
        if (order <= 0) {
            files++;
            bytes += entry->size;
            FLOE_TRY(floe_index_next(cursor, all, &entry, &path, err));
        }
        if (order >= 0) FLOE_TRY(floe_sorter_next(c->rows, &row, err));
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

static floe_status check_index(check *c, const floe_state *state, floe_error *err) {
    const char *root = NULL;
    if (state->snapshot) FLOE_TRY(floe_snapshot_summary(state->snapshot, FLOE_SUMMARY_INDEX, &root, err));
    if (!root) return FLOE_OK; /* another engine's snapshot has none */
    floe_progress uncounted = {0};
    floe_error failure;
    floe_status s = floe_state_read_index_through(c->store, state, c->cold, &uncounted, compare, c, &failure);
    if (!floe_is_damage(s)) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    floe_error_prefix(&failure, FLOE_CORRUPT, "the index is damaged, which slows reads but loses nothing");
    report(c, NULL, &failure);
    return FLOE_OK;
}

static floe_status check_version(check *c, const floe_state *state, floe_error *err) {
    floe_store *store = c->store;
    floe_files *files;
    floe_error failure;
    if (floe_files_load(c->cold, state->metadata, state->snapshot, &files, &failure)) {
        if (!floe_is_damage(failure.status)) return floe_error_copy(err, &failure);
        report(c, NULL, &failure);
        return FLOE_OK;
    }
    for (size_t i = 0; i < files->count; i++) {
        c->done.total_files += files->files[i].rows - files->files[i].vector.cardinality;
        c->done.total_bytes += files->files[i].size;
    }
    floe_status s = floe_sorter_new(floe_store_tuning(store)->sort_bytes, &c->rows, err);
    if (!s) s = floe_packs_visit(store, c->cold, files, true, check_pack, c, err);
    if (!s) s = check_index(c, state, err);
    floe_sorter_free(c->rows);
    floe_map_release(&c->unsound);
    floe_files_free(files);
    return s;
}

/* Whatever version is checked, the store's head must be found too. */
static floe_status check_head(check *c, const floe_state *state, floe_error *err) {
    floe_error warning = {0}, failure;
    floe_status s = floe_catalog_audit(floe_store_catalog(c->store), state->metadata, &warning, &failure);
    if (s && s != FLOE_CORRUPT) return floe_error_copy(err, &failure);
    if (s) report(c, NULL, &failure);
    if (warning.status) floe_store_warn(c->store, "%s", warning.message);
    return FLOE_OK;
}

floe_status floe_store_verify(floe_store *store, const floe_verify_options *options, floe_progress *done,
                              floe_error *err) {
    check c = {.store = store};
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
