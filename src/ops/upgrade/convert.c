/* Writes the pack and the listing that take the place of a pack of format 1. */
#include "ops/upgrade/convert.h"

#include "io/backend.h"
#include "pack/suffix.h"
#include "pack/writer.h"
#include "table/properties.h"
#include "table/resolve.h"

#include <stdlib.h>

enum {
    AT_ONCE = 16,
    /* A pack weighs its bytes, up to what its reads and its upload hold, and its rows. */
    MOST_BYTES_HELD = 96 << 20,
    ROW_BYTES = 256,
    BUDGET = 256 << 20,
    BATCH_FILES = 1 << 15,
    STREAM_ABOVE = 8 << 20
};

void floe_old_pack_release(floe_old_pack *pack) {
    floe_buf_release(&pack->pack.storage);
    floe_buf_release(&pack->listing.storage);
}

uint64_t floe_converted_listing_id(const floe_metadata *base, uint64_t pack) {
    uint8_t bytes[3 * sizeof(uint64_t)];
    floe_store_le(bytes, pack, 8);
    floe_store_le(bytes + 8, floe_property_number(base, FLOE_GC_RUNS), 8);
    floe_store_le(bytes + 16, floe_property_number(base, FLOE_PURGE_EPOCH), 8);
    return floe_hash(floe_view_at(bytes, sizeof bytes));
}

static bool descends_from(const floe_metadata *metadata, const floe_snapshot *head,
                          const floe_snapshot *snapshot) {
    while (head && head->sequence_number > snapshot->sequence_number)
        head = floe_snapshot_parent(metadata, head);
    return head == snapshot;
}

const char *floe_version_branch(const floe_metadata *metadata, const floe_snapshot *snapshot) {
    if (descends_from(metadata, floe_metadata_ref(metadata, FLOE_MAIN_BRANCH, NULL), snapshot))
        return FLOE_MAIN_BRANCH;
    for (floe_ref ref = {0}; floe_metadata_next_ref(metadata, &ref);)
        if (ref.is_branch && strcmp(ref.name, FLOE_CONTENT_TAG) &&
            descends_from(metadata, ref.snapshot, snapshot))
            return ref.name;
    return NULL;
}

/* ---- One pack ---- */

typedef struct {
    const floe_conversion *conversion;
    floe_content *content;
    floe_old_pack *old;
    floe_listing_group *rows; /* of the old pack, once they are needed */
    floe_pack_writer *writer;
    floe_entry *batch;
    floe_buf paths;
} job;

static floe_status keep(floe_converted *to, const char *name, const floe_new_file *file, floe_error *err) {
    size_t length = strlen(name) + 1;
    FLOE_TRY(floe_buf_set(&to->storage, floe_view_at(name, length), err));
    floe_buf_view_append(&to->storage, file->metrics);
    FLOE_TRY(floe_buf_status(&to->storage, err));
    to->file = (floe_new_file){(const char *)to->storage.data, file->rows, file->file_size,
                               floe_view_from(floe_buf_view(&to->storage), length)};
    return FLOE_OK;
}

static floe_status load_rows(job *j, floe_error *err) {
    floe_backend *backend = j->conversion->backend;
    floe_listing_footer *footer;
    if (j->rows) return FLOE_OK;
    FLOE_TRY(floe_listing_footer_load(backend, j->old->id, j->old->rows, j->old->size, &footer, err));
    floe_status s = footer->format_1 ? floe_listing_groups_load(backend, footer, &(size_t){0}, 1,
                                                                FLOE_WITH_ALL, &j->rows, err)
                                     : floe_fail(err, FLOE_CORRUPT, "it is not a pack of format 1");
    floe_listing_footer_free(footer);
    return s;
}

static floe_status find_listing(job *j, const char *name, floe_error *err) {
    floe_listing_footer *footer;
    FLOE_TRY(
        floe_listing_footer_load(j->conversion->backend, j->old->listing_id, j->old->rows, 0, &footer, err));
    floe_status s = keep(&j->old->listing, name, &footer->file, err);
    floe_listing_footer_free(footer);
    return s;
}

static floe_status write_listing(job *j, const char *name, floe_upload *upload, floe_error *err) {
    const floe_metadata *base = j->conversion->base;
    const floe_old_pack *old = j->old;
    const floe_snapshot *added = floe_metadata_snapshot_at(base, old->sequence_number);
    floe_listing_origin origin = {.branch = added ? floe_version_branch(base, added) : NULL,
                                  .after = old->sequence_number > 0 ? (uint64_t)old->sequence_number - 1 : 0,
                                  .written_us = added ? floe_snapshot_time_us(added) : 0,
                                  .part = old->first_row_id > 0 ? (uint64_t)old->first_row_id : 0};
    floe_listing_writer *writer;
    floe_new_file file;
    FLOE_TRY(floe_listing_writer_new(&j->conversion->tuning->listing, &writer, err));
    floe_status s = FLOE_OK;
    for (uint32_t i = 0; !s && i < j->rows->end; i++) {
        floe_row row;
        floe_listing_group_row(j->rows, i, &row);
        s = floe_listing_writer_add(writer, &row, err);
    }
    if (!s) s = floe_listing_writer_finish(writer, &origin, upload, &file, err);
    if (!s) s = keep(&j->old->listing, name, &file, err);
    floe_listing_writer_free(writer);
    return s;
}

