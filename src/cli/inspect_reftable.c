/* Describes a reftable: its refs and logs, tombstones included. */
#include "inspect.h"

#include "call.h"
#include "human.h"
#include "json.h"
#include "output.h"

#include <floeberg/reftable.h>

#include <inttypes.h>

static void begin_record(const char *kind, floe_view name, uint64_t update_index, bool deleted) {
    cli_json_begin();
    cli_json_string("kind", kind);
    cli_json_view("name", name);
    cli_json_uint("update_index", update_index);
    if (deleted) cli_json_bool("deleted", true);
}

static void print_ref_as_json(const floe_reftable_ref *ref) {
    begin_record("ref", ref->name, ref->update_index, ref->type == FLOE_REFTABLE_DELETION);
    if (ref->type == FLOE_REFTABLE_SYMBOLIC) cli_json_view("target", ref->value);
    if (ref->type == FLOE_REFTABLE_OBJECT || ref->type == FLOE_REFTABLE_PEELED)
        cli_json_hex("value", ref->value);
    if (ref->type == FLOE_REFTABLE_PEELED) cli_json_hex("peeled", ref->peeled);
    cli_json_end();
}

static void print_log_as_json(const floe_reftable_log *log) {
    begin_record("log", log->name, log->update_index, log->deleted);
    if (!log->deleted) {
        cli_json_hex("old", log->old_id);
        cli_json_hex("new", log->new_id);
        cli_json_view("committer", log->committer);
        cli_json_view("email", log->email);
        cli_json_uint("time", log->time_s);
        cli_json_int("zone", log->zone);
        cli_json_view("message", log->message);
    }
    cli_json_end();
}

static void print_ref_as_text(const floe_reftable_ref *ref) {
    cli_print("ref ");
    cli_print_safely(ref->name);
    cli_printf(" @%" PRIu64 " ", ref->update_index);
    switch (ref->type) {
    case FLOE_REFTABLE_DELETION: cli_print("deleted"); break;
    case FLOE_REFTABLE_OBJECT: cli_print_hex(ref->value); break;
    case FLOE_REFTABLE_PEELED:
        cli_print_hex(ref->value);
        cli_print(" peeled ");
        cli_print_hex(ref->peeled);
        break;
    case FLOE_REFTABLE_SYMBOLIC:
        cli_print("-> ");
        cli_print_safely(ref->value);
        break;
    }
    cli_print("\n");
}

static void print_log_as_text(const floe_reftable_log *log) {
    cli_print("log ");
    cli_print_safely(log->name);
    cli_printf(" @%" PRIu64 " ", log->update_index);
    if (log->deleted) {
        cli_print("deleted\n");
        return;
    }
    floe_view message = log->message;
    if (message.len && message.data[message.len - 1] == '\n') message.len--;
    cli_print_hex(log->old_id);
    cli_print(" ");
    cli_print_hex(log->new_id);
    cli_print(" ");
    cli_print_safely(log->committer);
    cli_print(" <");
    cli_print_safely(log->email);
    cli_printf("> %" PRIu64 " %+05d ", log->time_s, log->zone);
    cli_print_safely(message);
    cli_print("\n");
}

/* Sets `*more` to whether there was a record. */
static floe_status print_next(floe_reftable_iter *it, floe_reftable_kind kind, bool json, bool *more,
                              floe_error *err) {
    const floe_reftable_ref *ref = NULL;
    const floe_reftable_log *log = NULL;
    CLI_TRY(kind == FLOE_REFTABLE_REFS ? floe_reftable_iter_next_ref(it, &ref, err)
                                       : floe_reftable_iter_next_log(it, &log, err));
    if (ref) (json ? print_ref_as_json : print_ref_as_text)(ref);
    if (log) (json ? print_log_as_json : print_log_as_text)(log);
    *more = ref || log;
    return cli_output_check(err);
}

static floe_status print_records(const floe_reftable *table, floe_reftable_kind kind, bool json,
                                 floe_error *err) {
    floe_reftable_iter_options options = FLOE_REFTABLE_ITER_OPTIONS_INIT;
    options.kind = kind;
    options.show_deletions = true;
    floe_reftable_iter *it;
    floe_status s = floe_reftable_iter_new(table, &options, &it, err);
    for (bool more = true; !s && more;) s = print_next(it, kind, json, &more, err);
    floe_reftable_iter_free(it);
    return s;
}

static void print_heading(const floe_reftable_info *info) {
    cli_printf("Reftable, %s, version %u, %s, ", cli_size(info->length).text, info->version,
               info->hash == FLOE_REFTABLE_SHA1 ? "SHA-1" : "SHA-256");
    if (info->block_size)
        cli_printf("blocks of %" PRIu32 " bytes", info->block_size);
    else
        cli_print("unaligned");
    cli_printf(", updates %" PRIu64 " to %" PRIu64 "\n", info->min_update_index, info->max_update_index);
}

floe_status cli_inspect_reftable(floe_source *source, bool json, floe_error *err) {
    floe_reftable *table;
    CLI_TRY(floe_reftable_open(source, &table, err));
    if (!json) print_heading(floe_reftable_describe(table));
    floe_status s = print_records(table, FLOE_REFTABLE_REFS, json, err);
    if (!s) s = print_records(table, FLOE_REFTABLE_LOGS, json, err);
    floe_reftable_close(table);
    return s;
}
