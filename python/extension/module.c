/* The module floeberg._core: gathers the types and functions of all areas. */
#include "extension.h"

extern PyType_Spec ext_blob_spec, ext_entry_spec, ext_files_spec, ext_listing_spec, ext_scan_spec,
    ext_txn_spec;

static const struct {
    PyType_Spec *spec;
    PyTypeObject **type;
} types[] = {
    {&ext_blob_spec, &ext_blob_type},   {&ext_entry_spec, &ext_entry_type},
    {&ext_files_spec, &ext_files_type}, {&ext_listing_spec, &ext_listing_type},
    {&ext_scan_spec, &ext_scan_type},   {&ext_txn_spec, &ext_txn_type},
};

extern PyMethodDef ext_arrow_functions[];
extern PyMethodDef ext_entry_functions[];
extern PyMethodDef ext_files_functions[];
extern PyMethodDef ext_fragment_functions[];
extern PyMethodDef ext_history_functions[];
extern PyMethodDef ext_items_functions[];
extern PyMethodDef ext_labels_functions[];
extern PyMethodDef ext_listing_functions[];
extern PyMethodDef ext_erasure_functions[];
extern PyMethodDef ext_whole_version_functions[];
extern PyMethodDef ext_store_functions[];
extern PyMethodDef ext_txn_functions[];
extern PyMethodDef ext_maintenance_functions[];
extern PyMethodDef ext_view_functions[];

// clang-format off
static PyMethodDef *const areas[] = {
    ext_arrow_functions,
    ext_entry_functions,
    ext_files_functions,
    ext_fragment_functions,
    ext_history_functions,
    ext_items_functions,
    ext_labels_functions,
    ext_listing_functions,
    ext_erasure_functions,
    ext_whole_version_functions,
    ext_store_functions,
    ext_txn_functions,
    ext_maintenance_functions,
    ext_view_functions,
};
// clang-format on

PyObject *ext_python(const char *module, const char *name, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *key = args ? PyUnicode_FromString(module) : NULL;
    PyObject *home = key ? PyImport_GetModule(key) : NULL;
    if (key && !home && !PyErr_Occurred()) home = PyImport_Import(key);
    PyObject *function = home ? PyObject_GetAttrString(home, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, args) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(home);
    Py_XDECREF(key);
    Py_XDECREF(args);
    return result;
}

void ext_object_free(void *object) {
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}

static bool fill(PyObject *module) {
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        *types[i].type = (PyTypeObject *)PyType_FromSpec(types[i].spec);
        if (!*types[i].type || PyModule_AddType(module, *types[i].type)) return false;
    }
    for (size_t i = 0; i < sizeof areas / sizeof(PyMethodDef *); i++)
        if (PyModule_AddFunctions(module, areas[i])) return false;
    return !PyModule_AddStringConstant(module, "VERSION", floe_version()) && ext_solo_watch_forks();
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "floeberg._core", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module)) Py_CLEAR(module);
    return module;
}
