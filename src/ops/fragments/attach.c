/* Attaches the fragments whose shards can join the index unread, since no other path lies in their range. */
#include "ops/fragments/assembly.h"
#include "txn/overlay.h"

#include <stdlib.h>

/* A shard under this part of the full size would cost every listing a request for few files. */
enum { LEAST_SHARD_FRACTION = 64 };

static int by_first_path(const void *a, const void *b) {
    return floe_view_compare(floe_fragment_first(&(*(floe_part *const *)a)->fragment),
                             floe_fragment_first(&(*(floe_part *const *)b)->fragment));
}

/* Only its records tell which rows are dead, and which have the labels or the bytes of a file that may be
 * gone by now. */
static bool is_worth_attaching(const floe_fragment *f) {
    const floe_shard *first = f->run.shards[0];
    uint64_t rows = 0;
    for (size_t i = 0; i < f->listing_count; i++) rows += f->objects[i].file.rows;
    return !f->inherits && !f->refers && !f->row_ids && rows == floe_run_records(&f->run) &&
           first->facts.file_size >= first->io->limits.shard_bytes / LEAST_SHARD_FRACTION;
}

floe_status floe_assembly_choose(floe_assembly *a, floe_error *err) {
    floe_part **sorted = a->by_path = calloc(a->count, sizeof(floe_part *));
    if (!sorted) return floe_no_memory(err);
    for (size_t i = 0; i < a->count; i++) sorted[i] = &a->parts[i];
    qsort(sorted, a->count, sizeof(floe_part *), by_first_path);

    floe_view reached = floe_view_of(""); /* the greatest path of the earlier ones */
    for (size_t i = 0; i < a->count; i++) {
        floe_part *part = sorted[i];
        floe_view first = floe_fragment_first(&part->fragment), last = floe_fragment_last(&part->fragment);
        bool alone =
            floe_view_compare(reached, first) < 0 &&
            (i + 1 == a->count || floe_view_compare(last, floe_fragment_first(&sorted[i + 1]->fragment)) < 0);
        if (floe_view_compare(reached, last) < 0) reached = last;
        if (!alone || !is_worth_attaching(&part->fragment)) continue;
        part->role = FLOE_PART_ATTACHED;
        sorted[a->by_path_count++] = part;
    }
    return FLOE_OK;
}

/* Rows that are encoded for other columns than `typed` have to be written again. */
static floe_status attach_part(floe_assembly *a, floe_finder *base, const floe_typed_columns *typed,
                               floe_part *part, floe_error *err) {
    const floe_fragment *f = &part->fragment;
    FLOE_TRY(floe_finder_seek(base, floe_fragment_first(f), 0, err));
    if ((base->entry && floe_view_compare(base->path, floe_fragment_last(f)) <= 0) ||
        !floe_typed_equal(f->typed, typed)) {
        part->role = FLOE_PART_TO_MERGE;
        return FLOE_OK;
    }
    for (size_t i = 0; i < f->run.count; i++)
        FLOE_TRY(floe_run_append(&a->plan.run, floe_shard_retain(f->run.shards[i]), err));
    a->plan.run_bytes += f->bytes;
    return floe_assembly_adopt(a, part, err);
}

floe_status floe_assembly_attach(floe_assembly *a, floe_state *base, floe_error *err) {
    floe_finder *finder;
    floe_run_release(&a->plan.run);
    a->plan.run_bytes = 0;
    FLOE_TRY(floe_finder_take(a->store, base, &finder, err));
    floe_typed_columns *typed;
    floe_status s = floe_txn_columns_on(a->txn, base->metadata, &typed, err);
    for (size_t i = 0; !s && i < a->by_path_count; i++)
        if (a->by_path[i]->role == FLOE_PART_ATTACHED) s = attach_part(a, finder, typed, a->by_path[i], err);
    floe_typed_release(typed);
    floe_finder_give(finder);
    return s;
}

/* ---- Clashes ----
 *
 * The worker has checked a fragment's paths against each other. If a file `p` clashes with `p/q`, and only
 * one of them is in the fragment, then the fragment's first or last path lies between the two. So that path
 * starts with `p`, and goes on with a byte no greater than a slash. */

typedef struct {
    floe_overlay others;
    floe_index_cursor attached;
    floe_buf folder;
} edges;

/* `file` comes before the fragment. */
static floe_status check_before(edges *e, floe_view file, floe_error *err) {
    const floe_entry *entry;
    floe_view folder = floe_buf_view(&e->folder), inside;
    bool is_file = true;
    FLOE_TRY(floe_overlay_find(&e->others, file, &entry, err));
    if (!entry) FLOE_TRY(floe_index_find(&e->attached, file, &(floe_entry){0}, &is_file, err));
    if (!is_file) return FLOE_OK;
    FLOE_TRY(floe_index_seek(&e->attached, folder, err));
    FLOE_TRY(floe_index_next(&e->attached, folder, &entry, &inside, err));
    return entry ? floe_clash(file, inside, err) : FLOE_OK;
}

/* The folder comes after the fragment. If its files are attached too, check_before finds them. */
static floe_status check_after(edges *e, floe_view file, floe_error *err) {
    const floe_entry *inside;
    bool is_file = false;
    FLOE_TRY(floe_overlay_seek(&e->others, floe_buf_view(&e->folder), e->folder.len, &inside, err));
    if (inside) FLOE_TRY(floe_index_find(&e->attached, file, &(floe_entry){0}, &is_file, err));
    return is_file ? floe_clash(file, floe_view_of(inside->path), err) : FLOE_OK;
}

static floe_status check_edge(edges *e, floe_view edge, bool is_last, floe_error *err) {
    for (floe_view file = {edge.data, 1}; file.len < edge.len + is_last; file.len++) {
        if (file.len < edge.len && edge.data[file.len] > '/' - is_last) continue;
        floe_buf_set(&e->folder, file, NULL);
        floe_buf_byte(&e->folder, '/');
        FLOE_TRY(floe_buf_status(&e->folder, err));
        FLOE_TRY(is_last ? check_after(e, file, err) : check_before(e, file, err));
    }
    return FLOE_OK;
}

floe_status floe_assembly_check_edges(floe_assembly *a, floe_state *base, floe_error *err) {
    floe_store *store = a->store;
    floe_index attached = {floe_store_index_io(store), &a->plan.run, .run_count = 1};
    edges e = {0};
    floe_status s = floe_overlay_init(&e.others, store, base, a->packer->journal, err);
    if (!s) s = floe_index_cursor_init(&e.attached, &attached, err);
    for (size_t i = 0; !s && i < a->by_path_count; i++) {
        const floe_part *part = a->by_path[i];
        if (part->role != FLOE_PART_ATTACHED) continue;
        s = check_edge(&e, floe_fragment_first(&part->fragment), false, err);
        if (!s) s = check_edge(&e, floe_fragment_last(&part->fragment), true, err);
    }
    floe_index_cursor_release(&e.attached);
    floe_overlay_release(&e.others);
    floe_buf_release(&e.folder);
    return s;
}
