/* --where KEY=VALUE */
#ifndef CLI_WHERE_H
#define CLI_WHERE_H

#include "call.h"

#include <floeberg/view.h>

/* A wrong call unless each has a KEY and an equals sign. */
floe_status cli_where_check(cli_call *call, floe_error *err);

/* One condition for each. Free `*out` on failure too. */
floe_status cli_where_parse(cli_call *call, floe_condition **out, floe_error *err);
void cli_where_free(floe_condition *where);

/* The files of the call's store, at or below `path` unless that is NULL, for which all of them hold. */
floe_status cli_where_select(cli_call *call, const char *path, floe_subset **out, floe_error *err);

#endif
