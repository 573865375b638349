/* Gathers the rows of damaged packs, looks for their twins in other packs, and copies what passes its
 * checksum.
 *
 * `evidence->damaged_rows` has records by pack and row. Those that tell of a row's twins sort before it. */
#include "ops/repair/salvage.h"

#include "content/pack_window.h"
#include "index/value.h"
#include "ops/repair/indexes.h"
#include "ops/repair/packs.h"

#include <stdlib.h>

/* ---- Records ---- */

typedef enum { TWIN_CONTENT, TWIN_LABELS, ROW } record_kind;
enum { KEY_PACK = 0, KEY_ROW = 8, KEY_KIND = 16, KEY_BYTES = 17 };

/* The start of a value. The path and the attributes follow. */
typedef struct {
    uint64_t pack, index, offset, size, checksum;
    int64_t modified_us, row_id, updated_sequence_number;
    uint32_t mode;
    uint16_t path_length, lacks_labels; /* it has some, but they are not known */
} fixed_part;

typedef struct {
    fixed_part fixed;
    floe_pack1_row row;
} row_record;

static floe_view encode(floe_buf *out, const row_record *r) {
    const floe_pack1_row *row = &r->row;
    fixed_part fixed = {
        r->fixed.pack, r->fixed.index,          row->offset,          row->size,
        row->checksum, row->modified_us,        row->row_id,          row->updated_sequence_number,
        row->mode,     (uint16_t)row->path.len, r->fixed.lacks_labels};
    floe_buf_clear(out);
    floe_buf_append(out, &fixed, sizeof fixed);
    floe_buf_view_append(out, row->path);
    floe_buf_view_append(out, row->attributes);
    return floe_buf_view(out);
}

static row_record decode(floe_view value) {
    fixed_part f;
    memcpy(&f, value.data, sizeof f);
    return (row_record){f,
                        {floe_view_at(value.data + sizeof f, f.path_length), f.size, f.modified_us,
                         f.checksum, f.mode, floe_view_from(value, sizeof f + f.path_length), f.offset,
                         f.row_id, f.updated_sequence_number}};
}

static floe_status keep(floe_evidence *e, const fixed_part *of, record_kind kind, floe_view value,
                        floe_error *err) {
    uint8_t key[KEY_BYTES];
    floe_store_be(key + KEY_PACK, of->pack, 8);
    floe_store_be(key + KEY_ROW, of->index, 8);
    key[KEY_KIND] = (uint8_t)kind;
    return floe_sorter_add(e->damaged_rows, floe_view_at(key, sizeof key), value, err);
}

typedef struct {
    floe_known_pack *pack;
    row_record own;
    const row_record *content_twin, *labels_twin; /* or NULL */
} damaged_row;

typedef floe_status (*damaged_row_visitor)(void *context, const damaged_row *row, floe_error *err);

/* Visits each row once, though several indexes may have told of it. */
static floe_status visit_damaged_rows(floe_evidence *e, damaged_row_visitor visit, void *context,
                                      floe_error *err) {
    if (!e->damaged_rows) return FLOE_OK;
    floe_buf twins[ROW] = {0};
    uint8_t previous[KEY_BYTES] = {0};
    const floe_sorted *record;
    floe_status s = floe_sorter_rewind(e->damaged_rows, err);
    while (!s && !(s = floe_sorter_next(e->damaged_rows, &record, err)) && record) {
        const uint8_t *key = record->key.data;
        if (key[KEY_KIND] != ROW) {
            s = floe_buf_set(&twins[key[KEY_KIND]], record->value, err);
        } else if (memcmp(key, previous, KEY_BYTES)) {
            row_record found[ROW];
            for (size_t i = 0; i < ROW; i++)
                if (twins[i].len) found[i] = decode(floe_buf_view(&twins[i]));
            damaged_row row = {floe_map_get(&e->packs, floe_load_be(key + KEY_PACK, 8)),
                               decode(record->value), twins[TWIN_CONTENT].len ? &found[TWIN_CONTENT] : NULL,
                               twins[TWIN_LABELS].len ? &found[TWIN_LABELS] : NULL};
            s = visit(context, &row, err);
            twins[TWIN_CONTENT].len = twins[TWIN_LABELS].len = 0;
            memcpy(previous, key, KEY_BYTES);
        }
    }
    for (size_t i = 0; i < ROW; i++) floe_buf_release(&twins[i]);
    return s;
}

