/* The range planner: turns the ranges that a caller wants into few requests, and reads them. */
#ifndef FLOE_IO_PLANNER_H
#define FLOE_IO_PLANNER_H

#include "util/map.h"

#include <floeberg/backend.h>

typedef struct {
    floe_source *source;
    floe_range range;
} floe_wanted;

/* Gets the bytes of `wanted[index]`, lent for the call. */
typedef floe_status (*floe_range_visitor)(void *context, size_t index, floe_view bytes, floe_error *err);

/* Checks every range, merges neighbours within each source, and keeps many requests in flight across all
 * sources, in bounded memory. A range with `data` is put there. `visit`, if not NULL, is called once for
 * every range, on this thread, in order of source (by first appearance) and offset; a range without `data`
 * is only visited, which saves a copy. */
floe_status floe_planner_read(const floe_wanted *wanted, size_t count, const floe_plan_options *options,
                              floe_range_visitor visit, void *context, floe_error *err);
/* The same, where no request starts while those in flight take `memory` bytes or more. */
enum { FLOE_PLANNER_MEMORY = 64 << 20 };
floe_status floe_planner_read_within(const floe_wanted *wanted, size_t count,
                                     const floe_plan_options *options, uint64_t memory,
                                     floe_range_visitor visit, void *context, floe_error *err);

/* floe_backend_open_source, once for each `key`: only ranges of the same source are merged. `sources` keeps
 * it. */
floe_status floe_sources_get(floe_map *sources, uint64_t key, floe_backend *backend, const char *name,
                             uint64_t length, unsigned flags, floe_source **out, floe_error *err);
void floe_sources_close(floe_map *sources);

#endif
