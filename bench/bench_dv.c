/* Times deletion vectors beside plain CRoaring.
 *
 *     bench_dv ROUNDS
 *
 * The plain reader takes each blob with its own pread, checks it with zlib's CRC-32 and hands it to CRoaring,
 * which does not check its structure. The batches of 2, 16 and 64 are those of iceberg-go's benchmark: a
 * local file, opened for each batch, with one position in each vector. */
#include <floeberg/dv.h>

#include "measure.h"
#include "util/file.h"
#include "util/source.h"
#include "util/text.h"

#include <fcntl.h>
#include <roaring/roaring.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { ADDS = 1000000, MOST_VECTORS = 64 };

typedef struct {
    const char *data_file; /* for adding */
    uint32_t step;         /* between positions */

    char *puffin_file; /* for reading */
    floe_dv_writer *writer;
    floe_dv_entry entries[MOST_VECTORS];
    size_t vectors, batches;
} job;

/* ---- Adding ---- */

static void add_to_writer(void *argument) {
    job *j = argument;
    floe_dv_data_file file = {.path = floe_view_of(j->data_file)};
    floe_dv_writer *writer;
    check(floe_dv_writer_new(&writer, &error));
    for (int64_t i = 0, step = j->step; i < ADDS; i++)
        check(floe_dv_writer_add(writer, &file, i * step, &error));
    floe_dv_writer_free(writer);
}

static void add_to_roaring(void *argument) {
    job *j = argument;
    roaring_bitmap_t *bitmap = roaring_bitmap_create();
    for (uint32_t i = 0, step = j->step; i < ADDS; i++) roaring_bitmap_add(bitmap, i * step);
    roaring_bitmap_free(bitmap);
}

/* ---- Reading ---- */

static void write_vectors(job *j, int64_t positions) {
    const char *folder = getenv("TMPDIR");
    j->puffin_file = floe_format("%s/floeberg-bench-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = j->puffin_file ? mkstemp(j->puffin_file) : -1;
    expect(fd >= 0, "cannot make a temporary file");
    check(floe_dv_writer_new(&j->writer, &error));
    for (size_t v = 0; v < j->vectors; v++) {
        char path[48];
        snprintf(path, sizeof path, "data-%03zu.parquet", v);
        floe_dv_data_file file = {.path = floe_view_of(path)};
        for (int64_t i = 0; i < positions; i++)
            check(floe_dv_writer_add(j->writer, &file, (int64_t)v + i * j->step, &error));
    }
    floe_dv_flushed flushed;
    check(floe_dv_writer_flush(j->writer, floe_sink_for_descriptor(fd), &flushed, &error));
    floe_close(fd);
    for (size_t v = 0; v < j->vectors; v++) {
        const floe_dv_written *w = &flushed.vectors[v];
        j->entries[v] = (floe_dv_entry){j->puffin_file, flushed.puffin_length,           w->offset,
                                        w->length,      (const char *)w->file.path.data, w->cardinality};
    }
}

static void read_batch(job *j, const floe_dv_read_options *options) {
    floe_bitmap *bitmaps[MOST_VECTORS];
    check(floe_dv_read(j->entries, j->vectors, options, bitmaps, &error));
    for (size_t v = 0; v < j->vectors; v++) floe_bitmap_free(bitmaps[v]);
}

static void read_batches(void *argument) {
    job *j = argument;
    for (size_t i = 0; i < j->batches; i++) read_batch(j, NULL);
}

static void read_one_plainly(int fd, const floe_dv_entry *entry) {
    enum { BITMAP_AT = 20 }; /* after the length, the magic, the count of parts and the only key */
    size_t length = (size_t)entry->length;
    uint8_t *blob = malloc(length);
    expect(blob, "out of memory");
    check(floe_read_exactly(fd, entry->puffin_file, (uint64_t)entry->offset, length, blob, &error));
    expect(crc32_z(0, blob + 4, length - 8) == floe_load_be(blob + length - 4, 4), "a CRC-32 is wrong");
    roaring_bitmap_t *bitmap =
        roaring_bitmap_portable_deserialize_safe((const char *)blob + BITMAP_AT, length - BITMAP_AT - 4);
    expect(bitmap && roaring_bitmap_get_cardinality(bitmap) == (uint64_t)entry->cardinality,
           "a bitmap is wrong");
    roaring_bitmap_free(bitmap);
    free(blob);
}

static void read_batches_plainly(void *argument) {
    job *j = argument;
    for (size_t i = 0; i < j->batches; i++) {
        int fd = open(j->puffin_file, O_RDONLY | O_CLOEXEC);
        for (size_t v = 0; v < j->vectors; v++) read_one_plainly(fd, &j->entries[v]);
        floe_close(fd);
    }
}

typedef struct {
    floe_source *file;
    size_t reads;
} counter;

static floe_status count_reads(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    counter *c = self;
    c->reads += count;
    return c->file->ops.read(c->file->self, ranges, count, err);
}

static floe_status open_counted(void *context, const char *path, uint64_t length, floe_source **out,
                                floe_error *err) {
    static const floe_source_ops ops = {.size = sizeof ops, .read = count_reads};
    return floe_source_open(&ops, context, path, length, out, err);
}

static size_t reads_of_a_batch(job *j) {
    counter c = {0};
    check(floe_source_open_file(j->puffin_file, &c.file, &error));
    read_batch(j, &(floe_dv_read_options){
                      .size = sizeof(floe_dv_read_options), .open = open_counted, .context = &c});
    floe_source_close(c.file);
    return c.reads;
}

/* ---- Measuring ---- */

static uint64_t rounds;

static void race_adding(const char *row, const char *data_file, uint32_t step) {
    race(row, rounds, &(job){.data_file = data_file, .step = step}, ADDS,
         (contender){"floeberg", add_to_writer, 0}, (contender){"CRoaring", add_to_roaring, 0});
}

static void race_reading(const char *row, job j, int64_t positions) {
    write_vectors(&j, positions);
    race(row, rounds, &j, j.batches, (contender){"floeberg", read_batches, reads_of_a_batch(&j)},
         (contender){"pread, zlib, CRoaring", read_batches_plainly, 0});
    unlink(j.puffin_file);
    free(j.puffin_file);
    floe_dv_writer_free(j.writer);
}

int main(int count, char **words) {
    static const char short_path[] = "s3://bucket/data/file.parquet";
    static const char long_path[] =
        "s3://warehouse/db/table/data/day=2024-05-06/00000-0-9f2c6e1a-53b7-4d08-a1c4-7be0d2f3.parquet";
    expect(count == 2, "usage: bench_dv ROUNDS");
    rounds = number_argument(words[1]);
    race_adding("Add one position, ascending", short_path, 1);
    race_adding("Add every 3rd position", short_path, 3);
    race_adding("Add every 100th position", short_path, 100);
    race_adding("Add one position, path of 92 bytes", long_path, 1);
    race_reading("Read 2 vectors", (job){.vectors = 2, .batches = 2000}, 1);
    race_reading("Read 16 vectors", (job){.vectors = 16, .batches = 1000}, 1);
    race_reading("Read 64 vectors", (job){.vectors = 64, .batches = 300}, 1);
    race_reading("Read a vector of a million positions", (job){.vectors = 1, .batches = 50, .step = 4},
                 1000000);
    return 0;
}
