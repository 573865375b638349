/* Reads REFs, and keeps names from being mistaken for another kind of them. */
#include "table/resolve.h"

#include "iceberg/timeline.h"
#include "util/hash.h"
#include "util/iso_time.h"
#include "util/text.h"

#include <floeberg/history.h>
#include <stdio.h>

#define DIGITS "0123456789"

static bool is_number(const char *text) { return *text && !text[strspn(text, DIGITS)]; }

static floe_status find_version(const floe_metadata *metadata, const char *digits, const floe_snapshot **out,
                                floe_error *err) {
    uint64_t version;
    if (!floe_parse_decimal(floe_view_of(digits), &version) ||
        version > (uint64_t)metadata->last_sequence_number)
        return floe_fail(err, FLOE_NOT_FOUND, "there is no version %.100s: the newest is %" PRId64, digits,
                         metadata->last_sequence_number);
    *out = version ? floe_metadata_snapshot_at(metadata, (int64_t)version) : NULL;
    if (*out || !version) return FLOE_OK;
    return floe_fail(err, FLOE_EXPIRED,
                     "version %" PRIu64 " has expired: log, tag and branch list the versions that remain",
                     version);
}

/* After the version and a dash, an identity has this many hex digits for the table, and then for the
 * snapshot.
 */
enum { PART_DIGITS = 8 };

void floe_version_identity(const floe_metadata *metadata, const floe_snapshot *snapshot,
                           char out[FLOE_IDENTITY_SIZE]) {
    snprintf(out, FLOE_IDENTITY_SIZE, "%" PRIu64 "-%08" PRIx32 "%08" PRIx32, floe_snapshot_version(snapshot),
             (uint32_t)floe_hash(floe_view_of(metadata->uuid)), snapshot ? (uint32_t)snapshot->id : 0);
}

static bool is_identity(const char *text) {
    const char *dash = text + strspn(text, DIGITS);
    return dash > text && dash - text < FLOE_DECIMAL_SIZE && *dash == '-' &&
           strlen(dash + 1) == 2 * PART_DIGITS && strspn(dash + 1, DIGITS "abcdef") == 2 * PART_DIGITS;
}

static floe_status find_identity(const floe_metadata *metadata, const char *identity,
                                 const floe_snapshot **out, floe_error *err) {
    char version[FLOE_DECIMAL_SIZE] = "", found[FLOE_IDENTITY_SIZE];
    const char *dash = strchr(identity, '-');
    memcpy(version, identity, (size_t)(dash - identity));
    *out = NULL;
    floe_status s = find_version(metadata, version, out, err);
    floe_version_identity(metadata, *out, found);
    /* Of a version that has expired, only the table can be told. */
    if (s == FLOE_EXPIRED ? !strncmp(dash, strchr(found, '-'), 1 + PART_DIGITS)
                          : !s && !strcmp(identity, found))
        return s;
    return floe_fail(err, FLOE_CONFLICT,
                     "the store has been replaced by another, or by an earlier copy: it lacks the version %s",
                     identity);
}

floe_status floe_ref_resolve(const floe_metadata *metadata, const char *ref, bool *is_branch,
                             const floe_snapshot **out, floe_error *err) {
    int64_t time_us;
    *is_branch = false;
    if (is_number(ref)) return find_version(metadata, ref, out, err);
    if ((*out = floe_metadata_ref(metadata, ref, is_branch))) return FLOE_OK;
    if ((*is_branch = !strcmp(ref, FLOE_MAIN_BRANCH))) return FLOE_OK;
    if (is_identity(ref)) return find_identity(metadata, ref, out, err);
    if (floe_time_parse(floe_view_of(ref), &time_us))
        return floe_timeline_find(metadata, time_us / 1000, out, err);
    return floe_fail(err, FLOE_NOT_FOUND, "there is no version, branch or tag %s: %s", floe_quote(ref),
                     strspn(ref, DIGITS) ? "a time is written as 2025-01-31T14:05:00Z"
                                         : "tag and branch list the names");
}

static const char *flaw_of(const char *name) {
    floe_view text = floe_view_of(name);
    int64_t time_us;
    if (!text.len) return "it is empty";
    if (text.len > FLOE_MAX_REF_NAME) return "it is longer than 255 bytes";
    if (floe_utf8_valid_prefix(text) < text.len) return "it is not valid UTF-8";
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] == 0x7f) return "it holds a control character";
    if (name[0] == ' ' || name[text.len - 1] == ' ') return "it starts or ends with a space";
    if (name[0] == '-') return "it reads as a flag";
    if (!strcmp(name, FLOE_CONTENT_TAG)) return "floeberg keeps the store's packs under that name";
    if (is_number(name)) return "it reads as a version; put a letter before it";
    return floe_time_parse(text, &time_us) ? "it reads as a time; put a letter before it" : NULL;
}

floe_status floe_ref_check_name(const char *name, floe_error *err) {
    const char *flaw = flaw_of(name);
    if (!flaw) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s cannot name a tag or a branch: %s", floe_quote(name), flaw);
}
