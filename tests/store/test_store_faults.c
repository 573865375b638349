/* Fails the Nth backend call, system call or allocation, for every N. The store is the old version or the
 * new. */
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"

#include <errno.h>
#include <floeberg/maintenance.h>
#include <stdio.h>
#include <unistd.h>

static store_model before, after;
static floe_tuning tuning;

static model_file numbered(int number, uint64_t seed) {
    model_file file = {.seed = seed * 7919 + (uint64_t)number, .size = (size_t)number * 37 % 500};
    snprintf(file.path, sizeof file.path, "d%d/f%d", number % 3, number);
    return file;
}

static void fill(floe_backend *backend) {
    floe_store *store = open_store(backend, (store_setup){.tuning = &tuning});
    floe_txn *txn = begin_txn(store);
    before.count = 0;
    for (int i = 0; i < 12; i++) {
        model_file file = numbered(i, 1);
        model_set(&before, file);
        assert_ok(model_put(txn, &file));
    }
    /* This leaves a vector for the change to extend. */
    assert_ok(floe_txn_delete(txn, (const char *[]){"d1/f1"}, 1, 0, &test_error));
    model_remove(&before, "d1/f1", false);
    commit_txn(txn);
    floe_store_close(store);
}

/* Replaces, adds and deletes, so that one pack gets a longer vector and one leaves the table. */
static floe_status change(floe_backend *backend) {
    floe_store *store;
    floe_txn *txn = NULL;
    FLOE_TRY(try_open_store(backend, (store_setup){.tuning = &tuning}, &store));
    floe_status s = floe_txn_begin(store, NULL, &txn, &test_error);
    after = before;
    for (int i = 7; i < 16; i++) {
        model_file file = numbered(i, 2);
        model_set(&after, file);
        if (!s) s = model_put(txn, &file);
    }
    model_remove(&after, "d0", true);
    if (!s) s = floe_txn_delete(txn, (const char *[]){"d0"}, 1, FLOE_DELETE_RECURSIVE, &test_error);
    if (!s) s = floe_txn_commit(txn, NULL, &test_error);
    floe_txn_free(txn);
    floe_store_close(store);
    return s;
}

/* `names` are the objects from before the change, or NULL if it had no chance to clean up. */
static void check_outcome(floe_backend *backend, floe_status s, const char *names) {
    floe_buf warnings = {0};
    floe_store *store = open_store(backend, (store_setup){.tuning = &tuning, .warnings = &warnings});
    bool committed = floe_store_version(store) == 2;
    if (s != FLOE_UNKNOWN_OUTCOME) assert_int_equal(committed, s == FLOE_OK);
    assert_store_matches(store, committed ? &after : &before);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    assert_int_equal(warnings.len, 0);
    floe_store_close(store);
    if (!names || committed || s == FLOE_UNKNOWN_OUTCOME) return;
    char *now = place_names(backend, "");
    assert_string_equal(now, names);
    free(now);
}

static void fail_every_call(fault_kind fault) {
    /* A store is slow to fill on S3, so there the calls are shared out among the kinds of fault. */
    size_t step = current_place == PLACE_S3 ? 3 : 1, nth = 1 + fault % step, failures = 0;
    for (bool fired = true; fired; nth += step) {
        place p = place_new(current_place);
        fill(p.backend);
        char *names = place_names(p.backend, "");
        faulty *f = faulty_new(p.backend);
        faulty_reset(f, nth, fault);
        floe_status s = change(f->backend);
        fired = f->calls >= nth;
        if (!fired) assert_ok(s);
        failures += s != FLOE_OK;
        faulty_free(f);
        check_outcome(p.backend, s, fault == FAIL_FOR_GOOD ? NULL : names);
        free(names);
        place_free(&p);
    }
    require(nth > 20 && (failures * step > 10 || fault == FAIL_FLIP));
}

static void test_a_call_fails_once(void **state) {
    (void)state;
    fail_every_call(FAIL_ONCE);
}

static void test_the_writer_crashes(void **state) {
    (void)state;
    fail_every_call(FAIL_FOR_GOOD);
}

