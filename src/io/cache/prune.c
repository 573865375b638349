/* Goes through a listing of all the key's files. */
#include "io/cache/prune.h"

#include "io/cache/tier.h"

#include <stdlib.h>

typedef struct {
    floe_backend *storage;
    char *mark;
    bool (*keep)(void *context, floe_view object);
    void *context;
} pruning;

static floe_status remove_if_stale(void *context, const floe_object *file, floe_error *err) {
    const pruning *p = context;
    floe_view object;
    floe_hot_kind kind = floe_hot_name_parse(file->name, &object);
    bool stale = kind == FLOE_HOT_UNFINISHED ||
                 (object.len && (strcmp(file->name, p->mark) < 0 || !p->keep(p->context, object)));
    return stale ? floe_backend_remove(p->storage, &file->name, 1, err) : FLOE_OK;
}

floe_status floe_hot_tier_prune(floe_backend *backend, bool (*keep)(void *context, floe_view object),
                                void *context, floe_error *err) {
    floe_tier *tier = floe_tier_of(backend);
    if (!tier || !tier->shelf.storage) return FLOE_OK;
    char *folder = floe_hot_key_folder(tier->key);
    pruning p = {tier->shelf.storage, floe_hot_epoch_mark(tier->key, tier->epoch), keep, context};
    floe_list_options options = {.size = sizeof options, .prefix = folder};
    floe_status s = folder && p.mark ? floe_backend_list(p.storage, &options, remove_if_stale, &p, err)
                                     : floe_no_memory(err);
    free(p.mark);
    free(folder);
    return s;
}
