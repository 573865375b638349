/* Goes through a table twice, a batch at a time: first to find every file, then to write. */
#include "store/labels/labelling.h"

#include "store/labels/labels.h"
#include "store/txn/changes.h"
#include "util/options.h"
#include "util/text.h"

#include <stdlib.h>

enum { BATCH_ROWS = 1 << 16, BATCH_BYTES = 16 << 20 };

struct floe_labelling {
    floe_labels_cursor cursor;
    floe_filter *filter;
    floe_view base; /* what comes before each row's path */
    uint8_t *done;  /* a bit for each row */
};

typedef struct {
    floe_labelling *labelling;
    floe_txn *txn;
    bool ignore_missing;
    floe_progress progress;
    uint64_t missing;
    floe_error first_missing;

    size_t count;
    floe_buf text; /* each row's full path and its changes, with a NUL after both */
    const char *paths[BATCH_ROWS], *changes[BATCH_ROWS];
    uint64_t numbers[BATCH_ROWS], lines[BATCH_ROWS];
} pass;

static void mark_done(floe_labelling *l, uint64_t row) { l->done[row / 8] |= (uint8_t)(1U << row % 8); }
static bool is_done(const floe_labelling *l, uint64_t row) { return l->done[row / 8] >> row % 8 & 1; }

floe_status floe_labelling_new(const floe_labels *labels, floe_filter *filter, floe_labelling **out,
                               floe_error *err) {
    *out = NULL;
    if (!labels) return FLOE_OK;
    floe_labelling *l = malloc(sizeof *l);
    if (!l) return floe_no_memory(err);
    floe_view prefix = filter ? floe_buf_view(&filter->prefix) : floe_view_of("");
    *l = (floe_labelling){{.labels = labels}, filter, prefix, calloc(labels->rows / 8 + 1, 1)};
    const floe_label *row = NULL;
    floe_status s = l->done ? floe_labels_seek(&l->cursor, prefix, &row, err) : floe_no_memory(err);
    if (row && floe_view_starts(row->path, prefix)) l->base.len = 0;
    if (s)
        floe_labelling_free(l);
    else
        *out = l;
    return s;
}

void floe_labelling_free(floe_labelling *l) {
    if (!l) return;
    floe_labels_cursor_release(&l->cursor);
    free(l->done);
    free(l);
}

floe_status floe_labelling_take(floe_labelling *l, floe_view path, floe_view *changes, floe_error *err) {
    const floe_label *row;
    *changes = floe_view_of("");
    if (!l) return FLOE_OK;
    path = floe_view_from(path, l->base.len);
    FLOE_TRY(floe_labels_seek(&l->cursor, path, &row, err));
    if (!row || !floe_view_equal(row->path, path)) return FLOE_OK;
    mark_done(l, row->number);
    *changes = row->changes;
    return FLOE_OK;
}

/* Fills the batch from `*row` on, with rows that are not done. */
static floe_status gather(pass *p, const floe_label **row, floe_error *err) {
    floe_labelling *l = p->labelling;
    floe_buf_clear(&p->text);
    for (p->count = 0; *row && p->count < BATCH_ROWS && p->text.len < BATCH_BYTES;) {
        if (!is_done(l, (*row)->number)) {
            floe_buf_view_append(&p->text, l->base);
            floe_buf_append(&p->text, (*row)->path.data, (*row)->path.len + 1);
            floe_buf_append(&p->text, (*row)->changes.data, (*row)->changes.len + 1);
            p->numbers[p->count] = (*row)->number;
            p->lines[p->count++] = (*row)->line;
        }
        FLOE_TRY(floe_labels_next(&l->cursor, row, err));
    }
    FLOE_TRY(floe_buf_status(&p->text, err));
    const char *at = (const char *)p->text.data;
    for (size_t i = 0; i < p->count; i++) {
        p->paths[i] = at;
        p->changes[i] = at += strlen(at) + 1;
        at += strlen(at) + 1;
    }
    return FLOE_OK;
}

