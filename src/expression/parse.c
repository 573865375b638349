/* Parses a filter, by recursive descent.
 *
 *     any  = all {OR all}            all  = one {AND one}
 *     one  = NOT one | "(" any ")" [IS [NOT] TRUE|FALSE|NULL] | operand [test]
 *     test = comparison operand | IS [NOT] (NULL | TRUE | FALSE | DISTINCT FROM operand)
 *          | [NOT] (BETWEEN operand AND operand | IN list | LIKE|ILIKE text [ESCAPE text])
 */
#include "expression/constants.h"
#include "expression/tokens.h"
#include "util/hash.h"
#include "util/iso_time.h"
#include "util/real.h"
#include "util/text.h"

#include <locale.h>
#include <stdlib.h>
#include <strings.h>

/* Every filter starts with these constants. */
enum { CONSTANT_TRUE, CONSTANT_FALSE };

typedef struct {
    floe_expression *e;
    floe_tokens tokens;
    floe_parameters parameters;
    size_t places; /* how many ? there have been */
    unsigned depth;
    floe_error *err;
} parser;

#define fail_at(p, at, ...) floe_tokens_fail(&(p)->tokens, at, (p)->err, __VA_ARGS__)
#define fail(p, ...) fail_at(p, (p)->tokens.token.start, __VA_ARGS__)

/* ---- Tokens ---- */

static floe_status advance(parser *p) { return floe_tokens_next(&p->tokens, p->err); }

static bool is_word(floe_token token, const char *word) {
    return token.kind == FLOE_TOKEN_WORD && token.text.len == strlen(word) &&
           !strncasecmp((const char *)token.text.data, word, token.text.len);
}

static bool at_word(const parser *p, const char *word) { return is_word(p->tokens.token, word); }

static bool at_mark(const parser *p, char mark) {
    return p->tokens.token.kind == FLOE_TOKEN_MARK && *p->tokens.token.text.data == (uint8_t)mark;
}

static floe_status skip_word(parser *p, const char *word, bool *was_there) {
    return (*was_there = at_word(p, word)) ? advance(p) : FLOE_OK;
}

static floe_status need_word(parser *p, const char *word) {
    return at_word(p, word) ? advance(p) : fail(p, "expected the word '%s'", word);
}

/* ---- Nodes ---- */

static floe_status add_node(parser *p, floe_node node, uint32_t *out) {
    floe_expression *e = p->e;
    if (!floe_array_reserve(e->nodes, e->node_cap, e->node_count + 2)) return floe_no_memory(p->err);
    e->nodes[ *out = (uint32_t)++e->node_count] = node;
    return FLOE_OK;
}

static floe_status wrap(parser *p, floe_node_kind kind, unsigned wanted, uint32_t *node) {
    return add_node(p, (floe_node){kind, wanted, .child = *node}, node);
}

/* Puts `*node` and `other` under one. */
static floe_status join(parser *p, floe_node_kind kind, uint32_t *node, uint32_t other) {
    p->e->nodes[*node].sibling = other;
    return wrap(p, kind, 0, node);
}

/* A name goes to the left, where bounds look for it. */
static floe_status add_comparison(parser *p, floe_operand left, unsigned orders, floe_operand right,
                                  uint32_t *out) {
    unsigned mirrored = (orders & FLOE_EQUAL) | (orders & FLOE_LESS) << 2 | orders >> 2;
    floe_node node = {FLOE_NODE_COMPARE, orders, .left = left, .right = right};
    if (right.is_name && !left.is_name) node = (floe_node){node.kind, mirrored, .left = right, .right = left};
    return add_node(p, node, out);
}

static floe_status add_is_null(parser *p, floe_operand operand, uint32_t *out) {
    return add_node(p, (floe_node){FLOE_NODE_IS_NULL, .left = operand}, out);
}

/* ---- Operands ---- */

floe_listing_column floe_built_in_column(floe_view name) {
    for (floe_listing_column i = 0; i < FLOE_COLUMN_ROW_ID; i++)
        if (floe_view_equal(name, floe_view_of(floe_listing_fields[i].name))) return i;
    return FLOE_COLUMN_ATTRIBUTES;
}

