/* Times the writing, iterating and seeking of reftables in memory, beside LMDB cursors on the same records.
 *
 *     bench_reftable ROUNDS REFS
 *
 * Names have 26 bytes, and symbolic values 32. */
#include <floeberg/reftable.h>

#include "measure.h"
#include "util/buf.h"
#include "util/text.h"

#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NAME = 26, VALUE = 32, MOST_PARTS = 8, SEEKS = 200000 };

/* Records 0 to `count` - 1, dealt in turn to `parts` tables, and to as many LMDB databases. */
typedef struct {
    size_t count, parts;
    bool unaligned;
    char (*names)[NAME + 1];
    char (*sought)[NAME + 1]; /* SEEKS random names, laid out in order so that fetching one costs nothing */

    floe_buf bytes[MOST_PARTS];
    floe_source *sources[MOST_PARTS];
    floe_reftable *tables[MOST_PARTS];
    floe_reftable_iter *it;

    MDB_env *env;
    MDB_dbi databases[MOST_PARTS];
    MDB_txn *reader;
    MDB_cursor *cursors[MOST_PARTS];
} dataset;

static const char value[VALUE + 1] = "refs/heads/target-of-32-bytes-xy";
static bool is_record(const void *name, const void *target, const char *wanted) {
    return !memcmp(name, wanted, NAME) && !memcmp(target, value, VALUE);
}

/* ---- floeberg ---- */

static void write_tables(void *argument) {
    dataset *d = argument;
    floe_reftable_writer_options options = {.size = sizeof options, .unaligned = d->unaligned};
    for (size_t part = 0; part < d->parts; part++) {
        floe_reftable_writer *writer;
        floe_buf_clear(d->bytes + part);
        check(floe_reftable_writer_new(floe_buf_sink(d->bytes + part), &options, &writer, &error));
        floe_reftable_ref ref = {.type = FLOE_REFTABLE_SYMBOLIC, .value = floe_view_at(value, VALUE)};
        for (size_t i = part; i < d->count; i += d->parts) {
            ref.name = floe_view_at(d->names[i], NAME);
            check(floe_reftable_writer_add_ref(writer, &ref, &error));
        }
        check(floe_reftable_writer_finish(writer, &error));
        floe_reftable_writer_free(writer);
    }
}

static void open_tables(dataset *d) {
    for (size_t part = 0; part < d->parts; part++) {
        check(floe_source_open_memory(floe_buf_view(d->bytes + part), "table", d->sources + part, &error));
        check(floe_reftable_open(d->sources[part], d->tables + part, &error));
    }
    check(d->parts == 1 ? floe_reftable_iter_new(d->tables[0], NULL, &d->it, &error)
                        : floe_reftable_iter_new_merged(d->tables, d->parts, NULL, &d->it, &error));
}

static void iterate_tables(void *argument) {
    dataset *d = argument;
    check(floe_reftable_iter_seek(d->it, floe_view_of(""), &error));
    size_t bytes = 0;
    for (const floe_reftable_ref *ref;; bytes += ref->name.len + ref->value.len) {
        check(floe_reftable_iter_next_ref(d->it, &ref, &error));
        if (!ref) break;
    }
    expect(bytes == d->count * (NAME + VALUE), "the iterator gave the wrong records");
}

static void seek_tables(void *argument) {
    dataset *d = argument;
    for (size_t i = 0; i < SEEKS; i++) {
        const floe_reftable_ref *ref;
        check(floe_reftable_iter_seek(d->it, (floe_view){(const uint8_t *)d->sought[i], NAME}, &error));
        check(floe_reftable_iter_next_ref(d->it, &ref, &error));
        expect(ref && is_record(ref->name.data, ref->value.data, d->sought[i]), "a seek missed");
    }
}

static void find_in_tables(void *argument) {
    dataset *d = argument;
    for (size_t i = 0; i < SEEKS; i++) {
        const floe_reftable_ref *ref;
        check(floe_reftable_iter_find(d->it, (floe_view){(const uint8_t *)d->sought[i], NAME}, &ref, &error));
        expect(ref && is_record(ref->name.data, ref->value.data, d->sought[i]), "a lookup missed");
    }
}

/* ---- LMDB, at its fastest: appending into a writable map, and never syncing ---- */

static void create_databases(dataset *d) {
    const char *folder = getenv("TMPDIR");
    char *path = floe_format("%s/bench_reftable-XXXXXX", folder ? folder : "/tmp");
    int fd = path ? mkstemp(path) : -1;
    expect(fd >= 0, "cannot create a temporary file");
    check_lmdb(mdb_env_create(&d->env));
    check_lmdb(mdb_env_set_maxdbs(d->env, MOST_PARTS));
    check_lmdb(mdb_env_set_mapsize(d->env, (d->count / 2000 + 16) * FLOE_MIB));
    int code = mdb_env_open(d->env, path, MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC | MDB_WRITEMAP, 0600);
    unlink(path);
    check_lmdb(code);
    close(fd);
    free(path);
}

