/* Finds other files that have the bytes of a selected one.
 *
 * A row with the size and the checksum of a selected one is only a suspect, since anybody can make two files
 * with one XXH3. It is a copy if it refers to the same item, or if the SHA-256 of their bytes agree.
 *
 * To erase a copy is to erase its rows with those bytes. Its name goes too if it has no other row. What else
 * it held is innocent, and stays. */
#include "ops/purge/steps.h"

#include "content/content.h"

#include <openssl/evp.h>
#include <stdlib.h>

enum { DIGEST_BYTES = 32, PATHS_NAMED = 3, STREAMED_ABOVE = 8 << 20 };

typedef struct {
    uint8_t bytes[DIGEST_BYTES];
    const floe_name *original; /* NULL for a suspect */
} digest;

void floe_duplicates_release(floe_duplicates *d) {
    floe_map_release_all(&d->digests);
    floe_map_release(&d->read);
    floe_map_release(&d->live_names);
}

/* Leaves `*key` at the digest's slot, or at a free one. */
static const digest *find_digest(const floe_duplicates *d, const digest *wanted, uint64_t *key) {
    const digest *found;
    memcpy(key, wanted->bytes, sizeof *key);
    while ((found = floe_map_get(&d->digests, *key)) &&
           memcmp(found->bytes, wanted->bytes, DIGEST_BYTES) != 0)
        ++*key;
    return found;
}

/* ---- Reading ---- */

static floe_status check_digest(int succeeded, floe_error *err) {
    return succeeded ? FLOE_OK : floe_fail(err, FLOE_UNSUPPORTED, "OpenSSL cannot compute SHA-256");
}

static floe_status digest_piece(void *state, floe_view bytes, floe_error *err) {
    return check_digest(EVP_DigestUpdate(state, bytes.data, bytes.len), err);
}

static floe_status digest_streamed(floe_store *store, const floe_entry *entry, digest *out, floe_error *err) {
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    if (!state) return floe_no_memory(err);
    floe_status s = check_digest(EVP_DigestInit_ex(state, EVP_sha256(), NULL), err);
    if (!s)
        s = floe_content_copy(floe_store_content(store), entry, entry->size, (floe_sink){digest_piece, state},
                              err);
    if (!s) s = check_digest(EVP_DigestFinal_ex(state, out->bytes, NULL), err);
    EVP_MD_CTX_free(state);
    return s;
}

static floe_status digest_whole(void *digests, size_t index, floe_view bytes, floe_error *err) {
    uint8_t *out = ((digest *)digests)[index].bytes;
    return check_digest(EVP_Digest(bytes.data, bytes.len, out, NULL, EVP_sha256(), NULL), err);
}

static int by_size(const void *a, const void *b) {
    return floe_order(((const floe_entry *)a)->size, ((const floe_entry *)b)->size);
}

/* Starts as {0}. The entries borrow their paths. */
typedef struct {
    floe_entry *entries;
    digest *digests; /* of each, once they are read */
    size_t count, cap;
} reading;

static floe_status reading_add(reading *r, const floe_entry *entry, floe_error *err) {
    if (!floe_array_reserve(r->entries, r->cap, r->count + 1)) return floe_no_memory(err);
    r->entries[r->count++] = *entry;
    return FLOE_OK;
}

static void reading_release(reading *r) {
    free(r->entries);
    free(r->digests);
}

/* Changes the order of the entries. */
static floe_status digest_all(floe_store *store, reading *r, floe_error *err) {
    floe_content *content = floe_store_content(store);
    size_t small = 0;
    if (!r->count) return FLOE_OK;
    if (!(r->digests = calloc(r->count, sizeof *r->digests))) return floe_no_memory(err);
    qsort(r->entries, r->count, sizeof *r->entries, by_size);
    FLOE_TRY(floe_content_place(content, r->entries, r->count, NULL, err));
    while (small < r->count && r->entries[small].size <= STREAMED_ABOVE) small++;
    if (small) FLOE_TRY(floe_content_read(content, r->entries, small, NULL, digest_whole, r->digests, err));
    for (size_t i = small; i < r->count; i++)
        FLOE_TRY(digest_streamed(store, &r->entries[i], &r->digests[i], err));
    return FLOE_OK;
}

/* ---- The selected files that have suspects ---- */

typedef struct {
    floe_search *search;
    floe_map wanted; /* by content key */
    floe_map listed; /* by the hash of a pack and an item */
    reading items;
} originals;

static floe_status list_originals(void *context, const floe_loaded_rows *rows, floe_error *err) {
    originals *o = context;
    const floe_searched_listing *listing = floe_map_get(&o->search->listings, rows->listing);
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        floe_name *name;
        if (!floe_bitmap_contains(listing->erased, i)) continue;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        const floe_searched_pack *pack = floe_map_get(&o->search->packs, row.pack);
        uint64_t reference[] = {row.pack, row.item},
                 key = floe_hash(floe_view_at(reference, sizeof reference));
        if (!pack->held || !floe_map_get(&o->wanted, floe_content_key(row.size, row.checksum)) ||
            floe_map_get(&o->listed, key))
            continue;
        if (!floe_map_put(&o->listed, key, o)) return floe_no_memory(err);
        FLOE_TRY(floe_selection_name(o->search->selection, row.path, &name, err));
        floe_entry entry = floe_entry_of_row(&row, rows->listing, i);
        entry.path = name->text;
        FLOE_TRY(reading_add(&o->items, &entry, err));
    }
    return FLOE_OK;
}

