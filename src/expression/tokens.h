/* Cuts the text of a filter into tokens. */
#ifndef FLOE_EXPRESSION_TOKENS_H
#define FLOE_EXPRESSION_TOKENS_H

#include "expression/scalar.h"

typedef enum {
    FLOE_TOKEN_END,
    FLOE_TOKEN_WORD, /* a keyword or a name */
    FLOE_TOKEN_QUOTED_NAME,
    FLOE_TOKEN_STRING,
    FLOE_TOKEN_NUMBER,
    FLOE_TOKEN_PARAMETER, /* its text is its name, or empty for ? */
    FLOE_TOKEN_COMPARISON,
    FLOE_TOKEN_MARK /* a bracket or a comma */
} floe_token_kind;

typedef struct {
    floe_token_kind kind;
    size_t start;
    floe_view text;  /* without its quotes */
    unsigned orders; /* of a comparison */
} floe_token;

typedef struct {
    floe_view source;
    uint8_t *copy; /* of the source. The texts of tokens lie there */
    size_t at;
    floe_token token; /* the one at hand */
} floe_tokens;

floe_status floe_tokens_next(floe_tokens *t, floe_error *err);

/* FLOE_INVALID, for a mistake at that byte of the source. */
void floe_tokens_blame(const floe_tokens *t, size_t at, floe_error *err);
#define floe_tokens_fail(t, at, err, ...)                                                                    \
    (floe_error_set(err, FLOE_INVALID, __VA_ARGS__), floe_tokens_blame(t, at, err), FLOE_INVALID)

#endif
