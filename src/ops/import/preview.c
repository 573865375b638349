/* floe_store_survey: finds the files that an import would take, and imports nothing. */
#include "ops/import/discovery.h"

#include <floeberg/stage.h>

typedef struct {
    floe_store *store;
    floe_survey_visitor visit;
    void *context;
} preview;

static floe_status show_batch(void *context, floe_found **files, size_t count, floe_error *err) {
    const preview *p = context;
    for (size_t i = 0; i < count; i++)
        FLOE_TRY(p->visit(p->context, (const char *)files[i]->relative.data, files[i]->size, err));
    return floe_check_interrupt(floe_store_env(p->store), err);
}

floe_status floe_store_survey(floe_store *store, const char *const *sources, size_t count,
                              const floe_add_options *options, floe_survey_visitor visit, void *context,
                              floe_error *err) {
    floe_import import = {.store = store};
    floe_discovery *discovery = NULL;
    floe_status s = floe_import_take_options(&import, options, err);
    if (!s) s = floe_discovery_open(&import, sources, count, &discovery, err);
    if (!s) s = floe_discovery_run(discovery, show_batch, &(preview){store, visit, context}, err);
    floe_discovery_close(discovery);
    floe_filter_release(&import.filter);
    return s;
}
