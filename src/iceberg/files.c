/* Gathers the live files of a snapshot from its manifests, and pairs them with their vectors. */
#include "iceberg/files.h"

#include "iceberg/change.h"
#include "iceberg/location.h"
#include "iceberg/manifest.h"

#include <stdlib.h>

enum { TEXT_BLOCK_SIZE = 32 << 10 };

/* Paths are kept in blocks that never move. */
typedef struct floe_text_block {
    struct floe_text_block *next;
    size_t used, size;
    char text[];
} text_block;

/* A vector, until all data files are known. */
typedef struct {
    const char *data_path;
    floe_vector_place place;
    int64_t sequence_number;
    uint32_t manifest;
} loose_vector;

typedef struct {
    const char *location;
    floe_files *files;
    size_t file_cap;
    loose_vector *vectors;
    size_t vector_count, vector_cap;
} gathering;

static floe_status keep_text(floe_files *files, floe_view text, const char **out, floe_error *err) {
    text_block *block = files->texts;
    if (!block || text.len >= block->size - block->used) {
        size_t size = (size_t)floe_max(TEXT_BLOCK_SIZE, text.len + 1);
        if (!(block = malloc(sizeof *block + size))) return floe_no_memory(err);
        *block = (text_block){.next = files->texts, .size = size};
        files->texts = block;
    }
    char *copy = memcpy(block->text + block->used, text.data, text.len);
    copy[text.len] = 0;
    block->used += text.len + 1;
    *out = copy;
    return FLOE_OK;
}

static floe_status keep_map(floe_files *files, const floe_avro_value *map, floe_view *out, floe_error *err) {
    const char *kept;
    if (!map->present || !map->bytes.len) return FLOE_OK;
    FLOE_TRY(keep_text(files, map->bytes, &kept, err));
    *out = floe_view_at(kept, map->bytes.len);
    return FLOE_OK;
}

static floe_status gather_file(gathering *g, uint32_t manifest, const floe_avro_value *entry,
                               const char *path, const char *name, floe_error *err) {
    floe_files *files = g->files;
    if (!floe_array_reserve(files->files, g->file_cap, files->count + 1)) return floe_no_memory(err);
    floe_data_file *file = &files->files[files->count++];
    *file = floe_entry_numbers(entry);
    file->path = path;
    file->name = name;
    file->manifest = manifest;
    FLOE_TRY(keep_map(files, &entry[FLOE_ENTRY_NULL_COUNTS], &file->nulls, err));
    FLOE_TRY(keep_map(files, &entry[FLOE_ENTRY_LOWER_BOUNDS], &file->lower_bounds, err));
    return keep_map(files, &entry[FLOE_ENTRY_UPPER_BOUNDS], &file->upper_bounds, err);
}

static floe_status gather_vector(gathering *g, uint32_t manifest, const floe_avro_value *entry,
                                 const char *name, floe_error *err) {
    if (!floe_array_reserve(g->vectors, g->vector_cap, g->vector_count + 1)) return floe_no_memory(err);
    loose_vector *vector = &g->vectors[g->vector_count++];
    *vector = (loose_vector){.place = floe_entry_vector(entry, name),
                             .sequence_number = entry[FLOE_ENTRY_SEQUENCE_NUMBER].number,
                             .manifest = manifest};
    return keep_text(g->files, entry[FLOE_ENTRY_REFERENCED_FILE].bytes, &vector->data_path, err);
}

static floe_status gather(void *context, size_t position, floe_avro_value *entry, floe_error *err) {
    gathering *g = context;
    const char *path, *name;
    if (entry[FLOE_ENTRY_STATUS].number == FLOE_DELETED) return FLOE_OK;
    FLOE_TRY(floe_entry_check(entry, err));
    FLOE_TRY(keep_text(g->files, entry[FLOE_ENTRY_PATH].bytes, &path, err));
    FLOE_TRY(floe_location_name(g->location, path, &name, err));
    if (entry[FLOE_ENTRY_CONTENT].number == FLOE_CONTENT_DATA)
        return gather_file(g, (uint32_t)position, entry, path, name, err);
    return gather_vector(g, (uint32_t)position, entry, name, err);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const floe_data_file *)a)->name, ((const floe_data_file *)b)->name);
}

const floe_data_file *floe_files_find(const floe_files *files, const char *name) {
    if (!files->count) return NULL;
    return bsearch(&(floe_data_file){.name = name}, files->files, files->count, sizeof *files->files,
                   by_name);
}

static floe_status conflicting(const floe_files *files, uint32_t manifest, const char *what, const char *path,
                               floe_error *err) {
    return floe_fail(err, FLOE_CORRUPT, "the manifest %s has %s for %s",
                     floe_quote(files->list->manifests[manifest].path), what, floe_quote(path));
}