static void write_databases(void *argument) {
    dataset *d = argument;
    MDB_txn *txn;
    check_lmdb(mdb_txn_begin(d->env, NULL, 0, &txn));
    for (size_t part = 0; part < d->parts; part++) {
        MDB_cursor *cursor;
        check_lmdb(mdb_dbi_open(txn, (char[]){(char)('0' + part), 0}, MDB_CREATE, d->databases + part));
        check_lmdb(mdb_drop(txn, d->databases[part], 0));
        check_lmdb(mdb_cursor_open(txn, d->databases[part], &cursor));
        for (size_t i = part; i < d->count; i += d->parts) {
            MDB_val name = {NAME, d->names[i]}, target = {VALUE, (void *)value};
            check_lmdb(mdb_cursor_put(cursor, &name, &target, MDB_APPEND));
        }
        mdb_cursor_close(cursor);
    }
    check_lmdb(mdb_txn_commit(txn));
}

static void open_databases(dataset *d) {
    check_lmdb(mdb_txn_begin(d->env, NULL, MDB_RDONLY, &d->reader));
    for (size_t part = 0; part < d->parts; part++)
        check_lmdb(mdb_cursor_open(d->reader, d->databases[part], d->cursors + part));
}

static void iterate_database(void *argument) {
    dataset *d = argument;
    MDB_val name, target;
    size_t bytes = 0;
    for (MDB_cursor_op op = MDB_FIRST; !mdb_cursor_get(d->cursors[0], &name, &target, op); op = MDB_NEXT)
        bytes += name.mv_size + target.mv_size;
    expect(bytes == d->count * (NAME + VALUE), "the cursor gave the wrong records");
}

/* A merged seek moves every cursor, and takes the least name. */
static void seek_databases(void *argument) {
    dataset *d = argument;
    for (size_t i = 0; i < SEEKS; i++) {
        const void *least = NULL, *its_target = NULL;
        for (size_t part = 0; part < d->parts; part++) {
            MDB_val name = {NAME, d->sought[i]}, target;
            if (mdb_cursor_get(d->cursors[part], &name, &target, MDB_SET_RANGE)) continue;
            if (!least || memcmp(name.mv_data, least, NAME) < 0)
                least = name.mv_data, its_target = target.mv_data;
        }
        expect(least && is_record(least, its_target, d->sought[i]), "a cursor missed");
    }
}

/* ---- Measuring ---- */

static void dataset_init(dataset *d, size_t count, size_t parts, bool unaligned) {
    *d = (dataset){.count = count, .parts = parts, .unaligned = unaligned};
    d->names = calloc(count, sizeof *d->names);
    d->sought = calloc(SEEKS, sizeof *d->sought);
    expect(d->names && d->sought, "out of memory");
    for (size_t i = 0; i < count; i++)
        snprintf(d->names[i], NAME + 1, "refs/heads/branch-%08zu", i % 100000000);
    uint64_t random = 1;
    for (size_t i = 0; i < SEEKS; i++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        memcpy(d->sought[i], d->names[(random >> 33) % count], NAME);
    }
    create_databases(d);
}

static void dataset_fill(dataset *d) {
    write_tables(d);
    open_tables(d);
    write_databases(d);
    open_databases(d);
}

static void dataset_release(dataset *d) {
    floe_reftable_iter_free(d->it);
    for (size_t part = 0; part < d->parts; part++) {
        floe_reftable_close(d->tables[part]);
        floe_source_close(d->sources[part]);
        floe_buf_release(d->bytes + part);
        mdb_cursor_close(d->cursors[part]);
    }
    mdb_txn_abort(d->reader);
    mdb_env_close(d->env);
    free(d->names);
    free(d->sought);
}

static uint64_t rounds;

static void race_lmdb(const char *row, dataset *d, size_t steps, void (*ours)(void *),
                      void (*theirs)(void *)) {
    race(row, rounds, d, steps, (contender){"floeberg", ours, 0}, (contender){"LMDB", theirs, 0});
}

int main(int count, char **words) {
    expect(count == 3, "usage: bench_reftable ROUNDS REFS");
    rounds = number_argument(words[1]);
    uint64_t refs = number_argument(words[2]);
    expect(refs >= 100 && refs <= 100000000, "REFS must be from 100 to 100000000");
    dataset d;
    dataset_init(&d, refs, 1, false);
    race_lmdb("Reftable: write a record", &d, refs, write_tables, write_databases);
    dataset_fill(&d);
    race_lmdb("Reftable: iterate a record", &d, refs, iterate_tables, iterate_database);
    race_lmdb("Reftable: seek, 1 table", &d, SEEKS, seek_tables, seek_databases);
    dataset_release(&d);

    dataset_init(&d, refs, MOST_PARTS, false);
    dataset_fill(&d);
    race_lmdb("Reftable: seek, 8 merged", &d, SEEKS, seek_tables, seek_databases);
    dataset_release(&d);

    dataset_init(&d, refs / 10, 1, true);
    dataset_fill(&d);
    race_lmdb("Reftable: find, unaligned, a tenth the size", &d, SEEKS, find_in_tables, seek_databases);
    dataset_release(&d);
    return 0;
}
