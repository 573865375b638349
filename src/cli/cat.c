/* floeberg cat */
#include "output.h"
#include "session.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* Small files are read together, up to these limits. A larger one streams, with this much read-ahead. */
enum { BATCH_BYTES = 8 << 20, BATCH_FILES = 4096, READ_AHEAD_BYTES = 12 << 20 };

typedef struct {
    uint64_t offset, length;
} range;

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *parse_number(const char *text, uint64_t *out) {
    char *end;
    if (!isdigit((unsigned char)*text)) return NULL;
    errno = 0;
    *out = strtoull(text, &end, 10);
    return errno ? NULL : end;
}

static floe_status parse_range(cli_call *call, range *out, floe_error *err) {
    const char *text = cli_value(call, FLAG_RANGE);
    *out = (range){0, UINT64_MAX};
    if (!text) return FLOE_OK;
    const char *rest = parse_number(text, &out->offset);
    if (rest && *rest++ == ':' && (!*rest || ((rest = parse_number(rest, &out->length)) && !*rest)))
        return FLOE_OK;
    return cli_misuse(call, err, "--range takes OFFSET:LENGTH in bytes, such as 0:1024, not '%.200s'", text);
}

static floe_status stream(floe_store *store, const floe_entry *entry, range part, floe_error *err) {
    floe_blob *blob;
    CLI_TRY(floe_blob_open_entry(store, entry, &blob, err));
    floe_blob_set_buffer_size(blob, READ_AHEAD_BYTES);
    uint64_t left = entry->size - part.offset;
    floe_status s =
        floe_blob_copy(blob, part.offset, part.length < left ? part.length : left, cli_output_sink(), err);
    floe_blob_close(blob);
    return s;
}

/* How many of the first entries are wanted whole and fit in one batch. */
static size_t measure_batch(const floe_entry *entries, size_t count, range part, size_t *bytes) {
    size_t n = 0;
    for (*bytes = 0; n < count && n < BATCH_FILES; *bytes += entries[n++].size)
        if (part.offset || entries[n].size > part.length || entries[n].size > BATCH_BYTES - *bytes) break;
    return n;
}

static floe_status print_batch(floe_store *store, const floe_entry *entries, size_t count, size_t bytes,
                               floe_error *err) {
    void *places[BATCH_FILES];
    uint8_t *data = malloc(bytes + 1), *next = data;
    if (!data) return cli_no_memory(err);
    for (size_t i = 0; i < count; next += entries[i++].size) places[i] = next;
    floe_status s = floe_store_read_entries(store, entries, count, places, err);
    if (!s) cli_write(data, bytes);
    free(data);
    return s ? s : cli_output_check(err);
}

static floe_status print_files(floe_store *store, const floe_entry *entries, size_t count, range part,
                               floe_error *err) {
    for (size_t i = 0; i < count; i++)
        if (part.offset > entries[i].size)
            return floe_error_set(err, FLOE_INVALID,
                                  "--range starts at byte %" PRIu64
                                  ", past the end of '%.500s', which has %" PRIu64,
                                  part.offset, entries[i].path, entries[i].size);
    for (size_t at = 0, n, bytes; at < count; at += n ? n : 1) {
        n = measure_batch(entries + at, count - at, part, &bytes);
        CLI_TRY(n ? print_batch(store, entries + at, n, bytes, err) : stream(store, entries + at, part, err));
    }
    return FLOE_OK;
}

static floe_status run(cli_call *call, floe_error *err) {
    range part;
    CLI_TRY(parse_range(call, &part, err));
    CLI_TRY(cli_open_store(call, 0, err));
    size_t count = call->operands.count - 1;
    floe_entry *entries = calloc(count, sizeof *entries);
    if (!entries) return cli_no_memory(err);
    floe_status s = floe_store_follow_many(call->store, call->operands.items + 1, count, entries, err);
    if (!s) s = print_files(call->store, entries, count, part, err);
    free(entries);
    return s;
}

const cli_command cli_cat = {
    .name = "cat",
    .operands = {"STORE", "PATH..."},
    .flags = FLAGS_OF_READS | FLAG(RANGE),
    .summary = "print files",
    .description =
        "Prints the files one after another. Bytes are checked against their checksum before they are\n"
        "printed. So a range fetches whole blocks of 8 KiB, or the whole pages of a compressed file.",
    .examples =
        {
            {"store notes/today.txt", "one file"},
            {"s3://bucket/clips intro.mp4 --range 0:1024", "the first KiB of a file"},
            {"store config.json --at 3", "a file as it was in version 3"},
        },
    .run = run,
};
