/* Fuzzes the fragment parser: the input is a fragment, and also the body of one with a right checksum. */
#include "ops/fragments/fragment.h"
#include "util/hash.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void must(bool holds) {
    if (!holds) abort();
}

/* `again` gets the fragment encoded, if it is one. */
static bool decodes(floe_view bytes, floe_buf *again) {
    floe_error error;
    floe_index_io io = {0};
    floe_fragment fragment;
    floe_status s = floe_fragment_decode(bytes, "input", &io, &fragment, &error);
    must(!s || s == FLOE_UNSUPPORTED || (s == FLOE_CORRUPT && strstr(error.message, "at byte")));
    if (!s) must(!fragment.listing_count == !fragment.run.count);
    if (!s) must(!floe_fragment_encode(&fragment, again, NULL));
    floe_fragment_release(&fragment);
    return !s;
}

static void try(floe_view bytes) {
    floe_buf first = {0}, second = {0};
    if (decodes(bytes, &first))
        must(decodes(floe_buf_view(&first), &second) &&
             floe_view_equal(floe_buf_view(&first), floe_buf_view(&second)));
    floe_buf_release(&first);
    floe_buf_release(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    floe_buf sealed = {0};
    floe_buf_text(&sealed, "FLFR\3");
    floe_buf_append(&sealed, data, size);
    floe_buf_le(&sealed, floe_hash(floe_buf_view(&sealed)), 8);
    try(floe_view_at(data, size));
    try(floe_buf_view(&sealed));
    floe_buf_release(&sealed);
    return 0;
}
