/* Sorts removed and new files so that each possible move is a pair of neighbours. */
#include "ops/import/moves.h"

#include "ops/import/stamps.h"
#include "util/hash.h"
#include "util/sorter.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    SORT_SHARE = 4,
    NUMBER_BYTES = 8,
    GROUP_BYTES = 3 * NUMBER_BYTES + 1,
    BATCH_BYTES = 8 << 20,
    STEPS_BETWEEN_CHECKS = 4096
};

enum { REMOVED, NEW };

struct floe_mirror_moves {
    floe_import *import;
    size_t memory;
    /* The key is a file's group, its path backwards, and a slash. The value is REMOVED and its entry, or NEW
     * and the file as floe_found_encode gives it. */
    floe_sorter *files;
    bool has_removed, has_new;
    floe_entry_table *candidates;
    /* The key is the stored listing and row. The value is that entry, its path and a NUL, and the new file.
     * That path is empty unless the file has moved. */
    floe_sorter *outcomes;
    floe_buf key, value;
};

floe_status floe_mirror_moves_new(floe_import *import, floe_mirror_moves **out, floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_mirror_moves){import, .memory = floe_store_tuning(import->store)->sort_bytes / SORT_SHARE};
    return floe_sorter_new((*out)->memory, &(*out)->files, err);
}

void floe_mirror_moves_free(floe_mirror_moves *m) {
    if (!m) return;
    floe_sorter_free(m->files);
    floe_entry_table_free(m->candidates);
    floe_sorter_free(m->outcomes);
    floe_buf_release(&m->key);
    floe_buf_release(&m->value);
    free(m);
}

static floe_status check_now_and_then(const floe_mirror_moves *m, uint64_t steps, floe_error *err) {
    return steps % STEPS_BETWEEN_CHECKS ? FLOE_OK
                                        : floe_check_interrupt(floe_store_env(m->import->store), err);
}

static floe_status add_record(floe_mirror_moves *m, floe_sorter *sorter, floe_error *err) {
    FLOE_TRY(floe_buf_status(&m->key, err));
    FLOE_TRY(floe_buf_status(&m->value, err));
    return floe_sorter_add(sorter, floe_buf_view(&m->key), floe_buf_view(&m->value), err);
}

/* ---- Noting files ---- */

static void append_backwards(floe_buf *out, floe_view text) {
    uint8_t *to = floe_buf_extend(out, text.len);
    for (size_t i = 0; to && i < text.len; i++) to[i] = text.data[text.len - 1 - i];
}

static int64_t time_of(const floe_mirror_moves *m, const floe_entry *file) {
    return m->import->moves_by_content && file->size >= FLOE_TELLING_BYTES ? 0 : file->modified_us;
}

static void begin_file(floe_mirror_moves *m, const floe_entry *file, uint8_t kind) {
    floe_buf_clear(&m->key);
    floe_buf_be(&m->key, file->checksum, NUMBER_BYTES);
    floe_buf_be(&m->key, file->size, NUMBER_BYTES);
    floe_buf_be(&m->key, (uint64_t)time_of(m, file), NUMBER_BYTES);
    floe_buf_byte(&m->key, S_ISLNK(file->mode));
    append_backwards(&m->key, floe_view_of(file->path));
    floe_buf_byte(&m->key, '/');
    floe_buf_clear(&m->value);
    floe_buf_byte(&m->value, kind);
}

floe_status floe_mirror_moves_note_removed(floe_mirror_moves *m, const floe_entry *file, floe_error *err) {
    m->has_removed = true;
    begin_file(m, file, REMOVED);
    floe_buf_append(&m->value, file, sizeof *file);
    return add_record(m, m->files, err);
}

bool floe_mirror_moves_have_removed(const floe_mirror_moves *m) { return m->has_removed; }

floe_status floe_mirror_moves_note_new(floe_mirror_moves *m, const floe_found *file, uint64_t checksum,
                                       floe_error *err) {
    floe_entry entry = floe_found_entry(file, checksum);
    m->has_new = true;
    begin_file(m, &entry, NEW);
    floe_found_encode(file, &m->value);
    return add_record(m, m->files, err);
}

