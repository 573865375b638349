/* One commit from many machines. Each worker ends a transaction with floe_txn_stage, which gives a fragment:
 * a short byte string that names the listings, packs and index shards that it wrote. One process gathers the
 * fragments and publishes them with floe_store_commit.
 *
 * Nobody sees staged files before that. gc removes those that are never committed, once they are older than
 * its age for uncommitted objects, and a purge voids every fragment that was begun before it. */
#ifndef FLOEBERG_STAGE_H
#define FLOEBERG_STAGE_H

#include <floeberg/store.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef floe_status (*floe_survey_visitor)(void *context, const char *name, uint64_t size, floe_error *err);

/* Visits the files and archives that floe_txn_add would find, in byte order of their names below the source:
 * those are the bounds for giving each worker a range. Any status but FLOE_OK ends the call. */
FLOE_API floe_status floe_store_survey(floe_store *store, const char *const *sources, size_t count,
                                       const floe_add_options *options, floe_survey_visitor visit,
                                       void *context, floe_error *err);

/* Ends a transaction that has only put and added files: makes them durable, and commits nothing. The caller
 * gives `*fragment` to floe_free. It has a few hundred bytes for each listing and pack, and holds no
 * credentials. FLOE_EXISTS if one of its paths is both a file and a folder. FLOE_CONFLICT where
 * floe_txn_commit would say so. FLOE_INVALID if it has conditions, which no fragment carries. */
FLOE_API floe_status floe_txn_stage(floe_txn *txn, uint8_t **fragment, size_t *length, floe_error *err);

/* A path that two fragments hold is FLOE_EXISTS. Without this flag, the later fragment wins. */
enum { FLOE_COMMIT_UNIQUE = 1 };

typedef struct {
    size_t size;
    uint64_t flags;
    const char *message; /* UTF-8 */
} floe_commit_options;
#define FLOE_COMMIT_OPTIONS_INIT FLOE_SIZED(floe_commit_options)

/* Publishes the files of all the fragments as floe_txn_commit would, and reads no content. They replace the
 * files that the store has at their paths, and keep their attributes as a put does. A fragment that is given
 * twice counts once, at its later place. It is fastest if the fragments' ranges of paths overlap neither each
 * other nor the store's files.
 *
 * One bad fragment refuses the call: FLOE_CORRUPT for damaged bytes, FLOE_INVALID for one of another store,
 * FLOE_UNSUPPORTED for one that a release with another format has staged,
 * and FLOE_CONFLICT for one that was committed before, that gc or purge has voided, or that gives an
 * attribute another value than a writer has given it since. No failure harms the other fragments. A fragment
 * is committed once for all branches, even if all its files lost to later ones, and whatever has become of
 * them since. One without files changes nothing, and may be given again. `out` may be NULL. */
FLOE_API floe_status floe_store_commit(floe_store *store, const floe_view *fragments, size_t count,
                                       const floe_commit_options *options, floe_commit_result *out,
                                       floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
