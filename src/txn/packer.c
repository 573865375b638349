/* Fills one pack after another, and one listing after another. The two end independently of each other. */
#include "txn/packer.h"

#include "pack/typed_labels.h"
#include "table/commit_loop.h"

#include <assert.h>
#include <stdlib.h>

/* No backend sends anything of an upload this short before it is finished. */
enum { HELD_BACK_BYTES = 4 << 20 };
enum { BYTES_BETWEEN_INTERRUPTS = 8 << 20 };

static void remove_unshared(const floe_packer *p, const floe_new_objects *objects, bool also_used) {
    for (size_t i = 0; i < objects->count; i++) {
        const floe_new_object *object = objects->items[i];
        if (!object->shared && (also_used || !object->live_rows))
            floe_backend_remove(floe_store_backend(p->store), &object->file.name, 1, NULL);
    }
}

static void release_objects(floe_new_objects *objects) {
    for (size_t i = 0; i < objects->count; i++) floe_new_object_free(objects->items[i]);
    free(objects->items);
    floe_map_release(&objects->by_id);
}

static void drop_pack(floe_packer_pack *pack) {
    floe_pack_output_drop(&pack->output);
    free(pack->unplaced);
    *pack = (floe_packer_pack){0};
}

void floe_packer_release(floe_packer *p) {
    if (p->check_state == FLOE_CHECK_STARTED) floe_pool_cancel(p->pool, &p->storage_check);
    drop_pack(&p->small);
    drop_pack(&p->large);
    floe_listing_output_drop(&p->listing);
    if (p->closed.writer) floe_pool_cancel(p->pool, &p->closed.encoding);
    floe_listing_output_drop(&p->closed);
    if (p->keep_uploads || p->shares_packs)
        floe_write_queue_wait(p->write_queue, NULL); /* another process can use whatever still gets through */
    else if (p->write_queue)
        floe_write_queue_discard(p->write_queue);
    if (p->shares_packs && !p->keep_uploads) {
        remove_unshared(p, &p->listings, true);
        remove_unshared(p, &p->packs, true);
    }
    release_objects(&p->packs);
    release_objects(&p->listings);
    floe_map_release(&p->referred);
    floe_typed_release(p->typed);
    floe_buf_release(&p->labels);
}

/* Takes over `object`, on failure too. */
static floe_status list_object(floe_new_objects *objects, floe_new_object *object, floe_error *err) {
    if (!floe_array_reserve(objects->items, objects->cap, objects->count + 1) ||
        !floe_map_put(&objects->by_id, object->id, object)) {
        floe_new_object_free(object);
        return floe_no_memory(err);
    }
    objects->items[objects->count++] = object;
    return FLOE_OK;
}

static floe_status list_listing(floe_packer *p, floe_new_object *listing, floe_error *err) {
    FLOE_TRY(list_object(&p->listings, listing, err));
    return listing->indexed || (listing->live = calloc((size_t)listing->file.rows / 8 + 1, 1))
               ? FLOE_OK
               : floe_no_memory(err);
}

/* ---- Checking the storage ---- */

static floe_status run_check(floe_task *task, floe_error *err) {
    const floe_packer *p = (floe_packer *)task;
    return floe_store_check_swap(p->store, p->began, err);
}

static void start_check(floe_packer *p) {
    if (p->dry_run || p->check_state != FLOE_CHECK_NOT_STARTED) return;
    p->storage_check = (floe_task){.run = run_check};
    p->check_state = FLOE_CHECK_STARTED;
    floe_pool_submit(p->pool, &p->storage_check);
}

floe_status floe_packer_check_storage(floe_packer *p, floe_error *err) {
    start_check(p);
    if (p->check_state != FLOE_CHECK_STARTED) return FLOE_OK;
    floe_status s = floe_pool_wait(p->pool, &p->storage_check, err);
    p->check_state = s ? FLOE_CHECK_NOT_STARTED : FLOE_CHECK_PASSED;
    return s;
}

/* ---- Places. An item learns its place some megabytes after it was added ---- */

