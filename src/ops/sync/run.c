/* Begins and ends a run: sees that the folder and the store belong together, and what the folder follows. */
#include "ops/sync/run.h"

#include "io/backend.h"
#include "ops/scan/subset.h"
#include "ops/sync/scope.h"
#include "pack/path.h"
#include "table/resolve.h"
#include "util/file.h"
#include "util/options.h"

#include <floeberg/expression.h>

#include <stdlib.h>

static floe_status take_options(floe_sync_run *run, const floe_sync_options *options, floe_error *err) {
    const uint64_t prefer = FLOE_SYNC_PREFER_OURS | FLOE_SYNC_PREFER_THEIRS;
    const uint64_t shared = FLOE_SYNC_DRY_RUN | FLOE_SYNC_SWITCH;
    const uint64_t known[] = {[FLOE_RUN_STATUS] = shared,
                              [FLOE_RUN_PULL] = shared | prefer | FLOE_SYNC_RESELECT,
                              [FLOE_RUN_PUSH] = shared | prefer | FLOE_SYNC_FORCE | FLOE_SYNC_NO_COMPRESSION};
    floe_sync_options *o = &run->options;
    FLOE_TRY(floe_options_take(o, options, known[run->verb], err));
    if ((o->flags & prefer) == prefer) return floe_fail(err, FLOE_INVALID, "only one side can be preferred");
    if (run->verb != FLOE_RUN_PULL && (o->path_count || o->filter))
        return floe_fail(err, FLOE_INVALID, "only pull takes paths and a filter");
    if (run->verb == FLOE_RUN_STATUS) o->flags |= FLOE_SYNC_DRY_RUN;
    return FLOE_OK;
}

static floe_status apply_filter(floe_sync_run *run, const char *filter, const char *parameters,
                                floe_error *err) {
    floe_expression *expression = NULL;
    floe_subset *all = NULL;
    floe_status s =
        floe_expression_parse(filter, parameters && *parameters ? parameters : NULL, &expression, err);
    if (!s) s = floe_subset_open_state(run->store, run->state, &all, err);
    floe_subset_filter narrowing = {.size = sizeof narrowing, .expression = expression};
    if (!s) s = floe_subset_narrow(all, &narrowing, &run->passing, err);
    floe_subset_close(all);
    floe_expression_free(expression);
    return s;
}

/* A pull would write among the store's objects, and a push would add them to it. */
static floe_status check_outside_store(const floe_sync_run *run, const char *folder, floe_error *err) {
    if (!folder || !floe_backend_abilities(floe_store_cold(run->store)).folder) return FLOE_OK;
    char *store = realpath(floe_store_location(run->store), NULL), *place = strdup(folder), *real = NULL;
    for (char *slash; place && !(real = realpath(place, NULL)) && (slash = strrchr(place, '/'));) *slash = 0;
    bool inside =
        store && real && (!strcmp(real, store) || floe_path_inside(floe_view_of(real), floe_view_of(store)));
    free(store);
    free(place);
    free(real);
    return inside ? floe_fail(err, FLOE_INVALID, "the folder %s lies in the store itself", floe_quote(folder))
                  : FLOE_OK;
}

/* `relocate` gives a table another UUID, and keeps the ids of its snapshots, in which an identity ends. */
static bool was_relocated(const floe_metadata *table, const char *identity) {
    enum { ID_DIGITS = 8 };
    char now[FLOE_IDENTITY_SIZE];
    const floe_snapshot *met = floe_metadata_snapshot_at(table, strtoll(identity, NULL, 10));
    if (!met) return false;
    floe_version_identity(table, met, now);
    size_t length = strlen(now);
    return strlen(identity) == length && !strcmp(identity + length - ID_DIGITS, now + length - ID_DIGITS);
}

static floe_status check_store(floe_sync_run *run, floe_error *err) {
    floe_sync_header *header = &run->header;
    const char *branch = floe_store_branch(run->store), *followed = floe_buf_string(&header->branch);
    const char *folder = floe_quote(run->folder.name);
    const char *identity = floe_buf_string(&header->identity);
    bool is_same = !strcmp(floe_buf_string(&header->uuid), run->state->metadata->uuid);
    if (!is_same && !was_relocated(run->state->metadata, identity))
        return floe_fail(err, FLOE_INVALID,
                         "%s follows another store, the one that was at %s. " FLOE_SYNC_START_OVER, folder,
                         floe_quote(floe_buf_string(&header->location)));
    /* What the folder has pushed since would look deleted, and this may be the last copy of it. */
    const floe_snapshot *met;
    floe_status s =
        is_same ? floe_ref_resolve(run->state->metadata, identity, &(bool){0}, &met, NULL) : FLOE_OK;
    if (s && s != FLOE_EXPIRED)
        return floe_fail(err, FLOE_INVALID,
                         "the store lacks a version that %s has seen, so it is an earlier or another "
                         "copy. " FLOE_SYNC_START_OVER,
                         folder);
    if (!branch || !strcmp(branch, followed) || floe_sync_has(run, FLOE_SYNC_SWITCH)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s follows the branch %s, not %s: --switch makes it change branches",
                     folder, floe_quote(followed), floe_quote(branch));
}