static floe_status add_name(parser *p, floe_token token, floe_listing_column column, floe_operand *out) {
    floe_expression *e = p->e;
    *out = (floe_operand){true, 0};
    for (; out->index < e->name_count; out->index++)
        if (e->names[out->index].column == column && floe_view_equal(e->names[out->index].view, token.text))
            return FLOE_OK;
    if (e->name_count == FLOE_MAX_FILTER_NAMES)
        return fail_at(p, token.start, "a filter can have at most %d different names", FLOE_MAX_FILTER_NAMES);
    char *text = strndup((const char *)token.text.data, token.text.len);
    if (!text) return floe_no_memory(p->err);
    e->names[e->name_count++] = (floe_expression_name){text, floe_view_of(text), .column = column};
    e->columns |= 1u << column;
    if (column == FLOE_COLUMN_ATTRIBUTES) e->labels[e->keys.count++] = text;
    return FLOE_OK;
}

/* `token` has been stepped over. */
static floe_status parse_name(parser *p, floe_token token, floe_operand *out) {
    static const char *const keywords[] = {"and", "or", "not", "in", "is", "like", "ilike", "between"};
    floe_view prefix = floe_view_of("attributes.");
    floe_listing_column column = floe_built_in_column(token.text);
    for (size_t i = 0; i < FLOE_COUNT(keywords); i++)
        if (is_word(token, keywords[i]))
            return fail_at(p, token.start,
                           "expected a name or a value. A label called %s goes in double quotes",
                           keywords[i]);
    if (floe_view_equal(token.text, floe_view_of("attributes")) && token.kind == FLOE_TOKEN_WORD)
        return fail_at(p, token.start, "name one label, as in attributes.size or attributes.\"my key\"");
    if (token.kind == FLOE_TOKEN_WORD && floe_view_starts(token.text, prefix)) {
        token.text = floe_view_from(token.text, prefix.len);
        if (!token.text.len) {
            if (p->tokens.token.kind != FLOE_TOKEN_QUOTED_NAME) return fail(p, "expected a label's name");
            token.text = p->tokens.token.text;
            FLOE_TRY(advance(p));
        }
    }
    if (at_mark(p, '(')) return fail_at(p, token.start, "a filter has no functions");
    if (at_mark(p, '['))
        return fail(p, "a filter cannot look into a label, but 'cat' in tags searches a list");
    return add_name(p, token, column, out);
}

/* As in date '2025-01-31', after the word. */
static floe_status parse_time(parser *p, bool whole_days, floe_operand *out) {
    const int64_t day_us = INT64_C(86400000000);
    floe_scalar time = {.kind = FLOE_SCALAR_TIME};
    if (!floe_time_parse(floe_view_trim(p->tokens.token.text), &time.whole) ||
        (whole_days && time.whole % day_us))
        return fail(p, "expected a %s",
                    whole_days ? "date such as '2025-01-31'" : "time such as '2025-01-31 12:00'");
    FLOE_TRY(floe_constant_add(p->e, time, out, p->err));
    return advance(p);
}

static floe_status find_parameter(parser *p, const floe_parameter **out) {
    floe_view name = p->tokens.token.text;
    if ((*out = floe_parameters_find(&p->parameters, name, name.len ? 0 : p->places++))) return FLOE_OK;
    return fail(p, "no value was given for this parameter");
}

