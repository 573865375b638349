/* Views of a store: fixed sets of files that are read by position or scanned. Their type is floe_subset,
 * since a floe_view is borrowed bytes.
 *
 * A subset holds items, at the positions 0 to count - 1. An item is a file or, in a grouped subset, a sample
 * of several files. Positions follow the order in which the files' bytes are stored, and are the same on
 * every machine. Files that share their bytes come in byte order of their paths.
 *
 * A subset never changes, and stays on its version when the store moves on. Threads may share it, and it goes
 * on working in the child of a fork. It is closed before its store. */
#ifndef FLOEBERG_VIEW_H
#define FLOEBERG_VIEW_H

#include <floeberg/expression.h>
#include <floeberg/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Conditions on attributes ---- */

/* Holds if the attributes have `key`, at their top level, with a scalar whose text is `value`. A string's
 * text is its characters, a number's is its spelling in the JSON, and the others are "true", "false" and
 * "null". So "1" matches 1 and "1", but not 1.0. A missing key, an array and an object match nothing. */
typedef struct {
    const char *key, *value;
} floe_condition;

/* ---- Subsets ---- */

typedef struct floe_subset floe_subset;

/* All files of the store's version. Reads manifests, deletion vectors and the listings' references to packs.
 */
FLOE_API floe_status floe_subset_open(floe_store *store, floe_subset **out, floe_error *err);
/* Subsets and scans that were made from it stay good. */
FLOE_API void floe_subset_close(floe_subset *subset);

enum {
    FLOE_SUBSET_READABLE = 1, /* leave out, with one warning, symbolic links that lead to no stored file */
    /* Leave out what macOS puts beside files: `.DS_Store`, names that start with `._`, and all in `__MACOSX`.
     * Reads the listings' paths. */
    FLOE_SUBSET_NO_FINDER_FILES = 2
};

/* A file stays if it passes every part that is set. */
typedef struct {
    size_t size;
    const char *folder; /* a folder or a file, as floe_listing_open takes it. It may name nothing */
    /* Files, in any order and with repeats. One that the subset lacks is FLOE_NOT_FOUND. A list that is empty
     * but not NULL leaves nothing. */
    const char *const *paths;
    size_t path_count;
    /* Reads the listings' attributes alone. A key that no file of the version has gives a warning. */
    const floe_condition *where;
    size_t where_count;
    uint64_t flags;
    /* Reads only the columns that it names, of the row groups whose bounds allow a match. It fails as
     * floe_expression_check does for the subset's version. */
    const floe_expression *expression;
} floe_subset_filter;
#define FLOE_SUBSET_FILTER_INIT FLOE_SIZED(floe_subset_filter)

/* The items of the result are files, even if those of `subset` are samples. */
FLOE_API floe_status floe_subset_narrow(floe_subset *subset, const floe_subset_filter *filter,
                                        floe_subset **out, floe_error *err);

/* floe_subset_open and floe_subset_narrow in one. It is the cheaper way for an expression, since it does not
 * even open the listings that their bounds rule out. */
FLOE_API floe_status floe_subset_select(floe_store *store, const floe_subset_filter *filter,
                                        floe_subset **out, floe_error *err);

/* The same files as samples: those with one key are one item, wherever they lie. It leaves out what
 * FLOE_SUBSET_READABLE does. Reads the paths of its files, and keeps a table in a temporary file. */
FLOE_API floe_status floe_subset_group(floe_subset *subset, floe_subset **out, floe_error *err);
/* A sample's key is this many bytes of the path: all before the base name's first dot. A dot that starts the
 * name does not count, nor one before a number that another dot follows. So "a/x.seg.png" has the key "a/x",
 * and "a/img.01.jpg" has "a/img.01". */
FLOE_API size_t floe_sample_key_length(const char *path);

typedef struct {
    size_t size;
    uint64_t version;
    uint64_t items, files;
    uint64_t grouped;     /* 1 if its items are samples */
    uint64_t fingerprint; /* tells subsets apart by the stored bytes at each of their positions */
    char identity[FLOE_IDENTITY_SIZE]; /* of its version, as from floe_store_identity */
} floe_subset_info;
#define FLOE_SUBSET_INFO_INIT FLOE_SIZED(floe_subset_info)

FLOE_API void floe_subset_describe(const floe_subset *subset, floe_subset_info *out);
/* Its items. */
FLOE_API uint64_t floe_subset_count(const floe_subset *subset);
/* False once the store has moved on, if only to the same version with rewritten packs. */
FLOE_API bool floe_subset_is_current(const floe_subset *subset);

/* As floe_store_stat and floe_store_stat_many, with FLOE_NOT_FOUND for a file outside the subset. The
 * store's calls read the entries. */
FLOE_API floe_status floe_subset_stat(floe_subset *subset, const char *path, floe_entry *out,
                                      floe_error *err);
FLOE_API floe_status floe_subset_stat_many(floe_subset *subset, const char *const *paths, size_t count,
                                           floe_entry *out, floe_error *err);
/* As floe_store_follow_many. A link that is in the subset may lead to a file that is not. */
FLOE_API floe_status floe_subset_follow_many(floe_subset *subset, const char *const *paths, size_t count,
                                             floe_entry *out, floe_error *err);
FLOE_API floe_status floe_subset_contains(floe_subset *subset, const char *path, bool *out, floe_error *err);

/* floe_listing_open, for the subset's files and the folders that hold one. It steps over the store's other
 * files one by one. The caller closes the listing before the subset. */
FLOE_API floe_status floe_subset_list(floe_subset *subset, const char *path, unsigned flags,
                                      floe_listing **out, floe_error *err);

