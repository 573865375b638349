/* Decides how each item of a pack is stored, and compresses pages on other threads.
 *
 * Parquet sets the codec for a whole column chunk. So items are taken in stripes of about 8 MiB, and each
 * stripe becomes a row group of raw pages and one of compressed pages. A trial sends each item to the one or
 * the other.
 *
 * Pages to be compressed go through a pipeline. One that does not shrink enough comes back to be written raw.
 * The end of a stripe travels through the pipeline too, as a mark on its last page, so the threads stay busy
 * across stripes. Only a raw page has to wait until the stripes before its own have ended. Nothing depends on
 * timing, so the same calls give the same bytes. */
#include "pack/writer.h"

#include "io/backend.h"
#include "pack/group_writer.h"
#include "pack/trial.h"
#include "util/pipeline.h"

#include <assert.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    DEFAULT_TARGET_BYTES = 128 << 20,
    DEFAULT_PAGE_BYTES = 1 << 20,
    DEFAULT_MAX_ITEMS = 1 << 18,
    DEFAULT_SHORT_GROUPS = 4096,
    ITEM_OVERHEAD = 24, /* beside its bytes and their block checksums: more than is usual */

    SHARED_PAGE_BYTES = 80 << 10, /* a compressed page ends with the item that passes this */
    MUST_HALVE_ABOVE = 1 << 20,   /* since a range read costs the whole page */
    LEAST_SAVING = 256,           /* less does not pay for another row group */
    TRIAL_BYTES = 1 << 20,        /* of a file that comes in pieces */
    PIECES_IN_STRIPE = 8,         /* if they are compressed */

    /* Small pages need the more thorough search to come near what a Parquet file of long ones reaches. */
    PAGE_LEVEL = 5,
    PIECE_LEVEL = 3,
    STORING_LEVEL = -1000, /* for a piece that looks incompressible, but cannot be raw */

    SLOTS = 8,
    PIPELINE_BYTES = 24 << 20,
    KEPT_BUFFER_BYTES = 2 << 20
};

/* A page in the pipeline. It may be empty, and only carry the mark. */
typedef struct {
    floe_page_values values;
    floe_buf storage;
    floe_view page;    /* compressed, in `storage`. Empty if that did not pay */
    uint64_t checksum; /* of a piece */
    bool ends_stripe;
    uint64_t placed; /* how many items are placed by then */
} job;

typedef enum { CLOSED, UNDECIDED, RAW_SHARED, RAW_ALONE, COMPRESSED, RAW_PIECES, COMPRESSED_PIECES } route;

struct floe_pack_writer {
    floe_pack_options options;
    floe_group_writer groups;
    floe_page_values raw; /* the open raw page */
    uint64_t placed, plain_bytes;
    uint64_t stripe_bytes, stripes; /* of the open stripe; and how many have ended */
    bool finished;

    floe_pipeline *pipeline; /* its free slot is the open compressed page */
    size_t marks;            /* ends of stripes that are still in it */
    struct {
        atomic_flag busy;
        ZSTD_CCtx *zstd;
    } compressors[SLOTS];

    struct {
        route route;
        uint64_t size;             /* or FLOE_UNKNOWN_LENGTH */
        uint64_t received, stored; /* from the caller; and of those, passed on */
        uint64_t trial_bytes;
        floe_buf start; /* what has come while the route is undecided */
        floe_hasher *whole;
    } file;
};

/* ---- Options ---- */

static floe_pack_options settle(const floe_pack_options *options) {
    floe_pack_options o = options ? *options : (floe_pack_options){0};
    o.target_bytes = floe_min(o.target_bytes ? o.target_bytes : DEFAULT_TARGET_BYTES, FLOE_FILE_MAX);
    o.max_rows = floe_min(o.max_rows ? o.max_rows : DEFAULT_MAX_ITEMS, FLOE_PACK_MAX_ITEMS);
    o.page_bytes = floe_min(o.page_bytes ? o.page_bytes : DEFAULT_PAGE_BYTES, FLOE_MOST_PIECE);
    o.stripe_bytes = o.stripe_bytes ? o.stripe_bytes : FLOE_MOST_PIECE;
    o.divide_above = floe_min(o.divide_above ? o.divide_above : UINT64_MAX, FLOE_LARGE_FILE_ABOVE);
    o.short_groups = floe_min(o.short_groups ? o.short_groups : DEFAULT_SHORT_GROUPS, UINT32_MAX);
    assert(o.stripe_bytes >= FLOE_LEAST_PIECE && o.stripe_bytes <= FLOE_MOST_PIECE &&
           !(o.stripe_bytes & (o.stripe_bytes - 1)));
    return o;
}

