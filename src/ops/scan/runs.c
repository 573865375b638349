/* Adds runs, and finds them by binary search. */
#include "ops/scan/runs.h"

floe_status floe_runs_add(floe_runs *runs, uint64_t key, uint64_t value, size_t memory, floe_error *err) {
    if (runs->starts.count && value - key == runs->shift) return FLOE_OK;
    runs->shift = value - key;
    FLOE_TRY(floe_numbers_add(&runs->starts, key, memory, err));
    return floe_numbers_add(&runs->starts, value, memory, err);
}

static uint64_t first_key(const floe_runs *runs, uint64_t run) {
    return 2 * run < runs->starts.count ? floe_numbers_at(&runs->starts, 2 * run) : UINT64_MAX;
}

void floe_runs_seek(const floe_runs *runs, floe_runs_cursor *cursor, uint64_t key) {
    uint64_t run = cursor->next;
    if (key < first_key(runs, run) || key >= first_key(runs, run + 1)) {
        run = 0;
        for (uint64_t high = floe_runs_count(runs); high - run > 1;) {
            uint64_t middle = run + (high - run) / 2;
            *(first_key(runs, middle) <= key ? &run : &high) = middle;
        }
    }
    uint64_t first = first_key(runs, run);
    *cursor = (floe_runs_cursor){first, first_key(runs, run + 1),
                                 floe_numbers_at(&runs->starts, 2 * run + 1) - first, run + 1};
}
