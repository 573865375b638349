/* Goes through the records, the folder and the store side by side, and sorts out what differs. */
#include "ops/import/disk.h"
#include "ops/scan/subset.h"
#include "ops/sync/queue.h"
#include "ops/sync/revivals.h"
#include "ops/sync/scope.h"
#include "ops/sync/verdict.h"
#include "pack/path.h"

#include <errno.h>
#include <stdlib.h>

enum { PLAN_SHARE = 2, SMALL_SHARE = 16 };

/* Marks of an item. */
enum {
    LISTED = 1,   /* the walk has found it */
    OUTSIDE = 2,  /* the folder does not follow its path */
    UNMOUNTED = 4 /* it is gone, with the file system that it was on */
};

typedef struct {
    floe_sync_run *run;
    floe_revivals *revivals;
    floe_sorter *news; /* changes for the caller, who is told once it is certain that they stand */
    floe_sync_reader records;
    floe_found *found; /* the walk's next file */
    floe_sync_scope scope;
    floe_finder *outside; /* for the other paths */
    floe_sync_queue queue;
    floe_sync_writer writer;
    floe_progress progress;
    uint64_t device;             /* of the folder */
    uint64_t remaining;          /* its files that have a record, or are new and not hidden */
    uint64_t deleted, unmounted; /* those that only have the record */
    bool warned_of_state;
} comparison;

/* ---- Looking at a file ---- */

static floe_status find_outside(void *context, floe_queued *batch, size_t count, floe_error *err) {
    comparison *c = context;
    const char *paths[FLOE_PREFETCH_PATHS];
    size_t outside = 0;
    for (size_t i = 0; i < count; i++)
        if (batch[i].marks & OUTSIDE) paths[outside++] = batch[i].item.path;
    if (!outside) return FLOE_OK;
    if (!c->outside) FLOE_TRY(floe_finder_take(c->run->store, c->run->state, &c->outside, err));
    if (floe_store_is_remote(c->run->store))
        FLOE_TRY(floe_finder_look_ahead(c->outside, paths, outside, 0, err));
    for (size_t i = 0; i < count; i++) {
        floe_sync_item *item = &batch[i].item;
        bool exists = true;
        if (batch[i].marks & OUTSIDE)
            FLOE_TRY(floe_finder_find(c->outside, floe_view_of(item->path), &item->stored, &exists, err));
        if (!exists) item->stored = (floe_entry){.path = item->path};
    }
    return FLOE_OK;
}

static bool needs_checksum(const floe_sync_run *run, const floe_sync_item *item) {
    const floe_file_facts *agreed = &item->record.agreed;
    if (agreed->mode && agreed->size == item->local.size) return true;
    if (item->stored.mode && item->stored.size == item->local.size) return true;
    /* A pull discards only the very file that was seen here. */
    return run->verb == FLOE_RUN_PULL && floe_sync_has(run, FLOE_SYNC_PREFER_THEIRS) &&
           (agreed->mode || item->stored.mode || item->record.flags & FLOE_RECORD_IN_DOUBT);
}

/* `folder` is the last one on the way to the file. An overlay may give files another device than their
 * folder. */
static void note_device(const comparison *c, floe_queued *queued, int folder) {
    const floe_local_file *local = &queued->item.local;
    uint32_t *flags = &queued->item.record.flags;
    struct stat st;
    bool may_be_mounted = local->mode ? local->device != c->device : *flags & FLOE_RECORD_MOUNTED;
    bool mounted = may_be_mounted && !fstat(folder, &st) && st.st_dev != c->device;
    if (local->mode)
        *flags = (*flags & ~(uint32_t)FLOE_RECORD_MOUNTED) | (mounted ? FLOE_RECORD_MOUNTED : 0);
    else if (may_be_mounted && !mounted)
        queued->marks |= UNMOUNTED;
}

/* A file with a record is looked for even if the walk has missed it. An editor may have been saving it, or
 * the file system may spell its name in another way. */
static floe_status look_at(void *context, floe_queued *queued, floe_descent *way, floe_error *err) {
    const floe_sync_run *run = ((const comparison *)context)->run;
    floe_sync_item *item = &queued->item;
    floe_local_file *local = &item->local;
    const char *name;
    if (!(queued->marks & LISTED) && !item->record.agreed.mode) return FLOE_OK;
    int failure = floe_sync_examine(way, item->path, &name, local);
    if (S_ISDIR(local->mode)) *local = (floe_local_file){0};
    note_device(context, queued, way->fd);
    if (failure || !local->mode) return floe_sync_unreadable(run, failure, item->path, err);
    if ((local->has_checksum = floe_record_vouches(&item->record, local)))
        local->checksum = item->record.agreed.checksum;
    else if (needs_checksum(run, item))
        failure = floe_local_file_read(way->fd, name, local, -1, floe_store_env(run->store));
    else
        floe_wait_until_writes_show(local->changed_ns); /* a push relies on the stamp */
    return floe_sync_unreadable(run, failure, item->path, err);
}

