/* Changes files' labels. All new labels are worked out first, so that a refusal changes nothing. Then each
 * file gets a new row for the same bytes, unless its listing is still open. If the new labels are too many to
 * hold, they are worked out a second time, and written as they come. */
#include "pack/path.h"
#include "pack/typed_labels.h"
#include "table/attributes.h"
#include "table/properties.h"
#include "txn/txn.h"

#include <stdlib.h>

enum { WORTH_A_THREAD = 1 << 10 /* requests */, HELD_SORT_SHARE = 3 };

/* A piece of a buffer that is still growing. */
typedef struct {
    size_t start, length;
} slice;

typedef struct {
    const char *path;
    size_t index;
    const char *given; /* the changes, unless they had to be made compact */
    slice changes;
} request;

typedef struct {
    const request *first, *end; /* those with its path */
    uint64_t labels_hash;       /* of the old ones */
    slice attributes;           /* the new ones */
    int64_t row_id;
    bool own; /* its row is the transaction's */
    bool due; /* to be written */
} target;

typedef struct {
    floe_task noting; /* first, so that the task finds the rest */
    floe_txn *txn;
    const floe_found_files *found; /* or NULL */
    request *requests;
    target *targets;   /* in the order of the requests */
    floe_entry *files; /* of the targets */
    size_t *order;     /* of the targets' rows, which is mostly that of their bytes too */
    size_t request_count, target_count, merged;
    size_t first_held; /* in `order`, of those whose new labels are in `attributes` */
    bool may_write, has_written, has_dropped;
    const floe_typed_columns *stored_columns;
    floe_buf changes, attributes, current, next;
} job;

static slice keep(floe_buf *buf, floe_view bytes) {
    floe_buf_view_append(buf, bytes);
    return (slice){buf->len - bytes.len, bytes.len};
}

static floe_view view_of(const floe_buf *buf, slice piece) {
    return (floe_view){floe_buf_view(buf).data + piece.start, piece.length};
}

static floe_view changes_of(const job *j, const request *r) {
    return r->given ? floe_view_at(r->given, r->changes.length) : view_of(&j->changes, r->changes);
}

/* ---- Finding the files ---- */

static int by_path(const void *left, const void *right) {
    const request *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : floe_order(a->index, b->index);
}

/* The files may have been found in a version that has expired. */
static bool can_use_found(const job *j) { return j->found && !floe_txn_base_has_moved(j->txn); }

static floe_status check_requests(job *j, const char *const *paths, const char *const *changes,
                                  floe_error *err) {
    bool sorted = true;
    for (size_t i = 0; i < j->request_count; i++) {
        if (!j->found) FLOE_TRY(floe_path_check(floe_view_of(paths[i]), err));
        floe_status s = j->found ? FLOE_OK : floe_attributes_check(changes[i], &j->next, err);
        if (s) return floe_wrap(err, s, "cannot annotate %s", floe_quote(paths[i]));
        size_t length = floe_view_of(changes[i]).len;
        j->requests[i] = j->found || length == j->next.len
                             ? (request){paths[i], i, changes[i], {.length = length}}
                             : (request){paths[i], i, NULL, keep(&j->changes, floe_buf_view(&j->next))};
        sorted = sorted && (!i || strcmp(paths[i - 1], paths[i]) <= 0);
    }
    if (!sorted && !can_use_found(j)) qsort(j->requests, j->request_count, sizeof *j->requests, by_path);
    return floe_buf_status(&j->changes, err);
}

static floe_status find(job *j, const char *path, floe_entry *out, floe_error *err) {
    const floe_entry *file;
    FLOE_TRY(floe_overlay_find(&j->txn->overlay, floe_view_of(path), &file, err));
    if (!file)
        return floe_fail(err, FLOE_NOT_FOUND, "cannot annotate %s: no such file in the store",
                         floe_quote(path));
    *out = *file;
    out->path = path;
    return FLOE_OK;
}

static void take_found(job *j) {
    for (size_t i = 0; i < j->request_count; i++) {
        j->files[i] = j->found->files[i];
        j->files[i].path = j->requests[i].path;
        j->targets[i] = (target){.first = &j->requests[i], .end = &j->requests[i + 1]};
    }
    j->target_count = j->request_count;
}

