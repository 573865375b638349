/* Gathers the items of damaged packs, looks for their twins, and copies what passes its checksum.
 *
 * Without its suffix, a pack's items are known from indexes, which have their places, and from rows, which do
 * not. The pack is then also read page by page, and each value that turns up may be a twin. */
#include "ops/repair/salvage.h"

#include "content/pack_window.h"
#include "ops/repair/facts.h"
#include "ops/repair/indexes.h"
#include "ops/repair/rows.h"
#include "ops/repair/twins.h"
#include "pack/verify.h"

/* The kinds of facts. Each holds a floe_pack_item. */
enum { PLACED, UNPLACED, TWIN };
/* The ranks of twins. */
enum { UNCHECKED, CHECKED };

typedef struct {
    floe_evidence *evidence;
    floe_write_queue *write_queue;
    floe_sorter *items;
    floe_twins twins;

    floe_pack_window own_reader, twin_reader;
    floe_buf whole;
    floe_pack_output copy;
    floe_known_pack *copied; /* what that is a copy of, while it has a writer */
    bool is_full;            /* it holds a divided file */
} salvage;

static bool is_due(const floe_known_pack *pack) {
    return pack && floe_pack_is_damaged(pack) && !pack->salvaged;
}

static uint64_t pack_key_of(const floe_pack_item *item) {
    return floe_pack_key(item->pack, item->flags & FLOE_ENTRY_FORMAT_1);
}

static floe_known_pack *pack_of(const salvage *v, const floe_pack_item *item) {
    return floe_map_get(&v->evidence->packs, pack_key_of(item));
}

static floe_view encode(const floe_pack_item *item) { return floe_view_at(item, sizeof *item); }

static floe_pack_item decode(floe_view value) {
    floe_pack_item item;
    memcpy(&item, value.data, sizeof item);
    return item;
}

static floe_twin_key twin_key(const floe_pack_item *item) {
    return (floe_twin_key){item->size, item->checksum, floe_view_of("")};
}

/* ---- Gathering ---- */

static floe_status keep(salvage *v, const floe_pack_item *item, unsigned kind, floe_error *err) {
    return floe_facts_add(&v->items, floe_fact_key_of(pack_key_of(item), item->number, kind), encode(item),
                          err);
}

static floe_status keep_item(void *context, floe_known_pack *pack, const floe_pack_item *item,
                             floe_error *err) {
    (void)pack;
    return keep(context, item, PLACED, err);
}

static bool lacks_suffix(const salvage *v, const floe_pack_item *item) {
    const floe_known_pack *pack = pack_of(v, item);
    return is_due(pack) && pack->state == FLOE_PACK_SUFFIXLESS &&
           item->number < (pack->items ? pack->items : FLOE_PACK_MAX_ITEMS);
}

static floe_status keep_entry(void *context, const floe_entry *entry, floe_error *err) {
    floe_pack_item item = floe_pack_item_of(entry);
    return lacks_suffix(context, &item) ? keep(context, &item, PLACED, err) : FLOE_OK;
}

static bool needs_copy(void *unused, const floe_known_listing *listing) {
    (void)unused;
    return listing->needs_copy;
}

static floe_status keep_row(void *context, const floe_known_row *r, floe_error *err) {
    floe_entry entry = floe_entry_of_row(&r->row, r->listing->id, r->index);
    floe_pack_item item = floe_pack_item_of(&entry);
    return lacks_suffix(context, &item) ? keep(context, &item, UNPLACED, err) : FLOE_OK;
}

static floe_status gather(salvage *v, floe_error *err) {
    floe_evidence *e = v->evidence;
    bool suffixless = false;
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        if (!is_due(pack)) continue;
        suffixless |= pack->state == FLOE_PACK_SUFFIXLESS;
        FLOE_TRY(floe_pack_visit_items(e, pack, keep_item, v, err));
    }
    if (!suffixless) return FLOE_OK;
    FLOE_TRY(floe_indexes_visit_all(e, keep_entry, v, err));
    floe_columns columns = FLOE_WITH_REFERENCE | FLOE_WITH_SIZE | FLOE_WITH_CHECKSUM;
    return floe_known_rows_visit(e, (floe_known_rows_visitor){needs_copy, columns, keep_row, v}, err);
}

/* ---- Twins ---- */

