/* The steps of mending:
 *
 * 1. The survey settles which rows each version has, and the search for lost+found adds to them.
 * 2. Those rows tell which packs are needed. What survives of a damaged one is copied.
 * 3. The listings that are damaged, or refer to such a pack, are copied.
 * 4. Each version gets manifests in place of those that are damaged, or name such a listing. It keeps its
 *    number, and loses only the files whose bytes or names are gone.
 * 5. What is left of format 1 is converted.
 * 6. The content snapshot is written anew, unless it is right as it is. */
#include "ops/repair/versions.h"

#include "ops/repair/conversion.h"
#include "ops/repair/copies.h"
#include "ops/repair/losses.h"
#include "ops/repair/lost_found.h"
#include "ops/repair/manifests.h"
#include "ops/repair/order.h"
#include "ops/repair/references.h"

typedef struct {
    floe_mending *m;
    floe_evidence *evidence;
    floe_survey survey;
    floe_lost_found lost_found;
    floe_replacement replacement;
    uint64_t replaced; /* a hash of the manifests that `replacement` stands for, or 0 */
} run;

#define note(r, ...) floe_findings_add((r)->m->notes, FLOE_FINDING_HISTORY, floe_view_of(""), __VA_ARGS__)

/* ---- Versions ---- */

static floe_status replace(run *r, const floe_snapshot *snapshot, floe_contents *contents, floe_error *err) {
    FLOE_TRY(floe_lost_found_add(&r->lost_found, contents, err));
    FLOE_TRY(floe_manifests_replace(&r->replacement, snapshot, contents, snapshot == r->survey.head, err));
    /* A later repair may come upon the list, so all that it names must be there first. */
    FLOE_TRY(floe_write_queue_wait(r->m->copies, err));
    return floe_write_queue_wait(r->m->write_queue, err);
}

static floe_status relist(run *r, const floe_snapshot *snapshot, const floe_manifest_list *old,
                          floe_error *err) {
    uint64_t lost = r->replacement.files_lost;
    r->m->counts.versions_mended++;
    r->m->needs_index |= r->replacement.moves_rows || !floe_survey_of(&r->survey, snapshot)->index;
    for (floe_ref ref = {0}; lost && floe_metadata_next_ref(r->survey.base, &ref);)
        if (ref.snapshot == snapshot && strcmp(ref.name, r->m->branch))
            note(r, "the %s %s has lost %" PRIu64 " file%s", ref.is_branch ? "branch" : "tag",
                 floe_quote(ref.name), lost, lost == 1 ? "" : "s");
    return floe_manifests_relist(&r->replacement, snapshot, old, err);
}

static floe_status give_up(run *r, const floe_snapshot *snapshot, floe_error *err) {
    r->m->counts.versions_lost++;
    note(r, "version %" PRId64 " is lost: neither its manifests nor its index tell its files",
         snapshot->sequence_number);
    for (floe_ref ref = {0}; floe_metadata_next_ref(r->survey.base, &ref);) {
        if (ref.snapshot != snapshot) continue;
        note(r, "the tag %s is lost with version %" PRId64, floe_quote(ref.name), snapshot->sequence_number);
        floe_draft_drop_ref(&r->m->draft, ref.name);
    }
    return floe_draft_drop_snapshot(&r->m->draft, snapshot, err);
}

static floe_status mend(run *r, const floe_snapshot *snapshot, floe_contents *contents, floe_error *err) {
    const floe_surveyed_version *version = floe_survey_of(&r->survey, snapshot);
    if (version->guessed) {
        FLOE_TRY(replace(r, snapshot, version->guessed, err));
        r->replaced = 0;
        r->replacement.moves_rows = true;
        return relist(r, snapshot, &(floe_manifest_list){0}, err);
    }
    if (!version->exact && !version->foreign) return give_up(r, snapshot, err);
    FLOE_TRY(floe_contents_inspect(r->evidence, r->survey.base, snapshot, contents, err));
    uint64_t unsound = floe_contents_hash_unsound(r->evidence, contents);
    if (!unsound && !contents->lacks[FLOE_DATA_MANIFEST]) return FLOE_OK;
    if (version->foreign) {
        note(r, "version %" PRId64 " has files of another engine, and was left as it is",
             snapshot->sequence_number);
        return FLOE_OK;
    }
    /* Successive versions mostly share their damaged manifests, and so can share the new ones. */
    if (!unsound || unsound != r->replaced || snapshot == r->survey.head) {
        FLOE_TRY(floe_survey_load(&r->survey, snapshot, contents, false, err));
        if (!floe_contents_are_known(contents))
            return floe_fail(err, FLOE_CORRUPT,
                             "the vectors of version %" PRId64 " have changed during the repair",
                             snapshot->sequence_number);
        FLOE_TRY(replace(r, snapshot, contents, err));
        r->replaced = unsound;
    }
    return relist(r, snapshot, &contents->list, err);
}

