/* The files of all sources as one sorted stream, examined ahead of their use. */
#ifndef FLOE_OPS_IMPORT_SURVEY_H
#define FLOE_OPS_IMPORT_SURVEY_H

#include "ops/import/import.h"

typedef struct floe_survey floe_survey;

enum { FLOE_SURVEY_BATCH = 256 };

/* Makes the import's pool, which the caller frees. Fails if a source is missing. Changes nothing. */
floe_status floe_survey_open(floe_import *import, const char *const *sources, size_t count, floe_survey **out,
                             floe_error *err);
/* No task uses its files any more. */
void floe_survey_close(floe_survey *survey);

/* The next files, whose paths are checked and unique unless they are archives. Special files are warned about
 * and left out. A count of 0 marks the end. The caller owns `*count` files, even after a failure. */
floe_status floe_survey_next(floe_survey *survey, floe_found *files[FLOE_SURVEY_BATCH], size_t *count,
                             floe_error *err);

/* After the last file. Unless the options say what to do with links, it refuses a folder that is made of
 * links to places outside it, and warns of a few. */
floe_status floe_survey_check_links(const floe_survey *survey, floe_error *err);

#endif
