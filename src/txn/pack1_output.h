/* Writes one pack of format 1, until purge and repair write format 2. */
#ifndef FLOE_TXN_PACK1_OUTPUT_H
#define FLOE_TXN_PACK1_OUTPUT_H

#include "iceberg/change.h"
#include "pack/format1/pack1.h"
#include "txn/fence.h"

typedef floe_new_object floe_new_pack;
#define floe_new_pack_free floe_new_object_free
#define floe_new_pack_check floe_new_object_check

static inline floe_status floe_new_pack_make(uint64_t id, const floe_pack1_summary *summary,
                                             floe_new_pack **out, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_buf metrics = {0};
    floe_metrics_add_split(&metrics, summary->split_offset);
    for (size_t i = 0; i < FLOE_TABLE_FIELDS; i++)
        floe_metrics_add_column(
            &metrics, (floe_column_metrics){i + 1, summary->column_sizes[i], summary->null_counts[i],
                                            summary->lower_bounds[i], summary->upper_bounds[i]});
    floe_new_file file = {floe_pack_name(id, true, name), summary->rows, summary->file_size,
                          floe_buf_view(&metrics)};
    floe_status s = floe_new_object_make(id, &file, out, err);
    floe_buf_release(&metrics);
    return s;
}

typedef struct {
    uint64_t id;
    floe_upload *upload;
    floe_pack1_writer *writer;
} floe_open_pack;

static inline floe_status floe_open_pack_start(floe_open_pack *pack, floe_write_queue *write_queue,
                                               const floe_env *env, floe_pack_options options,
                                               floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    pack->id = floe_random(env);
    FLOE_TRY(floe_write_queue_create(write_queue, floe_pack_name(pack->id, true, name), &pack->upload, err));
    return floe_pack1_writer_new(pack->upload, &options, &pack->writer, err);
}

static inline void floe_open_pack_drop(floe_open_pack *pack) {
    floe_pack1_writer_free(pack->writer);
    floe_upload_free(pack->upload);
    *pack = (floe_open_pack){0};
}

static inline floe_status floe_open_pack_send(floe_open_pack *pack, floe_write_queue *write_queue,
                                              floe_error *err) {
    floe_upload *upload = pack->upload;
    pack->upload = NULL;
    floe_open_pack_drop(pack);
    return floe_write_queue_finish(write_queue, upload, err);
}

#endif
