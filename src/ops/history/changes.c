/* Tells a caller what has changed between two versions: which files, in what, and how many.
 *
 * Each step goes over the differences in order of their paths, and leaves what it has read of their rows in a
 * sorter, which the next steps follow in the same order. */
#include "expression/expression.h"
#include "iceberg/schema.h"
#include "ops/history/diff.h"
#include "ops/history/key_counts.h"
#include "table/resolve.h"
#include "util/options.h"

#include <stdlib.h>

/* What is known of some of the paths. */
typedef struct {
    floe_sorter *records;
    const floe_sorted *next;
} notes;

typedef struct {
    floe_diff_options options;
    floe_diff_visitor visit;
    void *context;
    floe_comparison comparison;
    floe_differences differences;

    notes matches; /* the changes that the filter takes */
    floe_row_queue candidates;
    floe_typed_columns *typed[FLOE_SIDES];

    notes labels; /* their source, and the changes */
    floe_label_diff pairs;
    floe_buf record;

    floe_attribute_change *attributes;
    size_t attribute_cap;
    floe_diff_summary summary;
    floe_key_counts keys;
} reporting;

static floe_status notes_rewind(notes *n, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(n->records, err));
    return floe_sorter_next(n->records, &n->next, err);
}

/* Finds the note of `path` whose first byte is `kind`. `*out` is the rest, and its data NULL if there is
 * none.
 */
static floe_status notes_find(notes *n, const char *path, uint8_t kind, floe_view *out, floe_error *err) {
    *out = (floe_view){0};
    while (n->next) {
        int order = strcmp((const char *)n->next->key.data, path);
        if (!order) order = *n->next->value.data - kind;
        if (!order) *out = floe_view_from(n->next->value, 1);
        if (order >= 0) break;
        FLOE_TRY(floe_sorter_next(n->records, &n->next, err));
    }
    return FLOE_OK;
}

static floe_status each_difference(reporting *r, floe_difference_visitor visit, floe_error *err) {
    return floe_differences_visit(&r->differences, floe_store_env(r->comparison.store), visit, r, err);
}

/* The file that the change at this path starts from, or NULL. */
static const floe_file_mark *earlier_file(const floe_difference *d) {
    return d->from ? &d->origin : d->has[FLOE_BEFORE] && !d->left ? &d->files[FLOE_BEFORE] : NULL;
}

/* ---- The filter ---- */

static const uint8_t MATCH = 0;

static floe_status test_row(reporting *r, floe_view path, size_t side, const floe_row *row, floe_error *err) {
    if (!floe_expression_holds(r->options.expression, r->typed[side], row)) return FLOE_OK;
    return floe_sorter_add(r->matches.records, path, (floe_view){&MATCH, 1}, err);
}

static floe_status test_candidate(void *context, const floe_queued_row *queued, floe_error *err) {
    floe_question question = floe_question_of(queued);
    return test_row(context, question.path, question.side, &queued->row, err);
}

/* `name` is the file's own path, and `path` that of the change. */
static floe_status ask_of_file(reporting *r, const char *name, const floe_question *question,
                               floe_error *err) {
    floe_columns known = FLOE_WITH_PATH | (question->file.labelled ? 0 : FLOE_WITH_ATTRIBUTES);
    if (floe_expression_columns(r->options.expression) & ~known)
        return floe_question_add(&r->candidates, question, err);
    floe_row row = {floe_view_of(name), .attributes = floe_view_of("")};
    return test_row(r, question->path, question->side, &row, err);
}

static floe_status ask_for_match(void *context, const floe_difference *d, floe_error *err) {
    floe_view path = floe_view_of(d->path);
    for (size_t side = d->left ? FLOE_AFTER : FLOE_BEFORE; side < FLOE_SIDES; side++)
        if (d->has[side])
            FLOE_TRY(ask_of_file(context, d->path, &(floe_question){path, side, d->files[side]}, err));
    return d->from ? ask_of_file(context, d->from, &(floe_question){path, FLOE_BEFORE, d->origin}, err)
                   : FLOE_OK;
}

static floe_status find_matches(reporting *r, floe_error *err) {
    const floe_comparison *c = &r->comparison;
    const floe_expression *e = r->options.expression;
    for (size_t side = 0; side < FLOE_SIDES; side++)
        FLOE_TRY(
            floe_snapshot_typed(c->states[side]->metadata, c->states[side]->snapshot, &r->typed[side], err));
    FLOE_TRY(floe_sorter_new(floe_store_tuning(c->store)->sort_bytes / 2, &r->matches.records, err));
    r->candidates = (floe_row_queue){c->store, .keys = floe_expression_keys(e)};
    FLOE_TRY(each_difference(r, ask_for_match, err));
    FLOE_TRY(floe_row_queue_drain(&r->candidates, floe_expression_columns(e), test_candidate, r, err));
    return notes_rewind(&r->matches, err);
}

