/* Object storage: one interface over a local folder, S3 and memory, or over storage of your own.
 *
 * An object's name is relative to the backend's root, with `/` between its parts. No part is empty, `.` or
 * `..`. Threads may share a backend, and it goes on working in the child of a fork. */
#ifndef FLOEBERG_BACKEND_H
#define FLOEBERG_BACKEND_H

#include <floeberg/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct floe_backend floe_backend;
typedef struct floe_upload floe_upload;

/* ---- Reads ---- */

typedef enum {
    FLOE_READ_RANGE, /* exactly `length` bytes at `offset`. An object that ends sooner is FLOE_CORRUPT */
    FLOE_READ_TAIL,  /* the last `length` bytes, or all of a shorter object. Sets `offset` and `length` */
    FLOE_READ_WHOLE  /* an object of at most `length` bytes, else FLOE_CORRUPT. Sets `length`, and `data` to
                        memory from malloc, which the caller frees with floe_free */
} floe_read_kind;

enum {
    FLOE_READ_METADATA = 1, /* immutable metadata: a hot tier keeps these bytes */
    FLOE_READ_COLD = 2,     /* go to cold storage, and drop what a hot tier holds of this object */
    /* On a tail read that guesses how long the metadata suffix is. A hot tier that holds a shorter suffix
     * answers with exactly that, so `length` may shrink although the object is longer. The guess is never
     * kept, since it may reach into content: pass the true suffix to floe_hot_tier_keep_suffix. */
    FLOE_READ_SUFFIX = 4,
    FLOE_READ_TOUCH = 8 /* set the object's time to now, if that is cheap: how a hot tier marks use */
};

/* One read. It, its name and its memory stay in place from the start until the wait or the cancel. */
typedef struct {
    const char *name;
    floe_read_kind kind;
    unsigned flags;
    uint64_t offset;
    size_t length; /* never 0 */
    void *data;
    uint64_t object_size; /* set by a tail or whole read */
    const char *tag;      /* if not NULL, fail with FLOE_CONFLICT unless the object still has this tag */
    void *state;          /* the backend's, while the read is under way */
    const char *version;  /* if not NULL, read the old version that was listed with this id */
    /* If not NULL, the caller needs only these ranges of the object, and the rest of `data` may stay
     * unwritten. They ascend, lie apart, and end with one of length 0. Their `data` is not used. */
    const floe_range *needed;
    uint64_t reserved; /* zero */
} floe_read;

/* A read that started ends in exactly one wait or cancel. One that failed to start needs neither. */
FLOE_API floe_status floe_backend_read_start(floe_backend *backend, floe_read *read, floe_error *err);
FLOE_API floe_status floe_backend_read_wait(floe_backend *backend, floe_read *read, floe_error *err);
FLOE_API void floe_backend_read_cancel(floe_backend *backend, floe_read *read);
/* Starts and waits. */
FLOE_API floe_status floe_backend_read(floe_backend *backend, floe_read *read, floe_error *err);

/* A length that the caller does not know, but never reads past. */
#define FLOE_UNKNOWN_LENGTH ((uint64_t)INT64_MAX)

/* An object of `length` bytes as a source, whose reads carry `flags`. Does no I/O, and borrows `backend`. */
FLOE_API floe_status floe_backend_open_source(floe_backend *backend, const char *name, uint64_t length,
                                              unsigned flags, floe_source **out, floe_error *err);

/* ---- Writes ---- */

enum {
    /* Finishing fails with FLOE_EXISTS if the name is taken, and with FLOE_UNKNOWN_OUTCOME if a reply was
     * lost and the storage cannot tell what happened. After FLOE_CONFLICT, write it again. On S3 it is one
     * request, and so at most 5 GiB. Without this flag an object is replaced atomically. */
    FLOE_IF_ABSENT = 1
};

/* Starts an object, which nobody sees until it is finished. An upload serves one thread at a time. */
FLOE_API floe_status floe_backend_create(floe_backend *backend, const char *name, unsigned flags,
                                         floe_upload **out, floe_error *err);
/* After a failed write, an upload can only be freed. */
FLOE_API floe_status floe_upload_write(floe_upload *upload, floe_view bytes, floe_error *err);
FLOE_API floe_sink floe_upload_sink(floe_upload *upload);
/* The bytes written so far. */
FLOE_API uint64_t floe_upload_length(const floe_upload *upload);
/* Says that all bytes from here on are metadata, for a hot tier to keep. Only the first call counts. */
FLOE_API void floe_upload_mark_suffix(floe_upload *upload);
/* Publishes the object, whole and durable. */
FLOE_API floe_status floe_upload_finish(floe_upload *upload, floe_error *err);
/* Aborts the upload unless it was finished. In the child of a fork it leaves the parent's upload alone. */
FLOE_API void floe_upload_free(floe_upload *upload);