static bool is_small(const floe_pack_options *o, uint64_t weight, uint64_t items) {
    return weight < o->target_bytes / 2 && items <= o->max_rows / 2 &&
           (items != 1 || weight <= o->divide_above);
}

bool floe_pack_divides(const floe_pack_options *options, uint64_t size) {
    return size > settle(options).divide_above;
}

bool floe_pack_is_small(const floe_pack_options *options, uint64_t weight, uint64_t items) {
    floe_pack_options o = settle(options);
    return is_small(&o, weight, items);
}

bool floe_pack_writer_has_room(const floe_pack_writer *writer, uint64_t size) {
    const floe_pack_options *o = &writer->options;
    uint64_t items = writer->groups.layout.item_count, used = writer->plain_bytes;
    if (!items) return true;
    if (size > o->divide_above || writer->groups.layout.piece_bytes || items >= o->max_rows) return false;
    /* The rest counts, or a full pack would be a little longer than a whole number of S3's parts. But that
     * guess must not end a pack that is still small, which every compaction would then rewrite. */
    if (used >= o->target_bytes / 2)
        used += floe_min(items * ITEM_OVERHEAD + o->target_bytes / 512, o->target_bytes / 8);
    return floe_fits(used, size, o->target_bytes);
}

/* ---- The pipeline ---- */

static floe_status compress_with(ZSTD_CCtx *zstd, bool is_piece, job *j, floe_error *err) {
    floe_view plain = floe_page_values_view(&j->values);
    floe_view first = floe_view_from(plain, FLOE_PARQUET_LENGTH_BYTES);
    size_t most =
        first.len > MUST_HALVE_ABOVE ? plain.len / 2 : plain.len - floe_max(plain.len / 8, LEAST_SAVING);
    int level = PAGE_LEVEL;
    if (is_piece) {
        j->checksum = floe_hash(first);
        most = SIZE_MAX;
        level = floe_trial_may_shrink(first) ? PIECE_LEVEL : STORING_LEVEL;
    }
    return floe_pack_page_compress(zstd, level, plain, floe_page_values_rows(&j->values), most, &j->storage,
                                   &j->page, err);
}

static floe_status compress(void *context, void *slot, floe_error *err) {
    floe_pack_writer *w = context;
    job *j = slot;
    bool is_piece = w->groups.layout.piece_bytes;
    j->page = floe_view_of("");
    if (floe_page_values_view(&j->values).len <= (is_piece ? 0 : LEAST_SAVING)) return FLOE_OK;
    /* The first free one, so that no more are made than run at once. */
    size_t i = 0;
    while (atomic_flag_test_and_set(&w->compressors[i].busy)) i = (i + 1) % SLOTS;
    if (!w->compressors[i].zstd) w->compressors[i].zstd = ZSTD_createCCtx();
    floe_status s = w->compressors[i].zstd ? compress_with(w->compressors[i].zstd, is_piece, j, err)
                                           : floe_no_memory(err);
    atomic_flag_clear(&w->compressors[i].busy);
    return s;
}

static void empty_buffer(floe_buf *buf) {
    if (buf->cap > KEPT_BUFFER_BYTES) floe_buf_release(buf);
    buf->len = 0;
}

static floe_status hold_page(floe_pack_writer *w, job *j, floe_error *err) {
    floe_pack_layout *l = &w->groups.layout;
    size_t plain = floe_page_values_view(&j->values).len;
    if (l->piece_bytes) {
        if (!floe_array_reserve(l->chunks, l->chunk_cap, l->chunk_count + 1)) return floe_no_memory(err);
        l->chunks[l->chunk_count++] = j->checksum;
    }
    empty_buffer(&j->values.bytes); /* before the page is copied */
    return floe_group_writer_hold(&w->groups, j->page, plain, floe_buf_view(&j->values.numbers), err);
}

