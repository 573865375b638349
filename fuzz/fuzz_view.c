/* Fuzzes the parsers behind views: the input is edits to a saved view, and the text of attributes. */
#include "edits.h"
#include "table/attributes.h"
#include "util/hash.h"

#include <floeberg/view.h>

enum { FILES = 12, HASH_BYTES = 8 };

static floe_error error;
static floe_store *store;
static floe_buf sound;

static void commit_files(int first, int end) {
    floe_txn *txn;
    must(floe_txn_begin(store, NULL, &txn, &error));
    for (int i = first; i < end; i++) {
        char path[] = {(char)('a' + i % 2), '/', (char)('a' + i), 0};
        must(floe_txn_put(txn, path, floe_view_of(path), NULL, &error));
    }
    if (first) must(floe_txn_copy(txn, "a/a", "a/copy", NULL, 0, &error));
    must(floe_txn_commit(txn, NULL, &error));
    floe_txn_free(txn);
}

/* Half the files of two packs, one of which has replaced files and a copy. */
static void set_up(void) {
    floe_store_options options = {sizeof options, FLOE_STORE_CREATE, .cache_dir = "off"};
    floe_subset_filter filter = {sizeof filter, .folder = "a"};
    floe_subset *all, *half;
    must(floe_backend_open_memory(&options.backend, &error));
    must(floe_store_open(NULL, &options, &store, &error));
    commit_files(0, 8);
    commit_files(6, FILES);
    must(floe_subset_open(store, &all, &error));
    must(floe_subset_narrow(all, &filter, &half, &error));
    must(floe_subset_save(half, &sound.data, &sound.len, &error));
    floe_subset_close(half);
    floe_subset_close(all);
}

static void try_saved(floe_view edits) {
    floe_buf saved = {0};
    floe_subset *subset;
    must(floe_buf_set(&saved, (floe_view){sound.data, sound.len - HASH_BYTES}, &error));
    apply_edits(&saved, edits);
    floe_buf_le(&saved, floe_hash(floe_buf_view(&saved)), HASH_BYTES);
    floe_status s = floe_subset_load(store, floe_buf_view(&saved), &subset, &error);
    floe_buf_release(&saved);
    if (s == FLOE_INVALID || s == FLOE_NOT_FOUND || s == FLOE_CONFLICT || refused(s)) return;
    for (uint64_t position = 0; position < floe_subset_count(subset); position++) {
        floe_batch *batch;
        floe_entry entry;
        must(floe_subset_take(subset, &position, 1, &batch, &error));
        must(floe_subset_stat(subset, batch->entries->path, &entry, &error));
        if (entry.listing != batch->entries->listing || entry.row != batch->entries->row) abort();
        floe_batch_free(batch);
    }
    floe_subset_close(subset);
}

/* A pack's attributes are not checked when they are read, so any text has to be safe. */
static void try_attributes(floe_view text) {
    floe_condition where = {"k", "1"};
    floe_buf copy = {0}, checked = {0}, merged = {0};
    bool matched = floe_attributes_match(text, NULL, &where, 1);
    floe_attributes_merge(text, floe_view_of("{\"k\":1}"), &merged, &error);
    must(floe_buf_set(&copy, text, &error));
    if (!memchr(text.data, 0, text.len) && !floe_attributes_check(floe_buf_string(&copy), &checked, &error)) {
        if (floe_attributes_match(floe_buf_view(&checked), NULL, &where, 1) != matched) abort();
        must(floe_attributes_merge(floe_buf_view(&checked), floe_view_of("{\"k\":1}"), &merged, &error));
        must(floe_attributes_check(floe_buf_string(&merged), &checked, &error));
        if (!floe_attributes_match(floe_buf_view(&checked), NULL, &where, 1)) abort();
    }
    floe_buf_release(&copy);
    floe_buf_release(&checked);
    floe_buf_release(&merged);
}

/* Skimming ends in the same state, however the text is cut into pieces. */
static void try_pieces(floe_view text) {
    floe_json_skim whole = {0}, bytewise = {0};
    while (whole.at < text.len) floe_json_skim_step(&whole, text);
    for (size_t i = 0; i < text.len; i++) {
        bytewise.at = 0;
        floe_json_skim_step(&bytewise, floe_view_at(text.data + i, 1));
    }
    if (whole.depth != bytewise.depth || whole.in_string != bytewise.in_string) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!store) set_up();
    try_saved(floe_view_at(data, size));
    try_attributes(floe_view_at(data, size));
    try_pieces(floe_view_at(data, size));
    return 0;
}
