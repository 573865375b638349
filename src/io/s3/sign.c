/* Signs requests. libcurl's own signer gets queries and some keys wrong before 8.x. */
#include "io/s3/sign.h"

#include "util/crc32.h"

#include <curl/curl.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { DIGEST_SIZE = 32 };

/* ---- Encodings and digests ---- */

static void encode(floe_buf *out, floe_view text, bool keep_slashes) {
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
            c == '.' || c == '_' || c == '~' || (c == '/' && keep_slashes))
            floe_buf_byte(out, c);
        else
            floe_buf_printf(out, "%%%02X", c);
    }
}

void floe_s3_encode_path(floe_buf *out, floe_view text) { encode(out, text, true); }

void floe_s3_query_add(floe_buf *query, const char *name, floe_view value) {
    floe_buf_printf(query, "%s%s=", query->len ? "&" : "", name);
    encode(query, value, false);
}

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

void floe_s3_message_add(floe_s3_message *message, const char *name, const char *value) {
    assert(message->header_count < FLOE_S3_MOST_HEADERS);
    message->headers[message->header_count++] = (floe_s3_header){name, value};
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const floe_s3_header *)a)->name, ((const floe_s3_header *)b)->name);
}

/* Gateways may rewrite the others. */
static bool is_signed(const char *name) {
    return !strcmp(name, "host") || !strncmp(name, "x-", 2) || !strncmp(name, "content-", 8);
}

/* Chains an HMAC over each part of the scope. */
static floe_status derive_key(floe_s3_signer *signer, const floe_s3_keys *keys, const char *scope,
                              floe_error *err) {
    if (!strcmp(signer->scope, scope)) return FLOE_OK;
    *signer->scope = 0;
    char key[8 + sizeof keys->secret];
    size_t key_length = (size_t)snprintf(key, sizeof key, "AWS4%s", keys->secret);
    for (const char *part = scope; *part; key_length = DIGEST_SIZE) {
        size_t n = strcspn(part, "/");
        FLOE_TRY(hmac(floe_view_at(key, key_length), floe_view_at(part, n), signer->key, err));
        memcpy(key, signer->key, DIGEST_SIZE);
        part += n + (part[n] == '/');
    }
    memcpy(signer->scope, scope, strlen(scope) + 1);
    return FLOE_OK;
}

static void append_signed_names(const floe_s3_message *message, floe_buf *out) {
    size_t start = out->len;
    for (size_t i = 0; i < message->header_count; i++) {
        if (!is_signed(message->headers[i].name)) continue;
        if (out->len > start) floe_buf_byte(out, ';');
        floe_buf_text(out, message->headers[i].name);
    }
}

static floe_status hash_canonical_form(const floe_s3_message *message, floe_buf *text,
                                       char out[FLOE_S3_SHA256_SIZE], floe_error *err) {
    floe_buf_printf(text, "%s\n%s\n%s\n", message->method, message->path, message->query);
    for (size_t i = 0; i < message->header_count; i++)
        if (is_signed(message->headers[i].name))
            floe_buf_printf(text, "%s:%s\n", message->headers[i].name, message->headers[i].value);
    floe_buf_byte(text, '\n');
    append_signed_names(message, text);
    floe_buf_printf(text, "\n%s", message->payload_hash);
    FLOE_TRY(floe_buf_status(text, err));
    return floe_s3_sha256(floe_buf_view(text), out, err);
}

/* Leaves the whole Authorization header in `text`. */
static floe_status authorize(floe_s3_signer *signer, const floe_s3_keys *keys, const floe_s3_message *message,
                             const char *time, floe_buf *text, floe_error *err) {
    char scope[sizeof signer->scope], hex[FLOE_S3_SHA256_SIZE];
    snprintf(scope, sizeof scope, "%.8s/%s/%s/aws4_request", time, message->region, message->service);
    FLOE_TRY(derive_key(signer, keys, scope, err));
    FLOE_TRY(hash_canonical_form(message, text, hex, err));

    uint8_t signature[DIGEST_SIZE];
    floe_buf_clear(text);
    floe_buf_printf(text, "AWS4-HMAC-SHA256\n%s\n%s\n%s", time, scope, hex);
    FLOE_TRY(floe_buf_status(text, err));
    FLOE_TRY(hmac(floe_view_at(signer->key, DIGEST_SIZE), floe_buf_view(text), signature, err));
    to_hex(signature, hex);

    floe_buf_clear(text);
    floe_buf_printf(text, "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=", keys->id,
                    scope);
    append_signed_names(message, text);
    floe_buf_printf(text, ", Signature=%s", hex);
    return FLOE_OK;
}

/* Moves the line in `text` to the list. */
static floe_status append_line(struct curl_slist **headers, floe_buf *text, floe_error *err) {
    struct curl_slist *longer = text->failed ? NULL : curl_slist_append(*headers, floe_buf_string(text));
    if (!longer) return floe_no_memory(err);
    *headers = longer;
    floe_buf_clear(text);
    return FLOE_OK;
}

floe_status floe_s3_sign(floe_s3_signer *signer, const floe_s3_keys *keys, const floe_s3_message *message,
                         struct curl_slist **headers, floe_error *err) {
    floe_s3_message all = *message;
    floe_buf text = {0};
    floe_status s = FLOE_OK;
    char time[32];

    floe_s3_message_add(&all, "host", all.host);
    if (*keys->id) {
        time_t seconds = (time_t)(all.now_us / 1000000);
        strftime(time, sizeof time, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &(struct tm){0}));
        floe_s3_message_add(&all, "x-amz-date", time);
        if (!strcmp(all.service, "s3")) floe_s3_message_add(&all, "x-amz-content-sha256", all.payload_hash);
        if (*keys->token) floe_s3_message_add(&all, "x-amz-security-token", keys->token);
        qsort(all.headers, all.header_count, sizeof *all.headers, by_name);
        s = authorize(signer, keys, &all, time, &text, err);
        if (!s) s = append_line(headers, &text, err);
    }
    for (size_t i = 0; !s && i < all.header_count; i++) {
        /* Without a value, the line keeps curl from adding a header of that name. */
        const floe_s3_header *header = &all.headers[i];
        floe_buf_printf(&text, "%s:%s%s", header->name, *header->value ? " " : "", header->value);
        s = append_line(headers, &text, err);
    }
    floe_buf_release(&text);
    return s;
}
