/* Subsets as bytes. docs/scans.md gives the layout. */
#include "ops/scan/subset.h"
#include "table/rows.h"
#include "util/cursor.h"
#include "util/hash.h"
#include "util/text.h"

#include <stdlib.h>

#define MAGIC "FLOEVIEW"
#define OBJECT "a saved view"
enum { FORMAT = 1, HASH_BYTES = 8, ID_BYTES = 8 };
/* Purging one name of shared bytes keeps their pack and shifts its slots, which only their count shows. */
enum { GROUPED = 1, COUNTS_COPIES = 2, PARTIAL = 4 };

static floe_status append_pack(floe_buf *out, const floe_subset_pack *pack, uint64_t flags, floe_error *err) {
    uint8_t *slots = NULL;
    size_t length = 0;
    if (pack->members)
        FLOE_TRY(floe_bitmap_serialize(pack->members, FLOE_BITMAP_PORTABLE, &slots, &length, err));
    floe_buf_le(out, pack->stored->id, 8);
    if (flags & COUNTS_COPIES) floe_buf_varint(out, pack->slots - pack->stored->items);
    floe_buf_counted(out, floe_view_at(slots, length));
    free(slots);
    return FLOE_OK;
}

floe_status floe_subset_save(const floe_subset *subset, uint8_t **data, size_t *length, floe_error *err) {
    floe_buf out = {0};
    floe_status s = FLOE_OK;
    const floe_lineup *lineup = subset->lineup;
    uint64_t flags = (subset->ungrouped ? GROUPED : 0) | (lineup->partial ? PARTIAL : 0);
    for (size_t i = 0; i < subset->pack_count; i++)
        if (floe_subset_pack_has_copies(&subset->packs[i])) flags |= COUNTS_COPIES;
    floe_buf_text(&out, MAGIC);
    floe_buf_varint(&out, FORMAT);
    floe_buf_varint(&out, flags);
    floe_buf_counted(&out, floe_view_of(subset->state->metadata->uuid));
    floe_buf_varint(&out, floe_state_version(subset->state));
    if (lineup->partial) floe_buf_varint(&out, lineup->listings_by_id.count * ID_BYTES);
    for (size_t i = 0; lineup->partial && i < lineup->listings_by_id.count; i++)
        floe_buf_le(&out, lineup->listings[i].id, ID_BYTES);
    for (size_t i = 0; !s && i < subset->pack_count; i++)
        s = append_pack(&out, &subset->packs[i], flags, err);
    floe_buf_le(&out, floe_hash(floe_buf_view(&out)), HASH_BYTES);
    if (!s) s = floe_buf_status(&out, err);
    if (s) floe_buf_release(&out);
    *data = out.data;
    *length = out.len;
    return s;
}

typedef struct {
    uint64_t flags, version;
    floe_view uuid;
    floe_view listings; /* the ids of those of a partial lineup, in its order */
} header;

static floe_status read_header(floe_cursor *c, header *out, floe_error *err) {
    uint64_t format;
    if (!floe_view_starts(c->in, floe_view_of(MAGIC)) || c->in.len < strlen(MAGIC) + HASH_BYTES)
        return floe_fail(err, FLOE_CORRUPT, "these bytes are not " OBJECT);
    c->in.len -= HASH_BYTES;
    if (floe_hash(c->in) != floe_load_le(c->in.data + c->in.len, HASH_BYTES))
        return floe_damaged(err, OBJECT, c->in.len, "the checksum does not match");
    c->pos = strlen(MAGIC);
    FLOE_TRY(floe_cursor_varint(c, "the format", &format, err));
    FLOE_TRY(floe_cursor_varint(c, "the flags", &out->flags, err));
    if (format != FORMAT || out->flags > (GROUPED | COUNTS_COPIES | PARTIAL))
        return floe_fail(err, FLOE_UNSUPPORTED, "the saved view needs a newer floeberg");
    FLOE_TRY(floe_cursor_counted(c, "the store's UUID", &out->uuid, err));
    FLOE_TRY(floe_cursor_varint(c, "the version", &out->version, err));
    out->listings = floe_view_of("");
    if (out->flags & PARTIAL) FLOE_TRY(floe_cursor_counted(c, "the listings", &out->listings, err));
    return out->version <= INT64_MAX ? FLOE_OK : floe_cursor_fail(c, err, "the version is impossible");
}

