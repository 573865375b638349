/* Checks the packs that live rows refer to, and names the files whose bytes are damaged.
 *
 * Suffixes load side by side, and so do small packs. A large pack has its own read-ahead, and is read in its
 * turn, on the thread that reports progress and damage. So is a small one that turns out to be damaged. */
#include "index/value.h"
#include "ops/verify/check.h"
#include "pack/verify.h"

#include <stdlib.h>

enum { ITEM_AT = 8, PATH_AT = 12 }; /* in a key, after the pack's */
enum { SLOTS = 32, SMALL_PACK_BYTES = 2 << 20, ITEM_BYTES = 64, BUDGET = 48 << 20 };

typedef struct {
    floe_pack_wanted wanted;
    const floe_data_file *file; /* NULL if no manifest has it */
} used_pack;

typedef struct {
    const used_pack *pack;
    floe_pack_suffix *suffix;
    bool sound; /* all of it has been read already */
} loading;

typedef struct {
    bool named;
    char message[];
} damaged_item;

typedef struct {
    floe_check *check;
    const floe_sorted *row; /* the next by item */
    floe_map damaged;       /* items of the pack in hand, by item_key */
} checking;

static uint64_t key_of(const used_pack *pack) {
    return floe_pack_key(pack->wanted.id, pack->wanted.format_1);
}
static uint64_t item_key(uint64_t item) { return floe_hash(floe_view_at(&item, sizeof item)); }

static floe_status note_pack(floe_check *c, uint64_t key, const floe_row *row, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    const floe_files *files = row->format_1 ? c->files : c->content;
    if (floe_map_get(&c->packs, key)) return FLOE_OK;
    used_pack *pack = floe_map_put_new(&c->packs, key, sizeof *pack);
    if (!pack) return floe_no_memory(err);
    const floe_data_file *file =
        files ? floe_files_find(files, floe_pack_name(row->pack, row->format_1, name)) : NULL;
    *pack = (used_pack){{row->pack, row->format_1, .items = 0}, file};
    if (!file) return FLOE_OK;
    pack->wanted.items = row->format_1 ? file->rows : file->items;
    pack->wanted.file_size = file->size;
    if (!row->format_1) c->done.total_bytes += file->size;
    return FLOE_OK;
}

floe_status floe_check_add_row(floe_check *c, const floe_row *row, uint64_t listing, uint32_t index,
                               floe_error *err) {
    uint8_t value[FLOE_VALUE_MAX];
    uint64_t pack = floe_pack_key(row->pack, row->format_1);
    floe_entry entry = floe_entry_of_row(row, listing, index);
    FLOE_TRY(note_pack(c, pack, row, err));
    floe_buf_clear(&c->key);
    floe_buf_be(&c->key, pack, ITEM_AT);
    floe_buf_be(&c->key, row->item, PATH_AT - ITEM_AT);
    floe_buf_view_append(&c->key, row->path);
    FLOE_TRY(floe_buf_status(&c->key, err));
    return floe_sorter_add(c->by_item, floe_buf_view(&c->key), floe_value_encode(&entry, value), err);
}

/* ---- Reading a pack ---- */

static floe_status on_damage(void *context, uint64_t item, const floe_error *damage, floe_error *err) {
    checking *k = context;
    if (item == FLOE_PACK_NO_ITEM) {
        floe_check_report(k->check, NULL, damage);
        return FLOE_OK;
    }
    if (floe_map_get(&k->damaged, item_key(item))) return FLOE_OK;
    size_t size = strlen(damage->message) + 1;
    damaged_item *noted = floe_map_put_new(&k->damaged, item_key(item), sizeof *noted + size);
    if (!noted) return floe_no_memory(err);
    memcpy(noted->message, damage->message, size);
    return FLOE_OK;
}

static floe_status on_progress(void *context, uint64_t bytes, floe_error *err) {
    floe_check *c = ((checking *)context)->check;
    c->done.bytes += bytes;
    return floe_store_report(c->store, &c->done, err);
}

/* Without `aloud`, any damage is FLOE_CORRUPT and nothing is reported. */
static floe_status read_content(checking *k, const floe_pack_suffix *suffix, bool aloud, floe_error *err) {
    const floe_pack_facts *facts = floe_pack_suffix_facts(suffix);
    char name[FLOE_PACK_NAME_SIZE];
    floe_source *source;
    FLOE_TRY(floe_backend_open_source(k->check->cold, floe_pack_name(facts->id, facts->format_1, name),
                                      facts->file_size, 0, &source, err));
    floe_status s =
        floe_pack_verify(source, suffix, aloud ? on_damage : NULL, aloud ? on_progress : NULL, k, err);
    floe_source_close(source);
    return s;
}

static floe_status load(void *context, void *slot, floe_error *err) {
    checking *k = context;
    loading *l = slot;
    floe_status s = floe_pack_suffix_load(k->check->cold, l->pack->wanted, 0, &l->suffix, err);
    if (s == FLOE_NOT_FOUND || s == FLOE_UNSUPPORTED)
        return floe_wrap(err, FLOE_CORRUPT, "a pack is %s", s == FLOE_NOT_FOUND ? "missing" : "damaged");
    if (s) return s;
    const floe_pack_facts *facts = floe_pack_suffix_facts(l->suffix);
    if (floe_max(facts->file_size, facts->weight) > SMALL_PACK_BYTES) return FLOE_OK;
    l->sound = !(s = read_content(k, l->suffix, false, err));
    return s == FLOE_CORRUPT ? FLOE_OK : s;
}

