/* Finds out which pending records have come true, and makes a state of them and the old one. */
#include "ops/sync/queue.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

/* An item's mark: what has become of its pending record. */
typedef enum {
    NOT_DONE,
    DONE,
    UNKNOWN,
    OPEN,  /* the evidence is yet to be looked at */
    EDITED /* a pull has displaced a file that it had not seen */
} outcome;

typedef struct {
    floe_sync_run *run;
    floe_sync_reader records, pending;
    floe_sync_queue queue;
    floe_sync_writer writer;
} settling;

/* ---- Evidence ---- */

static floe_status find_commit(const floe_sync_run *run, const floe_sync_header *push, outcome *out,
                               floe_error *err) {
    const floe_metadata *table = run->state->metadata;
    uint64_t kept = 0, id;
    for (size_t i = table->snapshot_count;
         i-- && floe_snapshot_version(&table->snapshots[i]) > push->last_version; kept++) {
        const char *note;
        FLOE_TRY(floe_snapshot_summary(&table->snapshots[i], FLOE_SUMMARY_PUSH, &note, err));
        if (!note || !floe_parse_hex(floe_view_of(note), &id) || id != push->id) continue;
        *out = DONE;
        return FLOE_OK;
    }
    *out = push->last_version + kept == (uint64_t)table->last_sequence_number ? NOT_DONE : UNKNOWN;
    return FLOE_OK;
}

/* Its mode may keep even its owner from reading a file, who then cannot have edited it either. */
static int read_file(const floe_sync_run *run, int folder, const char *name, floe_local_file *file,
                     uint64_t expected) {
    int failure = floe_local_file_read(folder, name, file, -1, floe_store_env(run->store));
    if (failure != EACCES || file->mode & (S_IRUSR | S_IWUSR)) return failure;
    file->checksum = expected;
    file->has_checksum = true;
    return 0;
}

static bool is_file(const floe_local_file *local, floe_file_facts file, uint32_t mode) {
    return local->has_checksum && local->size == file.size && local->checksum == file.checksum &&
           local->mode == mode;
}

static void place_of(const floe_queued *queued, char out[FLOE_PLACE_SIZE]) {
    floe_incoming_place(&(floe_entry){queued->item.path, .checksum = queued->pending.agreed.checksum}, out);
}

static int look_at_place(const floe_sync_run *run, floe_queued *queued) {
    const floe_sync_record *pending = &queued->pending;
    char place[FLOE_PLACE_SIZE];
    floe_local_file there;
    place_of(queued, place);
    int failure = floe_local_file_examine(run->folder.incoming, place, &there);
    if (!failure && there.mode && pending->displaced.mode)
        failure = read_file(run, run->folder.incoming, place, &there, pending->displaced.checksum);
    if (!there.mode)
        queued->marks = pending->agreed.mode ? DONE : NOT_DONE;
    else if (is_file(&there, pending->displaced, pending->displaced.mode))
        queued->marks = DONE;
    else
        queued->marks = !pending->displaced.mode || is_file(&there, pending->agreed, pending->local_mode)
                            ? NOT_DONE
                            : EDITED;
    return failure;
}

/* A pulled file gets its stamp only by being read in its place: an edit may have come within the same tick of
 * the clock as the swap. */
static floe_status look_at(void *context, floe_queued *queued, floe_descent *way, floe_error *err) {
    const floe_sync_run *run = ((const settling *)context)->run;
    floe_sync_record *pending = &queued->pending;
    floe_local_file *local = &queued->item.local;
    const char *name;
    if (queued->marks != OPEN) return FLOE_OK;
    int failure = look_at_place(run, queued);
    if (!failure && queued->marks != NOT_DONE && pending->agreed.mode && !run->folder.read_only) {
        failure = floe_sync_examine(way, queued->item.path, &name, local);
        if (!failure && local->size == pending->agreed.size)
            failure = read_file(run, way->fd, name, local, pending->agreed.checksum);
        if (is_file(local, pending->agreed, pending->local_mode)) {
            pending->stamp = local->stamp;
            pending->local_modified_us = local->modified_us;
        }
        if (failure != EINTR) failure = 0; /* the next comparison reads it, and reports that */
    }
    return floe_sync_unreadable(run, failure, queued->item.path, err);
}

/* ---- An edit that came between the last look and the swap ---- */

static int put_back(const floe_sync_run *run, const floe_queued *queued, const char *place,
                    floe_descent *way) {
    const char *path = queued->item.path;
    size_t reached;
    floe_local_file now;
    int failure = floe_descent_enter(way, floe_view_of(path), true, &reached);
    if (!failure) failure = floe_local_file_examine(way->fd, path + reached, &now);
    if (failure) return failure;
    if (!now.mode && !queued->pending.agreed.mode)
        return floe_move_if_absent(run->folder.incoming, place, way->fd, path + reached);
    bool untouched = now.mode && now.stamp == queued->pending.stamp;
    return untouched ? floe_swap_names(run->folder.incoming, place, way->fd, path + reached) : EEXIST;
}

