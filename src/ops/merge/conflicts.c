/* A conflict is a record whose key is its path. Its value is its kind, and then for each other text a byte
 * that says whether it is there, the text and a NUL. */
#include "ops/merge/conflicts.h"

const char *floe_merge_conflict_name(floe_merge_conflict_kind kind) {
    static const char *const names[] = {
        [FLOE_MERGE_CONTENT] = "content", [FLOE_MERGE_ADDED] = "added",     [FLOE_MERGE_MODE] = "mode",
        [FLOE_MERGE_LABEL] = "label",     [FLOE_MERGE_DELETED] = "deleted", [FLOE_MERGE_MOVED] = "moved",
        [FLOE_MERGE_PATH] = "path",       [FLOE_MERGE_FOLDER] = "folder"};
    return (size_t)kind < FLOE_COUNT(names) ? names[kind] : NULL;
}

void floe_conflicts_release(floe_conflicts *conflicts) {
    floe_sorter_free(conflicts->sorter);
    floe_buf_release(&conflicts->encoded);
    conflicts->sorter = NULL;
}

floe_status floe_conflicts_add(floe_conflicts *conflicts, const floe_conflict *c, floe_error *err) {
    const floe_view texts[] = {c->key,
                               c->paths[FLOE_OURS],
                               c->paths[FLOE_THEIRS],
                               c->values[FLOE_BASE],
                               c->values[FLOE_OURS],
                               c->values[FLOE_THEIRS]};
    floe_buf *out = &conflicts->encoded;
    if (!conflicts->sorter) FLOE_TRY(floe_sorter_new(conflicts->memory, &conflicts->sorter, err));
    floe_buf_clear(out);
    floe_buf_byte(out, (uint8_t)c->kind);
    for (size_t i = 0; i < FLOE_COUNT(texts); i++) {
        floe_buf_byte(out, texts[i].data != NULL);
        if (texts[i].data) floe_buf_view_append(out, texts[i]);
        floe_buf_byte(out, 0);
    }
    FLOE_TRY(floe_buf_status(out, err));
    return floe_sorter_add(conflicts->sorter, c->paths[FLOE_BASE], floe_buf_view(out), err);
}

static floe_merge_conflict decode(const floe_sorted *record) {
    floe_merge_conflict c = {(floe_merge_conflict_kind)*record->value.data,
                             .path = (const char *)record->key.data};
    const char **texts[] = {&c.key, &c.our_path, &c.their_path, &c.base_value, &c.our_value, &c.their_value};
    const char *at = (const char *)record->value.data + 1;
    for (size_t i = 0; i < FLOE_COUNT(texts); i++, at += strlen(at + 1) + 2) *texts[i] = *at ? at + 1 : NULL;
    return c;
}

floe_status floe_conflicts_report(floe_conflicts *conflicts, const floe_merge_options *options,
                                  floe_error *err) {
    if (!conflicts->sorter || !options->conflict) return FLOE_OK;
    FLOE_TRY(floe_sorter_rewind(conflicts->sorter, err));
    for (const floe_sorted *record;;) {
        FLOE_TRY(floe_sorter_next(conflicts->sorter, &record, err));
        if (!record) return FLOE_OK;
        floe_merge_conflict conflict = decode(record);
        options->conflict(options->context, &conflict);
    }
}

floe_status floe_conflicts_refuse(floe_conflicts *conflicts, floe_error *err) {
    const floe_sorted *first;
    if (!conflicts->sorter) return FLOE_OK;
    uint64_t count = floe_sorter_count(conflicts->sorter);
    FLOE_TRY(floe_sorter_rewind(conflicts->sorter, err));
    FLOE_TRY(floe_sorter_next(conflicts->sorter, &first, err));
    return floe_fail(err, FLOE_CONFLICT,
                     "the merge has %" PRIu64 " %s %s, so nothing was committed: make the sides agree, or "
                     "prefer ours or theirs",
                     count, count == 1 ? "conflict, at" : "conflicts, the first at",
                     floe_quote_view(first->key));
}
