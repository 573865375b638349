/* Checks a change against the live files, and works out what it touches. */
#include "iceberg/effect.h"

#include <stdlib.h>

typedef struct {
    floe_effect *effect;
    const floe_change *change;
    const floe_new_file **added; /* by name */
    const char **vector_targets; /* by name */
    floe_error *err;
} checking;

static floe_status refuse(const checking *c, const char *what, const char *name) {
    return floe_fail(c->err, FLOE_INVALID, "the change %s %s", what, floe_quote(name));
}

static void count(floe_tally *tally, uint64_t rows, uint64_t bytes) {
    tally->files++;
    tally->rows += rows;
    tally->bytes += bytes;
}

static int by_file_name(const void *a, const void *b) {
    return strcmp((*(const floe_new_file *const *)a)->name, (*(const floe_new_file *const *)b)->name);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const floe_new_file *find_added(const checking *c, const char *name) {
    const floe_new_file *key = &(floe_new_file){.name = name};
    const floe_new_file **found =
        bsearch(&key, c->added, c->change->added_count, sizeof(floe_new_file *), by_file_name);
    return found ? *found : NULL;
}

static floe_status sort_change(checking *c) {
    const floe_change *change = c->change;
    if (!(c->added = calloc(change->added_count + 1, sizeof(floe_new_file *))) ||
        !(c->vector_targets = calloc(change->vector_count + 1, sizeof(char *))))
        return floe_no_memory(c->err);
    for (size_t i = 0; i < change->added_count; i++) c->added[i] = &change->added[i];
    for (size_t i = 0; i < change->vector_count; i++) c->vector_targets[i] = change->vectors[i].data_name;
    qsort(c->added, change->added_count, sizeof(floe_new_file *), by_file_name);
    qsort(c->vector_targets, change->vector_count, sizeof(char *), by_text);
    for (size_t i = 1; i < change->added_count; i++)
        if (!by_file_name(&c->added[i - 1], &c->added[i])) return refuse(c, "twice adds", c->added[i]->name);
    for (size_t i = 1; i < change->vector_count; i++)
        if (!by_text(&c->vector_targets[i - 1], &c->vector_targets[i]))
            return refuse(c, "has two vectors for", c->vector_targets[i]);
    return FLOE_OK;
}

static bool needs_files(const checking *c) {
    for (size_t i = 0; i < c->change->vector_count; i++)
        if (!find_added(c, c->vector_targets[i])) return true;
    return c->change->removed_count > 0;
}

static floe_status load_parent(const checking *c, floe_backend *backend, const floe_metadata *base,
                               const floe_snapshot *parent) {
    floe_effect *e = c->effect;
    e->files = c->change->files;
    if (e->files && e->files->snapshot_id != (parent ? parent->id : FLOE_NO_SNAPSHOT))
        return floe_fail(c->err, FLOE_INVALID, "the change comes with the files of another snapshot");
    if (!e->files && needs_files(c)) {
        FLOE_TRY(floe_files_load(backend, base, parent, &e->own_files, c->err));
        e->files = e->own_files;
    }
    e->list = e->files ? e->files->list : &e->own_list;
    if (!e->files) FLOE_TRY(floe_manifest_list_load(backend, base, parent, &e->own_list, c->err));
    if (!(e->rewritten = calloc(e->list->count + 1, sizeof *e->rewritten)) ||
        !(e->dropped = calloc((e->files ? e->files->count : 0) + 1, sizeof *e->dropped)))
        return floe_no_memory(c->err);
    return floe_manifest_list_check(e->list, c->err);
}

static const floe_data_file *find_live(const floe_effect *e, const char *name) {
    return e->files ? floe_files_find(e->files, name) : NULL;
}

static bool *dropped(const floe_effect *e, const floe_data_file *file) {
    return e->dropped[file - e->files->files];
}

static void drop_vector(floe_effect *e, const floe_data_file *file) {
    if (!file->vector.name) return;
    dropped(e, file)[FLOE_DELETE_MANIFEST] = e->rewritten[file->vector_manifest] = true;
    count(&e->removed[FLOE_DELETE_MANIFEST], file->vector.cardinality, file->vector.length);
}

static floe_status remove_file(const checking *c, const char *name) {
    floe_effect *e = c->effect;
    const floe_data_file *file = find_live(e, name);
    if (!file || dropped(e, file)[FLOE_DATA_MANIFEST])
        return refuse(c, "removes a file that is not live:", name);
    dropped(e, file)[FLOE_DATA_MANIFEST] = e->rewritten[file->manifest] = true;
    count(&e->removed[FLOE_DATA_MANIFEST], file->rows, file->size);
    drop_vector(e, file);
    return FLOE_OK;
}

static floe_status add_file(const checking *c, const floe_new_file *file) {
    if (find_live(c->effect, file->name)) return refuse(c, "adds the live file", file->name);
    if (file->rows > INT64_MAX || file->file_size > INT64_MAX)
        return refuse(c, "has an impossible size for", file->name);
    count(&c->effect->added[FLOE_DATA_MANIFEST], file->rows, file->file_size);
    return FLOE_OK;
}

static floe_status add_vector(const checking *c, const floe_new_vector *vector) {
    floe_effect *e = c->effect;
    const floe_vector_place *place = &vector->place;
    const floe_new_file *added = find_added(c, vector->data_name);
    const floe_data_file *live = added ? NULL : find_live(e, vector->data_name);
    if (!added && (!live || dropped(e, live)[FLOE_DATA_MANIFEST]))
        return refuse(c, "has a vector for a file that is not live:", vector->data_name);
    if (place->cardinality > (added ? added->rows : live->rows))
        return refuse(c, "deletes more rows than there are in", vector->data_name);
    if (live && place->cardinality < live->vector.cardinality)
        return refuse(c, "would bring back deleted rows of", vector->data_name);
    if (place->file_size > INT64_MAX || !floe_fits(place->offset, place->length, place->file_size))
        return refuse(c, "has a vector past the end of", place->name);
    if (live) drop_vector(e, live);
    count(&e->added[FLOE_DELETE_MANIFEST], place->cardinality, place->length);
    return FLOE_OK;
}

floe_status floe_effect_init(floe_effect *effect, floe_backend *backend, const floe_metadata *base,
                             const floe_snapshot *parent, const floe_change *change, floe_error *err) {
    checking c = {.effect = effect, .change = change, .err = err};
    floe_status s = sort_change(&c);
    if (!s) s = load_parent(&c, backend, base, parent);
    for (size_t i = 0; !s && i < change->removed_count; i++) s = remove_file(&c, change->removed[i]);
    for (size_t i = 0; !s && i < change->added_count; i++) s = add_file(&c, &change->added[i]);
    for (size_t i = 0; !s && i < change->vector_count; i++) s = add_vector(&c, &change->vectors[i]);
    free(c.added);
    free(c.vector_targets);
    return s;
}

void floe_effect_release(floe_effect *effect) {
    floe_manifest_list_release(&effect->own_list);
    floe_files_free(effect->own_files);
    free(effect->rewritten);
    free(effect->dropped);
}
