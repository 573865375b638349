/* Reftable, git's format for sorted refs and their logs: tables, merged views, iterators and stacks. */
#ifndef FLOEBERG_REFTABLE_H
#define FLOEBERG_REFTABLE_H

#include <floeberg/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A name is any 1 to this many bytes. Names are ordered by their bytes. */
#define FLOE_REFTABLE_MAX_NAME 65535

/* Each value is the length of an object id. */
typedef enum { FLOE_REFTABLE_SHA1 = 20, FLOE_REFTABLE_SHA256 = 32 } floe_reftable_hash;

typedef enum {
    FLOE_REFTABLE_DELETION, /* a tombstone, which hides the name in older tables */
    FLOE_REFTABLE_OBJECT,   /* `value` is an object id */
    FLOE_REFTABLE_PEELED,   /* `value` is a tag's id, and `peeled` the id of what it tags */
    FLOE_REFTABLE_SYMBOLIC  /* `value` is the target: any bytes */
} floe_reftable_ref_type;

typedef struct {
    floe_view name;
    uint64_t update_index;
    floe_reftable_ref_type type;
    floe_view value, peeled;
} floe_reftable_ref;

/* Logs are ordered by name, and within a name from the highest update index down. */
typedef struct {
    floe_view name;
    uint64_t update_index;
    bool deleted; /* a tombstone, which has none of the fields below */
    floe_view old_id, new_id;
    floe_view committer, email;
    uint64_t time_s; /* since 1970 */
    int16_t zone;    /* as stored. For -08:30 git has -830, where its specification says -510 */
    floe_view message;
} floe_reftable_log;

/* ---- Writing a table ---- */

typedef struct floe_reftable_writer floe_reftable_writer;

typedef struct {
    size_t size;
    uint64_t min_update_index, max_update_index; /* every ref's update index lies between these */
    uint32_t block_size;                         /* 64 to 16,777,215. Default: 4,096 */
    uint32_t restart_interval;                   /* records between two whole keys. Default: 16 */
    floe_reftable_hash hash;                     /* default: SHA-1 */
    uint16_t version;                            /* default: 1 for SHA-1, 2 for SHA-256 */
    bool unaligned;       /* no padding, and a block grows past `block_size` for a record that needs it */
    bool no_object_index; /* a search by object id then reads every ref */
} floe_reftable_writer_options;
#define FLOE_REFTABLE_WRITER_OPTIONS_INIT FLOE_SIZED(floe_reftable_writer_options)

/* A writer serves one thread, and hands each block to `sink` as it fills. */
FLOE_API floe_status floe_reftable_writer_new(floe_sink sink, const floe_reftable_writer_options *options,
                                              floe_reftable_writer **out, floe_error *err);
/* Add all refs in order, then all logs in order. A record that is refused (FLOE_INVALID) is left out and the
 * writer goes on; after any other failure it can only be freed. */
FLOE_API floe_status floe_reftable_writer_add_ref(floe_reftable_writer *writer, const floe_reftable_ref *ref,
                                                  floe_error *err);
FLOE_API floe_status floe_reftable_writer_add_log(floe_reftable_writer *writer, const floe_reftable_log *log,
                                                  floe_error *err);
FLOE_API floe_status floe_reftable_writer_finish(floe_reftable_writer *writer, floe_error *err);
/* The bytes that the sink has taken so far. */
FLOE_API uint64_t floe_reftable_writer_length(const floe_reftable_writer *writer);
FLOE_API void floe_reftable_writer_free(floe_reftable_writer *writer);

/* ---- Reading a table ---- */

typedef struct floe_reftable floe_reftable;

/* What the header and the footer say. A position is 0 for a part that is absent or comes first. */
typedef struct {
    unsigned version;
    floe_reftable_hash hash;
    uint32_t block_size; /* 0 if unaligned */
    uint64_t length;
    uint64_t min_update_index, max_update_index;
    bool has_refs, has_logs;
    unsigned object_id_length; /* of the abbreviations in object blocks */
    uint64_t ref_index_position, object_position, object_index_position, log_position, log_index_position;
} floe_reftable_info;

/* Reads the header and the footer. Borrows `source` until the table is closed. Threads may share a table if
 * they may share its source. Bytes that the source lends may turn to zeros at any time: reads then fail or
 * give wrong records, but stay within bounds. */
FLOE_API floe_status floe_reftable_open(floe_source *source, floe_reftable **out, floe_error *err);
FLOE_API const floe_reftable_info *floe_reftable_describe(const floe_reftable *table);
FLOE_API void floe_reftable_close(floe_reftable *table);

/* ---- Iterators ----
 *
 * An iterator serves one thread. It is made without I/O, starts at the first record, and may be sought any
 * number of times: forward or back, after its end, a miss or a failure. It keeps its blocks and buffers, so a
 * warm seek allocates nothing. It also remembers the long runs of tombstones that it has crossed.
 *
 * A record is lent until the next call on its iterator, to which its bytes may be passed. A NUL follows its
 * name. */

typedef struct floe_reftable_iter floe_reftable_iter;

typedef enum { FLOE_REFTABLE_REFS, FLOE_REFTABLE_LOGS } floe_reftable_kind;

typedef struct {
    size_t size;
    floe_reftable_kind kind;
    uint32_t show_deletions; /* if not 0, tombstones are handed out too */
} floe_reftable_iter_options;
#define FLOE_REFTABLE_ITER_OPTIONS_INIT FLOE_SIZED(floe_reftable_iter_options)

/* Borrows `table`. */
FLOE_API floe_status floe_reftable_iter_new(const floe_reftable *table,
                                            const floe_reftable_iter_options *options,
                                            floe_reftable_iter **out, floe_error *err);