static floe_status parse_operand(parser *p, floe_operand *out) {
    floe_token token = p->tokens.token;
    floe_scalar value = {0};
    const floe_parameter *parameter;
    if (token.kind == FLOE_TOKEN_PARAMETER) {
        FLOE_TRY(find_parameter(p, &parameter));
        if (parameter->is_list)
            return fail(p, "this parameter is a list: write it after in, without brackets");
        value = p->e->constants[parameter->value.index];
    } else if (token.kind == FLOE_TOKEN_NUMBER) {
        value = (floe_scalar){FLOE_SCALAR_DIGITS, .text = token.text};
        if (!floe_real_parse(token.text, false, &value.real)) return fail(p, "this number is too large");
    } else if (token.kind == FLOE_TOKEN_STRING) {
        value = floe_scalar_of_text(token.text);
    } else if (is_word(token, "true") || is_word(token, "false")) {
        value = p->e->constants[is_word(token, "true") ? CONSTANT_TRUE : CONSTANT_FALSE];
    } else if (token.kind != FLOE_TOKEN_WORD && token.kind != FLOE_TOKEN_QUOTED_NAME) {
        return fail(p, "expected a name or a value");
    } else if (!is_word(token, "null")) {
        bool is_time = is_word(token, "date") || is_word(token, "timestamp") || is_word(token, "timestamptz");
        FLOE_TRY(advance(p));
        return is_time && p->tokens.token.kind == FLOE_TOKEN_STRING
                   ? parse_time(p, is_word(token, "date"), out)
                   : parse_name(p, token, out);
    }
    FLOE_TRY(floe_constant_add(p->e, value, out, p->err));
    return advance(p);
}

/* An operand after a test's word or sign. */
static floe_status parse_value(parser *p, floe_operand *out) {
    size_t known = p->e->name_count;
    FLOE_TRY(parse_operand(p, out));
    if (p->e->name_count > known) p->e->names[known].may_be_text = true;
    return FLOE_OK;
}

static floe_status parse_text(parser *p, const char *what, floe_view *out) {
    size_t start = p->tokens.token.start;
    floe_operand operand;
    FLOE_TRY(parse_operand(p, &operand));
    if (operand.is_name || p->e->constants[operand.index].kind != FLOE_SCALAR_TEXT)
        return fail_at(p, start, "expected %s, in single quotes", what);
    *out = p->e->constants[operand.index].text;
    return FLOE_OK;
}

/* ---- Tests ---- */

static floe_status parse_like(parser *p, floe_operand left, uint32_t *out) {
    floe_node node = {FLOE_NODE_LIKE, .left = left, .pattern.ignores_case = at_word(p, "ilike")};
    bool escapes;
    FLOE_TRY(advance(p));
    size_t start = p->tokens.token.start;
    FLOE_TRY(parse_text(p, "a pattern", &node.pattern.text));
    FLOE_TRY(skip_word(p, "escape", &escapes));
    if (escapes) {
        floe_view escape;
        size_t at = p->tokens.token.start;
        FLOE_TRY(parse_text(p, "one character", &escape));
        if (escape.len) node.pattern.escape = floe_take_character(&escape, false);
        if (escape.len) return fail_at(p, at, "expected one character");
        if (!floe_pattern_is_whole(&node.pattern)) return fail_at(p, start, "the pattern ends in its escape");
    }
    if (node.pattern.ignores_case && !p->e->locale) p->e->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    node.pattern.locale = p->e->locale;
    node.prefix = floe_pattern_prefix(&node.pattern);
    return add_node(p, node, out);
}

/* Each name in it becomes a comparison of its own. */
static floe_status parse_list(parser *p, floe_operand left, uint32_t *out) {
    char closing = at_mark(p, '(') ? ')' : ']';
    size_t first = p->e->constant_count;
    uint32_t names = 0, comparison;
    FLOE_TRY(advance(p));
    do {
        floe_operand item;
        FLOE_TRY(parse_value(p, &item));
        if (item.is_name) {
            FLOE_TRY(add_comparison(p, left, FLOE_EQUAL, item, &comparison));
            p->e->nodes[comparison].sibling = names;
            names = comparison;
        }
        if (!at_mark(p, closing))
            FLOE_TRY(at_mark(p, ',') ? advance(p) : fail(p, "expected , or %c", closing));
    } while (!at_mark(p, closing));
    FLOE_TRY(add_node(
        p, (floe_node){FLOE_NODE_IN, .left = left, .list = floe_constants_close_list(p->e, first)}, out));
    if (names) FLOE_TRY(join(p, FLOE_NODE_OR, out, names));
    return advance(p);
}

