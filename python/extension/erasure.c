/* purge, and verify with `absent`. */
#include "extension.h"

#include <floeberg/erasure.h>

typedef struct {
    PyObject *erased, *traces, *copies;
} lists;

static void note_erased(void *context, const char *path) {
    ext_collect(((lists *)context)->erased, NULL, "s", path);
}

/* A damaged object may hold a path that is not UTF-8. */
static void note_trace(void *context, const char *path, const char *message) {
    ext_collect(((lists *)context)->traces, NULL, "ys", path, message);
}

static void note_copy(void *context, const char *path, const char *original) {
    ext_collect(((lists *)context)->copies, NULL, "ss", path, original);
}

static PyObject *result_of(const floe_purge_result *r) {
    return Py_BuildValue("{sKsKsKsKsKsKsKsKsKsKsKsKsKsKsN}", "files", r->files, "copies", r->copies, "bytes",
                         r->bytes, "packs_rewritten", r->packs_rewritten, "packs_dropped", r->packs_dropped,
                         "bytes_written", r->bytes_written, "versions_rewritten", r->versions_rewritten,
                         "objects_removed", r->objects_removed, "uploads_aborted", r->uploads_aborted,
                         "old_versions_removed", r->old_versions_removed, "copies_found", r->copies_found,
                         "paths_missing", r->paths_missing, "listings_rewritten", r->listings_rewritten,
                         "nameless_bytes", r->nameless_bytes, "resumed", PyBool_FromLong(r->resumed != 0));
}

static PyObject *purge(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    ext_texts paths, where;
    int recursive, ignore_missing, dry_run;
    unsigned long long copies, changed;
    floe_expression *filter;
    lists told;
    floe_purge_result result = FLOE_PURGE_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&O&O&O&pppKKO!O!O!", ext_files_arg, &self, ext_texts_arg, &paths,
                          ext_texts_arg, &where, ext_expression_arg, &filter, &recursive, &ignore_missing,
                          &dry_run, &copies, &changed, &PyList_Type, &told.erased, &PyList_Type, &told.copies,
                          &PyList_Type, &told.traces))
        return NULL;
    floe_purge_options options = {.size = sizeof options,
                                  .flags = (recursive ? FLOE_PURGE_RECURSIVE : 0) |
                                           (ignore_missing ? FLOE_PURGE_IGNORE_MISSING : 0) |
                                           (dry_run ? FLOE_MAINTENANCE_DRY_RUN : 0),
                                  .paths = paths.items,
                                  .path_count = paths.count,
                                  .erased = note_erased,
                                  .survived = note_trace,
                                  .context = &told,
                                  .copies = copies,
                                  .copy_found = note_copy,
                                  .expression = filter,
                                  .changed = changed};
    floe_condition *conditions = ext_conditions(&where, &options.where_count);
    options.where = conditions;
    bool done = conditions &&
                EXT_RUN(call, self->store, floe_store_purge(call.store, &options, &result, &call.error));
    free(conditions);
    floe_expression_free(filter);
    ext_texts_release(&paths);
    ext_texts_release(&where);
    return done ? result_of(&result) : NULL;
}

static PyObject *verify_absent(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    ext_texts paths;
    lists told;
    floe_progress done = {0};
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&O&O!", ext_files_arg, &self, ext_texts_arg, &paths, &PyList_Type,
                          &told.traces))
        return NULL;
    floe_absence_options options = {sizeof options, paths.items, paths.count, note_trace, &told};
    bool absent =
        EXT_RUN(call, self->store, floe_store_verify_absent(call.store, &options, &done, &call.error));
    ext_texts_release(&paths);
    return absent ? Py_BuildValue("KK", done.files, done.bytes) : NULL;
}

PyMethodDef ext_erasure_functions[] = {
    {"purge", purge, METH_VARARGS, NULL},
    {"verify_absent", verify_absent, METH_VARARGS, NULL},
    {0},
};
