/* Takes a batch from each open archive in turn, so the order of rows does not depend on timing. */
#include "ops/import/unpacking.h"

#include "ops/import/big_member.h"
#include "ops/import/census.h"
#include "ops/import/hard_links.h"
#include "ops/import/intake.h"
#include "ops/import/members.h"
#include "ops/import/still_packed.h"

#include <stdlib.h>

enum { MOST_OPEN = 8, DEFAULT_RATIO = 100, LEAST_DEFAULT_LIMIT = 1 << 30 };

/* An open archive. */
typedef struct {
    floe_found *file;
    floe_members members;
    floe_item_batch batches[2]; /* one is used while the other is filled */
    uint64_t length, read, given;
    bool has_file;
} lane;

struct floe_unpacking {
    floe_import *import;
    floe_sorter *hard_links;
    floe_big_member big;
    uint64_t macos_members; /* that were left out */
    bool names_collide, checked_early;
    lane *lanes[MOST_OPEN];
    size_t count, turn;
};

floe_status floe_unpacking_new(floe_import *import, floe_unpacking **out, floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_unpacking){.import = import};
    return FLOE_OK;
}

static void free_lane(lane *l) {
    floe_members_release(&l->members);
    for (size_t i = 0; i < FLOE_COUNT(l->batches); i++) floe_buf_release(&l->batches[i].bytes);
    free(l->file);
    free(l);
}

void floe_unpacking_free(floe_unpacking *u) {
    if (!u) return;
    for (size_t i = 0; i < u->count; i++) floe_task_stop(&u->lanes[i]->members.task);
    while (u->count) free_lane(u->lanes[--u->count]);
    floe_big_member_release(&u->big);
    floe_sorter_free(u->hard_links);
    free(u);
}

/* ---- Members ---- */

static floe_status blame(const lane *l, const floe_found *member, floe_status s, floe_error *err) {
    return floe_wrap(err, s, "cannot unpack %s, at its member %s", floe_found_quote(l->file),
                     floe_quote_view(member->relative));
}

/* `promised` more bytes are still to come. A pipe's default limit grows as they do, so there they do not
 * count. */
static floe_status charge(const floe_unpacking *u, lane *l, const floe_found *member, uint64_t bytes,
                          uint64_t promised, floe_error *err) {
    uint64_t limit = u->import->filter.options.unpack_limit;
    if (!limit) {
        bool piped = l->length == FLOE_UNKNOWN_LENGTH;
        limit = floe_max(LEAST_DEFAULT_LIMIT, DEFAULT_RATIO * (piped ? l->read : l->length));
        if (piped) promised = 0;
    }
    l->given += bytes;
    if (floe_fits(l->given, promised, limit)) return FLOE_OK;
    floe_error_set(err, FLOE_INVALID,
                   "the archive expands past the limit of %" PRIu64
                   " bytes: raise the unpack limit if that is right",
                   limit);
    return blame(l, member, FLOE_INVALID, err);
}

/* Whether another source has given a file at the member's path. */
static floe_status find_collision(floe_unpacking *u, const floe_found *member, floe_error *err) {
    const floe_entry *now;
    FLOE_TRY(floe_txn_find(u->import->txn, member->path, &now, err));
    u->names_collide = now && (now->pack != member->stored.pack || now->row != member->stored.row);
    return FLOE_OK;
}

/* Shards that share their names mostly do so from the first. That is best said before all are uploaded. */
static floe_status check_early(floe_unpacking *u, floe_error *err) {
    if (!u->names_collide || u->checked_early || u->big.file) return FLOE_OK;
    u->checked_early = true;
    return floe_census_check(u->import->census, err);
}

/* The transaction's own changes are searched only if it had some before, since that slows as they grow. */
static floe_status introduce(floe_unpacking *u, lane *l, floe_found *member, floe_error *err) {
    floe_import *import = u->import;
    const floe_entry *stored;
    import->progress.files++;
    member->source = l->file->source;
    member->is_member = true;
    FLOE_TRY(import->follows_changes ? floe_txn_find(import->txn, member->path, &stored, err)
                                     : floe_txn_find_stored(import->txn, member->path, &stored, err));
    FLOE_TRY(floe_intake_meet(import, member, stored, err));
    if (!l->has_file && !u->names_collide) FLOE_TRY(find_collision(u, member, err));
    l->has_file = true;
    return floe_intake_find_leftover(import, member, err);
}

