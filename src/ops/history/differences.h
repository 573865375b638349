/* What a comparison of two versions has found out so far, by path and in bounded memory. */
#ifndef FLOE_OPS_HISTORY_DIFFERENCES_H
#define FLOE_OPS_HISTORY_DIFFERENCES_H

#include "ops/history/changed_rows.h"

/* As much of a file as it takes to follow it. */
typedef struct {
    uint64_t checksum, listing, row;
    bool labelled;
} floe_file_mark;

static inline floe_file_mark floe_file_mark_of(const floe_entry *file) {
    return (floe_file_mark){file->checksum, file->listing, file->row,
                            file->flags & FLOE_ENTRY_HAS_ATTRIBUTES};
}

enum { FLOE_MARK_BYTES = 21, FLOE_INTERRUPT_EVERY = 1 << 16 /* records */ };
void floe_file_mark_store(uint8_t out[FLOE_MARK_BYTES], floe_file_mark file);
floe_file_mark floe_file_mark_load(const uint8_t in[FLOE_MARK_BYTES]);

/* What the two files at one path have in common. */
typedef enum { FLOE_OTHER_CONTENT, FLOE_SAME_CONTENT, FLOE_ALL_BUT_LABELS } floe_likeness;

/* A path whose file differs. */
typedef struct {
    const char *path;
    bool has[FLOE_SIDES];
    floe_file_mark files[FLOE_SIDES]; /* only with `keeps_files` */
    bool left;                        /* the earlier file has another path now */
    const char *from;                 /* the path that the later file had, if that was another */
    floe_file_mark origin;            /* the file that was there */
    floe_likeness likeness;
} floe_difference;

/* A file that has moved away counts as absent. */
static inline floe_change_kind floe_difference_kind(const floe_difference *d) {
    return !d->has[FLOE_AFTER]               ? FLOE_CHANGE_REMOVED
           : d->has[FLOE_BEFORE] && !d->left ? FLOE_CHANGE_REPLACED
                                             : FLOE_CHANGE_ADDED;
}

typedef floe_status (*floe_difference_visitor)(void *context, const floe_difference *difference,
                                               floe_error *err);

/* Starts as {0}, perhaps with `keeps_files`. Free `facts`. */
typedef struct {
    floe_sorter *facts;
    bool keeps_files;
    uint64_t counts[FLOE_SIDES]; /* of the differences that have a file on that side */
} floe_differences;

/* Once for each path. One of the files may be NULL. */
floe_status floe_differences_add(floe_differences *differences, floe_view path,
                                 const floe_file_mark *const files[FLOE_SIDES], floe_likeness likeness,
                                 floe_error *err);
/* Of its two paths, only those that have been added come to be visited. */
floe_status floe_differences_add_move(floe_differences *differences, floe_view from, floe_file_mark origin,
                                      floe_view to, floe_error *err);

/* In byte order. The visitor adds nothing. */
floe_status floe_differences_visit(floe_differences *differences, const floe_env *env,
                                   floe_difference_visitor visit, void *context, floe_error *err);

#endif
