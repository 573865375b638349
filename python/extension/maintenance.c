/* The calls that keep a store in order: compact, gc, reindex, relocate, upgrade and repair. */
#include "extension.h"

#include <floeberg/maintenance.h>

static uint64_t flags_of(int dry_run) { return dry_run ? FLOE_MAINTENANCE_DRY_RUN : 0; }

static PyObject *compact(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    int dry_run, compresses;
    floe_compact_options options = FLOE_COMPACT_OPTIONS_INIT;
    floe_compact_result r = FLOE_COMPACT_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&zpp:compact", ext_files_arg, &self, &options.message, &dry_run,
                          &compresses))
        return NULL;
    options.flags = flags_of(dry_run) | (compresses ? 0 : FLOE_COMPACT_NO_COMPRESSION);
    if (!EXT_RUN(call, self->store, floe_store_compact(call.store, &options, &r, &call.error))) return NULL;
    return Py_BuildValue("{sNsKsKsKsKsK}", "committed", PyBool_FromLong(r.version != 0), "packs_replaced",
                         r.packs_replaced, "listings_replaced", r.listings_replaced, "files_moved",
                         r.files_moved, "bytes_written", r.bytes_written, "bytes_freed", r.bytes_freed);
}

static floe_status collect(floe_store *store, const char *age, const char *grace, int dry_run,
                           floe_gc_result *out, floe_error *err) {
    uint64_t age_s, grace_s;
    floe_gc_options options = {sizeof options, flags_of(dry_run), age ? &age_s : NULL,
                               grace ? &grace_s : NULL};
    floe_status s = age ? floe_age_parse(age, &age_s, err) : FLOE_OK;
    if (!s && grace) s = floe_age_parse(grace, &grace_s, err);
    return s ? s : floe_store_gc(store, &options, out, err);
}

static PyObject *gc(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    const char *age, *grace;
    int dry_run;
    floe_gc_result r = FLOE_GC_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&zzp:gc", ext_files_arg, &self, &age, &grace, &dry_run) ||
        !EXT_RUN(call, self->store, collect(call.store, age, grace, dry_run, &r, &call.error)))
        return NULL;
    return Py_BuildValue("{sKsKsKsK}", "versions_expired", r.versions_expired, "objects_removed",
                         r.objects_removed, "bytes_freed", r.bytes_freed, "bases_kept", r.bases_kept);
}

static PyObject *reindex(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    int dry_run;
    floe_reindex_result r = FLOE_REINDEX_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&p", ext_files_arg, &self, &dry_run)) return NULL;
    floe_reindex_options options = {sizeof options, flags_of(dry_run)};
    if (!EXT_RUN(call, self->store, floe_store_reindex(call.store, &options, &r, &call.error))) return NULL;
    return Py_BuildValue("{sKsKsK}", "versions_rebuilt", r.versions_rebuilt, "versions_skipped",
                         r.versions_skipped, "bytes_written", r.bytes_written);
}

static PyObject *relocate(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    int dry_run;
    floe_relocate_result r = FLOE_RELOCATE_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&p", ext_files_arg, &self, &dry_run)) return NULL;
    floe_relocate_options options = {sizeof options, flags_of(dry_run)};
    if (!EXT_RUN(call, self->store, floe_store_relocate(call.store, &options, &r, &call.error))) return NULL;
    return Py_BuildValue("{sNsKsK}", "moved", PyBool_FromLong(r.moved != 0), "versions_rewritten",
                         r.versions_rewritten, "bytes_written", r.bytes_written);
}

static PyObject *upgrade(PyObject *module, PyObject *args) {
    (void)module;
    ext_files *self;
    int compress, dry_run;
    floe_upgrade_result r = FLOE_UPGRADE_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&pp", ext_files_arg, &self, &compress, &dry_run)) return NULL;
    floe_upgrade_options options = {sizeof options, flags_of(dry_run)};
    if (!compress) options.flags |= FLOE_UPGRADE_NO_COMPRESSION;
    if (!EXT_RUN(call, self->store, floe_store_upgrade(call.store, &options, &r, &call.error))) return NULL;
    return Py_BuildValue("{sNsKsNsKsKsKsKsKsK}", "upgraded", PyBool_FromLong(r.format_before != r.format),
                         "format", r.format, "moved", PyBool_FromLong(r.moved != 0), "versions_rewritten",
                         r.versions_rewritten, "packs_converted", r.packs_converted, "packs_resumed",
                         r.packs_resumed, "bytes_before", r.bytes_before, "bytes_after", r.bytes_after,
                         "bytes_written", r.bytes_written);
}

static void note_finding(void *list, floe_finding_kind kind, const char *name, const char *message) {
    ext_collect(list, NULL, "{ssszss}", "kind", floe_finding_kind_name(kind), "name", name, "message",
                message);
}

static PyObject *repair(PyObject *module, PyObject *args) {
    (void)module;
    ext_opening opening;
    int dry_run;
    floe_repair_options options = {.size = sizeof options, .found = note_finding};
    floe_repair_result r = FLOE_REPAIR_RESULT_INIT;
    ext_call call;
    if (!PyArg_ParseTuple(args, "O&zpO!:repair", ext_opening_arg, &opening, &options.message, &dry_run,
                          &PyList_Type, &options.context))
        return NULL;
    options.flags = flags_of(dry_run);
    ext_call_begin(&call, NULL);
    if (!ext_call_end(&call, floe_repair(opening.url, &opening.options, &options, &r, &call.error)))
        return NULL;
    return Py_BuildValue("{sKsNsKsKsKsKsKsKsKsKsO}", "version", r.version, "repaired",
                         PyBool_FromLong(r.repaired != 0), "objects_damaged", r.objects_damaged,
                         "versions_mended", r.versions_mended, "versions_lost", r.versions_lost, "files_lost",
                         r.files_lost, "files_lost_elsewhere", r.files_lost_elsewhere, "labels_lost",
                         r.labels_lost, "files_unsure", r.files_unsure, "bytes_written",
                         r.traffic.bytes_written, "findings", options.context);
}

PyMethodDef ext_maintenance_functions[] = {
    {"compact", compact, METH_VARARGS, NULL},
    {"gc", gc, METH_VARARGS, NULL},
    {"reindex", reindex, METH_VARARGS, NULL},
    {"relocate", relocate, METH_VARARGS, NULL},
    {"upgrade", upgrade, METH_VARARGS, NULL},
    {"repair", repair, METH_VARARGS, NULL},
    {0},
};
