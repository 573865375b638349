/* Notes: one number for each location. */
#include "io/cache/notes.h"

#include "io/cache/evict.h"
#include "io/cache/names.h"

#include <stdlib.h>

static bool read_note(floe_shelf *shelf, const char *name, uint64_t *version) {
    size_t count;
    uint64_t *numbers = floe_shelf_get(shelf, name, &count);
    bool found = numbers && count == 1;
    if (found) *version = numbers[0];
    free(numbers);
    return found;
}

static void write_note(floe_shelf *shelf, const char *name, uint64_t version) {
    uint64_t noted, length = floe_shelf_record_length(1);
    bool replaces = read_note(shelf, name, &noted);
    if ((replaces && noted == version) || !floe_shelf_takes(shelf, length)) return;
    if (floe_shelf_put(shelf, name, &version, 1) && !replaces)
        floe_hot_charge(shelf, floe_shelf_cost(length));
}

void floe_hot_tier_remember(const floe_hot_tier_options *options, const char *location, uint64_t version) {
    floe_shelf shelf;
    if (floe_shelf_init(&shelf, options, NULL) || !shelf.storage) return;
    char *name = floe_hot_note_name(location);
    write_note(&shelf, name, version);
    free(name);
    floe_shelf_release(&shelf);
}

bool floe_hot_tier_recall(const floe_hot_tier_options *options, const char *location, uint64_t *version) {
    floe_shelf shelf;
    if (floe_shelf_init(&shelf, options, NULL) || !shelf.storage) return false;
    char *name = floe_hot_note_name(location);
    bool found = read_note(&shelf, name, version);
    free(name);
    floe_shelf_release(&shelf);
    return found;
}
