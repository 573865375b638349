/* Reads and checks the pages of a local file, and keeps those that are used often.
 *
 * A walk through a file's records reads each page a few times, and so takes no memory. Kept pages lie at
 * their own offsets in memory of the file's length, which the kernel provides only where it is written. */
#include "io/paged_file.h"

#include "os/mapping.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/hash.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    PAGE = FLOE_PAGE_BYTES,
    MOST_KEPT_PAGES = (128 << 20) / PAGE, /* of all files together */
    PAGES_A_READ = 4
};

/* Up to WANTED, a state is the number of reads that have started in the page. */
typedef enum { WANTED = FLOE_READS_TO_KEEP, FILLING, KEPT } page_state;

struct floe_paged_file {
    int fd;
    const char *name;
    uint64_t length;
    const uint8_t *checksums;
    uint8_t *kept;
    atomic_uchar states[];
};

static atomic_size_t kept_pages;

static size_t pages_in(uint64_t length) { return (size_t)((length + PAGE - 1) / PAGE); }

floe_paged_file *floe_paged_file_new(int fd, const char *name, uint64_t length, const uint8_t *checksums) {
    floe_paged_file *file = calloc(1, sizeof *file + pages_in(length));
    if (!file) return NULL;
    *file = (floe_paged_file){fd, name, length, checksums, floe_pages_sparse((size_t)length)};
    if (file->kept) return file;
    free(file);
    return NULL;
}

void floe_paged_file_free(floe_paged_file *file) {
    if (!file) return;
    size_t count = 0;
    for (size_t page = 0; page < pages_in(file->length); page++) count += file->states[page] == KEPT;
    kept_pages -= count;
    floe_pages_free(file->kept, (size_t)file->length);
    free(file);
}

floe_status floe_pages_check(const char *name, const uint8_t *checksums, uint64_t offset, floe_view bytes,
                             floe_error *err) {
    for (size_t at = 0; at < bytes.len; at += PAGE)
        if (floe_hash((floe_view){bytes.data + at, (size_t)floe_min(bytes.len - at, PAGE)}) !=
            floe_load_le(checksums + (offset + at) / PAGE * 8, 8))
            return floe_damaged(err, name, offset + at, "a page does not match its checksum");
    return FLOE_OK;
}

/* `offset` is where a page starts. */
static floe_status read_pages(const floe_paged_file *file, uint64_t offset, size_t count, uint8_t *data,
                              floe_error *err) {
    size_t length = (size_t)floe_min(count * PAGE, file->length - offset);
    FLOE_TRY(floe_read_exactly(file->fd, file->name, offset, length, data, err));
    return floe_pages_check(file->name, file->checksums, offset, (floe_view){data, length}, err);
}

static page_state state_of(floe_paged_file *file, uint64_t page) {
    return atomic_load_explicit(&file->states[page], memory_order_acquire);
}

/* A thread that finds another one filling the page does not wait for it. */
static bool keep(floe_paged_file *file, uint64_t page) {
    unsigned char before = state_of(file, page);
    if (before >= FILLING || kept_pages >= MOST_KEPT_PAGES ||
        !atomic_compare_exchange_strong(&file->states[page], &before, FILLING))
        return before == KEPT;
    bool intact = !read_pages(file, page * PAGE, 1, file->kept + page * PAGE, NULL);
    kept_pages += intact;
    file->states[page] = intact ? KEPT : 0;
    return intact;
}

const uint8_t *floe_paged_file_lend(floe_paged_file *file, uint64_t offset, size_t length) {
    uint64_t first = offset / PAGE;
    for (uint64_t page = first; page * PAGE < offset + length; page++)
        if (state_of(file, page) != KEPT && (state_of(file, first) < WANTED || !keep(file, page)))
            return NULL;
    return file->kept + offset;
}

floe_status floe_paged_file_read(floe_paged_file *file, uint64_t offset, size_t length, uint8_t *data,
                                 floe_error *err) {
    unsigned char reads = length ? state_of(file, offset / PAGE) : WANTED;
    if (reads < WANTED) atomic_compare_exchange_strong(&file->states[offset / PAGE], &reads, reads + 1);
    while (length) {
        uint8_t pages[PAGES_A_READ * PAGE];
        size_t skipped = offset % PAGE, part = (size_t)floe_min(length, sizeof pages - skipped);
        FLOE_TRY(read_pages(file, offset - skipped, pages_in(skipped + part), pages, err));
        memcpy(data, pages + skipped, part);
        offset += part, data += part, length -= part;
    }
    return FLOE_OK;
}
