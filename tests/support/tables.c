/* Creates tables and commits to them, as a store would. */
#include "support/tables.h"

#include "pack/schema.h"
#include "support/check.h"

static int64_t now_us(void *self) { return ((test_table *)self)->now_us; }
static void sleep_us(void *self, int64_t duration_us) { ((test_table *)self)->now_us += duration_us; }
static uint64_t next_random(void *self) { return test_random(&((test_table *)self)->random); }

test_table *table_new(floe_backend *storage, uint64_t seed, bool single_writer) {
    test_table *t = malloc(sizeof *t);
    require(t);
    *t = (test_table){.env = {.self = t, .now_us = now_us, .sleep_us = sleep_us, .random = next_random},
                      .now_us = 1700000000000000,
                      .random = seed,
                      .f = faulty_new(storage)};
    assert_ok(floe_catalog_open(t->f->backend, &t->env, single_writer, &t->catalog, &test_error));
    assert_ok(floe_pool_new(0, NULL, &t->pool, &test_error));
    return t;
}

void table_free(test_table *t) {
    floe_metadata_release(t->head);
    floe_catalog_close(t->catalog);
    floe_pool_free(t->pool);
    faulty_free(t->f);
    free(t);
}

/* Takes over `next`, and keeps it if `s` is no failure. */
static floe_status move_head(test_table *t, floe_status s, floe_metadata *next) {
    floe_metadata_release(s ? next : t->head);
    if (!s) t->head = next;
    return s;
}

floe_status table_create(test_table *t, floe_error *err) {
    floe_metadata *first;
    FLOE_TRY(floe_metadata_create(floe_backend_location(t->f->backend), &floe_listing_schema,
                                  floe_table_properties, &t->env, &first, err));
    return move_head(t, floe_catalog_commit(t->catalog, first, NULL, &(floe_error){0}, err), first);
}

floe_status table_refresh(test_table *t, floe_error *err) {
    floe_metadata *head;
    FLOE_TRY(floe_catalog_load(t->catalog, t->head, 0, &head, err));
    return move_head(t, FLOE_OK, head);
}

static floe_status stage(test_table *t, const floe_change *change, bool swap, floe_metadata **next,
                         floe_error *err) {
    floe_write_queue *write_queue;
    *next = NULL;
    FLOE_TRY(floe_write_queue_new(t->f->backend, t->pool, &write_queue, err));
    floe_draft draft;
    floe_status s = floe_draft_init(&draft, t->head, &t->env, err);
    if (!s) s = floe_change_write(t->f->backend, write_queue, &floe_listing_schema, change, &draft, err);
    if (!s) s = floe_draft_finish(&draft, next, err);
    floe_draft_release(&draft);
    if (!s) s = floe_write_queue_wait(write_queue, err);
    if (!s && swap) s = floe_catalog_commit(t->catalog, *next, NULL, &(floe_error){0}, err);
    if (s && s != FLOE_UNKNOWN_OUTCOME) floe_write_queue_discard(write_queue);
    floe_write_queue_free(write_queue);
    return s;
}

floe_status table_stage(test_table *t, const floe_change *change, floe_metadata **next, floe_error *err) {
    return stage(t, change, false, next, err);
}

floe_status table_commit(test_table *t, const floe_change *change, floe_error *err) {
    floe_metadata *next;
    floe_status s = stage(t, change, true, &next, err);
    return move_head(t, s, next);
}

floe_status table_append(test_table *t, const char *name, uint64_t rows, floe_error *err) {
    floe_new_file file = made_up_file(name, rows);
    return table_commit(t, &(floe_change){.operation = "append", .added = &file, .added_count = 1}, err);
}

floe_new_file made_up_file(const char *name, uint64_t rows) {
    /* A split at byte 4, and bounds of the first column. */
    static const char metrics[] = "\1\4\0\0\1\0\12first path\11last path";
    return (floe_new_file){name, rows, 100 * rows, floe_view_at(metrics, sizeof metrics - 1)};
}

floe_new_vector made_up_vector(const char *data_name, const char *puffin_name, uint64_t cardinality) {
    return (floe_new_vector){data_name,
                             {puffin_name, 10 * cardinality + 50, 4, 10 * cardinality, cardinality}};
}

floe_files *table_files(test_table *t) {
    floe_files *files;
    const floe_snapshot *snapshot = floe_metadata_ref(t->head, FLOE_MAIN_BRANCH, NULL);
    assert_ok(floe_files_load(t->f->backend, t->head, snapshot, &files, &test_error));
    return files;
}
