/* Upgrade: converts a store of format 1, with all its versions, in one commit.
 *
 * 1. Find the packs that any version holds, and make a pack and a listing of each (convert.h).
 * 2. Convert the shards of all indexes (indexes.h).
 * 3. Give every version manifests and vectors that name the listings in place of the old packs, and a new
 * index root. List the new packs in the content snapshot, in the order that the old ones had.
 * 4. Commit. From here on earlier releases refuse the store, and the next gc removes what only format 1 used.
 * 5. Remove what was converted in vain.
 *
 * Until step 4 the store is untouched, and an earlier release may go on writing to it. Its commit makes this
 * one lose its try, and the next try adds only what is new. Its gc and its purge do not know the folder of
 * the new packs. So a new pack may still have the bytes of a file that has been purged since, which is why
 * step 5 does not leave it to gc. */
#include "iceberg/location.h"
#include "iceberg/reach.h"
#include "iceberg/schema.h"
#include "ops/upgrade/indexes.h"
#include "table/commit_loop.h"
#include "table/mark.h"
#include "table/properties.h"
#include "table/resolve.h"
#include "util/options.h"

#include <floeberg/maintenance.h>
#include <stdlib.h>

typedef struct {
    floe_store *store;
    uint64_t flags;
    char *location; /* where the store lies */
    floe_upgrade_result result;
    floe_progress done;

    /* These outlast a lost try. */
    floe_metadata *base; /* of the latest */
    floe_map known;      /* every floe_old_pack that a try has met, by id */
    floe_index_converter *indexes;
    floe_buf listings; /* the ids of those that were written */

    /* Of the try in hand. */
    floe_map packs, entered;
    floe_map unconverted; /* versions, by id */
    floe_old_pack **ordered;
    floe_buf unused; /* names, each with a NUL */
    uint64_t unindexed;
    char renamed[FLOE_RENAMED_REF_SIZE];
} upgrade;

/* The hot tier spares the rewriter a round trip for each list and manifest. But that of a copy is the
 * original's, and may have objects that the copy lacks. */
static floe_backend *backend_of(const upgrade *u) {
    return u->result.moved ? floe_store_cold(u->store) : floe_store_tiered(u->store);
}

/* ---- Packs ---- */

static floe_status enter_once(void *context, floe_view path, bool *enter, floe_error *err) {
    upgrade *u = context;
    *enter = !floe_map_get(&u->entered, floe_hash(path));
    return floe_map_put(&u->entered, floe_hash(path), u) ? FLOE_OK : floe_no_memory(err);
}

/* Files of other engines stay as they are. */
static floe_status note_pack(void *context, floe_view path, const floe_data_file *file, floe_error *err) {
    upgrade *u = context;
    floe_item named;
    if (!floe_item_of_path(path, &named) || named.kind != FLOE_ITEM_LISTING) return FLOE_OK;
    floe_old_pack *pack = floe_map_get(&u->known, named.id);
    if (!pack && !(pack = floe_map_put_new(&u->known, named.id, sizeof *pack))) return floe_no_memory(err);
    pack->id = named.id;
    pack->rows = file->rows;
    pack->size = file->size;
    pack->sequence_number = file->sequence_number;
    pack->first_row_id = file->first_row_id;
    return floe_map_put(&u->packs, pack->id, pack) ? FLOE_OK : floe_no_memory(err);
}

static floe_status find_packs(upgrade *u, floe_error *err) {
    floe_reach reach = {backend_of(u), u->base, floe_store_env(u->store),
                        enter_once,    u,       .visit_file = note_pack};
    floe_map_release(&u->packs);
    floe_map_release(&u->entered);
    FLOE_TRY(floe_reach_snapshots(&reach, NULL, u->base->snapshot_count, err));
    free(u->ordered);
    if (!(u->ordered = calloc(u->packs.count + 1, sizeof(floe_old_pack *)))) return floe_no_memory(err);
    u->done = (floe_progress){0};
    u->result.packs_converted = 0;
    FLOE_EACH_VALUE (floe_old_pack, pack, &u->packs) {
        u->ordered[u->result.packs_converted++] = pack;
        u->done.total_files += pack->rows;
        u->done.total_bytes += pack->size;
        u->done.files += pack->pack.file.name ? pack->rows : 0;
        u->done.bytes += pack->pack.file.name ? pack->size : 0;
    }
    u->result.bytes_before = u->done.total_bytes;
    qsort(u->ordered, u->packs.count, sizeof(floe_old_pack *), floe_old_packs_order);
    return FLOE_OK;
}

