/* What the files of this folder share, and nobody else sees. */
#ifndef FLOE_ICEBERG_CATALOG_PRIVATE_H
#define FLOE_ICEBERG_CATALOG_PRIVATE_H

#include "iceberg/catalog/objects.h"
#include "iceberg/catalog/upkeep.h"
#include "iceberg/metadata_text.h"
#include "io/backend.h"
#include "util/text.h"

struct floe_catalog {
    floe_backend *backend;
    const floe_env *env;
    bool single_writer;
    atomic_bool swap_checked;
};

/* No table's metadata is this short. */
enum { FLOE_STUB_MAX = 256 };

/* Whether a read that ended in `s` found nothing. */
static inline bool floe_is_absent(const floe_backend *backend, floe_status s) {
    return s == FLOE_NOT_FOUND || (s == FLOE_DENIED && floe_backend_abilities(backend).hides_absence);
}

/* ---- probe.c: small reads that travel together, in one round trip ---- */

/* Starts as {0}, and is left out unless it is told what to read. It must not move once it is. */
typedef struct {
    floe_read read;
    char name[FLOE_METADATA_NAME_SIZE];
    uint8_t start[FLOE_METADATA_IDENTITY_SIZE];
    bool under_way, arrived;
    floe_error error;
} floe_probe;

void floe_probe_whole(floe_probe *probe, uint64_t number);
/* The start of a file, which has its commit id. */
void floe_probe_commit_id(floe_probe *probe, uint64_t number);
/* Enough of the file that has the number of `metadata` to tell whether it still is that file. */
void floe_probe_identity(floe_probe *probe, const floe_metadata *metadata);
/* Only whether the file exists. */
void floe_probe_presence(floe_probe *probe, uint64_t number, bool compressed);
void floe_probe_hint(floe_probe *probe);

void floe_probes_start(floe_backend *backend, floe_probe *probes, size_t count);
/* A file that is absent or has an impossible size is an answer, and no failure. */
floe_status floe_probes_wait(floe_backend *backend, floe_probe *probes, size_t count, floe_error *err);
/* Cancels what is under way, and frees what has arrived. */
void floe_probes_release(floe_backend *backend, floe_probe *probes, size_t count);

/* Empty unless it has arrived. */
floe_view floe_probe_bytes(const floe_probe *probe);
/* For floe_probe_identity: whether it found that very file. */
bool floe_probe_matches(const floe_probe *probe, const floe_metadata *metadata);

/* ---- numbers.c: which numbers are taken ---- */

/* Moves `*number`, which exists, on to a file whose successor did not exist when it was probed. Takes one
 * request if it is there already, and otherwise round trips that grow with the distance's logarithm. */
floe_status floe_numbers_advance(floe_backend *backend, uint64_t *number, floe_error *err);

/* The checks that follow fail with FLOE_CORRUPT for a gap in the numbers, with FLOE_UNSUPPORTED if the newest
 * file is compressed, and with FLOE_DENIED for a file that exists but may not be read. */

/* Checks that `number` exists, as it must since `later` does. */
floe_status floe_numbers_check_no_gap(floe_backend *backend, uint64_t number, uint64_t later,
                                      floe_error *err);
/* Checks, in one round trip, that no file hides just behind `head`, whose successor seemed absent. */
floe_status floe_numbers_look_past(floe_backend *backend, uint64_t head, floe_error *err);
/* After a 403 for `number`: checks by a listing, if that is allowed, that there is no such file. */
floe_status floe_numbers_check_denial(floe_backend *backend, uint64_t number, floe_error *err);
/* Lists the files, and checks only for compression. Release `list` on failure too. */
floe_status floe_numbers_list(floe_backend *backend, floe_metadata_files *list, floe_error *err);

/* ---- head.c ---- */

/* As floe_catalog_load. `hint` gets the hint's number, or 0 if that is of no use. */
floe_status floe_head_load(floe_backend *backend, floe_metadata *held, uint64_t known, floe_metadata **out,
                           uint64_t *hint, floe_error *err);

/* ---- parent.c ---- */

/* Starts the check if need be, and ends it. FLOE_CONFLICT unless the parent of `next` is the head. */
floe_status floe_parent_check_finish(floe_parent_check *check, const floe_metadata *next, floe_error *err);

#endif
