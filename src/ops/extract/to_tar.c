/* floe_extraction_write_tar: reads batches of files ahead, and writes them in the order of their paths. */
#include "content/content.h"
#include "format/tar/tar.h"
#include "index/value.h"
#include "ops/extract/selection.h"
#include "pack/path.h"
#include "table/rows.h"
#include "util/source.h"

#include <sys/stat.h>

enum { BATCH_BYTES = 8 << 20, BATCH_FILES = 4096, LOCAL_BATCHES = 3, REMOTE_BATCHES = 8 };

/* A part of the stream, with gaps for the content. */
typedef struct {
    floe_buf stream, paths;
    floe_entry entries[BATCH_FILES];
    size_t gaps[BATCH_FILES];
    void *data[BATCH_FILES];
    size_t count;
} batch;

typedef struct {
    floe_store *store;
    floe_sink sink;
    floe_sorter *by_path;
    floe_pipeline *batches;
    floe_progress progress;
    uint64_t length;
    bool in_member;
    floe_buf framing;
} writer;

static floe_status emit(writer *w, floe_view bytes, floe_error *err) {
    w->length += bytes.len;
    return floe_sink_write(w->sink, bytes, err);
}

/* Writes the headers or padding that `framing` holds, and empties it. */
static floe_status emit_framing(writer *w, floe_error *err) {
    floe_status s = floe_buf_status(&w->framing, err);
    if (!s) s = emit(w, floe_buf_view(&w->framing), err);
    floe_buf_clear(&w->framing);
    return s;
}

static floe_tar_member member_of(const floe_entry *entry) {
    return (floe_tar_member){floe_view_of(entry->path), floe_view_of(""), entry->size, entry->modified_us,
                             entry->mode};
}

/* ---- Small files ---- */

static floe_status read_batch(void *context, void *slot, floe_error *err) {
    const writer *w = context;
    batch *b = slot;
    const char *path = (const char *)b->paths.data;
    for (size_t i = 0; i < b->count; i++, path += strlen(path) + 1) {
        b->entries[i].path = path;
        b->data[i] = b->stream.data + b->gaps[i];
    }
    /* Open packs spare the gaps between files that were not added in the order of their paths. */
    floe_content *content = floe_store_content(w->store);
    if (!floe_store_is_remote(w->store))
        return floe_content_fill(content, b->entries, b->count, b->data, 0, err);
    return floe_content_read(content, b->entries, b->count, b->data, NULL, NULL, err);
}

/* A link's content goes into its header, so its batch has only the target there. */
static floe_status emit_link(writer *w, const floe_entry *entry, floe_view target, floe_error *err) {
    FLOE_TRY(floe_link_check(entry->path, target, err));
    floe_tar_member member = member_of(entry);
    member.target = target;
    member.size = 0;
    floe_tar_header(&w->framing, &member);
    return emit_framing(w, err);
}

static floe_status emit_batch(void *context, void *slot, floe_status read, floe_error *err) {
    writer *w = context;
    batch *b = slot;
    size_t start = 0;
    FLOE_TRY(read);
    for (size_t i = 0; i < b->count; i++) {
        const floe_entry *entry = &b->entries[i];
        w->progress.bytes += entry->size;
        if (!S_ISLNK(entry->mode)) continue;
        FLOE_TRY(emit(w, floe_view_at(b->stream.data + start, b->gaps[i] - start), err));
        FLOE_TRY(emit_link(w, entry, floe_view_at(b->data[i], (size_t)entry->size), err));
        start = b->gaps[i] + (size_t)entry->size;
    }
    FLOE_TRY(emit(w, floe_view_from(floe_buf_view(&b->stream), start), err));
    w->progress.files += b->count;
    b->count = b->stream.len = b->paths.len = 0;
    return floe_store_report(w->store, &w->progress, err);
}

static void release_batch(void *context, void *slot) {
    batch *b = slot;
    (void)context;
    floe_buf_release(&b->stream);
    floe_buf_release(&b->paths);
}

static floe_status start_batch(writer *w, floe_error *err) {
    const batch *b = floe_pipeline_slot(w->batches);
    return b->count ? floe_pipeline_submit(w->batches, 0, err) : FLOE_OK;
}

static floe_status drain(writer *w, floe_error *err) {
    FLOE_TRY(start_batch(w, err));
    return floe_pipeline_drain(w->batches, err);
}

