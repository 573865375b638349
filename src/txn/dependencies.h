/* What a transaction's changes depend on: a note for each file that it read or set a condition on.
 * rebase.c checks the notes against the version that the commit is made on. */
#ifndef FLOE_TXN_DEPENDENCIES_H
#define FLOE_TXN_DEPENDENCIES_H

#include "table/store.h"
#include "util/hash.h"
#include "util/sorter.h"

typedef enum {
    /* Conditions on the store's file. */
    FLOE_DEP_ABSENT,    /* there is none */
    FLOE_DEP_CHECKSUM,  /* it has the checksum of `file` */
    FLOE_DEP_UNCHANGED, /* it is `file` in all that a reader can tell, or is absent as that is */
    FLOE_DEP_CONTENT,   /* it has the content and mode of `file`, which an import skipped */
    FLOE_DEP_REMOVED,   /* it is `file`, which the transaction removed, or is gone */
    FLOE_DEP_MOVED,     /* it is `file`, which the transaction moved */
    FLOE_DEP_SOURCE,    /* no condition: some new row has the bytes that `file` had at this path */
    /* Where the transaction's own file came from. */
    FLOE_DEP_ANNOTATED,  /* it is `file` in a new row, with `changes` to the labels */
    FLOE_DEP_INHERITED,  /* it has the labels of `file`, with `changes` */
    FLOE_DEP_RELABELLED, /* `changes` were made to it later */
    FLOE_DEP_OWN_LABELS, /* its labels owe nothing to the store's */
    FLOE_DEP_OWN_CONTENT /* a put has replaced the row that an annotation made */
} floe_dependency_kind;

/* A bit for each kind that a caller can state, and that may thus be untrue even without another writer. */
enum { FLOE_DEP_STATED = 1 << FLOE_DEP_ABSENT | 1 << FLOE_DEP_CHECKSUM | 1 << FLOE_DEP_UNCHANGED };

typedef struct {
    floe_dependency_kind kind;
    bool has_file;
    bool is_lost;         /* nothing is known of the file, which may have had labels */
    floe_entry file;      /* as it was read */
    uint64_t labels_hash; /* of the file's labels, or 0 if they were not read */
    floe_view changes;    /* as floe_attributes_merge takes them */
} floe_dependency;

/* Set `memory`, and leave the rest zero. */
typedef struct {
    size_t memory;
    floe_sorter *sorter; /* by path, and for one path in the order of the calls. NULL while there is none */
    unsigned kinds;      /* a bit for each kind that it holds */
    floe_buf encoded;
} floe_dependencies;

void floe_dependencies_release(floe_dependencies *dependencies);

/* `file` may be NULL. */
floe_status floe_dependencies_add(floe_dependencies *dependencies, floe_view path, floe_dependency_kind kind,
                                  const floe_entry *file, uint64_t labels_hash, floe_view changes,
                                  floe_error *err);
/* The same with neither a hash nor changes. */
static inline floe_status floe_dependencies_note(floe_dependencies *dependencies, floe_view path,
                                                 floe_dependency_kind kind, const floe_entry *file,
                                                 floe_error *err) {
    return floe_dependencies_add(dependencies, path, kind, file, 0, floe_view_of(""), err);
}

/* Adds all notes of `later`. */
floe_status floe_dependencies_join(floe_dependencies *dependencies, floe_dependencies *later,
                                   floe_error *err);

static inline bool floe_dependencies_have(const floe_dependencies *dependencies, floe_dependency_kind kind) {
    return dependencies->kinds >> kind & 1;
}

/* Reads a value of the sorter, which it borrows. */
floe_status floe_dependency_decode(floe_view value, const char *path, floe_dependency *out, floe_error *err);
floe_dependency_kind floe_dependency_kind_of(floe_view value);

/* Whether a FLOE_DEP_ABSENT or FLOE_DEP_CHECKSUM holds. `now` is the file at `path`, or NULL. */
floe_status floe_dependency_check(const floe_dependency *condition, const char *path, const floe_entry *now,
                                  floe_error *err);

static inline uint64_t floe_labels_hash(floe_view labels) { return labels.len ? floe_hash(labels) : 0; }

/* An entry without its path, as the bytes that it has in memory. That will do for this process's own
 * temporary files, and unlike an index value it need not be complete. */
enum { FLOE_ENTRY_BYTES = sizeof(floe_entry) - offsetof(floe_entry, size) };
static inline floe_view floe_entry_bytes(const floe_entry *file) {
    return floe_view_at((const char *)file + offsetof(floe_entry, size), FLOE_ENTRY_BYTES);
}
static inline floe_entry floe_entry_from_bytes(const uint8_t *bytes, const char *path) {
    floe_entry file = {.path = path};
    memcpy((char *)&file + offsetof(floe_entry, size), bytes, FLOE_ENTRY_BYTES);
    return file;
}

/* Whether two files differ at most in their labels. */
static inline bool floe_entries_alike(const floe_entry *a, const floe_entry *b) {
    return a->size == b->size && a->checksum == b->checksum && a->modified_us == b->modified_us &&
           a->mode == b->mode;
}
static inline bool floe_entries_same_row(const floe_entry *a, const floe_entry *b) {
    return a->listing == b->listing && a->row == b->row;
}
static inline bool floe_entry_has_labels(const floe_entry *file) {
    return file && file->flags & FLOE_ENTRY_HAS_ATTRIBUTES;
}

#endif
