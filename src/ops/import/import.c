/* What all steps of an import share: its options, the files that it finds, and some messages. */
#include "ops/import/import.h"

#include "ops/import/member_names.h"
#include "ops/labels/naming.h"
#include "util/options.h"

#include <stdlib.h>
#include <sys/stat.h>

static floe_status check_naming(const floe_add_options *o, floe_error *err) {
    floe_text_options options = {.path_column = o->path_column, .path_template = o->path_template};
    floe_naming naming;
    floe_status s = floe_naming_init(&naming, &options, err);
    floe_naming_release(&naming);
    return s;
}

static floe_status check_options(const floe_add_options *o, floe_error *err) {
    if (o->flags & FLOE_ADD_KEEP_LINKS && o->flags & FLOE_ADD_FOLLOW_LINKS)
        return floe_fail(err, FLOE_INVALID, "symbolic links can be kept or followed, but not both");
    if (!o->unpacker &&
        (o->name_encoding || o->path_column || o->path_template || o->flags & FLOE_ADD_UNPACK_INTO_FOLDERS))
        return floe_fail(err, FLOE_INVALID, "the options for archives need unpacking to be turned on");
    FLOE_TRY(check_naming(o, err));
    floe_name_decoder decoder;
    floe_status s = floe_name_decoder_init(&decoder, o->name_encoding, err);
    floe_name_decoder_release(&decoder);
    FLOE_TRY(s);
    floe_unpacker u;
    floe_sized_copy(&u, o->unpacker);
    if (o->unpacker && !(u.claims_name && u.claims_content && u.open && u.next && u.read && u.close))
        return floe_fail(err, FLOE_INVALID, "the unpacker lacks one of its calls");
    if ((o->after || o->through) && o->flags & (FLOE_ADD_MIRROR | FLOE_ADD_RESUME))
        return floe_fail(err, FLOE_INVALID, "an import of a range of names can neither mirror nor resume");
    return FLOE_OK;
}

floe_status floe_import_take_options(floe_import *import, const floe_add_options *options, floe_error *err) {
    floe_add_options taken;
    FLOE_TRY(floe_options_take(&taken, options,
                               FLOE_ADD_MIRROR | FLOE_ADD_CHECKSUM | FLOE_ADD_RESUME |
                                   FLOE_ADD_IGNORE_MISSING | FLOE_ADD_KEEP_LINKS | FLOE_ADD_FOLLOW_LINKS |
                                   FLOE_ADD_UNPACK_INTO_FOLDERS | FLOE_ADD_NO_COMPRESSION,
                               err));
    FLOE_TRY(check_options(&taken, err));
    return floe_filter_init(&import->filter, &taken, err);
}

floe_found *floe_found_new(floe_import_source *source, floe_view folder, floe_view name, const char *tag) {
    floe_view prefix = floe_buf_view(&source->import->filter.prefix);
    size_t length = prefix.len + folder.len + name.len, tag_size = tag ? strlen(tag) + 1 : 0;
    floe_found *file = malloc(sizeof *file + length + 1 + tag_size);
    if (!file) return NULL;
    *file = (floe_found){.source = source, .path = floe_view_at(file->text, length)};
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

/* The relative path and the tag follow, each with a NUL, and then the origin or the labels. */
typedef struct {
    floe_import_source *source;
    uint64_t size, changed_ns, stamp;
    int64_t modified_us;
    uint32_t mode, labels_length;
    bool natural_time, has_tag, has_origin, is_member, is_row;
} encoded_found;

void floe_found_encode(const floe_found *f, floe_buf *out) {
    encoded_found head = {f->source,
                          f->size,
                          f->changed_ns,
                          f->stamp,
                          f->modified_us,
                          f->mode,
                          (uint32_t)f->labels.len,
                          f->natural_time,
                          f->tag,
                          f->origin.path,
                          f->is_member,
                          f->is_row};
    floe_buf_append(out, &head, sizeof head);
    floe_buf_append(out, f->relative.data, f->relative.len + 1);
    if (f->tag) floe_buf_append(out, f->tag, strlen(f->tag) + 1);
    if (f->origin.path) floe_buf_append(out, &f->origin, sizeof f->origin);
    floe_buf_view_append(out, f->labels);
}

floe_status floe_found_decode(floe_view encoded, floe_found **out, floe_error *err) {
    encoded_found head;
    memcpy(&head, encoded.data, sizeof head);
    const char *relative = (const char *)encoded.data + sizeof head;
    floe_found *f = *out = floe_found_new(head.source, floe_view_of(""), floe_view_of(relative),
                                          head.has_tag ? relative + strlen(relative) + 1 : NULL);
    if (!f) return floe_no_memory(err);
    f->size = head.size;
    f->changed_ns = head.changed_ns;
    f->stamp = head.stamp;
    f->modified_us = head.modified_us;
    f->mode = head.mode;
    f->natural_time = head.natural_time;
    f->is_member = head.is_member;
    f->is_row = head.is_row;
    f->labels = floe_view_from(encoded, encoded.len - head.labels_length);
    if (!head.has_origin) return FLOE_OK;
    memcpy(&f->origin, encoded.data + encoded.len - sizeof f->origin, sizeof f->origin);
    f->origin.path = (const char *)f->relative.data;
    return FLOE_OK;
}

floe_status floe_found_changed(const floe_found *file, const char *what, floe_error *err) {
    return floe_fail(err, FLOE_CONFLICT, "%s %s while it was being read", floe_found_quote(file), what);
}

const char *floe_special_kind(uint32_t mode) {
    if (S_ISREG(mode) || S_ISLNK(mode)) return NULL;
    return S_ISFIFO(mode) ? "FIFO" : S_ISSOCK(mode) ? "socket" : "device";
}

floe_status floe_refuse_own_store(const floe_import_source *source, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "the source %s is the store itself", floe_quote(source->root));
}

void floe_skip_own_store(const floe_import_source *source, floe_view relative) {
    floe_store_warn(source->import->store, "skipped %s: it is the store itself",
                    floe_quote_in(source, relative));
}
