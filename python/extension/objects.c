/* Steps with Python objects that many areas take. */
#include "extension.h"

PyObject *ext_python(const char *module, const char *name, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *key = args ? PyUnicode_FromString(module) : NULL;
    PyObject *imported = key ? PyImport_GetModule(key) : NULL;
    if (key && !imported && !PyErr_Occurred()) imported = PyImport_Import(key);
    PyObject *function = imported ? PyObject_GetAttrString(imported, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, args) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(imported);
    Py_XDECREF(key);
    Py_XDECREF(args);
    return result;
}

void ext_object_free(void *object) {
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}
