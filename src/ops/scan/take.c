/* Turns positions into entries. Each pack's suffix is needed once, in whatever order the positions come. */
#include "format/dv/bitmap.h"
#include "index/value.h"
#include "ops/scan/subset.h"
#include "pack/path.h"
#include "table/links.h"

#include <stdlib.h>
#include <sys/stat.h>

/* The arrays of the batch follow it. */
typedef struct {
    floe_batch batch;
    size_t bytes;
    floe_buf text; /* for each file: its path, a NUL, and if it has any its attributes and a NUL */
    _Alignas(floe_entry) uint8_t arrays[];
} taken;

/* The files of the batch that lie in one pack, as a chain through `links`. */
typedef struct {
    const floe_subset_pack *pack;
    size_t first, last;
} chain;

typedef struct {
    const floe_subset *subset;
    bool at_random;
    taken *out;
    floe_entry *entries;
    const char **attributes;
    size_t *links; /* for each file: the next of its chain; later, where its text starts */
    size_t files;
    chain *chains, *current;
    floe_wanted_suffix *wanted; /* for each chain */
    floe_map by_pack;
    uint64_t position; /* of the latest file */
} taking;

static const floe_subset_pack *pack_at(const floe_subset *subset, uint64_t position) {
    size_t low = 0;
    for (size_t high = subset->pack_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(subset->packs[middle].first <= position ? &low : &high) = middle;
    }
    return &subset->packs[low];
}

static floe_status enter_chain(taking *t, const floe_subset_pack *pack, floe_error *err) {
    if ((t->current = floe_map_get(&t->by_pack, pack->id))) return FLOE_OK;
    t->wanted[t->by_pack.count] = (floe_wanted_suffix){pack->id, pack->rows, pack->bytes, t->at_random};
    t->current = &t->chains[t->by_pack.count];
    *t->current = (chain){pack, t->files, t->files};
    return floe_map_put(&t->by_pack, pack->id, t->current) ? FLOE_OK : floe_no_memory(err);
}

static floe_status add_file(taking *t, uint64_t position, floe_error *err) {
    bool same_pack = t->current && position - t->current->pack->first < t->current->pack->count;
    if (!same_pack) FLOE_TRY(enter_chain(t, pack_at(t->subset, position), err));
    const floe_subset_pack *pack = t->current->pack;
    int64_t row = (int64_t)(position - pack->first);
    if (pack->members && same_pack && position == t->position + 1)
        floe_bitmap_list(pack->members, t->entries[t->files - 1].row + 1, &row, 1);
    else if (pack->members)
        row = floe_bitmap_nth_set(pack->members, (uint32_t)row);
    t->position = position;
    t->entries[t->files].row = (uint64_t)row;
    t->links[t->current->last] = t->files;
    t->current->last = t->files++;
    return FLOE_OK;
}

static floe_status copy_row(taking *t, size_t file, uint64_t pack, const floe_pack1_suffix *suffix,
                            floe_error *err) {
    floe_buf *text = &t->out->text;
    floe_entry *entry = &t->entries[file];
    floe_pack1_row row;
    floe_pack1_suffix_row(suffix, entry->row, &row);
    if (floe_path_check(row.path, err)) {
        char name[FLOE_PACK_NAME_SIZE];
        return floe_wrap(err, FLOE_CORRUPT, "row %" PRIu32 " of %s is damaged", entry->row,
                         floe_pack1_name(pack, name));
    }
    *entry = floe_pack1_entry_of_row(&row, pack, entry->row);
    t->links[file] = text->len;
    floe_buf_view_append(text, row.path);
    floe_buf_byte(text, 0);
    if (row.attributes.len) {
        floe_buf_view_append(text, row.attributes);
        floe_buf_byte(text, 0);
    }
    return FLOE_OK;
}

static floe_status copy_chain(void *context, size_t index, const floe_pack1_suffix *suffix, floe_error *err) {
    taking *t = context;
    const chain *c = &t->chains[index];
    FLOE_TRY(floe_subset_pack_check(c->pack, suffix, err));
    for (size_t file = c->first, next; file != SIZE_MAX; file = next) {
        next = file == c->last ? SIZE_MAX : t->links[file];
        FLOE_TRY(copy_row(t, file, c->pack->id, suffix, err));
    }
    return floe_buf_status(&t->out->text, err);
}

/* Where the item's files are listed in a grouped subset. In another, they are their own positions. */
static uint64_t files_of(const floe_subset *subset, uint64_t item, uint64_t *end) {
    *end = subset->ungrouped ? floe_numbers_at(&subset->sample_starts, item + 1) : item + 1;
    return subset->ungrouped ? floe_min(floe_numbers_at(&subset->sample_starts, item), *end) : item;
}

