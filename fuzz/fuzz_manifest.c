/* Fuzzes manifests and their lists. The input is a byte that picks one Avro file of a small table, and edits
 * to its records. A table that still loads must take a commit that rewrites them, and load again. */
#include "edits.h"
#include "format/avro/container.h"
#include "iceberg/change.h"
#include "iceberg/location.h"
#include "iceberg/manifest.h"
#include "io/backend.h"
#include "pack/schema.h"

static floe_error error;

static uint64_t count_up(void *self) { return ++*(uint64_t *)self; }

typedef struct {
    floe_backend *backend;
    floe_pool *pool;
    floe_env env;
    uint64_t random;
    floe_metadata *head;
} table;

static floe_status commit(table *t, const floe_change *change) {
    floe_write_queue *write_queue;
    floe_metadata *next;
    must(floe_write_queue_new(t->backend, t->pool, &write_queue, &error));
    floe_draft draft;
    floe_status s = floe_draft_init(&draft, t->head, &t->env, &error);
    if (!s) s = floe_change_write(t->backend, write_queue, &floe_listing_schema, change, &draft, &error);
    if (!s) s = floe_draft_finish(&draft, &next, &error);
    floe_draft_release(&draft);
    must(floe_write_queue_wait(write_queue, &error));
    floe_write_queue_free(write_queue);
    if (s) return s;
    floe_metadata_release(t->head);
    t->head = next;
    return FLOE_OK;
}

static floe_status load(const table *t, floe_files **out) {
    return floe_files_load(t->backend, t->head, floe_metadata_ref(t->head, FLOE_MAIN_BRANCH, NULL), out,
                           &error);
}

static void fill(table *t) {
    floe_new_file files[] = {{"data/a", 5, .metrics = {(const uint8_t *)"\0\0\1\0\1x\0", 7}},
                             {"data/b", .rows = 6}};
    floe_new_vector vectors[] = {{"data/a", {"data/v", 90, 4, 40, 1}}, {"data/b", {"data/v", 90, 44, 40, 2}}};
    must(floe_metadata_create(floe_backend_location(t->backend), &floe_listing_schema, floe_table_properties,
                              &t->env, &t->head, &error));
    must(commit(t, &(floe_change){.operation = "overwrite",
                                  .added = files,
                                  .added_count = 2,
                                  .vectors = vectors,
                                  .vector_count = 2}));
}

/* Writes the file again around its edited records. Returns its length. */
static uint64_t edit_file(const table *t, const char *path, const floe_avro_layout *layout, floe_view edits) {
    const char *name;
    floe_buf file = {0}, records = {0};
    floe_avro_container container;
    floe_avro_block block;
    must(floe_location_name(t->head->location, path, &name, &error));
    must(floe_backend_get(t->backend, name, 0, FLOE_MIB, &file, &error));
    must(floe_avro_container_init(&container, floe_buf_view(&file), name, &error));
    must(floe_avro_container_next(&container, &block, &error));
    must(floe_buf_set(&records, block.records.in, &error));
    floe_avro_container_release(&container);
    apply_edits(&records, edits);
    must(floe_avro_write(layout, (const char *[]){NULL}, &records, block.count, &file, &error));
    must(floe_backend_put(t->backend, name, 0, floe_buf_view(&file), &error));
    uint64_t length = file.len;
    floe_buf_release(&file);
    floe_buf_release(&records);
    return length;
}

static void edit_table(const table *t, size_t choice, floe_view edits) {
    const char *path, *name;
    floe_manifest_list list = {0};
    floe_buf file = {0};
    must(floe_snapshot_manifest_list(t->head->snapshots, &path, &error));
    must(floe_location_name(t->head->location, path, &name, &error));
    must(floe_manifest_list_load(t->backend, t->head, t->head->snapshots, &list, &error));
    if ((choice %= list.count + 1) == list.count) {
        edit_file(t, path, &floe_manifest_list_layout, edits);
    } else {
        floe_manifest *manifest = &list.manifests[choice];
        manifest->length = edit_file(t, manifest->path, &floe_manifest_layout, edits);
        must(floe_manifest_list_encode(&list, &(floe_snapshot_identity){0}, &file, &error));
        must(floe_backend_put(t->backend, name, 0, floe_buf_view(&file), &error));
    }
    floe_manifest_list_release(&list);
    floe_buf_release(&file);
}

static void remove_first(table *t, const floe_files *before) {
    floe_files *after;
    floe_change change = {
        .operation = "delete", .files = before, .removed = &before->files[0].name, .removed_count = 1};
    floe_status s = commit(t, &change);
    if (s == FLOE_INVALID || refused(s)) return; /* row ids may have run out */
    must(load(t, &after));
    if (after->count != before->count - 1) abort();
    for (size_t i = 0; i < after->count; i++) {
        const floe_data_file *was = &before->files[i + 1], *is = &after->files[i];
        if (strcmp(was->path, is->path) || was->rows != is->rows ||
            was->sequence_number != is->sequence_number ||
            was->vector.cardinality != is->vector.cardinality ||
            (was->first_row_id >= 0 && was->first_row_id != is->first_row_id))
            abort();
    }
    floe_files_free(after);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    table t = {.env = {.self = &t.random, .random = count_up}};
    floe_files *files;
    must(floe_backend_open_memory(&t.backend, &error));
    must(floe_pool_new(0, NULL, &t.pool, &error));
    fill(&t);
    edit_table(&t, data[0], (floe_view){data + 1, size - 1});
    floe_status s = load(&t, &files);
    if (s && size < 4) abort();
    if (s != FLOE_NOT_FOUND && !refused(s) && files->count) remove_first(&t, files);
    floe_files_free(files);
    floe_metadata_release(t.head);
    floe_pool_free(t.pool);
    floe_backend_close(t.backend);
    return 0;
}
