/* Takes a batch from each open archive in turn, so the order of rows does not depend on timing. */
#include "ops/import/unpacking.h"

#include "ops/import/big_member.h"
#include "ops/import/ingest.h"
#include "ops/import/members.h"
#include "ops/import/seen_paths.h"
#include "ops/import/still_packed.h"

#include <stdlib.h>

enum { MOST_OPEN = 8, DEFAULT_RATIO = 100, LEAST_DEFAULT_LIMIT = 1 << 30 };

typedef struct {
    floe_found *file;
    floe_members members;
    floe_unpacked_batch batches[2]; /* one is used while the other is filled */
    uint64_t length, read, given;
    bool has_file, has_columns;
} open_archive;

struct floe_unpacking {
    floe_import *import;
    floe_big_member big;
    floe_buf big_labels;
    uint64_t macos_members; /* that were left out */
    bool names_collide, checked_early, checked_rows;
    open_archive *archives[MOST_OPEN];
    size_t count, turn;
};

floe_status floe_unpacking_new(floe_import *import, floe_unpacking **out, floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_unpacking){.import = import};
    return FLOE_OK;
}

static void close_archive(open_archive *a) {
    floe_members_release(&a->members);
    for (size_t i = 0; i < FLOE_COUNT(a->batches); i++) floe_buf_release(&a->batches[i].bytes);
    free(a->file);
    free(a);
}

void floe_unpacking_free(floe_unpacking *u) {
    if (!u) return;
    for (size_t i = 0; i < u->count; i++) floe_task_stop(&u->archives[i]->members.task);
    while (u->count) close_archive(u->archives[--u->count]);
    floe_big_member_release(&u->big);
    floe_buf_release(&u->big_labels);
    free(u);
}

/* ---- Members ---- */

static floe_status failed_at(const open_archive *a, const floe_found *member, floe_status s,
                             floe_error *err) {
    return floe_wrap(err, s, "cannot unpack %s, at its member %s", floe_found_quote(a->file),
                     floe_quote_view(member->relative));
}

/* `promised` more bytes are still to come. A pipe's default limit grows as they do, so there they do not
 * count. */
static floe_status charge(const floe_unpacking *u, open_archive *a, const floe_found *member, uint64_t bytes,
                          uint64_t promised, floe_error *err) {
    uint64_t limit = u->import->filter.options.unpack_limit;
    if (!limit) {
        bool piped = a->length == FLOE_UNKNOWN_LENGTH;
        limit = floe_max(LEAST_DEFAULT_LIMIT, DEFAULT_RATIO * (piped ? a->read : a->length));
        if (piped) promised = 0;
    }
    a->given += bytes;
    if (floe_fits(a->given, promised, limit)) return FLOE_OK;
    floe_error_set(err, FLOE_INVALID,
                   "the archive expands past the limit of %" PRIu64
                   " bytes: raise the unpack limit if that is right",
                   limit);
    return failed_at(a, member, FLOE_INVALID, err);
}

/* Whether another source has given a file at the member's path. */
static floe_status find_collision(floe_unpacking *u, const floe_found *member, floe_error *err) {
    const floe_entry *now;
    FLOE_TRY(floe_txn_find(u->import->txn, member->path, &now, err));
    u->names_collide = now && !floe_entries_same_row(now, &member->stored);
    return FLOE_OK;
}

/* Shards that share their names mostly do so from the first. That is best said before all are uploaded. */
static floe_status check_early(floe_unpacking *u, floe_error *err) {
    if (!u->names_collide || u->checked_early || u->big.file) return FLOE_OK;
    u->checked_early = true;
    return floe_seen_check(u->import->seen, err);
}

