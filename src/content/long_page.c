/* Unpacks the page twice: to check the file, and to pass it on. */
#include "content/long_page.h"

#include "io/reread.h"
#include "os/bulk.h"
#include "pack/page.h"
#include "util/source.h"

#include <stdlib.h>

enum { ROOM_BYTES = 512 << 10 };

typedef struct {
    floe_pack_item item;
    floe_cursor page;
    floe_page_unpacker unpacker;
    uint8_t *stored, *room;
    floe_hasher *hasher;
    floe_extent wanted;
    uint64_t position;
    floe_sink sink;
} long_page;

static floe_status unpack(long_page *p, floe_sink sink, floe_error *err) {
    return floe_pack_page_stream(&p->unpacker, p->page, &p->item, p->room, ROOM_BYTES, sink, err);
}

static floe_status hash(void *self, floe_view bytes, floe_error *err) {
    (void)err;
    floe_hasher_update(self, bytes);
    return FLOE_OK;
}

/* A handle fetches a long range over several connections. */
static floe_status fetch_and_check(floe_backend *backend, long_page *p, floe_error *err) {
    floe_blob_options options = {sizeof options, p->item.offset, .length = p->page.in.len};
    floe_blob *blob;
    floe_status s = floe_backend_open_blob(backend, p->page.object, &options, &blob, err);
    if (!s) s = floe_blob_read_range(blob, 0, p->page.in.len, p->stored, err);
    floe_blob_close(blob);
    floe_hasher_reset(p->hasher);
    if (!s) s = unpack(p, (floe_sink){hash, p->hasher}, err);
    if (s || floe_hasher_digest(p->hasher) == p->item.checksum) return s;
    return floe_cursor_fail(&p->page, err, "its content does not match its checksum");
}

static floe_status pass_on(void *self, floe_view bytes, floe_error *err) {
    long_page *p = self;
    uint64_t start = p->position, from = floe_max(start, p->wanted.start);
    uint64_t to = floe_min(p->position += bytes.len, p->wanted.end);
    return from < to
               ? floe_sink_write(p->sink, (floe_view){bytes.data + (from - start), (size_t)(to - from)}, err)
               : FLOE_OK;
}

static floe_status copy(floe_backend *backend, long_page *p, const char *path, floe_error *err) {
    unsigned flags = 0; /* only counts the tries: no hot tier holds a page */
    floe_status s;
    do s = fetch_and_check(backend, p, err);
    while (floe_should_reread(s, &flags));
    if (s == FLOE_CORRUPT) return floe_wrap(err, s, "%s is damaged", floe_quote(path));
    return s ? s : unpack(p, (floe_sink){pass_on, p}, err);
}

floe_status floe_long_page_copy(floe_backend *backend, const floe_entry *entry, floe_extent wanted,
                                floe_sink sink, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    long_page p = {floe_pack_item_of(entry), .room = malloc(ROOM_BYTES), .hasher = floe_hasher_new(),
                   .wanted = wanted, .sink = sink};
    size_t length = (size_t)floe_pack_item_stored(&p.item);
    p.stored = floe_bulk_malloc(length);
    p.page =
        floe_cursor_at(floe_view_at(p.stored, length), floe_pack_item_object(&p.item, name), p.item.offset);
    floe_status s =
        p.stored && p.room && p.hasher ? copy(backend, &p, entry->path, err) : floe_no_memory(err);
    floe_page_unpacker_release(&p.unpacker);
    floe_hasher_free(p.hasher);
    free(p.room);
    free(p.stored);
    return s;
}
