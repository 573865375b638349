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

floe_status cli_where_parse(cli_call *call, floe_condition **out, floe_error *err) {
    const cli_words *words = &call->values[FLAG_WHERE];
    floe_condition *where = *out = calloc(words->count + 1, sizeof *where);
    if (!where) return cli_no_memory(err);
    CLI_TRY(cli_where_check(call, err));
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        size_t length = strcspn(word, "=");
        where[i] = (floe_condition){strndup(word, length), word + length + 1};
        if (!where[i].key) return cli_no_memory(err);
    }
    return FLOE_OK;
}

void cli_where_free(floe_condition *where) {
    for (size_t i = 0; where && where[i].key; i++) free((char *)where[i].key);
    free(where);
}

floe_status cli_where_select(cli_call *call, const char *path, floe_subset **out, floe_error *err) {
    const cli_words *words = &call->values[FLAG_WHERE];
    floe_condition *where;
    floe_subset *all = NULL;
    *out = NULL;
    floe_status s = cli_where_parse(call, &where, err);
    floe_subset_filter filter = {
        .size = sizeof filter, .folder = path, .where = where, .where_count = words->count};
    if (!s) s = floe_subset_open(call->store, &all, err);
    if (!s) s = floe_subset_narrow(all, &filter, out, err);
    floe_subset_close(all);
    cli_where_free(where);
    return s;
}
