/* Looks at a file that is in a local folder already, to tell whether it is a stored one. */
#ifndef FLOE_OPS_EXTRACT_LOCAL_FILE_H
#define FLOE_OPS_EXTRACT_LOCAL_FILE_H

#include "util/env.h"

/* A link's size and checksum are those of its target text. */
typedef struct {
    uint32_t mode; /* 0 if nothing has the name */
    uint32_t owner;
    uint64_t device, size;
    int64_t modified_us;
    uint64_t changed_ns, stamp; /* its ctime, and floe_file_stamp */
    uint64_t checksum;
    bool has_checksum;
} floe_local_file;

/* These follow no link, and give an errno value or 0. */

int floe_local_file_examine(int folder, const char *name, floe_local_file *out);

/* Gives an examined file or link its checksum, unless it has changed since. Any later write then changes its
 * stamp. The bytes of a regular file are also written to `copy`, unless that is negative. EINTR means that
 * `env` asks to stop. */
int floe_local_file_read(int folder, const char *name, floe_local_file *file, int copy, const floe_env *env);

/* Whether pull and push keep their state in this folder. */
bool floe_has_sync_state(int folder);

#endif
