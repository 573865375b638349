/* Reads a text file that a person saved, as a stream of UTF-8. */
#include "text_file.h"

#include "call.h"
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { PIECE = 1 << 15, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = 0xfc00 };

typedef struct {
    const char *name;
    floe_sink sink;
    uint64_t offset;
    enum { BYTES, UTF16_LITTLE, UTF16_BIG } encoding;
    uint32_t high; /* the first half of a pair, until the second comes */
} reader;

const char *cli_text_file_name(const char *path) { return strcmp(path, "-") ? path : "standard input"; }

static floe_status fail_to_read(const char *name, floe_error *err) {
    CLI_TRY(cli_check_stop(err));
    return floe_error_set(err, FLOE_IO, "cannot read %.200s: %s", name, strerror(errno));
}

static floe_status refuse_utf16(const reader *r, floe_error *err) {
    return floe_error_set(err, FLOE_INVALID, "%.200s is not valid UTF-16 at byte %" PRIu64, r->name,
                          r->offset);
}

static size_t encode_utf8(uint32_t code, uint8_t *out) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    for (size_t i = more; i; i--, code >>= 6) out[i] = 0x80 | (code & 0x3f);
    out[0] = leads[more] | (uint8_t)code;
    return more + 1;
}

static floe_status convert_utf16(reader *r, floe_view in, floe_error *err) {
    uint8_t out[2 * PIECE];
    size_t used = 0, upper = r->encoding == UTF16_LITTLE;
    for (size_t at = 0; at + 1 < in.len; at += 2, r->offset += 2) {
        uint32_t unit = (uint32_t)in.data[at + upper] << 8 | in.data[at + 1 - upper];
        if (((unit & SURROGATE_MASK) == LOW_SURROGATE) != (r->high != 0)) return refuse_utf16(r, err);
        if ((unit & SURROGATE_MASK) == HIGH_SURROGATE) {
            r->high = unit;
            continue;
        }
        if (r->high) unit = 0x10000 + ((r->high - HIGH_SURROGATE) << 10) + (unit - LOW_SURROGATE);
        r->high = 0;
        used += encode_utf8(unit, out + used);
    }
    if (in.len % 2 || (in.len < PIECE && r->high)) return refuse_utf16(r, err);
    return r->sink.write(r->sink.self, (floe_view){out, used}, err);
}

/* Only the last piece is short, so no other splits a UTF-16 unit. */
static floe_status read_piece(int fd, const char *name, uint8_t *piece, size_t *length, floe_error *err) {
    for (*length = 0; *length < PIECE;) {
        CLI_TRY(cli_check_stop(err));
        ssize_t n = read(fd, piece + *length, PIECE - *length);
        if (!n) break;
        if (n > 0)
            *length += (size_t)n;
        else if (!cli_may_retry(fd, POLLIN))
            return fail_to_read(name, err);
    }
    return FLOE_OK;
}

static floe_status read_all(reader *r, int fd, bool raw, floe_error *err) {
    uint8_t piece[PIECE];
    size_t length = PIECE;
    for (bool sniff = !raw; length == PIECE; sniff = false) {
        CLI_TRY(read_piece(fd, r->name, piece, &length, err));
        if (sniff && length >= 2 && !memcmp(piece, "\xff\xfe", 2)) r->encoding = UTF16_LITTLE;
        if (sniff && length >= 2 && !memcmp(piece, "\xfe\xff", 2)) r->encoding = UTF16_BIG;
        floe_view bytes = {piece, length};
        CLI_TRY(r->encoding == BYTES ? r->sink.write(r->sink.self, bytes, err)
                                     : convert_utf16(r, bytes, err));
    }
    return FLOE_OK;
}

floe_status cli_text_file_read(const char *path, bool raw, floe_sink sink, floe_error *err) {
    reader r = {.name = cli_text_file_name(path), .sink = sink};
    if (!strcmp(path, "-")) return read_all(&r, STDIN_FILENO, raw, err);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return fail_to_read(path, err);
    floe_status s = read_all(&r, fd, raw, err);
    close(fd);
    return s;
}