static floe_status is_wanted(reporting *r, const floe_difference *d, bool *out, floe_error *err) {
    floe_view note;
    FLOE_TRY(notes_find(&r->matches, d->path, MATCH, &note, err));
    *out = (note.data || !r->options.expression) && (d->has[FLOE_AFTER] || !d->left);
    return FLOE_OK;
}

/* ---- Labels ---- */

/* The comparison has read the labels of the files at one path that differ in nothing else. If one of them has
 * turned out to be a move, its labels are compared again, with those of the file that it was. */
enum { OF_COMPARISON, OF_PAIR };

static uint8_t source_of_labels(const floe_difference *d) {
    return d->likeness == FLOE_ALL_BUT_LABELS && !d->from ? OF_COMPARISON : OF_PAIR;
}

static floe_status note_labels(reporting *r, uint8_t source, floe_view path, floe_view changes,
                               floe_error *err) {
    floe_buf_set(&r->record, (floe_view){&source, 1}, NULL);
    floe_buf_view_append(&r->record, changes);
    FLOE_TRY(floe_buf_status(&r->record, err));
    return floe_sorter_add(r->labels.records, path, floe_buf_view(&r->record), err);
}

static floe_status note_relabelling(void *context, floe_view path, const floe_file_mark files[FLOE_SIDES],
                                    floe_view changes, floe_error *err) {
    (void)files;
    return note_labels(context, OF_COMPARISON, path, changes, err);
}

static floe_status note_pair(void *context, floe_view path, const floe_file_mark files[FLOE_SIDES],
                             floe_view changes, floe_error *err) {
    (void)files;
    return note_labels(context, OF_PAIR, path, changes, err);
}

static floe_status ask_for_labels(void *context, const floe_difference *d, floe_error *err) {
    reporting *r = context;
    const floe_file_mark *earlier = earlier_file(d);
    bool wanted;
    FLOE_TRY(is_wanted(r, d, &wanted, err));
    if (!wanted || !earlier || !d->has[FLOE_AFTER] || source_of_labels(d) == OF_COMPARISON) return FLOE_OK;
    return floe_label_diff_add(&r->pairs, floe_view_of(d->path),
                               (floe_file_mark[]){*earlier, d->files[FLOE_AFTER]}, err);
}

static floe_status read_labels(reporting *r, floe_error *err) {
    r->pairs =
        (floe_label_diff){r->comparison.store, r->comparison.states, r->options.flags, .visit = note_pair, r};
    FLOE_TRY(each_difference(r, ask_for_labels, err));
    FLOE_TRY(floe_label_diff_run(&r->pairs, err));
    if (r->options.expression) FLOE_TRY(notes_rewind(&r->matches, err));
    return notes_rewind(&r->labels, err);
}

/* ---- Reporting ---- */

static floe_status describe_labels(reporting *r, const floe_difference *d, floe_diff_entry *change,
                                   floe_error *err) {
    floe_view changes;
    bool relabelled = false;
    FLOE_TRY(notes_find(&r->labels, d->path, source_of_labels(d), &changes, err));
    for (floe_attribute_change one; floe_label_change_next(&changes, &one);) {
        if (!floe_array_reserve(r->attributes, r->attribute_cap, change->attribute_count + 1))
            return floe_no_memory(err);
        r->attributes[change->attribute_count++] = one;
        relabelled |= one.compared;
        if (r->options.visit_key) FLOE_TRY(floe_key_counts_add(&r->keys, &one, err));
    }
    change->attributes = r->attributes;
    r->summary.attributes_changed += relabelled;
    return FLOE_OK;
}

static floe_status report(void *context, const floe_difference *d, floe_error *err) {
    reporting *r = context;
    floe_diff_summary *counts = &r->summary;
    floe_diff_entry change = {floe_difference_kind(d), d->path, .from = d->from};
    bool wanted;
    FLOE_TRY(is_wanted(r, d, &wanted, err));
    if (!wanted) return FLOE_OK;
    bool is_pair = d->has[FLOE_AFTER] && earlier_file(d);
    change.content_changed = !is_pair || (!d->from && d->likeness == FLOE_OTHER_CONTENT);
    ++*(d->from                            ? &counts->moved
        : is_pair                          ? &counts->changed
        : change.kind == FLOE_CHANGE_ADDED ? &counts->added
                                           : &counts->removed);
    counts->content_changed += is_pair && change.content_changed;
    if (is_pair && r->options.flags & FLOE_DIFF_ATTRIBUTES) FLOE_TRY(describe_labels(r, d, &change, err));
    return r->visit ? r->visit(r->context, &change, err) : FLOE_OK;
}

