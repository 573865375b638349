/* Streams a long file that is one compressed page, and holds only the stored bytes. */
#ifndef FLOE_CONTENT_LONG_PAGE_H
#define FLOE_CONTENT_LONG_PAGE_H

#include "io/blob/layout.h"

#include <floeberg/store.h>

/* The sink gets the wanted part of the file, once all of it has matched its checksum. */
floe_status floe_long_page_copy(floe_backend *backend, const floe_entry *entry, floe_extent wanted,
                                floe_sink sink, floe_error *err);

#endif
