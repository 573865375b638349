/* What becomes of the bytes whose rows are lost, with every index that had them.
 *
 * Such rows may have taken the place of older ones, as a relabel's do. Those come back, in the versions that
 * a tag or a branch names. The items that no row at all refers to go to lost+found, in each version that had
 * such rows. But an item also has no row once its file was deleted and gc has run, so only those packs count
 * that the lost rows can have referred to. */
#ifndef FLOE_OPS_REPAIR_LOST_FOUND_H
#define FLOE_OPS_REPAIR_LOST_FOUND_H

#include "ops/repair/survey.h"

/* Set `survey`, and leave the rest zero. */
typedef struct {
    floe_survey *survey;
    floe_map cases; /* by the id of a listing with nameless rows */
} floe_lost_found;

/* After the survey, to which it adds. Release it on failure too. */
floe_status floe_lost_found_search(floe_lost_found *found, floe_error *err);
void floe_lost_found_release(floe_lost_found *found);

/* Adds the files of lost+found to the loaded contents of a version. */
floe_status floe_lost_found_add(const floe_lost_found *found, floe_contents *contents, floe_error *err);

#endif