static floe_status find_targets(job *j, floe_error *err) {
    const char *ahead[FLOE_PREFETCH_PATHS];
    FLOE_TRY(floe_txn_prepare_overlay(j->txn, err));
    if (can_use_found(j)) {
        take_found(j);
        return FLOE_OK;
    }
    j->target_count = 0;
    for (size_t i = 0; i < j->request_count; i++) {
        const request *r = &j->requests[i];
        size_t count =
            i % FLOE_PREFETCH_PATHS ? 0 : (size_t)floe_min(j->request_count - i, FLOE_PREFETCH_PATHS);
        for (size_t k = 0; k < count; k++) ahead[k] = r[k].path;
        if (count) FLOE_TRY(floe_finder_look_ahead(j->txn->overlay.finder, ahead, count, 0, err));
        if (!i || strcmp(r->path, r[-1].path)) {
            FLOE_TRY(find(j, r->path, &j->files[j->target_count], err));
            j->targets[j->target_count++] = (target){.first = r};
        }
        j->targets[j->target_count - 1].end = r + 1;
    }
    return FLOE_OK;
}

/* ---- Writing ---- */

static bool is_kept(const job *j, const target *t) { return j->found && j->found->kept[t->first->index]; }

/* A change that writes nothing depends on the old labels too. A file that an import has kept counts as added
 * again, which a transaction can still stage. */
static floe_status note_changes(job *j, const target *t, const floe_entry *file, floe_error *err) {
    floe_dependency_kind origin = is_kept(j, t) ? FLOE_DEP_INHERITED : FLOE_DEP_ANNOTATED;
    for (const request *r = t->first; r < t->end; r++) {
        bool read = r == t->first && !t->own;
        FLOE_TRY(floe_dependencies_add(&j->txn->dependencies, floe_view_of(r->path),
                                       read ? origin : FLOE_DEP_RELABELLED, read ? file : NULL,
                                       t->labels_hash, changes_of(j, r), err));
    }
    return FLOE_OK;
}

static floe_status note_all(floe_task *task, floe_error *err) {
    job *j = (job *)task;
    bool is_whole = j->merged - j->first_held == j->target_count; /* then the order of paths spares a sort */
    for (size_t i = j->first_held; i < j->merged; i++) {
        size_t index = is_whole ? i : j->order[i];
        FLOE_TRY(note_changes(j, &j->targets[index], &j->files[index], err));
    }
    return FLOE_OK;
}

static floe_status write_rows(job *j, floe_error *err) {
    floe_txn *txn = j->txn;
    for (const size_t *i = j->order + j->first_held; i < j->order + j->merged; i++) {
        const target *t = &j->targets[*i];
        if (!t->due) continue;
        txn->has_labels = true;
        txn->skipped -= is_kept(j, t);
        FLOE_TRY(floe_txn_keep_row_id(txn, t->row_id, err));
        FLOE_TRY(floe_packer_relabel(&txn->packer, &j->files[*i], view_of(&j->attributes, t->attributes),
                                     t->row_id, err));
    }
    return FLOE_OK;
}

/* Only the notes touch the dependencies, and only the rows the packer, so the two can go side by side. */
static floe_status write_held(job *j, floe_error *err) {
    floe_pool *pool = j->txn->packer.pool;
    j->has_written = true;
    if (j->merged - j->first_held < WORTH_A_THREAD) {
        FLOE_TRY(note_all(&j->noting, err));
        return write_rows(j, err);
    }
    j->noting.run = note_all;
    floe_pool_submit(pool, &j->noting);
    floe_status s = write_rows(j, err), noted = floe_pool_wait(pool, &j->noting, s ? NULL : err);
    return s ? s : noted;
}

/* ---- Working out the new attributes ---- */

static floe_status make_room(job *j, floe_error *err) {
    if (j->attributes.len <= floe_store_tuning(j->txn->store)->sort_bytes / HELD_SORT_SHARE) return FLOE_OK;
    if (j->may_write) FLOE_TRY(floe_txn_fail_if(j->txn, write_held(j, err)));
    j->has_dropped = !j->may_write;
    j->first_held = j->merged;
    floe_buf_clear(&j->attributes);
    return FLOE_OK;
}