static floe_status allocate(taking *t, const uint64_t *positions, size_t count, floe_error *err) {
    size_t files = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t end;
        if (positions[i] >= t->subset->items)
            return floe_fail(err, FLOE_INVALID, "there is no position %" PRIu64 " among %" PRIu64 " %s",
                             positions[i], t->subset->items, t->subset->ungrouped ? "samples" : "files");
        uint64_t start = files_of(t->subset, positions[i], &end);
        files += (size_t)(end - start);
    }
    size_t packs = (size_t)floe_min(files, t->subset->pack_count);
    size_t bytes = sizeof(taken) + files * (sizeof(floe_entry) + sizeof(char *)) +
                   (count + 1) * (sizeof(uint64_t) + sizeof(size_t));
    if (files > SIZE_MAX / 256 || !(t->out = malloc(bytes))) return floe_no_memory(err);
    *t->out = (taken){{.items = count, .files = files}, .bytes = bytes};
    t->links = calloc(files + 1, sizeof *t->links);
    t->chains = calloc(packs + 1, sizeof *t->chains);
    t->wanted = calloc(packs + 1, sizeof *t->wanted);
    return t->links && t->chains && t->wanted ? FLOE_OK : floe_no_memory(err);
}

static floe_status locate(taking *t, const uint64_t *positions, floe_error *err) {
    const floe_subset *subset = t->subset;
    floe_batch *batch = &t->out->batch;
    batch->entries = t->entries = (floe_entry *)t->out->arrays;
    uint64_t *copies = (uint64_t *)(t->entries + batch->files);
    size_t *starts = (size_t *)(copies + batch->items);
    batch->attributes = t->attributes = (const char **)(starts + batch->items + 1);
    batch->positions = copies;
    batch->starts = starts;
    for (size_t i = 0; i < batch->items; i++) {
        copies[i] = positions[i];
        starts[i] = t->files;
        for (uint64_t end, at = files_of(subset, positions[i], &end); at < end && t->files < batch->files;
             at++)
            FLOE_TRY(add_file(t, subset->ungrouped ? floe_numbers_at(&subset->sample_files, at) : at, err));
    }
    starts[batch->items] = t->files;
    return FLOE_OK;
}

/* Comes last, since the text moves while it grows. */
static void point_at_text(taking *t) {
    for (size_t i = 0; i < t->files; i++) {
        const char *path = t->entries[i].path = (const char *)t->out->text.data + t->links[i];
        t->attributes[i] = t->entries[i].flags & FLOE_ENTRY_HAS_ATTRIBUTES ? path + strlen(path) + 1 : "{}";
    }
}

static floe_status follow_links(const taking *t, floe_error *err) {
    size_t first = 0;
    while (first < t->files && !S_ISLNK(t->entries[first].mode)) first++;
    if (first == t->files) return FLOE_OK;
    floe_finder *finder;
    FLOE_TRY(floe_finder_take(t->subset->store, t->subset->state, &finder, err));
    floe_status s = floe_links_follow(finder, t->entries + first, t->files - first, false, err);
    floe_finder_give(finder);
    return s;
}

floe_status floe_subset_resolve(floe_subset *subset, const uint64_t *positions, size_t count, bool follow,
                                uint64_t *loads, floe_batch **out, floe_error *err) {
    taking t = {.subset = subset, .at_random = !loads};
    floe_status s = allocate(&t, positions, count, err);
    if (!s) s = locate(&t, positions, err);
    if (!s)
        s = floe_suffixes_visit(floe_store_suffixes(subset->store), t.wanted, t.by_pack.count, copy_chain, &t,
                                loads, err);
    s = floe_state_explain(subset->store, subset->state, s, err);
    if (!s) point_at_text(&t);
    if (!s && follow) s = follow_links(&t, err);
    if (s) floe_batch_free((floe_batch *)t.out);
    *out = s ? NULL : &t.out->batch;
    floe_map_release(&t.by_pack);
    free(t.links);
    free(t.chains);
    free(t.wanted);
    return s;
}

floe_status floe_subset_take(floe_subset *subset, const uint64_t *positions, size_t count, floe_batch **out,
                             floe_error *err) {
    return floe_subset_resolve(subset, positions, count, true, NULL, out, err);
}

size_t floe_batch_footprint(const floe_batch *batch) {
    const taken *whole = (const taken *)batch;
    return whole->bytes + whole->text.cap;
}

void floe_batch_free(floe_batch *batch) {
    if (batch) floe_buf_release(&((taken *)batch)->text);
    free(batch);
}
