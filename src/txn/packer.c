/* Fills one pack after another. A large file's pack is written beside the open one. */
#include "txn/packer.h"

#include "content/content.h"
#include "index/value.h"
#include "table/commit_loop.h"

#include <assert.h>
#include <stdlib.h>

/* No backend sends anything of an upload this short before it is finished. */
enum { HELD_BACK_BYTES = 4 << 20 };

floe_status floe_open_pack_start(floe_open_pack *pack, floe_write_queue *write_queue, const floe_env *env,
                                 floe_pack_options options, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    pack->id = floe_random(env);
    FLOE_TRY(floe_write_queue_create(write_queue, floe_pack1_name(pack->id, name), &pack->upload, err));
    return floe_pack1_writer_new(pack->upload, &options, &pack->writer, err);
}

floe_status floe_open_pack_send(floe_open_pack *pack, floe_write_queue *write_queue, floe_error *err) {
    floe_upload *upload = pack->upload;
    pack->upload = NULL;
    floe_open_pack_drop(pack);
    return floe_write_queue_finish(write_queue, upload, err);
}

void floe_open_pack_drop(floe_open_pack *pack) {
    floe_pack1_writer_free(pack->writer);
    floe_upload_free(pack->upload);
    free(pack->unplaced);
    *pack = (floe_open_pack){0};
}

