/* Keeps the list of an object's pieces, and reads from them. */
#include "io/cache/copy.h"

#include "io/cache/evict.h"

#include <stdlib.h>

/* The record is the object's size, then the start and end of each piece. An end of 0 marks a suffix. Every
 * read loads it, so an object that was read in too many scraps starts afresh. */
enum { MOST_PIECES = 4096 };
_Static_assert(1 + 2 * MOST_PIECES <= FLOE_HOT_RECORD_NUMBERS, "a full list is a record");

static bool decode(floe_hot_copy *copy, const uint64_t *numbers, size_t count) {
    if (count % 2 == 0 || !floe_array_reserve(copy->pieces, copy->cap, count / 2 + 1)) return false;
    copy->object_size = numbers[0];
    uint64_t limit = copy->object_size ? copy->object_size : FLOE_UNKNOWN_LENGTH;
    for (size_t i = 1; i < count; i += 2) {
        bool suffix = !numbers[i + 1];
        floe_piece piece = {numbers[i], suffix ? copy->object_size : numbers[i + 1], suffix};
        if (piece.start >= piece.end || piece.end > limit) return false;
        copy->pieces[copy->count++] = piece;
    }
    return limit <= FLOE_UNKNOWN_LENGTH;
}

floe_hot_copy floe_hot_copy_load(floe_hot_storage *storage, const char *stem) {
    floe_hot_copy copy = {.storage = storage, .stem = stem};
    size_t count;
    char *name = floe_hot_list_name(stem);
    uint64_t *numbers = floe_hot_record_read(storage, name, &count);
    if (numbers && !decode(&copy, numbers, count)) floe_hot_copy_release(&copy);
    free(numbers);
    free(name);
    return copy;
}

void floe_hot_copy_release(floe_hot_copy *copy) {
    free(copy->pieces);
    *copy = (floe_hot_copy){.storage = copy->storage, .stem = copy->stem};
}

static bool save(const floe_hot_copy *copy) {
    char *name = floe_hot_list_name(copy->stem);
    uint64_t *numbers = copy->count ? calloc(1 + 2 * copy->count, sizeof *numbers) : NULL;
    bool saved = false;
    if (numbers) {
        numbers[0] = copy->object_size;
        for (size_t i = 0; i < copy->count; i++) {
            numbers[1 + 2 * i] = copy->pieces[i].start;
            numbers[2 + 2 * i] = copy->pieces[i].suffix ? 0 : copy->pieces[i].end;
        }
        saved = floe_hot_record_write(copy->storage, name, numbers, 1 + 2 * copy->count);
    } else {
        floe_hot_file_remove(copy->storage, name);
    }
    free(numbers);
    free(name);
    return saved;
}

uint64_t floe_hot_copy_suffix_length(const floe_hot_copy *copy) {
    for (size_t i = 0; i < copy->count; i++)
        if (copy->pieces[i].end == copy->object_size) return copy->object_size - copy->pieces[i].start;
    return 0;
}

static bool same_file(floe_piece a, floe_piece b) {
    return a.start == b.start && a.suffix == b.suffix && (a.suffix || a.end == b.end);
}

static void remove_file(const floe_hot_copy *copy, floe_piece piece) {
    char *name = floe_hot_piece_name(copy->stem, piece);
    floe_hot_file_remove(copy->storage, name);
    free(name);
}

/* Takes the pieces between two offsets off the list, and removes their files, but for that of `spared`. */
static void clear(floe_hot_copy *copy, uint64_t start, uint64_t end, const floe_piece *spared) {
    size_t kept = 0;
    for (size_t i = 0; i < copy->count; i++) {
        floe_piece piece = copy->pieces[i];
        if (piece.start < start || piece.end > end)
            copy->pieces[kept++] = piece;
        else if (!spared || !same_file(piece, *spared))
            remove_file(copy, piece);
    }
    copy->count = kept;
}

