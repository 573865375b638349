/* Checks packs, a few at a time. */
#include "ops/repair/packs.h"

#include "pack/verify.h"
#include "util/pipeline.h"

#include <stdlib.h>

enum { EXAMINED_AT_ONCE = 4 };

floe_status floe_pack_get(floe_evidence *e, uint64_t id, bool format_1, floe_known_pack **out,
                          floe_error *err) {
    if ((*out = floe_pack_find(e, id, format_1))) return FLOE_OK;
    if (!(*out = floe_map_put_new(&e->packs, floe_pack_key(id, format_1), sizeof **out)))
        return floe_no_memory(err);
    **out = (floe_known_pack){
        id, format_1, .object = floe_sealed_object_of(e, format_1 ? FLOE_ITEM_LISTING : FLOE_ITEM_PACK, id)};
    return FLOE_OK;
}

void floe_known_packs_forget(floe_evidence *e) {
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        free(pack->marks);
        floe_bitmap_free(pack->bad_items);
        floe_bitmap_free(pack->kept);
        floe_new_object_free(pack->description);
    }
    floe_map_release_all(&e->packs);
}

/* ---- Items ---- */

static uint32_t mark_of(uint64_t size, uint64_t checksum) { return (uint32_t)(checksum + size); }

floe_status floe_pack_mark(floe_known_pack *pack, const floe_pack_item *item, floe_error *err) {
    if (!floe_array_reserve(pack->marks, pack->mark_cap, floe_max(pack->items, item->number + 1)))
        return floe_no_memory(err);
    pack->marks[item->number] = mark_of(item->size, item->checksum);
    return FLOE_OK;
}

bool floe_pack_has(const floe_known_pack *pack, const floe_row *row) {
    if (!pack) return false;
    bool exists =
        pack->state == FLOE_PACK_SOUND ? row->item < pack->items : floe_set_has(pack->kept, row->item);
    return exists && pack->marks[row->item] == mark_of(row->size, row->checksum);
}

typedef struct {
    const floe_known_pack *pack;
    floe_pack_suffix *suffix;
} suffix_read;

static floe_status read_suffix(void *context, floe_source *source, floe_error *err) {
    suffix_read *r = context;
    const floe_known_pack *pack = r->pack;
    FLOE_TRY(floe_pack_suffix_read(source, pack->id, &r->suffix, err));
    const floe_pack_facts *facts = floe_pack_suffix_facts(r->suffix);
    if (facts->id == pack->id && facts->format_1 == pack->format_1 &&
        (!pack->object.size || (facts->items == pack->items && facts->file_size == pack->object.size)))
        return FLOE_OK;
    floe_pack_suffix_free(r->suffix);
    r->suffix = NULL;
    return floe_fail(err, FLOE_CORRUPT, "it is not the pack that its name and its manifest describe");
}

floe_status floe_pack_visit_items(const floe_evidence *e, floe_known_pack *pack, floe_item_visitor visit,
                                  void *context, floe_error *err) {
    if (pack->state != FLOE_PACK_SOUND && pack->state != FLOE_PACK_FLAWED) return FLOE_OK;
    suffix_read r = {.pack = pack};
    floe_status s = floe_sealed_use(e, &pack->object, read_suffix, &r, err);
    if (floe_is_damage(s)) return floe_wrap(err, s, "%s has changed during the repair", pack->object.name);
    for (uint64_t i = 0; !s && i < pack->items; i++) {
        floe_pack_item item = floe_pack_suffix_item(r.suffix, i);
        s = visit(context, pack, &item, err);
    }
    floe_pack_suffix_free(r.suffix);
    return s;
}

/* ---- Examining ---- */

typedef struct {
    const floe_evidence *evidence;
    floe_known_pack *pack;
    floe_error damage; /* the first */
} examination;

