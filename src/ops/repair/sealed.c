/* Finds a flipped bit by trying each, and hides it from readers behind a source. */
#include "ops/repair/sealed.h"

#include "pack/seal.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>

floe_sealed_object floe_sealed_object_of(const floe_evidence *e, floe_item_kind kind, uint64_t id) {
    const floe_item *item = floe_inventory_find(&e->objects, kind, id);
    floe_sealed_object object = {.stored_size = item ? item->size : 0,
                                 .stored_us = item ? item->modified_us : 0};
    floe_pack_name(id, kind == FLOE_ITEM_LISTING, object.name);
    return object;
}

/* ---- The source ---- */

typedef struct {
    floe_source *stored;
    uint64_t at;
    uint8_t bit;
} patch;

static floe_status read_patched(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    const patch *p = self;
    FLOE_TRY(floe_source_read_ranges(p->stored, ranges, count, NULL, err));
    for (const floe_range *range = ranges; range && range < ranges + count; range++)
        if (p->at >= range->offset && p->at - range->offset < range->length)
            ((uint8_t *)range->data)[p->at - range->offset] ^= p->bit;
    return FLOE_OK;
}

static void close_patched(void *self) {
    floe_source_close(((patch *)self)->stored);
    free(self);
}

static uint64_t length_of(const floe_sealed_object *object) {
    return object->size ? floe_min(object->size, object->stored_size) : object->stored_size;
}

floe_status floe_sealed_open(const floe_evidence *e, const floe_sealed_object *object, floe_source **out,
                             floe_error *err) {
    FLOE_TRY(floe_backend_open_source(e->backend, object->name, length_of(object), 0, out, err));
    if (!object->flipped) return FLOE_OK;
    patch made = {*out, object->flipped_at, object->flipped}, *p = malloc(sizeof *p);
    *out = NULL;
    if (!p) {
        floe_source_close(made.stored);
        return floe_no_memory(err);
    }
    *p = made;
    floe_source_ops ops = {sizeof ops, read_patched, .close = close_patched};
    return floe_source_open(&ops, p, floe_source_name(p->stored), length_of(object), out, err);
}

floe_status floe_sealed_use(const floe_evidence *e, const floe_sealed_object *object, floe_sealed_reader read,
                            void *context, floe_error *err) {
    floe_source *source;
    floe_error failure;
    FLOE_TRY(floe_check_interrupt(e->env, err));
    FLOE_TRY(floe_sealed_open(e, object, &source, err));
    floe_status s = read(context, source, &failure);
    if (floe_is_unreadable(s) && s != FLOE_NOT_FOUND) s = read(context, source, &failure);
    floe_source_close(source);
    if (s == FLOE_UNSUPPORTED) failure.status = FLOE_CORRUPT;
    return s ? floe_error_copy(err, &failure) : FLOE_OK;
}

/* ---- Finding the bit ---- */

typedef struct {
    uint64_t offset, checksum;
} search;

static bool matches_seal(floe_buf *tail, size_t flipped, void *context) {
    uint64_t offset = ((search *)context)->offset;
    size_t length;
    if (floe_pack_seal_read(floe_cursor_at(floe_buf_view(tail), "", offset), &length, NULL) ||
        length > tail->len || flipped < tail->len - length)
        return false;
    floe_buf suffix = {.data = tail->data + tail->len - length, .len = length};
    return !floe_pack_seal_check(&suffix, "", offset + tail->len - length, NULL);
}

static bool matches_checksum(floe_buf *bytes, size_t flipped, void *context) {
    (void)flipped;
    return floe_hash(floe_buf_view(bytes)) == ((search *)context)->checksum;
}

static floe_status find_bit(const floe_evidence *e, floe_sealed_object *object, search s, uint64_t length,
                            floe_flip_check check, floe_error *err) {
    floe_buf bytes = {0};
    floe_flip flip = {0};
    floe_read read = {object->name, .offset = s.offset, .length = (size_t)length};
    if (!(read.data = floe_buf_extend(&bytes, read.length))) return floe_no_memory(err);
    floe_status status = floe_backend_read(e->backend, &read, err);
    if (!status) status = floe_flip_back(&bytes, check, &s, e->env, &flip, err);
    object->flipped = flip.bit;
    object->flipped_at = s.offset + flip.at;
    floe_buf_release(&bytes);
    return floe_is_damage(status) ? FLOE_OK : status;
}

floe_status floe_sealed_mend_range(const floe_evidence *e, floe_sealed_object *object, uint64_t offset,
                                   uint64_t length, uint64_t checksum, floe_error *err) {
    if (object->flipped || length > FLOE_MENDABLE_BYTES) return FLOE_OK;
    return find_bit(e, object, (search){offset, checksum}, length, matches_checksum, err);
}

floe_status floe_sealed_examine(const floe_evidence *e, floe_sealed_object *object, floe_sealed_reader read,
                                void *context, bool *readable, floe_error *damage, floe_error *err) {
    floe_error failure;
    floe_status s = FLOE_OK;
    if (!object->stored_size) { /* it may be newer than the inventory */
        floe_object found = {0};
        s = floe_backend_stat(e->backend, object->name, &found, &failure);
        object->stored_size = found.size;
        object->stored_us = found.modified_us;
    }
    if (!s) s = floe_sealed_use(e, object, read, context, &failure);
    if ((*readable = !s) && object->size && object->stored_size > object->size)
        floe_error_set(damage, FLOE_CORRUPT, "it has %" PRIu64 " bytes after its end",
                       object->stored_size - object->size);
    if (!floe_is_damage(s)) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    *damage = failure;
    uint64_t end = length_of(object), length = floe_min(end, FLOE_MENDABLE_BYTES);
    if (s == FLOE_NOT_FOUND || !length || object->flipped) return FLOE_OK;
    FLOE_TRY(find_bit(e, object, (search){.offset = end - length}, length, matches_seal, err));
    if (!object->flipped) return FLOE_OK;
    *readable = !(s = floe_sealed_use(e, object, read, context, err));
    return floe_is_damage(s) ? FLOE_OK : s;
}
