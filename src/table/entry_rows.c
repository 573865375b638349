/* Finds the listing rows of many entries, with each row group loaded once. */
#include "table/rows.h"

#include <stdlib.h>

typedef struct {
    uint64_t listing;
    size_t index;
    uint32_t row;
    bool needs_read;
} place;

typedef struct {
    const floe_files *files;
    floe_columns columns;
    floe_entry_row_visitor visit;
    void *context;
    place *places, *next, *end; /* sorted */
    floe_wanted_rows *wanted;
    const floe_data_file *file; /* of the latest listing, if it is among `files` */
    uint64_t listing;
} finding;

static int by_row(const void *left, const void *right) {
    const place *a = left, *b = right;
    if (a->listing != b->listing) return floe_order(a->listing, b->listing);
    return a->row != b->row ? floe_order(a->row, b->row) : floe_order(a->index, b->index);
}

static const floe_data_file *file_of(finding *f, uint64_t listing) {
    char name[FLOE_LISTING_NAME_SIZE];
    if (f->files && (!f->file || f->listing != listing))
        f->file = floe_files_find(f->files, floe_listing_name(f->listing = listing, name));
    return f->file;
}

/* Visits the entries up to the next that needs a read. */
static floe_status visit_unread(finding *f, floe_error *err) {
    const floe_row empty = {floe_view_of(""), .attributes = floe_view_of(""), .row_id = -1,
                            .updated_sequence_number = -1};
    for (; f->next < f->end && !f->next->needs_read; f->next++)
        FLOE_TRY(f->visit(f->context, f->next->index, &empty, err));
    return FLOE_OK;
}

static floe_status visit_found(void *context, const floe_found_rows *found, floe_error *err) {
    finding *f = context;
    const floe_data_file *file = file_of(f, found->footer->id);
    floe_row row;
    FLOE_TRY(visit_unread(f, err));
    floe_listing_group_row(found->group, found->first, &row);
    if (file) floe_row_inherit(&row, f->columns, file, found->first);
    return f->visit(f->context, f->next++->index, &row, err);
}

floe_status floe_entries_visit_rows(floe_store *store, const floe_files *files, const floe_entry *entries,
                                    size_t count, floe_columns columns, floe_entry_row_visitor visit,
                                    void *context, floe_error *err) {
    finding f = {files,
                 columns,
                 visit,
                 context,
                 .places = calloc(count + 1, sizeof *f.places),
                 .wanted = calloc(count + 1, sizeof *f.wanted)};
    floe_status s = f.places && f.wanted ? FLOE_OK : floe_no_memory(err);
    size_t reads = 0;
    for (size_t i = 0; !s && i < count; i++)
        f.places[i] =
            (place){entries[i].listing, i, entries[i].row,
                    columns != FLOE_WITH_ATTRIBUTES || entries[i].flags & FLOE_ENTRY_HAS_ATTRIBUTES};
    if (!s) {
        size_t ordered = 1;
        while (ordered < count && by_row(&f.places[ordered - 1], &f.places[ordered]) < 0) ordered++;
        if (ordered < count) qsort(f.places, count, sizeof *f.places, by_row);
        f.next = f.places;
        f.end = f.places + count;
    }
    for (const place *p = f.next; p < f.end; p++) {
        const floe_data_file *file = file_of(&f, p->listing);
        /* No listing has a row whose end would read as FLOE_TO_LAST_ROW, or wrap around. */
        uint32_t row = (uint32_t)floe_min(p->row, FLOE_LISTING_MAX_ROWS);
        if (p->needs_read)
            f.wanted[reads++] =
                (floe_wanted_rows){p->listing, row, row + 1, file ? file->rows : 0, file ? file->size : 0};
    }
    /* A shuffled epoch that uses a heavy column asks for one row after another. */
    bool at_random = count == 1 && entries->flags & FLOE_ENTRY_MORE_ATTRIBUTES;
    floe_listings_visitor visitor = {columns, at_random ? FLOE_ROWS_AT_RANDOM : FLOE_ROWS_IN_ORDER,
                                     .visit = visit_found, .context = &f};
    if (!s) s = floe_listings_visit(floe_store_listings(store), f.wanted, reads, visitor, err);
    if (!s) s = visit_unread(&f, err);
    free(f.places);
    free(f.wanted);
    return s;
}
