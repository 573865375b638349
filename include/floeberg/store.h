/* Stores: versioned sets of files, on a local disk or S3.
 *
 * A path is UTF-8 of at most FLOE_MAX_PATH bytes, with `/` between its parts, none of which is empty, `.` or
 * `..`. It is kept and ordered byte for byte. As a folder, "img" covers "img/..." and never "img2/...".
 *
 * Threads may share a store, and it goes on working in the child of a fork. A listing, transaction,
 * extraction or blob serves one thread at a time, and is ended before its store is closed. */
#ifndef FLOEBERG_STORE_H
#define FLOEBERG_STORE_H

#include <floeberg/blob.h>
#include <floeberg/unpack.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FLOE_MAX_PATH 4096
#define FLOE_MAX_ATTRIBUTES (1 << 20) /* bytes of JSON, for one file */
#define FLOE_MAX_COLUMNS 256          /* typed ones, in one store */
#define FLOE_MAX_COLUMN_NAME 128      /* bytes */
#define FLOE_MAX_MESSAGE 4096         /* bytes, for one commit */
#define FLOE_MAX_AUTHOR 256           /* bytes */

/* ---- Opening ---- */

typedef struct floe_store floe_store;

/* How far a long call has come. A total is 0 until it is known. */
typedef struct {
    uint64_t files, total_files;
    uint64_t bytes, total_bytes;
    uint64_t skipped_files, skipped_bytes; /* those among them that an extraction found right already */
    uint64_t reserved[2];
} floe_progress;

enum {
    FLOE_STORE_CREATE = 1,       /* make the store if the place is empty */
    FLOE_STORE_PRETEND = 2,      /* with CREATE: make it in memory instead, for a dry run */
    FLOE_STORE_SINGLE_WRITER = 4 /* nobody else writes, so a server without conditional writes will do */
};

typedef struct {
    size_t size;
    uint64_t flags;
    const char *at;            /* a version's number, a tag, a branch or a time. Default: "main" */
    const floe_s3_options *s3; /* for the store and for s3:// sources */
    floe_backend *backend;     /* borrowed: the storage, in place of the URL */
    /* The hot tier's folder, or "off", and its size for floe_size_parse. Default: FLOEBERG_CACHE_DIR and
     * FLOEBERG_CACHE_SIZE, or ~/.cache/floeberg and 10 GiB. A local store has a tier only if it is named. */
    const char *cache_dir, *cache_size;
    uint64_t read_ahead_budget;    /* for all blobs together, each scan and batch. Default: 256 MiB */
    const floe_plan_options *plan; /* for batch reads */
    uint64_t threads; /* to import, extract and read long local batches. Default: by the processors */

    /* Called on the thread that made the call in question. */
    void (*warn)(void *context, const char *message);
    void (*progress)(void *context, const floe_progress *progress);
    /* Asked now and then, on any thread. True ends the call with FLOE_INTERRUPTED. */
    bool (*interrupted)(void *context);
    void *context;

    /* Of the versions that this store commits: UTF-8 without control characters. Default: FLOEBERG_AUTHOR, or
     * else the login name. */
    const char *author;
} floe_store_options;
#define FLOE_STORE_OPTIONS_INIT FLOE_SIZED(floe_store_options)

/* `url` is a folder, "file:///folder" or "s3://bucket/prefix". Copies what it needs of the options.
 * FLOE_NOT_FOUND if there is no store or no such version; FLOE_EXISTS if a store is to be made in a place
 * that holds other things. */
FLOE_API floe_status floe_store_open(const char *url, const floe_store_options *options, floe_store **out,
                                     floe_error *err);
FLOE_API void floe_store_close(floe_store *store);

/* A store stays on its version until it is refreshed or commits. One that was opened at a version, a tag or a
 * time stays there for good, and is read-only. */
FLOE_API floe_status floe_store_refresh(floe_store *store, floe_error *err);
/* 0 for a store without commits. */
FLOE_API uint64_t floe_store_version(floe_store *store);
/* The branch that the store follows and commits to, or NULL if it stays on one version. */
FLOE_API const char *floe_store_branch(const floe_store *store);
/* An absolute path or a URL. Like the branch, it is lent until the store is closed. */
FLOE_API const char *floe_store_location(const floe_store *store);
/* Text that names this very store and version. A store that was made anew in the same place, or restored and
 * then changed, has another at the same version number. As `at`, it opens that version, and is FLOE_CONFLICT
 * in any other store. */
