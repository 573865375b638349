/* Only manifests that can all be read can be rewritten, so this follows the mending. */
#include "ops/repair/conversion.h"

#include "ops/repair/listings.h"
#include "ops/repair/lists.h"
#include "ops/upgrade/convert.h"
#include "table/resolve.h"

#include <stdlib.h>

typedef struct {
    floe_map by_id; /* first, since the rewriter's calls take this for their context */
    floe_mending *m;
    floe_old_pack **packs;
    size_t count;
} converting;

static bool is_due(const floe_known_listing *listing) {
    return listing->held && listing->format_1 && !listing->needs_copy;
}

bool floe_conversion_is_due(const floe_evidence *e) {
    FLOE_EACH_VALUE (const floe_known_listing, listing, &e->listings)
        if (is_due(listing)) return true;
    return false;
}

static floe_status describe(void *context, const floe_old_pack *old, floe_error *err) {
    floe_evidence *e = context;
    floe_known_pack *pack = floe_pack_find(e, old->id, true);
    const floe_known_pack *same = floe_pack_find(e, old->id, false);
    if (pack->description || (same && same->state == FLOE_PACK_SOUND)) return FLOE_OK;
    return floe_new_object_make(old->id, &old->pack.file, &pack->description, err);
}

static floe_status report(void *evidence, const floe_old_pack *old, floe_error *err) {
    (void)old;
    return floe_evidence_report(evidence, err);
}

static floe_status convert(converting *c, floe_error *err) {
    floe_evidence *e = c->m->evidence;
    if (!(c->packs = calloc(e->listings.count + 1, sizeof(floe_old_pack *)))) return floe_no_memory(err);
    FLOE_EACH_VALUE (const floe_known_listing, listing, &e->listings) {
        if (!is_due(listing)) continue;
        floe_old_pack *old = floe_map_put_new(&c->by_id, listing->id, sizeof *old);
        if (!old) return floe_no_memory(err);
        *old = (floe_old_pack){listing->id, listing->rows, listing->object.size, listing->sequence_number,
                               .first_row_id = listing->first_row_id};
        c->packs[c->count++] = old;
    }
    floe_conversion conversion = {e->backend,
                                  &(floe_tuning){.env = *e->env, .pack.env = e->env},
                                  c->m->history->metadata,
                                  .single_writer = e->callbacks->flags & FLOE_STORE_SINGLE_WRITER,
                                  .converted = report,
                                  .context = e};
    FLOE_TRY(floe_old_packs_convert(&conversion, c->packs, c->count, err));
    for (size_t i = 0; i < c->count; i++) FLOE_TRY(describe(e, c->packs[i], err));
    return FLOE_OK;
}

static const char *mark_of(void *context, const floe_snapshot *snapshot) {
    const floe_metadata *damaged = ((converting *)context)->m->history->metadata;
    const char *path = "";
    floe_snapshot_manifest_list(floe_metadata_snapshot(damaged, snapshot->id), &path, NULL);
    return floe_list_mark(path);
}

static floe_status rewrite(converting *c, const floe_rewrite_rules *rules, floe_rewriter **rewriter,
                           const floe_snapshot *snapshot, floe_error *err) {
    const char *root, *lost;
    bool changed;
    FLOE_TRY(floe_check_interrupt(rules->env, err));
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_INDEX, &root, err));
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_LOST, &lost, err));
    if (!*rewriter) FLOE_TRY(floe_rewriter_new(rules, rewriter, err));
    floe_status s = floe_rewrite_snapshot(*rewriter, &c->m->draft, snapshot, &changed, err);
    /* Another engine's version was not mended, and must not keep the others from being converted. */
    if (s == FLOE_UNSUPPORTED || (floe_is_damage(s) && !root && !lost)) {
        floe_rewriter_free(*rewriter);
        *rewriter = NULL;
        return FLOE_OK;
    }
    if (s || !changed || !root) return s;
    /* The count also tells the next run that the version is owed an index, should this one be killed. */
    floe_property summary[] = {{FLOE_SUMMARY_INDEX, NULL}, {FLOE_SUMMARY_LOST, lost ? lost : "0"}};
    c->m->needs_index = true;
    return floe_draft_edit_snapshot(&c->m->draft, snapshot, NULL, summary, FLOE_COUNT(summary), err);
}

static floe_status rewrite_all(converting *c, floe_error *err) {
    floe_mending *m = c->m;
    floe_evidence *e = m->evidence;
    FLOE_TRY(floe_write_queue_wait(m->write_queue, err));
    FLOE_TRY(floe_draft_finish(&m->draft, &m->mended, err));
    m->mended->number = m->history->metadata->number;
    floe_draft_release(&m->draft);
    FLOE_TRY(floe_draft_init(&m->draft, m->mended, e->env, err));
    floe_rewrite_rules rules = {e->backend,
                                m->write_queue,
                                e->env,
                                m->mended,
                                .fate = floe_old_pack_fate,
                                .remap = floe_old_pack_remap,
                                .list_branch = mark_of,
                                .context = c};
    floe_rewriter *rewriter = NULL;
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < m->mended->snapshot_count; i++)
        s = rewrite(c, &rules, &rewriter, &m->mended->snapshots[i], err);
    floe_rewriter_free(rewriter);
    return s;
}

floe_status floe_conversion_run(floe_mending *m, floe_error *err) {
    converting c = {.m = m};
    floe_status s = convert(&c, err);
    if (!s) s = rewrite_all(&c, err);
    for (size_t i = 0; i < c.count; i++) floe_old_pack_release(c.packs[i]);
    floe_map_release_all(&c.by_id);
    free(c.packs);
    return s;
}
