/* Reads and writes the note of a store's newest known version. */
#include "io/cache/notes.h"

#include "io/cache/evict.h"
#include "io/cache/names.h"

#include <stdlib.h>

static bool read_note(floe_hot_storage *storage, const char *name, uint64_t *version) {
    size_t count;
    uint64_t *numbers = floe_hot_record_read(storage, name, &count);
    bool found = numbers && count == 1;
    if (found) *version = numbers[0];
    free(numbers);
    return found;
}

static void write_note(floe_hot_storage *storage, const char *name, uint64_t version) {
    uint64_t noted, length = floe_hot_record_length(1);
    bool replaces = read_note(storage, name, &noted);
    if ((replaces && noted == version) || !floe_hot_file_fits(storage, length)) return;
    if (floe_hot_record_write(storage, name, &version, 1) && !replaces)
        floe_hot_add_usage(storage, floe_hot_file_cost(length));
}

void floe_hot_tier_remember(const floe_hot_tier_options *options, const char *location, uint64_t version) {
    floe_hot_storage storage;
    if (floe_hot_storage_init(&storage, options, NULL) || !storage.backend) return;
    char *name = floe_hot_note_name(location);
    write_note(&storage, name, version);
    free(name);
    floe_hot_storage_release(&storage);
}

bool floe_hot_tier_recall(const floe_hot_tier_options *options, const char *location, uint64_t *version) {
    floe_hot_storage storage;
    if (floe_hot_storage_init(&storage, options, NULL) || !storage.backend) return false;
    char *name = floe_hot_note_name(location);
    bool found = read_note(&storage, name, version);
    free(name);
    floe_hot_storage_release(&storage);
    return found;
}
