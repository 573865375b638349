/* Checks the names of a purge's filter, and finds the changed paths.
 *
 * A purge takes a path in all versions if it matches in one. That would be a trap with a filter: every file
 * that was labelled after its import has once met `reviewed is null`. So a path whose file no longer matches
 * is erased only if the user says so. Three passes find those:
 *
 * 1. All rows of all versions, for the paths that match somewhere, and for the keys that files have.
 * 2. The same rows, for the latest of each such path.
 * 3. The live rows of the head. They have the last word, since `restore` can bring an older row back.
 *
 * Each new head is judged again, so a file that is relabelled while the purge runs stops it too. */
#include "ops/purge/steps.h"

#include "table/packs.h"
#include "util/hash.h"

typedef struct {
    int64_t sequence_number;
    bool matches;
    char path[];
} latest_row;

typedef struct {
    const floe_selection *selection;
    const floe_env *env;
    floe_key_search keys;
    floe_map paths; /* of latest_row, by the hash of the path */
    enum { MATCHING_PATHS, LATEST_ROWS, LIVE_ROWS } pass;
} judging;

static floe_status note_match(judging *j, const floe_row *row, floe_error *err) {
    FLOE_TRY(floe_key_search_labels(&j->keys, row->attributes, err));
    if (!floe_selection_matches(j->selection, row) || floe_map_get(&j->paths, floe_hash(row->path)))
        return FLOE_OK;
    latest_row *latest =
        floe_map_put_new(&j->paths, floe_hash(row->path), sizeof *latest + row->path.len + 1);
    if (!latest) return floe_no_memory(err);
    latest->sequence_number = INT64_MIN;
    memcpy(latest->path, row->path.data, row->path.len);
    return FLOE_OK;
}

static void note_later(judging *j, const floe_row *row) {
    latest_row *latest = floe_map_get(&j->paths, floe_hash(row->path));
    int64_t number = j->pass == LIVE_ROWS ? INT64_MAX : row->updated_sequence_number;
    if (!latest || number < latest->sequence_number) return;
    /* Of two rows that one commit wrote, either may be the one that counted. */
    latest->matches =
        floe_selection_matches(j->selection, row) && (number > latest->sequence_number || latest->matches);
    latest->sequence_number = number;
}

static floe_status judge_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    judging *j = context;
    FLOE_TRY(floe_key_search_typed(&j->keys, rows->footer->typed, err));
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        if (j->pass == MATCHING_PATHS)
            FLOE_TRY(note_match(j, &row, err));
        else if (j->pass == LATEST_ROWS || floe_rows_is_live(rows, i))
            note_later(j, &row);
    }
    return floe_check_interrupt(j->env, err);
}

/* An earlier run of the same purge may have erased the last file with a label. So a name that none has is an
 * error here only if files match all the same, and is otherwise left to unmatched.c. */
static floe_status check_names(floe_filtering *f, judging *j, floe_error *err) {
    FLOE_TRY(floe_key_search_typed(&j->keys, f->typed, err));
    if (!floe_expression_check_found(j->selection->options.expression, &j->keys, &f->unknown_name))
        return FLOE_OK;
    return j->paths.count ? floe_error_copy(err, &f->unknown_name) : FLOE_OK;
}

static floe_status settle_changed(floe_filtering *f, const judging *j, floe_error *err) {
    bool keeps = j->selection->options.changed == FLOE_CHANGED_KEEP;
    const char *example = NULL;
    size_t count = 0;
    floe_map_release(&f->kept);
    FLOE_EACH_VALUE (const latest_row, latest, &j->paths) {
        floe_view path = floe_view_of(latest->path);
        if (latest->matches) continue;
        if (keeps && !floe_selection_erases_name(j->selection, path)) {
            if (!floe_map_put(&f->kept, floe_hash(path), f)) return floe_no_memory(err);
        } else if (!count++ || strcmp(latest->path, example) < 0) {
            example = latest->path;
        }
    }
    if (!count) return FLOE_OK;
    if (keeps)
        return floe_fail(err, FLOE_EXISTS,
                         "%s was changed while the purge ran, and no longer meets the filter: run it again",
                         floe_quote(example));
    return floe_fail(
        err, FLOE_EXISTS,
        "%zu file%s met the filter only in earlier versions, such as %s. Give --changed keep to spare "
        "such files, or --changed erase to erase them from every version, the newest too",
        count, count == 1 ? "" : "s", floe_quote(example));
}

static floe_status judge(floe_filtering *f, judging *j, floe_search *search, floe_state *head,
                         floe_error *err) {
    const floe_purge_options *o = &j->selection->options;
    floe_columns columns = floe_expression_columns(o->expression) | FLOE_WITH_PATH | FLOE_WITH_LINEAGE;
    floe_rows_walk walk = {columns | (o->where_count ? FLOE_WITH_ATTRIBUTES : 0), .visit = judge_rows, j,
                           .keys = o->where_count ? NULL : floe_expression_keys(o->expression)};
    const floe_files *files;
    if (!f->judged) FLOE_TRY(floe_expression_seek_labels(o->expression, &j->keys, err));
    FLOE_TRY(floe_search_find_listings(search, head->metadata, err));
    FLOE_TRY(floe_search_visit(search, NULL, walk, NULL, err));
    if (!f->judged) FLOE_TRY(check_names(f, j, err));
    if (!j->paths.count || o->changed == FLOE_CHANGED_ERASE) return FLOE_OK;
    j->pass = LATEST_ROWS;
    FLOE_TRY(floe_search_visit(search, NULL, walk, NULL, err));
    j->pass = LIVE_ROWS;
    FLOE_TRY(floe_state_files(search->store, head, &files, err));
    walk.backend = floe_store_tiered(search->store);
    FLOE_TRY(floe_files_walk(search->store, files, walk, err));
    return settle_changed(f, j, err);
}

floe_status floe_filtering_update(floe_filtering *f, floe_search *search, floe_state *head, floe_error *err) {
    floe_selection *selection = search->selection;
    int64_t snapshot_id = head->snapshot ? head->snapshot->id : -1;
    if (!f->typed && !f->judged) selection->typed = f->typed = floe_typed_retain(head->metadata->typed);
    if (!selection->options.expression ||
        (f->judged && f->sequence_number == head->metadata->last_sequence_number &&
         f->snapshot_id == snapshot_id))
        return FLOE_OK;
    if (!selection->kept) {
        selection->kept = &f->kept;
        FLOE_TRY(floe_expression_check_types(selection->options.expression, f->typed, err));
    }
    judging j = {selection, .env = floe_store_env(search->store)};
    floe_status s = judge(f, &j, search, head, err);
    floe_key_search_release(&j.keys);
    floe_map_release_all(&j.paths);
    if (s) return s;
    /* A path that was kept may match by now, in listings that count as searched. */
    selection->generation += f->judged;
    f->judged = true;
    f->sequence_number = head->metadata->last_sequence_number;
    f->snapshot_id = snapshot_id;
    return FLOE_OK;
}

void floe_filtering_release(floe_filtering *f) {
    floe_typed_release(f->typed);
    floe_map_release(&f->kept);
}
