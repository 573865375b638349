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

enum { BATCH_ROWS = 1 << 16, BATCH_SHARE = 3, WORTH_A_BATCH = 1 << 13, ROWS_BETWEEN_CHECKS = 1024 };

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
    floe_task refill; /* first, so that the task finds the rest */
    struct pass *pass;
    size_t count;
    floe_buf text; /* each row's full path and its changes, with a NUL after both */
    const char *paths[BATCH_ROWS], *changes[BATCH_ROWS];
    uint64_t places[BATCH_ROWS];
    floe_entry files[BATCH_ROWS];
    bool deferred[BATCH_ROWS], is_due[BATCH_ROWS];
} batch;

/* Only the caller's thread uses the transaction. While it does so for one batch, the pool refills the other.
 */
typedef struct pass {
    floe_labelling *labelling;
    floe_txn *txn;
    floe_pool *pool;
    floe_progress progress;
    uint64_t filtered; /* rows */
    bool are_spelled;

    /* These are the refills'. */
    const floe_label *row; /* the next of the table */
    floe_row_queue found;  /* a note is the file's entry, whether it was deferred, and its path and changes as
                           in `text` */
    const floe_sorted *next; /* of those */
    floe_map ranks;          /* of the listings, from 1, in the order in which paths led to them */
    floe_buf note;

    batch batches[2];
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

static bool has_room(const batch *b) {
    return b->count < BATCH_ROWS &&
           b->text.len <= floe_store_tuning(b->pass->found.store)->sort_bytes / BATCH_SHARE;
}

static floe_status point_into_text(batch *b, floe_error *err) {
    FLOE_TRY(floe_buf_status(&b->text, err));
    const char *at = (const char *)b->text.data;
    for (size_t i = 0; i < b->count; i++) {
        b->paths[i] = at;
        b->changes[i] = at += strlen(at) + 1;
        at += strlen(at) + 1;
    }
    return FLOE_OK;
}

/* Uses batches until one comes back empty. Each is refilled after its use, the last too. */
static floe_status use_in_turn(pass *p, floe_status (*refill)(floe_task *task, floe_error *err),
                               floe_status (*use)(pass *p, batch *b, floe_error *err), floe_error *err) {
    batch *now = &p->batches[0], *other = &p->batches[1];
    now->refill.run = other->refill.run = refill;
    now->pass = other->pass = p;
    FLOE_TRY(refill(&now->refill, err));
    while (now->count) {
        floe_pool_submit(p->pool, &other->refill);
        floe_status s = use(p, now, err);
        if (s) floe_pool_cancel(p->pool, &other->refill);
        FLOE_TRY(s ? s : floe_pool_wait(p->pool, &other->refill, err));
        batch *used = now;
        now = other;
        other = used;
    }
    return refill(&other->refill, err);
}

/* ---- Finding the files ---- */

static floe_status note_found(pass *p, const batch *b, size_t i, floe_error *err) {
    const floe_entry *file = &b->files[i];
    floe_buf_set(&p->note, floe_entry_bytes(file), NULL);
    floe_buf_byte(&p->note, b->deferred[i]);
    floe_buf_append(&p->note, b->paths[i], (size_t)(strchr(b->changes[i], 0) + 1 - b->paths[i]));
    FLOE_TRY(floe_buf_status(&p->note, err));
    /* Unlike the listings' random ids, ranks leave files that were added in the order of paths in that order.
     */
    uintptr_t rank = (uintptr_t)floe_map_get(&p->ranks, file->listing);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (!rank && !floe_map_put(&p->ranks, file->listing, (void *)(rank = p->ranks.count + 1)))
        return floe_no_memory(err);
    return floe_row_queue_add(&p->found, rank, file->row, floe_buf_view(&p->note), err);
}

/* Notes the files that were found for the batch, and fills it with the next rows that are not done. */
static floe_status gather_rows(floe_task *task, floe_error *err) {
    batch *b = (batch *)task;
    pass *p = b->pass;
    floe_labelling *l = p->labelling;
    for (size_t i = 0; i < b->count; i++)
        if (b->is_due[i]) FLOE_TRY(note_found(p, b, i, err));
    floe_buf_clear(&b->text);
    for (b->count = 0; p->row && has_room(b);) {
        const floe_label *row = p->row;
        if (!has_bit(l->done, row->number) && !is_for_another_share(l, row->path)) {
            floe_buf_view_append(&b->text, l->base);
            floe_buf_append(&b->text, row->path.data, row->path.len + 1);
            floe_buf_append(&b->text, row->changes.data, row->changes.len + 1);
            b->deferred[b->count] = has_bit(l->deferred, row->number);
            b->places[b->count++] = row->place;
        }
        FLOE_TRY(floe_labels_next(&l->cursor, &p->row, err));
    }
    return point_into_text(b, err);
}

static bool is_filtered_out(const floe_labelling *l, floe_view path) {
    if (!l->filter) return false;
    floe_view prefix = floe_buf_view(&l->filter->prefix);
    return floe_view_starts(path, prefix) && !floe_filter_passes(l->filter, floe_view_from(path, prefix.len));
}

/* A filter such as *.jpg would hide that no row has the ending. */
static floe_status note_filtered(pass *p, const batch *b, size_t i, floe_error *err) {
    floe_labelling *l = p->labelling;
    if (++p->filtered < l->cursor.labels->rows) return FLOE_OK;
    FLOE_TRY(floe_missing_rows_add_if_partial(&l->missing, b->places[i], b->paths[i], err));
    if (l->missing.count) l->missing.count = l->given.labels->rows;
    return FLOE_OK;
}

static floe_status find_files(pass *p, batch *b, floe_error *err) {
    for (size_t i = 0; i < b->count; i++) {
        floe_view path = floe_view_of(b->paths[i]);
        const floe_entry *file = NULL;
        if (floe_store_is_remote(floe_txn_store(p->txn)) && i % FLOE_PREFETCH_PATHS == 0)
            FLOE_TRY(floe_txn_look_ahead(p->txn, b->paths + i, b->count - i, err));
        if (is_filtered_out(p->labelling, path)) {
            FLOE_TRY(note_filtered(p, b, i, err));
        } else {
            FLOE_TRY(floe_txn_find(p->txn, path, &file, err));
            if (!file)
                FLOE_TRY(floe_missing_rows_add(&p->labelling->missing, b->places[i], b->paths[i], err));
        }
        b->is_due[i] = file && *b->changes[i] && !is_share(p->labelling);
        if (file) b->files[i] = *file;
        p->progress.total_files += b->is_due[i];
    }
    return floe_store_report(floe_txn_store(p->txn), &p->progress, err);
}

static floe_status find_all(pass *p, floe_error *err) {
    FLOE_TRY(floe_labels_seek(&p->labelling->cursor, floe_view_of(""), &p->row, err));
    return use_in_turn(p, gather_rows, find_files, err);
}

/* ---- Annotating them ---- */

static floe_status gather_found(floe_task *task, floe_error *err) {
    batch *b = (batch *)task;
    pass *p = b->pass;
    floe_buf_clear(&b->text);
    for (b->count = 0; p->next && has_room(b);) {
        floe_entry *file = &b->files[b->count];
        *file = floe_entry_from_bytes(p->next->value.data, NULL);
        /* A batch is written in the order of its listings' ids. */
        if (b->count >= WORTH_A_BATCH && file->listing < file[-1].listing) break;
        b->deferred[b->count++] = p->next->value.data[FLOE_ENTRY_BYTES];
        floe_buf_view_append(&b->text, floe_view_from(p->next->value, FLOE_ENTRY_BYTES + 1));
        FLOE_TRY(floe_sorter_next(p->found.rows, &p->next, err));
    }
    return point_into_text(b, err);
}

static floe_status annotate_files(pass *p, batch *b, floe_error *err) {
    floe_found_files found = {b->files, b->deferred, p->are_spelled};
    FLOE_TRY(floe_txn_annotate_found(p->txn, b->paths, b->changes, b->count, &found, err));
    p->progress.files += b->count;
    return floe_store_report(floe_txn_store(p->txn), &p->progress, err);
}

static floe_status annotate_all(pass *p, floe_error *err) {
    FLOE_TRY(floe_labelling_begin(p->labelling, err));
    const floe_table_keys *keys = &p->labelling->given.labels->keys;
    p->are_spelled = keys->are_all && floe_table_keys_fit(keys, p->txn);
    FLOE_TRY(floe_sorter_rewind(p->found.rows, err));
    FLOE_TRY(floe_sorter_next(p->found.rows, &p->next, err));
    return use_in_turn(p, gather_found, annotate_files, err);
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
    /* A share's refills use the filter too. */
    bool is_long = l->cursor.labels->rows > WORTH_A_BATCH && !is_share(l);
    floe_status s = floe_store_pool(p->found.store, is_long, &p->pool, err);
    if (!s) s = find_all(p, err);
    if (!s && l->missing.count)
        floe_store_warn(floe_txn_store(txn), "left out %" PRIu64 " of %" PRIu64 " rows: %s", l->missing.count,
                        l->given.labels->rows, l->missing.first.message);
    if (!s && p->progress.total_files) s = floe_txn_fail_if(txn, annotate_all(p, err));
    floe_row_queue_release(&p->found);
    floe_map_release(&p->ranks);
    floe_buf_release(&p->note);
    floe_pool_free(p->pool);
    floe_buf_release(&p->batches[0].text);
    floe_buf_release(&p->batches[1].text);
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