static floe_status find_pack(job *j, const char *name, floe_error *err) {
    const floe_old_pack *old = j->old;
    floe_pack_suffix *suffix;
    floe_buf storage = {0};
    floe_new_file file;
    FLOE_TRY(floe_pack_suffix_load(
        j->conversion->backend, (floe_pack_wanted){old->id, false, old->rows, old->size}, 0, &suffix, err));
    const floe_pack_facts *facts = floe_pack_suffix_facts(suffix);
    floe_status s = facts->items == old->rows && facts->weight == old->size
                        ? floe_pack_suffix_describe(suffix, &storage, &file, err)
                        : floe_fail(err, FLOE_CORRUPT, "%s was made of another pack", name);
    if (!s) s = keep(&j->old->pack, name, &file, err);
    floe_buf_release(&storage);
    floe_pack_suffix_free(suffix);
    return s;
}

static floe_status add_whole(void *context, size_t index, floe_view bytes, floe_error *err) {
    const job *j = context;
    return floe_pack_writer_add(j->writer, bytes, j->batch[index].checksum, err);
}

static floe_status add_piece(void *writer, floe_view piece, floe_error *err) {
    return floe_pack_writer_write(writer, piece, err);
}

static floe_status add_long(const job *j, const floe_entry *file, floe_error *err) {
    FLOE_TRY(floe_pack_writer_begin(j->writer, file->size, err));
    FLOE_TRY(floe_content_copy(j->content, file, file->size, (floe_sink){add_piece, j->writer}, err));
    FLOE_TRY(floe_pack_writer_end(j->writer, err));
    if (floe_pack_writer_item(j->writer, file->item).checksum == file->checksum) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "%s is damaged: its content does not match its checksum",
                     floe_quote(file->path));
}

/* Adds the files from `*next` on: many short ones, or one that is long. */
static floe_status add_batch(job *j, uint32_t *next, floe_error *err) {
    size_t count = 0;
    floe_buf_clear(&j->paths);
    for (bool is_long = false; *next < j->rows->end && count < BATCH_FILES && !is_long; ++*next) {
        floe_row row;
        floe_listing_group_row(j->rows, *next, &row);
        is_long = row.size > STREAM_ABOVE;
        if (is_long && count) break;
        j->batch[count++] = floe_entry_of_row(&row, j->old->id, *next);
        floe_buf_view_append(&j->paths, row.path);
        floe_buf_byte(&j->paths, 0);
    }
    FLOE_TRY(floe_buf_status(&j->paths, err));
    const char *path = (const char *)j->paths.data;
    for (size_t i = 0; i < count; path += strlen(path) + 1) j->batch[i++].path = path;
    return j->batch->size > STREAM_ABOVE
               ? add_long(j, j->batch, err)
               : floe_content_read(j->content, j->batch, count, NULL, add_whole, j, err);
}

static floe_status write_pack(job *j, const char *name, floe_upload *upload, floe_error *err) {
    floe_pack_options options = j->conversion->tuning->pack;
    floe_new_file file;
    options.no_compression = j->conversion->no_compression;
    options.weight = j->old->size;
    if (j->rows->end > 1) options.divide_above = 0; /* it stays one pack, whatever a test has set */
    j->batch = calloc((size_t)floe_min(j->rows->end, BATCH_FILES), sizeof *j->batch);
    floe_status s =
        j->batch ? floe_pack_writer_new(upload, j->old->id, &options, &j->writer, err) : floe_no_memory(err);
    for (uint32_t next = 0; !s && next < j->rows->end;) s = add_batch(j, &next, err);
    if (!s) s = floe_pack_writer_finish(j->writer, &file, err);
    if (!s) s = keep(&j->old->pack, name, &file, err);
    floe_pack_writer_free(j->writer);
    j->writer = NULL;
    floe_buf_release(&j->paths);
    free(j->batch);
    return s;
}

typedef struct {
    floe_status (*find)(job *j, const char *name, floe_error *err);
    floe_status (*write)(job *j, const char *name, floe_upload *upload, floe_error *err);
} kind;

