/* Compares two versions where their indexes differ.
 *
 * A file that has another row, and is otherwise the same, may have been compacted or annotated. Only its
 * attributes tell, and those are looked up last, so that rows which lie together are read together. */
#include "ops/history/diff.h"

#include <sys/stat.h>

typedef struct {
    floe_differences *differences;
    floe_label_diff doubts;
    floe_label_diff_visitor relabelled;
    void *context;
} comparing;

static floe_likeness likeness_of(const floe_entry *a, const floe_entry *b) {
    if (!a || !b || a->size != b->size || a->checksum != b->checksum || (a->mode ^ b->mode) & S_IFMT)
        return FLOE_OTHER_CONTENT;
    bool alike = a->modified_us == b->modified_us && a->mode == b->mode &&
                 !((a->flags ^ b->flags) & FLOE_ENTRY_HAS_ATTRIBUTES);
    return alike ? FLOE_ALL_BUT_LABELS : FLOE_SAME_CONTENT;
}

static floe_status compare_files(void *context, floe_view path, const floe_entry *const files[FLOE_SIDES],
                                 floe_error *err) {
    comparing *c = context;
    floe_file_mark marks[FLOE_SIDES];
    const floe_file_mark *present[FLOE_SIDES] = {NULL};
    for (size_t side = 0; side < FLOE_SIDES; side++) {
        if (!files[side]) continue;
        marks[side] = floe_file_mark_of(files[side]);
        present[side] = &marks[side];
    }
    floe_likeness likeness = likeness_of(files[FLOE_BEFORE], files[FLOE_AFTER]);
    return likeness == FLOE_ALL_BUT_LABELS
               ? floe_label_diff_add(&c->doubts, path, marks, err)
               : floe_differences_add(c->differences, path, present, likeness, err);
}

static floe_status note_relabelled(void *context, floe_view path, const floe_file_mark files[FLOE_SIDES],
                                   floe_view changes, floe_error *err) {
    comparing *c = context;
    const floe_file_mark *present[] = {&files[FLOE_BEFORE], &files[FLOE_AFTER]};
    FLOE_TRY(floe_differences_add(c->differences, path, present, FLOE_ALL_BUT_LABELS, err));
    return c->relabelled ? c->relabelled(c->context, path, files, changes, err) : FLOE_OK;
}

floe_status floe_comparison_explain(const floe_comparison *comparison, floe_status s, floe_error *err) {
    for (size_t side = 0; side < FLOE_SIDES; side++)
        s = floe_state_explain(comparison->store, comparison->states[side], s, err);
    return s;
}

floe_status floe_differences_find(const floe_comparison *comparison, uint64_t flags,
                                  floe_label_diff_visitor relabelled, void *context, floe_differences *out,
                                  floe_error *err) {
    floe_store *store = comparison->store;
    /* Format 1 has no moves. */
    bool finds_moves = comparison->finds_moves && comparison->states[FLOE_AFTER]->metadata->format > 1;
    comparing c = {
        out, {store, comparison->states, flags, true, .visit = note_relabelled, &c}, relabelled, context};
    out->keeps_files |= finds_moves;
    floe_status s = floe_sorter_new(floe_store_tuning(store)->sort_bytes, &out->facts, err);
    if (!s) s = floe_changed_rows_visit(store, comparison->states, comparison->scope, compare_files, &c, err);
    if (!s) s = floe_label_diff_run(&c.doubts, err);
    floe_label_diff_release(&c.doubts);
    if (!s && finds_moves) s = floe_moves_find(comparison, out, err);
    return floe_comparison_explain(comparison, s, err);
}

floe_status floe_compare(const floe_comparison *comparison, floe_difference_visitor visit, void *context,
                         floe_error *err) {
    floe_differences differences = {0};
    floe_status s = floe_differences_find(comparison, 0, NULL, NULL, &differences, err);
    if (!s) s = floe_differences_visit(&differences, floe_store_env(comparison->store), visit, context, err);
    floe_sorter_free(differences.facts);
    return s;
}

/* ---- Without moves ---- */

typedef struct {
    floe_change_visitor visit;
    void *context;
} reporting;

static floe_status report(void *context, const floe_difference *difference, floe_error *err) {
    const reporting *r = context;
    return r->visit(r->context, floe_difference_kind(difference), difference->path, err);
}

floe_status floe_states_diff(floe_store *store, floe_state *from, floe_state *to, const char *const *paths,
                             size_t count, floe_change_visitor visit, void *context, floe_error *err) {
    floe_scope scope;
    floe_comparison comparison = {store, {from, to}, .scope = &scope};
    floe_status s = floe_scope_init(&scope, floe_store_tuning(store)->sort_bytes, paths, count, err);
    if (!s) s = floe_compare(&comparison, report, &(reporting){visit, context}, err);
    floe_scope_release(&scope);
    return s;
}

floe_status floe_change_count(void *context, floe_change_kind kind, const char *path, floe_error *err) {
    floe_commit_result *counts = context;
    (void)path, (void)err;
    ++*(kind == FLOE_CHANGE_ADDED      ? &counts->added
        : kind == FLOE_CHANGE_REPLACED ? &counts->replaced
                                       : &counts->removed);
    return FLOE_OK;
}
