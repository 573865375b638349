/* The hot tier as a backend: opening it, its epochs, and the calls that it passes on. */
#include "io/cache/tier.h"

#include "io/cache/forget.h"

#include <stdlib.h>

floe_tier_object floe_tier_find(floe_tier *tier, const char *name) {
    uint64_t epoch = tier->epoch;
    return (floe_tier_object){tier, epoch,
                              tier->shelf.storage ? floe_hot_stem(tier->key, epoch, name) : NULL};
}

void floe_tier_publish(const floe_tier_object *object, floe_piece_writer *writer) {
    floe_tier *tier = object->tier;
    if (tier->epoch == object->epoch) floe_hot_copy_add(object->stem, writer);
    /* The thread that moved the epoch on may have cleaned up before these files were there. */
    if (tier->epoch != object->epoch) floe_tier_drop(object);
}

void floe_tier_keep(const floe_tier_object *object, uint64_t offset, floe_view bytes, bool suffix) {
    if (!object->stem || !bytes.len) return;
    floe_piece_writer writer;
    floe_piece_writer_begin(&writer, &object->tier->shelf, object->stem,
                            (floe_piece){offset, offset + bytes.len, suffix});
    floe_piece_writer_write(&writer, bytes);
    floe_tier_publish(object, &writer);
    floe_piece_writer_release(&writer);
}

void floe_tier_drop(const floe_tier_object *object) {
    if (object->stem) floe_hot_copy_drop(&object->tier->shelf, object->stem);
}

static floe_backend *cold_of(void *self) { return ((floe_tier *)self)->cold; }

/* Copies go first, so that a crash leaves none of an object that is gone. The listing afterwards finds what
 * a reader has added meanwhile. */
static floe_status remove_objects(void *self, const char *const *names, size_t count, floe_error *err) {
    floe_tier *tier = self;
    for (size_t i = 0; i < count; i++) {
        floe_tier_object object = floe_tier_find(tier, names[i]);
        floe_tier_drop(&object);
        free(object.stem);
    }
    floe_status s = floe_backend_remove(tier->cold, names, count, err);
    if (tier->shelf.storage) floe_hot_forget_objects(&tier->shelf, tier->key, tier->epoch, names, count);
    return s;
}

static floe_status stat_object(void *self, const char *name, floe_object *out, floe_error *err) {
    return floe_backend_stat(cold_of(self), name, out, err);
}

static floe_status list(void *self, const floe_list_options *options, floe_object_visitor visit,
                        void *context, floe_error *err) {
    return floe_backend_list(cold_of(self), options, visit, context, err);
}

static floe_status list_remnants(void *self, floe_remnant_kind kind, floe_remnant_visitor visit,
                                 void *context, floe_error *err) {
    return floe_backend_list_remnants(cold_of(self), kind, visit, context, err);
}

static floe_status remove_remnants(void *self, floe_remnant_kind kind, const char *const *names,
                                   const char *const *ids, size_t count, floe_error *err) {
    return floe_backend_remove_remnants(cold_of(self), kind, names, ids, count, err);
}

static floe_status now(void *self, int64_t *now_us, floe_error *err) {
    return floe_backend_now(cold_of(self), now_us, err);
}

static floe_status check_if_absent(void *self, const char *existing, floe_view content, floe_error *err) {
    return floe_backend_check_if_absent(cold_of(self), existing, content, err);
}

static floe_io_stats stats(void *self) { return floe_backend_io_stats(cold_of(self)); }

static uint64_t merge_gap(void *self) { return floe_backend_merge_gap(cold_of(self)); }

static floe_status open_mappable(void *self, const char *name, int *descriptor, floe_error *err) {
    return floe_backend_open_mappable(cold_of(self), name, descriptor, err);
}

static void close_tier(void *self) {
    floe_shelf_release(&((floe_tier *)self)->shelf);
    free(self);
}

static const floe_backend_ops ops = {.size = sizeof ops,
                                     .read_start = floe_tier_read_start,
                                     .read_wait = floe_tier_read_wait,
                                     .read_cancel = floe_tier_read_cancel,
                                     .create = floe_tier_create,
                                     .upload_write = floe_tier_upload_write,
                                     .upload_finish = floe_tier_upload_finish,
                                     .upload_free = floe_tier_upload_free,
                                     .stat = stat_object,
                                     .list = list,
                                     .remove = remove_objects,
                                     .now = now,
                                     .close = close_tier,
                                     .upload_mark_suffix = floe_tier_upload_mark_suffix,
                                     .check_if_absent = check_if_absent,
                                     .stats = stats,
                                     .merge_gap = merge_gap,
                                     .open_mappable = open_mappable,
                                     .upload_expect = floe_tier_upload_expect,
                                     .list_remnants = list_remnants,
                                     .remove_remnants = remove_remnants};

floe_tier *floe_tier_of(floe_backend *backend) { return floe_backend_self(backend, &ops); }

floe_status floe_backend_open_hot_tier(floe_backend *cold, const char *key, uint64_t epoch,
                                       const floe_hot_tier_options *options, floe_backend **out,
                                       floe_error *err) {
    *out = NULL;
    floe_view key_text = floe_view_of(key);
    if (!cold) return floe_fail(err, FLOE_INVALID, "a hot tier needs cold storage");
    if (!floe_hot_key_valid(key_text))
        return floe_fail(err, FLOE_INVALID,
                         "the hot tier's key %s is not 1 to %d letters, digits, '-' and '_'",
                         floe_quote_view(key_text), FLOE_HOT_KEY_MAX);
    floe_tier *tier = calloc(1, sizeof *tier);
    if (!tier) return floe_no_memory(err);
    tier->cold = cold;
    memcpy(tier->key, key_text.data, key_text.len);
    floe_status s = floe_shelf_init(&tier->shelf, options, err);
    if (s) {
        free(tier);
        return s;
    }
    FLOE_TRY(
        floe_backend_new(&ops, tier, floe_backend_location(cold), floe_backend_abilities(cold), out, err));
    floe_hot_tier_advance(*out, epoch);
    return FLOE_OK;
}

void floe_hot_tier_advance(floe_backend *backend, uint64_t epoch) {
    floe_tier *tier = floe_tier_of(backend);
    if (!tier || !tier->shelf.storage) return;
    uint_fast64_t current = tier->epoch;
    do {
        if (epoch <= current) return;
    } while (!atomic_compare_exchange_weak(&tier->epoch, &current, epoch));
    floe_hot_forget_epochs_before(&tier->shelf, tier->key, epoch);
}

void floe_hot_tier_keep_suffix(floe_backend *backend, const char *name, uint64_t offset, floe_view bytes) {
    floe_tier *tier = floe_tier_of(backend);
    if (!tier || !name || !floe_fits(offset, bytes.len, FLOE_UNKNOWN_LENGTH)) return;
    floe_tier_object object = floe_tier_find(tier, name);
    if (!object.stem) return;
    floe_hot_copy copy = floe_hot_copy_load(&tier->shelf, object.stem);
    if (copy.object_size != offset + bytes.len || floe_hot_copy_suffix_length(&copy) < bytes.len)
        floe_tier_keep(&object, offset, bytes, true);
    floe_hot_copy_release(&copy);
    free(object.stem);
}
