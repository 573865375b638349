/* Reading and writing runs. */
#ifndef FLOE_INDEX_RUN_H
#define FLOE_INDEX_RUN_H

#include "format/reftable/iter.h"
#include "index/remote.h"
#include "util/cursor.h"

/* Takes over the caller's reference to `shard`, on failure too. A NULL shard counts as lack of memory. */
floe_status floe_run_append(floe_run *run, floe_shard *shard, floe_error *err);
void floe_run_release(floe_run *run);

/* The first shard whose last key is not below `key`, or the count. */
size_t floe_run_search(const floe_run *run, floe_view key);
uint64_t floe_run_records(const floe_run *run);

/* A run as a root lists it. Decoding appends to `run`. */
void floe_run_encode(const floe_run *run, floe_buf *out);
floe_status floe_run_decode(floe_cursor *c, floe_index_io *io, floe_run *run, floe_error *err);

/* What a stream over runs hands out. `file` is of no use in a tombstone. */
typedef struct {
    floe_reftable_entry record;
    floe_entry file;
} floe_run_record;

static inline const floe_entry *floe_run_file(const floe_reftable_entry *record) {
    return record->deleted ? NULL : &((const floe_run_record *)record)->file;
}

/* One stream over `runs`, which come newest first. It does no I/O yet, and borrows them. */
floe_status floe_runs_stream(const floe_run *runs, size_t count, floe_reftable_iter **out, floe_error *err);

typedef struct floe_run_writer floe_run_writer;

/* Appends shards to `run`. They go to `write_queue`; or, if that is NULL, to temporary files. Borrows all. */
floe_status floe_run_writer_new(floe_index_io *io, floe_write_queue *write_queue, floe_run *run,
                                floe_run_writer **out, floe_error *err);
void floe_run_writer_free(floe_run_writer *writer);
/* In ascending order. A NULL file makes a tombstone. */
floe_status floe_run_writer_add(floe_run_writer *writer, floe_view path, const floe_entry *file,
                                floe_error *err);
/* Ends the shard that is being written, if there is one. */
floe_status floe_run_writer_cut(floe_run_writer *writer, floe_error *err);

#endif
