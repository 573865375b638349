/* Removes partial uploads, and the old versions of objects that a bucket keeps. */
#include "ops/gc/remnants.h"

#include "io/local/local.h"
#include "table/mark.h"
#include "table/properties.h"

#include <stdlib.h>

/* Starts as {0}. */
typedef struct {
    floe_buf text; /* names and ids in turn, each with a NUL */
    size_t count;
} batch;

static floe_status add(batch *b, const floe_remnant *remnant, floe_error *err) {
    floe_buf_append(&b->text, remnant->name, strlen(remnant->name) + 1);
    floe_buf_append(&b->text, remnant->id, strlen(remnant->id) + 1);
    b->count++;
    return floe_buf_status(&b->text, err);
}

static bool is_kept(const floe_inventory *inventory, const char *name) {
    floe_item named;
    return inventory && floe_item_of_name(name, &named) &&
           floe_inventory_find(inventory, named.kind, named.id)->marks & FLOE_ITEM_KEPT;
}

/* Spares what `inventory` keeps, unless that is NULL, and leaves the number removed in the batch. */
static floe_status remove_batch(floe_store *store, floe_remnant_kind kind, batch *b,
                                const floe_inventory *inventory, floe_error *err) {
    const char **names = calloc(2 * b->count + 1, sizeof *names), *next = floe_buf_string(&b->text);
    if (!names) return floe_no_memory(err);
    const char **ids = names + b->count;
    size_t count = 0;
    for (size_t i = 0; i < b->count; i++) {
        names[count] = next;
        ids[count] = next + strlen(next) + 1;
        next = ids[count] + strlen(ids[count]) + 1;
        count += !is_kept(inventory, names[count]);
    }
    b->count = count;
    floe_status s = floe_backend_remove_remnants(floe_store_cold(store), kind, names, ids, count, err);
    free((void *)names);
    return s;
}

/* ---- Partial uploads ---- */

typedef struct {
    uint64_t cutoff_s, bytes;
    bool all;
    batch due;
} uploads;

static floe_status note_upload(void *context, const floe_remnant *upload, floe_error *err) {
    uploads *u = context;
    floe_item item;
    bool ours = floe_local_is_partial(upload->name) || floe_item_of_name(upload->name, &item) ||
                floe_catalog_owns(upload->name);
    if (!(ours || u->all) || !floe_before_cutoff(upload->modified_us, u->cutoff_s)) return FLOE_OK;
    u->bytes += upload->size;
    return add(&u->due, upload, err);
}

floe_status floe_uploads_abort(floe_store *store, uint64_t cutoff_s, unsigned flags, floe_progress *done,
                               floe_error *err) {
    uploads u = {cutoff_s, .all = flags & FLOE_UPLOADS_ALL};
    floe_status s =
        floe_backend_list_remnants(floe_store_cold(store), FLOE_REMNANT_PARTIAL_UPLOAD, note_upload, &u, err);
    if (!s && !(flags & FLOE_UPLOADS_DRY_RUN))
        s = remove_batch(store, FLOE_REMNANT_PARTIAL_UPLOAD, &u.due, NULL, err);
    if (!s) {
        done->files += u.due.count;
        done->bytes += u.bytes;
    }
    floe_buf_release(&u.due.text);
    return s;
}

/* ---- Old versions ---- */

typedef struct {
    floe_inventory inventory;
    batch versions, markers;
} old_versions;

static floe_status note_version(void *context, const floe_remnant *remnant, floe_error *err) {
    old_versions *o = context;
    floe_item item = {0};
    if (floe_item_of_name(remnant->name, &item))
        FLOE_TRY(floe_inventory_add(&o->inventory, item, err));
    else if (!floe_foreign_item_of_name(remnant->name, &item))
        return FLOE_OK;
    return add(remnant->kind == FLOE_REMNANT_DELETE_MARKER ? &o->markers : &o->versions, remnant, err);
}

floe_status floe_old_versions_remove(floe_store *store, floe_state **head, uint64_t *removed,
                                     floe_error *err) {
    old_versions o = {0};
    floe_status s =
        floe_backend_list_remnants(floe_store_cold(store), FLOE_REMNANT_OLD_VERSION, note_version, &o, err);
    floe_inventory_sort(&o.inventory);
    if (!s && o.inventory.count) s = floe_mark_head(store, &o.inventory, head, NULL, err);
    if (!s) s = remove_batch(store, FLOE_REMNANT_OLD_VERSION, &o.versions, &o.inventory, err);
    if (!s) *removed += o.versions.count;
    if (!s) s = remove_batch(store, FLOE_REMNANT_DELETE_MARKER, &o.markers, &o.inventory, err);
    floe_inventory_release(&o.inventory);
    floe_buf_release(&o.versions.text);
    floe_buf_release(&o.markers.text);
    return s;
}