static floe_status each_batch(pass *p, floe_status (*use)(pass *p, floe_error *err), floe_error *err) {
    const floe_label *row;
    FLOE_TRY(floe_labels_seek(&p->labelling->cursor, floe_view_of(""), &row, err));
    while (row) {
        FLOE_TRY(gather(p, &row, err));
        if (p->count) FLOE_TRY(use(p, err));
        if (p->count) FLOE_TRY(floe_store_report(floe_txn_store(p->txn), &p->progress, err));
    }
    return FLOE_OK;
}

static bool is_filtered_out(const floe_labelling *l, floe_view path) {
    if (!l->filter) return false;
    floe_view prefix = floe_buf_view(&l->filter->prefix);
    return floe_view_starts(path, prefix) && !floe_filter_passes(l->filter, floe_view_from(path, prefix.len));
}

static floe_status note_missing(pass *p, size_t i, floe_error *err) {
    if (p->missing++) return FLOE_OK;
    const char *path = p->paths[i];
    const char *hint = strchr(path, '\\') ? " (folders end in /, not in a backslash)"
                       : !floe_is_ascii(floe_view_of(path))
                           ? " (accents must be spelled in the same Unicode form)"
                           : "";
    floe_error_set(&p->first_missing, FLOE_NOT_FOUND,
                   "line %" PRIu64 " of %.200s names %s, but there is no such file%s", p->lines[i],
                   p->labelling->cursor.labels->name, floe_quote(path), hint);
    return p->ignore_missing ? FLOE_OK : floe_error_copy(err, &p->first_missing);
}

static floe_status find_files(pass *p, floe_error *err) {
    for (size_t i = 0; i < p->count; i++) {
        floe_view path = floe_view_of(p->paths[i]);
        const floe_entry *file = NULL;
        if (floe_txn_store(p->txn)->remote && i % FLOE_PREFETCH_PATHS == 0)
            FLOE_TRY(floe_txn_look_ahead(p->txn, p->paths + i, p->count - i, err));
        if (!is_filtered_out(p->labelling, path)) {
            FLOE_TRY(floe_txn_find(p->txn, path, &file, err));
            if (!file) FLOE_TRY(note_missing(p, i, err));
        }
        if (file && *p->changes[i])
            p->progress.total_files++;
        else
            mark_done(p->labelling, p->numbers[i]);
    }
    return FLOE_OK;
}

static floe_status annotate_files(pass *p, floe_error *err) {
    p->progress.files += p->count;
    return floe_txn_annotate_many(p->txn, p->paths, p->changes, p->count, err);
}

floe_status floe_labelling_finish(floe_labelling *l, floe_txn *txn, bool ignore_missing, floe_error *err) {
    if (!l) return FLOE_OK;
    pass *p = calloc(1, sizeof *p);
    if (!p) return floe_no_memory(err);
    p->labelling = l;
    p->txn = txn;
    p->ignore_missing = ignore_missing;
    floe_status s = each_batch(p, find_files, err);
    if (!s && p->missing)
        floe_store_warn(floe_txn_store(txn), "left out %" PRIu64 " of %" PRIu64 " rows: %s", p->missing,
                        l->cursor.labels->rows, p->first_missing.message);
    if (!s && p->progress.total_files) s = floe_txn_settle(txn, each_batch(p, annotate_files, err));
    floe_buf_release(&p->text);
    free(p);
    return s;
}

floe_status floe_txn_annotate_from(floe_txn *txn, const floe_labels *labels, unsigned flags,
                                   floe_error *err) {
    floe_labelling *l;
    FLOE_TRY(floe_flags_check(flags, FLOE_LABELS_IGNORE_MISSING, err));
    FLOE_TRY(floe_txn_ready(txn, err));
    FLOE_TRY(floe_labelling_new(labels, NULL, &l, err));
    floe_status s = floe_labelling_finish(l, txn, flags & FLOE_LABELS_IGNORE_MISSING, err);
    floe_labelling_free(l);
    return s;
}
