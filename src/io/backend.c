/* The front of every backend: checks arguments, counts traffic and calls the implementation. */
#include "io/backend.h"

#include "io/trace.h"
#include "os/lock.h"
#include "util/cursor.h"
#include "util/text.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct floe_backend {
    floe_backend_ops ops;
    void *self;
    floe_abilities abilities;
    bool traced;
    atomic_uint_fast64_t requests, bytes_read, bytes_written;
    floe_backend *original; /* itself, unless it is an alias */
    floe_backend *base;     /* the storage under any aliases and caches */
    floe_missing_hook explain;
    void *explain_context;
    const char *version; /* for every read */
    char location[];
};

struct floe_upload {
    floe_backend *backend;
    void *self;
    uint64_t length;
    unsigned generation;
    bool marked, ended;
    char name[];
};

static void count_up(atomic_uint_fast64_t *counter, uint64_t n) {
    atomic_fetch_add_explicit(counter, n, memory_order_relaxed);
}

void floe_backend_trace(floe_backend *backend) { backend->traced = true; }

/* When a call that is to be traced begins, or else 0. */
static int64_t begin_call(const floe_backend *backend) {
    return backend->original->traced ? floe_monotonic_us() : 0;
}

static int64_t begin_request(const floe_backend *backend) {
    count_up(&backend->original->requests, 1);
    return begin_call(backend);
}

static floe_status end_call(const floe_backend *backend, int64_t began_us, const char *method,
                            const char *name, const char *range, floe_status s) {
    char *url = began_us ? floe_backend_url(backend, name) : NULL;
    const char *status = !s ? "ok" : s == FLOE_NOT_FOUND ? "missing" : s == FLOE_EXISTS ? "exists" : "failed";
    if (url) floe_trace(method, url, range, status, began_us, 1);
    free(url);
    return s;
}

/* Takes over `model.self`, unless the handle is to be an alias. */
static floe_status handle_new(floe_backend model, const char *location, floe_backend **out, floe_error *err) {
    floe_view place = floe_view_of(location);
    if (!(*out = malloc(sizeof **out + place.len + 1))) {
        if (!model.original) model.ops.close(model.self);
        return floe_no_memory(err);
    }
    if (!model.original) model.original = *out;
    if (!model.base) model.base = *out;
    **out = model;
    memcpy((*out)->location, place.data, place.len + 1);
    return FLOE_OK;
}

floe_status floe_backend_new(const floe_backend_ops *ops, void *self, const char *location,
                             floe_abilities abilities, floe_backend **out, floe_error *err) {
    floe_backend_ops o;
    floe_sized_copy(&o, ops);
    if (o.read_start && o.read_wait && o.read_cancel && o.create && o.upload_write && o.upload_finish &&
        o.upload_free && o.stat && o.list && o.remove && o.now && o.close &&
        !o.list_remnants == !o.remove_remnants)
        return handle_new((floe_backend){o, self, .abilities = abilities}, location, out, err);
    *out = NULL;
    if (o.close) o.close(self);
    return floe_fail(err, FLOE_INVALID, "a backend lacks a required call");
}

floe_status floe_backend_new_cache(const floe_backend_ops *ops, void *self, floe_backend *cold,
                                   floe_backend **out, floe_error *err) {
    return handle_new((floe_backend){*ops, self, cold->abilities, .base = cold->base}, cold->location, out,
                      err);
}

floe_status floe_backend_open_alias(floe_backend *original, floe_missing_hook explain, void *context,
                                    floe_backend **out, floe_error *err) {
    return handle_new((floe_backend){original->ops, original->self, original->abilities,
                                     .original = original->original, .base = original->base,
                                     .explain = explain, .explain_context = context},
                      original->location, out, err);
}

floe_status floe_backend_open_version(floe_backend *original, const char *id, floe_backend **out,
                                      floe_error *err) {
    FLOE_TRY(floe_backend_open_alias(original, NULL, NULL, out, err));
    (*out)->version = id;
    return FLOE_OK;
}

static floe_status explained(const floe_backend *backend, floe_status s, floe_error *err) {
    bool missing = s == FLOE_NOT_FOUND || s == FLOE_DENIED;
    return missing && backend->explain ? backend->explain(backend->explain_context, s, err) : s;
}