static void take_item(const floe_packer_pack *pack, floe_entry *entry) {
    floe_pack_item item = floe_pack_writer_item(pack->output.writer, entry->item);
    floe_entry_set_item(entry, &item);
}

static floe_status await_place(floe_packer_pack *pack, floe_entry *entry, floe_error *err) {
    if (entry->item < pack->placed) {
        take_item(pack, entry);
        return FLOE_OK;
    }
    if (!floe_array_reserve(pack->unplaced, pack->unplaced_cap, pack->unplaced_count + 1))
        return floe_no_memory(err);
    entry->offset = 0; /* which no placed item has */
    pack->unplaced[pack->unplaced_count++] = entry;
    return FLOE_OK;
}

static void note_places(floe_packer_pack *pack) {
    uint64_t placed = floe_pack_writer_placed(pack->output.writer);
    size_t waiting = 0;
    if (placed == pack->placed) return;
    pack->placed = placed;
    for (size_t i = 0; i < pack->unplaced_count; i++) {
        floe_entry *entry = pack->unplaced[i];
        if (entry->pack != pack->output.id) continue; /* it was replaced */
        if (entry->item < placed)
            take_item(pack, entry);
        else
            pack->unplaced[waiting++] = entry;
    }
    pack->unplaced_count = waiting;
}

static floe_status place_all(floe_packer_pack *pack, floe_error *err) {
    if (!pack->unplaced_count) return FLOE_OK;
    FLOE_TRY(floe_pack_writer_flush(pack->output.writer, err));
    note_places(pack);
    assert(!pack->unplaced_count);
    return FLOE_OK;
}

/* ---- Rows ---- */

/* The journal's entries are completed in place, so that must be done before they go to a file. */
static floe_status before_change(floe_packer *p, floe_error *err) {
    start_check(p);
    if (!floe_journal_is_full(p->journal)) return FLOE_OK;
    FLOE_TRY(place_all(&p->small, err));
    return floe_journal_spill(p->journal, err);
}

floe_status floe_packer_point(floe_packer *p, floe_view path, const floe_entry *file, floe_error *err) {
    floe_entry *kept;
    FLOE_TRY(before_change(p, err));
    FLOE_TRY(floe_journal_set(p->journal, path, file, &kept, err));
    if (!file || file->offset || p->dry_run) return FLOE_OK;
    if (floe_packer_pack_is_open(p, file)) return await_place(&p->small, kept, err);
    /* The caller has held on to the entry since its pack was open. */
    FLOE_TRY(floe_write_queue_wait(p->write_queue, err));
    return floe_content_place(floe_store_content(p->store), kept, 1, NULL, err);
}

floe_status floe_packer_send_closed(floe_packer *p, floe_error *err) {
    floe_new_object *finished;
    if (!p->closed.writer) return FLOE_OK;
    FLOE_TRY(floe_pool_wait(p->pool, &p->closed.encoding, err));
    FLOE_TRY(floe_listing_output_send(&p->closed, p->write_queue, &finished, err));
    return list_listing(p, finished, err);
}

/* The pool encodes one listing while the next fills. */
static floe_status close_listing(floe_packer *p, floe_error *err) {
    if (!p->listing.writer) return FLOE_OK;
    FLOE_TRY(floe_packer_send_closed(p, err));
    FLOE_TRY(floe_packer_check_storage(p, err));
    floe_listing_origin origin = {p->branch, floe_state_version(p->began),
                                  floe_now_us(floe_store_env(p->store)), p->listings.count};
    floe_listing_writer_set_typed(p->listing.writer, p->typed);
    p->listing.typed = p->typed;
    p->listing.converts = p->converts;
    FLOE_TRY(floe_listing_output_close(&p->listing, p->write_queue, &origin, err));
    p->closed = p->listing;
    p->listing = (floe_listing_output){0};
    floe_pool_submit(p->pool, &p->closed.encoding);
    return FLOE_OK;
}

floe_status floe_packer_finish_listing(floe_packer *p, floe_error *err) {
    FLOE_TRY(close_listing(p, err));
    return floe_packer_send_closed(p, err);
}