static floe_status want_twin(void *context, uint64_t key, uint32_t number,
                             const floe_view values[FLOE_FACT_KINDS], floe_error *err) {
    salvage *v = context;
    floe_pack_item item = decode(values[values[PLACED].len ? PLACED : UNPLACED]);
    const floe_known_pack *pack = pack_of(v, &item);
    if (pack->state == FLOE_PACK_FLAWED && !floe_set_has(pack->bad_items, number)) return FLOE_OK;
    floe_fact_key who = floe_fact_key_of(key, number, TWIN);
    return floe_twins_want(&v->twins, twin_key(&item), floe_fact_key_view(&who), err);
}

static floe_status offer_item(void *context, floe_known_pack *pack, const floe_pack_item *item,
                              floe_error *err) {
    salvage *v = context;
    if (floe_set_has(pack->bad_items, item->number)) return FLOE_OK;
    return floe_twins_offer(&v->twins, twin_key(item), CHECKED, encode(item), err);
}

static floe_status offer_value(void *context, const floe_pack_item *found, floe_view bytes, floe_error *err) {
    salvage *v = context;
    (void)bytes;
    FLOE_TRY(floe_check_interrupt(v->evidence->env, err));
    return floe_twins_offer(&v->twins, twin_key(found), CHECKED, encode(found), err);
}

static floe_status offer_indexed(void *context, uint64_t key, uint32_t number,
                                 const floe_view values[FLOE_FACT_KINDS], floe_error *err) {
    salvage *v = context;
    (void)key, (void)number;
    if (!values[PLACED].len) return FLOE_OK;
    floe_pack_item item = decode(values[PLACED]);
    const floe_known_pack *pack = pack_of(v, &item);
    bool may_be_there = pack->state == FLOE_PACK_SUFFIXLESS &&
                        floe_fits(item.offset, floe_pack_item_stored(&item), pack->object.stored_size);
    return may_be_there ? floe_twins_offer(&v->twins, twin_key(&item), UNCHECKED, values[PLACED], err)
                        : FLOE_OK;
}

static bool can_walk(const floe_known_pack *pack) {
    return pack->state == FLOE_PACK_SUFFIXLESS && !pack->format_1 && pack->object.stored_size;
}

static floe_status walk(const salvage *v, const floe_known_pack *pack, floe_pack_value_visitor visit,
                        void *context, floe_error *err) {
    floe_source *source;
    FLOE_TRY(floe_sealed_open(v->evidence, &pack->object, &source, err));
    floe_status s = floe_pack_walk(source, pack->id, visit, context, err);
    floe_source_close(source);
    return s;
}

static floe_status find_twins(salvage *v, floe_error *err) {
    floe_evidence *e = v->evidence;
    FLOE_TRY(floe_facts_visit(v->items, want_twin, v, err));
    if (!v->twins.wanted) return FLOE_OK;
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs)
        FLOE_TRY(can_walk(pack) ? walk(v, pack, offer_value, v, err)
                                : floe_pack_visit_items(e, pack, offer_item, v, err));
    FLOE_TRY(floe_facts_visit(v->items, offer_indexed, v, err));
    return floe_twins_join(&v->twins, v->items, err);
}

/* ---- Copying ---- */

static floe_status start_copy(salvage *v, floe_known_pack *pack, floe_error *err) {
    /* A pack that was written without compression stays so. */
    floe_pack_options options = {!pack->format_1 && pack->state == FLOE_PACK_FLAWED && !pack->has_compressed,
                                 .env = v->evidence->env};
    v->copied = pack;
    return floe_pack_output_start(&v->copy, v->write_queue, floe_random(v->evidence->env), &options, err);
}

static floe_status finish_copy(salvage *v, floe_error *err) {
    v->is_full = false;
    return v->copy.writer ? floe_pack_output_finish(&v->copy, v->write_queue, &v->copied->description, err)
                          : FLOE_OK;
}

static floe_status stream(const salvage *v, floe_pack_window *reader, const floe_pack_item *source,
                          floe_sink sink, bool *intact, floe_error *err) {
    floe_entry entry = {0};
    floe_entry_set_item(&entry, source);
    return floe_pack_window_stream(reader, &entry, pack_of(v, source)->object.stored_size, sink, intact, err);
}

typedef struct {
    floe_pack_writer *writer;
    uint64_t left;
} pouring;

static floe_status pour(void *context, floe_view piece, floe_error *err) {
    pouring *p = context;
    piece.len = (size_t)floe_min(piece.len, p->left);
    p->left -= piece.len;
    return floe_pack_writer_write(p->writer, piece, err);
}

static floe_status pour_value(void *context, const floe_pack_item *found, floe_view bytes, floe_error *err) {
    (void)found;
    return pour(context, bytes, err);
}