/* ---- Gathering ---- */

typedef struct {
    floe_evidence *evidence;
    floe_write_queue *write_queue;
    floe_buf key, value;
    floe_sorter *by_content;
    floe_bitmap *wanted; /* the high bits of the checksums in `by_content` */

    floe_pack_window own_reader, twin_reader;
    floe_open_pack copy;
    floe_known_pack *copied; /* what that is a copy of, while it has a writer */
} salvage;

static bool needs_salvage(const floe_known_pack *pack) {
    return floe_pack_is_damaged(pack) && !pack->salvaged;
}

static floe_status gather(salvage *v, const row_record *record, floe_error *err) {
    floe_view value = encode(&v->value, record);
    FLOE_TRY(floe_buf_status(&v->value, err));
    return keep(v->evidence, &record->fixed, ROW, value, err);
}

static floe_status gather_row(void *context, floe_known_pack *pack, uint64_t index, const floe_pack1_row *row,
                              floe_error *err) {
    return gather(context, &(row_record){{.pack = pack->id, .index = index}, *row}, err);
}

static floe_status gather_entry(void *context, const floe_entry *entry, floe_error *err) {
    salvage *v = context;
    floe_known_pack *pack = floe_map_get(&v->evidence->packs, entry->pack);
    if (!pack || pack->salvaged || pack->state != FLOE_PACK_ROWLESS) return FLOE_OK;
    if (entry->row >= (pack->size ? pack->rows : UINT32_MAX) || strlen(entry->path) > FLOE_PATH_MAX)
        return FLOE_OK;
    pack->rows = floe_max(pack->rows, entry->row + 1);
    row_record record = {{entry->pack, entry->row, .lacks_labels = entry->flags & FLOE_ENTRY_HAS_ATTRIBUTES},
                         floe_pack1_row_of_entry(entry, floe_view_of(""))};
    record.row.offset = entry->offset;
    return gather(v, &record, err);
}

static floe_status gather_rows(salvage *v, floe_error *err) {
    floe_evidence *e = v->evidence;
    bool rowless = false;
    if (!e->damaged_rows) FLOE_TRY(floe_sorter_new(FLOE_REPAIR_SORT_BYTES, &e->damaged_rows, err));
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        if (!needs_salvage(pack)) continue;
        rowless |= pack->state == FLOE_PACK_ROWLESS;
        FLOE_TRY(floe_pack_visit_rows(e, pack, gather_row, v, err));
    }
    return rowless ? floe_indexes_visit_all(e, gather_entry, v, err) : FLOE_OK;
}

/* ---- Twins: a join by content, and for labels by path too. Sources sort before the rows that want them ----
 */

enum { SOURCE, WANTED, ORDER_BYTES = 9 };

static int64_t high_bits(uint64_t checksum) { return (int64_t)(checksum >> 36); }

static floe_status sort_by_content(salvage *v, const row_record *record, bool with_path, uint8_t role,
                                   int64_t rank, floe_error *err) {
    floe_buf_clear(&v->key);
    floe_buf_be(&v->key, record->row.checksum, 8);
    floe_buf_be(&v->key, record->row.size, 8);
    if (with_path) floe_buf_view_append(&v->key, record->row.path);
    floe_buf_byte(&v->key, 0);
    floe_buf_byte(&v->key, role);
    floe_buf_be(&v->key, (uint64_t)rank, 8);
    floe_view value = encode(&v->value, record);
    if (v->key.failed || v->value.failed) return floe_no_memory(err);
    return floe_sorter_add(v->by_content, floe_buf_view(&v->key), value, err);
}