/* A dry run's attributes cannot be read back. */
static void flag_attributes(const floe_packer *p, floe_entry *entry, floe_view attributes) {
    entry->flags &= ~(uint32_t)FLOE_ENTRY_HAS_ATTRIBUTES;
    if (attributes.len && !p->dry_run) entry->flags |= FLOE_ENTRY_HAS_ATTRIBUTES;
}

/* Puts `row` into the open listing, with `item` for its bytes. */
static floe_status add_row(floe_packer *p, floe_row row, floe_pack_item item, floe_entry *out,
                           floe_error *err) {
    floe_listing_output *listing = &p->listing;
    if (listing->writer && !floe_listing_writer_has_room(listing->writer, &row))
        FLOE_TRY(close_listing(p, err));
    if (!listing->writer) {
        FLOE_TRY(floe_listing_output_start(listing, floe_random(floe_store_env(p->store)),
                                           &floe_store_tuning(p->store)->listing, err));
        if (p->closed.writer) FLOE_TRY(floe_listing_writer_reserve(listing->writer, p->closed.writer, err));
    }
    row.pack = item.pack;
    row.item = item.number;
    row.size = item.size;
    row.checksum = item.checksum;
    *out = floe_entry_of_row(&row, listing->id, floe_listing_writer_count(listing->writer));
    floe_entry_set_item(out, &item);
    flag_attributes(p, out, row.attributes);
    return floe_listing_writer_add(listing->writer, &row, err);
}

/* The row's attributes then last until the next call. */
static floe_status conform(floe_packer *p, floe_row *row, floe_error *err) {
    if (!p->typed || !row->attributes.len) return FLOE_OK;
    FLOE_TRY(floe_labels_conform(p->typed, row->attributes, 0, row->path, &p->labels, err));
    row->attributes = floe_buf_view(&p->labels);
    return FLOE_OK;
}

static floe_status refer(floe_packer *p, const floe_row *row, const floe_entry *file, floe_error *err) {
    floe_entry entry;
    p->refers_to_store = p->refers_to_store || !floe_packer_owns_bytes(p, file);
    FLOE_TRY(add_row(p, *row, floe_pack_item_of(file), &entry, err));
    return floe_packer_point(p, row->path, &entry, err);
}

floe_status floe_packer_refer(floe_packer *p, const floe_row *row, const floe_entry *file, floe_error *err) {
    floe_row own = *row;
    FLOE_TRY(conform(p, &own, err));
    return refer(p, &own, file, err);
}

floe_status floe_packer_relabel(floe_packer *p, const floe_entry *file, floe_view attributes, int64_t row_id,
                                floe_error *err) {
    floe_row row = floe_row_of_entry(file, attributes);
    row.row_id = row_id;
    if (!floe_packer_row_is_open(p, file) || !floe_listing_writer_can_amend(p->listing.writer, attributes))
        return refer(p, &row, file, err);
    floe_entry amended = *file;
    flag_attributes(p, &amended, attributes);
    FLOE_TRY(floe_listing_writer_amend(p->listing.writer, file->row, attributes, err));
    return floe_packer_point(p, row.path, &amended, err);
}

/* ---- Bytes ---- */

static floe_status finish_pack(floe_packer *p, floe_packer_pack *pack, floe_error *err) {
    floe_new_object *finished;
    if (!pack->output.writer) return FLOE_OK;
    FLOE_TRY(floe_packer_check_storage(p, err));
    FLOE_TRY(place_all(pack, err));
    bool shared = p->hooks.pack_finished && p->hooks.pack_finished(p->hooks.context, pack->output.id);
    p->shares_packs |= shared;
    FLOE_TRY(floe_pack_output_finish(&pack->output, p->write_queue, &finished, err));
    drop_pack(pack);
    finished->shared = shared;
    return list_object(&p->packs, finished, err);
}

static floe_status count_content(floe_packer *p, uint64_t bytes, floe_error *err) {
    p->content_bytes += bytes;
    return p->content_bytes > HELD_BACK_BYTES ? floe_packer_check_storage(p, err) : FLOE_OK;
}