static floe_status find_version(floe_store *store, floe_state *own, const header *h, floe_state **out,
                                floe_error *err) {
    if (!floe_view_equal(h->uuid, floe_view_of(own->metadata->uuid)))
        return floe_fail(err, FLOE_INVALID, "the view is of another store than %s",
                         floe_quote(floe_store_location(store)));
    if (h->version == floe_state_version(own)) {
        *out = floe_state_retain(own);
        return FLOE_OK;
    }
    floe_metadata *head = NULL;
    if (h->version > (uint64_t)own->metadata->last_sequence_number)
        FLOE_TRY(floe_catalog_load(floe_store_catalog(store), own->metadata, 0, &head, err));
    floe_status s =
        floe_state_new(head ? head : own->metadata, floe_decimal((int64_t)h->version), NULL, out, err);
    floe_metadata_release(head);
    return s;
}

static bool all_live(const floe_subset_pack *live, const floe_bitmap *members) {
    if (!members || !live->members) return !live->members && floe_bitmap_maximum(members) < live->slots;
    int64_t slots[256];
    for (size_t from = 0, count; (count = floe_bitmap_list(members, from, slots, FLOE_COUNT(slots)));) {
        for (size_t i = 0; i < count; i++)
            if (!floe_subset_pack_has(live, (uint64_t)slots[i])) return false;
        from = (size_t)slots[count - 1] + 1;
    }
    return true;
}

static floe_status rewritten(const floe_state *state, floe_error *err) {
    return floe_fail(err, FLOE_CONFLICT,
                     "the packs of version %" PRIu64 " were rewritten after the view was saved",
                     floe_state_version(state));
}

/* Takes its id off the front of `context`, a floe_view. */
static bool is_next_listing(void *context, const floe_data_file *file) {
    floe_view *ids = context;
    uint64_t id;
    if (ids->len < ID_BYTES || floe_file_listing_id(file, &id, NULL) ||
        id != floe_load_le(ids->data, ID_BYTES))
        return false;
    *ids = floe_view_from(*ids, ID_BYTES);
    return true;
}

/* The packs come in the order of `all`, so `*next` is the first that may still come. */
static floe_status read_pack(floe_cursor *c, uint64_t flags, const floe_subset *all,
                             const floe_subset_pack **next, floe_subset *out, floe_error *err) {
    uint64_t id, copies = 0;
    floe_view slots;
    floe_bitmap *members = NULL;
    FLOE_TRY(floe_cursor_le(c, 8, "a pack's id", &id, err));
    if (flags & COUNTS_COPIES) FLOE_TRY(floe_cursor_varint(c, "a count of copies", &copies, err));
    FLOE_TRY(floe_cursor_counted(c, "a bitmap of slots", &slots, err));
    if (slots.len)
        FLOE_TRY(floe_bitmap_parse(slots, FLOE_BITMAP_PORTABLE, OBJECT, c->pos - slots.len, &members, err));
    const floe_subset_pack *live = floe_map_get(&all->by_id, id);
    if (live && live >= *next && live->slots - live->stored->items == copies && all_live(live, members)) {
        *next = live + 1;
        return floe_subset_add(out, live, members, err);
    }
    floe_bitmap_free(members);
    return rewritten(all->state, err);
}

floe_status floe_subset_load(floe_store *store, floe_view saved, floe_subset **out, floe_error *err) {
    floe_cursor c = floe_cursor_at(floe_view_at(saved.data, saved.len), OBJECT, 0);
    floe_subset *all = NULL, *subset = NULL;
    floe_state *state = NULL;
    header h;
    *out = NULL;
    FLOE_TRY(read_header(&c, &h, err));
    floe_state *own = floe_store_state(store);
    floe_status s = find_version(store, own, &h, &state, err);
    if (!s)
        s = floe_subset_open_listings(store, state, h.flags & PARTIAL ? is_next_listing : NULL, &h.listings,
                                      &all, err);
    if (!s && h.listings.len) s = rewritten(state, err);
    if (!s) s = floe_subset_new(all, all->pack_count, &subset, err);
    for (const floe_subset_pack *next = s ? NULL : all->packs; !s && floe_cursor_left(&c);)
        s = read_pack(&c, h.flags, all, &next, subset, err);
    floe_subset_close(all);
    floe_state_release(state);
    floe_state_release(own);
    if (s || !(h.flags & GROUPED)) return floe_subset_hand_over(subset, s, out);
    s = floe_subset_group(subset, out, err);
    floe_subset_close(subset);
    return s;
}