static floe_status take_page(void *context, void *slot, floe_status worked, floe_error *err) {
    floe_pack_writer *w = context;
    job *j = slot;
    FLOE_TRY(worked);
    FLOE_TRY(j->page.len ? hold_page(w, j, err) : floe_group_writer_raw(&w->groups, &j->values, err));
    empty_buffer(&j->values.bytes);
    empty_buffer(&j->values.numbers);
    empty_buffer(&j->storage);
    if (!j->ends_stripe) return FLOE_OK;
    j->ends_stripe = false;
    w->marks--;
    w->placed = j->placed;
    return floe_group_writer_end_stripe(&w->groups, err);
}

static void release_job(void *context, void *slot) {
    job *j = slot;
    (void)context;
    floe_page_values_release(&j->values);
    floe_buf_release(&j->storage);
}

static job *open_job(floe_pack_writer *w) { return floe_pipeline_slot(w->pipeline); }

/* `awaited` says that the caller is about to wait for it. A small commit then starts no thread. */
static floe_status submit(floe_pack_writer *w, bool awaited, floe_error *err) {
    job *j = open_job(w);
    size_t length = j->values.bytes.len;
    if ((awaited || !length) && !floe_pipeline_pending(w->pipeline))
        return take_page(w, j, compress(w, j, err), err);
    FLOE_TRY(floe_pipeline_submit(w->pipeline, length, err));
    /* The next long item must not be gathered beside this one. */
    return length > PIPELINE_BYTES ? floe_pipeline_drain(w->pipeline, err) : FLOE_OK;
}

floe_status floe_pack_writer_new(floe_upload *upload, uint64_t id, const floe_pack_options *options,
                                 floe_pack_writer **out, floe_error *err) {
    floe_pack_writer *w = calloc(1, sizeof *w);
    floe_pool *pool;
    *out = NULL;
    if (!w) return floe_no_memory(err);
    w->options = settle(options);
    floe_pipeline_options pipeline = {SLOTS,    sizeof(job), PIPELINE_BYTES, w,
                                      compress, take_page,   release_job,    .owns_pool = true};
    floe_status s = floe_group_writer_init(&w->groups, upload, id, err);
    if (!s && !(w->file.whole = floe_hasher_new())) s = floe_no_memory(err);
    if (!s) s = floe_pool_new((unsigned)floe_min(w->options.threads, SLOTS - 1), w->options.env, &pool, err);
    if (!s) s = floe_pipeline_new(pool, &pipeline, &w->pipeline, err);
    if (s)
        floe_pack_writer_free(w);
    else
        *out = w;
    return s;
}

void floe_pack_writer_free(floe_pack_writer *writer) {
    if (!writer) return;
    floe_pipeline_free(writer->pipeline);
    for (size_t i = 0; i < SLOTS; i++) ZSTD_freeCCtx(writer->compressors[i].zstd);
    floe_group_writer_release(&writer->groups);
    floe_page_values_release(&writer->raw);
    floe_buf_release(&writer->file.start);
    floe_hasher_free(writer->file.whole);
    free(writer);
}

/* ---- Stripes ---- */

static floe_status end_raw_page(floe_pack_writer *w, floe_error *err) {
    while (w->marks) FLOE_TRY(floe_pipeline_take(w->pipeline, err));
    return floe_group_writer_raw(&w->groups, &w->raw, err);
}

static floe_status end_stripe(floe_pack_writer *w, bool awaited, floe_error *err) {
    if (w->raw.bytes.len) FLOE_TRY(end_raw_page(w, err));
    job *j = open_job(w);
    j->ends_stripe = true;
    j->placed = w->groups.layout.item_count;
    w->marks++;
    w->stripes++;
    w->stripe_bytes = 0;
    return submit(w, awaited, err);
}

