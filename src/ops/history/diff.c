/* Compares two versions where their indexes differ.
 *
 * A file that has another row, and is otherwise the same, may have been compacted or annotated. Only its
 * attributes tell, and those are looked up last, so that each is read once. */
#include "ops/history/diff.h"

#include "iceberg/schema.h"
#include "ops/history/questions.h"
#include "pack/typed_labels.h"
#include "table/resolve.h"
#include "util/hash.h"
#include "util/options.h"

typedef struct {
    const floe_comparison *comparison;
    floe_differences differences;
    floe_row_queue doubts;
    floe_sorter *labelled; /* by path, the two files of each doubt */
    /* The later version's columns. Both sides are spelled for them, so that a conversion is no change. */
    floe_typed_columns *typed;
    floe_buf labels;
} comparing;

static floe_status new_sorter(const comparing *c, floe_sorter **out, floe_error *err) {
    return floe_sorter_new(floe_store_tuning(c->comparison->store)->sort_bytes, out, err);
}

/* ---- What the indexes tell ---- */

static bool look_alike(const floe_entry *a, const floe_entry *b) {
    return a && b && a->size == b->size && a->checksum == b->checksum && a->modified_us == b->modified_us &&
           a->mode == b->mode && !((a->flags ^ b->flags) & FLOE_ENTRY_HAS_ATTRIBUTES);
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
    if (!look_alike(files[FLOE_BEFORE], files[FLOE_AFTER]))
        return floe_differences_add(&c->differences, path, present, err);
    for (size_t side = 0; side < FLOE_SIDES && files[side]->flags & FLOE_ENTRY_HAS_ATTRIBUTES; side++)
        FLOE_TRY(floe_question_add(&c->doubts, &(floe_question){path, side, marks[side]}, err));
    return FLOE_OK;
}

/* ---- What only the listings tell ---- */

/* A side, a hash of attributes, and then a floe_file_mark if moves are looked for. */
enum { HASH_AT = 1, MARK_AT = 9 };

static floe_status note_attributes(void *context, const floe_queued_row *queued, floe_error *err) {
    comparing *c = context;
    floe_question doubt = floe_question_of(queued);
    uint8_t value[MARK_AT + sizeof doubt.file] = {(uint8_t)doubt.side};
    FLOE_TRY(floe_labels_conform(c->typed, queued->row.attributes, FLOE_CONFORM_LENIENT, doubt.path,
                                 &c->labels, err));
    floe_store_le(value + HASH_AT, floe_hash(floe_buf_view(&c->labels)), 8);
    memcpy(value + MARK_AT, &doubt.file, sizeof doubt.file);
    return floe_sorter_add(c->labelled, doubt.path,
                           (floe_view){value, c->differences.keeps_files ? sizeof value : MARK_AT}, err);
}

static floe_status settle_doubts(comparing *c, floe_error *err) {
    floe_file_mark marks[FLOE_SIDES] = {{0}};
    uint64_t hashes[FLOE_SIDES] = {0};
    floe_state *const *states = c->comparison->states;
    const floe_state *later =
        states[floe_state_version(states[FLOE_AFTER]) > floe_state_version(states[FLOE_BEFORE])
                   ? FLOE_AFTER
                   : FLOE_BEFORE];
    FLOE_TRY(floe_snapshot_typed(later->metadata, later->snapshot, &c->typed, err));
    FLOE_TRY(floe_row_queue_drain(&c->doubts, FLOE_WITH_ATTRIBUTES, note_attributes, c, err));
    FLOE_TRY(floe_sorter_rewind(c->labelled, err));
    for (const floe_sorted *record;;) {
        FLOE_TRY(floe_sorter_next(c->labelled, &record, err));
        if (!record) return FLOE_OK;
        size_t side = *record->value.data;
        hashes[side] = floe_load_le(record->value.data + HASH_AT, 8);
        memcpy(&marks[side], record->value.data + MARK_AT, record->value.len - MARK_AT);
        if (side == FLOE_AFTER && hashes[FLOE_BEFORE] != hashes[FLOE_AFTER])
            FLOE_TRY(floe_differences_add(&c->differences, record->key,
                                          (const floe_file_mark *[]){&marks[FLOE_BEFORE], &marks[FLOE_AFTER]},
                                          err));
    }
}

