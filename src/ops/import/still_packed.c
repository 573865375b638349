/* Knows archives of every kind by their names and their first bytes. */
#include "ops/import/still_packed.h"

#include <fnmatch.h>
#include <strings.h>
#include <sys/stat.h>

enum { MOST_NAMED = 10, TAR_MAGIC_AT = 257 };

/* The last ending of a name, without its dot. */
static const char *ending_of(const floe_found *file) {
    const char *dot = strrchr((const char *)file->relative.data, '.');
    return dot && !strchr(dot, '/') ? dot + 1 : "";
}

#define is_one_of(ending, patterns) (!fnmatch("@(" patterns ")", ending, FNM_EXTMATCH | FNM_CASEFOLD))

/* Whether it is named as an archive with one more ending after that. */
static bool extends_archive_name(const floe_found *file) {
    char stem[FLOE_MAX_PATH];
    size_t length = file->relative.len - strlen(ending_of(file)) - 1;
    if (!*ending_of(file) || length >= sizeof stem) return false;
    *(char *)mempcpy(stem, file->relative.data, length) = 0;
    return file->source->import->filter.unpacker.claims_name(stem);
}

floe_status floe_refuse_archive_part(const floe_found *file, floe_error *err) {
    const char *ending = ending_of(file), *advice = NULL;
    if ((*ending == 'z' || *ending == 'Z') && is_one_of(ending, "z[0-9][0-9]"))
        advice = "Unpack it with '7z x NAME.zip', and add the folder";
    /* As 7-Zip and split number them. */
    else if (extends_archive_name(file) && is_one_of(ending, "[0-9][0-9]|[0-9][0-9][0-9]|a[a-z]|part?*"))
        advice = "Join the parts with 'cat NAME.* > NAME', and add the result in their place";
    if (!advice) return FLOE_OK;
    return floe_fail(err, FLOE_UNSUPPORTED, "cannot unpack %s: it is a part of a split archive. %s",
                     floe_found_quote(file), advice);
}

static bool has_magic(floe_view start) {
    /* Zip, 7z, rar, gzip, xz, zstd and lz4. */
    static const char *const magics[] = {"PK\3\4",          "7z\xbc\xaf\x27\x1c", "Rar!\x1a\x07",
                                         "\x1f\x8b\x08",    "\xfd\x37zXZ",        "\x28\xb5\x2f\xfd",
                                         "\x04\x22\x4d\x18"};
    for (size_t i = 0; i < FLOE_COUNT(magics); i++)
        if (floe_view_starts(start, floe_view_of(magics[i]))) return true;
    if (start.len <= TAR_MAGIC_AT + 8) return false;
    const uint8_t *magic = start.data + TAR_MAGIC_AT;
    return !memcmp(magic, "ustar\00000", 8) || !memcmp(magic, "ustar  ", 8);
}

static bool looks_packed(const floe_import *import, const floe_found *file, floe_view start) {
    const char *ending = ending_of(file);
    if (!S_ISREG(file->mode)) return false;
    /* These are zips inside, but programs read them whole. */
    if (has_magic(start))
        return !is_one_of(ending, "docx|xlsx|pptx|odt|ods|odp|epub|npz|pt|pth|ckpt|keras|jar|apk|kmz");
    static const char *const endings[] = {"rar", "zipx", "cab",  "cpio", "iso", "gz", "bz2",
                                          "xz",  "zst",  "lzma", "lz",   "lz4", "tlz"};
    for (size_t i = 0; i < FLOE_COUNT(endings); i++)
        if (!strcasecmp(ending, endings[i])) return true;
    return import->filter.unpacker.claims_name((const char *)file->relative.data) ||
           (!strcmp(ending, "Z") && extends_archive_name(file));
}

void floe_warn_if_packed(floe_import *import, const floe_found *file, floe_view start) {
    if (!import->filter.options.unpacker || !looks_packed(import, file, start)) return;
    if (++import->still_packed > MOST_NAMED) return;
    floe_store_warn(import->store, "%s is stored packed: %s", floe_quote_view(file->path),
                    file->is_member
                        ? "an archive inside an archive is not unpacked. Get it, and add it with --unpack"
                        : "only tar, zip and 7z are unpacked, and in a folder only if their endings say so");
}

void floe_warn_of_other_packed(const floe_import *import) {
    if (import->still_packed > MOST_NAMED)
        floe_store_warn(import->store, "%" PRIu64 " files in all look like archives, and are stored packed",
                        import->still_packed);
}