static floe_status mend_all(run *r, floe_error *err) {
    const floe_metadata *base = r->survey.base;
    FLOE_TRY(floe_known_listings_copy(r->evidence, r->m->copies, err));
    for (size_t i = 0; i < base->snapshot_count; i++) {
        floe_contents contents = {0};
        floe_status s = mend(r, &base->snapshots[i], &contents, err);
        floe_contents_release(&contents);
        FLOE_TRY(s);
    }
    r->m->changes |= r->m->counts.versions_mended || r->m->counts.versions_lost;
    return floe_losses_tell(r->evidence, r->m->notes, &r->m->counts, err);
}

/* ---- The whole ---- */

/* Notes each pack that the content snapshot lacks. A damaged one that only another engine's versions need is
 * left out of it. */
static bool content_is_right(run *r) {
    const floe_survey *survey = &r->survey;
    bool right = survey->content_is_whole || !survey->base->content;
    bool should_list = survey->content_is_whole || !(survey->base->content || r->m->history->lacks_commits);
    FLOE_EACH_VALUE (const floe_known_pack, pack, &r->evidence->packs) {
        if (!pack->needed) continue;
        if (floe_pack_is_damaged(pack)) right &= !pack->listed && !r->m->counts.versions_mended;
        if (floe_pack_is_damaged(pack) || pack->listed || pack->format_1) continue;
        right = false;
        if (should_list)
            floe_findings_add(&r->evidence->damage, FLOE_FINDING_DAMAGED, floe_view_of(pack->object.name),
                              "the content snapshot does not list it");
    }
    return right;
}

static floe_status upgrade_draft(run *r, floe_error *err) {
    char renamed[FLOE_RENAMED_REF_SIZE];
    FLOE_TRY(floe_draft_upgrade(&r->m->draft, &floe_listing_schema, floe_table_properties, renamed, err));
    if (*renamed) note(r, "the tag or branch '" FLOE_CONTENT_TAG "' is now named %s", floe_quote(renamed));
    return FLOE_OK;
}

static floe_status mend_store(run *r, floe_error *err) {
    floe_mending *m = r->m;
    floe_evidence *e = r->evidence;
    FLOE_TRY(floe_survey_take(&r->survey, err));
    FLOE_TRY(floe_lost_found_search(&r->lost_found, err));
    FLOE_TRY(floe_references_trace(e, m->copies, err));
    m->guessed = r->survey.guessed || e->took_all_packs;
    m->needs_index = r->survey.needs_index;
    FLOE_TRY(floe_draft_init(&m->draft, r->survey.base, e->env, err));

    bool is_damaged = e->damage.sorter || m->history->rebuilt;
    bool upgrades = r->survey.base->format == 1 && (is_damaged || m->needs_index || m->has_other_damage);
    if (upgrades) FLOE_TRY(upgrade_draft(r, err));
    if (is_damaged) FLOE_TRY(mend_all(r, err));
    bool converts = (upgrades || m->history->rebuilt || m->changes) && floe_conversion_is_due(e);
    if (converts && !m->dry_run) FLOE_TRY(floe_conversion_run(m, err));
    if (upgrades || converts)
        note(r, "the store is upgraded to format 2, which earlier releases cannot read");
    m->changes |= upgrades || converts;
    if (!converts && content_is_right(r)) return FLOE_OK;
    m->changes = true;
    return floe_order_write(e, &m->draft, m->write_queue, m->notes, err);
}

floe_status floe_mend_versions(floe_mending *m, floe_error *err) {
    floe_evidence *e = m->evidence;
    run r = {m,
             e,
             {e, m->history, m->branch, .notes = m->notes},
             {.survey = &r.survey},
             .replacement = {e, &m->draft, .write_queue = m->write_queue}};
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings) { /* as an earlier try may have left them */
        floe_set_clear(&listing->at_head);
        floe_set_clear(&listing->unsure);
        listing->given_row_id = 0;
    }
    floe_status s = mend_store(&r, err);
    floe_manifest_list_release(&r.replacement.manifests);
    floe_lost_found_release(&r.lost_found);
    floe_survey_release(&r.survey);
    return s;
}

void floe_mending_release(floe_mending *m) {
    floe_draft_release(&m->draft);
    floe_metadata_release(m->mended);
}
