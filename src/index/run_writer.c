/* Writes sorted records as a row of shards. */
#include "format/reftable/writer.h"
#include "index/run.h"
#include "index/value.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/source.h"

#include <floeberg/puffin.h>
#include <stdlib.h>

/* Short runs between whole keys make a lookup faster, for about a tenth more bytes. */
enum { RESTART_INTERVAL = 8 };

/* The shard that is being written. */
typedef struct {
    floe_shard_facts facts;
    floe_upload *upload;
    int scratch_fd;
    floe_sink file, blob;
    uint64_t file_bytes;
    floe_puffin_writer *puffin;
    floe_reftable_writer *table;
    floe_templates templates;
} draft;

struct floe_run_writer {
    floe_index_io *io;
    floe_write_queue *write_queue;
    floe_run *run;
    draft shard;
    floe_buf first, last, checksums;
    floe_hasher *trailer;
    size_t page_used;
    uint8_t page[FLOE_SHARD_PAGE];
};

floe_status floe_run_writer_new(floe_index_io *io, floe_write_queue *write_queue, floe_run *run,
                                floe_run_writer **out, floe_error *err) {
    floe_run_writer *w = *out = calloc(1, sizeof *w);
    if (w && (w->trailer = floe_hasher_new())) {
        w->io = io;
        w->write_queue = write_queue;
        w->run = run;
        w->shard.scratch_fd = -1;
        return FLOE_OK;
    }
    free(w);
    *out = NULL;
    return floe_no_memory(err);
}

static void drop_draft(draft *d) {
    floe_reftable_writer_free(d->table);
    floe_puffin_writer_free(d->puffin);
    floe_upload_free(d->upload);
    floe_close(d->scratch_fd);
    floe_templates_release(&d->templates);
    *d = (draft){.scratch_fd = -1};
}

void floe_run_writer_free(floe_run_writer *w) {
    if (!w) return;
    drop_draft(&w->shard);
    floe_buf_release(&w->first);
    floe_buf_release(&w->last);
    floe_buf_release(&w->checksums);
    floe_hasher_free(w->trailer);
    free(w);
}

static floe_status write_file(void *self, floe_view bytes, floe_error *err) {
    floe_run_writer *w = self;
    draft *d = &w->shard;
    uint64_t table_end = d->facts.table_end, at = d->file_bytes;
    d->file_bytes += bytes.len;
    if (table_end && d->file_bytes > table_end)
        floe_hasher_update(w->trailer, floe_view_from(bytes, (size_t)(table_end - floe_min(at, table_end))));
    return floe_sink_write(d->file, bytes, err);
}

static void end_page(floe_run_writer *w) {
    if (w->page_used) floe_buf_le(&w->checksums, floe_hash((floe_view){w->page, w->page_used}), 8);
    w->page_used = 0;
}

static void add_to_pages(floe_run_writer *w, floe_view bytes) {
    while (bytes.len) {
        size_t part = (size_t)floe_min(bytes.len, FLOE_SHARD_PAGE - w->page_used);
        memcpy(w->page + w->page_used, bytes.data, part);
        bytes = floe_view_from(bytes, part);
        if ((w->page_used += part) == FLOE_SHARD_PAGE) end_page(w);
    }
}

static floe_status write_table(void *self, floe_view bytes, floe_error *err) {
    floe_run_writer *w = self;
    add_to_pages(w, bytes);
    return floe_sink_write(w->shard.blob, bytes, err);
}

static floe_status open_file(floe_run_writer *w, floe_error *err) {
    draft *d = &w->shard;
    char name[FLOE_INDEX_NAME_SIZE];
    d->facts.id = floe_random(w->io->env);
    if (!w->write_queue) {
        FLOE_TRY(floe_scratch_open(&d->scratch_fd, err));
        d->file = floe_sink_for_descriptor(d->scratch_fd);
        return FLOE_OK;
    }
    FLOE_TRY(floe_write_queue_create(w->write_queue, floe_index_name(d->facts.id, name), &d->upload, err));
    floe_upload_mark_suffix(d->upload);
    d->file = floe_upload_sink(d->upload);
    return FLOE_OK;
}

