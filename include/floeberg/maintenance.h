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

/* Stores the content that it moves as it is, also what would compress well. */
enum { FLOE_COMPACT_NO_COMPRESSION = 2 };

typedef struct {
    size_t size;
    uint64_t flags;
    const char *message;
} floe_compact_options;
#define FLOE_COMPACT_OPTIONS_INIT FLOE_SIZED(floe_compact_options)

typedef struct {
    size_t size;
    uint64_t version;                     /* the new one, or 0 if there was nothing to do, or for a dry run */
    uint64_t packs_replaced, files_moved; /* the packs whose content moved, and the files that had it */
    uint64_t bytes_written;
    uint64_t bytes_freed; /* by how much the version's objects shrink. Older versions hold them until gc */
    uint64_t listings_replaced;
} floe_compact_result;
#define FLOE_COMPACT_RESULT_INIT FLOE_SIZED(floe_compact_result)

/* Rewrites the branch's small packs and listings, and those with deleted files, and merges its index and its
 * manifests, in one commit that changes no file. `out` may be NULL. */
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
    uint64_t bases_kept; /* versions that were due, and stay because a merge of two refs needs them */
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

/* ---- Upgrading ---- */

/* Stores all content as it is, also what would compress well. */
enum { FLOE_UPGRADE_NO_COMPRESSION = 2 };

typedef struct {
    size_t size;
    uint64_t flags;
} floe_upgrade_options;
#define FLOE_UPGRADE_OPTIONS_INIT FLOE_SIZED(floe_upgrade_options)

typedef struct {
    size_t size;
    uint64_t format_before, format; /* equal if there is nothing to do */
    uint64_t moved;                 /* 1 if the store had been moved or copied */
    uint64_t versions_rewritten;
    uint64_t packs_converted, bytes_before; /* the old packs */
    /* The rest is 0 in a dry run, which reads no pack. */
    uint64_t packs_resumed; /* of those converted: the ones that an earlier run had finished */
    uint64_t bytes_after;   /* the packs and listings that take their place */
    uint64_t bytes_written;
} floe_upgrade_result;
#define FLOE_UPGRADE_RESULT_INIT FLOE_SIZED(floe_upgrade_result)

/* Converts every version of a store to the newest format, in one commit that makes no version. Earlier
 * releases cannot open it afterwards. The old packs stay until the next gc. A store that was moved is
 * relocated too, and must then be opened again. Damage is FLOE_CORRUPT, and changes nothing: floe_repair
 * takes such a store. `out` may be NULL. */
FLOE_API floe_status floe_store_upgrade(floe_store *store, const floe_upgrade_options *options,
                                        floe_upgrade_result *out, floe_error *err);

/* ---- Repairing ---- */

/* Later releases may add kinds. */
typedef enum {
    FLOE_FINDING_DAMAGED,          /* an object is missing or damaged */
    FLOE_FINDING_HISTORY,          /* something about versions, tags or branches is lost or was guessed */
    FLOE_FINDING_LOST,             /* a file of the branch's head is lost */
    FLOE_FINDING_LOST_ELSEWHERE,   /* a file that only other versions had is lost */
    FLOE_FINDING_LABELS,           /* a file of the head has lost its labels, and may now have older ones */
    FLOE_FINDING_LABELS_ELSEWHERE, /* the same for a file that only other versions have */
    FLOE_FINDING_UNSURE            /* a file of the head may have been deleted, replaced or never committed */
} floe_finding_kind;

/* Such as "lost_elsewhere": the name that the command and Python give it. */
FLOE_API const char *floe_finding_kind_name(floe_finding_kind kind);

/* `name` is the object's name for FLOE_FINDING_DAMAGED, and else the file's path. It is NULL for history, and
 * where the names of lost files are lost too. Both strings are lent for the call. */
typedef void (*floe_finding_visitor)(void *context, floe_finding_kind kind, const char *name,
                                     const char *message);

typedef struct {
    size_t size;
    uint64_t flags;
    /* For a new version that records the repair. Default: none is made unless the head's files changed */
    const char *message;
    floe_finding_visitor found; /* called on the caller's thread, once the findings are certain */
    void *context;
} floe_repair_options;
#define FLOE_REPAIR_OPTIONS_INIT FLOE_SIZED(floe_repair_options)

typedef struct {
    size_t size;
    uint64_t repaired; /* 1, or 0 if the store is healthy */
    uint64_t version;  /* the branch's head afterwards */
    uint64_t objects_damaged, versions_mended, versions_lost;
    uint64_t files_lost, labels_lost, files_unsure; /* of the branch's head */
    uint64_t files_lost_elsewhere;
    floe_io_stats traffic; /* set after a failure too */
} floe_repair_result;
#define FLOE_REPAIR_RESULT_INIT FLOE_SIZED(floe_repair_result)

/* Checks every byte of every version, and makes a damaged store usable from what survives. It removes
 * nothing, and replaces no object but the hint. A loss is no failure: `found` tells of it. A damaged store
 * of format 1 is upgraded too.
 *
 * It takes what floe_store_open takes, since a damaged store may not open. `at` is the branch that the counts
 * are of. Open the store again afterwards. FLOE_NOT_FOUND if there is no trace of a store. `out` may be NULL.
 */
FLOE_API floe_status floe_repair(const char *url, const floe_store_options *store_options,
                                 const floe_repair_options *options, floe_repair_result *out,
                                 floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
