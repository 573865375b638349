/* A local commit survives a power cut. This program's own fsync and link stand in for the C library's, and
 * keep track of what a cut would leave. */
#include "io/local/local.h"
#include "support/check.h"
#include "support/places.h"
#include "support/stores.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FACT_SIZE = 320 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *root;       /* NULL while nothing is watched */
    floe_buf synced;  /* a line for each name and each content that has reached the disk */
    floe_buf at_risk; /* what had not, at a moment when it should have */
    size_t syncs, fail_at, commits;
} disk;

static const char *content_fact(const struct stat *file, char out[FACT_SIZE]) {
    snprintf(out, FACT_SIZE, "<%ju of %jd bytes at %jd.%ld>\n", (uintmax_t)file->st_ino,
             (intmax_t)file->st_size, (intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec);
    return out;
}

static const char *name_fact(const struct stat *file, const char *name, char out[FACT_SIZE]) {
    snprintf(out, FACT_SIZE, "<%ju is %s>\n", (uintmax_t)file->st_ino, name);
    return out;
}

static void note_sync(int fd) {
    char fact[FACT_SIZE];
    struct stat file;
    if (fstat(fd, &file)) abort();
    floe_buf_text(&disk.synced, content_fact(&file, fact));
    if (!S_ISDIR(file.st_mode)) return;
    DIR *folder = fdopendir(openat(fd, ".", O_RDONLY | O_CLOEXEC));
    if (!folder) abort();
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!fstatat(fd, entry->d_name, &file, 0))
            floe_buf_text(&disk.synced, name_fact(&file, entry->d_name, fact));
    closedir(folder);
}

static int note_risk(const char *path, const struct stat *file, int kind, struct FTW *at) {
    char fact[FACT_SIZE];
    const char *name = path + at->base, *synced = floe_buf_string(&disk.synced);
    bool partial = floe_view_starts(floe_view_of(name), floe_view_of(FLOE_LOCAL_PARTIAL_PREFIX));
    if (at->level && !partial && !strstr(synced, name_fact(file, name, fact)))
        floe_buf_printf(&disk.at_risk, "the name of %s\n", path);
    if (kind == FTW_F && !strstr(synced, content_fact(file, fact)))
        floe_buf_printf(&disk.at_risk, "the content of %s\n", path);
    return 0;
}

static void note_risks(void) {
    if (nftw(disk.root, note_risk, 8, FTW_PHYS)) abort();
}

int fsync(int fd) {
    pthread_mutex_lock(&lock);
    bool fails = ++disk.syncs == disk.fail_at;
    if (disk.root && !fails) note_sync(fd);
    pthread_mutex_unlock(&lock);
    if (!fails) return (int)syscall(SYS_fsync, fd);
    errno = EIO;
    return -1;
}

int link(const char *from, const char *to) {
    pthread_mutex_lock(&lock);
    if (disk.root && strstr(to, ".metadata.json")) {
        disk.commits++;
        note_risks();
    }
    pthread_mutex_unlock(&lock);
    return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

/* Writes packs, an index, manifests and, over an earlier version, a vector. */
static floe_status put_files(floe_store *store, int count, const char *text) {
    floe_txn *txn;
    floe_status s = floe_txn_begin(store, NULL, &txn, &test_error);
    for (int i = 0; !s && i < count; i++)
        s = floe_txn_put(txn, (char[]){(char)('a' + i), 0}, floe_view_of(text), NULL, &test_error);
    if (!s) s = floe_txn_commit(txn, NULL, &test_error);
    floe_txn_free(txn);
    return s;
}

static void all_is_on_the_disk_before_the_commit_and_the_commit_before_its_return(void **state) {
    (void)state;
    char url[PATH_MAX];
    floe_backend *backend;
    disk.root = test_folder_new();
    snprintf(url, sizeof url, "%s/new/store", disk.root);
    assert_ok(floe_backend_open_local(url, &backend, &test_error));
    floe_store *store = open_store(backend, (store_setup){.tuning = &tiny_tuning});
    for (int count = 20; count > 0; count -= 10) {
        assert_ok(put_files(store, count, "text"));
        note_risks();
    }
    assert_string_equal(floe_buf_string(&disk.at_risk), "");
    assert_int_equal(disk.commits, 3);
    floe_store_close(store);
    floe_backend_close(backend);
    test_folder_remove(disk.root);
    disk.root = NULL;
    floe_buf_release(&disk.synced);
    floe_buf_release(&disk.at_risk);
}

static void any_sync_may_fail(void **state) {
    (void)state;
    size_t failures = 0;
    for (size_t nth = 1, fired = true; fired; nth++) {
        place p = place_new(PLACE_LOCAL);
        floe_store *store = open_store(p.backend, (store_setup){0});
        assert_ok(put_files(store, 2, "old"));
        disk.fail_at = disk.syncs + nth;
        floe_status s = put_files(store, 1, "new");
        fired = disk.syncs >= disk.fail_at;
        disk.fail_at = 0;
        failures += s != FLOE_OK;
        if (s) assert_fails(s, FLOE_IO, "to the disk");
        assert_ok(floe_store_refresh(store, &test_error));
        assert_text(store, "a", s ? "old" : "new");
        assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
        floe_store_close(store);
        place_free(&p);
    }
    require(failures > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_is_on_the_disk_before_the_commit_and_the_commit_before_its_return),
        cmocka_unit_test(any_sync_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
