/* Finds the word that was probably meant. */
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include <stddef.h>

/* Set `typed` and `length`, and leave the rest zero. */
typedef struct {
    const char *typed;
    size_t length;
    const char *best; /* NULL while no word is near enough */
    size_t distance;
} cli_suggestion;

void cli_suggestion_consider(cli_suggestion *suggestion, const char *word);

#endif
