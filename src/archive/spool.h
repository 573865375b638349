/* A temporary copy of a stream. Zip and 7z say at their end what their members are, so they cannot be read
 * from a pipe as it flows. */
#ifndef FLOE_ARCHIVE_SPOOL_H
#define FLOE_ARCHIVE_SPOOL_H

#include "window.h"

typedef struct floe_spool floe_spool;

/* Copies all of the stream, of which nothing has been used yet, to a nameless file in TMPDIR. The window then
 * reads from there. The caller closes `*out`, after a failure too. */
floe_status floe_spool_open(floe_window *window, floe_spool **out, floe_error *err);
void floe_spool_close(floe_spool *spool);

#endif
