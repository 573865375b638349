/* Merges a version, "theirs", into the head of the store's branch, "ours".
 *
 * 1. Find their base in the graph of versions (table/ancestry.c). Several are merged into one (bases.c).
 * 2. Read the files of all three at the paths where they differ (versions.c).
 * 3. Tell which file is which (match.c), merge each (rules.c), and see whether their paths clash (clashes.c).
 * 4. Commit the differences between the result and ours, in a transaction that names theirs in its summary.
 *
 * Mostly we have left the files that they changed where they were. Then our other changes need not be read,
 * so that is tried first. At any sign of the contrary, and at any conflict, the merge starts over with all
 * paths.
 *
 * The transaction depends on each path that it changes, and its fence keeps it clear of gc and purge. All
 * versions are taken from the metadata that it began on, so it brings back nothing that was purged before
 * then. If the commit is refused, the merge starts over on the new head. */
#include "ops/merge/bases.h"
#include "ops/merge/clashes.h"
#include "ops/merge/match.h"
#include "table/resolve.h"
#include "txn/commit.h"
#include "util/options.h"

enum { MOST_TRIES = 50, RESULT_SHARE = 2, CONFLICTS_SHARE = 8, INTERRUPT_EVERY = 1 << 12 };

typedef struct {
    floe_store *store;
    const char *ref;
    floe_merge_options options;
    floe_txn_options commit;
    bool only_theirs; /* the paths that they changed may be enough */

    /* Of one try. */
    floe_txn *txn;
    floe_merge_versions versions;
    floe_base_plan plan;
    floe_merge_rules rules;
    floe_conflicts conflicts;
    floe_merge_files result;
    bool is_final; /* a failure is not for another writer's sake */
} merge;

static const floe_snapshot *snapshot_of(const merge *m, floe_role role) {
    return m->versions.states[role]->snapshot;
}

/* ---- The versions ---- */

static floe_status refuse_base(const merge *m, const floe_bases *bases, floe_error *err) {
    return floe_fail(err, bases->are_lost ? FLOE_EXPIRED : FLOE_UNSUPPORTED,
                     "cannot merge %s into %s: %s. Name a version to compare both with (--base), or take "
                     "files with restore",
                     floe_quote(m->ref), floe_quote(floe_store_branch(m->store)),
                     bases->are_lost ? "the version at which they parted, or the history since, has expired"
                                     : "they have too many bases");
}

/* `*is_merged` is set if ours has all of theirs. */
static floe_status find_versions(merge *m, bool *is_merged, floe_error *err) {
    floe_merge_versions *v = &m->versions;
    floe_metadata *metadata = floe_txn_base(m->txn)->metadata;
    floe_ancestry ancestry = {0};
    floe_bases bases = {0};
    bool is_branch;
    v->count = FLOE_ROLES;
    v->states[FLOE_OURS] = floe_state_retain(floe_txn_base(m->txn));
    FLOE_TRY(floe_ref_state(metadata, m->ref, &v->states[FLOE_THEIRS], err));
    if (m->options.base)
        FLOE_TRY(floe_ref_resolve(metadata, m->options.base, &is_branch, bases.versions, err));
    const floe_snapshot *ours = snapshot_of(m, FLOE_OURS), *theirs = snapshot_of(m, FLOE_THEIRS);
    if ((*is_merged = !theirs)) return FLOE_OK;
    floe_status s = floe_ancestry_load(&ancestry, metadata, err);
    if (!s && ours && !m->options.base) s = floe_ancestry_bases(&ancestry, theirs, &ours, 1, &bases, err);
    *is_merged = !m->options.base && bases.versions[0] == theirs;
    if (!s) s = floe_base_plan_make(&ancestry, &bases, v, &m->plan, err);
    if (!s && m->plan.result == FLOE_NO_BASE) s = refuse_base(m, &bases, err);
    floe_ancestry_release(&ancestry);
    return s;
}

/* ---- The result ---- */

static floe_status merge_files(merge *m, floe_error *err) {
    floe_merge_files *files = m->versions.files;
    bool only_theirs = m->only_theirs;
    FLOE_TRY(floe_merge_versions_read(&m->versions, &m->only_theirs, err));
    if (only_theirs != m->only_theirs) return FLOE_OK;
    FLOE_TRY(floe_base_plan_run(&m->plan, &m->versions, err));
    FLOE_TRY(floe_merge_match(&m->rules,
                              (floe_merge_files *[]){files, files + FLOE_OURS, files + FLOE_THEIRS},
                              &m->only_theirs, &m->result, err));
    floe_merge_files_release(&files[FLOE_BASE]);
    floe_merge_files_release(&files[FLOE_THEIRS]);
    if (only_theirs != m->only_theirs) return FLOE_OK;
    FLOE_TRY(floe_merge_clashes(&m->rules, m->options.flags, &m->result, err));
    if (m->conflicts.sorter) m->only_theirs = false;
    return FLOE_OK;
}

