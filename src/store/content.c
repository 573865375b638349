/* Reads whole files: from a mapped pack where that works, and else through the backend. */
#include "store/content.h"

#include "io/backend.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/mapping.h"

#include <stdlib.h>

/* For a longer file, page faults cost more than a system call. */
enum { MAP_UP_TO = 1 << 20 };

floe_status floe_content_failure(floe_status s, const char *path, floe_error *err) {
    return floe_wrap(err, s == FLOE_NOT_FOUND ? FLOE_CORRUPT : s, "cannot read %s", floe_quote(path));
}

static floe_mapping *map_pack(floe_store *store, uint64_t pack) {
    char name[FLOE_PACK_NAME_SIZE];
    int fd;
    if (floe_backend_open_mappable(store->cold, floe_pack_name(pack, name), &fd, NULL)) return NULL;
    floe_mapping *fresh = floe_mapping_open(fd);
    floe_lock_enter(&store->lock);
    store->unmappable |= !fresh;
    floe_mapping *kept = floe_map_get(&store->mappings, pack);
    if (!kept && fresh && floe_map_put(&store->mappings, pack, fresh)) kept = fresh;
    floe_lock_leave(&store->lock);
    if (kept != fresh) floe_mapping_close(fresh);
    return kept;
}

void floe_content_unmap(floe_store *store) {
    for (size_t i = 0; i < store->mappings.cap; i++) floe_mapping_close(store->mappings.slots[i].value);
    floe_map_release(&store->mappings);
}

static bool is_intact(const floe_entry *entry, const void *data) {
    return floe_hash(floe_view_at(data, (size_t)entry->size)) == entry->checksum;
}

/* False for any reason at all: the backend then reads the file, or says what is wrong. */
static bool read_mapped(floe_store *store, const floe_entry *entry, void *data) {
    if (store->remote || entry->size > MAP_UP_TO) return false;
    floe_mappings_rewatch();
    floe_lock_enter(&store->lock);
    floe_mapping *mapping = floe_map_get(&store->mappings, entry->pack);
    bool unmappable = store->unmappable;
    floe_lock_leave(&store->lock);
    if (!mapping && (unmappable || !(mapping = map_pack(store, entry->pack)))) return false;
    if (!floe_fits(entry->offset, entry->size, mapping->bytes.len)) return false;
    atomic_fetch_add_explicit(&store->other_requests, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&store->other_bytes, entry->size, memory_order_relaxed);
    memcpy(data, mapping->bytes.data + entry->offset, (size_t)entry->size);
    return is_intact(entry, data);
}

/* The second try goes past the hot tier and any bad luck on the wire. */
static floe_status fetch(floe_store *store, const floe_entry *entry, void *data, int tries, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_pack_name(entry->pack, name);
    while (tries--) {
        floe_read read = {.name = name,
                          .flags = tries ? 0 : FLOE_READ_COLD,
                          .offset = entry->offset,
                          .length = (size_t)entry->size,
                          .data = data};
        floe_status s = floe_backend_read(store->backend, &read, err);
        if (s) return floe_content_failure(s, entry->path, err);
        if (is_intact(entry, data)) return FLOE_OK;
    }
    return floe_damaged(err, name, entry->offset, "%s is damaged: its content does not match its checksum",
                        floe_quote(entry->path));
}

floe_status floe_store_read_entry(floe_store *store, const floe_entry *entry, void *data, floe_error *err) {
    return !entry->size || read_mapped(store, entry, data) ? FLOE_OK : fetch(store, entry, data, 2, err);
}

floe_status floe_store_read(floe_store *store, const char *path, uint8_t **data, size_t *length,
                            floe_error *err) {
    floe_entry entry;
    *data = NULL;
    *length = 0;
    FLOE_TRY(floe_store_stat(store, path, &entry, err));
    uint8_t *content = entry.size < SIZE_MAX ? malloc((size_t)entry.size + 1) : NULL;
    if (!content) return floe_no_memory(err);
    floe_status s = floe_store_read_entry(store, &entry, content, err);
    if (s) {
        free(content);
        return s;
    }
    content[entry.size] = 0;
    *data = content;
    *length = (size_t)entry.size;
    return FLOE_OK;
}