floe_status floe_compare(const floe_comparison *comparison, floe_difference_visitor visit, void *context,
                         floe_error *err) {
    floe_store *store = comparison->store;
    /* Format 1 has no moves. */
    bool finds_moves = comparison->finds_moves && comparison->states[FLOE_AFTER]->metadata->format > 1;
    comparing c = {comparison, .differences.keeps_files = finds_moves, .doubts.store = store};
    floe_status s = new_sorter(&c, &c.differences.facts, err);
    if (!s) s = new_sorter(&c, &c.labelled, err);
    if (!s) s = floe_changed_rows_visit(store, comparison->states, comparison->scope, compare_files, &c, err);
    if (!s) s = settle_doubts(&c, err);
    floe_row_queue_release(&c.doubts);
    floe_sorter_free(c.labelled);
    floe_typed_release(c.typed);
    floe_buf_release(&c.labels);
    if (!s && finds_moves) s = floe_moves_find(comparison, &c.differences, err);
    for (size_t side = 0; side < FLOE_SIDES; side++)
        s = floe_state_explain(store, comparison->states[side], s, err);
    if (!s) s = floe_differences_visit(&c.differences, floe_store_env(store), visit, context, err);
    floe_sorter_free(c.differences.facts);
    return s;
}

/* ---- Reporting ---- */

/* It has one of the two visitors. */
typedef struct {
    floe_change_visitor visit_path;
    floe_diff_visitor visit_change;
    void *context;
} reporting;

static floe_status report(void *context, const floe_difference *difference, floe_error *err) {
    const reporting *r = context;
    bool lost = difference->has[FLOE_BEFORE] && !difference->left, gained = difference->has[FLOE_AFTER];
    floe_diff_entry change = {.kind = !lost    ? FLOE_CHANGE_ADDED
                                      : gained ? FLOE_CHANGE_REPLACED
                                               : FLOE_CHANGE_REMOVED,
                              .path = difference->path,
                              .from = difference->from};
    if (!lost && !gained) return FLOE_OK;
    return r->visit_change ? r->visit_change(r->context, &change, err)
                           : r->visit_path(r->context, change.kind, change.path, err);
}

floe_status floe_states_diff(floe_store *store, floe_state *from, floe_state *to, const char *const *paths,
                             size_t count, floe_change_visitor visit, void *context, floe_error *err) {
    floe_scope scope;
    floe_comparison comparison = {store, {from, to}, .scope = &scope};
    floe_status s = floe_scope_init(&scope, floe_store_tuning(store)->sort_bytes, paths, count, err);
    if (!s) s = floe_compare(&comparison, report, &(reporting){visit, .context = context}, err);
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

static floe_status diff_refs(floe_store *store, const char *const refs[FLOE_SIDES], bool finds_moves,
                             reporting *r, floe_error *err) {
    floe_metadata *head;
    floe_comparison comparison = {store, .finds_moves = finds_moves};
    char own[FLOE_DECIMAL_SIZE];
    FLOE_TRY(floe_store_newest_metadata(store, &head, err));
    floe_status s = FLOE_OK;
    for (size_t side = 0; !s && side < FLOE_SIDES; side++)
        s = floe_ref_state(head, floe_store_ref(store, refs[side], own), &comparison.states[side], err);
    if (!s) s = floe_compare(&comparison, report, r, err);
    for (size_t side = 0; side < FLOE_SIDES; side++) floe_state_release(comparison.states[side]);
    floe_metadata_release(head);
    return s;
}

floe_status floe_store_diff(floe_store *store, const char *from, const char *to, floe_change_visitor visit,
                            void *context, floe_error *err) {
    return diff_refs(store, (const char *[]){from, to}, false, &(reporting){visit, .context = context}, err);
}

floe_status floe_store_changes(floe_store *store, const char *from, const char *to,
                               const floe_diff_options *given, floe_diff_visitor visit, void *context,
                               floe_error *err) {
    floe_diff_options options;
    FLOE_TRY(floe_options_take(&options, given, FLOE_DIFF_NO_MOVES, err));
    return diff_refs(store, (const char *[]){from, to}, !(options.flags & FLOE_DIFF_NO_MOVES),
                     &(reporting){.visit_change = visit, context}, err);
}
