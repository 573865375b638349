/* Follows manifests and index roots, and reads each once however many snapshots share it. */
#include "table/mark.h"

#include "iceberg/reach.h"
#include "index/shard.h"
#include "table/properties.h"
#include "util/hash.h"
#include "util/json.h"

#include <stdlib.h>

enum { ROOTS_AT_ONCE = 16, MOST_TRIES = 50 };

typedef struct {
    floe_store *store;
    floe_inventory *inventory;
    unsigned mark;
    floe_map unlisted; /* hashes of the paths that were entered though they are not in the inventory */
    bool in_content;   /* it walks a content snapshot */
    const floe_snapshot **snapshots;
    size_t count;
    floe_index_io io;
} marking;

/* Takes what comes before the first comma off a list. */
static floe_view take_word(const char **list) {
    floe_view word = floe_view_at(*list, strcspn(*list, ","));
    *list += word.len + ((*list)[word.len] == ',');
    return word;
}

static bool must_be_whole(const marking *m, const floe_item *item) {
    const floe_map *dead = m->inventory->dead_packs;
    return m->inventory->demand_whole && m->mark == FLOE_ITEM_KEPT && item->kind != FLOE_ITEM_INDEX &&
           !(item->kind == FLOE_ITEM_PACK && dead && floe_map_get(dead, item->id));
}

static floe_status mark_path(void *context, floe_view path, bool *enter, floe_error *err) {
    marking *m = context;
    floe_item named;
    char name[FLOE_ITEM_NAME_SIZE];
    bool ours = floe_item_of_path(path, &named);
    floe_item *item = ours ? floe_inventory_find(m->inventory, named.kind, named.id) : NULL;
    if (item && m->in_content) {
        /* A query may still be reading the manifests of an old one, so these go by their age. */
        if (m->mark == FLOE_ITEM_KEPT) item->marks |= FLOE_ITEM_KEPT | FLOE_ITEM_CONTENT;
        if (item->kind == FLOE_ITEM_PACK) item->marks |= m->mark;
        *enter = true;
        return FLOE_OK;
    }
    if (item) {
        *enter = !(item->marks & (m->mark | FLOE_ITEM_KEPT));
        item->marks |= m->mark;
        return FLOE_OK;
    }
    /* Newer than the listing, or another engine's. It may still refer to what was listed. */
    *enter = !floe_map_get(&m->unlisted, floe_hash(path));
    if (*enter && ours && must_be_whole(m, &named))
        FLOE_TRY(floe_backend_stat(floe_store_cold(m->store), floe_item_name(&named, name), &(floe_object){0},
                                   err));
    return floe_map_put(&m->unlisted, floe_hash(path), m) ? FLOE_OK : floe_no_memory(err);
}

static floe_status mark_file(void *context, floe_view path, const floe_data_file *file, floe_error *err) {
    const marking *m = context;
    floe_item named;
    bool unused;
    const floe_item *item = floe_item_of_path(path, &named) && must_be_whole(m, &named)
                                ? floe_inventory_find(m->inventory, named.kind, named.id)
                                : NULL;
    if (!item || item->size == file->size) return mark_path(context, path, &unused, err);
    return floe_fail(err, FLOE_CORRUPT, "%s should have %" PRIu64 " bytes, and has %" PRIu64,
                     floe_quote_view(path), file->size, item->size);
}

typedef struct {
    const char *name;
    floe_index *index;
} root_load;

static floe_status load_root(void *context, void *slot, floe_error *err) {
    root_load *load = slot;
    return floe_index_load(&((marking *)context)->io, load->name, &load->index, err);
}

static void release_root(void *context, void *slot) {
    root_load *load = slot;
    (void)context;
    floe_index_free(load->index);
    load->index = NULL;
}

static floe_status mark_shards(void *context, void *slot, floe_status s, floe_error *err) {
    const marking *m = context;
    root_load *load = slot;
    (void)err;
    if (s && !floe_is_damage(s) && s != FLOE_UNSUPPORTED) return s;
    m->inventory->root_missing |= s == FLOE_NOT_FOUND && m->mark == FLOE_ITEM_KEPT;
    m->inventory->index_in_doubt |= s && s != FLOE_NOT_FOUND && m->mark == FLOE_ITEM_KEPT;
    for (size_t r = 0; !s && r < load->index->run_count; r++) {
        const floe_run *run = &load->index->runs[r];
        for (size_t i = 0; i < run->count; i++) {
            floe_item *item = floe_inventory_find(m->inventory, FLOE_ITEM_INDEX, run->shards[i]->facts.id);
            if (item) item->marks |= m->mark;
        }
    }
    release_root(context, load);
    return FLOE_OK;
}

