/* Entry: a file's description, in one allocation. Its fields become objects when they are asked for. */
#include "extension.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    PyVarObject ob_base;
    floe_entry entry;
    const char *attributes; /* JSON, or NULL until it is fetched from `store` */
    char *fetched;
    ext_store *store; /* NULL once the attributes are whole: until then they may lack heavy columns */
    char text[];      /* the path, and the attributes if they came with it */
} entry_object;

PyTypeObject *ext_entry_type;

PyObject *ext_entry_new(ext_store *store, const floe_entry *entry, const char *attributes) {
    if (!attributes && !(entry->flags & FLOE_ENTRY_HAS_ATTRIBUTES)) attributes = "{}";
    size_t path_size = strlen(entry->path) + 1, attributes_size = attributes ? strlen(attributes) + 1 : 0;
    entry_object *self =
        PyObject_NewVar(entry_object, ext_entry_type, (Py_ssize_t)(path_size + attributes_size));
    if (!self) return NULL;
    self->entry = *entry;
    self->entry.path = memcpy(self->text, entry->path, path_size);
    self->attributes = attributes ? memcpy(self->text + path_size, attributes, attributes_size) : NULL;
    self->fetched = NULL;
    self->store = attributes && !(entry->flags & FLOE_ENTRY_MORE_ATTRIBUTES) ? NULL : ext_store_hold(store);
    return (PyObject *)self;
}

int ext_entry_arg(PyObject *object, void *out) {
    const floe_entry **entry = out;
    if (object == Py_None)
        *entry = NULL;
    else if (Py_TYPE(object) != ext_entry_type)
        PyErr_SetString(PyExc_TypeError, "expected a floeberg.Entry or None");
    else if (!(*entry = &((entry_object *)object)->entry)->pack)
        PyErr_SetString(PyExc_ValueError,
                        "the entry must come from the store's stat or list, not from a pickle");
    return !PyErr_Occurred();
}

static void entry_dealloc(PyObject *object) {
    entry_object *self = (entry_object *)object;
    floe_free(self->fetched);
    ext_store_drop(self->store);
    ext_object_free(self);
}

/* An entry is a value, so this works even after its store was closed. The text lasts until the GIL is next
 * released, or for good if it is whole. */
static const char *attributes_of(entry_object *self, bool whole) {
    if (self->attributes && !(whole && self->store)) return self->attributes;
    char *json;
    bool more = false;
    ext_call call;
    ext_call_begin(&call, self->store);
    bool done = ext_call_end(
        &call, whole ? floe_store_attributes(call.store, &self->entry, &json, &call.error)
                     : floe_store_light_attributes(call.store, &self->entry, &json, &more, &call.error));
    if (!done || !self->store) { /* another thread may have been first */
        floe_free(json);
        return done ? self->attributes : NULL;
    }
    floe_free(self->fetched);
    self->attributes = self->fetched = json;
    if (more) return json;
    ext_store *store = self->store;
    self->store = NULL;
    ext_store_drop(store);
    return json;
}

static PyObject *get_path(entry_object *self, void *unused) {
    (void)unused;
    return PyUnicode_FromString(self->entry.path);
}

static PyObject *get_size(entry_object *self, void *unused) {
    (void)unused;
    return PyLong_FromUnsignedLongLong(self->entry.size);
}

static PyObject *get_modified(entry_object *self, void *unused) {
    (void)unused;
    return ext_python("floeberg._values", "time_of", "(L)", self->entry.modified_us);
}

static PyObject *get_checksum(entry_object *self, void *unused) {
    (void)unused;
    char text[sizeof "XXH3:" + 16];
    snprintf(text, sizeof text, "XXH3:%016" PRIx64, self->entry.checksum);
    return PyUnicode_FromString(text);
}

static PyObject *get_mode(entry_object *self, void *unused) {
    (void)unused;
    return PyLong_FromUnsignedLong(self->entry.mode);
}

static PyObject *whole_attributes(entry_object *self, PyObject *unused) {
    (void)unused;
    const char *json = attributes_of(self, true);
    if (!json) return NULL;
    return strcmp(json, "{}") ? ext_python("json", "loads", "(s)", json) : PyDict_New();
}