#define FLOE_IDENTITY_SIZE 64
FLOE_API void floe_store_identity(floe_store *store, char out[FLOE_IDENTITY_SIZE]);
/* Traffic to cold storage, sources included. */
FLOE_API floe_io_stats floe_store_io_stats(floe_store *store);

/* ---- Finding files ---- */

enum {
    FLOE_ENTRY_HAS_ATTRIBUTES = 1,
    FLOE_ENTRY_COMPRESSED = 2, /* the content is stored compressed */
    FLOE_ENTRY_DIVIDED = 4,    /* it is stored in several pieces */
    FLOE_ENTRY_FORMAT_1 = 8,   /* its pack is of format 1 */
    /* Only in a floe_batch: the attributes there lack a heavy column, as with floe_store_light_attributes. */
    FLOE_ENTRY_MORE_ATTRIBUTES = 16
};

/* A file of one version. A copy stays good for reading after the store has moved on. */
typedef struct {
    const char *path; /* borrowed */
    uint64_t size;
    int64_t modified_us; /* since 1970 */
    uint64_t checksum;   /* XXH3-64 of the content */
    uint32_t mode; /* POSIX type and permission bits. A link's size and checksum are of its target text */
    uint32_t flags;
    uint64_t pack;
    uint32_t item, row; /* the content is an item of a pack, and the rest a row of a listing */
    uint64_t offset;    /* of the content in its pack, if it is neither compressed nor divided */
    uint64_t listing;
    uint32_t place[2]; /* private */
} floe_entry;

/* FLOE_NOT_FOUND if `path` is no file or symbolic link. `out->path` is `path`. */
FLOE_API floe_status floe_store_stat(floe_store *store, const char *path, floe_entry *out, floe_error *err);
/* The same for many paths, in any order and with repeats, in few requests. */
FLOE_API floe_status floe_store_stat_many(floe_store *store, const char *const *paths, size_t count,
                                          floe_entry *out, floe_error *err);

/* The same, but they follow symbolic links, also in place of a folder, as reading by name does. The entry is
 * that of the file at the end, under the path that was asked for. A link to a folder, to an absolute path or
 * to anything else that is no file of this version is FLOE_NOT_FOUND. */
FLOE_API floe_status floe_store_follow(floe_store *store, const char *path, floe_entry *out, floe_error *err);
FLOE_API floe_status floe_store_follow_many(floe_store *store, const char *const *paths, size_t count,
                                            floe_entry *out, floe_error *err);
/* The target of a symbolic link, as text. The caller gives `*target` to floe_free. */
FLOE_API floe_status floe_store_readlink(floe_store *store, const floe_entry *link, char **target,
                                         floe_error *err);

/* A JSON object, "{}" if the file has none. The caller gives `*json` to floe_free. */
FLOE_API floe_status floe_store_attributes(floe_store *store, const floe_entry *entry, char **json,
                                           floe_error *err);
/* The same, but it fetches no heavy column, such as one of embeddings: see columns.h. The key of each is
 * there with the value null, whether or not the file has it, and `*more` says whether there is such a key. */
FLOE_API floe_status floe_store_light_attributes(floe_store *store, const floe_entry *entry, char **json,
                                                 bool *more, floe_error *err);
/* The absolute path or URL of the object that has the content at `entry->offset`, or NULL if the content is
 * compressed or divided. The caller gives `*url` to floe_free. */
FLOE_API floe_status floe_store_object_location(floe_store *store, const floe_entry *entry, char **url,
                                                floe_error *err);

typedef struct floe_listing floe_listing;

/* Without this flag, each subfolder is one entry whose path ends in `/` and whose mode is S_IFDIR. */
enum { FLOE_LISTING_RECURSIVE = 1 };

/* Lists the file at `path`, or the files in that folder, in byte order. NULL or "" is the root, and a
 * trailing `/` asks for a folder only. A path that names nothing gives an empty listing. */
FLOE_API floe_status floe_listing_open(floe_store *store, const char *path, unsigned flags,
                                       floe_listing **out, floe_error *err);
