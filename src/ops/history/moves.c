/* A file has moved if a row of the earlier version and one of the later have the same row id and checksum,
 * and different paths.
 *
 * The indexes have the checksums, but only the listings have the ids. So ids are read just for the files
 * whose checksum left one path and came to another, and most comparisons read none. The rows are then sorted
 * by id, which puts the two of a move side by side.
 *
 * A file may also have come into a scope from outside it. Then the ids of all the scope's changed files are
 * read. If one is older than the later version, and no earlier file of the scope has it, the changes of the
 * whole store are searched for its checksum. */
#include "ops/history/moves.h"

#include "ops/history/questions.h"
#include "table/packs.h"

enum { SLOT_BYTES = 64 /* what a key of a map takes at most, while the map grows */, KEY_BYTES = 16 };
enum { PATH_AT = 1 + FLOE_MARK_BYTES };

typedef struct {
    const floe_comparison *comparison;
    floe_differences *differences;
    floe_row_queue questions;
    floe_sorter *by_id; /* an id and a checksum; a side, a file and a path */
    floe_buf scratch;
    floe_file_mark origin;         /* the earlier file of the latest pair */
    const floe_data_file *listing; /* of the latest id that was inherited */
    uint64_t listing_id;

    /* The checksums that may have moved. When they are too many for memory, all count as such. */
    floe_map checksums;
    bool all_may_have_moved;
    size_t fewer; /* the side with fewer files */
    int64_t first_new_id;
} search;

/* ---- Which files to ask about ---- */

/* The values of `checksums`. */
static char seen_once, seen_often, may_have_moved;

static floe_status note_checksum(search *m, uint64_t checksum, char *value, floe_error *err) {
    if (m->checksums.count > floe_store_tuning(m->comparison->store)->sort_bytes / SLOT_BYTES) {
        m->all_may_have_moved = true;
        return FLOE_OK;
    }
    return floe_map_put(&m->checksums, checksum, value) ? FLOE_OK : floe_no_memory(err);
}

static floe_status count_checksum(void *context, const floe_difference *d, floe_error *err) {
    search *m = context;
    uint64_t checksum = d->files[m->fewer].checksum;
    if (!d->has[m->fewer] || m->all_may_have_moved) return FLOE_OK;
    return note_checksum(m, checksum, floe_map_get(&m->checksums, checksum) ? &seen_often : &seen_once, err);
}

static floe_status match_checksum(void *context, const floe_difference *d, floe_error *err) {
    search *m = context;
    uint64_t checksum = d->files[!m->fewer].checksum;
    const char *seen = d->has[!m->fewer] ? floe_map_get(&m->checksums, checksum) : NULL;
    bool only_here = seen == &seen_once && d->has[m->fewer] && d->files[m->fewer].checksum == checksum;
    return !seen || only_here ? FLOE_OK : note_checksum(m, checksum, &may_have_moved, err);
}

static floe_status ask(search *m, floe_view path, size_t side, floe_file_mark file, floe_error *err) {
    if (!m->all_may_have_moved && floe_map_get(&m->checksums, file.checksum) != &may_have_moved)
        return FLOE_OK;
    return floe_question_add(&m->questions, &(floe_question){path, side, file}, err);
}

static floe_status ask_of_difference(void *context, const floe_difference *d, floe_error *err) {
    for (size_t side = 0; side < FLOE_SIDES; side++)
        if (d->has[side]) FLOE_TRY(ask(context, floe_view_of(d->path), side, d->files[side], err));
    return FLOE_OK;
}

static floe_status ask_of_earlier_file(void *context, floe_view path,
                                       const floe_entry *const files[FLOE_SIDES], floe_error *err) {
    const floe_entry *file = files[FLOE_BEFORE];
    return file ? ask(context, path, FLOE_BEFORE, floe_file_mark_of(file), err) : FLOE_OK;
}

static floe_status each_difference(search *m, floe_difference_visitor visit, floe_error *err) {
    return floe_differences_visit(m->differences, floe_store_env(m->comparison->store), visit, m, err);
}

/* ---- Their ids ---- */

/* An id that is not stored counts from the listing's first, which is in the manifest. */
static floe_status inherited_id(search *m, const floe_question *question, int64_t *out, floe_error *err) {
    floe_state *state = m->comparison->states[question->side];
    const floe_files *files;
    char name[FLOE_LISTING_NAME_SIZE];
    const floe_data_file *listing = m->listing;
    if (!listing || m->listing_id != question->file.listing) {
        FLOE_TRY(floe_state_files(m->comparison->store, state, &files, err));
        m->listing_id = question->file.listing;
        listing = m->listing = floe_files_find(files, floe_listing_name(m->listing_id, name));
    }
    if (!listing)
        return floe_fail(err, FLOE_CORRUPT, "the index puts %s in %s, which version %" PRIu64 " lacks",
                         floe_quote_view(question->path), name, floe_state_version(state));
    *out = listing->first_row_id < 0 ? -1 : (int64_t)((uint64_t)listing->first_row_id + question->file.row);
    return FLOE_OK;
}

