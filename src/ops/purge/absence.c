/* Searches a whole store for what is left of the selected files. It goes by the objects that the storage
 * lists and not by versions, so that it also finds what no version reaches.
 *
 * A pack has no names. Its item is accounted for by any row that refers to it: were it one of the files, that
 * row would be found. Any other item could be theirs, and so spoils the proof. */
#include "ops/purge/absence.h"

#include "content/content.h"
#include "io/backend.h"
#include "io/cache/prune.h"
#include "ops/purge/object_search.h"
#include "table/properties.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_SEARCHING = 16,
    SEARCHING_BYTES = 128 << 20,
    PART_GUESS = 16 << 20, /* the memory for a pack's suffix, or for some row groups of a listing */
    EXPANSION_GUESS = 8,
    MOST_PASSES = 50
};

typedef struct {
    floe_object_search search;
    floe_item item;
    floe_buf text; /* the name, a NUL, and the id of an old version */
    uint64_t key;
} job;

typedef struct {
    floe_absence *absence;
    floe_pipeline *jobs;
    floe_map listings, packs; /* that exist, by id and by floe_pack_key */
    floe_map listed;          /* by the hash of the name */
    floe_buf waiting;         /* the packs, until all listings are searched: a floe_item and two texts each */
} pass;

void floe_absence_release(floe_absence *a) {
    floe_map_release(&a->searched);
    floe_map_release(&a->tainted);
    floe_named_items_release(&a->references);
}

static uint64_t key_of(const char *name, const char *version) {
    return floe_hash(floe_view_of(name)) + (*version ? floe_hash(floe_view_of(version)) : 0);
}

static floe_status report(floe_absence *a, uint64_t key, const char *path, const floe_error *trace,
                          floe_error *err) {
    if (!a->traces++) a->first = *trace;
    if (a->found) a->found(a->context, path, trace->message);
    return floe_map_put(&a->tainted, key, a) ? FLOE_OK : floe_no_memory(err);
}

enum { PLACE_SIZE = 2 * FLOE_QUOTE_SIZE + 32 };
static const char *place_of(const char *name, const char *version, char out[PLACE_SIZE]) {
    snprintf(out, PLACE_SIZE, "%s%s%s%s", *version ? "the old version " : "",
             *version ? floe_quote(version) : "", *version ? " of " : "", floe_quote(name));
    return out;
}

/* ---- Searching objects side by side ---- */

static const char *version_of(job *j) { return floe_buf_string(&j->text) + strlen(j->search.name) + 1; }

static floe_status run_job(void *context, void *slot, floe_error *err) {
    job *j = slot;
    (void)context;
    floe_backend *old = NULL;
    if (*version_of(j)) FLOE_TRY(floe_backend_open_version(j->search.backend, version_of(j), &old, err));
    if (old) j->search.backend = old;
    floe_status s = floe_object_search_run(&j->search, j->item, err);
    floe_backend_close(old);
    return s;
}

static floe_status add_references(floe_absence *a, const floe_map *more, floe_error *err) {
    for (const floe_map_slot *slot = more->slots; slot && slot < more->slots + more->cap; slot++) {
        if (!slot->value) continue;
        floe_bitmap *items = floe_named_items_of(&a->references, slot->key);
        FLOE_TRY(items ? floe_bitmap_union(items, slot->value, err) : floe_no_memory(err));
    }
    return FLOE_OK;
}

static floe_status end_job(void *context, void *slot, floe_status s, floe_error *err) {
    pass *p = context;
    floe_absence *a = p->absence;
    job *j = slot;
    floe_error trace = *err;
    char place[PLACE_SIZE];
    place_of(j->search.name, version_of(j), place);
    if (s == FLOE_NOT_FOUND) {
        floe_map_remove(&p->listed, j->key);
        floe_map_remove(&a->searched, j->key);
        return FLOE_OK;
    }
    if (s == FLOE_CORRUPT || s == FLOE_UNSUPPORTED) {
        floe_error_prefix(&trace, s, "cannot search %s", place);
        FLOE_TRY(report(a, j->key, NULL, &trace, err));
    } else if (s) {
        return s;
    }
    FLOE_EACH_STRING (path, &j->search.found) {
        floe_error_set(&trace, FLOE_EXISTS, "%s%s is in %s",
                       j->item.kind == FLOE_ITEM_LISTING ? "" : "the name ", floe_quote(path), place);
        FLOE_TRY(report(a, j->key, path, &trace, err));
    }
    if (j->search.nameless_bytes) {
        a->nameless_bytes += j->search.nameless_bytes;
        floe_error_set(&trace, FLOE_EXISTS,
                       "%s holds %" PRIu64 " bytes without a name, which could be those of any file that was "
                       "removed or never committed: run purge with --ignore-missing",
                       place, j->search.nameless_bytes);
        FLOE_TRY(report(a, j->key, NULL, &trace, err));
    }
    FLOE_TRY(add_references(a, &j->search.references, err));
    a->done.files++;
    a->done.bytes += j->item.size;
    return floe_store_report(a->store, &a->done, err);
}

