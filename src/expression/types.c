/* Refuses a filter that compares a column with what can never be of its type. */
#include "expression/tree.h"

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
