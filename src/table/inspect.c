/* The public call that shows what a listing or a pack holds, without a store. */
#include "pack/listing.h"
#include "pack/suffix.h"

enum { GROUPS_AT_ONCE = 8 };

typedef struct {
    floe_status (*visit)(void *context, const floe_entry *entry, const char *attributes, floe_error *err);
    void *context;
    floe_buf path, attributes;
} visitor;

static floe_status visit_rows(visitor *v, const floe_listing_group *group, floe_error *err) {
    for (uint32_t i = group->first; i < group->end; i++) {
        floe_row row;
        floe_listing_group_row(group, i, &row);
        FLOE_TRY(floe_buf_set(&v->path, row.path, err));
        FLOE_TRY(floe_buf_set(&v->attributes, row.attributes.len ? row.attributes : floe_view_of("{}"), err));
        floe_entry entry = floe_entry_of_row(&row, 0, i);
        entry.path = floe_buf_string(&v->path);
        FLOE_TRY(v->visit(v->context, &entry, floe_buf_string(&v->attributes), err));
    }
    return FLOE_OK;
}

static floe_status visit_listing(visitor *v, floe_source *source, const floe_listing_footer *footer,
                                 floe_error *err) {
    floe_status s = FLOE_OK;
    for (size_t next = 0; !s && next < footer->group_count;) {
        floe_listing_group *groups[GROUPS_AT_ONCE];
        size_t indexes[GROUPS_AT_ONCE] = {0}, count = 0;
        while (count < GROUPS_AT_ONCE && next < footer->group_count) indexes[count++] = next++;
        s = floe_listing_groups_read(source, footer, indexes, count, FLOE_WITH_ENTRY, groups, err);
        for (size_t i = 0; i < count; i++) {
            if (!s) s = visit_rows(v, groups[i], err);
            floe_listing_group_free(groups[i]);
        }
    }
    return s;
}

static floe_status visit_items(const visitor *v, const floe_pack_suffix *suffix, floe_error *err) {
    for (uint64_t i = 0; i < floe_pack_suffix_items(suffix); i++) {
        floe_pack_item item = floe_pack_suffix_item(suffix, i);
        floe_entry entry = {.path = ""};
        floe_entry_set_item(&entry, &item);
        FLOE_TRY(v->visit(v->context, &entry, "{}", err));
    }
    return FLOE_OK;
}

floe_status floe_pack_rows(floe_source *pack,
                           floe_status (*visit)(void *context, const floe_entry *entry,
                                                const char *attributes, floe_error *err),
                           void *context, floe_error *err) {
    visitor v = {visit, .context = context};
    floe_listing_footer *footer;
    floe_pack_suffix *suffix = NULL;
    floe_error as_pack;
    floe_status s = floe_listing_footer_read(pack, 0, &footer, err);
    if (!s) {
        s = visit_listing(&v, pack, footer, err);
    } else if (s == FLOE_UNSUPPORTED) {
        floe_status read = floe_pack_suffix_read(pack, 0, &suffix, &as_pack);
        if (read != FLOE_UNSUPPORTED)
            s = read ? floe_error_copy(err, &as_pack) : visit_items(&v, suffix, err);
    }
    floe_listing_footer_free(footer);
    floe_pack_suffix_free(suffix);
    floe_buf_release(&v.path);
    floe_buf_release(&v.attributes);
    return s;
}
