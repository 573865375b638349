/* Builds a temporary index from the packs that the readable manifests name. */
#include "ops/repair/remainder.h"

#include "index/value.h"
#include "ops/repair/guess.h"
#include "table/rows.h"

typedef struct {
    floe_store *store;
    floe_evidence evidence;
    floe_contents contents;
    floe_sorter *rows;
    uint64_t unsure;
} search;

static floe_status sort_file(void *context, const floe_entry *file, bool sure, floe_error *err) {
    search *s = context;
    uint8_t value[FLOE_VALUE_MAX];
    s->unsure += !sure;
    return floe_sorter_add(s->rows, floe_view_of(file->path), floe_value_encode(file, value), err);
}

static void warn_of(void *store, floe_finding_kind kind, const char *name, const char *message) {
    (void)kind;
    floe_store_warn(store, "cannot use %s: %s", floe_quote(name), message);
}

static floe_status warn_of_losses(search *s, floe_error *err) {
    FLOE_TRY(floe_findings_visit(&s->evidence.damage, warn_of, s->store, err));
    FLOE_EACH_VALUE (const floe_part, part, &s->contents.parts)
        if (part->held && part->pack->state == FLOE_PACK_ROWLESS)
            floe_store_warn(s->store, "left out: the %" PRIu64 " files in %s, whose names are lost",
                            part->pack->rows - floe_min(part->vector.cardinality, part->pack->rows),
                            part->pack->name);
    if (s->contents.lacks[FLOE_DATA_MANIFEST])
        floe_store_warn(s->store, "left out: the files of the packs that no readable manifest lists");
    if (s->unsure)
        floe_store_warn(s->store,
                        "which files were deleted is partly lost, so up to %" PRIu64
                        " of those found may not belong to this version",
                        s->unsure);
    return FLOE_OK;
}

static floe_status find_files(search *s, const floe_state *state, floe_error *err) {
    floe_evidence *e = &s->evidence;
    FLOE_TRY(floe_contents_inspect(e, state->metadata, state->snapshot, &s->contents, err));
    if (s->contents.foreign)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "another engine has added files to this version" FLOE_WAY_BACK);
    FLOE_TRY(floe_contents_load(e, state->metadata, &s->contents, true, err));
    bool lacks_vectors = false;
    FLOE_EACH_VALUE (const floe_part, part, &s->contents.parts) lacks_vectors |= !part->deletions_known;
    floe_status status = lacks_vectors ? floe_evidence_list(e, err) : FLOE_OK;
    if (status != FLOE_DENIED) FLOE_TRY(status);
    FLOE_TRY(floe_guess_deletions(e, &s->contents, err));
    FLOE_TRY(floe_sorter_new(floe_store_tuning(s->store)->sort_bytes, &s->rows, err));
    FLOE_TRY(floe_guess_rows(e, &s->contents,
                             &(floe_choosing){&(floe_row_set){.by_listing = {0}}, sort_file, s, &e->damage},
                             err));
    return warn_of_losses(s, err);
}

floe_status floe_state_remainder(floe_store *store, const floe_state *state, floe_state **out,
                                 floe_error *err) {
    search s = {store, .evidence = {floe_store_backend(store), floe_store_env(store),
                                    .callbacks = floe_store_settings(store)}};
    floe_index *index = NULL;
    *out = NULL;
    floe_status status = find_files(&s, state, err);
    if (!status) status = floe_rows_index(store, s.rows, &index, err);
    if (!status) status = floe_state_of(state->metadata, state->snapshot, out, err);
    if (status)
        floe_index_free(index);
    else
        (*out)->rebuilt_index = index;
    floe_sorter_free(s.rows);
    floe_contents_release(&s.contents);
    floe_evidence_forget(&s.evidence);
    floe_inventory_release(&s.evidence.objects);
    return status;
}
