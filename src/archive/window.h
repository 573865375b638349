/* A stream of bytes in blocks, as libarchive takes them, which can still be looked at a little later. */
#ifndef FLOE_ARCHIVE_WINDOW_H
#define FLOE_ARCHIVE_WINDOW_H

#include <floeberg/unpack.h>

#include <archive.h>

/* For a call that can fail while nothing is held. */
#define FLOE_TRY(call)                                                                                       \
    do {                                                                                                     \
        floe_status s_ = (call);                                                                             \
        if (s_) return s_;                                                                                   \
    } while (0)
/* floe_error_set, written so that analysers see which status comes back. */
#define floe_fail(err, status, ...) (floe_error_set(err, status, __VA_ARGS__), status)
#define floe_no_memory(err) floe_fail(err, FLOE_NO_MEMORY, "out of memory")

/* Set `input`, and leave the rest zero. A failure shows once the bytes before it are used, so that it is
 * reported for the member that it hits. */
typedef struct {
    floe_archive_input input;
    bool keeps_history; /* enough for a zip header, or for the end of a zip's directory */

    uint8_t *data;  /* the owner frees it */
    uint64_t start; /* of `data` in the stream */
    size_t length, used;
    bool ended;   /* nothing follows `data` */
    bool starved; /* more was asked for than there is */
    floe_error failure;
} floe_window;

/* The bytes that come next: a whole number of tar blocks, except at the end, where there are none. */
floe_view floe_window_peek(floe_window *window);
floe_view floe_window_take(floe_window *window);
/* Goes on from `offset`. A stream can only go back to bytes that the window holds. */
void floe_window_seek(floe_window *window, uint64_t offset);
/* Copies bytes from anywhere in an input of known length, and leaves the window as it is. */
floe_status floe_window_copy(const floe_window *window, uint64_t offset, void *data, size_t length,
                             floe_error *err);
/* The failure, if the reader has come to it. */
floe_status floe_window_status(const floe_window *window, floe_error *err);

/* Opens `archive` so that it reads from the window. */
floe_status floe_window_feed(floe_window *window, struct archive *archive, bool seekable, floe_error *err);
/* Why a call on `archive`, which reads from the window, has failed. */
floe_status floe_window_explain(const floe_window *window, struct archive *archive, floe_error *err);

floe_status floe_archive_cut_at(uint64_t offset, floe_error *err);
static inline floe_status floe_archive_cut(const floe_window *window, floe_error *err) {
    return floe_archive_cut_at(window->start + window->length, err);
}

/* Zstandard's own limit, and twice what `xz -9` takes. */
enum { FLOE_DICTIONARY_MAX = 128 << 20 };
/* For a dictionary past that limit. `tool` is a command that can decompress it. */
floe_status floe_archive_too_greedy(const char *tool, floe_error *err);

#endif