/* ---- What follows from it ---- */

static floe_status add_news(comparison *c, const floe_sync_change *change, floe_error *err) {
    if (!c->run->options.visit) return FLOE_OK;
    return floe_sorter_add(c->news, floe_view_of(change->path), floe_view_at(change, sizeof *change), err);
}

static floe_status tell_news(const comparison *c, floe_error *err) {
    const floe_sync_options *options = &c->run->options;
    FLOE_TRY(floe_sorter_rewind(c->news, err));
    for (const floe_sorted *next;;) {
        floe_sync_change change;
        FLOE_TRY(floe_sorter_next(c->news, &next, err));
        if (!next) return FLOE_OK;
        memcpy(&change, next->value.data, sizeof change);
        change.path = (const char *)next->key.data;
        FLOE_TRY(options->visit(options->context, &change, err));
    }
}

static floe_status note_change(comparison *c, const floe_sync_item *item, floe_sync_side side,
                               floe_error *err) {
    floe_sync_run *run = c->run;
    bool pushes = side == FLOE_SYNC_FOLDER, acts = run->verb == (pushes ? FLOE_RUN_PUSH : FLOE_RUN_PULL);
    uint32_t before = pushes ? item->stored.mode : item->local.mode,
             after = pushes ? item->local.mode : item->stored.mode;
    floe_sync_change change = {item->path, side,
                               !before ? FLOE_CHANGE_ADDED
                               : after ? FLOE_CHANGE_REPLACED
                                       : FLOE_CHANGE_REMOVED,
                               NULL};
    ++*(pushes ? &run->result.to_push : &run->result.to_pull);
    c->deleted += pushes && !after;
    if (acts) FLOE_TRY(floe_plan_add(run, item, err));
    if (pushes && after && !floe_sync_keeps_content(item) && !c->revivals->found)
        FLOE_TRY(floe_revivals_note_arrival(c->revivals, item, err));
    bool is_news = floe_sync_has(run, FLOE_SYNC_DRY_RUN) && (acts || run->verb == FLOE_RUN_STATUS);
    return is_news ? add_news(c, &change, err) : FLOE_OK;
}

static floe_status note_conflict(comparison *c, floe_sync_item *item, floe_error *err) {
    floe_sync_run *run = c->run;
    if (floe_sync_has(run, FLOE_SYNC_PREFER_THEIRS)) return note_change(c, item, FLOE_SYNC_STORE, err);
    if (!floe_sync_has(run, FLOE_SYNC_PREFER_OURS)) {
        floe_sync_change change = {item->path, FLOE_SYNC_BOTH, FLOE_CHANGE_REPLACED,
                                   floe_sync_conflict_reason(item)};
        run->result.conflicts++;
        return add_news(c, &change, err);
    }
    /* The choice that a push makes holds only if it commits. */
    floe_sync_item settled = *item;
    floe_sync_keep_local(run->verb == FLOE_RUN_PULL ? item : &settled);
    return note_change(c, run->verb == FLOE_RUN_PULL ? item : &settled, FLOE_SYNC_FOLDER, err);
}

static bool is_hidden(const char *path) { return *path == '.' || strstr(path, "/."); }

static floe_status sort_out(comparison *c, floe_sync_item *item, bool outside, floe_error *err) {
    floe_sync_run *run = c->run;
    floe_sync_record *record = &item->record;
    if (floe_sync_has(run, FLOE_SYNC_RESELECT)) record->flags &= ~(uint32_t)FLOE_RECORD_OWN;
    if (floe_sync_is_gone(item) && !c->revivals->found && !floe_sync_has(run, FLOE_SYNC_PREFER_OURS))
        FLOE_TRY(floe_revivals_note_gone(c->revivals, record, err));
    floe_verdict changed = floe_sync_judge(item);
    c->remaining += item->local.mode && (record->agreed.mode || !is_hidden(item->path));
    if (run->verb != FLOE_RUN_PUSH && item->stored.mode) {
        if (!outside && (!run->passing || floe_subset_has(run->passing, &item->stored))) {
            record->flags &= ~(uint32_t)FLOE_RECORD_OWN;
        } else if (!changed.in_folder && !(record->flags & FLOE_RECORD_OWN)) {
            item->stored = (floe_entry){.path = item->path};
            changed.in_store = record->agreed.mode;
        }
    }
    if (changed.in_folder && changed.in_store) return note_conflict(c, item, err);
    if (!changed.in_folder && !changed.in_store) return FLOE_OK;
    return note_change(c, item, changed.in_folder ? FLOE_SYNC_FOLDER : FLOE_SYNC_STORE, err);
}

