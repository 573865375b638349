/* Commits by creating the next numbered metadata file, and keeps the hint on the head.
 *
 * The file is created only if its name is free, so of all writers that build on one parent, exactly one wins.
 * A writer may not learn the outcome, as when a reply is lost. Each file therefore starts with a random
 * commit id: the writer reads the file back, and the id tells whose it is. The hint follows the commit, and a
 * failure to write it is only a warning, since floeberg itself never relies on it (head.c). */
#include "iceberg/catalog/private.h"

#include <assert.h>
#include <stdlib.h>

enum { ATTEMPTS = 3, FIRST_PAUSE_US = 10000, LONGEST_PAUSE_US = 1000000, CHECKS = 16 };
/* After an interruption: how long to wait for the write's reply, and as long again to find out without it. */
enum { INTERRUPT_GRACE_US = 750000 };

floe_status floe_catalog_open(floe_backend *backend, const floe_env *env, bool single_writer,
                              floe_catalog **out, floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_catalog){.backend = backend, .env = env, .single_writer = single_writer};
    return FLOE_OK;
}

void floe_catalog_close(floe_catalog *catalog) { free(catalog); }

floe_status floe_catalog_load(floe_catalog *catalog, floe_metadata *held, uint64_t known, floe_metadata **out,
                              floe_error *err) {
    return floe_head_load(catalog->backend, held, known, out, &(uint64_t){0}, err);
}

char *floe_catalog_locate(const floe_catalog *catalog, const floe_metadata *metadata) {
    char name[FLOE_METADATA_NAME_SIZE];
    return floe_backend_url(catalog->backend, floe_metadata_name(metadata->number, name));
}

/* Adds the way out to a server's refusal of conditional writes. */
static floe_status with_remedy(floe_status s, floe_error *err) {
    if (s != FLOE_UNSUPPORTED || !err) return s;
    return floe_fail(err, s,
                     "%s; if nobody else writes to this store, declare a single writer (--single-writer)",
                     err->message);
}

static floe_status check_server(floe_catalog *catalog, const floe_metadata *head, floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_status s = floe_backend_check_if_absent(catalog->backend, floe_metadata_name(head->number, name),
                                                 floe_buf_view(&head->text), err);
    if (!s) atomic_store(&catalog->swap_checked, true);
    return with_remedy(s, err);
}

/* The check needs a file that is unchanged, so it moves on to the head if `held` has become a stub. */
floe_status floe_catalog_check_swap(floe_catalog *catalog, floe_metadata *held, floe_error *err) {
    if (catalog->single_writer || atomic_load(&catalog->swap_checked)) return FLOE_OK;
    floe_status s = check_server(catalog, held, err);
    for (unsigned checks = 1; checks < CHECKS && (s == FLOE_CONFLICT || s == FLOE_NOT_FOUND); checks++) {
        floe_metadata *head;
        FLOE_TRY(floe_catalog_load(catalog, held, 0, &head, err));
        s = check_server(catalog, head, err);
        floe_metadata_release(head);
    }
    return s;
}

typedef struct {
    const floe_catalog *catalog;
    const floe_metadata *next;
    char name[FLOE_METADATA_NAME_SIZE];
    bool in_doubt; /* a write has failed in a way that may have left the file in place */
} commit;

typedef enum { OURS, THEIRS, ABSENT, UNREADABLE } owner;

/* Whose commit has the name. */
static owner read_back(const commit *c, floe_error *err) {
    floe_buf text = {0};
    char commit_id[FLOE_COMMIT_ID_SIZE];
    floe_status s = floe_backend_get(c->catalog->backend, c->name, 0, FLOE_METADATA_MAX, &text, err);
    if (floe_is_absent(c->catalog->backend, s)) return ABSENT;
    if (!s) s = floe_metadata_read_commit_id(floe_buf_view(&text), c->name, commit_id, err);
    floe_buf_release(&text);
    return s ? UNREADABLE : strcmp(commit_id, c->next->commit_id) ? THEIRS : OURS;
}

static floe_status lost_race(const commit *c, floe_error *err) {
    return floe_fail(err, FLOE_CONFLICT, "another writer has committed %s to %s", c->name,
                     floe_quote(floe_backend_location(c->catalog->backend)));
}

static floe_status unknown_outcome(const commit *c, floe_error *err) {
    return floe_wrap(err, FLOE_UNKNOWN_OUTCOME, "the commit of %s to %s may or may not have happened",
                     c->name, floe_quote(floe_backend_location(c->catalog->backend)));
}

/* Writes the file. Every failure that may leave it in place, now or later, is FLOE_UNKNOWN_OUTCOME or
 * FLOE_EXISTS: after a retry inside the backend, the file that exists may be this one. */
static floe_status write_file(const commit *c, floe_error *err) {
    bool conditional = !c->catalog->single_writer;
    floe_upload *upload;
    FLOE_TRY(
        floe_backend_create(c->catalog->backend, c->name, conditional ? FLOE_IF_ABSENT : 0, &upload, err));
    floe_status s = floe_upload_write(upload, floe_buf_view(&c->next->text), err);
    bool sent = !s;
    if (sent) s = floe_upload_finish(upload, err);
    floe_upload_free(upload);
    /* A backend tells of a lost reply only for a conditional create. */
    if (sent && s && (s == FLOE_INTERRUPTED || (!conditional && s != FLOE_DENIED)))
        return FLOE_UNKNOWN_OUTCOME;
    return conditional ? with_remedy(s, err) : s;
}

/* Writing the same bytes again is safe, and is the only way to be sure of a request that may still be on its
 * way: whichever arrives first makes the commit. */