void floe_backend_close(floe_backend *backend) {
    if (backend && backend->original == backend) backend->ops.close(backend->self);
    free(backend);
}

void *floe_backend_self(const floe_backend *backend, const floe_backend_ops *ops) {
    return backend && backend->ops.read_start == ops->read_start ? backend->self : NULL;
}

const char *floe_backend_location(const floe_backend *backend) { return backend->location; }

floe_abilities floe_backend_abilities(const floe_backend *backend) { return backend->abilities; }

char *floe_backend_url(const floe_backend *backend, const char *name) {
    return floe_format("%s/%s", backend->location, name);
}

/* Whatever a damaged store says, no name leads outside the root. */
static floe_status check_name(const char *name, floe_error *err) {
    for (const char *part = name ? name : "";; part++) {
        size_t n = strcspn(part, "/");
        if (n <= 2 && strspn(part, ".") >= n)
            return floe_fail(err, FLOE_INVALID, "the object name %s has an empty, '.' or '..' part",
                             floe_quote(name));
        part += n;
        if (!*part) return FLOE_OK;
    }
}

floe_status floe_backend_read_start(floe_backend *backend, floe_read *read, floe_error *err) {
    FLOE_TRY(check_name(read->name, err));
    if (backend->version) read->version = backend->version;
    if (read->kind == FLOE_READ_WHOLE) read->data = NULL;
    if (read->kind != FLOE_READ_RANGE) read->offset = 0;
    if (!read->length || (unsigned)read->kind > FLOE_READ_WHOLE ||
        (read->kind != FLOE_READ_WHOLE && !read->data) ||
        (read->kind == FLOE_READ_RANGE && !floe_fits(read->offset, read->length, FLOE_UNKNOWN_LENGTH)))
        return floe_fail(err, FLOE_INVALID, "cannot read %zu bytes at byte %" PRIu64 " of %s", read->length,
                         read->offset, floe_quote(read->name));
    count_up(&backend->original->requests, 1);
    return explained(backend, backend->ops.read_start(backend->self, read, err), err);
}

floe_status floe_backend_read_wait(floe_backend *backend, floe_read *read, floe_error *err) {
    int64_t began_us = begin_call(backend);
    char range[48] = "";
    if (began_us && read->kind == FLOE_READ_TAIL) snprintf(range, sizeof range, "-%zu", read->length);
    if (began_us && read->kind == FLOE_READ_RANGE)
        snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, read->offset, read->offset + read->length - 1);
    floe_status s = backend->ops.read_wait(backend->self, read, err);
    s = explained(backend, end_call(backend, began_us, "READ", read->name, range, s), err);
    if (!s) count_up(&backend->original->bytes_read, read->length);
    return s;
}

void floe_backend_read_cancel(floe_backend *backend, floe_read *read) {
    backend->ops.read_cancel(backend->self, read);
}

floe_status floe_backend_read(floe_backend *backend, floe_read *read, floe_error *err) {
    FLOE_TRY(floe_backend_read_start(backend, read, err));
    return floe_backend_read_wait(backend, read, err);
}

floe_status floe_read_resolve(floe_read *read, uint64_t object_size, const char *url, floe_error *err) {
    read->object_size = object_size;
    if (read->kind == FLOE_READ_RANGE) {
        if (floe_fits(read->offset, read->length, object_size)) return FLOE_OK;
        return floe_damaged(err, url, object_size,
                            "the object should reach byte %" PRIu64 " but is cut short",
                            read->offset + read->length);
    }
    if (read->kind == FLOE_READ_WHOLE) {
        if (object_size > read->length)
            return floe_fail(err, FLOE_CORRUPT, "%s has %" PRIu64 " bytes, past the limit of %zu",
                             floe_quote(url), object_size, read->length);
        if (!(read->data = malloc((size_t)object_size + 1))) return floe_no_memory(err);
    }
    read->length = (size_t)floe_min(read->length, object_size);
    read->offset = object_size - read->length;
    return FLOE_OK;
}

