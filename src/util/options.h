/* Refusing options that cannot be honoured. One that was passed over could turn a dry run into a real one. */
#ifndef FLOE_UTIL_OPTIONS_H
#define FLOE_UTIL_OPTIONS_H

#include "util/error.h"

/* FLOE_INVALID if `flags` has a bit that `known` lacks. */
floe_status floe_flags_check(uint64_t flags, uint64_t known, floe_error *err);

/* floe_sized_copy, for a struct with `flags`. FLOE_INVALID if the caller's has no size, or sets a field or a
 * flag of a later release. `*to` is filled in either way. */
#define floe_options_take(to, from, known_flags, err)                                                        \
    floe_options_take_bytes(to, sizeof *(to), from, offsetof(__typeof__(*(to)), flags), known_flags, err)
floe_status floe_options_take_bytes(void *to, size_t size, const void *from, size_t flags_at,
                                    uint64_t known_flags, floe_error *err);

#endif