static floe_status compare_and_report(reporting *r, floe_error *err) {
    floe_comparison *c = &r->comparison;
    const floe_expression *e = r->options.expression;
    size_t memory = floe_store_tuning(c->store)->sort_bytes;
    bool with_labels = r->options.flags & FLOE_DIFF_ATTRIBUTES;
    r->keys.memory = memory / 8;
    r->differences.keeps_files = with_labels || e;
    if (e) FLOE_TRY(floe_expression_check_states(e, c->store, c->states, FLOE_SIDES, err));
    if (with_labels) FLOE_TRY(floe_sorter_new(memory / 2, &r->labels.records, err));
    FLOE_TRY(floe_differences_find(c, r->options.flags, with_labels ? note_relabelling : NULL, r,
                                   &r->differences, err));
    if (e) FLOE_TRY(floe_comparison_explain(c, find_matches(r, err), err));
    if (with_labels) FLOE_TRY(floe_comparison_explain(c, read_labels(r, err), err));
    FLOE_TRY(each_difference(r, report, err));
    if (!r->options.visit_key) return FLOE_OK;
    return floe_key_counts_visit(&r->keys, r->options.visit_key, r->context, err);
}

static floe_status report_refs(reporting *r, const char *const refs[FLOE_SIDES], floe_error *err) {
    floe_comparison *c = &r->comparison;
    floe_metadata *head;
    char own[FLOE_DECIMAL_SIZE];
    FLOE_TRY(floe_store_newest_metadata(c->store, &head, err));
    floe_status s = FLOE_OK;
    for (size_t side = 0; !s && side < FLOE_SIDES; side++)
        s = floe_ref_state(head, floe_store_ref(c->store, refs[side], own), &c->states[side], err);
    if (!s) {
        r->summary.from_version = floe_state_version(c->states[FLOE_BEFORE]);
        r->summary.to_version = floe_state_version(c->states[FLOE_AFTER]);
        s = compare_and_report(r, err);
    }
    for (size_t side = 0; side < FLOE_SIDES; side++) floe_state_release(c->states[side]);
    floe_metadata_release(head);
    return s;
}

floe_status floe_store_changes(floe_store *store, const char *from, const char *to,
                               const floe_diff_options *given, floe_diff_visitor visit, void *context,
                               floe_error *err) {
    reporting r = {.visit = visit, context, .comparison.store = store};
    FLOE_TRY(floe_options_take(
        &r.options, given,
        FLOE_DIFF_NO_MOVES | FLOE_DIFF_ATTRIBUTES | FLOE_DIFF_SHORT_VALUES | FLOE_DIFF_SPARE_HEAVY, err));
    if (r.options.flags & FLOE_DIFF_SPARE_HEAVY) r.options.flags |= FLOE_DIFF_SHORT_VALUES;
    if (r.options.flags & FLOE_DIFF_SHORT_VALUES) r.options.flags |= FLOE_DIFF_ATTRIBUTES;
    r.comparison.finds_moves = !(r.options.flags & FLOE_DIFF_NO_MOVES);
    floe_status s = report_refs(&r, (const char *[]){from, to}, err);
    if (!s) floe_sized_return(r.options.summary, &r.summary);
    floe_sorter_free(r.differences.facts);
    floe_sorter_free(r.matches.records);
    floe_row_queue_release(&r.candidates);
    for (size_t side = 0; side < FLOE_SIDES; side++) floe_typed_release(r.typed[side]);
    floe_sorter_free(r.labels.records);
    floe_label_diff_release(&r.pairs);
    floe_key_counts_release(&r.keys);
    floe_buf_release(&r.record);
    free(r.attributes);
    return s;
}

typedef struct {
    floe_change_visitor visit;
    void *context;
} path_reporting;

static floe_status report_path(void *context, const floe_diff_entry *change, floe_error *err) {
    const path_reporting *r = context;
    return r->visit(r->context, change->kind, change->path, err);
}

floe_status floe_store_diff(floe_store *store, const char *from, const char *to, floe_change_visitor visit,
                            void *context, floe_error *err) {
    floe_diff_options options = {sizeof options, .flags = FLOE_DIFF_NO_MOVES};
    return floe_store_changes(store, from, to, &options, report_path, &(path_reporting){visit, context}, err);
}
