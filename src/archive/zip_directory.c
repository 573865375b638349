/* Finds a zip's directory, and cuts it into slices. The records are those of PKWARE's APPNOTE. */
#include "zip_directory.h"

#include <inttypes.h>
#include <stdlib.h>

#define ENTRY_MAGIC "PK\1\2"
enum { ENTRY_SYSTEM = 5, ENTRY_LENGTHS = 28, ENTRY_DOS_FLAGS = 38, ENTRY_MODE = 40, ENTRY_BYTES = 46 };
enum { SYSTEM_DOS = 0, SYSTEM_UNIX = 3, DOS_READ_ONLY = 1, DOS_FOLDER = 16 };
enum {
    END_DISK = 4,
    END_COUNT_HERE = 8,
    END_COUNT = 10,
    END_SIZE = 12,
    END_OFFSET = 16,
    END_COMMENT = 20,
    END_BYTES = 22
};
#define END64_MAGIC "PK\6\6"
enum {
    END64_LENGTH = 4,
    END64_REST = 12,
    END64_DISK = 16,
    END64_COUNT_HERE = 24,
    END64_COUNT = 32,
    END64_SIZE = 40,
    END64_OFFSET = 48,
    END64_BYTES = 56
};
#define LOCATOR_MAGIC "PK\6\7"
enum { LOCATOR_OFFSET = 8, LOCATOR_DISKS = 16, LOCATOR_BYTES = 20 };

enum { ENDING_BYTES = END64_BYTES + LOCATOR_BYTES + END_BYTES, TAIL_BYTES = ENDING_BYTES + UINT16_MAX };
enum { SLICE_BYTES = 1 << 20, LONGEST_ENTRY = ENTRY_BYTES + 3 * UINT16_MAX };

/* The directory has to end where the record at `at` lies, or it is that of a zip inside this one. */
static bool read_ending(floe_zip_directory *d, const floe_window *w, size_t at) {
    size_t before = END64_BYTES + LOCATOR_BYTES;
    bool wide = at >= before && floe_zip_has_magic(w->data + at - before, END64_MAGIC);
    if (wide) at -= before;
    const uint8_t *end = w->data + at;
    uint64_t size = wide ? floe_zip_number(end + END64_SIZE, 8) : floe_zip_number(end + END_SIZE, 4);
    uint64_t start = wide ? floe_zip_number(end + END64_OFFSET, 8) : floe_zip_number(end + END_OFFSET, 4);
    uint64_t disk = wide ? floe_zip_number(end + END64_DISK, 4) : floe_zip_number(end + END_DISK, 2);
    /* Only the last part of a split zip has the record, and counts from that part's own start. */
    d->split |= disk && disk < UINT16_MAX && at + (wide ? before : 0) + END_BYTES == w->length;
    if (start > w->start + at || size != w->start + at - start) return false;
    d->listed = wide ? floe_zip_number(end + END64_COUNT, 8) : floe_zip_number(end + END_COUNT, 2);
    d->next = start;
    d->end = start + size;
    return true;
}

void floe_zip_directory_find(floe_zip_directory *d, floe_window *w) {
    uint64_t length = w->input.length;
    floe_window_seek(w, length > TAIL_BYTES ? length - TAIL_BYTES : 0);
    while (floe_window_take(w).len) continue;
    for (size_t back = END_BYTES; back <= w->length && !d->found; back++)
        d->found = floe_zip_has_magic(w->data + w->length - back, FLOE_ZIP_END_MAGIC) &&
                   read_ending(d, w, w->length - back);
}

static void put_number(uint8_t *to, uint64_t value, size_t width) {
    for (; width--; value >>= 8) *to++ = (uint8_t)value;
}

static uint8_t *put_magic(uint8_t *record, const char *magic) {
    return memcpy(record, magic, FLOE_ZIP_MAGIC_BYTES);
}

static void write_ending(floe_zip_directory *d, uint64_t members) {
    memset(d->slice + d->length, 0, ENDING_BYTES);
    uint8_t *end64 = put_magic(d->slice + d->length, END64_MAGIC),
            *locator = put_magic(end64 + END64_BYTES, LOCATOR_MAGIC);
    uint8_t *end = put_magic(locator + LOCATOR_BYTES, FLOE_ZIP_END_MAGIC);
    put_number(end64 + END64_LENGTH, END64_BYTES - END64_REST, 8);
    put_number(end64 + END64_COUNT_HERE, members, 8);
    put_number(end64 + END64_COUNT, members, 8);
    put_number(end64 + END64_SIZE, d->length, 8);
    put_number(end64 + END64_OFFSET, d->start, 8);
    put_number(locator + LOCATOR_OFFSET, d->next, 8);
    put_number(locator + LOCATOR_DISKS, 1, 4);
    memset(end + END_COUNT_HERE, 0xff, END_COMMENT - END_COUNT_HERE); /* "see the Zip64 record" */
    d->length += ENDING_BYTES;
}