static floe_status place_all(floe_pack_writer *w, floe_error *err) {
    if (w->placed == w->groups.layout.item_count) return FLOE_OK;
    FLOE_TRY(end_stripe(w, true, err));
    return floe_pipeline_drain(w->pipeline, err);
}

/* ---- Whole items ---- */

static floe_status start_whole(floe_pack_writer *w, bool compressed, floe_error *err) {
    uint32_t number = (uint32_t)w->groups.layout.item_count;
    size_t size = (size_t)w->file.size, value = FLOE_PARQUET_LENGTH_BYTES + size;
    if (w->stripe_bytes && w->stripe_bytes + value > w->options.stripe_bytes)
        FLOE_TRY(end_stripe(w, false, err));
    w->stripe_bytes += value;
    if (compressed) {
        size_t filled = floe_page_values_view(&open_job(w)->values).len;
        if (filled && filled + value > FLOE_PACK_MAX_SHARED_PAGE) FLOE_TRY(submit(w, false, err));
        w->file.route = COMPRESSED;
        return floe_page_values_start(&open_job(w)->values, number, size, err);
    }
    if (floe_page_values_view(&w->raw).len + value > w->options.page_bytes) FLOE_TRY(end_raw_page(w, err));
    w->file.route = value > w->options.page_bytes ? RAW_ALONE : RAW_SHARED;
    return w->file.route == RAW_ALONE ? floe_group_writer_begin_value(&w->groups, number, size, err)
                                      : floe_page_values_start(&w->raw, number, size, err);
}

/* ---- Divided items ---- */

static void start_divided(floe_pack_writer *w, bool compressed) {
    floe_pack_layout *l = &w->groups.layout;
    uint64_t stripe = w->options.stripe_bytes, size = w->file.size;
    w->file.route = compressed ? COMPRESSED_PIECES : RAW_PIECES;
    l->piece_bytes = (uint32_t)(compressed ? floe_max(stripe / PIECES_IN_STRIPE, FLOE_LEAST_PIECE) : stripe);
    l->short_groups = compressed ? 0 : (uint32_t)w->options.short_groups;
    if (size != FLOE_UNKNOWN_LENGTH) floe_upload_expect(w->groups.upload, size + size / 512);
}

/* Where the open piece is gathered. A raw one whose length is known needs no such place. */
static floe_page_values *piece_values(floe_pack_writer *w) {
    if (w->file.route == COMPRESSED_PIECES) return &open_job(w)->values;
    return w->file.size == FLOE_UNKNOWN_LENGTH ? &w->raw : NULL;
}

static floe_status start_piece(floe_pack_writer *w, floe_error *err) {
    size_t length = (size_t)floe_min(w->groups.layout.piece_bytes, w->file.size - w->file.stored);
    floe_page_values *values = piece_values(w);
    return values ? floe_page_values_start(values, 0, length, err)
                  : floe_group_writer_begin_value(&w->groups, 0, length, err);
}

static floe_status end_piece(floe_pack_writer *w, size_t length, floe_error *err) {
    const floe_pack_options *o = &w->options;
    floe_page_values *values = piece_values(w);
    if (values) /* the last piece of a file of unknown length is shorter than it was begun */
        floe_store_le(values->bytes.data + FLOE_PACK_HEADER_MAX, length, FLOE_PARQUET_LENGTH_BYTES);
    else
        floe_group_writer_end_value(&w->groups);
    w->stripe_bytes += length;
    if (w->stripe_bytes == o->stripe_bytes * (w->stripes < o->short_groups ? 1 : FLOE_LONG_GROUP_STRIPES))
        return end_stripe(w, false, err);
    return w->file.route == RAW_PIECES ? end_raw_page(w, err) : submit(w, false, err);
}

