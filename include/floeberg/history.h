/* A store's past: tags, branches, differences and restoring.
 *
 * A REF is a version's number, the name of a tag or a branch, or an ISO 8601 time, which stands for the head
 * of "main" at that time. NULL is the store's own version. Each call looks REFs up in the newest metadata:
 * one that is unknown is FLOE_NOT_FOUND, and one that gc has taken is FLOE_EXPIRED. Any status but FLOE_OK
 * from a visitor ends the call. */
#ifndef FLOEBERG_HISTORY_H
#define FLOEBERG_HISTORY_H

#include <floeberg/expression.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Tags and branches ----
 *
 * Both keep their version from gc. Changing one makes no version, and leaves the store where it is, unless
 * its own branch is fast-forwarded. */

#define FLOE_MAX_REF_NAME 255 /* bytes */

typedef enum { FLOE_REF_TAG, FLOE_REF_BRANCH } floe_ref_kind;

typedef struct {
    const char *name;
    uint64_t version;
    int64_t snapshot_id; /* -1 for "main" at version 0 */
    int64_t time_us;     /* of the version */
} floe_ref_entry;

/* Visits the tags, or the branches, in byte order of their names. */
FLOE_API floe_status floe_store_refs(floe_store *store, floe_ref_kind kind,
                                     floe_status (*visit)(void *context, const floe_ref_entry *ref,
                                                          floe_error *err),
                                     void *context, floe_error *err);

/* A flag of the next three calls: check everything, and change nothing. Each sets `*version`, unless that is
 * NULL, to the version that it names, or named. */
enum { FLOE_REF_DRY_RUN = 1 };

/* FLOE_EXISTS if a tag or a branch has the name. FLOE_INVALID for version 0, and for a name that reads as a
 * version or a time. */
FLOE_API floe_status floe_store_create_ref(floe_store *store, floe_ref_kind kind, const char *name,
                                           const char *ref, unsigned flags, uint64_t *version,
                                           floe_error *err);
/* gc counts the version's age from now. "main" and the store's own branch are FLOE_INVALID. */
FLOE_API floe_status floe_store_delete_ref(floe_store *store, floe_ref_kind kind, const char *name,
                                           unsigned flags, uint64_t *version, floe_error *err);
/* Moves a branch to `ref`. FLOE_CONFLICT unless that descends from the branch's head, so no commit is lost.
 */
FLOE_API floe_status floe_store_fast_forward(floe_store *store, const char *branch, const char *ref,
                                             unsigned flags, uint64_t *version, floe_error *err);

/* ---- Changes ---- */

/* A key of one file's attributes. The values are JSON, and "null" where the file lacks the key. */
typedef struct {
    const char *key, *before, *after;
    bool compared; /* false only with FLOE_DIFF_SPARE_HEAVY: then the two values may be the same */
} floe_attribute_change;

/* What happened at one path. Only the library makes one, so it may grow at its end. */
typedef struct {
    /* A file that has moved away counts only where it came to. There it is FLOE_CHANGE_ADDED, or
     * FLOE_CHANGE_REPLACED if it took the place of a file that is gone. */
    floe_change_kind kind;
    const char *path;
    const char *from; /* for a move, the path that the file had; else NULL */
    /* True for a new file and a removed one. Otherwise, whether its bytes differ, or it became or ceased to
     * be a symbolic link. */
    bool content_changed;
    /* With FLOE_DIFF_ATTRIBUTES, for a file that both versions have: the keys that differ, in byte order. */
    const floe_attribute_change *attributes;
    size_t attribute_count;
} floe_diff_entry;

typedef floe_status (*floe_diff_visitor)(void *context, const floe_diff_entry *change, floe_error *err);

enum {
    FLOE_DIFF_NO_MOVES = 1,   /* a move is a change at each of its two paths */
    FLOE_DIFF_ATTRIBUTES = 2, /* tell which keys differ, and their values */
    /* The same, but a value of over 256 bytes is only its start and "...", and so no JSON. */
    FLOE_DIFF_SHORT_VALUES = 4,
    /* The same again, and a heavy column (see columns.h) is fetched only for a file in which nothing else
     * differs. A value that was not fetched is NULL. */
    FLOE_DIFF_SPARE_HEAVY = 8
};

typedef struct {
    size_t size;
    uint64_t from_version, to_version;
    uint64_t added, removed, moved, changed; /* each change counts in one of these */
    uint64_t content_changed;                /* of the changed files */
    uint64_t attributes_changed;             /* of the moved and changed ones, with FLOE_DIFF_ATTRIBUTES */
} floe_diff_summary;
#define FLOE_DIFF_SUMMARY_INIT FLOE_SIZED(floe_diff_summary)

typedef struct {
    const char *key;
    uint64_t changed, not_compared; /* files */
} floe_key_count;

typedef floe_status (*floe_key_count_visitor)(void *context, const floe_key_count *count, floe_error *err);

typedef struct {
    size_t size;
    uint64_t flags;
    floe_diff_summary *summary; /* if not NULL, gets the counts */
    /* With FLOE_DIFF_ATTRIBUTES, told of each key that was in a change: after all changes, in byte order, and
     * with the same context. */
    floe_key_count_visitor visit_key;
    /* Only the changes in which a file matches, as it was or as it is. Its names must be known in one of the
     * two versions. */
    const floe_expression *expression;
} floe_diff_options;
#define FLOE_DIFF_OPTIONS_INIT FLOE_SIZED(floe_diff_options)

/* Visits, in byte order and once each, the paths whose file differs in content, time, mode or attributes. A
 * moved file has the same content, and may differ in the rest. It reads no content, and of the index only the
 * parts that the two versions do not share. `options` and `visit` may be NULL. */
FLOE_API floe_status floe_store_changes(floe_store *store, const char *from, const char *to,
                                        const floe_diff_options *options, floe_diff_visitor visit,
                                        void *context, floe_error *err);

typedef floe_status (*floe_change_visitor)(void *context, floe_change_kind kind, const char *path,
                                           floe_error *err);

/* The short form of floe_store_changes with FLOE_DIFF_NO_MOVES. */
FLOE_API floe_status floe_store_diff(floe_store *store, const char *from, const char *to,
                                     floe_change_visitor visit, void *context, floe_error *err);

/* floe_store_log, for the versions that changed the file or folder at `path`. The counts are of those files.
 * The oldest version that remains counts as adding what it holds. So does one that moved files there, and the
 * log goes on under their older names. */
FLOE_API floe_status floe_store_log_path(floe_store *store, const char *path, floe_log_visitor visit,
                                         void *context, floe_error *err);

/* Commits, on top of the newest version, the files and folders in `paths` as they were at `ref`, by copying
 * those that differ. A path that `ref` lacks is FLOE_NOT_FOUND. If `paths` is NULL it restores everything,
 * copies nothing, and works whatever another engine has done to the head. Otherwise it is as floe_txn_commit.
 */
FLOE_API floe_status floe_store_restore(floe_store *store, const char *ref, const char *const *paths,
                                        size_t count, const floe_txn_options *options,
                                        floe_commit_result *out, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
