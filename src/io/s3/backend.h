/* What the S3 backend tells the table of URL schemes, and the HTTP layer. */
#ifndef FLOE_IO_S3_BACKEND_H
#define FLOE_IO_S3_BACKEND_H

#include "io/backend.h"
#include "io/http/request.h"

extern const floe_abilities floe_s3_abilities;
extern const floe_http_cloud floe_s3_cloud;

#endif
