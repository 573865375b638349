/* Checks packs, a few at a time, and reads what it can of their suffixes. */
#include "ops/repair/packs.h"

#include "pack/format1/layout.h"
#include "util/pipeline.h"

#include <stdlib.h>

enum { EXAMINED_AT_ONCE = 4 };

floe_status floe_rows_add(floe_bitmap **rows, uint64_t row, floe_error *err) {
    if (!*rows) FLOE_TRY(floe_bitmap_new(rows, err));
    return floe_bitmap_add(*rows, (int64_t)row, err);
}

floe_status floe_pack_get(floe_evidence *e, uint64_t id, floe_known_pack **out, floe_error *err) {
    if ((*out = floe_map_get(&e->packs, id))) return FLOE_OK;
    floe_known_pack *pack = floe_map_put_new(&e->packs, id, sizeof *pack);
    if (!pack) return floe_no_memory(err);
    const floe_item *item = floe_inventory_find(&e->objects, FLOE_ITEM_LISTING, id);
    *pack = (floe_known_pack){.id = id,
                              .stored_size = item ? item->size : 0,
                              .stored_us = item ? item->modified_us : 0,
                              .first_row_id = -1};
    floe_pack1_name(id, pack->name);
    *out = pack;
    return FLOE_OK;
}

void floe_packs_forget(floe_evidence *e) {
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        floe_pack1_suffix_free(pack->mended_suffix);
        floe_bitmap_free(pack->bad_rows);
        floe_bitmap_free(pack->kept);
        floe_bitmap_free(pack->held);
        floe_bitmap_free(pack->held_by_head);
        floe_bitmap_free(pack->named);
        floe_new_pack_free(pack->description);
    }
    floe_map_release_all(&e->packs);
}

/* ---- Suffixes ---- */

typedef struct {
    uint64_t file_size;
    floe_buf suffix; /* borrows */
} seal_search;

static bool matches_seal(floe_buf *tail, size_t flipped, void *context) {
    seal_search *search = context;
    size_t length;
    if (floe_pack_seal_read(floe_cursor_at(floe_buf_view(tail), "", search->file_size - tail->len), &length,
                            NULL) ||
        length > tail->len || flipped < tail->len - length)
        return false;
    search->suffix = (floe_buf){.data = tail->data + tail->len - length, .len = length};
    return !floe_pack_seal_check(&search->suffix, "", search->file_size - length, NULL);
}

static floe_status undo_flip(const floe_evidence *e, floe_known_pack *pack, floe_error *err) {
    floe_buf tail = {0};
    floe_read read = {pack->name, FLOE_READ_TAIL, .length = FLOE_MENDABLE_BYTES};
    bool found = false;
    if (!(read.data = floe_buf_extend(&tail, read.length))) return floe_no_memory(err);
    floe_status s = floe_backend_read(e->backend, &read, err);
    seal_search search = {.file_size = read.object_size};
    tail.len = read.length;
    if (!s) s = floe_flip_back(&tail, matches_seal, &search, e->env, &found, err);
    if (found)
        s = floe_pack1_suffix_decode(
            floe_cursor_at(floe_buf_view(&search.suffix), pack->name, search.file_size - search.suffix.len),
            &pack->mended_suffix, err);
    floe_buf_release(&tail);
    return s;
}

static floe_status read_past_extra_bytes(const floe_evidence *e, floe_known_pack *pack, floe_error *err) {
    floe_source *source;
    FLOE_TRY(floe_backend_open_source(e->backend, pack->name, pack->size, 0, &source, err));
    floe_status s = floe_pack1_suffix_read(source, &pack->mended_suffix, err);
    floe_source_close(source);
    return s;
}

static bool is_unreadable(floe_status s) { return floe_is_damage(s) || s == FLOE_UNSUPPORTED; }

/* Loads the stored suffix into `*own`. If that is damaged, says how in `damage` and tries to mend it. */
static floe_status load_suffix(const floe_evidence *e, floe_known_pack *pack, floe_pack1_suffix **own,
                               floe_error *damage, floe_error *err) {
    *own = NULL;
    if (pack->mended_suffix) return FLOE_OK;
    floe_error failure;
    floe_status s =
        floe_pack1_suffix_load_known(e->backend, pack->id, 0, pack->rows, pack->size, own, &failure);
    if (!s && pack->size &&
        (floe_pack1_suffix_rows(*own) != pack->rows || floe_pack1_suffix_file_size(*own) != pack->size)) {
        floe_pack1_suffix_free(*own);
        *own = NULL;
        floe_error_set(damage, FLOE_CORRUPT, "it is not the pack that its manifest describes");
        return FLOE_OK;
    }
    if (!is_unreadable(s)) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    *damage = failure;
    if (s == FLOE_NOT_FOUND) return FLOE_OK;
    damage->status = FLOE_CORRUPT;
    s = pack->size && pack->stored_size > pack->size ? read_past_extra_bytes(e, pack, err)
                                                     : undo_flip(e, pack, err);
    return is_unreadable(s) ? FLOE_OK : s;
}

