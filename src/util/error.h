/* Reporting failures. */
#ifndef FLOE_UTIL_ERROR_H
#define FLOE_UTIL_ERROR_H

#include <floeberg/base.h>

#include <inttypes.h>

/* For functions that hold nothing. The others have one cleanup path. */
#define FLOE_TRY(call)                                                                                       \
    do {                                                                                                     \
        floe_status s_ = (call);                                                                             \
        if (s_) return s_;                                                                                   \
    } while (0)

/* floe_error_set, written so that compilers and analysers see which status comes back. Control characters
 * and invalid UTF-8 in the result are escaped. `status` is evaluated twice. */
#define floe_fail(err, status, ...) (floe_error_set(err, status, __VA_ARGS__), (floe_status)(status))
#define floe_no_memory(err) floe_fail(err, FLOE_NO_MEMORY, "out of memory")

/* Appends ": " and the text of the errno value `number`, and picks the status that fits it. */
floe_status floe_error_set_errno(floe_error *err, int number, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline floe_status floe_never_ok(floe_status s) { return s ? s : FLOE_IO; }
#define floe_fail_errno(err, number, ...) floe_never_ok(floe_error_set_errno(err, number, __VA_ARGS__))

/* Puts the formatted text and ": " before the message in `err`, and gives it `status`. */
void floe_error_prefix(floe_error *err, floe_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define floe_wrap(err, status, ...) (floe_error_prefix(err, status, __VA_ARGS__), (floe_status)(status))

/* Whether a failed read of an object that should be there means that it is damaged or lost. */
static inline bool floe_is_damage(floe_status s) { return s == FLOE_CORRUPT || s == FLOE_NOT_FOUND; }

/* Hands an error that was kept, as by another thread, to the caller. */
static inline floe_status floe_error_copy(floe_error *err, const floe_error *kept) {
    if (err && kept->status) *err = *kept;
    return kept->status;
}

/* A name for a message: in quotes, escaped, and shortened in the middle so that several fit.
 * The text lives until the end of the enclosing block. */
enum { FLOE_QUOTE_SIZE = 400 };
const char *floe_quote_into(char out[FLOE_QUOTE_SIZE], floe_view name);
const char *floe_quote_string_into(char out[FLOE_QUOTE_SIZE], const char *name);
#define floe_quote(name) floe_quote_string_into((char[FLOE_QUOTE_SIZE]){0}, name)
#define floe_quote_view(name) floe_quote_into((char[FLOE_QUOTE_SIZE]){0}, name)
/* The same for `start` and `rest` as one name. */
const char *floe_quote_joined_into(char out[FLOE_QUOTE_SIZE], const char *start, floe_view rest);
#define floe_quote_joined(start, rest) floe_quote_joined_into((char[FLOE_QUOTE_SIZE]){0}, start, rest)

#endif