static floe_status conform(job *j, const target *t, floe_view *labels, floe_error *err) {
    floe_merged_from from = {t->own ? NULL : j->stored_columns, changes_of(j, t->first),
                             j->found && j->found->are_spelled};
    if (t->end - t->first > 1) from = (floe_merged_from){.changes = floe_view_of("")};
    FLOE_TRY(floe_labels_conform_merged(j->txn->packer.typed, *labels, from, floe_view_of(t->first->path),
                                        &j->next, err));
    *labels = floe_buf_view(&j->next);
    return FLOE_OK;
}

static floe_status apply_changes(job *j, const target *t, floe_view *labels, floe_error *err) {
    if (!labels->len && j->found && j->found->are_spelled) {
        *labels = changes_of(j, t->first);
        return FLOE_OK;
    }
    for (const request *r = t->first; r < t->end; r++) {
        floe_status s = floe_attributes_merge(*labels, changes_of(j, r), &j->next, err);
        if (s) return floe_wrap(err, s, "cannot annotate %s", floe_quote(r->path));
        floe_buf spare = j->current;
        j->current = j->next;
        j->next = spare;
        *labels = floe_buf_view(&j->current);
    }
    return j->txn->packer.typed ? conform(j, t, labels, err) : FLOE_OK;
}

static floe_status merge(void *context, size_t index, const floe_row *row, floe_error *err) {
    job *j = context;
    target *t = &j->targets[j->order[j->merged++] = index];
    floe_view labels = row->attributes;
    t->labels_hash = floe_labels_hash(labels);
    t->row_id = row->row_id;
    t->own = floe_txn_owns(j->txn, &j->files[index]);
    FLOE_TRY(apply_changes(j, t, &labels, err));
    t->due = !floe_view_equal(labels, row->attributes);
    if (t->due) t->attributes = keep(&j->attributes, labels);
    FLOE_TRY(floe_buf_status(&j->attributes, err));
    return make_room(j, err);
}

/* If the base expires midway, the changes that have been written are made once more, to no effect. */
static floe_status merge_all(job *j, floe_error *err) {
    floe_status s;
    do {
        if ((s = find_targets(j, err))) continue;
        const floe_metadata *table = j->txn->base->metadata;
        /* A head has each key that has a column in that column, unless `repair` has left one in the JSON. */
        j->stored_columns = floe_metadata_property(table, FLOE_REPAIRED) ? NULL : table->typed;
        j->merged = j->first_held = 0;
        floe_buf_clear(&j->attributes);
        s = floe_txn_visit_rows(j->txn, j->txn->base, j->files, j->target_count,
                                FLOE_WITH_ATTRIBUTES | FLOE_WITH_ROW_ID, merge, j, err);
    } while (floe_txn_refresh_expired(j->txn, s));
    return s;
}

static floe_status run(job *j, const char *const *paths, const char *const *changes, floe_error *err) {
    FLOE_TRY(check_requests(j, paths, changes, err));
    floe_status s = merge_all(j, err);
    if (!s && j->has_dropped) {
        j->may_write = true;
        s = merge_all(j, err);
    }
    if (!s) s = write_held(j, err);
    return j->has_written ? floe_txn_fail_if(j->txn, s) : s;
}

floe_status floe_txn_annotate_found(floe_txn *txn, const char *const *paths, const char *const *changes,
                                    size_t count, const floe_found_files *found, floe_error *err) {
    FLOE_TRY(floe_txn_check_open(txn, err));
    job j = {.txn = txn,
             .found = found,
             .may_write = found,
             .request_count = count,
             .requests = calloc(count + 1, sizeof *j.requests),
             .targets = calloc(count + 1, sizeof *j.targets),
             .files = calloc(count + 1, sizeof *j.files),
             .order = calloc(count + 1, sizeof *j.order)};
    floe_status s =
        j.requests && j.targets && j.files && j.order ? run(&j, paths, changes, err) : floe_no_memory(err);
    free(j.requests);
    free(j.targets);
    free(j.files);
    free(j.order);
    floe_buf_release(&j.changes);
    floe_buf_release(&j.attributes);
    floe_buf_release(&j.current);
    floe_buf_release(&j.next);
    return s;
}

floe_status floe_txn_annotate_many(floe_txn *txn, const char *const *paths, const char *const *changes,
                                   size_t count, floe_error *err) {
    return floe_txn_annotate_found(txn, paths, changes, count, NULL, err);
}

floe_status floe_txn_annotate(floe_txn *txn, const char *path, const char *changes, floe_error *err) {
    return floe_txn_annotate_many(txn, &path, &changes, 1, err);
}