static floe_status create_file(commit *c, floe_error *err) {
    bool taken = false;
    floe_status s = FLOE_OK;
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        const floe_env *env = c->catalog->env;
        if (attempt &&
            floe_sleep_us(env, floe_backoff_us(env, attempt, FIRST_PAUSE_US, LONGEST_PAUSE_US), NULL))
            break;
        if (!taken) s = write_file(c, err);
        if (!attempt) floe_interrupt_defer(INTERRUPT_GRACE_US);
        if (!s) return FLOE_OK;
        c->in_doubt |= s == FLOE_EXISTS || s == FLOE_UNKNOWN_OUTCOME;
        if (s == FLOE_CONFLICT) continue; /* S3's 409: a rival's request was under way, and may have failed */
        if (!c->in_doubt) return s;
        owner found = read_back(c, s == FLOE_EXISTS ? err : NULL);
        if (found == OURS) return FLOE_OK;
        if (found == THEIRS) return lost_race(c, err);
        taken = s == FLOE_EXISTS && found == UNREADABLE;
    }
    return c->in_doubt ? unknown_outcome(c, err) : s;
}

/* Nothing guards a single writer's create, but a commit on an old head can still be caught. */
static floe_status check_absent(const commit *c, floe_error *err) {
    uint64_t newest = c->next->number - 1;
    FLOE_TRY(floe_numbers_advance(c->catalog->backend, &newest, err));
    return newest < c->next->number ? FLOE_OK : lost_race(c, err);
}

#define ENGINES_MISS "other engines may miss the newest commits"

static void warn_of_hint(floe_status s, floe_error *warning) {
    if (s) floe_error_prefix(warning, s, ENGINES_MISS " until a later write mends the hint");
    warning->status = s;
}

/* A first hint that overwrites nothing needs no probe. */
static floe_status write_first_hint(floe_backend *backend, floe_error *err) {
    floe_status s = floe_backend_put(backend, FLOE_HINT_NAME, FLOE_IF_ABSENT, floe_view_of("1"), err);
    return s == FLOE_EXISTS ? FLOE_OK : s;
}

static floe_status publish(floe_catalog *catalog, const floe_metadata *next, floe_error *warning,
                           floe_error *err) {
    commit c = {.catalog = catalog, .next = next};
    floe_metadata_name(next->number, c.name);
    if (!next->commit_id[0] || !next->number)
        return floe_fail(err, FLOE_INVALID, "%s lacks a commit id or a number", c.name);
    if (next->number > FLOE_METADATA_NUMBER_MAX)
        return floe_fail(err, FLOE_INVALID, "%s is past the limit of %d metadata files", c.name,
                         FLOE_METADATA_NUMBER_MAX);
    if (catalog->single_writer) FLOE_TRY(check_absent(&c, err));
    FLOE_TRY(create_file(&c, err));
    floe_backend *backend = catalog->backend;
    floe_status hinted = next->number == 1 && !catalog->single_writer
                             ? write_first_hint(backend, warning)
                             : floe_hint_write(backend, next->number, warning);
    /* On a local disk, a file that can be read back need not be durable. Writing the hint syncs its folder.
     */
    if (hinted && c.in_doubt && floe_backend_abilities(backend).folder) {
        floe_error_copy(err, warning);
        return unknown_outcome(&c, err);
    }
    warn_of_hint(hinted, warning);
    return FLOE_OK;
}

floe_status floe_catalog_commit(floe_catalog *catalog, const floe_metadata *next, floe_parent_check *check,
                                floe_error *warning, floe_error *err) {
    assert(!warning->status);
    if (check) FLOE_TRY(floe_parent_check_finish(check, next, err));
    /* A user who interrupts should learn whether the commit happened, so it is finished if that is quick. */
    floe_interrupt_defer(INTERRUPT_GRACE_US);
    floe_status s = publish(catalog, next, warning, err);
    floe_interrupt_defer(0);
    return s;
}

static floe_status find_numbers(floe_backend *backend, floe_metadata *held, uint64_t *head, uint64_t *hint,
                                floe_error *err) {
    floe_metadata *metadata;
    FLOE_TRY(floe_head_load(backend, held, 0, &metadata, hint, err));
    *head = metadata->number;
    floe_metadata_release(metadata);
    return FLOE_OK;
}

floe_status floe_catalog_mend(floe_catalog *catalog, floe_metadata *held, floe_error *warning,
                              floe_error *err) {
    floe_backend *backend = catalog->backend;
    uint64_t head, hint;
    FLOE_TRY(find_numbers(backend, held, &head, &hint, err));
    if (hint != head) warn_of_hint(floe_hint_write(backend, head, warning), warning);
    return FLOE_OK;
}

floe_status floe_catalog_audit(floe_catalog *catalog, floe_metadata *held, floe_error *warning,
                               floe_error *err) {
    floe_backend *backend = catalog->backend;
    uint64_t head, hint;
    FLOE_TRY(find_numbers(backend, held, &head, &hint, err));
    floe_status s = floe_catalog_check_complete(catalog, err);
    if (s && !floe_is_absent(backend, s)) return s; /* a reader need not have the right to list */
    FLOE_TRY(floe_hint_await(backend, catalog->env, head, &hint, err));
    if (hint < head)
        floe_error_set(warning, FLOE_CORRUPT,
                       FLOE_HINT_NAME " does not name v%" PRIu64 ".metadata.json, so " ENGINES_MISS
                                      ": any command that writes mends the hint",
                       head);
    return FLOE_OK;
}
