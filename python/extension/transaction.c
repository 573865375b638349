/* Txn: the library's transaction, for floeberg.Transaction to wrap. */
#include "extension.h"

#include <floeberg/columns.h>

typedef struct {
    ext_exclusive exclusive;
    PyObject *changes; /* a list that a dry run fills, or NULL */
    PyObject *result;  /* of the commit. Kept here, since Ctrl-C may keep it from being returned */
    bool in_doubt;
} txn_object;

PyTypeObject *ext_txn_type;

/* The body of a method that is one call of the library, which may use `txn` and `err`. */
#define RUN_IN_TURN(self, result, expression)                                                                \
    do {                                                                                                     \
        ext_call call;                                                                                       \
        floe_error *err = &call.error;                                                                       \
        if (!ext_exclusive_enter(self)) break;                                                               \
        floe_txn *txn = (self)->handle;                                                                      \
        (result) = ext_exclusive_leave(self, EXT_RUN(call, (self)->store, expression) ? EXT_NONE : NULL);    \
    } while (0)

static void free_txn(void *txn) { floe_txn_free(txn); }

static PyObject *begin(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *files;
    int dry_run, compress;
    floe_txn_options options = FLOE_TXN_OPTIONS_INIT;
    if (!PyArg_ParseTuple(args, "O&zpp:transaction", ext_files_arg, &files, &options.message, &dry_run,
                          &compress))
        return NULL;
    txn_object *self = ext_exclusive_new(ext_txn_type, files->store, free_txn, "the transaction has ended");
    if (!self) return NULL;
    if (!compress) options.flags |= FLOE_TXN_NO_COMPRESSION;
    if (dry_run) {
        options.flags |= FLOE_TXN_DRY_RUN;
        options.changed = ext_note_change;
        options.context = self->changes = PyList_New(0);
    }
    floe_txn *txn = NULL;
    ext_call call;
    bool done = (!dry_run || self->changes) &&
                EXT_RUN(call, self->exclusive.store, floe_txn_begin(call.store, &options, &txn, &call.error));
    self->exclusive.handle = txn;
    if (!done) Py_CLEAR(self);
    return (PyObject *)self;
}

typedef struct {
    const char *path;
    PyObject *content;
    int64_t modified_us;
    uint64_t if_checksum;
    floe_put_options options;
} put_arguments;

static bool parse_put(PyObject *args, put_arguments *put) {
    PyObject *modified, *checksum;
    int if_absent, move = 0;
    put->options = (floe_put_options)FLOE_PUT_OPTIONS_INIT;
    if (!PyArg_ParseTuple(args, "sOzOO&pO|p:put", &put->path, &put->content, &put->options.attributes,
                          &modified, ext_u64_arg, &put->options.mode, &if_absent, &checksum, &move))
        return false;
    put->options.flags = (if_absent ? FLOE_PUT_IF_ABSENT : 0) | (move ? FLOE_PUT_MOVE : 0);
    if (checksum != Py_None) {
        if (!ext_u64_arg(checksum, &put->if_checksum)) return false;
        put->options.if_checksum = &put->if_checksum;
    }
    if (modified == Py_None) return true;
    put->modified_us = PyLong_AsLongLong(modified);
    put->options.modified_us = &put->modified_us;
    return !PyErr_Occurred();
}

static floe_view view_of(const Py_buffer *buffer) { return (floe_view){buffer->buf, (size_t)buffer->len}; }

static PyObject *txn_put(ext_exclusive *self, PyObject *args) {
    put_arguments put;
    Py_buffer content;
    PyObject *result = NULL;
    if (!parse_put(args, &put) || PyObject_GetBuffer(put.content, &content, PyBUF_SIMPLE)) return NULL;
    RUN_IN_TURN(self, result, floe_txn_put(txn, put.path, view_of(&content), &put.options, err));
    PyBuffer_Release(&content);
    return result;
}