/* Picks the pack for an item of `size` bytes, and writes its row. */
static floe_status start_item(floe_packer *p, const floe_row *row, uint64_t size, floe_error *err) {
    floe_packer_pack *pack = p->filling = floe_pack_divides(&p->options, size) ? &p->large : &p->small;
    floe_pack_output *output = &pack->output;
    floe_entry entry;
    floe_row own = *row;
    FLOE_TRY(conform(p, &own, err));
    FLOE_TRY(before_change(p, err));
    if (output->writer && !floe_pack_writer_has_room(output->writer, size))
        FLOE_TRY(finish_pack(p, pack, err));
    if (!output->writer)
        FLOE_TRY(floe_pack_output_start(output, p->write_queue, floe_random(floe_store_env(p->store)),
                                        &p->options, err));
    floe_pack_item item = {output->id, (uint32_t)floe_pack_writer_items(output->writer), .size = row->size,
                           .checksum = row->checksum};
    FLOE_TRY(add_row(p, own, item, &entry, err));
    return floe_journal_set(p->journal, row->path, &entry, &p->added, err);
}

static floe_status end_item(floe_packer *p, floe_error *err) {
    FLOE_TRY(await_place(p->filling, p->added, err));
    note_places(p->filling);
    if (p->hooks.item_added) FLOE_TRY(p->hooks.item_added(p->hooks.context, p->added, err));
    return finish_pack(p, &p->large, err);
}

/* A dry run packs empty files, so that only the metadata costs time. Their entries get no place, and so take
 * the one form of item that needs none. */
static floe_status add_dry(floe_packer *p, const floe_row *row, floe_error *err) {
    floe_view nothing = floe_view_of("");
    FLOE_TRY(start_item(p, row, 0, err));
    p->added->flags |= FLOE_ENTRY_FORMAT_1;
    p->content_bytes += row->size;
    return floe_pack_writer_add(p->small.output.writer, nothing, floe_hash(nothing), err);
}

floe_status floe_packer_add(floe_packer *p, const floe_row *row, floe_view content, floe_error *err) {
    if (p->dry_run) return add_dry(p, row, err);
    if (row->size > FLOE_LARGE_FILE_ABOVE) {
        FLOE_TRY(floe_packer_begin(p, row, err));
        FLOE_TRY(floe_packer_write(p, content, err));
        return floe_packer_end(p, err);
    }
    FLOE_TRY(count_content(p, content.len, err));
    FLOE_TRY(start_item(p, row, row->size, err));
    FLOE_TRY(floe_pack_writer_add(p->filling->output.writer, content, row->checksum, err));
    return end_item(p, err);
}

floe_status floe_packer_begin(floe_packer *p, const floe_row *row, floe_error *err) {
    p->streamed_bytes = 0;
    if (p->dry_run) return add_dry(p, row, err);
    uint64_t size = row->size > FLOE_LARGE_FILE_ABOVE ? FLOE_UNKNOWN_LENGTH : row->size;
    FLOE_TRY(start_item(p, row, size, err));
    return floe_pack_writer_begin(p->filling->output.writer, size, err);
}

floe_status floe_packer_write(floe_packer *p, floe_view piece, floe_error *err) {
    p->streamed_bytes += piece.len;
    if (p->dry_run) return FLOE_OK;
    FLOE_TRY(count_content(p, piece.len, err));
    for (size_t part; piece.len; piece = floe_view_from(piece, part)) {
        part = (size_t)floe_min(piece.len, BYTES_BETWEEN_INTERRUPTS);
        FLOE_TRY(floe_check_interrupt(floe_store_env(p->store), err));
        FLOE_TRY(floe_pack_writer_write(p->filling->output.writer, (floe_view){piece.data, part}, err));
    }
    return FLOE_OK;
}

floe_status floe_packer_end(floe_packer *p, floe_error *err) {
    floe_entry *file = p->added;
    if (p->dry_run) {
        uint64_t unforeseen = p->streamed_bytes - floe_min(p->streamed_bytes, file->size);
        p->content_bytes += unforeseen;
        file->size += unforeseen;
        return FLOE_OK;
    }
    FLOE_TRY(floe_pack_writer_end(p->filling->output.writer, err));
    take_item(p->filling, file);
    floe_listing_writer_set_content(p->listing.writer, file->row, file->pack, file->item, file->size,
                                    file->checksum);
    return end_item(p, err);
}

