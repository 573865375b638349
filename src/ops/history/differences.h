/* What a comparison of two versions has found out so far, by path and in bounded memory. */
#ifndef FLOE_OPS_HISTORY_DIFFERENCES_H
#define FLOE_OPS_HISTORY_DIFFERENCES_H

#include "ops/history/changed_rows.h"

/* As much of a file as it takes to follow it. */
typedef struct {
    uint64_t checksum, listing, row;
} floe_file_mark;

static inline floe_file_mark floe_file_mark_of(const floe_entry *file) {
    return (floe_file_mark){file->checksum, file->listing, file->row};
}

/* A path whose file differs. */
typedef struct {
    const char *path;
    bool has[FLOE_SIDES];
    floe_file_mark files[FLOE_SIDES]; /* only if moves are looked for */
    bool left;                        /* the earlier file has another path now */
    const char *from;                 /* the path that the later file had, if that was another */
} floe_difference;

typedef floe_status (*floe_difference_visitor)(void *context, const floe_difference *difference,
                                               floe_error *err);

/* Set the first two fields, and leave the counts zero. */
typedef struct {
    floe_sorter *facts;
    bool keeps_files;
    uint64_t counts[FLOE_SIDES]; /* of the differences that have a file on that side */
} floe_differences;

/* Once for each path. One of the files may be NULL. */
floe_status floe_differences_add(floe_differences *differences, floe_view path,
                                 const floe_file_mark *const files[FLOE_SIDES], floe_error *err);
/* Of its two paths, only those that have been added come to be visited. */
floe_status floe_differences_add_move(floe_differences *differences, floe_view from, floe_view to,
                                      floe_error *err);

/* In byte order. The visitor adds nothing. */
floe_status floe_differences_visit(floe_differences *differences, const floe_env *env,
                                   floe_difference_visitor visit, void *context, floe_error *err);

#endif