static floe_status note_converted(void *context, const floe_old_pack *pack, floe_error *err) {
    upgrade *u = context;
    floe_buf_append(&u->listings, &pack->listing_id, sizeof pack->listing_id);
    FLOE_TRY(floe_buf_status(&u->listings, err));
    u->done.files = floe_min(u->done.files + pack->rows, u->done.total_files);
    u->done.bytes = floe_min(u->done.bytes + pack->size, u->done.total_bytes);
    return floe_store_report(u->store, &u->done, err);
}

static floe_status convert_packs(upgrade *u, floe_error *err) {
    floe_conversion conversion = {.backend = floe_store_cold(u->store),
                                  .tuning = floe_store_tuning(u->store),
                                  .base = u->base,
                                  .no_compression = u->flags & FLOE_UPGRADE_NO_COMPRESSION,
                                  .single_writer =
                                      floe_store_settings(u->store)->flags & FLOE_STORE_SINGLE_WRITER,
                                  .converted = note_converted,
                                  .context = u};
    return floe_old_packs_convert(&conversion, u->ordered, u->packs.count, err);
}

static floe_status note_if_unused(void *context, const floe_object *object, floe_error *err) {
    upgrade *u = context;
    uint64_t id;
    if (floe_pack_id(object->name, false, &id) && !floe_map_get(&u->packs, id))
        floe_buf_append(&u->unused, object->name, strlen(object->name) + 1);
    return floe_buf_status(&u->unused, err);
}

/* This must come before the commit, after which the folder has the packs of writers too. */
static floe_status find_unused(upgrade *u, floe_error *err) {
    floe_map used = {0};
    floe_status s = FLOE_OK;
    floe_buf_clear(&u->unused);
    FLOE_EACH_VALUE (floe_old_pack, pack, &u->packs)
        if (!floe_map_put(&used, pack->listing_id, pack)) s = floe_no_memory(err);
    for (size_t at = 0; at < u->listings.len; at += sizeof(uint64_t)) {
        char name[FLOE_LISTING_NAME_SIZE];
        uint64_t id;
        memcpy(&id, u->listings.data + at, sizeof id);
        if (!floe_map_get(&used, id)) floe_buf_append(&u->unused, floe_listing_name(id, name), sizeof name);
    }
    floe_map_release(&used);
    floe_list_options options = {.size = sizeof options, .prefix = "packs/"};
    if (!s) s = floe_backend_list(floe_store_cold(u->store), &options, note_if_unused, u, err);
    return s ? s : floe_buf_status(&u->unused, err);
}

static floe_status remove_unused(const upgrade *u, floe_error *err) {
    size_t count = 0;
    const char **names = calloc(u->unused.len / FLOE_LISTING_NAME_SIZE + 1, sizeof *names);
    if (!names) return floe_no_memory(err);
    FLOE_EACH_STRING (name, &u->unused) names[count++] = name;
    floe_status s = count ? floe_backend_remove(floe_store_cold(u->store), names, count, err) : FLOE_OK;
    free(names);
    return s;
}

/* ---- The commit ---- */

static floe_file_fate fate_of(void *context, const char *name) {
    return floe_old_pack_fate(&((upgrade *)context)->packs, name);
}

static const char *branch_of(void *context, const floe_snapshot *snapshot) {
    return floe_version_branch(((const upgrade *)context)->base, snapshot);
}

/* A version with partitions or position deletes is another engine's. floeberg never could read it, and it
 * must not keep the others from being converted. */
static floe_status rewrite_versions(upgrade *u, floe_draft *draft, floe_write_queue *write_queue,
                                    floe_error *err) {
    floe_rewrite_rules rules = {
        backend_of(u), write_queue,         draft->env, u->base,  u->result.moved ? u->location : NULL,
        fate_of,       floe_old_pack_remap, u,          branch_of};
    floe_rewriter *rewriter = NULL;
    floe_status s = FLOE_OK;
    floe_map_release(&u->unconverted);
    for (size_t i = 0; !s && i < u->base->snapshot_count; i++) {
        bool changed;
        s = floe_check_interrupt(draft->env, err);
        if (!s && !rewriter) s = floe_rewriter_new(&rules, &rewriter, err);
        if (!s) s = floe_rewrite_snapshot(rewriter, draft, &u->base->snapshots[i], &changed, err);
        if (s != FLOE_UNSUPPORTED) continue;
        floe_rewriter_free(rewriter);
        rewriter = NULL;
        s = floe_map_put(&u->unconverted, (uint64_t)u->base->snapshots[i].id, &u->base->snapshots[i])
                ? FLOE_OK
                : floe_no_memory(err);
    }
    floe_rewriter_free(rewriter);
    return s;
}

