/* Calls the library without the GIL, and takes that back for signal handlers and callbacks. */
#include "extension.h"

#include <time.h>
#include <unistd.h>

/* Taking the GIL may mean waiting for another thread, so a call looks for signals only this often. */
enum { SIGNAL_POLL_MS = 20, HURRIED_MS = 500 };

static _Thread_local ext_call *current;

void ext_call_begin(ext_call *call, ext_store *store) {
    call->held = ext_store_hold(store);
    call->store = store ? store->store : NULL;
    call->raised = false;
    call->give_up_ms = 0;
    call->error.message[0] = 0;
    call->outer = current;
    current = call;
    call->thread = PyEval_SaveThread();
}

bool ext_call_end(ext_call *call, floe_status status) {
    PyEval_RestoreThread(call->thread);
    current = call->outer;
    ext_store_drop(call->held);
    if (status && !call->raised) ext_raise(status, call->error.message);
    return !status && !call->raised;
}

/* NULL on a thread of the library's own, and once an exception is set. */
static ext_call *enter_python(void) {
    ext_call *call = current;
    if (!call || call->raised) return NULL;
    PyEval_RestoreThread(call->thread);
    return call;
}

static void leave_python(ext_call *call) {
    call->raised = PyErr_Occurred();
    call->thread = PyEval_SaveThread();
}

static int64_t clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void ext_call_hurry(ext_call *call) { call->give_up_ms = clock_ms() + HURRIED_MS; }

static bool poll_is_due(void) {
    static _Thread_local int64_t polled_ms;
    int64_t now_ms = clock_ms();
    if (now_ms - polled_ms < SIGNAL_POLL_MS) return false;
    polled_ms = now_ms;
    /* Only the main thread runs signal handlers. A daemon thread that asked for the GIL while Python exits
     * would be ended in the middle of the library. */
    return gettid() == getpid();
}

bool ext_interrupted(void *unused) {
    (void)unused;
    ext_call *call = current;
    if (call && poll_is_due() && enter_python()) {
        PyErr_CheckSignals();
        leave_python(call);
    }
    return call && (call->raised || (call->give_up_ms && clock_ms() >= call->give_up_ms));
}

void ext_warn(void *unused, const char *message) {
    (void)unused;
    ext_call *call = enter_python();
    if (!call) return;
    PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", message);
    leave_python(call);
}

floe_status ext_collect(PyObject *list, floe_error *err, const char *format, ...) {
    ext_call *call = enter_python();
    if (call) {
        va_list values;
        va_start(values, format);
        PyObject *item = Py_VaBuildValue(format, values);
        va_end(values);
        if (item) PyList_Append(list, item);
        Py_XDECREF(item);
        leave_python(call);
    }
    return call && !call->raised ? FLOE_OK : floe_error_set(err, FLOE_INTERRUPTED, "interrupted");
}
