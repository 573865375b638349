/* Uploads: one PUT for an object of one part, else a multipart upload whose parts go while the writer goes
 * on. A conditional object is one part at any size, since some servers heed If-None-Match only on a PUT. */
#include "io/s3/operations.h"

#include "io/s3/part.h"
#include "io/s3/xml.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    WINDOW = 16,         /* parts that one upload holds */
    WINDOW_IN_FILES = 4, /* if they are in scratch files */
    BUDGET = 128 << 20   /* for all uploads of a backend. Each may hold two parts even beyond it */
};

#define MOST_IN_ONE_PUT ((uint64_t)5 << 30)

typedef struct {
    floe_s3_part part;
    floe_s3_request request;
} slot;

typedef struct {
    floe_s3_client *client;
    bool conditional, finished;
    char mark[33];
    uint64_t expected, first_size;
    uint64_t charged; /* to the budget */
    /* Parts by index: the server has those before `stored`, those before `sent` are on their way, those
     * before `full` wait for the upload's id, and the writer fills the one at `full` if it has been begun. */
    unsigned stored, sent, full, begun;
    slot *slots[WINDOW];
    floe_s3_request opening; /* its reply holds the upload's id */
    bool opened;
    floe_buf part_list; /* the document that completes the upload */
    char name[];
} upload;

static slot *slot_of(const upload *u, unsigned index) { return u->slots[index % WINDOW]; }

static void slot_free(slot *s) {
    if (!s) return;
    floe_s3_request_release(&s->request);
    floe_s3_part_release(&s->part);
    free(s);
}

static floe_status describe(upload *u, floe_s3_request *request, const char *method, floe_error *err) {
    floe_s3_request_release(request);
    return floe_s3_request_init(request, u->client, method, "write", u->name, err);
}

/* Whether the server has agreed to verify a CRC-32 of each part. */
static bool checks_crc32(const upload *u) {
    return floe_http_word_is(floe_view_of(u->opening.http.reply.extras[FLOE_S3_CHECKSUM_ALGORITHM]), "CRC32");
}

static void add_upload_id(const upload *u, floe_s3_request *request) {
    floe_http_query_add(&request->query, "uploadId", floe_buf_view(&u->opening.document.upload_id));
}

/* ---- Opening a multipart upload ---- */

static floe_status start_opening(upload *u, bool asks_crc32, floe_error *err) {
    floe_s3_request *request = &u->opening;
    FLOE_TRY(describe(u, request, "POST", err));
    request->root = "InitiateMultipartUploadResult";
    floe_http_query_add(&request->query, "uploads", floe_view_of(""));
    floe_s3_request_header(request, "content-type", FLOE_S3_CONTENT_TYPE);
    floe_s3_request_header(request, FLOE_S3_MARK_HEADER, u->mark);
    if (asks_crc32) floe_s3_request_header(request, "x-amz-checksum-algorithm", "CRC32");
    return floe_http_start(&request->http, err);
}

static floe_status await_opening(upload *u, floe_error *err) {
    /* An interruption must not lose the id, without which the upload could not be aborted. */
    floe_status s = floe_http_wait_without_cancel(&u->opening.http, err);
    if (s && s != FLOE_INTERRUPTED &&
        (u->opening.http.reply.status == 400 || u->opening.http.reply.status == 501)) {
        FLOE_TRY(start_opening(u, false, err)); /* some servers refuse the header rather than ignore it */
        s = floe_http_wait_without_cancel(&u->opening.http, err);
    }
    if (!s && !u->opening.document.upload_id.len)
        s = floe_fail(err, FLOE_IO, "cannot write %s: the server gave the upload no id",
                      floe_quote(u->opening.http.url));
    u->opened = !s;
    floe_buf_text(&u->part_list, "<CompleteMultipartUpload " FLOE_S3_XML_NAMESPACE ">");
    return s;
}

/* ---- Parts ---- */

static floe_status send_part(upload *u, floe_error *err) {
    slot *s = slot_of(u, u->sent);
    floe_view bytes;
    FLOE_TRY(floe_s3_part_seal(&s->part, &bytes, err));
    FLOE_TRY(describe(u, &s->request, "PUT", err));
    floe_buf_printf(&s->request.query, "partNumber=%u", ++u->sent);
    add_upload_id(u, &s->request);
    floe_s3_check check = checks_crc32(u) ? FLOE_S3_CHECK_CRC32_ONLY : FLOE_S3_CHECK_SHA256;
    FLOE_TRY(floe_s3_request_body(&s->request, bytes, check, err));
    return floe_http_start(&s->request.http, err);
}

static floe_status send_full_parts(upload *u, floe_error *err) {
    if (!u->opened) FLOE_TRY(await_opening(u, err));
    while (u->sent < u->full) FLOE_TRY(send_part(u, err));
    return FLOE_OK;
}

