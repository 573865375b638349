/* Changes files' labels. All new labels are worked out first, so that a refusal changes nothing. Then each
 * file is written again, unless its pack is still open. */
#include "content/content.h"
#include "content/suffixes.h"
#include "index/value.h"
#include "pack/path.h"
#include "table/attributes.h"
#include "txn/copier.h"
#include "txn/txn.h"

#include <stdlib.h>

/* A piece of a buffer that is still growing. */
typedef struct {
    size_t start, length;
} slice;

typedef struct {
    const char *path;
    size_t index;
    slice changes;
} request;

typedef struct {
    floe_entry file;
    const request *first, *end; /* those with its path */
    uint64_t labels_hash;       /* of the old ones */
    slice attributes;           /* the new ones */
    bool due;                   /* to be written */
} target;

typedef struct {
    floe_txn *txn;
    request *requests;
    target *targets; /* by pack and row, once all are found */
    size_t request_count, target_count;
    floe_wanted_suffix *wanted; /* of the packs that hold their labels */
    size_t merged;              /* how many targets have their new attributes */
    floe_buf changes, attributes, stored, current, next;
    floe_copier copier;
} job;

static slice keep(floe_buf *buf, floe_view bytes) {
    floe_buf_view_append(buf, bytes);
    return (slice){buf->len - bytes.len, bytes.len};
}

static floe_view view_of(const floe_buf *buf, slice piece) {
    return (floe_view){floe_buf_view(buf).data + piece.start, piece.length};
}

/* ---- Working out the new attributes ---- */

static int by_path(const void *left, const void *right) {
    const request *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : floe_order(a->index, b->index);
}

static int by_place(const void *left, const void *right) {
    const floe_entry *a = &((const target *)left)->file, *b = &((const target *)right)->file;
    return a->pack != b->pack ? floe_order(a->pack, b->pack) : floe_order(a->row, b->row);
}

static floe_status check_requests(job *j, const char *const *paths, const char *const *changes,
                                  floe_error *err) {
    for (size_t i = 0; i < j->request_count; i++) {
        FLOE_TRY(floe_path_check(floe_view_of(paths[i]), err));
        floe_status s = floe_attributes_check(changes[i], &j->next, err);
        if (s) return floe_wrap(err, s, "cannot annotate %s", floe_quote(paths[i]));
        j->requests[i] = (request){paths[i], i, keep(&j->changes, floe_buf_view(&j->next))};
    }
    qsort(j->requests, j->request_count, sizeof *j->requests, by_path);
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

static floe_status find_targets(job *j, floe_error *err) {
    const char *ahead[FLOE_PREFETCH_PATHS];
    FLOE_TRY(floe_txn_prepare_overlay(j->txn, err));
    j->target_count = 0;
    for (size_t i = 0; i < j->request_count; i++) {
        const request *r = &j->requests[i];
        size_t count =
            i % FLOE_PREFETCH_PATHS ? 0 : (size_t)floe_min(j->request_count - i, FLOE_PREFETCH_PATHS);
        for (size_t k = 0; k < count; k++) ahead[k] = r[k].path;
        if (count) FLOE_TRY(floe_finder_look_ahead(j->txn->overlay.finder, ahead, count, 0, err));
        if (!i || strcmp(r->path, r[-1].path)) {
            target *t = &j->targets[j->target_count++];
            *t = (target){.first = r};
            FLOE_TRY(find(j, r->path, &t->file, err));
        }
        j->targets[j->target_count - 1].end = r + 1;
    }
    qsort(j->targets, j->target_count, sizeof *j->targets, by_place);
    return FLOE_OK;
}

static floe_status merge_next(job *j, floe_error *err) {
    target *t = &j->targets[j->merged++];
    FLOE_TRY(floe_txn_read_labels(j->txn, &t->file, &j->stored, err));
    floe_view stored = floe_buf_view(&j->stored);
    t->labels_hash = floe_labels_hash(stored);
    FLOE_TRY(floe_buf_set(&j->current, stored, err));
    for (const request *r = t->first; r < t->end; r++) {
        floe_status s = floe_attributes_merge(floe_buf_view(&j->current), view_of(&j->changes, r->changes),
                                              &j->next, err);
        if (s) return floe_wrap(err, s, "cannot annotate %s", floe_quote(r->path));
        FLOE_TRY(floe_buf_set(&j->current, floe_buf_view(&j->next), err));
    }
    t->due = !floe_view_equal(floe_buf_view(&j->current), stored);
    if (t->due) t->attributes = keep(&j->attributes, floe_buf_view(&j->current));
    return floe_buf_status(&j->attributes, err);
}

/* The pack's suffix is in the store's cache now. */
static floe_status merge_through(void *context, size_t index, const floe_pack1_suffix *suffix,
                                 floe_error *err) {
    (void)suffix;
    job *j = context;
    while (j->merged < j->target_count && j->targets[j->merged].file.pack <= j->wanted[index].pack)
        FLOE_TRY(merge_next(j, err));
    return FLOE_OK;
}

static floe_status merge_all(job *j, floe_error *err) {
    floe_wanted_suffix *wanted = j->wanted = calloc(j->target_count + 1, sizeof *wanted);
    floe_status s = wanted ? FLOE_OK : floe_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; !s && i < j->target_count; i++) {
        const floe_entry *file = &j->targets[i].file;
        if (!(file->flags & FLOE_ENTRY_HAS_ATTRIBUTES) || floe_packer_is_open(&j->txn->packer, file))
            continue;
        count += !count || wanted[count - 1].pack != file->pack;
        wanted[count - 1] = (floe_wanted_suffix){.pack = file->pack, .rows = file->row + 1};
        s = floe_txn_fail_if(j->txn, floe_txn_make_readable(j->txn, file, err));
    }
    j->merged = 0;
    floe_buf_clear(&j->attributes);
    if (!s)
        s = floe_suffixes_visit(floe_store_suffixes(j->txn->store), wanted, count, merge_through, j, NULL,
                                err);
    while (!s && j->merged < j->target_count) s = merge_next(j, err);
    free(wanted);
    return floe_state_explain(j->txn->store, j->txn->base, s, err);
}

