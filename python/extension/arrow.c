/* Hands a view's Arrow stream over in a capsule. Its consumer calls it on any thread, with or without the
 * GIL, so the callbacks touch no Python object. */
#include "extension.h"

#include <errno.h>
#include <floeberg/arrow.h>

#define CAPSULE_NAME "arrow_array_stream"

/* The library's stream, and a hold on its store. */
typedef struct {
    struct ArrowArrayStream inner;
    ext_store *store;
    bool refused;
} holder;

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    holder *h = stream->private_data;
    return h->inner.get_schema(&h->inner, out);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    holder *h = stream->private_data;
    return (h->refused = h->store->closed) ? EINVAL : h->inner.get_next(&h->inner, out);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    holder *h = stream->private_data;
    return h->refused ? "the store is closed" : h->inner.get_last_error(&h->inner);
}

static void release(struct ArrowArrayStream *stream) {
    holder *h = stream->private_data;
    if (h->inner.release) h->inner.release(&h->inner);
    ext_store_drop_anywhere(h->store);
    free(h);
    stream->release = NULL;
}

static void discard(struct ArrowArrayStream *stream) {
    if (stream->release) stream->release(stream);
    free(stream);
}

static void discard_capsule(PyObject *capsule) { discard(PyCapsule_GetPointer(capsule, CAPSULE_NAME)); }

static PyObject *make_capsule(const ext_files *view, const floe_arrow_options *options) {
    struct ArrowArrayStream *stream = ext_array(1, sizeof *stream);
    holder *h = stream ? ext_array(1, sizeof *h) : NULL;
    if (!h) {
        free(stream);
        return NULL;
    }
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, h};
    h->store = ext_store_hold(view->store);
    ext_call call;
    bool made = EXT_RUN(call, h->store, floe_subset_to_arrow(view->subset, options, &h->inner, &call.error));
    PyObject *capsule = made ? PyCapsule_New(stream, CAPSULE_NAME, discard_capsule) : NULL;
    if (!capsule) discard(stream);
    return capsule;
}

static PyObject *arrow_stream(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *view;
    ext_texts columns;
    floe_scan_options scan = FLOE_SCAN_OPTIONS_INIT;
    if (!PyArg_ParseTuple(args, "O&O&O&(O&O&):to_arrow", ext_view_arg, &view, ext_texts_arg, &columns,
                          ext_u64_arg, &scan.order, ext_u64_arg, &scan.shard, ext_u64_arg, &scan.shards))
        return NULL;
    PyObject *capsule = make_capsule(
        view, &(floe_arrow_options){sizeof(floe_arrow_options), columns.items, columns.count, &scan});
    ext_texts_release(&columns);
    return capsule;
}

PyMethodDef ext_arrow_functions[] = {{"arrow_stream", arrow_stream, METH_VARARGS, NULL}, {0}};
