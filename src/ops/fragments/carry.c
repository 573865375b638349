/* Finds the fragments whose shards can join the index unread: no other path lies within their range. */
#include "ops/fragments/assembly.h"

#include <stdlib.h>

/* A shard under this part of the full size would cost every listing a request for few files. */
enum { LEAST_SHARD_FRACTION = 64 };

static int by_first_path(const void *a, const void *b) {
    return floe_view_compare(floe_fragment_first(&(*(floe_part *const *)a)->fragment),
                             floe_fragment_first(&(*(floe_part *const *)b)->fragment));
}

/* Only its records tell which rows are dead, and which have the labels of a file that may be gone by now. */
static bool is_worth_carrying(const floe_fragment *f) {
    const floe_shard *first = f->run.shards[0];
    uint64_t rows = 0;
    for (size_t i = 0; i < f->pack_count; i++) rows += f->packs[i].file.rows;
    return !f->inherits && rows == floe_run_records(&f->run) &&
           first->facts.file_size >= first->home->limits.shard_bytes / LEAST_SHARD_FRACTION;
}

floe_status floe_assembly_choose(floe_assembly *a, floe_error *err) {
    floe_part **sorted = a->by_path = calloc(a->count, sizeof(floe_part *));
    a->carried.packs = calloc(a->pack_count, sizeof(floe_new_file *));
    if (!sorted || !a->carried.packs) return floe_no_memory(err);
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
        if (!alone || !is_worth_carrying(&part->fragment)) continue;
        part->role = FLOE_PART_CARRIED;
        sorted[a->by_path_count++] = part;
    }
    return FLOE_OK;
}

static floe_status carry_part(floe_carried *carried, floe_reader *base, floe_part *part, floe_error *err) {
    const floe_fragment *f = &part->fragment;
    FLOE_TRY(floe_reader_seek(base, floe_fragment_first(f), 0, err));
    if (base->entry && floe_view_compare(base->path, floe_fragment_last(f)) <= 0) {
        part->role = FLOE_PART_TO_MERGE;
        return FLOE_OK;
    }
    for (size_t i = 0; i < f->run.count; i++)
        FLOE_TRY(floe_run_append(&carried->run, floe_shard_retain(f->run.shards[i]), err));
    for (size_t i = 0; i < f->pack_count; i++) carried->packs[carried->pack_count++] = &f->packs[i].file;
    carried->bytes += f->bytes;
    return FLOE_OK;
}

floe_status floe_assembly_carry(floe_assembly *a, floe_state *base, floe_error *err) {
    floe_reader *reader;
    floe_run_release(&a->carried.run);
    a->carried.pack_count = a->carried.bytes = 0;
    FLOE_TRY(floe_reader_take(a->txn->store, base, &reader, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < a->by_path_count; i++)
        if (a->by_path[i]->role == FLOE_PART_CARRIED) s = carry_part(&a->carried, reader, a->by_path[i], err);
    floe_reader_give(reader);
    return s;
}

/* ---- Clashes ----
 *
 * The worker has checked a fragment's paths against each other. If a file `p` clashes with `p/q`, and only
 * one of them is in the fragment, then the fragment's first or last path lies between the two. So that path
 * starts with `p`, and goes on with a byte no greater than a slash. */

typedef struct {
    floe_overlay others;
    floe_index_cursor *carried;
    floe_buf folder;
} edges;

/* `file` comes before the fragment. */
static floe_status check_before(edges *e, floe_view file, floe_error *err) {
    const floe_entry *entry;
    floe_view folder = floe_buf_view(&e->folder), inside;
    bool is_file = true;
    FLOE_TRY(floe_overlay_find(&e->others, file, &entry, err));
    if (!entry) FLOE_TRY(floe_index_find(e->carried, file, &(floe_entry){0}, &is_file, err));
    if (!is_file) return FLOE_OK;
    FLOE_TRY(floe_index_seek(e->carried, folder, err));
    FLOE_TRY(floe_index_next(e->carried, folder, &entry, &inside, err));
    return entry ? floe_clash(file, inside, err) : FLOE_OK;
}

/* The folder comes after the fragment. If its files are carried too, check_before finds them. */
static floe_status check_after(edges *e, floe_view file, floe_error *err) {
    const floe_entry *inside;
    bool is_file = false;
    FLOE_TRY(floe_overlay_seek(&e->others, floe_buf_view(&e->folder), e->folder.len, &inside, err));
    if (inside) FLOE_TRY(floe_index_find(e->carried, file, &(floe_entry){0}, &is_file, err));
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
    floe_store *store = a->txn->store;
    floe_index carried = {floe_store_index_home(store), &a->carried.run, .run_count = 1};
    edges e = {0};
    floe_status s = floe_overlay_init(&e.others, store, base, a->txn->journal, err);
    if (!s) s = floe_index_cursor_new(&carried, &e.carried, err);
    for (size_t i = 0; !s && i < a->by_path_count; i++) {
        const floe_part *part = a->by_path[i];
        if (part->role != FLOE_PART_CARRIED) continue;
        s = check_edge(&e, floe_fragment_first(&part->fragment), false, err);
        if (!s) s = check_edge(&e, floe_fragment_last(&part->fragment), true, err);
    }
    floe_index_cursor_free(e.carried);
    floe_overlay_release(&e.others);
    floe_buf_release(&e.folder);
    return s;
}
