/* Whole JSON documents, through jansson. */
#ifndef FLOE_UTIL_JSON_H
#define FLOE_UTIL_JSON_H

#include "util/buf.h"
#include "util/cursor.h"

#include <jansson.h>

/* Parses the rest of `c`, which `what` names in messages. A repeated key or a NUL is FLOE_CORRUPT. */
floe_status floe_json_parse(floe_cursor c, const char *what, json_t **out, floe_error *err);

/* Appends `value` without spaces or line breaks. NULL counts as a failed allocation. */
void floe_buf_json(floe_buf *buf, const json_t *value);

/* Appends valid UTF-8 as a JSON string. */
void floe_buf_json_string(floe_buf *buf, floe_view text);

/* Appends a member, as it is spelled, to the object that is all of `buf`. The caller closes the brace. */
void floe_buf_json_member(floe_buf *buf, floe_view key, floe_view value);

/* A member of an object. These give NULL or `absent` if either is missing or of another type. */
static inline const char *floe_json_string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}
static inline int64_t floe_json_integer(const json_t *object, const char *key, int64_t absent) {
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : absent;
}

#endif
