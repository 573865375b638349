/* Takes out of a subset the files that no reader wants: links that lead nowhere, and the Finder's files. */
#include "format/dv/bitmap.h"
#include "index/value.h"
#include "ops/scan/subset.h"
#include "pack/path.h"
#include "table/links.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { LINKS_AT_ONCE = 4096 };

/* Adds to `rest` the members of `pack` that are not at one of `positions`. */
static floe_status add_rest_of_pack(floe_subset *rest, const floe_subset_pack *pack,
                                    const floe_bitmap *positions, floe_error *err) {
    floe_bitmap *absent = NULL, *members = NULL;
    floe_status s = pack->members ? floe_bitmap_complement(pack->members, (uint32_t)pack->rows, &absent, err)
                                  : floe_bitmap_new(&absent, err);
    for (int64_t at = (int64_t)pack->first; !s && floe_bitmap_list(positions, (uint64_t)at, &at, 1); at++) {
        uint64_t member = (uint64_t)at - pack->first;
        if (member >= pack->count) break;
        s = floe_bitmap_add(
            absent, pack->members ? floe_bitmap_nth_set(pack->members, (uint32_t)member) : (int64_t)member,
            err);
    }
    if (!s) s = floe_bitmap_complement(absent, (uint32_t)pack->rows, &members, err);
    floe_bitmap_free(absent);
    return s ? s : floe_subset_add(rest, pack, members, err);
}

static floe_status omit(floe_subset **subset, const floe_bitmap *positions, floe_error *err) {
    floe_subset *from = *subset, *rest;
    if (!floe_bitmap_cardinality(positions)) return FLOE_OK;
    FLOE_TRY(floe_subset_new(from->store, from->state, from->pack_count, &rest, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < from->pack_count; i++)
        s = add_rest_of_pack(rest, &from->packs[i], positions, err);
    floe_subset_close(s ? rest : from);
    if (!s) *subset = rest;
    return s;
}

static floe_status note_if_finders(void *positions, const floe_subset_file *file, floe_error *err) {
    return floe_path_is_finders(file->row.path) ? floe_bitmap_add(positions, (int64_t)file->position, err)
                                                : FLOE_OK;
}

floe_status floe_subset_omit_finder_files(floe_subset **subset, floe_error *err) {
    floe_bitmap *positions;
    FLOE_TRY(floe_bitmap_new(&positions, err));
    floe_status s = floe_subset_each(*subset, FLOE_ALL_PACKS, note_if_finders, positions, err);
    if (!s) s = omit(subset, positions, err);
    floe_bitmap_free(positions);
    return s;
}

typedef struct {
    floe_subset *subset;
    floe_bitmap *dangling;
    char first[FLOE_QUOTE_SIZE]; /* of those, quoted */

    /* The links that are yet to be followed. They own their paths. */
    size_t count;
    floe_entry links[LINKS_AT_ONCE];
    uint64_t positions[LINKS_AT_ONCE];
} link_search;

static void forget_links(link_search *search) {
    while (search->count) free((char *)search->links[--search->count].path);
}

static floe_status follow_links(link_search *search, floe_error *err) {
    floe_finder *finder;
    if (!search->count) return FLOE_OK;
    FLOE_TRY(floe_finder_take(search->subset->store, search->subset->state, &finder, err));
    floe_status s = floe_links_follow(finder, search->links, search->count, true, err);
    floe_finder_give(finder);
    for (size_t i = 0; !s && i < search->count; i++) {
        if (!S_ISLNK(search->links[i].mode)) continue;
        if (!*search->first) floe_quote_string_into(search->first, search->links[i].path);
        s = floe_bitmap_add(search->dangling, (int64_t)search->positions[i], err);
    }
    forget_links(search);
    return s;
}

static floe_status note_if_link(void *context, const floe_subset_file *file, floe_error *err) {
    link_search *search = context;
    if (!S_ISLNK(file->row.mode)) return FLOE_OK;
    floe_entry *link = &search->links[search->count];
    *link = floe_pack1_entry_of_row(&file->row, file->pack->id, file->index);
    if (!(link->path = strndup((const char *)file->row.path.data, file->row.path.len)))
        return floe_no_memory(err);
    search->positions[search->count++] = file->position;
    return search->count == LINKS_AT_ONCE ? follow_links(search, err) : FLOE_OK;
}

static void warn(const link_search *search) {
    int64_t count = floe_bitmap_cardinality(search->dangling);
    if (count == 1)
        floe_store_warn(search->subset->store, "left out %s, a symbolic link to no stored file",
                        search->first);
    else if (count)
        floe_store_warn(search->subset->store,
                        "left out %" PRId64 " symbolic links to no stored file, such as %s", count,
                        search->first);
}

floe_status floe_subset_omit_dangling(floe_subset **subset, floe_bitmap **positions, floe_error *err) {
    if (positions) *positions = NULL;
    if ((*subset)->readable) return FLOE_OK;
    link_search *search = calloc(1, sizeof *search);
    if (!search) return floe_no_memory(err);
    search->subset = *subset;
    floe_status s = floe_bitmap_new(&search->dangling, err);
    if (!s) s = floe_subset_each(*subset, FLOE_PACKS_WITH_LINKS, note_if_link, search, err);
    if (!s) s = follow_links(search, err);
    if (!s) warn(search);
    if (!s) s = omit(subset, search->dangling, err);
    if (!s) (*subset)->readable = true;
    if (!s && positions && *search->first)
        *positions = search->dangling;
    else
        floe_bitmap_free(search->dangling);
    forget_links(search);
    free(search);
    return s;
}
