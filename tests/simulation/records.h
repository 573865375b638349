/* The files that clients read, change and write back, and what each such change must do to them. */
#ifndef TESTS_SIMULATION_RECORDS_H
#define TESTS_SIMULATION_RECORDS_H

#include "support/stores.h"

#include <stdlib.h>

enum { KEYS = 3, RECORD_TEXT = 96 };
typedef enum { COUNTER, LOCK, LABELLED, RECORDS } record_id;
static const char *const record_paths[RECORDS] = {"a/counter", "b/lock", "e/labelled"};

/* Its content is a number, and so is the label of each key. 0 stands for no file, and for no label. */
typedef struct {
    uint64_t number, labels[KEYS];
} record_state;

typedef enum { NO_EDIT, INCREMENT, ACQUIRE, REMOVE, REPLACE, RESET, ANNOTATE } edit_kind;

typedef struct {
    edit_kind kind;
    record_id id;
    record_state seen; /* what its client read */
    size_t key;
    uint64_t number; /* for the content or the label */
} edit;

static bool records_equal(record_state a, record_state b) { return !memcmp(&a, &b, sizeof a); }

/* Why the edit must not be committed where the file is `now`, or NULL. */
static const char *edit_obstacle(const edit *e, record_state now) {
    switch (e->kind) {
    case INCREMENT: return now.number + 1 != e->number ? "an increment is lost" : NULL;
    case ACQUIRE: return now.number ? "two clients hold the lock" : NULL;
    case REMOVE: return now.number && !records_equal(now, e->seen) ? "a delete has undone a write" : NULL;
    case ANNOTATE:
        if (!now.number) return "a label has undone a delete";
        return now.labels[e->key] != e->seen.labels[e->key] ? "a label has overruled another" : NULL;
    default: return NULL;
    }
}

static void edit_apply(const edit *e, record_state *file) {
    if (e->kind == REMOVE || e->kind == RESET) *file = (record_state){0};
    if (e->kind == ANNOTATE)
        file->labels[e->key] = e->number;
    else if (e->kind != REMOVE)
        file->number = e->number;
}

/* `entry->path` is NULL if there is no such file. */
static floe_status record_read(floe_store *store, record_id id, record_state *out, floe_entry *entry,
                               floe_error *err) {
    char text[RECORD_TEXT] = "", *labels;
    *out = (record_state){0};
    floe_status s = floe_store_stat(store, record_paths[id], entry, err);
    if (s) entry->path = NULL;
    if (s) return s == FLOE_NOT_FOUND ? FLOE_OK : s;
    FLOE_TRY(floe_store_read_entry(store, entry, text, err));
    out->number = strtoull(text, NULL, 10);
    FLOE_TRY(floe_store_attributes(store, entry, &labels, err));
    for (size_t key = 0; key < KEYS; key++) {
        const char *at = strchr(labels, 'a' + (int)key);
        if (at) out->labels[key] = strtoull(at + strlen("a\":"), NULL, 10);
    }
    floe_free(labels);
    return FLOE_OK;
}

#endif
