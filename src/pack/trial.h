/* Guesses whether bytes are worth compressing, at next to no cost for those that are not. */
#ifndef FLOE_PACK_TRIAL_H
#define FLOE_PACK_TRIAL_H

#include "util/bytes.h"

struct ZSTD_CCtx_s;

/* Looks at 256 bytes at most, and searches a sixteenth of the rest for one repeat. */
bool floe_trial_may_shrink(floe_view bytes);
/* Also compresses up to eight samples, if that first look is promising. */
bool floe_trial_may_halve(struct ZSTD_CCtx_s *zstd, floe_view bytes);

#endif