static floe_status await_oldest_part(upload *u, floe_error *err) {
    FLOE_TRY(send_full_parts(u, err));
    floe_s3_request *request = &slot_of(u, u->stored)->request;
    FLOE_TRY(floe_http_wait(&request->http, err));
    if (!*request->http.reply.tag)
        return floe_fail(err, FLOE_IO, "cannot write %s: the server gave a part no ETag",
                         floe_quote(request->http.url));
    char quoted[FLOE_HTTP_TAG_SIZE + 2];
    snprintf(quoted, sizeof quoted, "\"%s\"", request->http.reply.tag);
    floe_buf_printf(&u->part_list, "<Part><PartNumber>%u</PartNumber>", ++u->stored);
    floe_s3_xml_element(&u->part_list, "ETag", floe_view_of(quoted));
    if (checks_crc32(u)) floe_s3_xml_element(&u->part_list, "ChecksumCRC32", floe_view_of(request->checksum));
    floe_buf_text(&u->part_list, "</Part>");
    return FLOE_OK;
}

/* Whether the upload may hold one more part, whose bytes then count against the budget. */
static bool claim_room(upload *u, uint64_t size) {
    unsigned held = u->full - u->stored;
    if (size > FLOE_S3_PART_IN_MEMORY) return held < WINDOW_IN_FILES;
    if (held == WINDOW) return false;
    floe_s3_client *client = u->client;
    floe_lock_enter(&client->http.lock);
    if (client->part_generation != floe_fork_generation())
        client->part_bytes = 0; /* they were the parent's */
    client->part_generation = floe_fork_generation();
    bool granted = held < 2 || client->part_bytes + size <= BUDGET;
    if (granted) client->part_bytes += size;
    floe_lock_leave(&client->http.lock);
    if (granted) u->charged += size;
    return granted;
}

static void give_back(upload *u, uint64_t bytes) {
    floe_lock_enter(&u->client->http.lock);
    u->client->part_bytes -= bytes;
    floe_lock_leave(&u->client->http.lock);
    u->charged -= bytes;
}

/* Waits for the oldest part, and takes its slot out of the window in exchange for `*spare`. */
static floe_status retire_oldest_part(upload *u, slot **spare, floe_error *err) {
    slot **oldest = &u->slots[u->stored % WINDOW];
    FLOE_TRY(await_oldest_part(u, err));
    if (!(*oldest)->part.in_file) give_back(u, (*oldest)->part.size);
    slot_free(*spare);
    *spare = *oldest;
    *oldest = NULL;
    return FLOE_OK;
}

static floe_status begin_part(upload *u, floe_error *err) {
    if (u->full == FLOE_S3_MOST_PARTS)
        return floe_fail(err, FLOE_INVALID, "%s is too large for S3", floe_quote(u->name));
    uint64_t size = floe_s3_part_size(u->first_size, u->full);
    slot *spare = NULL; /* memory that has been touched is far quicker to fill than new memory */
    floe_status s = FLOE_OK;
    if (u->stored < u->sent && !slot_of(u, u->stored)->request.http.under_way)
        s = retire_oldest_part(u, &spare, err);
    while (!s && !claim_room(u, size)) s = retire_oldest_part(u, &spare, err);
    if (s) {
        slot_free(spare);
        return s;
    }
    if (!spare && !(spare = calloc(1, sizeof *spare))) return floe_no_memory(err);
    u->slots[u->begun++ % WINDOW] = spare;
    return floe_s3_part_begin(&spare->part, size, u->full > 0, err);
}

/* ---- Publishing ---- */

/* Whether the object that has the name now is this upload's. */
static floe_status find_own_object(upload *u, bool *own) {
    floe_s3_request head;
    floe_status s = floe_s3_head(u->client, u->name, &head, NULL);
    *own = !s && !strcmp(head.http.reply.extras[FLOE_S3_MARK], u->mark);
    floe_s3_request_release(&head);
    return s;
}

/* Runs the request that makes the object appear. A retry may fail because an earlier attempt succeeded. */
static floe_status publish(upload *u, floe_s3_request *request, floe_error *err) {
    request->http.conditional = u->conditional;
    floe_status s = floe_http_run(&request->http, err);
    if (!s || !request->http.doubt) return s;
    if (s == FLOE_EXISTS || floe_s3_request_got(request, "NoSuchUpload")) {
        bool own;
        bool known = !find_own_object(u, &own);
        if (own) return FLOE_OK;
        /* After a lost reply, another's object proves nothing: it may have replaced this one. */
        if (known && request->http.doubt == FLOE_HTTP_SLIGHT_DOUBT) return s;
    }
    if (!u->conditional) return s;
    return floe_wrap(err, FLOE_UNKNOWN_OUTCOME,
                     "a reply was lost, so the object may or may not have been written");
}

static floe_status put_whole(upload *u, floe_error *err) {
    if (!u->begun) FLOE_TRY(begin_part(u, err));
    slot *s = slot_of(u, 0);
    floe_view bytes;
    FLOE_TRY(floe_s3_part_seal(&s->part, &bytes, err));
    FLOE_TRY(describe(u, &s->request, "PUT", err));
    floe_s3_request_header(&s->request, "content-type", FLOE_S3_CONTENT_TYPE);
    if (u->conditional) floe_s3_request_header(&s->request, FLOE_S3_MARK_HEADER, u->mark);
    FLOE_TRY(floe_s3_request_body(&s->request, bytes, FLOE_S3_CHECK_SHA256, err));
    return publish(u, &s->request, err);
}

