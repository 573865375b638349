/* Lets a mirror know the files that have moved.
 *
 * A new file has moved if a file that the mirror removes has its type, size, time and checksum. Those of both
 * kinds that agree in all four make a group. A group of one removed and one new file is a move. In a larger
 * group, two files are a move only if their paths end in the same names, and in more of them than either has
 * in common with any other path of the group. So the identical files of a renamed folder keep their labels,
 * and nobody gets labels by chance. The other new files of a group only share the stored bytes.
 *
 * The sources come in order of their paths, and a file may move in either direction. So new files wait until
 * all removed ones are known (add.c). Those are then the candidates for their bytes. An archive's members
 * cannot wait, so with an unpacker the candidates are all stored files, and a new file is appended at once,
 * and again if it turns out to have moved. */
#ifndef FLOE_OPS_IMPORT_MOVES_H
#define FLOE_OPS_IMPORT_MOVES_H

#include "ops/import/entry_table.h"
#include "ops/import/import.h"

enum { FLOE_TELLING_BYTES = 1024 }; /* shorter files are often the same by chance */

typedef struct floe_mirror_moves floe_mirror_moves;

floe_status floe_mirror_moves_new(floe_import *import, floe_mirror_moves **out, floe_error *err);
void floe_mirror_moves_free(floe_mirror_moves *moves);

floe_status floe_mirror_moves_note_removed(floe_mirror_moves *moves, const floe_entry *file, floe_error *err);
bool floe_mirror_moves_have_removed(const floe_mirror_moves *moves);

/* A candidate with the type, size and time of `file`, and with `*checksum` unless that is NULL; or NULL. It
 * is lent until the next call. The first call uses the transaction, and voids what that has lent. */
floe_status floe_mirror_moves_find(floe_mirror_moves *moves, const floe_found *file, const uint64_t *checksum,
                                   const floe_entry_record **out, floe_error *err);
/* For a new file that has a candidate with this checksum. */
floe_status floe_mirror_moves_note_new(floe_mirror_moves *moves, const floe_found *file, uint64_t checksum,
                                       floe_error *err);

/* `from` has the bytes of `file`. If `moved`, it is the file under its old path. */
typedef floe_status (*floe_mirror_move_visitor)(floe_import *import, const floe_found *file,
                                                const floe_entry *from, bool moved, floe_error *err);
/* Once all files are noted: visits the new ones, in the order of the stored rows. Warns of lost labels. */
floe_status floe_mirror_moves_finish(floe_mirror_moves *moves, floe_mirror_move_visitor visit,
                                     floe_error *err);

#endif
