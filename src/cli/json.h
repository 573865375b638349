/* Prints JSON objects, one a line. Whatever bytes it is given, the line is valid and safe for a terminal. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <floeberg/base.h>

void cli_json_begin(void);
void cli_json_end(void);

/* Each of these adds a member to the open object or, where `key` is NULL, an element to the open array. */
void cli_json_null(const char *key);
void cli_json_bool(const char *key, bool value);
void cli_json_int(const char *key, int64_t value);
void cli_json_uint(const char *key, uint64_t value);
/* The member snapshot_id, which is null for version 0. */
void cli_json_snapshot(uint64_t version, int64_t snapshot_id);
void cli_json_hex(const char *key, floe_view bytes);
/* Bytes that are not UTF-8 become U+FFFD, and a second member, KEY_hex, then has the exact text. */
void cli_json_view(const char *key, floe_view text);
/* The same; NULL is null. */
void cli_json_string(const char *key, const char *text);
/* Text that should be JSON itself. If it is not, it becomes a string. */
void cli_json_embed(const char *key, const char *json);

/* A whole line of string members, from keys and values in turn. */
#define cli_json_line(...) cli_json_pairs((const char *const[]){__VA_ARGS__, NULL})
void cli_json_pairs(const char *const *pairs);

/* A nested array or object: `bracket` is one of "[]{}". */
void cli_json_open(const char *key, char bracket);
void cli_json_close(char bracket);

#endif
