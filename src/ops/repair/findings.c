/* Sorts findings by kind and name. */
#include "ops/repair/findings.h"

#include "util/buf.h"

#include <stdarg.h>
#include <stdio.h>

enum { SORT_BYTES = 8 << 20 };

const char *floe_finding_kind_name(floe_finding_kind kind) {
    static const char *const names[] = {
        [FLOE_FINDING_DAMAGED] = "damaged", [FLOE_FINDING_HISTORY] = "history",
        [FLOE_FINDING_LOST] = "lost",       [FLOE_FINDING_LOST_ELSEWHERE] = "lost_elsewhere",
        [FLOE_FINDING_LABELS] = "labels",   [FLOE_FINDING_LABELS_ELSEWHERE] = "labels_elsewhere",
        [FLOE_FINDING_UNSURE] = "unsure"};
    return (size_t)kind < FLOE_COUNT(names) ? names[kind] : "unknown";
}

void floe_findings_release(floe_findings *findings) {
    floe_sorter_free(findings->sorter);
    *findings = (floe_findings){0};
}

void floe_findings_add(floe_findings *findings, floe_finding_kind kind, floe_view name, const char *format,
                       ...) {
    floe_error *err = &findings->failure;
    char message[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (err->status || (!findings->sorter && floe_sorter_new(SORT_BYTES, &findings->sorter, err))) return;

    /* Those without a name keep their order: a NUL and a count stand in for it. */
    floe_buf key = {0};
    floe_buf_byte(&key, (uint8_t)kind);
    floe_buf_view_append(&key, name);
    if (!name.len) floe_buf_be(&key, floe_sorter_count(findings->sorter), sizeof(uint64_t));
    if (!floe_buf_status(&key, err))
        floe_sorter_add(findings->sorter, floe_buf_view(&key), floe_view_at(message, strlen(message) + 1),
                        err);
    floe_buf_release(&key);
}

floe_status floe_findings_visit(floe_findings *findings, floe_finding_visitor visit, void *context,
                                floe_error *err) {
    FLOE_TRY(floe_error_copy(err, &findings->failure));
    if (!findings->sorter) return FLOE_OK;
    floe_buf previous = {0};
    const floe_sorted *record;
    floe_status s = floe_sorter_rewind(findings->sorter, err);
    while (!s && !(s = floe_sorter_next(findings->sorter, &record, err)) && record) {
        const char *name = (const char *)record->key.data + 1;
        if (floe_view_equal(record->key, floe_buf_view(&previous))) continue;
        visit(context, (floe_finding_kind)record->key.data[0], *name ? name : NULL,
              (const char *)record->value.data);
        s = floe_buf_set(&previous, record->key, err);
    }
    floe_buf_release(&previous);
    return s;
}
