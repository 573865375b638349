/* Writes, lists, reads and deletes files, then goes back a version.  Usage: store FOLDER-OR-S3-URL */
#include <floeberg/store.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static floe_error error;

static void check(floe_status status) {
    if (status == FLOE_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static void put_text(floe_txn *txn, const char *path, const char *text, const char *attributes) {
    floe_put_options options = FLOE_PUT_OPTIONS_INIT;
    options.attributes = attributes;
    check(floe_txn_put(txn, path, (floe_view){(const uint8_t *)text, strlen(text)}, &options, &error));
}

static void list_files(floe_store *store) {
    floe_listing *listing;
    const floe_entry *entry;
    printf("version %" PRIu64 ":\n", floe_store_version(store));
    check(floe_listing_open(store, NULL, FLOE_LISTING_RECURSIVE, &listing, &error));
    while (check(floe_listing_next(listing, &entry, &error)), entry)
        printf("  %s, %" PRIu64 " bytes\n", entry->path, entry->size);
    floe_listing_close(listing);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s FOLDER-OR-S3-URL\n", argv[0]);
        return 2;
    }
    floe_store *store;
    floe_store_options options = FLOE_STORE_OPTIONS_INIT;
    options.flags = FLOE_STORE_CREATE;
    check(floe_store_open(argv[1], &options, &store, &error));

    /* A transaction's changes appear together, as one version. */
    floe_txn *txn;
    check(floe_txn_begin(store, NULL, &txn, &error));
    put_text(txn, "cats/tom.txt", "meow", "{\"label\": \"cat\"}");
    put_text(txn, "dogs/rex.txt", "woof woof", NULL);
    check(floe_txn_commit(txn, NULL, &error));
    floe_txn_free(txn);
    list_files(store);

    char earlier[24];
    snprintf(earlier, sizeof earlier, "%" PRIu64, floe_store_version(store));

    check(floe_txn_begin(store, NULL, &txn, &error));
    check(floe_txn_delete(txn, (const char *[]){"dogs"}, 1, FLOE_DELETE_RECURSIVE, &error));
    check(floe_txn_commit(txn, NULL, &error));
    floe_txn_free(txn);
    list_files(store);
    floe_store_close(store);

    /* The earlier version still has the deleted file. */
    options = (floe_store_options)FLOE_STORE_OPTIONS_INIT;
    options.at = earlier;
    check(floe_store_open(argv[1], &options, &store, &error));
    uint8_t *data;
    size_t length;
    check(floe_store_read(store, "dogs/rex.txt", &data, &length, &error));
    printf("dogs/rex.txt in version %s: %s\n", earlier, (const char *)data);
    floe_free(data);
    floe_store_close(store);
    return 0;
}