/* The entry of a removed file. Its path lies in `path`. */
static floe_status decode_removed(floe_view key, floe_view value, floe_buf *path, floe_entry *out,
                                  floe_error *err) {
    floe_buf_clear(path);
    append_backwards(path, floe_view_at(key.data + GROUP_BYTES, key.len - GROUP_BYTES - 1));
    memcpy(out, value.data + 1, sizeof *out);
    out->path = floe_buf_string(path);
    return floe_buf_status(path, err);
}

/* ---- Candidates ---- */

static uint64_t hash_of(const floe_mirror_moves *m, const floe_entry *file) {
    uint64_t parts[] = {file->size, (uint64_t)time_of(m, file), S_ISLNK(file->mode)};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

static floe_status add_candidate(floe_mirror_moves *m, const floe_entry *file, floe_error *err) {
    floe_entry_record record = {hash_of(m, file), file->checksum, floe_stamps_key(file), *file};
    return floe_entry_table_add(m->candidates, record, err);
}

static floe_status take_removed(floe_mirror_moves *m, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(m->files, err));
    for (uint64_t steps = 1;; steps++) {
        const floe_sorted *removed;
        floe_entry file;
        FLOE_TRY(floe_sorter_next(m->files, &removed, err));
        if (!removed) return FLOE_OK;
        FLOE_TRY(decode_removed(removed->key, removed->value, &m->key, &file, err));
        FLOE_TRY(add_candidate(m, &file, err));
        FLOE_TRY(check_now_and_then(m, steps, err));
    }
}

static floe_status take_stored(floe_mirror_moves *m, floe_error *err) {
    const floe_filter *filter = &m->import->filter;
    floe_view prefix = floe_buf_view(&filter->prefix);
    FLOE_TRY(floe_buf_set(&m->key, prefix, err));
    for (uint64_t steps = 1;; steps++) {
        const floe_entry *file;
        FLOE_TRY(floe_txn_seek(m->import->txn, floe_buf_view(&m->key), &file, err));
        floe_view path = floe_view_of(file ? file->path : NULL);
        if (!file || !floe_view_starts(path, prefix)) return FLOE_OK;
        if (floe_filter_passes(filter, floe_view_from(path, prefix.len)))
            FLOE_TRY(add_candidate(m, file, err));
        FLOE_TRY(floe_buf_set(&m->key, floe_view_at(path.data, path.len + 1), err)); /* the next key */
        FLOE_TRY(check_now_and_then(m, steps, err));
    }
}

floe_status floe_mirror_moves_find(floe_mirror_moves *m, const floe_found *file, const uint64_t *checksum,
                                   const floe_entry_record **out, floe_error *err) {
    if (!m->candidates) {
        FLOE_TRY(floe_entry_table_new(m->memory, &m->candidates, err));
        FLOE_TRY(m->import->filter.options.unpacker ? take_stored(m, err) : take_removed(m, err));
        FLOE_TRY(floe_entry_table_finish(m->candidates, err));
    }
    floe_entry wanted = floe_found_entry(file, checksum ? *checksum : 0);
    FLOE_TRY(floe_entry_table_find(m->candidates, hash_of(m, &wanted), wanted.checksum, out, err));
    const floe_entry *found = *out ? &(*out)->entry : NULL;
    if (found && (found->size != wanted.size || time_of(m, found) != time_of(m, &wanted) ||
                  (checksum && found->checksum != *checksum)))
        *out = NULL;
    return FLOE_OK;
}

/* ---- Pairing ---- */

typedef struct {
    floe_buf key, value; /* empty past the end */
    int shared;          /* how many last names it has in common with the one before. -1 starts a group */
} neighbour;

typedef struct {
    floe_mirror_moves *moves;
    neighbour at[3];
    floe_buf path, example;
    /* Removed files with labels and new files that the current group has left unpaired; and of all groups. */
    uint64_t labelled, unpaired, lost;
    floe_buf first_labelled;
} pairing;

static int shared_names(floe_view a, floe_view b) {
    if (!a.len || !b.len || memcmp(a.data, b.data, GROUP_BYTES) != 0) return -1;
    int names = 0;
    for (size_t i = GROUP_BYTES; i < a.len && i < b.len && a.data[i] == b.data[i]; i++)
        names += a.data[i] == '/';
    return names;
}

