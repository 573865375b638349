/* Reads whole files: from an open pack where that works, and else through the backend. */
#include "content/content.h"

#include "io/backend.h"
#include "io/blob/budget.h"
#include "io/reread.h"
#include "util/cursor.h"
#include "util/parallel_for.h"

#include <stdlib.h>

/* Reading a file from an open pack costs its bytes, and about as much as FILE_COST more. */
enum { FILE_COST = 2 << 10, WORTH_A_THREAD = 2 << 20, BETWEEN_INTERRUPTS = 64 << 20 };
/* S3 sends about 2 MiB over one connection in the time that a request waits for its first byte. Longer
 * requests cost both ends less, so a transfer gets them once it has enough for many connections. */
enum { USUAL_REQUEST = 2 << 20, LEAST_REQUEST = 512 << 10, MOST_REQUEST = 8 << 20, CONNECTIONS = 16 };
enum { LEAST_PIECE = 64 << 10, USUAL_GAP = 128 << 10 /* read along with each file of a batch */ };

floe_status floe_content_new(const floe_content_options *options, floe_content **out, floe_error *err) {
    floe_content *content = *out = calloc(1, sizeof *content);
    if (!content) return floe_no_memory(err);
    content->options = *options;
    floe_open_packs_init(&content->open_packs, options->folder);
    floe_suffixes_init(&content->suffixes, options->backend, options->env, options->suffix_bytes,
                       options->load_threads);
    floe_status s = floe_budget_new(options->read_ahead_bytes, &content->read_ahead, err);
    if (!s) return FLOE_OK;
    floe_content_free(content);
    *out = NULL;
    return s;
}

void floe_content_free(floe_content *content) {
    if (!content) return;
    floe_open_packs_release(&content->open_packs);
    floe_suffixes_release(&content->suffixes);
    floe_budget_free(content->read_ahead);
    free(content);
}

void floe_content_forget(floe_content *content, const floe_map *kept) {
    floe_cache_clear(&content->suffixes.in_memory);
    floe_cache_clear(&content->suffixes.spilled);
    floe_open_packs_keep_only(&content->open_packs, kept);
}

floe_status floe_content_failure(floe_status s, const char *path, floe_error *err) {
    return floe_wrap(err, s == FLOE_NOT_FOUND ? FLOE_CORRUPT : s, "cannot read %s", floe_quote(path));
}

/* One request, and another if `flags` allow that and the bytes seem damaged. */
static floe_status fetch(floe_content *content, const floe_entry *entry, unsigned flags, void *data,
                         floe_error *err) {
    floe_content_ref ref = floe_content_ref_of(entry);
    char name[FLOE_PACK_NAME_SIZE];
    floe_read read = {floe_pack1_name(ref.pack, name), .flags = flags, .offset = ref.offset,
                      .length = (size_t)ref.stored, .data = data};
    do {
        floe_status s = floe_backend_read(content->options.backend, &read, err);
        if (s) return floe_content_failure(s, entry->path, err);
        if (floe_content_ref_matches(ref, data)) return FLOE_OK;
    } while (floe_should_reread(FLOE_CORRUPT, &read.flags));
    return floe_damaged(err, name, ref.offset, "%s is damaged: its content does not match its checksum",
                        floe_quote(entry->path));
}

floe_status floe_content_read_one(floe_content *content, const floe_entry *entry, void *data,
                                  floe_error *err) {
    if (floe_open_packs_read(&content->open_packs, entry, 1, &data)) return FLOE_OK;
    return fetch(content, entry, 0, data, err);
}

floe_status floe_content_locate(floe_content *content, floe_map *sources, floe_content_ref ref,
                                floe_wanted *out, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    *out = (floe_wanted){floe_map_get(sources, ref.pack), {ref.offset, (size_t)ref.stored, NULL}};
    if (out->source) return FLOE_OK; /* spares most files the making of a name */
    return floe_sources_get(sources, ref.pack, content->options.backend, floe_pack1_name(ref.pack, name),
                            FLOE_UNKNOWN_LENGTH, 0, &out->source, err);
}

typedef struct {
    floe_content *content;
    const floe_entry *entries;
    size_t count;
    void *const *data;
    floe_range_visitor visit;
    void *context;
    floe_plan_options plan;
    uint64_t memory, piece_bytes;

    size_t *completes; /* for each range: the entry whose last piece it is, or `count` */
    floe_buf again;
    size_t visited;
    bool visit_failed;
} batch;

static floe_status check_and_pass_on(batch *b, size_t index, floe_view bytes, floe_error *err) {
    if (b->visited++ % 256 == 0) FLOE_TRY(floe_check_interrupt(b->content->options.env, err));
    if (index == b->count) return FLOE_OK;
    const floe_entry *entry = &b->entries[index];
    if (b->data) bytes = floe_view_at(b->data[index], (size_t)entry->size);
    if (bytes.len && !floe_content_ref_matches(floe_content_ref_of(entry), bytes.data)) {
        floe_buf_clear(&b->again);
        void *to = b->data ? b->data[index] : floe_buf_extend(&b->again, bytes.len);
        if (!to) return floe_no_memory(err);
        FLOE_TRY(fetch(b->content, entry, FLOE_READ_COLD, to, err));
        bytes.data = to;
    }
    return b->visit ? b->visit(b->context, index, bytes, err) : FLOE_OK;
}

static floe_status on_range(void *context, size_t index, floe_view bytes, floe_error *err) {
    batch *b = context;
    floe_status s = check_and_pass_on(b, b->completes[index], bytes, err);
    b->visit_failed = s != FLOE_OK;
    return s;
}

