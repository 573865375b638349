/* A growing list of strings, in the shape that the library takes. */
#ifndef CLI_WORDS_H
#define CLI_WORDS_H

#include <floeberg/base.h>

/* Starts as zeros. */
typedef struct {
    const char **items;
    size_t count, capacity;
} cli_words;

/* Copies `word`. */
floe_status cli_words_add(cli_words *words, const char *word, floe_error *err);
void cli_words_release(cli_words *words);

static inline floe_status cli_no_memory(floe_error *err) {
    floe_error_set(err, FLOE_NO_MEMORY, "out of memory");
    return FLOE_NO_MEMORY;
}

#endif