static floe_status store_pieces(floe_pack_writer *w, floe_view bytes, floe_error *err) {
    size_t piece = w->groups.layout.piece_bytes;
    while (bytes.len) {
        size_t filled = (size_t)(w->file.stored % piece);
        floe_view part = {bytes.data, (size_t)floe_min(bytes.len, piece - filled)};
        if (!filled) {
            FLOE_TRY(floe_check_interrupt(w->options.env, err));
            FLOE_TRY(start_piece(w, err));
        }
        floe_page_values *values = piece_values(w);
        if (values)
            floe_buf_view_append(&values->bytes, part);
        else
            FLOE_TRY(floe_group_writer_write_value(&w->groups, part, err));
        bytes = floe_view_from(bytes, part.len);
        w->file.stored += part.len;
        if (filled + part.len == piece) FLOE_TRY(end_piece(w, piece, err));
    }
    return FLOE_OK;
}

/* ---- Any item ---- */

static floe_status check_state(const floe_pack_writer *w, bool open, floe_error *err) {
    if (w->finished) return floe_fail(err, FLOE_INVALID, "the pack is finished");
    if ((w->file.route != CLOSED) == open) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "the pack has %s open file", open ? "no" : "an");
}

#define refuse(err, reason) floe_fail(err, FLOE_INVALID, "cannot pack a file: " reason)
#define TOO_LARGE "it may have at most 4 TiB"

static bool is_divided(const floe_pack_writer *w) { return w->file.size > w->options.divide_above; }

static floe_status open_file(floe_pack_writer *w, uint64_t size, floe_error *err) {
    floe_pack_layout *l = &w->groups.layout;
    FLOE_TRY(check_state(w, false, err));
    if (size > FLOE_FILE_MAX && size != FLOE_UNKNOWN_LENGTH) return refuse(err, TOO_LARGE);
    w->file.size = size;
    if (l->item_count && is_divided(w)) return refuse(err, "one that is divided needs a pack of its own");
    if (l->piece_bytes || l->item_count == FLOE_PACK_MAX_ITEMS) return refuse(err, "the pack is full");
    w->file.route = UNDECIDED;
    w->file.received = w->file.stored = 0;
    return floe_array_reserve(l->items, l->item_cap, l->item_count + 1) ? FLOE_OK : floe_no_memory(err);
}

static bool looks_compressible(floe_pack_writer *w, floe_view start) {
    if (w->options.no_compression) return false;
    return w->file.size > MUST_HALVE_ABOVE || is_divided(w) ? floe_trial_may_halve(w->groups.zstd, start)
                                                            : floe_trial_may_shrink(start);
}

static floe_status store(floe_pack_writer *w, floe_view bytes, floe_error *err) {
    switch (w->file.route) {
    case RAW_SHARED: floe_buf_view_append(&w->raw.bytes, bytes); return FLOE_OK;
    case RAW_ALONE: return bytes.len ? floe_group_writer_write_value(&w->groups, bytes, err) : FLOE_OK;
    case COMPRESSED: floe_buf_view_append(&open_job(w)->values.bytes, bytes); return FLOE_OK;
    default: return store_pieces(w, bytes, err);
    }
}

/* Takes a route, and sends the start of the file along it. */
static floe_status decide(floe_pack_writer *w, bool compressed, floe_view start, floe_error *err) {
    if (is_divided(w))
        start_divided(w, compressed);
    else
        FLOE_TRY(start_whole(w, compressed, err));
    return store(w, start, err);
}

static floe_status close_file(floe_pack_writer *w, uint64_t size, uint64_t checksum, floe_error *err) {
    floe_pack_layout *l = &w->groups.layout;
    if (w->file.route == RAW_ALONE) floe_group_writer_end_value(&w->groups);
    if (l->piece_bytes && size % l->piece_bytes) FLOE_TRY(end_piece(w, (size_t)(size % l->piece_bytes), err));
    if (l->piece_bytes) l->divided_size = size;
    l->items[l->item_count++] = (floe_layout_item){checksum, .size = (uint32_t)size};
    w->plain_bytes += size;
    w->file.route = CLOSED;
    bool full = floe_page_values_view(&open_job(w)->values).len >= SHARED_PAGE_BYTES;
    return full ? submit(w, false, err) : FLOE_OK;
}

floe_status floe_pack_writer_add(floe_pack_writer *writer, floe_view content, uint64_t checksum,
                                 floe_error *err) {
    FLOE_TRY(open_file(writer, content.len, err));
    FLOE_TRY(decide(writer, looks_compressible(writer, content), content, err));
    return close_file(writer, content.len, checksum, err);
}