static floe_status parse_in(parser *p, floe_operand left, uint32_t *out) {
    const floe_parameter *parameter;
    floe_operand list;
    FLOE_TRY(advance(p));
    size_t start = p->tokens.token.start;
    if (at_mark(p, '(') || at_mark(p, '[')) return parse_list(p, left, out);
    if (p->tokens.token.kind == FLOE_TOKEN_PARAMETER) {
        FLOE_TRY(find_parameter(p, &parameter));
        if (!parameter->is_list) return fail(p, "this parameter must be a list");
        FLOE_TRY(add_node(p, (floe_node){FLOE_NODE_IN, .left = left, .list = parameter->list}, out));
        return advance(p);
    }
    FLOE_TRY(parse_operand(p, &list));
    if (!list.is_name) return fail_at(p, start, "expected a list, such as ('cat', 'dog')");
    return add_node(p, (floe_node){FLOE_NODE_CONTAINS, .left = left, .right = list}, out);
}

static floe_status parse_between(parser *p, floe_operand left, uint32_t *out) {
    floe_operand least, most;
    uint32_t below;
    FLOE_TRY(advance(p));
    FLOE_TRY(parse_value(p, &least));
    FLOE_TRY(need_word(p, "and"));
    FLOE_TRY(parse_value(p, &most));
    FLOE_TRY(add_comparison(p, left, FLOE_GREATER | FLOE_EQUAL, least, out));
    FLOE_TRY(add_comparison(p, left, FLOE_LESS | FLOE_EQUAL, most, &below));
    return join(p, FLOE_NODE_AND, out, below);
}

/* Two operands are the same if they are equal, or both null. */
static floe_status parse_distinct(parser *p, floe_operand left, uint32_t *out) {
    floe_operand right;
    uint32_t both_null, right_null;
    FLOE_TRY(advance(p));
    FLOE_TRY(need_word(p, "from"));
    FLOE_TRY(parse_value(p, &right));
    FLOE_TRY(add_is_null(p, left, &both_null));
    FLOE_TRY(add_is_null(p, right, &right_null));
    FLOE_TRY(join(p, FLOE_NODE_AND, &both_null, right_null));
    FLOE_TRY(add_comparison(p, left, FLOE_EQUAL, right, out));
    FLOE_TRY(wrap(p, FLOE_NODE_IS, FLOE_TRUE, out));
    FLOE_TRY(join(p, FLOE_NODE_OR, out, both_null));
    return wrap(p, FLOE_NODE_NOT, 0, out);
}

static floe_status add_bare(parser *p, floe_operand operand, uint32_t *out) {
    floe_operand yes = {false, CONSTANT_TRUE};
    return add_node(p, (floe_node){FLOE_NODE_COMPARE, FLOE_EQUAL, .left = operand, yes, .bare = true}, out);
}

/* Tests `*left`, or for NULL the condition `*node`. */
static floe_status parse_is(parser *p, const floe_operand *left, uint32_t *node) {
    bool negated;
    FLOE_TRY(advance(p));
    FLOE_TRY(skip_word(p, "not", &negated));
    floe_truth truth = at_word(p, "true") ? FLOE_TRUE : at_word(p, "false") ? FLOE_FALSE : FLOE_UNKNOWN;
    if (left && at_word(p, "distinct")) {
        FLOE_TRY(parse_distinct(p, *left, node));
    } else if (!truth && !at_word(p, "null")) {
        return fail(p, "expected null, true or false. Other values are compared with = and !=");
    } else {
        if (left) FLOE_TRY(truth ? add_bare(p, *left, node) : add_is_null(p, *left, node));
        if (truth || !left) FLOE_TRY(wrap(p, FLOE_NODE_IS, truth, node));
        FLOE_TRY(advance(p));
    }
    return negated ? wrap(p, FLOE_NODE_NOT, 0, node) : FLOE_OK;
}

static floe_status parse_comparison(parser *p, floe_operand left, uint32_t *out) {
    unsigned orders = p->tokens.token.orders;
    floe_operand right;
    FLOE_TRY(advance(p));
    if (at_word(p, "null"))
        return fail(p, "a comparison with null is never true: write is null or is not null");
    if (at_mark(p, '(') || at_mark(p, '[')) return fail(p, "expected one value. A list comes after in");
    FLOE_TRY(parse_value(p, &right));
    if (p->tokens.token.kind == FLOE_TOKEN_COMPARISON)
        return fail(p, "comparisons cannot be chained: join them with and, or use between");
    return add_comparison(p, left, orders, right, out);
}