/* Lends an entry until the next call. NULL marks the end. */
FLOE_API floe_status floe_listing_next(floe_listing *listing, const floe_entry **out, floe_error *err);
FLOE_API void floe_listing_close(floe_listing *listing);

/* ---- Reading files ----
 *
 * Content is checked against its checksum. A mismatch is read once more, and is then FLOE_CORRUPT.
 * Calls that take a path follow symbolic links. Those that take an entry refuse a link's with FLOE_INVALID.
 */

/* Finds and reads a file. The caller gives `*data` to floe_free; a NUL follows it. */
FLOE_API floe_status floe_store_read(floe_store *store, const char *path, uint8_t **data, size_t *length,
                                     floe_error *err);
/* Reads `entry->size` bytes into `data`, in one request. */
FLOE_API floe_status floe_store_read_entry(floe_store *store, const floe_entry *entry, void *data,
                                           floe_error *err);
/* Reads each entry into the memory at the same index. Neighbours share requests, which run in parallel.
 * Their buffers take at most the store's `read_ahead_budget`. */
FLOE_API floe_status floe_store_read_entries(floe_store *store, const floe_entry *entries, size_t count,
                                             void *const *data, floe_error *err);

/* A handle on a file of any size: see blob.h. It uses the store's read-ahead budget. */
FLOE_API floe_status floe_blob_open(floe_store *store, const char *path, floe_blob **out, floe_error *err);
FLOE_API floe_status floe_blob_open_entry(floe_store *store, const floe_entry *entry, floe_blob **out,
                                          floe_error *err);

/* Writes files to a local folder, at their full paths, with their times and modes. It follows no symbolic
 * link below that folder, so it never writes outside it. */
typedef struct floe_extraction floe_extraction;

FLOE_API floe_status floe_extraction_new(floe_store *store, floe_extraction **out, floe_error *err);
/* Without it, no file gets the set-user-ID or set-group-ID bit, in a folder or in a tar stream. */
enum { FLOE_EXTRACT_SPECIAL_BITS = 1 };
FLOE_API floe_status floe_extraction_set_flags(floe_extraction *extraction, unsigned flags, floe_error *err);
/* Selects files and folders; "" is everything. FLOE_NOT_FOUND for a path that names nothing. */
FLOE_API floe_status floe_extraction_select(floe_extraction *extraction, const char *const *paths,
                                            size_t count, floe_error *err);
/* Makes `folder` if need be, and replaces files that are there. One that has the right size is read first,
 * and if its content is right, none is fetched. A damaged file is left out with a warning; the others are
 * written, and the result is FLOE_CORRUPT. `done`, if not NULL, gets the final counts. */
FLOE_API floe_status floe_extraction_run(floe_extraction *extraction, const char *folder, floe_progress *done,
                                         floe_error *err);
/* Writes the files as a POSIX tar stream instead, in byte order of their paths. A damaged file ends the call,
 * and leaves a stream that readers see as cut. */
FLOE_API floe_status floe_extraction_write_tar(floe_extraction *extraction, floe_sink sink,
                                               floe_progress *done, floe_error *err);
FLOE_API void floe_extraction_free(floe_extraction *extraction);

/* ---- Changing a store ----
 *
 * A transaction's changes take effect together, or not at all, and a later change of a path replaces an
 * earlier one. A refused argument and a missing path change nothing. After any other failure a transaction
 * can only be freed. It does not carry over to the child of a fork. */

typedef struct floe_txn floe_txn;

typedef enum { FLOE_CHANGE_ADDED, FLOE_CHANGE_REPLACED, FLOE_CHANGE_REMOVED } floe_change_kind;

enum {
    FLOE_TXN_DRY_RUN = 1, /* write nothing, but report what a commit would do. It may read, to compare */
    FLOE_TXN_NO_COMPRESSION = 2 /* store all content as it is, also what would compress well */
};

typedef struct {
    size_t size;
    uint64_t flags;
    const char *message; /* UTF-8 */
    /* For a dry run: told of each path that would change, in byte order. */
    void (*changed)(void *context, floe_change_kind kind, const char *path);
    void *context;
} floe_txn_options;
#define FLOE_TXN_OPTIONS_INIT FLOE_SIZED(floe_txn_options)