static floe_status on_damage(void *context, uint64_t item, const floe_error *damage, floe_error *err) {
    examination *x = context;
    if (!x->damage.status) x->damage = *damage;
    return item == FLOE_PACK_NO_ITEM ? FLOE_OK : floe_set_add(&x->pack->bad_items, item, err);
}

static floe_status on_progress(void *context, uint64_t bytes, floe_error *err) {
    (void)bytes;
    return floe_check_interrupt(((examination *)context)->evidence->env, err);
}

static floe_status check_items(examination *x, const floe_pack_suffix *suffix, floe_error *err) {
    floe_known_pack *pack = x->pack;
    floe_source *source;
    pack->items = floe_pack_suffix_items(suffix);
    pack->object.size = floe_pack_suffix_facts(suffix)->file_size;
    for (uint64_t i = 0; i < pack->items; i++) {
        floe_pack_item item = floe_pack_suffix_item(suffix, i);
        pack->has_compressed |= (item.flags & FLOE_ENTRY_COMPRESSED) != 0;
        FLOE_TRY(floe_pack_mark(pack, &item, err));
    }
    FLOE_TRY(floe_sealed_open(x->evidence, &pack->object, &source, err));
    floe_status s = floe_pack_verify(source, suffix, on_damage, on_progress, x, err);
    floe_source_close(source);
    return s;
}

static floe_status describe(floe_known_pack *pack, const floe_pack_suffix *suffix, floe_error *err) {
    floe_buf storage = {0};
    floe_new_file file;
    floe_status s = floe_pack_suffix_describe(suffix, &storage, &file, err);
    if (!s) s = floe_new_object_make(pack->id, &file, &pack->description, err);
    floe_buf_release(&storage);
    return s;
}

static floe_status examine(void *evidence, void *slot, floe_error *err) {
    examination *x = slot;
    floe_known_pack *pack = x->pack;
    suffix_read r = {.pack = pack};
    bool readable = false;
    floe_status s = floe_sealed_examine(evidence, &pack->object, read_suffix, &r, &readable, &x->damage, err);
    if (!s && readable) s = check_items(x, r.suffix, err);
    bool sound = readable && !x->damage.status && !pack->object.flipped;
    if (!s && sound && !pack->format_1) s = describe(pack, r.suffix, err);
    if (!s) pack->state = sound ? FLOE_PACK_SOUND : readable ? FLOE_PACK_FLAWED : FLOE_PACK_SUFFIXLESS;
    floe_pack_suffix_free(r.suffix);
    return s;
}

static floe_status note_findings(void *evidence, void *slot, floe_status examined, floe_error *err) {
    floe_evidence *e = evidence;
    const examination *x = slot;
    const floe_known_pack *pack = x->pack;
    FLOE_TRY(examined);
    if (x->damage.status) FLOE_TRY(floe_evidence_note(e, pack->object.name, &x->damage, err));
    e->done.files += pack->items;
    e->done.bytes += pack->object.stored_size;
    return floe_evidence_report(e, err);
}

static bool is_due(const floe_known_pack *pack) { return pack->needed && pack->state == FLOE_PACK_UNSEEN; }

floe_status floe_packs_examine(floe_evidence *e, floe_error *err) {
    e->done.total_bytes = e->done.bytes;
    FLOE_EACH_VALUE (const floe_known_pack, pack, &e->packs)
        if (is_due(pack)) e->done.total_bytes += pack->object.stored_size;
    floe_pipeline_options options = {EXAMINED_AT_ONCE, sizeof(examination), .context = e, examine,
                                     note_findings};
    floe_pipeline *pipeline;
    floe_status s = floe_pipeline_new(e->pool, &options, &pipeline, err);
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        if (s || !is_due(pack)) continue;
        *(examination *)floe_pipeline_slot(pipeline) = (examination){e, .pack = pack};
        s = floe_pipeline_submit(pipeline, 0, err);
    }
    if (!s) s = floe_pipeline_drain(pipeline, err);
    floe_pipeline_free(pipeline);
    return s;
}
