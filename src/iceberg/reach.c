/* Walks from snapshots through their manifest lists to the entries of their manifests. */
#include "iceberg/reach.h"

#include "iceberg/fetch.h"
#include "iceberg/location.h"
#include "iceberg/manifest.h"

#include <stdlib.h>

enum { LISTS_AT_ONCE = 256 };

typedef struct {
    const floe_reach *reach;
    const floe_snapshot *snapshots[LISTS_AT_ONCE];
    floe_avro_object lists[LISTS_AT_ONCE];
    size_t list_count, lists_done;
    floe_manifest_list manifests; /* those that are to be read */
} walk;

static bool is_passable(const walk *w, floe_status s) {
    return w->reach->past_damage && (s == FLOE_NOT_FOUND || s == FLOE_CORRUPT || s == FLOE_UNSUPPORTED);
}

static floe_status on_list(void *context, size_t index, const char *url, floe_avro_reader *reader,
                           floe_error *err) {
    walk *w = context;
    floe_manifest_list list = {0};
    (void)index; /* they come in order */
    floe_status s = floe_manifest_list_read(reader, url, w->snapshots[w->lists_done], &list, err);
    for (const floe_manifest *m = list.manifests; !s && m && m < list.manifests + list.count; m++) {
        bool enter = false;
        s = w->reach->visit(w->reach->context, floe_view_of(m->path), &enter, err);
        if (!s && enter && floe_manifest_live_files(m))
            s = floe_manifest_list_add(&w->manifests, m, floe_view_of(m->path), err);
    }
    floe_manifest_list_release(&list);
    w->lists_done += !s;
    return s;
}

static floe_status read_lists(walk *w, floe_error *err) {
    for (w->lists_done = 0; w->lists_done < w->list_count; w->lists_done++) {
        floe_status s =
            floe_fetch_avro(w->reach->backend, w->lists + w->lists_done, w->list_count - w->lists_done,
                            &floe_manifest_list_layout, false, on_list, w, err);
        if (!is_passable(w, s)) return s;
    }
    return FLOE_OK;
}

static floe_status on_entry(void *context, size_t position, floe_avro_value *entry, floe_error *err) {
    const floe_reach *reach = context;
    bool unused;
    (void)position;
    if (entry[FLOE_ENTRY_STATUS].number == FLOE_DELETED) return FLOE_OK;
    if (entry[FLOE_ENTRY_CONTENT_OFFSET].present)
        return reach->visit(reach->context, entry[FLOE_ENTRY_PATH].bytes, &unused, err);
    floe_data_file file = floe_entry_numbers(entry);
    return reach->visit_file(reach->context, entry[FLOE_ENTRY_PATH].bytes, &file, err);
}

static floe_status read_manifests(const walk *w, const floe_manifest_list *list, floe_error *err) {
    const floe_reach *reach = w->reach;
    return floe_manifests_read(reach->backend, reach->metadata, list, NULL, false, on_entry, (void *)reach,
                               err);
}

static floe_status read_batch(walk *w, floe_error *err) {
    FLOE_TRY(floe_check_interrupt(w->reach->env, err));
    FLOE_TRY(read_lists(w, err));
    floe_status s = read_manifests(w, &w->manifests, err);
    if (!is_passable(w, s)) return s;
    for (size_t i = 0; i < w->manifests.count; i++) {
        s = read_manifests(w, &(floe_manifest_list){&w->manifests.manifests[i], 1, 1}, err);
        if (s && !is_passable(w, s)) return s;
    }
    return FLOE_OK;
}

static floe_status queue(walk *w, const floe_snapshot *snapshot, floe_error *err) {
    const char *path, *name;
    bool enter = false;
    FLOE_TRY(floe_snapshot_manifest_list(snapshot, &path, err));
    FLOE_TRY(w->reach->visit(w->reach->context, floe_view_of(path), &enter, err));
    if (!enter) return FLOE_OK;
    FLOE_TRY(floe_location_name(w->reach->metadata->location, path, &name, err));
    w->snapshots[w->list_count] = snapshot;
    w->lists[w->list_count++] = (floe_avro_object){name, 0};
    return FLOE_OK;
}

floe_status floe_reach_snapshots(const floe_reach *reach, const floe_snapshot *const *snapshots, size_t count,
                                 floe_error *err) {
    floe_status s = FLOE_OK;
    for (size_t next = 0; !s && next < count;) {
        walk w = {.reach = reach};
        for (; !s && next < count && w.list_count < LISTS_AT_ONCE; next++)
            if (is_passable(
                    &w, s = queue(&w, snapshots ? snapshots[next] : &reach->metadata->snapshots[next], err)))
                s = FLOE_OK;
        if (!s) s = read_batch(&w, err);
        floe_manifest_list_release(&w.manifests);
    }
    return s;
}
