/* Writes files below a destination folder, and never outside it. */
#ifndef FLOE_OPS_EXTRACT_OUTPUT_H
#define FLOE_OPS_EXTRACT_OUTPUT_H

#include "ops/extract/local_file.h"
#include "os/descent.h"

#include <floeberg/store.h>

#include <stdatomic.h>

/* Writes the path at which a file is to lie, in place of its own. */
enum { FLOE_PLACE_SIZE = 48 };
typedef void (*floe_placer)(const floe_entry *entry, char out[FLOE_PLACE_SIZE]);

/* Threads may share it. */
typedef struct {
    floe_placer place; /* or NULL */
    int fd;
    char *name;              /* with a trailing slash */
    atomic_bool lost_detail; /* its file system refused a mode or a time */
} floe_destination;

/* Makes the folder if need be. Close the destination after a failure too. */
floe_status floe_destination_open(floe_destination *destination, const char *folder, floe_error *err);
void floe_destination_close(floe_destination *destination);

/* One thread's hand in a destination. It writes one file at a time. */
typedef struct {
    floe_destination *destination;
    floe_descent descent;
    const floe_entry *entry;
    const char *name;   /* of the entry, in its folder */
    char temporary[32]; /* the name that each file has until it is whole */
    char place[FLOE_PLACE_SIZE];
    int fd;
} floe_output;

floe_output floe_output_in(floe_destination *destination);
void floe_output_release(floe_output *output);

/* Whether it is a name that files have while they are written, and keep if the process is killed. */
bool floe_is_temporary_name(const char *name);

/* These fail with FLOE_CORRUPT for an entry that no file can be made of. After any failure, whatever had the
 * entry's name before is untouched. */

/* A file or a link, from content that has been checked. */
floe_status floe_output_put(floe_output *output, const floe_entry *entry, floe_view content, floe_error *err);

/* A file in pieces, which gets its name at the end. After a begin that worked, the end is told how the
 * pieces went, and passes a failure on. */
floe_status floe_output_begin(floe_output *output, const floe_entry *entry, floe_error *err);
floe_status floe_output_write(floe_output *output, floe_view piece, floe_error *err);
floe_status floe_output_end(floe_output *output, floe_status so_far, floe_error *err);

/* Makes the entry's file from the local file `source`, which is examined, and has `name` in `folder`.
 * `*copied` is false if that turns out not to have the entry's content. */
floe_status floe_output_copy(floe_output *output, const floe_entry *entry, int folder, const char *name,
                             floe_local_file *source, const floe_env *env, bool *copied, floe_error *err);

/* Finds out, by reading it, whether the file that has the entry's name has its content too. If so it is
 * `*kept`, or copied where its time, mode or owner is not what a new file would have. */
floe_status floe_output_keep(floe_output *output, const floe_entry *entry, const floe_env *env, bool *kept,
                             floe_error *err);

#endif