static bool write_pieces(ext_exclusive *self, PyObject *pieces) {
    for (PyObject *piece; (piece = PyIter_Next(pieces));) {
        Py_buffer buffer;
        ext_call call;
        int refused = PyObject_GetBuffer(piece, &buffer, PyBUF_SIMPLE);
        Py_DECREF(piece);
        if (refused) return false;
        bool done =
            EXT_RUN(call, self->store, floe_txn_put_write(self->handle, view_of(&buffer), &call.error));
        PyBuffer_Release(&buffer);
        if (!done) return false;
    }
    return !PyErr_Occurred();
}

/* One turn covers the whole file. A failure leaves the transaction in the middle of it, unable to commit. */
static PyObject *txn_put_pieces(ext_exclusive *self, PyObject *args) {
    put_arguments put;
    PyObject *pieces = parse_put(args, &put) ? PyObject_GetIter(put.content) : NULL, *result = NULL;
    if (pieces && ext_exclusive_enter(self)) {
        floe_txn *txn = self->handle;
        ext_call call;
        bool done =
            EXT_RUN(call, self->store,
                    floe_txn_put_begin(txn, put.path, FLOE_UNKNOWN_LENGTH, &put.options, &call.error)) &&
            write_pieces(self, pieces) && EXT_RUN(call, self->store, floe_txn_put_end(txn, &call.error));
        result = ext_exclusive_leave(self, done ? EXT_NONE : NULL);
    }
    Py_XDECREF(pieces);
    return result;
}

/* The arguments are those of a put, with an entry for the content, and then whether it is a move. */
static PyObject *txn_put_entry(ext_exclusive *self, PyObject *args) {
    put_arguments put;
    const floe_entry *entry;
    PyObject *result = NULL;
    if (!parse_put(args, &put) || !ext_entry_arg(put.content, &entry)) return NULL;
    if (!entry) return PyErr_Format(PyExc_TypeError, "expected a floeberg.Entry");
    RUN_IN_TURN(self, result, floe_txn_put_entry(txn, put.path, entry, &put.options, err));
    return result;
}

static PyObject *txn_column(ext_exclusive *self, PyObject *args) {
    const char *key, *type;
    int if_absent;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "szp:column", &key, &type, &if_absent)) return NULL;
    RUN_IN_TURN(self, result,
                (if_absent ? floe_txn_set_column_if_absent : floe_txn_set_column)(txn, key, type, err));
    return result;
}

static PyObject *txn_move(ext_exclusive *self, PyObject *args) {
    const char *source, *dest;
    int force;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "ssp:move", &source, &dest, &force)) return NULL;
    RUN_IN_TURN(self, result, floe_txn_move(txn, source, dest, force ? FLOE_TRANSFER_FORCE : 0, err));
    return result;
}

static PyObject *txn_copy(ext_exclusive *self, PyObject *args) {
    const char *source, *dest, *at;
    int force;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "sszp:copy", &source, &dest, &at, &force)) return NULL;
    RUN_IN_TURN(self, result, floe_txn_copy(txn, source, dest, at, force ? FLOE_TRANSFER_FORCE : 0, err));
    return result;
}

static PyObject *txn_require(ext_exclusive *self, PyObject *args) {
    const char *path;
    const floe_entry *entry;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "sO&:require", &path, ext_entry_arg, &entry)) return NULL;
    RUN_IN_TURN(self, result, floe_txn_require(txn, path, entry, err));
    return result;
}

static PyObject *txn_annotate(ext_exclusive *self, PyObject *args) {
    ext_texts paths, changes;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", ext_texts_arg, &paths, ext_texts_arg, &changes)) return NULL;
    size_t count = paths.count < changes.count ? paths.count : changes.count;
    RUN_IN_TURN(self, result, floe_txn_annotate_many(txn, paths.items, changes.items, count, err));
    ext_texts_release(&paths);
    ext_texts_release(&changes);
    return result;
}