static floe_status start_root(marking *m, const floe_snapshot *snapshot, floe_pipeline *loads,
                              floe_error *err) {
    const char *name;
    bool enter;
    floe_item named;
    FLOE_TRY(floe_check_interrupt(floe_store_env(m->store), err));
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_INDEX, &name, err));
    if (!name || !floe_item_of_path(floe_view_of(name), &named)) return FLOE_OK;
    FLOE_TRY(mark_path(m, floe_view_of(name), &enter, err));
    floe_item *item = floe_inventory_find(m->inventory, named.kind, named.id);
    if (item) item->marks |= FLOE_ITEM_ROOT;
    if (!enter) return FLOE_OK;
    *(root_load *)floe_pipeline_slot(loads) = (root_load){name, NULL};
    return floe_pipeline_submit(loads, 0, err);
}

static floe_status mark_indexes(marking *m, floe_error *err) {
    floe_index_io_init(&m->io, floe_store_env(m->store), floe_store_tuning(m->store)->index);
    m->io.backend = floe_store_tiered(m->store);
    floe_pipeline_options options = {ROOTS_AT_ONCE, sizeof(root_load), .context = m,
                                     load_root,     mark_shards,       release_root};
    floe_pipeline *loads;
    floe_status s = floe_store_pipeline(m->store, options, &loads, err);
    for (size_t i = 0; !s && i < m->count; i++) s = start_root(m, m->snapshots[i], loads, err);
    if (!s) s = floe_pipeline_drain(loads, err);
    floe_pipeline_free(loads);
    floe_index_io_release(&m->io);
    return s;
}

/* Such a listing goes with its snapshot, which alone tells that its fragment was committed. But the snapshot
 * has no use for it, and so does not keep it from gc or purge. */
static floe_status mark_superseded(const marking *m, const floe_snapshot *snapshot, floe_error *err) {
    const char *list;
    floe_status s = floe_snapshot_summary(snapshot, FLOE_SUMMARY_SUPERSEDED, &list, err);
    if (s) return m->mark == FLOE_ITEM_EXPIRED && floe_is_damage(s) ? FLOE_OK : s;
    while (list && *list) {
        uint64_t id;
        floe_item *item = floe_parse_hex(take_word(&list), &id)
                              ? floe_inventory_find(m->inventory, FLOE_ITEM_LISTING, id)
                              : NULL;
        if (item) item->marks |= m->mark;
    }
    return FLOE_OK;
}

/* Only the newest content snapshot keeps anything, so it takes the place of one that was marked before. */
static floe_status mark_content(marking *m, const floe_reach *reach, floe_error *err) {
    const floe_snapshot *content = reach->metadata->content;
    for (size_t i = 0; m->mark == FLOE_ITEM_KEPT && i < m->inventory->count; i++)
        if (m->inventory->items[i].marks & FLOE_ITEM_CONTENT)
            m->inventory->items[i].marks &= ~(unsigned)(FLOE_ITEM_KEPT | FLOE_ITEM_CONTENT);
    m->in_content = true;
    floe_status s = floe_reach_snapshots(reach, &content, content != NULL, err);
    m->in_content = false;
    return s;
}

/* A snapshot goes if `head` lacks it or `going` has it. So do all its objects if the store has been upgraded.
 */
static floe_status mark_snapshots(marking *m, const floe_metadata *metadata, const floe_metadata *head,
                                  const floe_map *going, floe_error *err) {
    if (!(m->snapshots = calloc(metadata->snapshot_count + 1, sizeof(floe_snapshot *))))
        return floe_no_memory(err);
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        const floe_snapshot *snapshot = &metadata->snapshots[i];
        bool goes = metadata->format != head->format || !floe_metadata_snapshot(head, snapshot->id) ||
                    (going && floe_map_get(going, (uint64_t)snapshot->id));
        if (goes == (m->mark == FLOE_ITEM_EXPIRED)) m->snapshots[m->count++] = snapshot;
    }
    floe_reach reach = {floe_store_tiered(m->store),
                        metadata,
                        floe_store_env(m->store),
                        mark_path,
                        m,
                        .past_damage = m->mark == FLOE_ITEM_EXPIRED,
                        .visit_file = mark_file};
    floe_status s = floe_reach_snapshots(&reach, m->snapshots, m->count, err);
    if (!s) s = mark_content(m, &reach, err);
    if (!s && !m->inventory->packs_only) s = mark_indexes(m, err);
    if (m->inventory->packs_only || m->mark == FLOE_ITEM_EXPIRED)
        for (size_t i = 0; !s && i < m->count; i++) s = mark_superseded(m, m->snapshots[i], err);
    floe_map_release(&m->unlisted);
    free(m->snapshots);
    return s;
}

