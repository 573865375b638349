/* What the files of the extension share. Unless it says otherwise, a function needs the GIL, and has set an
 * exception when it returns false or NULL.
 *
 * An area is a file with a table of functions, which module.c lists, floeberg/_core.pyi declares, and a
 * method of the package calls. whole_version.c is the pattern. */
#ifndef FLOEBERG_EXTENSION_H
#define FLOEBERG_EXTENSION_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <floeberg/labels.h>
#include <floeberg/view.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Newer headers define these in a way that an older interpreter would miscount. */
#define EXT_NONE Py_NewRef(Py_None)
/* For a method table: a function whose arguments are not two plain objects. */
#define EXT_METHOD(function) ((PyCFunction)(void (*)(void))(function))
/* The flags of a type that only the extension makes. */
#define EXT_SEALED (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE)

/* ---- objects.c ---- */

/* Calls `name` of the package's `module` with the tuple that `format` builds. */
PyObject *ext_python(const char *module, const char *name, const char *format, ...);
/* The last step of every deallocator. */
void ext_object_free(void *object);

/* ---- errors.c ---- */

/* Raises the exception that stands for `status`. */
void ext_raise(floe_status status, const char *message);

/* ---- store_count.c ---- */

/* An open store. Whatever uses it holds it, so it is really closed only when the last of them has gone. */
typedef struct {
    floe_store *store;
    atomic_size_t holders;
    atomic_bool closed; /* by the user */
} ext_store;

/* Both accept NULL. */
ext_store *ext_store_hold(ext_store *store);
void ext_store_drop(ext_store *store);
/* The same, whether or not this thread has the GIL. */
void ext_store_drop_anywhere(ext_store *store);
/* ValueError for a store that is closed or NULL. */
bool ext_store_check(const ext_store *store);

/* ---- files.c ---- */

/* The base of Store and View. */
typedef struct {
    PyObject ob_base;
    ext_store *store;    /* NULL once closed. Other threads may change it, so read it only under the GIL */
    floe_subset *subset; /* a view's, for good. NULL for a store */
} ext_files;

extern PyTypeObject *ext_files_type;
/* The "O&" converter to an `ext_files *`, borrowed. */
int ext_files_arg(PyObject *object, void *out);

/* ---- store.c ---- */

/* How to open a store. It borrows its strings from the tuple. `options` points to `s3`, so it cannot be
 * copied. */
typedef struct {
    const char *url;
    floe_s3_options s3;
    floe_store_options options;
} ext_opening;

/* The "O&" converter for the tuple of Settings.arguments. */
int ext_opening_arg(PyObject *tuple, void *out);

/* ---- view.c, items.c ---- */

extern PyTypeObject *ext_scan_type;
/* As ext_files_arg, for a view whose store is open. */
int ext_view_arg(PyObject *object, void *out);

/* ---- call.c: calls of the library, without the GIL ---- */

typedef struct ext_call {
    floe_store *store; /* for the call to use */
    ext_store *held;
    PyThreadState *thread;
    struct ext_call *outer;
    bool raised;        /* by a signal handler or a callback, which ends the call */
    int64_t give_up_ms; /* if not 0: from then on, the call is interrupted without an exception */
    floe_error error;
} ext_call;

/* Evaluates `expression`, a floe_status, without the GIL and with `store` held. It passes `call.store` and
 * `&call.error` to the library, and touches no Python object. Ctrl-C may come just as it succeeds, so free
 * what it returned even if the result is false. */
#define EXT_RUN(call, store, expression)                                                                     \
    (ext_store_check(store) && (ext_call_begin(&(call), (store)), ext_call_end(&(call), (expression))))

/* `store` may be closed or NULL. */
void ext_call_begin(ext_call *call, ext_store *store);
bool ext_call_end(ext_call *call, floe_status status);
/* For cleaning up after Ctrl-C, which must not wait for a silent server. */
void ext_call_hurry(ext_call *call);

/* The rest is for the library's callbacks, without the GIL. */

/* Appends what Py_BuildValue makes of `format` to `list`. A failure ends this thread's call. */
floe_status ext_collect(PyObject *list, floe_error *err, const char *format, ...);
bool ext_interrupted(void *unused);
void ext_warn(void *unused, const char *message);

/* ---- arguments.c ---- */

