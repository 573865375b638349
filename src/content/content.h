/* Reading what packs hold, for the rest of the store. */
#ifndef FLOE_CONTENT_CONTENT_H
#define FLOE_CONTENT_CONTENT_H

#include "io/planner.h"
#include "table/store.h"

/* Reads whole files through the planner and checks them. Each goes to `data[i]` if `data` is not NULL, and
 * to `visit` if that is not NULL. */
floe_status floe_content_read(floe_store *store, const floe_entry *entries, size_t count, void *const *data,
                              floe_range_visitor visit, void *context, floe_error *err);

/* floe_store_read_entries, which holds at most `budget` bytes of its own. 0 is the default. */
floe_status floe_content_fill(floe_store *store, const floe_entry *entries, size_t count, void *const *data,
                              uint64_t budget, floe_error *err);
/* The longest request that still lets many share `budget`, in a transfer of about `total` bytes. */
uint64_t floe_content_request_bytes(const floe_store *store, uint64_t budget, uint64_t total);
bool floe_content_is_intact(const floe_entry *entry, const void *data);
/* Whether the pack's files are read straight from a local disk, which leaves nothing to fetch ahead. */
bool floe_content_is_local(floe_store *store, uint64_t pack);

/* A pack as a source, which is kept in `sources` by its id. */
floe_status floe_content_source(floe_store *store, floe_map *sources, uint64_t pack, floe_source **out,
                                floe_error *err);
void floe_content_sources_close(floe_map *sources);

/* floe_blob_open_entry. Like all calls here, it takes a symbolic link's target as its content. */
floe_status floe_content_open(floe_store *store, const floe_entry *entry, floe_blob **out, floe_error *err);
/* Streams the first `length` bytes of a file, checked as floe_blob_copy does. */
floe_status floe_content_copy(floe_store *store, const floe_entry *entry, uint64_t length, floe_sink sink,
                              floe_error *err);

/* The checksums of all `count` chunks of a file that has them. */
floe_status floe_content_chunks(floe_store *store, const floe_entry *entry, uint64_t *checksums, size_t count,
                                floe_error *err);

/* For the public calls, whose callers would take a link's target for a file's bytes. */
floe_status floe_content_refuse_link(const floe_entry *entry, floe_error *err);
/* FLOE_CORRUPT unless a symbolic link can have `target`. */
floe_status floe_link_check(const floe_entry *entry, floe_view target, floe_error *err);

/* Adds the file's path to a failure to read it. A missing pack is damage, not a missing file. */
floe_status floe_content_failure(floe_status s, const char *path, floe_error *err);

void floe_content_close_packs(floe_store *store);
/* Lets go of the packs whose ids are not in `kept`, while other threads may be reading. */
void floe_content_let_go_of_others(floe_store *store, const floe_map *kept);

#endif
