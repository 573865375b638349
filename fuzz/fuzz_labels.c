/* Fuzzes the readers of tables and lists. The first byte picks the encoding. A refusal names the input, and
 * what is accepted must be sorted paths with valid attributes, each of which can be found again. */
#include "store/attributes.h"
#include "store/labels/labels.h"
#include "store/path.h"
#include "util/file.h"
#include "util/text.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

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
        insist(!floe_path_check(row->path, &error) &&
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const encodings[] = {NULL, NULL, "UTF-8", "SHIFT_JIS"};
    if (!size) return 0;
    floe_text_options options = {sizeof options, .encoding = encodings[data[0] % FLOE_COUNT(encodings)],
                                 .warn = check_warning};
    int fd = memfd_create("input", 0);
    insist(fd >= 0 && !floe_write_all(fd, floe_view_at(data + 1, size - 1)));

    floe_labels *labels;
    insist(!lseek(fd, 0, SEEK_SET));
    insist_on_place(floe_labels_read_within(fd, &options, 256, &labels, &error));
    if (labels) check_rows(labels);
    floe_labels_free(labels);

    insist(!lseek(fd, 0, SEEK_SET));
    insist_on_place(floe_path_list_read(fd, 0, &options, check_listed, &options, &error));
    insist(!lseek(fd, 0, SEEK_SET));
    insist_on_place(floe_path_list_read(fd, FLOE_PATH_LIST_NUL, &options, check_listed, NULL, &error));
    close(fd);
    return 0;
}
