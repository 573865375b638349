/* Keeps a window of whole-object reads in flight, and opens each as it arrives. */
#include "iceberg/fetch.h"

#include "io/backend.h"
#include "io/reread.h"
#include "util/cursor.h"

#include <stdlib.h>

enum { WINDOW = 64 };

typedef struct {
    floe_backend *backend;
    const floe_avro_layout *layout;
    bool with_items;
    floe_avro_visitor visit;
    void *context;
} fetch;

static floe_read whole_read(const floe_avro_object *object, unsigned flags) {
    return (floe_read){
        .name = object->name, .kind = FLOE_READ_WHOLE, .flags = flags, .length = FLOE_AVRO_MAX};
}

/* Awaits `read`. The caller frees `*bytes`, on failure too. */
static floe_status open_arrival(const fetch *f, const floe_avro_object *object, const char *url,
                                floe_read *read, void **bytes, floe_avro_reader **out, floe_error *err) {
    FLOE_TRY(floe_backend_read_wait(f->backend, read, err));
    *bytes = read->data;
    if (object->length && object->length != read->length)
        return floe_damaged(err, url, read->length, "the file should have %" PRIu64 " bytes but ends",
                            object->length);
    return floe_avro_reader_new(floe_view_at(*bytes, read->length), url, f->layout, f->with_items, out, err);
}

/* Ends `read`, whatever happens. */
static floe_status deliver(const fetch *f, const floe_avro_object *object, size_t index, floe_read *read,
                           floe_error *err) {
    void *bytes = NULL;
    floe_avro_reader *reader = NULL;
    char *url = floe_backend_url(f->backend, object->name);
    if (!url) {
        floe_backend_read_cancel(f->backend, read);
        return floe_no_memory(err);
    }
    floe_status s = open_arrival(f, object, url, read, &bytes, &reader, err);
    for (unsigned flags = FLOE_READ_METADATA; floe_should_reread(s, &flags);) {
        free(bytes);
        bytes = NULL;
        *read = whole_read(object, flags);
        s = floe_backend_read_start(f->backend, read, err);
        if (!s) s = open_arrival(f, object, url, read, &bytes, &reader, err);
    }
    if (!s) s = f->visit(f->context, index, url, reader, err);
    floe_avro_reader_free(reader);
    free(bytes);
    free(url);
    return s;
}

floe_status floe_fetch_avro(floe_backend *backend, const floe_avro_object *objects, size_t count,
                            const floe_avro_layout *layout, bool with_items, floe_avro_visitor visit,
                            void *context, floe_error *err) {
    const fetch f = {backend, layout, with_items, visit, context};
    floe_read reads[WINDOW];
    size_t indexes[WINDOW], next = 0, started = 0, ended = 0;
    floe_status s = FLOE_OK;
    while (!s && (next < count || ended < started)) {
        if (next == count || started - ended == WINDOW) {
            size_t slot = ended++ % WINDOW;
            s = deliver(&f, &objects[indexes[slot]], indexes[slot], &reads[slot], err);
        } else if (objects[next++].name) {
            size_t slot = started % WINDOW;
            indexes[slot] = next - 1;
            reads[slot] = whole_read(&objects[next - 1], FLOE_READ_METADATA);
            if (!(s = floe_backend_read_start(backend, &reads[slot], err))) started++;
        }
    }
    for (; ended < started; ended++) floe_backend_read_cancel(backend, &reads[ended % WINDOW]);
    return s;
}
