/* Descends a section's index, and goes from block to block. */
#include "format/reftable/walk.h"

#include "util/cursor.h"

#include <stdlib.h>

enum { MOST_LEVELS = 64 };

static floe_status add_levels(floe_walk *w, size_t count, floe_error *err) {
    if (count > MOST_LEVELS)
        return floe_damaged(err, w->table->source->name, w->section->index, "an index has over 63 levels");
    size_t depth = w->leaf ? (size_t)(w->leaf - w->levels) : w->section->index != 0;
    if (!floe_array_reserve(w->levels, w->cap, count)) return floe_no_memory(err);
    while (w->count < count) w->levels[w->count++] = (floe_block){.table = w->table};
    w->leaf = w->levels + depth;
    return FLOE_OK;
}

/* Levels may move in memory. */
static inline floe_status need_levels(floe_walk *w, size_t count, floe_error *err) {
    return count <= w->count ? FLOE_OK : add_levels(w, count, err);
}

static inline floe_status hold(floe_walk *w, floe_block *b, uint64_t offset, uint64_t extent,
                               floe_error *err) {
    if (b->type && b->offset == offset) return FLOE_OK;
    b->key.len = 0;
    return floe_block_load(b, w->section, offset, extent, err);
}

static floe_status expect_type(const floe_block *b, uint8_t type, floe_error *err) {
    if (b->type == type) return FLOE_OK;
    return floe_damaged(err, b->table->source->name, b->offset, "a block has the wrong type");
}

/* The top level is a row of blocks with nothing above it: git writes up to three, in an index or without
 * one. A block that is loaded is tried first. */
static floe_status seek_top(floe_walk *w, floe_view key, floe_error *err) {
    const floe_reftable_section *section = w->section;
    floe_block *b = w->levels;
    uint64_t first = section->index ? section->index : section->start;
    bool resumed = b->type && b->offset != first;
    for (uint64_t offset = resumed ? b->offset : first;; resumed = false) {
        FLOE_TRY(hold(w, b, offset, 0, err));
        FLOE_TRY(expect_type(b, section->index ? INDEX_BLOCK : section->type, err));
        FLOE_TRY(floe_block_seek(b, key, err));
        if (resumed && b->at == b->first && floe_key_before(key, floe_buf_view(&b->key)))
            offset = first;
        else if (!b->key.len && b->following < section->end)
            offset = b->following;
        else
            return FLOE_OK;
    }
}

/* Where an index block's current record points, and how far it is from there to the next block, or 0.
 * A block is written before the index of it, which rules out cycles. */
static floe_status child_of(const floe_walk *w, const floe_block *b, uint64_t *offset, uint64_t *extent,
                            floe_error *err) {
    *offset = b->record.number;
    if (*offset >= b->offset || *offset < w->section->start)
        return floe_block_damaged(b, b->at, "an index record points out of its section", err);
    floe_record after;
    bool known = !w->table->info.block_size && b->next < b->end &&
                 floe_record_parse(b->next, b->end, INDEX_BLOCK, 0, &after) && after.number > *offset;
    *extent = known ? after.number - *offset : 0;
    return FLOE_OK;
}

/* The index has said that the key is not past this block's last. */
static floe_status expect_record(const floe_block *b, floe_error *err) {
    if (b->key.len) return FLOE_OK;
    return floe_damaged(err, b->table->source->name, b->offset, "a block ends before the key in its index");
}

/* Finds the block of level `depth` that the level above points to. */
static floe_status aim(floe_walk *w, size_t depth, floe_error *err) {
    FLOE_TRY(need_levels(w, depth + 1, err));
    return child_of(w, w->levels + depth - 1, &w->child, &w->child_extent, err);
}

static floe_status seek_child(floe_walk *w, size_t depth, floe_view key, floe_error *err) {
    floe_block *b = w->levels + depth;
    FLOE_TRY(hold(w, b, w->child, w->child_extent, err));
    FLOE_TRY(floe_block_seek(b, key, err));
    return expect_record(b, err);
}

static floe_status descend(floe_walk *w, size_t depth, floe_view key, floe_error *err) {
    FLOE_TRY(aim(w, depth, err));
    return seek_child(w, depth, key, err);
}

/* Whether the level above shows that `key` is not past the leaf's last record. */
static bool within_leaf(const floe_walk *w, floe_view key) {
    if (w->leaf == w->levels) return w->leaf->following >= w->section->end;
    const floe_block *parent = w->leaf - 1;
    return parent->type == INDEX_BLOCK && parent->key.len && parent->record.number == w->leaf->offset &&
           !floe_key_before(floe_buf_view(&parent->key), key);
}