floe_status floe_backend_get(floe_backend *backend, const char *name, unsigned flags, size_t limit,
                             floe_buf *out, floe_error *err) {
    floe_read read = {.name = name, .kind = FLOE_READ_WHOLE, .flags = flags, .length = limit};
    FLOE_TRY(floe_backend_read(backend, &read, err));
    uint8_t *data = realloc(read.data, read.length + 1); /* a buffer has room for a NUL */
    if (!data) {
        free(read.data);
        return floe_no_memory(err);
    }
    floe_buf_release(out);
    *out = (floe_buf){.data = data, .len = read.length, .cap = read.length + 1};
    return FLOE_OK;
}

floe_status floe_backend_create(floe_backend *backend, const char *name, unsigned flags, floe_upload **out,
                                floe_error *err) {
    *out = NULL;
    FLOE_TRY(check_name(name, err));
    size_t name_size = strlen(name) + 1;
    floe_upload *upload = malloc(sizeof *upload + name_size);
    if (!upload) return floe_no_memory(err);
    *upload = (floe_upload){.backend = backend, .generation = floe_fork_generation()};
    memcpy(upload->name, name, name_size);
    floe_status s = backend->ops.create(backend->self, name, flags, &upload->self, err);
    if (s)
        free(upload);
    else
        *out = upload;
    return s;
}

static floe_status drop_bytes(void *self, floe_view bytes, floe_error *err) {
    (void)self, (void)bytes, (void)err;
    return FLOE_OK;
}

static floe_status finish_nothing(void *self, floe_error *err) {
    return drop_bytes(self, floe_view_of(""), err);
}

floe_status floe_upload_to_nowhere(floe_upload **out, floe_error *err) {
    static floe_backend nowhere = {
        {.upload_write = drop_bytes, .upload_finish = finish_nothing, .upload_free = free},
        .original = &nowhere};
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_upload){.backend = &nowhere, .generation = floe_fork_generation()};
    return FLOE_OK;
}

static floe_status check_open(const floe_upload *upload, floe_error *err) {
    if (upload->generation != floe_fork_generation())
        return floe_fail(err, FLOE_INVALID, "an upload does not carry over to the child of a fork");
    return upload->ended ? floe_fail(err, FLOE_INVALID, "the upload has already ended") : FLOE_OK;
}

floe_status floe_upload_write(floe_upload *upload, floe_view bytes, floe_error *err) {
    FLOE_TRY(check_open(upload, err));
    if (!bytes.len) return FLOE_OK;
    floe_status s = upload->backend->ops.upload_write(upload->self, bytes, err);
    upload->ended = s != FLOE_OK;
    if (!s) upload->length += bytes.len;
    return s;
}

static floe_status write_to_upload(void *self, floe_view bytes, floe_error *err) {
    return floe_upload_write(self, bytes, err);
}

floe_sink floe_upload_sink(floe_upload *upload) { return (floe_sink){write_to_upload, upload}; }

uint64_t floe_upload_length(const floe_upload *upload) { return upload->length; }

void floe_upload_mark_suffix(floe_upload *upload) {
    if (!upload->marked && !check_open(upload, NULL) && upload->backend->ops.upload_mark_suffix)
        upload->backend->ops.upload_mark_suffix(upload->self);
    upload->marked = true;
}

void floe_upload_expect(floe_upload *upload, uint64_t length) {
    if (!check_open(upload, NULL) && upload->backend->ops.upload_expect)
        upload->backend->ops.upload_expect(upload->self, length);
}

floe_status floe_upload_finish(floe_upload *upload, floe_error *err) {
    FLOE_TRY(check_open(upload, err));
    upload->ended = true;
    count_up(&upload->backend->original->bytes_written, upload->length);
    int64_t began_us = begin_request(upload->backend);
    return end_call(upload->backend, began_us, "WRITE", upload->name, "",
                    upload->backend->ops.upload_finish(upload->self, err));
}

void floe_upload_free(floe_upload *upload) {
    if (upload && upload->generation == floe_fork_generation())
        upload->backend->ops.upload_free(upload->self);
    free(upload);
}

floe_status floe_backend_put(floe_backend *backend, const char *name, unsigned flags, floe_view bytes,
                             floe_error *err) {
    floe_upload *upload;
    FLOE_TRY(floe_backend_create(backend, name, flags, &upload, err));
    floe_status s = floe_upload_write(upload, bytes, err);
    if (!s) s = floe_upload_finish(upload, err);
    floe_upload_free(upload);
    return s;
}