floe_status floe_packer_finish_pack(floe_packer *p, floe_error *err) {
    return finish_pack(p, &p->small, err);
}

floe_status floe_packer_finish(floe_packer *p, floe_error *err) {
    FLOE_TRY(floe_packer_finish_pack(p, err));
    return floe_packer_finish_listing(p, err);
}

/* ---- Adopting ---- */

static floe_status make_shared(uint64_t id, floe_new_file file, const char *name, floe_new_object **out,
                               floe_error *err) {
    file.name = name;
    FLOE_TRY(floe_new_object_make(id, &file, out, err));
    (*out)->shared = true;
    return FLOE_OK;
}

static void unlist(floe_new_objects *objects, floe_new_object *object) {
    size_t at = 0;
    while (objects->items[at] != object) at++;
    memmove(objects->items + at, objects->items + at + 1,
            (--objects->count - at) * sizeof(floe_new_object *));
    floe_map_remove(&objects->by_id, object->id);
    floe_new_object_free(object);
}

floe_status floe_packer_adopt_pack(floe_packer *p, uint64_t id, const floe_new_file *file, bool indexed,
                                   floe_new_object **out, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    if ((*out = floe_map_get(&p->packs.by_id, id))) {
        if ((*out)->indexed == indexed) return FLOE_OK;
        unlist(&p->packs, *out);
    }
    FLOE_TRY(make_shared(id, *file, floe_pack_name(id, false, name), out, err));
    (*out)->indexed = indexed;
    return list_object(&p->packs, *out, err);
}

floe_status floe_packer_adopt_listing(floe_packer *p, uint64_t id, const floe_new_file *file, bool indexed,
                                      floe_new_object **out, floe_error *err) {
    char name[FLOE_LISTING_NAME_SIZE];
    FLOE_TRY(floe_packer_send_closed(p, err));
    if ((*out = floe_map_get(&p->listings.by_id, id))) {
        if ((*out)->indexed == indexed) return FLOE_OK;
        unlist(&p->listings, *out);
    }
    FLOE_TRY(make_shared(id, *file, floe_listing_name(id, name), out, err));
    (*out)->indexed = indexed;
    if (!indexed) p->refers_to_store = p->refers_to_unseen = true;
    return list_listing(p, *out, err);
}

/* ---- What the commit needs ---- */

void floe_packer_clear_live(floe_packer *p) {
    assert(!p->small.output.writer && !p->large.output.writer && !p->listing.writer && !p->closed.writer);
    for (size_t i = 0; i < p->listings.count; i++) {
        floe_new_object *listing = p->listings.items[i];
        listing->live_rows = listing->indexed ? listing->file.rows : 0;
        if (listing->live) memset(listing->live, 0, (size_t)listing->file.rows / 8 + 1);
    }
    for (size_t i = 0; i < p->packs.count; i++) p->packs.items[i]->live_rows = p->packs.items[i]->indexed;
    floe_map_release(&p->referred);
}

floe_status floe_packer_mark_live(floe_packer *p, const floe_entry *file, floe_error *err) {
    floe_new_object *listing = floe_map_get(&p->listings.by_id, file->listing);
    floe_new_object *pack = floe_map_get(&p->packs.by_id, file->pack);
    assert(listing && !listing->indexed && file->row < listing->file.rows);
    uint8_t *byte = &listing->live[file->row / 8], bit = (uint8_t)(1u << file->row % 8);
    assert(listing->shared || !(*byte & bit)); /* no two paths have one row */
    listing->live_rows += !(*byte & bit);
    *byte |= bit;
    if (pack) pack->live_rows++;
    return pack || floe_map_put(&p->referred, file->pack, p) ? FLOE_OK : floe_no_memory(err);
}

void floe_packer_remove_unused(const floe_packer *p) {
    remove_unshared(p, &p->listings, false);
    remove_unshared(p, &p->packs, false);
}
