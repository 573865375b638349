/* Turns --where into a subset. */
#include "where.h"

#include <stdlib.h>
#include <string.h>

floe_status cli_where_check(cli_call *call, floe_error *err) {
    const cli_words *words = &call->values[FLAG_WHERE];
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *equals = strchr(word, '=');
        /* These would be read as another key, and match nothing. */
        if (!equals || equals == word || strchr("!<> ", equals[-1]))
            return cli_misuse(
                call, err,
                "--where takes KEY=VALUE, with no other operator and no space before it, not '%.200s'", word);
    }
    return FLOE_OK;
}

floe_status cli_where_select(cli_call *call, const char *path, floe_subset **out, floe_error *err) {
    const cli_words *words = &call->values[FLAG_WHERE];
    floe_condition *where = calloc(words->count + 1, sizeof *where);
    floe_subset *all = NULL;
    *out = NULL;
    if (!where) return cli_no_memory(err);
    floe_status s = cli_where_check(call, err);
    for (size_t i = 0; !s && i < words->count; i++) {
        const char *word = words->items[i];
        size_t length = strcspn(word, "=");
        where[i] = (floe_condition){strndup(word, length), word + length + 1};
        if (!where[i].key) s = cli_no_memory(err);
    }
    floe_filter filter = {.size = sizeof filter, .folder = path, .where = where, .where_count = words->count};
    if (!s) s = floe_subset_open(call->store, &all, err);
    if (!s) s = floe_subset_narrow(all, &filter, out, err);
    floe_subset_close(all);
    for (size_t i = 0; i < words->count; i++) free((char *)where[i].key);
    free(where);
    return s;
}
