/* Works out whether a filter is true of a row. */
#include "expression/matcher.h"
#include "iceberg/schema.h"
#include "pack/typed_value.h"
#include "util/json_scan.h"

#include <stdio.h>
#include <stdlib.h>

static floe_truth truth_of(bool holds) { return holds ? FLOE_TRUE : FLOE_FALSE; }

floe_truth floe_node_truth(const floe_expression *e, const floe_node *node, bool many, floe_leaf_judge judge,
                           void *context) {
    if (!node->child) return judge(context, node);
    const floe_node *child = &e->nodes[node->child];
    unsigned truth = floe_node_truth(e, child, many, judge, context);
    if (node->kind == FLOE_NODE_NOT) return (floe_truth)((truth & FLOE_TRUE) << 1 | truth >> 1);
    if (node->kind == FLOE_NODE_IS && !many) return truth_of(truth == node->wanted);
    if (node->kind == FLOE_NODE_IS) return !node->wanted || truth & node->wanted ? FLOE_EITHER : FLOE_FALSE;
    /* One child is enough for the deciding value, and the other takes them all. */
    unsigned deciding = node->kind == FLOE_NODE_AND ? FLOE_FALSE : FLOE_TRUE;
    while (child->sibling && truth != deciding) {
        unsigned next = floe_node_truth(e, child = &e->nodes[child->sibling], many, judge, context);
        truth = ((truth | next) & deciding) | (truth & next);
    }
    return (floe_truth)truth;
}

/* ---- Leaves ---- */

/* The first of the list that is not below `value`, as texts or as doubles. */
static size_t search(const floe_scalar *items, size_t count, const floe_scalar *value) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (floe_scalar_compare(&items[middle], value) == FLOE_LESS)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static floe_truth is_in(const floe_scalar *items, floe_constant_list list, floe_scalar value) {
    size_t at = 0, end = list.count;
    double number;
    bool unknown = list.has_null || !value.kind;
    if (!value.kind) return list.count || list.has_null ? FLOE_UNKNOWN : FLOE_FALSE;
    if (list.sorted == FLOE_SCALAR_TEXT && value.kind == FLOE_SCALAR_TEXT) {
        at = search(items, end, &value);
        end = (size_t)floe_min(at + 1, end);
    } else if (list.sorted == FLOE_SCALAR_DIGITS && floe_scalar_number(&value, &number)) {
        /* Several items may round to the same double or float. */
        floe_scalar rounded = {value.kind == FLOE_SCALAR_FLOAT ? value.kind : FLOE_SCALAR_DOUBLE,
                               .real = number};
        for (end = at = search(items, end, &rounded); end < list.count; end++)
            if (floe_scalar_compare(&items[end], &rounded) != FLOE_EQUAL) break;
    }
    for (; at < end; at++) {
        unsigned order = floe_scalar_compare(&value, &items[at]);
        if (order == FLOE_EQUAL) return FLOE_TRUE;
        unknown |= !order;
    }
    return unknown ? FLOE_UNKNOWN : FLOE_FALSE;
}

/* Null elements do not count, as in DuckDB. */
static floe_truth contains(const floe_scalar *list, const floe_parquet_field *field,
                           const floe_scalar *value) {
    floe_json_skim skim = {0};
    floe_view rest;
    bool unknown = false;
    if (!value->kind || list->kind != FLOE_SCALAR_JSON || !floe_typed_open_list(list->text, &rest))
        return FLOE_UNKNOWN;
    for (size_t start = 0; start < rest.len; start = skim.at) {
        size_t end = rest.len;
        while (skim.at < end)
            if (floe_json_skim_step(&skim, rest) == ',' && !skim.depth) end = skim.at - 1;
        floe_scalar element = floe_scalar_of_json((floe_view){rest.data + start, end - start}, field);
        unsigned order = floe_scalar_compare(&element, value);
        if (order == FLOE_EQUAL) return FLOE_TRUE;
        unknown |= element.kind && !order;
    }
    return unknown ? FLOE_UNKNOWN : FLOE_FALSE;
}

static const floe_scalar *value_of(const floe_matcher *m, floe_operand operand) {
    return operand.is_name ? &m->values[operand.index] : &m->expression->constants[operand.index];
}

static floe_truth truth_of_leaf(const floe_matcher *m, const floe_node *leaf) {
    const floe_scalar *left = value_of(m, leaf->left);
    unsigned order;
    switch (leaf->kind) {
    case FLOE_NODE_IS_NULL: return truth_of(!left->kind);
    case FLOE_NODE_IN: return is_in(m->expression->constants + leaf->list.first, leaf->list, *left);
    case FLOE_NODE_CONTAINS:
        return contains(value_of(m, leaf->right), m->sources[leaf->right.index].field, left);
    case FLOE_NODE_LIKE:
        return left->kind == FLOE_SCALAR_TEXT ? truth_of(floe_pattern_matches(&leaf->pattern, left))
                                              : FLOE_UNKNOWN;
    default:
        order = floe_scalar_compare(left, value_of(m, leaf->right));
        return order ? truth_of(order & leaf->wanted) : FLOE_UNKNOWN;
    }
}

static floe_truth judge_leaf(void *context, const floe_node *leaf) {
    floe_matcher *m = context;
    floe_truth truth = truth_of_leaf(m, leaf);
    if (truth || m->misfit || leaf->list.has_null) return truth;
    floe_operand name = leaf->left.is_name ? leaf->left : leaf->right;
    bool has_right = leaf->kind == FLOE_NODE_COMPARE || leaf->kind == FLOE_NODE_CONTAINS;
    if (name.is_name && value_of(m, leaf->left)->kind && (!has_right || value_of(m, leaf->right)->kind))
        m->misfit = &m->expression->names[name.index];
    return truth;
}

