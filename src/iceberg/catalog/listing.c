/* Picks the metadata files out of a listing of the table. No I/O. */
#include "iceberg/catalog/private.h"

#include <stdlib.h>

bool floe_catalog_owns(const char *name) { return floe_metadata_number(name, false); }

/* Such as "metadata/00007-<uuid>.metadata.json". */
bool floe_other_catalog_owns(const char *name) {
    static const char folder[] = "metadata/";
    if (!floe_view_starts(floe_view_of(name), floe_view_of(folder))) return false;
    const char *base = name + sizeof folder - 1;
    size_t digits = strspn(base, "0123456789");
    return digits && base[digits] == '-' && strstr(base, ".metadata.json");
}

uint64_t floe_metadata_file_excess(const floe_metadata_file *file) {
    return file->size - floe_min(file->size, FLOE_STUB_MAX);
}

floe_status floe_metadata_files_add(floe_metadata_files *list, const floe_object *object, floe_error *err) {
    floe_metadata_file file = {floe_metadata_number(object->name, false), object->size, object->modified_us};
    list->last = floe_max(list->last, file.number);
    list->last_compressed = floe_max(list->last_compressed, floe_metadata_number(object->name, true));
    if (!file.number || !(list->with_stubs || floe_metadata_file_excess(&file))) return FLOE_OK;
    if (!floe_array_reserve(list->files, list->cap, list->count + 1)) return floe_no_memory(err);
    list->files[list->count++] = file;
    return FLOE_OK;
}

static int by_number(const void *a, const void *b) {
    return floe_order(((const floe_metadata_file *)a)->number, ((const floe_metadata_file *)b)->number);
}

void floe_metadata_files_sort(floe_metadata_files *list) {
    if (list->count) qsort(list->files, list->count, sizeof *list->files, by_number);
}

void floe_metadata_files_release(floe_metadata_files *list) {
    free(list->files);
    *list = (floe_metadata_files){0};
}

static const floe_metadata_file *first_from(const floe_metadata_files *list, uint64_t number) {
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->files[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low < list->count ? &list->files[low] : NULL;
}

const floe_metadata_file *floe_metadata_files_find(const floe_metadata_files *list, uint64_t number) {
    const floe_metadata_file *file = first_from(list, number);
    return file && file->number == number ? file : NULL;
}

uint64_t floe_metadata_files_next(const floe_metadata_files *list, uint64_t number) {
    const floe_metadata_file *file = first_from(list, number + 1);
    return file ? file->number : floe_max(number, list->last) + 1;
}

floe_status floe_metadata_files_check(const floe_metadata_files *list, const floe_backend *backend,
                                      floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    if (list->last_compressed <= list->last) return FLOE_OK;
    return floe_fail(err, FLOE_UNSUPPORTED,
                     "another engine has compressed the metadata of %s: unpack %s under the name without .gz",
                     floe_quote(floe_backend_location(backend)),
                     floe_metadata_compressed_name(list->last_compressed, name));
}
