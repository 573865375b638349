/* The inside of a decoded suffix, for the check of a whole pack. */
#ifndef FLOE_PACK_SUFFIX_PRIVATE_H
#define FLOE_PACK_SUFFIX_PRIVATE_H

#include "os/mapping.h"
#include "pack/format1.h"
#include "pack/layout.h"
#include "pack/suffix.h"

struct floe_pack_suffix {
    floe_pack_facts facts;
    floe_pack1_suffix *format_1; /* if not NULL, the rest is empty */
    floe_pack_layout layout;
    floe_mapping *spilled; /* holds the layout's items, if not NULL */
};

#endif
