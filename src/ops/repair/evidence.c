/* Lists a store that may not open, and keeps the record of its damage. */
#include "ops/repair/evidence.h"

#include "iceberg/catalog/objects.h"
#include "iceberg/location.h"
#include "io/backend.h"
#include "ops/purge/unfinished.h"

#include <stdio.h>

static floe_status note_object(void *context, const floe_object *object, floe_error *err) {
    floe_evidence *e = context;
    FLOE_TRY(floe_check_interrupt(e->env, err));
    if (floe_view_starts(floe_view_of(object->name), floe_view_of(FLOE_UNFINISHED_PURGE_PREFIX)))
        snprintf(e->unfinished_purge, sizeof e->unfinished_purge, "%s", object->name);
    return floe_inventory_note(&e->objects, object, err);
}

static floe_status list_folder(floe_evidence *e, const char *folder, floe_error *err) {
    floe_list_options options = {.size = sizeof options, .prefix = folder};
    return floe_backend_list(e->backend, &options, note_object, e, err);
}

floe_status floe_evidence_list(floe_evidence *e, floe_error *err) {
    floe_inventory_release(&e->objects);
    e->objects.metadata.with_stubs = true;
    *e->unfinished_purge = 0;
    FLOE_TRY(list_folder(e, "data/", err));
    FLOE_TRY(list_folder(e, "packs/", err));
    FLOE_TRY(list_folder(e, "_index/", err));
    /* In this order, no writer can put the hint beyond the inventory. */
    FLOE_TRY(floe_hint_read(e->backend, &e->hint, err));
    FLOE_TRY(list_folder(e, "metadata/", err));
    floe_inventory_sort(&e->objects);
    return floe_metadata_files_check(&e->objects.metadata, e->backend, err);
}

floe_status floe_evidence_note(floe_evidence *e, const char *name, const floe_error *failure,
                               floe_error *err) {
    if (!floe_is_damage(failure->status)) return floe_error_copy(err, failure);
    floe_findings_add(&e->damage, FLOE_FINDING_DAMAGED, floe_view_of(name), "%s",
                      failure->status == FLOE_NOT_FOUND ? "it is missing" : failure->message);
    return FLOE_OK;
}

floe_status floe_evidence_note_path(floe_evidence *e, const floe_metadata *metadata, const char *path,
                                    const floe_error *failure, floe_error *err) {
    const char *name = path;
    floe_location_name(metadata->location, path, &name, NULL);
    return floe_evidence_note(e, name, failure, err);
}

floe_status floe_evidence_report(floe_evidence *e, floe_error *err) {
    if (e->callbacks->progress) e->callbacks->progress(e->callbacks->context, &e->done);
    return floe_check_interrupt(e->env, err);
}

floe_status floe_flip_back(floe_buf *bytes, floe_flip_check check, void *context, const floe_env *env,
                           floe_flip *out, floe_error *err) {
    size_t first = bytes->len - (size_t)floe_min(bytes->len, FLOE_MENDABLE_BYTES);
    *out = (floe_flip){0};
    for (size_t at = bytes->len; at-- > first;) {
        if (at % 1024 == 0) FLOE_TRY(floe_check_interrupt(env, err));
        for (unsigned bit = 1; bit <= 0x80; bit <<= 1) {
            bytes->data[at] ^= (uint8_t)bit;
            if (check(bytes, at, context)) {
                *out = (floe_flip){at, (uint8_t)bit};
                return FLOE_OK;
            }
            bytes->data[at] ^= (uint8_t)bit;
        }
    }
    return FLOE_OK;
}