static floe_status begin_shard(floe_run_writer *w, floe_view first, floe_error *err) {
    draft *d = &w->shard;
    floe_reftable_writer_options options = {.size = sizeof options,
                                            .block_size = w->io->limits.block_bytes,
                                            .restart_interval = RESTART_INTERVAL,
                                            .unaligned = true,
                                            .no_object_index = true};
    floe_buf_clear(&w->checksums);
    floe_hasher_reset(w->trailer);
    add_to_pages(w, floe_view_of("PFA1"));
    FLOE_TRY(floe_buf_set(&w->first, first, err));
    FLOE_TRY(open_file(w, err));
    FLOE_TRY(floe_puffin_writer_new((floe_sink){write_file, w}, &d->puffin, err));
    FLOE_TRY(floe_puffin_writer_begin(d->puffin, &d->blob, err));
    return floe_reftable_writer_new((floe_sink){write_table, w}, &options, &d->table, err);
}

static floe_status write_ending(floe_run_writer *w, floe_error *err) {
    draft *d = &w->shard;
    floe_puffin_blob table = {.size = sizeof table, .snapshot_id = -1, .sequence_number = -1}, sums = table,
                     templates = table;
    templates.type = FLOE_TEMPLATES_TYPE;
    table.type = FLOE_SHARD_TABLE_TYPE;
    sums.type = "floeberg-page-checksums-v1";
    FLOE_TRY(floe_reftable_writer_finish(d->table, err));
    end_page(w);
    d->facts.index_offset = FLOE_SHARD_TABLE_START + floe_reftable_writer_refs_end(d->table);
    d->facts.table_end = FLOE_SHARD_TABLE_START + floe_reftable_writer_length(d->table);
    FLOE_TRY(floe_buf_status(&w->checksums, err));
    FLOE_TRY(floe_puffin_writer_end(d->puffin, &table, err));
    FLOE_TRY(floe_puffin_writer_add(d->puffin, &sums, floe_buf_view(&w->checksums), err));
    if (d->templates.blob.len)
        FLOE_TRY(floe_puffin_writer_add(d->puffin, &templates, floe_buf_view(&d->templates.blob), err));
    FLOE_TRY(floe_puffin_writer_finish(d->puffin, NULL, 0, 0, err));
    d->facts.file_size = d->file_bytes;
    d->facts.trailer_hash = floe_hasher_digest(w->trailer);
    d->facts.first = floe_buf_view(&w->first);
    d->facts.last = floe_buf_view(&w->last);
    return FLOE_OK;
}

floe_status floe_run_writer_cut(floe_run_writer *w, floe_error *err) {
    draft *d = &w->shard;
    if (!d->table) return FLOE_OK;
    FLOE_TRY(write_ending(w, err));
    FLOE_TRY(floe_run_append(w->run, floe_shard_new(w->io, &d->facts), err));
    floe_shard *shard = w->run->shards[w->run->count - 1];
    floe_status s = w->write_queue ? floe_write_queue_finish(w->write_queue, d->upload, err)
                                   : floe_shard_open_temporary(shard, d->scratch_fd, err);
    d->upload = NULL;
    d->scratch_fd = -1;
    drop_draft(d);
    return s;
}

floe_status floe_run_writer_add(floe_run_writer *w, floe_view path, const floe_entry *file, floe_error *err) {
    draft *d = &w->shard;
    uint8_t value[FLOE_VALUE_MAX];
    floe_reftable_ref ref = {.name = path, .type = file ? FLOE_REFTABLE_SYMBOLIC : FLOE_REFTABLE_DELETION};
    if (file) FLOE_TRY(floe_templates_encode(&d->templates, file, value, &ref.value, err));
    if (!d->table) FLOE_TRY(begin_shard(w, path, err));
    FLOE_TRY(floe_reftable_writer_add_ref(d->table, &ref, err));
    FLOE_TRY(floe_buf_set(&w->last, path, err));
    d->facts.records++;
    d->facts.tombstones += !file;
    bool full = floe_reftable_writer_length(d->table) >= w->io->limits.shard_bytes;
    return full ? floe_run_writer_cut(w, err) : FLOE_OK;
}