static floe_status parse_test(parser *p, floe_token first, floe_operand left, uint32_t *out) {
    bool negated;
    if (p->tokens.token.kind == FLOE_TOKEN_COMPARISON) return parse_comparison(p, left, out);
    if (at_word(p, "is")) return parse_is(p, &left, out);
    FLOE_TRY(skip_word(p, "not", &negated));
    if (at_word(p, "in"))
        FLOE_TRY(parse_in(p, left, out));
    else if (at_word(p, "between"))
        FLOE_TRY(parse_between(p, left, out));
    else if (at_word(p, "like") || at_word(p, "ilike"))
        FLOE_TRY(parse_like(p, left, out));
    else if (negated)
        return fail(p, "expected in, between or like. For null, write is not null");
    else if (is_word(first, "where") && p->tokens.token.kind)
        return fail_at(p, first.start, "leave out the word where");
    else if (!left.is_name && p->e->constants[left.index].kind > FLOE_SCALAR_BOOLEAN)
        return fail_at(p, first.start, "this is a value, and no condition%s",
                       first.kind == FLOE_TOKEN_STRING ? ". Is there a pair of quotes too many?" : "");
    else
        return add_bare(p, left, out);
    return negated ? wrap(p, FLOE_NODE_NOT, 0, out) : FLOE_OK;
}

/* 'label' != 'cat' would be true of every file. */
static floe_status parse_operand_and_test(parser *p, uint32_t *out) {
    floe_token first = p->tokens.token;
    size_t from = p->e->node_count + 1;
    floe_operand left;
    FLOE_TRY(parse_operand(p, &left));
    FLOE_TRY(parse_test(p, first, left, out));
    bool has_name = left.is_name;
    for (size_t i = from; i <= p->e->node_count; i++)
        has_name |= p->e->nodes[i].left.is_name || p->e->nodes[i].right.is_name;
    if (has_name || first.kind != FLOE_TOKEN_STRING) return FLOE_OK;
    return fail_at(p, first.start, "this is text, and no name. A name has double quotes, or none");
}

/* ---- Conditions ---- */

static floe_status parse_joined(parser *p, floe_node_kind kind, uint32_t *out);

static floe_status fail_after_condition(parser *p, const char *end) {
    floe_token token = p->tokens.token;
    if (at_mark(p, ')')) return fail(p, "this parenthesis closes none");
    if (at_mark(p, ','))
        return fail(p, "conditions are joined by and, or by or. Numbers have a point and no comma");
    if (token.kind == FLOE_TOKEN_NUMBER && strchr("+-", *token.text.data))
        return fail(p, "a filter has no arithmetic. A name that has this character goes in double quotes");
    return fail(p, "expected a comparison, and, or, or %s%s", end,
                token.kind == FLOE_TOKEN_WORD
                    ? ". Text with spaces goes in single quotes, and such a name in double quotes"
                    : "");
}

static floe_status parse_one(parser *p, uint32_t *out) {
    bool negated = at_word(p, "not");
    size_t start = p->tokens.token.start;
    if (!negated && !at_mark(p, '(')) return parse_operand_and_test(p, out);
    if (++p->depth > FLOE_MAX_FILTER_DEPTH)
        return fail(p, "a filter can nest at most %d levels deep", FLOE_MAX_FILTER_DEPTH);
    FLOE_TRY(advance(p));
    FLOE_TRY(negated ? parse_one(p, out) : parse_joined(p, FLOE_NODE_OR, out));
    p->depth--;
    if (negated) return wrap(p, FLOE_NODE_NOT, 0, out);
    if (!p->tokens.token.kind) return fail_at(p, start, "this parenthesis is not closed");
    FLOE_TRY(at_mark(p, ')') ? advance(p) : fail_after_condition(p, "a closing parenthesis"));
    if (p->tokens.token.kind == FLOE_TOKEN_COMPARISON)
        return fail_at(p, start, "parentheses go around a whole condition");
    return at_word(p, "is") ? parse_is(p, NULL, out) : FLOE_OK;
}

