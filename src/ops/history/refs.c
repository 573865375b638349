/* Lists, makes, moves and deletes tags and branches. */
#include "iceberg/draft.h"
#include "table/ancestry.h"
#include "table/commit_loop.h"
#include "table/properties.h"
#include "table/resolve.h"
#include "txn/commit.h"
#include "util/options.h"

#include <floeberg/history.h>
#include <stdlib.h>

static const char *noun(bool is_branch) { return is_branch ? "branch" : "tag"; }

static int by_name(const void *a, const void *b) {
    return strcmp(((const floe_ref_entry *)a)->name, ((const floe_ref_entry *)b)->name);
}

floe_status floe_store_refs(floe_store *store, floe_ref_kind kind,
                            floe_status (*visit)(void *context, const floe_ref_entry *ref, floe_error *err),
                            void *context, floe_error *err) {
    floe_metadata *head;
    FLOE_TRY(floe_store_newest_metadata(store, &head, err));
    size_t count = 0, room = 1;
    for (floe_ref ref = {0}; floe_metadata_next_ref(head, &ref);) room++;
    floe_ref_entry *entries = calloc(room, sizeof *entries);
    floe_status s = entries ? FLOE_OK : floe_no_memory(err);
    for (floe_ref ref = {0}; !s && floe_metadata_next_ref(head, &ref);)
        if (ref.is_branch == (kind == FLOE_REF_BRANCH))
            entries[count++] = (floe_ref_entry){ref.name, (uint64_t)ref.snapshot->sequence_number,
                                                ref.snapshot->id, floe_snapshot_time_us(ref.snapshot)};
    if (!s && kind == FLOE_REF_BRANCH && !floe_metadata_ref(head, FLOE_MAIN_BRANCH, NULL))
        entries[count++] = (floe_ref_entry){FLOE_MAIN_BRANCH, .snapshot_id = FLOE_NO_SNAPSHOT};
    if (!s) qsort(entries, count, sizeof *entries, by_name);
    for (size_t i = 0; !s && i < count; i++) s = visit(context, &entries[i], err);
    free(entries);
    floe_metadata_release(head);
    return s;
}

typedef struct ref_change ref_change;
struct ref_change {
    floe_store *store;
    const char *name, *ref;
    bool is_branch;
    /* Checks the change against `metadata`, and sets the two snapshots. */
    floe_status (*plan)(ref_change *change, const floe_metadata *metadata, floe_error *err);
    const floe_snapshot *from, *to; /* NULL where the name does not exist */
    uint64_t version;
    floe_error refusal;
    bool dry_run;
    floe_txn *conversion; /* if the new head is encoded for other columns than the table has now */
};

static floe_status find_target(ref_change *c, const floe_metadata *metadata, floe_error *err) {
    bool unused;
    FLOE_TRY(floe_ref_resolve(metadata, c->ref, &unused, &c->to, err));
    if (c->to) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "a %s cannot name version 0, which is no commit", noun(c->is_branch));
}

static floe_status find_existing(ref_change *c, const floe_metadata *metadata, floe_error *err) {
    bool is_branch;
    if (!(c->from = floe_metadata_ref(metadata, c->name, &is_branch)))
        return floe_fail(err, FLOE_NOT_FOUND, "there is no %s %s", noun(c->is_branch), floe_quote(c->name));
    if (is_branch == c->is_branch) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is a %s, not a %s", floe_quote(c->name), noun(is_branch),
                     noun(c->is_branch));
}

static floe_status plan_creation(ref_change *c, const floe_metadata *metadata, floe_error *err) {
    bool is_branch;
    const floe_snapshot *taken = floe_metadata_ref(metadata, c->name, &is_branch);
    if (!strcmp(c->name, FLOE_MAIN_BRANCH))
        return floe_fail(err, FLOE_EXISTS, "the branch 'main' already exists: choose another name");
    if (!taken) return find_target(c, metadata, err);
    return floe_fail(err, FLOE_EXISTS,
                     "the %s %s already exists, at version %" PRId64
                     ": choose another name, or delete it first",
                     noun(is_branch), floe_quote(c->name), taken->sequence_number);
}

static floe_status plan_deletion(ref_change *c, const floe_metadata *metadata, floe_error *err) {
    if (!strcmp(c->name, FLOE_MAIN_BRANCH))
        return floe_fail(err, FLOE_INVALID, "the branch 'main' cannot be deleted");
    FLOE_TRY(find_existing(c, metadata, err));
    if (strcmp(c->name, floe_store_branch(c->store))) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "the store is open on the branch %s: delete that from another",
                     floe_quote(c->name));
}

