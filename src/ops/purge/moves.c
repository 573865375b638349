/* Decides on the other names of a file that loses a row.
 *
 * They go with it, unless the file lives on under one of them: at the head of a branch, or in a tag under a
 * name that it got later. That name is a copy, as are the other later ones, and the options say what becomes
 * of them. */
#include "ops/purge/steps.h"

#include "util/hash.h"

#include <stdlib.h>

enum { REFS_AT_ONCE = 8 };

static bool is_later(const floe_suspect *row) { return row->sequence_number > row->file->sequence_number; }

/* A relabel gives one name of one file several rows. */
static uint64_t key_of(const floe_suspect *row) {
    uint64_t parts[] = {(uintptr_t)row->file, floe_hash(floe_view_of(row->entry.path))};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

typedef struct {
    floe_search *search;
    const floe_metadata *metadata;
    floe_map *live_names;
    size_t *starts, count; /* where the suspects of each listing start. One more marks their end */
} liveness;

/* The listings with suspects that one ref holds. */
typedef struct {
    floe_ref ref;
    size_t *which, count; /* places in `starts` */
    floe_bitmap **deleted;
} ref_load;

static floe_status load_ref(void *context, void *slot, floe_error *err) {
    const liveness *l = context;
    ref_load *load = slot;
    floe_backend *backend = floe_store_tiered(l->search->store);
    floe_files *files;
    FLOE_TRY(floe_files_load(backend, l->metadata, load->ref.snapshot, &files, err));
    const floe_data_file **held = calloc(l->count + 1, sizeof(floe_data_file *));
    load->which = calloc(l->count + 1, sizeof *load->which);
    load->deleted = calloc(l->count + 1, sizeof(floe_bitmap *));
    floe_status s = held && load->which && load->deleted ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < l->count; i++) {
        char name[FLOE_LISTING_NAME_SIZE];
        floe_listing_name(l->search->moved.rows[l->starts[i]].entry.listing, name);
        if ((held[load->count] = floe_files_find(files, name))) load->which[load->count++] = i;
    }
    if (!s) s = floe_vectors_load(backend, held, load->count, 0, load->deleted, err);
    free((void *)held);
    floe_files_free(files);
    return s;
}

static void release_ref(void *context, void *slot) {
    ref_load *load = slot;
    (void)context;
    for (size_t i = 0; i < load->count; i++) floe_bitmap_free(load->deleted[i]);
    free((void *)load->deleted);
    free(load->which);
    *load = (ref_load){0};
}

static floe_status take_ref(void *context, void *slot, floe_status s, floe_error *err) {
    const liveness *l = context;
    ref_load *load = slot;
    FLOE_TRY(s);
    for (size_t i = 0; i < load->count; i++)
        for (size_t at = l->starts[load->which[i]]; at < l->starts[load->which[i] + 1]; at++) {
            const floe_suspect *row = &l->search->moved.rows[at];
            if (!load->ref.is_branch && !is_later(row)) continue;
            if (floe_bitmap_contains(load->deleted[i], row->entry.row)) continue;
            row->file->lives_on = true;
            if (!floe_map_put(l->live_names, key_of(row), row->file)) return floe_no_memory(err);
        }
    release_ref(context, load);
    return FLOE_OK;
}

static floe_status find_live_names(liveness *l, floe_error *err) {
    const floe_suspects *moved = &l->search->moved;
    bool any_later = false;
    for (size_t i = 0; i < moved->count; i++) {
        any_later |= is_later(&moved->rows[i]);
        if (!i || moved->rows[i].entry.listing != moved->rows[i - 1].entry.listing) l->starts[l->count++] = i;
    }
    l->starts[l->count] = moved->count;
    floe_pipeline_options options = {REFS_AT_ONCE, sizeof(ref_load), .context = l,
                                     load_ref,     take_ref,         release_ref};
    floe_pipeline *loads;
    floe_status s = floe_store_pipeline(l->search->store, options, &loads, err);
    for (floe_ref ref = {0}; !s && floe_metadata_next_ref(l->metadata, &ref);) {
        if (!ref.is_branch && !any_later) continue;
        ((ref_load *)floe_pipeline_slot(loads))->ref = ref;
        s = floe_pipeline_submit(loads, 0, err);
    }
    if (!s) s = floe_pipeline_drain(loads, err);
    floe_pipeline_free(loads);
    return s;
}

floe_status floe_moves_judge(floe_search *search, const floe_metadata *metadata, floe_map *live_names,
                             floe_error *err) {
    if (!search->moved.count) return FLOE_OK;
    liveness l = {search, metadata, live_names, .starts = calloc(search->listings.count + 1, sizeof(size_t))};
    floe_status s = l.starts ? find_live_names(&l, err) : floe_no_memory(err);
    free(l.starts);
    for (size_t i = 0; !s && i < search->moved.count; i++) {
        const floe_suspect *row = &search->moved.rows[i];
        bool is_copy = floe_map_get(live_names, key_of(row)) || (row->file->lives_on && is_later(row));
        s = is_copy ? floe_search_take_copy(search, &row->entry, row->file->name, err)
                    : floe_search_erase(search, &row->entry, err);
    }
    if (!s) floe_suspects_release(&search->moved);
    return s;
}
