/* Reads a table that may be damaged in every way that the library can, and aborts if a promise is broken.
 * The damage tests and the fuzz target share it. */
#ifndef TESTS_REFTABLE_EXERCISE_H
#define TESTS_REFTABLE_EXERCISE_H

#include "format/reftable/table.h"

#include <stdio.h>
#include <stdlib.h>

enum { EXERCISE_SAMPLES = 8, EXERCISE_LONGEST_SAMPLE = 64 };

/* Starts as {0}, but for the hook. */
typedef struct {
    void (*after_record)(void *context); /* optional */
    void *context;
    uint64_t records, failures;
    floe_error error;
    floe_buf key, previous;
    /* Names and ids that a scan has met, to be sought later. */
    uint8_t names[EXERCISE_SAMPLES][EXERCISE_LONGEST_SAMPLE], ids[EXERCISE_SAMPLES][FLOE_REFTABLE_SHA256];
    size_t name_lengths[EXERCISE_SAMPLES];
    uint8_t checksum; /* of all bytes handed out, so that a sanitizer sees each being read */
} exercise;

static inline void exercise_insist(const exercise *e, bool holds, const char *promise) {
    if (holds) return;
    fprintf(stderr, "broken: %s (%s)\n", promise, e->error.message);
    abort();
}

static inline bool exercise_passes(exercise *e, floe_status s) {
    if (!s) return true;
    e->failures++;
    exercise_insist(e, s == FLOE_CORRUPT || s == FLOE_UNSUPPORTED, "damage is reported as such");
    exercise_insist(e, strstr(e->error.message, " at byte "), "a message has the offset");
    return false;
}

static inline void exercise_touch(exercise *e, const floe_view *views, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < views[i].len; at++) e->checksum ^= views[i].data[at];
}

static inline void exercise_note(exercise *e, floe_view name, floe_view id) {
    exercise_insist(e, name.len && !name.data[name.len], "a NUL follows a name");
    floe_buf_view_append(&e->key, name);
    if (e->after_record) e->after_record(e->context);
    size_t slot = e->records++ % 61;
    if (slot >= EXERCISE_SAMPLES) return;
    e->name_lengths[slot] = (size_t)floe_min(name.len, EXERCISE_LONGEST_SAMPLE);
    memcpy(e->names[slot], name.data, e->name_lengths[slot]);
    memcpy(e->ids[slot], id.data, (size_t)floe_min(id.len, FLOE_REFTABLE_SHA256));
}

/* Takes a record and leaves its key in `key`. False at the end and on failure. */
static inline bool exercise_next(exercise *e, floe_reftable_iter *it, floe_reftable_kind kind) {
    floe_buf_clear(&e->key);
    if (kind == FLOE_REFTABLE_REFS) {
        const floe_reftable_ref *ref;
        if (!exercise_passes(e, floe_reftable_iter_next_ref(it, &ref, &e->error)) || !ref) return false;
        exercise_note(e, ref->name, ref->value);
        exercise_touch(e, (floe_view[]){ref->value, ref->peeled}, 2);
    } else {
        const floe_reftable_log *log;
        if (!exercise_passes(e, floe_reftable_iter_next_log(it, &log, &e->error)) || !log) return false;
        exercise_note(e, log->name, log->new_id);
        exercise_touch(e, (floe_view[]){log->old_id, log->new_id, log->committer, log->email, log->message},
                       5);
        floe_key_append_update(&e->key, log->update_index);
    }
    return true;
}

/* Whatever the damage, keys only grow, so a caller's loop of seeks ends. */
static inline void exercise_scan(exercise *e, floe_reftable_iter *it, floe_reftable_kind kind, floe_view from,
                                 size_t steps) {
    if (!exercise_passes(e, floe_reftable_iter_seek(it, from, &e->error))) return;
    floe_buf_set(&e->previous, from, NULL);
    for (size_t i = 0; i < steps && exercise_next(e, it, kind); i++) {
        int order = floe_view_compare(floe_buf_view(&e->previous), floe_buf_view(&e->key));
        exercise_insist(e, order < 0 || (!order && !i), "keys are in order");
        floe_buf_set(&e->previous, floe_buf_view(&e->key), NULL);
    }
}

static inline void exercise_view(exercise *e, floe_reftable *table, floe_reftable_kind kind, bool merged) {
    floe_reftable_iter_options options = {sizeof options, kind, .show_deletions = !merged};
    floe_reftable_iter *it;
    floe_status s =
        merged ? floe_reftable_iter_new_merged((floe_reftable *[]){table, table}, 2, &options, &it, NULL)
               : floe_reftable_iter_new(table, &options, &it, NULL);
    exercise_insist(e, !s, "an iterator is made without I/O");
    exercise_scan(e, it, kind, floe_view_of(""), SIZE_MAX);
    for (size_t i = 0; i < EXERCISE_SAMPLES; i++) {
        uint8_t copy[EXERCISE_LONGEST_SAMPLE];
        size_t slot = i * 3 % EXERCISE_SAMPLES, length;
        floe_view name = {memcpy(copy, e->names[slot], sizeof copy), e->name_lengths[slot]};
        exercise_scan(e, it, kind, name, 5);
        if (kind == FLOE_REFTABLE_LOGS) continue;
        const floe_reftable_ref *ref;
        if (exercise_passes(e, floe_reftable_iter_find(it, name, &ref, &e->error)) && ref)
            exercise_insist(e, floe_view_equal(ref->name, name), "a find gives the name that was asked for");
        uint64_t offset;
        if (!merged && exercise_passes(e, floe_reftable_iter_locate(it, name, &offset, &length, &e->error)))
            exercise_insist(e, floe_fits(offset, length, table->info.length), "a block lies in its table");
        floe_view id = {e->ids[slot], table->info.hash};
        if (exercise_passes(e, floe_reftable_iter_seek_object(it, id, &e->error)))
            while (exercise_next(e, it, kind)) continue;
    }
    exercise_scan(e, it, kind, floe_view_of("\xff"), 5);
    floe_reftable_iter_free(it);
}

static inline void exercise_source(exercise *e, floe_source *source) {
    floe_reftable *table;
    if (!exercise_passes(e, floe_reftable_open(source, &table, &e->error))) return;
    for (int view = 0; view < 4; view++)
        exercise_view(e, table, view < 2 ? FLOE_REFTABLE_REFS : FLOE_REFTABLE_LOGS, view % 2);
    floe_reftable_close(table);
    floe_buf_release(&e->key);
    floe_buf_release(&e->previous);
}

/* Works on a copy of the exact length, so that a sanitizer sees a read past its end. */
static inline void exercise_bytes(exercise *e, floe_view bytes, bool lends) {
    uint8_t *copy = malloc(bytes.len ? bytes.len : 1);
    floe_source *source;
    if (!copy) abort();
    memcpy(copy, bytes.data, bytes.len);
    if (floe_source_open_memory((floe_view){copy, bytes.len}, "t.ref", &source, NULL)) abort();
    if (!lends) source->ops.borrow = NULL;
    exercise_source(e, source);
    floe_source_close(source);
    free(copy);
}

#endif
