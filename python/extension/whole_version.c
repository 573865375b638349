/* Calls on a whole version: info, verify, warm and get. */
#include "extension.h"

static PyObject *info(PyObject *module, PyObject *object) {
    (void)module;
    ext_files *self;
    floe_info info = FLOE_INFO_INIT;
    ext_call call;
    PyObject *result = NULL;
    if (ext_files_arg(object, &self) &&
        EXT_RUN(call, self->store, floe_store_info(call.store, &info, &call.error)))
        result = Py_BuildValue(
            "{sKsNsNsKsKsKsKsN}", "version", info.version, "snapshot_id",
            info.version ? PyLong_FromLongLong(info.snapshot_id) : EXT_NONE, "content_snapshot_id",
            info.content_snapshot_id == -1 ? EXT_NONE : PyLong_FromLongLong(info.content_snapshot_id),
            "files", info.files, "bytes", info.bytes, "stored_bytes", info.stored_bytes, "packs", info.packs,
            "metadata_location", PyUnicode_DecodeFSDefault(info.metadata_location));
    floe_free(info.metadata_location);
    return result;
}

static PyObject *counts_of(const floe_progress *done) {
    return Py_BuildValue("KK", done->files, done->bytes);
}

static void note_damage(void *list, const char *path, const char *message) {
    ext_collect(list, NULL, "{szss}", "path", path, "problem", message);
}

static PyObject *verify(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    floe_verify_options options = {.size = sizeof options, .damaged = note_damage};
    floe_progress done = {0};
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&O!", ext_files_arg, &self, &PyList_Type, &options.context)) return NULL;
    bool intact = EXT_RUN(call, self->store, floe_store_verify(call.store, &options, &done, &call.error));
    return intact ? counts_of(&done) : NULL;
}

static PyObject *warm(PyObject *module, PyObject *object) {
    (void)module;
    ext_files *self;
    floe_progress done = {0};
    ext_call call;
    if (!ext_files_arg(object, &self)) return NULL;
    return EXT_RUN(call, self->store, floe_store_warm(call.store, &done, &call.error)) ? counts_of(&done)
                                                                                       : NULL;
}

static floe_status limit(floe_store *store, floe_extraction *extraction, const floe_subset_filter *filter,
                         floe_error *err) {
    floe_subset *matches;
    floe_status s = floe_subset_select(store, filter, &matches, err);
    if (s) return s;
    s = floe_extraction_limit(extraction, matches, err);
    floe_subset_close(matches);
    return s;
}

static floe_status extract(floe_store *store, const char *folder, const ext_texts *paths,
                           const floe_subset_filter *filter, int special_bits, floe_progress *done,
                           floe_error *err) {
    floe_extraction *extraction;
    floe_status s = floe_extraction_new(store, &extraction, err);
    if (!s) s = floe_extraction_set_flags(extraction, special_bits ? FLOE_EXTRACT_SPECIAL_BITS : 0, err);
    if (!s && (filter->where_count || filter->expression)) s = limit(store, extraction, filter, err);
    if (!s) s = floe_extraction_select(extraction, paths->items, paths->count, err);
    if (!s) s = floe_extraction_run(extraction, folder, done, err);
    floe_extraction_free(extraction);
    return s;
}

static PyObject *get(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *folder;
    ext_texts paths, where;
    floe_expression *expression;
    int special_bits;
    floe_subset_filter filter = FLOE_SUBSET_FILTER_INIT;
    floe_progress done = {0};
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&yO&O&O&p", ext_files_arg, &self, &folder, ext_texts_arg, &paths,
                          ext_texts_arg, &where, ext_expression_arg, &expression, &special_bits))
        return NULL;
    floe_condition *conditions = ext_conditions(&where, &filter.where_count);
    filter.folder = paths.count == 1 ? paths.items[0] : NULL;
    filter.where = conditions;
    filter.expression = expression;
    bool written =
        conditions && EXT_RUN(call, self->store,
                              extract(call.store, folder, &paths, &filter, special_bits, &done, &call.error));
    free(conditions);
    floe_expression_free(expression);
    ext_texts_release(&paths);
    ext_texts_release(&where);
    return written ? counts_of(&done) : NULL;
}

PyMethodDef ext_whole_version_functions[] = {
    {"info", info, METH_O, NULL},
    {"verify", verify, METH_VARARGS, NULL},
    {"warm", warm, METH_O, NULL},
    {"get", get, METH_VARARGS, NULL},
    {0},
};