/* All parts hang under one node, so a long chain makes no deep tree. */
static floe_status parse_joined(parser *p, floe_node_kind kind, uint32_t *out) {
    uint32_t last = 0, part;
    for (bool more = true; more; last = part) {
        FLOE_TRY(kind == FLOE_NODE_OR ? parse_joined(p, FLOE_NODE_AND, &part) : parse_one(p, &part));
        *(last ? &p->e->nodes[last].sibling : out) = part;
        FLOE_TRY(skip_word(p, kind == FLOE_NODE_OR ? "or" : "and", &more));
    }
    return last == *out ? FLOE_OK : wrap(p, kind, 0, out);
}

static floe_status parse(parser *p, floe_view text, const char *parameters) {
    floe_expression *e = p->e;
    floe_view json = floe_view_of(parameters);
    floe_operand unused;
    if (text.len > FLOE_MAX_FILTER_BYTES || json.len > FLOE_MAX_FILTER_BYTES)
        return floe_fail(p->err, FLOE_INVALID, "the filter%s %zu bytes, past the limit of %d",
                         text.len > json.len ? " has" : "'s parameters have",
                         (size_t)floe_max(text.len, json.len), FLOE_MAX_FILTER_BYTES);
    if (!(e->source = malloc(text.len + 1 + json.len))) return floe_no_memory(p->err);
    memcpy(e->source, text.data, text.len + 1);
    memcpy(e->source + text.len + 1, json.data, json.len);
    e->hash = floe_hash((floe_view){e->source, text.len + 1 + json.len});
    p->tokens = (floe_tokens){text, .copy = e->source};
    if (floe_utf8_valid_prefix(text) < text.len)
        return fail_at(p, floe_utf8_valid_prefix(text), "this is not UTF-8");
    FLOE_TRY(floe_constant_add(e, (floe_scalar){FLOE_SCALAR_BOOLEAN, .whole = 1}, &unused, p->err));
    FLOE_TRY(floe_constant_add(e, (floe_scalar){FLOE_SCALAR_BOOLEAN, .whole = 0}, &unused, p->err));
    if (parameters)
        FLOE_TRY(floe_parameters_read(&p->parameters, e, e->source + text.len + 1, json.len, p->err));
    FLOE_TRY(advance(p));
    if (!p->tokens.token.kind) return floe_fail(p->err, FLOE_INVALID, "the filter is empty");
    FLOE_TRY(parse_joined(p, FLOE_NODE_OR, &e->root));
    if (p->tokens.token.kind) return fail_after_condition(p, "the end");
    if (p->places < p->parameters.in_order)
        return floe_fail(p->err, FLOE_INVALID,
                         "the filter has %zu ? outside quotes, but %zu parameters were given", p->places,
                         p->parameters.in_order);
    e->keys = floe_keys_of(e->labels, e->keys.count);
    e->keys_apart = floe_keys_apart(e->keys);
    return FLOE_OK;
}

floe_status floe_expression_parse(const char *text, const char *parameters, floe_expression **out,
                                  floe_error *err) {
    parser p = {calloc(1, sizeof *p.e), .err = err};
    floe_status s = p.e ? parse(&p, floe_view_of(text), parameters) : floe_no_memory(err);
    floe_parameters_release(&p.parameters);
    if (s) floe_expression_free(p.e);
    *out = s ? NULL : p.e;
    return s;
}

void floe_expression_free(floe_expression *e) {
    if (!e) return;
    for (size_t i = 0; i < e->name_count; i++) free(e->names[i].text);
    if (e->locale) freelocale((locale_t)e->locale);
    free(e->nodes);
    free(e->constants);
    free(e->source);
    free(e);
}

floe_columns floe_expression_columns(const floe_expression *e) { return e->columns; }
const floe_keys *floe_expression_keys(const floe_expression *e) { return &e->keys; }
uint64_t floe_expression_hash(const floe_expression *e) { return e->hash; }
