/* Sorts paths with their sources, and finds those that cannot stand together. */
#include "store/import/census.h"

#include "store/path.h"
#include "util/sorter.h"

#include <stdlib.h>

/* A record's value, which sorts a path's records by source and then by age. */
enum { SOURCE = 0, AGE = 5, FOLDER = 10, VALUE_BYTES = 11, NUMBER_BYTES = 5 };

typedef struct {
    size_t length;
    uint64_t source;
} above;

struct floe_census {
    floe_txn *txn;
    floe_sorter *sorter;
    floe_buf names; /* a source's number is one more than where its name starts */

    const floe_sorted *record;
    floe_buf path, last_file;
    /* The files whose paths `last_file` starts with, itself included. */
    above stack[FLOE_MAX_PATH];
    size_t depth;
};

floe_status floe_census_new(floe_txn *txn, floe_census **out, floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    (*out)->txn = txn;
    return floe_sorter_new(floe_txn_store(txn)->tuning.sort_bytes, &(*out)->sorter, err);
}

void floe_census_free(floe_census *c) {
    if (!c) return;
    floe_sorter_free(c->sorter);
    floe_buf_release(&c->names);
    floe_buf_release(&c->path);
    floe_buf_release(&c->last_file);
    free(c);
}

floe_status floe_census_source(floe_census *c, const char *root, floe_view rest, uint64_t *out,
                               floe_error *err) {
    *out = c->names.len + 1;
    floe_buf_text(&c->names, root);
    floe_buf_view_append(&c->names, rest);
    floe_buf_byte(&c->names, 0);
    return floe_buf_status(&c->names, err);
}

#define quote_source(c, source) floe_quote((const char *)(c)->names.data + (source)-1)

floe_status floe_census_add(floe_census *c, floe_view path, uint64_t source, bool folder, floe_error *err) {
    uint8_t value[VALUE_BYTES] = {[FOLDER] = folder};
    floe_store_be(value + SOURCE, source, NUMBER_BYTES);
    floe_store_be(value + AGE, floe_sorter_count(c->sorter), NUMBER_BYTES);
    return floe_sorter_add(c->sorter, path, floe_view_at(value, sizeof value), err);
}

static bool is_at_path(const floe_census *c) {
    return c->record && floe_view_equal(c->record->key, floe_buf_view(&c->path));
}

static uint64_t source_of(const floe_sorted *record) {
    return floe_load_be(record->value.data + SOURCE, NUMBER_BYTES);
}

/* Reads the records of the next path. `*giver` is the source that ends with a file there, or 0. */
static floe_status next_path(floe_census *c, uint64_t *giver, bool *had_file, floe_error *err) {
    FLOE_TRY(floe_buf_set(&c->path, c->record->key, err));
    for (*giver = 0, *had_file = false; is_at_path(c);) {
        uint64_t source = source_of(c->record);
        bool is_file = !c->record->value.data[FOLDER];
        *had_file |= is_file;
        FLOE_TRY(floe_sorter_next(c->sorter, &c->record, err));
        if (!is_file || (is_at_path(c) && source_of(c->record) == source)) continue;
        if (*giver)
            return floe_fail(err, FLOE_INVALID, "two sources give one path: %s is in %s and in %s",
                             floe_quote_view(floe_buf_view(&c->path)), quote_source(c, *giver),
                             quote_source(c, source));
        *giver = source;
    }
    return FLOE_OK;
}

static floe_status check_not_below_file(floe_census *c, uint64_t source, floe_error *err) {
    floe_view path = floe_buf_view(&c->path), file = floe_buf_view(&c->last_file);
    for (; c->depth; c->depth--) {
        file.len = c->stack[c->depth - 1].length;
        if (floe_view_starts(path, file)) break;
    }
    if (c->depth && floe_path_inside(path, file))
        return floe_fail(err, FLOE_EXISTS, "cannot add %s of %s: %s of %s is a file or a link, not a folder",
                         floe_quote_view(path), quote_source(c, source), floe_quote_view(file),
                         quote_source(c, c->stack[c->depth - 1].source));
    c->stack[c->depth++] = (above){path.len, source};
    return floe_buf_set(&c->last_file, path, err);
}

floe_status floe_census_finish(floe_census *c, floe_status (*visit)(void *, floe_view, floe_error *),
                               void *context, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(c->sorter, err));
    FLOE_TRY(floe_sorter_next(c->sorter, &c->record, err));
    for (uint64_t steps = 1, giver; c->record; steps++) {
        bool had_file;
        if (steps % 4096 == 0) FLOE_TRY(floe_check_interrupt(&floe_txn_store(c->txn)->tuning.world, err));
        FLOE_TRY(next_path(c, &giver, &had_file, err));
        if (!visit || !had_file) continue;
        floe_view path = floe_buf_view(&c->path);
        if (giver) FLOE_TRY(check_not_below_file(c, giver, err));
        FLOE_TRY(giver ? visit(context, path, err) : floe_txn_remove(c->txn, path, err));
    }
    return FLOE_OK;
}

floe_status floe_census_check(floe_census *c, floe_error *err) {
    return floe_census_finish(c, NULL, NULL, err);
}