/* The UTF-8 of a str or a path object. It lives as long as `*owner`, which the caller releases. */
const char *ext_text(PyObject *object, PyObject **owner);

typedef struct {
    const char **items; /* NULL for None */
    size_t count;
    PyObject *owners;
} ext_texts;

/* The "O&" converter from None, or an iterable of what ext_text takes, to an ext_texts. Release that after a
 * parse that succeeded. */
int ext_texts_arg(PyObject *object, void *out);
void ext_texts_release(ext_texts *texts);
/* For "O&": parses what floeberg._values.filter_texts gives. The caller frees the floe_expression, which is
 * NULL for None. */
int ext_expression_arg(PyObject *object, void *out);
/* Pairs up the keys and values of floeberg._values.condition_texts, which it borrows. For free(). */
floe_condition *ext_conditions(const ext_texts *texts, size_t *count);
/* The "O&" converter to a uint64_t. ValueError for a number outside its range. */
int ext_u64_arg(PyObject *object, void *out);
/* An array of zeros, for free(). */
void *ext_array(size_t count, size_t size);

/* ---- exclusive.c: owners of handles that serve one thread at a time ---- */

/* The start of such an object. */
typedef struct {
    PyObject ob_base;
    void *handle; /* NULL once closed */
    ext_store *store;
    void (*close)(void *handle); /* runs without the GIL */
    const char *closed_message;
    PyThread_type_lock turn;
    unsigned long user; /* the thread whose turn it is, or 0 */
    unsigned forks;
} ext_exclusive;

/* A zeroed object that holds `store`, and has no handle yet. */
void *ext_exclusive_new(PyTypeObject *type, ext_store *store, void (*close)(void *),
                        const char *closed_message);
/* Waits for this thread's turn. ValueError if the object or its store is closed. */
bool ext_exclusive_enter(ext_exclusive *self);
/* Ends the turn, and passes `result` on. */
PyObject *ext_exclusive_leave(ext_exclusive *self, PyObject *result);
/* Closes the handle during a turn. Keeps an exception that is set. */
void ext_exclusive_end(ext_exclusive *self);
/* The method `close`, the property `closed`, and the deallocator. */
PyObject *ext_exclusive_close(PyObject *object, PyObject *unused);
PyObject *ext_exclusive_closed(PyObject *object, void *unused);
void ext_exclusive_dealloc(PyObject *object);
bool ext_exclusive_watch_forks(void);

/* ---- entry.c ---- */

extern PyTypeObject *ext_entry_type;
/* Copies `entry`, and `attributes` unless that is NULL: they then come from `store` when they are wanted. */
PyObject *ext_entry_new(ext_store *store, const floe_entry *entry, const char *attributes);

/* The "O&" converter from None, or an Entry that a store gave, to a `const floe_entry *`, borrowed. */
int ext_entry_arg(PyObject *object, void *out);

/* ---- contents.c ---- */

/* The bytes objects that files are read into. */
typedef struct {
    PyObject *list;
    void **data; /* the memory of each */
} ext_contents;

/* A bytes object to be filled in at `*data`. */
PyObject *ext_bytes_new(uint64_t size, void **data);
/* Release `contents` whatever the result. */
bool ext_contents_allocate(ext_contents *contents, const floe_entry *entries, size_t count);
void ext_contents_release(ext_contents *contents);
/* A list of the files' bytes. */
PyObject *ext_contents_read(ext_store *store, const floe_entry *entries, size_t count);

/* ---- blob.c ---- */

extern PyTypeObject *ext_blob_type;
/* A floeberg.File. */
PyObject *ext_file_open(ext_store *store, const floe_entry *entry);

/* ---- labels.c ---- */

/* The "O&" converter from None, or what read_labels returned, to a `const floe_labels *`, borrowed. */
int ext_labels_arg(PyObject *object, void *out);

/* ---- listing.c, transaction.c ---- */

extern PyTypeObject *ext_listing_type;
extern PyTypeObject *ext_txn_type; /* an ext_exclusive of a floe_txn */

/* A floeberg.Commit. */
PyObject *ext_commit_result(floe_store *store, const floe_commit_result *result);
/* The `each` of a diff, and the `changed` of a dry run: they append a letter and the path to `list`. */
floe_status ext_collect_change(void *list, floe_change_kind kind, const char *path, floe_error *err);
void ext_note_change(void *list, floe_change_kind kind, const char *path);

#endif
