/* Writing from many machines: surveys a source, stages a transaction, and commits fragments. */
#include "extension.h"

#include <floeberg/stage.h>

typedef struct {
    PyObject *found;
    uint64_t left;
} surveying;

static floe_status note_file(void *context, const char *name, uint64_t size, floe_error *err) {
    surveying *s = context;
    floe_status status = ext_collect(s->found, err, "(yK)", name, size);
    return status || --s->left ? status : FLOE_INTERRUPTED;
}

static floe_status survey_some(floe_store *store, const char *source, const floe_add_options *options,
                               surveying *s, floe_error *err) {
    floe_status status = floe_store_survey(store, &source, 1, options, note_file, s, err);
    return s->left ? status : FLOE_OK;
}

static PyObject *survey(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *files;
    const char *source;
    ext_texts include, exclude;
    int unpack;
    floe_add_options options = FLOE_ADD_OPTIONS_INIT;
    surveying s;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&ssO&O&pzzO&:survey", ext_files_arg, &files, &source, &options.prefix,
                          ext_texts_arg, &include, ext_texts_arg, &exclude, &unpack, &options.after,
                          &options.through, ext_u64_arg, &s.left))
        return NULL;
    options.unpacker = unpack ? floe_archive_unpacker() : NULL;
    options.include = include.items;
    options.include_count = include.count;
    options.exclude = exclude.items;
    options.exclude_count = exclude.count;
    s.found = PyList_New(0);
    if (s.found && s.left &&
        !EXT_RUN(call, files->store, survey_some(call.store, source, &options, &s, &call.error)))
        Py_CLEAR(s.found);
    ext_texts_release(&include);
    ext_texts_release(&exclude);
    return s.found;
}

static PyObject *stage(PyObject *module, PyObject *args) {
    (void)module;
    ext_exclusive *txn;
    uint8_t *data = NULL;
    size_t length;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O!", ext_txn_type, &txn) || !ext_exclusive_enter(txn)) return NULL;
    bool done = EXT_RUN(call, txn->store, floe_txn_stage(txn->handle, &data, &length, &call.error));
    PyObject *fragment = done ? PyBytes_FromStringAndSize((const char *)data, (Py_ssize_t)length) : NULL;
    floe_free(data);
    ext_exclusive_end(txn);
    if (PyErr_Occurred()) Py_CLEAR(fragment);
    return ext_exclusive_leave(txn, fragment);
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
    {"survey", survey, METH_VARARGS, NULL},
    {"stage", stage, METH_VARARGS, NULL},
    {"commit_fragments", commit_fragments, METH_VARARGS, NULL},
    {0},
};