/* If the path has been changed once more since, both edits stay, and the earlier one under a new name. */
static floe_status rescue(floe_sync_run *run, const floe_queued *queued, floe_error *err) {
    const char *path = queued->item.path;
    char place[FLOE_PLACE_SIZE], name[64];
    floe_descent way = floe_descent_from(run->folder.root);
    place_of(queued, place);
    int failure = put_back(run, queued, place, &way);
    floe_descent_release(&way);
    if (failure) {
        snprintf(name, sizeof name, "floeberg-rescued-%016" PRIx64, floe_random(NULL));
        if ((failure = floe_move_if_absent(run->folder.incoming, place, run->folder.root, name)))
            return floe_fail_errno(err, failure, "cannot put back an edit of %s, which is %s in %s",
                                   floe_quote(path), place, floe_quote(run->folder.incoming_name));
        floe_store_warn(run->store, "%s was edited twice during a pull: the earlier edit is now %s",
                        floe_quote(path), name);
    }
    /* Where this is an earlier run's, the comparison is yet to come, and finds the conflict. */
    uint64_t *count = queued->pending.agreed.mode ? &run->result.replaced : &run->result.removed;
    if (!*count) return FLOE_OK;
    --*count;
    return floe_sync_conflict(run, path, "changed in the folder while it was being pulled", err);
}

/* ---- The new state ---- */

static floe_status take_item(void *context, floe_queued *queued, floe_error *err) {
    settling *s = context;
    floe_sync_record record = queued->marks == DONE ? queued->pending : queued->item.record;
    record.displaced = (floe_file_facts){0};
    if (queued->marks == EDITED && !s->run->folder.read_only)
        FLOE_TRY(rescue(s->run, queued, err));
    else if (queued->marks == EDITED || queued->marks == UNKNOWN)
        record.flags |= FLOE_RECORD_IN_DOUBT;
    if (!record.agreed.mode && !(record.flags & FLOE_RECORD_IN_DOUBT)) return FLOE_OK;
    return floe_sync_writer_add(&s->writer, floe_view_of(queued->item.path), &record, err);
}

static floe_status queue_all(settling *s, outcome of_all, floe_error *err) {
    floe_sync_reader *records = &s->records, *pending = &s->pending;
    while (records->has_record || pending->has_record) {
        int order = !pending->has_record   ? -1
                    : !records->has_record ? 1
                                           : floe_view_compare(records->path, pending->path);
        floe_queued next = {.item.path = order < 0 ? records->text : pending->text,
                            .marks = order < 0 ? NOT_DONE : of_all};
        if (order <= 0) next.item.record = records->record;
        if (order >= 0) next.pending = pending->record;
        FLOE_TRY(floe_sync_queue_add(&s->queue, &next, next.pending.agreed.size | next.pending.displaced.size,
                                     err));
        if (order <= 0) FLOE_TRY(floe_sync_reader_step(records, err));
        if (order >= 0) FLOE_TRY(floe_sync_reader_step(pending, err));
    }
    return FLOE_OK;
}

static floe_status write_state(settling *s, const floe_sync_header *pending, bool committed,
                               floe_error *err) {
    floe_sync_run *run = s->run;
    floe_state_folder *folder = &run->folder;
    outcome of_all = committed ? DONE : folder->incoming >= 0 ? OPEN : UNKNOWN;
    if (!committed && pending->kind == FLOE_SYNC_PENDING_PUSH)
        FLOE_TRY(find_commit(run, pending, &of_all, err));
    run->header.id = floe_random(NULL);
    FLOE_TRY(floe_sync_reader_begin(&s->records, folder->state, folder->state_name, NULL, err));
    FLOE_TRY(floe_state_folder_begin(folder, &run->header, &s->writer, err));
    FLOE_TRY(floe_sync_queue_end(&s->queue, queue_all(s, of_all, err), err));
    return floe_state_folder_install(folder, FLOE_SYNC_STATE, &s->writer, err);
}

floe_status floe_sync_settle(floe_sync_run *run, bool committed, floe_error *err) {
    settling s = {run, .queue = {run, &s, NULL, look_at, take_item, NULL}};
    floe_sync_header pending = {0};
    floe_status status =
        floe_sync_reader_begin(&s.pending, run->folder.pending, run->folder.pending_name, &pending, err);
    /* With another id, it has been settled already. */
    if (!status && run->folder.state >= 0 && pending.id == run->header.id)
        status = write_state(&s, &pending, committed, err);
    if (!status) floe_state_folder_drop_pending(&run->folder);
    floe_sync_header_release(&pending);
    floe_sync_reader_release(&s.records);
    floe_sync_reader_release(&s.pending);
    floe_sync_writer_release(&s.writer);
    return status;
}
