/* Places a reply's bytes by what its headers say, never by what was asked for. */
#include "io/http/download.h"

#include "io/backend.h"

#include <stdio.h>
#include <stdlib.h>

/* How much of an object is worth fetching in vain from a server that ignores Range. */
enum { SKIP_LIMIT = 256 * FLOE_MIB };

floe_status floe_http_download_init(floe_http_download *download, const floe_read *read, const char *url,
                                    const char *cloud, floe_error *err) {
    *download = (floe_http_download){.asked = *read, .url = url};
    floe_http_copy_tag(download->asked_tag, floe_view_of(read->tag));
    if (read->tag && !*download->asked_tag)
        return floe_fail(err, FLOE_INVALID, "%s is no tag of an %s object", floe_quote(read->tag), cloud);
    return FLOE_OK;
}

void floe_http_download_forget(floe_http_download *download) {
    if (download->settled && download->asked.kind == FLOE_READ_WHOLE) free(download->read.data);
    download->settled = false;
    download->received = download->needed_at = 0;
    *download->tag = 0;
}

void floe_http_download_ask(floe_http_download *download, floe_http_conditions *out) {
    /* Without a tag, nothing would show that the rest comes from the same object. The child of a fork may
     * find that there is no rest. */
    if (!*download->tag || !download->received || floe_http_download_done(download))
        floe_http_download_forget(download);
    const floe_read *read = download->settled ? &download->read : &download->asked;
    const char *tag = download->settled ? download->tag : download->asked_tag;
    *out->range = *out->match = 0;
    if (*tag) snprintf(out->match, sizeof out->match, "\"%s\"", tag);
    if (download->settled || read->kind == FLOE_READ_RANGE)
        snprintf(out->range, sizeof out->range, "bytes=%" PRIu64 "-%" PRIu64,
                 read->offset + download->received, read->offset + read->length - 1);
    else if (read->kind == FLOE_READ_TAIL)
        snprintf(out->range, sizeof out->range, "bytes=-%" PRIu64, floe_min(read->length, INT64_MAX));
}

static floe_status settle(floe_http_download *download, uint64_t object_size, const char *tag,
                          floe_error *err) {
    download->read = download->asked;
    if (download->read.kind == FLOE_READ_WHOLE) download->read.offset = 0;
    FLOE_TRY(floe_read_resolve(&download->read, object_size, download->url, err));
    download->settled = true;
    snprintf(download->tag, sizeof download->tag, "%s", tag);
    return FLOE_OK;
}

/* The server found no byte of the range in the object. */
static floe_status begin_unsatisfiable(floe_http_download *download, const floe_http_reply *reply,
                                       floe_error *err) {
    bool resumed = download->settled;
    floe_http_download_forget(download);
    if (!resumed && download->asked.kind == FLOE_READ_RANGE)
        return floe_fail(err, FLOE_CORRUPT, "%s is cut short: it ends before byte %" PRIu64,
                         floe_quote(download->url), download->asked.offset + 1);
    if (!resumed && download->asked.kind == FLOE_READ_TAIL && !(reply->has_total && reply->total))
        return settle(download, 0, reply->tag, err);
    return floe_fail(err, FLOE_IO, "the server refused a range that the object has");
}

floe_status floe_http_download_begin(floe_http_download *download, const floe_http_reply *reply,
                                     floe_error *err) {
    if (reply->status == 416) return begin_unsatisfiable(download, reply, err);
    bool partial = reply->status == 206 || reply->has_total;
    bool sound =
        partial ? (reply->has_total && !reply->total) ||
                      (reply->has_range &&
                       (!reply->has_length || reply->length == reply->range_last - reply->range_first + 1))
                : reply->status == 200 && reply->has_length;
    if (!sound) return floe_fail(err, FLOE_IO, "the reply does not say which bytes it holds");
    uint64_t object_size = partial ? reply->total : reply->length;
    uint64_t first = reply->has_range ? reply->range_first : 0;

    /* A server may ignore If-Match. */
    if (download->asked.tag && *reply->tag && strcmp(reply->tag, download->asked_tag))
        return floe_fail(err, FLOE_CONFLICT, "%s has changed since it was listed", floe_quote(download->url));
    if (download->settled &&
        (strcmp(reply->tag, download->tag) || object_size != download->read.object_size)) {
        floe_http_download_forget(download);
        return floe_fail(err, FLOE_IO, "the object keeps changing while it is read");
    }
    if (!download->settled) FLOE_TRY(settle(download, object_size, reply->tag, err));

    uint64_t next = download->read.offset + download->received;
    if (first > next || (reply->has_range && reply->range_last < next))
        return floe_fail(err, FLOE_IO, "the server sent bytes from %" PRIu64 " instead of %" PRIu64, first,
                         next);
    download->skip = next - first;
    if (download->skip > SKIP_LIMIT)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "cannot read byte %" PRIu64 " of %s: the server ignores ranges", next,
                         floe_quote(download->url));
    return FLOE_OK;
}

/* Memory that is never written costs nothing, so the gaps of a merged read are dropped as they come. */
static void keep_needed(floe_http_download *download, floe_view bytes) {
    const floe_read *read = &download->read;
    uint64_t start = read->offset + download->received, end = start + bytes.len;
    for (const floe_range *r; (r = &read->needed[download->needed_at])->length && r->offset < end;
         download->needed_at++) {
        uint64_t from = floe_max(r->offset, start), to = floe_min(r->offset + r->length, end);
        if (from < to)
            memcpy((uint8_t *)read->data + (from - read->offset), bytes.data + (from - start),
                   (size_t)(to - from));
        if (r->offset + r->length > end) return;
    }
}

bool floe_http_download_take(floe_http_download *download, floe_view bytes) {
    size_t skipped = (size_t)floe_min(download->skip, bytes.len);
    size_t taken = (size_t)floe_min(bytes.len - skipped, download->read.length - download->received);
    if (download->read.needed)
        keep_needed(download, (floe_view){bytes.data + skipped, taken});
    else if (taken)
        memcpy((uint8_t *)download->read.data + download->received, bytes.data + skipped, taken);
    download->skip -= skipped;
    download->received += taken;
    return skipped + taken == bytes.len;
}

void floe_http_download_deliver(floe_http_download *download, floe_read *read) {
    read->offset = download->read.offset;
    read->length = download->read.length;
    read->data = download->read.data;
    read->object_size = download->read.object_size;
    download->settled = false;
}
