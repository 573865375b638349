/* Hands out the items of a view: by position, and in a scan whose __next__ needs no Python frame. */
#include "extension.h"

/* What comes with each entry. The numbers are those of floeberg._reading. */
enum { WITH_BYTES, WITH_HANDLE, ENTRY_ALONE };

typedef struct {
    const floe_batch *batch;
    int content;
    bool grouped;
} item_batch;

static bool is_grouped(const floe_subset *subset) {
    floe_subset_info info = FLOE_SUBSET_INFO_INIT;
    floe_subset_describe(subset, &info);
    return info.grouped;
}

/* `bytes` is borrowed, and NULL for other kinds of content. */
static PyObject *file_new(ext_store *store, const item_batch *items, size_t file, PyObject *bytes) {
    const floe_entry *found = &items->batch->entries[file];
    PyObject *entry = ext_entry_new(store, found, items->batch->attributes[file]);
    if (!entry || items->content == ENTRY_ALONE) return entry;
    PyObject *content = bytes ? Py_NewRef(bytes) : ext_file_open(store, found);
    PyObject *pair = content ? PyTuple_Pack(2, entry, content) : NULL;
    Py_DECREF(entry);
    Py_XDECREF(content);
    return pair;
}

/* A pair, or for a sample a list of them. `contents`, if not NULL, has the files' bytes from `first` on. */
static PyObject *item_new(ext_store *store, const item_batch *items, size_t item, PyObject *contents,
                          size_t first) {
    size_t start = items->batch->starts[item], end = items->batch->starts[item + 1];
    PyObject *sample = items->grouped ? PyList_New((Py_ssize_t)(end - start)) : NULL;
    if (items->grouped && !sample) return NULL;
    for (size_t file = start; file < end; file++) {
        PyObject *bytes = contents ? PyList_GetItem(contents, (Py_ssize_t)(file - first)) : NULL;
        PyObject *made = file_new(store, items, file, bytes);
        if (!made) Py_CLEAR(sample);
        if (!sample) return made;
        PyList_SetItem(sample, (Py_ssize_t)(file - start), made);
    }
    return sample;
}

/* ---- By position ---- */

static uint64_t *positions_of(PyObject *list) {
    uint64_t *positions = ext_array((size_t)PyList_Size(list), sizeof *positions);
    for (Py_ssize_t i = 0; positions && i < PyList_Size(list); i++)
        if (!ext_u64_arg(PyList_GetItem(list, i), &positions[i])) {
            free(positions);
            return NULL;
        }
    return positions;
}

static PyObject *list_items(ext_store *store, const item_batch *items) {
    const floe_batch *batch = items->batch;
    PyObject *contents = NULL;
    if (items->content == WITH_BYTES && !(contents = ext_contents_read(store, batch->entries, batch->files)))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < batch->items; i++) {
        PyObject *item = item_new(store, items, i, contents, 0);
        if (!item || PyList_Append(list, item)) Py_CLEAR(list);
        Py_XDECREF(item);
    }
    Py_XDECREF(contents);
    return list;
}

static PyObject *take(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *view;
    PyObject *iterable;
    int content;
    if (!PyArg_ParseTuple(args, "O&Oi", ext_view_arg, &view, &iterable, &content)) return NULL;
    PyObject *list = PySequence_List(iterable), *result = NULL;
    uint64_t *positions = list ? positions_of(list) : NULL;
    size_t count = list ? (size_t)PyList_Size(list) : 0;
    floe_batch *batch = NULL;
    ext_call call;
    if (positions &&
        EXT_RUN(call, view->store, floe_subset_take(view->subset, positions, count, &batch, &call.error)))
        result = list_items(view->store, &(item_batch){batch, content, is_grouped(view->subset)});
    floe_batch_free(batch);
    free(positions);
    Py_XDECREF(list);
    return result;
}

/* ---- Scans ---- */

typedef struct {
    ext_exclusive exclusive;
    item_batch items;
    size_t next, count;    /* items of the batch */
    ext_contents contents; /* of the whole batch, once that is read */
    bool damaged;          /* the batch is read item by item, so that only the damaged ones fail */
} scan_object;

PyTypeObject *ext_scan_type;

static void close_scan(void *scan) { floe_scan_close(scan); }

static PyObject *scan(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *view;
    int content, even;
    floe_scan_options o = FLOE_SCAN_OPTIONS_INIT;
    if (!PyArg_ParseTuple(args, "O&ipO&O&O&(O&O&)(O&O&O&)O&O&O&", ext_view_arg, &view, &content, &even,
                          ext_u64_arg, &o.order, ext_u64_arg, &o.seed, ext_u64_arg, &o.epoch, ext_u64_arg,
                          &o.shard, ext_u64_arg, &o.shards, ext_u64_arg, &o.part, ext_u64_arg, &o.parts,
                          ext_u64_arg, &o.part_multiple, ext_u64_arg, &o.skip, ext_u64_arg, &o.window_blocks,
                          ext_u64_arg, &o.memory_budget))
        return NULL;
    o.flags = (even ? FLOE_SCAN_EVEN : 0) | (content == WITH_HANDLE ? FLOE_SCAN_ENTRIES_ONLY : 0) |
              (content == ENTRY_ALONE ? FLOE_SCAN_LISTING : 0);
    scan_object *self = ext_exclusive_new(ext_scan_type, view->store, close_scan, "the scan is closed");
    if (!self) return NULL;
    self->items = (item_batch){.content = content, .grouped = is_grouped(view->subset)};
    floe_scan *handle = NULL;
    ext_call call;
    bool done = EXT_RUN(call, view->store, floe_scan_open(view->subset, &o, &handle, &call.error));
    self->exclusive.handle = handle;
    if (!done) Py_CLEAR(self);
    return (PyObject *)self;
}

