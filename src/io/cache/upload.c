/* Writes through the hot tier: the suffix goes to both tiers, and shows in the hot one only once the cold one
 * has the object for certain. */
#include "io/backend.h"
#include "io/cache/tier.h"

#include <stdlib.h>

typedef struct {
    floe_upload *cold;
    floe_tier_object object;
    floe_piece_writer suffix;
    unsigned flags;
} tier_upload;

void floe_tier_upload_free(void *upload) {
    tier_upload *u = upload;
    floe_piece_writer_release(&u->suffix);
    floe_upload_free(u->cold);
    free(u->object.stem);
    free(u);
}

floe_status floe_tier_create(void *self, const char *name, unsigned flags, void **upload, floe_error *err) {
    floe_tier *tier = self;
    tier_upload *u = malloc(sizeof *u);
    if (!u) return floe_no_memory(err);
    *u = (tier_upload){.object = floe_tier_find(tier, name), .flags = flags};
    floe_status s = floe_backend_create(tier->cold, name, flags, &u->cold, err);
    if (s)
        floe_tier_upload_free(u);
    else
        *upload = u;
    return s;
}

floe_status floe_tier_upload_write(void *upload, floe_view bytes, floe_error *err) {
    tier_upload *u = upload;
    FLOE_TRY(floe_upload_write(u->cold, bytes, err));
    floe_piece_writer_write(&u->suffix, bytes);
    return FLOE_OK;
}

void floe_tier_upload_expect(void *upload, uint64_t length) {
    floe_upload_expect(((tier_upload *)upload)->cold, length);
}

void floe_tier_upload_mark_suffix(void *upload) {
    tier_upload *u = upload;
    uint64_t start = floe_upload_length(u->cold);
    floe_upload_mark_suffix(u->cold);
    if (u->object.stem)
        floe_piece_writer_begin(&u->suffix, &u->object.tier->shelf, u->object.stem,
                                (floe_piece){start, start, true});
}

floe_status floe_tier_upload_finish(void *upload, floe_error *err) {
    tier_upload *u = upload;
    /* The copy of an object that is being replaced goes before, in case of a crash, and again after, in case
     * a reader has brought it back. */
    if (!(u->flags & FLOE_IF_ABSENT)) floe_tier_drop(&u->object);
    floe_status s = floe_upload_finish(u->cold, err);
    if (s != FLOE_EXISTS) floe_tier_drop(&u->object);
    if (!s) floe_tier_publish(&u->object, &u->suffix);
    return s;
}
