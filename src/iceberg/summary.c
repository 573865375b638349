/* Counts what a snapshot adds, removes and holds. */
#include "iceberg/effect.h"

#include "util/text.h"

typedef struct {
    const char *key;
    uint64_t value;
} figure;

static bool is_utf8(const char *text) { return floe_utf8_valid_prefix(floe_view_of(text)) == strlen(text); }

static floe_status put(json_t *summary, const char *key, const char *value, floe_error *err) {
    if (!is_utf8(key) || !is_utf8(value))
        return floe_fail(err, FLOE_INVALID, "the summary's %s is not UTF-8: %s", floe_quote(key),
                         floe_quote(value));
    if (json_object_get(summary, key))
        return floe_fail(err, FLOE_INVALID, "the summary already has %s", floe_quote(key));
    return json_object_set_new(summary, key, json_string(value)) ? floe_no_memory(err) : FLOE_OK;
}

static floe_status put_figure(json_t *summary, figure f, floe_error *err) {
    return put(summary, f.key, floe_decimal((int64_t)f.value), err);
}

static floe_status put_operation(json_t *summary, const char *operation, floe_error *err) {
    static const char *const known[] = {"append", "overwrite", "delete", "replace"};
    for (size_t i = 0; operation && i < FLOE_COUNT(known); i++)
        if (!strcmp(operation, known[i])) return put(summary, "operation", operation, err);
    return floe_fail(err, FLOE_INVALID, "Iceberg has no operation %s", floe_quote(operation));
}

static floe_status put_changes(json_t *summary, const floe_effect *effect, floe_error *err) {
    const floe_tally *added = effect->added, *removed = effect->removed;
    enum { DATA = FLOE_DATA_MANIFEST, VECTORS = FLOE_DELETE_MANIFEST };
    const figure figures[] = {{"added-data-files", added[DATA].files},
                              {"deleted-data-files", removed[DATA].files},
                              {"added-records", added[DATA].rows},
                              {"deleted-records", removed[DATA].rows},
                              {"added-delete-files", added[VECTORS].files},
                              {"removed-delete-files", removed[VECTORS].files},
                              {"added-dvs", added[VECTORS].files},
                              {"removed-dvs", removed[VECTORS].files},
                              {"added-position-deletes", added[VECTORS].rows},
                              {"removed-position-deletes", removed[VECTORS].rows},
                              {"added-files-size", added[DATA].bytes + added[VECTORS].bytes},
                              {"removed-files-size", removed[DATA].bytes + removed[VECTORS].bytes}};
    for (size_t i = 0; i < FLOE_COUNT(figures); i++)
        if (figures[i].value) FLOE_TRY(put_figure(summary, figures[i], err));
    return FLOE_OK;
}

/* Counted from the parent's manifest list, so that another engine's summary need not have them. */
static floe_status put_totals(json_t *summary, const floe_effect *effect, floe_error *err) {
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++) {
        floe_tally had = floe_manifest_list_tally(effect->list, kind);
        figure files = {floe_total_files_key[kind],
                        had.files + effect->added[kind].files - effect->removed[kind].files};
        figure rows = {floe_total_rows_key[kind],
                       had.rows + effect->added[kind].rows - effect->removed[kind].rows};
        FLOE_TRY(put_figure(summary, files, err));
        FLOE_TRY(put_figure(summary, rows, err));
    }
    return put(summary, "total-equality-deletes", "0", err);
}

/* A manifest list has no sizes. With neither the parent's total nor its files, this one is left out. */
static floe_status put_total_size(json_t *summary, const floe_snapshot *parent, const floe_effect *effect,
                                  floe_error *err) {
    figure size = {"total-files-size", 0};
    const char *stated = effect->files ? NULL : "0";
    if (parent) FLOE_TRY(floe_snapshot_summary(parent, size.key, &stated, err));
    if (!floe_parse_decimal(floe_view_of(stated), &size.value)) {
        if (!effect->files) return FLOE_OK;
        size.value = 0;
        for (size_t i = 0; i < effect->files->count; i++)
            size.value += effect->files->files[i].size + effect->files->files[i].vector.length;
    }
    for (size_t kind = 0; kind < FLOE_MANIFEST_KINDS; kind++)
        size.value += effect->added[kind].bytes - effect->removed[kind].bytes;
    return size.value > INT64_MAX ? FLOE_OK : put_figure(summary, size, err);
}

/* An append reads no manifest, and so would not see them. */
static floe_status check_no_equality_deletes(const floe_snapshot *parent, floe_error *err) {
    const char *stated;
    FLOE_TRY(floe_snapshot_summary(parent, "total-equality-deletes", &stated, err));
    if (!stated || !strcmp(stated, "0")) return FLOE_OK;
    return floe_fail(err, FLOE_UNSUPPORTED,
                     "another engine has added equality deletes to version %" PRId64 FLOE_WAY_BACK,
                     parent->sequence_number);
}

floe_status floe_summary_new(const floe_snapshot *parent, const floe_change *change,
                             const floe_effect *effect, json_t **out, floe_error *err) {
    json_t *summary = json_object();
    floe_status s = summary ? put_operation(summary, change->operation, err) : floe_no_memory(err);
    if (!s && parent && !effect->files) s = check_no_equality_deletes(parent, err);
    if (!s) s = put_changes(summary, effect, err);
    if (!s) s = put_totals(summary, effect, err);
    if (!s) s = put_total_size(summary, parent, effect, err);
    for (size_t i = 0; !s && i < change->summary_count; i++)
        s = put(summary, change->summary[i].key, change->summary[i].value, err);
    if (s) json_decref(summary);
    *out = s ? NULL : summary;
    return s;
}
