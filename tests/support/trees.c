/* Makes, describes and removes trees, without the code that the tests are about. */
#include "support/trees.h"

#include "util/file.h"
#include "util/hash.h"
#include "util/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int enter(int folder, const char *name) {
    int fd = openat(folder, name, O_RDONLY | O_DIRECTORY);
    require(fd >= 0);
    return fd;
}

void tree_put(const char *root, const char *path, floe_view content, uint32_t mode, int64_t modified_us) {
    char *copy = strdup(path), *name = copy, *target = strndup((const char *)content.data, content.len);
    require(copy && target);
    int folder = enter(AT_FDCWD, root);
    for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = 0;
        mkdirat(folder, name, 0777);
        int below = enter(folder, name);
        close(folder);
        folder = below;
    }
    unlinkat(folder, name, 0);
    if (S_ISLNK(mode)) {
        require(!symlinkat(target, folder, name));
    } else {
        int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
        require(fd >= 0 && !floe_write_all(fd, content) && !fchmod(fd, mode & 07777) && !close(fd));
    }
    int64_t rest = (modified_us % 1000000 + 1000000) % 1000000;
    struct timespec time = {(modified_us - rest) / 1000000, rest * 1000};
    require(!utimensat(folder, name, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW));
    close(folder);
    free(target);
    free(copy);
}

void tree_files(const char *root, const char *const *paths) {
    for (; *paths; paths++) tree_put(root, *paths, floe_view_of(*paths), 0100644, TREE_TIME);
}

static void put_random(const char *root, const char *path, size_t size, uint64_t *random, uint32_t mode,
                       int64_t modified_us) {
    uint8_t *data = malloc(size + 1);
    require(data);
    test_fill(random, data, size);
    tree_put(root, path, floe_view_at(data, size), mode, modified_us);
    free(data);
}

void tree_random_file(const char *root, const char *path, size_t size, uint64_t seed) {
    put_random(root, path, size, &seed, 0100644, TREE_TIME);
}

void tree_random(const char *root, uint64_t seed, size_t count) {
    /* Around `/` in byte order, so that a walk by plain names would be out of order. */
    static const char *const folders[] = {"", "a/", "a.b/", "a0/", "a b/", "é/", "b/", "c/", "d/"};
    static const char *const names[] = {"a.", "a-", "a1", "A", "a+b", "a%2B", "a#?", "e\xcc\x81", "é\n"};
    static const uint32_t modes[] = {0100644, 0100600, 0100755, 0100444, 0100666, 0104750, 0103777, 0120777};
    static const size_t sizes[] = {1, 10, 100, 100, 1000, 1000, 10000, 100000};
    floe_buf path = {0};
    while (count--) {
        floe_buf_clear(&path);
        for (uint64_t depth = test_below(&seed, 4); depth; depth--)
            floe_buf_text(&path, folders[test_below(&seed, FLOE_COUNT(folders))]);
        floe_buf_text(&path, names[test_below(&seed, FLOE_COUNT(names))]);
        floe_buf_printf(&path, "%d", (int)test_below(&seed, 5));
        uint32_t mode = modes[test_below(&seed, FLOE_COUNT(modes))];
        int64_t time = (int64_t)test_below(&seed, TREE_TIME) - TREE_TIME / 4;
        size_t size = (size_t)test_below(&seed, sizes[test_below(&seed, FLOE_COUNT(sizes))]);
        if (S_ISLNK(mode))
            tree_put(root, floe_buf_string(&path), floe_view_of(size % 2 ? ".." : "/no/where"), mode, time);
        else
            put_random(root, floe_buf_string(&path), size, &seed, mode, time);
    }
    floe_buf_release(&path);
}

char *tree_long_path(size_t length, size_t part) {
    char *path = calloc(1, length + 1);
    require(path);
    for (size_t i = 0; i < length; i++) path[i] = i % part == part - 1 && i + 1 < length ? '/' : 'n';
    return path;
}

typedef void (*tree_visitor)(void *context, int folder, const char *name, const struct stat *st,
                             const char *path);

