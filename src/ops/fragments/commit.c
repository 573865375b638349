/* floe_store_commit: decodes the fragments, and commits them as one transaction. */
#include "ops/fragments/assembly.h"
#include "util/hash.h"
#include "util/options.h"

#include <floeberg/stage.h>
#include <stdio.h>
#include <stdlib.h>

static floe_status find_in(floe_assembly *a, uint64_t version, const char *path, floe_dependency *out,
                           floe_error *err) {
    floe_metadata *table = a->base->metadata;
    if (!a->staged_on || floe_state_version(a->staged_on->state) != version) {
        const floe_snapshot *snapshot = floe_metadata_snapshot_at(table, (int64_t)version);
        floe_state *state;
        if (!snapshot) return FLOE_EXPIRED;
        floe_finder_give(a->staged_on);
        a->staged_on = NULL;
        FLOE_TRY(floe_state_of(table, snapshot, &state, err));
        floe_status s = floe_finder_take(a->store, state, &a->staged_on, err);
        floe_state_release(state);
        if (s) return s;
    }
    return floe_finder_find(a->staged_on, floe_view_of(path), &out->file, &out->has_file, err);
}

/* Finds the file that a staged row took its labels from, so that the commit can merge later changes. */
static floe_status find_origin(void *assembly, const floe_entry *file, floe_dependency *out,
                               floe_error *err) {
    floe_assembly *a = assembly;
    const floe_fragment *f = &((const floe_part *)floe_map_get(&a->owners, file->listing))->fragment;
    bool own = floe_row_set_contains(&f->own_labels, file);
    *out = (floe_dependency){own ? FLOE_DEP_OWN_LABELS : FLOE_DEP_INHERITED, .file.path = file->path};
    if (own || !f->inherits) return FLOE_OK;
    floe_status s = find_in(a, f->labels_version, file->path, out, err);
    out->is_lost = s == FLOE_EXPIRED;
    return out->is_lost ? FLOE_OK : s;
}

static floe_status before_try(void *context, floe_state *base, floe_error *err) {
    floe_assembly *a = context;
    floe_finder_give(a->staged_on);
    a->staged_on = NULL;
    a->base = base;
    FLOE_TRY(floe_assembly_validate(a, base->metadata, err));
    FLOE_TRY(floe_assembly_attach(a, base, err));
    FLOE_TRY(floe_assembly_merge(a, err));
    return floe_assembly_check_edges(a, base, err);
}

static floe_status add_part(floe_assembly *a, floe_part *part, floe_commit_result *staged, floe_error *err) {
    const floe_fragment *f = &part->fragment;
    if (!floe_view_equal(f->uuid, floe_view_of(a->packer->began->metadata->uuid)))
        return floe_fail(err, FLOE_INVALID, "fragment %zu was staged for another store than %s", part->number,
                         floe_quote(floe_store_location(a->store)));
    for (const floe_staged_object *object = f->objects; object && object < f->objects + f->object_count;
         object++) {
        if (floe_map_get(&a->owners, object->id))
            return floe_fail(err, FLOE_CORRUPT, "fragment %zu names %s a second time", part->number,
                             object->name);
        if (!floe_map_put(&a->owners, object->id, part)) return floe_no_memory(err);
        staged->bytes_written += object->file.file_size;
    }
    for (size_t i = 0; i < floe_typed_count(f->wanted); i++) {
        const floe_parquet_field *field = &f->wanted->fields[i];
        FLOE_TRY(floe_txn_want_column(a->txn, field->name, field->type, field->list, err));
    }
    if (f->row_ids) {
        if (!a->row_ids) FLOE_TRY(floe_bitmap_new(&a->row_ids, err));
        FLOE_TRY(floe_bitmap_union(a->row_ids, f->row_ids, err));
        a->plan.row_ids = a->row_ids;
    }
    for (size_t i = 0; i < f->run.count; i++) staged->bytes_written += f->run.shards[i]->facts.file_size;
    staged->skipped += f->skipped;
    a->plan.stale_labels |= f->listing_count && f->labels_version != floe_state_version(a->packer->began);
    return FLOE_OK;
}

