/* The little XML that S3 and STS speak. */
#ifndef FLOE_IO_S3_XML_H
#define FLOE_IO_S3_XML_H

#include "util/buf.h"

#define FLOE_S3_XML_NAMESPACE "xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\""

/* Called at the end of each element, with a path such as "Error/Code", and its text if it has no children. */
typedef void (*floe_s3_xml_visitor)(void *context, const char *path, floe_view text);

/* FLOE_CORRUPT unless `document` is well formed, shallow and without a DTD. */
floe_status floe_s3_xml_parse(floe_view document, floe_s3_xml_visitor visit, void *context, floe_error *err);

/* Whether XML 1.0 has a way to write `text`. */
bool floe_s3_xml_can_carry(floe_view text);
/* Appends <name>text</name>, escaped. */
void floe_s3_xml_element(floe_buf *out, const char *name, floe_view text);

#endif
