/* The public calls on an iterator of any kind. */
#include "format/reftable/iter.h"

void floe_reftable_iter_init(floe_reftable_iter *it, const floe_reftable_stream_ops *ops,
                             const floe_reftable_iter_options *options) {
    *it = (floe_reftable_iter){.ops = ops};
    floe_sized_copy(&it->options, options);
}

void floe_reftable_iter_free(floe_reftable_iter *it) {
    if (!it) return;
    floe_buf_release(&it->sought);
    floe_tombstone_runs_release(&it->runs);
    it->ops->free(it);
}

static floe_status expect_kind(const floe_reftable_iter *it, floe_reftable_kind kind, floe_error *err) {
    if (it->options.kind == kind) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "this iterator is not over %s",
                     kind == FLOE_REFTABLE_LOGS ? "logs" : "refs");
}

/* The caller's key may lie in the last record, which a seek overwrites. */
static void keep_key(floe_reftable_iter *it, floe_view key) {
    it->state = ITER_NOWHERE;
    floe_buf_clear(&it->sought);
    floe_buf_reserve(&it->sought, key.len | 255);
    floe_buf_view_append(&it->sought, key);
}

static floe_status seek_kept_key(floe_reftable_iter *it, floe_error *err) {
    FLOE_TRY(floe_buf_status(&it->sought, err));
    FLOE_TRY(floe_reftable_stream_seek(it, floe_buf_view(&it->sought), err));
    it->state = ITER_BY_KEY;
    return FLOE_OK;
}

floe_status floe_reftable_iter_seek(floe_reftable_iter *it, floe_view name, floe_error *err) {
    keep_key(it, name);
    return seek_kept_key(it, err);
}

floe_status floe_reftable_iter_seek_log(floe_reftable_iter *it, floe_view name, uint64_t update_index,
                                        floe_error *err) {
    FLOE_TRY(expect_kind(it, FLOE_REFTABLE_LOGS, err));
    keep_key(it, name);
    floe_key_append_update(&it->sought, update_index);
    return seek_kept_key(it, err);
}

floe_status floe_reftable_iter_seek_object(floe_reftable_iter *it, floe_view id, floe_error *err) {
    FLOE_TRY(expect_kind(it, FLOE_REFTABLE_REFS, err));
    if (!it->ops->seek_object) return floe_fail(err, FLOE_UNSUPPORTED, "this iterator knows no objects");
    keep_key(it, id);
    FLOE_TRY(floe_buf_status(&it->sought, err));
    FLOE_TRY(it->ops->seek_object(it, floe_buf_view(&it->sought), err));
    it->state = ITER_BY_OBJECT;
    return FLOE_OK;
}

floe_status floe_reftable_iter_find(floe_reftable_iter *it, floe_view name, const floe_reftable_ref **out,
                                    floe_error *err) {
    *out = NULL;
    FLOE_TRY(expect_kind(it, FLOE_REFTABLE_REFS, err));
    keep_key(it, name);
    FLOE_TRY(floe_buf_status(&it->sought, err));
    const floe_reftable_entry *entry;
    FLOE_TRY(floe_reftable_stream_find(it, floe_buf_view(&it->sought), &entry, err));
    if (entry && (!entry->deleted || it->options.show_deletions)) *out = &entry->ref;
    return FLOE_OK;
}

static floe_status next_in_other_state(floe_reftable_iter *it, const floe_reftable_entry **out,
                                       floe_error *err) {
    *out = NULL;
    if (it->state == ITER_AT_END) return FLOE_OK;
    if (it->state == ITER_BY_OBJECT) return it->ops->next_object(it, out, err);
    if (it->state == ITER_NOWHERE)
        return floe_fail(err, FLOE_INVALID, "after a failure or a find, an iterator must be sought");
    FLOE_TRY(floe_reftable_iter_seek(it, floe_view_of(""), err));
    return floe_reftable_stream_next(it, out, err);
}

REFTABLE_INLINE floe_status next_entry(floe_reftable_iter *it, floe_reftable_kind kind,
                                       const floe_reftable_entry **out, floe_error *err) {
    FLOE_TRY(expect_kind(it, kind, err));
    floe_status s = it->state == ITER_BY_KEY ? floe_reftable_stream_next(it, out, err)
                                             : next_in_other_state(it, out, err);
    if (!s && *out && (*out)->deleted && !it->options.show_deletions) s = floe_tombstones_pass(it, out, err);
    if (s) it->state = ITER_NOWHERE;
    return s;
}

floe_status floe_reftable_iter_next_ref(floe_reftable_iter *it, const floe_reftable_ref **out,
                                        floe_error *err) {
    const floe_reftable_entry *entry;
    floe_status s = next_entry(it, FLOE_REFTABLE_REFS, &entry, err);
    *out = !s && entry ? &entry->ref : NULL;
    return s;
}

floe_status floe_reftable_iter_next_log(floe_reftable_iter *it, const floe_reftable_log **out,
                                        floe_error *err) {
    const floe_reftable_entry *entry;
    floe_status s = next_entry(it, FLOE_REFTABLE_LOGS, &entry, err);
    *out = !s && entry ? &entry->log : NULL;
    return s;
}
