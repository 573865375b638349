/* Converts arguments to what the library takes. */
#include "extension.h"

static void refuse(const char *wanted, PyObject *object) {
    PyObject *name = PyType_GetName(Py_TYPE(object));
    if (name) PyErr_Format(PyExc_TypeError, "expected %s, not %U", wanted, name);
    Py_XDECREF(name);
}

const char *ext_text(PyObject *object, PyObject **owner) {
    bool is_path = !PyUnicode_CheckExact(object) && PyObject_HasAttrString(object, "__fspath__");
    if (!(*owner = is_path ? PyOS_FSPath(object) : Py_NewRef(object))) return NULL;
    if (!PyUnicode_CheckExact(*owner) && !PyUnicode_Check(*owner)) {
        refuse("a str or a path", *owner);
        return NULL;
    }
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(*owner, &length);
    if (!text || strlen(text) == (size_t)length) return text;
    PyErr_Format(PyExc_ValueError, "%.200R holds a NUL", *owner);
    return NULL;
}

static bool gather(ext_texts *texts, PyObject *iterable) {
    /* Its characters would pass for paths. */
    if (PyUnicode_Check(iterable)) {
        refuse("a list of paths", iterable);
        return false;
    }
    if (!(texts->owners = PySequence_List(iterable))) return false;
    texts->count = (size_t)PyList_Size(texts->owners);
    if (!(texts->items = ext_array(texts->count, sizeof(char *)))) return false;
    for (size_t i = 0; i < texts->count; i++) {
        PyObject *owner;
        texts->items[i] = ext_text(PyList_GetItem(texts->owners, (Py_ssize_t)i), &owner);
        if (owner) PyList_SetItem(texts->owners, (Py_ssize_t)i, owner);
        if (!texts->items[i]) return false;
    }
    return true;
}

int ext_texts_arg(PyObject *object, void *out) {
    ext_texts *texts = out;
    /* Without an object, the parser is cleaning up after a later argument. */
    if (object) *texts = (ext_texts){0};
    if (object && (object == Py_None || gather(texts, object))) return Py_CLEANUP_SUPPORTED;
    ext_texts_release(texts);
    return 0;
}

void ext_texts_release(ext_texts *texts) {
    free((void *)texts->items);
    Py_XDECREF(texts->owners);
    *texts = (ext_texts){0};
}

int ext_expression_arg(PyObject *object, void *out) {
    floe_expression **expression = out;
    const char *text, *parameters;
    floe_error error;
    /* Without an object, the parser is cleaning up after a later argument. */
    if (!object) floe_expression_free(*expression);
    *expression = NULL;
    if (object == Py_None) return 1;
    if (!object || !PyArg_ParseTuple(object, "sz", &text, &parameters)) return 0;
    if (!floe_expression_parse(text, parameters, expression, &error)) return Py_CLEANUP_SUPPORTED;
    ext_raise(error.status, error.message);
    return 0;
}

floe_condition *ext_conditions(const ext_texts *texts, size_t *count) {
    *count = texts->count / 2;
    floe_condition *conditions = ext_array(*count, sizeof *conditions);
    for (size_t i = 0; conditions && i < *count; i++)
        conditions[i] = (floe_condition){texts->items[2 * i], texts->items[2 * i + 1]};
    return conditions;
}

int ext_u64_arg(PyObject *object, void *out) {
    PyObject *number = PyNumber_Index(object);
    if (!number) return 0;
    *(uint64_t *)out = PyLong_AsUnsignedLongLong(number);
    bool fits = !PyErr_Occurred();
    if (!fits) {
        PyErr_Clear();
        PyErr_Format(PyExc_ValueError, "expected a number from 0 to 2**64 - 1, not %.40R", number);
    }
    Py_DECREF(number);
    return fits;
}

void *ext_array(size_t count, size_t size) {
    void *array = calloc(count ? count : 1, size);
    return array ? array : PyErr_NoMemory();
}