static floe_status note_id(void *context, const floe_queued_row *queued, floe_error *err) {
    search *m = context;
    floe_question question = floe_question_of(queued);
    int64_t id = queued->row.row_id;
    uint8_t key[KEY_BYTES], start[PATH_AT] = {(uint8_t)question.side};
    if (id < 0) FLOE_TRY(inherited_id(m, &question, &id, err));
    if (id < 0) return FLOE_OK;
    floe_store_be(key, (uint64_t)id, 8);
    floe_store_be(key + 8, question.file.checksum, 8);
    floe_file_mark_store(start + 1, question.file);
    floe_buf_set(&m->scratch, (floe_view){start, PATH_AT}, NULL);
    floe_buf_view_append(&m->scratch, question.path);
    FLOE_TRY(floe_buf_status(&m->scratch, err));
    return floe_sorter_add(m->by_id, (floe_view){key, KEY_BYTES}, floe_buf_view(&m->scratch), err);
}

static floe_status read_ids(search *m, floe_error *err) {
    floe_map_release(&m->checksums);
    m->all_may_have_moved = false;
    return floe_row_queue_drain(&m->questions, FLOE_WITH_ROW_ID, note_id, m, err);
}

/* ---- Pairs ---- */

/* `from` is empty if no earlier file has the key. */
typedef floe_status (*pair_visitor)(search *m, const uint8_t *key, floe_view from, floe_view to,
                                    floe_error *err);

/* Visits each later file. An earlier one is given once, even if another engine has repeated its id. */
static floe_status each_pair(search *m, pair_visitor visit, floe_error *err) {
    uint8_t key[KEY_BYTES] = {0};
    floe_buf *from = &m->scratch;
    floe_buf_clear(from);
    FLOE_TRY(floe_sorter_rewind(m->by_id, err));
    for (const floe_sorted *record;;) {
        FLOE_TRY(floe_sorter_next(m->by_id, &record, err));
        if (!record) return FLOE_OK;
        floe_view path = floe_view_from(record->value, PATH_AT);
        if (memcmp(key, record->key.data, KEY_BYTES) != 0) floe_buf_clear(from);
        memcpy(key, record->key.data, KEY_BYTES);
        if (*record->value.data == FLOE_BEFORE) {
            m->origin = floe_file_mark_load(record->value.data + 1);
            FLOE_TRY(floe_buf_set(from, path, err));
        } else {
            FLOE_TRY(visit(m, key, floe_buf_view(from), path, err));
            floe_buf_clear(from);
        }
    }
}

static floe_status note_if_stranger(search *m, const uint8_t *key, floe_view from, floe_view to,
                                    floe_error *err) {
    (void)to;
    bool is_stranger = !from.len && (int64_t)floe_load_be(key, 8) < m->first_new_id;
    return is_stranger ? note_checksum(m, floe_load_be(key + 8, 8), &may_have_moved, err) : FLOE_OK;
}

static floe_status note_if_moved(search *m, const uint8_t *key, floe_view from, floe_view to,
                                 floe_error *err) {
    (void)key;
    return from.len && !floe_view_equal(from, to)
               ? floe_differences_add_move(m->differences, from, m->origin, to, err)
               : FLOE_OK;
}

static floe_status search_within(search *m, floe_error *err) {
    const uint64_t *counts = m->differences->counts;
    if (!counts[FLOE_BEFORE]) return FLOE_OK;
    m->fewer = counts[FLOE_AFTER] < counts[FLOE_BEFORE] ? FLOE_AFTER : FLOE_BEFORE;
    FLOE_TRY(each_difference(m, count_checksum, err));
    if (!m->all_may_have_moved) FLOE_TRY(each_difference(m, match_checksum, err));
    FLOE_TRY(each_difference(m, ask_of_difference, err));
    return read_ids(m, err);
}

static floe_status search_everywhere(search *m, floe_error *err) {
    const floe_comparison *c = m->comparison;
    m->all_may_have_moved = true;
    FLOE_TRY(each_difference(m, ask_of_difference, err));
    FLOE_TRY(read_ids(m, err));
    FLOE_TRY(floe_snapshot_first_row_id(c->states[FLOE_AFTER]->snapshot, &m->first_new_id, err));
    FLOE_TRY(each_pair(m, note_if_stranger, err));
    if (!m->checksums.count) return FLOE_OK;
    FLOE_TRY(floe_changed_rows_visit(c->store, c->states, NULL, ask_of_earlier_file, m, err));
    return read_ids(m, err);
}

floe_status floe_moves_find(const floe_comparison *comparison, floe_differences *differences,
                            floe_error *err) {
    search m = {comparison, differences, .questions.store = comparison->store};
    if (!differences->counts[FLOE_AFTER]) return FLOE_OK;
    bool is_open = comparison->scope && comparison->most_removed > differences->counts[FLOE_BEFORE];
    floe_status s = floe_sorter_new(floe_store_tuning(comparison->store)->sort_bytes, &m.by_id, err);
    if (!s) s = is_open ? search_everywhere(&m, err) : search_within(&m, err);
    if (!s) s = each_pair(&m, note_if_moved, err);
    floe_row_queue_release(&m.questions);
    floe_sorter_free(m.by_id);
    floe_buf_release(&m.scratch);
    floe_map_release(&m.checksums);
    return s;
}