floe_status floe_pack_writer_begin(floe_pack_writer *writer, uint64_t size, floe_error *err) {
    FLOE_TRY(open_file(writer, size, err));
    floe_hasher_reset(writer->file.whole);
    writer->file.trial_bytes = floe_min(size, TRIAL_BYTES);
    return FLOE_OK;
}

/* Gathers the start of a file until there is enough for the trial, and takes off `*piece` what it has used.
 */
static floe_status try_start(floe_pack_writer *w, floe_view *piece, floe_error *err) {
    floe_buf *held = &w->file.start;
    floe_view start = *piece;
    if (held->len || piece->len < w->file.trial_bytes) {
        size_t taken = (size_t)floe_min(piece->len, w->file.trial_bytes - held->len);
        floe_buf_append(held, piece->data, taken);
        FLOE_TRY(floe_buf_status(held, err));
        *piece = floe_view_from(*piece, taken);
        start = floe_buf_view(held);
    }
    if (start.len < w->file.trial_bytes) return FLOE_OK;
    bool compressed = looks_compressible(w, start);
    /* All of a divided file goes the way of its start, which may be just a header. */
    uint64_t longer = floe_min(w->file.size, w->options.stripe_bytes);
    if (compressed && is_divided(w) && start.len < longer) {
        w->file.trial_bytes = longer;
        return FLOE_OK;
    }
    FLOE_TRY(decide(w, compressed, floe_buf_view(held), err));
    empty_buffer(held);
    return FLOE_OK;
}

floe_status floe_pack_writer_write(floe_pack_writer *writer, floe_view piece, floe_error *err) {
    FLOE_TRY(check_state(writer, true, err));
    if (!floe_fits(writer->file.received, piece.len, writer->file.size))
        return refuse(err, "it is longer than its stated size");
    if (!floe_fits(writer->file.received, piece.len, FLOE_FILE_MAX)) return refuse(err, TOO_LARGE);
    writer->file.received += piece.len;
    floe_hasher_update(writer->file.whole, piece);
    while (writer->file.route == UNDECIDED && piece.len) FLOE_TRY(try_start(writer, &piece, err));
    return piece.len ? store(writer, piece, err) : FLOE_OK;
}

floe_status floe_pack_writer_end(floe_pack_writer *writer, floe_error *err) {
    FLOE_TRY(check_state(writer, true, err));
    uint64_t size = writer->file.received;
    if (writer->file.size != size && writer->file.size != FLOE_UNKNOWN_LENGTH)
        return refuse(err, "it is shorter than its stated size");
    if (writer->file.route == UNDECIDED) {
        floe_view all = floe_buf_view(&writer->file.start);
        writer->file.size = size;
        FLOE_TRY(decide(writer, looks_compressible(writer, all), all, err));
        empty_buffer(&writer->file.start);
    }
    return close_file(writer, size, floe_hasher_digest(writer->file.whole), err);
}

uint64_t floe_pack_writer_items(const floe_pack_writer *writer) { return writer->groups.layout.item_count; }

uint64_t floe_pack_writer_placed(const floe_pack_writer *writer) { return writer->placed; }

floe_status floe_pack_writer_flush(floe_pack_writer *writer, floe_error *err) {
    FLOE_TRY(check_state(writer, false, err));
    return place_all(writer, err);
}

floe_pack_item floe_pack_writer_item(const floe_pack_writer *writer, uint64_t number) {
    return (number < writer->placed ? floe_layout_placed_item : floe_layout_bare_item)(&writer->groups.layout,
                                                                                       number);
}

floe_status floe_pack_writer_finish(floe_pack_writer *writer, floe_new_file *out, floe_error *err) {
    FLOE_TRY(floe_pack_writer_flush(writer, err));
    if (!writer->placed) return floe_fail(err, FLOE_INVALID, "a pack needs at least one file");
    writer->finished = true;
    writer->groups.layout.weight = writer->options.weight ? writer->options.weight : writer->plain_bytes;
    return floe_group_writer_finish(&writer->groups, out, err);
}
