/* One value of a typed column, from and to JSON. docs/labels.md says what fits which type. */
#ifndef FLOE_PACK_TYPED_VALUE_H
#define FLOE_PACK_TYPED_VALUE_H

#include "iceberg/typed_columns.h"

/* Converts a JSON value, as it is spelled, to `type`. False if it does not fit. NaN gives null. A string that
 * has escapes is appended to `text` without them, and the value's bytes then lie there. */
bool floe_typed_read(floe_parquet_type type, floe_view json, floe_buf *text, floe_parquet_value *out);
/* The same for a JSON string. */
bool floe_typed_unquote(floe_view json, floe_buf *text, floe_view *out);

/* Appends the one spelling that the value has. False, with nothing appended, for a time outside the years 1
 * to 9999 and for text that is not UTF-8. NaN is null, and an infinity "Infinity" or "-Infinity". */
bool floe_typed_spell(floe_buf *out, floe_parquet_type type, const floe_parquet_value *value);

/* Gives the elements of a JSON list, without the brackets. False if it is none. */
bool floe_typed_open_list(floe_view json, floe_view *elements);
/* Takes the first of them. Returns whether a comma follows. */
bool floe_typed_next_element(floe_view *elements, floe_view *out);

/* A list of floats or doubles can be packed, for a reader that wants its bits and not its digits. That is a
 * string to floe_json_next_member, but no valid JSON, so it must not leave the library. */
#define FLOE_PACKED_START "\"\xff"
#define FLOE_PACKED_END "\""
enum { FLOE_PACKED_MOST_GROWTH = 3 /* over the same list as JSON */ };
void floe_typed_pack(floe_buf *out, floe_parquet_type type, const floe_parquet_value *element);
/* Gives the elements of a packed list. False if it is none. */
bool floe_typed_open_packed(floe_view json, floe_view *elements);
/* Takes the first of them. False if none is left. */
bool floe_typed_unpack(floe_view *elements, floe_parquet_type type, floe_parquet_value *out);

#endif