static void drop_between(floe_hot_storage *storage, const char *stem, uint64_t start, uint64_t end) {
    atomic_uint *lock = floe_hot_record_lock(storage, stem);
    floe_hot_copy copy = floe_hot_copy_load(storage, stem);
    size_t count = copy.count;
    clear(&copy, start, end, NULL);
    if (copy.count < count) save(&copy);
    floe_hot_record_unlock(lock);
    floe_hot_copy_release(&copy);
}

void floe_hot_copy_drop(floe_hot_storage *storage, const char *stem) {
    drop_between(storage, stem, 0, UINT64_MAX);
}

static bool read_piece(floe_hot_copy *copy, floe_piece *piece, floe_range range) {
    if (floe_piece_read(copy->storage, copy->stem, *piece, range)) return true;
    drop_between(copy->storage, copy->stem, piece->start, piece->end);
    piece->end = piece->start; /* so that it is not tried from the other end */
    return false;
}

floe_range floe_hot_copy_read(floe_hot_copy *copy, floe_range range) {
    for (size_t i = 0; i < copy->count && range.length; i++) {
        floe_piece *piece = &copy->pieces[i];
        if (range.offset < piece->start || range.offset >= piece->end) continue;
        size_t n = (size_t)floe_min(range.length, piece->end - range.offset);
        if (read_piece(copy, piece, (floe_range){range.offset, n, range.data}))
            range = (floe_range){range.offset + n, range.length - n, (uint8_t *)range.data + n};
    }
    for (size_t i = copy->count; i && range.length; i--) {
        floe_piece *piece = &copy->pieces[i - 1];
        uint64_t end = range.offset + range.length;
        if (end <= piece->start || end > piece->end) continue;
        size_t n = (size_t)floe_min(range.length, end - piece->start), rest = range.length - n;
        if (read_piece(copy, piece, (floe_range){end - n, n, (uint8_t *)range.data + rest}))
            range.length = rest;
    }
    return range;
}

/* Whether the list can be about an object that has `piece`, and not about another that had its name. */
static bool agrees(const floe_hot_copy *copy, floe_piece piece) {
    if (copy->object_size)
        return piece.suffix ? piece.end == copy->object_size : piece.end <= copy->object_size;
    for (size_t i = 0; piece.suffix && i < copy->count; i++)
        if (copy->pieces[i].end > piece.end) return false;
    return true;
}

static bool insert(floe_hot_copy *copy, floe_piece piece) {
    if (copy->count >= MOST_PIECES || !agrees(copy, piece)) {
        clear(copy, 0, UINT64_MAX, &piece);
        copy->object_size = 0;
    }
    clear(copy, piece.start, piece.end, &piece);
    if (!floe_array_reserve(copy->pieces, copy->cap, copy->count + 1)) return false;
    size_t at = copy->count++;
    for (; at && copy->pieces[at - 1].start > piece.start; at--) copy->pieces[at] = copy->pieces[at - 1];
    copy->pieces[at] = piece;
    if (piece.suffix) copy->object_size = piece.end;
    return true;
}

/* The piece comes first. If the record never follows, nobody reads the piece, and it is soon evicted. */
void floe_hot_copy_add(const char *stem, floe_piece_writer *writer) {
    if (!floe_piece_writer_finish(writer)) return;
    floe_hot_storage *storage = writer->storage;
    atomic_uint *lock = floe_hot_record_lock(storage, stem);
    floe_hot_copy copy = floe_hot_copy_load(storage, stem);
    bool listed = insert(&copy, writer->piece) && save(&copy);
    if (!listed) remove_file(&copy, writer->piece);
    floe_hot_record_unlock(lock);
    if (listed)
        floe_hot_add_usage(storage, floe_hot_file_cost(floe_piece_stored_length(writer->piece)) +
                                        floe_hot_file_cost(floe_hot_record_length(1 + 2 * copy.count)));
    floe_hot_copy_release(&copy);
}