static floe_status add_to_batch(writer *w, const floe_entry *entry, floe_error *err) {
    batch *b = floe_pipeline_slot(w->batches);
    if (b->count == BATCH_FILES || b->stream.len + entry->size > BATCH_BYTES) {
        FLOE_TRY(start_batch(w, err));
        b = floe_pipeline_slot(w->batches);
    }
    floe_tar_member member = member_of(entry);
    floe_buf_append(&b->paths, entry->path, member.path.len + 1);
    if (!S_ISLNK(entry->mode)) floe_tar_header(&b->stream, &member);
    b->gaps[b->count] = b->stream.len;
    b->entries[b->count++] = *entry;
    floe_buf_extend(&b->stream, (size_t)entry->size);
    if (!S_ISLNK(entry->mode)) floe_tar_padding(&b->stream, entry->size);
    return b->paths.failed ? floe_no_memory(err) : floe_buf_status(&b->stream, err);
}

/* ---- Big files ---- */

static floe_status on_piece(void *self, floe_view piece, floe_error *err) {
    writer *w = self;
    w->progress.bytes += piece.len;
    FLOE_TRY(emit(w, piece, err));
    return floe_store_report(w->store, &w->progress, err);
}

static floe_status stream_file(writer *w, const floe_entry *entry, floe_error *err) {
    floe_tar_member member = member_of(entry);
    FLOE_TRY(drain(w, err));
    if (S_ISLNK(entry->mode)) FLOE_TRY(floe_link_check(entry->path, floe_view_of(""), err));
    floe_tar_header(&w->framing, &member);
    FLOE_TRY(emit_framing(w, err));
    w->in_member = true;
    FLOE_TRY(
        floe_content_copy(floe_store_content(w->store), entry, entry->size, (floe_sink){on_piece, w}, err));
    w->in_member = false;
    w->progress.files++;
    floe_tar_padding(&w->framing, entry->size);
    return emit_framing(w, err);
}

/* ---- The whole ---- */

static floe_status sort_by_path(void *context, const floe_entry *entry, floe_error *err) {
    writer *w = context;
    uint8_t value[FLOE_VALUE_MAX];
    floe_view path = floe_view_of(entry->path);
    /* Anyone may have written the store, and not every tar guards against "..". */
    if (floe_path_check(path, err)) return floe_wrap(err, FLOE_CORRUPT, "the store is damaged");
    FLOE_TRY(floe_sorter_add(w->by_path, path, floe_value_encode(entry, value), err));
    w->progress.total_bytes += entry->size;
    return ++w->progress.total_files % 65536 ? FLOE_OK : floe_store_report(w->store, &w->progress, err);
}

static floe_status write_all(writer *w, floe_extraction *extraction, floe_error *err) {
    size_t batches = floe_store_is_remote(w->store) ? REMOTE_BATCHES : LOCAL_BATCHES;
    floe_pipeline_options options = {batches,    sizeof(batch), .context = w,
                                     read_batch, emit_batch,    release_batch};
    FLOE_TRY(floe_store_pipeline(w->store, options, &w->batches, err));
    FLOE_TRY(floe_sorter_new(floe_store_tuning(w->store)->sort_bytes, &w->by_path, err));
    FLOE_TRY(floe_selection_visit(extraction, sort_by_path, w, err));
    FLOE_TRY(floe_sorter_rewind(w->by_path, err));
    for (;;) {
        const floe_sorted *record;
        floe_entry entry = {0};
        FLOE_TRY(floe_sorter_next(w->by_path, &record, err));
        if (!record) break;
        FLOE_TRY(floe_rows_decode(record, &entry, err));
        FLOE_TRY(entry.size > FLOE_STREAMED_ABOVE ? stream_file(w, &entry, err)
                                                  : add_to_batch(w, &entry, err));
    }
    FLOE_TRY(drain(w, err));
    FLOE_TRY(floe_selection_check_whole(extraction, err));
    floe_tar_end(&w->framing, w->length);
    return emit_framing(w, err);
}

floe_status floe_extraction_write_tar(floe_extraction *extraction, floe_sink sink, floe_progress *done,
                                      floe_error *err) {
    writer *w = &(writer){extraction->store, .sink = sink};
    floe_status s = write_all(w, extraction, err);
    floe_pipeline_free(w->batches);
    if (s && s != FLOE_INTERRUPTED && w->length && !w->in_member) {
        floe_tar_break_off(&w->framing);
        emit_framing(w, NULL);
    }
    if (done) *done = w->progress;
    floe_buf_release(&w->framing);
    floe_sorter_free(w->by_path);
    return s;
}
