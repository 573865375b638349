/* Reads a table of labels into a capsule, which a transaction takes. */
#include "extension.h"

static const char capsule_name[] = "floeberg._core.Labels";

int ext_labels_arg(PyObject *object, void *out) {
    const floe_labels **labels = out;
    *labels = object == Py_None ? NULL : PyCapsule_GetPointer(object, capsule_name);
    return object == Py_None || *labels;
}

static void free_labels(PyObject *capsule) { floe_labels_free(PyCapsule_GetPointer(capsule, capsule_name)); }

static PyObject *read_labels(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *table;
    int gather;
    floe_text_options options = {.size = sizeof options, .warn = ext_warn, .interrupted = ext_interrupted};
    if (!PyArg_ParseTuple(args, "Oyzzzzpz", &table, &options.name, &options.encoding, &options.path_column,
                          &options.path_template, &options.path_root, &gather, &options.quotes))
        return NULL;
    bool is_file = PyLong_Check(table);
    int descriptor = is_file ? PyObject_AsFileDescriptor(table) : -1;
    struct ArrowArrayStream *stream = is_file ? NULL : PyCapsule_GetPointer(table, "arrow_array_stream");
    if (!stream && descriptor < 0) return NULL;
    options.flags = gather ? FLOE_TEXT_GATHER : 0;
    floe_labels *labels = NULL;
    ext_call call;
    ext_call_begin(&call, NULL);
    bool done = ext_call_end(&call, stream ? floe_labels_read_arrow(stream, &options, &labels, &call.error)
                                           : floe_labels_read(descriptor, &options, &labels, &call.error));
    PyObject *capsule = done ? PyCapsule_New(labels, capsule_name, free_labels) : NULL;
    if (!capsule) floe_labels_free(labels);
    return capsule;
}

static floe_status collect_row(void *rows, const char *path, const char *changes, floe_error *err) {
    return ext_collect(rows, err, "(ss)", path, changes);
}

static PyObject *label_rows(PyObject *module, PyObject *capsule) {
    (void)module;
    const floe_labels *labels = PyCapsule_GetPointer(capsule, capsule_name);
    PyObject *rows = labels ? PyList_New(0) : NULL;
    if (!rows) return NULL;
    ext_call call;
    ext_call_begin(&call, NULL);
    if (!ext_call_end(&call, floe_labels_each(labels, collect_row, rows, &call.error))) Py_CLEAR(rows);
    return rows;
}

PyMethodDef ext_labels_functions[] = {
    {"read_labels", read_labels, METH_VARARGS, NULL},
    {"label_rows", label_rows, METH_O, NULL},
    {0},
};