static floe_status complete(upload *u, floe_error *err) {
    u->full = u->begun;
    while (u->stored < u->full) {
        slot *spent = NULL; /* freed at once, since the next upload may need its share of the budget */
        floe_status s = retire_oldest_part(u, &spent, err);
        slot_free(spent);
        if (s) return s;
    }
    floe_buf_text(&u->part_list, "</CompleteMultipartUpload>");
    FLOE_TRY(floe_buf_status(&u->part_list, err));

    floe_s3_request request = {0};
    floe_status s = describe(u, &request, "POST", err);
    request.root = "CompleteMultipartUploadResult";
    request.http.slow = true;
    add_upload_id(u, &request);
    floe_s3_request_header(&request, "content-type", "application/xml");
    if (!s) s = floe_s3_request_body(&request, floe_buf_view(&u->part_list), FLOE_S3_CHECK_SHA256, err);
    if (!s) s = publish(u, &request, err);
    floe_s3_request_release(&request);
    return s;
}

/* The server keeps, and bills for, the parts of an upload that is neither completed nor aborted. */
static void abort_upload(upload *u) {
    floe_http_wait_briefly(&u->opening.http);
    if (!u->opening.document.upload_id.len) return;
    floe_s3_request request = {0};
    floe_status s = describe(u, &request, "DELETE", NULL);
    add_upload_id(u, &request);
    request.http.max_attempts = 6;
    if (!s && !floe_http_start(&request.http, NULL)) floe_http_wait_briefly(&request.http);
    floe_s3_request_release(&request);
}

/* ---- The backend's entries ---- */

floe_status floe_s3_create(void *self, const char *name, unsigned flags, void **out, floe_error *err) {
    floe_s3_client *client = self;
    FLOE_TRY(floe_s3_config_check_name(&client->config, name, err));
    upload *u = *out = calloc(1, sizeof *u + strlen(name) + 1);
    if (!u) return floe_no_memory(err);
    memcpy(u->name, name, strlen(name) + 1);
    u->client = client;
    u->conditional = flags & FLOE_IF_ABSENT;
    u->first_size = floe_s3_first_part_size(0);
    snprintf(u->mark, sizeof u->mark, "%016" PRIx64 "%016" PRIx64, floe_random(NULL), floe_random(NULL));
    return FLOE_OK;
}

void floe_s3_upload_expect(void *self, uint64_t length) {
    upload *u = self;
    u->expected = length;
}

static floe_status append(upload *u, floe_view bytes, floe_error *err) {
    while (bytes.len) {
        if (u->begun == u->full) FLOE_TRY(begin_part(u, err));
        FLOE_TRY(floe_s3_part_fill(&slot_of(u, u->full)->part, &bytes, err));
        /* A part is full only once a byte is left over, so an object of exactly one part is one request. */
        if (bytes.len && !u->full++) FLOE_TRY(start_opening(u, true, err));
        if (u->sent < u->full && !u->opening.http.under_way) FLOE_TRY(send_full_parts(u, err));
    }
    return FLOE_OK;
}

/* The size of the parts can change while the first is being filled. */
static floe_status grow_first_part(upload *u, uint64_t size, floe_error *err) {
    if (u->full || size <= u->first_size) return FLOE_OK;
    u->first_size = size;
    slot *old = u->slots[0];
    if (!old) return FLOE_OK;
    u->slots[0] = NULL;
    u->begun = 0;
    give_back(u, u->charged);
    floe_view so_far;
    floe_status s = floe_s3_part_seal(&old->part, &so_far, err);
    if (!s) s = append(u, so_far, err);
    slot_free(old);
    return s;
}

floe_status floe_s3_upload_write(void *self, floe_view bytes, floe_error *err) {
    upload *u = self;
    uint64_t size = floe_s3_first_part_size(u->expected);
    if (u->conditional) {
        uint64_t length = (u->begun ? slot_of(u, 0)->part.length : 0) + bytes.len;
        if (length > MOST_IN_ONE_PUT)
            return floe_fail(err, FLOE_INVALID, "%s is past the limit of 5 GiB for a conditional write",
                             floe_quote(u->name));
        size = length <= u->first_size            ? 0
               : length <= FLOE_S3_PART_IN_MEMORY ? FLOE_S3_PART_IN_MEMORY
                                                  : MOST_IN_ONE_PUT;
    }
    FLOE_TRY(grow_first_part(u, size, err));
    return append(u, bytes, err);
}

floe_status floe_s3_upload_finish(void *self, floe_error *err) {
    upload *u = self;
    floe_status s = u->full ? complete(u, err) : put_whole(u, err);
    u->finished = !s;
    return s;
}

void floe_s3_upload_free(void *self) {
    upload *u = self;
    for (size_t i = 0; i < WINDOW; i++) slot_free(u->slots[i]);
    give_back(u, u->charged);
    if (!u->finished) abort_upload(u);
    floe_s3_request_release(&u->opening);
    floe_buf_release(&u->part_list);
    free(u);
}
