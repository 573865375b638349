/* Tar: how it starts, and whether it has truly ended. */
#include "reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 512, SUM = 148, SUM_BYTES = 8 };

bool floe_tar_starts(floe_view bytes) {
    if (bytes.len < BLOCK) return false;
    char field[SUM_BYTES + 1] = {0};
    long stated = strtol(memcpy(field, bytes.data + SUM, SUM_BYTES), NULL, 8), sum = 0, high_bytes = 0;
    for (size_t i = 0; i < BLOCK; i++) {
        uint8_t byte = i >= SUM && i < SUM + SUM_BYTES ? ' ' : bytes.data[i];
        sum += byte;
        high_bytes += byte >> 7;
    }
    return stated && (stated == sum || stated == sum - 256 * high_bytes); /* old tars added signed bytes */
}

static bool is_zero(floe_view bytes) {
    return !bytes.len || (!bytes.data[0] && !memcmp(bytes.data, bytes.data + 1, bytes.len - 1));
}

bool floe_tar_is_empty(floe_view bytes) {
    return bytes.len >= BLOCK && is_zero((floe_view){bytes.data, BLOCK});
}

static floe_status start(floe_archive_reader *r, floe_error *err) {
    if (archive_read_support_format_tar(r->archive)) return floe_no_memory(err);
    /* On macOS, "._name" would otherwise vanish into its neighbour. */
    archive_read_set_format_option(r->archive, "tar", "mac-ext", NULL);
    return floe_window_feed(r->window, r->archive, false, err);
}

/* The names of a pax header are UTF-8, unless their writer could not decode them. Others may be anything. */
static floe_status amend(floe_archive_reader *r, struct archive_entry *entry, floe_member *m,
                         floe_error *err) {
    (void)entry, (void)err;
    if (archive_format(r->archive) == ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE) m->flags = FLOE_MEMBER_UTF8;
    return FLOE_OK;
}

/* Reads to the very end, where a compressed stream has its checksum. A header that was overwritten with zeros
 * looks like the end marker, so what follows that must hold no member. */
static floe_status check_end(floe_archive_reader *r, floe_error *err) {
    floe_window *w = r->window;
    uint64_t marker = (uint64_t)archive_read_header_position(r->archive);
    uint64_t at = (uint64_t)archive_filter_bytes(r->archive, 0);
    bool unmarked = at == marker, lone = at == marker + BLOCK, ignored = false;
    floe_window_seek(w, at);
    for (floe_view rest; (rest = floe_window_take(w)).len; at += rest.len) {
        if (is_zero(rest)) continue;
        bool more = lone || !r->members;
        for (size_t i = 0; i < rest.len && !more; i += BLOCK)
            more = floe_tar_starts((floe_view){rest.data + i, rest.len - i});
        if (more)
            return floe_error_set(err, FLOE_CORRUPT,
                                  "the archive goes on after its end marker at byte %" PRIu64
                                  ": it is damaged, or is several joined, which have to be added one by one",
                                  marker);
        ignored = true;
    }
    FLOE_TRY(floe_window_status(w, err));
    if (unmarked) return floe_archive_cut(w, err);
    if (ignored) r->packed.input.warn(r->packed.input.self, "the bytes after its end marker are ignored");
    return FLOE_OK;
}

/* In a UTF-8 locale libarchive would compose the accents of pax names. In this one it keeps their bytes. */
const floe_archive_format floe_tar_format = {
    .locales = {"C"}, .start = start, .amend = amend, .check_end = check_end};
