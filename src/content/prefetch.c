/* Keeps a queue of groups, and starts and awaits their requests in order. */
#include "content/prefetch.h"

#include "os/bulk.h"
#include "util/source.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_UNDER_WAY = 256,
    LAST_REQUESTS = 32,
    SPARE_BYTES = 32 << 20, /* malloc itself reuses shorter buffers, and takes longer ones from the kernel */
    PLAIN_GROUP_BYTES = 8 << 20,
    RAMP = 8, /* a scan is taken to go on for this many times what it has used */
    /* Fetched at the start. It grows with what has been used, since a caller may want only a few files. */
    FIRST_AHEAD_BYTES = 64 << 20
};

/* Takes back the requests that have not been awaited. */
static void cancel_requests(floe_prefetch *p, floe_fetch_group *group) {
    for (; group->started > group->awaited; p->under_way--) {
        floe_group_request *r = &group->requests[--group->started];
        if (r->under_way) r->source->ops.cancel(r->source->self, r->ticket);
        r->under_way = false;
    }
}

static void drop_first(floe_prefetch *p) {
    floe_fetch_group *group = p->first;
    cancel_requests(p, group);
    if (!(p->first = group->next)) p->last = NULL;
    if (group == p->waiting)
        p->waiting = NULL;
    else
        p->held -= group->charge;
    p->dropped += group->charge;
    if (group == p->has_aside) p->has_aside = NULL;
    if (!p->spare && group->data && group->bytes >= SPARE_BYTES) {
        p->spare = group->data;
        group->data = NULL;
    }
    floe_fetch_group_free(group);
}

static void forget_aside(floe_prefetch *p) {
    for (size_t i = 0; p->has_aside && i < p->has_aside->count; i++) p->has_aside->files[i].is_aside = false;
    p->has_aside = NULL;
}

static void free_aside(floe_prefetch *p) {
    forget_aside(p);
    free(p->aside);
    p->aside = NULL;
    p->aside_cap = 0;
}

void floe_prefetch_release(floe_prefetch *p) {
    while (p->first) drop_first(p);
    free(p->spare);
    p->spare = NULL;
    free_aside(p);
    if (p->reader.cache) floe_pages_give(p->reader.cache, &p->reader);
}

/* A mixed group is of use only once it is whole, so the next leaves it the bandwidth until it nearly is. */
static bool must_yield(const floe_prefetch *p, const floe_fetch_group *group) {
    return p->mixed && group != p->first && p->first->request_count - p->first->awaited > LAST_REQUESTS;
}

/* A request that fails to start leaves its files to a plain read. */
static void start_requests(floe_prefetch *p) {
    /* The child of a fork would otherwise repeat its parent's requests one by one, as it awaits them. */
    for (floe_fetch_group *group = p->first; group && p->fork_generation != floe_fork_generation();
         group = group->next)
        cancel_requests(p, group);
    p->fork_generation = floe_fork_generation();
    for (floe_fetch_group *group = p->first; group && group != p->waiting && !must_yield(p, group);
         group = group->next)
        for (; group->started < group->request_count; p->under_way++) {
            if (p->under_way == MOST_UNDER_WAY) return;
            floe_group_request *r = &group->requests[group->started++];
            floe_range range = {r->offset, r->length, group->data + r->at};
            r->under_way = !r->source->ops.start(r->source->self, &range, &r->ticket, NULL);
        }
}

/* Memory that has been touched is far quicker to fill than new memory. */
static uint8_t *take_buffer(floe_prefetch *p, size_t bytes) {
    uint8_t *data = realloc(p->spare, bytes);
    if (data) p->spare = NULL;
    floe_bulk_advise(data, bytes);
    return data;
}

/* The groups share one second buffer, so the budget keeps room for the longest that any of them needs. */
static bool has_room(const floe_prefetch *p) {
    uint64_t charged = p->held + p->waiting->charge;
    for (const floe_fetch_group *group = p->first; group; group = group->next)
        if (charged + group->aside_bytes > p->budget) return false;
    return true;
}

static floe_status launch(floe_prefetch *p, floe_error *err) {
    floe_fetch_group *group = p->waiting;
    if (group && (group == p->first || has_room(p))) {
        if (p->held + group->charge + p->aside_cap > p->budget) free_aside(p);
        if (group->bytes && !(group->data = take_buffer(p, group->bytes))) return floe_no_memory(err);
        p->held += group->charge;
        p->waiting = NULL;
    }
    start_requests(p);
    return FLOE_OK;
}

floe_status floe_prefetch_advance(floe_prefetch *p, uint64_t file, floe_error *err) {
    while (p->first && p->first->first + p->first->count <= file) drop_first(p);
    p->queued = floe_max(p->queued, file);
    return launch(p, err);
}

