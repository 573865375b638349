/* Writes one pack or one listing into a write queue. */
#ifndef FLOE_TXN_OUTPUT_H
#define FLOE_TXN_OUTPUT_H

#include "io/write_queue.h"
#include "pack/listing_writer.h"
#include "pack/writer.h"

/* A finished pack or listing that no version has yet. */
typedef struct {
    uint64_t id;
    floe_new_file file; /* its name and metrics lie in this struct */
    int64_t stored_us;  /* its time on the storage, once the fence has asked; -1 if it is missing */

    /* For a transaction, which wrote it or adopted it from another process. */
    bool shared;  /* another process knows of it and may commit it, so only gc may remove it */
    bool indexed; /* its rows are all live, and are listed in the commit plan's run, not in the journal */
    /* If not 0, this many listings from this one on were adopted together. Should the commit have no use for
     * any of them, its summary lists this one as superseded, which is how floeberg knows to refuse them
     * later. */
    size_t group;
    floe_typed_columns *typed; /* that a listing was encoded for */
    bool converts;             /* its rows are the store's, encoded for other columns: see columns.c */
    uint64_t live_rows;        /* that lie in a listing, or refer to a pack. Set by the commit */
    uint8_t *live;             /* a bit for each row of a listing that is not indexed */

    char text[];
} floe_new_object;

/* Copies the name and the metrics. */
floe_status floe_new_object_make(uint64_t id, const floe_new_file *file, floe_new_object **out,
                                 floe_error *err);
void floe_new_object_free(floe_new_object *object);

/* Each starts as {0}. Between `start` and `finish` the caller fills `writer`. `finish` finishes the writer,
 * hands the upload to the write queue and leaves the output {0}. `drop` does no harm after that, and must
 * follow any failure. The caller frees `*out`, which is NULL after a failure. */

typedef struct {
    uint64_t id;
    floe_upload *upload;
    floe_pack_writer *writer;
} floe_pack_output;

floe_status floe_pack_output_start(floe_pack_output *pack, floe_write_queue *write_queue, uint64_t id,
                                   const floe_pack_options *options, floe_error *err);
floe_status floe_pack_output_finish(floe_pack_output *pack, floe_write_queue *write_queue,
                                    floe_new_object **out, floe_error *err);
void floe_pack_output_drop(floe_pack_output *pack);

typedef struct {
    floe_task encoding; /* first, so that the task finds the rest */
    uint64_t id;
    floe_listing_writer *writer;
    floe_listing_origin origin;
    const floe_typed_columns *typed; /* the writer's */
    bool converts;
    floe_upload *upload;
    floe_new_file file;
} floe_listing_output;

floe_status floe_listing_output_start(floe_listing_output *listing, uint64_t id,
                                      const floe_listing_limits *limits, floe_error *err);
floe_status floe_listing_output_finish(floe_listing_output *listing, floe_write_queue *write_queue,
                                       const floe_listing_origin *origin, floe_new_object **out,
                                       floe_error *err);
/* `finish` in two steps. Between them the caller has a pool run `encoding`. */
floe_status floe_listing_output_close(floe_listing_output *listing, floe_write_queue *write_queue,
                                      const floe_listing_origin *origin, floe_error *err);
floe_status floe_listing_output_send(floe_listing_output *listing, floe_write_queue *write_queue,
                                     floe_new_object **out, floe_error *err);
void floe_listing_output_drop(floe_listing_output *listing);

#endif