static PyObject *txn_annotate_from(ext_exclusive *self, PyObject *args) {
    const floe_labels *labels;
    int ignore_missing;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "O&p", ext_labels_arg, &labels, &ignore_missing)) return NULL;
    unsigned flags = ignore_missing ? FLOE_LABELS_IGNORE_MISSING : 0;
    RUN_IN_TURN(self, result, floe_txn_annotate_from(txn, labels, flags, err));
    return result;
}

static PyObject *txn_add(ext_exclusive *self, PyObject *args) {
    ext_texts sources, include, exclude, exclude_paths;
    int mirror, checksum, resume, unpack, ignore_missing, keep_links, follow_links, into_folders, compress;
    floe_add_options options = FLOE_ADD_OPTIONS_INIT;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "O&sO&O&O&ppppO&zzO&ppppzpzz:add", ext_texts_arg, &sources, &options.prefix,
                          ext_texts_arg, &include, ext_texts_arg, &exclude, ext_texts_arg, &exclude_paths,
                          &mirror, &checksum, &resume, &unpack, ext_u64_arg, &options.unpack_limit,
                          &options.after, &options.through, ext_labels_arg, &options.labels, &ignore_missing,
                          &keep_links, &follow_links, &into_folders, &options.name_encoding, &compress,
                          &options.path_column, &options.path_template))
        return NULL;
    options.flags = (mirror ? FLOE_ADD_MIRROR : 0) | (checksum ? FLOE_ADD_CHECKSUM : 0) |
                    (resume ? FLOE_ADD_RESUME : 0) | (ignore_missing ? FLOE_ADD_IGNORE_MISSING : 0) |
                    (keep_links ? FLOE_ADD_KEEP_LINKS : 0) | (follow_links ? FLOE_ADD_FOLLOW_LINKS : 0) |
                    (into_folders ? FLOE_ADD_UNPACK_INTO_FOLDERS : 0) |
                    (compress ? 0 : FLOE_ADD_NO_COMPRESSION);
    options.unpacker = unpack ? floe_archive_unpacker() : NULL;
    options.include = include.items;
    options.include_count = include.count;
    options.exclude = exclude.items;
    options.exclude_count = exclude.count;
    options.exclude_paths = exclude_paths.items;
    options.exclude_path_count = exclude_paths.count;
    if (unpack && !options.unpacker)
        PyErr_SetString(PyExc_NotImplementedError,
                        "unpack needs a build with libarchive; install libarchive-dev and liblzma-dev");
    else
        RUN_IN_TURN(self, result, floe_txn_add(txn, sources.items, sources.count, &options, err));
    ext_texts_release(&sources);
    ext_texts_release(&include);
    ext_texts_release(&exclude);
    ext_texts_release(&exclude_paths);
    return result;
}

static PyObject *txn_delete(ext_exclusive *self, PyObject *args) {
    ext_texts paths;
    int recursive, ignore_missing;
    floe_expression *filter;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "O&ppO&", ext_texts_arg, &paths, &recursive, &ignore_missing,
                          ext_expression_arg, &filter))
        return NULL;
    unsigned flags =
        (recursive ? FLOE_DELETE_RECURSIVE : 0) | (ignore_missing ? FLOE_DELETE_IGNORE_MISSING : 0);
    RUN_IN_TURN(self, result,
                filter ? floe_txn_delete_matching(txn, filter, paths.items, paths.count, flags, err)
                       : floe_txn_delete(txn, paths.items, paths.count, flags, err));
    floe_expression_free(filter);
    ext_texts_release(&paths);
    return result;
}

floe_status ext_collect_change(void *list, floe_change_kind kind, const char *path, floe_error *err) {
    static const char *const letters[] = {
        [FLOE_CHANGE_ADDED] = "A", [FLOE_CHANGE_REPLACED] = "M", [FLOE_CHANGE_REMOVED] = "D"};
    return ext_collect(list, err, "(ss)", letters[kind], path);
}

void ext_note_change(void *list, floe_change_kind kind, const char *path) {
    ext_collect_change(list, kind, path, NULL);
}

