/* Streams the rows that stay from one pack into a new one. */
#include "ops/purge/steps.h"

#include "content/content.h"
#include "index/value.h"

#include <stdlib.h>

typedef struct {
    floe_pack_search *search;
    floe_write_queue *write_queue;
    floe_progress done;

    /* For the pack in hand. */
    const floe_loaded_pack *loaded;
    floe_searched_pack *pack;
    floe_entry *entries;
    floe_buf paths;
    floe_open_pack copy;
    uint32_t written;
} copying;

static floe_status list_rows(copying *c, size_t *count, floe_error *err) {
    floe_buf_clear(&c->paths);
    *count = 0;
    for (uint64_t i = 0; i < c->pack->file.rows; i++) {
        floe_pack1_row row;
        if (floe_bitmap_contains(c->pack->erased, (int64_t)i)) continue;
        FLOE_TRY(floe_row_with_lineage(c->loaded, i, &row, err));
        c->entries[(*count)++] = floe_pack1_entry_of_row(&row, c->loaded->id, i);
        floe_buf_view_append(&c->paths, row.path);
        floe_buf_byte(&c->paths, 0);
    }
    FLOE_TRY(floe_buf_status(&c->paths, err));
    const char *path = floe_buf_string(&c->paths);
    for (size_t i = 0; i < *count; i++, path += strlen(path) + 1) c->entries[i].path = path;
    return FLOE_OK;
}

static floe_status append(void *context, size_t index, floe_view content, floe_error *err) {
    copying *c = context;
    floe_pack1_row row;
    FLOE_TRY(floe_row_with_lineage(c->loaded, c->entries[index].row, &row, err));
    FLOE_TRY(floe_pack1_writer_add(c->copy.writer, &row, content, err));
    c->pack->places[c->entries[index].row].row = c->written++;
    c->done.files++;
    c->done.bytes += content.len;
    return floe_store_report(c->search->store, &c->done, err);
}

static floe_status write_rows(copying *c, floe_pack1_summary *summary, floe_error *err) {
    size_t count;
    FLOE_TRY(list_rows(c, &count, err));
    FLOE_TRY(
        floe_content_read(floe_store_content(c->search->store), c->entries, count, NULL, append, c, err));
    FLOE_TRY(floe_pack1_writer_finish(c->copy.writer, summary, err));
    if (summary->file_size > UINT32_MAX)
        return floe_fail(err, FLOE_UNSUPPORTED, "%s is too long to be rewritten", c->pack->name);
    for (size_t i = 0; i < count; i++) {
        floe_row_place *place = &c->pack->places[c->entries[i].row];
        floe_pack1_row row;
        floe_pack1_writer_row(c->copy.writer, place->row, &row);
        place->offset = (uint32_t)row.offset;
    }
    c->done.files += c->pack->erased_rows;
    return FLOE_OK;
}

static floe_status copy_pack(void *context, const floe_loaded_pack *loaded, floe_error *err) {
    copying *c = context;
    const floe_tuning *tuning = floe_store_tuning(c->search->store);
    floe_searched_pack *pack = c->pack = floe_pack_search_hit(c->search, loaded->id);
    floe_pack_options options = tuning->pack;
    floe_pack1_summary summary;
    options.lineage = true;
    c->loaded = loaded;
    c->written = 0;
    c->entries = calloc((size_t)pack->file.rows, sizeof *c->entries);
    pack->places = calloc((size_t)pack->file.rows, sizeof *pack->places);
    floe_status s = c->entries && pack->places ? FLOE_OK : floe_no_memory(err);
    if (!s) s = floe_open_pack_start(&c->copy, c->write_queue, &tuning->env, options, err);
    if (!s) s = write_rows(c, &summary, err);
    if (!s) s = floe_new_pack_make(c->copy.id, &summary, &pack->copy, err);
    if (!s) s = floe_open_pack_send(&c->copy, c->write_queue, err);
    floe_open_pack_drop(&c->copy);
    free(c->entries);
    if (s) floe_searched_pack_forget_copy(pack);
    return s;
}

static bool lacks_copy(const floe_searched_pack *pack) {
    return pack->erased && !pack->copy && !floe_searched_pack_is_dropped(pack);
}

floe_status floe_copy_hits(floe_pack_search *search, floe_write_queue *write_queue, floe_error *err) {
    copying c = {search, .write_queue = write_queue};
    floe_status s = floe_pack_search_visit(search, lacks_copy, copy_pack, &c, &c.done, err);
    floe_buf_release(&c.paths);
    return s;
}

floe_status floe_copy_remap(const floe_searched_pack *pack, const floe_bitmap *deleted, floe_bitmap *out,
                            floe_error *err) {
    int64_t rows[512];
    if (floe_bitmap_maximum(deleted) >= (int64_t)pack->file.rows)
        return floe_fail(err, FLOE_CORRUPT, "a vector of %s deletes a row past its last", pack->name);
    uint64_t from = 0;
    for (size_t count; (count = floe_bitmap_list(deleted, from, rows, FLOE_COUNT(rows)));) {
        for (size_t i = 0; i < count; i++)
            if (!floe_bitmap_contains(pack->erased, rows[i]))
                FLOE_TRY(floe_bitmap_add(out, pack->places[rows[i]].row, err));
        from = (uint64_t)rows[count - 1] + 1;
    }
    return FLOE_OK;
}
