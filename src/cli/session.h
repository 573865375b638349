/* What commands share in using a store: opening it by the call's flags, and committing. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "call.h"

/* By --anonymous. */
floe_s3_options cli_s3_options(const cli_call *call);
/* By the call's flags, and the library's `flags`. The result points to `s3`, which it fills. */
floe_store_options cli_store_options(const cli_call *call, uint64_t flags, floe_s3_options *s3);
/* Opens the first operand as `call->store`, which the end of the call closes. `flags` are the library's. */
floe_status cli_open_store(cli_call *call, uint64_t flags, floe_error *err);

/* The files of the store, at or below `path` unless that is NULL, for which every --where holds. */
floe_status cli_select(cli_call *call, const char *path, floe_subset **out, floe_error *err);

/* By --dry-run. */
uint64_t cli_maintenance_flags(const cli_call *call);
/* By -m and --dry-run. */
floe_txn_options cli_txn_options(cli_call *call);
/* Begins `call->txn`. */
floe_status cli_begin(cli_call *call, floe_error *err);
/* Commits, and prints what changed. */
floe_status cli_commit(cli_call *call, floe_error *err);
floe_status cli_print_commit(cli_call *call, const floe_commit_result *result, floe_error *err);
/* "A", "M" or "D". */
const char *cli_change_letter(floe_change_kind kind);
/* A letter, a tab and the path. `context` is the call. */
void cli_print_change(void *context, floe_change_kind kind, const char *path);

/* Reports what a check has found, as a message or as JSON. `path` may be NULL. */
void cli_print_problem(void *call, const char *path, const char *message);

/* With --json, begins the object that sums a command up, with the store's version, and returns true. */
bool cli_begin_json_summary(const cli_call *call);
/* Prints the counts of a finished job, as in "Verified 3 files of version 2: 1.5 KiB read". */
void cli_print_done(cli_call *call, const char *verb, const char *noun, const floe_progress *done,
                    const char *moved);

#endif
