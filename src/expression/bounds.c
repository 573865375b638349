/* Works out from the bounds of some rows whether a filter can be true of one. In doubt, it can. */
#include "expression/matcher.h"

/* A listing as its manifest tells of it, or else one of its row groups. */
typedef struct {
    const floe_matcher *matcher;
    const floe_data_file *file;
    const floe_listing_footer *footer;
    size_t group;
    uint64_t rows;
} rows;

typedef struct {
    bool some_null, some_value;
    floe_scalar lower, upper; /* null where there is no bound */
} range;

static range range_of(const rows *r, floe_operand operand) {
    const floe_expression *e = r->matcher->expression;
    const range anything = {true, .some_value = true};
    floe_bounds b;
    if (!operand.is_name) {
        floe_scalar value = e->constants[operand.index];
        return (range){!value.kind, value.kind, value, value};
    }
    const floe_expression_name *name = &e->names[operand.index];
    const floe_parquet_field *field =
        r->footer ? floe_name_field(name, r->footer->typed) : r->matcher->sources[operand.index].field;
    if (r->footer && r->footer->format_1) return anything;
    if (!field && r->footer) {
        int32_t json = floe_listing_fields[FLOE_COLUMN_ATTRIBUTES].id;
        bool unlabelled = floe_listing_bounds(r->footer, r->group, json, &b) && b.nulls == r->rows;
        return unlabelled ? (range){.some_null = true} : anything;
    }
    if (!field || field->list ||
        !(r->footer ? floe_listing_bounds(r->footer, r->group, field->id, &b)
                    : floe_data_file_bounds(r->file, field->id, &b)))
        return anything;
    /* A mode that is null in an old pack reads as 0, which its bounds leave out. */
    if (name->column != FLOE_COLUMN_ATTRIBUTES && b.nulls) return anything;
    return (range){b.nulls, b.nulls < r->rows, floe_scalar_of_bound(field->type, b.lower),
                   floe_scalar_of_bound(field->type, b.upper)};
}

/* How `bound` stands to `value`. The bounds of text say nothing of the numbers and times that it spells. */
static unsigned compare_bound(const floe_scalar *bound, const floe_scalar *value) {
    if (bound->kind == FLOE_SCALAR_TEXT && value->kind != FLOE_SCALAR_TEXT) return 0;
    return floe_scalar_compare(bound, value);
}

/* The orders that the values of a range may have to `value`. */
static unsigned possible_orders(const range *of, const floe_scalar *value) {
    unsigned least = compare_bound(&of->lower, value), most = compare_bound(&of->upper, value);
    if (!least) least = FLOE_LESS;
    if (!most) most = FLOE_GREATER;
    return least > most ? FLOE_ANY_ORDER : 2 * most - least;
}

static floe_truth possible(bool can_hold, bool can_fail) {
    return (floe_truth)((can_hold ? FLOE_TRUE : 0) | (can_fail ? FLOE_FALSE : 0));
}

static floe_truth judge_list(const floe_scalar *items, floe_constant_list list, const range *of) {
    bool can_hold = false;
    if (!list.count && !list.has_null) return FLOE_FALSE;
    if (!of->some_value) return FLOE_UNKNOWN;
    for (size_t i = 0; i < list.count; i++) {
        unsigned orders = possible_orders(of, &items[i]);
        if (orders == FLOE_EQUAL) return FLOE_TRUE;
        if ((can_hold = orders & FLOE_EQUAL)) break;
    }
    return possible(can_hold, !list.has_null);
}

static floe_truth judge_pattern(const floe_node *leaf, const range *of) {
    floe_view prefix = leaf->prefix, rest = floe_view_from(leaf->pattern.text, prefix.len);
    if (of->lower.kind != FLOE_SCALAR_TEXT || of->upper.kind != FLOE_SCALAR_TEXT) return FLOE_EITHER;
    floe_view lower = of->lower.text, upper = of->upper.text;
    bool from_prefix = floe_view_starts(lower, prefix);
    bool takes_any_rest = floe_view_equal(rest, floe_view_of("%")) && leaf->pattern.escape != '%';
    return possible(floe_view_compare(upper, prefix) >= 0 &&
                        (from_prefix || floe_view_compare(lower, prefix) < 0),
                    !(takes_any_rest && from_prefix && floe_view_starts(upper, prefix)));
}

static floe_truth judge_leaf(void *context, const floe_node *leaf) {
    const rows *r = context;
    range left = range_of(r, leaf->left);
    if (leaf->kind == FLOE_NODE_IS_NULL) return possible(left.some_null, left.some_value);
    if (leaf->kind == FLOE_NODE_IN)
        return judge_list(r->matcher->expression->constants + leaf->list.first, leaf->list, &left);
    if (!left.some_value) return FLOE_UNKNOWN;
    if (leaf->kind == FLOE_NODE_LIKE) return judge_pattern(leaf, &left);
    range right = range_of(r, leaf->right);
    if (!right.some_value) return FLOE_UNKNOWN;
    if (leaf->right.is_name) return FLOE_EITHER;
    unsigned orders = possible_orders(&left, &right.lower);
    return possible(orders & leaf->wanted, orders & ~leaf->wanted);
}

static bool can_hold(rows r) {
    const floe_expression *e = r.matcher->expression;
    return floe_node_truth(e, &e->nodes[e->root], true, judge_leaf, &r) & FLOE_TRUE;
}

bool floe_matcher_wants_listing(const floe_matcher *m, const floe_data_file *file) {
    return can_hold((rows){m, file, .rows = file->rows});
}

bool floe_matcher_wants_group(const floe_matcher *m, const floe_listing_footer *footer, size_t group) {
    return can_hold((rows){m, NULL, footer, group, footer->groups[group].end - footer->groups[group].first});
}
