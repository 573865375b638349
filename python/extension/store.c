/* Opens and closes stores, and tells where they stand. */
#include "extension.h"

/* Takes over the hold on `store`. A view stays with the store that it was made from. */
static PyObject *replace(ext_files *self, ext_store *store) {
    ext_store *unwanted = self->subset ? store : self->store;
    if (!self->subset) self->store = store;
    ext_store_drop(unwanted);
    return self->subset ? PyErr_Format(PyExc_TypeError, "expected a store, not a view") : EXT_NONE;
}

int ext_opening_arg(PyObject *tuple, void *out) {
    ext_opening *opening = out;
    *opening = (ext_opening){.s3 = FLOE_S3_OPTIONS_INIT, .options = FLOE_STORE_OPTIONS_INIT};
    floe_s3_options *s3 = &opening->s3;
    floe_store_options *options = &opening->options;
    int create, single_writer, addressing;
    if (!PyArg_ParseTuple(tuple, "yzppyzO&O&z(zzzzzzip)", &opening->url, &options->at, &create,
                          &single_writer, &options->cache_dir, &options->cache_size, ext_u64_arg,
                          &options->read_ahead_budget, ext_u64_arg, &options->threads, &options->author,
                          &s3->endpoint, &s3->region, &s3->access_key_id, &s3->secret_access_key,
                          &s3->session_token, &s3->profile, &addressing, &s3->anonymous))
        return 0;
    s3->addressing = (floe_s3_addressing)addressing;
    options->flags = (create ? FLOE_STORE_CREATE : 0) | (single_writer ? FLOE_STORE_SINGLE_WRITER : 0);
    options->s3 = s3;
    options->warn = ext_warn;
    options->interrupted = ext_interrupted;
    return 1;
}

static PyObject *open_store(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    ext_opening opening;
    if (!PyArg_ParseTuple(args, "O&O&", ext_files_arg, &self, ext_opening_arg, &opening)) return NULL;
    ext_store *store = ext_store_hold(ext_array(1, sizeof *store));
    if (!store) return NULL;
    ext_call call;
    if (EXT_RUN(call, store, floe_store_open(opening.url, &opening.options, &store->store, &call.error)))
        return replace(self, store);
    ext_store_drop(store);
    return NULL;
}

static PyObject *adopt_store(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self, *other;
    if (!PyArg_ParseTuple(args, "O&O&", ext_files_arg, &self, ext_files_arg, &other)) return NULL;
    return ext_store_check(self->store) ? replace(self, ext_store_hold(other->store)) : NULL;
}

static PyObject *close_store(PyObject *module, PyObject *object) {
    (void)module;
    ext_files *self;
    if (!ext_files_arg(object, &self)) return NULL;
    if (self->store) self->store->closed = true;
    return replace(self, NULL);
}

static PyObject *is_closed(PyObject *module, PyObject *object) {
    (void)module;
    ext_files *self;
    return ext_files_arg(object, &self) ? PyBool_FromLong(!self->store || self->store->closed) : NULL;
}

/* For calls that never wait, and so keep the GIL. */
static floe_store *store_of(PyObject *object) {
    ext_files *self;
    return ext_files_arg(object, &self) && ext_store_check(self->store) ? self->store->store : NULL;
}

static PyObject *version(PyObject *module, PyObject *object) {
    (void)module;
    floe_store *store = store_of(object);
    return store ? PyLong_FromUnsignedLongLong(floe_store_version(store)) : NULL;
}

static PyObject *identity(PyObject *module, PyObject *object) {
    (void)module;
    char text[FLOE_IDENTITY_SIZE];
    floe_store *store = store_of(object);
    if (!store) return NULL;
    floe_store_identity(store, text);
    return PyUnicode_FromString(text);
}

static PyObject *current_branch(PyObject *module, PyObject *object) {
    (void)module;
    floe_store *store = store_of(object);
    return store ? Py_BuildValue("z", floe_store_branch(store)) : NULL;
}

static PyObject *location(PyObject *module, PyObject *object) {
    (void)module;
    floe_store *store = store_of(object);
    return store ? PyUnicode_DecodeFSDefault(floe_store_location(store)) : NULL;
}

static PyObject *io_stats(PyObject *module, PyObject *object) {
    (void)module;
    floe_store *store = store_of(object);
    if (!store) return NULL;
    floe_io_stats stats = floe_store_io_stats(store);
    return Py_BuildValue("{sKsKsK}", "requests", stats.requests, "bytes_read", stats.bytes_read,
                         "bytes_written", stats.bytes_written);
}

static PyObject *refresh(PyObject *module, PyObject *object) {
    (void)module;
    ext_files *self;
    ext_call call;
    if (!ext_files_arg(object, &self)) return NULL;
    return EXT_RUN(call, self->store, floe_store_refresh(call.store, &call.error)) ? EXT_NONE : NULL;
}

PyMethodDef ext_store_functions[] = {
    {"open_store", open_store, METH_VARARGS, NULL},
    {"adopt_store", adopt_store, METH_VARARGS, NULL},
    {"close_store", close_store, METH_O, NULL},
    {"is_closed", is_closed, METH_O, NULL},
    {"version", version, METH_O, NULL},
    {"identity", identity, METH_O, NULL},
    {"current_branch", current_branch, METH_O, NULL},
    {"location", location, METH_O, NULL},
    {"io_stats", io_stats, METH_O, NULL},
    {"refresh", refresh, METH_O, NULL},
    {0},
};
