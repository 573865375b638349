/* Counts the users of an open store, and closes it after the last. */
#include "extension.h"

ext_store *ext_store_hold(ext_store *store) {
    if (store) store->holders++;
    return store;
}

void ext_store_drop(ext_store *store) {
    if (!store || --store->holders) return;
    PyThreadState *state = PyEval_SaveThread();
    floe_store_close(store->store);
    PyEval_RestoreThread(state);
    free(store);
}

void ext_store_drop_anywhere(ext_store *store) {
    if (--store->holders) return;
    floe_store_close(store->store);
    free(store);
}

bool ext_store_check(const ext_store *store) {
    if (store && !store->closed) return true;
    PyErr_SetString(PyExc_ValueError, "the store is closed");
    return false;
}