/* floeberg's own reads do not depend on this, but gc and other engines do. */
static void check_against_manifest(floe_check *c, const used_pack *pack, const floe_pack_facts *facts) {
    const floe_data_file *file = pack->file;
    char name[FLOE_PACK_NAME_SIZE];
    floe_error problem;
    if (file ? file->size == facts->file_size && file->rows == facts->rows &&
                   pack->wanted.items == facts->items
             : !c->content)
        return;
    floe_error_set(&problem, FLOE_CORRUPT, "%s %s", floe_pack_name(facts->id, facts->format_1, name),
                   file ? "is not the pack that its manifest describes"
                        : "has live files, but is not in the content snapshot");
    floe_check_report(c, NULL, &problem);
}

/* ---- Its rows ---- */

/* `suffix` is NULL if it is missing or damaged. */
static floe_status check_row(checking *k, const floe_pack_suffix *suffix, floe_error *err) {
    floe_view path = floe_view_from(k->row->key, PATH_AT);
    floe_entry entry;
    floe_error problem;
    uint8_t value[FLOE_VALUE_MAX];
    char name[FLOE_PACK_NAME_SIZE];
    FLOE_TRY(floe_rows_decode(&(floe_sorted){path, k->row->value}, &entry, err));
    damaged_item *damaged = k->damaged.count ? floe_map_get(&k->damaged, item_key(entry.item)) : NULL;
    floe_status s = suffix
                        ? floe_entry_place(&entry, suffix, &problem)
                        : floe_error_set(&problem, FLOE_CORRUPT, "%s lies in %s, whose metadata is damaged",
                                         floe_quote(entry.path),
                                         floe_pack_name(entry.pack, entry.flags & FLOE_ENTRY_FORMAT_1, name));
    if (!s && damaged) {
        s = floe_error_set(&problem, FLOE_CORRUPT, "%s is damaged: %s", floe_quote(entry.path),
                           damaged->message);
        damaged->named = true;
    }
    if (s) floe_check_report(k->check, entry.path, &problem);
    k->check->done.files++;
    return floe_sorter_add(k->check->by_path, path, s ? floe_view_of("") : floe_value_encode(&entry, value),
                           err);
}

static floe_status check_rows(checking *k, const loading *l, floe_error *err) {
    while (k->row && floe_load_be(k->row->key.data, ITEM_AT) == key_of(l->pack)) {
        FLOE_TRY(check_row(k, l->suffix, err));
        FLOE_TRY(floe_sorter_next(k->check->by_item, &k->row, err));
    }
    for (uint64_t item = 0; k->damaged.count && item < floe_pack_suffix_items(l->suffix); item++) {
        const damaged_item *damaged = floe_map_get(&k->damaged, item_key(item));
        floe_error problem;
        if (!damaged || damaged->named) continue;
        floe_error_set(&problem, FLOE_CORRUPT, "%s", damaged->message);
        floe_check_report(k->check, NULL, &problem);
    }
    return FLOE_OK;
}

static void release(void *context, void *slot) {
    loading *l = slot;
    (void)context;
    floe_pack_suffix_free(l->suffix);
    *l = (loading){0};
}

static floe_status take(void *context, void *slot, floe_status s, floe_error *err) {
    checking *k = context;
    const loading *l = slot;
    uint64_t uncounted = 0;
    if (s && s != FLOE_CORRUPT) return s;
    if (s) {
        floe_check_report(k->check, NULL, err);
    } else {
        const floe_pack_facts *facts = floe_pack_suffix_facts(l->suffix);
        check_against_manifest(k->check, l->pack, facts);
        if (!l->sound) FLOE_TRY(read_content(k, l->suffix, true, err));
        uncounted = facts->file_size - (l->sound ? 0 : facts->start);
    }
    FLOE_TRY(check_rows(k, l, err));
    floe_map_release_all(&k->damaged);
    k->damaged = (floe_map){0};
    release(k, slot);
    return on_progress(k, uncounted, err);
}

static int by_key(const void *a, const void *b) {
    return floe_order(key_of(*(const used_pack *const *)a), key_of(*(const used_pack *const *)b));
}

floe_status floe_check_packs(floe_check *c, floe_error *err) {
    checking k = {.check = c};
    floe_pipeline *loads = NULL;
    const used_pack **packs = calloc(c->packs.count + 1, sizeof(used_pack *));
    size_t count = 0;
    if (!packs) return floe_no_memory(err);
    FLOE_EACH_VALUE (used_pack, pack, &c->packs) packs[count++] = pack;
    qsort(packs, count, sizeof(used_pack *), by_key);
    floe_status s = floe_sorter_rewind(c->by_item, err);
    if (!s) s = floe_sorter_next(c->by_item, &k.row, err);
    if (!s)
        s = floe_store_pipeline(
            c->store,
            (floe_pipeline_options){SLOTS, sizeof(loading), BUDGET, .context = &k, load, take, release},
            &loads, err);
    for (size_t i = 0; !s && i < count; i++) {
        const floe_pack_wanted *wanted = &packs[i]->wanted;
        ((loading *)floe_pipeline_slot(loads))->pack = packs[i];
        s = floe_pipeline_submit(loads,
                                 floe_min(wanted->items, FLOE_PACK_MAX_ITEMS) * ITEM_BYTES +
                                     floe_min(wanted->file_size, SMALL_PACK_BYTES),
                                 err);
    }
    if (!s) s = floe_pipeline_drain(loads, err);
    floe_pipeline_free(loads);
    floe_map_release_all(&k.damaged);
    free(packs);
    return s;
}