static floe_status read_header(floe_sync_run *run, floe_error *err) {
    floe_sync_reader reader;
    floe_status s =
        floe_sync_reader_begin(&reader, run->folder.state, run->folder.state_name, &run->header, err);
    floe_sync_reader_release(&reader);
    run->header.kind = FLOE_SYNC_STATE;
    return s || run->folder.state < 0 ? s : check_store(run, err);
}

static floe_status note_store(floe_sync_run *run, floe_error *err) {
    floe_sync_header *header = &run->header;
    const floe_metadata *table = run->state->metadata;
    const char *branch = floe_store_branch(run->store);
    char identity[FLOE_IDENTITY_SIZE];
    floe_version_identity(table, run->state->snapshot, identity);
    header->last_version = (uint64_t)table->last_sequence_number;
    if (branch || !header->branch.len)
        FLOE_TRY(floe_buf_set(&header->branch, floe_view_of(branch ? branch : FLOE_MAIN_BRANCH), err));
    FLOE_TRY(floe_buf_set(&header->uuid, floe_view_of(table->uuid), err));
    FLOE_TRY(floe_buf_set(&header->location, floe_view_of(floe_store_location(run->store)), err));
    return floe_buf_set(&header->identity, floe_view_of(identity), err);
}

static floe_status note_selection(floe_sync_run *run, const floe_buf *paths, floe_error *err) {
    floe_sync_header *header = &run->header;
    const floe_sync_options *o = &run->options;
    if (floe_sync_has(run, FLOE_SYNC_RESELECT))
        header->paths.len = header->filter.len = header->parameters.len = 0;
    if (o->filter) {
        FLOE_TRY(floe_buf_set(&header->filter, floe_view_of(o->filter), err));
        FLOE_TRY(floe_buf_set(&header->parameters, floe_view_of(o->filter_parameters), err));
    }
    if (paths->len > 1 && floe_scope_paths_are_all(&header->paths))
        floe_store_warn(run->store, "%s follows all paths already: --reselect narrows it",
                        floe_quote(run->folder.name));
    floe_buf_view_append(&header->paths, floe_buf_view(paths));
    if (run->verb == FLOE_RUN_PULL && !header->paths.len) floe_buf_byte(&header->paths, 0);
    FLOE_TRY(floe_buf_status(&header->paths, err));
    FLOE_TRY(floe_scope_paths_tidy(&header->paths, err));
    if (o->filter || !header->filter.len || run->verb == FLOE_RUN_PUSH) return FLOE_OK;
    floe_status s =
        apply_filter(run, floe_buf_string(&header->filter), floe_buf_string(&header->parameters), err);
    return s == FLOE_INVALID ? floe_wrap(err, s,
                                         "the filter that the folder follows no longer works, so give pull "
                                         "another, or --reselect")
                             : s;
}

/* The arguments are checked first, so that a typing mistake leaves no folder behind. */
static floe_status begin(floe_sync_run *run, const char *folder, floe_buf *paths, floe_error *err) {
    const floe_sync_options *o = &run->options;
    floe_import *import = &run->import;
    FLOE_TRY(floe_store_refresh(run->store, err));
    run->state = floe_store_state(run->store);
    run->result.version = floe_state_version(run->state);
    FLOE_TRY(floe_state_check_schema(run->state, err));
    if (o->path_count)
        FLOE_TRY(floe_scope_paths_add(paths, run->store, run->state, o->paths, o->path_count, err));
    if (o->filter) FLOE_TRY(apply_filter(run, o->filter, o->filter_parameters, err));
    FLOE_TRY(check_outside_store(run, folder, err));

    *import = (floe_import){
        .store = run->store, .threads = floe_store_threads(run->store, false), .only_folders = true};
    FLOE_TRY(floe_import_take_options(import, NULL, err));
    FLOE_TRY(floe_store_pool(run->store, import->threads, &import->pool, err));

    FLOE_TRY(floe_state_folder_open(&run->folder, folder, floe_sync_has(run, FLOE_SYNC_DRY_RUN),
                                    run->verb == FLOE_RUN_PULL, err));
    FLOE_TRY(read_header(run, err));
    if (run->folder.pending >= 0) FLOE_TRY(floe_sync_settle(run, false, err));
    FLOE_TRY(note_store(run, err));
    return note_selection(run, paths, err);
}

floe_status floe_sync_run_open(floe_sync_run *run, const char *folder, const floe_sync_options *options,
                               floe_error *err) {
    floe_buf paths = {0};
    run->folder = FLOE_NO_STATE_FOLDER;
    FLOE_TRY(take_options(run, options, err));
    floe_status s = begin(run, folder, &paths, err);
    floe_buf_release(&paths);
    return s;
}

void floe_sync_run_close(floe_sync_run *run) {
    if (run->source) run->source->close(run->source);
    floe_pool_free(run->import.pool);
    floe_filter_release(&run->import.filter);
    floe_sorter_free(run->plan);
    floe_subset_close(run->passing);
    floe_sync_header_release(&run->header);
    floe_state_folder_close(&run->folder);
    floe_state_release(run->state);
}

floe_status floe_store_status(floe_store *store, const char *folder, const floe_sync_options *options,
                              floe_sync_result *out, floe_error *err) {
    floe_sync_run run = {FLOE_RUN_STATUS, .store = store};
    floe_status s = floe_sync_run_open(&run, folder, options, err);
    if (!s) s = floe_sync_compare(&run, err);
    if (!s) floe_sized_return(out, &run.result);
    floe_sync_run_close(&run);
    return s;
}