/* Takes the object that is there, or else writes it. One that is damaged is replaced. */
static floe_status provide(job *j, kind how, const char *name, floe_converted *out, floe_error *err) {
    const floe_conversion *c = j->conversion;
    floe_upload *upload;
    if (out->file.name) return FLOE_OK;
    floe_status s = how.find(j, name, err);
    if (!floe_is_damage(s) && s != FLOE_UNSUPPORTED) return s;
    unsigned flags = s == FLOE_NOT_FOUND && !c->single_writer ? FLOE_IF_ABSENT : 0;
    FLOE_TRY(load_rows(j, err));
    FLOE_TRY(c->dry_run ? floe_upload_to_nowhere(&upload, err)
                        : floe_backend_create(c->backend, name, flags, &upload, err));
    s = how.write(j, name, upload, err);
    if (!s) s = floe_upload_finish(upload, err);
    floe_upload_free(upload);
    out->written = !s;
    if (s) out->file.name = NULL;
    /* Another run's bytes may differ from these, if it has another zstd. */
    if (s == FLOE_EXISTS) return how.find(j, name, err);
    return s == FLOE_UNKNOWN_OUTCOME ? floe_wrap(err, FLOE_IO, "nothing was committed") : s;
}

static floe_status convert(void *context, void *slot, floe_error *err) {
    job j = *(const job *)context;
    char name[FLOE_PACK_NAME_SIZE];
    floe_old_pack *old = j.old = *(floe_old_pack **)slot;
    floe_status s =
        provide(&j, (kind){find_pack, write_pack}, floe_pack_name(old->id, false, name), &old->pack, err);
    if (!s)
        s = provide(&j, (kind){find_listing, write_listing}, floe_listing_name(old->listing_id, name),
                    &old->listing, err);
    floe_listing_group_free(j.rows);
    if (!floe_is_damage(s)) return s;
    return floe_wrap(err, FLOE_CORRUPT, "cannot convert %s", floe_pack_name(old->id, true, name));
}

static floe_status report(void *context, void *slot, floe_status worked, floe_error *err) {
    const floe_conversion *c = ((const job *)context)->conversion;
    return worked || !c->converted ? worked : c->converted(c->context, *(floe_old_pack **)slot, err);
}

floe_status floe_old_packs_convert(const floe_conversion *conversion, floe_old_pack *const *packs,
                                   size_t count, floe_error *err) {
    const floe_tuning *tuning = conversion->tuning;
    job common = {.conversion = conversion};
    floe_pipeline_options options = {AT_ONCE, sizeof(floe_old_pack *), BUDGET, &common, convert,
                                     report,  .owns_pool = true};
    floe_pipeline *pipeline = NULL;
    floe_pool *pool;
    floe_status s = floe_content_new(&(floe_content_options){conversion->backend, .env = &tuning->env,
                                                             .plan.size = sizeof(floe_plan_options)},
                                     &common.content, err);
    if (!s) s = floe_pool_new(tuning->no_threads ? 0 : AT_ONCE, &tuning->env, &pool, err);
    if (!s) s = floe_pipeline_new(pool, &options, &pipeline, err);
    for (size_t i = 0; !s && i < count; i++) {
        floe_old_pack *old = packs[i];
        uint64_t listing_id = floe_converted_listing_id(conversion->base, old->id);
        if (listing_id != old->listing_id) old->listing = (floe_converted){.storage = old->listing.storage};
        old->listing_id = listing_id;
        if (old->pack.file.name && old->listing.file.name) continue;
        *(floe_old_pack **)floe_pipeline_slot(pipeline) = old;
        s = floe_pipeline_submit(
            pipeline,
            floe_min(old->size, MOST_BYTES_HELD) + floe_min(old->rows, FLOE_PACK_MAX_ITEMS) * ROW_BYTES, err);
    }
    if (!s) s = floe_pipeline_drain(pipeline, err);
    floe_pipeline_free(pipeline);
    floe_content_free(common.content);
    return s;
}

/* ---- For the commit ---- */

int floe_old_packs_order(const void *left, const void *right) {
    const floe_old_pack *a = *(floe_old_pack *const *)left, *b = *(floe_old_pack *const *)right;
    if (a->sequence_number != b->sequence_number)
        return floe_order_signed(a->sequence_number, b->sequence_number);
    return a->first_row_id != b->first_row_id ? floe_order_signed(a->first_row_id, b->first_row_id)
                                              : floe_order(a->id, b->id);
}

floe_file_fate floe_old_pack_fate(void *packs, const char *name) {
    uint64_t id;
    const floe_old_pack *old = floe_pack_id(name, true, &id) ? floe_map_get(packs, id) : NULL;
    return (floe_file_fate){.replacement = old ? &old->listing.file : NULL};
}

floe_status floe_old_pack_remap(void *packs, const char *name, const floe_bitmap *deleted, floe_bitmap *out,
                                floe_error *err) {
    (void)packs, (void)name;
    return floe_bitmap_union(out, deleted, err);
}
