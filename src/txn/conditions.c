/* Conditional puts, which are checked at once and at the commit, and floe_txn_require. */
#include "pack/path.h"
#include "txn/txn.h"

/* The base may be old, so a condition that fails there is checked again in the newest version. */
static floe_status ask_head(floe_txn *txn, const char *path, const floe_dependency *condition,
                            floe_entry *out, floe_error *err) {
    floe_status s;
    floe_state *head = NULL;
    bool moved, exists = false;
    do {
        floe_finder *finder = NULL;
        s = floe_txn_load_head(txn, &head, &moved, err);
        /* The base has its index at hand. */
        if (!s)
            s = floe_finder_take(txn->store, head->metadata == txn->base->metadata ? txn->base : head,
                                 &finder, err);
        if (!s) s = floe_finder_find(finder, floe_view_of(path), out, &exists, err);
        floe_finder_give(finder);
    } while (s == FLOE_EXPIRED && moved);
    floe_state_release(head);
    return s ? s : floe_dependency_check(condition, path, exists ? out : NULL, err);
}

floe_status floe_txn_add_condition(floe_txn *txn, const char *path, const floe_dependency *condition,
                                   floe_entry *replaced, floe_error *err) {
    const floe_entry *file;
    bool stored;
    FLOE_TRY(floe_txn_find_source(txn, floe_view_of(path), &file, &stored, err));
    *replaced = file ? *file : (floe_entry){0};
    replaced->path = path;
    /* A dry run does not hash what comes in pieces. */
    if (!stored && file && !file->checksum && floe_txn_is_dry_run(txn) && condition->kind != FLOE_DEP_ABSENT)
        return FLOE_OK;
    floe_status s = floe_dependency_check(condition, path, file, err);
    if (!stored) return s;
    if (s) {
        floe_entry newest = {.path = path};
        FLOE_TRY(ask_head(txn, path, condition, &newest, err));
        /* The labels of the transaction's own annotated row are merged at the commit. */
        if (!floe_txn_owns(txn, replaced)) *replaced = newest;
        txn->has_unchecked = true;
    }
    return floe_txn_fail_if(txn, floe_dependencies_note(&txn->dependencies, floe_view_of(path),
                                                        condition->kind, &condition->file, err));
}

floe_status floe_txn_require(floe_txn *txn, const char *path, const floe_entry *entry, floe_error *err) {
    FLOE_TRY(floe_txn_check_open(txn, err));
    FLOE_TRY(floe_path_check(floe_view_of(path), err));
    /* Read now, since the entry's listing may be gone by the commit. If it is gone already, only the very
     * same row will do. */
    floe_buf labels = {0};
    floe_status s = floe_txn_read_labels(txn, entry, &labels, err);
    if (!s || floe_is_damage(s) || s == FLOE_EXPIRED) {
        uint64_t hash = floe_labels_hash(floe_buf_view(&labels));
        txn->has_unchecked = true;
        s = floe_txn_fail_if(txn, floe_dependencies_add(&txn->dependencies, floe_view_of(path),
                                                        entry ? FLOE_DEP_UNCHANGED : FLOE_DEP_ABSENT, entry,
                                                        hash, floe_view_of(""), err));
    }
    floe_buf_release(&labels);
    return s;
}