static floe_status find_result(merge *m, floe_error *err) {
    bool only_theirs = m->only_theirs &= !m->plan.step_count;
    FLOE_TRY(merge_files(m, err));
    if (only_theirs == m->only_theirs) return FLOE_OK;
    floe_merge_files_release(&m->result);
    floe_conflicts_release(&m->conflicts);
    m->rules.theirs_changed = false;
    return merge_files(m, err);
}

/* ---- The transaction ---- */

/* Adds to `out` the row ids of those `files` that have `flags`, and are `among` those unless that is NULL. */
static floe_status list_ids(floe_merge_files *files, unsigned flags, const floe_bitmap *among,
                            floe_bitmap *out, floe_error *err) {
    FLOE_TRY(floe_merge_files_rewind(files, err));
    while (files->at) {
        int64_t id = files->at->row_id;
        if (id >= 0 && (files->at->flags & flags) == flags && (!among || floe_bitmap_contains(among, id)))
            FLOE_TRY(floe_bitmap_add(out, id, err));
        FLOE_TRY(floe_merge_files_step(files, err));
    }
    return FLOE_OK;
}

/* Both sides may have taken one file from a third version, by a restore or a merge, and so have an id that
 * the base lacks. If theirs ends up at another path than ours, it counts as a copy. */
static floe_status find_taken_ids(merge *m, floe_bitmap **taken, floe_error *err) {
    floe_bitmap *ids;
    FLOE_TRY(floe_bitmap_new(&ids, err));
    floe_status s = list_ids(&m->result, FLOE_FILE_HAS_THEIR_ID, NULL, ids, err);
    if (!s) s = floe_txn_revive_row_ids(m->txn, ids, m->versions.states[FLOE_THEIRS], taken, err);
    /* That has passed over the rows which the sides share. */
    if (!s && floe_bitmap_cardinality(ids)) s = list_ids(&m->versions.files[FLOE_OURS], 0, ids, *taken, err);
    floe_bitmap_free(ids);
    return s;
}

/* One of the two files may be NULL. A NUL follows `path`. */
static floe_status change_path(merge *m, floe_view path, const floe_merge_file *old,
                               const floe_merge_file *file, const floe_bitmap *taken, floe_error *err) {
    bool is_copy = file && file->flags & FLOE_FILE_HAS_THEIR_ID && floe_bitmap_contains(taken, file->row_id);
    if (old && file && !is_copy && old->row_id == file->row_id &&
        floe_entries_alike(&old->entry, &file->entry) && floe_view_equal(old->labels, file->labels))
        return FLOE_OK;
    FLOE_TRY(floe_txn_replace_found(m->txn, path, old ? &old->entry : NULL, err));
    if (!file) return floe_packer_point(floe_txn_packer(m->txn), path, NULL, err);
    if (file->labels.len > FLOE_MAX_ATTRIBUTES)
        return floe_fail(err, FLOE_INVALID,
                         "the merged attributes of %s have %zu bytes, past the limit of %d",
                         floe_quote_view(path), file->labels.len, FLOE_MAX_ATTRIBUTES);
    floe_entry entry = file->entry;
    entry.path = (const char *)path.data;
    floe_row row = floe_row_of_entry(&entry, file->labels);
    if (!is_copy) row.row_id = file->row_id;
    return floe_txn_append_row(m->txn, &row, &entry, err);
}

static floe_status change_paths(merge *m, const floe_bitmap *taken, floe_error *err) {
    floe_merge_files *ours = &m->versions.files[FLOE_OURS], *result = &m->result;
    FLOE_TRY(floe_merge_files_rewind(ours, err));
    FLOE_TRY(floe_merge_files_rewind(result, err));
    for (uint64_t done = 1; ours->at || result->at; done++) {
        int order = !ours->at ? 1 : !result->at ? -1 : floe_view_compare(ours->key, result->key);
        if (done % INTERRUPT_EVERY == 0) FLOE_TRY(floe_check_interrupt(floe_store_env(m->store), err));
        FLOE_TRY(change_path(m, order <= 0 ? ours->key : result->key, order <= 0 ? ours->at : NULL,
                             order >= 0 ? result->at : NULL, taken, err));
        if (order <= 0) FLOE_TRY(floe_merge_files_step(ours, err));
        if (order >= 0) FLOE_TRY(floe_merge_files_step(result, err));
    }
    return FLOE_OK;
}

/* The new version claims to descend from both sides, which must be true of whatever it is committed on. If
 * another writer has merged meanwhile, the base may be another. */
static floe_status check_head(void *context, floe_state *head, floe_error *err) {
    const merge *m = context;
    const floe_metadata *now = head->metadata;
    const floe_snapshot *ours = snapshot_of(m, FLOE_OURS), *at = head->snapshot;
    const char *merged = NULL;
    for (; at && !merged && floe_snapshot_version(at) > floe_snapshot_version(ours);
         at = floe_snapshot_parent(now, at))
        FLOE_TRY(floe_snapshot_summary(at, FLOE_SUMMARY_MERGED, &merged, err));
    if (!merged && floe_snapshot_version(at) == floe_snapshot_version(ours) &&
        floe_metadata_snapshot(now, snapshot_of(m, FLOE_THEIRS)->id))
        return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT, "other writers kept changing the history, so nothing was committed");
}