/* The transaction's own changes are searched only if it had some before, since that slows as they grow. */
static floe_status look_up_member(floe_unpacking *u, open_archive *a, floe_found *member, floe_error *err) {
    floe_import *import = u->import;
    const floe_entry *stored;
    import->progress.files++;
    member->source_number = a->file->source_number;
    member->is_member = true;
    FLOE_TRY(import->follows_changes ? floe_txn_find(import->txn, member->path, &stored, err)
                                     : floe_txn_find_stored(import->txn, member->path, &stored, err));
    floe_ingest_set_stored(member, stored);
    member->may_have_moved = import->moves && !stored;
    if (!a->has_file && !u->names_collide) FLOE_TRY(find_collision(u, member, err));
    a->has_file = true;
    return floe_ingest_look_up(import, member, err);
}

static floe_status use_file(floe_unpacking *u, open_archive *a, floe_found *member, floe_view content,
                            uint64_t checksum, floe_error *err) {
    bool reused;
    FLOE_TRY(charge(u, a, member, member->path.len + content.len, 0, err));
    FLOE_TRY(look_up_member(u, a, member, err));
    floe_warn_if_packed(u->import, member, content);
    FLOE_TRY(floe_ingest_reuse(u->import, member, checksum, &reused, err));
    return reused ? FLOE_OK : floe_ingest_append(u->import, member, &content, checksum, err);
}

static floe_status use_hard_link(floe_unpacking *u, open_archive *a, floe_found *link, floe_view path,
                                 floe_error *err) {
    const floe_entry *found;
    bool reused;
    FLOE_TRY(floe_txn_find(u->import->txn, path, &found, err));
    if (!found) {
        floe_error_set(err, FLOE_CORRUPT, "it is a hard link to %s, which no member before it gives",
                       floe_quote_view(path));
        return failed_at(a, link, FLOE_CORRUPT, err);
    }
    if (floe_view_equal(path, link->path)) return FLOE_OK; /* tar was given the file twice */
    floe_entry target = *found;
    target.path = (const char *)path.data;
    link->size = target.size;
    link->modified_us = target.modified_us;
    link->mode = target.mode;
    FLOE_TRY(charge(u, a, link, link->path.len + link->size, 0, err));
    FLOE_TRY(look_up_member(u, a, link, err));
    FLOE_TRY(floe_ingest_reuse(u->import, link, target.checksum, &reused, err));
    return reused ? FLOE_OK : floe_ingest_refer(u->import, link, &target, err);
}

/* It outlasts its batch, so it gets memory of its own. */
static floe_status begin_big_file(floe_unpacking *u, open_archive *a, const floe_found *member,
                                  floe_error *err) {
    FLOE_TRY(
        charge(u, a, member, member->path.len, member->size == FLOE_UNKNOWN_LENGTH ? 0 : member->size, err));
    floe_found *file = u->big.file = floe_found_new(member->source, floe_view_of(""), member->relative, NULL);
    if (!file) return floe_no_memory(err);
    file->size = member->size;
    file->modified_us = member->modified_us;
    file->mode = member->mode;
    file->is_row = member->is_row;
    FLOE_TRY(floe_buf_set(&u->big_labels, member->labels, err));
    file->labels = floe_buf_view(&u->big_labels);
    FLOE_TRY(look_up_member(u, a, file, err));
    return floe_big_member_begin(&u->big, err);
}

static floe_status use_piece(floe_unpacking *u, open_archive *a, floe_view piece, bool goes_on,
                             floe_error *err) {
    FLOE_TRY(charge(u, a, u->big.file, piece.len, 0, err));
    FLOE_TRY(floe_big_member_write(&u->big, piece, err));
    if (goes_on) return FLOE_OK;
    FLOE_TRY(floe_big_member_end(&u->big, err));
    floe_big_member_release(&u->big);
    return FLOE_OK;
}

static floe_status check_labels(const floe_unpacking *u, const open_archive *a, const floe_found *member,
                                uint64_t row, floe_error *err) {
    floe_status s = floe_txn_check_labels(u->import->txn, member->path, member->labels, err);
    return s ? floe_wrap(err, s, "row %" PRIu64 " of %s", row, floe_found_quote(a->file)) : FLOE_OK;
}

