/* Spills a list of numbers, and maps it. */
#include "ops/scan/numbers.h"

#include "util/file.h"

void floe_numbers_release(floe_numbers *numbers) {
    floe_buf_release(&numbers->held);
    if (numbers->spilled) floe_close(numbers->fd);
    floe_mapping_close(numbers->mapping);
}

static floe_status spill(floe_numbers *numbers, floe_error *err) {
    if (!numbers->spilled) FLOE_TRY(floe_scratch_open(&numbers->fd, err));
    numbers->spilled = true;
    FLOE_TRY(floe_scratch_write(numbers->fd, floe_buf_view(&numbers->held), err));
    floe_buf_clear(&numbers->held);
    return FLOE_OK;
}

floe_status floe_numbers_add(floe_numbers *numbers, uint64_t value, size_t memory, floe_error *err) {
    if (numbers->held.len >= memory) FLOE_TRY(spill(numbers, err));
    numbers->count++;
    floe_buf_le(&numbers->held, value, 8);
    return floe_buf_status(&numbers->held, err);
}

floe_status floe_numbers_finish(floe_numbers *numbers, floe_error *err) {
    if (!numbers->spilled) return FLOE_OK;
    FLOE_TRY(spill(numbers, err));
    floe_buf_release(&numbers->held);
    numbers->spilled = false;
    if ((numbers->mapping = floe_mapping_open(numbers->fd))) return FLOE_OK;
    return floe_fail(err, FLOE_NO_MEMORY, "cannot map a temporary file into memory");
}
