/* Empties old metadata files, newest and so largest first, and as a last resort removes the hint. */
#include "ops/gc/room.h"

#include "iceberg/stubs.h"
#include "iceberg/versions.h"
#include "table/properties.h"
#include "table/trace.h"

#include <errno.h>
#include <stdlib.h>

enum { FIRST_BATCH = 16, GROWTH = 8 };

typedef struct floe_emptied_version {
    uint64_t number;
    char commit_id[FLOE_COMMIT_ID_SIZE];
} emptied_version;

/* An error keeps its errno only as text. */
bool floe_disk_is_full(const floe_error *failure) {
    return failure->status == FLOE_IO &&
           (strstr(failure->message, strerror(ENOSPC)) || strstr(failure->message, strerror(EDQUOT)));
}

/* Whether a later step of gc, or a later run, has yet to read the file. */
static bool is_needed(const floe_inventory *inventory, const floe_metadata *head, uint64_t number) {
    const char *pending = floe_metadata_property(head, FLOE_GC_PENDING);
    for (uint64_t listed; floe_pending_next(&pending, &listed);)
        if (listed == number) return true;
    return inventory->releases.first_witness && number >= inventory->releases.first_witness;
}

static floe_status empty(floe_room *room, floe_backend *backend, uint64_t number) {
    char name[FLOE_VERSION_NAME_SIZE];
    if (!floe_array_reserve(room->emptied, room->cap, room->count + 1)) return FLOE_NO_MEMORY;
    emptied_version *version = &room->emptied[room->count];
    version->number = number;
    FLOE_TRY(floe_version_commit_id(backend, number, version->commit_id, NULL));
    FLOE_TRY(floe_backend_put(backend, floe_version_name(number, name), 0, floe_view_of(""), NULL));
    room->count++;
    return FLOE_OK;
}

bool floe_room_make(floe_room *room, floe_backend *backend, const floe_inventory *inventory,
                    const floe_metadata *head, bool stubs_only) {
    size_t before = room->count, goal = before ? before * GROWTH : FIRST_BATCH;
    /* The two newest files stay whole. */
    uint64_t number = floe_min(head->number - floe_min(head->number, 2), inventory->last_version);
    for (; number && room->count < goal; number--) {
        const floe_full_version *whole = floe_inventory_version(inventory, number);
        if (whole && (stubs_only || is_needed(inventory, head, number))) continue;
        floe_status s = empty(room, backend, number);
        if (!s && whole) room->bytes_freed += whole->size - FLOE_STUB_MAX;
        if (s && s != FLOE_CORRUPT) break; /* FLOE_CORRUPT: it is empty already */
    }
    if (room->count > before) return true;
    if (room->hint_removed) return false;
    room->hint_removed = true;
    return !floe_backend_remove(backend, &(const char *){FLOE_HINT_NAME}, 1, NULL);
}

void floe_room_release(floe_room *room, floe_backend *backend) {
    for (size_t i = 0; i < room->count; i++)
        if (floe_version_write_stub(backend, room->emptied[i].number, room->emptied[i].commit_id, NULL))
            break;
    free(room->emptied);
}
