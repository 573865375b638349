/* Reads whole files into the caller's memory: from open packs and on several threads where that works, and
 * else through the planner. */
#include "content/batch.h"
#include "util/parallel_for.h"

#include <stdlib.h>

/* Reading a file from an open pack costs its bytes, and about as much as FILE_COST more. */
enum { FILE_COST = 2 << 10, WORTH_A_THREAD = 2 << 20, BETWEEN_INTERRUPTS = 64 << 20 };
enum { PAGES_WORTH_A_THREAD = 16, PAGES_BETWEEN_INTERRUPTS = 512 };

typedef struct {
    floe_content *content;
    const floe_entry *entries;
    void *const *data;
} copying;

static bool is_small(const floe_entry *entry) {
    return entry->size <= FLOE_SMALL_FILE_BYTES && !(entry->flags & FLOE_ENTRY_DIVIDED);
}

/* ---- Raw files, in the caller's order ---- */

static size_t copy_slice(void *context, size_t first, size_t count) {
    const copying *c = context;
    return floe_open_packs_read(&c->content->open_packs, c->entries + first, count, c->data + first);
}

/* Copies the next of `count` files, up to a long one. Returns whether it did all that it tried. */
static bool copy_stretch(copying c, size_t count, size_t *done) {
    size_t files = 0;
    uint64_t cost = 1;
    for (; files < count && cost < BETWEEN_INTERRUPTS && is_small(&c.entries[files]); files++)
        if (!(c.entries[files].flags & FLOE_ENTRY_COMPRESSED)) cost += c.entries[files].size + FILE_COST;
    size_t copied = floe_parallel_for(c.content->options.copy_threads, files,
                                      (size_t)(files * WORTH_A_THREAD / cost) + 1, copy_slice, &c);
    *done += copied;
    return copied == files;
}

/* ---- Compressed files, page by page ---- */

typedef struct {
    uint64_t pack, offset;
    size_t index;
} paged_file;

typedef struct {
    copying c;
    paged_file *files;
    size_t *starts; /* of each page among the files, and their end */
} unpacking;

static int by_page(const void *left, const void *right) {
    const paged_file *a = left, *b = right;
    return a->pack != b->pack ? floe_order(a->pack, b->pack) : floe_order(a->offset, b->offset);
}

static bool is_paged(const floe_entry *entry) {
    return entry->flags & FLOE_ENTRY_COMPRESSED && is_small(entry);
}

/* Returns the number of pages that have to be read. What the cache has is taken first, before they push it
 * out. */
static size_t sort_by_page(unpacking *u, size_t entries) {
    size_t files = 0, pages = 0;
    bool sorted = true;
    for (size_t i = 0; i < entries; i++) {
        if (!is_paged(&u->c.entries[i])) continue;
        floe_pack_item item = floe_pack_item_of(&u->c.entries[i]);
        u->files[files] = (paged_file){item.pack, item.offset, i};
        int order = files ? by_page(&u->files[files - 1], &u->files[files]) : -1;
        if (order && floe_pages_recall(&u->c.content->pages, &item, u->c.data[i])) continue;
        sorted &= order <= 0;
        files++;
    }
    if (!sorted) qsort(u->files, files, sizeof *u->files, by_page);
    for (size_t i = 0; i < files; i++)
        if (!i || by_page(&u->files[i - 1], &u->files[i])) u->starts[pages++] = i;
    u->starts[pages] = files;
    return pages;
}

static size_t unpack_slice(void *context, size_t first, size_t count) {
    const unpacking *u = context;
    floe_page_reader reader = floe_pages_take(&u->c.content->pages);
    bool intact = true;
    for (size_t i = u->starts[first]; intact && i < u->starts[first + count]; i++) {
        size_t index = u->files[i].index;
        floe_pack_item item = floe_pack_item_of(&u->c.entries[index]);
        intact = floe_content_unpack_nearby(u->c.content, &reader, &item, u->c.data[index]);
    }
    floe_pages_give(&u->c.content->pages, &reader);
    return intact ? count : 0;
}

/* Unpacks the small compressed files among the first `*done`. Unless it does them all, that becomes 0. */
static floe_status unpack_pages(copying c, size_t *done, floe_error *err) {
    size_t files = 0;
    for (size_t i = 0; i < *done; i++) files += is_paged(&c.entries[i]);
    if (!files) return FLOE_OK;
    unpacking u = {c, calloc(files, sizeof *u.files), calloc(files + 1, sizeof *u.starts)};
    floe_status s = u.files && u.starts ? FLOE_OK : floe_no_memory(err);
    size_t pages = s ? 0 : sort_by_page(&u, *done);
    for (size_t at = 0, count; !s && *done && at < pages; at += count) {
        count = (size_t)floe_min(pages - at, PAGES_BETWEEN_INTERRUPTS);
        unpacking rest = {c, u.files, u.starts + at};
        if (floe_parallel_for(c.content->options.copy_threads, count, PAGES_WORTH_A_THREAD, unpack_slice,
                              &rest) < count)
            *done = 0;
        if (at + count < pages) s = floe_check_interrupt(c.content->options.env, err);
    }
    free(u.starts);
    free(u.files);
    return s;
}

floe_status floe_content_fill(floe_content *content, const floe_entry *entries, size_t count,
                              void *const *data, uint64_t budget, floe_error *err) {
    /* Open packs need no plan. The planner takes over from the first small file that they do not give. */
    size_t done = 0;
    while (done < count && content->options.folder) {
        FLOE_TRY(floe_check_interrupt(content->options.env, err));
        if (!is_small(&entries[done])) {
            FLOE_TRY(floe_content_fetch(content, &entries[done], 0, data[done], err));
            done++;
        } else if (!copy_stretch((copying){content, entries + done, data + done}, count - done, &done)) {
            break;
        }
    }
    FLOE_TRY(unpack_pages((copying){content, entries, data}, &done, err));
    if (done == count) return FLOE_OK;
    return floe_content_fill_planned(content, entries + done, count - done, data + done, budget, err);
}

floe_status floe_content_read_one(floe_content *content, const floe_entry *entry, void *data,
                                  floe_error *err) {
    if (entry->flags & FLOE_ENTRY_DIVIDED) return floe_content_fill(content, entry, 1, &data, 0, err);
    bool done;
    if (entry->flags & FLOE_ENTRY_COMPRESSED) {
        floe_pack_item item = floe_pack_item_of(entry);
        floe_page_reader reader = floe_pages_take(&content->pages);
        done = floe_content_unpack_nearby(content, &reader, &item, data);
        floe_pages_give(&content->pages, &reader);
    } else {
        done = floe_open_packs_read(&content->open_packs, entry, 1, &data);
    }
    return done ? FLOE_OK : floe_content_fetch(content, entry, 0, data, err);
}
