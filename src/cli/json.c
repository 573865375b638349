/* Prints JSON objects, one a line, without building them in memory. */
#include "json.h"

#include "output.h"

#include <inttypes.h>
#include <jansson.h>

static bool follows_value;

/* Prints what the first character of `text`, which is not printable, is in a string. Returns its length, or 0
 * for a byte that is not UTF-8. */
static size_t print_escaped(floe_view text) {
    size_t n = text.data[0] < 0x80 ? 1 : floe_utf8_length(text);
    /* A control character's last byte is its code, in the C1 range too. */
    cli_printf("\\u%04x", n ? text.data[n - 1] : 0xfffd);
    return n;
}

/* Prints the inside of a string, and returns whether it was UTF-8. */
static bool print_text(floe_view text) {
    bool valid = true;
    size_t plain = 0;
    for (size_t at = 0, n; at < text.len; at += n) {
        floe_view rest = {text.data + at, text.len - at};
        n = cli_printable_length(rest);
        if (n && rest.data[0] != '"' && rest.data[0] != '\\') continue;
        cli_write(text.data + plain, at - plain);
        if (n) {
            cli_printf("\\%c", rest.data[0]);
        } else if (!(n = print_escaped(rest))) {
            valid = false;
            n = 1;
        }
        plain = at + n;
    }
    if (plain < text.len) cli_write(text.data + plain, text.len - plain);
    return valid;
}

static void start_member(const char *key, const char *suffix) {
    if (follows_value) cli_print(",");
    follows_value = true;
    if (!key) return;
    cli_print("\"");
    print_text(cli_view_of(key));
    cli_print(suffix);
    cli_print("\":");
}

static void print_hex_member(const char *key, const char *suffix, floe_view bytes) {
    start_member(key, suffix);
    cli_print("\"");
    cli_print_hex(bytes);
    cli_print("\"");
}

void cli_json_begin(void) {
    follows_value = false;
    cli_json_open(NULL, '{');
}

void cli_json_end(void) { cli_print("}\n"); }

void cli_json_open(const char *key, char bracket) {
    start_member(key, "");
    cli_write(&bracket, 1);
    follows_value = false;
}

void cli_json_close(char bracket) {
    cli_write(&bracket, 1);
    follows_value = true;
}

void cli_json_null(const char *key) {
    start_member(key, "");
    cli_print("null");
}

void cli_json_bool(const char *key, bool value) {
    start_member(key, "");
    cli_print(value ? "true" : "false");
}

void cli_json_int(const char *key, int64_t value) {
    start_member(key, "");
    cli_printf("%" PRId64, value);
}

void cli_json_uint(const char *key, uint64_t value) {
    start_member(key, "");
    cli_printf("%" PRIu64, value);
}

void cli_json_snapshot(uint64_t version, int64_t snapshot_id) {
    if (version)
        cli_json_int("snapshot_id", snapshot_id);
    else
        cli_json_null("snapshot_id");
}

void cli_json_hex(const char *key, floe_view bytes) { print_hex_member(key, "", bytes); }

void cli_json_view(const char *key, floe_view text) {
    start_member(key, "");
    cli_print("\"");
    bool valid = print_text(text);
    cli_print("\"");
    if (!valid && key) print_hex_member(key, "_hex", text);
}

void cli_json_string(const char *key, const char *text) {
    if (text)
        cli_json_view(key, cli_view_of(text));
    else
        cli_json_null(key);
}

void cli_json_pairs(const char *const *pairs) {
    cli_json_begin();
    for (; *pairs; pairs += 2) cli_json_string(pairs[0], pairs[1]);
    cli_json_end();
}

static bool is_json(const char *text) {
    if (!strcmp(text, "{}")) return true;
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    bool valid = value;
    json_decref(value);
    return valid;
}

/* The text is copied, not parsed and printed, so that its numbers keep every digit. */
void cli_json_embed(const char *key, const char *json) {
    if (!is_json(json)) {
        cli_json_string(key, json);
        return;
    }
    start_member(key, "");
    floe_view text = cli_view_of(json);
    for (size_t at = 0, n; at < text.len; at += n) {
        floe_view rest = {text.data + at, text.len - at};
        if ((n = cli_printable_length(rest)))
            cli_write(rest.data, n);
        else /* In valid JSON, a byte below the space can only be white space between values. */
            n = rest.data[0] < ' ' ? 1 : print_escaped(rest);
    }
}