static floe_status take_item(void *context, floe_queued *queued, floe_error *err) {
    comparison *c = context;
    floe_sync_run *run = c->run;
    floe_sync_item *item = &queued->item;
    const char *special = item->local.mode ? floe_special_kind(item->local.mode) : NULL;
    if (special)
        floe_store_warn(run->store, "skipped %s: it is a %s",
                        floe_quote_in(run->source, floe_view_of(item->path)), special);
    else
        FLOE_TRY(sort_out(c, item, queued->marks & OUTSIDE, err));
    c->unmounted += queued->marks & UNMOUNTED && item->stored.mode;
    if (++c->progress.files % FLOE_PREFETCH_PATHS == 0)
        FLOE_TRY(floe_store_report(run->store, &c->progress, err));
    if (run->folder.read_only || (!item->record.agreed.mode && !(item->record.flags & FLOE_RECORD_IN_DOUBT)))
        return FLOE_OK;
    return floe_sync_writer_add(&c->writer, floe_view_of(item->path), &item->record, err);
}

/* ---- The three lists ---- */

static floe_status step_folder(comparison *c, floe_error *err) {
    floe_sync_run *run = c->run;
    for (;;) {
        floe_error flaw;
        free(c->found);
        c->found = NULL;
        if (run->source) FLOE_TRY(run->source->next(run->source, &c->found, err));
        if (!c->found) return FLOE_OK;
        floe_view path = c->found->path;
        /* What a killed `get` leaves is half a file. */
        if (floe_is_temporary_name(floe_base_name((const char *)path.data)) || floe_path_is_sync_state(path))
            continue;
        if (!floe_path_check(path, &flaw)) return FLOE_OK;
        if (run->verb == FLOE_RUN_PUSH)
            return floe_fail(err, FLOE_INVALID, "cannot push a file, so rename it: %s", flaw.message);
        floe_store_warn(run->store, "a file cannot be pushed until it is renamed: %s", flaw.message);
    }
}

/* Passes over the stored files that a folder must not get. */
static floe_status skip_stored(comparison *c, floe_error *err) {
    while (c->scope.entry) {
        floe_view path = c->scope.finder->path;
        /* Anyone may have written the store. */
        if (floe_path_check(path, err)) return floe_wrap(err, FLOE_CORRUPT, "the store is damaged");
        if (!floe_path_is_sync_state(path) && !floe_is_temporary_name(floe_base_name(c->scope.entry->path)))
            break;
        if (!c->warned_of_state && c->run->verb != FLOE_RUN_PUSH)
            floe_store_warn(c->run->store,
                            "left out: %s and any other path with a name that floeberg keeps for itself",
                            floe_quote_view(path));
        c->warned_of_state = true;
        FLOE_TRY(floe_sync_scope_step(&c->scope, err));
    }
    return FLOE_OK;
}

static floe_view least_of(floe_view a, floe_view b) {
    return !a.len || (b.len && floe_view_compare(b, a) < 0) ? b : a;
}

static floe_status queue_all(comparison *c, floe_error *err) {
    const floe_view none = floe_view_of("");
    FLOE_TRY(step_folder(c, err));
    FLOE_TRY(skip_stored(c, err));
    for (;;) {
        floe_view recorded = c->records.has_record ? c->records.path : none,
                  listed = c->found ? c->found->path : none;
        floe_view stored = c->scope.entry ? floe_view_of(c->scope.entry->path) : none;
        floe_view path = least_of(least_of(recorded, listed), stored);
        if (!path.len) return FLOE_OK;
        bool has_record = floe_view_equal(path, recorded), is_listed = floe_view_equal(path, listed);
        bool is_stored = c->scope.entry && floe_view_equal(path, stored);
        floe_queued next = {.item.path = (const char *)path.data, .marks = is_listed ? LISTED : 0};
        if (has_record) next.item.record = c->records.record;
        if (is_stored) next.item.stored = *c->scope.entry;
        FLOE_TRY(floe_revivals_mark(c->revivals, &next.item, err));
        if (!is_stored && !floe_sync_scope_covers(&c->scope, path)) next.marks |= OUTSIDE;
        FLOE_TRY(floe_sync_queue_add(&c->queue, &next, is_listed ? next.item.stored.size : 0, err));
        if (has_record) FLOE_TRY(floe_sync_reader_step(&c->records, err));
        if (is_listed) FLOE_TRY(step_folder(c, err));
        if (is_stored) FLOE_TRY(floe_sync_scope_step(&c->scope, err));
        if (is_stored) FLOE_TRY(skip_stored(c, err));
    }
}

