/* <cache>/resume-1/<key>: for each pack, four numbers and their checksum. Nothing is synced, since a record
 * that is lost only costs an upload. */
#include "ops/import/resume_journal.h"

#include "util/file.h"
#include "util/hash.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { NUMBERS = 4, CHECKSUM = 8 * NUMBERS, RECORD_BYTES = CHECKSUM + 8, ABANDONED_AFTER_S = 30 * 86400 };

static bool read_record(int fd, size_t index, uint64_t out[NUMBERS]) {
    uint8_t record[RECORD_BYTES];
    size_t got;
    if (floe_read_up_to(fd, index * RECORD_BYTES, RECORD_BYTES, record, &got) || got < RECORD_BYTES)
        return false;
    for (size_t i = 0; i < NUMBERS; i++) out[i] = floe_load_le(record + 8 * i, 8);
    return floe_hash(floe_view_at(record, CHECKSUM)) == floe_load_le(record + CHECKSUM, 8);
}

static bool write_record(int fd, size_t index, const uint64_t numbers[NUMBERS]) {
    uint8_t record[RECORD_BYTES];
    for (size_t i = 0; i < NUMBERS; i++) floe_store_le(record + 8 * i, numbers[i], 8);
    floe_store_le(record + CHECKSUM, floe_hash(floe_view_at(record, CHECKSUM)), 8);
    return pwrite(fd, record, RECORD_BYTES, (off_t)(index * RECORD_BYTES)) == RECORD_BYTES;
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
    uint64_t n[NUMBERS];
    *j = (floe_resume_journal){.fd = -1};
    if (!(j->folder = floe_format("%s/resume-1", cache_dir)) ||
        !(j->path = floe_format("%s/%016" PRIx64, j->folder, key)))
        return floe_no_memory(err);
    if ((j->fd = open_locked(AT_FDCWD, j->path, 0)) < 0) {
        j->unusable = errno != ENOENT;
        return FLOE_OK;
    }
    for (size_t cap = 0; read_record(j->fd, j->count, n); j->count++) {
        if (!floe_array_reserve(j->earlier, cap, j->count + 1)) return floe_no_memory(err);
        j->earlier[j->count] = (floe_noted_pack){n[0], {n[1], n[2], n[3]}};
    }
    if (!j->count) floe_resume_journal_remove(j);
    return FLOE_OK;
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

bool floe_resume_journal_note(floe_resume_journal *j, floe_noted_pack pack) {
    j->unusable = j->unusable || (j->fd < 0 && !create(j)) ||
                  !write_record(j->fd, j->count,
                                (uint64_t[]){pack.id, pack.fence.sequence_number, pack.fence.gc_runs,
                                             pack.fence.purge_epoch});
    j->count += !j->unusable;
    return !j->unusable;
}

void floe_resume_journal_remove(floe_resume_journal *j) {
    if (j->fd >= 0) unlink(j->path);
    unlock(j);
    j->count = 0;
}
