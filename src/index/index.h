/* The index: from a path to where its file lies. A stack of sorted runs, each a row of reftable shards. */
#ifndef FLOE_INDEX_INDEX_H
#define FLOE_INDEX_INDEX_H

#include "io/write_queue.h"
#include "util/buf.h"
#include "util/cache.h"
#include "util/env.h"
#include "util/map.h"

#include <floeberg/store.h>

/* Zero is each default. */
typedef struct {
    uint64_t shard_bytes;
    uint64_t merge_records; /* how many old records one commit may rewrite, however few it adds */
    uint32_t block_bytes;
} floe_index_limits;

/* What all the indexes of one store share. */
typedef struct {
    floe_backend *backend;
    const floe_env *env;
    floe_index_limits limits;
    floe_cache units; /* checked pieces of shards that are not on a local disk */
} floe_index_io;

void floe_index_io_init(floe_index_io *io, const floe_env *env, floe_index_limits limits);
void floe_index_io_release(floe_index_io *io);

typedef struct floe_shard floe_shard;

/* Shards over disjoint ranges of paths, in order. */
typedef struct {
    floe_shard **shards;
    size_t count, cap;
} floe_run;

/* Threads may share one. A missing or damaged part is FLOE_NOT_FOUND or FLOE_CORRUPT, when it is needed. */
typedef struct {
    floe_index_io *io;
    floe_run *runs; /* newest first */
    size_t run_count;
    uint64_t files, bytes; /* of the live files */
    bool rebuilt;          /* its shards are temporary files */
} floe_index;

#define FLOE_INDEX_ROOT_TYPE "floeberg-index-root-v1"

/* "_index/<16 hex digits>.puffin". */
enum { FLOE_INDEX_NAME_SIZE = 32 };
const char *floe_index_name(uint64_t id, char out[FLOE_INDEX_NAME_SIZE]);

/* Reads the root. NULL gives the empty index. */
floe_status floe_index_load(floe_index_io *io, const char *root, floe_index **out, floe_error *err);
/* The same from the root's bytes, which the caller has checked. */
floe_status floe_index_decode(floe_index_io *io, floe_view root, const char *name, floe_index **out,
                              floe_error *err);
void floe_index_free(floe_index *index);

/* Reads and checks every byte of every shard. Adds the shards and their bytes to `done`. */
floe_status floe_index_read_through(floe_index *index, floe_progress *done, floe_error *err);
/* The same for the index with this root, but for the shards whose ids are in `sound`, to which it adds. If a
 * shard fails and `damaged` is not NULL, that gets its name. */
floe_status floe_index_check(floe_index_io *io, const char *root, floe_map *sound,
                             char damaged[FLOE_INDEX_NAME_SIZE], floe_error *err);

/* ---- Reading ---- */

typedef struct {
    floe_index *index;
    struct floe_reftable_iter *stream; /* NULL after a failed init */
} floe_index_cursor;

/* Does no I/O, and borrows `index`. */
floe_status floe_index_cursor_init(floe_index_cursor *cursor, floe_index *index, floe_error *err);
void floe_index_cursor_release(floe_index_cursor *cursor);

/* Leaves `out->path` alone. Seek again before the next call of `next`. */
floe_status floe_index_find(floe_index_cursor *cursor, floe_view path, floe_entry *out, bool *found,
                            floe_error *err);
/* Moves before the first file at or after `path`. */
floe_status floe_index_seek(floe_index_cursor *cursor, floe_view path, floe_error *err);
/* Lends a file and its path until the next call. NULL marks the end of the paths that start with `within`. */
floe_status floe_index_next(floe_index_cursor *cursor, floe_view within, const floe_entry **out,
                            floe_view *path, floe_error *err);

/* Fetches what lookups of these paths will read, in two round trips. What it fetches for more than
 * FLOE_PREFETCH_PATHS may not all stay in memory. */
enum { FLOE_PREFETCH_PATHS = 1024 };
floe_status floe_index_prefetch(floe_index_cursor *cursor, const char *const *paths, size_t count,
                                floe_error *err);

/* ---- Comparing ---- */

typedef struct {
    floe_index *indexes[2];
    floe_status (*visit)(void *context, floe_view path, floe_error *err);
    void *context;
    int reading; /* after a failure: which index could not be read, or -1 */
} floe_index_delta;

/* Visits, in order, each path from `first` up to but without `end` that may differ between the indexes. */
floe_status floe_index_delta_walk(floe_index_delta *delta, floe_view first, floe_view end, floe_error *err);

/* ---- Writing ---- */

typedef struct floe_index_update floe_index_update;

/* What is known of the changes to come. */
typedef struct {
    uint64_t count; /* at most */
    /* Whether any of them lies from `first` to `last`. May be NULL if the base is empty. */
    floe_status (*touches)(void *context, floe_view first, floe_view last, bool *out, floe_error *err);
    void *context;
    bool merge_all; /* make one run of everything, whatever it costs */
} floe_index_extent;

/* Starts the index that follows `base`: the changes as a new run, merged with those runs of `base` that are
 * due. Its objects go to `write_queue`; or, if that is NULL, to temporary files. Borrows both. */
floe_status floe_index_update_new(floe_index *base, floe_index_extent extent, floe_write_queue *write_queue,
                                  floe_index_update **out, floe_error *err);
void floe_index_update_free(floe_index_update *update);

/* In ascending order of paths. `before` and `after` are the file in `base` and from now on, or NULL. */
floe_status floe_index_update_set(floe_index_update *update, floe_view path, const floe_entry *before,
                                  const floe_entry *after, floe_error *err);
/* The file at `path` in `base`, if that is the next record to be merged, which spares a lookup. Else NULL. */
const floe_entry *floe_index_update_peek(const floe_index_update *update, floe_view path);
/* The new index can be read once the write queue is durable. */
floe_status floe_index_update_finish(floe_index_update *update, floe_index **out, floe_error *err);

/* Writes the root, and gives its name. */
floe_status floe_index_save(const floe_index *index, floe_write_queue *write_queue,
                            char name[FLOE_INDEX_NAME_SIZE], floe_error *err);
/* The same for an index that is empty or was rebuilt: its shards are written too. */
floe_status floe_index_save_whole(floe_index *index, floe_write_queue *write_queue,
                                  char name[FLOE_INDEX_NAME_SIZE], floe_error *err);

#endif
