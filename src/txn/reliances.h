/* What a transaction has read and relies on: records by path, in bounded memory. rebase.c judges them. */
#ifndef FLOE_TXN_RELIANCES_H
#define FLOE_TXN_RELIANCES_H

#include "table/store.h"
#include "util/hash.h"
#include "util/sorter.h"

typedef enum {
    /* Conditions on the store's file. */
    FLOE_RELY_ABSENT,    /* there is none */
    FLOE_RELY_CHECKSUM,  /* it has the checksum of `file` */
    FLOE_RELY_UNCHANGED, /* it is `file` in all that a reader can tell, or is absent as that is */
    FLOE_RELY_CONTENT,   /* it has the content and mode of `file`, which an import skipped */
    FLOE_RELY_REMOVED,   /* it is `file`, which the transaction removed, or is gone */
    /* Where the transaction's own file came from. */
    FLOE_RELY_ANNOTATED,  /* it is a copy of `file`, with `changes` to the labels */
    FLOE_RELY_INHERITED,  /* it has the labels of `file`, with `changes` */
    FLOE_RELY_RELABELLED, /* `changes` were made to it later */
    FLOE_RELY_OWN_LABELS, /* its labels owe nothing to the store's */
    FLOE_RELY_OWN_CONTENT /* a put has replaced the copy that an annotation made */
} floe_reliance_kind;

typedef struct {
    floe_reliance_kind kind;
    bool has_file;
    bool is_lost;         /* nothing is known of the file, which may have had labels */
    floe_entry file;      /* as it was read */
    uint64_t labels_hash; /* of the file's labels, or 0 if they were not read */
    floe_view changes;    /* as floe_attributes_merge takes them */
} floe_reliance;

/* Set `memory`, and leave the rest zero. */
typedef struct {
    size_t memory;
    floe_sorter *sorter; /* by path, and for one path in the order of the calls. NULL while there is none */
    unsigned kinds;      /* a bit for each kind that it holds */
    floe_buf encoded;
} floe_reliances;

void floe_reliances_release(floe_reliances *reliances);

/* `file` may be NULL. */
floe_status floe_reliances_add(floe_reliances *reliances, floe_view path, floe_reliance_kind kind,
                               const floe_entry *file, uint64_t labels_hash, floe_view changes,
                               floe_error *err);
/* The same with neither a hash nor changes. */
static inline floe_status floe_reliances_note(floe_reliances *reliances, floe_view path,
                                              floe_reliance_kind kind, const floe_entry *file,
                                              floe_error *err) {
    return floe_reliances_add(reliances, path, kind, file, 0, floe_view_of(""), err);
}

static inline bool floe_reliances_have(const floe_reliances *reliances, floe_reliance_kind kind) {
    return reliances->kinds >> kind & 1;
}

/* Reads a value of the sorter, which it borrows. */
floe_status floe_reliance_decode(floe_view value, const char *path, floe_reliance *out, floe_error *err);
floe_reliance_kind floe_reliance_kind_of(floe_view value);

static inline uint64_t floe_labels_hash(floe_view labels) { return labels.len ? floe_hash(labels) : 0; }

/* Whether two files differ at most in their labels. */
static inline bool floe_entries_alike(const floe_entry *a, const floe_entry *b) {
    return a->size == b->size && a->checksum == b->checksum && a->modified_us == b->modified_us &&
           a->mode == b->mode;
}
static inline bool floe_entries_same_row(const floe_entry *a, const floe_entry *b) {
    return a->pack == b->pack && a->row == b->row;
}
static inline bool floe_entry_has_labels(const floe_entry *file) {
    return file && file->flags & FLOE_ENTRY_HAS_ATTRIBUTES;
}

#endif
