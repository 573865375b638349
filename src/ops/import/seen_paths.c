/* Sorts paths with their sources, and finds those that cannot stand together. */
#include "ops/import/seen_paths.h"

#include "pack/path.h"
#include "util/sorter.h"

#include <stdlib.h>

/* A record's value, which sorts a path's records by source and then by age. */
enum { SOURCE = 0, AGE = 5, FLAGS = 10, SIZE = 11, CHECKSUM = 17, VALUE_BYTES = 25 };
enum { NUMBER_BYTES = 5, SIZE_BYTES = 6, CHECKSUM_BYTES = 8 };
enum { IS_FOLDER = 1, IS_LINK = 2, IS_KEPT = 4, IS_UNREAD = 8, IS_EXCLUDED = 16, IS_ROW = 32 };

/* What the sources have given at one path. */
typedef struct {
    uint64_t giver; /* the first source that ends with a file there, or 0 */
    bool had_file, kept, written, excluded;
} outcome;

typedef struct {
    size_t length;
    uint64_t source;
} above;

struct floe_seen_paths {
    floe_txn *txn;
    floe_sorter *sorter;
    floe_buf names; /* a source's number is one more than where its name starts */

    const floe_sorted *record;
    floe_buf path, last_file;
    /* The files whose paths `last_file` starts with, itself included. */
    above stack[FLOE_MAX_PATH];
    size_t depth;
};

floe_status floe_seen_new(floe_txn *txn, floe_seen_paths **out, floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    (*out)->txn = txn;
    return floe_sorter_new(floe_store_tuning(floe_txn_store(txn))->sort_bytes, &(*out)->sorter, err);
}

void floe_seen_free(floe_seen_paths *seen) {
    if (!seen) return;
    floe_sorter_free(seen->sorter);
    floe_buf_release(&seen->names);
    floe_buf_release(&seen->path);
    floe_buf_release(&seen->last_file);
    free(seen);
}

floe_status floe_seen_add_source(floe_seen_paths *seen, const char *root, floe_view rest, uint64_t *out,
                                 floe_error *err) {
    *out = seen->names.len + 1;
    floe_buf_text(&seen->names, root);
    floe_buf_view_append(&seen->names, rest);
    floe_buf_byte(&seen->names, 0);
    return floe_buf_status(&seen->names, err);
}

#define quote_source(seen, source) floe_quote((const char *)(seen)->names.data + (source)-1)

static floe_status add(floe_seen_paths *seen, floe_view path, uint64_t source, uint8_t value[VALUE_BYTES],
                       floe_error *err) {
    floe_store_be(value + SOURCE, source, NUMBER_BYTES);
    floe_store_be(value + AGE, floe_sorter_count(seen->sorter), NUMBER_BYTES);
    return floe_sorter_add(seen->sorter, path, floe_view_at(value, VALUE_BYTES), err);
}

floe_status floe_seen_add_file(floe_seen_paths *seen, floe_view path, const floe_seen_file *file,
                               floe_error *err) {
    uint8_t value[VALUE_BYTES] = {[FLAGS] = (file->link ? IS_LINK : 0) | (file->kept ? IS_KEPT : 0) |
                                            (file->checksum ? 0 : IS_UNREAD) | (file->is_row ? IS_ROW : 0)};
    floe_store_be(value + SIZE, file->size, SIZE_BYTES);
    if (file->checksum) floe_store_be(value + CHECKSUM, *file->checksum ^ file->labels_hash, CHECKSUM_BYTES);
    return add(seen, path, file->source, value, err);
}

floe_status floe_seen_add_folder(floe_seen_paths *seen, floe_view path, uint64_t source, floe_error *err) {
    return add(seen, path, source, (uint8_t[VALUE_BYTES]){[FLAGS] = IS_FOLDER}, err);
}

floe_status floe_seen_add_excluded(floe_seen_paths *seen, floe_view path, floe_error *err) {
    return add(seen, path, 0, (uint8_t[VALUE_BYTES]){[FLAGS] = IS_EXCLUDED}, err);
}

static bool is_at_path(const floe_seen_paths *seen) {
    return seen->record && floe_view_equal(seen->record->key, floe_buf_view(&seen->path));
}

static uint64_t source_of(const uint8_t *value) { return floe_load_be(value + SOURCE, NUMBER_BYTES); }

static bool is_identical(const uint8_t *a, const uint8_t *b) {
    size_t known = SIZE_BYTES + ((a[FLAGS] | b[FLAGS]) & IS_UNREAD ? 0 : CHECKSUM_BYTES);
    return !((a[FLAGS] ^ b[FLAGS]) & IS_LINK) && !memcmp(a + SIZE, b + SIZE, known);
}

