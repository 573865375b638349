/* Fuzzes the readers of tables and lists. The first byte picks the encoding and the compression, and the
 * second the options of tables. A refusal names the input, and what is accepted must be sorted paths with
 * valid attributes, each of which can be found again. Then the table is applied to a few files. */
#include "ops/labels/labels.h"
#include "pack/path.h"
#include "table/attributes.h"
#include "util/file.h"
#include "util/text.h"

#include <floeberg/backend.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static floe_error error;

static void insist(bool holds) {
    if (!holds) abort();
}

static void insist_on_place(floe_status s) {
    insist(!s || (s == FLOE_INVALID && strstr(error.message, "the input")));
}

static void check_warning(void *unused, const char *message) {
    (void)unused;
    insist(!strncmp(message, "line ", 5));
}

static floe_status check_listed(void *is_text, const char *path, floe_error *err) {
    (void)err;
    floe_view text = floe_view_of(path);
    insist(text.len && text.len <= FLOE_MAX_PATH);
    insist(!is_text || floe_utf8_valid_prefix(text) == text.len);
    return FLOE_OK;
}

static void check_rows(const floe_labels *labels) {
    floe_labels_cursor walker = {.labels = labels}, finder = {.labels = labels};
    floe_buf previous = {0}, checked = {0};
    const floe_label *row, *found;
    for (uint64_t number = 0;; number++) {
        insist(!floe_labels_next(&walker, &row, &error) && !row == (number == labels->rows));
        if (!row) break;
        insist(floe_utf8_valid_prefix(row->path) == row->path.len);
        insist((floe_label_is_foreign(row->path) || !floe_path_check(row->path, &error)) &&
               floe_view_compare(floe_buf_view(&previous), row->path) < 0);
        insist(!row->changes.len ||
               !floe_attributes_check((const char *)row->changes.data, &checked, &error));
        insist(!floe_labels_seek(&finder, row->path, &found, &error) && found && found->number == number);
        insist(!floe_buf_set(&previous, row->path, &error));
    }
    floe_labels_cursor_release(&walker);
    floe_labels_cursor_release(&finder);
    floe_buf_release(&previous);
    floe_buf_release(&checked);
}

/* Covers the respelling of paths, and the search for a near file. */
static void apply(const floe_labels *labels, unsigned flags) {
    static const char *const paths[] = {"a", "a\\b", "d/a.jpg", "d/e/B.png"};
    floe_store_options options = FLOE_STORE_OPTIONS_INIT;
    floe_backend *backend;
    floe_store *store;
    floe_txn *txn;
    insist(!floe_backend_open_memory(&backend, &error));
    options.backend = backend;
    options.flags = FLOE_STORE_CREATE;
    insist(!floe_store_open(NULL, &options, &store, &error) && !floe_txn_begin(store, NULL, &txn, &error));
    for (size_t i = 0; i < FLOE_COUNT(paths); i++)
        insist(!floe_txn_put(txn, paths[i], floe_view_of(""), NULL, &error));
    floe_status s = floe_txn_annotate_from(txn, labels, flags, &error);
    insist(!s || s == FLOE_INVALID || (s == FLOE_NOT_FOUND && !flags && strstr(error.message, "the input")));
    floe_txn_free(txn);
    floe_store_close(store);
    floe_backend_close(backend);
}

/* The fuzzer would not find its way through a checksum. */
static void write_input(int fd, floe_view text, unsigned compression) {
    if (compression == 1) {
        gzFile file = gzdopen(dup(fd), "w1");
        insist(file && gzwrite(file, text.data, (unsigned)text.len) == (int)text.len && !gzclose(file));
    } else if (compression == 2) {
        size_t room = ZSTD_compressBound(text.len);
        void *packed = malloc(room);
        insist(packed && !floe_write_all(
                             fd, floe_view_at(packed, ZSTD_compress(packed, room, text.data, text.len, 1))));
        free(packed);
    } else {
        insist(!floe_write_all(fd, text));
    }
}

static floe_text_options options_of(const uint8_t *choice) {
    static const char *const encodings[] = {NULL, NULL, "UTF-16LE", "SHIFT_JIS"};
    static const char *const columns[8] = {[4] = "k", [5] = "1"};
    static const char *const templates[8] = {[6] = "{{{k}}}/{id:03}.jpg", [7] = "d/{2}"};
    static const char *const quotes[] = {NULL, NULL, "text", "csv"};
    return (floe_text_options){.size = sizeof(floe_text_options),
                               .encoding = encodings[choice[0] % 4],
                               .warn = check_warning,
                               .path_column = columns[choice[1] % 8],
                               .path_template = templates[choice[1] % 8],
                               .quotes = quotes[choice[1] >> 3 & 3],
                               .path_root = choice[1] & 32 ? "/r" : NULL,
                               .flags = choice[1] & 64 ? FLOE_TEXT_GATHER : 0};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    floe_text_options options = options_of(data);
    int fd = memfd_create("input", 0);
    insist(fd >= 0);
    write_input(fd, floe_view_at(data + 2, size - 2), data[0] >> 2 & 7);

    floe_labels *labels;
    insist(!lseek(fd, 0, SEEK_SET));
    insist_on_place(floe_labels_read_within(fd, &options, 256, &labels, &error));
    if (labels) check_rows(labels);
    if (labels && labels->rows) apply(labels, data[1] & 128 ? FLOE_LABELS_IGNORE_MISSING : 0);
    floe_labels_free(labels);

    insist(!lseek(fd, 0, SEEK_SET));
    insist_on_place(floe_path_list_read(fd, data[0] & 32 ? FLOE_PATH_LIST_STRICT : 0, &options, check_listed,
                                        &options, &error));
    insist(!lseek(fd, 0, SEEK_SET));
    insist_on_place(floe_path_list_read(fd, FLOE_PATH_LIST_NUL, &options, check_listed, NULL, &error));
    close(fd);
    return 0;
}
