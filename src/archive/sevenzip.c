/* 7z: names and modes as the 7z command gives them. */
#include "reader.h"

#include <string.h>
#include <sys/stat.h>

#define MAGIC "7z\xbc\xaf\x27\x1c"

bool floe_7z_starts(floe_view bytes) {
    return bytes.len >= strlen(MAGIC) && !memcmp(bytes.data, MAGIC, strlen(MAGIC));
}

static floe_status start(floe_archive_reader *r, floe_error *err) {
    FLOE_TRY(floe_7z_header_read(r->window, &r->name, &r->names_length, err));
    if (archive_read_support_format_7zip(r->archive)) return floe_no_memory(err);
    return floe_window_feed(r->window, r->archive, true, err);
}

static floe_status amend(floe_archive_reader *r, struct archive_entry *entry, floe_member *m,
                         floe_error *err) {
    (void)entry;
    m->name = r->next_name < r->names_length ? r->name + r->next_name : NULL;
    if (m->name) r->next_name += strlen(m->name) + 1;
    m->flags = FLOE_MEMBER_UTF8;
    /* A 7z from Windows has no modes, and libarchive lets everybody write its files. */
    m->mode &= ~(uint32_t)(S_ISUID | S_ISGID | S_ISVTX | S_IWGRP | S_IWOTH);
    if (!(m->mode & S_IFMT)) m->mode |= S_IFREG;
    /* A link's target is read with its header, and only the message shows a bad checksum. */
    const char *cause = archive_error_string(r->archive);
    return cause && strstr(cause, "CRC") ? floe_window_explain(r->window, r->archive, err) : FLOE_OK;
}

static floe_status check_end(floe_archive_reader *r, floe_error *err) {
    if (r->next_name >= r->names_length) return FLOE_OK;
    return floe_error_set(err, FLOE_CORRUPT, "the archive is damaged: it has more names than members");
}

const floe_archive_format floe_7z_format = {.locales = {"C.UTF-8", "en_US.UTF-8", "C"},
                                            .seeks = true,
                                            .start = start,
                                            .amend = amend,
                                            .check_end = check_end};
