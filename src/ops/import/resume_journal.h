/* The local file in which a long import notes its finished packs. It holds only numbers, since a purge cannot
 * reach it. It is a convenience: where it cannot be read or written, there is less to adopt. */
#ifndef FLOE_OPS_IMPORT_RESUME_JOURNAL_H
#define FLOE_OPS_IMPORT_RESUME_JOURNAL_H

#include "txn/fence.h"

typedef struct {
    uint64_t id;
    floe_fence fence;
} floe_noted_pack;

typedef struct {
    char *folder, *path;
    int fd;                   /* locked; or -1 */
    bool unusable;            /* another run has the file, or it cannot be written */
    size_t count;             /* the packs in the file */
    floe_noted_pack *earlier; /* those that it had when it was opened */
} floe_resume_journal;

/* Reads and locks the journal of that key, if there is one. Release it after a failure too. */
floe_status floe_resume_journal_open(floe_resume_journal *journal, const char *cache_dir, uint64_t key,
                                     floe_error *err);
void floe_resume_journal_release(floe_resume_journal *journal);

/* The first note makes the file. False if the pack could not be noted. */
bool floe_resume_journal_note(floe_resume_journal *journal, floe_noted_pack pack);
/* Removes the file, and forgets its packs. */
void floe_resume_journal_remove(floe_resume_journal *journal);

#endif
