/* Reads through the hot tier. The hot part is read at the start, so that whatever it lacks, or fails to give,
 * goes to cold storage at once and as one request. */
#include "io/cache/tier.h"

#include <stdlib.h>

/* A read that waits for cold storage. One that the tier has answered has no state. */
typedef struct {
    floe_read cold;
    floe_tier_object object;
} cold_read;

/* Answers a tail or whole read in full, or leaves it as it was. */
static bool answer_from_end(floe_hot_copy *copy, floe_read *read) {
    floe_read hot = *read;
    uint64_t held = floe_hot_copy_suffix_length(copy);
    if (read->kind == FLOE_READ_TAIL && (read->flags & FLOE_READ_SUFFIX) && held)
        hot.length = (size_t)floe_min(hot.length, held);
    if (!copy->object_size || floe_read_resolve(&hot, copy->object_size, read->name, NULL)) return false;
    bool answered = !floe_hot_copy_read(copy, (floe_range){hot.offset, hot.length, hot.data}).length;
    if (answered)
        *read = hot;
    else if (read->kind == FLOE_READ_WHOLE)
        free(hot.data);
    return answered;
}

/* Answers a range read, or narrows `cold` to what is missing. */
static bool answer_range(floe_hot_copy *copy, floe_read *cold) {
    floe_range missing = floe_hot_copy_read(copy, (floe_range){cold->offset, cold->length, cold->data});
    cold->offset = missing.offset;
    cold->length = missing.length;
    cold->data = missing.data;
    return !missing.length;
}

static bool answer(const floe_tier_object *object, floe_read *read, floe_read *cold) {
    if (read->flags & FLOE_READ_COLD) floe_tier_drop(object);
    /* Only cold storage knows an object's tag. */
    if (!object->stem || (read->flags & FLOE_READ_COLD) || read->tag) return false;
    floe_hot_copy copy = floe_hot_copy_load(&object->tier->shelf, object->stem);
    bool answered = read->kind == FLOE_READ_RANGE ? answer_range(&copy, cold) : answer_from_end(&copy, read);
    floe_hot_copy_release(&copy);
    return answered;
}

static void free_cold_read(cold_read *pending) {
    free(pending->object.stem);
    free(pending);
}

floe_status floe_tier_read_start(void *self, floe_read *read, floe_error *err) {
    floe_tier *tier = self;
    read->state = NULL;
    cold_read *pending = malloc(sizeof *pending);
    if (!pending) return floe_no_memory(err);
    *pending = (cold_read){*read, read->version ? (floe_tier_object){0} : floe_tier_find(tier, read->name)};
    if (read->flags & FLOE_READ_METADATA) pending->cold.needed = NULL; /* all of it may be kept */
    bool answered = answer(&pending->object, read, &pending->cold);
    floe_status s = answered ? FLOE_OK : floe_backend_read_start(tier->cold, &pending->cold, err);
    if (answered || s)
        free_cold_read(pending);
    else
        read->state = pending;
    return s;
}

floe_status floe_tier_read_wait(void *self, floe_read *read, floe_error *err) {
    cold_read *pending = read->state;
    if (!pending) return FLOE_OK;
    floe_read *cold = &pending->cold;
    bool from_end = read->kind != FLOE_READ_RANGE;
    floe_status s = floe_backend_read_wait(((floe_tier *)self)->cold, cold, err);
    if (!s && from_end) *read = *cold;
    if (!s && (read->flags & (FLOE_READ_METADATA | FLOE_READ_COLD | FLOE_READ_SUFFIX)) == FLOE_READ_METADATA)
        floe_tier_keep(&pending->object, cold->offset, floe_view_at(cold->data, cold->length), from_end);
    free_cold_read(pending);
    return s;
}

void floe_tier_read_cancel(void *self, floe_read *read) {
    cold_read *pending = read->state;
    if (pending) {
        floe_backend_read_cancel(((floe_tier *)self)->cold, &pending->cold);
        free_cold_read(pending);
    } else if (read->kind == FLOE_READ_WHOLE) {
        free(read->data);
        read->data = NULL;
    }
}
