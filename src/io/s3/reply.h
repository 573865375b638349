/* What a server answered: its headers, and the documents in its bodies. Does no I/O. */
#ifndef FLOE_IO_S3_REPLY_H
#define FLOE_IO_S3_REPLY_H

#include "io/s3/config.h"

enum { FLOE_S3_TAG_SIZE = 256, FLOE_S3_MARK_SIZE = 33 };

/* The header by which an upload knows its own object, after a reply was lost. */
#define FLOE_S3_MARK_HEADER "x-amz-meta-floeberg-upload"

/* The error's code where the bucket or the request is in a region that accounts have to opt in to. */
#define FLOE_S3_WRONG_REGION "IllegalLocationConstraintException"

/* Starts as {0}. A string or a time that was not sent, or was malformed, is "" or 0. */
typedef struct {
    int status;
    bool head_complete;
    bool has_length, has_range, has_total;
    uint64_t length;                  /* Content-Length */
    uint64_t range_first, range_last; /* Content-Range */
    uint64_t total;
    int64_t date_us, modified_us;
    char tag[FLOE_S3_TAG_SIZE];       /* the ETag without its quotes */
    char region[FLOE_S3_REGION_SIZE]; /* where the server says that the bucket is */
    char mark[FLOE_S3_MARK_SIZE];
    bool checks_crc32; /* the server will verify a CRC-32 of each part */

    floe_buf body;
    /* From the body. */
    char code[64], message[320];
    floe_buf failed_key; /* the key that a bulk delete's error is about */
    floe_buf upload_id;
} floe_s3_reply;

/* Takes one line of the head, with its line end. An interim reply is passed over. */
void floe_s3_reply_header(floe_s3_reply *reply, floe_view line);
/* Leaves it as {0}. */
void floe_s3_reply_release(floe_s3_reply *reply);

typedef struct {
    size_t key, key_length, tag; /* within the page's `text`, each followed by a NUL */
    size_t id;                   /* likewise, of a version or an upload */
    bool is_latest, is_marker;
    uint64_t size;
    int64_t modified_us;
} floe_s3_entry;

/* One page of a listing of objects, versions or uploads. Starts as {0}. */
typedef struct {
    floe_s3_entry *entries;
    size_t count, cap;
    floe_buf text;
    floe_buf next;    /* the continuation token, or the key to go on from; empty on the last page */
    floe_buf next_id; /* the version or upload to go on from */
} floe_s3_page;
void floe_s3_page_release(floe_s3_page *page);

/* Parses the body. An error document, or an error for one key, sets `code` and is no failure here. Any other
 * document must be a whole `root`, or this is FLOE_CORRUPT. A listing goes to `page`. */
floe_status floe_s3_reply_parse(floe_s3_reply *reply, const char *root, floe_s3_page *page, floe_error *err);

/* Whether an error's code says that the key, the version or the upload does not exist. */
bool floe_s3_code_is_absence(const char *code);

/* Copies text that fits and can go in a header. Otherwise leaves "" and returns false. */
bool floe_s3_copy_word(char *to, size_t size, floe_view text);
/* Copies an ETag without its quotes. Leaves "" for a weak one, which promises nothing. */
void floe_s3_copy_tag(char to[FLOE_S3_TAG_SIZE], floe_view text);

#endif
