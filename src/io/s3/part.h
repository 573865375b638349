/* The parts of an upload: how long each is, and where its bytes wait until the server has them. */
#ifndef FLOE_IO_S3_PART_H
#define FLOE_IO_S3_PART_H

#include "util/buf.h"

enum {
    FLOE_S3_MOST_PARTS = 10000,
    FLOE_S3_PART_IN_MEMORY = 32 << 20 /* a longer part waits in a scratch file */
};

/* The size of the parts of an object that will have about `expected` bytes, or 0 if that is unknown. */
uint64_t floe_s3_first_part_size(uint64_t expected);
/* Parts are equal, as some servers demand. Only an object that would run out of them gets longer ones. */
uint64_t floe_s3_part_size(uint64_t first_size, unsigned index);

/* Starts as {0}. */
typedef struct {
    uint64_t size, length;
    floe_buf memory;
    bool in_file;
    int file;
    void *mapping;
} floe_s3_part;

/* Empties the part, to take up to `size` bytes. With `will_fill`, gets all its memory at once. */
floe_status floe_s3_part_begin(floe_s3_part *part, uint64_t size, bool will_fill, floe_error *err);
/* Takes as much off `*bytes` as there is room for. */
floe_status floe_s3_part_fill(floe_s3_part *part, floe_view *bytes, floe_error *err);
/* Lends the bytes until the part is begun again or released. */
floe_status floe_s3_part_seal(floe_s3_part *part, floe_view *out, floe_error *err);
void floe_s3_part_release(floe_s3_part *part);

#endif
