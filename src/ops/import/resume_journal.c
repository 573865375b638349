/* <cache>/resume-1/<key>: for each pack, five numbers, the checksum of its hashes, the checksum of those six,
 * and the hashes. Nothing is synced, since a record that is lost only costs an upload. */
#include "ops/import/resume_journal.h"

#include "pack/pack.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { ID, SEQUENCE_NUMBER, GC_RUNS, PURGE_EPOCH, ITEMS, HASHES_CHECKSUM, NUMBERS };
enum { CHECKSUM = 8 * NUMBERS, HEAD_BYTES = CHECKSUM + 8, ABANDONED_AFTER_S = 30 * 86400 };

static bool read_all(int fd, uint64_t offset, size_t length, void *out) {
    size_t got;
    return !floe_read_up_to(fd, offset, length, out, &got) && got == length;
}

static bool write_all(int fd, uint64_t offset, floe_view bytes) {
    return pwrite(fd, bytes.data, bytes.len, (off_t)offset) == (ssize_t)bytes.len;
}

bool floe_resume_journal_hashes(const floe_resume_journal *j, const floe_noted_pack *pack, floe_buf *out) {
    floe_buf_clear(out);
    uint8_t *to = floe_buf_extend(out, (size_t)pack->items * FLOE_ITEM_HASH_BYTES);
    return to && read_all(j->fd, pack->hashes_at, out->len, to);
}

/* Reads the record that follows those so far. */
static bool read_record(const floe_resume_journal *j, floe_noted_pack *out, floe_buf *hashes) {
    uint8_t head[HEAD_BYTES];
    uint64_t n[NUMBERS];
    if (!read_all(j->fd, j->length, HEAD_BYTES, head) ||
        floe_hash(floe_view_at(head, CHECKSUM)) != floe_load_le(head + CHECKSUM, 8))
        return false;
    for (size_t i = 0; i < NUMBERS; i++) n[i] = floe_load_le(head + 8 * i, 8);
    *out = (floe_noted_pack){
        n[ID], {n[SEQUENCE_NUMBER], n[GC_RUNS], n[PURGE_EPOCH]}, n[ITEMS], j->length + HEAD_BYTES};
    return out->items && out->items <= FLOE_PACK_MAX_ITEMS && floe_resume_journal_hashes(j, out, hashes) &&
           floe_hash(floe_buf_view(hashes)) == n[HASHES_CHECKSUM];
}

static floe_status read_records(floe_resume_journal *j, floe_buf *hashes, floe_error *err) {
    floe_noted_pack pack;
    for (size_t cap = 0; read_record(j, &pack, hashes); j->count++) {
        if (!floe_array_reserve(j->earlier, cap, j->count + 1)) return floe_no_memory(err);
        j->earlier[j->count] = pack;
        j->length = pack.hashes_at + hashes->len;
    }
    return floe_buf_status(hashes, err);
}

static bool write_record(const floe_resume_journal *j, const uint64_t numbers[NUMBERS], floe_view hashes) {
    uint8_t head[HEAD_BYTES];
    for (size_t i = 0; i < NUMBERS; i++) floe_store_le(head + 8 * i, numbers[i], 8);
    floe_store_le(head + CHECKSUM, floe_hash(floe_view_at(head, CHECKSUM)), 8);
    return write_all(j->fd, j->length, floe_view_at(head, HEAD_BYTES)) &&
           write_all(j->fd, j->length + HEAD_BYTES, hashes);
}

/* The last holder may have removed the file between this open and this lock. */
static int open_locked(int folder, const char *name, int flags) {
    struct stat st;
    int fd = openat(folder, name, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || (!flock(fd, LOCK_EX | LOCK_NB) && !fstat(fd, &st) && st.st_nlink)) return fd;
    close(fd);
    errno = EBUSY;
    return -1;
}

static void unlock(floe_resume_journal *j) {
    if (j->fd >= 0) flock(j->fd, LOCK_UN); /* the child of a fork may share the descriptor */
    floe_close(j->fd);
    j->fd = -1;
}

floe_status floe_resume_journal_open(floe_resume_journal *j, const char *cache_dir, uint64_t key,
                                     floe_error *err) {
    *j = (floe_resume_journal){.fd = -1};
    if (!(j->folder = floe_format("%s/resume-1", cache_dir)) ||
        !(j->path = floe_format("%s/%016" PRIx64, j->folder, key)))
        return floe_no_memory(err);
    if ((j->fd = open_locked(AT_FDCWD, j->path, 0)) < 0) {
        j->unusable = errno != ENOENT;
        return FLOE_OK;
    }
    floe_buf hashes = {0};
    floe_status s = read_records(j, &hashes, err);
    floe_buf_release(&hashes);
    if (!s && !j->count) floe_resume_journal_remove(j);
    return s;
}

void floe_resume_journal_release(floe_resume_journal *j) {
    unlock(j);
    free(j->folder);
    free(j->path);
    free(j->earlier);
}

static void remove_abandoned(const char *folder) {
    floe_folder entries = floe_folder_open(AT_FDCWD, folder);
    for (const char *name; (name = floe_folder_next(&entries));) {
        struct stat st;
        uint64_t key;
        if (strlen(name) != 16 || !floe_parse_hex(floe_view_of(name), &key)) continue;
        if (fstatat(entries.fd, name, &st, 0) || st.st_mtime > time(NULL) - ABANDONED_AFTER_S) continue;
        int fd = open_locked(entries.fd, name, 0);
        if (fd >= 0) unlinkat(entries.fd, name, 0);
        floe_close(fd);
    }
    floe_folder_close(&entries);
}

static bool create(floe_resume_journal *j) {
    if (floe_make_private_folders(j->folder)) return false;
    remove_abandoned(j->folder);
    return (j->fd = open_locked(AT_FDCWD, j->path, O_CREAT | O_EXCL)) >= 0;
}

bool floe_resume_journal_note(floe_resume_journal *j, uint64_t id, floe_fence fence, floe_view hashes) {
    uint64_t numbers[] = {id,
                          fence.sequence_number,
                          fence.gc_runs,
                          fence.purge_epoch,
                          hashes.len / FLOE_ITEM_HASH_BYTES,
                          floe_hash(hashes)};
    if ((j->unusable = j->unusable || (j->fd < 0 && !create(j)) || !write_record(j, numbers, hashes)))
        return false;
    j->count++;
    j->length += HEAD_BYTES + hashes.len;
    return true;
}

void floe_resume_journal_remove(floe_resume_journal *j) {
    if (j->fd >= 0) unlink(j->path);
    unlock(j);
    j->count = j->length = 0;
}