static void test_a_reply_is_lost(void **state) {
    (void)state;
    fail_every_call(FAIL_LOST_REPLY);
}

static void test_a_read_flips_a_bit(void **state) {
    (void)state;
    fail_every_call(FAIL_FLIP);
}

static void test_an_allocation_fails_in_a_change(void **state) {
    (void)state;
    if (current_place != PLACE_MEMORY) return;
    for (uint64_t nth = 1;; nth++) {
        place p = place_new(current_place);
        fill(p.backend);
        test_fail_allocation(nth);
        floe_status s = change(p.backend);
        bool unfired = test_fail_allocation(0);
        check_outcome(p.backend, s, NULL);
        place_free(&p);
        if (!unfired) continue;
        assert_ok(s);
        require(nth > 100);
        break;
    }
}

typedef struct {
    const char *calls; /* those that count, and may fail */
    int number;
    bool for_good, harmless;
} disk_fault;

static const disk_fault disk_faults[] = {
    {"write fsync link rename remove", EIO, .for_good = false},
    {"write fsync link rename remove", EROFS, .for_good = true},
    {"write", ENOSPC, .for_good = true},
    {"fsync", EDQUOT, .for_good = true},
    {"write", EINTR, .harmless = true},
    {"link", EPERM, .for_good = true, .harmless = true}, /* a file system without hard links */
};

static const disk_fault *disk;
static size_t disk_calls, disk_fails_at;

static bool disk_fails(const char *call) {
    if (!disk || !strstr(disk->calls, call) || ++disk_calls < disk_fails_at ||
        (disk_calls > disk_fails_at && !disk->for_good))
        return false;
    errno = disk->number;
    return true;
}

/* The linker routes the library's calls here. Writes are short, as they are just before a disk is full. */
__typeof__(write) __wrap_write, __real_write;
__typeof__(fsync) __wrap_fsync;
__typeof__(link) __wrap_link, __real_link;
__typeof__(rename) __wrap_rename, __real_rename;
__typeof__(unlink) __wrap_unlink, __real_unlink;
ssize_t __wrap_write(int fd, const void *data, size_t length) {
    return disk_fails("write") ? -1 : __real_write(fd, data, disk && length > 2000 ? 2000 : length);
}
int __wrap_fsync(int fd) { return (void)fd, disk_fails("fsync") ? -1 : 0; }
int __wrap_link(const char *from, const char *to) { return disk_fails("link") ? -1 : __real_link(from, to); }
int __wrap_rename(const char *from, const char *to) {
    return disk_fails("rename") ? -1 : __real_rename(from, to);
}
int __wrap_unlink(const char *path) { return disk_fails("remove") ? -1 : __real_unlink(path); }

/* Returns whether the fault came to pass. */
static bool run_on_failing_disk(floe_status (*job)(floe_backend *), floe_backend *backend,
                                const disk_fault *fault, size_t nth, floe_status *s) {
    disk = fault, disk_calls = 0, disk_fails_at = nth;
    *s = job(backend);
    disk = NULL;
    if (*s && (fault->harmless || !strstr(test_error.message, strerror(fault->number))))
        test_fail("%s at call %zu of %s: %s", strerror(fault->number), nth, fault->calls, test_error.message);
    return disk_calls >= nth;
}

static floe_status tidy(floe_backend *backend) {
    static const uint64_t zero = 0;
    floe_store *store;
    FLOE_TRY(try_open_store(backend, (store_setup){.tuning = &tuning}, &store));
    floe_status s = floe_store_compact(store, NULL, NULL, &test_error);
    if (!s)
        s = floe_store_gc(store, &(floe_gc_options){sizeof(floe_gc_options), 0, &zero, &zero}, NULL,
                          &test_error);
    floe_store_close(store);
    return s;
}

static void check_unchanged(floe_backend *backend) {
    floe_store *store = open_store(backend, (store_setup){.tuning = &tuning});
    assert_store_matches(store, &before);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    floe_store_close(store);
}

