/* Joins the rows of one file into a list for each key. The lists are of one length, so that the values of a
 * row stay side by side. */
#include "ops/labels/gather.h"

#include "table/attributes.h"

#include <stdlib.h>

static void append_value(floe_gatherer *g, floe_gathered *list, floe_view value) {
    floe_buf_byte(&list->text, list->length++ ? ',' : '[');
    floe_buf_view_append(&list->text, value);
    g->bytes += 1 + value.len;
    g->values++;
}

static void fill_up(floe_gatherer *g, floe_gathered *list) {
    while (list->length < g->rows) append_value(g, list, floe_view_of("null"));
}

static floe_status find_list(floe_gatherer *g, floe_view key, floe_gathered **out, floe_error *err) {
    FLOE_TRY(floe_attributes_unescape(key, &g->key, err));
    const char *name = (const char *)g->key.data;
    const json_t *position = json_object_get(g->positions, name);
    if (position) {
        *out = &g->lists[json_integer_value(position)];
        return FLOE_OK;
    }
    if (!floe_array_reserve(g->lists, g->cap, g->count + 1) ||
        json_object_set_new_nocheck(g->positions, name, json_integer((json_int_t)g->count)))
        return floe_no_memory(err);
    *out = &g->lists[g->count++];
    **out = (floe_gathered){0};
    floe_buf_view_append(&(*out)->text, key);
    floe_buf_byte(&(*out)->text, ':');
    g->bytes += key.len + strlen(",:]");
    return FLOE_OK;
}

/* With the nulls that are still to come, and the closing brace. */
static floe_status check_length(const floe_gatherer *g, size_t rows, floe_error *err) {
    if (g->bytes + (g->count * (uint64_t)rows - g->values) * strlen(",null") < FLOE_MAX_ATTRIBUTES)
        return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "takes its lists past the limit of %d bytes", FLOE_MAX_ATTRIBUTES);
}

floe_status floe_gatherer_add(floe_gatherer *g, floe_view changes, floe_error *err) {
    if (!g->positions && !(g->positions = json_object())) return floe_no_memory(err);
    for (floe_json_member member; floe_json_next_member(&changes, &member);) {
        floe_gathered *list;
        FLOE_TRY(find_list(g, member.key, &list, err));
        if (!list->length && g->rows) FLOE_TRY(check_length(g, g->rows + 1, err));
        fill_up(g, list);
        append_value(g, list, member.value);
    }
    return check_length(g, ++g->rows, err);
}

floe_status floe_gatherer_finish(floe_gatherer *g, floe_buf *out, floe_error *err) {
    floe_buf_clear(out);
    for (floe_gathered *list = g->lists; g->count; list++, g->count--) {
        fill_up(g, list);
        floe_buf_byte(out, out->len ? ',' : '{');
        floe_buf_view_append(out, floe_buf_view(&list->text));
        floe_buf_text(out, g->count > 1 ? "]" : "]}");
        out->failed |= list->text.failed;
        floe_buf_release(&list->text);
    }
    json_decref(g->positions);
    g->positions = NULL;
    g->bytes = g->values = g->rows = 0;
    return floe_buf_status(out, err);
}

void floe_gatherer_release(floe_gatherer *g) {
    while (g->count) floe_buf_release(&g->lists[--g->count].text);
    free(g->lists);
    json_decref(g->positions);
    floe_buf_release(&g->key);
}