/* floe_txn_delete, for the files that `expression` is true of: among `paths`, which may be folders, or among
 * all if that is NULL. So the commit is FLOE_CONFLICT if another writer has relabelled one of them. It judges
 * the stored files, and is FLOE_INVALID once the transaction has changes. */
FLOE_API floe_status floe_txn_delete_matching(floe_txn *txn, const floe_expression *expression,
                                              const char *const *paths, size_t count, unsigned flags,
                                              floe_error *err);

/* Later selections take only the files that are in `subset`, which is of the extraction's version. */
FLOE_API floe_status floe_extraction_limit(floe_extraction *extraction, floe_subset *subset, floe_error *err);

/* The version and a bitmap of files for each pack. The caller gives `*data` to floe_free. */
FLOE_API floe_status floe_subset_save(const floe_subset *subset, uint8_t **data, size_t *length,
                                      floe_error *err);
/* `store` may be on any version. FLOE_CORRUPT for damaged bytes, FLOE_INVALID for those of another store,
 * FLOE_EXPIRED if the version is gone, and FLOE_CONFLICT if its packs have been rewritten since. */
FLOE_API floe_status floe_subset_load(floe_store *store, floe_view saved, floe_subset **out, floe_error *err);

/* ---- Items by position ---- */

/* Item i has the files from starts[i] up to starts[i + 1], in byte order of their paths. Only the library
 * makes a batch, so it may grow at its end. */
typedef struct {
    size_t items, files;
    const uint64_t *positions; /* of each item */
    const size_t *starts;      /* items + 1 of them */
    const floe_entry *entries; /* of each file */
    /* Of each file: a JSON object, "{}" for none. It lacks heavy columns: see FLOE_ENTRY_MORE_ATTRIBUTES. */
    const char *const *attributes;
} floe_batch;

/* The items at `positions`, in that order; repeats are fine. One past the end is FLOE_INVALID. It reads no
 * content: pass the entries to floe_store_read_entries or floe_blob_open_entry. The caller frees the batch.
 * A symbolic link is followed as by floe_store_follow, and keeps its own path and attributes. */
FLOE_API floe_status floe_subset_take(floe_subset *subset, const uint64_t *positions, size_t count,
                                      floe_batch **out, floe_error *err);
FLOE_API void floe_batch_free(floe_batch *batch);

/* ---- Scans ----
 *
 * The order of a scan follows from the subset and the options, `memory_budget` and FLOE_SCAN_ENTRIES_ONLY
 * aside. A scan serves one thread at a time, goes on in the child of a fork, and is closed before its store.
 *
 * It follows symbolic links as floe_subset_take does. Those that lead to no stored file are left out, with
 * one warning, before the items are cut into shards: so they count neither for a shard's length nor for
 * `skip`. */

typedef struct floe_scan floe_scan;

typedef enum {
    FLOE_SCAN_IN_ORDER,     /* by position */
    FLOE_SCAN_SHUFFLE,      /* draws blocks of neighbours from all packs, and mixes a window of them */
    FLOE_SCAN_FULL_SHUFFLE, /* any item may come anywhere, at a request for each */
    FLOE_SCAN_BY_PATH       /* in byte order of paths or sample keys. Opening it sorts the subset */
} floe_scan_order;

enum {
    FLOE_SCAN_ENTRIES_ONLY = 1, /* fetch no content ahead: for handles */
    FLOE_SCAN_EVEN = 2,         /* a shard that is longer than another leaves out one item */
    FLOE_SCAN_LISTING = 4,      /* give every symbolic link as a link. Such a scan reads no content */
    FLOE_SCAN_PATHS_ONLY = 8    /* the same, and read only paths: the rest of an entry is zero */
};

/* The items are cut into shards, a shard is cut to `limit`, what is left is cut into parts, and the scan
 * gives one part from `skip` on. Shards cover each item once, and differ in length by at most one. Shards of
 * one length have parts of the same lengths. */
typedef struct {
    size_t size;
    uint64_t flags;
    uint64_t order; /* a floe_scan_order */
    uint64_t seed, epoch;
    uint64_t shard, shards; /* a rank and the world's size. Default: 0 of 1 */
    uint64_t limit;         /* Default: none */
    uint64_t part, parts;   /* a worker and their number. Default: 0 of 1 */
    uint64_t part_multiple; /* all parts but one are multiples of this: a batch size. Default: 1 */
    uint64_t skip;          /* items to leave out at the start. It may pass the end */
    uint64_t window_blocks; /* how many blocks, of about 1 MiB, a shuffle mixes. Default: 96 */
    /* For what is fetched ahead. Default: the store's `read_ahead_budget`. With less than two windows, a
     * shuffle makes more and smaller requests. */
    uint64_t memory_budget;
} floe_scan_options;
#define FLOE_SCAN_OPTIONS_INIT FLOE_SIZED(floe_scan_options)

FLOE_API floe_status floe_scan_open(floe_subset *subset, const floe_scan_options *options, floe_scan **out,
                                    floe_error *err);
FLOE_API void floe_scan_close(floe_scan *scan);
/* How many items are still to come. */
FLOE_API uint64_t floe_scan_remaining(const floe_scan *scan);

/* Lends the next items until the next call: at least one, at most `most` unless that is 0, and no more than
 * make a small amount of content. NULL marks the end. After a failure, the same call may be made again. */
FLOE_API floe_status floe_scan_next(floe_scan *scan, size_t most, const floe_batch **out, floe_error *err);
/* Puts the content of each file of that batch in the memory at the same index, unless that is NULL, and
 * checks it as floe_store_read_entry does. After a failure, read again or go on to the next batch. */
FLOE_API floe_status floe_scan_read(floe_scan *scan, void *const *data, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
