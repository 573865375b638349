/* How floeberg spells a metadata file. It is plain JSON, laid out so that a long history needs no parser:
 *
 *     {"floeberg-checksum":"XXH3:<16 hex>","floeberg-commit":"<32 hex>",<other members>,
 *     "snapshots":[
 *     {"sequence-number":1,"snapshot-id":5,"parent-snapshot-id":4,"timestamp-ms":9,<other members>},
 *     <one snapshot a line: the content snapshot, then the versions by ascending sequence number>
 *     ],"snapshot-log":[<entries>]}
 *
 * The checksum covers all that follows the comma after it. A stub has one other member, and no history. */
#ifndef FLOE_ICEBERG_METADATA_TEXT_H
#define FLOE_ICEBERG_METADATA_TEXT_H

#include "iceberg/metadata.h"
#include "util/cursor.h"

#define FLOE_CHECKSUM_MEMBER "floeberg-checksum"
#define FLOE_COMMIT_MEMBER "floeberg-commit"
#define FLOE_STUB_MEMBER "floeberg-stub"

/* How much of one of our files tells it from any other: the checksum and the commit id. */
enum { FLOE_METADATA_IDENTITY_SIZE = 96 };

/* ---- Writing ---- */

/* A file is its start, its history, then the seal. `root` has at least one member. */
void floe_metadata_text_start(floe_buf *out, const char *commit_id, const json_t *root);
floe_status floe_metadata_text_seal(floe_buf *text, floe_error *err);

/* The history is: its start, each snapshot, the log's start, the log's entries, its end. */
#define FLOE_HISTORY_START ",\n\"snapshots\":["
#define FLOE_LOG_START "\n],\"snapshot-log\":["
#define FLOE_HISTORY_END "]}"
void floe_history_add(floe_buf *out, floe_view snapshot);
/* Appends the entries of the array `log`, from `first` on. */
void floe_log_spell(floe_buf *out, const json_t *log, size_t first);

/* Appends a snapshot's line. `snapshot` has whole numbers as its id, sequence number and time. */
void floe_snapshot_spell(floe_buf *out, const json_t *snapshot);

/* Replaces `out` with what stands in for an old version. `commit_id` may be empty. */
floe_status floe_metadata_stub(const char *commit_id, floe_buf *out, floe_error *err);

/* ---- Reading ---- */

/* Checks the checksum if there is one, and parses the members. `*history` is left empty unless the file is in
 * this layout; if it is, `*root` lacks the snapshots and their log. */
floe_status floe_metadata_text_parse(floe_view text, const char *object, json_t **root, floe_cursor *history,
                                     floe_error *err);

/* Fills in the snapshots and the log of `metadata`, which then borrows the cursor's bytes. */
floe_status floe_history_parse(floe_cursor history, floe_metadata *metadata, floe_error *err);

/* Copies the commit id among a file's members: empty if there is none. */
void floe_metadata_commit_id(const json_t *root, char out[FLOE_COMMIT_ID_SIZE]);
/* The same from a whole file, which is checked. */
floe_status floe_metadata_read_commit_id(floe_view text, const char *object, char out[FLOE_COMMIT_ID_SIZE],
                                         floe_error *err);
/* The same from the start of a file, unchecked. */
void floe_metadata_peek_commit_id(floe_view start, char out[FLOE_COMMIT_ID_SIZE]);

#endif
