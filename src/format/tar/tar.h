/* Writes the framing of a tar stream: POSIX ustar, with pax records for what does not fit. */
#ifndef FLOE_FORMAT_TAR_TAR_H
#define FLOE_FORMAT_TAR_TAR_H

#include "util/buf.h"

typedef struct {
    floe_view path;
    floe_view target; /* of a symbolic link; empty for a file */
    uint64_t size;    /* 0 for a link */
    int64_t modified_us;
    uint32_t mode;
} floe_tar_member;

/* All that comes before the member's content. */
void floe_tar_header(floe_buf *out, const floe_tar_member *member);
/* What follows content of `size` bytes. */
void floe_tar_padding(floe_buf *out, uint64_t size);
/* Ends a stream that has `length` bytes so far. */
void floe_tar_end(floe_buf *out, uint64_t length);
/* Ends a stream so that readers see it as cut. They take one that just stops between members as whole. */
void floe_tar_break_off(floe_buf *out);

#endif