/* Creates, writes and finishes. */
FLOE_API floe_status floe_backend_put(floe_backend *backend, const char *name, unsigned flags,
                                      floe_view bytes, floe_error *err);

/* Fails with FLOE_UNSUPPORTED and the reason if the storage does not honour FLOE_IF_ABSENT. `existing`
 * names an object that exists and holds `content`: the check may write those same bytes over it. If it sees
 * that the object is gone or has changed, it writes nothing and fails with FLOE_NOT_FOUND or FLOE_CONFLICT.
 */
FLOE_API floe_status floe_backend_check_if_absent(floe_backend *backend, const char *existing,
                                                  floe_view content, floe_error *err);

/* ---- Listing and removal ---- */

typedef struct {
    const char *name;
    uint64_t size;
    int64_t modified_us; /* by the storage's clock, since 1970 */
    const char *tag;     /* in a listing: changes when the content does. NULL if the storage has none */
    uint64_t reserved[2];
} floe_object;

/* `out->name` is `name`. */
FLOE_API floe_status floe_backend_stat(floe_backend *backend, const char *name, floe_object *out,
                                       floe_error *err);

/* Gets one object, lent for the call. Any status but FLOE_OK ends the listing with that status. */
typedef floe_status (*floe_object_visitor)(void *context, const floe_object *object, floe_error *err);

typedef struct {
    size_t size;
    const char *prefix; /* only names that start with these bytes */
    const char *after;  /* only names greater than this */
    uint64_t limit;     /* stop after this many. Default: all */
} floe_list_options;
#define FLOE_LIST_OPTIONS_INIT FLOE_SIZED(floe_list_options)

/* Visits finished objects at every depth, in byte order. A root that does not exist is empty. */
FLOE_API floe_status floe_backend_list(floe_backend *backend, const floe_list_options *options,
                                       floe_object_visitor visit, void *context, floe_error *err);

/* A name that does not exist is no error. */
FLOE_API floe_status floe_backend_remove(floe_backend *backend, const char *const *names, size_t count,
                                         floe_error *err);

/* ---- Remnants: what storage holds beside its objects ---- */

typedef enum {
    /* Neither finished nor aborted. It cannot be read. Once it is removed, its writer gets FLOE_CONFLICT. */
    FLOE_REMNANT_PARTIAL_UPLOAD,
    FLOE_REMNANT_OLD_VERSION,  /* of an object that was replaced or removed, in a bucket with versioning */
    FLOE_REMNANT_DELETE_MARKER /* hides the old versions of a removed object, so remove it after them */
} floe_remnant_kind;

typedef struct {
    floe_remnant_kind kind;
    const char *name; /* the object's. In a local folder, that of the temporary file */
    const char *id;   /* tells it from others of that name */
    uint64_t size;    /* 0 if the storage does not tell */
    int64_t modified_us;
    uint64_t reserved[2];
} floe_remnant;

/* Gets one remnant, lent for the call. Any status but FLOE_OK ends the listing with that status. */
typedef floe_status (*floe_remnant_visitor)(void *context, const floe_remnant *remnant, floe_error *err);

/* Visits the partial uploads, or the old versions together with the delete markers, in no set order. Remove
 * none before it returns. */
FLOE_API floe_status floe_backend_list_remnants(floe_backend *backend, floe_remnant_kind kind,
                                                floe_remnant_visitor visit, void *context, floe_error *err);
/* Removes remnants of one kind for good. One that is gone already is no error. */
FLOE_API floe_status floe_backend_remove_remnants(floe_backend *backend, floe_remnant_kind kind,
                                                  const char *const *names, const char *const *ids,
                                                  size_t count, floe_error *err);

/* ---- The backend itself ---- */

/* The storage's clock: what an object written now would have as `modified_us`. */
FLOE_API floe_status floe_backend_now(floe_backend *backend, int64_t *now_us, floe_error *err);

/* The root as an absolute path or URL, without a trailing slash. */
FLOE_API const char *floe_backend_location(const floe_backend *backend);

/* Traffic to cold storage since the backend was opened, retries included. */
typedef struct {
    uint64_t requests;
    uint64_t bytes_read;
    uint64_t bytes_written;
    uint64_t reserved[5];
} floe_io_stats;
FLOE_API floe_io_stats floe_backend_io_stats(floe_backend *backend);

