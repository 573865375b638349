/* Turns one read into GET requests, and their bodies into the read's bytes. Does no I/O. */
#ifndef FLOE_IO_HTTP_DOWNLOAD_H
#define FLOE_IO_HTTP_DOWNLOAD_H

#include "io/http/reply.h"

#include <floeberg/backend.h>

typedef struct {
    floe_read asked; /* as the caller gave it */
    char asked_tag[FLOE_HTTP_TAG_SIZE];
    floe_read read; /* the same, settled against the object's size by the first reply */
    bool settled;
    const char *url;
    char tag[FLOE_HTTP_TAG_SIZE]; /* of the object that the bytes so far came from */
    size_t received;
    size_t needed_at; /* the first of `read.needed` that is not complete */
    uint64_t skip;    /* bytes of the present body that precede the wanted ones */
} floe_http_download;

/* Values for the Range and If-Match headers; "" for none. */
typedef struct {
    char range[56], match[FLOE_HTTP_TAG_SIZE + 2];
} floe_http_conditions;

/* Borrows `url`, for messages, and what `read` points to. `cloud` is a name for messages too. */
floe_status floe_http_download_init(floe_http_download *download, const floe_read *read, const char *url,
                                    const char *cloud, floe_error *err);
/* Drops what has been received, so that the next request starts over. Frees a whole read's memory. */
void floe_http_download_forget(floe_http_download *download);

/* Asks for the bytes that are still missing. */
void floe_http_download_ask(floe_http_download *download, floe_http_conditions *out);
/* Whether a reply is about the object's bytes. `download` may be NULL. */
static inline bool floe_http_download_wants(const floe_http_download *download,
                                            const floe_http_reply *reply) {
    return download && (reply->status / 100 == 2 || reply->status == 416);
}
/* Takes the head of such a reply. FLOE_IO means that another request may do better. */
floe_status floe_http_download_begin(floe_http_download *download, const floe_http_reply *reply,
                                     floe_error *err);
/* Takes the body's next bytes. False once they go past the wanted ones. */
bool floe_http_download_take(floe_http_download *download, floe_view bytes);

/* Gives a finished download's result, and a whole read's memory, to the caller's read. */
void floe_http_download_deliver(floe_http_download *download, floe_read *read);

static inline bool floe_http_download_done(const floe_http_download *download) {
    return download->settled && download->received == download->read.length;
}

#endif
