/* Sorts a pull's files by content, copies those that the folder has, and extracts the rest. */
#include "ops/sync/fetch.h"

#include "ops/extract/selection.h"
#include "ops/sync/queue.h"

enum { LEAVES, COMES };
enum { NUMBER_BYTES = 8, CONTENT_BYTES = 2 * NUMBER_BYTES, SORT_SHARE = 2 };

typedef struct {
    floe_sync_run *run;
    floe_extraction *extraction;
    floe_destination incoming;
    /* The key is a checksum, a size, and LEAVES or COMES. The value is the stored entry, the path and a NUL.
     */
    floe_sorter *contents;
    floe_buf value, source;
    floe_sync_queue copies;
} fetching;

static floe_status add_content(fetching *f, const floe_sync_item *item, uint8_t kind, floe_error *err) {
    uint8_t key[CONTENT_BYTES + 1] = {[CONTENT_BYTES] = kind};
    floe_store_be(key, kind == COMES ? item->stored.checksum : item->local.checksum, NUMBER_BYTES);
    floe_store_be(key + NUMBER_BYTES, kind == COMES ? item->stored.size : item->local.size, NUMBER_BYTES);
    floe_buf_set(&f->value, floe_entry_bytes(&item->stored), NULL);
    floe_buf_append(&f->value, item->path, strlen(item->path) + 1);
    FLOE_TRY(floe_buf_status(&f->value, err));
    return floe_sorter_add(f->contents, floe_view_at(key, sizeof key), floe_buf_view(&f->value), err);
}

static floe_status note_contents(void *context, floe_sync_item *item, floe_error *err) {
    if (S_ISREG(item->local.mode) && item->local.has_checksum)
        FLOE_TRY(add_content(context, item, LEAVES, err));
    return item->stored.mode ? add_content(context, item, COMES, err) : FLOE_OK;
}

static floe_status copy_file(void *context, floe_queued *queued, floe_descent *way, floe_error *err) {
    fetching *f = context;
    floe_entry entry = queued->item.stored;
    floe_local_file source;
    const char *name;
    bool copied;
    if (floe_sync_examine(way, queued->source, &name, &source)) return FLOE_OK;
    entry.mode &= ~(uint32_t)(S_ISUID | S_ISGID);
    floe_output output = floe_output_in(&f->incoming);
    floe_status s = floe_output_copy(&output, &entry, way->fd, name, &source, floe_store_env(f->run->store),
                                     &copied, err);
    floe_output_release(&output);
    queued->marks = copied;
    return s;
}

static floe_status take_copy(void *context, floe_queued *queued, floe_error *err) {
    return queued->marks ? FLOE_OK
                         : floe_selection_add(((fetching *)context)->extraction, &queued->item.stored, err);
}

static floe_status share_out(fetching *f, floe_error *err) {
    uint8_t leaving[CONTENT_BYTES] = {0};
    FLOE_TRY(floe_sorter_rewind(f->contents, err));
    for (const floe_sorted *next;;) {
        FLOE_TRY(floe_sorter_next(f->contents, &next, err));
        if (!next) return FLOE_OK;
        const char *path = (const char *)next->value.data + FLOE_ENTRY_BYTES;
        floe_entry entry = floe_entry_from_bytes(next->value.data, path);
        if (next->key.data[CONTENT_BYTES] == LEAVES) {
            memcpy(leaving, next->key.data, sizeof leaving);
            FLOE_TRY(floe_buf_set(&f->source, floe_view_of(path), err));
        } else if (f->source.len && !memcmp(leaving, next->key.data, sizeof leaving)) {
            floe_queued copy = {{path, .stored = entry}, .source = floe_buf_string(&f->source)};
            FLOE_TRY(floe_sync_queue_add(&f->copies, &copy, entry.size, err));
        } else {
            FLOE_TRY(floe_selection_add(f->extraction, &entry, err));
        }
    }
}

static floe_status choose(fetching *f, floe_error *err) {
    floe_sync_run *run = f->run;
    FLOE_TRY(floe_incoming_open(&run->folder, err));
    FLOE_TRY(floe_destination_open(&f->incoming, run->folder.incoming_name, err));
    FLOE_TRY(floe_extraction_new(run->store, &f->extraction, err));
    f->extraction->place = f->incoming.place = floe_incoming_place;
    FLOE_TRY(floe_sorter_new(floe_store_tuning(run->store)->sort_bytes / SORT_SHARE, &f->contents, err));
    FLOE_TRY(floe_plan_visit(run, note_contents, f, err));
    return floe_sync_queue_end(&f->copies, share_out(f, err), err);
}

floe_status floe_sync_fetch(floe_sync_run *run, floe_error *err) {
    fetching f = {run, .incoming.fd = -1, .copies = {run, &f, NULL, copy_file, take_copy, NULL}};
    floe_status s = choose(&f, err);
    floe_sorter_free(f.contents);
    if (!s) s = floe_extraction_run(f.extraction, run->folder.incoming_name, NULL, err);
    floe_extraction_free(f.extraction);
    floe_destination_close(&f.incoming);
    floe_buf_release(&f.value);
    floe_buf_release(&f.source);
    return s;
}
