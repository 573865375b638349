/* What a server answered. Does no I/O. */
#ifndef FLOE_IO_HTTP_REPLY_H
#define FLOE_IO_HTTP_REPLY_H

#include "util/buf.h"

enum { FLOE_HTTP_TAG_SIZE = 256, FLOE_HTTP_EXTRAS = 4, FLOE_HTTP_EXTRA_SIZE = 64 };

/* Starts as {0}. A string or a time that was not sent, or was malformed, is "" or 0. */
typedef struct {
    int status;
    bool head_complete;
    bool has_length, has_range, has_total;
    uint64_t length;                  /* Content-Length */
    uint64_t range_first, range_last; /* Content-Range */
    uint64_t total;
    int64_t date_us, modified_us;
    char tag[FLOE_HTTP_TAG_SIZE];                        /* the ETag without its quotes */
    char extras[FLOE_HTTP_EXTRAS][FLOE_HTTP_EXTRA_SIZE]; /* the values of a cloud's own headers */
    floe_buf body;
} floe_http_reply;

/* Takes one line of the head, with its line end, and passes over an interim reply. `extras` may be NULL. */
void floe_http_reply_header(floe_http_reply *reply, floe_view line, const char *const *extras);
/* Leaves it as {0}. */
void floe_http_reply_release(floe_http_reply *reply);

/* Ignores case. */
bool floe_http_word_is(floe_view text, const char *word);
bool floe_http_parse_size(floe_view text, uint64_t *out);
/* Copies text that fits and can go in a header. Otherwise leaves "" and returns false. */
bool floe_http_copy_word(char *to, size_t size, floe_view text);
/* Copies an ETag without its quotes. Leaves "" for a weak one, which promises nothing. */
void floe_http_copy_tag(char to[FLOE_HTTP_TAG_SIZE], floe_view text);

#endif
