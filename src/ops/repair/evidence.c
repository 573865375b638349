/* Lists a store that may not open, and keeps the record of its damage. */
#include "ops/repair/evidence.h"

#include "iceberg/hint.h"
#include "io/backend.h"
#include "ops/purge/unfinished.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    floe_evidence *evidence;
    floe_version_census census;
} listing;

static floe_status note_object(void *context, const floe_object *object, floe_error *err) {
    listing *l = context;
    floe_evidence *e = l->evidence;
    floe_item item = {.size = object->size, .modified_us = object->modified_us};
    uint64_t number;
    FLOE_TRY(floe_check_interrupt(e->world, err));
    floe_version_census_add(&l->census, object->name);
    if (floe_view_starts(floe_view_of(object->name), floe_view_of(FLOE_UNFINISHED_PURGE_PREFIX)))
        snprintf(e->unfinished_purge, sizeof e->unfinished_purge, "%s", object->name);
    if (floe_item_of_name(object->name, &item)) return floe_inventory_add(&e->objects, item, err);
    if (floe_foreign_item_of_name(object->name, &item))
        floe_buf_append(&e->objects.foreign, object->name, strlen(object->name) + 1);
    if (!floe_version_number(object->name, &number)) return floe_buf_status(&e->objects.foreign, err);
    if (!floe_array_reserve(e->metadata_files, e->metadata_cap, e->metadata_count + 1))
        return floe_no_memory(err);
    e->metadata_files[e->metadata_count++] = (floe_metadata_file){number, object->size, object->modified_us};
    return FLOE_OK;
}

static floe_status list_folder(listing *l, const char *folder, floe_error *err) {
    floe_list_options options = {.size = sizeof options, .prefix = folder};
    return floe_backend_list(l->evidence->backend, &options, note_object, l, err);
}

static int by_number(const void *a, const void *b) {
    return floe_order(((const floe_metadata_file *)a)->number, ((const floe_metadata_file *)b)->number);
}

floe_status floe_evidence_list(floe_evidence *e, floe_error *err) {
    listing l = {.evidence = e};
    floe_evidence_release_listing(e);
    FLOE_TRY(list_folder(&l, "data/", err));
    FLOE_TRY(list_folder(&l, "_index/", err));
    /* In this order, no writer can put the hint beyond the listing. */
    FLOE_TRY(floe_hint_read(e->backend, &e->hint, err));
    FLOE_TRY(list_folder(&l, "metadata/", err));
    floe_inventory_sort(&e->objects);
    if (e->metadata_count) qsort(e->metadata_files, e->metadata_count, sizeof *e->metadata_files, by_number);
    return floe_version_census_check(&l.census, e->backend, err);
}

void floe_evidence_release_listing(floe_evidence *e) {
    floe_inventory_release(&e->objects);
    free(e->metadata_files);
    e->metadata_files = NULL;
    *e->unfinished_purge = 0;
    e->metadata_count = e->metadata_cap = 0;
}

floe_status floe_evidence_note(floe_evidence *e, const char *name, const floe_error *failure,
                               floe_error *err) {
    if (!floe_is_damage(failure->status)) return floe_error_copy(err, failure);
    floe_findings_add(&e->damage, FLOE_FINDING_DAMAGED, floe_view_of(name), "%s",
                      failure->status == FLOE_NOT_FOUND ? "it is missing" : failure->message);
    return FLOE_OK;
}

floe_status floe_evidence_report(floe_evidence *e, floe_error *err) {
    if (e->callbacks->progress) e->callbacks->progress(e->callbacks->context, &e->done);
    return floe_check_interrupt(e->world, err);
}

floe_status floe_flip_back(floe_buf *bytes, bool (*check)(floe_buf *bytes, size_t flipped, void *context),
                           void *context, const floe_world *world, bool *found, floe_error *err) {
    size_t first = bytes->len - (size_t)floe_min(bytes->len, FLOE_MENDABLE_BYTES);
    *found = false;
    for (size_t at = bytes->len; at-- > first;) {
        if (at % 1024 == 0) FLOE_TRY(floe_check_interrupt(world, err));
        for (unsigned bit = 1; bit <= 0x80; bit <<= 1) {
            bytes->data[at] ^= (uint8_t)bit;
            if ((*found = check(bytes, at, context))) return FLOE_OK;
            bytes->data[at] ^= (uint8_t)bit;
        }
    }
    return FLOE_OK;
}
