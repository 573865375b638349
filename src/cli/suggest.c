/* Finds the word that was probably meant. */
#include "suggest.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST = 32 };

static size_t lesser(size_t a, size_t b) { return a < b ? a : b; }

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn `typed` into `word`. */
static size_t edit_distance(const char *typed, size_t m, const char *word, size_t n) {
    size_t d[LONGEST + 1][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= m; i++) d[i][0] = i;
    for (size_t j = 0; j <= n; j++) d[0][j] = j;
    for (size_t i = 1; i <= m; i++) {
        for (size_t j = 1; j <= n; j++) {
            size_t replace = d[i - 1][j - 1] + (tolower((unsigned char)typed[i - 1]) != word[j - 1]);
            d[i][j] = lesser(replace, lesser(d[i - 1][j], d[i][j - 1]) + 1);
            if (i > 1 && j > 1 && typed[i - 1] == word[j - 2] && typed[i - 2] == word[j - 1])
                d[i][j] = lesser(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[m][n];
}

void cli_suggestion_consider(cli_suggestion *suggestion, const char *word) {
    size_t m = suggestion->length, n = strlen(word);
    if (m > LONGEST || n > LONGEST) return;
    size_t distance = edit_distance(suggestion->typed, m, word, n);
    if (m >= 3 && !strncmp(word, suggestion->typed, m)) distance = lesser(distance, 1);
    if (distance > (m < 4 ? 1 : 2) || (suggestion->best && distance >= suggestion->distance)) return;
    suggestion->best = word;
    suggestion->distance = distance;
}