/* A folder, which is made at the first write, but not again once it is removed: FLOE_CONFLICT. Going through
 * a symbolic link below it is FLOE_DENIED. */
FLOE_API floe_status floe_backend_open_local(const char *folder, floe_backend **out, floe_error *err);
/* Empty, and gone when it is closed. */
FLOE_API floe_status floe_backend_open_memory(floe_backend **out, floe_error *err);
/* End its reads, uploads and sources first. */
FLOE_API void floe_backend_close(floe_backend *backend);

/* ---- S3 ---- */

typedef enum {
    FLOE_S3_ADDRESSING_AUTO,   /* virtual hosts on Amazon's endpoints, paths elsewhere */
    FLOE_S3_ADDRESSING_PATH,   /* https://host/bucket/key */
    FLOE_S3_ADDRESSING_VIRTUAL /* https://bucket.host/key */
} floe_s3_addressing;

/* What is left out, or empty, comes from the AWS_* variables and the profile, as for the AWS tools. */
typedef struct {
    size_t size;
    const char *endpoint; /* such as "http://127.0.0.1:9000". Default: Amazon's, for the bucket's region */
    const char *region;
    const char *access_key_id; /* both keys or neither */
    const char *secret_access_key;
    const char *session_token;
    const char *profile;
    /* Asked now and then by a thread that waits for the server. True ends that call with FLOE_INTERRUPTED. */
    bool (*interrupted)(void *context);
    void *interrupted_context;
    floe_s3_addressing addressing;
    int anonymous; /* nonzero: look for no credentials, and sign nothing */
} floe_s3_options;
#define FLOE_S3_OPTIONS_INIT FLOE_SIZED(floe_s3_options)

/* `url` is "s3://bucket" or "s3://bucket/prefix", where the prefix is literal text. Copies the strings, and
 * reads the environment and the AWS configuration files, but sends nothing and starts no thread. Where no
 * credentials are found, requests are anonymous. */
FLOE_API floe_status floe_backend_open_s3(const char *url, const floe_s3_options *options, floe_backend **out,
                                          floe_error *err);

/* ---- Other storage ---- */

/* Storage of your own. Any thread may call these. Names and arguments have been checked, and each entry
 * behaves as the function above that is named after it. */
typedef struct {
    size_t size;
    floe_status (*read_start)(void *self, floe_read *read, floe_error *err);
    floe_status (*read_wait)(void *self, floe_read *read, floe_error *err);
    void (*read_cancel)(void *self, floe_read *read);
    floe_status (*create)(void *self, const char *name, unsigned flags, void **upload, floe_error *err);
    floe_status (*upload_write)(void *upload, floe_view bytes, floe_error *err);
    floe_status (*upload_finish)(void *upload, floe_error *err);
    void (*upload_free)(void *upload);
    floe_status (*stat)(void *self, const char *name, floe_object *out, floe_error *err);
    /* `options` is complete, and its strings are "" rather than NULL. */
    floe_status (*list)(void *self, const floe_list_options *options, floe_object_visitor visit,
                        void *context, floe_error *err);
    floe_status (*remove)(void *self, const char *const *names, size_t count, floe_error *err);
    floe_status (*now)(void *self, int64_t *now_us, floe_error *err);
    void (*close)(void *self);

    /* The rest may be NULL. */
    void (*upload_mark_suffix)(void *upload);
    floe_status (*check_if_absent)(void *self, const char *existing, floe_view content, floe_error *err);
    /* Without it, every call counts as one request. */
    floe_io_stats (*stats)(void *self);
    /* As in floe_source_ops. */
    uint64_t (*merge_gap)(void *self);
    /* A descriptor of the object, which the caller may keep open to read from, and closes; or -1 unless it
     * lies on a local disk. */
    floe_status (*open_mappable)(void *self, const char *name, int *descriptor, floe_error *err);
    /* A hint, early in an upload, that the object will have about `length` bytes. */
    void (*upload_expect)(void *upload, uint64_t length);
    /* Both or neither. Without them, the storage has no remnants. */
    floe_status (*list_remnants)(void *self, floe_remnant_kind kind, floe_remnant_visitor visit,
                                 void *context, floe_error *err);
    floe_status (*remove_remnants)(void *self, floe_remnant_kind kind, const char *const *names,
                                   const char *const *ids, size_t count, floe_error *err);
} floe_backend_ops;
#define FLOE_BACKEND_OPS_INIT FLOE_SIZED(floe_backend_ops)

/* Copies `ops` and `location`. Takes over `self`, and closes it on failure too. */
FLOE_API floe_status floe_backend_open(const floe_backend_ops *ops, void *self, const char *location,
                                       floe_backend **out, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
