/* Decides what has happened at one path, from its record, its local file and its stored file. It does no I/O.
 */
#ifndef FLOE_OPS_SYNC_VERDICT_H
#define FLOE_OPS_SYNC_VERDICT_H

#include "ops/sync/run.h"

typedef struct {
    bool in_folder, in_store; /* where the file has changed */
} floe_verdict;

/* Whether the local file's stamp proves that it has the record's content. */
bool floe_record_vouches(const floe_sync_record *record, const floe_local_file *local);
/* The mode that the local file stands for: the agreed one, unless somebody has changed it. */
uint32_t floe_record_mode_of(const floe_sync_record *record, const floe_local_file *local);
/* Whether the local file is known to have the stored one's bytes. */
bool floe_sync_keeps_content(const floe_sync_item *item);
/* Whether the store has no file at the path, and the folder no longer has the agreed one there. */
bool floe_sync_is_gone(const floe_sync_item *item);

/* Brings the record up to date where the sides agree. A local file without a checksum counts as unlike any
 * other. */
floe_verdict floe_sync_judge(floe_sync_item *item);
/* Settles a conflict so that the local file counts as an edit of the stored one. */
void floe_sync_keep_local(floe_sync_item *item);
/* In words. */
const char *floe_sync_conflict_reason(const floe_sync_item *item);

#endif
