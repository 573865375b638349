/* Reads many whole files through the planner. */
#ifndef FLOE_CONTENT_BATCH_H
#define FLOE_CONTENT_BATCH_H

#include "content/content.h"

/* floe_content_fill, for the files that open packs do not give. */
floe_status floe_content_fill_planned(floe_content *content, const floe_entry *entries, size_t count,
                                      void *const *data, uint64_t budget, floe_error *err);

#endif
