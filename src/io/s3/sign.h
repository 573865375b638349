/* Signature Version 4, and the encodings and digests around it. */
#ifndef FLOE_IO_S3_SIGN_H
#define FLOE_IO_S3_SIGN_H

#include "util/buf.h"

struct curl_slist;

typedef struct {
    char id[256]; /* "" for anonymous requests */
    char secret[256];
    char token[12288];
    int64_t expires_us; /* 0 for never */
    const char *source; /* where they came from, for messages */
} floe_s3_keys;

enum { FLOE_S3_SHA256_SIZE = 65, FLOE_S3_MD5_SIZE = 25, FLOE_S3_CRC32_SIZE = 9, FLOE_S3_MOST_HEADERS = 12 };

typedef struct {
    const char *name, *value; /* the name in lower case */
} floe_s3_header;

/* An HTTP request, as far as its signature goes. */
typedef struct {
    const char *method, *host;
    const char *path;  /* encoded */
    const char *query; /* encoded and sorted, each name with its `=` */
    const char *region, *service;
    const char *payload_hash; /* SHA-256 in hexadecimal, or UNSIGNED-PAYLOAD */
    int64_t now_us;
    floe_s3_header headers[FLOE_S3_MOST_HEADERS];
    size_t header_count;
} floe_s3_message;

/* Borrows both strings. */
void floe_s3_message_add(floe_s3_message *message, const char *name, const char *value);

/* The key derived for one day and region. Zero it when the secret changes. */
typedef struct {
    char scope[128];
    uint8_t key[32];
} floe_s3_signer;

/* Appends all the message's headers to `*headers`, and a signature unless the keys are anonymous. */
floe_status floe_s3_sign(floe_s3_signer *signer, const floe_s3_keys *keys, const floe_s3_message *message,
                         struct curl_slist **headers, floe_error *err);

/* Percent-encodes every byte but the unreserved ones, and in a path `/`. */
void floe_s3_encode_path(floe_buf *out, floe_view text);
/* Appends "name=value", after a `&` unless it is the first. */
void floe_s3_query_add(floe_buf *query, const char *name, floe_view value);

/* In hexadecimal. */
floe_status floe_s3_sha256(floe_view bytes, char out[FLOE_S3_SHA256_SIZE], floe_error *err);
/* In base 64. */
floe_status floe_s3_md5(floe_view bytes, char out[FLOE_S3_MD5_SIZE], floe_error *err);
void floe_s3_crc32(floe_view bytes, char out[FLOE_S3_CRC32_SIZE]);

#endif
