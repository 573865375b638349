/* Parses the head of a reply. */
#include "io/http/reply.h"

#include "util/text.h"

#include <curl/curl.h>

#include <strings.h>
#include <time.h>

bool floe_http_word_is(floe_view text, const char *word) {
    return text.len == strlen(word) && !strncasecmp((const char *)text.data, word, text.len);
}

bool floe_http_copy_word(char *to, size_t size, floe_view text) {
    *to = 0;
    if (text.len >= size) return false;
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] == 0x7f) return false;
    memcpy(to, text.data, text.len);
    to[text.len] = 0;
    return true;
}

void floe_http_copy_tag(char to[FLOE_HTTP_TAG_SIZE], floe_view text) {
    if (text.len >= 2 && text.data[0] == '"' && text.data[text.len - 1] == '"')
        text = floe_view_at(text.data + 1, text.len - 2);
    if (!floe_http_copy_word(to, FLOE_HTTP_TAG_SIZE, text) || strchr(to, '"')) *to = 0;
}

static int64_t parse_http_time(floe_view text) {
    char copy[64];
    time_t seconds = floe_http_copy_word(copy, sizeof copy, text) ? curl_getdate(copy, NULL) : -1;
    return seconds < 0 || seconds > INT64_MAX / 4000000 ? 0 : (int64_t)seconds * 1000000;
}

bool floe_http_parse_size(floe_view text, uint64_t *out) {
    return floe_parse_decimal(text, out) && *out <= INT64_MAX;
}

static void parse_content_range(floe_http_reply *reply, floe_view text) {
    floe_view unit, range, first;
    reply->has_total = floe_view_split(&text, ' ', &unit) && floe_http_word_is(unit, "bytes") &&
                       floe_view_split(&text, '/', &range) && floe_http_parse_size(text, &reply->total);
    reply->has_range = reply->has_total && floe_view_split(&range, '-', &first) &&
                       floe_http_parse_size(first, &reply->range_first) &&
                       floe_http_parse_size(range, &reply->range_last) &&
                       reply->range_first <= reply->range_last && reply->range_last < reply->total;
}

static void parse_status_line(floe_http_reply *reply, floe_view line) {
    floe_view version;
    floe_http_reply_release(reply);
    uint64_t status;
    if (floe_view_split(&line, ' ', &version) && line.len >= 3 &&
        floe_parse_decimal(floe_view_at(line.data, 3), &status))
        reply->status = (int)status;
}

void floe_http_reply_header(floe_http_reply *reply, floe_view line, const char *const *extras) {
    floe_view name;
    if (reply->head_complete) return; /* a trailer */
    line = floe_view_trim(line);
    if (!line.len) reply->head_complete = reply->status >= 200;
    if (floe_view_starts(line, floe_view_of("HTTP/"))) {
        parse_status_line(reply, line);
        return;
    }
    if (!floe_view_split(&line, ':', &name)) return;
    floe_view value = floe_view_trim(line);
    if (floe_http_word_is(name, "content-length"))
        reply->has_length = floe_http_parse_size(value, &reply->length);
    if (floe_http_word_is(name, "content-range")) parse_content_range(reply, value);
    if (floe_http_word_is(name, "date")) reply->date_us = parse_http_time(value);
    if (floe_http_word_is(name, "last-modified")) reply->modified_us = parse_http_time(value);
    if (floe_http_word_is(name, "etag")) floe_http_copy_tag(reply->tag, value);
    for (size_t i = 0; extras && i < FLOE_HTTP_EXTRAS && extras[i]; i++)
        if (floe_http_word_is(name, extras[i]))
            floe_http_copy_word(reply->extras[i], sizeof reply->extras[i], value);
}

void floe_http_reply_release(floe_http_reply *reply) {
    floe_buf_release(&reply->body);
    *reply = (floe_http_reply){0};
}
