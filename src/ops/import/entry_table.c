/* Sorts records into pages, and keeps each page's last key in memory. A table of one page needs no file. */
#include "ops/import/entry_table.h"

#include "util/buf.h"
#include "util/file.h"
#include "util/sorter.h"

#include <stdlib.h>

enum { PAGE_RECORDS = 64, NUMBER_BYTES = 8 };

typedef struct {
    uint64_t hash, rank;
} key;

struct floe_entry_table {
    floe_sorter *added;
    int fd;
    key *last_keys;
    size_t page_count, page_cap;
    size_t loaded; /* the number of `page` */
    floe_entry_record page[PAGE_RECORDS];
};

floe_status floe_entry_table_new(size_t memory, floe_entry_table **out, floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    (*out)->fd = -1;
    return floe_sorter_new(memory, &(*out)->added, err);
}

void floe_entry_table_free(floe_entry_table *t) {
    if (!t) return;
    floe_sorter_free(t->added);
    floe_close(t->fd);
    free(t->last_keys);
    free(t);
}

floe_status floe_entry_table_add(floe_entry_table *t, floe_entry_record record, floe_error *err) {
    uint8_t order[2 * NUMBER_BYTES];
    floe_store_be(order, record.hash, NUMBER_BYTES);
    floe_store_be(order + NUMBER_BYTES, record.rank, NUMBER_BYTES);
    record.entry.path = NULL;
    return floe_sorter_add(t->added, floe_view_at(order, sizeof order), floe_view_at(&record, sizeof record),
                           err);
}

/* A search stops at the page's last key at the latest, so it never sees what follows in a short page. */
static floe_status end_page(floe_entry_table *t, size_t count, bool is_last, floe_error *err) {
    if (!floe_array_reserve(t->last_keys, t->page_cap, t->page_count + 1)) return floe_no_memory(err);
    t->loaded = t->page_count++;
    t->last_keys[t->loaded] = (key){t->page[count - 1].hash, t->page[count - 1].rank};
    if (is_last && !t->loaded) return FLOE_OK;
    if (t->fd < 0) FLOE_TRY(floe_scratch_open(&t->fd, err));
    return floe_scratch_write(t->fd, floe_view_at(t->page, sizeof t->page), err);
}

floe_status floe_entry_table_finish(floe_entry_table *t, floe_error *err) {
    const floe_sorted *sorted;
    FLOE_TRY(floe_sorter_rewind(t->added, err));
    FLOE_TRY(floe_sorter_next(t->added, &sorted, err));
    for (size_t count = 0; sorted; count %= PAGE_RECORDS) {
        memcpy(&t->page[count++], sorted->value.data, sizeof *t->page);
        FLOE_TRY(floe_sorter_next(t->added, &sorted, err));
        if (!sorted || count == PAGE_RECORDS) FLOE_TRY(end_page(t, count, !sorted, err));
    }
    floe_sorter_free(t->added);
    t->added = NULL;
    return FLOE_OK;
}

static bool is_before(key a, key b) { return a.hash != b.hash ? a.hash < b.hash : a.rank < b.rank; }

floe_status floe_entry_table_find(floe_entry_table *t, uint64_t hash, uint64_t rank,
                                  const floe_entry_record **out, floe_error *err) {
    key wanted = {hash, rank};
    size_t low = 0;
    for (size_t high = t->page_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (is_before(t->last_keys[middle], wanted))
            low = middle + 1;
        else
            high = middle;
    }
    *out = NULL;
    if (low == t->page_count) return FLOE_OK;
    if (low != t->loaded)
        FLOE_TRY(
            floe_read_exactly(t->fd, "a temporary file", low * sizeof t->page, sizeof t->page, t->page, err));
    t->loaded = low;
    const floe_entry_record *record = t->page;
    while (is_before((key){record->hash, record->rank}, wanted)) record++;
    if (record->hash == hash) *out = record;
    return FLOE_OK;
}
