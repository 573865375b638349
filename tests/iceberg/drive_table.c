/* Makes one commit of real listings and vectors to the table in FOLDER, which it creates if need be, and
 * prints the live files as JSON. Without a STEP it commits nothing. A failure exits with 1. Usage:
 * drive_table FOLDER [STEP...] add:LISTING:ROWS           a listing whose paths are "<LISTING>/<row>". The
 * bytes are not written delete:LISTING:ROW,ROW...  the listing's whole new vector remove:LISTING */
#include "iceberg/location.h"
#include "pack/listing_writer.h"
#include "support/check.h"
#include "support/tables.h"
#include "util/text.h"

#include <floeberg/dv.h>

#include <stdio.h>

enum { MOST_STEPS = 200 };

typedef struct {
    test_table *t;
    floe_change change;
    char names[MOST_STEPS][FLOE_LISTING_NAME_SIZE], puffin[64];
    floe_new_file added[MOST_STEPS];
    floe_listing_writer *writers[MOST_STEPS]; /* they lend the bounds */
    floe_new_vector vectors[MOST_STEPS];
    const char *removed[MOST_STEPS];
    floe_dv_writer *deletions;
} job;

static uint64_t next_number(char **rest) {
    uint64_t number;
    require(floe_parse_decimal(floe_view_of(strsep(rest, ":,")), &number));
    return number;
}

static void add_listing(job *j, const char *name, uint64_t id, uint64_t rows) {
    floe_upload *upload;
    floe_listing_writer **writer = &j->writers[j->change.added_count];
    floe_new_file *file = &j->added[j->change.added_count++];
    assert_ok(floe_listing_writer_new(NULL, writer, &test_error));
    for (uint32_t i = 0; i < rows; i++) {
        char path[48];
        snprintf(path, sizeof path, "%" PRIu64 "/%" PRIu32, id, i);
        floe_row row = floe_row_of_entry(&(floe_entry){path, .pack = id, .item = i}, floe_view_of(""));
        assert_ok(floe_listing_writer_add(*writer, &row, &test_error));
    }
    assert_ok(floe_backend_create(j->t->f->backend, name, 0, &upload, &test_error));
    assert_ok(floe_listing_writer_finish(*writer, &(floe_listing_origin){0}, upload, file, &test_error));
    assert_ok(floe_upload_finish(upload, &test_error));
    floe_upload_free(upload);
    file->name = name;
}

static void delete_rows(job *j, const char *name, char *rows) {
    char *path = floe_location_path(j->t->head->location, name);
    floe_dv_data_file file = {.path = floe_view_of(path)};
    while (rows) assert_ok(floe_dv_writer_add(j->deletions, &file, (int64_t)next_number(&rows), &test_error));
    j->vectors[j->change.vector_count++].data_name = name;
    free(path);
}

static void write_vectors(job *j) {
    floe_buf bytes = {0};
    floe_dv_flushed flushed;
    snprintf(j->puffin, sizeof j->puffin, "data/%" PRIu64 ".puffin", j->t->head->number);
    assert_ok(floe_dv_writer_flush(j->deletions, floe_buf_sink(&bytes), &flushed, &test_error));
    assert_ok(floe_backend_put(j->t->f->backend, j->puffin, 0, floe_buf_view(&bytes), &test_error));
    for (size_t i = 0; i < flushed.count; i++) {
        const floe_dv_written *v = &flushed.vectors[i];
        j->vectors[i].place = (floe_vector_place){j->puffin, bytes.len, (uint64_t)v->offset,
                                                  (uint64_t)v->length, (uint64_t)v->cardinality};
    }
    floe_buf_release(&bytes);
}

static floe_status commit(job *j, char **steps, int count) {
    floe_change *change = &j->change;
    *change = (floe_change){.added = j->added, .vectors = j->vectors, .removed = j->removed};
    assert_ok(floe_dv_writer_new(&j->deletions, &test_error));
    for (int i = 0; i < count; i++) {
        char *rest = steps[i], *verb = strsep(&rest, ":");
        uint64_t id = next_number(&rest);
        const char *name = floe_listing_name(id, j->names[i]);
        if (!strcmp(verb, "add")) add_listing(j, name, id, next_number(&rest));
        if (!strcmp(verb, "delete")) delete_rows(j, name, rest);
        if (!strcmp(verb, "remove")) j->removed[change->removed_count++] = name;
    }
    if (change->vector_count) write_vectors(j);
    change->operation = change->added_count == (size_t)count ? "append"
                        : change->added_count                ? "overwrite"
                                                             : "delete";
    floe_status s = table_commit(j->t, change, &test_error);
    for (size_t i = 0; i < change->added_count; i++) floe_listing_writer_free(j->writers[i]);
    floe_dv_writer_free(j->deletions);
    return s;
}

static floe_status print_files(const test_table *t) {
    floe_files *files;
    const floe_snapshot *snapshot = floe_metadata_ref(t->head, FLOE_MAIN_BRANCH, NULL);
    FLOE_TRY(floe_files_load(t->f->backend, t->head, snapshot, &files, &test_error));
    printf("[");
    for (const floe_data_file *f = files->files; f && f < files->files + files->count; f++)
        printf("%s{\"name\": \"%s\", \"rows\": %" PRIu64 ", \"first_row_id\": %" PRId64
               ", \"sequence_number\": %" PRId64 ", \"deleted\": %" PRIu64 "}",
               f > files->files ? ", " : "", f->name, f->rows, f->first_row_id, f->sequence_number,
               f->vector.cardinality);
    printf("]\n");
    floe_files_free(files);
    return FLOE_OK;
}

int main(int argc, char **argv) {
    static job j;
    floe_backend *backend;
    require(argc >= 2 && argc - 2 <= MOST_STEPS);
    assert_ok(floe_backend_open_local(argv[1], &backend, &test_error));
    j.t = table_new(backend, floe_random(NULL), false);
    j.t->now_us = floe_now_us(NULL);
    floe_status s = table_refresh(j.t, &test_error);
    if (s == FLOE_NOT_FOUND) s = table_create(j.t, &test_error);
    if (!s && argc > 2) s = commit(&j, argv + 2, argc - 2);
    if (!s) s = print_files(j.t);
    if (s) fprintf(stderr, "%s\n", test_error.message);
    table_free(j.t);
    floe_backend_close(backend);
    return s != FLOE_OK;
}
