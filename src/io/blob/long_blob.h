/* Gives chunk checksums to a blob that has only one checksum, and is too long to hold in memory. */
#ifndef FLOE_IO_BLOB_LONG_BLOB_H
#define FLOE_IO_BLOB_LONG_BLOB_H

#include "io/blob/origin.h"

/* A `load_chunks` whose context is the blob's origin. Reads the blob through, and notes each chunk's checksum
 * on the way. They are right if the checksum of the whole is. */
floe_status floe_long_blob_chunks(void *origin, uint64_t *checksums, size_t count, floe_error *err);

#endif
