/* Lets threads take turns at a handle that serves one at a time. */
#include "extension.h"

#include <pthread.h>

enum { SIGNAL_POLL_US = 50000 };

static unsigned forks;

static void count_fork(void) { forks++; }

bool ext_exclusive_watch_forks(void) { return !pthread_atfork(NULL, NULL, count_fork) || PyErr_NoMemory(); }

void *ext_exclusive_new(PyTypeObject *type, ext_store *store, void (*close)(void *),
                        const char *closed_message) {
    ext_exclusive *self = ext_store_check(store) ? (ext_exclusive *)PyType_GenericAlloc(type, 0) : NULL;
    if (!self) return NULL;
    self->store = ext_store_hold(store);
    self->close = close;
    self->closed_message = closed_message;
    self->forks = forks;
    if ((self->turn = PyThread_allocate_lock())) return self;
    Py_DECREF((PyObject *)self);
    return PyErr_NoMemory();
}

/* The parent's other threads are gone, and may have left the lock taken and the handle in mid-step. */
static bool recover_from_fork(ext_exclusive *self) {
    PyThread_type_lock fresh = PyThread_allocate_lock();
    if (!fresh) return PyErr_NoMemory();
    if (self->user) {
        self->handle = NULL;
        self->store = NULL; /* stays held, for the handle that can never be closed */
        self->closed_message = "another thread was using this object when the process forked";
    }
    self->turn = fresh;
    self->user = 0;
    self->forks = forks;
    return true;
}

static bool take_turn(ext_exclusive *self) {
    unsigned long thread = PyThread_get_thread_ident();
    if (self->user == thread) {
        PyErr_SetString(PyExc_RuntimeError, "this object is in the middle of another call on this thread");
        return false;
    }
    if (self->forks != forks && !recover_from_fork(self)) return false;
    for (bool taken = PyThread_acquire_lock(self->turn, NOWAIT_LOCK); !taken;) {
        if (PyErr_CheckSignals()) return false;
        PyThreadState *state = PyEval_SaveThread();
        taken = PyThread_acquire_lock_timed(self->turn, SIGNAL_POLL_US, 0) == PY_LOCK_ACQUIRED;
        PyEval_RestoreThread(state);
    }
    self->user = thread;
    return true;
}

bool ext_exclusive_enter(ext_exclusive *self) {
    if (!take_turn(self)) return false;
    if (!self->handle)
        PyErr_SetString(PyExc_ValueError, self->closed_message);
    else if (ext_store_check(self->store))
        return true;
    ext_exclusive_leave(self, NULL);
    return false;
}

PyObject *ext_exclusive_leave(ext_exclusive *self, PyObject *result) {
    self->user = 0;
    PyThread_release_lock(self->turn);
    return result;
}

/* Whether `raised`, or else the exception that is being handled, comes from Ctrl-C. */
static bool follows_ctrl_c(PyObject *raised) {
    PyObject *exception = raised ? Py_NewRef(raised) : PyErr_GetHandledException();
    bool follows = PyErr_GivenExceptionMatches(exception, PyExc_KeyboardInterrupt);
    Py_XDECREF(exception);
    return follows;
}

void ext_exclusive_end(ext_exclusive *self) {
    void *handle = self->handle;
    ext_store *store = self->store;
    self->handle = NULL;
    self->store = NULL;
    if (handle) {
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        bool hurried = follows_ctrl_c(type);
        ext_call call;
        ext_call_begin(&call, store);
        if (hurried) ext_call_hurry(&call);
        self->close(handle);
        /* Ctrl-C stops a slow clean-up, and is then delivered anew. */
        if (!ext_call_end(&call, FLOE_OK)) {
            if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt))
                PyErr_SetInterrupt();
            else if (!type && self->user)
                PyErr_Fetch(&type, &value, &traceback);
            else
                PyErr_WriteUnraisable(NULL);
        }
        PyErr_Restore(type, value, traceback);
    }
    ext_store_drop(store);
}

PyObject *ext_exclusive_close(PyObject *object, PyObject *unused) {
    (void)unused;
    ext_exclusive *self = (ext_exclusive *)object;
    if (!take_turn(self)) return NULL;
    ext_exclusive_end(self);
    return ext_exclusive_leave(self, PyErr_Occurred() ? NULL : EXT_NONE);
}

PyObject *ext_exclusive_closed(PyObject *object, void *unused) {
    (void)unused;
    return PyBool_FromLong(!((ext_exclusive *)object)->handle);
}

void ext_exclusive_dealloc(PyObject *object) {
    ext_exclusive *self = (ext_exclusive *)object;
    if (!self->user) ext_exclusive_end(self);
    if (self->turn && self->forks == forks) PyThread_free_lock(self->turn);
    ext_object_free(self);
}