/* ---- The values of a row ---- */

static floe_scalar long_of(uint64_t number) {
    return (floe_scalar){FLOE_SCALAR_LONG, .whole = (int64_t)number};
}

/* Null for a label. */
static floe_scalar built_in_value(floe_matcher *m, floe_listing_column column, const floe_row *row) {
    switch (column) {
    case FLOE_COLUMN_PATH: return floe_scalar_of_text(row->path);
    case FLOE_COLUMN_SIZE: return long_of(row->size);
    case FLOE_COLUMN_MODIFIED: return (floe_scalar){FLOE_SCALAR_TIME, .whole = row->modified_us};
    case FLOE_COLUMN_MODE: return long_of(row->mode);
    case FLOE_COLUMN_PACK: return long_of(row->pack);
    case FLOE_COLUMN_ITEM: return long_of(row->item);
    case FLOE_COLUMN_CHECKSUM:
        snprintf(m->checksum, sizeof m->checksum, "XXH3:%016" PRIx64, row->checksum);
        return floe_scalar_of_text(floe_view_of(m->checksum));
    default: return (floe_scalar){0};
    }
}

static void read_row(floe_matcher *m, const floe_row *row) {
    const floe_expression *e = m->expression;
    floe_view rest = floe_view_at(row->attributes.data, row->attributes.len);
    floe_json_member member;
    for (size_t i = 0; i < e->name_count; i++) m->values[i] = built_in_value(m, e->names[i].column, row);
    while (m->needs_json && floe_json_next_member(&rest, &member)) {
        floe_scalar key = floe_scalar_of_json(member.key, NULL);
        for (size_t i = 0; i < e->name_count; i++) {
            const floe_expression_name *name = &e->names[i];
            if (name->column != FLOE_COLUMN_ATTRIBUTES || (!key.escaped && key.text.len != name->view.len) ||
                floe_scalar_compare(&key, &(floe_scalar){FLOE_SCALAR_TEXT, .text = name->view}) != FLOE_EQUAL)
                continue;
            m->values[i] = floe_scalar_of_json(member.value, m->sources[i].field);
            m->sources[i].met = true;
        }
    }
}

static bool holds(floe_matcher *m) {
    const floe_expression *e = m->expression;
    return floe_node_truth(e, &e->nodes[e->root], false, judge_leaf, m) == FLOE_TRUE;
}

/* Leaves the large arrays alone, but for what the filter uses of them. */
static void start(floe_matcher *m, const floe_expression *e, const floe_typed_columns *typed) {
    m->expression = e;
    m->misfit = NULL;
    m->needs_json = e->keys.count;
    for (size_t i = 0; i < e->name_count; i++)
        m->sources[i] = (floe_name_source){.field = floe_name_field(&e->names[i], typed)};
}

bool floe_expression_holds(const floe_expression *e, const floe_typed_columns *typed, const floe_row *row) {
    floe_matcher m;
    start(&m, e, typed);
    read_row(&m, row);
    return holds(&m);
}

/* ---- Row groups ---- */

floe_status floe_matcher_new(const floe_expression *e, const floe_state *state, floe_matcher **out,
                             floe_error *err) {
    floe_matcher *m = *out = calloc(1, sizeof *m);
    if (!m) return floe_no_memory(err);
    floe_status s = floe_snapshot_typed(state->metadata, state->snapshot, &m->typed, err);
    if (!s) s = floe_expression_check_types(e, m->typed, err);
    if (!s) start(m, e, m->typed);
    if (!s) return FLOE_OK;
    floe_matcher_free(m);
    *out = NULL;
    return s;
}

void floe_matcher_free(floe_matcher *m) {
    if (m) floe_typed_release(m->typed);
    free(m);
}

const floe_keys *floe_matcher_keys(const floe_matcher *m) { return &m->expression->keys_apart; }

void floe_matcher_enter(floe_matcher *m, const floe_listing_footer *footer, const floe_listing_group *group) {
    const floe_expression *e = m->expression;
    m->group = group;
    m->needs_row = m->needs_json = false;
    for (size_t i = 0; i < e->name_count; i++) {
        floe_name_source *source = &m->sources[i];
        bool is_label = e->names[i].column == FLOE_COLUMN_ATTRIBUTES;
        const floe_parquet_field *field = is_label ? floe_typed_find(footer->typed, e->names[i].view) : NULL;
        source->cells =
            field ? floe_listing_group_cells(group, (size_t)(field - footer->typed->fields)) : NULL;
        if (field) source->cell_type = field->type;
        m->needs_row |= !source->cells;
        m->needs_json |= is_label && !source->cells;
    }
}

bool floe_matcher_holds(floe_matcher *m, uint32_t index) {
    if (m->needs_row) {
        floe_row row;
        floe_listing_group_row(m->group, index, &row);
        read_row(m, &row);
    }
    for (size_t i = 0; i < m->expression->name_count; i++) {
        const floe_listing_cell *cells = m->sources[i].cells;
        if (!cells) continue;
        const floe_listing_cell *cell = &cells[index - m->group->first];
        m->values[i] = cell->null ? (floe_scalar){0}
                                  : floe_scalar_of_typed(m->sources[i].cell_type, cell->number,
                                                         floe_listing_cell_text(cells, cell));
    }
    bool matches = holds(m);
    m->matched |= matches;
    return matches;
}
