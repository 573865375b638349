/* <cache>/stamps-1/<level>: sorted records of 16 bytes, the hash of a row and then a stamp. Each level holds
 * eight times as many as the one before, and new records are merged down only as far as they must be, so a
 * small import rewrites a small file. Nothing is synced, since a damaged record matches nothing. */
#include "ops/import/stamps.h"

#include "util/file.h"
#include "util/hash.h"
#include "util/sorter.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    KEY_BYTES = 8,
    RECORD_BYTES = 16,
    LEVELS = 6,
    FIRST_LEVEL_RECORDS = 2048, /* which makes 1 GiB for the last */
    PAGE_RECORDS = 256,
    PAGES = 4096,
    WRITE_BYTES = 64 << 10,
    SORT_SHARE = 2
};

#define UNFINISHED "new"

typedef struct {
    int fd;
    uint64_t records;
} level;

typedef struct {
    const level *level;
    uint64_t number;
    uint8_t bytes[PAGE_RECORDS * RECORD_BYTES];
} page;

struct floe_stamps {
    char *folder; /* NULL if nothing is remembered */
    size_t sort_bytes;
    level levels[LEVELS];
    page *pages[PAGES];
    floe_sorter *added;
    bool cannot_add;
};

#define level_name(number) ((char[]){(char)('0' + (number)), 0})

static void close_levels(floe_stamps *s) {
    for (level *l = s->levels; l < s->levels + LEVELS; l++) {
        floe_close(l->fd);
        *l = (level){-1, 0};
    }
    for (size_t i = 0; i < PAGES; i++) {
        free(s->pages[i]);
        s->pages[i] = NULL;
    }
}

static void open_levels(floe_stamps *s, int folder) {
    for (size_t i = 0; i < LEVELS; i++) {
        struct stat st;
        int fd = openat(folder, level_name(i), O_RDONLY | O_CLOEXEC);
        s->levels[i] = (level){fd, fd < 0 || fstat(fd, &st) ? 0 : (uint64_t)st.st_size / RECORD_BYTES};
    }
}

