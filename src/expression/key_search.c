/* Searches the labels of files for keys. */
#include "expression/key_search.h"

#include "iceberg/schema.h"
#include "table/attributes.h"
#include "table/packs.h"
#include "util/hash.h"

#include <stdlib.h>

enum { LONGEST = 64, FAR = 1000, MOST_REMEMBERED = 1 << 16, KEYS_SHOWN = 8, SHOWN_BYTES = 200 };

floe_status floe_key_search_add(floe_key_search *search, const char *key, floe_error *err) {
    if (!floe_array_reserve(search->keys, search->cap, search->count + 1)) return floe_no_memory(err);
    search->keys[search->count++] = (floe_sought_key){key, .distance = FAR};
    search->missing++;
    return FLOE_OK;
}

void floe_key_search_release(floe_key_search *search) {
    free(search->keys);
    floe_map_release(&search->offered);
    floe_buf_release(&search->some);
    floe_buf_release(&search->text);
}

/* ---- Nearness ---- */

static uint8_t folded(uint8_t byte) {
    return byte == '-' || byte == ' ' ? '_' : byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte;
}

/* How many bytes must be added, dropped, changed, or swapped with a neighbour. Case does not count. */
static unsigned count_slips(floe_view a, floe_view b) {
    uint8_t slips[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a.len; i++)
        for (size_t j = 0; j <= b.len; j++) {
            uint64_t least = i + j;
            if (i && j)
                least = floe_min(floe_min(slips[i - 1][j], slips[i][j - 1]) + 1,
                                 slips[i - 1][j - 1] + (folded(a.data[i - 1]) != folded(b.data[j - 1])));
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                least = floe_min(least, slips[i - 2][j - 2] + 1u);
            slips[i][j] = (uint8_t)least;
        }
    return slips[a.len][b.len];
}

/* A name that is part of the other is near too, if not as near as a slip. */
static unsigned distance(floe_view typed, floe_view key) {
    size_t shorter = (size_t)floe_min(typed.len, key.len), longer = (size_t)floe_max(typed.len, key.len);
    unsigned slips = count_slips(floe_view_at(typed.data, (size_t)floe_min(typed.len, LONGEST)),
                                 floe_view_at(key.data, (size_t)floe_min(key.len, LONGEST)));
    if (slips <= (longer + 1) / 3) return slips;
    floe_view whole = typed.len == longer ? typed : key, part = typed.len == longer ? key : typed;
    return shorter > 2 && memmem(whole.data, whole.len, part.data, part.len) ? LONGEST + slips : FAR;
}

void floe_key_search_suggest(floe_key_search *search, floe_view name) {
    for (size_t i = 0; i < search->count; i++) {
        floe_sought_key *sought = &search->keys[i];
        unsigned far = sought->found ? FAR : distance(floe_view_of(sought->key), name);
        if (far >= sought->distance) continue;
        sought->distance = far;
        floe_quote_into(sought->nearest, name);
    }
}

/* ---- Offers ---- */