floe_status floe_pack_visit_rows(floe_evidence *e, floe_known_pack *pack, floe_row_visitor visit,
                                 void *context, floe_error *err) {
    if (pack->state == FLOE_PACK_ROWLESS) return FLOE_OK;
    floe_pack1_suffix *own;
    floe_error damage = {0};
    FLOE_TRY(floe_check_interrupt(e->env, err));
    FLOE_TRY(load_suffix(e, pack, &own, &damage, err));
    const floe_pack1_suffix *suffix = own ? own : pack->mended_suffix;
    if (!suffix && pack->state != FLOE_PACK_UNSEEN)
        return floe_fail(err, FLOE_CORRUPT, "%s has changed during the repair: %s", pack->name,
                         damage.message);
    if (!suffix) pack->state = FLOE_PACK_ROWLESS;
    floe_status s = damage.status ? floe_evidence_note(e, pack->name, &damage, err) : FLOE_OK;
    for (uint64_t i = 0; !s && suffix && i < floe_pack1_suffix_rows(suffix); i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(suffix, i, &row);
        s = visit(context, pack, i, &row, err);
    }
    floe_pack1_suffix_free(own);
    return s;
}

floe_status floe_pack_describe(floe_evidence *e, floe_known_pack *pack, floe_error *err) {
    if (pack->description) return FLOE_OK;
    floe_pack1_suffix *suffix;
    floe_pack1_footer footer;
    floe_pack1_summary summary;
    FLOE_TRY(floe_pack1_suffix_load_known(e->backend, pack->id, 0, pack->rows, pack->size, &suffix, err));
    floe_status s = floe_pack1_suffix_summarise(suffix, &footer, &summary, err);
    if (!s) s = floe_new_pack_make(pack->id, &summary, &pack->description, err);
    floe_pack1_suffix_free(suffix);
    return s;
}

/* ---- Content ---- */

typedef struct {
    const floe_evidence *evidence;
    floe_known_pack *pack;
    floe_error damage; /* the first */
} examination;

static floe_status on_damage(void *context, uint64_t row, const floe_error *damage, floe_error *err) {
    examination *x = context;
    if (!x->damage.status) x->damage = *damage;
    return row == UINT64_MAX ? FLOE_OK : floe_rows_add(&x->pack->bad_rows, row, err);
}

static floe_status on_progress(void *context, uint64_t bytes, floe_error *err) {
    (void)bytes;
    return floe_check_interrupt(((examination *)context)->evidence->env, err);
}

static floe_status check_content(examination *x, const floe_pack1_suffix *suffix, floe_error *err) {
    floe_known_pack *pack = x->pack;
    floe_source *source;
    pack->rows = floe_pack1_suffix_rows(suffix);
    pack->size = floe_pack1_suffix_file_size(suffix);
    FLOE_TRY(floe_backend_open_source(x->evidence->backend, pack->name, pack->size, 0, &source, err));
    floe_status s = floe_pack1_verify(source, suffix, on_damage, on_progress, x, err);
    floe_source_close(source);
    return s;
}

static floe_status examine(void *evidence, void *slot, floe_error *err) {
    examination *x = slot;
    x->evidence = evidence;
    floe_known_pack *pack = x->pack;
    floe_pack1_suffix *own;
    if (!pack->stored_size) { /* it may be newer than the listing */
        floe_object object = {0};
        floe_status s = floe_backend_stat(x->evidence->backend, pack->name, &object, err);
        if (s && s != FLOE_NOT_FOUND) return s;
        pack->stored_size = s ? 0 : object.size;
    }
    FLOE_TRY(load_suffix(x->evidence, pack, &own, &x->damage, err));
    const floe_pack1_suffix *suffix = own ? own : pack->mended_suffix;
    floe_status s = suffix ? check_content(x, suffix, err) : FLOE_OK;
    if (!s)
        pack->state = !suffix                    ? FLOE_PACK_ROWLESS
                      : x->damage.status || !own ? FLOE_PACK_FLAWED
                                                 : FLOE_PACK_SOUND;
    floe_pack1_suffix_free(own);
    return s;
}

static floe_status note_findings(void *evidence, void *slot, floe_status examined, floe_error *err) {
    floe_evidence *e = evidence;
    const examination *x = slot;
    const floe_known_pack *pack = x->pack;
    FLOE_TRY(examined);
    if (x->damage.status) FLOE_TRY(floe_evidence_note(e, pack->name, &x->damage, err));
    e->done.files += pack->rows;
    e->done.bytes += pack->stored_size;
    return floe_evidence_report(e, err);
}

floe_status floe_packs_examine(floe_evidence *e, floe_error *err) {
    e->done.total_bytes = e->done.bytes;
    FLOE_EACH_VALUE (const floe_known_pack, pack, &e->packs)
        if (pack->state == FLOE_PACK_UNSEEN) e->done.total_bytes += pack->stored_size;
    floe_pipeline_options options = {EXAMINED_AT_ONCE, sizeof(examination), .context = e, examine,
                                     note_findings};
    floe_pipeline *pipeline;
    floe_status s = floe_pipeline_new(e->pool, &options, &pipeline, err);
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        if (s || pack->state != FLOE_PACK_UNSEEN) continue;
        *(examination *)floe_pipeline_slot(pipeline) = (examination){.pack = pack};
        s = floe_pipeline_submit(pipeline, 0, err);
    }
    if (!s) s = floe_pipeline_drain(pipeline, err);
    floe_pipeline_free(pipeline);
    return s;
}
