/* Keeps local packs open, and reads neighbouring files from them in one system call. */
#include "content/open_packs.h"

#include "io/backend.h"
#include "os/descriptors.h"
#include "util/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    GROUP_FILES = 128,
    GROUP_BYTES = 256 << 10, /* still in the processor's cache when it is hashed */
    MOST_GAP = 2 << 10       /* copying this much costs about as much as a system call */
};

static int open_pack(floe_open_packs *packs, uint64_t pack, bool format_1) {
    char name[FLOE_PACK_NAME_SIZE];
    uint64_t key = floe_pack_key(pack, format_1);
    if (!floe_descriptor_reserve()) return -1;
    int fd;
    floe_status s =
        floe_backend_open_mappable(packs->folder, floe_pack_name(pack, format_1, name), &fd, NULL);
    int *fresh = fd < 0 ? NULL : malloc(sizeof *fresh);
    if (fresh) *fresh = fd;
    floe_lock_enter(&packs->lock);
    packs->off_disk |= !s && fd < 0;
    int *kept = floe_map_get(&packs->descriptors, key);
    if (!kept && fresh && floe_map_put(&packs->descriptors, key, fresh)) kept = fresh;
    floe_lock_leave(&packs->lock);
    if (kept && kept == fresh) return fd;
    floe_descriptor_release(fd);
    free(fresh);
    return kept ? *kept : -1;
}

int floe_open_packs_descriptor(floe_open_packs *packs, uint64_t pack, bool format_1) {
    if (!packs->folder) return -1;
    floe_lock_enter(&packs->lock);
    const int *fd = floe_map_get(&packs->descriptors, floe_pack_key(pack, format_1));
    bool elsewhere = packs->off_disk;
    floe_lock_leave(&packs->lock);
    return fd ? *fd : elsewhere ? -1 : open_pack(packs, pack, format_1);
}

void floe_open_packs_init(floe_open_packs *packs, floe_backend *folder) {
    *packs = (floe_open_packs){.folder = folder};
    floe_lock_init(&packs->lock);
}

void floe_open_packs_release(floe_open_packs *packs) {
    FLOE_EACH_VALUE (int, fd, &packs->descriptors) floe_descriptor_release(*fd);
    floe_map_release_all(&packs->descriptors);
    floe_lock_release(&packs->lock);
}

/* Closing would free a number that another thread may be about to read from. So each descriptor stays, and
 * comes to name something that cannot be read. */
void floe_open_packs_keep_only(floe_open_packs *packs, const floe_map *kept) {
    int unreadable = floe_open_place("/");
    floe_lock_enter(&packs->lock);
    for (size_t i = 0; i < packs->descriptors.cap; i++) {
        const floe_map_slot *slot = &packs->descriptors.slots[i];
        if (slot->value && !floe_map_get(kept, slot->key)) dup3(unreadable, *(int *)slot->value, O_CLOEXEC);
    }
    floe_lock_leave(&packs->lock);
    floe_close(unreadable);
}

static void count_reads(floe_open_packs *packs, uint64_t requests, uint64_t bytes) {
    atomic_fetch_add_explicit(&packs->requests, requests, memory_order_relaxed);
    atomic_fetch_add_explicit(&packs->bytes, bytes, memory_order_relaxed);
}

static bool is_passed_over(const floe_entry *entry) {
    return !entry->size || entry->flags & FLOE_ENTRY_COMPRESSED;
}

static bool in_same_pack(const floe_entry *a, const floe_entry *b) {
    return a->pack == b->pack && !((a->flags ^ b->flags) & FLOE_ENTRY_FORMAT_1);
}

/* Reads the first file and those that lie right behind it. Returns how many entries that was, or 0 if it
 * failed. */
static size_t read_group(int fd, const floe_entry *entries, size_t count, void *const *data) {
    struct iovec parts[2 * GROUP_FILES];
    uint8_t gap[MOST_GAP];
    size_t files = 1, used = 1;
    uint64_t start = entries->offset, end = start + entries->size;
    parts[0] = (struct iovec){data[0], (size_t)entries->size};
    for (; files < floe_min(count, GROUP_FILES) && end - start < GROUP_BYTES; files++) {
        const floe_entry *next = &entries[files];
        if (is_passed_over(next)) continue;
        if (!in_same_pack(next, entries) || next->offset - end > MOST_GAP || next->size > GROUP_BYTES) break;
        parts[used++] = (struct iovec){gap, (size_t)(next->offset - end)};
        parts[used++] = (struct iovec){data[files], (size_t)next->size};
        end = next->offset + next->size;
    }
    ssize_t got = used == 1 ? pread(fd, data[0], parts->iov_len, (off_t)start)
                            : preadv(fd, parts, (int)used, (off_t)start);
    return got == (ssize_t)(end - start) ? files : 0;
}

size_t floe_open_packs_read(floe_open_packs *packs, const floe_entry *entries, size_t count,
                            void *const *data) {
    uint64_t files = 0, bytes = 0;
    const floe_entry *opened = NULL;
    int fd = -1;
    size_t done = 0;
    for (size_t read = 0; done < count; done++) {
        const floe_entry *entry = &entries[done];
        if (is_passed_over(entry)) continue;
        if (done >= read) {
            if (entry->size > FLOE_SMALL_FILE_BYTES) break;
            if (!opened || !in_same_pack(entry, opened))
                fd = floe_open_packs_descriptor(packs, entry->pack, entry->flags & FLOE_ENTRY_FORMAT_1);
            opened = entry;
            if (fd < 0 || (read = done + read_group(fd, entry, count - done, data + done)) == done) break;
        }
        files++;
        bytes += entry->size;
        if (floe_hash((floe_view){data[done], (size_t)entry->size}) != entry->checksum) break;
    }
    count_reads(packs, files, bytes);
    return done;
}

bool floe_open_packs_read_page(floe_open_packs *packs, const floe_pack_item *item, floe_buf *stored) {
    if (item->size > FLOE_SMALL_FILE_BYTES || !floe_pack_item_is_possible(item)) return false;
    int fd = floe_open_packs_descriptor(packs, item->pack, false);
    size_t length = (size_t)floe_pack_item_stored(item);
    floe_buf_clear(stored);
    if (fd < 0 || !floe_buf_extend(stored, length)) return false;
    count_reads(packs, 1, length);
    return pread(fd, stored->data, length, (off_t)item->offset) == (ssize_t)length;
}
