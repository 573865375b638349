/* Reads content snapshots one manifest at a time, and writes a new one. */
#include "ops/repair/order.h"

#include "iceberg/change.h"
#include "iceberg/fetch.h"
#include "iceberg/manifest.h"
#include "util/hash.h"

#include <stdlib.h>

/* ---- Reading ---- */

typedef struct {
    floe_evidence *evidence;
    const floe_metadata *metadata;
    bool is_current;
    floe_manifest_list list;
} reading;

static floe_status take_entry(void *context, size_t position, floe_avro_value *entry, floe_error *err) {
    const reading *r = context;
    floe_known_pack *pack;
    floe_item named;
    (void)position;
    if (entry[FLOE_ENTRY_STATUS].number == FLOE_DELETED) return FLOE_OK;
    if (!floe_item_of_path(entry[FLOE_ENTRY_PATH].bytes, &named) || named.kind != FLOE_ITEM_PACK)
        return floe_fail(err, FLOE_CORRUPT, "it lists %s, which is no pack",
                         floe_quote_view(entry[FLOE_ENTRY_PATH].bytes));
    FLOE_TRY(floe_pack_get(r->evidence, named.id, false, &pack, err));
    floe_data_file file = floe_entry_numbers(entry);
    if (r->is_current || !pack->stated.sequence_number)
        pack->stated = (floe_pack_age){file.sequence_number, .row_id = file.first_row_id};
    pack->needed |= pack->listed |= r->is_current;
    if (file.items > FLOE_PACK_MAX_ITEMS || (r->is_current && (!file.items || file.items > file.rows)))
        return floe_fail(err, FLOE_CORRUPT, "it gives %s an impossible number of items", pack->object.name);
    if (pack->object.size) return FLOE_OK;
    pack->object.size = file.size;
    pack->items = file.items;
    return FLOE_OK;
}

static floe_status read_some(reading *r, floe_manifest *manifests, size_t count, floe_error *err) {
    return floe_manifests_read(r->evidence->backend, r->metadata,
                               &(floe_manifest_list){manifests, count, count}, NULL, true, take_entry, r,
                               err);
}

static floe_status note_damage(const reading *r, const char *path, floe_error *failure, floe_error *err) {
    if (!floe_is_unreadable(failure->status)) return floe_error_copy(err, failure);
    if (failure->status == FLOE_UNSUPPORTED) failure->status = FLOE_CORRUPT;
    return r->is_current ? floe_evidence_note_path(r->evidence, r->metadata, path, failure, err) : FLOE_OK;
}

/* What `evidence->content_manifests` has for each. */
static char sound_mark, damaged_mark;

static floe_status read_manifests(reading *r, bool *whole, floe_error *err) {
    floe_map *seen = &r->evidence->content_manifests;
    floe_error failure;
    bool all_read = r->is_current && !read_some(r, r->list.manifests, r->list.count, &failure);
    *whole = true;
    for (floe_manifest *manifest = r->list.manifests;
         manifest && manifest < r->list.manifests + r->list.count; manifest++) {
        uint64_t key = floe_hash(floe_view_of(manifest->path));
        void *mark = r->is_current ? NULL : floe_map_get(seen, key);
        if (!mark) {
            mark = all_read || !read_some(r, manifest, 1, &failure) ? &sound_mark : &damaged_mark;
            if (mark == &damaged_mark) FLOE_TRY(note_damage(r, manifest->path, &failure, err));
            if (!floe_map_put(seen, key, mark)) return floe_no_memory(err);
        }
        *whole &= mark == &sound_mark;
    }
    return FLOE_OK;
}

static floe_status read_current(reading *r, bool *whole, floe_error *err) {
    const floe_snapshot *content = r->metadata->content;
    const char *path;
    floe_error failure;
    FLOE_TRY(floe_snapshot_manifest_list(content, &path, err));
    if (floe_manifest_list_load(r->evidence->backend, r->metadata, content, &r->list, &failure))
        return note_damage(r, path, &failure, err);
    return read_manifests(r, whole, err);
}

static floe_status take_list(void *context, size_t index, const char *url, floe_avro_reader *reader,
                             floe_error *err) {
    reading *r = context;
    (void)index;
    floe_manifest_list_release(&r->list);
    return floe_manifest_list_read(reader, url, NULL, &r->list, err);
}

static floe_status read_stored(reading *r, const floe_item *item, floe_error *err) {
    char name[FLOE_ITEM_NAME_SIZE];
    FLOE_TRY(floe_check_interrupt(r->evidence->env, err));
    floe_status s =
        floe_fetch_avro(r->evidence->backend, &(floe_avro_object){.name = floe_item_name(item, name)}, 1,
                        &floe_manifest_list_layout, false, take_list, r, err);
    if (!s) return read_manifests(r, &(bool){false}, err);
    return floe_is_unreadable(s) ? FLOE_OK : s;
}

static int newest_first(const void *left, const void *right) {
    return floe_order_signed(((const floe_item *)right)->modified_us, ((const floe_item *)left)->modified_us);
}

static bool all_are_stated(const floe_evidence *e) {
    for (const floe_item *item = e->objects.items; item && item < e->objects.items + e->objects.count;
         item++) {
        if (item->kind != FLOE_ITEM_PACK) break; /* they sort first */
        const floe_known_pack *pack = floe_pack_find(e, item->id, false);
        if (!pack || !pack->stated.sequence_number) return false;
    }
    return true;
}

