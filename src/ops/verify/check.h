/* A run of verify, which verify.c explains. */
#ifndef FLOE_OPS_VERIFY_CHECK_H
#define FLOE_OPS_VERIFY_CHECK_H

#include "table/rows.h"

typedef struct {
    floe_store *store;
    floe_backend *cold; /* past the hot tier, which would hide what the store has lost */
    floe_verify_options options;
    floe_progress done;
    uint64_t problems;
    floe_error first_problem;

    floe_files *files, *content; /* of the version, and of the content snapshot unless that is damaged */
    floe_map unsound;            /* the listings that have rows which are not known, by id */
    floe_map packs;              /* that live rows refer to, by floe_pack_key */
    floe_sorter *by_item;
    floe_sorter *by_path; /* with index values, or with none for a file that has been reported */
    floe_buf key;
} floe_check;

static inline void floe_check_report(floe_check *c, const char *path, const floe_error *problem) {
    if (!c->problems++) c->first_problem = *problem;
    if (c->options.damaged) c->options.damaged(c->options.context, path, problem->message);
}

/* Notes a live row, for floe_check_packs. */
floe_status floe_check_add_row(floe_check *c, const floe_row *row, uint64_t listing, uint32_t index,
                               floe_error *err);
/* Reads the packs of all such rows, checks each row's reference, and moves the rows to `by_path`. */
floe_status floe_check_packs(floe_check *c, floe_error *err);

#endif
