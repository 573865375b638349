/* Keeping a store small and fast. These calls are safe beside other writers and each other, report through
 * the store's `progress`, and can be killed and run again. Each works on the newest version and moves the
 * store there; a store that was opened at a version or a tag is refused. */
#ifndef FLOEBERG_MAINTENANCE_H
#define FLOEBERG_MAINTENANCE_H

#include <floeberg/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A flag of each call: report what it would do, and change nothing. */
enum { FLOE_MAINTENANCE_DRY_RUN = 1 };

/* ---- Compaction ---- */

typedef struct {
    size_t size;
    uint64_t flags;
    const char *message;
} floe_compact_options;
#define FLOE_COMPACT_OPTIONS_INIT FLOE_SIZED(floe_compact_options)

typedef struct {
    size_t size;
    uint64_t version; /* the new one, or 0 if there was nothing to do, or for a dry run */
    uint64_t packs_replaced, files_moved;
    uint64_t bytes_written;
    uint64_t bytes_freed; /* by how much the version's packs shrink. Older versions hold them until gc */
} floe_compact_result;
#define FLOE_COMPACT_RESULT_INIT FLOE_SIZED(floe_compact_result)

/* Rewrites the branch's small packs and those with deleted rows, and merges its index and its manifests, in
 * one commit that changes no file. `out` may be NULL. */
FLOE_API floe_status floe_store_compact(floe_store *store, const floe_compact_options *options,
                                        floe_compact_result *out, floe_error *err);

/* ---- Garbage collection ---- */

typedef struct {
    size_t size;
    uint64_t flags;
    /* Versions that were superseded this long ago expire, unless a tag or a branch names them. Default: 7
     * days */
    const uint64_t *older_than_s;
    /* Objects this old that no version reaches are removed. A transaction that has been writing for longer
     * fails at its commit. Default: 1 day */
    const uint64_t *uncommitted_older_than_s;
} floe_gc_options;
#define FLOE_GC_OPTIONS_INIT FLOE_SIZED(floe_gc_options)

typedef struct {
    size_t size;
    uint64_t versions_expired, objects_removed, bytes_freed;
} floe_gc_result;
#define FLOE_GC_RESULT_INIT FLOE_SIZED(floe_gc_result)

/* Expires history and removes what only it used. Reading an expired version is FLOE_EXPIRED. `out` may be
 * NULL. */
FLOE_API floe_status floe_store_gc(floe_store *store, const floe_gc_options *options, floe_gc_result *out,
                                   floe_error *err);

/* Reads an age such as "90s", "15m", "12h", "7d" or "2w". Only "0" needs no unit. */
FLOE_API floe_status floe_age_parse(const char *text, uint64_t *seconds, floe_error *err);

/* ---- Rebuilding the index ---- */

typedef struct {
    size_t size;
    uint64_t flags;
} floe_reindex_options;
#define FLOE_REINDEX_OPTIONS_INIT FLOE_SIZED(floe_reindex_options)

typedef struct {
    size_t size;
    uint64_t versions_rebuilt;
    uint64_t versions_skipped; /* with a warning: their packs are damaged, or another engine's */
    uint64_t bytes_written;    /* in a dry run, only for the branch's head */
} floe_reindex_result;
#define FLOE_REINDEX_RESULT_INIT FLOE_SIZED(floe_reindex_result)

/* Stores a new index for the branch's head, and for every other version whose index is missing or damaged. It
 * makes no version. `out` may be NULL. */
FLOE_API floe_status floe_store_reindex(floe_store *store, const floe_reindex_options *options,
                                        floe_reindex_result *out, floe_error *err);

/* ---- Moving ---- */

typedef struct {
    size_t size;
    uint64_t flags;
} floe_relocate_options;
#define FLOE_RELOCATE_OPTIONS_INIT FLOE_SIZED(floe_relocate_options)

typedef struct {
    size_t size;
    uint64_t moved; /* 1, or 0 if the store lies where its metadata says, so that there is nothing to do */
    uint64_t versions_rewritten, bytes_written;
} floe_relocate_result;
#define FLOE_RELOCATE_RESULT_INIT FLOE_SIZED(floe_relocate_result)

/* Rewrites the absolute paths of a moved or copied store, and gives it a new UUID. It makes no version. Every
 * store that was open before, this one too, stays read-only and on its version: open it again. `out` may be
 * NULL. */
FLOE_API floe_status floe_store_relocate(floe_store *store, const floe_relocate_options *options,
                                         floe_relocate_result *out, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