/* Copies the options. The caller frees the transaction, whether or not it commits. */
FLOE_API floe_status floe_txn_begin(floe_store *store, const floe_txn_options *options, floe_txn **out,
                                    floe_error *err);
/* Removes what the transaction wrote, unless it committed, may have, or can be resumed. */
FLOE_API void floe_txn_free(floe_txn *txn);

enum {
    FLOE_PUT_IF_ABSENT = 1, /* the put is FLOE_EXISTS, now or at the commit, if there is such a file */
    FLOE_PUT_MOVE = 2       /* for floe_txn_put_entry alone */
};

typedef struct {
    size_t size;
    const int64_t *modified_us; /* Default: now */
    uint64_t mode;              /* of a regular file or a symbolic link. Default: 0100644 */
    const char *attributes;     /* a JSON object. Default: those of the file that it replaces */
    uint64_t flags;
    /* The put is FLOE_CONFLICT, now or at the commit, unless it replaces a file with this checksum. */
    const uint64_t *if_checksum;
} floe_put_options;
#define FLOE_PUT_OPTIONS_INIT FLOE_SIZED(floe_put_options)

/* Adds or replaces a file. */
FLOE_API floe_status floe_txn_put(floe_txn *txn, const char *path, floe_view content,
                                  const floe_put_options *options, floe_error *err);
/* The same in pieces, with no other call between. They must add up to `length`, unless that is
 * FLOE_UNKNOWN_LENGTH, which costs up to 64 MiB of memory. */
FLOE_API floe_status floe_txn_put_begin(floe_txn *txn, const char *path, uint64_t length,
                                        const floe_put_options *options, floe_error *err);
FLOE_API floe_status floe_txn_put_write(floe_txn *txn, floe_view piece, floe_error *err);
FLOE_API floe_status floe_txn_put_end(floe_txn *txn, floe_error *err);
/* A put of the bytes that `entry` has, which came from any kept version of this store. They are neither read
 * nor written. The time, the mode and the attributes default to the entry's.
 *
 * With FLOE_PUT_MOVE the file is the one at `entry->path` under a new name, or under the same one. That path
 * is removed, unless the transaction has changed it already, so two such calls can swap two files. The move
 * is FLOE_CONFLICT, now or at the commit, unless the store's file at that path is still `entry`. */
FLOE_API floe_status floe_txn_put_entry(floe_txn *txn, const char *path, const floe_entry *entry,
                                        const floe_put_options *options, floe_error *err);

/* Lets a move or a copy replace files. Other files in a folder `dest` stay. */
enum { FLOE_TRANSFER_FORCE = 1 };

/* Renames a file or a folder, as the transaction sees it. Files keep their times, modes and attributes, and
 * no content is read or written. `dest` is the new path itself, and must not lie inside `source`.
 * FLOE_NOT_FOUND if `source` names nothing, and FLOE_EXISTS if `dest` is a file or a folder already. The
 * commit is FLOE_CONFLICT if another writer has changed, moved or deleted one of the files, and FLOE_EXISTS
 * if it has taken one of the new paths. Files that others add to the folder meanwhile stay where they are. */
FLOE_API floe_status floe_txn_move(floe_txn *txn, const char *source, const char *dest, unsigned flags,
                                   floe_error *err);
/* The same, but `source` stays, and what another writer does to it does not matter. Unless `at` is NULL,
 * `source` is taken from that version, tag, branch or time, and may then be `dest` itself. */
FLOE_API floe_status floe_txn_copy(floe_txn *txn, const char *source, const char *dest, const char *at,
                                   unsigned flags, floe_error *err);

/* Makes the commit depend on a file that was read. It fails with FLOE_CONFLICT unless the store's file at
 * `path` then has the content, time, mode and attributes of `entry`, which came from this store. For NULL, it
 * fails with FLOE_EXISTS if there is such a file. What this transaction does to the path does not count. */
FLOE_API floe_status floe_txn_require(floe_txn *txn, const char *path, const floe_entry *entry,
                                      floe_error *err);

