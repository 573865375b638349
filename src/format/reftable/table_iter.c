/* The stream of one table's refs or logs, and its search by object id. */
#include "format/reftable/iter.h"
#include "format/reftable/walk.h"

#include <stdlib.h>

/* It has walks of its own, so that a merge can look names up while a search is under way. */
typedef struct {
    floe_walk objects, refs;
    uint8_t id[FLOE_REFTABLE_SHA256];
    bool everywhere;     /* no list of blocks says where to look */
    bool in_block;       /* `refs` stands in the listed block at `position` */
    floe_view positions; /* the rest of the list */
    uint64_t position;
    floe_reftable_entry entry;
} object_search;

typedef struct {
    floe_reftable_iter base;
    floe_walk walk;
    floe_reftable_entry entry;
    object_search *search; /* made on first use */
} table_iter;

REFTABLE_INLINE floe_status decode_ref(const floe_block *b, floe_reftable_entry *entry, floe_error *err) {
    const floe_reftable_info *info = &b->table->info;
    const floe_record *r = &b->record;
    if (r->number > info->max_update_index - info->min_update_index)
        return floe_block_damaged(b, b->at, "a ref's update index is above the table's highest", err);
    size_t peeled = r->kind == FLOE_REFTABLE_PEELED ? info->hash : 0, value = r->value.len - peeled;
    entry->key = (floe_view){b->key.data, b->key.len};
    entry->deleted = r->kind == FLOE_REFTABLE_DELETION;
    entry->ref = (floe_reftable_ref){.name = entry->key,
                                     .update_index = info->min_update_index + r->number,
                                     .type = (floe_reftable_ref_type)r->kind,
                                     .value = {r->value.data, value},
                                     .peeled = {r->value.data + value, peeled}};
    return FLOE_OK;
}

static floe_status decode_log(const floe_block *b, floe_reftable_entry *entry, floe_error *err) {
    floe_view key = floe_buf_view(&b->key), none = floe_view_of("");
    if (key.len <= REFTABLE_LOG_KEY_TAIL || key.data[key.len - REFTABLE_LOG_KEY_TAIL])
        return floe_block_damaged(b, b->at, "a log's key lacks its update index", err);
    entry->key = key;
    entry->deleted = !b->record.kind;
    entry->log = (floe_reftable_log){.name = {key.data, key.len - REFTABLE_LOG_KEY_TAIL},
                                     .update_index = ~floe_load_be(key.data + key.len - 8, 8),
                                     .deleted = entry->deleted,
                                     .old_id = none,
                                     .new_id = none,
                                     .committer = none,
                                     .email = none,
                                     .message = none};
    /* These bytes were checked in the block's own buffer, where they cannot change. */
    if (!entry->deleted) floe_record_log_data(b->record.value.data, b->end, b->table->info.hash, &entry->log);
    return FLOE_OK;
}

static floe_status forget_on_failure(floe_walk *walk, floe_status s) {
    if (s) floe_walk_forget(walk);
    return s;
}

static floe_status seek(floe_reftable_iter *base, floe_view key, floe_error *err) {
    floe_walk *walk = &((table_iter *)base)->walk;
    return forget_on_failure(walk, floe_walk_seek(walk, key, err));
}

static floe_status begin_seek(floe_reftable_iter *base, floe_view key, floe_error *err) {
    floe_walk *walk = &((table_iter *)base)->walk;
    return forget_on_failure(walk, floe_walk_begin_seek(walk, key, err));
}

static floe_status end_seek(floe_reftable_iter *base, floe_view key, floe_error *err) {
    floe_walk *walk = &((table_iter *)base)->walk;
    return forget_on_failure(walk, floe_walk_end_seek(walk, key, err));
}

static floe_status next(floe_reftable_iter *base, const floe_reftable_entry **out, floe_error *err) {
    table_iter *it = (table_iter *)base;
    *out = NULL;
    FLOE_TRY(forget_on_failure(&it->walk, floe_walk_next(&it->walk, err)));
    if (it->walk.ended) return FLOE_OK;
    const floe_block *b = it->walk.leaf;
    *out = &it->entry;
    return b->type == REF_BLOCK ? decode_ref(b, &it->entry, err) : decode_log(b, &it->entry, err);
}

/* Stands on the record whose key is a prefix of `id`, if there is one. git gives all keys the footer's
 * length, but the format lets each be as short as it can. */
static floe_status seek_abbreviation(floe_walk *objects, floe_view id, bool *found, floe_error *err) {
    *found = false;
    for (size_t length = floe_min(objects->table->info.object_id_length, 2); length <= id.len && !*found;) {
        FLOE_TRY(floe_walk_seek(objects, (floe_view){id.data, length}, err));
        if (objects->ended) break;
        size_t shared = floe_key_shared(floe_buf_view(&objects->leaf->key), id);
        if (shared < length) break;
        *found = shared == objects->leaf->key.len;
        length = shared + 1;
    }
    return FLOE_OK;
}