static floe_status want_twins(void *context, const damaged_row *r, floe_error *err) {
    salvage *v = context;
    const floe_known_pack *pack = r->pack;
    if (pack->salvaged || (pack->state == FLOE_PACK_FLAWED &&
                           !floe_bitmap_contains(pack->bad_rows, (int64_t)r->own.fixed.index)))
        return FLOE_OK;
    FLOE_TRY(floe_rows_add(&v->wanted, (uint64_t)high_bits(r->own.row.checksum), err));
    FLOE_TRY(sort_by_content(v, &r->own, false, WANTED, 0, err));
    return r->own.fixed.lacks_labels ? sort_by_content(v, &r->own, true, WANTED, 0, err) : FLOE_OK;
}

static floe_status offer_twin(void *context, floe_known_pack *pack, uint64_t index, const floe_pack1_row *row,
                              floe_error *err) {
    salvage *v = context;
    row_record record = {{.pack = pack->id, .index = index}, *row};
    if (!floe_bitmap_contains(v->wanted, high_bits(row->checksum))) return FLOE_OK;
    if (row->attributes.len) FLOE_TRY(sort_by_content(v, &record, true, SOURCE, pack->sequence_number, err));
    if (floe_bitmap_contains(pack->bad_rows, (int64_t)index) ||
        !floe_fits(row->offset, row->size, pack->stored_size))
        return FLOE_OK;
    /* The content of a rowless pack has not been checked, so any other comes first. */
    record.row.attributes.len = 0;
    return sort_by_content(v, &record, false, SOURCE, pack->state != FLOE_PACK_ROWLESS, err);
}

/* Each wanting row gets the source of the highest rank. */
static floe_status join_twins(salvage *v, floe_error *err) {
    const floe_sorted *record;
    floe_buf_clear(&v->key);
    FLOE_TRY(floe_sorter_rewind(v->by_content, err));
    for (;;) {
        FLOE_TRY(floe_sorter_next(v->by_content, &record, err));
        if (!record) return FLOE_OK;
        floe_view shared = {record->key.data, record->key.len - ORDER_BYTES};
        if (record->key.data[shared.len] == SOURCE) {
            FLOE_TRY(floe_buf_set(&v->key, shared, err));
            FLOE_TRY(floe_buf_set(&v->value, record->value, err));
        } else if (floe_view_equal(shared, floe_buf_view(&v->key))) {
            row_record wanting = decode(record->value);
            bool with_path = shared.len > 2 * sizeof(uint64_t) + 1;
            FLOE_TRY(keep(v->evidence, &wanting.fixed, with_path ? TWIN_LABELS : TWIN_CONTENT,
                          floe_buf_view(&v->value), err));
        }
    }
}

static floe_status find_twins(salvage *v, floe_error *err) {
    floe_evidence *e = v->evidence;
    FLOE_TRY(floe_sorter_new(FLOE_REPAIR_SORT_BYTES, &v->by_content, err));
    FLOE_TRY(visit_damaged_rows(e, want_twins, v, err));
    if (!v->wanted) return FLOE_OK;
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs)
        FLOE_TRY(floe_pack_visit_rows(e, pack, offer_twin, v, err));
    FLOE_TRY(floe_salvage_visit_rowless(e, offer_twin, v, err));
    return join_twins(v, err);
}

/* ---- Copying ---- */

static floe_status start_copy(salvage *v, floe_known_pack *pack, bool large, floe_error *err) {
    v->copied = pack;
    return floe_open_pack_start(&v->copy, v->write_queue, v->evidence->env,
                                (floe_pack_options){.large = large, .lineage = true}, err);
}

static floe_status finish_copy(salvage *v, floe_error *err) {
    floe_pack1_summary summary;
    if (!v->copy.writer) return FLOE_OK;
    FLOE_TRY(floe_pack1_writer_finish(v->copy.writer, &summary, err));
    FLOE_TRY(floe_new_pack_make(v->copy.id, &summary, &v->copied->description, err));
    return floe_open_pack_send(&v->copy, v->write_queue, err);
}