static floe_status use_item(floe_unpacking *u, open_archive *a, const floe_unpacked *item,
                            const uint8_t *bytes, floe_error *err) {
    floe_view content = floe_view_at(bytes + item->content_at, item->content_length);
    if (item->kind == FLOE_UNPACKED_PIECE) return use_piece(u, a, content, item->goes_on, err);
    floe_found member = {a->file->source, floe_view_at(bytes + item->path_at, item->path_length),
                         .size = item->size, .modified_us = item->modified_us, .mode = item->mode};
    member.relative = floe_view_from(member.path, u->import->filter.prefix.len);
    member.is_row = item->row;
    member.labels = floe_view_at(bytes + item->labels_at, item->labels_length);
    if (member.labels.len) FLOE_TRY(check_labels(u, a, &member, item->row, err));
    switch (item->kind) {
    case FLOE_UNPACKED_FILE: return use_file(u, a, &member, content, item->checksum, err);
    case FLOE_UNPACKED_HARD_LINK: return use_hard_link(u, a, &member, content, err);
    case FLOE_UNPACKED_BIG_FILE:
        FLOE_TRY(begin_big_file(u, a, &member, err));
        floe_warn_if_packed(u->import, u->big.file, content);
        return use_piece(u, a, content, item->goes_on, err);
    case FLOE_UNPACKED_EXCLUDED:
        FLOE_TRY(charge(u, a, &member, member.path.len, 0, err));
        return floe_seen_add_excluded(u->import->seen, member.path, err);
    case FLOE_UNPACKED_FOLDER:
        FLOE_TRY(charge(u, a, &member, member.path.len, 0, err));
        return floe_seen_add_folder(u->import->seen, member.path, a->file->source_number, err);
    default:
        floe_store_warn(u->import->store, "skipped %s of %s: it is a %s", floe_quote_view(member.relative),
                        floe_found_quote(a->file), floe_special_kind(item->mode));
        return FLOE_OK;
    }
}

/* ---- Turns ---- */

/* Rows that are imported again compare their labels with the stored ones. */
static floe_status read_labels_ahead(floe_unpacking *u, const char *const *paths, size_t count,
                                     floe_error *err) {
    floe_entry *files = calloc(count + 1, sizeof *files);
    floe_status s = files ? FLOE_OK : floe_no_memory(err);
    size_t found = 0;
    for (size_t i = 0; !s && i < count; i++) {
        const floe_entry *stored;
        s = floe_txn_find_stored(u->import->txn, floe_view_of(paths[i]), &stored, err);
        if (s || !stored) continue;
        files[found] = *stored;
        files[found++].path = paths[i];
    }
    if (!s) s = floe_txn_read_ahead(u->import->txn, files, found, err);
    free(files);
    return s;
}

static floe_status look_ahead(floe_unpacking *u, const floe_unpacked_batch *b, floe_error *err) {
    const char *paths[FLOE_COUNT(b->items)];
    size_t count = 0;
    for (const floe_unpacked *item = b->items; item && item < b->items + b->count; item++)
        if (item->kind == FLOE_UNPACKED_FILE) paths[count++] = (const char *)b->bytes.data + item->path_at;
    FLOE_TRY(floe_txn_look_ahead(u->import->txn, paths, count, err));
    return count && b->items[0].row ? read_labels_ahead(u, paths, count, err) : FLOE_OK;
}

/* Passes on the progress and the warnings of the reader, while no task runs. */
static void report_reading(floe_unpacking *u, open_archive *a) {
    floe_archive_file *archive = &a->members.archive;
    uint64_t read = floe_min(archive->bytes_read, a->length = archive->input.length);
    u->import->progress.bytes += read - a->read;
    a->read = read;
    FLOE_EACH_STRING (warning, &archive->warnings)
        floe_store_warn(u->import->store, "%s: %s", floe_found_quote(a->file), warning);
    floe_buf_clear(&archive->warnings);
}

