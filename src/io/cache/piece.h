/* The file that holds a piece: frames of 4 KiB, each followed by its checksum, so that a read checks only the
 * frames that it needs. */
#ifndef FLOE_IO_CACHE_PIECE_H
#define FLOE_IO_CACHE_PIECE_H

#include "io/cache/names.h"
#include "io/cache/storage.h"

/* The length of the file. */
uint64_t floe_piece_stored_length(floe_piece piece);

/* Reads a range of the object that lies within `piece`. False if the file is missing, cut or damaged. */
bool floe_piece_read(floe_hot_storage *storage, const char *stem, floe_piece piece, floe_range range);

/* Starts as {0}. A writer that has failed, or has not begun, does nothing. */
typedef struct {
    floe_hot_storage *storage;
    floe_upload *upload;
    floe_piece piece; /* as far as it has been written */
    floe_buf frames;  /* not yet handed to the upload */
    size_t open_bytes;
    uint64_t salt, sealed;
} floe_piece_writer;

/* The end of a suffix need not be known yet. */
void floe_piece_writer_begin(floe_piece_writer *writer, floe_hot_storage *storage, const char *stem,
                             floe_piece piece);
void floe_piece_writer_write(floe_piece_writer *writer, floe_view bytes);
/* Whether the file is now in place. An empty piece gets none. */
bool floe_piece_writer_finish(floe_piece_writer *writer);
/* Aborts unless it was finished. */
void floe_piece_writer_release(floe_piece_writer *writer);

#endif