PyObject *ext_commit_result(floe_store *store, const floe_commit_result *result) {
    return Py_BuildValue("{sKsNsNsKsKsKsKsK}", "version",
                         result->version ? result->version : floe_store_version(store), "committed",
                         PyBool_FromLong(result->version != 0), "snapshot_id",
                         result->version ? PyLong_FromLongLong(result->snapshot_id) : EXT_NONE, "added",
                         result->added, "replaced", result->replaced, "removed", result->removed, "skipped",
                         result->skipped, "bytes_written", result->bytes_written);
}

/* An exception that is set stays so. */
static void keep_result(txn_object *self, const floe_commit_result *counts) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    self->result = ext_commit_result(self->exclusive.store->store, counts);
    if (self->result && self->changes && PyDict_SetItemString(self->result, "changes", self->changes))
        Py_CLEAR(self->result);
    if (type) PyErr_Restore(type, value, traceback);
}

static PyObject *txn_commit(txn_object *object, PyObject *unused) {
    (void)unused;
    ext_exclusive *self = &object->exclusive;
    if (!ext_exclusive_enter(self)) return NULL;
    floe_commit_result counts = FLOE_COMMIT_RESULT_INIT;
    ext_call call;
    floe_status s = FLOE_INVALID;
    (void)EXT_RUN(call, self->store, s = floe_txn_commit(self->handle, &counts, &call.error));
    object->in_doubt = s == FLOE_UNKNOWN_OUTCOME;
    if (!s) keep_result(object, &counts);
    ext_exclusive_end(self);
    return ext_exclusive_leave(self, PyErr_Occurred() ? NULL : Py_NewRef(object->result));
}

static PyObject *txn_result(txn_object *self, void *unused) {
    (void)unused;
    return self->result ? Py_NewRef(self->result) : EXT_NONE;
}

static PyObject *txn_in_doubt(txn_object *self, void *unused) {
    (void)unused;
    return PyBool_FromLong(self->in_doubt);
}

static void txn_dealloc(PyObject *object) {
    Py_XDECREF(((txn_object *)object)->changes);
    Py_XDECREF(((txn_object *)object)->result);
    ext_exclusive_dealloc(object);
}

static PyMethodDef methods[] = {
    {"put", EXT_METHOD(txn_put), METH_VARARGS, NULL},
    {"put_pieces", EXT_METHOD(txn_put_pieces), METH_VARARGS, NULL},
    {"put_entry", EXT_METHOD(txn_put_entry), METH_VARARGS, NULL},
    {"column", EXT_METHOD(txn_column), METH_VARARGS, NULL},
    {"move", EXT_METHOD(txn_move), METH_VARARGS, NULL},
    {"copy", EXT_METHOD(txn_copy), METH_VARARGS, NULL},
    {"require", EXT_METHOD(txn_require), METH_VARARGS, NULL},
    {"annotate", EXT_METHOD(txn_annotate), METH_VARARGS, NULL},
    {"annotate_from", EXT_METHOD(txn_annotate_from), METH_VARARGS, NULL},
    {"add", EXT_METHOD(txn_add), METH_VARARGS, NULL},
    {"delete", EXT_METHOD(txn_delete), METH_VARARGS, NULL},
    {"commit", EXT_METHOD(txn_commit), METH_NOARGS, NULL},
    {"close", ext_exclusive_close, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef fields[] = {
    {"closed", ext_exclusive_closed, NULL, NULL, NULL},
    {"result", (getter)txn_result, NULL, NULL, NULL},
    {"in_doubt", (getter)txn_in_doubt, NULL, NULL, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_methods, methods},
    {Py_tp_getset, fields},
    {Py_tp_dealloc, txn_dealloc},
    {0},
};

PyType_Spec ext_txn_spec = {"floeberg._core.Txn", sizeof(txn_object), 0, EXT_SEALED, slots};

PyMethodDef ext_txn_functions[] = {{"begin", begin, METH_VARARGS, NULL}, {0}};
