/* Chooses the files of a group, and has the planner merge them into requests. */
#include "content/fetch_group.h"

#include "io/plan.h"
#include "util/buf.h"

#include <stdlib.h>

enum {
    FRAMING_BYTES = 64,  /* no more lies between neighbours in a row group */
    TRACKING_BYTES = 192 /* an entry, a place and a request */
};

void floe_fetch_group_free(floe_fetch_group *group) {
    if (!group) return;
    floe_sources_close(&group->sources);
    free(group->files);
    free(group->requests);
    free(group->data);
    free(group);
}

/* ---- Choosing the files ---- */

typedef struct {
    uint32_t first;  /* file */
    uint64_t wanted; /* bytes */
    bool scattered;
} shared_page;

typedef struct {
    floe_fetch_group *group;
    floe_fetch_group_limits limits;
    size_t file_cap;
    floe_map pages;
    const shared_page *last;       /* of the latest file that may share its page */
    uint64_t stored, plain, aside; /* what is fetched, the files' sizes, and those of scattered ones */
} choice;

static uint64_t key_of_shared_page(const floe_pack_item *item) {
    bool may_share = floe_item_is_in_page(item) && !floe_pack_item_is_alone(item);
    return may_share ? floe_page_key(item->pack, item->offset) : 0;
}

static void join_page(choice *c, shared_page *page, const floe_pack_item *item, bool scattered) {
    floe_group_file *files = c->group->files, *file = &files[c->group->count];
    file->start = item->place[1];
    file->size = (uint32_t)item->size;
    file->next = files[page->first].next;
    files[page->first].next = (uint32_t)c->group->count;
    page->wanted += item->size;
    page->scattered = scattered;
    c->last = page;
}

/* Adds the file if it fits. A group that sets bytes aside is charged half of them: of the two groups that the
 * budget is to hold, only the one in use has set any aside. */
static floe_status offer(choice *c, const floe_pack_item *item, bool *fits, floe_error *err) {
    floe_fetch_group *group = c->group;
    uint64_t key = key_of_shared_page(item);
    shared_page *page = key ? floe_map_get(&c->pages, key) : NULL;
    bool fetched = !c->limits.local && item->size && !(key && key == c->limits.held_page);
    bool scattered = page && (page->scattered || page != c->last);
    uint64_t stored = c->stored + (fetched && !page ? floe_pack_item_stored(item) + FRAMING_BYTES : 0);
    uint64_t aside = c->aside + (scattered ? item->size + (page->scattered ? 0 : page->wanted) : 0);
    uint64_t charge = stored + aside / 2 + (group->count + 1) * TRACKING_BYTES;
    *fits = !(item->flags & FLOE_ENTRY_DIVIDED) && floe_pack_item_is_possible(item) &&
            group->count < UINT32_MAX &&
            charge <= (group->count ? c->limits.usual_bytes : c->limits.most_bytes);
    if (!*fits) return FLOE_OK;

    if (!floe_array_reserve(group->files, c->file_cap, group->count + 1)) return floe_no_memory(err);
    group->files[group->count] =
        (floe_group_file){fetched ? 0 : FLOE_NO_PLACE, .next = (uint32_t)group->count};
    if (key && !page) {
        if (!(page = floe_map_put_new(&c->pages, key, sizeof *page))) return floe_no_memory(err);
        page->first = (uint32_t)group->count;
    }
    if (key) {
        join_page(c, page, item, scattered);
        group->held_page = scattered ? 0 : key;
    }
    c->stored = stored;
    c->aside = aside;
    c->plain += item->size;
    group->count++;
    return FLOE_OK;
}

static void set_aside(floe_fetch_group *group, const shared_page *page) {
    size_t i = page->first;
    do {
        floe_group_file *file = &group->files[i];
        file->scattered = true;
        file->aside = group->aside_bytes;
        group->aside_bytes += file->size;
        i = file->next;
    } while (i != page->first);
}

/* Narrows the limits to what is left for requests. */
static floe_status choose(floe_fetch_group *group, const floe_entry *entries, size_t count,
                          floe_fetch_group_limits *limits, floe_error *err) {
    choice c = {group, .limits = *limits};
    floe_status s = FLOE_OK;
    group->held_page = limits->held_page;
    for (bool fits = true; !s && fits && group->count < count;) {
        floe_pack_item item = floe_pack_item_of(&entries[group->count]);
        s = offer(&c, &item, &fits, err);
    }
    FLOE_EACH_VALUE (shared_page, page, &c.pages)
        if (!s && page->scattered) set_aside(group, page);
    floe_map_release_all(&c.pages);
    uint64_t ratio = floe_max(c.plain / (c.stored + 1), 1);
    limits->merge_gap = floe_min(limits->merge_gap, limits->most_gap / ratio);
    limits->most_bytes -= group->aside_bytes / 2;
    group->charge = group->count * TRACKING_BYTES;
    return s;
}

/* ---- Planning the requests ---- */

/* A long span is cut into requests of equal length. */
static floe_status add_span(floe_fetch_group *group, const floe_plan *plan, const floe_span *span,
                            uint64_t request_bytes, floe_error *err) {
    for (size_t i = span->first; i < span->end; i++) {
        floe_group_file *file = &group->files[plan->items[i].index];
        if (file->at != FLOE_NO_PLACE)
            file->at = group->bytes + (size_t)(plan->items[i].offset - span->offset);
    }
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
    floe_status s = floe_plan_init(&plan, wanted, group->count, &options, err);
    for (uint64_t gap = limits.merge_gap; !s; gap /= 4) {
        plan.options.merge_gap = floe_max(gap, FRAMING_BYTES);
        plan.planned = group->bytes = group->request_count = 0;
        for (floe_span span; !s && floe_plan_next(&plan, &span);)
            s = add_span(group, &plan, &span, limits.request_bytes, err);
        group->charge = group->bytes + group->count * TRACKING_BYTES;
        if (group->charge <= limits.most_bytes || gap <= FRAMING_BYTES) break;
    }
    floe_plan_release(&plan);
    return s;
}

static floe_status plan_requests(floe_content *content, floe_fetch_group *group, const floe_entry *entries,
                                 floe_fetch_group_limits limits, floe_error *err) {
    floe_wanted *wanted = calloc(group->count, sizeof *wanted);
    floe_status s = wanted ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < group->count; i++) {
        floe_pack_item item = floe_pack_item_of(&entries[i]);
        wanted[i].range.offset = item.offset;
        if (group->files[i].at != FLOE_NO_PLACE)
            wanted[i].range.length = (size_t)floe_pack_item_stored(&item);
        s = floe_content_source(content, &group->sources, &item, &wanted[i].source, err);
    }
    if (!s) s = lay_out(group, wanted, limits, err);
    free(wanted);
    return s;
}

floe_status floe_fetch_group_plan(floe_content *content, const floe_entry *entries, size_t count,
                                  floe_fetch_group_limits limits, floe_fetch_group **out, floe_error *err) {
    floe_fetch_group *group = *out = calloc(1, sizeof *group);
    if (!group) return floe_no_memory(err);
    floe_status s = choose(group, entries, count, &limits, err);
    if (!s && !group->count) {
        /* The file will be read straight to its place. The charge keeps the scan from running far past it. */
        group->count = 1;
        group->charge = limits.most_bytes;
    } else if (!s && !limits.local) {
        s = plan_requests(content, group, entries, limits, err);
    }
    if (!s) return FLOE_OK;
    floe_fetch_group_free(group);
    *out = NULL;
    return s;
}
