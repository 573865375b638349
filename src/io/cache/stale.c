/* Removes the files of deleted objects and of past epochs. */
#include "io/cache/stale.h"

#include "io/cache/names.h"

#include <stdlib.h>

typedef struct {
    floe_hot_storage *storage;
    floe_view *objects; /* sorted */
    size_t count;
} deleted_objects;

static int compare_views(const void *a, const void *b) {
    return floe_view_compare(*(const floe_view *)a, *(const floe_view *)b);
}

static floe_status remove_if_deleted(void *context, const floe_object *file, floe_error *err) {
    (void)err;
    const deleted_objects *deleted = context;
    floe_view object;
    if (floe_hot_name_parse(file->name, &object) == FLOE_HOT_FINISHED &&
        bsearch(&object, deleted->objects, deleted->count, sizeof object, compare_views))
        floe_hot_file_remove(deleted->storage, file->name);
    return FLOE_OK;
}

void floe_hot_remove_objects(floe_hot_storage *storage, const char *key, uint64_t epoch,
                             const char *const *objects, size_t count) {
    deleted_objects deleted = {storage, calloc(count, sizeof(floe_view)), count};
    if (!deleted.objects) return;
    for (size_t i = 0; i < count; i++) deleted.objects[i] = floe_view_of(objects[i]);
    qsort(deleted.objects, count, sizeof(floe_view), compare_views);

    /* One listing, of what all the names start with. */
    floe_view first = deleted.objects[0], last = deleted.objects[count - 1];
    size_t shared = 0;
    while (shared < first.len && first.data[shared] == last.data[shared]) shared++;
    char *prefix = floe_hot_stem(key, epoch, (const char *)first.data);
    if (prefix) {
        prefix[strlen(prefix) - (first.len - shared)] = 0;
        floe_list_options options = {.size = sizeof options, .prefix = prefix};
        floe_backend_list(storage->backend, &options, remove_if_deleted, &deleted, NULL);
    }
    free(prefix);
    free(deleted.objects);
}

/* A walk over all the files of one key. */
typedef struct {
    floe_hot_storage *storage;
    char *mark;    /* of the present epoch */
    bool unmarked; /* the listing went past the mark's place, and it was not there */
    floe_hot_keeper keep;
    void *context;
} key_walk;

static floe_status walk_key(key_walk *walk, const char *key, uint64_t epoch, floe_object_visitor visit,
                            floe_error *err) {
    char *folder = floe_hot_key_folder(key);
    walk->mark = floe_hot_epoch_mark(key, epoch);
    floe_list_options options = {.size = sizeof options, .prefix = folder};
    floe_status s = folder && walk->mark
                        ? floe_backend_list(walk->storage->backend, &options, visit, walk, err)
                        : floe_no_memory(err);
    if (walk->unmarked) floe_backend_put(walk->storage->backend, walk->mark, 0, floe_view_of(""), NULL);
    free(walk->mark);
    free(folder);
    return s;
}

static floe_status remove_if_past(void *context, const floe_object *file, floe_error *err) {
    key_walk *walk = context;
    floe_view object;
    int order = strcmp(file->name, walk->mark);
    walk->unmarked = order > 0;
    if (order >= 0) return floe_fail(err, FLOE_INTERRUPTED, "the rest is of this epoch or later");
    if (floe_hot_name_parse(file->name, &object) != FLOE_HOT_FOREIGN)
        floe_hot_file_remove(walk->storage, file->name);
    return FLOE_OK;
}

/* A process that has not yet seen the epoch may still add to an earlier one, so every open looks again. The
 * mark, an empty file, ends that listing before it enters the large folders of this epoch. */
void floe_hot_remove_epochs_before(floe_hot_storage *storage, const char *key, uint64_t epoch) {
    if (epoch) walk_key(&(key_walk){.storage = storage}, key, epoch, remove_if_past, NULL);
}

static floe_status remove_if_unwanted(void *context, const floe_object *file, floe_error *err) {
    const key_walk *walk = context;
    floe_view object;
    bool unwanted =
        floe_hot_name_parse(file->name, &object) == FLOE_HOT_UNFINISHED ||
        (object.len && (strcmp(file->name, walk->mark) < 0 || !walk->keep(walk->context, object)));
    return unwanted ? floe_backend_remove(walk->storage->backend, &file->name, 1, err) : FLOE_OK;
}

floe_status floe_hot_remove_unwanted(floe_hot_storage *storage, const char *key, uint64_t epoch,
                                     floe_hot_keeper keep, void *context, floe_error *err) {
    return walk_key(&(key_walk){storage, .keep = keep, .context = context}, key, epoch, remove_if_unwanted,
                    err);
}
