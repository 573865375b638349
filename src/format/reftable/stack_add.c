/* Adds refs and logs to a stack as one new table. */
#include "format/reftable/stack.h"

#include <stdlib.h>

enum { MOST_LOG_OVERHEAD = 80 /* the headers, the key's tail, lengths, time, zone and a restart point */ };

/* Sorted copies of the caller's records, with their update indexes filled in. */
typedef struct {
    floe_reftable_ref *refs;
    floe_reftable_log *logs;
    size_t ref_count, log_count;
    uint64_t first_update, last_update;
    const floe_reftable_writer_options *options;
} addition;

static int compare_logs(const void *left, const void *right) {
    const floe_reftable_log *a = left, *b = right;
    int order = floe_view_compare(a->name, b->name);
    return order ? order : floe_order(b->update_index, a->update_index);
}

static void settle_update(addition *a, uint64_t *update_index) {
    if (!*update_index) *update_index = a->first_update;
    a->last_update = floe_max(a->last_update, *update_index);
}

/* A tombstone may have any name, so that a bad one can be removed. */
static floe_status take_refs(addition *a, const floe_reftable_ref *refs, floe_error *err) {
    if (!(a->refs = calloc(a->ref_count + 1, sizeof *refs))) return floe_no_memory(err);
    for (size_t i = 0; i < a->ref_count; i++) {
        if (refs[i].type != FLOE_REFTABLE_DELETION) FLOE_TRY(floe_stack_check_name(refs[i].name, err));
        if (refs[i].type == FLOE_REFTABLE_SYMBOLIC) FLOE_TRY(floe_stack_check_name(refs[i].value, err));
        a->refs[i] = refs[i];
        settle_update(a, &a->refs[i].update_index);
    }
    qsort(a->refs, a->ref_count, sizeof *refs, floe_stack_compare_refs);
    return FLOE_OK;
}

static bool is_one_line(floe_view text) {
    return !text.len || (!memchr(text.data, '\n', text.len) && !memchr(text.data, 0, text.len));
}

/* Also takes the newline off the message. */
static floe_status check_log(floe_reftable_log *log, floe_error *err) {
    FLOE_TRY(floe_stack_check_name(log->name, err));
    if (log->message.len && log->message.data[log->message.len - 1] == '\n') log->message.len--;
    if (is_one_line(log->message) && is_one_line(log->committer) && is_one_line(log->email)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "a log of %s has a NUL or a line break in its text",
                     floe_quote_view(log->name));
}

/* The format allows a longer log, but git could never again compact a stack that has one. */
static floe_status check_log_length(const floe_reftable_writer_options *options, const floe_reftable_log *log,
                                    floe_error *err) {
    uint32_t block_size = options->block_size ? options->block_size : REFTABLE_DEFAULT_BLOCK;
    size_t length =
        log->name.len + 2 * log->new_id.len + log->committer.len + log->email.len + log->message.len;
    if (options->unaligned || floe_fits(MOST_LOG_OVERHEAD, length, block_size)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "a log of %s does not fit in a block of %" PRIu32 " bytes",
                     floe_quote_view(log->name), block_size);
}

static floe_status take_logs(addition *a, const floe_reftable_log *logs, floe_error *err) {
    if (!(a->logs = calloc(a->log_count + 1, sizeof *logs))) return floe_no_memory(err);
    for (size_t i = 0; i < a->log_count; i++) {
        floe_reftable_log *log = a->logs + i;
        *log = logs[i];
        log->name = floe_view_at(log->name.data, log->name.len);
        if (!log->deleted) {
            FLOE_TRY(check_log(log, err));
            FLOE_TRY(check_log_length(a->options, log, err));
        }
        settle_update(a, &log->update_index);
    }
    qsort(a->logs, a->log_count, sizeof *logs, compare_logs);
    return FLOE_OK;
}

static floe_status write_addition(floe_reftable_writer *writer, const void *content, floe_error *err) {
    const addition *a = content;
    for (size_t i = 0; i < a->ref_count; i++)
        FLOE_TRY(floe_reftable_writer_add_ref(writer, a->refs + i, err));
    floe_buf line = {0};
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < a->log_count && !s; i++) {
        floe_reftable_log log = a->logs[i];
        floe_buf_clear(&line);
        if (!log.deleted) floe_buf_view_append(&line, log.message);
        floe_buf_byte(&line, '\n');
        log.message = floe_buf_view(&line);
        if (!(s = floe_buf_status(&line, err))) s = floe_reftable_writer_add_log(writer, &log, err);
    }
    floe_buf_release(&line);
    return s;
}

static floe_status commit_addition(floe_reftable_stack *stack, const addition *a, floe_error *err) {
    if (!a->first_update || a->last_update == UINT64_MAX)
        return floe_fail(err, FLOE_INVALID, "the stack would have no update index left");
    FLOE_TRY(floe_stack_check_folders(stack, a->refs, a->ref_count, err));
    floe_reftable_writer_options options = stack->table_options;
    options.min_update_index = a->first_update;
    options.max_update_index = a->last_update;
    floe_stack_draft table = {0};
    FLOE_TRY(floe_stack_write_table(stack, options, write_addition, a, &table, err));
    return floe_stack_commit(stack, &table, stack->list->count, 0, err);
}

floe_status floe_reftable_stack_add(floe_reftable_stack *stack, const floe_reftable_ref *refs,
                                    size_t ref_count, const floe_reftable_log *logs, size_t log_count,
                                    floe_error *err) {
    if (!floe_stack_draft_held(&stack->lock)) FLOE_TRY(floe_reftable_stack_lock(stack, err));
    uint64_t next = floe_reftable_stack_next_update_index(stack);
    addition a = {.ref_count = ref_count,
                  .log_count = log_count,
                  .first_update = next,
                  .last_update = next,
                  .options = &stack->table_options};
    floe_status s = take_refs(&a, refs, err);
    if (!s) s = take_logs(&a, logs, err);
    if (!s && (ref_count || log_count)) s = commit_addition(stack, &a, err);
    floe_reftable_stack_unlock(stack);
    free(a.refs);
    free(a.logs);
    /* The addition stands whatever becomes of this, and a failure here would tell the caller otherwise. */
    if (!s && !stack->options.no_auto_compaction) floe_stack_compact_geometrically(stack, NULL);
    return s;
}
