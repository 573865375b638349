/* Writes a local file in blocks of 2 MiB.
 *
 * A block that is written whole can become one huge page of the page cache, which the kernel finds
 * for a reader in one step. A file's first block is written as it comes, so short files need no buffer and no
 * thread. */
#include "io/local/writer.h"

#include "util/file.h"

enum { BLOCK_BYTES = 2 << 20, WRITEBACK_STEP = 4 << 20 };

static floe_status write_out(floe_local_writer *w, floe_view bytes, floe_error *err) {
    int failure = floe_write_all(w->fd, bytes);
    if (failure)
        return floe_fail_errno(err, failure, "cannot write byte %" PRIu64 " of %s", w->written,
                               floe_quote(w->path));
    w->written += bytes.len;
    /* Let the disk work while we do, so that little is left for the final sync, which reports any error. */
    uint64_t ready = w->written - w->written % WRITEBACK_STEP;
    if (w->durable && ready > w->handed_to_disk) {
        floe_start_syncing(w->fd, w->handed_to_disk, ready - w->handed_to_disk);
        w->handed_to_disk = ready;
    }
    return FLOE_OK;
}

static floe_status write_block(floe_task *task, floe_error *err) {
    floe_local_writer *w = (floe_local_writer *)task;
    return write_out(w, floe_buf_view(&w->writing), err);
}

/* Once a block has failed, this fails for good, so nothing is written after a hole. */
static floe_status await_block(floe_local_writer *w, floe_error *err) {
    return w->pool ? floe_pool_wait(w->pool, &w->task, err) : FLOE_OK;
}

static floe_status write_now(floe_local_writer *w, floe_view bytes, floe_error *err) {
    FLOE_TRY(await_block(w, err));
    return write_out(w, bytes, err);
}

static floe_status start_block(floe_local_writer *w, floe_error *err) {
    FLOE_TRY(w->pool ? await_block(w, err) : floe_pool_new(1, NULL, &w->pool, err));
    floe_buf spent = w->writing;
    w->writing = w->filling;
    w->filling = spent;
    w->filling.len = 0;
    w->task.run = write_block;
    floe_pool_submit(w->pool, &w->task);
    return FLOE_OK;
}

floe_status floe_local_writer_add(floe_local_writer *w, floe_view bytes, floe_error *err) {
    while (bytes.len) {
        floe_view piece = {bytes.data, (size_t)floe_min(bytes.len, BLOCK_BYTES - w->length % BLOCK_BYTES)};
        if (w->length < BLOCK_BYTES || piece.len == BLOCK_BYTES) {
            FLOE_TRY(write_now(w, piece, err));
        } else {
            floe_buf_view_append(&w->filling, piece);
            FLOE_TRY(floe_buf_status(&w->filling, err));
            if (w->filling.len == BLOCK_BYTES) FLOE_TRY(start_block(w, err));
        }
        w->length += piece.len;
        bytes = floe_view_from(bytes, piece.len);
    }
    return FLOE_OK;
}

floe_status floe_local_writer_flush(floe_local_writer *w, floe_error *err) {
    floe_view rest = floe_buf_view(&w->filling);
    w->filling.len = 0;
    return write_now(w, rest, err);
}

void floe_local_writer_release(floe_local_writer *w) {
    if (w->pool) floe_pool_cancel(w->pool, &w->task);
    floe_pool_free(w->pool);
    floe_buf_release(&w->filling);
    floe_buf_release(&w->writing);
}