static floe_status use_file(floe_unpacking *u, lane *l, floe_found *member, floe_view content,
                            uint64_t checksum, floe_error *err) {
    bool spared;
    FLOE_TRY(charge(u, l, member, member->path.len + content.len, 0, err));
    FLOE_TRY(introduce(u, l, member, err));
    floe_warn_if_packed(u->import, member, content);
    FLOE_TRY(floe_intake_spare(u->import, member, checksum, &spared, err));
    return spared ? FLOE_OK : floe_intake_append(u->import, member, &content, checksum, err);
}

static floe_status use_hard_link(floe_unpacking *u, lane *l, floe_found *link, floe_view path,
                                 floe_error *err) {
    const floe_entry *found;
    bool spared;
    FLOE_TRY(floe_txn_find_placed(u->import->txn, path, &found, err));
    if (!found) {
        floe_error_set(err, FLOE_CORRUPT, "it is a hard link to %s, which no member before it gives",
                       floe_quote_view(path));
        return blame(l, link, FLOE_CORRUPT, err);
    }
    if (floe_view_equal(path, link->path)) return FLOE_OK; /* tar was given the file twice */
    floe_entry target = *found;
    link->size = target.size;
    link->modified_us = target.modified_us;
    link->mode = target.mode;
    FLOE_TRY(charge(u, l, link, link->path.len + link->size, 0, err));
    FLOE_TRY(introduce(u, l, link, err));
    FLOE_TRY(floe_intake_spare(u->import, link, target.checksum, &spared, err));
    if (spared) return FLOE_OK;
    FLOE_TRY(floe_hard_link_add(&u->hard_links, link, &target, err));
    return floe_intake_note_written(u->import, link, &target.checksum, err);
}

/* It outlasts its batch, so it gets memory of its own. */
static floe_status begin_big_file(floe_unpacking *u, lane *l, const floe_found *member, floe_error *err) {
    FLOE_TRY(
        charge(u, l, member, member->path.len, member->size == FLOE_UNKNOWN_LENGTH ? 0 : member->size, err));
    floe_found *file = floe_found_new(member->feed, floe_view_of(""), member->relative, NULL);
    if (!file) return floe_no_memory(err);
    file->size = member->size;
    file->modified_us = member->modified_us;
    file->mode = member->mode;
    floe_status s = introduce(u, l, file, err);
    if (!s) return floe_big_member_begin(&u->big, file, err);
    free(file);
    return s;
}

static floe_status use_piece(floe_unpacking *u, lane *l, floe_view piece, bool goes_on, floe_error *err) {
    FLOE_TRY(charge(u, l, u->big.file, piece.len, 0, err));
    FLOE_TRY(floe_big_member_write(&u->big, piece, err));
    return goes_on ? FLOE_OK : floe_big_member_end(&u->big, err);
}

static floe_status use_item(floe_unpacking *u, lane *l, const floe_item *item, const uint8_t *bytes,
                            floe_error *err) {
    floe_view content = floe_view_at(bytes + item->content_at, item->content_length);
    if (item->kind == FLOE_ITEM_PIECE) return use_piece(u, l, content, item->goes_on, err);
    floe_found member = {l->file->feed, floe_view_at(bytes + item->path_at, item->path_length),
                         .size = item->size, .modified_us = item->modified_us, .mode = item->mode};
    member.relative = floe_view_from(member.path, u->import->filter.prefix.len);
    switch (item->kind) {
    case FLOE_ITEM_FILE: return use_file(u, l, &member, content, item->checksum, err);
    case FLOE_ITEM_HARD_LINK: return use_hard_link(u, l, &member, content, err);
    case FLOE_ITEM_BIG_FILE:
        FLOE_TRY(begin_big_file(u, l, &member, err));
        floe_warn_if_packed(u->import, u->big.file, content);
        return use_piece(u, l, content, item->goes_on, err);
    case FLOE_ITEM_EXCLUDED:
        FLOE_TRY(charge(u, l, &member, member.path.len, 0, err));
        return floe_census_add_excluded(u->import->census, member.path, err);
    case FLOE_ITEM_FOLDER:
        FLOE_TRY(charge(u, l, &member, member.path.len, 0, err));
        return floe_census_add_folder(u->import->census, member.path, l->file->source, err);
    default:
        floe_store_warn(u->import->store, "skipped %s of %s: it is a %s", floe_quote_view(member.relative),
                        floe_found_quote(l->file), floe_special_kind(item->mode));
        return FLOE_OK;
    }
}

