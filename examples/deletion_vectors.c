/* Writes deletion vectors for two data files, and reads them back.  Usage: deletion_vectors PUFFIN_FILE */
#include <floeberg/dv.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FILES = 2, ROWS = 10 };

static floe_error error;

static void check(floe_status status) {
    if (status == FLOE_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static floe_dv_data_file unpartitioned(const char *path) {
    return (floe_dv_data_file){.path = {(const uint8_t *)path, strlen(path)}};
}

static void delete_rows(floe_dv_writer *writer) {
    floe_dv_data_file a = unpartitioned("data/a.parquet"), b = unpartitioned("data/b.parquet");
    check(floe_dv_writer_add(writer, &a, 1, &error));
    check(floe_dv_writer_add_many(writer, &a, (int64_t[]){7, 3, 4, 3}, 4, &error));
    check(floe_dv_writer_add(writer, &b, 9, &error));

    /* A new vector replaces the file's previous one, which would come from floe_dv_read. */
    floe_bitmap *previous;
    check(floe_bitmap_new(&previous, &error));
    check(floe_bitmap_add(previous, 0, &error));
    check(floe_dv_writer_merge(writer, &b, previous, &error));
    floe_bitmap_free(previous);
}

static void show(const char *data_file, const floe_bitmap *deleted) {
    int64_t positions[ROWS];
    size_t count = floe_bitmap_list(deleted, 0, positions, ROWS);
    printf("%s: deleted", data_file);
    for (size_t i = 0; i < count; i++) printf(" %" PRId64, positions[i]);

    uint8_t mask[(ROWS + 7) / 8];
    printf(", kept %zu of %d rows: ", floe_bitmap_keep_mask(deleted, 0, ROWS, mask), ROWS);
    for (int row = 0; row < ROWS; row++) putchar(mask[row / 8] >> row % 8 & 1 ? 'x' : '.');
    putchar('\n');
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: deletion_vectors PUFFIN_FILE\n", stderr);
        return 2;
    }
    int fd = open(argv[1], O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd < 0) {
        perror(argv[1]);
        return 1;
    }
    floe_dv_writer *writer;
    floe_dv_flushed flushed;
    check(floe_dv_writer_new(&writer, &error));
    delete_rows(writer);
    check(floe_dv_writer_flush(writer, floe_sink_for_descriptor(fd), &flushed, &error));
    close(fd);

    /* An engine would put these in a delete manifest, and find them there again when it scans. */
    floe_dv_entry entries[FILES];
    for (size_t i = 0; i < FILES; i++) {
        const floe_dv_written *vector = &flushed.vectors[i];
        entries[i] = (floe_dv_entry){.puffin_file = argv[1],
                                     .puffin_length = flushed.puffin_length,
                                     .offset = vector->offset,
                                     .length = vector->length,
                                     .data_file = (const char *)vector->file.path.data,
                                     .cardinality = vector->cardinality};
    }
    floe_bitmap *deleted[FILES];
    check(floe_dv_read(entries, FILES, NULL, deleted, &error));
    for (size_t i = 0; i < FILES; i++) {
        show(entries[i].data_file, deleted[i]);
        floe_bitmap_free(deleted[i]);
    }
    floe_dv_writer_free(writer);
    return 0;
}
