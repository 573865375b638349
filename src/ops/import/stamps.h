/* Remembers, on this machine, which source files were found to hold which content.
 *
 * A size and a time do not prove that a file is unchanged: times can be put back, and those of S3 are whole
 * seconds. What does change with every write is a local file's inode and ctime, or an object's ETag. A hash
 * of those is the file's stamp. A store has no place for stamps, so they are kept in the cache directory.
 *
 * A record says "a source with this stamp had the content of this row", which stays true for good and for any
 * store. So records can be lost, or written by an import that then fails, without harm. */
#ifndef FLOE_OPS_IMPORT_STAMPS_H
#define FLOE_OPS_IMPORT_STAMPS_H

#include "table/store.h"

/* Serves one thread at a time. */
typedef struct floe_stamps floe_stamps;

typedef enum { FLOE_STAMP_UNKNOWN, FLOE_STAMP_SAME, FLOE_STAMP_OTHER } floe_stamp_match;

/* Without a cache directory, or where it cannot be read or written, nothing is remembered. */
floe_status floe_stamps_open(const floe_store *store, floe_stamps **out, floe_error *err);
/* Writes what was added to the cache directory. */
void floe_stamps_close(floe_stamps *stamps);

/* A hash of the path, size, time and checksum of `row`. */
uint64_t floe_stamps_key(const floe_entry *row);
/* How `stamp` compares with those that earlier imports saved for a row with that key. */
floe_stamp_match floe_stamps_match(floe_stamps *stamps, uint64_t key, uint64_t stamp);
void floe_stamps_add(floe_stamps *stamps, const floe_entry *row, uint64_t stamp);

#endif
