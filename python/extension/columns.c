/* Typed columns. */
#include "extension.h"

#include <floeberg/columns.h>

static floe_status note_column(void *list, const char *key, const char *type, floe_error *err) {
    return ext_collect(list, err, "(ss)", key, type);
}

static PyObject *list_columns(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    PyObject *list;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&O!", ext_files_arg, &self, &PyList_Type, &list)) return NULL;
    bool done = EXT_RUN(call, self->store, floe_store_columns(call.store, note_column, list, &call.error));
    return done ? EXT_NONE : NULL;
}

static PyObject *set_column(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *key, *type;
    int dry_run;
    floe_txn_options options = {.size = sizeof options, .changed = ext_note_change};
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&szzpO!:column", ext_files_arg, &self, &key, &type, &options.message,
                          &dry_run, &PyList_Type, &options.context))
        return NULL;
    options.flags = dry_run ? FLOE_TXN_DRY_RUN : 0;
    ext_store *store = ext_store_hold(self->store);
    bool done =
        EXT_RUN(call, store, floe_store_set_column(call.store, key, type, &options, &result, &call.error));
    PyObject *commit = done ? ext_commit_result(store->store, &result) : NULL;
    ext_store_drop(store);
    return commit;
}

PyMethodDef ext_column_functions[] = {
    {"list_columns", list_columns, METH_VARARGS, NULL}, {"set_column", set_column, METH_VARARGS, NULL}, {0}};