void floe_packer_release(floe_packer *p) {
    if (p->check_state == FLOE_CHECK_STARTED) floe_pool_cancel(p->pool, &p->storage_check);
    floe_open_pack_drop(&p->small);
    floe_open_pack_drop(&p->large);
    if (p->keep_uploads)
        floe_write_queue_wait(p->write_queue, NULL); /* another process can use whatever still gets through */
    else if (p->write_queue)
        floe_write_queue_discard(p->write_queue);
    for (size_t i = 0; i < p->pack_count; i++) floe_new_pack_free(p->packs[i]);
    free(p->packs);
    floe_map_release(&p->by_id);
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

/* ---- Writing ---- */

static floe_status open_pack(floe_packer *p, floe_open_pack *pack, floe_error *err) {
    floe_pack_options options = floe_store_tuning(p->store)->pack;
    options.large = pack == &p->large;
    options.lineage = p->lineage;
    return floe_open_pack_start(pack, p->write_queue, floe_store_env(p->store), options, err);
}

/* Completes the entries of the rows that now have their place. */
static void note_places(const floe_packer *p, floe_open_pack *pack) {
    uint64_t placed = floe_pack1_writer_placed(pack->writer), count = placed - pack->placed;
    if (!count) return;
    for (uint64_t i = 0; i < count && !p->dry_run; i++) {
        floe_entry *entry = pack->unplaced[i];
        floe_pack1_row row;
        if (entry->pack != pack->id || entry->row != pack->placed + i) continue; /* it was replaced */
        floe_pack1_writer_row(pack->writer, entry->row, &row);
        entry->offset = row.offset;
        entry->size = row.size;
        entry->checksum = row.checksum;
    }
    memmove(pack->unplaced, pack->unplaced + count, (size_t)(pack->rows - placed) * sizeof(floe_entry *));
    pack->placed = placed;
}

floe_status floe_new_pack_describe(floe_new_pack *pack, uint64_t id, const floe_pack1_summary *summary,
                                   floe_error *err) {
    floe_new_file *file = &pack->file;
    pack->id = id;
    floe_metrics_add_split(&pack->bounds, summary->split_offset);
    for (size_t i = 0; i < FLOE_TABLE_FIELDS; i++)
        floe_metrics_add_column(
            &pack->bounds, (floe_column_metrics){i + 1, summary->column_sizes[i], summary->null_counts[i],
                                                 summary->lower_bounds[i], summary->upper_bounds[i]});
    *file = (floe_new_file){floe_pack1_name(id, pack->name), summary->rows, summary->file_size,
                            floe_buf_view(&pack->bounds)};
    return floe_buf_status(&pack->bounds, err);
}

floe_status floe_new_pack_make(uint64_t id, const floe_pack1_summary *summary, floe_new_pack **out,
                               floe_error *err) {
    return (*out = calloc(1, sizeof **out)) ? floe_new_pack_describe(*out, id, summary, err)
                                            : floe_no_memory(err);
}

void floe_new_pack_free(floe_new_pack *pack) {
    if (pack) floe_buf_release(&pack->bounds);
    free(pack);
}

static floe_status list_pack(floe_packer *p, uint64_t id, uint64_t marked_rows, floe_new_pack **out,
                             floe_error *err) {
    if (!floe_array_reserve(p->packs, p->pack_cap, p->pack_count + 1) ||
        !(*out = calloc(1, sizeof **out + (size_t)(marked_rows + 7) / 8)))
        return floe_no_memory(err);
    p->packs[p->pack_count++] = *out;
    (*out)->id = id;
    return floe_map_put(&p->by_id, id, *out) ? FLOE_OK : floe_no_memory(err);
}

static floe_status finish_pack(floe_packer *p, floe_open_pack *pack, floe_error *err) {
    floe_pack1_summary summary;
    floe_new_pack *finished;
    if (!pack->writer) return FLOE_OK;
    FLOE_TRY(floe_packer_check_storage(p, err));
    FLOE_TRY(floe_pack1_writer_finish(pack->writer, &summary, err));
    note_places(p, pack);

    assert(summary.rows == pack->rows && pack->placed == pack->rows);

    FLOE_TRY(list_pack(p, pack->id, summary.rows, &finished, err));
    FLOE_TRY(floe_new_pack_describe(finished, pack->id, &summary, err));
    finished->shared = p->hooks.pack_finished && p->hooks.pack_finished(p->hooks.context, pack->id);
    p->keep_uploads |= finished->shared;
    return floe_open_pack_send(pack, p->write_queue, err);
}

static floe_status count_content(floe_packer *p, uint64_t bytes, floe_error *err) {
    p->content_bytes += bytes;
    return p->content_bytes > HELD_BACK_BYTES ? floe_packer_check_storage(p, err) : FLOE_OK;
}

/* The journal's entries are completed in place, so that must be done before they go to a file. */
static floe_status before_change(floe_packer *p, floe_error *err) {
    start_check(p);
    if (!floe_journal_is_full(p->journal)) return FLOE_OK;
    FLOE_TRY(floe_packer_flush(p, err));
    return floe_journal_spill(p->journal, err);
}

floe_status floe_packer_point(floe_packer *p, floe_view path, const floe_entry *file, floe_error *err) {
    FLOE_TRY(before_change(p, err));
    return floe_journal_set(p->journal, path, file, NULL, err);
}

/* Picks the pack for a row, and notes the row in the journal. */
static floe_status start_row(floe_packer *p, const floe_pack1_row *row, floe_open_pack **out,
                             floe_entry **kept, floe_error *err) {
    floe_open_pack *pack = *out = row->size > FLOE_LARGE_FILE_ABOVE && !p->dry_run ? &p->large : &p->small;
    FLOE_TRY(before_change(p, err));
    if (pack->writer && !floe_pack1_writer_has_room(pack->writer, row)) FLOE_TRY(finish_pack(p, pack, err));
    if (!pack->writer) FLOE_TRY(open_pack(p, pack, err));
    size_t waiting = (size_t)(pack->rows - pack->placed);
    if (!floe_array_reserve(pack->unplaced, pack->unplaced_cap, waiting + 1)) return floe_no_memory(err);
    floe_entry entry = floe_pack1_entry_of_row(row, pack->id, pack->rows);
    FLOE_TRY(floe_journal_set(p->journal, row->path, &entry, kept, err));
    pack->unplaced[waiting] = *kept;
    pack->rows++;
    return FLOE_OK;
}

/* A dry run packs empty files, so that only the metadata costs time. */
static floe_status add_dry(floe_packer *p, const floe_pack1_row *row, floe_entry **kept, floe_error *err) {
    floe_open_pack *pack;
    floe_pack1_row empty = *row;
    empty.size = 0;
    FLOE_TRY(start_row(p, &empty, &pack, kept, err));
    (*kept)->size = row->size;
    (*kept)->flags &= ~(uint32_t)FLOE_ENTRY_HAS_ATTRIBUTES; /* its attributes cannot be read back */
    p->content_bytes += row->size;
    FLOE_TRY(floe_pack1_writer_add(pack->writer, &empty, floe_view_of(""), err));
    note_places(p, pack);
    return FLOE_OK;
}

floe_status floe_packer_add(floe_packer *p, const floe_pack1_row *row, floe_view content, floe_error *err) {
    floe_open_pack *pack;
    floe_entry *kept;
    if (p->dry_run) return add_dry(p, row, &kept, err);
    if (row->size > FLOE_LARGE_FILE_ABOVE) {
        FLOE_TRY(floe_packer_begin(p, row, err));
        FLOE_TRY(floe_packer_write(p, content, err));
        return floe_packer_end(p, err);
    }
    FLOE_TRY(count_content(p, content.len, err));
    FLOE_TRY(start_row(p, row, &pack, &kept, err));
    FLOE_TRY(floe_pack1_writer_add(pack->writer, row, content, err));
    note_places(p, pack);
    return FLOE_OK;
}

floe_status floe_packer_begin(floe_packer *p, const floe_pack1_row *row, floe_error *err) {
    p->streamed_bytes = 0;
    if (p->dry_run) return add_dry(p, row, &p->streamed, err);
    FLOE_TRY(start_row(p, row, &p->streaming, &p->streamed, err));
    return floe_pack1_writer_begin(p->streaming->writer, row, err);
}

floe_status floe_packer_write(floe_packer *p, floe_view piece, floe_error *err) {
    p->streamed_bytes += piece.len;
    if (p->dry_run) return FLOE_OK;
    FLOE_TRY(count_content(p, piece.len, err));
    for (size_t part; piece.len; piece = floe_view_from(piece, part)) {
        part = (size_t)floe_min(piece.len, FLOE_CHUNKED_ABOVE);
        FLOE_TRY(floe_check_interrupt(floe_store_env(p->store), err));
        FLOE_TRY(floe_pack1_writer_write(p->streaming->writer, (floe_view){piece.data, part}, err));
    }
    return FLOE_OK;
}

floe_status floe_packer_end(floe_packer *p, floe_error *err) {
    if (p->dry_run) {
        uint64_t unforeseen = p->streamed_bytes - floe_min(p->streamed_bytes, p->streamed->size);
        p->content_bytes += unforeseen;
        p->streamed->size += unforeseen;
        return FLOE_OK;
    }
    FLOE_TRY(floe_pack1_writer_end(p->streaming->writer, err));
    return p->streaming == &p->large ? finish_pack(p, &p->large, err) : floe_packer_flush(p, err);
}

static floe_status append_piece(void *packer, floe_view piece, floe_error *err) {
    return floe_packer_write(packer, piece, err);
}

floe_status floe_packer_copy(floe_packer *p, const floe_entry *file, const floe_pack1_row *row,
                             floe_error *err) {
    floe_blob *blob = NULL;
    floe_status s = floe_packer_begin(p, row, err);
    if (!s && !p->dry_run) s = floe_content_open(floe_store_content(p->store), file, &blob, err);
    if (blob) s = floe_blob_copy(blob, 0, row->size, (floe_sink){append_piece, p}, err);
    floe_blob_close(blob);
    if (s == FLOE_NOT_FOUND) return floe_content_failure(s, file->path, err);
    return s ? s : floe_packer_end(p, err);
}

floe_status floe_packer_amend(floe_packer *p, const floe_entry *file, floe_view attributes, bool *done,
                              floe_error *err) {
    *done = floe_packer_is_open(p, file) && floe_pack1_writer_can_amend(p->small.writer, attributes);
    if (!*done) return FLOE_OK;
    floe_entry amended = *file;
    amended.flags = FLOE_ENTRY_FORMAT_1 | (attributes.len && !p->dry_run ? FLOE_ENTRY_HAS_ATTRIBUTES : 0);
    FLOE_TRY(floe_pack1_writer_amend(p->small.writer, file->row, attributes, err));
    return floe_journal_set(p->journal, floe_view_of(file->path), &amended, NULL, err);
}

floe_status floe_packer_flush(floe_packer *p, floe_error *err) {
    if (!p->small.writer) return FLOE_OK;
    FLOE_TRY(floe_pack1_writer_flush(p->small.writer, err));
    note_places(p, &p->small);
    return FLOE_OK;
}

floe_status floe_packer_finish(floe_packer *p, floe_error *err) { return finish_pack(p, &p->small, err); }

/* ---- Finished packs ---- */

static void unlist_pack(floe_packer *p, floe_new_pack *pack) {
    size_t at = 0;
    while (p->packs[at] != pack) at++;
    memmove(p->packs + at, p->packs + at + 1, (--p->pack_count - at) * sizeof(floe_new_pack *));
    floe_map_remove(&p->by_id, pack->id);
    floe_new_pack_free(pack);
}

floe_status floe_packer_adopt(floe_packer *p, uint64_t id, const floe_new_file *file, bool indexed,
                              floe_new_pack **out, floe_error *err) {
    if ((*out = floe_map_get(&p->by_id, id))) {
        if ((*out)->indexed == indexed) return FLOE_OK;
        unlist_pack(p, *out);
    }
    FLOE_TRY(list_pack(p, id, indexed ? 0 : file->rows, out, err));
    (*out)->file = *file;
    (*out)->file.name = floe_pack1_name(id, (*out)->name);
    (*out)->shared = true;
    (*out)->indexed = indexed;
    return FLOE_OK;
}

void floe_packer_clear_live(const floe_packer *p) {
    assert(!p->small.writer && !p->large.writer);
    for (size_t i = 0; i < p->pack_count; i++) {
        floe_new_pack *pack = p->packs[i];
        pack->live_rows = pack->indexed ? pack->file.rows : 0;
        if (!pack->indexed) memset(pack->live, 0, (size_t)(pack->file.rows + 7) / 8);
    }
}

void floe_packer_mark_live(const floe_packer *p, const floe_entry *file) {
    floe_new_pack *pack = floe_map_get(&p->by_id, file->pack);
    assert(pack && !pack->indexed && file->row < pack->file.rows);
    uint8_t *byte = &pack->live[file->row / 8], bit = (uint8_t)(1u << file->row % 8);
    assert(pack->shared || !(*byte & bit)); /* no two paths have one row */
    pack->live_rows += !(*byte & bit);
    *byte |= bit;
}

void floe_packer_remove_unused(const floe_packer *p) {
    for (size_t i = 0; i < p->pack_count; i++)
        if (!p->packs[i]->live_rows && !p->packs[i]->shared)
            floe_backend_remove(floe_store_backend(p->store), &p->packs[i]->file.name, 1, NULL);
}
