/* The local file in which a long import notes its finished packs. It is a convenience: where it cannot be
 * read or written, there is less to adopt. */
#ifndef FLOE_OPS_IMPORT_RESUME_JOURNAL_H
#define FLOE_OPS_IMPORT_RESUME_JOURNAL_H

#include "txn/fence.h"

enum { FLOE_ITEM_HASH_BYTES = 8 };

typedef struct {
    uint64_t id;
    floe_fence fence;
    uint64_t items, hashes_at; /* how many hashes it has, and where in the file */
} floe_noted_pack;

typedef struct {
    char *folder, *path;
    int fd;                   /* locked; or -1 */
    bool unusable;            /* another run has the file, or it cannot be written */
    size_t count;             /* the packs in the file */
    uint64_t length;          /* of their records */
    floe_noted_pack *earlier; /* those that it had when it was opened */
} floe_resume_journal;

/* Reads and locks the journal of that key, if there is one. Release it after a failure too. */
floe_status floe_resume_journal_open(floe_resume_journal *journal, const char *cache_dir, uint64_t key,
                                     floe_error *err);
void floe_resume_journal_release(floe_resume_journal *journal);

/* Sets `out` to the hashes of an earlier pack. False if they cannot be read. */
bool floe_resume_journal_hashes(const floe_resume_journal *journal, const floe_noted_pack *pack,
                                floe_buf *out);
/* `hashes` has one for each item. The first note makes the file. False if the pack could not be noted. */
bool floe_resume_journal_note(floe_resume_journal *journal, uint64_t id, floe_fence fence, floe_view hashes);
/* Removes the file, and forgets its packs. */
void floe_resume_journal_remove(floe_resume_journal *journal);

#endif