static floe_status start_search(object_search *search, floe_view id, floe_error *err) {
    const floe_reftable *table = search->refs.table;
    memcpy(search->id, id.data, id.len);
    search->positions = floe_view_of("");
    search->position = 0;
    search->in_block = false;
    search->everywhere = !table->info.object_position;
    if (!search->everywhere) {
        bool found;
        FLOE_TRY(seek_abbreviation(&search->objects, id, &found, err));
        if (!found) return FLOE_OK;
        const floe_block *b = search->objects.leaf;
        search->positions = b->record.value;
        search->everywhere = !b->record.number; /* the list was too long to write */
    }
    return search->everywhere ? floe_walk_seek(&search->refs, floe_view_of(""), err) : FLOE_OK;
}

static floe_status enter_listed_block(object_search *search, floe_error *err) {
    const floe_block *list = search->objects.leaf;
    floe_view rest = search->positions;
    uint64_t delta;
    const uint8_t *end = rest.data + rest.len, *after = floe_record_varint(rest.data, end, &delta);
    uint64_t least = search->in_block ? search->refs.leaf->following - search->position : 0;
    if (!after || delta < least || delta >= search->refs.section->end - search->position)
        return floe_block_damaged(list, list->at, "an object's list of blocks is damaged", err);
    search->positions = (floe_view){after, (size_t)(end - after)};
    search->position += delta;
    search->in_block = true;
    return floe_walk_jump(&search->refs, search->position, err);
}

static bool holds(const floe_reftable_ref *ref, floe_view id) {
    return ref->type != FLOE_REFTABLE_SYMBOLIC &&
           (floe_key_equal(ref->value, id) || floe_key_equal(ref->peeled, id));
}

static floe_status continue_search(object_search *search, const floe_reftable_entry **out, floe_error *err) {
    floe_walk *refs = &search->refs;
    *out = NULL;
    do {
        if (!search->everywhere && (!search->in_block || refs->leaf->next == refs->leaf->end)) {
            if (!search->positions.len) return FLOE_OK;
            FLOE_TRY(enter_listed_block(search, err));
        }
        FLOE_TRY(floe_walk_next(refs, err));
        if (refs->ended) return FLOE_OK;
        FLOE_TRY(decode_ref(refs->leaf, &search->entry, err));
    } while (!holds(&search->entry.ref, (floe_view){search->id, refs->table->info.hash}));
    *out = &search->entry;
    return FLOE_OK;
}

static floe_status forget_search_on_failure(object_search *search, floe_status s) {
    return forget_on_failure(&search->objects, forget_on_failure(&search->refs, s));
}

static floe_status seek_object(floe_reftable_iter *base, floe_view id, floe_error *err) {
    table_iter *it = (table_iter *)base;
    const floe_reftable *table = it->walk.table;
    if (id.len != table->info.hash)
        return floe_fail(err, FLOE_INVALID, "an object id in %s has %u bytes, not %zu",
                         floe_quote(table->source->name), (unsigned)table->info.hash, id.len);
    if (!it->search) {
        if (!(it->search = malloc(sizeof *it->search))) return floe_no_memory(err);
        *it->search = (object_search){.objects = {.table = table, .section = &table->objects},
                                      .refs = {.table = table, .section = &table->refs}};
    }
    return forget_search_on_failure(it->search, start_search(it->search, id, err));
}

static floe_status next_object(floe_reftable_iter *base, const floe_reftable_entry **out, floe_error *err) {
    object_search *search = ((table_iter *)base)->search;
    return forget_search_on_failure(search, continue_search(search, out, err));
}

static void free_iter(floe_reftable_iter *base) {
    table_iter *it = (table_iter *)base;
    if (it->search) {
        floe_walk_release(&it->search->objects);
        floe_walk_release(&it->search->refs);
    }
    free(it->search);
    floe_walk_release(&it->walk);
    free(it);
}

floe_status floe_reftable_iter_new(const floe_reftable *table, const floe_reftable_iter_options *options,
                                   floe_reftable_iter **out, floe_error *err) {
    static const floe_reftable_stream_ops ops = {.seek = seek,
                                                 .next = next,
                                                 .free = free_iter,
                                                 .seek_object = seek_object,
                                                 .next_object = next_object,
                                                 .begin_seek = begin_seek,
                                                 .end_seek = end_seek};
    *out = NULL;
    table_iter *it = calloc(1, sizeof *it);
    if (!it) return floe_no_memory(err);
    floe_reftable_iter_init(&it->base, &ops, options);
    it->walk.table = table;
    it->walk.section = it->base.options.kind == FLOE_REFTABLE_LOGS ? &table->logs : &table->refs;
    *out = &it->base;
    return FLOE_OK;
}

floe_status floe_reftable_iter_locate(floe_reftable_iter *it, floe_view name, uint64_t *offset,
                                      size_t *length, floe_error *err) {
    floe_walk *walk = &((table_iter *)it)->walk;
    it->state = ITER_NOWHERE;
    return forget_on_failure(walk, floe_walk_locate(walk, name, offset, length, err));
}
