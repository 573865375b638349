/* Writes files below a destination folder, and never outside it. */
#ifndef FLOE_OPS_EXTRACT_OUTPUT_H
#define FLOE_OPS_EXTRACT_OUTPUT_H

#include "os/descent.h"

#include <floeberg/store.h>

#include <stdatomic.h>

/* Threads may share it. */
typedef struct {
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
    int fd;
} floe_output;

floe_output floe_output_in(floe_destination *destination);
void floe_output_release(floe_output *output);

/* These fail with FLOE_CORRUPT for an entry that no file can be made of. After any failure, whatever had the
 * entry's name before is untouched. */

/* A file or a link, from content that has been checked. */
floe_status floe_output_put(floe_output *output, const floe_entry *entry, floe_view content, floe_error *err);

/* A file in pieces, which gets its name at the end. After a begin that worked, the end is told how the
 * pieces went, and passes a failure on. */
floe_status floe_output_begin(floe_output *output, const floe_entry *entry, floe_error *err);
floe_status floe_output_write(floe_output *output, floe_view piece, floe_error *err);
floe_status floe_output_end(floe_output *output, floe_status so_far, floe_error *err);

#endif
