/* The entries of the S3 backend that have files of their own. `self` is a floe_s3_client. */
#ifndef FLOE_IO_S3_OPERATIONS_H
#define FLOE_IO_S3_OPERATIONS_H

#include "io/s3/request.h"

floe_status floe_s3_create(void *self, const char *name, unsigned flags, void **out, floe_error *err);
void floe_s3_upload_expect(void *self, uint64_t length);
floe_status floe_s3_upload_write(void *self, floe_view bytes, floe_error *err);
floe_status floe_s3_upload_finish(void *self, floe_error *err);
void floe_s3_upload_free(void *self);

floe_status floe_s3_list(void *self, const floe_list_options *options, floe_object_visitor visit,
                         void *context, floe_error *err);
floe_status floe_s3_remove(void *self, const char *const *names, size_t count, floe_error *err);
floe_status floe_s3_list_remnants(void *self, floe_remnant_kind kind, floe_remnant_visitor visit,
                                  void *context, floe_error *err);
floe_status floe_s3_remove_remnants(void *self, floe_remnant_kind kind, const char *const *names,
                                    const char *const *ids, size_t count, floe_error *err);

#endif
