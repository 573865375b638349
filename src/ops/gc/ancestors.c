/* Keeps the versions at which branches and tags part, and bridges the expired versions between those that
 * stay. table/ancestry.c reads the bridges. */
#include "ops/gc/ancestors.h"

#include "table/ancestry.h"

#include <stdlib.h>

floe_status floe_bases_spare(const floe_metadata *metadata, floe_map *expiring, uint64_t *count,
                             floe_error *err) {
    floe_ancestry graph;
    bool *needed = NULL;
    *count = 0;
    if (!expiring->count) return FLOE_OK;
    floe_status s = floe_ancestry_load(&graph, metadata, err);
    if (!s && !(needed = calloc(graph.count + 1, sizeof *needed))) s = floe_no_memory(err);
    for (floe_ref ref = {0}; !s && floe_metadata_next_ref(metadata, &ref);)
        needed[floe_ancestry_node(&graph, ref.snapshot)] = true;
    for (unsigned level = 0; !s && level < FLOE_BASE_LEVELS; level++)
        s = floe_ancestry_add_forks(&graph, needed, err);
    for (size_t i = 0; !s && i < metadata->snapshot_count; i++) {
        uint64_t id = (uint64_t)metadata->snapshots[i].id;
        if (!needed[i] || !floe_map_get(expiring, id)) continue;
        floe_map_remove(expiring, id);
        ++*count;
    }
    free(needed);
    floe_ancestry_release(&graph);
    return s;
}

/* ---- Bridges ---- */

enum {
    NEAR = 1 /* only versions that go lie between */,
    BEHIND = 2 /* an ancestor that stays leads to it */
};

typedef struct {
    floe_ancestry graph;
    bool *stays, *forks;
    uint8_t *marks;
    floe_buf list;
} bridging;

static bool loses_parent(const bridging *b, size_t node) {
    const floe_ancestor *child = &b->graph.nodes[node];
    for (size_t at = child->first; b->stays[node] && at < child->end; at++)
        if (!b->stays[b->graph.parents[at]]) return true;
    return false;
}

static void list_ancestors(bridging *b, size_t node) {
    const floe_ancestry *graph = &b->graph;
    memset(b->marks, 0, graph->count);
    for (size_t i = node + 1; i--;) {
        uint8_t mark = i == node ? NEAR : b->stays[i] && b->marks[i] ? BEHIND : b->marks[i];
        for (size_t at = graph->nodes[i].first; at < graph->nodes[i].end; at++)
            b->marks[graph->parents[at]] |= mark;
    }
    floe_buf_clear(&b->list);
    for (size_t i = 0; i < graph->count; i++) {
        bool is_gap = graph->nodes[i].kind == FLOE_ANCESTOR_GAP;
        if (b->marks[i] != NEAR || !(b->stays[i] || b->forks[i] || is_gap)) continue;
        if (b->list.len) floe_buf_byte(&b->list, ',');
        if (!b->stays[i]) floe_buf_byte(&b->list, is_gap ? FLOE_ANCESTOR_GAP : FLOE_ANCESTOR_EXPIRED);
        floe_buf_printf(&b->list, "%" PRIu64, graph->nodes[i].version);
    }
}

static floe_status bridge(bridging *b, floe_draft *draft, const floe_map *dropped, floe_error *err) {
    const floe_snapshot *snapshots = draft->base->snapshots;
    size_t count = draft->base->snapshot_count;
    FLOE_TRY(floe_ancestry_load(&b->graph, draft->base, err));
    b->stays = calloc(b->graph.count + 1, sizeof *b->stays);
    b->forks = calloc(b->graph.count + 1, sizeof *b->forks);
    b->marks = malloc(b->graph.count + 1);
    if (!b->stays || !b->forks || !b->marks) return floe_no_memory(err);
    for (size_t i = 0; i < count; i++) b->stays[i] = !floe_map_get(dropped, (uint64_t)snapshots[i].id);
    for (size_t i = 0; i < count; i++) b->forks[i] = loses_parent(b, i);
    FLOE_TRY(floe_ancestry_add_forks(&b->graph, b->forks, err));
    for (size_t i = 0; i < count; i++) {
        if (!loses_parent(b, i)) continue;
        list_ancestors(b, i);
        FLOE_TRY(floe_buf_status(&b->list, err));
        floe_property ancestors = {FLOE_SUMMARY_ANCESTORS, floe_buf_string(&b->list)};
        FLOE_TRY(floe_draft_edit_snapshot(draft, &snapshots[i], NULL, &ancestors, 1, err));
    }
    return FLOE_OK;
}

floe_status floe_ancestors_note(floe_draft *draft, const floe_map *dropped, floe_error *err) {
    bridging b = {0};
    floe_status s = dropped->count ? bridge(&b, draft, dropped, err) : FLOE_OK;
    floe_ancestry_release(&b.graph);
    free(b.stays);
    free(b.forks);
    free(b.marks);
    floe_buf_release(&b.list);
    return s;
}
