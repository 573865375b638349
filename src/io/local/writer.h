/* Writes a long file in whole blocks, each on a thread while the next is being filled. */
#ifndef FLOE_IO_LOCAL_WRITER_H
#define FLOE_IO_LOCAL_WRITER_H

#include "util/buf.h"
#include "util/pool.h"

/* Set `fd`, `path` and `durable`, and leave the rest zero. It must stay where it is. */
typedef struct {
    floe_task task;
    int fd;
    const char *path;
    bool durable;

    uint64_t length; /* with what has yet to be written */
    floe_buf filling;
    floe_pool *pool;
    /* The task's, until it has been awaited. */
    floe_buf writing;
    uint64_t written, handed_to_disk;
} floe_local_writer;

/* A failure may be that of earlier bytes. */
floe_status floe_local_writer_add(floe_local_writer *writer, floe_view bytes, floe_error *err);
/* Writes all that is left. The caller syncs the file. */
floe_status floe_local_writer_flush(floe_local_writer *writer, floe_error *err);
/* After this, the file may be closed. */
void floe_local_writer_release(floe_local_writer *writer);

#endif