static floe_status sort_files(floe_files *files, floe_error *err) {
    if (files->count) qsort(files->files, files->count, sizeof *files->files, by_name);
    for (size_t i = 1; i < files->count; i++)
        if (!by_name(&files->files[i - 1], &files->files[i]))
            return conflicting(files, files->files[i].manifest, "a second entry", files->files[i].path, err);
    return FLOE_OK;
}

/* As for every engine, a vector counts only for a file of exactly its path that is no newer than itself. */
static floe_status attach(const gathering *g, const loose_vector *vector, floe_error *err) {
    const char *name;
    if (floe_location_name(g->location, vector->data_path, &name, NULL)) return FLOE_OK;
    floe_data_file *file = (floe_data_file *)floe_files_find(g->files, name);
    if (!file || strcmp(file->path, vector->data_path) || file->sequence_number > vector->sequence_number)
        return FLOE_OK;
    if (file->vector.name)
        return conflicting(g->files, vector->manifest, "a second deletion vector", file->path, err);
    if (vector->place.cardinality > file->rows)
        return conflicting(g->files, vector->manifest, "more deletions than rows", file->path, err);
    file->vector = vector->place;
    file->vector_manifest = vector->manifest;
    return FLOE_OK;
}

static floe_status fill(floe_backend *backend, const floe_metadata *metadata, const floe_snapshot *snapshot,
                        gathering *g, floe_error *err) {
    floe_manifest_list *list = g->files->list = calloc(1, sizeof *list);
    if (!list) return floe_no_memory(err);
    g->files->snapshot_id = snapshot ? snapshot->id : FLOE_NO_SNAPSHOT;
    FLOE_TRY(floe_manifest_list_load(backend, metadata, snapshot, list, err));
    FLOE_TRY(floe_manifest_list_check(list, err));
    FLOE_TRY(floe_manifests_read(backend, metadata, list, NULL, true, gather, g, err));
    FLOE_TRY(sort_files(g->files, err));
    for (size_t i = 0; i < g->vector_count; i++) FLOE_TRY(attach(g, &g->vectors[i], err));
    return FLOE_OK;
}

floe_status floe_files_load(floe_backend *backend, const floe_metadata *metadata,
                            const floe_snapshot *snapshot, floe_files **out, floe_error *err) {
    gathering g = {.location = metadata->location, .files = calloc(1, sizeof *g.files)};
    floe_status s = g.files ? fill(backend, metadata, snapshot, &g, err) : floe_no_memory(err);
    free(g.vectors);
    if (s) floe_files_free(g.files);
    *out = s ? NULL : g.files;
    return s;
}

/* Finds a number, or with `bytes` a byte string, in one of a manifest's maps. */
static bool find_metric(floe_view map, int32_t field_id, uint64_t *number, floe_view *bytes) {
    floe_cursor c = floe_cursor_at(floe_view_at(map.data, map.len), "", 0);
    floe_view found = floe_view_of("");
    for (uint64_t key;
         !floe_cursor_varint(&c, "", &key, NULL) && !floe_cursor_varint(&c, "", number, NULL);) {
        *number = (uint64_t)floe_unzigzag(*number);
        if (bytes && floe_cursor_take(&c, *number, "", &found, NULL)) break;
        if (floe_unzigzag(key) != field_id) continue;
        if (bytes) *bytes = found;
        return true;
    }
    return false;
}

bool floe_data_file_bounds(const floe_data_file *file, int32_t field_id, floe_bounds *out) {
    uint64_t length;
    *out = (floe_bounds){0, floe_view_of(""), floe_view_of("")};
    find_metric(file->lower_bounds, field_id, &length, &out->lower);
    find_metric(file->upper_bounds, field_id, &length, &out->upper);
    return find_metric(file->nulls, field_id, &out->nulls, NULL);
}

bool floe_files_fit_fewer_manifests(const floe_files *files) {
    uint64_t manifests = 0, needed = 0;
    for (size_t i = 0; i < files->list->count; i++)
        manifests += floe_manifest_live_files(&files->list->manifests[i]) > 0;
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++)
        needed += (floe_manifest_list_tally(files->list, kind).files + FLOE_MANIFEST_ENTRIES - 1) /
                  FLOE_MANIFEST_ENTRIES;
    return manifests > needed;
}

void floe_files_free(floe_files *files) {
    if (!files) return;
    for (text_block *block = files->texts, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    if (files->list) floe_manifest_list_release(files->list);
    free(files->list);
    free(files->files);
    free(files);
}
