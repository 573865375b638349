/* Keeps hard links in the order in which their content lies. */
#include "ops/import/hard_links.h"

#include "ops/import/ingest.h"
#include "txn/copier.h"

/* A record's key: these, then the link's path. Its value is the attributes. */
enum { PACK = 0, ROW = 8, PATH = 16, SORT_SHARE = 4 };

floe_status floe_hard_link_add(floe_sorter **links, const floe_found *link, const floe_entry *target,
                               floe_error *err) {
    floe_import *import = link->source->import;
    uint8_t key[PATH + FLOE_MAX_PATH];
    char *attributes;
    if (!*links)
        FLOE_TRY(floe_sorter_new(floe_store_tuning(import->store)->sort_bytes / SORT_SHARE, links, err));
    floe_store_be(key + PACK, target->pack, 8);
    floe_store_be(key + ROW, target->row, 8);
    memcpy(key + PATH, link->path.data, link->path.len);
    FLOE_TRY(floe_ingest_attributes(import, link, &attributes, err));
    floe_status s =
        floe_sorter_add(*links, floe_view_at(key, PATH + link->path.len), floe_view_of(attributes), err);
    floe_free(attributes);
    return s ? s : floe_txn_point(import->txn, link->path, target, err);
}

floe_status floe_hard_links_copy(floe_sorter *links, floe_import *import, floe_error *err) {
    floe_copier copier = {.txn = import->txn};
    const floe_sorted *link;
    floe_status s = floe_sorter_rewind(links, err);
    while (!s && !(s = floe_sorter_next(links, &link, err)) && link)
        s = floe_copier_add_own(&copier, floe_view_from(link->key, PATH),
                                floe_load_be(link->key.data + PACK, 8), floe_load_be(link->key.data + ROW, 8),
                                link->value, err);
    if (!s) s = floe_copier_flush(&copier, err);
    floe_copier_release(&copier);
    return s;
}
