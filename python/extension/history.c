/* The log, differences, tags, branches and restoring. */
#include "extension.h"

#include <floeberg/history.h>
#include <floeberg/merge.h>

static floe_status note_version(void *list, const floe_log_entry *entry, floe_error *err) {
    return ext_collect(list, err, "(KLLszzKKK)", entry->version, entry->snapshot_id, entry->time_us,
                       entry->operation, entry->author, entry->message, entry->added, entry->removed,
                       entry->merged);
}

static PyObject *read_log(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *path;
    PyObject *list;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&zO!:log", ext_files_arg, &self, &path, &PyList_Type, &list)) return NULL;
    bool done = EXT_RUN(call, self->store,
                        path ? floe_store_log_path(call.store, path, note_version, list, &call.error)
                             : floe_store_log(call.store, note_version, list, &call.error));
    return done ? EXT_NONE : NULL;
}

static floe_status note_change(void *list, const floe_diff_entry *change, floe_error *err) {
    bool replaced = change->kind == FLOE_CHANGE_REPLACED;
    if (!change->from && !replaced) return ext_collect_change(list, change->kind, change->path, err);
    return ext_collect(list, err, "(sszii)", change->from ? "R" : "M", change->path, change->from, replaced,
                       change->content_changed);
}

static floe_status note_values(void *list, const floe_diff_entry *change, floe_error *err) {
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < change->attribute_count; i++) {
        const floe_attribute_change *one = &change->attributes[i];
        s = ext_collect(list, err, "(ssss)", change->path, one->key, one->before, one->after);
    }
    return s;
}

static floe_status note_key(void *list, const floe_key_count *count, floe_error *err) {
    return ext_collect(list, err, "(sK)", count->key, count->changed);
}

/* What `diff` is to put in its list. */
enum { CHANGES, VALUES, KEYS };

static PyObject *diff(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *from, *to;
    int moves, wanted;
    floe_expression *filter;
    PyObject *list;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&szpiO!O&:diff", ext_files_arg, &self, &from, &to, &moves, &wanted,
                          &PyList_Type, &list, ext_expression_arg, &filter))
        return NULL;
    floe_diff_summary s = FLOE_DIFF_SUMMARY_INIT;
    floe_diff_options options = {sizeof options, moves ? 0 : FLOE_DIFF_NO_MOVES, &s,
                                 wanted == KEYS ? note_key : NULL, filter};
    options.flags |= wanted == VALUES ? FLOE_DIFF_ATTRIBUTES : wanted == KEYS ? FLOE_DIFF_SHORT_VALUES : 0;
    floe_diff_visitor visit = wanted == CHANGES ? note_change : wanted == VALUES ? note_values : NULL;
    bool done = EXT_RUN(call, self->store,
                        floe_store_changes(call.store, from, to, &options, visit, list, &call.error));
    floe_expression_free(filter);
    if (!done) return NULL;
    return Py_BuildValue("{sKsKsKsKsKsKsKsK}", "from_version", s.from_version, "to_version", s.to_version,
                         "added", s.added, "removed", s.removed, "moved", s.moved, "changed", s.changed,
                         "content_changed", s.content_changed, "attributes_changed", s.attributes_changed);
}

static floe_status note_ref(void *list, const floe_ref_entry *ref, floe_error *err) {
    return ext_collect(list, err, "(sKLL)", ref->name, ref->version, ref->snapshot_id, ref->time_us);
}

static PyObject *list_refs(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    int branches;
    PyObject *list;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&pO!", ext_files_arg, &self, &branches, &PyList_Type, &list)) return NULL;
    floe_ref_kind kind = branches ? FLOE_REF_BRANCH : FLOE_REF_TAG;
    bool done = EXT_RUN(call, self->store, floe_store_refs(call.store, kind, note_ref, list, &call.error));
    return done ? EXT_NONE : NULL;
}

static PyObject *change_ref(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *name, *ref;
    int is_branch, delete, fast_forward, dry_run;
    uint64_t version = 0;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&pssppp", ext_files_arg, &self, &is_branch, &name, &ref, &delete,
                          &fast_forward, &dry_run))
        return NULL;
    floe_ref_kind kind = is_branch ? FLOE_REF_BRANCH : FLOE_REF_TAG;
    unsigned flags = dry_run ? FLOE_REF_DRY_RUN : 0;
    floe_error *err = &call.error;
    bool done =
        EXT_RUN(call, self->store,
                delete         ? floe_store_delete_ref(call.store, kind, name, flags, &version, err)
                : fast_forward ? floe_store_fast_forward(call.store, name, ref, flags, &version, err)
                               : floe_store_create_ref(call.store, kind, name, ref, flags, &version, err));
    return done ? PyLong_FromUnsignedLongLong(version) : NULL;
}

static PyObject *restore(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *ref;
    ext_texts paths;
    int dry_run;
    floe_txn_options options = {.size = sizeof options, .changed = ext_note_change};
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&szpO!O&:restore", ext_files_arg, &self, &ref, &options.message, &dry_run,
                          &PyList_Type, &options.context, ext_texts_arg, &paths))
        return NULL;
    options.flags = dry_run ? FLOE_TXN_DRY_RUN : 0;
    ext_store *store = ext_store_hold(self->store);
    bool done = EXT_RUN(
        call, store,
        floe_store_restore(call.store, ref, paths.items, paths.count, &options, &result, &call.error));
    PyObject *commit = done ? ext_commit_result(store->store, &result) : NULL;
    ext_store_drop(store);
    ext_texts_release(&paths);
    return commit;
}

static void note_conflict(void *list, const floe_merge_conflict *c) {
    ext_collect(list, NULL, "(sszzzzzz)", floe_merge_conflict_name(c->kind), c->path, c->our_path,
                c->their_path, c->key, c->base_value, c->our_value, c->their_value);
}

static PyObject *merge(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *ref;
    int ours, theirs, dry_run;
    floe_merge_options options = {.size = sizeof options, .conflict = note_conflict};
    floe_txn_options commit = {.size = sizeof commit, .changed = ext_note_change};
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&szppzpO!O!:merge", ext_files_arg, &self, &ref, &options.base, &ours,
                          &theirs, &commit.message, &dry_run, &PyList_Type, &commit.context, &PyList_Type,
                          &options.context))
        return NULL;
    options.flags = (ours ? FLOE_MERGE_PREFER_OURS : 0) | (theirs ? FLOE_MERGE_PREFER_THEIRS : 0);
    commit.flags = dry_run ? FLOE_TXN_DRY_RUN : 0;
    ext_store *store = ext_store_hold(self->store);
    bool done =
        EXT_RUN(call, store, floe_store_merge(call.store, ref, &options, &commit, &result, &call.error));
    PyObject *merged = done ? ext_commit_result(store->store, &result) : NULL;
    ext_store_drop(store);
    return merged;
}

PyMethodDef ext_history_functions[] = {
    {"log", read_log, METH_VARARGS, NULL},
    {"diff", diff, METH_VARARGS, NULL},
    {"list_refs", list_refs, METH_VARARGS, NULL},
    {"change_ref", change_ref, METH_VARARGS, NULL},
    {"restore", restore, METH_VARARGS, NULL},
    {"merge", merge, METH_VARARGS, NULL},
    {0},
};
