/* Cuts the power before each fsync of the local backend, and after the last. What was not synced is lost. */
#include "support/check.h"
#include "support/stores.h"
#include "util/file.h"
#include "util/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <floeberg/maintenance.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_NODES = 512, MOST_NAMES = 128, IMAGES = 6 };

typedef struct node node;
typedef struct {
    struct {
        char name[64];
        node *target;
    } entries[MOST_NAMES];
    size_t count;
} names;

/* A file or a folder, and what the disk holds of it. */
struct node {
    int fd; /* keeps the inode's number from being used again */
    struct stat facts;
    floe_buf content;
    names synced;
};

static node nodes[MOST_NODES];
static size_t node_count, cuts, cuts_at_new_version;
static uint64_t seed = 1;
static floe_tuning tuning;
static store_model before, after;
static uint64_t old_version;
static bool store_existed, watching;

/* Takes over `fd`. */
static node *node_of(int fd) {
    struct stat facts;
    require(fd >= 0 && !fstat(fd, &facts));
    for (node *n = nodes; n < nodes + node_count; n++)
        if (n->facts.st_ino == facts.st_ino) return close(fd), n;
    require(node_count < MOST_NODES);
    nodes[node_count] = (node){fd, facts, .content = {0}};
    return &nodes[node_count++];
}

static void read_names(const node *folder, names *out) {
    DIR *listing = fdopendir(openat(folder->fd, ".", O_RDONLY));
    require(listing);
    out->count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] == '.') continue;
        require(out->count < MOST_NAMES);
        snprintf(out->entries[out->count].name, sizeof out->entries->name, "%.63s", entry->d_name);
        out->entries[out->count++].target = node_of(openat(folder->fd, entry->d_name, O_RDONLY));
    }
    closedir(listing);
}

static node *find(const names *in, const char *name) {
    for (size_t i = 0; i < in->count; i++)
        if (!strcmp(in->entries[i].name, name)) return in->entries[i].target;
    return NULL;
}

/* A change of a name may reach the disk at any time before its folder is synced. Image 0 has none of them,
 * image 1 all, and the others some. */
static void copy_to_image(const node *folder, const char *prefix, int image, floe_backend *to) {
    names visible;
    read_names(folder, &visible);
    const names *both[] = {&folder->synced, &visible};
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < both[side]->count; i++) {
            const char *name = both[side]->entries[i].name;
            if (side && find(both[0], name)) continue;
            const node *target = find(both[image < 2 ? (uint64_t)image : test_below(&seed, 2)], name);
            if (!target) continue;
            char path[200];
            bool is_folder = S_ISDIR(target->facts.st_mode);
            snprintf(path, sizeof path, "%s%s%s", prefix, name, is_folder ? "/" : "");
            if (is_folder)
                copy_to_image(target, folder == nodes ? "" : path, image, to);
            else
                assert_ok(floe_backend_put(to, path, 0, floe_buf_view(&target->content), &test_error));
        }
    }
}

static void check_image(int image, bool acknowledged) {
    floe_backend *disk;
    floe_store *store;
    floe_buf warnings = {0};
    assert_ok(floe_backend_open_memory(&disk, &test_error));
    copy_to_image(nodes, "", image, disk);
    floe_store_options options = {
        .size = sizeof options, .backend = disk, .warn = note_warning, .context = &warnings};
    floe_status s = floe_store_open_tuned(NULL, &options, &tuning, &store, &test_error);
    if (s != FLOE_NOT_FOUND || store_existed || acknowledged) {
        assert_ok(s);
        bool is_new = floe_store_version(store) > old_version;
        assert_store_matches(store, is_new || acknowledged ? &after : &before);
        assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
        assert_int_equal(warnings.len, 0);
        cuts_at_new_version += is_new && !acknowledged;
    }
    floe_store_close(store);
    floe_backend_close(disk);
}

static void cut_power(bool acknowledged) {
    for (int image = 0; image < IMAGES; image++) check_image(image, acknowledged);
    cuts++;
}

/* The linker routes the library's calls here. */
__typeof__(fsync) __wrap_fsync;
int __wrap_fsync(int fd) {
    if (!watching) return 0;
    cut_power(false);
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    node *n = node_of(open(path, O_RDONLY));
    require(!fstat(n->fd, &n->facts));
    if (S_ISDIR(n->facts.st_mode)) return read_names(n, &n->synced), 0;
    size_t size = (size_t)n->facts.st_size;
    floe_buf_clear(&n->content);
    assert_ok(floe_read_exactly(n->fd, path, 0, size, floe_buf_extend(&n->content, size), &test_error));
    return 0;
}

static void end_step(floe_store *store) {
    cut_power(true);
    before = after;
    old_version = floe_store_version(store);
    store_existed = true;
}

static void change_files(floe_store *store, int first, int last, const char *removed) {
    floe_txn *txn = begin_txn(store);
    for (int i = first; i < last; i++) {
        model_file file = {.seed = test_random(&seed), .size = 300};
        snprintf(file.path, sizeof file.path, "f%d", i);
        model_set(&after, file);
        assert_ok(model_put(txn, &file));
    }
    model_remove(&after, removed, false);
    assert_ok(floe_txn_delete(txn, &removed, 1, 0, &test_error));
    commit_txn(txn);
    end_step(store);
}

static void test_the_store_opens_at_the_old_or_the_new_version(void **state) {
    (void)state;
    static const uint64_t zero = 0;
    char *folder = test_folder_new(), *location = floe_format("%s/store", folder);
    floe_backend *backend;
    floe_gc_result collected = FLOE_GC_RESULT_INIT;
    node_of(open(folder, O_RDONLY));
    watching = true;
    assert_ok(floe_backend_open_local(location, &backend, &test_error));
    floe_store *store = open_store(backend, (store_setup){.tuning = &tuning});
    end_step(store);
    change_files(store, 0, 10, "f2");
    change_files(store, 8, 12, "f3");
    assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
    end_step(store);
    assert_ok(floe_store_gc(store, &(floe_gc_options){sizeof(floe_gc_options), 0, &zero, &zero}, &collected,
                            &test_error));
    end_step(store);
    watching = false;
    require(old_version == 3 && collected.objects_removed && cuts > 50 && cuts_at_new_version);

    floe_store_close(store);
    floe_backend_close(backend);
    for (size_t i = 0; i < node_count; i++) {
        close(nodes[i].fd);
        floe_buf_release(&nodes[i].content);
    }
    free(location);
    test_folder_remove(folder);
}

int main(void) {
    tuning = tiny_tuning;
    tuning.no_threads = true;
    tuning.sort_bytes = 0;
    tuning.env.sleep_us = skip_sleep; /* verify would wait for a dead writer to mend its hint */
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_store_opens_at_the_old_or_the_new_version)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
