/* Builds the graph of versions, and finds common ancestors in it.
 *
 * A version descends from its parent and from the version that it merged. When gc expires those, it notes the
 * nearest ancestors that stay (ops/gc/ancestors.c). It also notes an expired one where lines part. Without
 * that, an older version would pass for the base, and a merge would bring back what one side has deleted.
 *
 * An earlier release's gc and other engines note nothing, and so leave gaps. */
#include "table/ancestry.h"

#include "table/resolve.h"
#include "util/hash.h"
#include "util/map.h"
#include "util/text.h"

#include <stdlib.h>

/* ---- Loading ---- */

typedef struct {
    floe_ancestry *graph;
    floe_map missing; /* the number of each node that is no snapshot, plus one */
} loading;

static floe_status add_parent(floe_ancestry *a, size_t node, floe_error *err) {
    if (!floe_array_reserve(a->parents, a->parent_cap, a->parent_count + 1)) return floe_no_memory(err);
    a->parents[a->parent_count++] = node;
    return FLOE_OK;
}

static floe_status add_missing(loading *l, floe_ancestor_kind kind, uint64_t version, floe_error *err) {
    floe_ancestry *a = l->graph;
    uint64_t key = floe_hash(floe_view_at((uint64_t[]){kind, version}, 2 * sizeof(uint64_t)));
    uintptr_t known = (uintptr_t)floe_map_get(&l->missing, key);
    if (known) return add_parent(a, known - 1, err);
    if (!floe_array_reserve(a->nodes, a->cap, a->count + 1)) return floe_no_memory(err);
    a->nodes[a->count++] = (floe_ancestor){kind, .version = version};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (!floe_map_put(&l->missing, key, (void *)(uintptr_t)a->count)) return floe_no_memory(err);
    return add_parent(a, a->count - 1, err);
}

/* What makes no sense is a gap, so that a damaged summary stops only the merges that depend on it. */
static floe_status add_stated(loading *l, const floe_snapshot *child, floe_view word, floe_error *err) {
    uint64_t own = floe_snapshot_version(child), version;
    floe_ancestor_kind kind = FLOE_ANCESTOR_KEPT;
    if (word.len && (*word.data == FLOE_ANCESTOR_EXPIRED || *word.data == FLOE_ANCESTOR_GAP))
        kind = (floe_ancestor_kind)*word.data;
    if (!floe_parse_decimal(floe_view_from(word, kind != FLOE_ANCESTOR_KEPT), &version) || version >= own)
        return add_missing(l, FLOE_ANCESTOR_GAP, own, err);
    if (kind) return add_missing(l, kind, version, err);
    const floe_snapshot *parent = floe_metadata_snapshot_at(l->graph->metadata, (int64_t)version);
    return parent ? add_parent(l->graph, floe_ancestry_node(l->graph, parent), err)
                  : add_missing(l, FLOE_ANCESTOR_GAP, version + 1, err);
}

/* Few snapshots have these keys, and the others need not be parsed. */
static floe_status read_key(const floe_snapshot *snapshot, const char *key, const char **out,
                            floe_error *err) {
    *out = NULL;
    if (!memmem(snapshot->text.data, snapshot->text.len, key, strlen(key))) return FLOE_OK;
    return floe_snapshot_summary(snapshot, key, out, err);
}

static floe_status add_parents(loading *l, const floe_snapshot *child, floe_error *err) {
    const char *list;
    FLOE_TRY(read_key(child, FLOE_SUMMARY_ANCESTORS, &list, err));
    if (!list) {
        const floe_snapshot *parent = floe_snapshot_parent(l->graph->metadata, child);
        if (parent)
            FLOE_TRY(add_parent(l->graph, floe_ancestry_node(l->graph, parent), err));
        else if (child->sequence_number > 1)
            FLOE_TRY(add_missing(l, FLOE_ANCESTOR_GAP, floe_snapshot_version(child), err));
        FLOE_TRY(read_key(child, FLOE_SUMMARY_MERGED, &list, err));
    }
    for (size_t length; list && *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        FLOE_TRY(add_stated(l, child, floe_view_at(list, length), err));
    }
    return FLOE_OK;
}

floe_status floe_ancestry_load(floe_ancestry *a, const floe_metadata *metadata, floe_error *err) {
    *a = (floe_ancestry){metadata, .count = metadata->snapshot_count};
    if (!floe_array_reserve(a->nodes, a->cap, a->count + 1)) return floe_no_memory(err);
    loading l = {.graph = a};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < metadata->snapshot_count; i++) {
        size_t first = a->parent_count;
        s = add_parents(&l, &metadata->snapshots[i], err);
        a->nodes[i] = (floe_ancestor){FLOE_ANCESTOR_KEPT, floe_snapshot_version(&metadata->snapshots[i]),
                                      first, a->parent_count};
    }
    floe_map_release(&l.missing);
    return s;
}

void floe_ancestry_release(floe_ancestry *a) {
    free(a->nodes);
    free(a->parents);
    *a = (floe_ancestry){0};
}

