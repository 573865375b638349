/* Keeps the constants of a filter, and reads its parameters into them. */
#include "expression/constants.h"

#include "util/hash.h"
#include "util/json_scan.h"

#include <stdlib.h>

enum { SHORT_LIST = 4 };

floe_status floe_constant_add(floe_expression *e, floe_scalar value, floe_operand *out, floe_error *err) {
    if (!floe_array_reserve(e->constants, e->constant_cap, e->constant_count + 1)) return floe_no_memory(err);
    floe_scalar_prepare(&value);
    *out = (floe_operand){false, (uint32_t)e->constant_count};
    e->constants[e->constant_count++] = value;
    return FLOE_OK;
}

static int by_value(const void *first, const void *second) {
    const floe_scalar *a = first, *b = second;
    if (a->kind == FLOE_SCALAR_TEXT) return floe_view_compare(a->text, b->text);
    return (a->real > b->real) - (a->real < b->real);
}

floe_constant_list floe_constants_close_list(floe_expression *e, size_t first) {
    floe_constant_list list = {.first = (uint32_t)first};
    floe_scalar *items = e->constants + first;
    for (size_t i = 0; first + i < e->constant_count; i++) {
        list.has_null |= !items[i].kind;
        if (items[i].kind) items[list.count++] = items[i];
    }
    if (list.count > SHORT_LIST && (items->kind == FLOE_SCALAR_TEXT || items->kind == FLOE_SCALAR_DIGITS))
        list.sorted = items->kind;
    for (size_t i = 0; i < list.count; i++)
        if (items[i].kind != list.sorted) list.sorted = FLOE_SCALAR_NULL;
    if (list.sorted) qsort(items, list.count, sizeof *items, by_value);
    return list;
}

/* ---- Parameters ---- */

typedef struct {
    floe_parameters *parameters;
    floe_expression *expression;
    uint8_t *json;
    floe_buf text;
    floe_operand latest;
} reading;

static uint64_t key_of(floe_view name, size_t place) {
    return floe_hash(name.len ? name : floe_view_at(&place, sizeof place));
}

static floe_status read_value(void *context, const char *key, floe_cursor *c, floe_error *err) {
    reading *r = context;
    (void)key;
    floe_json_scan_space(c);
    floe_cursor start = *c;
    FLOE_TRY(floe_json_scan_any(c, err));
    floe_scalar value = floe_scalar_of_json((floe_view){c->in.data + start.pos, c->pos - start.pos}, NULL);
    if (value.kind == FLOE_SCALAR_JSON)
        return floe_cursor_fail(&start, err, "a value must be text, a number, true, false or null");
    if (value.escaped) {
        uint8_t *place = r->json + start.pos;
        floe_buf_clear(&r->text);
        FLOE_TRY(floe_json_scan_string(&start, "a value", &r->text, err));
        FLOE_TRY(floe_buf_status(&r->text, err));
        value = floe_scalar_of_text((floe_view){memcpy(place, r->text.data, r->text.len), r->text.len - 1});
    }
    return floe_constant_add(r->expression, value, &r->latest, err);
}

static floe_status read_parameter(void *context, const char *key, floe_cursor *c, floe_error *err) {
    reading *r = context;
    size_t first = r->expression->constant_count;
    if (key && !*key) return floe_cursor_fail(c, err, "a name is empty");
    uint64_t map_key = key_of(floe_view_of(key), r->parameters->in_order);
    if (floe_map_get(&r->parameters->by_key, map_key)) return floe_cursor_fail(c, err, "a name comes twice");
    floe_parameter *parameter = floe_map_put_new(&r->parameters->by_key, map_key, sizeof *parameter);
    if (!parameter) return floe_no_memory(err);
    r->parameters->in_order += !key;
    floe_json_scan_space(c);
    parameter->is_list = c->pos < c->in.len && c->in.data[c->pos] == '[';
    FLOE_TRY(parameter->is_list ? floe_json_scan_list(c, "a list", read_value, r, err)
                                : read_value(r, NULL, c, err));
    if (parameter->is_list) parameter->list = floe_constants_close_list(r->expression, first);
    parameter->value = r->latest;
    return FLOE_OK;
}

floe_status floe_parameters_read(floe_parameters *parameters, floe_expression *e, uint8_t *json,
                                 size_t length, floe_error *err) {
    reading r = {parameters, e, .json = json};
    floe_cursor c = floe_cursor_at((floe_view){json, length}, "the filter's parameters", 0);
    floe_json_scan_space(&c);
    bool is_array = c.pos < length && json[c.pos] == '[';
    floe_status s = is_array ? floe_json_scan_list(&c, "the whole", read_parameter, &r, err)
                             : floe_json_scan_object(&c, "the whole", read_parameter, &r, err);
    floe_json_scan_space(&c);
    if (!s && c.pos < length) s = floe_cursor_fail(&c, err, "text follows the end");
    floe_buf_release(&r.text);
    return s && s != FLOE_NO_MEMORY ? floe_wrap(err, FLOE_INVALID, "a parameter cannot be read") : s;
}

void floe_parameters_release(floe_parameters *parameters) { floe_map_release_all(&parameters->by_key); }

const floe_parameter *floe_parameters_find(const floe_parameters *parameters, floe_view name, size_t place) {
    return floe_map_get(&parameters->by_key, key_of(name, place));
}