static floe_status advance(pairing *p, floe_error *err) {
    neighbour oldest = p->at[0], *fresh = &p->at[2];
    memmove(p->at, p->at + 1, 2 * sizeof *p->at);
    *fresh = oldest;
    floe_view before = floe_buf_view(&p->at[1].key);
    floe_sorted next;
    do { /* an archive may give a member twice */
        const floe_sorted *record;
        FLOE_TRY(floe_sorter_next(p->moves->files, &record, err));
        next = record ? *record : (floe_sorted){floe_view_of(""), floe_view_of("")};
    } while (next.key.len && floe_view_equal(next.key, before));
    fresh->shared = shared_names(before, next.key);
    FLOE_TRY(floe_buf_set(&fresh->key, next.key, err));
    return floe_buf_set(&fresh->value, next.value, err);
}

static bool is_new(const neighbour *file) { return file->value.data[0] == NEW; }

static floe_status add_outcome(floe_mirror_moves *m, const neighbour *file, const floe_entry *from,
                               floe_error *err) {
    floe_buf_clear(&m->key);
    floe_buf_be(&m->key, from->listing, NUMBER_BYTES);
    floe_buf_be(&m->key, from->row, NUMBER_BYTES);
    floe_buf_clear(&m->value);
    floe_buf_append(&m->value, from, sizeof *from);
    floe_buf_view_append(&m->value, floe_view_of(from->path));
    floe_buf_byte(&m->value, 0);
    floe_buf_view_append(&m->value, floe_view_from(floe_buf_view(&file->value), 1));
    return add_record(m, m->outcomes, err);
}

static floe_status entry_of(pairing *p, const neighbour *removed, floe_entry *out, floe_error *err) {
    return decode_removed(floe_buf_view(&removed->key), floe_buf_view(&removed->value), &p->path, out, err);
}

static floe_status take_unpaired(pairing *p, const neighbour *file, floe_error *err) {
    if (!is_new(file)) {
        floe_entry removed;
        FLOE_TRY(entry_of(p, file, &removed, err));
        if (!floe_entry_has_labels(&removed) || p->labelled++) return FLOE_OK;
        return floe_buf_set(&p->first_labelled, floe_buf_view(&p->path), err);
    }
    p->unpaired++;
    floe_found *found;
    const floe_entry_record *candidate = NULL;
    uint64_t checksum = floe_load_be(file->key.data, NUMBER_BYTES);
    FLOE_TRY(floe_found_decode(floe_view_from(floe_buf_view(&file->value), 1), &found, err));
    floe_status s = floe_mirror_moves_find(p->moves, found, &checksum, &candidate, err);
    free(found);
    assert(s || candidate);
    return s || !candidate ? s : add_outcome(p->moves, file, &candidate->entry, err);
}

static floe_status end_group(pairing *p, floe_error *err) {
    if (p->labelled && p->unpaired) {
        if (!p->lost) FLOE_TRY(floe_buf_set(&p->example, floe_buf_view(&p->first_labelled), err));
        p->lost += p->labelled;
    }
    p->labelled = p->unpaired = 0;
    return FLOE_OK;
}

static floe_status pair_all(pairing *p, floe_error *err) {
    const neighbour *a = &p->at[0], *b = &p->at[1], *after = &p->at[2];
    FLOE_TRY(floe_sorter_rewind(p->moves->files, err));
    for (size_t i = 0; i < FLOE_COUNT(p->at); i++) FLOE_TRY(advance(p, err));
    for (uint64_t steps = 1; a->key.len; steps++) {
        if (b->shared > a->shared && b->shared > after->shared && is_new(a) != is_new(b)) {
            floe_entry removed;
            FLOE_TRY(entry_of(p, is_new(a) ? b : a, &removed, err));
            FLOE_TRY(add_outcome(p->moves, is_new(a) ? a : b, &removed, err));
            FLOE_TRY(advance(p, err));
        } else {
            FLOE_TRY(take_unpaired(p, a, err));
        }
        FLOE_TRY(advance(p, err));
        if (a->shared < 0) FLOE_TRY(end_group(p, err));
        FLOE_TRY(check_now_and_then(p->moves, steps, err));
    }
    if (p->lost)
        floe_store_warn(
            p->moves->import->store,
            "%" PRIu64 " removed %s labels, such as %s, may have moved, but identical files leave it "
            "open where to. Those labels stay only in earlier versions: to keep them, use mv",
            p->lost, p->lost == 1 ? "file with" : "files with", floe_quote_view(floe_buf_view(&p->example)));
    return FLOE_OK;
}

