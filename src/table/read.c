/* The public calls that read a file's bytes or its attributes. */
#include "io/backend.h"
#include "table/rows.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A caller would take a link's target for a file's bytes. */
static floe_status refuse_link(const floe_entry *entry, floe_error *err) {
    if (!S_ISLNK(entry->mode)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is a symbolic link: use floe_store_follow or floe_store_readlink",
                     floe_quote(entry->path));
}

floe_status floe_store_read_entry(floe_store *store, const floe_entry *entry, void *data, floe_error *err) {
    FLOE_TRY(refuse_link(entry, err));
    return floe_content_read_one(floe_store_content(store), entry, data, err);
}

floe_status floe_store_read(floe_store *store, const char *path, uint8_t **data, size_t *length,
                            floe_error *err) {
    floe_entry entry;
    *data = NULL;
    *length = 0;
    FLOE_TRY(floe_store_follow(store, path, &entry, err));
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

floe_status floe_store_read_entries(floe_store *store, const floe_entry *entries, size_t count,
                                    void *const *data, floe_error *err) {
    for (size_t i = 0; i < count; i++) FLOE_TRY(refuse_link(&entries[i], err));
    return floe_content_fill(floe_store_content(store), entries, count, data,
                             floe_store_content(store)->options.read_ahead_bytes, err);
}

floe_status floe_blob_open_entry(floe_store *store, const floe_entry *entry, floe_blob **out,
                                 floe_error *err) {
    *out = NULL;
    FLOE_TRY(refuse_link(entry, err));
    return floe_content_open(floe_store_content(store), entry, out, err);
}

floe_status floe_blob_open(floe_store *store, const char *path, floe_blob **out, floe_error *err) {
    floe_entry entry;
    *out = NULL;
    FLOE_TRY(floe_store_follow(store, path, &entry, err));
    return floe_blob_open_entry(store, &entry, out, err);
}

static char *json_of(floe_view attributes) {
    return attributes.len ? strndup((const char *)attributes.data, attributes.len) : strdup("{}");
}

static floe_status copy_attributes(void *json, size_t index, const floe_row *row, floe_error *err) {
    (void)index;
    return (*(char **)json = json_of(row->attributes)) ? FLOE_OK : floe_no_memory(err);
}

static floe_status name_damage(const floe_entry *entry, floe_status s, floe_error *err) {
    return s == FLOE_CORRUPT ? floe_wrap(err, s, "cannot read the attributes of %s", floe_quote(entry->path))
                             : s;
}

floe_status floe_store_attributes(floe_store *store, const floe_entry *entry, char **json, floe_error *err) {
    *json = NULL;
    return name_damage(
        entry,
        floe_entries_visit_rows(store, NULL, entry, 1, FLOE_WITH_ATTRIBUTES, copy_attributes, json, err),
        err);
}

typedef struct {
    char **json;
    bool *more;
} light_attributes;

static floe_status copy_light(void *context, const floe_found_rows *found, floe_error *err) {
    const light_attributes *out = context;
    floe_row row;
    floe_listing_group_row(found->group, found->first, &row);
    *out->more = found->group->lacks_heavy;
    return copy_attributes(out->json, 0, &row, err);
}

floe_status floe_store_light_attributes(floe_store *store, const floe_entry *entry, char **json, bool *more,
                                        floe_error *err) {
    uint32_t row = (uint32_t)floe_min(entry->row, FLOE_LISTING_MAX_ROWS);
    floe_listings_visitor visitor = {FLOE_WITH_ATTRIBUTES, .visit = copy_light,
                                     &(light_attributes){json, more}, .keys = &floe_light_keys};
    *json = NULL;
    *more = false;
    if (!(entry->flags & FLOE_ENTRY_HAS_ATTRIBUTES)) return floe_store_attributes(store, entry, json, err);
    return name_damage(entry,
                       floe_listings_visit(floe_store_listings(store),
                                           &(floe_wanted_rows){entry->listing, row, .end = row + 1}, 1,
                                           visitor, err),
                       err);
}

floe_status floe_store_object_location(floe_store *store, const floe_entry *entry, char **url,
                                       floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    *url = NULL;
    if (entry->flags & (FLOE_ENTRY_COMPRESSED | FLOE_ENTRY_DIVIDED)) return FLOE_OK;
    floe_pack_name(entry->pack, entry->flags & FLOE_ENTRY_FORMAT_1, name);
    *url = floe_backend_url(floe_store_cold(store), name);
    return *url ? FLOE_OK : floe_no_memory(err);
}
