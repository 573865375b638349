/* The inside of a subset. A file's position counts the subset's files, pack by pack and row by row. */
#ifndef FLOE_OPS_SCAN_SUBSET_H
#define FLOE_OPS_SCAN_SUBSET_H

#include "ops/scan/numbers.h"
#include "table/store.h"

#include <floeberg/dv.h>
#include <floeberg/view.h>

typedef struct {
    uint64_t id, rows, bytes; /* of the whole pack */
    floe_bitmap *members;     /* NULL if all rows are */
    uint64_t first, count;    /* the positions of its members. There is at least one */
    bool may_have_links;
} floe_subset_pack;

struct floe_subset {
    atomic_size_t references;
    floe_store *store;
    floe_state *state;
    floe_subset_pack *packs;
    size_t pack_count;
    floe_map by_id;
    uint64_t files, items, fingerprint;
    uint64_t bytes, pack_bytes; /* about what a scan fetches of its packs; and those packs whole */
    atomic_bool readable;       /* it is known that all its links lead to files */

    /* In a grouped subset: the one that lends it the packs. Item i has the files at the positions from
     * sample_files[sample_starts[i]] up to sample_files[sample_starts[i + 1]]. */
    floe_subset *ungrouped;
    floe_numbers sample_starts, sample_files;
};

/* An empty subset with room for `packs`. */
floe_status floe_subset_new(floe_store *store, floe_state *state, size_t packs, floe_subset **out,
                            floe_error *err);
/* Adds rows of the pack that `like` describes. Takes over `members`, where NULL stands for all. */
floe_status floe_subset_add(floe_subset *subset, const floe_subset_pack *like, floe_bitmap *members,
                            floe_error *err);
/* Ends a call that makes a subset, and returns `s`: hands `subset` over, or closes it after a failure. */
floe_status floe_subset_hand_over(floe_subset *subset, floe_status s, floe_subset **out);
floe_subset *floe_subset_retain(floe_subset *subset);

/* All files of `state`. */
floe_status floe_subset_open_state(floe_store *store, floe_state *state, floe_subset **out, floe_error *err);

static inline bool floe_subset_pack_has(const floe_subset_pack *pack, uint64_t row) {
    return row < pack->rows && (!pack->members || floe_bitmap_contains(pack->members, (int64_t)row));
}
/* The pack of the entry, or NULL if the entry is outside the subset. */
const floe_subset_pack *floe_subset_pack_of(const floe_subset *subset, const floe_entry *entry);
/* FLOE_CORRUPT unless the suffix has the rows that the manifest promised. */
floe_status floe_subset_pack_check(const floe_subset_pack *pack, const floe_pack1_suffix *suffix,
                                   floe_error *err);

typedef struct {
    const floe_subset_pack *pack;
    uint64_t position, index; /* in the subset and in the pack */
    floe_pack1_row row;
} floe_subset_file;

typedef floe_status (*floe_subset_visitor)(void *context, const floe_subset_file *file, floe_error *err);

typedef enum { FLOE_ALL_PACKS, FLOE_PACKS_WITH_LINKS } floe_which_packs;
/* Visits every file of those packs, in order. Reads their suffixes. */
floe_status floe_subset_each(floe_subset *subset, floe_which_packs which, floe_subset_visitor visit,
                             void *context, floe_error *err);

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

/* floe_subset_take, where links stay links unless `follow` is set. A scan passes `loads`, which grows by the
 * number of suffixes that had to be loaded. It makes those few by asking for much at once, so they are not
 * kept in temporary files for it. */
floe_status floe_subset_resolve(floe_subset *subset, const uint64_t *positions, size_t count, bool follow,
                                uint64_t *loads, floe_batch **out, floe_error *err);
/* The memory that such a batch takes. */
size_t floe_batch_footprint(const floe_batch *batch);

#endif
