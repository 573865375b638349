/* Keeps local packs open, and reads neighbouring files from them in one system call. */
#include "content/open_packs.h"

#include "content/ref.h"
#include "io/backend.h"
#include "os/descriptors.h"
#include "pack/format1/pack1.h"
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

static int open_pack(floe_open_packs *packs, uint64_t pack) {
    char name[FLOE_PACK_NAME_SIZE];
    if (!floe_descriptor_reserve()) return -1;
    int fd;
    floe_status s = floe_backend_open_mappable(packs->folder, floe_pack1_name(pack, name), &fd, NULL);
    int *fresh = fd < 0 ? NULL : malloc(sizeof *fresh);
    if (fresh) *fresh = fd;
    floe_lock_enter(&packs->lock);
    packs->off_disk |= !s && fd < 0;
    int *kept = floe_map_get(&packs->descriptors, pack);
    if (!kept && fresh && floe_map_put(&packs->descriptors, pack, fresh)) kept = fresh;
    floe_lock_leave(&packs->lock);
    if (kept && kept == fresh) return fd;
    floe_descriptor_release(fd);
    free(fresh);
    return kept ? *kept : -1;
}

int floe_open_packs_descriptor(floe_open_packs *packs, uint64_t pack) {
    if (!packs->folder) return -1;
    floe_lock_enter(&packs->lock);
    const int *fd = floe_map_get(&packs->descriptors, pack);
    bool elsewhere = packs->off_disk;
    floe_lock_leave(&packs->lock);
    return fd ? *fd : elsewhere ? -1 : open_pack(packs, pack);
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

/* Reads the first file and those that lie right behind it. Returns how many, or 0 if that failed. */
static size_t read_group(int fd, const floe_entry *entries, size_t count, void *const *data) {
    struct iovec parts[2 * GROUP_FILES];
    uint8_t gap[MOST_GAP];
    size_t files = 1;
    floe_content_ref first = floe_content_ref_of(entries);
    uint64_t end = first.offset + first.stored;
    parts[0] = (struct iovec){data[0], (size_t)first.stored};
    for (; files < floe_min(count, GROUP_FILES) && end - first.offset < GROUP_BYTES; files++) {
        floe_content_ref next = floe_content_ref_of(&entries[files]);
        if (next.pack != first.pack || next.offset - end > MOST_GAP || next.stored > GROUP_BYTES) break;
        parts[2 * files - 1] = (struct iovec){gap, (size_t)(next.offset - end)};
        parts[2 * files] = (struct iovec){data[files], (size_t)next.stored};
        end = next.offset + next.stored;
    }
    ssize_t got = files == 1 ? pread(fd, data[0], parts->iov_len, (off_t)first.offset)
                             : preadv(fd, parts, (int)(2 * files - 1), (off_t)first.offset);
    return got == (ssize_t)(end - first.offset) ? files : 0;
}

size_t floe_open_packs_read(floe_open_packs *packs, const floe_entry *entries, size_t count,
                            void *const *data) {
    uint64_t files = 0, bytes = 0, pack = 0;
    int fd = -1;
    size_t done = 0;
    for (size_t read = 0; done < count; done++) {
        const floe_entry *entry = &entries[done];
        if (!entry->size) continue;
        if (done >= read) {
            if (entry->size > FLOE_SMALL_FILE_BYTES) break;
            if (fd < 0 || entry->pack != pack) fd = floe_open_packs_descriptor(packs, pack = entry->pack);
            if (fd < 0 || (read = done + read_group(fd, entry, count - done, data + done)) == done) break;
        }
        files++;
        bytes += floe_content_ref_of(entry).stored;
        if (!floe_content_ref_matches(floe_content_ref_of(entry), data[done])) break;
    }
    atomic_fetch_add_explicit(&packs->requests, files, memory_order_relaxed);
    atomic_fetch_add_explicit(&packs->bytes, bytes, memory_order_relaxed);
    return done;
}