/* ---- Bases ---- */

enum { OF_ONE = 1, OF_OTHER = 2, OF_BOTH = 3, BELOW_BASE = 4 };

/* A gap on one side may hide a way to a version that only the other is known to have. Such versions have
 * come after the bases, or were merged. */
static bool gap_matters(const floe_ancestry *a, const uint8_t *marks, size_t gap, uint64_t oldest_base) {
    uint64_t end = a->nodes[gap].version;
    if (marks[gap] == OF_BOTH || end > oldest_base) return true;
    for (size_t i = 0; i < a->count; i++)
        if (marks[i] == (marks[gap] ^ OF_BOTH) && (a->nodes[i].kind || a->nodes[i].version < end))
            return true;
    return false;
}

floe_status floe_ancestry_bases(const floe_ancestry *a, const floe_snapshot *one,
                                const floe_snapshot *const *others, size_t count, floe_bases *out,
                                floe_error *err) {
    uint8_t *marks = calloc(a->count + 1, 1);
    uint64_t oldest = 0;
    *out = (floe_bases){0};
    if (!marks) return floe_no_memory(err);
    marks[floe_ancestry_node(a, one)] = OF_ONE;
    for (size_t i = 0; i < count; i++) marks[floe_ancestry_node(a, others[i])] |= OF_OTHER;
    for (size_t i = a->metadata->snapshot_count; i--;) {
        bool is_base = marks[i] == OF_BOTH;
        if (is_base && out->count < FLOE_COUNT(out->versions))
            out->versions[out->count] = &a->metadata->snapshots[i];
        out->count += is_base;
        if (is_base) oldest = a->nodes[i].version;
        for (size_t at = a->nodes[i].first; at < a->nodes[i].end; at++)
            marks[a->parents[at]] |= marks[i] | (is_base ? BELOW_BASE : 0);
    }
    /* If one side descends from the other, nothing that is hidden can be nearer. */
    bool is_certain = out->versions[0] == one || (count == 1 && out->versions[0] == others[0]);
    for (size_t i = a->metadata->snapshot_count; !is_certain && !out->are_lost && i < a->count; i++)
        if (marks[i] && !(marks[i] & BELOW_BASE))
            out->are_lost = a->nodes[i].kind == FLOE_ANCESTOR_GAP ? gap_matters(a, marks, i, oldest)
                                                                  : marks[i] == OF_BOTH;
    free(marks);
    return FLOE_OK;
}

floe_status floe_snapshot_descends(const floe_metadata *metadata, const floe_snapshot *later,
                                   const floe_snapshot *earlier, bool *out, bool *in_doubt, floe_error *err) {
    floe_ancestry ancestry;
    floe_bases bases = {0};
    floe_status s = floe_ancestry_load(&ancestry, metadata, err);
    if (!s) s = floe_ancestry_bases(&ancestry, later, &earlier, 1, &bases, err);
    floe_ancestry_release(&ancestry);
    *out = bases.versions[0] == earlier;
    *in_doubt = bases.are_lost;
    return s;
}

/* ---- Forks ---- */

/* Gives each node a bit for each chosen one that it leads to. */
static void spread_sets(const floe_ancestry *a, const bool *chosen, uint64_t *sets, size_t words) {
    for (size_t i = a->metadata->snapshot_count, bit = 0; i--;) {
        uint64_t *own = sets + i * words;
        if (chosen[i]) own[bit / 64] |= UINT64_C(1) << bit % 64;
        bit += chosen[i];
        for (size_t at = a->nodes[i].first; at < a->nodes[i].end; at++)
            for (size_t w = 0; w < words; w++) sets[a->parents[at] * words + w] |= own[w];
    }
}

floe_status floe_ancestry_add_forks(const floe_ancestry *a, bool *chosen, floe_error *err) {
    size_t snapshots = a->metadata->snapshot_count, count = 0;
    for (size_t i = 0; i < snapshots; i++) count += chosen[i];
    if (count < 2) return FLOE_OK;
    size_t words = (count + 63) / 64, bytes = words * sizeof(uint64_t);
    uint64_t *sets = calloc(a->count + 1, bytes);
    if (!sets) return floe_no_memory(err);
    const uint64_t *empty = sets + a->count * words;
    spread_sets(a, chosen, sets, words);
    for (size_t i = 0; i < a->count; i++) chosen[i] = memcmp(sets + i * words, empty, bytes) != 0;
    for (size_t i = 0; i < snapshots; i++)
        for (size_t at = a->nodes[i].first; at < a->nodes[i].end; at++)
            if (!memcmp(sets + i * words, sets + a->parents[at] * words, bytes))
                chosen[a->parents[at]] = false;
    for (size_t i = snapshots; i < a->count; i++)
        for (size_t k = snapshots; chosen[i] && k < i; k++)
            if (chosen[k] && a->nodes[k].kind == FLOE_ANCESTOR_EXPIRED)
                chosen[i] = memcmp(sets + i * words, sets + k * words, bytes) != 0;
    free(sets);
    return FLOE_OK;
}
