/* Holds the keys, and has them renewed in the background before they expire. */
#ifndef FLOE_IO_S3_KEYRING_H
#define FLOE_IO_S3_KEYRING_H

#include "io/s3/credentials.h"

typedef struct floe_s3_renewal floe_s3_renewal;

/* Starts as {0}, and serves one thread. Its times are the wall clock's, which runs on while a machine sleeps.
 */
typedef struct {
    floe_s3_keys keys;
    floe_s3_signer signer;
    unsigned edition; /* grows with each renewal */
    int64_t renew_us, usable_until_us;
    floe_s3_renewal *renewal; /* under way */
} floe_s3_keyring;

/* Says whether the keys can be used now, and starts a renewal if one is due. The end of a renewal is
 * signalled on the eventfd `wake`. Fails only when a renewal has failed and no usable keys are left. */
floe_status floe_s3_keyring_poll(floe_s3_keyring *ring, const floe_s3_config *config, int wake, bool *usable,
                                 floe_error *err);
/* The server has refused the keys of that edition as expired. */
void floe_s3_keyring_expire(floe_s3_keyring *ring, unsigned edition);
/* Ends a renewal. Call it outside floe_s3_libraries_enter. */
void floe_s3_keyring_stop(floe_s3_keyring *ring);

#endif
