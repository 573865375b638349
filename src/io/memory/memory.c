/* The backend that keeps objects in memory. */
#include "io/backend.h"

#include "os/lock.h"
#include "util/text.h"

#include <stdlib.h>

typedef struct memory memory;

/* An upload becomes the object. */
typedef struct {
    memory *owner;
    char *url;
    const char *name; /* the end of `url` */
    floe_buf bytes;
    int64_t modified_us;
    unsigned flags;
} object;

struct memory {
    floe_lock lock;
    const floe_env *env;
    object *objects; /* by name */
    size_t count, cap;
};

static const char location[] = "memory://store";

/* The first object whose name is not less than `name`. */
static size_t position_of(const memory *m, const char *name) {
    size_t low = 0, high = m->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(m->objects[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static object *find(const memory *m, const char *name) {
    size_t at = position_of(m, name);
    return at < m->count && !strcmp(m->objects[at].name, name) ? &m->objects[at] : NULL;
}

static floe_status missing(const char *name, floe_error *err) {
    return floe_fail(err, FLOE_NOT_FOUND, "there is no object %s in %s", floe_quote(name), location);
}

static void release(object *o) {
    free(o->url);
    floe_buf_release(&o->bytes);
}

static floe_status read_start(void *self, floe_read *read, floe_error *err) {
    (void)self, (void)read, (void)err;
    return FLOE_OK;
}

static floe_status read_wait(void *self, floe_read *read, floe_error *err) {
    memory *m = self;
    bool touch = read->flags & FLOE_READ_TOUCH;
    int64_t now_us = touch ? floe_now_us(m->env) : 0;
    floe_lock_enter(&m->lock);
    object *o = find(m, read->name);
    if (o && touch) o->modified_us = now_us;
    floe_status s = o ? floe_read_resolve(read, o->bytes.len, o->url, err) : missing(read->name, err);
    if (!s && read->length) memcpy(read->data, o->bytes.data + read->offset, read->length);
    floe_lock_leave(&m->lock);
    return s;
}

static void read_cancel(void *self, floe_read *read) { (void)self, (void)read; }

static floe_status create(void *self, const char *name, unsigned flags, void **upload, floe_error *err) {
    char *url = floe_format("%s/%s", location, name);
    object *o = *upload = url ? malloc(sizeof *o) : NULL;
    if (!o) {
        free(url);
        return floe_no_memory(err);
    }
    *o = (object){.owner = self, .url = url, .name = url + sizeof location, .flags = flags};
    return FLOE_OK;
}

static floe_status upload_write(void *upload, floe_view bytes, floe_error *err) {
    object *o = upload;
    floe_buf_view_append(&o->bytes, bytes);
    return floe_buf_status(&o->bytes, err);
}

static floe_status publish(memory *m, object *o, floe_error *err) {
    object *place = find(m, o->name);
    if (place) {
        if (o->flags & FLOE_IF_ABSENT) return floe_fail(err, FLOE_EXISTS, "%s exists", floe_quote(o->url));
        release(place);
    } else {
        size_t at = position_of(m, o->name);
        if (!floe_array_reserve(m->objects, m->cap, m->count + 1)) return floe_no_memory(err);
        place = &m->objects[at];
        memmove(place + 1, place, (m->count++ - at) * sizeof *place);
    }
    *place = *o;
    *o = (object){0};
    return FLOE_OK;
}

static floe_status upload_finish(void *upload, floe_error *err) {
    object *o = upload;
    memory *m = o->owner;
    o->modified_us = floe_now_us(m->env);
    floe_lock_enter(&m->lock);
    floe_status s = publish(m, o, err);
    floe_lock_leave(&m->lock);
    return s;
}

static void upload_free(void *upload) {
    release(upload);
    free(upload);
}

static floe_status stat_object(void *self, const char *name, floe_object *out, floe_error *err) {
    memory *m = self;
    floe_lock_enter(&m->lock);
    const object *o = find(m, name);
    if (o) *out = (floe_object){.name = name, .size = o->bytes.len, .modified_us = o->modified_us};
    floe_lock_leave(&m->lock);
    return o ? FLOE_OK : missing(name, err);
}

/* Moves `name` on to the next object that starts with `prefix`. The visitor runs without the lock. */
static bool step(memory *m, const char *prefix, floe_buf *name, floe_object *out) {
    floe_lock_enter(&m->lock);
    const char *last = floe_buf_string(name);
    size_t at = (size_t)floe_max(position_of(m, prefix), position_of(m, last) + (find(m, last) != NULL));
    bool found = at < m->count && !strncmp(m->objects[at].name, prefix, strlen(prefix));
    if (found) {
        const object *o = &m->objects[at];
        found = !floe_buf_set(name, floe_view_of(o->name), NULL);
        *out =
            (floe_object){.name = floe_buf_string(name), .size = o->bytes.len, .modified_us = o->modified_us};
    }
    floe_lock_leave(&m->lock);
    return found;
}

static floe_status list(void *self, const floe_list_options *options, floe_object_visitor visit,
                        void *context, floe_error *err) {
    floe_buf name = {0};
    floe_object found;
    floe_status s = floe_buf_set(&name, floe_view_of(options->after), err);
    for (uint64_t n = 0; !s && (!options->limit || n < options->limit); n++) {
        if (!step(self, options->prefix, &name, &found)) break;
        s = visit(context, &found, err);
    }
    if (!s) s = floe_buf_status(&name, err);
    floe_buf_release(&name);
    return s;
}

static floe_status remove_objects(void *self, const char *const *names, size_t count, floe_error *err) {
    (void)err;
    memory *m = self;
    floe_lock_enter(&m->lock);
    for (size_t i = 0; i < count; i++) {
        object *o = find(m, names[i]);
        if (!o) continue;
        release(o);
        memmove(o, o + 1, (--m->count - (size_t)(o - m->objects)) * sizeof *o);
    }
    floe_lock_leave(&m->lock);
    return FLOE_OK;
}

static floe_status now(void *self, int64_t *now_us, floe_error *err) {
    (void)err;
    *now_us = floe_now_us(((memory *)self)->env);
    return FLOE_OK;
}

static uint64_t merge_gap(void *self) {
    (void)self;
    return FLOE_KIB;
}

static void close_memory(void *self) {
    memory *m = self;
    for (size_t i = 0; i < m->count; i++) release(&m->objects[i]);
    free(m->objects);
    floe_lock_release(&m->lock);
    free(m);
}

floe_status floe_backend_open_memory_in(const floe_env *env, floe_backend **out, floe_error *err) {
    static const floe_backend_ops ops = {.size = sizeof ops,
                                         .read_start = read_start,
                                         .read_wait = read_wait,
                                         .read_cancel = read_cancel,
                                         .create = create,
                                         .upload_write = upload_write,
                                         .upload_finish = upload_finish,
                                         .upload_free = upload_free,
                                         .stat = stat_object,
                                         .list = list,
                                         .remove = remove_objects,
                                         .now = now,
                                         .close = close_memory,
                                         .merge_gap = merge_gap};
    *out = NULL;
    memory *m = calloc(1, sizeof *m);
    if (!m) return floe_no_memory(err);
    floe_lock_init(&m->lock);
    m->env = env;
    /* It stands in for a bucket in tests. */
    return floe_backend_new(&ops, m, location, (floe_abilities){.remote = true, .hides_absence = true}, out,
                            err);
}

floe_status floe_backend_open_memory(floe_backend **out, floe_error *err) {
    return floe_backend_open_memory_in(NULL, out, err);
}
