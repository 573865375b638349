/* Takes out of a subset the files that no reader wants: links that lead nowhere, and the Finder's files. */
#include "format/dv/bitmap.h"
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
    floe_status s = pack->members ? floe_bitmap_complement(pack->members, pack->slots, &absent, err)
                                  : floe_bitmap_new(&absent, err);
    for (int64_t at = (int64_t)pack->first; !s && floe_bitmap_list(positions, (uint64_t)at, &at, 1); at++) {
        uint64_t member = (uint64_t)at - pack->first;
        if (member >= pack->count) break;
        s = floe_bitmap_add(
            absent, pack->members ? floe_bitmap_nth_set(pack->members, (uint32_t)member) : (int64_t)member,
            err);
    }
    if (!s) s = floe_bitmap_complement(absent, pack->slots, &members, err);
    floe_bitmap_free(absent);
    return s ? s : floe_subset_add(rest, pack, members, err);
}

static floe_status omit(floe_subset **subset, const floe_bitmap *positions, floe_error *err) {
    floe_subset *from = *subset, *rest;
    if (!floe_bitmap_cardinality(positions)) return FLOE_OK;
    FLOE_TRY(floe_subset_new(from, from->pack_count, &rest, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < from->pack_count; i++)
        s = add_rest_of_pack(rest, &from->packs[i], positions, err);
    floe_subset_close(s ? rest : from);
    if (!s) *subset = rest;
    return s;
}

static floe_status note_position(floe_bitmap *positions, const floe_subset_file *file, floe_error *err) {
    return floe_bitmap_add(positions, (int64_t)floe_subset_file_position(file), err);
}

static floe_status note_if_finders(void *positions, const floe_subset_file *file, floe_error *err) {
    return floe_path_is_finders(file->row.path) ? note_position(positions, file, err) : FLOE_OK;
}

floe_status floe_subset_omit_finder_files(floe_subset **subset, floe_error *err) {
    floe_bitmap *positions;
    FLOE_TRY(floe_bitmap_new(&positions, err));
    floe_status s =
        floe_subset_each(*subset, FLOE_ALL_FILES, FLOE_WITH_PATH, note_if_finders, positions, err);
    if (!s) s = omit(subset, positions, err);
    floe_bitmap_free(positions);
    return s;
}

static floe_status note_if_link(void *positions, const floe_subset_file *file, floe_error *err) {
    return S_ISLNK(file->row.mode) ? note_position(positions, file, err) : FLOE_OK;
}

typedef struct {
    floe_subset *subset;
    floe_bitmap *links, *dangling; /* positions */
    char first[FLOE_QUOTE_SIZE];   /* of the dangling ones, quoted */

    uint64_t positions[LINKS_AT_ONCE];
    floe_entry entries[LINKS_AT_ONCE];
} link_search;

static floe_status follow_links(link_search *search, const floe_batch *links, floe_error *err) {
    floe_finder *finder;
    memcpy(search->entries, links->entries, links->files * sizeof(floe_entry));
    FLOE_TRY(floe_finder_take(search->subset->store, search->subset->state, &finder, err));
    floe_status s = floe_links_follow(finder, search->entries, links->files, true, err);
    floe_finder_give(finder);
    for (size_t i = 0; !s && i < links->files; i++) {
        if (!S_ISLNK(search->entries[i].mode)) continue;
        if (!*search->first) floe_quote_string_into(search->first, search->entries[i].path);
        s = floe_bitmap_add(search->dangling, (int64_t)links->positions[i], err);
    }
    return s;
}

static floe_status find_dangling(link_search *search, floe_error *err) {
    floe_resolver resolver = {.columns = FLOE_WITH_ENTRY,
                              .keys = &floe_light_keys,
                              .rows_at_random = search->subset->lineup->scattered};
    FLOE_TRY(floe_bitmap_new(&search->links, err));
    FLOE_TRY(floe_bitmap_new(&search->dangling, err));
    FLOE_TRY(floe_subset_each(search->subset, FLOE_POSSIBLE_LINKS, FLOE_WITH_MODE, note_if_link,
                              search->links, err));
    for (uint64_t from = 0, count;
         (count = floe_bitmap_list(search->links, from, (int64_t *)search->positions, LINKS_AT_ONCE));) {
        floe_batch *links;
        from = search->positions[count - 1] + 1;
        FLOE_TRY(floe_subset_resolve(search->subset, search->positions, count, &resolver, &links, err));
        floe_status s = follow_links(search, links, err);
        floe_batch_free(links);
        if (s) return s;
    }
    return FLOE_OK;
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
    floe_status s = find_dangling(search, err);
    if (!s) warn(search);
    if (!s) s = omit(subset, search->dangling, err);
    if (!s) (*subset)->readable = true;
    if (!s && positions && *search->first)
        *positions = search->dangling;
    else
        floe_bitmap_free(search->dangling);
    floe_bitmap_free(search->links);
    free(search);
    return s;
}