static PyObject *get_attributes(entry_object *self, void *unused) {
    (void)unused;
    if (!attributes_of(self, false)) return NULL;
    if (self->store) {
        PyObject *light = PyUnicode_FromString(self->attributes);
        return light ? ext_python("floeberg._attributes", "lazy", "(NO)", light, self) : NULL;
    }
    return whole_attributes(self, NULL);
}

static PyObject *entry_repr(entry_object *self) {
    PyObject *path = get_path(self, NULL);
    PyObject *text = path ? PyUnicode_FromFormat("<floeberg.Entry %R, %llu bytes>", path,
                                                 (unsigned long long)self->entry.size)
                          : NULL;
    Py_XDECREF(path);
    return text;
}

/* Where the content lies does not count. */
static PyObject *entry_compare(entry_object *self, PyObject *object, int operation) {
    if ((operation != Py_EQ && operation != Py_NE) || Py_TYPE(object) != ext_entry_type)
        return Py_NewRef(Py_NotImplemented);
    entry_object *other = (entry_object *)object;
    const floe_entry *a = &self->entry, *b = &other->entry;
    bool equal = a->size == b->size && a->modified_us == b->modified_us && a->checksum == b->checksum &&
                 a->mode == b->mode && !strcmp(a->path, b->path);
    if (equal && (!attributes_of(self, true) || !attributes_of(other, true))) return NULL;
    equal = equal && !strcmp(self->attributes, other->attributes);
    return PyBool_FromLong(equal == (operation == Py_EQ));
}

static Py_hash_t entry_hash(entry_object *self) {
    PyObject *path = get_path(self, NULL);
    Py_hash_t hash = path ? PyObject_Hash(path) : -1;
    Py_XDECREF(path);
    return hash;
}

static PyObject *entry_reduce(entry_object *self, PyObject *unused) {
    (void)unused;
    const floe_entry *entry = &self->entry;
    PyObject *module = attributes_of(self, true) ? PyImport_ImportModule("floeberg._core") : NULL;
    PyObject *restore = module ? PyObject_GetAttrString(module, "restore_entry") : NULL;
    Py_XDECREF(module);
    if (!restore) return NULL;
    return Py_BuildValue("N(sKLKIs)", restore, entry->path, entry->size, entry->modified_us, entry->checksum,
                         entry->mode, self->attributes);
}

static PyObject *restore_entry(PyObject *module, PyObject *args) {
    (void)module;
    floe_entry entry = {0};
    const char *attributes;
    if (!PyArg_ParseTuple(args, "sKLKIs", &entry.path, &entry.size, &entry.modified_us, &entry.checksum,
                          &entry.mode, &attributes))
        return NULL;
    return ext_entry_new(NULL, &entry, attributes);
}

static PyGetSetDef fields[] = {
    {"path", (getter)get_path, NULL, "The full path in the store.", NULL},
    {"size", (getter)get_size, NULL, "In bytes.", NULL},
    {"modified", (getter)get_modified, NULL, "A datetime in UTC.", NULL},
    {"checksum", (getter)get_checksum, NULL, "'XXH3:' and 16 hex digits.", NULL},
    {"mode", (getter)get_mode, NULL, "POSIX type and permission bits.", NULL},
    {"attributes", (getter)get_attributes, NULL,
     "A new dict, empty if the file has none. A heavy column is fetched when it is first used.", NULL},
    {0},
};

static PyMethodDef methods[] = {{"__reduce__", EXT_METHOD(entry_reduce), METH_NOARGS, NULL},
                                {"_whole_attributes", EXT_METHOD(whole_attributes), METH_NOARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A file of one version of a store."},
    {Py_tp_getset, fields},
    {Py_tp_methods, methods},
    {Py_tp_repr, entry_repr},
    {Py_tp_richcompare, entry_compare},
    {Py_tp_hash, entry_hash},
    {Py_tp_dealloc, entry_dealloc},
    {0},
};

PyType_Spec ext_entry_spec = {"floeberg.Entry", sizeof(entry_object), 1, EXT_SEALED, slots};

PyMethodDef ext_entry_functions[] = {{"restore_entry", restore_entry, METH_VARARGS, NULL}, {0}};