static floe_status pair(floe_mirror_moves *m, floe_error *err) {
    pairing p = {.moves = m};
    FLOE_TRY(floe_sorter_new(m->memory, &m->outcomes, err));
    floe_status s = pair_all(&p, err);
    for (size_t i = 0; i < FLOE_COUNT(p.at); i++) {
        floe_buf_release(&p.at[i].key);
        floe_buf_release(&p.at[i].value);
    }
    floe_buf_release(&p.path);
    floe_buf_release(&p.example);
    floe_buf_release(&p.first_labelled);
    floe_sorter_free(m->files);
    m->files = NULL;
    return s;
}

/* ---- Visiting, in batches whose stored rows are fetched together ---- */

typedef struct {
    floe_buf outcomes; /* each after its length */
    floe_entry *moved;
    size_t moved_count, moved_cap;
} batch;

static floe_entry entry_in(floe_view outcome) {
    floe_entry entry;
    memcpy(&entry, outcome.data, sizeof entry);
    entry.path = (const char *)outcome.data + sizeof entry;
    return entry;
}

static floe_status next_outcome(floe_cursor *c, floe_view *out, floe_error *err) {
    return floe_cursor_counted(c, "a file", out, err);
}

static floe_status visit_batch(floe_mirror_moves *m, batch *b, floe_mirror_move_visitor visit,
                               floe_error *err) {
    const floe_cursor start = floe_cursor_at(floe_buf_view(&b->outcomes), "a temporary file", 0);
    floe_view outcome;
    b->moved_count = 0;
    for (floe_cursor c = start; floe_cursor_left(&c);) {
        FLOE_TRY(next_outcome(&c, &outcome, err));
        if (!floe_array_reserve(b->moved, b->moved_cap, b->moved_count + 1)) return floe_no_memory(err);
        b->moved[b->moved_count] = entry_in(outcome);
        b->moved_count += *b->moved[b->moved_count].path != 0;
    }
    FLOE_TRY(floe_txn_read_ahead(m->import->txn, b->moved, b->moved_count, err));
    for (floe_cursor c = start; floe_cursor_left(&c);) {
        floe_found *file;
        FLOE_TRY(next_outcome(&c, &outcome, err));
        floe_entry from = entry_in(outcome);
        FLOE_TRY(floe_found_decode(floe_view_from(outcome, sizeof from + strlen(from.path) + 1), &file, err));
        floe_status s = visit(m->import, file, &from, *from.path, err);
        free(file);
        FLOE_TRY(s);
    }
    return floe_store_report(m->import->store, &m->import->progress, err);
}

static floe_status visit_all(floe_mirror_moves *m, batch *b, floe_mirror_move_visitor visit,
                             floe_error *err) {
    const floe_sorted *outcome;
    FLOE_TRY(floe_sorter_rewind(m->outcomes, err));
    FLOE_TRY(floe_sorter_next(m->outcomes, &outcome, err));
    while (outcome) {
        floe_buf_counted(&b->outcomes, outcome->value);
        FLOE_TRY(floe_buf_status(&b->outcomes, err));
        FLOE_TRY(floe_sorter_next(m->outcomes, &outcome, err));
        if (outcome && b->outcomes.len < floe_min(BATCH_BYTES, m->memory)) continue;
        FLOE_TRY(visit_batch(m, b, visit, err));
        floe_buf_clear(&b->outcomes);
    }
    return FLOE_OK;
}

floe_status floe_mirror_moves_finish(floe_mirror_moves *m, floe_mirror_move_visitor visit, floe_error *err) {
    if (!m->has_new || !m->has_removed) return FLOE_OK;
    FLOE_TRY(pair(m, err));
    batch b = {0};
    floe_status s = visit_all(m, &b, visit, err);
    floe_buf_release(&b.outcomes);
    free(b.moved);
    return s;
}
