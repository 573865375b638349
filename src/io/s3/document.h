/* The XML documents that S3 replies with: errors, listings and the id of an upload. Does no I/O. */
#ifndef FLOE_IO_S3_DOCUMENT_H
#define FLOE_IO_S3_DOCUMENT_H

#include "io/s3/config.h"

/* The error's code where the bucket or the request is in a region that accounts have to opt in to. */
#define FLOE_S3_WRONG_REGION "IllegalLocationConstraintException"

/* Starts as {0}. What the document lacks is empty. */
typedef struct {
    char code[64], message[320];      /* of an error */
    char region[FLOE_S3_REGION_SIZE]; /* where the server says that the bucket is */
    floe_buf failed_key;              /* the key that a bulk delete's error is about */
    floe_buf upload_id;
} floe_s3_document;
/* Leaves it as {0}. */
void floe_s3_document_release(floe_s3_document *document);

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

/* An error document, or an error for one key, sets `code` and is no failure here. Any other
 * document must be a whole `root`, or this is FLOE_CORRUPT. A listing goes to `page`. */
floe_status floe_s3_document_parse(floe_s3_document *out, floe_view body, const char *root,
                                   floe_s3_page *page, floe_error *err);

/* Whether an error's code says that the key, the version or the upload does not exist. */
bool floe_s3_code_is_absence(const char *code);

#endif