/* ---- Turns ---- */

static floe_status look_ahead(floe_unpacking *u, const floe_item_batch *b, floe_error *err) {
    const char *paths[FLOE_COUNT(b->items)];
    size_t count = 0;
    for (const floe_item *item = b->items; item < b->items + b->count; item++)
        if (item->kind == FLOE_ITEM_FILE) paths[count++] = (const char *)b->bytes.data + item->path_at;
    return floe_txn_look_ahead(u->import->txn, paths, count, err);
}

/* While no task runs. */
static void hear_source(floe_unpacking *u, lane *l) {
    floe_archive_file *source = &l->members.source;
    uint64_t read = floe_min(source->bytes_read, l->length = source->input.length);
    u->import->progress.bytes += read - l->read;
    l->read = read;
    for (size_t at = 0; at < source->warnings.len;) {
        const char *warning = (const char *)source->warnings.data + at;
        floe_store_warn(u->import->store, "%s: %s", floe_found_quote(l->file), warning);
        at += strlen(warning) + 1;
    }
    floe_buf_clear(&source->warnings);
}

/* Excluding is the way past a damaged archive, so the failure counts only if the mirror would remove a file.
 */
static floe_status await_batch(floe_unpacking *u, lane *l, floe_error *err) {
    floe_error cause;
    floe_status s = floe_pool_wait(u->import->pool, &l->members.task, &cause);
    if (!s) return FLOE_OK;
    if (!l->file->excluded || s == FLOE_INTERRUPTED) return floe_error_copy(err, &cause);
    u->import->unlisted = cause;
    l->members.batch->count = 0;
    l->members.batch->last = true;
    return FLOE_OK;
}

static floe_status take_turn(floe_unpacking *u, floe_error *err) {
    lane *l = u->lanes[u->turn];
    const floe_item_batch *b = l->members.batch;
    FLOE_TRY(await_batch(u, l, err));
    hear_source(u, l);
    u->macos_members += b->macos_members;
    l->members.batch = &l->batches[b == l->batches];
    if (!b->last) floe_members_start_batch(&l->members);
    if (floe_store_is_remote(u->import->store)) FLOE_TRY(look_ahead(u, b, err));
    for (size_t i = 0; i < b->count; i++) FLOE_TRY(use_item(u, l, &b->items[i], b->bytes.data, err));
    FLOE_TRY(check_early(u, err));
    if (b->last) {
        free_lane(l);
        memmove(u->lanes + u->turn, u->lanes + u->turn + 1, (--u->count - u->turn) * sizeof(lane *));
    } else if (!u->big.file) {
        u->turn++;
    }
    if (u->turn >= u->count) u->turn = 0;
    return floe_store_report(u->import->store, &u->import->progress, err);
}

floe_status floe_unpacking_add(floe_unpacking *u, floe_found *archive, floe_error *err) {
    lane *l = calloc(1, sizeof *l);
    if (!l) {
        free(archive);
        return floe_no_memory(err);
    }
    l->members.file = l->file = archive;
    l->members.batch = l->batches;
    u->lanes[u->count++] = l;
    FLOE_TRY(
        floe_census_source(u->import->census, archive->feed->root, archive->relative, &archive->source, err));
    floe_members_start_batch(&l->members);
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
    return u->hard_links ? floe_hard_links_copy(u->hard_links, u->import, err) : FLOE_OK;
}
