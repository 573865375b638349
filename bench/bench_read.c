/* Times reading local files by name, in random order, beside LMDB. Both copy each file into one buffer, and
 * floeberg also checks its checksum. LMDB keeps one read transaction open, which is its fastest way. */
#include <floeberg/store.h>

#include "measure.h"
#include "util/bytes.h"
#include "util/hash.h"
#include "util/text.h"

#include <ftw.h>
#include <lmdb.h>

enum { FILES = 100000, FILE_BYTES = 8192, ROUNDS = 7, NAME_SIZE = 32 };

static char names[FILES][NAME_SIZE];
static uint8_t content[FILE_BYTES];

static uint64_t scramble(uint64_t number) { return floe_hash(floe_view_at(&number, sizeof number)); }

/* Incompressible, and it starts with the file's name. */
static floe_view content_of(size_t file) {
    for (size_t at = 0; at < FILE_BYTES; at += 8)
        floe_store_le(content + at, scramble(file * FILE_BYTES + at), 8);
    memcpy(content, names[file], NAME_SIZE);
    return (floe_view){content, FILE_BYTES};
}

static void fill_store(const char *folder) {
    floe_store_options options = {.size = sizeof options, .flags = FLOE_STORE_CREATE};
    floe_store *store;
    floe_txn *txn;
    check(floe_store_open(folder, &options, &store, &error));
    check(floe_txn_begin(store, NULL, &txn, &error));
    for (size_t i = 0; i < FILES; i++) check(floe_txn_put(txn, names[i], content_of(i), NULL, &error));
    check(floe_txn_commit(txn, NULL, &error));
    floe_txn_free(txn);
    floe_store_close(store);
}

static MDB_env *fill_lmdb(const char *path, MDB_dbi *table) {
    MDB_env *env;
    MDB_txn *txn;
    check_lmdb(mdb_env_create(&env));
    check_lmdb(mdb_env_set_mapsize(env, (size_t)FILES * FILE_BYTES * 2));
    check_lmdb(mdb_env_open(env, path, MDB_NOSUBDIR, 0600));
    check_lmdb(mdb_txn_begin(env, NULL, 0, &txn));
    check_lmdb(mdb_dbi_open(txn, NULL, 0, table));
    for (size_t i = 0; i < FILES; i++) {
        MDB_val key = {strlen(names[i]), names[i]}, value = {content_of(i).len, content};
        check_lmdb(mdb_put(txn, *table, &key, &value, MDB_APPEND));
    }
    check_lmdb(mdb_txn_commit(txn));
    return env;
}

static void shuffle_names(void) {
    for (size_t i = FILES; i > 1; i--) {
        char moved[NAME_SIZE], *other = names[scramble(i) % i];
        memcpy(moved, other, NAME_SIZE);
        memmove(other, names[i - 1], NAME_SIZE);
        memcpy(names[i - 1], moved, NAME_SIZE);
    }
}

static double read_store(floe_store *store) {
    uint64_t start = processor_ns();
    for (size_t i = 0; i < FILES; i++) {
        floe_entry entry;
        check(floe_store_stat(store, names[i], &entry, &error));
        check(floe_store_read_entry(store, &entry, content, &error));
        expect(!memcmp(content, names[i], NAME_SIZE), "floeberg gave the wrong file");
    }
    return (double)(processor_ns() - start) / FILES;
}

static double read_lmdb(MDB_txn *txn, MDB_dbi table) {
    uint64_t start = processor_ns();
    for (size_t i = 0; i < FILES; i++) {
        MDB_val key = {strlen(names[i]), names[i]}, value;
        check_lmdb(mdb_get(txn, table, &key, &value));
        memcpy(content, value.mv_data, value.mv_size);
        expect(!memcmp(content, names[i], NAME_SIZE), "LMDB gave the wrong file");
    }
    return (double)(processor_ns() - start) / FILES;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int remove_entry(const char *path, const struct stat *st, int kind, struct FTW *walk) {
    (void)st, (void)kind, (void)walk;
    return remove(path);
}

int main(void) {
    const char *temporary = getenv("TMPDIR");
    char *folder = floe_format("%s/floeberg-bench-XXXXXX", temporary ? temporary : "/tmp");
    expect(folder && mkdtemp(folder), "cannot make a temporary folder");
    char *store_folder = floe_format("%s/store", folder), *lmdb_path = floe_format("%s/lmdb", folder);
    for (int i = 0; i < FILES; i++) snprintf(names[i], NAME_SIZE, "class%03d/image%07d.jpg", i / 1000, i);

    floe_store *store;
    MDB_dbi table;
    MDB_txn *txn;
    fill_store(store_folder);
    MDB_env *env = fill_lmdb(lmdb_path, &table);
    check(floe_store_open(store_folder, NULL, &store, &error));
    check_lmdb(mdb_txn_begin(env, NULL, MDB_RDONLY, &txn));
    shuffle_names();

    double ours[ROUNDS], theirs[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        ours[round] = read_store(store);
        theirs[round] = read_lmdb(txn, table);
    }
    printf("Read by name, C: %d files of 8 KiB, in nanoseconds of processor time (target: 1x LMDB)\n", FILES);
    printf("%-28s %10s %10s %8s\n", "", "floeberg", "LMDB", "speed");
    printf("%-28s %10.0f %10.0f %7.2fx\n", "first pass, with page faults", *ours, *theirs, *theirs / *ours);
    qsort(ours, ROUNDS, sizeof *ours, by_value);
    qsort(theirs, ROUNDS, sizeof *theirs, by_value);
    printf("%-28s %10.0f %10.0f %7.2fx\n", "median pass", ours[ROUNDS / 2], theirs[ROUNDS / 2],
           theirs[ROUNDS / 2] / ours[ROUNDS / 2]);

    mdb_txn_abort(txn);
    mdb_env_close(env);
    floe_store_close(store);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(lmdb_path);
    free(store_folder);
    free(folder);
    return 0;
}
