/* Lists a folder of a store, an entry at a time. */
#include "extension.h"

PyTypeObject *ext_listing_type;

static void close_listing(void *listing) { floe_listing_close(listing); }

static PyObject *list(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *files;
    const char *path;
    int recursive;
    if (!PyArg_ParseTuple(args, "O&sp", ext_files_arg, &files, &path, &recursive)) return NULL;
    ext_exclusive *self =
        ext_exclusive_new(ext_listing_type, files->store, close_listing, "the listing is closed");
    if (!self) return NULL;
    floe_listing *listing = NULL;
    ext_call call;
    bool done = EXT_RUN(
        call, self->store,
        floe_listing_open(call.store, path, recursive ? FLOE_LISTING_RECURSIVE : 0, &listing, &call.error));
    self->handle = listing;
    if (!done) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *listing_next(ext_exclusive *self) {
    /* list() consumes an iterator without looking for signals. */
    if (PyErr_CheckSignals() || !ext_exclusive_enter(self)) return NULL;
    const floe_entry *entry = NULL;
    ext_call call;
    bool done = EXT_RUN(call, self->store, floe_listing_next(self->handle, &entry, &call.error));
    /* Going on would leave out an entry. */
    if (!done) ext_exclusive_end(self);
    return ext_exclusive_leave(self, done && entry ? ext_entry_new(self->store, entry, NULL) : NULL);
}

static PyType_Slot slots[] = {
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, listing_next},
    {Py_tp_dealloc, ext_exclusive_dealloc},
    {0},
};

PyType_Spec ext_listing_spec = {"floeberg._core.Listing", sizeof(ext_exclusive), 0, EXT_SEALED, slots};

PyMethodDef ext_listing_functions[] = {{"list_folder", list, METH_VARARGS, NULL}, {0}};
