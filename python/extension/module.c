/* The module floeberg._core: gathers the types and functions of all areas. */
#include "extension.h"

/* Each NAME has an ext_NAME_spec and an ext_NAME_type. */
#define TYPES(X) X(blob) X(entry) X(files) X(listing) X(scan) X(txn)
/* Each NAME has a table ext_NAME_functions. */
// clang-format off
#define AREAS(X) \
    X(arrow) X(column) X(entry) X(erasure) X(files) X(fragment) X(history) X(items) X(labels) X(listing) \
    X(maintenance) X(store) X(sync) X(txn) X(view) X(whole_version)
// clang-format on

#define DECLARE_TYPE(name) extern PyType_Spec ext_##name##_spec;
#define DECLARE_AREA(name) extern PyMethodDef ext_##name##_functions[];
TYPES(DECLARE_TYPE)
AREAS(DECLARE_AREA)

#define TYPE_ROW(name) {&ext_##name##_spec, &ext_##name##_type},
static const struct {
    PyType_Spec *spec;
    PyTypeObject **type;
} types[] = {TYPES(TYPE_ROW)};

#define AREA_ROW(name) ext_##name##_functions,
static PyMethodDef *const areas[] = {AREAS(AREA_ROW)};

static bool fill(PyObject *module) {
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        *types[i].type = (PyTypeObject *)PyType_FromSpec(types[i].spec);
        if (!*types[i].type || PyModule_AddType(module, *types[i].type)) return false;
    }
    for (size_t i = 0; i < sizeof areas / sizeof(PyMethodDef *); i++)
        if (PyModule_AddFunctions(module, areas[i])) return false;
    return !PyModule_AddStringConstant(module, "VERSION", floe_version()) && ext_exclusive_watch_forks();
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "floeberg._core", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module)) Py_CLEAR(module);
    return module;
}
