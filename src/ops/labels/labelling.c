/* Applies a table of labels in two passes. The first finds every file, in the order of paths, as the index
 * has them. The second writes, in the order of the files' rows, so that each row group of a listing is read
 * once. */
#include "ops/labels/labelling.h"

#include "format/text/lines.h"
#include "ops/labels/missing.h"
#include "ops/labels/respell.h"
#include "table/row_queue.h"
#include "txn/changes.h"
#include "util/options.h"

#include <stdlib.h>

enum {
    BATCH_ROWS = 1 << 16,
    BATCH_BYTES = 16 << 20,
    BATCH_SHARE = 3,
    WORTH_A_BATCH = 1 << 13,
    ROWS_BETWEEN_CHECKS = 1024
};

struct floe_labelling {
    floe_labels_cursor cursor;
    floe_filter *filter;
    floe_view base;           /* what comes before each row's path */
    uint8_t *done, *deferred; /* a bit for each row */
    bool has_taken;           /* some row */
    floe_missing_rows missing;

    /* If the table has foreign paths, `cursor` is in a copy with the store's full paths. */
    floe_labels *respelled;
    floe_labels_cursor given;
    uint8_t *literal; /* a bit for each row whose backslashes proved to be part of a file's name */
    floe_buf path;
};

typedef struct {
    floe_labelling *labelling;
    floe_txn *txn;
    floe_progress progress;
    uint64_t filtered;    /* rows */
    floe_row_queue found; /* a note is the file's entry, whether it was deferred, and its path and changes as
                             in `text` */
    floe_map ranks;       /* of the listings, from 1, in the order in which paths led to them */
    floe_buf note;

    size_t count;
    floe_buf text; /* each row's full path and its changes, with a NUL after both */
    const char *paths[BATCH_ROWS], *changes[BATCH_ROWS];
    uint64_t places[BATCH_ROWS];
    floe_entry files[BATCH_ROWS];
    bool deferred[BATCH_ROWS];
} pass;

static void set_bit(uint8_t *bits, uint64_t row) { bits[row / 8] |= (uint8_t)(1U << row % 8); }
static bool has_bit(const uint8_t *bits, uint64_t row) { return bits[row / 8] >> row % 8 & 1; }

void floe_labelling_free(floe_labelling *l) {
    if (!l) return;
    floe_labels_cursor_release(&l->cursor);
    floe_labels_cursor_release(&l->given);
    floe_labels_free(l->respelled);
    floe_places_release(&l->missing.places);
    floe_buf_release(&l->path);
    free(l->literal);
    free(l->done);
    free(l->deferred);
    free(l);
}

static bool is_share(const floe_labelling *l) {
    return l->filter && (l->filter->options.after || l->filter->options.through);
}

static floe_status check_types(floe_labelling *l, floe_txn *txn, floe_error *err) {
    const floe_labels *labels = l->given.labels;
    if (floe_table_keys_fit(&labels->keys, txn)) return FLOE_OK;
    for (const floe_label *row;;) {
        FLOE_TRY(floe_labels_next(&l->given, &row, err));
        if (!row) return FLOE_OK;
        if (row->number % ROWS_BETWEEN_CHECKS == 0)
            FLOE_TRY(floe_check_interrupt(floe_store_env(floe_txn_store(txn)), err));
        floe_status s = floe_txn_check_labels(txn, row->path, row->changes, err);
        if (s)
            return floe_wrap(err, s, "%s %" PRIu64 " of %.200s", labels->origin.unit, row->place,
                             labels->origin.name);
    }
}