/* False at the end too. A batch that arrives along with Ctrl-C is kept for the next call. */
static bool next_batch(scan_object *self) {
    ext_contents_release(&self->contents);
    const floe_batch *batch = NULL;
    ext_call call;
    floe_status s = FLOE_INTERRUPTED;
    /* list() consumes an iterator without looking for signals. */
    bool done =
        !PyErr_CheckSignals() && EXT_RUN(call, self->exclusive.store,
                                         s = floe_scan_next(self->exclusive.handle, 0, &batch, &call.error));
    self->items.batch = batch;
    self->next = 0;
    self->count = !s && batch ? batch->items : 0;
    self->damaged = false;
    return done && batch;
}

static bool read_batch(scan_object *self) {
    const floe_batch *batch = self->items.batch;
    ext_call call;
    floe_status s = FLOE_OK;
    if (ext_contents_allocate(&self->contents, batch->entries, batch->files) &&
        EXT_RUN(call, self->exclusive.store,
                s = floe_scan_read(self->exclusive.handle, self->contents.data, &call.error)))
        return true;
    ext_contents_release(&self->contents);
    self->damaged = s == FLOE_CORRUPT && !call.raised;
    if (self->damaged) PyErr_Clear();
    return self->damaged;
}

/* Damage is for good, so the scan moves past it. After any other failure, the item is tried again. */
static PyObject *read_alone(scan_object *self) {
    const floe_batch *batch = self->items.batch;
    size_t first = batch->starts[self->next], count = batch->starts[self->next + 1] - first;
    ext_contents contents;
    ext_call call;
    floe_status s = FLOE_OK;
    PyObject *item = NULL;
    if (ext_contents_allocate(&contents, batch->entries + first, count) &&
        EXT_RUN(call, self->exclusive.store,
                s = floe_store_read_entries(call.store, batch->entries + first, count, contents.data,
                                            &call.error)))
        item = item_new(self->exclusive.store, &self->items, self->next, contents.list, first);
    ext_contents_release(&contents);
    self->next += item || (s == FLOE_CORRUPT && !call.raised);
    return item;
}

static PyObject *next_item(scan_object *self) {
    if (self->next == self->count && !next_batch(self)) return NULL;
    if (self->items.content == WITH_BYTES && !self->contents.list && !self->damaged && !read_batch(self))
        return NULL;
    if (self->damaged) return read_alone(self);
    PyObject *item = item_new(self->exclusive.store, &self->items, self->next, self->contents.list, 0);
    self->next += item != NULL;
    return item;
}

static PyObject *scan_next(scan_object *self) {
    return ext_exclusive_enter(&self->exclusive) ? ext_exclusive_leave(&self->exclusive, next_item(self))
                                                 : NULL;
}

static PyObject *scan_length_hint(scan_object *self, PyObject *unused) {
    (void)unused;
    if (!ext_exclusive_enter(&self->exclusive)) return NULL;
    uint64_t remaining = floe_scan_remaining(self->exclusive.handle) + self->count - self->next;
    return ext_exclusive_leave(&self->exclusive, PyLong_FromUnsignedLongLong(remaining));
}

static PyObject *scan_close(scan_object *self, PyObject *unused) {
    PyObject *result = ext_exclusive_close((PyObject *)self, unused);
    if (result) ext_contents_release(&self->contents);
    return result;
}

static PyObject *scan_enter(PyObject *self, PyObject *unused) {
    (void)unused;
    return Py_NewRef(self);
}

static void scan_dealloc(PyObject *object) {
    ext_contents_release(&((scan_object *)object)->contents);
    ext_exclusive_dealloc(object);
}

static PyMethodDef methods[] = {
    {"close", EXT_METHOD(scan_close), METH_NOARGS,
     "close($self, /)\n--\n\nCancels what is being fetched ahead, and frees its memory."},
    {"__length_hint__", EXT_METHOD(scan_length_hint), METH_NOARGS, NULL},
    {"__enter__", scan_enter, METH_NOARGS, NULL},
    {"__exit__", EXT_METHOD(scan_close), METH_VARARGS, NULL},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "An iterator over a store or a view, which fetches ahead."},
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, scan_next},
    {Py_tp_methods, methods},
    {Py_tp_dealloc, scan_dealloc},
    {0},
};

PyType_Spec ext_scan_spec = {"floeberg.Scan", sizeof(scan_object), 0, EXT_SEALED, slots};

PyMethodDef ext_items_functions[] = {
    {"take", take, METH_VARARGS, NULL}, {"scan", scan, METH_VARARGS, NULL}, {0}};
