/* Views: makes and saves their subsets. Each maker fills in a blank object that Python has allocated. */
#include "extension.h"

int ext_view_arg(PyObject *object, void *out) {
    if (!ext_files_arg(object, out)) return 0;
    if (((ext_files *)object)->subset) return ext_store_check(((ext_files *)object)->store);
    PyErr_SetString(PyExc_TypeError, "expected a floeberg view");
    return 0;
}

/* Takes over `subset` and a hold on `store`, and gives them to `blank` if the subset was `made`. */
static PyObject *fill(ext_files *blank, ext_store *store, floe_subset *subset, bool made) {
    if (made && !blank->store) {
        blank->store = store;
        blank->subset = subset;
        return EXT_NONE;
    }
    floe_subset_close(subset);
    ext_store_drop(store);
    return made ? PyErr_Format(PyExc_TypeError, "expected a blank view") : NULL;
}

static PyObject *view_all(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *blank, *files;
    if (!PyArg_ParseTuple(args, "O&O&", ext_files_arg, &blank, ext_files_arg, &files)) return NULL;
    ext_store *store = ext_store_hold(files->store);
    floe_subset *subset = NULL;
    ext_call call;
    bool made = EXT_RUN(call, store, floe_subset_open(call.store, &subset, &call.error));
    return fill(blank, store, subset, made);
}

static PyObject *view_load(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *blank, *files;
    const char *saved;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "O&O&y#", ext_files_arg, &blank, ext_files_arg, &files, &saved, &length))
        return NULL;
    ext_store *store = ext_store_hold(files->store);
    floe_view bytes = {(const uint8_t *)saved, (size_t)length};
    floe_subset *subset = NULL;
    ext_call call;
    bool made = EXT_RUN(call, store, floe_subset_load(call.store, bytes, &subset, &call.error));
    return fill(blank, store, subset, made);
}

/* Of a view, or of a store. */
static PyObject *view_narrow(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *blank, *view;
    ext_texts paths, where;
    floe_expression *expression;
    floe_subset_filter filter = FLOE_SUBSET_FILTER_INIT;
    if (!PyArg_ParseTuple(args, "O&O&zO&O&O&|O&:view", ext_files_arg, &blank, ext_files_arg, &view,
                          &filter.folder, ext_texts_arg, &paths, ext_texts_arg, &where, ext_expression_arg,
                          &expression, ext_u64_arg, &filter.flags))
        return NULL;
    floe_condition *conditions = ext_conditions(&where, &filter.where_count);
    filter.paths = paths.items;
    filter.path_count = paths.count;
    filter.where = conditions;
    filter.expression = expression;
    floe_subset *from = view->subset, *subset = NULL;
    ext_store *store = ext_store_hold(view->store);
    ext_call call;
    bool made = conditions && EXT_RUN(call, store,
                                      from ? floe_subset_narrow(from, &filter, &subset, &call.error)
                                           : floe_subset_select(call.store, &filter, &subset, &call.error));
    free(conditions);
    floe_expression_free(expression);
    ext_texts_release(&paths);
    ext_texts_release(&where);
    return fill(blank, store, subset, made);
}

static PyObject *view_group(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *blank, *view;
    if (!PyArg_ParseTuple(args, "O&O&", ext_files_arg, &blank, ext_view_arg, &view)) return NULL;
    floe_subset *subset = NULL;
    ext_call call;
    bool made = EXT_RUN(call, view->store, floe_subset_group(view->subset, &subset, &call.error));
    return fill(blank, ext_store_hold(view->store), subset, made);
}

static PyObject *view_save(PyObject *module, PyObject *object) {
    (void)module;
    ext_files *view;
    uint8_t *data = NULL;
    size_t length;
    ext_call call;
    bool saved = ext_view_arg(object, &view) &&
                 EXT_RUN(call, view->store, floe_subset_save(view->subset, &data, &length, &call.error));
    PyObject *bytes = saved ? PyBytes_FromStringAndSize((const char *)data, (Py_ssize_t)length) : NULL;
    floe_free(data);
    return bytes;
}

static PyObject *view_describe(PyObject *module, PyObject *object) {
    (void)module;
    ext_files *view;
    floe_subset_info info = FLOE_SUBSET_INFO_INIT;
    if (!ext_view_arg(object, &view)) return NULL;
    floe_subset_describe(view->subset, &info);
    return Py_BuildValue("{sKsssKsK}", "version", info.version, "identity", info.identity, "items",
                         info.items, "fingerprint", info.fingerprint);
}

static PyObject *view_is_current(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *view, *files;
    if (!PyArg_ParseTuple(args, "O&O&", ext_view_arg, &view, ext_files_arg, &files)) return NULL;
    return PyBool_FromLong(view->store == files->store && floe_subset_is_current(view->subset));
}

static PyObject *sample_key(PyObject *module, PyObject *args) {
    (void)module;
    const char *path;
    if (!PyArg_ParseTuple(args, "s", &path)) return NULL;
    return PyUnicode_FromStringAndSize(path, (Py_ssize_t)floe_sample_key_length(path));
}

PyMethodDef ext_view_functions[] = {
    {"view_all", view_all, METH_VARARGS, NULL},
    {"view_load", view_load, METH_VARARGS, NULL},
    {"view_narrow", view_narrow, METH_VARARGS, NULL},
    {"view_group", view_group, METH_VARARGS, NULL},
    {"view_save", view_save, METH_O, NULL},
    {"view_describe", view_describe, METH_O, NULL},
    {"view_is_current", view_is_current, METH_VARARGS, NULL},
    {"sample_key", sample_key, METH_VARARGS, NULL},
    {0},
};