/* Merges the JSON object `changes` into a file's attributes: each of its keys is set, or removed if its value
 * is null. The file keeps its time and mode, and its content is neither read nor written. FLOE_NOT_FOUND if
 * `path` is no file. The commit merges them with another writer's changes to the file, and is FLOE_CONFLICT
 * if that gave one of the keys another value or deleted the file. */
FLOE_API floe_status floe_txn_annotate(floe_txn *txn, const char *path, const char *changes, floe_error *err);
/* The same for many files, with many reads in flight. The changes of a repeated path apply in order. If one
 * path or change is refused, none is applied. Pass a long table some tens of thousands of rows at a time. */
FLOE_API floe_status floe_txn_annotate_many(floe_txn *txn, const char *const *paths,
                                            const char *const *changes, size_t count, floe_error *err);

enum {
    FLOE_ADD_MIRROR = 1,   /* remove what the sources lack, within the prefix and the filters */
    FLOE_ADD_CHECKSUM = 2, /* skip a file by its content, not by its time */
    /* Note finished packs in the cache directory, and take up those of an earlier run with the same sources
     * and prefix. Noted packs outlast a transaction that does not commit, until gc removes them. */
    FLOE_ADD_RESUME = 4,
    FLOE_ADD_IGNORE_MISSING = 8, /* let rows of `labels` pass that name no file */
    /* Store symbolic links, or what they lead to. With neither, they are stored, but a folder that is made of
     * links to places outside it is refused. */
    FLOE_ADD_KEEP_LINKS = 16,
    FLOE_ADD_FOLLOW_LINKS = 32,
    FLOE_ADD_UNPACK_INTO_FOLDERS =
        64,                       /* each archive's members go into a folder of its name, less the ending */
    FLOE_ADD_NO_COMPRESSION = 128 /* as FLOE_TXN_NO_COMPRESSION, for this call */
};

typedef struct floe_labels floe_labels; /* see labels.h */

typedef struct {
    size_t size;
    uint64_t flags;
    const char *prefix; /* the folder that the files go to. Default: the root */
    /* Globs, over paths below the prefix. A file is taken if no exclusion covers it and, where there are
     * inclusions, one of them does. */
    const char *const *include;
    size_t include_count;
    const char *const *exclude;
    size_t exclude_count;
    const char *const *exclude_paths; /* files and folders, literally, by their full paths in the store */
    size_t exclude_path_count;
    /* Each archive that this claims gives its members in its place, and the source "-" is an archive on
     * standard input. A dry run reads them too. Default: archives are files like any other. */
    const floe_unpacker *unpacker;
    uint64_t unpack_limit; /* bytes from one archive. Default: 100 times its size, and at least 1 GiB */
    /* Take only the source files whose names below the source come after `after` and not after `through`, in
     * byte order. An archive counts by its own name. So machines can share a source: see stage.h. */
    const char *after, *through;
    /* Merged into the files' attributes as they are written. Its other rows annotate stored files, unless the
     * filters leave them out or there is such a range. Its paths lie below the prefix if none of them starts
     * with that. */
    const floe_labels *labels;
    const char *name_encoding; /* of archives' member names, as iconv names it. Default: UTF-8 */
    /* With an unpacker, each row of a Parquet file that has a column of bytes becomes a file, with the other
     * columns as its attributes. These two name it, as in floe_text_options. Default: see docs/import.md */
    const char *path_column, *path_template;
} floe_add_options;
#define FLOE_ADD_OPTIONS_INIT FLOE_SIZED(floe_add_options)

/* Imports files, folders and other stores, local or s3://. A folder gives its contents, and a file goes under
 * its base name. A file that has not changed is skipped (docs/import.md has the rule), and a replaced one
 * keeps its attributes. FIFOs, sockets and devices are skipped with a warning. The commit is FLOE_CONFLICT if
 * another writer has changed the content of a skipped file, or a file that a mirror removes. */
FLOE_API floe_status floe_txn_add(floe_txn *txn, const char *const *sources, size_t count,
                                  const floe_add_options *options, floe_error *err);
/* Whether FLOE_ADD_RESUME has noted packs that another run could take up. */
FLOE_API bool floe_txn_can_resume(const floe_txn *txn);

enum {
    FLOE_DELETE_RECURSIVE = 1,     /* a path may be a folder */
    FLOE_DELETE_IGNORE_MISSING = 2 /* otherwise one missing path is FLOE_NOT_FOUND, and none is deleted */
};