static floe_status offer(floe_key_search *search, floe_view key, floe_error *err) {
    uint64_t hash = floe_hash(key);
    if (floe_map_get(&search->offered, hash)) return FLOE_OK;
    for (size_t i = 0; i < search->count; i++) {
        floe_sought_key *sought = &search->keys[i];
        if (sought->found || !floe_view_equal(key, floe_view_of(sought->key))) continue;
        sought->found = true;
        search->missing--;
    }
    floe_key_search_suggest(search, key);
    if (search->offered.count == MOST_REMEMBERED) return FLOE_OK;
    if (search->offered.count < KEYS_SHOWN && search->some.len + key.len < SHOWN_BYTES)
        floe_buf_printf(&search->some, "%s%s", search->some.len ? ", " : "", floe_quote_view(key));
    return floe_map_put(&search->offered, hash, search) ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_key_search_typed(floe_key_search *search, const floe_typed_columns *typed, floe_error *err) {
    for (size_t i = 0; search->missing && i < floe_typed_count(typed); i++)
        FLOE_TRY(offer(search, floe_view_of(typed->fields[i].name), err));
    return FLOE_OK;
}

floe_status floe_key_search_labels(floe_key_search *search, floe_view attributes, floe_error *err) {
    floe_view rest = floe_view_at(attributes.data, attributes.len);
    for (floe_json_member member; search->missing && floe_json_next_member(&rest, &member);) {
        if (member.key.len < 2) continue;
        floe_view key = {member.key.data + 1, member.key.len - 2};
        if (memchr(key.data, '\\', key.len)) {
            /* No filter can name a key that has a NUL. */
            floe_status s = floe_attributes_unescape(member.key, &search->text, NULL);
            if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
            if (s) continue;
            key = floe_view_of(floe_buf_string(&search->text));
        }
        FLOE_TRY(offer(search, key, err));
    }
    return FLOE_OK;
}

typedef struct {
    floe_key_search *search;
    const floe_env *env;
} walk;

/* FLOE_EXISTS ends the walk. */
static floe_status offer_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    const walk *w = context;
    for (uint32_t i = rows->first; w->search->missing && i < rows->end; i++) {
        floe_row row;
        floe_listing_group_row(rows->group, i, &row);
        if (row.attributes.len && floe_rows_is_live(rows, i))
            FLOE_TRY(floe_key_search_labels(w->search, row.attributes, err));
    }
    return w->search->missing ? floe_check_interrupt(w->env, err) : FLOE_EXISTS;
}

static floe_status search_rows(floe_key_search *search, floe_store *store, const floe_files *files,
                               floe_error *err) {
    const char **names = calloc(search->missing, sizeof(char *));
    size_t count = 0;
    if (!names) return floe_no_memory(err);
    for (size_t i = 0; i < search->count; i++)
        if (!search->keys[i].found) names[count++] = search->keys[i].key;
    floe_keys keys = floe_keys_of(names, count);
    walk w = {search, floe_store_env(store)};
    floe_status s = floe_files_walk(
        store, files, (floe_rows_walk){FLOE_WITH_ATTRIBUTES, .visit = offer_rows, &w, .keys = &keys}, err);
    free(names);
    return search->missing ? s : FLOE_OK;
}

floe_status floe_key_search_state(floe_key_search *search, floe_store *store, floe_state *state,
                                  floe_error *err) {
    floe_typed_columns *typed;
    const floe_files *files;
    if (!search->missing) return FLOE_OK;
    FLOE_TRY(floe_snapshot_typed(state->metadata, state->snapshot, &typed, err));
    floe_status s = floe_key_search_typed(search, typed, err);
    floe_typed_release(typed);
    if (s || !search->missing) return s;
    FLOE_TRY(floe_state_files(store, state, &files, err));
    return floe_state_explain(store, state, search_rows(search, store, files, err), err);
}

/* ---- The outcome ---- */

void floe_key_search_describe(const floe_key_search *search, const floe_sought_key *key, floe_error *err) {
    floe_view some = floe_buf_view(&search->some);
    if (*key->nearest)
        floe_error_set(err, FLOE_INVALID, "no file has the label %s (nearest: %s)", floe_quote(key->key),
                       key->nearest);
    else if (some.len)
        floe_error_set(err, FLOE_INVALID, "no file has the label %s (there are %.*s%s)", floe_quote(key->key),
                       (int)some.len, (const char *)some.data,
                       search->offered.count > KEYS_SHOWN ? " and more" : "");
    else
        floe_error_set(err, FLOE_INVALID, "no file has the label %s", floe_quote(key->key));
}

floe_status floe_conditions_warn(const floe_condition *where, size_t count, floe_store *store,
                                 floe_state *state, floe_error *err) {
    floe_key_search search = {0};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i++) s = floe_key_search_add(&search, where[i].key, err);
    if (!s) s = floe_key_search_state(&search, store, state, err);
    for (size_t i = 0; !s && i < search.count; i++) {
        floe_error warning;
        if (search.keys[i].found) continue;
        floe_key_search_describe(&search, &search.keys[i], &warning);
        floe_store_warn(store, "%s", warning.message);
    }
    floe_key_search_release(&search);
    return s;
}