/* In a moved store such a version leads to the old place, where nothing can follow it, and gc and purge would
 * stop at it. Its refs go back to the version before. */
static floe_status drop_unconverted(const upgrade *u, floe_draft *draft, floe_error *err) {
    for (floe_ref ref = {0}; floe_metadata_next_ref(u->base, &ref);) {
        const floe_snapshot *kept = ref.snapshot;
        while (kept && floe_map_get(&u->unconverted, (uint64_t)kept->id))
            kept = floe_snapshot_parent(u->base, kept);
        const char *name = strcmp(ref.name, FLOE_CONTENT_TAG) ? ref.name : u->renamed;
        if (!kept && !strcmp(name, FLOE_MAIN_BRANCH))
            return floe_fail(err, FLOE_UNSUPPORTED,
                             "every version of main has another engine's partitions or delete files");
        if (!kept) floe_draft_drop_ref(draft, name);
        if (kept && kept != ref.snapshot)
            FLOE_TRY(floe_draft_set_ref(draft, name, kept->id, ref.is_branch, err));
    }
    FLOE_EACH_VALUE (const floe_snapshot, snapshot, &u->unconverted)
        FLOE_TRY(floe_draft_drop_snapshot(draft, snapshot, err));
    return FLOE_OK;
}

static floe_status write_content(const upgrade *u, floe_draft *draft, floe_write_queue *write_queue,
                                 floe_error *err) {
    size_t count = u->packs.count;
    if (!count) return FLOE_OK;
    floe_new_file *files = calloc(count, sizeof *files);
    int64_t *sequence_numbers = calloc(count, sizeof *sequence_numbers);
    floe_status s = files && sequence_numbers ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++) {
        files[i] = u->ordered[i]->pack.file;
        sequence_numbers[i] = u->ordered[i]->sequence_number;
    }
    floe_change change = {
        .added = files, .added_count = count, .anew = true, .sequence_numbers = sequence_numbers};
    if (!s)
        s = floe_content_change_write(backend_of(u), write_queue, &floe_content_schema, &change, draft, err);
    free(files);
    free(sequence_numbers);
    return s;
}

static void drop_indexes(upgrade *u, bool discard) {
    floe_index_converter_free(u->indexes, discard);
    u->indexes = NULL;
}

static floe_status convert_indexes(upgrade *u, floe_draft *draft, floe_write_queue *write_queue,
                                   floe_error *err) {
    floe_status s = u->indexes ? FLOE_OK : floe_index_converter_new(u->store, &u->packs, &u->indexes, err);
    if (!s) s = floe_indexes_convert(u->indexes, draft, write_queue, &u->unindexed, err);
    if (s) drop_indexes(u, true);
    return s;
}

static floe_status prepare(void *context, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    upgrade *u = context;
    floe_draft *draft = &out->draft;
    if (u->base && floe_sweeps_differ(u->base, base->metadata)) drop_indexes(u, true);
    floe_metadata_release(u->base);
    u->base = floe_metadata_retain(base->metadata);
    u->result = (floe_upgrade_result){.format_before = u->base->format, .format = FLOE_FORMAT_VERSION};
    if (u->base->format == FLOE_FORMAT_VERSION) return FLOE_OK;
    u->result.moved = !floe_location_same(u->base->location, u->location);
    u->result.versions_rewritten = u->base->snapshot_count;

    /* What could refuse the commit comes before the long work. */
    FLOE_TRY(floe_draft_init(draft, u->base, floe_store_env(u->store), err));
    if (u->result.moved) FLOE_TRY(floe_draft_move(draft, u->location, err));
    FLOE_TRY(floe_draft_upgrade(draft, &floe_listing_schema, floe_table_properties, u->renamed, err));
    FLOE_TRY(find_packs(u, err));
    if (u->flags & FLOE_MAINTENANCE_DRY_RUN) {
        floe_draft_release(draft);
        return FLOE_OK;
    }
    FLOE_TRY(floe_store_check_swap(u->store, base, err));
    FLOE_TRY(convert_packs(u, err));
    FLOE_TRY(convert_indexes(u, draft, write_queue, err));
    FLOE_TRY(rewrite_versions(u, draft, write_queue, err));
    if (u->result.moved) FLOE_TRY(drop_unconverted(u, draft, err));
    FLOE_TRY(write_content(u, draft, write_queue, err));
    FLOE_TRY(find_unused(u, err));
    return floe_draft_note_pending(draft, err);
}

