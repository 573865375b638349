/* Checks the names of a purge's filter, and finds the changed paths.
 *
 * A purge takes a path in all versions if it matches in one. That would be a trap with a filter: every file
 * that was labelled after its import has once met `reviewed is null`. So a file is judged by its latest
 * labels, under whatever name it has them, and a path whose file no longer matches is spared. Three passes
 * find those:
 *
 * 1. All rows of all versions, for the paths and files that match somewhere, and for the keys that files
 * have.
 * 2. The same rows, for the latest of each such path and file.
 * 3. The live rows of the head. They have the last word, since `restore` can bring an older row back.
 *
 * Where other bytes have taken the place of a file that matched to its end, sparing the path leaves that
 * file, and erasing it takes one that does not match. Only the user can choose.
 *
 * Each new head is judged again, so a file that is relabelled while the purge runs stops it too. */
#include "ops/purge/steps.h"

#include "table/packs.h"
#include "util/hash.h"

typedef struct {
    int64_t sequence_number;
    uint64_t path_hash, file_key, content_key;
    bool matches;
} latest_row;

typedef struct {
    latest_row latest;
    bool overwritten; /* it has held other bytes, which never ceased to match */
    char text[];
} matched_path;

typedef struct {
    latest_row latest;
    const char *path; /* one under which it matched */
} matched_file;

typedef struct {
    const floe_selection *selection;
    const floe_env *env;
    floe_key_search keys;
    floe_map paths; /* of matched_path, by the hash of the path */
    floe_map files; /* of matched_file */
    enum { MATCHING_PATHS, LATEST_ROWS, LIVE_ROWS } pass;
} judging;

/* A file without a row id cannot be followed to another path. */
static uint64_t key_of(const floe_row *row) {
    return floe_file_key(row) + (row->row_id < 0 ? floe_hash(row->path) : 0);
}

static floe_status note_match(judging *j, const floe_row *row, floe_error *err) {
    FLOE_TRY(floe_key_search_labels(&j->keys, row->attributes, err));
    if (!floe_selection_matches(j->selection, row)) return FLOE_OK;
    matched_path *path = floe_map_get(&j->paths, floe_hash(row->path));
    if (!path) {
        path = floe_map_put_new(&j->paths, floe_hash(row->path), sizeof *path + row->path.len + 1);
        if (!path) return floe_no_memory(err);
        path->latest.sequence_number = INT64_MIN;
        memcpy(path->text, row->path.data, row->path.len);
    }
    if (floe_map_get(&j->files, key_of(row))) return FLOE_OK;
    matched_file *file = floe_map_put_new(&j->files, key_of(row), sizeof *file);
    if (!file) return floe_no_memory(err);
    *file = (matched_file){.latest.sequence_number = INT64_MIN, .path = path->text};
    return FLOE_OK;
}

static void take_if_later(latest_row *latest, latest_row row) {
    /* Of two rows that one commit wrote, either may be the one that counted. */
    if (row.sequence_number == latest->sequence_number) row.matches &= latest->matches;
    if (row.sequence_number >= latest->sequence_number) *latest = row;
}

static void note_later(judging *j, floe_row row) {
    latest_row now = {j->pass == LIVE_ROWS ? INT64_MAX : row.updated_sequence_number, floe_hash(row.path),
                      key_of(&row), .content_key = floe_content_key(row.size, row.checksum)};
    matched_path *path = floe_map_get(&j->paths, now.path_hash);
    matched_file *file = floe_map_get(&j->files, now.file_key);
    now.matches = path && floe_selection_matches(j->selection, &row);
    if (path) take_if_later(&path->latest, now);
    if (!file) return;
    /* A move alone spares no file: as after a purge by path, its new name counts as a copy. */
    row.path = floe_view_of(file->path);
    now.matches = now.matches || floe_selection_matches(j->selection, &row);
    take_if_later(&file->latest, now);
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
            note_later(j, row);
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

static bool still_matches(const judging *j, const matched_path *path) {
    const matched_file *file = floe_map_get(&j->files, path->latest.file_key);
    return path->latest.matches && (!file || file->latest.matches);
}

static void mark_overwritten(judging *j) {
    FLOE_EACH_VALUE (const matched_file, file, &j->files) {
        matched_path *path = floe_map_get(&j->paths, file->latest.path_hash);
        if (path && file->latest.matches && file->latest.content_key != path->latest.content_key)
            path->overwritten = true;
    }
}

static const char *first_of(const char *known, const char *path) {
    return known && strcmp(known, path) < 0 ? known : path;
}

static floe_status settle_changed(floe_filtering *f, judging *j, floe_error *err) {
    bool is_told = j->selection->options.changed == FLOE_CHANGED_KEEP;
    const char *spared = NULL, *undecided = NULL;
    size_t count = 0;
    floe_map_release(&f->kept);
    if (!is_told) mark_overwritten(j);
    FLOE_EACH_VALUE (const matched_path, path, &j->paths) {
        floe_view text = floe_view_of(path->text);
        if (still_matches(j, path)) continue;
        if (floe_selection_erases_name(j->selection, text))
            return floe_fail(
                err, FLOE_EXISTS,
                "%s was changed while the purge ran, and no longer meets the filter: run it again",
                floe_quote(path->text));
        if (!floe_map_put(&f->kept, floe_hash(text), f)) return floe_no_memory(err);
        spared = first_of(spared, path->text);
        if (path->overwritten) undecided = first_of(undecided, path->text);
        count += path->overwritten;
    }
    floe_quote_into(f->spared, floe_view_of(spared));
    if (!count) return FLOE_OK;
    return floe_fail(
        err, FLOE_EXISTS,
        "%zu file%s met the filter until other bytes took the same path, such as %s. Give --changed "
        "keep to spare such paths, or --changed erase to erase them from every version, the newest too",
        count, count == 1 ? "" : "s", floe_quote(undecided));
}

static floe_status judge(floe_filtering *f, judging *j, floe_search *search, floe_state *head,
                         floe_error *err) {
    const floe_purge_options *o = &j->selection->options;
    floe_columns columns = floe_expression_columns(o->expression) | FLOE_WITH_PATH | FLOE_WITH_SIZE |
                           FLOE_WITH_CHECKSUM | FLOE_WITH_LINEAGE;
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
    floe_map_release_all(&j.files);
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
