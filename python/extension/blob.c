/* Blob: the library's handle on one file, for floeberg.File to wrap. It has no buffer of its own. */
#include "extension.h"

/* How much is searched for the end of a line at first, and at most in one step. */
enum { FIRST_LINE_STEP = 256, LONGEST_LINE_STEP = 32 << 10 };

PyTypeObject *ext_blob_type;

static void close_blob(void *blob) { floe_blob_close(blob); }

PyObject *ext_file_open(ext_store *store, const floe_entry *entry) {
    ext_exclusive *self = ext_exclusive_new(ext_blob_type, store, close_blob, "I/O operation on closed file");
    if (!self) return NULL;
    floe_blob *blob;
    floe_error error;
    floe_status s = floe_blob_open_entry(self->store->store, entry, &blob, &error);
    self->handle = blob;
    if (s) ext_raise(s, error.message);
    PyObject *file = s ? NULL : ext_python("floeberg._file", "File", "(OsK)", self, entry->path, entry->size);
    Py_DECREF((PyObject *)self);
    return file;
}

/* How many of `wanted` bytes lie between `offset` and the end. */
static uint64_t available(const floe_blob *blob, uint64_t offset, uint64_t wanted) {
    uint64_t size = floe_blob_size(blob), rest = offset < size ? size - offset : 0;
    return wanted < rest ? wanted : rest;
}

/* The "O&" converter of a limit, where None or a negative number means none. */
static int limit_arg(PyObject *object, void *out) {
    Py_ssize_t limit = object == Py_None ? -1 : PyNumber_AsSsize_t(object, NULL);
    *(uint64_t *)out = limit < 0 ? UINT64_MAX : (uint64_t)limit;
    return limit != -1 || !PyErr_Occurred();
}

/* Leaves the cursor where it was if the result is false, even when Ctrl-C came as the read ended. */
static bool read_at_cursor(ext_exclusive *self, void *data, size_t length) {
    uint64_t start = floe_blob_tell(self->handle);
    size_t got;
    ext_call call;
    if (EXT_RUN(call, self->store, floe_blob_read(self->handle, data, length, &got, &call.error)))
        return true;
    floe_blob_seek(self->handle, (int64_t)start, FLOE_SEEK_START, NULL);
    return false;
}

static PyObject *blob_read(ext_exclusive *self, PyObject *size) {
    uint64_t length;
    void *data;
    if (!limit_arg(size, &length) || !ext_exclusive_enter(self)) return NULL;
    length = available(self->handle, floe_blob_tell(self->handle), length);
    PyObject *bytes = ext_bytes_new(length, &data);
    if (bytes && !read_at_cursor(self, data, (size_t)length)) Py_CLEAR(bytes);
    return ext_exclusive_leave(self, bytes);
}

static PyObject *blob_readinto(ext_exclusive *self, PyObject *args) {
    Py_buffer buffer;
    if (!PyArg_ParseTuple(args, "w*:readinto", &buffer)) return NULL;
    PyObject *count = NULL;
    if (ext_exclusive_enter(self)) {
        size_t length = (size_t)available(self->handle, floe_blob_tell(self->handle), (uint64_t)buffer.len);
        count = ext_exclusive_leave(self, read_at_cursor(self, buffer.buf, length) ? PyLong_FromSize_t(length)
                                                                                   : NULL);
    }
    PyBuffer_Release(&buffer);
    return count;
}

/* Reads past the line's end in steps. What it read too much stays in the library's buffer. */
static floe_status read_line(floe_blob *blob, size_t limit, char **line, size_t *length, floe_error *err) {
    for (size_t step = FIRST_LINE_STEP, got; *length < limit; step += step < LONGEST_LINE_STEP ? step : 0) {
        /* The buffer is dropped at the end of the file, so the last byte is left for last. */
        size_t rest = limit - *length, wanted = rest > step ? step : rest - (rest > 1);
        char *longer = realloc(*line, *length + wanted);
        if (!longer) return floe_error_set(err, FLOE_NO_MEMORY, "out of memory");
        *line = longer;
        floe_status s = floe_blob_read(blob, longer + *length, wanted, &got, err);
        if (s) return s;
        const char *end = memchr(longer + *length, '\n', got);
        *length = end ? (size_t)(end + 1 - longer) : *length + got;
        if (end) break;
    }
    return FLOE_OK;
}

