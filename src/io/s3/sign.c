/* Signs requests. libcurl's own signer gets queries and some keys wrong before 8.x. */
#include "io/s3/sign.h"

#include "util/buf.h"
#include "util/crc32.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { DIGEST_SIZE = 32 };

/* ---- Encodings and digests ---- */

static void to_hex(const uint8_t digest[DIGEST_SIZE], char out[FLOE_S3_SHA256_SIZE]) {
    for (size_t i = 0; i < DIGEST_SIZE; i++) {
        *out++ = "0123456789abcdef"[digest[i] >> 4];
        *out++ = "0123456789abcdef"[digest[i] & 15];
    }
    *out = 0;
}

static floe_status no_digest(const char *name, floe_error *err) {
    return floe_fail(err, FLOE_UNSUPPORTED, "libcrypto cannot compute %s", name);
}

floe_status floe_s3_sha256(floe_view bytes, char out[FLOE_S3_SHA256_SIZE], floe_error *err) {
    uint8_t digest[DIGEST_SIZE];
    if (!EVP_Digest(bytes.data, bytes.len, digest, NULL, EVP_sha256(), NULL))
        return no_digest("SHA-256", err);
    to_hex(digest, out);
    return FLOE_OK;
}

floe_status floe_s3_md5(floe_view bytes, char out[FLOE_S3_MD5_SIZE], floe_error *err) {
    uint8_t digest[16];
    /* It guards against accidents only, so it need not come from a FIPS provider. */
    if (!EVP_Q_digest(NULL, "MD5", "-fips", bytes.data, bytes.len, digest, NULL))
        return no_digest("MD5", err);
    EVP_EncodeBlock((uint8_t *)out, digest, sizeof digest);
    return FLOE_OK;
}

void floe_s3_crc32(floe_view bytes, char out[FLOE_S3_CRC32_SIZE]) {
    uint8_t sum[4];
    floe_store_be(sum, floe_crc32(bytes), sizeof sum);
    EVP_EncodeBlock((uint8_t *)out, sum, sizeof sum);
}

static floe_status hmac(floe_view key, floe_view text, uint8_t out[DIGEST_SIZE], floe_error *err) {
    if (HMAC(EVP_sha256(), key.data, (int)key.len, text.data, text.len, out, NULL)) return FLOE_OK;
    return no_digest("HMAC-SHA256", err);
}

/* ---- Signatures ---- */

static int by_name(const void *a, const void *b) {
    return strcmp(((const floe_http_header *)a)->name, ((const floe_http_header *)b)->name);
}

/* Gateways may rewrite the others. */
static bool is_signed(const char *name) {
    return !strcmp(name, "host") || !strncmp(name, "x-", 2) || !strncmp(name, "content-", 8);
}

/* Chains an HMAC over each part of the scope. */
static floe_status derive_key(floe_s3_keys *keys, const char *scope, floe_error *err) {
    if (!strcmp(keys->scope, scope)) return FLOE_OK;
    *keys->scope = 0;
    char key[8 + sizeof keys->secret];
    size_t key_length = (size_t)snprintf(key, sizeof key, "AWS4%s", keys->secret);
    for (const char *part = scope; *part; key_length = DIGEST_SIZE) {
        size_t n = strcspn(part, "/");
        FLOE_TRY(hmac(floe_view_at(key, key_length), floe_view_at(part, n), keys->derived, err));
        memcpy(key, keys->derived, DIGEST_SIZE);
        part += n + (part[n] == '/');
    }
    memcpy(keys->scope, scope, strlen(scope) + 1);
    return FLOE_OK;
}

/* Hashes the canonical form of a request, and lists the names of the headers in it. */
static floe_status hash_request(const floe_s3_message *message, const floe_http_headers *headers,
                                floe_buf *names, char out[FLOE_S3_SHA256_SIZE], floe_error *err) {
    floe_buf text = {0};
    floe_buf_printf(&text, "%s\n%s\n%s\n", message->method, message->path, message->query);
    for (const floe_http_header *h = headers->items; h < headers->items + headers->count; h++) {
        if (!is_signed(h->name)) continue;
        floe_buf_printf(&text, "%s:%s\n", h->name, h->value);
        floe_buf_printf(names, "%s%s", names->len ? ";" : "", h->name);
    }
    floe_buf_printf(&text, "\n%s\n%s", floe_buf_string(names), message->payload_hash);
    floe_status s =
        text.failed || names->failed ? floe_no_memory(err) : floe_s3_sha256(floe_buf_view(&text), out, err);
    floe_buf_release(&text);
    return s;
}

static floe_status authorize(floe_s3_keys *keys, const char *request_hash, const char *names,
                             floe_error *err) {
    char text[256], signature[FLOE_S3_SHA256_SIZE];
    uint8_t digest[DIGEST_SIZE];
    snprintf(text, sizeof text, "AWS4-HMAC-SHA256\n%s\n%s\n%s", keys->time, keys->scope, request_hash);
    FLOE_TRY(hmac(floe_view_at(keys->derived, DIGEST_SIZE), floe_view_of(text), digest, err));
    to_hex(digest, signature);
    snprintf(keys->authorization, sizeof keys->authorization,
             "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", keys->id, keys->scope,
             names, signature);
    return FLOE_OK;
}

floe_status floe_s3_sign(floe_s3_keys *keys, const floe_s3_message *message, floe_http_headers *headers,
                         floe_error *err) {
    floe_http_headers_add(headers, "host", message->host);
    if (!*keys->id) return FLOE_OK;
    time_t seconds = (time_t)(message->now_us / 1000000);
    strftime(keys->time, sizeof keys->time, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &(struct tm){0}));
    floe_http_headers_add(headers, "x-amz-date", keys->time);
    if (!strcmp(message->service, "s3"))
        floe_http_headers_add(headers, "x-amz-content-sha256", message->payload_hash);
    if (*keys->token) floe_http_headers_add(headers, "x-amz-security-token", keys->token);
    qsort(headers->items, headers->count, sizeof *headers->items, by_name);

    char scope[sizeof keys->scope], hash[FLOE_S3_SHA256_SIZE];
    snprintf(scope, sizeof scope, "%.8s/%s/%s/aws4_request", keys->time, message->region, message->service);
    FLOE_TRY(derive_key(keys, scope, err));
    floe_buf names = {0};
    floe_status s = hash_request(message, headers, &names, hash, err);
    if (!s) s = authorize(keys, hash, floe_buf_string(&names), err);
    floe_http_headers_add(headers, "Authorization", keys->authorization);
    floe_buf_release(&names);
    return s;
}
