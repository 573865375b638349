/* Reads whole files straight into bytes objects. */
#include "extension.h"

PyObject *ext_bytes_new(uint64_t size, void **data) {
    PyObject *bytes =
        size < PY_SSIZE_T_MAX / 2 ? PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size) : PyErr_NoMemory();
    *data = bytes ? PyBytes_AsString(bytes) : NULL;
    return bytes;
}

bool ext_contents_allocate(ext_contents *contents, const floe_entry *entries, size_t count) {
    *contents = (ext_contents){.list = PyList_New((Py_ssize_t)count)};
    if (!contents->list || !(contents->data = ext_array(count, sizeof(void *)))) return false;
    for (size_t i = 0; i < count; i++) {
        PyObject *bytes = ext_bytes_new(entries[i].size, &contents->data[i]);
        if (!bytes) return false;
        PyList_SetItem(contents->list, (Py_ssize_t)i, bytes);
    }
    return true;
}

void ext_contents_release(ext_contents *contents) {
    free((void *)contents->data);
    contents->data = NULL;
    Py_CLEAR(contents->list);
}

/* glibc gives a batch's memory back to the kernel when it is freed, and faulting it in for the next one takes
 * longer than reading that. But it keeps up to twice the largest block that it has seen freed, if that was
 * below 32 MiB (mallopt(3), M_MMAP_THRESHOLD). So this shows it one such block, which is never touched. */
static void keep_memory_for_next_batch(const floe_entry *entries, size_t count) {
    enum { MOST_SHOWN = 31 << 20 };
    static size_t shown; /* under the GIL */
    size_t total = 0;
    for (size_t i = 0; i < count && total < MOST_SHOWN; i++)
        total = entries[i].size < MOST_SHOWN - total ? total + (size_t)entries[i].size : MOST_SHOWN;
    if (total <= shown) return;
    void *volatile block = malloc(shown = total);
    free(block);
}

PyObject *ext_contents_read(ext_store *store, const floe_entry *entries, size_t count) {
    ext_contents contents;
    ext_call call;
    keep_memory_for_next_batch(entries, count);
    ext_store_hold(store); /* an allocation may start a collection, which may run anything */
    bool done =
        ext_contents_allocate(&contents, entries, count) &&
        EXT_RUN(call, store, floe_store_read_entries(call.store, entries, count, contents.data, &call.error));
    PyObject *list = done ? Py_NewRef(contents.list) : NULL;
    ext_contents_release(&contents);
    ext_store_drop(store);
    return list;
}
