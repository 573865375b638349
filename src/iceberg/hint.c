/* Reads the hint, and holds it against the version on which a commit is built. */
#include "iceberg/hint.h"

#include "util/text.h"

#include <stdlib.h>

uint64_t floe_hint_parse(floe_view text) {
    uint64_t number;
    while (text.len && strchr(" \r\n", text.data[text.len - 1])) text.len--;
    return floe_parse_decimal(text, &number) && number <= FLOE_VERSION_MAX ? number : 0;
}

void floe_hint_start(floe_hint *hint, floe_backend *backend) {
    *hint = (floe_hint){backend, .read = {FLOE_HINT_NAME, FLOE_READ_WHOLE, .length = FLOE_HINT_MAX}};
    hint->under_way = !floe_backend_read_start(backend, &hint->read, NULL);
}

void floe_hint_cancel(floe_hint *hint) {
    if (hint->under_way) floe_backend_read_cancel(hint->backend, &hint->read);
    hint->under_way = false;
}

floe_status floe_hint_check(floe_hint *hint, uint64_t base, floe_error *err) {
    if (hint->under_way && !floe_backend_read_wait(hint->backend, &hint->read, NULL)) {
        hint->number = floe_hint_parse(floe_view_at(hint->read.data, hint->read.length));
        free(hint->read.data);
    }
    hint->under_way = false;
    if (hint->number <= base) return FLOE_OK;

    uint64_t newest = base;
    FLOE_TRY(floe_versions_advance(hint->backend, &newest, err));
    if (newest > base)
        return floe_fail(err, FLOE_CONFLICT, "another writer has committed to %s",
                         floe_quote(floe_backend_location(hint->backend)));
    /* The hint may also be wrong. A search that starts from it finds out. */
    floe_metadata *head;
    FLOE_TRY(floe_versions_load_head(hint->backend, NULL, 0, &head, err));
    newest = head->number;
    floe_metadata_release(head);
    return floe_versions_check_no_gap(hint->backend, base, newest, err);
}