bool floe_prefetch_wants_more(const floe_prefetch *p) {
    if (p->local) return !p->first;
    if (p->waiting) return false;
    return p->first == p->last || (p->under_way < MOST_UNDER_WAY && p->held < FIRST_AHEAD_BYTES + p->dropped);
}

floe_status floe_prefetch_add(floe_prefetch *p, const floe_entry *entries, size_t count, floe_error *err) {
    /* Half of the budget, so that one group can come while another is used. */
    floe_fetch_group_limits limits = {
        .most_bytes = p->budget / 2,
        .usual_bytes = p->mixed ? p->budget / 2 : floe_min(p->budget / 8, PLAIN_GROUP_BYTES),
        .merge_gap = floe_content_merge_gap(p->content),
        .most_gap = p->most_gap,
        .held_page = p->held_page,
        .local = p->local,
        .request_bytes = floe_content_request_bytes(p->content, p->budget, RAMP * p->dropped)};
    if (!p->reader.cache) p->reader = floe_pages_take(&p->content->pages);
    FLOE_TRY(floe_fetch_group_plan(p->content, entries, count, limits, &p->waiting, err));
    *(p->last ? &p->last->next : &p->first) = p->waiting;
    p->last = p->waiting;
    p->last->first = p->queued;
    p->queued += p->last->count;
    p->held_page = p->last->held_page;
    return launch(p, err);
}

/* Awaits requests until the group's first `bytes` are there. What failed reads as zeros, and so fails its
 * checksum. Damage is left for the plain read to report, which can tell whose it is. */
static floe_status await_bytes(floe_prefetch *p, floe_fetch_group *group, size_t bytes, floe_error *err) {
    while (group->awaited < group->request_count && group->requests[group->awaited].at < bytes) {
        start_requests(p);
        floe_group_request *r = &group->requests[group->awaited++];
        floe_status s = r->under_way ? r->source->ops.wait(r->source->self, r->ticket, err) : FLOE_CORRUPT;
        r->under_way = false;
        p->under_way--;
        if (s) memset(group->data + r->at, 0, r->length);
        if (s && !floe_is_damage(s)) return s;
    }
    return FLOE_OK;
}

/* ---- Reading ---- */

/* Copies all the files of a scattered page, which has just given `item`, to the second buffer. Those that are
 * not set aside will unpack it again. */
static void set_aside(floe_prefetch *p, floe_fetch_group *group, size_t index, const floe_pack_item *item) {
    if (p->has_aside != group) {
        forget_aside(p);
        if (p->aside_cap < group->aside_bytes) {
            free_aside(p);
            p->aside = floe_bulk_malloc(group->aside_bytes);
            p->aside_cap = p->aside ? group->aside_bytes : 0;
        }
        if (!p->aside) return;
        p->has_aside = group;
    }
    for (size_t i = group->files[index].next; i != index; i = group->files[i].next) {
        floe_group_file *file = &group->files[i];
        floe_view bytes;
        if (!floe_page_reader_lend(&p->reader, item, file->start, file->size, &bytes)) break;
        memcpy(p->aside + file->aside, bytes.data, bytes.len);
        file->is_aside = true;
    }
}

static bool unpack(floe_prefetch *p, floe_fetch_group *group, size_t index, const floe_pack_item *item,
                   void *data) {
    const floe_group_file *file = &group->files[index];
    if (file->is_aside) return floe_item_matches(item, memcpy(data, p->aside + file->aside, file->size));
    bool done;
    if (file->at == FLOE_NO_PLACE) {
        done = floe_content_unpack_nearby(p->content, &p->reader, item, data);
    } else {
        floe_view stored = {group->data + file->at, (size_t)floe_pack_item_stored(item)};
        done = floe_page_reader_reuse(&p->reader, item, data) ||
               !floe_page_reader_unpack(&p->reader, item, stored, data, NULL);
    }
    if (done && file->scattered) set_aside(p, group, index, item);
    return done;
}

floe_status floe_prefetch_read(floe_prefetch *p, uint64_t file, const floe_entry *entry, void *data,
                               bool *done, floe_error *err) {
    floe_fetch_group *group = p->first;
    floe_pack_item item = floe_pack_item_of(entry);
    if ((*done = !item.size)) return FLOE_OK;
    for (; group && group != p->waiting && file >= group->first + group->count; group = group->next)
        FLOE_TRY(await_bytes(p, group, group->bytes, err)); /* or its requests might hold all places */
    if (!group || group == p->waiting || !group->files || file < group->first) return FLOE_OK;
    size_t index = (size_t)(file - group->first), at = group->files[index].at;
    if (at != FLOE_NO_PLACE) FLOE_TRY(await_bytes(p, group, at + (size_t)floe_pack_item_stored(&item), err));
    if (floe_item_is_in_page(&item))
        *done = unpack(p, group, index, &item, data);
    else if (at != FLOE_NO_PLACE)
        *done = floe_item_matches(&item, memcpy(data, group->data + at, (size_t)item.size));
    return FLOE_OK;
}
