/* Sizes parts, and holds them in memory or in scratch files. */
#include "io/s3/part.h"

#include "os/bulk.h"
#include "os/mapping.h"
#include "util/file.h"

#include <errno.h>

enum { LEAST_PART = 8 << 20, EQUAL_PARTS = 8000, PARTS_PER_DOUBLING = 100 };
#define MOST_PART ((uint64_t)4 << 30)

uint64_t floe_s3_first_part_size(uint64_t expected) {
    uint64_t share = expected / EQUAL_PARTS, with_margin = share + share / 16;
    return floe_min(floe_max((with_margin / FLOE_MIB + 1) * FLOE_MIB, LEAST_PART), MOST_PART);
}

uint64_t floe_s3_part_size(uint64_t first_size, unsigned index) {
    unsigned doublings = index < EQUAL_PARTS ? 0 : (index - EQUAL_PARTS) / PARTS_PER_DOUBLING + 1;
    return floe_min(first_size << doublings, MOST_PART);
}

void floe_s3_part_release(floe_s3_part *part) {
    if (part->mapping) floe_pages_free(part->mapping, (size_t)part->length);
    if (part->in_file) floe_close(part->file);
    floe_buf_release(&part->memory);
    *part = (floe_s3_part){0};
}

floe_status floe_s3_part_begin(floe_s3_part *part, uint64_t size, bool will_fill, floe_error *err) {
    if (part->in_file || size != part->size) floe_s3_part_release(part);
    part->size = size;
    part->length = part->memory.len = 0;
    if (size > FLOE_S3_PART_IN_MEMORY) {
        FLOE_TRY(floe_scratch_open(&part->file, err));
        part->in_file = true;
    } else if (will_fill && floe_buf_reserve(&part->memory, (size_t)size)) {
        floe_bulk_advise(part->memory.data, (size_t)size);
    }
    return floe_buf_status(&part->memory, err);
}

floe_status floe_s3_part_fill(floe_s3_part *part, floe_view *bytes, floe_error *err) {
    floe_view taken = {bytes->data, (size_t)floe_min(bytes->len, part->size - part->length)};
    int failure = part->in_file ? floe_write_all(part->file, taken) : 0;
    if (failure) return floe_fail_errno(err, failure, "cannot keep a part of a large upload in TMPDIR");
    if (!part->in_file) floe_buf_view_append(&part->memory, taken);
    part->length += taken.len;
    *bytes = floe_view_from(*bytes, taken.len);
    return floe_buf_status(&part->memory, err);
}

floe_status floe_s3_part_seal(floe_s3_part *part, floe_view *out, floe_error *err) {
    *out = floe_buf_view(&part->memory);
    if (!part->in_file || !part->length) return FLOE_OK;
    if (!(part->mapping = floe_pages_of_file(part->file, (size_t)part->length)))
        return floe_fail_errno(err, errno, "cannot map a part of a large upload");
    *out = floe_view_at(part->mapping, (size_t)part->length);
    return FLOE_OK;
}