/* Visits a folder after its content. Closes `fd`. */
static void walk(int fd, floe_buf *path, tree_visitor visit, void *context) {
    DIR *stream = fdopendir(fd);
    require(stream);
    size_t length = path->len;
    for (const struct dirent *entry; (entry = readdir(stream)); path->len = length) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
        struct stat st;
        require(!fstatat(fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW));
        floe_buf_printf(path, "%s%s", entry->d_name, S_ISDIR(st.st_mode) ? "/" : "");
        if (S_ISDIR(st.st_mode)) walk(enter(fd, entry->d_name), path, visit, context);
        visit(context, fd, entry->d_name, &st, floe_buf_string(path));
    }
    closedir(stream);
}

static void walk_tree(const char *root, tree_visitor visit, void *context) {
    floe_buf path = {0};
    walk(enter(AT_FDCWD, root), &path, visit, context);
    floe_buf_release(&path);
}

static void remove_one(void *context, int folder, const char *name, const struct stat *st, const char *path) {
    (void)context, (void)path;
    require(!unlinkat(folder, name, S_ISDIR(st->st_mode) ? AT_REMOVEDIR : 0));
}

void tree_remove(char *root) {
    walk_tree(root, remove_one, NULL);
    test_folder_remove(root);
}

typedef struct {
    bool details;
    char **lines; /* each a path, a NUL, and what follows it */
    size_t count, cap;
} description;

static void describe(description *d, const char *path, uint32_t mode, int64_t modified_us,
                     floe_view content) {
    require(floe_array_reserve(d->lines, d->cap, d->count + 1));
    d->lines[d->count++] = d->details ? floe_format("%s%c %" PRIo32 " %" PRId64 " %zu %016" PRIx64 "\n", path,
                                                    0, mode, modified_us, content.len, floe_hash(content))
                                      : floe_format("%s%c ", path, 0);
}

static char *join_lines(description *d) {
    floe_buf text = {0};
    for (size_t i = 0; i < d->count; i++) {
        floe_buf_printf(&text, "%s%s", d->lines[i], d->lines[i] + strlen(d->lines[i]) + 1);
        free(d->lines[i]);
    }
    free(d->lines);
    floe_buf_byte(&text, 0);
    return (char *)text.data;
}

static void describe_local(void *context, int folder, const char *name, const struct stat *st,
                           const char *path) {
    if (!S_ISREG(st->st_mode) && !S_ISLNK(st->st_mode)) return;
    size_t size = (size_t)st->st_size;
    char *data = malloc(size + 1);
    require(data);
    if (S_ISLNK(st->st_mode)) {
        require(readlinkat(folder, name, data, size) == st->st_size);
    } else {
        int fd = openat(folder, name, O_RDONLY);
        assert_ok(floe_read_exactly(fd, name, 0, size, data, &test_error));
        floe_close(fd);
    }
    describe(context, path, st->st_mode, floe_modified_us(st), floe_view_at(data, size));
    free(data);
}