static floe_status begin(comparison *c, floe_error *err) {
    floe_sync_run *run = c->run;
    floe_state_folder *folder = &run->folder;
    struct stat st;
    FLOE_TRY(floe_sorter_new(floe_store_tuning(run->store)->sort_bytes / PLAN_SHARE, &run->plan, err));
    FLOE_TRY(floe_sorter_new(c->revivals->memory, &c->news, err));
    if (folder->root >= 0) {
        if (fstat(folder->root, &st)) return floe_sync_unreadable(run, errno, ".", err);
        c->device = st.st_dev;
        /* An import would take a name such as "file:a" for a URL. */
        char *name =
            floe_format("%s%s", strchr(folder->name, ':') && *folder->name != '/' ? "./" : "", folder->name);
        floe_status s =
            name ? floe_disk_source_open(&run->import, name, &run->source, err) : floe_no_memory(err);
        free(name);
        FLOE_TRY(s);
    }
    FLOE_TRY(floe_sync_reader_begin(&c->records, folder->state, folder->state_name, NULL, err));
    FLOE_TRY(floe_sync_scope_begin(&c->scope, &run->header.paths, run->store, run->state, err));
    run->header.id = floe_random(NULL);
    return folder->read_only ? FLOE_OK : floe_state_folder_begin(folder, &run->header, &c->writer, err);
}

static floe_status check_push(const comparison *c, floe_error *err) {
    const floe_sync_run *run = c->run;
    uint64_t conflicts = run->result.conflicts;
    if (conflicts)
        return floe_fail(err, FLOE_CONFLICT,
                         "%" PRIu64
                         " %s, so nothing was committed. push --prefer ours sends the folder's copies, and "
                         "pull --prefer theirs takes the store's",
                         conflicts, conflicts == 1 ? "file is in conflict" : "files are in conflict");
    if (floe_sync_has(run, FLOE_SYNC_FORCE)) return FLOE_OK;
    if (c->unmounted)
        return floe_fail(err, FLOE_INVALID,
                         "a disk that was mounted inside %s is gone with %" PRIu64
                         " of its files, so nothing was "
                         "committed. Mount it again, or give --force to delete them from the store",
                         floe_quote(run->folder.name), c->unmounted);
    if (c->remaining || c->deleted < 2) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID,
                     "all %" PRIu64
                     " files of %s are gone, so nothing was committed. --force deletes them from the "
                     "store too. To get them back, remove the folder's .floeberg and pull",
                     c->deleted, floe_quote(run->folder.name));
}

static floe_status finish(comparison *c, floe_error *err) {
    floe_sync_run *run = c->run;
    FLOE_TRY(tell_news(c, err));
    if (run->verb == FLOE_RUN_PUSH) FLOE_TRY(check_push(c, err));
    return run->folder.read_only ? FLOE_OK
                                 : floe_state_folder_install(&run->folder, FLOE_SYNC_STATE, &c->writer, err);
}

/* A first pass that finds revivals is void, since it has taken them for new files. */
static floe_status make_pass(floe_sync_run *run, floe_revivals *revivals, floe_error *err) {
    comparison c = {run, revivals, .queue = {run, &c, find_outside, look_at, take_item, NULL}};
    bool is_second = revivals->found;
    floe_status s = begin(&c, err);
    if (!s) s = queue_all(&c, err);
    s = floe_sync_queue_end(&c.queue, s, err);
    if (!s && !is_second) s = floe_revivals_find(revivals, err);
    if (!s && (is_second || !revivals->found)) s = finish(&c, err);
    free(c.found);
    floe_sorter_free(c.news);
    floe_finder_give(c.outside);
    floe_sync_scope_release(&c.scope);
    floe_sync_reader_release(&c.records);
    floe_sync_writer_release(&c.writer);
    return s;
}

floe_status floe_sync_compare(floe_sync_run *run, floe_error *err) {
    floe_revivals revivals = {run, .memory = floe_store_tuning(run->store)->sort_bytes / SMALL_SHARE};
    floe_sync_result at_first = run->result;
    floe_status s = make_pass(run, &revivals, err);
    if (!s && revivals.found) {
        run->source->close(run->source);
        floe_sorter_free(run->plan);
        run->source = NULL;
        run->plan = NULL;
        run->result = at_first;
        s = make_pass(run, &revivals, err);
    }
    floe_revivals_release(&revivals);
    return s;
}