static floe_status write_piece(void *writer, floe_view piece, floe_error *err) {
    return floe_pack1_writer_write(writer, piece, err);
}

/* A large file is alone in its pack, so its copy is given up if it turns out to be damaged. Like any other,
 * it is read twice before it counts as lost. */
static floe_status copy_large(salvage *v, floe_known_pack *pack, const floe_pack1_row *row,
                              floe_pack_window *reader, const floe_entry *ref, uint64_t pack_bytes,
                              bool *intact, floe_error *err) {
    *intact = false;
    for (int tries = 0; !v->copy.writer && tries < 2; tries++) {
        FLOE_TRY(start_copy(v, pack, true, err));
        FLOE_TRY(floe_pack1_writer_begin(v->copy.writer, row, err));
        FLOE_TRY(floe_pack_window_stream(reader, ref, pack_bytes, (floe_sink){write_piece, v->copy.writer},
                                         intact, err));
        if (*intact) return floe_pack1_writer_end(v->copy.writer, err);
        floe_open_pack_drop(&v->copy);
    }
    return FLOE_OK;
}

static floe_status copy_from(salvage *v, floe_known_pack *pack, const floe_pack1_row *row,
                             floe_pack_window *reader, const fixed_part *source, bool *intact,
                             floe_error *err) {
    floe_pack1_row stored = *row;
    stored.offset = source->offset;
    floe_entry entry = floe_pack1_entry_of_row(&stored, source->pack, source->index), *ref = &entry;
    uint64_t pack_bytes = ((floe_known_pack *)floe_map_get(&v->evidence->packs, source->pack))->stored_size;
    if (row->size > FLOE_LARGE_FILE_ABOVE)
        return copy_large(v, pack, row, reader, ref, pack_bytes, intact, err);
    floe_view content;
    FLOE_TRY(floe_pack_window_read(reader, ref, pack_bytes, &content, intact, err));
    if (!*intact) return FLOE_OK;
    if (!v->copy.writer) FLOE_TRY(start_copy(v, pack, false, err));
    return floe_pack1_writer_add(v->copy.writer, row, content, err);
}

static floe_status copy_row(void *context, const damaged_row *r, floe_error *err) {
    salvage *v = context;
    floe_known_pack *pack = r->pack;
    floe_pack1_row row = r->own.row;
    uint64_t index = r->own.fixed.index;
    bool intact;
    if (pack->salvaged) return FLOE_OK;
    if (pack != v->copied) FLOE_TRY(finish_copy(v, err));
    if (r->labels_twin) row.attributes = r->labels_twin->row.attributes;
    if (row.row_id < 0 && pack->first_row_id >= 0)
        row.row_id = (int64_t)((uint64_t)pack->first_row_id + index);
    FLOE_TRY(copy_from(v, pack, &row, &v->own_reader, &r->own.fixed, &intact, err));
    if (!intact && r->content_twin)
        FLOE_TRY(copy_from(v, pack, &row, &v->twin_reader, &r->content_twin->fixed, &intact, err));
    return intact ? floe_rows_add(&pack->kept, index, err) : FLOE_OK;
}

static floe_status report(void *evidence, floe_error *err) { return floe_evidence_report(evidence, err); }

floe_status floe_packs_salvage(floe_evidence *e, floe_write_queue *write_queue, floe_error *err) {
    FLOE_TRY(floe_packs_examine(e, err));
    bool needed = false;
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) needed |= needs_salvage(pack);
    if (!needed) return FLOE_OK;
    floe_pack_window window = {e->backend, report, .context = e};
    salvage v = {e, write_queue, .own_reader = window, .twin_reader = window};
    floe_status s = gather_rows(&v, err);
    if (!s) s = find_twins(&v, err);
    floe_sorter_free(v.by_content);
    if (!s) s = visit_damaged_rows(e, copy_row, &v, err);
    if (!s) s = finish_copy(&v, err);
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) pack->salvaged |= !s && floe_pack_is_damaged(pack);
    floe_open_pack_drop(&v.copy);
    floe_pack_window_release(&v.own_reader);
    floe_pack_window_release(&v.twin_reader);
    floe_bitmap_free(v.wanted);
    floe_buf_release(&v.key);
    floe_buf_release(&v.value);
    return s;
}

