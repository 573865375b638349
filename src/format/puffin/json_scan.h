/* Steps through JSON without building a tree. A tree can take seventy times its text, and a compressed
 * footer's text 255 times its file; nor could a tree tell at which byte a bad member lies. */
#ifndef FLOE_FORMAT_PUFFIN_JSON_SCAN_H
#define FLOE_FORMAT_PUFFIN_JSON_SCAN_H

#include "util/buf.h"
#include "util/cursor.h"

/* Every call below first steps over white space. `what` names the value for messages. */
void floe_json_scan_space(floe_cursor *c);

/* Steps over a null if one comes next. */
bool floe_json_scan_null(floe_cursor *c);
floe_status floe_json_scan_integer(floe_cursor *c, const char *what, int64_t *out, floe_error *err);
/* Appends the text and a NUL to `out`. Text that holds a NUL is refused. */
floe_status floe_json_scan_string(floe_cursor *c, const char *what, floe_buf *out, floe_error *err);
/* Checks a value of any kind, and steps over it. */
floe_status floe_json_scan_any(floe_cursor *c, floe_error *err);

/* Takes one element of a list, or the value of one member of an object. `key` is NULL in a list. */
typedef floe_status (*floe_json_scan_visitor)(void *context, const char *key, floe_cursor *c,
                                              floe_error *err);

floe_status floe_json_scan_list(floe_cursor *c, const char *what, floe_json_scan_visitor visit, void *context,
                                floe_error *err);
floe_status floe_json_scan_object(floe_cursor *c, const char *what, floe_json_scan_visitor visit,
                                  void *context, floe_error *err);

#endif