/* Reads the records of the next path. */
static floe_status next_path(floe_seen_paths *seen, outcome *out, floe_error *err) {
    uint8_t first[VALUE_BYTES] = {0}, value[VALUE_BYTES];
    FLOE_TRY(floe_buf_set(&seen->path, seen->record->key, err));
    for (*out = (outcome){0}; is_at_path(seen);) {
        uint64_t source = source_of(memcpy(value, seen->record->value.data, VALUE_BYTES));
        FLOE_TRY(floe_sorter_next(seen->sorter, &seen->record, err));
        out->excluded |= value[FLAGS] & IS_EXCLUDED;
        if (value[FLAGS] & (IS_FOLDER | IS_EXCLUDED)) continue;
        out->had_file = true;
        if (!(value[FLAGS] & IS_ROW) && is_at_path(seen) && source_of(seen->record->value.data) == source)
            continue;
        if (out->giver == source && !is_identical(first, value))
            return floe_fail(
                err, FLOE_INVALID,
                "two rows of %s give the path %s, with different content or labels. To give each row a path "
                "of its own, use its number in a template, as in --path-template '{row}.jpg'",
                quote_source(seen, source), floe_quote_view(floe_buf_view(&seen->path)));
        if (out->giver && !is_identical(first, value))
            return floe_fail(err, FLOE_INVALID,
                             "two sources give one path: %s is in %s and in %s, with different content%s. "
                             "--unpack-into-folders gives each archive a folder of its own",
                             floe_quote_view(floe_buf_view(&seen->path)), quote_source(seen, out->giver),
                             quote_source(seen, source),
                             (first[FLAGS] | value[FLAGS]) & IS_ROW ? " or labels" : "");
        *(value[FLAGS] & IS_KEPT ? &out->kept : &out->written) = true;
        if (!out->giver) out->giver = source_of(memcpy(first, value, VALUE_BYTES));
    }
    return FLOE_OK;
}

/* Identical files may differ in time or mode. If the store has one of them, that one stays: otherwise they
 * would replace each other in every import. */
static floe_status prefer_stored(floe_seen_paths *seen, floe_view path, floe_error *err) {
    const floe_entry *found;
    FLOE_TRY(floe_txn_find_stored(seen->txn, path, &found, err));
    if (!found) return FLOE_OK;
    floe_entry stored = *found;
    FLOE_TRY(floe_txn_find(seen->txn, path, &found, err));
    bool replaced = found && found->checksum == stored.checksum && !floe_entries_same_row(found, &stored);
    return replaced ? floe_txn_point(seen->txn, path, &stored, err) : FLOE_OK;
}

static floe_status check_not_below_file(floe_seen_paths *seen, uint64_t source, floe_error *err) {
    floe_view path = floe_buf_view(&seen->path), file = floe_buf_view(&seen->last_file);
    for (; seen->depth; seen->depth--) {
        file.len = seen->stack[seen->depth - 1].length;
        if (floe_view_starts(path, file)) break;
    }
    if (seen->depth && floe_path_inside(path, file))
        return floe_fail(err, FLOE_EXISTS, "cannot add %s of %s: %s of %s is a file or a link, not a folder",
                         floe_quote_view(path), quote_source(seen, source), floe_quote_view(file),
                         quote_source(seen, seen->stack[seen->depth - 1].source));
    seen->stack[seen->depth++] = (above){path.len, source};
    return floe_buf_set(&seen->last_file, path, err);
}

floe_status floe_seen_finish(floe_seen_paths *seen, floe_status (*visit)(void *, floe_view, floe_error *),
                             void *context, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(seen->sorter, err));
    FLOE_TRY(floe_sorter_next(seen->sorter, &seen->record, err));
    for (uint64_t steps = 1; seen->record; steps++) {
        outcome at;
        if (steps % 4096 == 0) FLOE_TRY(floe_check_interrupt(floe_store_env(floe_txn_store(seen->txn)), err));
        FLOE_TRY(next_path(seen, &at, err));
        if (!visit || !(at.had_file || at.excluded)) continue;
        floe_view path = floe_buf_view(&seen->path);
        if (at.giver) FLOE_TRY(check_not_below_file(seen, at.giver, err));
        if (at.kept && at.written) FLOE_TRY(prefer_stored(seen, path, err));
        FLOE_TRY(at.giver || !at.had_file ? visit(context, path, err)
                                          : floe_txn_remove(seen->txn, path, err));
    }
    return FLOE_OK;
}

floe_status floe_seen_check(floe_seen_paths *seen, floe_error *err) {
    return floe_seen_finish(seen, NULL, NULL, err);
}
