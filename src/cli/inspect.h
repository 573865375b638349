/* The describers of `floeberg inspect`, one for each format. Each prints a line for every item. */
#ifndef CLI_INSPECT_H
#define CLI_INSPECT_H

#include <floeberg/dv.h>

floe_status cli_inspect_puffin(floe_source *source, bool json, floe_error *err);
/* A deletion vector's blob, or a 64-bit Roaring bitmap, as a file of its own. */
floe_status cli_inspect_bitmap(floe_source *source, floe_bitmap_format format, bool json, floe_error *err);
floe_status cli_inspect_reftable(floe_source *source, bool json, floe_error *err);
floe_status cli_inspect_pack(floe_source *source, bool json, floe_error *err);

#endif