static floe_status mark_kept(floe_store *store, floe_inventory *inventory, const floe_metadata *metadata,
                             const floe_map *except, floe_error *err) {
    return mark_snapshots(&(marking){store, inventory, .mark = FLOE_ITEM_KEPT}, metadata, metadata, except,
                          err);
}

floe_status floe_mark_head(floe_store *store, floe_inventory *inventory, floe_state **head,
                           const floe_mark_plan *plan, floe_error *err) {
    for (unsigned tries = 1;; tries++) {
        floe_status s = plan ? plan->choose(plan->context, err) : FLOE_OK;
        if (!s) s = mark_kept(store, inventory, (*head)->metadata, plan ? plan->except : NULL, err);
        /* The shards of a root that went with its version may serve a later one. */
        if (s ? !floe_is_damage(s) : !inventory->root_missing) return s;

        floe_state *newer;
        floe_error failure;
        if (floe_store_load_head(store, *head, &newer, &failure)) return floe_error_copy(err, &failure);
        bool swept = floe_sweeps_differ((*head)->metadata, newer->metadata);
        if (!swept || tries == MOST_TRIES) {
            floe_state_release(newer);
            inventory->index_in_doubt |= swept;
            return s ? floe_wrap(
                           err, FLOE_CORRUPT,
                           "a version that must stay is damaged, so nothing was deleted (" FLOE_RUN_REPAIR
                           ")")
                     : FLOE_OK;
        }
        floe_state_release(*head);
        *head = newer;
        for (size_t i = 0; i < inventory->count; i++) inventory->items[i].marks = 0;
        inventory->index_in_doubt = inventory->root_missing = false;
    }
}

floe_status floe_mark_expired(floe_store *store, floe_inventory *inventory, const floe_metadata *old,
                              const floe_metadata *head, const floe_map *also, floe_error *err) {
    return mark_snapshots(&(marking){store, inventory, .mark = FLOE_ITEM_EXPIRED}, old, head, also, err);
}

bool floe_pending_next(const char **list, uint64_t *number) {
    while (*list && **list)
        if (floe_parse_decimal(take_word(list), number)) return true;
    return false;
}

floe_status floe_draft_note_pending(floe_draft *draft, floe_error *err) {
    const char *old = floe_json_string(json_object_get(draft->root, "properties"), FLOE_GC_PENDING);
    floe_buf list = {0};
    floe_buf_printf(&list, "%s%s%" PRIu64, old ? old : "", old ? "," : "", draft->base->number);
    floe_status s = floe_buf_status(&list, err);
    if (!s) s = floe_draft_set_property(draft, FLOE_GC_PENDING, floe_buf_string(&list), err);
    floe_buf_release(&list);
    return s;
}

floe_status floe_mark_pending(floe_store *store, floe_inventory *inventory, const floe_metadata *head,
                              floe_error *err) {
    const char *list = floe_metadata_property(head, FLOE_GC_PENDING);
    for (uint64_t number; floe_pending_next(&list, &number);) {
        floe_metadata *old;
        floe_status s = floe_catalog_load_old(floe_store_catalog(store), number, &old, err);
        if (!s && old) s = floe_mark_expired(store, inventory, old, head, NULL, err);
        floe_metadata_release(old);
        if (s && !floe_is_damage(s)) return s;
    }
    return FLOE_OK;
}

floe_status floe_packs_claimed(floe_store *store, const floe_metadata *head, uint64_t since,
                               const floe_map *packs, floe_map *claimed, floe_error *err) {
    floe_inventory wanted = {.items = calloc(2 * packs->count + 1, sizeof(floe_item)), .packs_only = true};
    floe_map earlier = {0};
    floe_status s = wanted.items ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < packs->cap; i++)
        for (floe_item_kind kind = FLOE_ITEM_PACK; packs->slots[i].value && kind <= FLOE_ITEM_LISTING; kind++)
            wanted.items[wanted.count++] = (floe_item){.id = packs->slots[i].key, .kind = kind};
    floe_inventory_sort(&wanted);
    for (size_t i = 0;
         !s && i < head->snapshot_count && (uint64_t)head->snapshots[i].sequence_number <= since; i++)
        if (!floe_map_put(&earlier, (uint64_t)head->snapshots[i].id, &earlier)) s = floe_no_memory(err);
    if (!s) s = mark_kept(store, &wanted, head, &earlier, err);
    if (!s) s = floe_mark_pending(store, &wanted, head, err);
    for (const floe_item *item = wanted.items; !s && item && item < wanted.items + wanted.count; item++)
        if (item->marks && !floe_map_put(claimed, item->id, floe_map_get(packs, item->id)))
            s = floe_no_memory(err);
    floe_map_release(&earlier);
    floe_inventory_release(&wanted);
    return s;
}
