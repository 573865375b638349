/* Merges neighbouring tables of a stack, while other processes go on adding to it. */
#include "format/reftable/stack.h"

#include "util/file.h"

#include <stdlib.h>

enum { GROWTH = 2 };

typedef struct {
    floe_stack_list *list; /* the stack when the tables were chosen */
    size_t first, end;
    floe_stack_draft *locks; /* by table */
    floe_reftable_expiry expiry;
} compaction;

/* Without the header and the footer, which would make all small tables look alike. */
static uint64_t weight(const floe_reftable *table) {
    return table->info.length - 2 * floe_reftable_header_length(table->info.version) - REFTABLE_FOOTER_FIELDS;
}

/* The newest table that is too large for the one below it, and all below that their sum is too large for. */
static void choose_geometrically(const floe_stack_list *list, size_t *first, size_t *end) {
    size_t i = list->count;
    while (i > 1 && weight(list->tables[i - 2]) / GROWTH >= weight(list->tables[i - 1])) i--;
    *first = *end = i;
    for (uint64_t sum = 0; *first && (*first == i || weight(list->tables[*first - 1]) / GROWTH < sum);)
        sum += weight(list->tables[--*first]);
}

/* Locks the chosen tables from the newest down. With `partly`, stops above one that is taken. */
static floe_status lock_tables(const floe_reftable_stack *stack, compaction *c, bool partly,
                               floe_error *err) {
    if (!(c->locks = calloc(c->list->count + 1, sizeof *c->locks))) return floe_no_memory(err);
    for (size_t i = c->end; i-- > c->first;) {
        floe_status s = floe_stack_draft_create(stack, c->list->files[i]->name, ".lock", c->locks + i, err);
        if (s == FLOE_EXISTS && partly && c->end - i > 2) {
            c->first = i + 1;
            break;
        }
        if (s == FLOE_EXISTS)
            return floe_wrap(err, FLOE_CONFLICT,
                             "another compaction holds a table, or died and left its lock");
        if (s) return s;
        /* Only the name matters, and a long stack would use up the descriptors. */
        floe_close(c->locks[i].fd);
        c->locks[i].fd = -1;
    }
    return FLOE_OK;
}

static floe_status copy_refs(floe_reftable_iter *it, floe_reftable_writer *writer, floe_error *err) {
    for (;;) {
        const floe_reftable_ref *ref;
        FLOE_TRY(floe_reftable_iter_next_ref(it, &ref, err));
        if (!ref) return FLOE_OK;
        FLOE_TRY(floe_reftable_writer_add_ref(writer, ref, err));
    }
}

static floe_status copy_logs(floe_reftable_iter *it, const floe_reftable_expiry *expiry,
                             floe_reftable_writer *writer, floe_error *err) {
    for (;;) {
        const floe_reftable_log *log;
        FLOE_TRY(floe_reftable_iter_next_log(it, &log, err));
        if (!log) return FLOE_OK;
        if (log->time_s >= expiry->before_time_s && log->update_index >= expiry->before_update_index)
            FLOE_TRY(floe_reftable_writer_add_log(writer, log, err));
    }
}

static floe_status write_merged(floe_reftable_writer *writer, const void *content, floe_error *err) {
    const compaction *c = content;
    floe_status s = FLOE_OK;
    for (floe_reftable_kind kind = FLOE_REFTABLE_REFS; kind <= FLOE_REFTABLE_LOGS && !s; kind++) {
        /* Tombstones are needed as long as there are older tables. */
        floe_reftable_iter_options options = {sizeof options, kind, .show_deletions = c->first > 0};
        floe_reftable_iter *it;
        FLOE_TRY(
            floe_reftable_iter_new_merged(c->list->tables + c->first, c->end - c->first, &options, &it, err));
        s = kind == FLOE_REFTABLE_REFS ? copy_refs(it, writer, err) : copy_logs(it, &c->expiry, writer, err);
        floe_reftable_iter_free(it);
    }
    return s;
}

/* An empty result is written too, so that update indexes never go back. */
static floe_status write_table(const floe_reftable_stack *stack, const compaction *c, floe_stack_draft *table,
                               floe_error *err) {
    floe_reftable_writer_options options = stack->table_options;
    options.min_update_index = UINT64_MAX;
    options.max_update_index = 0;
    for (size_t i = c->first; i < c->end; i++) {
        const floe_reftable_info *info = &c->list->tables[i]->info;
        options.min_update_index = floe_min(options.min_update_index, info->min_update_index);
        options.max_update_index = floe_max(options.max_update_index, info->max_update_index);
    }
    floe_status s = floe_stack_write_table(stack, options, write_merged, c, table, err);
    if (s != FLOE_INVALID || options.unaligned) return s;
    options.unaligned = true; /* a writer with larger blocks left a record that does not fit ours */
    return floe_stack_write_table(stack, options, write_merged, c, table, err);
}

/* Others may have added above the tables and compacted below them. Tombstones that were dropped stay
 * needless, because nothing is ever put below the oldest table. */
static floe_status find_place(const floe_stack_list *now, const compaction *c, size_t *place,
                              floe_error *err) {
    size_t count = c->end - c->first;
    for (*place = 0; *place + count <= now->count; ++*place) {
        size_t same = 0;
        while (same < count && now->files[*place + same] == c->list->files[c->first + same]) same++;
        if (same == count) return FLOE_OK;
    }
    return floe_fail(err, FLOE_CONFLICT, "the tables left the stack while they were locked for compaction");
}

/* The stack is locked on entry, and not on return. */
static floe_status compact(floe_reftable_stack *stack, compaction *c, bool partly, floe_error *err) {
    floe_stack_draft table = {0};
    size_t place;
    c->list = floe_stack_list_hold(stack->list);
    floe_status s = lock_tables(stack, c, partly, err);
    floe_reftable_stack_unlock(stack);
    if (s || (s = write_table(stack, c, &table, err)) || (s = floe_reftable_stack_lock(stack, err)))
        goto done;
    if ((s = find_place(stack->list, c, &place, err))) goto done;
    s = floe_stack_commit(stack, &table, place, c->end - c->first, err);
done:
    floe_stack_draft_discard(&table);
    floe_reftable_stack_unlock(stack);
    for (size_t i = 0; c->locks && i < c->list->count; i++) floe_stack_draft_discard(c->locks + i);
    free(c->locks);
    floe_stack_list_drop(c->list);
    return s;
}

floe_status floe_reftable_stack_compact(floe_reftable_stack *stack, const floe_reftable_expiry *expiry,
                                        floe_error *err) {
    FLOE_TRY(floe_reftable_stack_lock(stack, err));
    compaction c = {.end = stack->list->count};
    floe_sized_copy(&c.expiry, expiry);
    if (c.end) return compact(stack, &c, false, err);
    floe_reftable_stack_unlock(stack);
    return FLOE_OK;
}

floe_status floe_stack_compact_geometrically(floe_reftable_stack *stack, floe_error *err) {
    /* Each round takes a table away. The bound keeps busy neighbours from holding the caller for ever. */
    for (size_t rounds = stack->list->count; rounds--;) {
        compaction c = {0};
        choose_geometrically(stack->list, &c.first, &c.end);
        if (c.end - c.first < 2) break;
        FLOE_TRY(floe_reftable_stack_lock(stack, err));
        choose_geometrically(stack->list, &c.first, &c.end); /* the lock has reloaded */
        if (c.end - c.first >= 2) FLOE_TRY(compact(stack, &c, true, err));
        floe_reftable_stack_unlock(stack);
    }
    return FLOE_OK;
}