static int compare_lines(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *tree_text(const char *root, bool details) {
    description d = {.details = details};
    walk_tree(root, describe_local, &d);
    if (d.lines) qsort(d.lines, d.count, sizeof *d.lines, compare_lines);
    return join_lines(&d);
}

char *store_text(floe_store *store, bool details) {
    description d = {.details = details};
    floe_listing *listing;
    assert_ok(floe_listing_open(store, NULL, FLOE_LISTING_RECURSIVE, &listing, &test_error));
    for (;;) {
        const floe_entry *entry;
        assert_ok(floe_listing_next(listing, &entry, &test_error));
        if (!entry) break;
        size_t size = details ? (size_t)entry->size : 0;
        void *data = malloc(size + 1);
        require(data);
        if (details && S_ISLNK(entry->mode)) {
            char *target;
            floe_blob *blob;
            assert_fails(floe_store_read_entry(store, entry, data, &test_error), FLOE_INVALID,
                         "symbolic link");
            assert_fails(floe_store_read_entries(store, entry, 1, &data, &test_error), FLOE_INVALID,
                         "symbolic link");
            assert_fails(floe_blob_open_entry(store, entry, &blob, &test_error), FLOE_INVALID,
                         "symbolic link");
            assert_ok(floe_store_readlink(store, entry, &target, &test_error));
            memcpy(data, target, size);
            floe_free(target);
        } else if (details) {
            assert_ok(floe_store_read_entry(store, entry, data, &test_error));
        }
        describe(&d, entry->path, entry->mode, entry->modified_us, floe_view_at(data, size));
        free(data);
    }
    floe_listing_close(listing);
    return join_lines(&d);
}

void test_check_text(char *text, const char *wanted, const char *file, int line) {
    size_t same = 0;
    while (text[same] && text[same] == wanted[same]) same++;
    size_t from = same > 100 ? same - 100 : 0;
    if (text[same] != wanted[same])
        test_fail_at(file, line, "got \"%.300s\", wanted \"%.300s\"", text + from, wanted + from);
    free(text);
}

static void on_warning(void *context, const char *message) {
    tree_rig *rig = context;
    require(pthread_equal(rig->thread, pthread_self()));
    floe_buf_printf(&rig->warnings, "%s\n", message);
}

static void on_progress(void *context, const floe_progress *progress) {
    tree_rig *rig = context;
    require(pthread_equal(rig->thread, pthread_self()));
    require(!progress->total_files ||
            (progress->files <= progress->total_files && progress->bytes <= progress->total_bytes));
    rig->progress = *progress;
    rig->reports++;
    if (rig->on_progress) rig->on_progress(rig);
}

static bool is_interrupted(void *context) { return ((tree_rig *)context)->interrupted; }

tree_rig *tree_rig_new(place_kind kind, const floe_tuning *tuning) {
    tree_rig *rig = calloc(1, sizeof *rig);
    require(rig);
    rig->tree = test_folder_new();
    rig->place = place_new(kind);
    rig->faulty = faulty_new(rig->place.backend);
    rig->thread = pthread_self();
    rig->txn.size = sizeof rig->txn;
    floe_store_options options = {.size = sizeof options,
                                  .flags = FLOE_STORE_CREATE,
                                  .backend = rig->faulty->backend,
                                  .cache_dir = "off",
                                  .threads = 4,
                                  .warn = on_warning,
                                  .progress = on_progress,
                                  .interrupted = is_interrupted,
                                  .context = rig};
    assert_ok(floe_store_open_tuned(NULL, &options, tuning, &rig->store, &test_error));
    return rig;
}

void tree_rig_free(tree_rig *rig) {
    floe_store_close(rig->store);
    faulty_free(rig->faulty);
    place_free(&rig->place);
    tree_remove(rig->tree);
    floe_buf_release(&rig->warnings);
    free(rig);
}

const char *tree_rig_at(tree_rig *rig, const char *path) {
    snprintf(rig->path, sizeof rig->path, "%s/%s", rig->tree, path);
    return rig->path;
}

floe_status tree_rig_add(tree_rig *rig, const char *const *sources, floe_add_options options) {
    static const char *const whole_tree[] = {"", NULL};
    char *names[16];
    size_t count = 0;
    for (sources = sources ? sources : whole_tree; *sources; sources++) {
        require(count < FLOE_COUNT(names));
        bool relative = **sources != '/' && !strstr(*sources, "://");
        names[count++] = relative ? floe_format("%s/%s", rig->tree, *sources) : strdup(*sources);
    }
    floe_txn *txn;
    options.size = sizeof options;
    rig->result = (floe_commit_result)FLOE_COMMIT_RESULT_INIT;
    floe_buf_clear(&rig->warnings);
    floe_status s = floe_txn_begin(rig->store, &rig->txn, &txn, &test_error);
    if (!s) s = floe_txn_add(txn, (const char *const *)names, count, &options, &test_error);
    if (!s) s = floe_txn_commit(txn, &rig->result, &test_error);
    floe_txn_free(txn);
    while (count) free(names[--count]);
    return s;
}

void tree_rig_check(tree_rig *rig, const char *folder) {
    char *wanted = tree_text(folder, true);
    assert_text(store_text(rig->store, true), wanted);
    free(wanted);
}
