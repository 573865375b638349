/* What pull, push and status share.
 *
 * A folder's state has a record for each file: what it was when the folder and the store last agreed on it.
 * Each run compares that with the folder and with the branch's head, path by path (compare.c). A side that
 * differs from the record has changed. No earlier version is ever read, so gc and purge do not matter, and
 * neither does how stale the folder is. Only a move spans two paths (revivals.h).
 *
 * A record that is wrong would make one side's old file look like an edit, and so undo the other side's work.
 * But no single step can change both a file and its record. So a run goes like this:
 *
 *  1. It compares, and writes a state with a new id.
 *  2. It prepares, where nobody sees it: a pull fetches files into `.floeberg/incoming`, and a push writes
 * packs.
 *  3. It writes `pending`: the records as they will be, and the id of the state.
 *  4. It acts, in steps that each leave their own evidence. A push commits with the id in the version's
 * summary. A pull swaps each file with its place in `incoming`, so that place then holds the old file or
 * nothing.
 *  5. It settles (settle.c): each pending record whose evidence is there goes into a new state.
 *
 * A run that finds `pending` first does step 5 for it. Where the evidence has been lost, as when gc has
 * expired the version, the record is in doubt, and any difference between the sides is a conflict.
 *
 * A pull looks at a file just before it swaps it, but an edit could still come between the two. So step 5
 * also reads each displaced file, and puts it back unless it is what step 1 saw. */
#ifndef FLOE_OPS_SYNC_RUN_H
#define FLOE_OPS_SYNC_RUN_H

#include "ops/import/import.h"
#include "ops/sync/state_folder.h"
#include "util/sorter.h"

#include <floeberg/sync.h>
#include <floeberg/view.h>

#include <sys/stat.h>

/* In the summary of a version that push has made: the id of the folder's state, in hex. */
#define FLOE_SUMMARY_PUSH "floeberg.push"

typedef enum { FLOE_RUN_STATUS, FLOE_RUN_PULL, FLOE_RUN_PUSH } floe_sync_verb;

typedef struct {
    floe_sync_verb verb;
    floe_store *store;
    floe_sync_options options;
    floe_state *state; /* the version that the folder is compared with */
    floe_state_folder folder;
    floe_sync_header header; /* for the next state */
    floe_subset *passing;    /* the files that pass the filter, or NULL. A push has no use for it */

    floe_import import; /* its pool serves the whole run */
    floe_import_source *source;
    floe_sorter *plan; /* the items that a pull or a push is to act on, by path */

    floe_sync_result result;
} floe_sync_run;

/* All that a run knows of one path. */
typedef struct {
    const char *path;
    floe_sync_record record;
    floe_local_file local;
    floe_entry stored; /* its mode is 0 if the store has none, or if the file is to leave the folder */
} floe_sync_item;

/* Opens the folder, checks that it follows the store, and settles what is pending. The run starts as zeros
 * but for its verb and store. Close it after a failure too. */
floe_status floe_sync_run_open(floe_sync_run *run, const char *folder, const floe_sync_options *options,
                               floe_error *err);
void floe_sync_run_close(floe_sync_run *run);

/* Step 1. It fills the plan and the counts. A push that has conflicts, or is refused, writes no state. */
floe_status floe_sync_compare(floe_sync_run *run, floe_error *err);
/* Step 5. `committed` says that a pending push is known to have happened. */
floe_status floe_sync_settle(floe_sync_run *run, bool committed, floe_error *err);

static inline bool floe_sync_has(const floe_sync_run *run, uint64_t flags) {
    return run->options.flags & flags;
}

static inline floe_file_facts floe_file_facts_of(const floe_entry *entry) {
    return (floe_file_facts){entry->size, entry->checksum, entry->mode};
}

/* ---- plan.c ---- */

floe_status floe_plan_add(floe_sync_run *run, const floe_sync_item *item, floe_error *err);
typedef floe_status (*floe_plan_visitor)(void *context, floe_sync_item *item, floe_error *err);
floe_status floe_plan_visit(floe_sync_run *run, floe_plan_visitor visit, void *context, floe_error *err);
/* Step 3. `describe` changes an item's record into the pending one, or sets its path to NULL to leave it out.
 */
floe_status floe_plan_write_pending(floe_sync_run *run, floe_plan_visitor describe, void *context,
                                    floe_error *err);

/* Counts a conflict, and tells the caller. */
floe_status floe_sync_conflict(floe_sync_run *run, const char *path, const char *reason, floe_error *err);

#endif
