/* Sets the reader up, and has what all ways of reading need. */
#include "content/content.h"

#include "io/backend.h"
#include "io/blob/budget.h"

#include <stdlib.h>

/* S3 sends about 2 MiB over one connection in the time that a request waits for its first byte. Longer
 * requests cost both ends less, so a transfer gets them once it has enough for many connections. */
enum { USUAL_REQUEST = 2 << 20, LEAST_REQUEST = 512 << 10, MOST_REQUEST = 8 << 20, CONNECTIONS = 16 };
enum { MOST_PAGE_BYTES = 32 << 20, PAGE_SHARE = 8 /* of the budget for read-ahead */ };

floe_status floe_content_new(const floe_content_options *options, floe_content **out, floe_error *err) {
    floe_content *content = *out = calloc(1, sizeof *content);
    if (!content) return floe_no_memory(err);
    uint64_t budget = options->read_ahead_bytes ? options->read_ahead_bytes : FLOE_DEFAULT_BUDGET;
    content->options = *options;
    floe_open_packs_init(&content->open_packs, options->folder);
    floe_pages_init(&content->pages, (size_t)floe_min(budget / PAGE_SHARE, MOST_PAGE_BYTES));
    floe_suffix_cache_init(&content->suffix_cache, options->backend, options->env, options->suffix_bytes,
                           options->load_threads);
    floe_status s = floe_budget_new(budget, &content->read_ahead, err);
    if (!s) return FLOE_OK;
    floe_content_free(content);
    *out = NULL;
    return s;
}

void floe_content_free(floe_content *content) {
    if (!content) return;
    floe_open_packs_release(&content->open_packs);
    floe_pages_release(&content->pages);
    floe_suffix_cache_release(&content->suffix_cache);
    floe_budget_free(content->read_ahead);
    free(content);
}

void floe_content_forget(floe_content *content, const floe_map *kept) {
    floe_open_packs_keep_only(&content->open_packs, kept);
    floe_suffix_cache_clear(&content->suffix_cache);
    floe_pages_clear(&content->pages);
}

floe_status floe_content_failure(floe_status s, const char *path, floe_error *err) {
    return floe_wrap(err, s == FLOE_NOT_FOUND ? FLOE_CORRUPT : s, "cannot read %s", floe_quote(path));
}

floe_status floe_content_check_place(const floe_entry *entry, floe_error *err) {
    floe_pack_item item = floe_pack_item_of(entry);
    char name[FLOE_PACK_NAME_SIZE];
    if (floe_pack_item_is_possible(&item)) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "%s refers to item %" PRIu32 " of %s, at a place that no pack has",
                     floe_quote(entry->path), item.number, floe_pack_item_object(&item, name));
}

floe_status floe_content_source(floe_content *content, floe_map *sources, const floe_pack_item *item,
                                floe_source **out, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    uint64_t key = floe_item_pack_key(item);
    if ((*out = floe_map_get(sources, key))) return FLOE_OK; /* spares most files the making of a name */
    return floe_sources_get(sources, key, content->options.backend, floe_pack_item_object(item, name),
                            FLOE_UNKNOWN_LENGTH, 0, out, err);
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
