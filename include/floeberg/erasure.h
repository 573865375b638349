/* Erasing files from all of a store's history, and proving that they are gone. docs/erasure.md says what the
 * proof covers. */
#ifndef FLOEBERG_ERASURE_H
#define FLOEBERG_ERASURE_H

#include <floeberg/maintenance.h>
#include <floeberg/view.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Told of an object that holds a file or its name, or with a NULL `path` of one that cannot be searched
 * or holds bytes without a name. */
typedef void (*floe_trace_visitor)(void *context, const char *path, const char *message);

/* ---- Purging ---- */

/* Flags beside FLOE_MAINTENANCE_DRY_RUN. */
enum {
    FLOE_PURGE_RECURSIVE = 2,     /* a path may be a folder */
    FLOE_PURGE_IGNORE_MISSING = 4 /* let paths and conditions pass that match nothing */
};

/* What becomes of copies: other files that have, in some version, the bytes of one that is erased. Empty
 * files and symbolic links are nobody's copies. But any file that lives on under another name is one. */
enum {
    FLOE_COPIES_REFUSE, /* a copy stops the purge, with FLOE_EXISTS */
    FLOE_COPIES_ERASE,  /* erase those bytes there too, and the name unless it has also held other bytes */
    FLOE_COPIES_KEEP
};

/* What becomes of a changed path: one that has met the expression, but whose file no longer does. That is the
 * file in the head of the store's branch, or if there is none, the last that had the path, as it is after any
 * moves. */
enum {
    /* Spares it, with a warning. But FLOE_EXISTS if a file matched until other bytes took its path. */
    FLOE_CHANGED_AUTO,
    FLOE_CHANGED_ERASE,
    FLOE_CHANGED_KEEP
};

/* Give at least one of paths, conditions and an expression. */
typedef struct {
    size_t size;
    uint64_t flags;
    /* A list that is empty but not NULL is refused. */
    const char *const *paths;
    size_t path_count;
    /* Takes only the paths that have met all of these in some version, but takes them in every version. */
    const floe_condition *where;
    size_t where_count;
    void (*erased)(void *context, const char *path); /* told of each at the end, in byte order */
    floe_trace_visitor survived;
    void *context;
    uint64_t copies; /* FLOE_COPIES_REFUSE, FLOE_COPIES_ERASE or FLOE_COPIES_KEEP */
    /* Told of each copy at the end, in byte order, also if they have stopped the purge. */
    void (*copy_found)(void *context, const char *path, const char *original);
    /* As `where`, but for changed paths. A name that no file of any version has is FLOE_INVALID. */
    const floe_expression *expression;
    uint64_t changed; /* FLOE_CHANGED_AUTO, FLOE_CHANGED_ERASE or FLOE_CHANGED_KEEP */
} floe_purge_options;
#define FLOE_PURGE_OPTIONS_INIT FLOE_SIZED(floe_purge_options)

/* A dry run estimates `bytes_written`, and leaves the four fields after it 0. */
typedef struct {
    size_t size;
    uint64_t files;         /* paths */
    uint64_t copies, bytes; /* the contents that leave the packs, old ones included */
    uint64_t packs_rewritten, packs_dropped;
    uint64_t bytes_written;
    uint64_t versions_rewritten;
    uint64_t objects_removed, uploads_aborted, old_versions_removed;
    uint64_t copies_found; /* paths, erased or kept as the options say */
    /* Given paths that no version had. Their bytes are unknown, so no copy of them was looked for. */
    uint64_t paths_missing;
    uint64_t resumed; /* 1 if an earlier call had taken files out of the versions, and was cut short */
    uint64_t listings_rewritten;
    uint64_t nameless_bytes; /* that left the packs too, since no row referred to them */
} floe_purge_result;
#define FLOE_PURGE_RESULT_INIT FLOE_SIZED(floe_purge_result)

/* Removes the files' bytes and names from every version, branch and tag, which keep their numbers and all
 * else. A moved file goes with its earlier names. It also removes all bytes that no row names and every
 * object that no version reaches, and transactions that are adding files meanwhile fail with FLOE_CONFLICT.
 * FLOE_NOT_FOUND, before any change, if one of the paths or the conditions match nothing. FLOE_EXISTS if a
 * copy stops it or a trace survives. After a kill or any other failure, call it again with the same paths and
 * conditions. `out` may be NULL. */
FLOE_API floe_status floe_store_purge(floe_store *store, const floe_purge_options *options,
                                      floe_purge_result *out, floe_error *err);

/* ---- The proof ---- */

typedef struct {
    size_t size;
    const char *const *paths; /* at least one. Each counts both as a file and as a folder */
    size_t path_count;
    floe_trace_visitor found;
    void *context;
} floe_absence_options;
#define FLOE_ABSENCE_OPTIONS_INIT FLOE_SIZED(floe_absence_options)

/* Searches the storage itself, whichever version the store is on: every listing, pack, index file and
 * manifest, committed or not, and their old versions in a bucket. FLOE_EXISTS if a path is found, if one of
 * them cannot be searched, or while a partial upload or bytes without a name exist. It drops hot copies of
 * objects that are gone. `done`, if not NULL, counts the objects and their sizes. It goes by names, and does
 * not look for the bytes under others.
 */
FLOE_API floe_status floe_store_verify_absent(floe_store *store, const floe_absence_options *options,
                                              floe_progress *done, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