typedef struct {
    floe_store *store;
    const floe_entry *entries;
    void *const *data;
    floe_range_visitor visit;
    void *context;
    floe_buf again;
    size_t visited;
    bool visit_failed;
} batch;

static floe_status check_and_pass_on(batch *b, size_t index, floe_view bytes, floe_error *err) {
    const floe_entry *entry = &b->entries[index];
    if (b->visited++ % 256 == 0) FLOE_TRY(floe_check_interrupt(&b->store->tuning.world, err));
    if (bytes.len && !is_intact(entry, bytes.data)) {
        floe_buf_clear(&b->again);
        void *to = b->data ? b->data[index] : floe_buf_extend(&b->again, bytes.len);
        if (!to) return floe_no_memory(err);
        FLOE_TRY(fetch(b->store, entry, to, 1, err));
        bytes.data = to;
    }
    return b->visit ? b->visit(b->context, index, bytes, err) : FLOE_OK;
}

static floe_status on_range(void *context, size_t index, floe_view bytes, floe_error *err) {
    batch *b = context;
    floe_status s = check_and_pass_on(b, index, bytes, err);
    b->visit_failed = s != FLOE_OK;
    return s;
}

static floe_status source_of(floe_store *store, floe_map *sources, uint64_t pack, floe_source **out,
                             floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    if ((*out = floe_map_get(sources, pack))) return FLOE_OK;
    FLOE_TRY(floe_backend_open_source(store->backend, floe_pack_name(pack, name), FLOE_UNKNOWN_LENGTH, 0, out,
                                      err));
    if (floe_map_put(sources, pack, *out)) return FLOE_OK;
    floe_source_close(*out);
    return floe_no_memory(err);
}

floe_status floe_content_read(floe_store *store, const floe_entry *entries, size_t count, void *const *data,
                              floe_range_visitor visit, void *context, floe_error *err) {
    batch b = {store, entries, data, visit, context, .again = {0}};
    floe_map sources = {0};
    floe_wanted *wanted = calloc(count + 1, sizeof *wanted);
    floe_status s = wanted ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++) {
        wanted[i].range = (floe_range){entries[i].offset, (size_t)entries[i].size, data ? data[i] : NULL};
        s = source_of(store, &sources, entries[i].pack, &wanted[i].source, err);
    }
    if (!s) s = floe_planner_read(wanted, count, &store->plan, on_range, &b, err);
    if (floe_is_damage(s) && !b.visit_failed)
        s = count == 1 ? floe_content_failure(s, entries->path, err)
                       : floe_wrap(err, FLOE_CORRUPT, "a pack is damaged");
    for (size_t i = 0; i < sources.cap; i++) floe_source_close(sources.slots[i].value);
    floe_map_release(&sources);
    floe_buf_release(&b.again);
    free(wanted);
    return s;
}

floe_status floe_store_read_entries(floe_store *store, const floe_entry *entries, size_t count,
                                    void *const *data, floe_error *err) {
    /* Mapped packs need no plan. The planner takes over from the first small file that is not mapped. */
    size_t done = 0;
    for (; done < count && !store->remote; done++) {
        const floe_entry *entry = &entries[done];
        if (done % 256 == 0) FLOE_TRY(floe_check_interrupt(&store->tuning.world, err));
        if (entry->size > MAP_UP_TO)
            FLOE_TRY(fetch(store, entry, data[done], 2, err));
        else if (entry->size && !read_mapped(store, entry, data[done]))
            break;
    }
    return floe_content_read(store, entries + done, count - done, data + done, NULL, NULL, err);
}
