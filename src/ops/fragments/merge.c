/* Reads fragments' shards into the journal, in the caller's order, so that the last to hold a path wins. */
#include "ops/fragments/assembly.h"
#include "pack/path.h"

enum { OPEN_AT_ONCE = 32 };

/* Small shards come whole, so many small fragments cost few round trips. */
static floe_status open_ahead(const floe_assembly *a, const floe_part *from, floe_error *err) {
    floe_shard *shards[OPEN_AT_ONCE];
    size_t count = 0;
    if (from->fragment.run.shards[0]->open) return FLOE_OK;
    for (; from < a->parts + a->count && count < OPEN_AT_ONCE; from++)
        if (from->role == FLOE_PART_TO_MERGE) shards[count++] = from->fragment.run.shards[0];
    return floe_shards_open(shards, count, err);
}

static floe_status check_unique(const floe_assembly *a, const floe_part *part, floe_journal_cursor *earlier,
                                floe_view path, floe_error *err) {
    FLOE_TRY(floe_journal_find(earlier, path, err));
    const floe_part *other = earlier->at ? floe_map_get(&a->owners, earlier->at->file->listing) : part;
    if (other == part) return FLOE_OK;
    return floe_fail(err, FLOE_EXISTS, "two sources give one path: %s is in the fragments %zu and %zu",
                     floe_quote_view(path), other->number, part->number);
}

static bool lies_in(const floe_assembly *a, const floe_part *part, const floe_entry *file) {
    const floe_new_object *listing = floe_map_get(&a->packer->listings.by_id, file->listing);
    const floe_new_object *pack = floe_map_get(&a->packer->packs.by_id, file->pack);
    const floe_part *pack_owner = floe_map_get(&a->owners, file->pack);
    if (!listing || floe_map_get(&a->owners, listing->id) != part || file->row >= listing->file.rows)
        return false;
    if (file->flags & FLOE_ENTRY_FORMAT_1) return false;
    return pack_owner == part ? pack && file->item < pack->file.rows : !pack_owner && part->fragment.refers;
}

static floe_status take_record(floe_assembly *a, const floe_part *part, floe_journal_cursor *earlier,
                               const floe_reftable_entry *record, floe_error *err) {
    const floe_entry *file = floe_run_file(record);
    if (!file || !lies_in(a, part, file) || floe_path_check(record->key, NULL))
        return floe_fail(err, FLOE_CORRUPT, "%s is not in its listings and packs",
                         floe_quote_view(record->key));
    if (a->unique) FLOE_TRY(check_unique(a, part, earlier, record->key, err));
    return floe_packer_point(a->packer, record->key, file, err);
}

floe_status floe_assembly_adopt(floe_assembly *a, const floe_part *part, floe_error *err) {
    const floe_fragment *f = &part->fragment;
    bool indexed = part->role == FLOE_PART_ATTACHED;
    for (size_t i = 0; i < f->object_count; i++) {
        const floe_staged_object *staged = &f->objects[i];
        floe_new_object *object;
        if (i < f->listing_count) {
            FLOE_TRY(floe_packer_adopt_listing(a->packer, staged->id, &staged->file, indexed, &object, err));
            floe_typed_release(object->typed);
            object->typed = floe_typed_retain(f->typed);
            object->group = i ? 0 : f->listing_count;
        } else {
            FLOE_TRY(floe_packer_adopt_pack(a->packer, staged->id, &staged->file, indexed, &object, err));
        }
    }
    return FLOE_OK;
}

static floe_status merge_part(floe_assembly *a, floe_part *part, floe_journal_cursor *earlier,
                              floe_error *err) {
    floe_fragment *f = &part->fragment;
    floe_reftable_iter *stream;
    FLOE_TRY(floe_assembly_adopt(a, part, err));
    FLOE_TRY(floe_runs_stream(&f->run, 1, &stream, err));
    floe_status s = floe_reftable_stream_seek(stream, floe_view_of(""), err);
    const floe_reftable_entry *record;
    for (uint64_t done = 0; !s && !(s = floe_reftable_stream_next(stream, &record, err)) && record; done++) {
        if (done % FLOE_PREFETCH_PATHS == 0) s = floe_check_interrupt(floe_store_env(a->store), err);
        if (!s) s = take_record(a, part, earlier, record, err);
    }
    floe_reftable_iter_free(stream);
    if (s) return s;
    floe_run_release(&f->run);
    part->role = FLOE_PART_MERGED;
    return FLOE_OK;
}

floe_status floe_assembly_merge(floe_assembly *a, floe_error *err) {
    floe_journal_cursor earlier = {.journal = a->packer->journal};
    floe_status s = FLOE_OK;
    for (floe_part *part = a->parts; !s && part < a->parts + a->count; part++) {
        if (part->role != FLOE_PART_TO_MERGE) continue;
        if (!(s = open_ahead(a, part, err))) s = merge_part(a, part, &earlier, err);
    }
    floe_journal_cursor_release(&earlier);
    /* FLOE_NOT_FOUND would say that there is no store. */
    return floe_is_damage(s) ? floe_wrap(err, FLOE_CORRUPT, "the index of a fragment is damaged") : s;
}
