/* Removes the files of deleted objects and of past epochs. */
#include "io/cache/forget.h"

#include "io/cache/names.h"

#include <stdlib.h>

typedef struct {
    floe_shelf *shelf;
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
        floe_shelf_remove(deleted->shelf, file->name);
    return FLOE_OK;
}

void floe_hot_forget_objects(floe_shelf *shelf, const char *key, uint64_t epoch, const char *const *objects,
                             size_t count) {
    deleted_objects deleted = {shelf, calloc(count, sizeof(floe_view)), count};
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
        floe_backend_list(shelf->storage, &options, remove_if_deleted, &deleted, NULL);
    }
    free(prefix);
    free(deleted.objects);
}

typedef struct {
    floe_shelf *shelf;
    char *mark;
    bool unmarked; /* the listing went past the mark's place, and it was not there */
} past_epochs;

static floe_status remove_if_past(void *context, const floe_object *file, floe_error *err) {
    past_epochs *past = context;
    floe_view object;
    int order = strcmp(file->name, past->mark);
    past->unmarked = order > 0;
    if (order >= 0) return floe_fail(err, FLOE_INTERRUPTED, "the rest is of this epoch or later");
    if (floe_hot_name_parse(file->name, &object) != FLOE_HOT_FOREIGN)
        floe_shelf_remove(past->shelf, file->name);
    return FLOE_OK;
}

/* A process that has not yet seen the epoch may still add to an earlier one, so every open looks again. The
 * mark, an empty file, ends that listing before it enters the large folders of this epoch. */
void floe_hot_forget_epochs_before(floe_shelf *shelf, const char *key, uint64_t epoch) {
    if (!epoch) return;
    char *folder = floe_hot_key_folder(key);
    past_epochs past = {.shelf = shelf, .mark = floe_hot_epoch_mark(key, epoch)};
    floe_list_options options = {.size = sizeof options, .prefix = folder};
    if (folder && past.mark) floe_backend_list(shelf->storage, &options, remove_if_past, &past, NULL);
    if (past.unmarked) floe_backend_put(shelf->storage, past.mark, 0, floe_view_of(""), NULL);
    free(past.mark);
    free(folder);
}
