/* A version as the log shows it. */
#ifndef FLOE_OPS_HISTORY_LOG_H
#define FLOE_OPS_HISTORY_LOG_H

#include "table/store.h"

floe_status floe_log_describe(const floe_snapshot *snapshot, floe_log_entry *entry, floe_error *err);

#endif
