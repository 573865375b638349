/* Compares manifest entries with the footer of their Puffin file. */
#ifndef FLOE_FORMAT_DV_FOOTER_CHECK_H
#define FLOE_FORMAT_DV_FOOTER_CHECK_H

#include <floeberg/dv.h>

/* Reads the footer of `source`. FLOE_CORRUPT unless it lists each vector as its entry does. */
floe_status floe_dv_check_footer(floe_source *source, const floe_dv_entry *const *entries, size_t count,
                                 floe_error *err);

#endif
