/* Reads and writes the hint. */
#include "iceberg/hint.h"

#include "util/text.h"

enum { MOST_WRITES = 16 };

uint64_t floe_hint_parse(floe_view text) {
    uint64_t number;
    while (text.len && strchr(" \r\n", text.data[text.len - 1])) text.len--;
    return floe_parse_decimal(text, &number) && number <= FLOE_VERSION_MAX ? number : 0;
}

/* The probe must follow the write, since a slow write may land on top of a later commit's hint. */
floe_status floe_hint_write(floe_backend *backend, uint64_t newest, floe_error *err) {
    uint64_t written = 0;
    for (int i = 0; i < MOST_WRITES && written != newest; i++) {
        written = newest;
        FLOE_TRY(
            floe_backend_put(backend, FLOE_HINT_NAME, 0, floe_view_of(floe_decimal((int64_t)written)), err));
        floe_versions_advance(backend, &newest, NULL);
    }
    return FLOE_OK;
}