/* One view of several tables, oldest first: the newest record of each key wins. Borrows the tables, but not
 * the array. */
FLOE_API floe_status floe_reftable_iter_new_merged(floe_reftable *const *tables, size_t count,
                                                   const floe_reftable_iter_options *options,
                                                   floe_reftable_iter **out, floe_error *err);
FLOE_API void floe_reftable_iter_free(floe_reftable_iter *it);

/* Moves to the first ref or log whose name is `name` or later. */
FLOE_API floe_status floe_reftable_iter_seek(floe_reftable_iter *it, floe_view name, floe_error *err);
/* Moves to the newest log of `name` at or below `update_index`, or to what follows it. */
FLOE_API floe_status floe_reftable_iter_seek_log(floe_reftable_iter *it, floe_view name,
                                                 uint64_t update_index, floe_error *err);
/* Until the next seek, gives only the refs whose value or peeled value is the object `id`, in order. */
FLOE_API floe_status floe_reftable_iter_seek_object(floe_reftable_iter *it, floe_view id, floe_error *err);

/* `*out` is NULL at the end. After a failure, seek first. */
FLOE_API floe_status floe_reftable_iter_next_ref(floe_reftable_iter *it, const floe_reftable_ref **out,
                                                 floe_error *err);
FLOE_API floe_status floe_reftable_iter_next_log(floe_reftable_iter *it, const floe_reftable_log **out,
                                                 floe_error *err);

/* The ref called `name`, or NULL. It stops at the newest table that has the name and passes over no
 * tombstones, so it beats a seek. It leaves no position: seek before the next `next`. */
FLOE_API floe_status floe_reftable_iter_find(floe_reftable_iter *it, floe_view name,
                                             const floe_reftable_ref **out, floe_error *err);

/* ---- Stacks ----
 *
 * A folder of tables and their `tables.list`, such as `.git/reftable`. Any number of stacks and of git
 * processes may work on it at once. A stack serves one thread, and sees the folder as of its last reload. */

typedef struct floe_reftable_stack floe_reftable_stack;

typedef struct {
    size_t size;
    /* How tables are written; copied, and may be NULL. The stack sets the update indexes. The hash defaults
     * to that of the tables that are there, and must agree with it. */
    const floe_reftable_writer_options *tables;
    int64_t lock_timeout_ms; /* then FLOE_CONFLICT. Default: 1,000. Negative: do not wait */
    uint32_t file_mode;      /* as for chmod, like core.sharedRepository. Default: 0666 less the umask */
    uint32_t no_auto_compaction;
} floe_reftable_stack_options;
#define FLOE_REFTABLE_STACK_OPTIONS_INIT FLOE_SIZED(floe_reftable_stack_options)

/* The folder must exist. Without a `tables.list`, the stack is empty. */
FLOE_API floe_status floe_reftable_stack_open(const char *folder, const floe_reftable_stack_options *options,
                                              floe_reftable_stack **out, floe_error *err);
/* Takes up what others have written. On failure the stack stays as it was. */
FLOE_API floe_status floe_reftable_stack_reload(floe_reftable_stack *stack, floe_error *err);
FLOE_API void floe_reftable_stack_close(floe_reftable_stack *stack);

/* The tables, oldest first, lent until the next call that reloads. */
FLOE_API floe_reftable *const *floe_reftable_stack_tables(const floe_reftable_stack *stack, size_t *count);
FLOE_API uint64_t floe_reftable_stack_next_update_index(const floe_reftable_stack *stack);

/* A merged view of the stack as it is now. It stays valid and unchanged through reloads, compactions and the
 * stack's closing, and may go to another thread. */
FLOE_API floe_status floe_reftable_stack_iter_new(floe_reftable_stack *stack,
                                                  const floe_reftable_iter_options *options,
                                                  floe_reftable_iter **out, floe_error *err);

/* Shuts other writers out and reloads, so that an addition can depend on what is read meanwhile. The lock
 * ends with the next add (whatever its result), unlock or close. A forked child does not hold it. */
FLOE_API floe_status floe_reftable_stack_lock(floe_reftable_stack *stack, floe_error *err);
FLOE_API void floe_reftable_stack_unlock(floe_reftable_stack *stack);

/* Adds refs and logs, in any order, as one table: all or none, and durably. Locks and reloads first, unless
 * the lock is held. An update index of 0 stands for the next one.
 *
 * git's rules apply: names and targets are valid ref names (or FLOE_INVALID), no ref's name is a folder of
 * another's (or FLOE_EXISTS), and a log's message is one line, which gets a newline if it lacks one.
 * Unless tables are unaligned, each ref and each log fits in a block.
 *
 * Tables are then merged until each is at least twice the size of the next. If that fails, it is left to a
 * later addition. */
FLOE_API floe_status floe_reftable_stack_add(floe_reftable_stack *stack, const floe_reftable_ref *refs,
                                             size_t ref_count, const floe_reftable_log *logs,
                                             size_t log_count, floe_error *err);

/* A log expires if it is before either bound. */
typedef struct {
    size_t size;
    uint64_t before_time_s, before_update_index;
} floe_reftable_expiry;
#define FLOE_REFTABLE_EXPIRY_INIT FLOE_SIZED(floe_reftable_expiry)

/* Merges all tables into one, without tombstones and expired logs. Others can add meanwhile. FLOE_CONFLICT
 * if another compaction holds one of the tables. */
FLOE_API floe_status floe_reftable_stack_compact(floe_reftable_stack *stack,
                                                 const floe_reftable_expiry *expiry, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
