/* A folder's `.floeberg/`: its lock, its two files, and the place where pulled files wait. */
#ifndef FLOE_OPS_SYNC_STATE_FOLDER_H
#define FLOE_OPS_SYNC_STATE_FOLDER_H

#include "ops/extract/output.h"
#include "ops/sync/state_file.h"

/* A descriptor is negative while there is no such thing. */
typedef struct {
    const char *name; /* of the user's folder. Borrowed */
    bool read_only;   /* new states then go to temporary files */
    int root, own, lock;
    int state, pending, unfinished;
    int incoming;
    char *state_name, *pending_name, *incoming_name; /* full ones */
} floe_state_folder;
#define FLOE_NO_STATE_FOLDER                                                                                 \
    ((floe_state_folder){                                                                                    \
        .root = -1, .own = -1, .lock = -1, .state = -1, .pending = -1, .unfinished = -1, .incoming = -1})

/* Opens and locks what there is. Unless it is `read_only`, it makes `.floeberg`, and with `may_be_missing`
 * the folder too. Close it after a failure too. */
floe_status floe_state_folder_open(floe_state_folder *folder, const char *name, bool read_only,
                                   bool may_be_missing, floe_error *err);
void floe_state_folder_close(floe_state_folder *folder);

/* Begins a new state or pending file, as the header says. */
floe_status floe_state_folder_begin(floe_state_folder *folder, const floe_sync_header *header,
                                    floe_sync_writer *writer, floe_error *err);
/* Finishes it, and durably puts it in the place of the old one. */
floe_status floe_state_folder_install(floe_state_folder *folder, floe_sync_file_kind kind,
                                      floe_sync_writer *writer, floe_error *err);
void floe_state_folder_drop_pending(floe_state_folder *folder);

/* Where in `incoming` the stored file waits, and the local file lies that it has displaced. For a deletion,
 * the entry has only its path. */
void floe_incoming_place(const floe_entry *entry, char out[FLOE_PLACE_SIZE]);
/* Makes `incoming` and opens it. */
floe_status floe_incoming_open(floe_state_folder *folder, floe_error *err);
/* Removes it, with the files in it. */
void floe_incoming_remove(floe_state_folder *folder);

#endif