static floe_status plan_fast_forward(ref_change *c, const floe_metadata *metadata, floe_error *err) {
    FLOE_TRY(find_target(c, metadata, err));
    FLOE_TRY(find_existing(c, metadata, err));
    bool descends, in_doubt;
    FLOE_TRY(floe_snapshot_descends(metadata, c->to, c->from, &descends, &in_doubt, err));
    if (descends) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT,
                     "cannot fast-forward %s: version %" PRId64 " %s from its head, version %" PRId64
                     "; merge takes the changes of both, and restore the files of one",
                     floe_quote(c->name), c->to->sequence_number,
                     in_doubt ? "is not known, for expired history, to descend" : "does not descend",
                     c->from->sequence_number);
}

/* Engines read a branch with the table's columns, so an old version becomes a head only once it has those. */
static floe_status convert_head(ref_change *c, floe_state *base, floe_write_queue *write_queue,
                                floe_proposal *out, floe_error *err) {
    const floe_property summary[] = {{FLOE_SUMMARY_ADDED, "0"}, {FLOE_SUMMARY_REMOVED, "0"}};
    floe_change change = {c->name, "replace", .summary = summary, FLOE_COUNT(summary), .follows_from = true};
    floe_state *head;
    if (!c->is_branch || !c->to || base->refused_schema) return FLOE_OK;
    for (floe_ref ref = {0}; floe_metadata_next_ref(base->metadata, &ref);)
        if (ref.is_branch && ref.snapshot == c->to) return FLOE_OK;
    FLOE_TRY(floe_state_of(base->metadata, c->to, &head, err));
    floe_status s = floe_txn_propose_converted(c->store, head, &change, c->dry_run, write_queue, out,
                                               &c->conversion, err);
    if (c->conversion) c->version = (uint64_t)base->metadata->last_sequence_number + 1;
    floe_state_release(head);
    return s;
}

static floe_status prepare(void *context, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    ref_change *c = context;
    floe_draft *draft = &out->draft;
    char key[FLOE_RELEASED_KEY_SIZE];
    floe_txn_end_conversion(c->conversion, false);
    c->conversion = NULL;
    c->from = c->to = NULL;
    if (c->plan(c, base->metadata, &c->refusal)) return FLOE_OK;
    c->version = floe_snapshot_version(c->to ? c->to : c->from);
    if (c->from == c->to) return FLOE_OK;
    FLOE_TRY(floe_draft_init(draft, base->metadata, floe_store_env(c->store), err));
    if (c->from)
        FLOE_TRY(floe_draft_set_property(draft, floe_released_key(c->from->id, key),
                                         floe_decimal(draft->time_ms), err));
    FLOE_TRY(convert_head(c, base, write_queue, out, err));
    if (c->conversion) return FLOE_OK;
    if (c->to) return floe_draft_set_ref(draft, c->name, c->to->id, c->is_branch, err);
    floe_draft_drop_ref(draft, c->name);
    return FLOE_OK;
}

static floe_status change_ref(ref_change c, unsigned flags, uint64_t *version, floe_error *err) {
    FLOE_TRY(floe_flags_check(flags, FLOE_REF_DRY_RUN, err));
    char own[FLOE_DECIMAL_SIZE];
    if (!c.name) return floe_ref_check_name("", err);
    c.dry_run = flags & FLOE_REF_DRY_RUN;
    c.ref = floe_store_ref(c.store, c.ref, own);
    floe_commit_loop loop = {.store = c.store,
                             .prepare = prepare,
                             .context = &c,
                             .dry_run = c.dry_run,
                             .despite = FLOE_DESPITE_SCHEMA,
                             .stay =
                                 !floe_store_branch(c.store) || strcmp(c.name, floe_store_branch(c.store))};
    floe_status s = floe_commit_loop_run(&loop, err);
    floe_txn_end_conversion(c.conversion, loop.may_have_committed);
    floe_state_release(loop.committed);
    if (!s) s = floe_error_copy(err, &c.refusal);
    if (!s && version) *version = c.version;
    return s;
}

floe_status floe_store_create_ref(floe_store *store, floe_ref_kind kind, const char *name, const char *ref,
                                  unsigned flags, uint64_t *version, floe_error *err) {
    FLOE_TRY(floe_ref_check_name(name ? name : "", err));
    return change_ref((ref_change){store, name, ref, kind == FLOE_REF_BRANCH, .plan = plan_creation}, flags,
                      version, err);
}

floe_status floe_store_delete_ref(floe_store *store, floe_ref_kind kind, const char *name, unsigned flags,
                                  uint64_t *version, floe_error *err) {
    return change_ref((ref_change){store, name, NULL, kind == FLOE_REF_BRANCH, .plan = plan_deletion}, flags,
                      version, err);
}

floe_status floe_store_fast_forward(floe_store *store, const char *branch, const char *ref, unsigned flags,
                                    uint64_t *version, floe_error *err) {
    return change_ref((ref_change){store, branch, ref, true, .plan = plan_fast_forward}, flags, version, err);
}
