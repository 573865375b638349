/* What every floeberg header shares: statuses, errors, byte views, sources and sinks.
 *
 * Conventions of the whole API:
 * - A call that can fail returns a status and takes the caller's error last. The error may be NULL.
 * - A handle returned through `out` is NULL on failure. Every `free` and `close` accepts NULL.
 * - A struct that starts with `size` may grow at its end: start from its _INIT macro. Zero is each field's
 *   default, and NULL stands for all defaults.
 * - So may one that the library makes and lends by pointer, one at a time. A field `reserved` is zero.
 * - What a callback is given is lent for that call. A call keeps none of its arguments unless it says so.
 * - A call that opens or changes a store refuses a flag or an option of a later release with FLOE_INVALID.
 * - The library never prints and never exits. */
#ifndef FLOEBERG_BASE_H
#define FLOEBERG_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the _INIT macros are made of. C++ has no designated initializers before C++20, and warns of them
 * after. */
#ifdef __cplusplus
extern "C++" template <typename T> inline T floe_sized() noexcept {
    T value = T();
    value.size = sizeof value;
    return value;
}
#define FLOE_SIZED(type) floe_sized<type>()
#else
#define FLOE_SIZED(type)                                                                                     \
    { .size = sizeof(type) }
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define FLOE_API __attribute__((visibility("default")))

/* New statuses are appended. */
typedef enum {
    FLOE_OK,
    FLOE_INVALID,         /* a bad argument, or input past a stated limit */
    FLOE_NOT_FOUND,       /* no such file, object, version or store */
    FLOE_EXISTS,          /* the name is taken */
    FLOE_CORRUPT,         /* stored bytes are cut or damaged */
    FLOE_IO,              /* the disk, the network or the server failed */
    FLOE_DENIED,          /* no permission, bad credentials, or a read-only store */
    FLOE_NO_MEMORY,       /* an allocation failed */
    FLOE_UNSUPPORTED,     /* well formed, but beyond this release or this server */
    FLOE_CONFLICT,        /* another writer got in the way */
    FLOE_UNKNOWN_OUTCOME, /* a write may or may not have taken effect */
    FLOE_INTERRUPTED,     /* the caller asked to stop */
    FLOE_EXPIRED          /* maintenance has removed the version that is being read */
} floe_status;

typedef struct {
    floe_status status;
    char message[1024]; /* one line of UTF-8 without control characters, safe for a terminal */
} floe_error;

/* Borrowed bytes. */
typedef struct {
    const uint8_t *data;
    size_t len;
} floe_view;

/* The release, such as "1.2.0". */
FLOE_API const char *floe_version(void);

/* Frees memory that the library handed to the caller, where a header says so. */
FLOE_API void floe_free(void *memory);

/* Reads bytes, or a number and a unit: 500M, 1.5G and 10GiB count in 1024s, 10GB in 1000s. */
FLOE_API floe_status floe_size_parse(const char *text, uint64_t *bytes, floe_error *err);

/* Fills `err` from a printf format and returns `status`: for callbacks, sources and backends of your own. */
FLOE_API floe_status floe_error_set(floe_error *err, floe_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The length of the UTF-8 character that `text` starts with, or 0 if it is empty or not valid there. */
FLOE_API size_t floe_utf8_length(floe_view text);

/* ---- Sources: bytes to read, by range ---- */

typedef struct floe_source floe_source;

/* `length` bytes at `offset`, to be put at `data`. */
typedef struct {
    uint64_t offset;
    size_t length;
    void *data;
} floe_range;

/* A source of your own. Ranges are never empty and never pass its end. Only `read` is required. */
typedef struct {
    size_t size;
    /* Fills every range, in parallel if it can, or fails. */
    floe_status (*read)(void *self, const floe_range *ranges, size_t count, floe_error *err);
    /* For bytes that lie in memory: lends a range until the source is closed. */
    floe_status (*borrow)(void *self, uint64_t offset, size_t length, const uint8_t **out, floe_error *err);
    /* All three or none: they let reads of several sources overlap. A started read ends in one wait or
     * one cancel, after which its memory may be freed. */
    floe_status (*start)(void *self, const floe_range *range, void **ticket, floe_error *err);
    floe_status (*wait)(void *self, void *ticket, floe_error *err);
    void (*cancel)(void *self, void *ticket);
    /* Ranges at most this far apart are cheaper to read as one: latency times bandwidth. */
    uint64_t (*merge_gap)(void *self);
    void (*close)(void *self);
} floe_source_ops;
#define FLOE_SOURCE_OPS_INIT FLOE_SIZED(floe_source_ops)

/* Copies `ops` and `name`, which messages show. Takes over `self`, and closes it on failure too. */
FLOE_API floe_status floe_source_open(const floe_source_ops *ops, void *self, const char *name,
                                      uint64_t length, floe_source **out, floe_error *err);
/* Borrows `bytes` until the source is closed. Threads may share it. */
FLOE_API floe_status floe_source_open_memory(floe_view bytes, const char *name, floe_source **out,
                                             floe_error *err);
/* A local file. Threads may share it. */
FLOE_API floe_status floe_source_open_file(const char *path, floe_source **out, floe_error *err);
FLOE_API void floe_source_close(floe_source *source);

FLOE_API uint64_t floe_source_length(const floe_source *source);
FLOE_API const char *floe_source_name(const floe_source *source);
/* Reads one range. A range past the end is FLOE_CORRUPT: the object is shorter than its reader was told. */
FLOE_API floe_status floe_source_read(floe_source *source, uint64_t offset, size_t length, void *data,
                                      floe_error *err);

/* How a batch of ranges becomes requests. */
typedef struct {
    size_t size;
    uint64_t merge_gap; /* merge ranges at most this far apart. Default: the source's. See FLOE_NO_GAP */
    uint64_t merge_cap; /* never merge past this length; a longer lone range is still read. Default: 8 MiB */
} floe_plan_options;
#define FLOE_PLAN_OPTIONS_INIT FLOE_SIZED(floe_plan_options)
/* A `merge_gap` that merges only ranges that touch or overlap. */
#define FLOE_NO_GAP UINT64_MAX

/* Reads ranges in any order, overlapping or empty. All are checked before any I/O; neighbours are merged,
 * and the merged ranges are read in parallel. */
FLOE_API floe_status floe_source_read_ranges(floe_source *source, const floe_range *ranges, size_t count,
                                             const floe_plan_options *options, floe_error *err);

/* ---- Sinks: bytes to write, in order ---- */

typedef struct {
    /* Takes all of `bytes`, or fails. */
    floe_status (*write)(void *self, floe_view bytes, floe_error *err);
    void *self;
} floe_sink;

/* A sink on an open file descriptor, which stays the caller's. */
FLOE_API floe_sink floe_sink_for_descriptor(int descriptor);

#ifdef __cplusplus
}
#endif
#endif
