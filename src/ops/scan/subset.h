/* The inside of a subset. A file's position counts the subset's files, pack by pack and slot by slot. */
#ifndef FLOE_OPS_SCAN_SUBSET_H
#define FLOE_OPS_SCAN_SUBSET_H

#include "expression/expression.h"
#include "ops/scan/lineup.h"

#include <floeberg/view.h>

typedef struct {
    const floe_stored_pack *stored;
    uint32_t slots;
    floe_bitmap *members;  /* NULL if all slots are */
    uint64_t first, count; /* the positions of its members. There is at least one */
    atomic_bool met;       /* its suffix has been asked for */
} floe_subset_pack;

struct floe_subset {
    atomic_size_t references;
    floe_store *store;
    floe_state *state;
    floe_lineup *lineup;
    floe_subset_pack *packs;
    size_t pack_count;
    floe_map by_id;
    uint64_t files, items, fingerprint;
    uint64_t bytes, pack_bytes; /* about the weight of what a scan fetches; and the size of its packs */
    atomic_bool readable;       /* it is known that all its links lead to files */

    /* In a grouped subset: the one that lends it the packs. Item i has the files at the positions from
     * sample_files[sample_starts[i]] up to sample_files[sample_starts[i + 1]]. */
    floe_subset *ungrouped;
    floe_numbers sample_starts, sample_files;
};

/* An empty subset of the same version as `like`, with room for `packs`. */
floe_status floe_subset_new(const floe_subset *like, size_t packs, floe_subset **out, floe_error *err);
/* Adds slots of the pack that `like` describes. Takes over `members`, where NULL stands for all. */
floe_status floe_subset_add(floe_subset *subset, const floe_subset_pack *like, floe_bitmap *members,
                            floe_error *err);
/* Ends a call that makes a subset, and returns `s`: hands `subset` over, or closes it after a failure. */
floe_status floe_subset_hand_over(floe_subset *subset, floe_status s, floe_subset **out);
floe_subset *floe_subset_retain(floe_subset *subset);

/* All files of `state`. */
floe_status floe_subset_open_state(floe_store *store, floe_state *state, floe_subset **out, floe_error *err);
/* Only those in the listings that `wants` picks, with a partial lineup if it leaves one out. */
typedef bool (*floe_listing_picker)(void *context, const floe_data_file *file);
floe_status floe_subset_open_listings(floe_store *store, floe_state *state, floe_listing_picker wants,
                                      void *context, floe_subset **out, floe_error *err);

static inline bool floe_subset_pack_has(const floe_subset_pack *pack, uint64_t slot) {
    return slot < pack->slots && (!pack->members || floe_bitmap_contains(pack->members, (int64_t)slot));
}
/* Whether some of the version's files share an item of the pack. */
static inline bool floe_subset_pack_has_copies(const floe_subset_pack *pack) {
    return pack->slots != pack->stored->items;
}
static inline uint64_t floe_subset_slot_number(const floe_subset *subset, const floe_subset_pack *pack,
                                               uint32_t slot) {
    return floe_slot_number((size_t)(pack->stored - subset->lineup->packs->packs), slot);
}

/* For a file of the subset's version: its pack and its slot, or NULL if it is outside the subset. */
const floe_subset_pack *floe_subset_locate(const floe_subset *subset, const floe_entry *entry,
                                           uint32_t *slot);
static inline bool floe_subset_has(const floe_subset *subset, const floe_entry *entry) {
    return floe_subset_locate(subset, entry, &(uint32_t){0});
}

/* ---- narrow.c ---- */

/* floe_subset_select, of `state`. */
floe_status floe_subset_select_state(floe_store *store, floe_state *state, const floe_subset_filter *given,
                                     floe_subset **out, floe_error *err);
/* Replaces `*subset` with its files that are, or lie in, one of `paths`. One that names nothing in the
 * version is FLOE_NOT_FOUND, unless they may be missing. */
floe_status floe_subset_keep_below(floe_subset **subset, const char *const *paths, size_t count,
                                   bool may_be_missing, floe_error *err);

/* ---- each.c ---- */

typedef struct {
    const floe_subset_pack *pack;
    uint32_t slot;
    floe_row row;
} floe_subset_file;

static inline uint64_t floe_subset_file_position(const floe_subset_file *file) {
    const floe_bitmap *members = file->pack->members;
    return file->pack->first + (members ? (uint64_t)floe_bitmap_rank(members, file->slot) : file->slot);
}

typedef floe_status (*floe_subset_visitor)(void *context, const floe_subset_file *file, floe_error *err);

/* The second is those in listings that have symbolic links. */
typedef enum { FLOE_ALL_FILES, FLOE_POSSIBLE_LINKS } floe_which_files;
/* Visits those files, in no particular order, and reads only `columns` of their rows, and no heavy one. */
floe_status floe_subset_each(floe_subset *subset, floe_which_files which, floe_columns columns,
                             floe_subset_visitor visit, void *context, floe_error *err);
/* The same for all files, where the attributes need only have `keys`. */
floe_status floe_subset_each_key(floe_subset *subset, const floe_keys *keys, floe_columns columns,
                                 floe_subset_visitor visit, void *context, floe_error *err);
/* Visits the files that a matcher of `e` passes. Their rows have only what it has read. */
floe_status floe_subset_each_match(floe_subset *subset, const floe_expression *e, floe_matcher *matcher,
                                   floe_subset_visitor visit, void *context, floe_error *err);

/* ---- omit.c ---- */

/* Both put a subset that lacks some files in the place of `*subset`, which is not grouped. */

/* The links that lead to no stored file, with a warning. `*positions` gets those that they had, or NULL if
 * there are none; the caller frees that. `positions` may be NULL. */
floe_status floe_subset_omit_dangling(floe_subset **subset, floe_bitmap **positions, floe_error *err);
floe_status floe_subset_omit_finder_files(floe_subset **subset, floe_error *err);

/* ---- samples.c ---- */

/* Fills `out` with the positions of the items, in byte order of their paths or keys. */
floe_status floe_subset_sort(floe_subset *subset, floe_numbers *out, floe_error *err);

/* ---- take.c ---- */

/* How positions become entries, and what that has cost so far. */
typedef struct {
    /* Without FLOE_WITH_REFERENCE the entries cannot be read, and what a column lacks is zero or empty. */
    floe_columns columns;
    bool follow;                          /* symbolic links */
    bool rows_at_random, packs_at_random; /* row groups, and suffixes, may go to temporary files */
    uint64_t row_groups_loaded, suffixes_loaded;
    const floe_keys *keys; /* of the attributes */
} floe_resolver;

/* The general form of floe_subset_take. */
floe_status floe_subset_resolve(floe_subset *subset, const uint64_t *positions, size_t count,
                                floe_resolver *resolver, floe_batch **out, floe_error *err);
/* The memory that such a batch takes. */
size_t floe_batch_footprint(const floe_batch *batch);

/* ---- scan.c ---- */

/* floe_scan_open, where the entries have only `columns`, and the attributes only `keys`, which are borrowed.
 * Fewer than FLOE_WITH_ENTRY need FLOE_SCAN_LISTING.
 */
floe_status floe_scan_open_columns(floe_subset *subset, const floe_scan_options *given, floe_columns columns,
                                   const floe_keys *keys, floe_scan **out, floe_error *err);

#endif
