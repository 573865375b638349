/* Stages a transaction, and commits fragments. */
#include "extension.h"

#include <floeberg/stage.h>

static PyObject *stage(PyObject *module, PyObject *args) {
    (void)module;
    ext_solo *txn;
    uint8_t *data = NULL;
    size_t length;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O!", ext_txn_type, &txn) || !ext_solo_enter(txn)) return NULL;
    bool done = EXT_RUN(call, txn->store, floe_txn_stage(txn->handle, &data, &length, &call.error));
    PyObject *fragment = done ? PyBytes_FromStringAndSize((const char *)data, (Py_ssize_t)length) : NULL;
    floe_free(data);
    ext_solo_end(txn);
    if (PyErr_Occurred()) Py_CLEAR(fragment);
    return ext_solo_leave(txn, fragment);
}

static bool view_fragments(PyObject *tuple, floe_view *views, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *data;
        Py_ssize_t length;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, (Py_ssize_t)i), &data, &length)) return false;
        views[i] = (floe_view){(const uint8_t *)data, (size_t)length};
    }
    return true;
}

static PyObject *commit_fragments(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *files;
    PyObject *tuple;
    int unique;
    floe_commit_options options = FLOE_COMMIT_OPTIONS_INIT;
    if (!PyArg_ParseTuple(args, "O&O!zp:commit", ext_files_arg, &files, &PyTuple_Type, &tuple,
                          &options.message, &unique))
        return NULL;
    options.flags = unique ? FLOE_COMMIT_UNIQUE : 0;
    size_t count = (size_t)PyTuple_Size(tuple);
    floe_view *views = ext_array(count, sizeof *views);
    floe_commit_result counts = FLOE_COMMIT_RESULT_INIT;
    ext_store *store = ext_store_hold(files->store);
    ext_call call;
    bool done =
        views && view_fragments(tuple, views, count) &&
        EXT_RUN(call, store, floe_store_commit(call.store, views, count, &options, &counts, &call.error));
    PyObject *result = done ? ext_commit_result(store->store, &counts) : NULL;
    ext_store_drop(store);
    free(views);
    return result;
}

PyMethodDef ext_fragment_functions[] = {
    {"stage", stage, METH_VARARGS, NULL},
    {"commit_fragments", commit_fragments, METH_VARARGS, NULL},
    {0},
};
