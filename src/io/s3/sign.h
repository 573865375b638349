/* Signature Version 4, and the encodings and digests around it. */
#ifndef FLOE_IO_S3_SIGN_H
#define FLOE_IO_S3_SIGN_H

#include "io/http/keyring.h"
#include "io/http/libcurl.h"

typedef struct {
    floe_http_credentials http;
    char id[256]; /* "" for anonymous requests */
    char secret[256];
    char token[12288];
    /* The key that was last derived from the secret, and the day, region and service that it is for. */
    char scope[128];
    uint8_t derived[32];
    char time[32], authorization[1024]; /* the values of the last signature's headers */
} floe_s3_keys;

enum { FLOE_S3_SHA256_SIZE = 65, FLOE_S3_MD5_SIZE = 25, FLOE_S3_CRC32_SIZE = 9 };

/* An HTTP request without its headers, as far as its signature goes. */
typedef struct {
    const char *method, *host;
    const char *path;  /* encoded */
    const char *query; /* encoded and sorted, each name with its `=` */
    const char *region, *service;
    const char *payload_hash; /* SHA-256 in hexadecimal, or UNSIGNED-PAYLOAD */
    int64_t now_us;
} floe_s3_message;

/* Adds the host to `headers`, whose names are in lower case, and a signature unless the keys are anonymous.
 * The new values last until the keys sign again. */
floe_status floe_s3_sign(floe_s3_keys *keys, const floe_s3_message *message, floe_http_headers *headers,
                         floe_error *err);

/* In hexadecimal. */
floe_status floe_s3_sha256(floe_view bytes, char out[FLOE_S3_SHA256_SIZE], floe_error *err);
/* In base 64. */
floe_status floe_s3_md5(floe_view bytes, char out[FLOE_S3_MD5_SIZE], floe_error *err);
void floe_s3_crc32(floe_view bytes, char out[FLOE_S3_CRC32_SIZE]);

#endif
