/* pull, push and status. */
#include "extension.h"

#include <floeberg/sync.h>

static floe_status note_change(void *list, const floe_sync_change *change, floe_error *err) {
    static const char *const sides[] = {
        [FLOE_SYNC_FOLDER] = "folder", [FLOE_SYNC_STORE] = "store", [FLOE_SYNC_BOTH] = "both"};
    static const char *const letters[] = {
        [FLOE_CHANGE_ADDED] = "A", [FLOE_CHANGE_REPLACED] = "M", [FLOE_CHANGE_REMOVED] = "D"};
    return ext_collect(list, err, "(sssz)", sides[change->side], change->reason ? "C" : letters[change->kind],
                       change->path, change->reason);
}

static PyObject *counts_of(const floe_sync_result *r) {
    return Py_BuildValue("{sKsKsKsKsKsKsKsK}", "version", r->version, "added", r->added, "replaced",
                         r->replaced, "removed", r->removed, "bytes", r->bytes, "to_push", r->to_push,
                         "to_pull", r->to_pull, "conflicts", r->conflicts);
}

static uint64_t flags_of(int dry_run, int ours, int theirs, int switches) {
    return (dry_run ? FLOE_SYNC_DRY_RUN : 0) | (ours ? FLOE_SYNC_PREFER_OURS : 0) |
           (theirs ? FLOE_SYNC_PREFER_THEIRS : 0) | (switches ? FLOE_SYNC_SWITCH : 0);
}

static PyObject *pull(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *folder;
    ext_texts paths;
    int dry_run, ours, theirs, switches, reselect;
    floe_sync_options options = {.size = sizeof options, .visit = note_change};
    floe_sync_result result = FLOE_SYNC_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&yO!p(pp)pp(zz)O&:pull", ext_files_arg, &self, &folder, &PyList_Type,
                          &options.context, &dry_run, &ours, &theirs, &switches, &reselect, &options.filter,
                          &options.filter_parameters, ext_texts_arg, &paths))
        return NULL;
    options.flags = flags_of(dry_run, ours, theirs, switches) | (reselect ? FLOE_SYNC_RESELECT : 0);
    options.paths = paths.items;
    options.path_count = paths.count;
    bool done =
        EXT_RUN(call, self->store, floe_store_pull(call.store, folder, &options, &result, &call.error));
    ext_texts_release(&paths);
    return done ? counts_of(&result) : NULL;
}

static PyObject *push(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *folder;
    int dry_run, ours, theirs, switches, force, compress;
    floe_sync_options options = {.size = sizeof options, .visit = note_change};
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&yO!p(pp)pppz:push", ext_files_arg, &self, &folder, &PyList_Type,
                          &options.context, &dry_run, &ours, &theirs, &switches, &force, &compress,
                          &options.message))
        return NULL;
    options.flags = flags_of(dry_run, ours, theirs, switches) | (force ? FLOE_SYNC_FORCE : 0) |
                    (compress ? 0 : FLOE_SYNC_NO_COMPRESSION);
    ext_store *store = ext_store_hold(self->store);
    bool done = EXT_RUN(call, store, floe_store_push(call.store, folder, &options, &result, &call.error));
    PyObject *commit = done ? ext_commit_result(store->store, &result) : NULL;
    ext_store_drop(store);
    return commit;
}

static PyObject *status(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *folder;
    int switches;
    floe_sync_options options = {.size = sizeof options, .visit = note_change};
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&yO!p:status", ext_files_arg, &self, &folder, &PyList_Type,
                          &options.context, &switches))
        return NULL;
    options.flags = switches ? FLOE_SYNC_SWITCH : 0;
    return EXT_RUN(call, self->store, floe_store_status(call.store, folder, &options, NULL, &call.error))
               ? EXT_NONE
               : NULL;
}

PyMethodDef ext_sync_functions[] = {{"pull", pull, METH_VARARGS, NULL},
                                    {"push", push, METH_VARARGS, NULL},
                                    {"status", status, METH_VARARGS, NULL},
                                    {0}};