/* ---- Writing ---- */

static floe_pack1_row new_row(const job *j, const target *t) {
    return floe_pack1_row_of_entry(&t->file, view_of(&j->attributes, t->attributes));
}

/* A file of the transaction's own has its offset only once its page is written, so it is found again. */
static floe_status prepare_copy(job *j, target *t, floe_error *err) {
    if (!floe_txn_owns(j->txn, &t->file)) return FLOE_OK;
    FLOE_TRY(floe_txn_make_readable(j->txn, &t->file, err));
    FLOE_TRY(floe_txn_prepare_overlay(j->txn, err));
    return find(j, t->file.path, &t->file, err);
}

/* A change that writes nothing depends on the old labels too. */
static floe_status note_changes(job *j, const target *t, floe_error *err) {
    for (const request *r = t->first; r < t->end; r++) {
        bool read = r == t->first && !floe_txn_owns(j->txn, &t->file);
        FLOE_TRY(floe_dependencies_add(
            &j->txn->dependencies, floe_view_of(r->path), read ? FLOE_DEP_ANNOTATED : FLOE_DEP_RELABELLED,
            read ? &t->file : NULL, t->labels_hash, view_of(&j->changes, r->changes), err));
    }
    return FLOE_OK;
}

static floe_status write_all(job *j, floe_error *err) {
    target *end = j->targets + j->target_count;
    for (target *t = j->targets; t < end; t++) {
        bool amended = false;
        FLOE_TRY(note_changes(j, t, err));
        if (t->due)
            FLOE_TRY(floe_packer_amend(&j->txn->packer, &t->file, view_of(&j->attributes, t->attributes),
                                       &amended, err));
        if (amended) t->due = false;
    }
    for (target *t = j->targets; t < end; t++) {
        if (!t->due) continue;
        FLOE_TRY(prepare_copy(j, t, err));
        if (t->file.size <= FLOE_CHUNKED_ABOVE) continue; /* those are read together, below */
        floe_pack1_row row = new_row(j, t);
        FLOE_TRY(floe_txn_append_copy(j->txn, &t->file, &row, err));
        t->due = false;
    }
    for (target *t = j->targets; t < end; t++) {
        floe_pack1_row row = new_row(j, t);
        if (t->due) FLOE_TRY(floe_copier_add(&j->copier, &t->file, &row, err));
    }
    return floe_copier_flush(&j->copier, err);
}

static floe_status run(job *j, const char *const *paths, const char *const *changes, floe_error *err) {
    floe_status s;
    FLOE_TRY(check_requests(j, paths, changes, err));
    do {
        if (!(s = find_targets(j, err))) s = merge_all(j, err);
    } while (floe_txn_refresh_expired(j->txn, s));
    if (s) return s;
    return floe_txn_fail_if(j->txn, floe_state_explain(j->txn->store, j->txn->base, write_all(j, err), err));
}

floe_status floe_txn_annotate_many(floe_txn *txn, const char *const *paths, const char *const *changes,
                                   size_t count, floe_error *err) {
    FLOE_TRY(floe_txn_check_open(txn, err));
    job j = {.txn = txn,
             .request_count = count,
             .requests = calloc(count + 1, sizeof *j.requests),
             .targets = calloc(count + 1, sizeof *j.targets),
             .copier.txn = txn};
    floe_status s = j.requests && j.targets ? run(&j, paths, changes, err) : floe_no_memory(err);
    free(j.requests);
    free(j.targets);
    floe_copier_release(&j.copier);
    floe_buf_release(&j.changes);
    floe_buf_release(&j.attributes);
    floe_buf_release(&j.stored);
    floe_buf_release(&j.current);
    floe_buf_release(&j.next);
    return s;
}

floe_status floe_txn_annotate(floe_txn *txn, const char *path, const char *changes, floe_error *err) {
    return floe_txn_annotate_many(txn, &path, &changes, 1, err);
}
