/* Times reading local files by name, in random order, beside LMDB.
 *
 *     bench_read ROUNDS FILES
 *
 * Both copy each file into one buffer, and floeberg also checks its checksum. LMDB keeps one read transaction
 * open, which is its fastest way. */
#include <floeberg/store.h>

#include "files.h"
#include "measure.h"
#include "util/text.h"

#include <ftw.h>
#include <lmdb.h>

enum { FILE_BYTES = 8192 };

static size_t files;
static char (*names)[NAME_SIZE];
static uint8_t content[FILE_BYTES];

typedef struct {
    floe_store *store;
    MDB_txn *txn;
    MDB_dbi table;
} readers;

static floe_view content_of(size_t file) {
    fill_file(file, content, FILE_BYTES);
    return (floe_view){content, FILE_BYTES};
}

static void fill_store(const char *folder) {
    floe_store_options options = {.size = sizeof options, .flags = FLOE_STORE_CREATE};
    floe_store *store;
    floe_txn *txn;
    check(floe_store_open(folder, &options, &store, &error));
    check(floe_txn_begin(store, NULL, &txn, &error));
    for (size_t i = 0; i < files; i++) check(floe_txn_put(txn, names[i], content_of(i), NULL, &error));
    check(floe_txn_commit(txn, NULL, &error));
    floe_txn_free(txn);
    floe_store_close(store);
}

static MDB_env *fill_lmdb(const char *path, MDB_dbi *table) {
    MDB_env *env;
    MDB_txn *txn;
    check_lmdb(mdb_env_create(&env));
    check_lmdb(mdb_env_set_mapsize(env, files * FILE_BYTES * 2 + FLOE_MIB));
    check_lmdb(mdb_env_open(env, path, MDB_NOSUBDIR, 0600));
    check_lmdb(mdb_txn_begin(env, NULL, 0, &txn));
    check_lmdb(mdb_dbi_open(txn, NULL, 0, table));
    for (size_t i = 0; i < files; i++) {
        MDB_val key = {strlen(names[i]), names[i]}, value = {content_of(i).len, content};
        check_lmdb(mdb_put(txn, *table, &key, &value, MDB_APPEND));
    }
    check_lmdb(mdb_txn_commit(txn));
    return env;
}

static void shuffle_names(void) {
    for (size_t i = files; i > 1; i--) {
        char moved[NAME_SIZE], *other = names[scramble(i) % i];
        memcpy(moved, other, NAME_SIZE);
        memmove(other, names[i - 1], NAME_SIZE);
        memcpy(names[i - 1], moved, NAME_SIZE);
    }
}

static void read_store(void *argument) {
    const readers *r = argument;
    for (size_t i = 0; i < files; i++) {
        floe_entry entry;
        check(floe_store_stat(r->store, names[i], &entry, &error));
        check(floe_store_read_entry(r->store, &entry, content, &error));
        expect(!memcmp(content, names[i], NAME_SIZE), "floeberg gave the wrong file");
    }
}

static void read_lmdb(void *argument) {
    const readers *r = argument;
    for (size_t i = 0; i < files; i++) {
        MDB_val key = {strlen(names[i]), names[i]}, value;
        check_lmdb(mdb_get(r->txn, r->table, &key, &value));
        memcpy(content, value.mv_data, value.mv_size);
        expect(!memcmp(content, names[i], NAME_SIZE), "LMDB gave the wrong file");
    }
}

static int remove_entry(const char *path, const struct stat *st, int kind, struct FTW *walk) {
    (void)st, (void)kind, (void)walk;
    return remove(path);
}

int main(int count, char **words) {
    expect(count == 3, "usage: bench_read ROUNDS FILES");
    files = number_argument(words[2]);
    names = files ? calloc(files, sizeof *names) : NULL;
    expect(names, "cannot hold that number of names");
    const char *temporary = getenv("TMPDIR");
    char *folder = floe_format("%s/floeberg-bench-XXXXXX", temporary ? temporary : "/tmp");
    expect(folder && mkdtemp(folder), "cannot make a temporary folder");
    char *store_folder = floe_format("%s/store", folder), *lmdb_path = floe_format("%s/lmdb", folder);
    for (size_t i = 0; i < files; i++) name_of(i, names[i]);

    readers r;
    fill_store(store_folder);
    MDB_env *env = fill_lmdb(lmdb_path, &r.table);
    check(floe_store_open(store_folder, NULL, &r.store, &error));
    check_lmdb(mdb_txn_begin(env, NULL, MDB_RDONLY, &r.txn));
    shuffle_names();
    race("Read by name, C", number_argument(words[1]), &r, files, (contender){"floeberg", read_store, 0},
         (contender){"LMDB", read_lmdb, 0});

    mdb_txn_abort(r.txn);
    mdb_env_close(env);
    floe_store_close(r.store);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(lmdb_path);
    free(store_folder);
    free(folder);
    free(names);
    return 0;
}
