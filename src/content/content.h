/* The reader of files' bytes. An open store has one, which threads share.
 *
 * Every read takes the same steps: plan the requests, fetch, unpack what is compressed, check against the
 * checksum, and fetch once more from cold storage if that does not match. Callers name a file by its entry,
 * whose path goes into messages. A symbolic link's content is its target. */
#ifndef FLOE_CONTENT_CONTENT_H
#define FLOE_CONTENT_CONTENT_H

#include "content/open_packs.h"
#include "content/pages.h"
#include "content/suffix_cache.h"
#include "io/planner.h"
#include "util/error.h"

typedef struct {
    floe_backend *backend; /* through the hot tier, if there is one */
    floe_backend *folder;  /* the cold storage if it is a folder, and else NULL */
    const floe_env *env;
    floe_plan_options plan;
    uint64_t read_ahead_bytes; /* that all blobs share. 0 is the default */
    size_t suffix_bytes;       /* of memory, for the cache of suffixes */
    unsigned load_threads;     /* for suffixes, which wait for the storage */
    unsigned copy_threads;     /* for files in open packs. 0 is one for each processor */
} floe_content_options;

typedef struct {
    floe_content_options options;
    floe_budget *read_ahead;
    floe_open_packs open_packs;
    floe_pages pages;
    floe_suffix_cache suffix_cache;
} floe_content;

/* Borrows what `options` points to. */
floe_status floe_content_new(const floe_content_options *options, floe_content **out, floe_error *err);
void floe_content_free(floe_content *content);
/* Forgets all suffixes and pages, and the packs whose keys are not in `kept`, while other threads may be
 * reading. */
void floe_content_forget(floe_content *content, const floe_map *kept);

/* Gives entries that were made from rows the places of their bytes, which every read below needs. */
static inline floe_status floe_content_place(floe_content *content, floe_entry *entries, size_t count,
                                             const floe_suffix_options *options, floe_error *err) {
    return floe_entries_place(&content->suffix_cache, entries, count, options, err);
}

/* ---- Whole files ---- */

floe_status floe_content_read_one(floe_content *content, const floe_entry *entry, void *data,
                                  floe_error *err);
/* Reads each file into `data[i]`, and holds at most `budget` bytes besides. 0 is the default. */
floe_status floe_content_fill(floe_content *content, const floe_entry *entries, size_t count,
                              void *const *data, uint64_t budget, floe_error *err);
/* Reads through the planner. Each file goes to `data[i]` if `data` is not NULL, and to `visit` if that is not
 * NULL. Visits come in the order of `entries`. A file that arrives sooner waits in memory, which is at most a
 * stripe's worth if they are sorted by pack and item. */
floe_status floe_content_read(floe_content *content, const floe_entry *entries, size_t count,
                              void *const *data, floe_range_visitor visit, void *context, floe_error *err);

/* The longest request that still lets many share `budget`, in a transfer of about `total` bytes. */
uint64_t floe_content_request_bytes(const floe_content *content, uint64_t budget, uint64_t total);
/* The bytes between two files that are worth reading to save a request. */
uint64_t floe_content_merge_gap(const floe_content *content);
/* Whether the pack's files are read straight from a local disk, which leaves nothing to fetch ahead. */
static inline bool floe_content_is_local(floe_content *content, uint64_t pack, bool format_1) {
    return floe_open_packs_descriptor(&content->open_packs, pack, format_1) >= 0;
}

/* Adds the file's path to a failure to read it. A missing pack is damage, not a missing file. */
floe_status floe_content_failure(floe_status s, const char *path, floe_error *err);

/* ---- Steps that the readers in this folder share ---- */

/* FLOE_CORRUPT if no pack could hold a file at that place. */
floe_status floe_content_check_place(const floe_entry *entry, floe_error *err);
/* The item's pack, for the planner. `sources` keeps it: see floe_sources_get. */
floe_status floe_content_source(floe_content *content, floe_map *sources, const floe_pack_item *item,
                                floe_source **out, floe_error *err);
/* Reads one file through the backend, and once more if `flags` allow that and it seems damaged. */
floe_status floe_content_fetch(floe_content *content, const floe_entry *entry, unsigned flags, void *data,
                               floe_error *err);
/* Takes a compressed item from the reader's page, the cache or an open pack. False for any reason at all. */
bool floe_content_unpack_nearby(floe_content *content, floe_page_reader *reader, const floe_pack_item *item,
                                void *data);

/* ---- Files of any length (stream.c) ---- */

/* A longer file is better streamed than held. */
enum { FLOE_STREAMED_ABOVE = 8 << 20 };

floe_status floe_content_open(floe_content *content, const floe_entry *entry, floe_blob **out,
                              floe_error *err);
/* Streams the first `length` bytes of a file, checked as floe_blob_copy does. */
floe_status floe_content_copy(floe_content *content, const floe_entry *entry, uint64_t length, floe_sink sink,
                              floe_error *err);

#endif
