/* A growing list of strings. */
#include "words.h"

#include <stdlib.h>
#include <string.h>

floe_status cli_words_add(cli_words *words, const char *word, floe_error *err) {
    if (words->count == words->capacity) {
        size_t capacity = words->capacity ? 2 * words->capacity : 8;
        const char **items = realloc(words->items, capacity * sizeof *items);
        if (!items) return cli_no_memory(err);
        words->items = items;
        words->capacity = capacity;
    }
    char *copy = strdup(word);
    if (!copy) return cli_no_memory(err);
    words->items[words->count++] = copy;
    return FLOE_OK;
}

void cli_words_release(cli_words *words) {
    for (size_t i = 0; i < words->count; i++) free((void *)words->items[i]);
    free(words->items);
    *words = (cli_words){0};
}