/* ---- Afterwards ---- */

typedef struct {
    floe_row_visitor visit;
    void *context;
} rowless_visit;

static floe_status visit_if_rowless(void *context, const damaged_row *r, floe_error *err) {
    const rowless_visit *v = context;
    if (r->pack->state != FLOE_PACK_ROWLESS) return FLOE_OK;
    return v->visit(v->context, r->pack, r->own.fixed.index, &r->own.row, err);
}

floe_status floe_salvage_visit_rowless(floe_evidence *e, floe_row_visitor visit, void *context,
                                       floe_error *err) {
    return visit_damaged_rows(e, visit_if_rowless, &(rowless_visit){visit, context}, err);
}

typedef struct {
    floe_findings *out;
    floe_repair_result *counts;
} telling;

static floe_status tell_of_row(void *context, const damaged_row *r, floe_error *err) {
    const telling *t = context;
    floe_known_pack *pack = r->pack;
    int64_t index = (int64_t)r->own.fixed.index;
    bool at_head = floe_bitmap_contains(pack->held_by_head, index);
    if (!floe_bitmap_contains(pack->held, index)) return FLOE_OK;
    if (!floe_bitmap_contains(pack->kept, index)) {
        floe_findings_add(t->out, at_head ? FLOE_FINDING_LOST : FLOE_FINDING_LOST_ELSEWHERE, r->own.row.path,
                          "its content was in %s", pack->name);
        return floe_rows_add(&pack->named, (uint64_t)index, err);
    }
    if (!r->own.fixed.lacks_labels) return FLOE_OK;
    floe_findings_add(t->out, at_head ? FLOE_FINDING_LABELS : FLOE_FINDING_LABELS_ELSEWHERE, r->own.row.path,
                      "%s",
                      r->labels_twin ? "its labels were lost, and it has those of another version of it"
                                     : "its labels are lost");
    t->counts->labels_lost += at_head;
    return FLOE_OK;
}

static void tell_of_pack(const telling *t, const floe_known_pack *pack) {
    uint64_t unnamed[2] = {0}; /* elsewhere, and at the head */
    for (int64_t row = 0; row <= floe_bitmap_maximum(pack->held); row++) {
        if (!floe_bitmap_contains(pack->held, row) || floe_bitmap_contains(pack->kept, row)) continue;
        bool at_head = floe_bitmap_contains(pack->held_by_head, row);
        t->counts->files_lost += at_head;
        t->counts->files_lost_elsewhere += !at_head;
        unnamed[at_head] += !floe_bitmap_contains(pack->named, row);
    }
    for (size_t at_head = 0; at_head < 2; at_head++)
        if (unnamed[at_head])
            floe_findings_add(t->out, at_head ? FLOE_FINDING_LOST : FLOE_FINDING_LOST_ELSEWHERE,
                              floe_view_of(""), "%" PRIu64 " file%s in %s, of which no index has the name",
                              unnamed[at_head], unnamed[at_head] == 1 ? "" : "s", pack->name);
    if (!pack->rows)
        floe_findings_add(t->out, FLOE_FINDING_LOST, floe_view_of(""),
                          "any files in %s, of which nothing is known", pack->name);
}

floe_status floe_salvage_tell(floe_evidence *e, floe_findings *out, floe_repair_result *counts,
                              floe_error *err) {
    telling t = {out, counts};
    FLOE_TRY(visit_damaged_rows(e, tell_of_row, &t, err));
    FLOE_EACH_VALUE (const floe_known_pack, pack, &e->packs)
        if (floe_pack_is_damaged(pack)) tell_of_pack(&t, pack);
    return FLOE_OK;
}
