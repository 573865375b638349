/* The items that a run acts on, kept in bounded memory; and those that it cannot act on. */
#include "ops/sync/run.h"

enum { STEPS_BETWEEN_CHECKS = 256 };

floe_status floe_plan_add(floe_sync_run *run, const floe_sync_item *item, floe_error *err) {
    return floe_sorter_add(run->plan, floe_view_of(item->path), floe_view_at(item, sizeof *item), err);
}

floe_status floe_plan_visit(floe_sync_run *run, floe_plan_visitor visit, void *context, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(run->plan, err));
    for (uint64_t steps = 0;; steps++) {
        const floe_sorted *next;
        floe_sync_item item;
        FLOE_TRY(floe_sorter_next(run->plan, &next, err));
        if (!next) return FLOE_OK;
        if (steps % STEPS_BETWEEN_CHECKS == 0)
            FLOE_TRY(floe_check_interrupt(floe_store_env(run->store), err));
        memcpy(&item, next->value.data, sizeof item);
        item.path = item.stored.path = (const char *)next->key.data;
        FLOE_TRY(visit(context, &item, err));
    }
}

typedef struct {
    floe_sync_writer writer;
    floe_plan_visitor describe;
    void *context;
} pending;

static floe_status add_pending(void *context, floe_sync_item *item, floe_error *err) {
    pending *p = context;
    FLOE_TRY(p->describe(p->context, item, err));
    item->record.flags &= ~(uint32_t)(FLOE_RECORD_IN_DOUBT | FLOE_RECORD_REVIVED);
    return item->path ? floe_sync_writer_add(&p->writer, floe_view_of(item->path), &item->record, err)
                      : FLOE_OK;
}

floe_status floe_plan_write_pending(floe_sync_run *run, floe_plan_visitor describe, void *context,
                                    floe_error *err) {
    pending p = {.describe = describe, .context = context};
    floe_sync_header header = {run->verb == FLOE_RUN_PULL ? FLOE_SYNC_PENDING_PULL : FLOE_SYNC_PENDING_PUSH,
                               run->header.id, .last_version = run->header.last_version};
    floe_status s = floe_state_folder_begin(&run->folder, &header, &p.writer, err);
    if (!s) s = floe_plan_visit(run, add_pending, &p, err);
    if (!s) s = floe_state_folder_install(&run->folder, header.kind, &p.writer, err);
    floe_sync_writer_release(&p.writer);
    return s;
}

floe_status floe_sync_conflict(floe_sync_run *run, const char *path, const char *reason, floe_error *err) {
    floe_sync_change change = {path, FLOE_SYNC_BOTH, FLOE_CHANGE_REPLACED, reason};
    run->result.conflicts++;
    return run->options.visit ? run->options.visit(run->options.context, &change, err) : FLOE_OK;
}
