/* What the table of URL schemes needs of the S3 backend, besides floe_backend_open_s3. */
#ifndef FLOE_IO_S3_BACKEND_H
#define FLOE_IO_S3_BACKEND_H

#include "io/backend.h"

extern const floe_abilities floe_s3_abilities;

#endif
