/* Builds a temporary index from the listings that the readable manifests name. */
#include "ops/repair/remainder.h"

#include "index/value.h"
#include "ops/repair/guess.h"
#include "ops/repair/rows.h"
#include "table/rows.h"

#include <stdlib.h>

enum { PLACED_AT_ONCE = 1 << 15 };

typedef struct {
    floe_store *store;
    floe_evidence evidence;
    floe_contents contents;
    floe_sorter *rows;
    uint64_t unsure;

    /* Files that have yet to get their places. */
    floe_entry *batch;
    size_t count, cap;
    floe_buf paths; /* each with a NUL */
} search;

static floe_status leave_out(void *context, size_t index, const floe_error *damage, floe_error *err) {
    search *s = context;
    (void)err;
    floe_store_warn(s->store, "left out: %s: %s", floe_quote(s->batch[index].path), damage->message);
    s->batch[index].path = NULL;
    return FLOE_OK;
}

static floe_status sort_batch(search *s, floe_error *err) {
    size_t count = 0;
    FLOE_EACH_STRING (path, &s->paths) s->batch[count++].path = path;
    floe_suffix_options options = {.at_random = true, .context = s, .damaged = leave_out};
    FLOE_TRY(floe_content_place(floe_store_content(s->store), s->batch, count, &options, err));
    for (const floe_entry *file = s->batch; file && file < s->batch + count; file++) {
        uint8_t value[FLOE_VALUE_MAX];
        if (file->path)
            FLOE_TRY(floe_sorter_add(s->rows, floe_view_of(file->path), floe_value_encode(file, value), err));
    }
    floe_buf_clear(&s->paths);
    s->count = 0;
    return FLOE_OK;
}

static floe_status add_file(void *context, const floe_entry *file, bool sure, floe_error *err) {
    search *s = context;
    s->unsure += !sure;
    if (!floe_array_reserve(s->batch, s->cap, s->count + 1)) return floe_no_memory(err);
    s->batch[s->count++] = *file;
    floe_buf_append(&s->paths, file->path, strlen(file->path) + 1);
    FLOE_TRY(floe_buf_status(&s->paths, err));
    return s->count < PLACED_AT_ONCE ? FLOE_OK : sort_batch(s, err);
}

static void warn_of(void *store, floe_finding_kind kind, const char *name, const char *message) {
    (void)kind;
    floe_store_warn(store, "cannot use %s: %s", floe_quote(name), message);
}

static floe_status warn_of_losses(search *s, floe_error *err) {
    FLOE_TRY(floe_findings_visit(&s->evidence.damage, warn_of, s->store, err));
    FLOE_EACH_VALUE (const floe_part, part, &s->contents.parts) {
        uint64_t nameless = 0;
        for (uint64_t row = 0; part->held && row < part->listing->rows; row++)
            nameless += !floe_listing_has_name(part->listing, row) && !floe_set_has(part->deleted, row);
        if (nameless)
            floe_store_warn(s->store, "left out: the %" PRIu64 " files in %s, whose names are lost", nameless,
                            part->listing->object.name);
    }
    if (s->contents.lacks[FLOE_DATA_MANIFEST])
        floe_store_warn(s->store, "left out: the files of the listings that no readable manifest lists");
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
    FLOE_TRY(floe_store_waiting_pool(s->store, &e->pool, err));
    FLOE_TRY(floe_rows_gather(e, err));
    floe_choosing choosing = {&(floe_row_set){.by_listing = {0}}, add_file, s, .notes = &e->damage};
    FLOE_TRY(floe_guess_rows(e, &s->contents, &choosing, err));
    FLOE_TRY(sort_batch(s, err));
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
    free(s.batch);
    floe_buf_release(&s.paths);
    floe_pool_free(s.evidence.pool);
    floe_sorter_free(s.rows);
    floe_contents_release(&s.contents);
    floe_evidence_forget(&s.evidence);
    floe_inventory_release(&s.evidence.objects);
    return status;
}