floe_status floe_labelling_new(const floe_labels *labels, floe_txn *txn, floe_filter *filter,
                               const char *const *sources, size_t count, bool ignore_missing,
                               floe_labelling **out, floe_error *err) {
    *out = NULL;
    if (!labels) return FLOE_OK;
    floe_labelling *l = *out = calloc(1, sizeof *l);
    if (!l || !(l->done = calloc(labels->rows / 8 + 1, 1)) ||
        !(l->deferred = calloc(labels->rows / 8 + 1, 1)))
        return floe_no_memory(err);
    floe_view prefix = filter ? floe_buf_view(&filter->prefix) : floe_view_of("");
    l->cursor.labels = l->given.labels = labels;
    l->filter = filter;
    bool is_full;
    FLOE_TRY(floe_labels_any_starts(labels, prefix, &is_full, err));
    l->base = floe_view_at(prefix.data, is_full ? 0 : prefix.len);
    l->missing =
        (floe_missing_rows){&labels->origin, {txn, .prefix = prefix}, l->base, .are_ignored = ignore_missing};
    /* A share passes over rows that name no file, so a wrong guess would go unnoticed. */
    if (labels->origin.is_id && is_share(l))
        return floe_fail(
            err, FLOE_INVALID, "the column %s of %.200s may not hold whole paths: give %sNAME or %sTEXT",
            floe_quote(labels->origin.column), labels->origin.name, floe_text_column_option(&labels->origin),
            floe_text_template_option(&labels->origin));
    FLOE_TRY(check_types(l, txn, err));
    for (size_t i = 0; i < count; i++) FLOE_TRY(floe_places_add_source(&l->missing.places, sources[i], err));
    if (!labels->origin.has_foreign_paths) return FLOE_OK;
    FLOE_TRY(floe_labels_respell(labels, &l->missing, &l->respelled, err));
    floe_labels_cursor_release(&l->cursor);
    l->cursor = (floe_labels_cursor){.labels = l->respelled};
    l->base.len = 0;
    return (l->literal = calloc(labels->rows / 8 + 1, 1)) ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_labelling_begin(floe_labelling *l, floe_error *err) {
    return l ? floe_table_keys_want(&l->given.labels->keys, l->missing.places.txn, err) : FLOE_OK;
}

static floe_status find_row(floe_labels_cursor *cursor, floe_view path, const floe_label **row,
                            floe_error *err) {
    FLOE_TRY(floe_labels_seek(cursor, path, row, err));
    if (*row && !floe_view_equal((*row)->path, path)) *row = NULL;
    return FLOE_OK;
}

static floe_status refuse_twins(const floe_labelling *l, const floe_label *row, floe_error *err) {
    const floe_labels_origin *origin = l->missing.origin;
    return floe_fail(err, FLOE_INVALID,
                     "%s %" PRIu64
                     " of %.200s fits two files of the sources, %s and one with backslashes in its "
                     "name: add the files first, and then annotate them",
                     origin->unit, row->place, origin->name, floe_quote_view(row->path));
}

/* Archives and buckets were not looked into, so a row may have been respelled that names this very file. */
static floe_status take_literally(floe_labelling *l, floe_view path, floe_view *changes, floe_error *err) {
    const floe_label *given, *row;
    FLOE_TRY(find_row(&l->given, floe_view_from(path, l->missing.base.len), &given, err));
    if (!given) return FLOE_OK;
    FLOE_TRY(floe_buf_set(&l->path, path, err));
    floe_turn_backslashes(&l->path, l->missing.base.len);
    FLOE_TRY(find_row(&l->cursor, floe_buf_view(&l->path), &row, err));
    *changes = given->changes;
    l->has_taken = true;
    if (!row) return FLOE_OK;
    bool is_met = has_bit(l->done, row->number) || has_bit(l->deferred, row->number);
    if (row->place != given->place || (is_met && !has_bit(l->literal, row->number)))
        return refuse_twins(l, row, err);
    set_bit(l->done, row->number);
    set_bit(l->literal, row->number);
    return FLOE_OK;
}

floe_status floe_labelling_take(floe_labelling *l, floe_view path, floe_view *changes, floe_error *err) {
    const floe_label *row;
    *changes = floe_view_of("");
    if (!l) return FLOE_OK;
    FLOE_TRY(find_row(&l->cursor, floe_view_from(path, l->base.len), &row, err));
    if (!row)
        return l->respelled && memchr(path.data, '\\', path.len) ? take_literally(l, path, changes, err)
                                                                 : FLOE_OK;
    if (l->respelled && has_bit(l->literal, row->number)) return refuse_twins(l, row, err);
    set_bit(l->done, row->number);
    *changes = row->changes;
    l->has_taken = true;
    return FLOE_OK;
}

bool floe_labelling_can_defer(const floe_labelling *l) { return l && !is_share(l); }

floe_status floe_labelling_defer(floe_labelling *l, floe_view path, bool *deferred, floe_error *err) {
    const floe_label *row;
    FLOE_TRY(find_row(&l->cursor, floe_view_from(path, l->base.len), &row, err));
    if ((*deferred = row && !has_bit(l->done, row->number))) set_bit(l->deferred, row->number);
    return FLOE_OK;
}

static bool is_for_another_share(const floe_labelling *l, floe_view path) {
    if (!is_share(l)) return false;
    floe_view prefix = floe_view_from(floe_buf_view(&l->filter->prefix), l->base.len);
    return !floe_view_starts(path, prefix) ||
           !floe_filter_is_in_range(l->filter, floe_view_from(path, prefix.len));
}

static floe_status point_into_text(pass *p, floe_error *err) {
    FLOE_TRY(floe_buf_status(&p->text, err));
    const char *at = (const char *)p->text.data;
    for (size_t i = 0; i < p->count; i++) {
        p->paths[i] = at;
        p->changes[i] = at += strlen(at) + 1;
        at += strlen(at) + 1;
    }
    return FLOE_OK;
}

/* Fills the batch from `*row` on, with rows that are not done. */
static floe_status gather(pass *p, const floe_label **row, floe_error *err) {
    floe_labelling *l = p->labelling;
    floe_buf_clear(&p->text);
    for (p->count = 0; *row && p->count < BATCH_ROWS && p->text.len < BATCH_BYTES;) {
        if (!has_bit(l->done, (*row)->number) && !is_for_another_share(l, (*row)->path)) {
            floe_buf_view_append(&p->text, l->base);
            floe_buf_append(&p->text, (*row)->path.data, (*row)->path.len + 1);
            floe_buf_append(&p->text, (*row)->changes.data, (*row)->changes.len + 1);
            p->deferred[p->count] = has_bit(l->deferred, (*row)->number);
            p->places[p->count++] = (*row)->place;
        }
        FLOE_TRY(floe_labels_next(&l->cursor, row, err));
    }
    return point_into_text(p, err);
}

static bool is_filtered_out(const floe_labelling *l, floe_view path) {
    if (!l->filter) return false;
    floe_view prefix = floe_buf_view(&l->filter->prefix);
    return floe_view_starts(path, prefix) && !floe_filter_passes(l->filter, floe_view_from(path, prefix.len));
}

/* A filter such as *.jpg would hide that no row has the ending. */
static floe_status note_filtered(pass *p, size_t i, floe_error *err) {
    floe_labelling *l = p->labelling;
    if (++p->filtered < l->cursor.labels->rows) return FLOE_OK;
    FLOE_TRY(floe_missing_rows_add_if_partial(&l->missing, p->places[i], p->paths[i], err));
    if (l->missing.count) l->missing.count = l->given.labels->rows;
    return FLOE_OK;
}

static floe_status note_found(pass *p, size_t i, const floe_entry *file, floe_error *err) {
    floe_buf_set(&p->note, floe_entry_bytes(file), NULL);
    floe_buf_byte(&p->note, p->deferred[i]);
    floe_buf_append(&p->note, p->paths[i], (size_t)(strchr(p->changes[i], 0) + 1 - p->paths[i]));
    FLOE_TRY(floe_buf_status(&p->note, err));
    p->progress.total_files++;
    /* Unlike the listings' random ids, ranks leave files that were added in the order of paths in that order.
     */
    uintptr_t rank = (uintptr_t)floe_map_get(&p->ranks, file->listing);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (!rank && !floe_map_put(&p->ranks, file->listing, (void *)(rank = p->ranks.count + 1)))
        return floe_no_memory(err);
    return floe_row_queue_add(&p->found, rank, file->row, floe_buf_view(&p->note), err);
}

static floe_status find_files(pass *p, floe_error *err) {
    for (size_t i = 0; i < p->count; i++) {
        floe_view path = floe_view_of(p->paths[i]);
        const floe_entry *file = NULL;
        if (floe_store_is_remote(floe_txn_store(p->txn)) && i % FLOE_PREFETCH_PATHS == 0)
            FLOE_TRY(floe_txn_look_ahead(p->txn, p->paths + i, p->count - i, err));
        if (is_filtered_out(p->labelling, path)) {
            FLOE_TRY(note_filtered(p, i, err));
        } else {
            FLOE_TRY(floe_txn_find(p->txn, path, &file, err));
            if (!file)
                FLOE_TRY(floe_missing_rows_add(&p->labelling->missing, p->places[i], p->paths[i], err));
        }
        if (file && *p->changes[i] && !is_share(p->labelling)) FLOE_TRY(note_found(p, i, file, err));
    }
    return floe_store_report(floe_txn_store(p->txn), &p->progress, err);
}

static floe_status find_all(pass *p, floe_error *err) {
    const floe_label *row;
    FLOE_TRY(floe_labels_seek(&p->labelling->cursor, floe_view_of(""), &row, err));
    while (row) {
        FLOE_TRY(gather(p, &row, err));
        if (p->count) FLOE_TRY(find_files(p, err));
    }
    return FLOE_OK;
}

/* Fills the batch from `*note` on. */
static floe_status gather_found(pass *p, const floe_sorted **note, floe_error *err) {
    size_t most_bytes = floe_store_tuning(p->found.store)->sort_bytes / BATCH_SHARE + 1;
    floe_buf_clear(&p->text);
    for (p->count = 0; *note && p->count < BATCH_ROWS && p->text.len < most_bytes;) {
        floe_entry *file = &p->files[p->count];
        *file = floe_entry_from_bytes((*note)->value.data, NULL);
        /* A batch is written in the order of its listings' ids. */
        if (p->count >= WORTH_A_BATCH && file->listing < file[-1].listing) break;
        p->deferred[p->count++] = (*note)->value.data[FLOE_ENTRY_BYTES];
        floe_buf_view_append(&p->text, floe_view_from((*note)->value, FLOE_ENTRY_BYTES + 1));
        FLOE_TRY(floe_sorter_next(p->found.rows, note, err));
    }
    return point_into_text(p, err);
}

static floe_status annotate_all(pass *p, floe_error *err) {
    const floe_sorted *note;
    FLOE_TRY(floe_labelling_begin(p->labelling, err));
    const floe_table_keys *keys = &p->labelling->given.labels->keys;
    floe_found_files found = {p->files, p->deferred, keys->are_all && floe_table_keys_fit(keys, p->txn)};
    FLOE_TRY(floe_sorter_rewind(p->found.rows, err));
    FLOE_TRY(floe_sorter_next(p->found.rows, &note, err));
    while (note) {
        FLOE_TRY(gather_found(p, &note, err));
        FLOE_TRY(floe_txn_annotate_found(p->txn, p->paths, p->changes, p->count, &found, err));
        p->progress.files += p->count;
        FLOE_TRY(floe_store_report(floe_txn_store(p->txn), &p->progress, err));
    }
    return FLOE_OK;
}

floe_status floe_labelling_finish(floe_labelling *l, floe_error *err) {
    /* A share passes over the other rows. But if it has taken none, the table may fit no share at all. Each
     * row lies in the range of one share, which can tell, unless the ranges are those of archives. */
    if (!l || (is_share(l) && l->has_taken)) return FLOE_OK;
    floe_txn *txn = l->missing.places.txn;
    if (is_share(l) && l->filter->options.unpacker) {
        if (l->given.labels->rows)
            floe_store_warn(floe_txn_store(txn), "no row of %.200s names a file of this share",
                            l->missing.origin->name);
        return FLOE_OK;
    }
    pass *p = calloc(1, sizeof *p);
    if (!p) return floe_no_memory(err);
    p->labelling = l;
    p->txn = txn;
    p->found.store = floe_txn_store(txn);
    floe_status s = find_all(p, err);
    if (!s && l->missing.count)
        floe_store_warn(floe_txn_store(txn), "left out %" PRIu64 " of %" PRIu64 " rows: %s", l->missing.count,
                        l->given.labels->rows, l->missing.first.message);
    if (!s && p->progress.total_files) s = floe_txn_fail_if(txn, annotate_all(p, err));
    floe_row_queue_release(&p->found);
    floe_map_release(&p->ranks);
    floe_buf_release(&p->note);
    floe_buf_release(&p->text);
    free(p);
    return s;
}

floe_status floe_txn_annotate_from(floe_txn *txn, const floe_labels *labels, unsigned flags,
                                   floe_error *err) {
    floe_labelling *l;
    FLOE_TRY(floe_flags_check(flags, FLOE_LABELS_IGNORE_MISSING, err));
    FLOE_TRY(floe_txn_check_open(txn, err));
    floe_status s =
        floe_labelling_new(labels, txn, NULL, NULL, 0, flags & FLOE_LABELS_IGNORE_MISSING, &l, err);
    if (!s) s = floe_labelling_finish(l, err);
    floe_labelling_free(l);
    return s;
}
