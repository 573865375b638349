/* Finds the mistakes in a filter that only a store can show: names that it lacks, and the wrong types. */
#include "expression/matcher.h"

/* ---- Types ---- */

typedef struct {
    const floe_expression *e;
    const floe_typed_columns *typed;
    floe_error *err;
} typing;

static const floe_parquet_field *field_of(const typing *t, floe_operand operand) {
    return operand.is_name ? floe_name_field(&t->e->names[operand.index], t->typed) : NULL;
}

static const char *type_name(const floe_parquet_field *field) {
    return field->type == FLOE_PARQUET_INT32 ? "int" : floe_typed_name(field);
}

static floe_status refuse(const typing *t, const floe_parquet_field *field, const char *why,
                          const char *what) {
    return floe_fail(t->err, FLOE_INVALID, "the filter's %s is a column of type %s, so %s%s",
                     floe_quote(field->name), type_name(field), why, what);
}

/* Text may spell anything. */
static floe_status check_value(const typing *t, const floe_parquet_field *field, const floe_scalar *value) {
    floe_scalar sample = floe_scalar_of_typed(field->type, 0, floe_view_of(""));
    if (sample.kind == FLOE_SCALAR_TEXT || !value->kind || floe_scalar_compare(&sample, value))
        return FLOE_OK;
    if (sample.kind == FLOE_SCALAR_TIME)
        return refuse(t, field, "it takes a date or a time such as '2025-01-31 12:00', and not ",
                      value->text.len ? floe_quote_view(value->text) : "this");
    return refuse(t, field, "it cannot be compared with ",
                  value->text.data ? floe_quote_view(value->text) : "that");
}

static floe_status check_operand(const typing *t, const floe_parquet_field *field, floe_operand other) {
    const floe_parquet_field *second = field_of(t, other);
    if (!other.is_name) return check_value(t, field, &t->e->constants[other.index]);
    if (!second || second->type == FLOE_PARQUET_STRING) return FLOE_OK;
    floe_scalar sample = floe_scalar_of_typed(second->type, 0, floe_view_of(""));
    sample.text = floe_view_of(second->name);
    return check_value(t, field, &sample);
}

static floe_status check_leaf(const typing *t, const floe_node *leaf) {
    const floe_parquet_field *left = field_of(t, leaf->left), *right = field_of(t, leaf->right);
    const char *search_it = "it cannot be compared. To search a list, write as in 'cat' in tags";
    if (leaf->kind == FLOE_NODE_IS_NULL) return FLOE_OK;
    if (left && left->list) return refuse(t, left, search_it, "");
    if (leaf->kind == FLOE_NODE_CONTAINS && right)
        return right->list ? check_operand(t, right, leaf->left)
                           : refuse(t, right, "it has no list to search", "");
    if (right && right->list) return refuse(t, right, search_it, "");
    if (!left || leaf->kind == FLOE_NODE_CONTAINS) return FLOE_OK;
    if (leaf->bare && left->type != FLOE_PARQUET_BOOLEAN &&
        t->e->names[leaf->left.index].column != FLOE_COLUMN_ATTRIBUTES)
        return refuse(t, left, "it is no condition by itself", "");
    if (leaf->kind == FLOE_NODE_COMPARE) return check_operand(t, left, leaf->right);
    if (leaf->kind == FLOE_NODE_LIKE && left->type != FLOE_PARQUET_STRING)
        return refuse(t, left, "like cannot match it: use between", "");
    for (size_t i = 0; i < leaf->list.count; i++)
        FLOE_TRY(check_value(t, left, &t->e->constants[leaf->list.first + i]));
    return FLOE_OK;
}

floe_status floe_expression_check_types(const floe_expression *e, const floe_typed_columns *typed,
                                        floe_error *err) {
    typing t = {e, typed, err};
    for (size_t i = 1; i <= e->node_count; i++)
        if (!e->nodes[i].child) FLOE_TRY(check_leaf(&t, &e->nodes[i]));
    return FLOE_OK;
}

/* ---- Names ---- */

static floe_status seek_labels(const floe_expression *e, const floe_matcher *m, floe_key_search *search,
                               floe_error *err) {
    for (size_t i = 0; i < e->name_count; i++)
        if (e->names[i].column == FLOE_COLUMN_ATTRIBUTES &&
            !(m && (m->sources[i].met || m->sources[i].field)))
            FLOE_TRY(floe_key_search_add(search, e->names[i].text, err));
    return FLOE_OK;
}

floe_status floe_expression_seek_labels(const floe_expression *e, floe_key_search *search, floe_error *err) {
    return seek_labels(e, NULL, search, err);
}

floe_status floe_expression_check_found(const floe_expression *e, floe_key_search *search, floe_error *err) {
    const floe_sought_key *key = search->keys;
    const floe_expression_name *name = e->names;
    floe_error cause;
    if (!search->missing) return FLOE_OK;
    while (key->found) key++;
    while (name->text != key->key) name++;
    if (floe_built_in_column(name->view) == FLOE_COLUMN_ATTRIBUTES)
        for (size_t i = 0; i < FLOE_COLUMN_ATTRIBUTES; i++)
            floe_key_search_suggest(search, floe_view_of(floe_listing_fields[i].name));
    floe_key_search_describe(search, key, &cause);
    if (!name->may_be_text) return floe_error_copy(err, &cause);
    return floe_fail(
        err, FLOE_INVALID,
        "%s. If it is text, write it in single quotes: a word in double quotes, or in none, is a "
        "name",
        cause.message);
}

static floe_status check_names(const floe_expression *e, const floe_matcher *m, floe_store *store,
                               floe_state *const *states, size_t count, floe_error *err) {
    floe_key_search search = {0};
    floe_status s = seek_labels(e, m, &search, err);
    while (!s && count--) s = floe_key_search_state(&search, store, states[count], err);
    if (!s) s = floe_expression_check_found(e, &search, err);
    floe_key_search_release(&search);
    return s;
}

floe_status floe_expression_check_states(const floe_expression *e, floe_store *store,
                                         floe_state *const *states, size_t count, floe_error *err) {
    floe_matcher *m;
    FLOE_TRY(floe_matcher_new(e, states[count - 1], &m, err));
    floe_status s = check_names(e, m, store, states, count, err);
    floe_matcher_free(m);
    return s;
}

floe_status floe_expression_check(const floe_expression *e, floe_store *store, floe_error *err) {
    floe_state *state = floe_store_state(store);
    floe_status s = floe_expression_check_states(e, store, &state, 1, err);
    floe_state_release(state);
    return s;
}

/* ---- Why nothing matched ---- */

static bool looks_like_a_glob(const floe_node *node) {
    floe_view text = node->pattern.text;
    return node->kind == FLOE_NODE_LIKE && memchr(text.data, '*', text.len) &&
           !memchr(text.data, '%', text.len);
}

floe_status floe_matcher_conclude(const floe_matcher *m, floe_store *store, floe_state *state,
                                  floe_error *err) {
    const floe_expression *e = m->expression;
    FLOE_TRY(check_names(e, m, store, &state, 1, err));
    if (m->matched) return FLOE_OK;
    if (m->misfit)
        floe_store_warn(store,
                        "no file matches the filter. Some values of %s are of another type than it compares "
                        "them with, and count as null",
                        floe_quote(m->misfit->text));
    for (size_t i = 1; i <= e->node_count; i++) {
        if (!looks_like_a_glob(&e->nodes[i])) continue;
        floe_store_warn(store,
                        "no file matches the filter. In a pattern, %% stands for any text, and * does not");
        break;
    }
    return FLOE_OK;
}