static floe_status approach(floe_walk *w, floe_view key, bool *found, floe_error *err) {
    floe_block *leaf = w->leaf;
    if (leaf && leaf->type == w->section->type && leaf->key.len) {
        floe_view current = floe_buf_view(&leaf->key);
        size_t shared = floe_key_shared(current, key);
        *found = shared == key.len && shared == current.len;
        if (*found) return FLOE_OK;
        if (floe_key_before_at(current, key, shared) && within_leaf(w, key)) {
            FLOE_TRY(floe_block_seek_onward(leaf, key, shared, err));
            *found = leaf->key.len;
            return w->section->index ? expect_record(leaf, err) : FLOE_OK;
        }
    }
    FLOE_TRY(need_levels(w, w->section->index ? 2 : 1, err));
    FLOE_TRY(seek_top(w, key, err));
    if (!(*found = w->levels[0].key.len)) return FLOE_OK;
    for (size_t depth = 1; w->levels[depth - 1].type == INDEX_BLOCK; depth++) {
        FLOE_TRY(aim(w, depth, err));
        if (depth >= w->index_levels) {
            w->unfinished = depth;
            return floe_block_expect(w->levels + depth, w->section, w->child, w->child_extent, err);
        }
        FLOE_TRY(seek_child(w, depth, key, err));
        if (w->levels[depth].type != INDEX_BLOCK) w->leaf = w->levels + depth;
    }
    return FLOE_OK;
}

floe_status floe_walk_begin_seek(floe_walk *w, floe_view key, floe_error *err) {
    bool found = false;
    w->unfinished = 0;
    if (w->section->start < w->section->end) {
        if (!key.len) return floe_walk_jump(w, w->section->start, err);
        FLOE_TRY(approach(w, key, &found, err));
    }
    w->pending = found;
    w->ended = !found;
    return FLOE_OK;
}

floe_status floe_walk_end_seek(floe_walk *w, floe_view key, floe_error *err) {
    size_t depth = w->unfinished;
    if (!depth) return FLOE_OK;
    FLOE_TRY(seek_child(w, depth, key, err));
    while (w->levels[depth].type == INDEX_BLOCK) FLOE_TRY(descend(w, ++depth, key, err));
    w->leaf = w->levels + depth;
    w->index_levels = depth;
    return FLOE_OK;
}

floe_status floe_walk_jump(floe_walk *w, uint64_t offset, floe_error *err) {
    FLOE_TRY(need_levels(w, w->section->index ? 2 : 1, err));
    floe_block *b = w->leaf;
    FLOE_TRY(hold(w, b, offset, 0, err));
    FLOE_TRY(expect_type(b, w->section->type, err));
    b->key.len = b->restart = 0;
    b->next = b->first;
    w->pending = true;
    w->ended = false;
    return floe_block_step(b, err);
}

/* The footer does not say where the lower index levels start, so meeting one ends the records. The top level
 * must agree, or one changed type byte would silently hide the rest of the table. */
static floe_status confirm_end(floe_walk *w, floe_error *err) {
    floe_block *b = w->leaf;
    floe_view successor = {b->key.data, b->key.len + 1};
    FLOE_TRY(seek_top(w, successor, err));
    return w->levels[0].key.len ? expect_type(b, w->section->type, err) : FLOE_OK;
}

floe_status floe_walk_leave_block(floe_walk *w, floe_error *err) {
    const floe_reftable_section *section = w->section;
    floe_block *b = w->leaf;
    w->ended = b->following >= (section->index ? section->index : section->end);
    if (w->ended) return FLOE_OK;
    FLOE_TRY(floe_block_load(b, section, b->following, 0, err));
    w->ended = b->type == INDEX_BLOCK;
    return w->ended ? confirm_end(w, err) : floe_block_step(b, err);
}

/* The lowest level is the one whose first record points to the section's first block. */
static floe_status count_index_levels(floe_walk *w, floe_error *err) {
    floe_view lowest = floe_view_of("");
    FLOE_TRY(seek_top(w, lowest, err));
    size_t depth = 0;
    while (w->levels[depth].record.number != w->section->start) {
        FLOE_TRY(descend(w, ++depth, lowest, err));
        FLOE_TRY(expect_type(w->levels + depth, INDEX_BLOCK, err));
    }
    w->index_levels = depth + 1;
    return FLOE_OK;
}

floe_status floe_walk_locate(floe_walk *w, floe_view key, uint64_t *offset, size_t *length, floe_error *err) {
    const floe_reftable_section *section = w->section;
    *offset = section->start;
    *length = section->index ? 0 : (size_t)(section->end - section->start);
    if (!section->index) return FLOE_OK;
    FLOE_TRY(need_levels(w, 2, err));
    if (!w->index_levels) FLOE_TRY(count_index_levels(w, err));
    FLOE_TRY(seek_top(w, key, err));
    if (!w->levels[0].key.len) return FLOE_OK;
    for (size_t depth = 1; depth < w->index_levels; depth++) {
        FLOE_TRY(descend(w, depth, key, err));
        FLOE_TRY(expect_type(w->levels + depth, INDEX_BLOCK, err));
    }
    uint64_t extent;
    FLOE_TRY(child_of(w, w->levels + w->index_levels - 1, offset, &extent, err));
    *length = floe_block_read_length(w->leaf, section, *offset, extent);
    return FLOE_OK;
}

void floe_walk_forget(floe_walk *w) {
    for (size_t i = 0; i < w->count; i++) w->levels[i].type = 0;
}

void floe_walk_release(floe_walk *w) {
    for (size_t i = 0; i < w->count; i++) floe_block_release(w->levels + i);
    free(w->levels);
}