static size_t pieces_of(const batch *b, const floe_entry *entry) {
    uint64_t stored = floe_content_ref_of(entry).stored;
    return b->piece_bytes && stored ? (size_t)((stored - 1) / b->piece_bytes + 1) : 1;
}

static floe_status list_ranges(batch *b, floe_map *sources, floe_wanted *wanted, floe_error *err) {
    for (size_t i = 0, at = 0; i < b->count; i++) {
        const floe_entry *entry = &b->entries[i];
        floe_wanted whole;
        FLOE_TRY(floe_content_locate(b->content, sources, floe_content_ref_of(entry), &whole, err));
        for (size_t left = pieces_of(b, entry), done = 0; left; left--, at++) {
            size_t length = (whole.range.length - done) / left;
            uint8_t *to = b->data && length ? (uint8_t *)b->data[i] + done : NULL;
            wanted[at] = (floe_wanted){whole.source, {whole.range.offset + done, length, to}};
            b->completes[at] = left == 1 ? i : b->count;
            done += length;
        }
    }
    return FLOE_OK;
}

static floe_status read_batch(batch *b, floe_error *err) {
    floe_map sources = {0};
    size_t ranges = 0;
    for (size_t i = 0; i < b->count; i++) ranges += pieces_of(b, &b->entries[i]);
    floe_wanted *wanted = calloc(ranges + 1, sizeof *wanted);
    b->completes = calloc(ranges + 1, sizeof *b->completes);
    floe_status s = wanted && b->completes ? list_ranges(b, &sources, wanted, err) : floe_no_memory(err);
    if (!s) s = floe_planner_read_within(wanted, ranges, &b->plan, b->memory, on_range, b, err);
    if (floe_is_damage(s) && !b->visit_failed)
        s = b->count == 1 ? floe_content_failure(s, b->entries->path, err)
                          : floe_wrap(err, FLOE_CORRUPT, "a pack is damaged");
    floe_sources_close(&sources);
    floe_buf_release(&b->again);
    free(b->completes);
    free(wanted);
    return s;
}

floe_status floe_content_read(floe_content *content, const floe_entry *entries, size_t count,
                              void *const *data, floe_range_visitor visit, void *context, floe_error *err) {
    batch b = {
        content, entries, count, data, visit, context, content->options.plan, .memory = FLOE_PLANNER_MEMORY};
    return read_batch(&b, err);
}

uint64_t floe_content_request_bytes(const floe_content *content, uint64_t budget, uint64_t total) {
    uint64_t most = floe_min(floe_max(total / CONNECTIONS, USUAL_REQUEST), MOST_REQUEST);
    uint64_t usual = floe_min(floe_max(budget / 32, LEAST_REQUEST), most);
    return floe_max(
        floe_min(content->options.plan.merge_cap ? content->options.plan.merge_cap : usual, budget / 8), 1);
}

uint64_t floe_content_merge_gap(const floe_content *content) {
    uint64_t gap = content->options.plan.merge_gap;
    return gap == FLOE_NO_GAP ? 0 : gap ? gap : floe_backend_merge_gap(content->options.backend);
}

typedef struct {
    floe_content *content;
    const floe_entry *entries;
    void *const *data;
} copying;

static size_t copy_slice(void *context, size_t first, size_t count) {
    const copying *c = context;
    return floe_open_packs_read(&c->content->open_packs, c->entries + first, count, c->data + first);
}

/* Copies the next of `count` files, up to a long one. Returns whether it did all that it tried. */
static bool copy_stretch(copying c, size_t count, size_t *done) {
    size_t files = 0;
    uint64_t cost = 0;
    for (; files < count && cost < BETWEEN_INTERRUPTS && c.entries[files].size <= FLOE_SMALL_FILE_BYTES;
         files++)
        cost += c.entries[files].size + FILE_COST;
    size_t copied = floe_parallel_for(c.content->options.copy_threads, files,
                                      (size_t)(files * WORTH_A_THREAD / cost) + 1, copy_slice, &c);
    *done += copied;
    return copied == files;
}

floe_status floe_content_fill(floe_content *content, const floe_entry *entries, size_t count,
                              void *const *data, uint64_t budget, floe_error *err) {
    /* Open packs need no plan. The planner takes over from the first small file that they do not give. */
    size_t done = 0;
    while (done < count && content->options.folder) {
        FLOE_TRY(floe_check_interrupt(content->options.env, err));
        if (entries[done].size > FLOE_SMALL_FILE_BYTES) {
            FLOE_TRY(fetch(content, &entries[done], 0, data[done], err));
            done++;
        } else if (!copy_stretch((copying){content, entries + done, data + done}, count - done, &done)) {
            break;
        }
    }
    if (done == count) return FLOE_OK;

    /* A long file comes in pieces, each straight to its place, since one connection is slow. */
    batch b = {content, entries + done, count - done, data + done, .plan = content->options.plan};
    if (!budget) budget = FLOE_DEFAULT_BUDGET;
    uint64_t total = b.count * USUAL_GAP;
    for (size_t i = 0; i < b.count; i++) total += floe_content_ref_of(&b.entries[i]).stored;
    b.plan.merge_cap = floe_content_request_bytes(content, budget, total);
    b.piece_bytes = floe_max(b.plan.merge_cap, LEAST_PIECE);
    b.memory = budget - b.plan.merge_cap;
    return read_batch(&b, err);
}
