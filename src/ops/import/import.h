/* What the steps of an import share. Files go through these steps, in byte order of their paths:
 *
 * 1. Each source lists its files: a folder (disk.h), a bucket (bucket.h) or a store (other_store.h).
 * 2. Discovery merges those lists, and gets the size and time of local files (discovery.h).
 * 3. A file is compared with the stored one, with those that a mirror removes (moves.h), and with what an
 *    earlier run has packed (ingest.h). If one of those has its bytes, it needs a row at most.
 * 4. Otherwise it is read, and appended to the transaction (loader.h).
 *
 * An archive leaves after step 2 to be unpacked (unpacking.h), and its members come in any order. Listing and
 * reading run on the pool. Only the caller's thread touches the transaction, and in an order that does not
 * depend on timing. */
#ifndef FLOE_OPS_IMPORT_IMPORT_H
#define FLOE_OPS_IMPORT_IMPORT_H

#include "ops/filter/filter.h"
#include "ops/labels/labelling.h"
#include "txn/changes.h"

/* One call of floe_txn_add. Tasks only read it. */
typedef struct {
    floe_txn *txn;
    floe_store *store;
    floe_filter filter;
    floe_pool *pool;
    unsigned threads;
    bool remote;           /* some source is in a bucket */
    bool has_store;        /* some source is a store on a disk */
    bool only_folders;     /* a source that is a store counts as a plain folder */
    bool moves_by_content; /* a moved file need not have kept its time, unless it is short */
    bool follows_changes;  /* the transaction had some before */

    floe_labelling *labelling; /* or NULL. Not for tasks */
    floe_buf labels;           /* of one file: see floe_ingest_labels */
    floe_progress progress;
    floe_error unlisted;             /* why the names in an excluded archive are not all known, or FLOE_OK */
    uint64_t still_packed;           /* files that look like archives, and are stored as they are */
    size_t listings_ahead;           /* local folders that are being listed before their turn */
    struct floe_bucket *buckets;     /* that sources lie in */
    struct floe_stamps *stamps;      /* not for tasks */
    struct floe_mirror_moves *moves; /* only for a mirror. Not for tasks */
    struct floe_seen_paths *seen;    /* only with an unpacker. Not for tasks */
} floe_import;

/* Checks the options, and makes the filter, which the caller releases after a failure too. */
floe_status floe_import_take_options(floe_import *import, const floe_add_options *options, floe_error *err);

typedef struct floe_import_source floe_import_source;

/* A file of a source. It is freed with free. */
typedef struct floe_found {
    floe_import_source *source;
    floe_view path;     /* in the store; a NUL follows it */
    floe_view relative; /* the end of `path`, below the prefix */

    /* In a bucket these come with the listing. A local file has them once it is examined. */
    uint64_t size;
    int64_t modified_us;
    uint32_t mode;
    const char *tag;        /* of an object, or NULL */
    uint64_t changed_ns;    /* a local file's ctime */
    uint64_t stamp;         /* see stamps.h. 0 if it has none */
    bool natural_time;      /* the system gave it its time when it was last written, and no program did */
    floe_entry origin;      /* its row in the store that is its source, or zeros */
    uint64_t source_number; /* among the seen paths */
    floe_view labels;       /* of a row of Parquet. Borrowed */

    floe_entry stored;   /* the store's file at this path, or zeros */
    floe_entry leftover; /* an item of an earlier run that may do for it, or zeros */
    bool archive, is_member;
    bool is_parquet; /* with `archive`: its rows are the members */
    bool is_row;     /* it is such a member */
    bool excluded;   /* it is an archive of which a mirror needs only the names */
    bool leads_out;  /* it is a local link whose target is absolute, leaves its source or is filtered out */
    bool relabelled; /* the table changes the attributes of `stored` */
    bool may_have_moved; /* it is new to a mirror; once looked up, a candidate has its size and time */
    bool compare;        /* its checksum may show that its bytes need not be written */
    bool counted;        /* progress has had its bytes */
    struct floe_found *next;
    char text[];
} floe_found;

/* A part of a file, and the memory for it, which has room for one byte more. */
typedef struct {
    floe_found *file;
    uint64_t offset;
    size_t length;
    uint8_t *data;
    uint64_t checksum; /* if it is the whole file */
    bool differs;      /* it is known to, from the start of the stored file */
} floe_file_range;

enum {
    FLOE_MOST_RANGES = 256,
    FLOE_BIG_MEMBER_ABOVE = 8 << 20 /* a longer member of an archive comes in pieces */
};

/* One source, as the user named it. This is the start of each kind's own struct. */
struct floe_import_source {
    floe_import *import;
    floe_store *store;         /* if the source is one */
    bool named;                /* the source is one file */
    uint64_t files, links_out; /* of a folder, so far */
    uint64_t number;           /* among the seen paths, once it has one */
    char *root;                /* what comes before a relative path in the source's name for a file */
    /* The next file that the filter lets find, in byte order, or NULL. The caller owns it. */
    floe_status (*next)(floe_import_source *source, floe_found **out, floe_error *err);
    /* Runs in a task. The ranges come from sources that have this same call, and the same `store`. */
    floe_status (*load)(const floe_file_range *ranges, size_t count, floe_error *err);
    /* For reading an archive, as it was found. NULL for a local disk. */
    floe_status (*open_blob)(const floe_found *file, floe_blob **out, floe_error *err);
    /* No task uses its files any more. */
    void (*close)(floe_import_source *source);
};

static inline bool floe_is_on_disk(const floe_import_source *source) { return !source->open_blob; }

/* The file at `folder` and `name`, below the source's root. NULL without memory. */
floe_found *floe_found_new(floe_import_source *source, floe_view folder, floe_view name, const char *tag);
void floe_found_free_chain(floe_found *first);

/* For a temporary file of this process: what the source has said of the file, and nothing of the store. */
void floe_found_encode(const floe_found *file, floe_buf *out);
/* `*out` borrows its labels from `encoded`. */
floe_status floe_found_decode(floe_view encoded, floe_found **out, floe_error *err);

/* An entry that lies nowhere yet. It borrows the path. */
static inline floe_entry floe_found_entry(const floe_found *file, uint64_t checksum) {
    return (floe_entry){(const char *)file->path.data, file->size, file->modified_us, checksum,
                        .mode = file->mode};
}

/* floe_quote, for the source's own name of `relative`. */
#define floe_quote_in(source, relative) floe_quote_joined((source)->root, relative)
#define floe_found_quote(file) floe_quote_in((file)->source, (file)->relative)

/* FLOE_CONFLICT: the file `what`, such as "grew", while it was being read. */
floe_status floe_found_changed(const floe_found *file, const char *what, floe_error *err);

/* Such as "FIFO". NULL for what can be stored. */
const char *floe_special_kind(uint32_t mode);

/* The two things that a source may have to do with the store. */
floe_status floe_refuse_own_store(const floe_import_source *source, floe_error *err);
void floe_skip_own_store(const floe_import_source *source, floe_view relative);

#endif