static floe_status commit_result(merge *m, floe_commit_result *out, floe_error *err) {
    floe_bitmap *taken = NULL;
    floe_status s = find_taken_ids(m, &taken, err);
    if (!s) s = change_paths(m, taken, err);
    floe_bitmap_free(taken);
    /* The commit needs the memory. */
    floe_merge_files_release(&m->result);
    floe_merge_files_release(&m->versions.files[FLOE_OURS]);
    FLOE_TRY(s);
    floe_txn_packer(m->txn)->hooks = (floe_txn_hooks){m, .before_try = check_head};
    floe_commit_plan plan = {
        .even_if_empty = true,
        .note = {FLOE_SUMMARY_MERGED, floe_decimal(snapshot_of(m, FLOE_THEIRS)->sequence_number)}};
    return floe_txn_commit_plan(m->txn, &plan, out, err);
}

/* ---- Tries ---- */

static floe_status try_once(merge *m, floe_commit_result *out, floe_error *err) {
    bool is_merged;
    m->is_final = true;
    FLOE_TRY(floe_store_refresh(m->store, err));
    FLOE_TRY(floe_txn_begin(m->store, &m->commit, &m->txn, err));
    FLOE_TRY(find_versions(m, &is_merged, err));
    m->is_final = false;
    m->rules.past.table = m->versions.states[FLOE_OURS]->metadata;
    if (!is_merged) FLOE_TRY(find_result(m, err));
    if ((m->is_final = m->conflicts.sorter && !m->options.flags)) return FLOE_OK;
    /* A base that was given has to be left behind, or the next merge would need it again. */
    if (is_merged || !(m->rules.theirs_changed || m->options.base)) return floe_txn_commit(m->txn, out, err);
    return commit_result(m, out, err);
}

static void end_try(merge *m) {
    floe_txn_free(m->txn);
    m->txn = NULL;
    floe_merge_versions_release(&m->versions);
    floe_merge_rules_release(&m->rules);
    floe_conflicts_release(&m->conflicts);
    floe_merge_files_release(&m->result);
}

static floe_status keep_trying(merge *m, floe_commit_result *out, floe_error *err) {
    for (unsigned tries = 1;; tries++) {
        m->versions = (floe_merge_versions){.store = m->store};
        m->rules = (floe_merge_rules){m->store,
                                      m->options.flags & FLOE_MERGE_PREFER_THEIRS ? FLOE_THEIRS : FLOE_OURS,
                                      .conflicts = &m->conflicts};
        floe_status s = try_once(m, out, err);
        for (size_t i = 0; !m->is_final && i < m->versions.count; i++)
            s = floe_state_explain(m->store, m->versions.states[i], s, err);
        /* FLOE_EXISTS is a clash with a file that was not read. */
        bool again = !m->is_final && (s == FLOE_CONFLICT || s == FLOE_EXPIRED || s == FLOE_EXISTS);
        if (!again || tries == MOST_TRIES) return s;
        if (s == FLOE_EXISTS) m->only_theirs = false;
        end_try(m);
        if (tries > 1) FLOE_TRY(floe_commit_back_off(floe_store_env(m->store), tries, err));
    }
}

static floe_status report(merge *m, const floe_commit_result *result, floe_error *err) {
    floe_status s = floe_conflicts_report(&m->conflicts, &m->options, err);
    if (s && result->version)
        return floe_wrap(err, s, "version %" PRIu64 " was committed, but its conflicts cannot be listed",
                         result->version);
    return s || m->options.flags ? s : floe_conflicts_refuse(&m->conflicts, err);
}

floe_status floe_store_merge(floe_store *store, const char *ref, const floe_merge_options *options,
                             const floe_txn_options *commit, floe_commit_result *out, floe_error *err) {
    enum { BOTH = FLOE_MERGE_PREFER_OURS | FLOE_MERGE_PREFER_THEIRS };
    size_t memory = floe_store_tuning(store)->sort_bytes;
    merge m = {store, ref, .only_theirs = true, .conflicts.memory = memory / CONFLICTS_SHARE,
               .result.memory = memory / RESULT_SHARE};
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    FLOE_TRY(floe_options_take(&m.options, options, BOTH, err));
    FLOE_TRY(floe_options_take(&m.commit, commit, FLOE_TXN_DRY_RUN, err));
    m.commit.size = sizeof m.commit;
    if (m.options.flags == BOTH) return floe_fail(err, FLOE_INVALID, "a merge cannot prefer both sides");
    if (!ref) return floe_fail(err, FLOE_INVALID, "a merge needs a REF");
    floe_status s = keep_trying(&m, &result, err);
    if (!s) s = report(&m, &result, err);
    end_try(&m);
    if (!s) floe_sized_return(out, &result);
    return s;
}
