/* The mark by which a purge that was cut short is told from one that matches nothing. */
#ifndef FLOE_OPS_PURGE_UNFINISHED_H
#define FLOE_OPS_PURGE_UNFINISHED_H

#include "ops/purge/selection.h"

/* While an object's name starts so, the objects that no version reaches may hold erased files. */
#define FLOE_UNFINISHED_PURGE_PREFIX "metadata/unfinished-purge-"

floe_status floe_unfinished_mark(floe_backend *backend, const floe_selection *selection, floe_error *err);
/* Whether a purge of the same paths and conditions has left its mark, or an old version of that. */
floe_status floe_unfinished_find(floe_backend *backend, const floe_selection *selection, bool *out,
                                 floe_error *err);
/* `versioned` says that the storage keeps old versions, which then go too. */
floe_status floe_unfinished_clear(floe_backend *backend, const floe_selection *selection, bool versioned,
                                  floe_error *err);

#endif