static floe_status remember(floe_duplicates *d, floe_selection *selection, const floe_entry *entry,
                            digest found, floe_error *err) {
    uint64_t key;
    floe_name *name;
    FLOE_TRY(floe_selection_name(selection, floe_view_of(entry->path), &name, err));
    if (!floe_map_put(&d->read, floe_content_key(entry->size, entry->checksum), d))
        return floe_no_memory(err);
    if (find_digest(d, &found, &key)) return FLOE_OK;
    digest *kept = floe_map_put_new(&d->digests, key, sizeof *kept);
    if (!kept) return floe_no_memory(err);
    *kept = found;
    kept->original = name;
    return FLOE_OK;
}

static bool loses_rows(const floe_searched_listing *listing) { return listing->erased; }

static floe_status read_originals(floe_duplicates *d, floe_search *search, const reading *suspects,
                                  floe_error *err) {
    originals o = {.search = search};
    floe_rows_walk walk = {FLOE_WITH_PATH | FLOE_WITH_SIZE | FLOE_WITH_CHECKSUM | FLOE_WITH_REFERENCE,
                           .visit = list_originals, .context = &o};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < suspects->count; i++) {
        const floe_entry *suspect = &suspects->entries[i];
        if (!floe_map_put(&o.wanted, floe_content_key(suspect->size, suspect->checksum), &o))
            s = floe_no_memory(err);
    }
    if (!s) s = floe_search_visit(search, loses_rows, walk, NULL, err);
    if (!s) s = digest_all(search->store, &o.items, err);
    for (size_t i = 0; !s && i < o.items.count; i++)
        s = remember(d, search->selection, &o.items.entries[i], o.items.digests[i], err);
    reading_release(&o.items);
    floe_map_release(&o.wanted);
    floe_map_release(&o.listed);
    return s;
}

/* ---- The suspects ---- */

static floe_status acquit(floe_search *search, const floe_entry *suspect, floe_error *err) {
    FLOE_TRY(floe_selection_acquit(search->selection, suspect, err));
    return floe_search_keep(search, suspect, err);
}

static floe_status judge(const floe_duplicates *d, floe_search *search, const floe_entry *suspect,
                         const digest *its, floe_error *err) {
    uint64_t key;
    const digest *same = find_digest(d, its, &key);
    if (same) return floe_search_take_copy(search, suspect, same->original, err);
    if (floe_map_get(&d->read, floe_content_key(suspect->size, suspect->checksum)))
        return acquit(search, suspect, err);
    return floe_fail(err, FLOE_EXISTS,
                     "%s was added while purge ran, with the size and the checksum of %s, which is erased by "
                     "now and cannot be compared: if it is a copy, purge it too",
                     floe_quote(suspect->path),
                     floe_quote(floe_selection_original(search->selection, suspect)->text));
}

static floe_status compare(floe_duplicates *d, floe_search *search, reading *suspects, floe_error *err) {
    floe_status s = read_originals(d, search, suspects, err);
    if (!s) s = digest_all(search->store, suspects, err);
    if (floe_is_damage(s))
        s = floe_wrap(err, s, "cannot tell whether %s is a copy, so purge it too or give --copies keep",
                      floe_quote(suspects->entries[0].path));
    for (size_t i = 0; !s && i < suspects->count; i++)
        s = judge(d, search, &suspects->entries[i], &suspects->digests[i], err);
    return s;
}

/* Nothing is lost if a file that stays anyway is taken for a copy, so that is not read either. */
static floe_status judge_unread(floe_search *search, const floe_entry *suspect, reading *to_read,
                                floe_error *err) {
    const floe_searched_pack *pack = floe_map_get(&search->packs, suspect->pack);
    if (!pack->held) return acquit(search, suspect, err);
    if (search->selection->options.copies != FLOE_COPIES_KEEP &&
        !floe_bitmap_contains(pack->erased, suspect->item))
        return reading_add(to_read, suspect, err);
    return floe_search_take_copy(search, suspect, floe_selection_original(search->selection, suspect), err);
}

static floe_status judge_alike(floe_duplicates *d, floe_search *search, floe_error *err) {
    reading to_read = {0};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < search->alike.count; i++)
        s = judge_unread(search, &search->alike.rows[i].entry, &to_read, err);
    if (!s && to_read.count) s = compare(d, search, &to_read, err);
    if (!s) floe_suspects_release(&search->alike);
    reading_release(&to_read);
    return s;
}

static floe_status refuse(const floe_selection *selection, bool moved, floe_error *err) {
    const floe_name **copies;
    size_t count;
    floe_buf names = {0};
    FLOE_TRY(floe_selection_list(selection, FLOE_NAME_COPY, &copies, &count, err));
    for (size_t i = 0; i < floe_min(count, PATHS_NAMED); i++)
        floe_buf_printf(&names, "%s%s", i ? ", " : "", floe_quote(copies[i]->text));
    floe_error_set(
        err, FLOE_EXISTS,
        "nothing was erased: give --copies erase or --copies keep, since %zu other file%s the same "
        "bytes in some version: %s%s%s",
        count, count == 1 ? " has" : "s have", floe_buf_string(&names),
        count > PATHS_NAMED ? " and more" : "",
        moved ? ". A moved file counts under each name that it still has" : "");
    floe_buf_release(&names);
    free((void *)copies);
    return FLOE_EXISTS;
}

floe_status floe_duplicates_settle(floe_duplicates *d, floe_search *search, floe_state *head,
                                   floe_error *err) {
    const floe_selection *selection = search->selection;
    for (;;) {
        FLOE_TRY(floe_moves_judge(search, head->metadata, &d->live_names, err));
        if (!floe_search_is_behind(search)) FLOE_TRY(judge_alike(d, search, err));
        if (!floe_search_is_behind(search)) break;
        FLOE_TRY(floe_search_run(search, head, err));
    }
    if (selection->options.copies == FLOE_COPIES_REFUSE && selection->copy_count)
        return refuse(selection, d->live_names.count, err);
    return floe_search_conclude(search, err);
}
