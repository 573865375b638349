/* The parts of the hot tier's backend. */
#ifndef FLOE_IO_CACHE_TIER_H
#define FLOE_IO_CACHE_TIER_H

#include "io/cache/copy.h"

typedef struct {
    floe_backend *cold;
    floe_shelf shelf;
    atomic_uint_fast64_t epoch;
    char key[FLOE_HOT_KEY_MAX + 1];
} floe_tier;

/* An object, in the epoch in which work on it began. */
typedef struct {
    floe_tier *tier;
    uint64_t epoch;
    char *stem; /* from malloc. NULL if the tier can hold nothing of it */
} floe_tier_object;

/* NULL if the backend is not a hot tier. */
floe_tier *floe_tier_of(floe_backend *backend);

floe_tier_object floe_tier_find(floe_tier *tier, const char *name);
/* Adds a piece to the object's copy, unless the epoch has moved on. */
void floe_tier_publish(const floe_tier_object *object, floe_piece_writer *writer);
/* Writes and publishes a piece. */
void floe_tier_keep(const floe_tier_object *object, uint64_t offset, floe_view bytes, bool suffix);
void floe_tier_drop(const floe_tier_object *object);

floe_status floe_tier_read_start(void *self, floe_read *read, floe_error *err);
floe_status floe_tier_read_wait(void *self, floe_read *read, floe_error *err);
void floe_tier_read_cancel(void *self, floe_read *read);

floe_status floe_tier_create(void *self, const char *name, unsigned flags, void **upload, floe_error *err);
floe_status floe_tier_upload_write(void *upload, floe_view bytes, floe_error *err);
void floe_tier_upload_expect(void *upload, uint64_t length);
void floe_tier_upload_mark_suffix(void *upload);
floe_status floe_tier_upload_finish(void *upload, floe_error *err);
void floe_tier_upload_free(void *upload);

#endif