static void fail_every_system_call(floe_status (*job)(floe_backend *)) {
    if (current_place != PLACE_LOCAL) return;
    for (const disk_fault *fault = disk_faults; fault < disk_faults + FLOE_COUNT(disk_faults); fault++) {
        size_t nth = 0, failures = 0;
        for (bool fired = true; fired;) {
            floe_status s;
            place p = place_new(PLACE_LOCAL);
            fill(p.backend);
            char *names = place_names(p.backend, "");
            fired = run_on_failing_disk(job, p.backend, fault, ++nth, &s);
            failures += s != FLOE_OK;
            if (job == change) {
                /* Removing needs a sync too. Without one, the leftovers are for gc. */
                check_outcome(p.backend, s, fault->for_good && strstr(fault->calls, "fsync") ? NULL : names);
            } else {
                check_unchanged(p.backend);
                assert_ok(job(p.backend));
                check_unchanged(p.backend);
            }
            free(names);
            place_free(&p);
        }
        require(nth > 1 && (failures || fault->harmless));
    }
}

static void test_the_disk_fails_in_a_change(void **state) {
    (void)state;
    fail_every_system_call(change);
}

static void test_the_disk_fails_in_maintenance(void **state) {
    (void)state;
    fail_every_system_call(tidy);
}

static floe_status read_everything(floe_backend *backend) {
    floe_store *store;
    floe_listing *listing = NULL;
    size_t count = 0;
    FLOE_TRY(try_open_store(backend, (store_setup){.tuning = &tuning}, &store));
    floe_status s = floe_listing_open(store, "", FLOE_LISTING_RECURSIVE, &listing, &test_error);
    for (const floe_entry *entry; !s && !(s = floe_listing_next(listing, &entry, &test_error)) && entry;
         count++) {
        uint8_t *data, expected[MODEL_FILE_BYTES];
        size_t length;
        model_file file = before.files[count];
        assert_string_equal(entry->path, file.path);
        test_fill(&file.seed, expected, file.size);
        if (!(s = floe_store_read(store, entry->path, &data, &length, &test_error)))
            assert_view_equal(floe_view_at(data, length), floe_view_at(expected, file.size));
        floe_free(data);
    }
    if (!s) assert_int_equal(count, before.count);
    floe_listing_close(listing);
    if (!s) s = floe_store_verify(store, NULL, NULL, &test_error);
    floe_store_close(store);
    return s;
}

static void test_a_read_is_right_or_fails(void **state) {
    (void)state;
    place p = place_new(current_place);
    fill(p.backend);
    faulty *f = faulty_new(p.backend);
    assert_ok(read_everything(f->backend));
    for (size_t nth = f->calls; nth; nth--) {
        faulty_reset(f, nth, FAIL_ONCE);
        floe_status s = read_everything(f->backend);
        require(s == FLOE_OK || s == FLOE_IO);
        faulty_reset(f, nth, FAIL_FLIP);
        s = read_everything(f->backend);
        require(s == FLOE_OK || s == FLOE_CORRUPT);
    }
    faulty_free(f);
    for (uint64_t nth = 1; current_place != PLACE_S3; nth++) {
        test_fail_allocation(nth);
        floe_status s = read_everything(p.backend);
        if (test_fail_allocation(0)) break;
        if (s && s != FLOE_NO_MEMORY) test_fail("allocation %d: %s", (int)nth, test_error.message);
    }
    place_free(&p);
}

int main(void) {
    tuning = tiny_tuning;
    tuning.no_threads = true; /* so that call N is always the same call */
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_call_fails_once),
                                       cmocka_unit_test(test_the_writer_crashes),
                                       cmocka_unit_test(test_a_reply_is_lost),
                                       cmocka_unit_test(test_a_read_flips_a_bit),
                                       cmocka_unit_test(test_an_allocation_fails_in_a_change),
                                       cmocka_unit_test(test_the_disk_fails_in_a_change),
                                       cmocka_unit_test(test_the_disk_fails_in_maintenance),
                                       cmocka_unit_test(test_a_read_is_right_or_fails)};
    return run_in_each_place(tests);
}
