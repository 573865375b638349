/* The base of Store and View: finds and reads files by name, with no Python frame. */
#include "extension.h"

PyTypeObject *ext_files_type;

int ext_files_arg(PyObject *object, void *out) {
    *(ext_files **)out = (ext_files *)object;
    if (PyObject_TypeCheck(object, ext_files_type)) return 1;
    PyErr_SetString(PyExc_TypeError, "expected a floeberg store or view");
    return 0;
}

static bool find_many(ext_files *self, const char *const *paths, size_t count, bool follow, floe_entry *out) {
    ext_call call;
    if (self->subset)
        return EXT_RUN(call, self->store,
                       (follow ? floe_subset_follow_many : floe_subset_stat_many)(self->subset, paths, count,
                                                                                  out, &call.error));
    return EXT_RUN(
        call, self->store,
        (follow ? floe_store_follow_many : floe_store_stat_many)(call.store, paths, count, out, &call.error));
}

/* Finds the file at `path`, and returns what `use` makes of it. */
static PyObject *with_entry(PyObject *object, PyObject *path, bool follow,
                            PyObject *(*use)(ext_store *, const floe_entry *)) {
    ext_files *self = (ext_files *)object;
    PyObject *owner;
    floe_entry entry;
    const char *text = ext_text(path, &owner);
    PyObject *result = text && find_many(self, &text, 1, follow, &entry) ? use(self->store, &entry) : NULL;
    Py_XDECREF(owner);
    return result;
}

static PyObject *read_entry(ext_store *store, const floe_entry *entry) {
    void *data;
    ext_call call;
    PyObject *bytes = ext_bytes_new(entry->size, &data);
    if (bytes && !EXT_RUN(call, store, floe_store_read_entry(call.store, entry, data, &call.error)))
        Py_CLEAR(bytes);
    return bytes;
}

static PyObject *read_target(ext_store *store, const floe_entry *entry) {
    char *target = NULL;
    ext_call call;
    bool done = EXT_RUN(call, store, floe_store_readlink(call.store, entry, &target, &call.error));
    PyObject *text = done ? PyUnicode_DecodeFSDefault(target) : NULL;
    floe_free(target);
    return text;
}

static PyObject *describe_entry(ext_store *store, const floe_entry *entry) {
    return ext_store_check(store) ? ext_entry_new(store, entry, NULL) : NULL;
}

/* The one argument of `method`, borrowed, whether it is given by position or as `name`. */
static PyObject *only_argument(const char *method, const char *name, PyObject *const *args, Py_ssize_t count,
                               PyObject *keywords) {
    Py_ssize_t named = keywords ? PyTuple_Size(keywords) : 0;
    if (count + named == 1 &&
        (count || !PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), name)))
        return args[0];
    return PyErr_Format(PyExc_TypeError, "%s() takes one argument, %s", method, name);
}

static PyObject *files_read(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *path = only_argument("read", "path", args, count, keywords);
    return path ? with_entry(self, path, true, read_entry) : NULL;
}

static PyObject *files_stat(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"path", "follow_links", NULL};
    PyObject *path;
    int follow = false;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$p:stat", names, &path, &follow)) return NULL;
    return with_entry(self, path, follow, describe_entry);
}

static PyObject *files_readlink(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *path = only_argument("readlink", "path", args, count, keywords);
    return path ? with_entry(self, path, false, read_target) : NULL;
}

static PyObject *files_read_many(ext_files *self, PyObject *const *args, Py_ssize_t count,
                                 PyObject *keywords) {
    PyObject *iterable = only_argument("read_many", "paths", args, count, keywords);
    if (!iterable) return NULL;
    ext_texts paths;
    if (iterable == Py_None) return PyErr_Format(PyExc_TypeError, "expected a list of paths, not None");
    if (!ext_texts_arg(iterable, &paths)) return NULL;
    floe_entry *entries = ext_array(paths.count, sizeof *entries);
    PyObject *list = entries && find_many(self, paths.items, paths.count, true, entries)
                         ? ext_contents_read(self->store, entries, paths.count)
                         : NULL;
    free(entries);
    ext_texts_release(&paths);
    return list;
}

static floe_status look_for(const ext_files *self, floe_store *store, const char *path, bool *found,
                            floe_error *err) {
    floe_entry entry;
    floe_status s = self->subset ? floe_subset_stat(self->subset, path, &entry, err)
                                 : floe_store_stat(store, path, &entry, err);
    *found = !s;
    return s == FLOE_NOT_FOUND || s == FLOE_INVALID ? FLOE_OK : s;
}

static int files_contain(PyObject *object, PyObject *path) {
    ext_files *self = (ext_files *)object;
    PyObject *owner;
    ext_call call;
    bool found = false;
    const char *text = ext_text(path, &owner);
    /* No file has a name with a NUL or a lone surrogate. */
    bool impossible = !text && PyErr_ExceptionMatches(PyExc_ValueError);
    if (impossible) PyErr_Clear();
    bool done = impossible ||
                (text && EXT_RUN(call, self->store, look_for(self, call.store, text, &found, &call.error)));
    Py_XDECREF(owner);
    return done ? found : -1;
}

static void files_dealloc(PyObject *object) {
    ext_files *self = (ext_files *)object;
    floe_subset_close(self->subset);
    ext_store_drop(self->store);
    ext_object_free(self);
}

static PyMethodDef methods[] = {
    {"read", EXT_METHOD(files_read), METH_FASTCALL | METH_KEYWORDS,
     "read($self, /, path)\n--\n\nA file's bytes, checked against its checksum."},
    {"read_many", EXT_METHOD(files_read_many), METH_FASTCALL | METH_KEYWORDS,
     "read_many($self, /, paths)\n--\n\nThe bytes of many files, in the order asked, from few requests."},
    {"stat", EXT_METHOD(files_stat), METH_VARARGS | METH_KEYWORDS,
     "stat($self, /, path, *, follow_links=False)\n--\n\nThe Entry of a file or link, or of the file that a "
     "link leads to."},
    {"readlink", EXT_METHOD(files_readlink), METH_FASTCALL | METH_KEYWORDS,
     "readlink($self, /, path)\n--\n\nThe target of a symbolic link, as text."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_methods, methods},
    {Py_sq_contains, files_contain},
    {Py_tp_dealloc, files_dealloc},
    {0},
};

PyType_Spec ext_files_spec = {"floeberg._core.Files", sizeof(ext_files), 0,
                              Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, slots};

static PyObject *open_file(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *self, *path;
    if (!PyArg_ParseTuple(args, "O!O", ext_files_type, &self, &path)) return NULL;
    return with_entry(self, path, true, ext_file_open);
}

PyMethodDef ext_files_functions[] = {{"open_file", open_file, METH_VARARGS, NULL}, {0}};
