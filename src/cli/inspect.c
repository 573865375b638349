/* floeberg inspect: opens a file, and tells its format by its first bytes. */
#include "inspect.h"

#include "remote.h"

#include <inttypes.h>
#include <string.h>

enum { MAGIC_LENGTH = 4, HEAD_LENGTH = 16 };

static floe_status describe(floe_source *source, bool json, floe_error *err) {
    uint8_t head[HEAD_LENGTH] = {0};
    uint64_t length = floe_source_length(source);
    CLI_TRY(floe_source_read(source, 0, length < sizeof head ? (size_t)length : sizeof head, head, err));
    if (!memcmp(head, "PFA1", MAGIC_LENGTH)) return cli_inspect_puffin(source, json, err);
    if (!memcmp(head, "REFT", MAGIC_LENGTH)) return cli_inspect_reftable(source, json, err);
    if (!memcmp(head, "PAR1", MAGIC_LENGTH)) return cli_inspect_pack(source, json, err);
    if (!memcmp(head + 4, "\xd1\xd3\x39\x64", MAGIC_LENGTH))
        return cli_inspect_bitmap(source, FLOE_BITMAP_DV_BLOB, json, err);
    /* A 64-bit bitmap has no magic. It is a count of 8 bytes and, unless that is 0, a key of 4 bytes and the
     * cookie of a 32-bit bitmap. */
    bool is_empty = length == 8 && !memcmp(head, (uint8_t[8]){0}, 8);
    bool has_cookie = (head[12] == 0x3a || head[12] == 0x3b) && head[13] == 0x30;
    if (is_empty || (has_cookie && !head[7]))
        return cli_inspect_bitmap(source, FLOE_BITMAP_PORTABLE, json, err);
    return floe_error_set(err, FLOE_CORRUPT,
                          "'%.500s' is no Puffin, reftable or pack file: its %" PRIu64
                          " bytes have none of their magic numbers at byte 0",
                          floe_source_name(source), length);
}

static floe_status open_object(const cli_call *call, const char *url, floe_backend **bucket,
                               floe_source **out, floe_error *err) {
    const char *key;
    floe_object object;
    CLI_TRY(cli_bucket_open(call, url, bucket, &key, err));
    CLI_TRY(floe_backend_stat(*bucket, key, &object, err));
    return floe_backend_open_source(*bucket, key, object.size, 0, out, err);
}

static floe_status run(cli_call *call, floe_error *err) {
    const char *file = call->operands.items[0];
    floe_backend *bucket = NULL;
    floe_source *source = NULL;
    floe_status s = cli_is_s3_url(file) ? open_object(call, file, &bucket, &source, err)
                                        : floe_source_open_file(file, &source, err);
    if (!s) s = describe(source, cli_has(call, FLAG_JSON), err);
    floe_source_close(source);
    cli_bucket_close(call, bucket);
    return s;
}

const cli_command cli_inspect = {
    .name = "inspect",
    .operands = {"FILE"},
    .summary = "describe a Puffin, reftable, listing or pack file",
    .description =
        "Describes a Puffin file and its deletion vectors or a reftable, whoever wrote it, or a listing or\n"
        "a pack. FILE is a local path or an s3:// URL. With --json, each line has a `kind`: vector, blob,\n"
        "ref, log, row or item.",
    .examples =
        {
            {"deletes.puffin --json", "every position of each deletion vector"},
            {".git/reftable/0x000000000001-0x000000000002-4c7f5b2a.ref",
             "the refs and logs of a table of git's"},
        },
    .run = run,
};
