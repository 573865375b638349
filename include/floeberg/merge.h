/* Merging: bringing what was done on one branch into another. docs/merge.md has the rules.
 *
 * "Ours" is the head of the store's branch, and "theirs" the version that is merged into it. Both are
 * compared with their base: the newest version that both descend from, also by earlier merges. */
#ifndef FLOEBERG_MERGE_H
#define FLOEBERG_MERGE_H

#include <floeberg/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* New kinds are appended. */
typedef enum {
    FLOE_MERGE_CONTENT, /* the sides gave one file different bytes */
    FLOE_MERGE_ADDED,   /* they added different bytes at one path */
    FLOE_MERGE_MODE,    /* they gave one file different permissions */
    FLOE_MERGE_LABEL,   /* they gave one key different values */
    FLOE_MERGE_DELETED, /* one deleted a file that the other changed or moved */
    FLOE_MERGE_MOVED,   /* they moved one file to different paths */
    FLOE_MERGE_PATH,    /* they put different files at one path, at least one of them by a move */
    FLOE_MERGE_FOLDER   /* one has a file where the other has a folder */
} floe_merge_conflict_kind;

/* One word, such as "label". NULL for an unknown kind. */
FLOE_API const char *floe_merge_conflict_name(floe_merge_conflict_kind kind);

/* Lent for the call. Only the library makes one, so it may grow at its end. */
typedef struct {
    floe_merge_conflict_kind kind;
    const char *path; /* of the file in the base, or else the one that both sides want */
    /* Where each side has the file, or NULL if it has deleted it. For a folder, one of the files in it. */
    const char *our_path, *their_path;
    /* Only for a label: its key, and its values as JSON, or NULL where there is none. */
    const char *key, *base_value, *our_value, *their_value;
} floe_merge_conflict;

enum {
    FLOE_MERGE_PREFER_OURS = 1, /* settles each conflict for that side. What does not conflict is merged */
    FLOE_MERGE_PREFER_THEIRS = 2
};

typedef struct {
    size_t size;
    uint64_t flags;
    const char *base; /* a REF to compare with, in place of the base that the history gives */
    /* Told of each conflict, settled or not, in byte order of `path`, just before the call returns. */
    void (*conflict)(void *context, const floe_merge_conflict *conflict);
    void *context;
} floe_merge_options;
#define FLOE_MERGE_OPTIONS_INIT FLOE_SIZED(floe_merge_options)

/* Commits, on top of the newest version of the store's branch, what `ref` has changed since the base. It
 * reads and writes no content. It starts over if another writer changes one of the same files meanwhile.
 *
 * FLOE_CONFLICT if there are conflicts and no side is preferred, in a dry run too. FLOE_EXPIRED if the base
 * is gone. If `ref` has nothing new, nothing is committed. Otherwise it is as floe_txn_commit. `options`,
 * `commit` and `out` may be NULL. */
FLOE_API floe_status floe_store_merge(floe_store *store, const char *ref, const floe_merge_options *options,
                                      const floe_txn_options *commit, floe_commit_result *out,
                                      floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