/* ---- Afterwards ---- */

static void count_bytes(upgrade *u, uint64_t of_commit) {
    floe_upgrade_result *r = &u->result;
    r->bytes_written = of_commit + floe_index_converter_bytes(u->indexes);
    FLOE_EACH_VALUE (const floe_old_pack, pack, &u->packs) {
        r->packs_resumed += !pack->pack.written;
        r->bytes_after += pack->pack.file.file_size + pack->listing.file.file_size;
        r->bytes_written += pack->pack.written * pack->pack.file.file_size +
                            pack->listing.written * pack->listing.file.file_size;
    }
}

static void warn_of_changes(const upgrade *u, const char *verb) {
    if (*u->renamed)
        floe_store_warn(
            u->store, "the tag or branch '" FLOE_CONTENT_TAG "' %s renamed to '%s': format 2 needs that name",
            verb, u->renamed);
    if (u->result.moved)
        floe_store_warn(u->store, "the store was moved or copied, and %s relocated too", verb);
    if (floe_metadata_check_schema(u->base, &floe_format1_schema, NULL))
        floe_store_warn(u->store,
                        "another engine has changed the columns or the partitioning, which %s undone", verb);
    FLOE_EACH_VALUE (const floe_snapshot, snapshot, &u->unconverted)
        floe_store_warn(u->store,
                        "version %" PRId64 " has another engine's partitions or delete files, and was %s",
                        snapshot->sequence_number, u->result.moved ? "dropped" : "not converted");
    if (u->unindexed)
        floe_store_warn(u->store, "%" PRIu64 " version%s had no usable index, and now none: run reindex",
                        u->unindexed, u->unindexed == 1 ? "" : "s");
}

static void finish(upgrade *u, const floe_commit_loop *loop) {
    floe_error failure;
    count_bytes(u, loop->bytes_written);
    if (remove_unused(u, &failure))
        floe_store_warn(u->store, "objects that were converted in vain are left to gc: %s", failure.message);
    /* No purge of the new table would reach the hot files of the old UUID. */
    if (u->result.moved)
        floe_storage_forget_table(floe_store_storage(u->store), u->base);
    else
        floe_store_advance(u->store, loop->committed);
}

static void release(upgrade *u, bool discard) {
    drop_indexes(u, discard);
    FLOE_EACH_VALUE (floe_old_pack, pack, &u->known) floe_old_pack_release(pack);
    floe_map_release_all(&u->known);
    floe_map_release(&u->packs);
    floe_map_release(&u->entered);
    floe_map_release(&u->unconverted);
    floe_buf_release(&u->listings);
    floe_buf_release(&u->unused);
    floe_metadata_release(u->base);
    free(u->ordered);
    free(u->location);
}

floe_status floe_store_upgrade(floe_store *store, const floe_upgrade_options *options,
                               floe_upgrade_result *out, floe_error *err) {
    floe_upgrade_options o;
    FLOE_TRY(floe_options_take(&o, options, FLOE_MAINTENANCE_DRY_RUN | FLOE_UPGRADE_NO_COMPRESSION, err));
    upgrade u = {
        .store = store, .flags = o.flags, .location = floe_location_qualify(floe_store_location(store))};
    if (!u.location) return floe_no_memory(err);
    floe_commit_loop loop = {.store = store,
                             .prepare = prepare,
                             .context = &u,
                             .dry_run = o.flags & FLOE_MAINTENANCE_DRY_RUN,
                             .stay = true,
                             .despite = FLOE_DESPITE_FORMAT | FLOE_DESPITE_MOVE | FLOE_DESPITE_SCHEMA};
    floe_status s = floe_commit_loop_run(&loop, err);
    if (floe_is_damage(s) && u.base)
        s = floe_wrap(err, FLOE_CORRUPT, "nothing was upgraded (" FLOE_RUN_REPAIR ")");
    if (loop.committed) finish(&u, &loop);
    if (!s && u.result.format_before != u.result.format)
        warn_of_changes(&u, loop.dry_run ? "would be" : "was");
    /* Another process was first, or the store had been opened before that. */
    if (!s && u.result.format_before == u.result.format && !loop.dry_run) s = floe_store_refresh(store, err);
    if (!s) floe_sized_return(out, &u.result);
    floe_state_release(loop.committed);
    release(&u, !loop.may_have_committed);
    return s;
}
