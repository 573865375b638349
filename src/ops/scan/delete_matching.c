/* Deletes the files that meet a filter.
 *
 * They are chosen in the version that the transaction reads. Each removal then depends on the file as it is
 * there, labels included, so the commit refuses one that another writer has relabelled since. */
#include "ops/scan/subset.h"
#include "pack/path.h"
#include "table/finder.h"
#include "txn/changes.h"
#include "util/options.h"

static floe_status remove_batch(floe_txn *txn, const floe_batch *batch, floe_error *err) {
    const char *paths[FLOE_PREFETCH_PATHS];
    for (size_t i = 0; i < batch->files; i++) paths[i] = batch->entries[i].path;
    FLOE_TRY(floe_txn_look_ahead(txn, paths, batch->files, err));
    for (size_t i = 0; i < batch->files; i++) FLOE_TRY(floe_txn_remove(txn, floe_view_of(paths[i]), err));
    return FLOE_OK;
}

static floe_status remove_all(floe_txn *txn, floe_subset *chosen, floe_error *err) {
    floe_scan_options options = {
        .size = sizeof options, .flags = FLOE_SCAN_PATHS_ONLY, .order = FLOE_SCAN_BY_PATH};
    floe_scan *scan;
    const floe_batch *batch;
    floe_status s = floe_scan_open(chosen, &options, &scan, err);
    while (!s && !(s = floe_scan_next(scan, FLOE_PREFETCH_PATHS, &batch, err)) && batch)
        s = remove_batch(txn, batch, err);
    floe_scan_close(scan);
    if (s || floe_txn_base(txn) == chosen->state) return s;
    return floe_fail(err, FLOE_CONFLICT, "the version in which the filter chose the files has expired");
}

floe_status floe_txn_delete_matching(floe_txn *txn, const floe_expression *expression,
                                     const char *const *paths, size_t count, unsigned flags,
                                     floe_error *err) {
    floe_subset_filter filter = {.size = sizeof filter, .expression = expression};
    floe_subset *chosen;
    FLOE_TRY(floe_flags_check(flags, FLOE_DELETE_RECURSIVE | FLOE_DELETE_IGNORE_MISSING, err));
    FLOE_TRY(floe_txn_check_open(txn, err));
    if (!expression) return floe_fail(err, FLOE_INVALID, "no filter was given");
    if (count && !paths) return floe_fail(err, FLOE_INVALID, "no path was given");
    if (floe_txn_has_changes(txn))
        return floe_fail(err, FLOE_INVALID,
                         "a filter sees only committed files, so deleting by one must be the transaction's "
                         "first change");
    /* An unset variable is not the root. */
    for (size_t i = 0; i < count; i++)
        if (!paths[i] || !*paths[i]) return floe_path_check(floe_view_of(paths[i]), err);
    floe_status s = floe_subset_select_state(floe_txn_store(txn), floe_txn_base(txn), &filter, &chosen, err);
    if (!s && paths)
        s = floe_subset_keep_below(&chosen, paths, count, flags & FLOE_DELETE_IGNORE_MISSING, err);
    if (!s) s = floe_txn_fail_if(txn, remove_all(txn, chosen, err));
    floe_subset_close(chosen);
    return s;
}