/* A large file is alone in its pack, so its copy is given up if it turns out to be damaged. Like any other,
 * it is read twice before it counts as lost. Without a `source`, it is all the values of its own pack. */
static floe_status copy_large(salvage *v, floe_known_pack *pack, const floe_pack_item *item,
                              floe_pack_window *reader, const floe_pack_item *source, bool *intact,
                              floe_error *err) {
    for (int tries = 0; !v->copy.writer && tries < 2; tries++) {
        FLOE_TRY(start_copy(v, pack, err));
        pouring p = {v->copy.writer, item->size};
        FLOE_TRY(floe_pack_writer_begin(p.writer, item->size, err));
        FLOE_TRY(source ? stream(v, reader, source, (floe_sink){pour, &p}, intact, err)
                        : walk(v, pack, pour_value, &p, err));
        if (!p.left) FLOE_TRY(floe_pack_writer_end(p.writer, err));
        v->is_full = *intact = !p.left && floe_pack_writer_item(p.writer, 0).checksum == item->checksum;
        if (!*intact) floe_pack_output_drop(&v->copy);
    }
    return FLOE_OK;
}

static floe_status append(void *buf, floe_view piece, floe_error *err) {
    floe_buf_view_append(buf, piece);
    return floe_buf_status(buf, err);
}

static floe_status copy_from(salvage *v, floe_known_pack *pack, floe_pack_window *reader,
                             const floe_pack_item *source, bool *intact, floe_error *err) {
    if (floe_pack_divides(NULL, source->size))
        return copy_large(v, pack, source, reader, source, intact, err);
    floe_view content;
    if (source->flags & FLOE_ENTRY_DIVIDED) {
        floe_buf_clear(&v->whole);
        FLOE_TRY(stream(v, reader, source, (floe_sink){append, &v->whole}, intact, err));
        content = floe_buf_view(&v->whole);
    } else {
        floe_entry entry = {0};
        floe_entry_set_item(&entry, source);
        FLOE_TRY(floe_pack_window_read(reader, &entry, pack_of(v, source)->object.stored_size, &content,
                                       intact, err));
    }
    if (!*intact) return FLOE_OK;
    if (!v->copy.writer) FLOE_TRY(start_copy(v, pack, err));
    return floe_pack_writer_add(v->copy.writer, content, source->checksum, err);
}

static floe_status copy_item(void *context, uint64_t key, uint32_t number,
                             const floe_view values[FLOE_FACT_KINDS], floe_error *err) {
    salvage *v = context;
    floe_known_pack *pack = floe_map_get(&v->evidence->packs, key);
    floe_pack_item item = decode(values[values[PLACED].len ? PLACED : UNPLACED]);
    bool intact = false;
    if (pack != v->copied) FLOE_TRY(finish_copy(v, err));
    if (v->is_full || item.size > FLOE_FILE_MAX) return FLOE_OK;
    if (values[PLACED].len || !item.size) FLOE_TRY(copy_from(v, pack, &v->own_reader, &item, &intact, err));
    if (!intact && values[TWIN].len) {
        floe_pack_item twin = decode(values[TWIN]);
        FLOE_TRY(copy_from(v, pack, &v->twin_reader, &twin, &intact, err));
    }
    if (!intact && can_walk(pack) && floe_pack_divides(NULL, item.size))
        FLOE_TRY(copy_large(v, pack, &item, NULL, NULL, &intact, err));
    if (!intact) return FLOE_OK;
    FLOE_TRY(floe_pack_mark(pack, &item, err));
    return floe_set_add(&pack->kept, number, err);
}

static floe_status report(void *evidence, floe_error *err) { return floe_evidence_report(evidence, err); }

floe_status floe_packs_salvage(floe_evidence *e, floe_write_queue *write_queue, floe_error *err) {
    floe_pack_window window = {e->backend, report, .context = e};
    salvage v = {e, write_queue, .own_reader = window, .twin_reader = window};
    floe_status s = gather(&v, err);
    if (!s) s = find_twins(&v, err);
    floe_twins_release(&v.twins);
    if (!s) s = floe_facts_visit(v.items, copy_item, &v, err);
    if (!s) s = finish_copy(&v, err);
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) pack->salvaged |= !s && floe_pack_is_damaged(pack);
    floe_pack_output_drop(&v.copy);
    floe_pack_window_release(&v.own_reader);
    floe_pack_window_release(&v.twin_reader);
    floe_buf_release(&v.whole);
    floe_sorter_free(v.items);
    return s;
}