/* `last` has the last fragment of each hash. One without listings has no name of its own, so none repeats it.
 */
static floe_status take(floe_assembly *a, const floe_view *given, size_t number, const floe_map *last,
                        floe_commit_result *staged, floe_error *err) {
    char name[32];
    floe_view bytes = floe_view_at(given->data, given->len);
    floe_part *part = &a->parts[a->count];
    snprintf(name, sizeof name, "fragment %zu", part->number = number);
    floe_status s = floe_fragment_decode(bytes, name, floe_store_index_io(a->store), &part->fragment, err);
    const floe_view *later = floe_map_get(last, floe_hash(bytes));
    bool holds_files = part->fragment.listing_count;
    bool repeated = !s && holds_files && later != given && floe_view_equal(*later, bytes);
    if (!s && !repeated) s = add_part(a, part, staged, err);
    if (!s && !repeated && holds_files)
        a->count++;
    else
        floe_fragment_release(&part->fragment);
    return s;
}

static floe_status take_all(floe_assembly *a, const floe_view *fragments, size_t count,
                            floe_commit_result *staged, floe_error *err) {
    floe_map last = {0};
    floe_status s = (a->parts = calloc(count + 1, sizeof *a->parts)) ? FLOE_OK : floe_no_memory(err);
    for (const floe_view *f = fragments; !s && count && f < fragments + count; f++)
        if (!floe_map_put(&last, floe_hash(floe_view_at(f->data, f->len)), (void *)f))
            s = floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++) s = take(a, &fragments[i], i, &last, staged, err);
    floe_map_release(&last);
    return s;
}

static floe_status commit_all(floe_assembly *a, floe_txn *txn, const floe_view *fragments, size_t count,
                              floe_commit_result *out, floe_error *err) {
    floe_commit_result staged = {0}, result = FLOE_COMMIT_RESULT_INIT;
    FLOE_TRY(take_all(a, fragments, count, &staged, err));
    if (a->count) {
        a->packer->hooks = (floe_txn_hooks){a, .before_try = before_try, .find_origin = find_origin};
        FLOE_TRY(floe_assembly_choose(a, err));
    }
    FLOE_TRY(a->count ? floe_txn_commit_plan(txn, &a->plan, &result, err)
                      : floe_txn_commit(txn, &result, err));
    result.skipped = staged.skipped;
    result.bytes_written += staged.bytes_written;
    floe_sized_return(out, &result);
    return FLOE_OK;
}

floe_status floe_store_commit(floe_store *store, const floe_view *fragments, size_t count,
                              const floe_commit_options *options, floe_commit_result *out, floe_error *err) {
    floe_commit_options o;
    FLOE_TRY(floe_options_take(&o, options, FLOE_COMMIT_UNIQUE, err));
    floe_txn *txn;
    /* The workers may have seen a later version than the store's. */
    FLOE_TRY(floe_store_refresh(store, err));
    FLOE_TRY(floe_txn_begin(store, &(floe_txn_options){sizeof(floe_txn_options), .message = o.message}, &txn,
                            err));
    floe_assembly a = {store, floe_txn_packer(txn), txn, .unique = o.flags & FLOE_COMMIT_UNIQUE};
    floe_status s = commit_all(&a, txn, fragments, count, out, err);
    floe_finder_give(a.staged_on);
    floe_txn_free(txn);
    for (size_t i = 0; i < a.count; i++) floe_fragment_release(&a.parts[i].fragment);
    floe_run_release(&a.plan.run);
    floe_bitmap_free(a.row_ids);
    floe_map_release(&a.owners);
    free(a.by_path);
    free(a.parts);
    return s;
}
