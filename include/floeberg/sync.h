/* Keeps a local folder in step with a branch of a store. docs/sync.md has the rules.
 *
 * `.floeberg/` in the folder remembers the store, the branch, which files the folder follows, and what each
 * of them was when both sides last agreed. A file that has changed on both sides since then is a conflict.
 *
 * Each call first refreshes the store, and finishes what an interrupted call has left. It is FLOE_INVALID if
 * the folder follows another store or branch, and FLOE_CONFLICT while another call works on the folder. */
#ifndef FLOEBERG_SYNC_H
#define FLOEBERG_SYNC_H

#include <floeberg/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where a file has changed: what push would send, what pull would fetch, or a conflict. */
typedef enum { FLOE_SYNC_FOLDER, FLOE_SYNC_STORE, FLOE_SYNC_BOTH } floe_sync_side;

/* Only the library makes one, so it may grow at its end. */
typedef struct {
    const char *path;
    floe_sync_side side;
    floe_change_kind kind; /* unless it is a conflict */
    const char *reason;    /* for a conflict, in words; else NULL */
} floe_sync_change;

enum {
    FLOE_SYNC_DRY_RUN = 1, /* change neither side */
    /* Settle conflicts for the folder's copy. A pull keeps it for the next push, and a push sends it. */
    FLOE_SYNC_PREFER_OURS = 2,
    /* Settle them for the store's. A pull discards the folder's copy, and a push leaves the file out. */
    FLOE_SYNC_PREFER_THEIRS = 4,
    FLOE_SYNC_SWITCH = 8,         /* the folder follows the store's branch from now on */
    FLOE_SYNC_RESELECT = 16,      /* pull: forget the paths and the filter of earlier calls */
    FLOE_SYNC_FORCE = 32,         /* push: delete the files of a folder that has been emptied */
    FLOE_SYNC_NO_COMPRESSION = 64 /* push: as FLOE_TXN_NO_COMPRESSION */
};

typedef struct {
    size_t size;
    uint64_t flags;
    /* For pull: files and folders to follow, besides those of earlier calls. Default at first: all. */
    const char *const *paths;
    size_t path_count;
    /* For pull: follow only the files that pass, as floe_expression_parse takes the two. Default: as before.
     */
    const char *filter, *filter_parameters;
    const char *message; /* for push */
    /* Told of each conflict, and in a dry run or a status of each change too. Any status but FLOE_OK ends the
     * call. */
    floe_status (*visit)(void *context, const floe_sync_change *change, floe_error *err);
    void *context;
} floe_sync_options;
#define FLOE_SYNC_OPTIONS_INIT FLOE_SIZED(floe_sync_options)

typedef struct {
    size_t size;
    uint64_t version;                     /* of the store */
    uint64_t added, replaced, removed;    /* files that a pull has changed in the folder */
    uint64_t bytes;                       /* in those that it has written */
    uint64_t to_push, to_pull, conflicts; /* files that still differ */
} floe_sync_result;
#define FLOE_SYNC_RESULT_INIT FLOE_SIZED(floe_sync_result)

/* Brings the store's changes into `folder`, which it makes if need be. It never overwrites or deletes an edit
 * that was not pushed, and follows no symbolic link. A store at a tag or a version gives that version.
 *
 * Some files may have to stay as they are while the others are pulled. The result is then FLOE_CORRUPT if one
 * is damaged, FLOE_IO if the file system refuses one, and else FLOE_CONFLICT. `out`, which may be NULL, is
 * filled all the same. */
FLOE_API floe_status floe_store_pull(floe_store *store, const char *folder, const floe_sync_options *options,
                                     floe_sync_result *out, floe_error *err);

/* Commits the folder's changes. Files keep their labels, and a moved file's content is not sent. With any
 * conflict, be it with a commit that is made meanwhile, it commits nothing and is FLOE_CONFLICT. Otherwise it
 * is as floe_txn_commit. After FLOE_UNKNOWN_OUTCOME, the next call finds out what happened. */
FLOE_API floe_status floe_store_push(floe_store *store, const char *folder, const floe_sync_options *options,
                                     floe_commit_result *out, floe_error *err);

/* Visits the files that differ, in byte order of their paths, and writes nothing. Conflicts are no failure.
 */
FLOE_API floe_status floe_store_status(floe_store *store, const char *folder,
                                       const floe_sync_options *options, floe_sync_result *out,
                                       floe_error *err);

/* The branch that `folder` follows, for opening the store; or NULL if it follows none yet, or does not exist.
 * The caller gives `*branch` to floe_free. */
FLOE_API floe_status floe_sync_branch(const char *folder, char **branch, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
