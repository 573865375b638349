/* Chooses the files of a group, and has the planner merge them into requests. */
#include "content/fetch_group.h"

#include "io/plan.h"
#include "util/buf.h"

#include <stdlib.h>

enum {
    FRAMING_BYTES = 64,  /* no more lies between neighbours in a pack */
    TRACKING_BYTES = 192 /* an entry, a place and a request */
};

void floe_fetch_group_free(floe_fetch_group *group) {
    if (!group) return;
    floe_sources_close(&group->sources);
    free(group->places);
    free(group->requests);
    free(group->data);
    free(group);
}

static size_t files_that_fit(const floe_entry *entries, size_t count, floe_fetch_group_limits limits) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += floe_content_ref_of(&entries[i]).stored + FRAMING_BYTES + TRACKING_BYTES;
        if (bytes > (i ? limits.usual_bytes : limits.most_bytes)) return i;
    }
    return count;
}

/* A long span is cut into requests of equal length. */
static floe_status add_span(floe_fetch_group *group, const floe_plan *plan, const floe_span *span,
                            uint64_t request_bytes, floe_error *err) {
    for (size_t i = span->first; i < span->end; i++)
        group->places[plan->items[i].index] = group->bytes + (size_t)(plan->items[i].offset - span->offset);
    size_t left = (size_t)((span->length + request_bytes - 1) / request_bytes);
    if (!floe_array_reserve(group->requests, group->request_cap, group->request_count + left + 1))
        return floe_no_memory(err);
    for (size_t done = 0; left; left--) {
        size_t length = (span->length - done) / left;
        group->requests[group->request_count++] =
            (floe_group_request){span->source, span->offset + done, group->bytes + done, .length = length};
        done += length;
    }
    group->bytes += span->length;
    return FLOE_OK;
}

/* Gaps take memory too. Where they do not fit, only shorter ones are read. */
static floe_status lay_out(floe_fetch_group *group, const floe_wanted *wanted, floe_fetch_group_limits limits,
                           floe_error *err) {
    floe_plan_options options = {.size = sizeof options, .merge_cap = limits.most_bytes};
    floe_plan plan;
    floe_status s = floe_plan_init(&plan, wanted, group->files, &options, err);
    for (uint64_t gap = limits.merge_gap; !s; gap /= 4) {
        plan.options.merge_gap = floe_max(gap, FRAMING_BYTES);
        plan.planned = group->bytes = group->request_count = 0;
        for (floe_span span; !s && floe_plan_next(&plan, &span);)
            s = add_span(group, &plan, &span, limits.request_bytes, err);
        group->charge = group->bytes + group->files * TRACKING_BYTES;
        if (group->charge <= limits.most_bytes || gap <= FRAMING_BYTES) break;
    }
    floe_plan_release(&plan);
    return s;
}

floe_status floe_fetch_group_plan(floe_content *content, const floe_entry *entries, size_t count,
                                  floe_fetch_group_limits limits, floe_fetch_group **out, floe_error *err) {
    floe_fetch_group *group = *out = calloc(1, sizeof *group);
    if (!group) return floe_no_memory(err);
    if (!(group->files = files_that_fit(entries, count, limits))) {
        /* The file will be read straight to its place. The charge keeps the scan from running far past it. */
        group->files = 1;
        group->charge = limits.most_bytes;
        return FLOE_OK;
    }
    floe_wanted *wanted = calloc(group->files, sizeof *wanted);
    group->places = calloc(group->files, sizeof *group->places);
    floe_status s = wanted && group->places ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < group->files; i++)
        s = floe_content_locate(content, &group->sources, floe_content_ref_of(&entries[i]), &wanted[i], err);
    if (!s) s = lay_out(group, wanted, limits, err);
    free(wanted);
    if (!s) return FLOE_OK;
    floe_fetch_group_free(group);
    *out = NULL;
    return s;
}
