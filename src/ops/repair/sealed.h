/* A pack or a listing as the storage has it, read past two kinds of damage that lose nothing: one flipped bit
 * that a checksum has revealed, and bytes after its end. */
#ifndef FLOE_OPS_REPAIR_SEALED_H
#define FLOE_OPS_REPAIR_SEALED_H

#include "ops/repair/evidence.h"
#include "pack/pack.h"

typedef struct {
    char name[FLOE_PACK_NAME_SIZE];
    uint64_t size;        /* as a manifest or its own seal says, or 0 */
    uint64_t stored_size; /* 0 if it is missing */
    int64_t stored_us;
    uint64_t flipped_at;
    uint8_t flipped; /* the bit of that byte, or 0 */
} floe_sealed_object;

/* What the inventory says of it. */
floe_sealed_object floe_sealed_object_of(const floe_evidence *evidence, floe_item_kind kind, uint64_t id);

/* A source of its bytes as they were written, as far as that is known. */
floe_status floe_sealed_open(const floe_evidence *evidence, const floe_sealed_object *object,
                             floe_source **out, floe_error *err);

/* Whether this status of a reader means that the bytes are wrong. Damage can make a file look like another
 * program's. */
static inline bool floe_is_unreadable(floe_status s) { return floe_is_damage(s) || s == FLOE_UNSUPPORTED; }

typedef floe_status (*floe_sealed_reader)(void *context, floe_source *source, floe_error *err);

/* Calls `read`, and once more if that meets damage, which may have happened on the way. All damage is
 * FLOE_CORRUPT or FLOE_NOT_FOUND. */
floe_status floe_sealed_use(const floe_evidence *evidence, const floe_sealed_object *object,
                            floe_sealed_reader read, void *context, floe_error *err);

/* The first look at an object, on any thread: has `read` take its suffix, and undoes a flipped bit if that
 * helps. `damage` says what is wrong with the object, if anything, and `*readable` whether `read` succeeded.
 */
floe_status floe_sealed_examine(const floe_evidence *evidence, floe_sealed_object *object,
                                floe_sealed_reader read, void *context, bool *readable, floe_error *damage,
                                floe_error *err);

/* Looks for the one bit that keeps a range from having the XXH3 `checksum`, and notes it in `object`. */
floe_status floe_sealed_mend_range(const floe_evidence *evidence, floe_sealed_object *object, uint64_t offset,
                                   uint64_t length, uint64_t checksum, floe_error *err);

#endif
