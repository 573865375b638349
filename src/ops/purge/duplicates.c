/* Finds other files that have the bytes of a selected one.
 *
 * A row with the size and the checksum of a selected one is only a suspect, since anybody can make two files
 * with one XXH3. It is a copy if the SHA-256 of their bytes agree.
 *
 * To erase a copy is to erase its rows with those bytes. Its name goes too if it has no other row. What else
 * it held is innocent, and stays. */
#include "ops/purge/steps.h"

#include "content/content.h"
#include "index/value.h"

#include <openssl/evp.h>
#include <stdlib.h>

enum { DIGEST_BYTES = 32, PATHS_NAMED = 3 };

typedef struct {
    uint8_t bytes[DIGEST_BYTES];
    const floe_name *original; /* NULL for a suspect */
} digest;

void floe_duplicates_release(floe_duplicates *d) {
    floe_map_release_all(&d->digests);
    floe_map_release(&d->read);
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

/* Sorts `rows`, and gives a digest for each, which the caller frees on failure too. */
static floe_status digest_all(floe_store *store, floe_row_list *rows, digest **out, floe_error *err) {
    size_t small = 0;
    if (!(*out = calloc(rows->count + 1, sizeof **out))) return floe_no_memory(err);
    if (rows->count) qsort(rows->entries, rows->count, sizeof *rows->entries, by_size);
    while (small < rows->count && rows->entries[small].size <= FLOE_CHUNKED_ABOVE) small++;
    if (small)
        FLOE_TRY(floe_content_read(floe_store_content(store), rows->entries, small, NULL, digest_whole, *out,
                                   err));
    for (size_t i = small; i < rows->count; i++)
        FLOE_TRY(digest_streamed(store, &rows->entries[i], &(*out)[i], err));
    return FLOE_OK;
}

/* ---- The selected files that have suspects ---- */

typedef struct {
    floe_pack_search *search;
    floe_map wanted; /* by content key */
    floe_row_list rows;
} originals;

static floe_status list_originals(void *context, const floe_loaded_pack *pack, floe_error *err) {
    originals *o = context;
    for (uint64_t i = 0; i < pack->file->rows; i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(pack->suffix, i, &row);
        if (floe_map_get(&o->wanted, floe_content_key(row.size, row.checksum)) &&
            floe_selection_has_path(o->search->selection, row.path))
            FLOE_TRY(floe_row_list_add(&o->rows, &row, pack->id, i, err));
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

static floe_status read_originals(floe_duplicates *d, floe_pack_search *search, floe_error *err) {
    originals o = {.search = search};
    digest *digests = NULL;
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < search->suspects.count; i++) {
        const floe_entry *suspect = &search->suspects.entries[i];
        if (!floe_map_put(&o.wanted, floe_content_key(suspect->size, suspect->checksum), &o))
            s = floe_no_memory(err);
    }
    if (!s) s = floe_pack_search_visit(search, floe_is_hit, list_originals, &o, &(floe_progress){0}, err);
    if (!s) s = digest_all(search->store, &o.rows, &digests, err);
    for (size_t i = 0; !s && i < o.rows.count; i++)
        s = remember(d, search->selection, &o.rows.entries[i], digests[i], err);
    free(digests);
    floe_row_list_release(&o.rows);
    floe_map_release(&o.wanted);
    return s;
}

/* ---- The suspects ---- */

static floe_status judge(const floe_duplicates *d, floe_pack_search *search, const floe_entry *suspect,
                         const digest *its, floe_error *err) {
    floe_selection *selection = search->selection;
    uint64_t key;
    const digest *same = find_digest(d, its, &key);
    if (same) {
        FLOE_TRY(floe_selection_add_copy(selection, floe_view_of(suspect->path), same->original, err));
        if (selection->options.copies != FLOE_COPIES_ERASE) return FLOE_OK;
        return floe_pack_search_mark(search, suspect->pack, suspect->row, suspect->size, err);
    }
    if (floe_map_get(&d->read, floe_content_key(suspect->size, suspect->checksum)))
        return floe_selection_acquit(selection, suspect, err);
    return floe_fail(err, FLOE_EXISTS,
                     "%s was added while purge ran, with the size and the checksum of %s, which is erased by "
                     "now and cannot be compared: if it is a copy, purge it too",
                     floe_quote(suspect->path),
                     floe_quote(floe_selection_original(selection, suspect)->text));
}

static floe_status compare(floe_duplicates *d, floe_pack_search *search, floe_error *err) {
    floe_row_list *suspects = &search->suspects;
    digest *digests = NULL;
    floe_status s = read_originals(d, search, err);
    if (!s) s = digest_all(search->store, suspects, &digests, err);
    if (floe_is_damage(s))
        s = floe_wrap(err, s, "cannot tell whether %s is a copy, so purge it too or give --copies keep",
                      floe_quote(suspects->entries[0].path));
    for (size_t i = 0; !s && i < suspects->count; i++)
        s = judge(d, search, &suspects->entries[i], &digests[i], err);
    free(digests);
    return s;
}

/* Nothing is lost if a file that stays anyway is taken for a copy, so nothing is read. */
static floe_status keep(floe_pack_search *search, floe_error *err) {
    for (size_t i = 0; i < search->suspects.count; i++) {
        const floe_entry *suspect = &search->suspects.entries[i];
        FLOE_TRY(floe_selection_add_copy(search->selection, floe_view_of(suspect->path),
                                         floe_selection_original(search->selection, suspect), err));
    }
    return FLOE_OK;
}

static floe_status note_other_contents(void *context, const floe_loaded_pack *loaded, floe_error *err) {
    floe_pack_search *search = context;
    const floe_searched_pack *pack = floe_map_get(&search->packs, loaded->id);
    for (uint64_t i = 0; i < pack->file.rows; i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(loaded->suffix, i, &row);
        if (!floe_bitmap_contains(pack->erased, (int64_t)i))
            floe_selection_spare_name(search->selection, row.path);
    }
    return floe_check_interrupt(floe_store_env(search->store), err);
}

static floe_status refuse(const floe_selection *selection, floe_error *err) {
    const floe_name **copies;
    size_t count;
    floe_buf names = {0};
    FLOE_TRY(floe_selection_list(selection, FLOE_NAME_COPY, &copies, &count, err));
    for (size_t i = 0; i < floe_min(count, PATHS_NAMED); i++)
        floe_buf_printf(&names, "%s%s", i ? ", " : "", floe_quote(copies[i]->text));
    floe_error_set(
        err, FLOE_EXISTS,
        "nothing was erased: give --copies erase or --copies keep, since %zu other file%s the same "
        "bytes in some version: %s%s",
        count, count == 1 ? " has" : "s have", floe_buf_string(&names),
        count > PATHS_NAMED ? " and more" : "");
    floe_buf_release(&names);
    free((void *)copies);
    return FLOE_EXISTS;
}

floe_status floe_duplicates_settle(floe_duplicates *d, floe_pack_search *search,
                                   const floe_metadata *metadata, floe_error *err) {
    floe_selection *selection = search->selection;
    uint64_t policy = selection->options.copies;
    for (;;) {
        if (search->suspects.count)
            FLOE_TRY(policy == FLOE_COPIES_KEEP ? keep(search, err) : compare(d, search, err));
        floe_row_list_release(&search->suspects);
        if (policy == FLOE_COPIES_REFUSE && selection->copy_count) return refuse(selection, err);
        if (policy != FLOE_COPIES_ERASE || !selection->copies_unsettled) return FLOE_OK;
        FLOE_TRY(floe_pack_search_visit(search, NULL, note_other_contents, search, &(floe_progress){0}, err));
        floe_selection_settle_copies(selection);
        FLOE_TRY(floe_pack_search_run(search, metadata, err));
    }
}
