/* What tag and branch share. */
#ifndef CLI_REFS_H
#define CLI_REFS_H

#include "call.h"

#include <floeberg/history.h>

/* Lists, makes, deletes or fast-forwards, as the call says. */
floe_status cli_run_refs(cli_call *call, floe_ref_kind kind, floe_error *err);

#endif