floe_status floe_backend_check_if_absent(floe_backend *backend, const char *existing, floe_view content,
                                         floe_error *err) {
    backend = backend->base;
    FLOE_TRY(check_name(existing, err));
    if (!backend->ops.check_if_absent) return FLOE_OK;
    return backend->ops.check_if_absent(backend->self, existing, content, err);
}

floe_status floe_backend_stat(floe_backend *backend, const char *name, floe_object *out, floe_error *err) {
    backend = backend->base;
    *out = (floe_object){.name = name};
    FLOE_TRY(check_name(name, err));
    int64_t began_us = begin_request(backend);
    return end_call(backend, began_us, "STAT", name, "", backend->ops.stat(backend->self, name, out, err));
}

floe_status floe_backend_list(floe_backend *backend, const floe_list_options *options,
                              floe_object_visitor visit, void *context, floe_error *err) {
    backend = backend->base;
    floe_list_options complete;
    floe_sized_copy(&complete, options);
    if (!complete.prefix) complete.prefix = "";
    if (!complete.after) complete.after = "";
    int64_t began_us = begin_request(backend);
    return end_call(backend, began_us, "LIST", complete.prefix, "",
                    backend->ops.list(backend->self, &complete, visit, context, err));
}

floe_status floe_backend_remove(floe_backend *backend, const char *const *names, size_t count,
                                floe_error *err) {
    if (!count) return FLOE_OK;
    for (size_t i = 0; i < count; i++) FLOE_TRY(check_name(names[i], err));
    int64_t began_us = begin_request(backend);
    floe_status s = backend->ops.remove(backend->self, names, count, err);
    for (size_t i = 0; began_us && i < count; i++) end_call(backend, began_us, "REMOVE", names[i], "", s);
    return s;
}

floe_status floe_backend_list_remnants(floe_backend *backend, floe_remnant_kind kind,
                                       floe_remnant_visitor visit, void *context, floe_error *err) {
    backend = backend->base;
    if (!backend->ops.list_remnants) return FLOE_OK;
    count_up(&backend->requests, 1);
    return backend->ops.list_remnants(backend->self, kind, visit, context, err);
}

floe_status floe_backend_remove_remnants(floe_backend *backend, floe_remnant_kind kind,
                                         const char *const *names, const char *const *ids, size_t count,
                                         floe_error *err) {
    backend = backend->base;
    if (!count || !backend->ops.remove_remnants) return FLOE_OK;
    for (size_t i = 0; i < count; i++) {
        FLOE_TRY(check_name(names[i], err));
        /* Without an id, S3 would remove the object itself. */
        if (!ids[i] || !*ids[i])
            return floe_fail(err, FLOE_INVALID, "a remnant of %s has no id", floe_quote(names[i]));
    }
    count_up(&backend->requests, 1);
    return backend->ops.remove_remnants(backend->self, kind, names, ids, count, err);
}

floe_status floe_backend_now(floe_backend *backend, int64_t *now_us, floe_error *err) {
    return backend->base->ops.now(backend->base->self, now_us, err);
}

floe_io_stats floe_backend_io_stats(floe_backend *backend) {
    backend = backend->base;
    if (backend->ops.stats) return backend->ops.stats(backend->self);
    return (floe_io_stats){.requests = backend->requests,
                           .bytes_read = backend->bytes_read,
                           .bytes_written = backend->bytes_written};
}

uint64_t floe_backend_merge_gap(floe_backend *backend) {
    backend = backend->base;
    return backend->ops.merge_gap ? backend->ops.merge_gap(backend->self) : 0;
}

floe_status floe_backend_open_mappable(floe_backend *backend, const char *name, int *descriptor,
                                       floe_error *err) {
    backend = backend->base;
    *descriptor = -1;
    FLOE_TRY(check_name(name, err));
    if (!backend->ops.open_mappable) return FLOE_OK;
    int64_t began_us = begin_call(backend);
    return end_call(backend, began_us, "OPEN", name, "",
                    backend->ops.open_mappable(backend->self, name, descriptor, err));
}