/* Some writers on DOS give a mode too, which counts if it agrees with their flags. */
static uint32_t mode_of(const uint8_t *entry) {
    uint32_t mode = (uint32_t)floe_zip_number(entry + ENTRY_MODE, 2) & (S_IFMT | 0777);
    uint8_t system = entry[ENTRY_SYSTEM], flags = entry[ENTRY_DOS_FLAGS];
    uint32_t usual = flags & DOS_READ_ONLY ? 0444 : 0644;
    if (system == SYSTEM_UNIX && mode) return mode & S_IFMT ? mode : mode | S_IFREG;
    if (flags & DOS_FOLDER) return S_IFDIR | 0755;
    return S_IFREG | (system == SYSTEM_DOS && (mode & 0700) == (usual & 0700) ? mode & 0777 : usual);
}

static void settle_mode(uint8_t *entry) {
    bool literal = entry[ENTRY_SYSTEM] == SYSTEM_UNIX &&
                   memchr(entry + ENTRY_BYTES, '\\', (size_t)floe_zip_number(entry + ENTRY_LENGTHS, 2));
    put_number(entry + ENTRY_MODE, mode_of(entry) | (literal ? FLOE_ZIP_LITERAL_NAME : 0), 2);
    entry[ENTRY_SYSTEM] = SYSTEM_UNIX;
}

/* Appends the directory's next bytes to the slice. */
static bool take(floe_zip_directory *d, floe_window *w, size_t length) {
    if (length > d->end - d->next) return false;
    for (size_t part; length; length -= part, d->length += part, d->next += part) {
        floe_window_seek(w, d->next);
        floe_view bytes = floe_window_peek(w);
        if (!(part = bytes.len < length ? bytes.len : length)) return false;
        memcpy(d->slice + d->length, bytes.data, part);
    }
    return true;
}

static bool take_entry(floe_zip_directory *d, floe_window *w) {
    uint8_t *entry = d->slice + d->length;
    if (!take(d, w, ENTRY_BYTES) || !floe_zip_has_magic(entry, ENTRY_MAGIC)) return false;
    /* Its name, its extra fields and its comment. */
    for (size_t i = 0; i < 3; i++)
        if (!take(d, w, (size_t)floe_zip_number(entry + ENTRY_LENGTHS + 2 * i, 2))) return false;
    settle_mode(entry);
    return true;
}

floe_status floe_zip_directory_advance(floe_zip_directory *d, floe_window *w, floe_error *err) {
    uint64_t members = 0;
    if (!d->slice && !(d->slice = malloc(SLICE_BYTES + LONGEST_ENTRY + ENDING_BYTES)))
        return floe_no_memory(err);
    d->whole = &w->input;
    d->start = d->next;
    for (d->length = 0; d->next < d->end && d->length < SLICE_BYTES; members++) {
        uint64_t at = d->next;
        if (take_entry(d, w)) continue;
        FLOE_TRY(floe_window_status(w, err));
        return floe_error_set(err, FLOE_CORRUPT, "the archive's directory is damaged at byte %" PRIu64, at);
    }
    write_ending(d, members);
    return FLOE_OK;
}

static floe_status read_slice(void *self, uint64_t offset, void *data, size_t length, size_t *got,
                              floe_error *err) {
    const floe_zip_directory *d = self;
    *got = 0;
    if (offset < d->start) {
        size_t part = d->start - offset < length ? (size_t)(d->start - offset) : length;
        floe_status s = d->whole->read(d->whole->self, offset, data, part, got, err);
        if (s || *got < part || part == length) return s;
    }
    uint64_t at = offset + *got - d->start;
    if (at >= d->length) return FLOE_OK;
    size_t part = d->length - at < length - *got ? d->length - (size_t)at : length - *got;
    memcpy((uint8_t *)data + *got, d->slice + at, part);
    *got += part;
    return FLOE_OK;
}

floe_archive_input floe_zip_directory_slice(floe_zip_directory *d) {
    return (floe_archive_input){.length = d->start + d->length, .read = read_slice, .self = d};
}