static PyObject *blob_readline(ext_exclusive *self, PyObject *size) {
    uint64_t limit;
    if (!limit_arg(size, &limit) || !ext_exclusive_enter(self)) return NULL;
    uint64_t start = floe_blob_tell(self->handle);
    limit = available(self->handle, start, limit);
    char *line = NULL;
    size_t length = 0;
    ext_call call;
    bool done =
        EXT_RUN(call, self->store, read_line(self->handle, (size_t)limit, &line, &length, &call.error));
    PyObject *bytes = done ? PyBytes_FromStringAndSize(line, (Py_ssize_t)length) : NULL;
    floe_blob_seek(self->handle, (int64_t)(start + (bytes ? length : 0)), FLOE_SEEK_START, NULL);
    free(line);
    return ext_exclusive_leave(self, bytes);
}

static PyObject *blob_seek(ext_exclusive *self, PyObject *args) {
    long long offset;
    int whence;
    if (!PyArg_ParseTuple(args, "Li:seek", &offset, &whence) || !ext_exclusive_enter(self)) return NULL;
    floe_error error;
    floe_status s = floe_blob_seek(self->handle, offset, (floe_whence)whence, &error);
    if (s) ext_raise(s, error.message);
    return ext_exclusive_leave(self, s ? NULL : PyLong_FromUnsignedLongLong(floe_blob_tell(self->handle)));
}

static PyObject *blob_set_buffer_size(ext_exclusive *self, PyObject *size) {
    uint64_t bytes = FLOE_BLOB_DEFAULT_BUFFER;
    if ((size != Py_None && !ext_u64_arg(size, &bytes)) || !ext_exclusive_enter(self)) return NULL;
    floe_blob_set_buffer_size(self->handle, bytes);
    return ext_exclusive_leave(self, EXT_NONE);
}

/* Gives each pair of `list` its range, and puts the range's bytes object in its place. */
static bool prepare_ranges(const floe_blob *blob, PyObject *list, floe_range *ranges) {
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        uint64_t offset, length;
        if (!PyArg_Parse(PyList_GetItem(list, i), "(O&O&);a range is a pair of an offset and a length",
                         ext_u64_arg, &offset, ext_u64_arg, &length))
            return false;
        /* The library refuses a range past the end, so that gets no memory. */
        PyObject *bytes =
            ext_bytes_new(available(blob, offset, length) == length ? length : 0, &ranges[i].data);
        if (!bytes) return false;
        PyList_SetItem(list, i, bytes);
        ranges[i].offset = offset;
        ranges[i].length = length < SIZE_MAX ? (size_t)length : SIZE_MAX;
    }
    return true;
}

static floe_status read_ranges(floe_blob *blob, const floe_range *ranges, size_t count, floe_error *err) {
    /* One long range is split into parallel requests only this way. */
    if (count == 1) return floe_blob_read_range(blob, ranges->offset, ranges->length, ranges->data, err);
    return floe_blob_read_ranges(blob, ranges, count, NULL, err);
}

static PyObject *blob_read_ranges(ext_exclusive *self, PyObject *pairs) {
    PyObject *list = PySequence_List(pairs);
    if (!list || !ext_exclusive_enter(self)) {
        Py_XDECREF(list);
        return NULL;
    }
    size_t count = (size_t)PyList_Size(list);
    floe_range *ranges = ext_array(count, sizeof *ranges);
    ext_call call;
    if (!ranges || !prepare_ranges(self->handle, list, ranges) ||
        !EXT_RUN(call, self->store, read_ranges(self->handle, ranges, count, &call.error)))
        Py_CLEAR(list);
    free(ranges);
    return ext_exclusive_leave(self, list);
}

static PyMethodDef methods[] = {
    {"read", EXT_METHOD(blob_read), METH_O, NULL},
    {"readinto", EXT_METHOD(blob_readinto), METH_VARARGS, NULL},
    {"readline", EXT_METHOD(blob_readline), METH_O, NULL},
    {"read_ranges", EXT_METHOD(blob_read_ranges), METH_O, NULL},
    {"seek", EXT_METHOD(blob_seek), METH_VARARGS, NULL},
    {"set_buffer_size", EXT_METHOD(blob_set_buffer_size), METH_O, NULL},
    {"close", ext_exclusive_close, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, ext_exclusive_dealloc}, {0}};

PyType_Spec ext_blob_spec = {"floeberg._core.Blob", sizeof(ext_exclusive), 0, EXT_SEALED, slots};