/* The commit is FLOE_CONFLICT if another writer has changed one of the files since. Files that others add
 * meanwhile stay. */
FLOE_API floe_status floe_txn_delete(floe_txn *txn, const char *const *paths, size_t count, unsigned flags,
                                     floe_error *err);

typedef struct {
    size_t size;
    uint64_t version; /* the new one, or 0 if nothing was committed: no change, or a dry run */
    int64_t snapshot_id;
    uint64_t added, replaced, removed, skipped; /* files */
    uint64_t bytes_written;
} floe_commit_result;
#define FLOE_COMMIT_RESULT_INIT FLOE_SIZED(floe_commit_result)

/* Publishes the changes durably on top of the newest version, whoever wrote that, and moves the store there.
 * FLOE_EXISTS if a path would be both a file and a folder. FLOE_CONFLICT if a file that the transaction
 * relies on has changed, which also moves the store there. After FLOE_UNKNOWN_OUTCOME the commit may have
 * happened; after any other failure it has not. `out` may be NULL. */
FLOE_API floe_status floe_txn_commit(floe_txn *txn, floe_commit_result *out, floe_error *err);

/* ---- History and health ---- */

typedef struct {
    uint64_t version;
    int64_t snapshot_id;
    int64_t time_us;
    const char *operation;   /* Iceberg's: "append", "overwrite", "delete" or "replace" */
    const char *message;     /* NULL for none */
    uint64_t added, removed; /* files; a replaced one counts as both */
    const char *author;      /* NULL for none, as in a version of another engine */
    uint64_t merged;         /* the version that it merged, or 0 */
} floe_log_entry;

typedef floe_status (*floe_log_visitor)(void *context, const floe_log_entry *entry, floe_error *err);

/* Visits the store's version and its ancestors, newest first. Any status but FLOE_OK ends the call. */
FLOE_API floe_status floe_store_log(floe_store *store, floe_log_visitor visit, void *context,
                                    floe_error *err);

typedef struct {
    size_t size;
    uint64_t version;
    int64_t snapshot_id; /* -1 at version 0 */
    uint64_t files, bytes;
    /* The packs that this version's files lie in; their size, and that of its listings and vectors. */
    uint64_t packs, stored_bytes;
    char *metadata_location;     /* the caller gives it to floe_free */
    int64_t content_snapshot_id; /* the snapshot that holds the packs of all versions. -1 if there is none */
} floe_info;
#define FLOE_INFO_INIT FLOE_SIZED(floe_info)

FLOE_API floe_status floe_store_info(floe_store *store, floe_info *out, floe_error *err);

typedef struct {
    size_t size;
    /* Told of each problem. `path` is the damaged file, or NULL where no live file is hit. */
    void (*damaged)(void *context, const char *path, const char *message);
    void *context;
} floe_verify_options;
#define FLOE_VERIFY_OPTIONS_INIT FLOE_SIZED(floe_verify_options)

/* Reads every byte of this version from cold storage: its listings and vectors, the packs that they refer to,
 * and the index. Checks all checksums, and that they and the content snapshot agree. FLOE_CORRUPT if there
 * was any problem. `done`, if not NULL, gets the final counts. */
FLOE_API floe_status floe_store_verify(floe_store *store, const floe_verify_options *options,
                                       floe_progress *done, floe_error *err);

/* Fills the hot tier with this version's metadata, so that every later read is one request.
 * FLOE_UNSUPPORTED if the store has no tier. `done` counts objects and their metadata bytes. */
FLOE_API floe_status floe_store_warm(floe_store *store, floe_progress *done, floe_error *err);

/* Visits every row of a listing or of a pack of format 1, live or not, or every item of a pack, without a
 * store. `attributes` is JSON, and `entry->listing` is 0. A listing's rows have no `offset`. Those of format
 * 1 have FLOE_ENTRY_FORMAT_1, and 0 as their `pack`. An item has the path "", and only what tells of its
 * bytes. */
FLOE_API floe_status floe_pack_rows(floe_source *pack,
                                    floe_status (*visit)(void *context, const floe_entry *entry,
                                                         const char *attributes, floe_error *err),
                                    void *context, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
