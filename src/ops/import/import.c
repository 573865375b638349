/* Found files, and the messages that all kinds of source share. */
#include "ops/import/import.h"

#include <stdlib.h>
#include <sys/stat.h>

floe_found *floe_found_new(floe_feed *feed, floe_view folder, floe_view name, const char *tag) {
    floe_view prefix = floe_buf_view(&feed->import->filter.prefix);
    size_t length = prefix.len + folder.len + name.len, tag_size = tag ? strlen(tag) + 1 : 0;
    floe_found *file = malloc(sizeof *file + length + 1 + tag_size);
    if (!file) return NULL;
    *file = (floe_found){.feed = feed, .path = floe_view_at(file->text, length)};
    file->relative = floe_view_from(file->path, prefix.len);
    char *end = mempcpy(file->text, prefix.data, prefix.len);
    end = mempcpy(end, folder.data, folder.len);
    end = mempcpy(end, name.data, name.len);
    *end = 0;
    if (tag) file->tag = memcpy(end + 1, tag, tag_size);
    return file;
}

void floe_found_free_chain(floe_found *first) {
    for (floe_found *next; first; first = next) {
        next = first->next;
        free(first);
    }
}

floe_status floe_found_changed(const floe_found *file, const char *what, floe_error *err) {
    return floe_fail(err, FLOE_CONFLICT, "%s %s while it was being read", floe_found_quote(file), what);
}

const char *floe_special_kind(uint32_t mode) {
    if (S_ISREG(mode) || S_ISLNK(mode)) return NULL;
    return S_ISFIFO(mode) ? "FIFO" : S_ISSOCK(mode) ? "socket" : "device";
}

floe_status floe_feed_refuse_store(const floe_feed *feed, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "the source %s is the store itself", floe_quote(feed->root));
}

void floe_feed_skip_store(const floe_feed *feed, floe_view relative) {
    floe_store_warn(feed->import->store, "skipped %s: it is the store itself",
                    floe_feed_quote(feed, relative));
}