static int open_folder(const floe_stamps *s) { return open(s->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

floe_status floe_stamps_open(const floe_store *store, floe_stamps **out, floe_error *err) {
    floe_stamps *s = *out = calloc(1, sizeof *s);
    if (!s) return floe_no_memory(err);
    for (size_t i = 0; i < LEVELS; i++) s->levels[i].fd = -1;
    s->sort_bytes = floe_store_tuning(store)->sort_bytes / SORT_SHARE;
    if ((s->cannot_add = !floe_store_cache_dir(store))) return FLOE_OK;
    if (!(s->folder = floe_format("%s/stamps-1", floe_store_cache_dir(store)))) return floe_no_memory(err);
    int folder = open_folder(s);
    if (folder >= 0) open_levels(s, folder);
    floe_close(folder);
    return FLOE_OK;
}

/* ---- Finding ---- */

/* The content's checksum is part of it, so that it gives no name away to somebody who lacks the file. */
uint64_t floe_stamps_key(const floe_entry *row) {
    uint64_t parts[] = {floe_hash(floe_view_of(row->path)), row->size, (uint64_t)row->modified_us,
                        row->checksum};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

/* Zeros if it cannot be read. */
static const uint8_t *record_at(floe_stamps *s, const level *l, uint64_t index) {
    static const uint8_t zeros[RECORD_BYTES];
    uint64_t number = index / PAGE_RECORDS;
    page **slot = &s->pages[(number + (uint64_t)(l - s->levels) * (PAGES / LEVELS)) % PAGES], *p = *slot;
    if (!p && !(p = *slot = calloc(1, sizeof *p))) return zeros;
    if (p->level != l || p->number != number) {
        size_t got = 0;
        floe_read_up_to(l->fd, number * sizeof p->bytes, sizeof p->bytes, p->bytes, &got);
        memset(p->bytes + got, 0, sizeof p->bytes - got);
        p->level = l;
        p->number = number;
    }
    return p->bytes + index % PAGE_RECORDS * RECORD_BYTES;
}

/* The first record whose key is not less than `key`. Keys are hashes, so its value says about where it lies,
 * and a few guesses read fewer pages than halving would. */
static uint64_t lower_bound(floe_stamps *s, const level *l, uint64_t key) {
    enum { GUESSES = 8 };
    uint64_t low = 0, high = l->records, low_key = 0, high_key = UINT64_MAX;
    for (size_t step = 0; low < high; step++) {
        double share = step < GUESSES ? (double)(key - low_key) / ((double)(high_key - low_key) + 1) : 0.5;
        uint64_t at = floe_min(low + (uint64_t)(share * (double)(high - low)), high - 1);
        uint64_t found = floe_load_be(record_at(s, l, at), KEY_BYTES);
        if (found < key)
            low = at + 1, low_key = found;
        else
            high = at, high_key = found;
    }
    return low;
}

floe_stamp_match floe_stamps_match(floe_stamps *s, uint64_t key, uint64_t stamp) {
    floe_stamp_match match = FLOE_STAMP_UNKNOWN;
    for (size_t i = LEVELS; i--;) {
        const level *l = &s->levels[i];
        for (uint64_t at = lower_bound(s, l, key); at < l->records; at++) {
            const uint8_t *record = record_at(s, l, at);
            if (floe_load_be(record, KEY_BYTES) != key) break;
            if (floe_load_be(record + KEY_BYTES, KEY_BYTES) == stamp) return FLOE_STAMP_SAME;
            match = FLOE_STAMP_OTHER;
        }
    }
    return match;
}

/* ---- Saving ---- */

static void add_record(floe_stamps *s, const uint8_t *record) {
    s->cannot_add = s->cannot_add || (!s->added && floe_sorter_new(s->sort_bytes, &s->added, NULL)) ||
                    floe_sorter_add(s->added, floe_view_at(record, RECORD_BYTES), floe_view_of(""), NULL);
}

void floe_stamps_add(floe_stamps *s, const floe_entry *row, uint64_t stamp) {
    uint8_t record[RECORD_BYTES];
    floe_store_be(record, floe_stamps_key(row), KEY_BYTES);
    floe_store_be(record + KEY_BYTES, stamp, KEY_BYTES);
    add_record(s, record);
}

/* Takes in the first levels, up to one that can hold all, and returns that one. The last level is forgotten
 * once it is full. */
static size_t merge_levels(floe_stamps *s) {
    for (size_t i = 0;; i++) {
        const level *l = &s->levels[i];
        bool fits = floe_sorter_count(s->added) + l->records <= (uint64_t)FIRST_LEVEL_RECORDS << (3 * i);
        bool last = i == LEVELS - 1;
        for (uint64_t at = 0; (fits || !last) && at < l->records; at++) add_record(s, record_at(s, l, at));
        if (fits || last) return i;
    }
}

static bool write_records(floe_sorter *records, int fd) {
    floe_buf out = {0};
    uint8_t last[RECORD_BYTES] = {0};
    const floe_sorted *record;
    bool failed = floe_sorter_rewind(records, NULL);
    while (!failed && !(failed = floe_sorter_next(records, &record, NULL)) && record) {
        if (!memcmp(last, record->key.data, RECORD_BYTES)) continue;
        floe_buf_append(&out, memcpy(last, record->key.data, RECORD_BYTES), RECORD_BYTES);
        if (out.len < WRITE_BYTES) continue;
        failed = floe_write_all(fd, floe_buf_view(&out));
        out.len = 0;
    }
    failed = failed || out.failed || floe_write_all(fd, floe_buf_view(&out));
    floe_buf_release(&out);
    return !failed;
}

static void save_locked(floe_stamps *s, int folder) {
    close_levels(s); /* other imports may have saved meanwhile */
    open_levels(s, folder);
    size_t target = merge_levels(s);
    int fd = s->cannot_add ? -1 : openat(folder, UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 && write_records(s->added, fd) && !renameat(folder, UNFINISHED, folder, level_name(target)))
        while (target--) unlinkat(folder, level_name(target), 0);
    else
        unlinkat(folder, UNFINISHED, 0);
    floe_close(fd);
}

static void save(floe_stamps *s) {
    if (!s->added || s->cannot_add || floe_make_private_folders(s->folder)) return;
    int folder = open_folder(s);
    if (folder >= 0 && !flock(folder, LOCK_EX)) {
        save_locked(s, folder);
        flock(folder, LOCK_UN); /* the child of a fork may share the descriptor */
    }
    floe_close(folder);
}

void floe_stamps_close(floe_stamps *s) {
    if (!s) return;
    save(s);
    close_levels(s);
    floe_sorter_free(s->added);
    free(s->folder);
    free(s);
}
