/* Finds the mistakes in a filter that only a store's rows can show, such as a name that none has. */
#include "expression/matcher.h"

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
