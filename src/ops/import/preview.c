/* floe_store_survey: the first stage of an import, alone. */
#include "ops/import/survey.h"

#include <floeberg/stage.h>
#include <stdlib.h>

static floe_status visit_all(floe_survey *survey, floe_store *store, floe_survey_visitor visit, void *context,
                             floe_error *err) {
    floe_status s = FLOE_OK;
    for (size_t count = 1; !s && count;) {
        floe_found *files[FLOE_SURVEY_BATCH];
        s = floe_survey_next(survey, files, &count, err);
        for (size_t i = 0; i < count; i++) {
            if (!s) s = visit(context, (const char *)files[i]->relative.data, files[i]->size, err);
            free(files[i]);
        }
        if (!s) s = floe_check_interrupt(floe_store_world(store), err);
    }
    return s;
}

floe_status floe_store_survey(floe_store *store, const char *const *sources, size_t count,
                              const floe_add_options *options, floe_survey_visitor visit, void *context,
                              floe_error *err) {
    floe_import import = {.store = store};
    floe_survey *survey = NULL;
    floe_status s = floe_filter_init(&import.filter, options, err);
    if (!s) s = floe_survey_open(&import, sources, count, &survey, err);
    if (!s) s = visit_all(survey, store, visit, context, err);
    floe_survey_close(survey);
    floe_pool_free(import.pool);
    floe_filter_release(&import.filter);
    return s;
}