/* Excluding is the way past a damaged archive, so the failure counts only if the mirror would remove a file.
 */
static floe_status await_batch(floe_unpacking *u, open_archive *a, floe_error *err) {
    floe_error cause;
    floe_status s = floe_pool_wait(u->import->pool, &a->members.task, &cause);
    if (!s) return FLOE_OK;
    if (!a->file->excluded || s == FLOE_INTERRUPTED) return floe_error_copy(err, &cause);
    u->import->unlisted = cause;
    a->members.batch->count = 0;
    a->members.batch->last = true;
    return FLOE_OK;
}

static floe_status want_columns(floe_unpacking *u, open_archive *a, floe_error *err) {
    if (!a->members.rows || a->has_columns || a->file->excluded || !a->members.batch->count) return FLOE_OK;
    const floe_table_keys *keys = floe_row_files_keys(a->members.rows);
    a->has_columns = true;
    floe_status s = floe_table_keys_want(keys, u->import->txn, err);
    return s ? floe_wrap(err, s, "cannot unpack %s", floe_found_quote(a->file)) : FLOE_OK;
}

/* If the rows of one shard repeat a path, mostly those of the first do. */
static floe_status check_first_rows(floe_unpacking *u, const open_archive *a, floe_error *err) {
    if (!a->has_columns || u->checked_rows) return FLOE_OK;
    u->checked_rows = true;
    return floe_seen_check(u->import->seen, err);
}

static floe_status take_turn(floe_unpacking *u, floe_error *err) {
    open_archive *a = u->archives[u->turn];
    const floe_unpacked_batch *b = a->members.batch;
    FLOE_TRY(await_batch(u, a, err));
    report_reading(u, a);
    FLOE_TRY(want_columns(u, a, err));
    u->macos_members += b->macos_members;
    a->members.batch = &a->batches[b == a->batches];
    if (!b->last) floe_members_start_batch(&a->members);
    if (floe_store_is_remote(u->import->store)) FLOE_TRY(look_ahead(u, b, err));
    for (size_t i = 0; i < b->count; i++) FLOE_TRY(use_item(u, a, &b->items[i], b->bytes.data, err));
    FLOE_TRY(check_early(u, err));
    if (b->last) {
        FLOE_TRY(check_first_rows(u, a, err));
        close_archive(a);
        memmove(u->archives + u->turn, u->archives + u->turn + 1,
                (--u->count - u->turn) * sizeof(open_archive *));
    } else if (!u->big.file) {
        u->turn++;
    }
    if (u->turn >= u->count) u->turn = 0;
    return floe_store_report(u->import->store, &u->import->progress, err);
}

floe_status floe_unpacking_add(floe_unpacking *u, floe_found *archive, floe_error *err) {
    open_archive *a = calloc(1, sizeof *a);
    if (!a) {
        free(archive);
        return floe_no_memory(err);
    }
    a->members.file = a->file = archive;
    a->members.batch = a->batches;
    u->archives[u->count++] = a;
    FLOE_TRY(floe_seen_add_source(u->import->seen, archive->source->root, archive->relative,
                                  &archive->source_number, err));
    floe_members_start_batch(&a->members);
    while (u->count >= floe_min(u->import->threads, MOST_OPEN)) FLOE_TRY(take_turn(u, err));
    return FLOE_OK;
}

floe_status floe_unpacking_finish(floe_unpacking *u, floe_error *err) {
    while (u->count) FLOE_TRY(take_turn(u, err));
    uint64_t count = u->macos_members;
    if (count)
        floe_store_warn(u->import->store,
                        "left out %" PRIu64 " %s that macOS adds to archives (__MACOSX, ._*, .DS_Store)",
                        count, count == 1 ? "member" : "members");
    floe_warn_of_other_packed(u->import);
    return FLOE_OK;
}
