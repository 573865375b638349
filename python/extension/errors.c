/* Maps statuses to exceptions. */
#include "extension.h"

#include <errno.h>

static PyObject *ours(const char *name, const char *message) {
    return ext_python("floeberg._errors", name, "(s)", message);
}

static PyObject *exception_for(floe_status status, const char *message) {
    switch (status) {
    case FLOE_INVALID: return PyObject_CallFunction(PyExc_ValueError, "s", message);
    case FLOE_NOT_FOUND: return PyObject_CallFunction(PyExc_FileNotFoundError, "is", ENOENT, message);
    case FLOE_EXISTS: return PyObject_CallFunction(PyExc_FileExistsError, "is", EEXIST, message);
    case FLOE_NO_MEMORY: return PyObject_CallFunction(PyExc_MemoryError, "s", message);
    case FLOE_CORRUPT: return ours("CorruptError", message);
    case FLOE_DENIED: return ours("DeniedError", message);
    case FLOE_UNSUPPORTED: return ours("UnsupportedError", message);
    case FLOE_CONFLICT: return ours("ConflictError", message);
    case FLOE_UNKNOWN_OUTCOME: return ours("UnknownOutcomeError", message);
    case FLOE_EXPIRED: return ours("ExpiredError", message);
    default: return ours("Error", message);
    }
}

void ext_raise(floe_status status, const char *message) {
    PyObject *exception = exception_for(status, message);
    if (!exception) return;
    PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_DECREF(exception);
}