static void release_job(void *context, void *slot) {
    job *j = slot;
    (void)context;
    floe_buf_release(&j->text);
    floe_object_search_release(&j->search);
}

static floe_status start_job(pass *p, const char *name, const char *version, floe_item item,
                             floe_error *err) {
    const floe_absence *a = p->absence;
    job *j = floe_pipeline_slot(p->jobs);
    floe_buf_clear(&j->text);
    floe_object_search_release(&j->search);
    floe_buf_append(&j->text, name, strlen(name) + 1);
    floe_buf_text(&j->text, version);
    FLOE_TRY(floe_buf_status(&j->text, err));
    j->search = (floe_object_search){a->selection, &p->listings, .backend = floe_store_cold(a->store),
                                     .name = floe_buf_string(&j->text)};
    if (item.kind == FLOE_ITEM_PACK) {
        j->search.named = floe_map_get(&a->references, item.id);
        j->search.by_checksum = a->older && !*version && !floe_inventory_find(a->older, item.kind, item.id);
    }
    j->item = item;
    j->key = key_of(name, version);
    bool is_read_whole = item.kind != FLOE_ITEM_PACK && item.kind != FLOE_ITEM_LISTING;
    uint64_t weight = is_read_whole ? item.size : floe_min(item.size * EXPANSION_GUESS, PART_GUESS);
    return floe_pipeline_submit(p->jobs, weight, err);
}

static floe_status put_off(pass *p, const char *name, const char *version, floe_item item, floe_error *err) {
    floe_buf_append(&p->waiting, &item, sizeof item);
    floe_buf_append(&p->waiting, name, strlen(name) + 1);
    floe_buf_append(&p->waiting, version, strlen(version) + 1);
    return floe_buf_status(&p->waiting, err);
}

static floe_status search_packs(pass *p, floe_error *err) {
    for (size_t at = 0; at < p->waiting.len;) {
        floe_item item;
        memcpy(&item, p->waiting.data + at, sizeof item);
        const char *name = (const char *)p->waiting.data + at + sizeof item,
                   *version = name + strlen(name) + 1;
        at += sizeof item + strlen(name) + strlen(version) + 2;
        FLOE_TRY(start_job(p, name, version, item, err));
    }
    return floe_pipeline_drain(p->jobs, err);
}

/* ---- Listing ---- */

static bool is_foreign_data(const char *name) {
    const char *ending = strrchr(name, '.');
    floe_view text = floe_view_of(name);
    return (floe_view_starts(text, floe_view_of("data/")) ||
            floe_view_starts(text, floe_view_of("packs/"))) &&
           ending && (!strcmp(ending, ".parquet") || !strcmp(ending, ".orc") || !strcmp(ending, ".avro"));
}

static bool note_existing(pass *p, floe_item item, uint64_t key) {
    bool is_listing = item.kind == FLOE_ITEM_LISTING; /* or a pack of format 1 */
    if (is_listing && !floe_map_put(&p->listings, item.id, p)) return false;
    if ((is_listing || item.kind == FLOE_ITEM_PACK) &&
        !floe_map_put(&p->packs, floe_pack_key(item.id, is_listing), p))
        return false;
    return floe_map_put(&p->listed, key, p);
}

static bool holds_no_path(floe_item_kind kind) {
    return kind == FLOE_ITEM_VECTORS || kind == FLOE_ITEM_MANIFEST_LIST || kind == FLOE_ITEM_CONTENT_LIST;
}

static floe_status consider(pass *p, const char *name, const char *version, uint64_t size, floe_error *err) {
    floe_absence *a = p->absence;
    floe_item item = {.size = size};
    uint64_t key = key_of(name, version);
    bool known = floe_item_of_name(name, &item) || floe_foreign_item_of_name(name, &item);
    if (!*version && known && !note_existing(p, item, key)) return floe_no_memory(err);
    if (known ? holds_no_path(item.kind) : !is_foreign_data(name)) return FLOE_OK;
    if (floe_map_get(&a->searched, key) || (a->cleared && floe_map_get(a->cleared, key))) return FLOE_OK;
    if (!floe_map_put(&a->searched, key, a)) return floe_no_memory(err);
    if (known) return (item.kind == FLOE_ITEM_PACK ? put_off : start_job)(p, name, version, item, err);
    floe_error trace;
    char place[PLACE_SIZE];
    floe_error_set(&trace, FLOE_EXISTS,
                   "cannot search %s, which floeberg did not write: remove it, once no version holds it",
                   place_of(name, version, place));
    return report(a, key, NULL, &trace, err);
}

static floe_status on_object(void *context, const floe_object *object, floe_error *err) {
    return consider(context, object->name, "", object->size, err);
}

static floe_status on_old_version(void *context, const floe_remnant *remnant, floe_error *err) {
    if (remnant->kind != FLOE_REMNANT_OLD_VERSION) return FLOE_OK;
    return consider(context, remnant->name, remnant->id, remnant->size, err);
}

static bool is_listed(void *context, floe_view name) {
    return floe_map_get(&((pass *)context)->listed, floe_hash(name));
}

