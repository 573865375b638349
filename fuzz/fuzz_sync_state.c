/* Fuzzes a folder's state: whatever it reads has ascending paths inside the folder, and can be written again.
 */
#include "edits.h"
#include "ops/sync/state_file.h"
#include "pack/path.h"
#include "util/file.h"

#include <unistd.h>

enum { BLOCK_HEAD = 12, MAGIC_BYTES = sizeof FLOE_SYNC_MAGIC - 1 };

static void write_sample(int fd) {
    static const char *const paths[] = {"a", "a.b", "d/.floeberG2", "d/e/f", "d/e/g", "é"};
    floe_sync_header header = {FLOE_SYNC_PENDING_PULL, 7, .last_version = 300};
    floe_sync_writer writer;
    floe_buf_text(&header.branch, "main");
    floe_buf_text(&header.filter, "score > 1");
    floe_buf_append(&header.paths, "a\0d/", 5);
    must(floe_sync_writer_begin(&writer, fd, "state", &header, NULL));
    for (uint32_t i = 0; i < FLOE_COUNT(paths); i++) {
        floe_sync_record record = {{i << 20, i, i % 3 ? 0100644 : 0}, i, 0100600, -5, i,
                                   {3, 4, i % 2 ? 0120777 : 0}};
        must(floe_sync_writer_add(&writer, floe_view_of(paths[i]), &record, NULL));
    }
    must(floe_sync_writer_finish(&writer, NULL));
    floe_sync_writer_release(&writer);
    floe_sync_header_release(&header);
}

/* Edits the header or the records, and gives the block a checksum that fits. */
static void write_edited_block(int fd, floe_view sample, size_t edited, floe_view edits) {
    floe_sync_writer writer = {fd, "state", .offset = MAGIC_BYTES};
    if (floe_write_all(fd, floe_view_at(sample.data, MAGIC_BYTES))) abort();
    for (size_t at = MAGIC_BYTES, number = 0; at < sample.len; number++) {
        size_t length = (size_t)floe_load_le(sample.data + at, 4);
        must(floe_buf_set(&writer.block, floe_view_at(sample.data + at + BLOCK_HEAD, length), NULL));
        if (number == edited) apply_edits(&writer.block, edits);
        must(floe_sync_writer_flush(&writer, NULL));
        at += BLOCK_HEAD + length;
    }
    floe_sync_writer_release(&writer);
}

/* Copies the records to `to`, unless that is negative. */
static floe_status read_all(int fd, int to, size_t *count) {
    floe_sync_reader reader;
    floe_sync_writer writer = {0};
    floe_sync_header header = {0};
    floe_buf last = {0};
    floe_error err;
    floe_status s = refused(floe_sync_reader_begin(&reader, fd, "state", &header, &err));
    if (!s && to >= 0) must(floe_sync_writer_begin(&writer, to, "copy", &header, NULL));
    for (; !s && reader.has_record; s = refused(floe_sync_reader_step(&reader, &err)), ++*count) {
        must(floe_path_check(reader.path, NULL));
        if (floe_view_compare(floe_buf_view(&last), reader.path) >= 0 || floe_path_is_sync_state(reader.path))
            abort();
        must(floe_buf_set(&last, reader.path, NULL));
        if (to >= 0) must(floe_sync_writer_add(&writer, reader.path, &reader.record, NULL));
    }
    if (!s && to >= 0) must(floe_sync_writer_finish(&writer, NULL));
    floe_buf_release(&last);
    floe_sync_header_release(&header);
    floe_sync_writer_release(&writer);
    floe_sync_reader_release(&reader);
    return s;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd, copy;
    floe_buf bytes = {0};
    size_t count = 0, copied = 0;
    if (!size) return 0;
    must(floe_scratch_open(&fd, NULL));
    must(floe_scratch_open(&copy, NULL));
    write_sample(fd);
    if (!floe_buf_reserve(&bytes, 4096) || floe_read_up_to(fd, 0, 4096, bytes.data, &bytes.len)) abort();
    if (ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET)) abort();
    floe_view edits = floe_view_at(data + 1, size - 1);
    if (data[0] % 3 < 2) {
        write_edited_block(fd, floe_buf_view(&bytes), data[0] % 3, edits);
    } else {
        apply_edits(&bytes, edits);
        if (floe_write_all(fd, floe_buf_view(&bytes))) abort();
    }
    if (!read_all(fd, copy, &count) && (read_all(copy, -1, &copied) || copied != count)) abort();
    floe_buf_release(&bytes);
    close(fd);
    close(copy);
    return 0;
}