/* The newest mostly has all packs. But a copy of the store may have other times. */
static floe_status read_older(reading *r, floe_error *err) {
    const floe_inventory *objects = &r->evidence->objects;
    floe_item *lists = calloc(objects->count + 1, sizeof *lists);
    size_t count = 0;
    if (!lists) return floe_no_memory(err);
    for (size_t i = 0; i < objects->count; i++)
        if (objects->items[i].kind == FLOE_ITEM_CONTENT_LIST) lists[count++] = objects->items[i];
    qsort(lists, count, sizeof *lists, newest_first);
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count && !all_are_stated(r->evidence); i++)
        s = read_stored(r, &lists[i], err);
    free(lists);
    return s;
}

floe_status floe_order_read(floe_evidence *e, const floe_metadata *metadata, bool *whole, floe_error *err) {
    reading r = {e, metadata, .is_current = true};
    *whole = false;
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) pack->listed = false;
    floe_status s = metadata->content ? read_current(&r, whole, err) : FLOE_OK;
    r.is_current = false;
    if (!s && !*whole && metadata->format > 1) s = read_older(&r, err);
    floe_manifest_list_release(&r.list);
    return s;
}

floe_status floe_order_need_all(floe_evidence *e, floe_error *err) {
    e->took_all_packs = true;
    for (size_t i = 0; !*e->unfinished_purge && i < e->objects.count; i++) {
        floe_known_pack *pack;
        if (e->objects.items[i].kind != FLOE_ITEM_PACK) continue;
        FLOE_TRY(floe_pack_get(e, e->objects.items[i].id, false, &pack, err));
        pack->needed = true;
    }
    return floe_packs_examine(e, err);
}

/* ---- Ordering ---- */

static int compare_ages(const floe_pack_age *a, const floe_pack_age *b) {
    if (a->sequence_number != b->sequence_number) /* one that nothing refers to comes last */
        return floe_order((uint64_t)a->sequence_number - 1, (uint64_t)b->sequence_number - 1);
    if (a->row_id != b->row_id) return floe_order_signed(a->row_id, b->row_id);
    return a->written_us != b->written_us ? floe_order_signed(a->written_us, b->written_us)
                                          : floe_order(a->position, b->position);
}

void floe_order_note_row(floe_known_pack *pack, const floe_known_listing *listing, uint32_t index,
                         const floe_row *row) {
    const floe_listing_origin *origin = &listing->origin;
    floe_pack_age age = {listing->sequence_number, row->format_1 ? -1 : row->row_id,
                         origin->written_us ? origin->written_us : listing->object.stored_us,
                         origin->part << 32 | index};
    if (!age.sequence_number) age.sequence_number = (int64_t)floe_min(origin->after, INT64_MAX - 1) + 1;
    if (age.row_id < 0 && listing->first_row_id >= 0)
        age.row_id = (int64_t)((uint64_t)listing->first_row_id + index);
    if (!listing->found_in && compare_ages(&age, &pack->first_row) < 0) pack->first_row = age;
}

/* Those whose order is stated come first. */
static int by_age(const void *left, const void *right) {
    const floe_known_pack *a = *(floe_known_pack *const *)left, *b = *(floe_known_pack *const *)right;
    int order = floe_order(!a->stated.sequence_number, !b->stated.sequence_number);
    if (!order) order = floe_order_signed(a->stated.row_id, b->stated.row_id);
    if (!order) order = compare_ages(&a->first_row, &b->first_row);
    return order ? order : floe_order(a->id, b->id);
}

/* ---- Writing ---- */

typedef struct {
    floe_known_pack **packs;
    floe_new_file *files;
    int64_t *sequence_numbers;
    size_t count, stated;
    bool guessed;
} lineup;

/* Puts each pack without a stated order before the first that came with a later version. */
static void line_up(lineup *l, int64_t last_version) {
    qsort(l->packs, l->count, sizeof(floe_known_pack *), by_age);
    for (size_t at = 0, stated = 0, other = l->stated; at < l->count; at++) {
        int64_t version = other < l->count ? l->packs[other]->first_row.sequence_number : 0;
        if (!version || version > last_version) version = last_version;
        bool takes_stated =
            other == l->count || (stated < l->stated && l->packs[stated]->stated.sequence_number <= version);
        const floe_known_pack *pack = l->packs[takes_stated ? stated++ : other++];
        l->files[at] = pack->description->file;
        if (takes_stated) version = pack->stated.sequence_number;
        l->sequence_numbers[at] = version < last_version ? version : last_version;
        l->guessed |= !takes_stated && !pack->format_1 && l->count > 1;
    }
}

floe_status floe_order_write(floe_evidence *e, floe_draft *draft, floe_write_queue *write_queue,
                             floe_findings *notes, floe_error *err) {
    size_t most = e->packs.count + 1;
    lineup l = {calloc(most, sizeof(floe_known_pack *)), calloc(most, sizeof *l.files),
                .sequence_numbers = calloc(most, sizeof *l.sequence_numbers)};
    floe_status s = l.packs && l.files && l.sequence_numbers ? FLOE_OK : floe_no_memory(err);
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        if (s || !pack->description) continue;
        l.packs[l.count++] = pack;
        l.stated += pack->stated.sequence_number != 0;
    }
    if (!s && (l.count || draft->base->content)) {
        line_up(&l, draft->base->last_sequence_number);
        floe_change change = {
            .added = l.files, .added_count = l.count, .anew = true, .sequence_numbers = l.sequence_numbers};
        s = floe_content_change_write(e->backend, write_queue, &floe_content_schema, &change, draft, err);
    }
    if (l.guessed)
        floe_findings_add(notes, FLOE_FINDING_HISTORY, floe_view_of(""),
                          "the order of the packs was worked out from the listings, so files may have other "
                          "positions");
    free(l.packs);
    free(l.files);
    free(l.sequence_numbers);
    return s;
}