/* A copy of an object that is gone may hold anything. */
static floe_status clear_caches(pass *p, floe_error *err) {
    floe_store *store = p->absence->store;
    floe_error trace;
    floe_cache_clear(&floe_store_index_io(store)->units);
    floe_listings_forget(floe_store_listings(store));
    floe_content_forget(floe_store_content(store), &p->packs);
    floe_status s = floe_hot_tier_prune(floe_store_tiered(store), is_listed, p, &trace);
    if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
    if (!s) return FLOE_OK;
    floe_error_prefix(&trace, s, "cannot clear the hot tier");
    return report(p->absence, 0, NULL, &trace, err);
}

/* Packs are listed before listings, since a writer makes them in that order, and are searched last. Listings
 * come before manifests, whose search asks which exist. Old versions are listed last, since an object may
 * become one meanwhile. */
static floe_status search_all(pass *p, floe_error *err) {
    static const char *const folders[] = {"packs/", "data/", "_index/", "metadata/"};
    floe_backend *cold = floe_store_cold(p->absence->store);
    for (size_t i = 0; i < FLOE_COUNT(folders); i++) {
        floe_list_options options = {.size = sizeof options, .prefix = folders[i]};
        FLOE_TRY(floe_backend_list(cold, &options, on_object, p, err));
    }
    FLOE_TRY(floe_pipeline_drain(p->jobs, err));
    FLOE_TRY(floe_backend_list_remnants(cold, FLOE_REMNANT_OLD_VERSION, on_old_version, p, err));
    FLOE_TRY(floe_pipeline_drain(p->jobs, err));
    FLOE_TRY(search_packs(p, err));
    return clear_caches(p, err);
}

floe_status floe_absence_search(floe_absence *a, floe_error *err) {
    pass p = {.absence = a};
    floe_pipeline_options options = {MOST_SEARCHING, sizeof(job), SEARCHING_BYTES, .context = &p,
                                     run_job,        end_job,     release_job};
    floe_status s = floe_store_pipeline(a->store, options, &p.jobs, err);
    if (!s) s = search_all(&p, err);
    floe_pipeline_free(p.jobs);
    floe_buf_release(&p.waiting);
    floe_map_release(&p.listings);
    floe_map_release(&p.packs);
    floe_map_release(&p.listed);
    return s;
}

floe_status floe_absence_result(const floe_absence *a, floe_error *err) {
    if (!a->traces) return FLOE_OK;
    return floe_fail(err, FLOE_EXISTS, "the erasure is not proven, for %" PRIu64 " reason%s: %s", a->traces,
                     a->traces == 1 ? "" : "s, the first of them", a->first.message);
}

/* ---- The public check ---- */

static floe_status on_upload(void *context, const floe_remnant *upload, floe_error *err) {
    floe_error trace;
    floe_error_set(&trace, FLOE_EXISTS,
                   "cannot search the partial upload %s: let it finish, or run purge with --ignore-missing",
                   floe_quote(upload->name));
    return report(context, key_of(upload->name, upload->id), NULL, &trace, err);
}

/* A file can slip past a listing only if it is copied and its old listing removed. A commit of gc or purge
 * lies between the two, so a pass that saw none has missed nothing. */
static floe_status search_until_still(floe_absence *a, floe_metadata **before, floe_error *err) {
    for (unsigned passes = 0; passes <= MOST_PASSES; passes++) {
        floe_metadata *head;
        FLOE_TRY(floe_catalog_load(floe_store_catalog(a->store), *before, 0, &head, err));
        bool still = passes && !floe_sweeps_differ(*before, head);
        floe_metadata_release(*before);
        *before = head;
        if (still || (passes && a->traces)) return FLOE_OK;
        FLOE_TRY(floe_absence_search(a, err));
    }
    return floe_fail(err, FLOE_CONFLICT, "gc or purge ran during each of %d searches: try again",
                     MOST_PASSES);
}

floe_status floe_store_verify_absent(floe_store *store, const floe_absence_options *options,
                                     floe_progress *done, floe_error *err) {
    floe_absence_options o;
    floe_selection selection;
    floe_sized_copy(&o, options);
    floe_purge_options choice = {sizeof choice, FLOE_PURGE_RECURSIVE, o.paths, .path_count = o.path_count};
    floe_absence absence = {store, &selection, .found = o.found, .context = o.context};
    floe_state *state = floe_store_state(store);
    floe_metadata *head = floe_metadata_retain(state->metadata);
    floe_state_release(state);
    floe_status s = floe_selection_init(&selection, &choice, err);
    /* Uploads come first, since one may become a pack meanwhile. */
    if (!s)
        s = floe_backend_list_remnants(floe_store_cold(store), FLOE_REMNANT_PARTIAL_UPLOAD, on_upload,
                                       &absence, err);
    if (!s) s = search_until_still(&absence, &head, err);
    if (!s) s = floe_absence_result(&absence, err);
    if (done) *done = absence.done;
    floe_metadata_release(head);
    floe_absence_release(&absence);
    floe_selection_release(&selection);
    return s;
}
