/* A file has parts that are merged apart: its path, its content, its mode, and each label. A part comes from
 * the side that changed it. If both did, and not alike, that is a conflict. The time and the row id go with
 * the content, and never conflict. */
#include "ops/merge/rules.h"

#include "table/attributes.h"
#include "util/json.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A label's value in a base that was merged from several, where they conflict. No JSON is spelled so. */
#define VALUE_IN_DOUBT "?"

typedef struct {
    floe_merge_rules *rules;
    const floe_merge_file *const *files;
    const floe_merge_file *base, *ours, *theirs;
    bool base_in_doubt;
    floe_merge_file result;
} merging;

static floe_status conflict(merging *m, floe_conflict c, floe_error *err) {
    if (!m->rules->conflicts) {
        m->result.flags |= FLOE_FILE_IN_DOUBT;
        return FLOE_OK;
    }
    for (size_t role = 0; role < FLOE_ROLES; role++)
        if (m->files[role]) c.paths[role] = m->files[role]->path;
    if (!m->base) c.paths[FLOE_BASE] = c.paths[FLOE_OURS];
    return floe_conflicts_add(m->rules->conflicts, &c, err);
}

/* ---- Labels ---- */

typedef struct floe_label {
    floe_view name; /* the key's characters */
    floe_json_member member;
    floe_role role;
    size_t order;
} label;

static int by_name(const void *a, const void *b) {
    return floe_view_compare(((const label *)a)->name, ((const label *)b)->name);
}

static int by_order(const void *a, const void *b) {
    size_t x = ((const label *)a)->order, y = ((const label *)b)->order;
    return (x > y) - (x < y);
}

/* `keys` has room for all, so it does not move. */
static floe_status list_members(floe_merge_rules *r, floe_view labels, floe_role role, floe_error *err) {
    for (floe_json_member m; floe_json_next_member(&labels, &m); r->label_count++) {
        floe_view name;
        if (m.key.len > 1 && !memchr(m.key.data, '\\', m.key.len)) {
            name = floe_view_at(m.key.data + 1, m.key.len - 2);
        } else {
            FLOE_TRY(floe_attributes_unescape(m.key, &r->merged, err));
            name = floe_view_at(r->keys.data + r->keys.len, r->merged.len - 1);
            floe_buf_append(&r->keys, r->merged.data, name.len);
        }
        if (!floe_array_reserve(r->labels, r->label_cap, r->label_count + 1)) return floe_no_memory(err);
        r->labels[r->label_count] = (label){name, m, role, r->label_count};
    }
    return FLOE_OK;
}

/* By key. Ours come first in `order`. */
static floe_status list_labels(floe_merge_rules *r, const floe_view labels[FLOE_ROLES], floe_error *err) {
    r->label_count = 0;
    floe_buf_clear(&r->keys);
    if (!floe_buf_reserve(&r->keys, labels[0].len + labels[1].len + labels[2].len))
        return floe_no_memory(err);
    FLOE_TRY(list_members(r, labels[FLOE_OURS], FLOE_OURS, err));
    FLOE_TRY(list_members(r, labels[FLOE_THEIRS], FLOE_THEIRS, err));
    FLOE_TRY(list_members(r, labels[FLOE_BASE], FLOE_BASE, err));
    if (r->label_count) qsort(r->labels, r->label_count, sizeof(label), by_name);
    return FLOE_OK;
}

/* Takes the values of the key at `*at`, and returns its first member. */
static label take_key(const floe_merge_rules *r, size_t *at, floe_view values[FLOE_ROLES]) {
    label first = r->labels[*at];
    for (; *at < r->label_count && !by_name(&first, &r->labels[*at]); ++*at) {
        values[r->labels[*at].role] = r->labels[*at].member.value;
        if (r->labels[*at].order < first.order) first = r->labels[*at];
    }
    return first;
}

/* A null counts as no value. */
static bool same_value(floe_view a, floe_view b) {
    return floe_view_equal(a.len ? a : floe_view_of("null"), b.len ? b : floe_view_of("null"));
}
static bool is_in_doubt(floe_view value) { return same_value(value, floe_view_of(VALUE_IN_DOUBT)); }

/* The order of the keys does not count. Nor does a past conversion, if it is `lenient`. */
static floe_status compare_labels(floe_merge_rules *r, floe_view base, floe_view side, bool lenient,
                                  bool *same, floe_error *err) {
    if ((*same = floe_view_equal(base, side))) return FLOE_OK;
    FLOE_TRY(list_labels(r, (floe_view[]){base, side, floe_view_of("")}, err));
    *same = true;
    for (size_t at = 0; *same && at < r->label_count;) {
        floe_view values[FLOE_ROLES] = {{0}};
        label key = take_key(r, &at, values);
        if (!(*same = same_value(values[0], values[1])) && lenient)
            FLOE_TRY(floe_past_columns_explain(&r->past, key.member.key, values[0], values[1], same, err));
    }
    return FLOE_OK;
}

static floe_status merge_key(merging *m, label *key, floe_conflict *c, floe_error *err) {
    const floe_view *values = c->values;
    bool is_known = !m->base_in_doubt && !is_in_doubt(values[FLOE_BASE]), is_converted;
    key->member.value = values[FLOE_OURS];
    if (same_value(values[FLOE_OURS], values[FLOE_THEIRS])) return FLOE_OK;
    if (is_known && same_value(values[FLOE_BASE], values[FLOE_THEIRS])) return FLOE_OK;
    key->member.value = values[FLOE_THEIRS];
    if (is_known && same_value(values[FLOE_BASE], values[FLOE_OURS])) return FLOE_OK;
    for (size_t role = FLOE_THEIRS; is_known && role != FLOE_BASE; role--) {
        FLOE_TRY(floe_past_columns_explain(&m->rules->past, key->member.key, values[FLOE_BASE], values[role],
                                           &is_converted, err));
        key->member.value = values[role == FLOE_OURS ? FLOE_THEIRS : FLOE_OURS];
        if (is_converted) return FLOE_OK;
    }
    key->member.value = m->rules->conflicts ? values[m->rules->preferred] : floe_view_of(VALUE_IN_DOUBT);
    if (!m->rules->conflicts) return FLOE_OK;
    if (!is_known) c->values[FLOE_BASE] = (floe_view){0};
    c->key = key->name;
    return conflict(m, *c, err);
}

static floe_status merge_labels(merging *m, floe_error *err) {
    floe_merge_rules *r = m->rules;
    floe_view all[] = {m->base ? m->base->labels : floe_view_of(""), m->ours->labels, m->theirs->labels};
    m->result.labels = all[FLOE_OURS];
    if (floe_view_equal(all[FLOE_OURS], all[FLOE_THEIRS]) ||
        (!m->base_in_doubt && floe_view_equal(all[FLOE_BASE], all[FLOE_THEIRS])))
        return FLOE_OK;
    FLOE_TRY(list_labels(r, all, err));
    size_t count = 0;
    for (size_t at = 0; at < r->label_count;) {
        floe_conflict c = {.kind = FLOE_MERGE_LABEL};
        label key = take_key(r, &at, c.values);
        FLOE_TRY(merge_key(m, &key, &c, err));
        if (key.member.value.len) r->labels[count++] = key;
    }
    if (count) qsort(r->labels, count, sizeof(label), by_order);
    floe_buf_clear(&r->merged);
    for (size_t i = 0; i < count; i++)
        floe_buf_json_member(&r->merged, r->labels[i].member.key, r->labels[i].member.value);
    if (count) floe_buf_byte(&r->merged, '}');
    m->result.labels = floe_buf_view(&r->merged);
    return floe_buf_status(&r->merged, err);
}

/* ---- The other parts ---- */

typedef bool (*part)(const floe_merge_file *a, const floe_merge_file *b);

static bool same_path(const floe_merge_file *a, const floe_merge_file *b) {
    return floe_view_equal(a->path, b->path);
}
static bool same_content(const floe_merge_file *a, const floe_merge_file *b) {
    return a->entry.size == b->entry.size && a->entry.checksum == b->entry.checksum &&
           S_ISLNK(a->entry.mode) == S_ISLNK(b->entry.mode);
}
static bool same_mode(const floe_merge_file *a, const floe_merge_file *b) {
    return a->entry.mode == b->entry.mode;
}
static bool same_put(const floe_merge_file *a, const floe_merge_file *b) {
    return a->entry.modified_us == b->entry.modified_us && a->row_id == b->row_id;
}

/* The side that has the part as it is to be, or NULL for a conflict. */
static const floe_merge_file *changer(const merging *m, part same) {
    if (same(m->ours, m->theirs)) return m->ours;
    if (!m->base || m->base_in_doubt) return NULL;
    return same(m->base, m->theirs) ? m->ours : same(m->base, m->ours) ? m->theirs : NULL;
}

static floe_status choose(merging *m, part same, floe_merge_conflict_kind kind, const floe_merge_file **out,
                          floe_error *err) {
    if ((*out = changer(m, same))) return FLOE_OK;
    *out = m->files[m->rules->preferred];
    return conflict(m, (floe_conflict){.kind = kind}, err);
}

static floe_status merge_both(merging *m, floe_merge_files *out, floe_error *err) {
    const floe_merge_file *place, *content, *mode = NULL;
    FLOE_TRY(choose(m, same_path, FLOE_MERGE_MOVED, &place, err));
    FLOE_TRY(choose(m, same_content, m->base ? FLOE_MERGE_CONTENT : FLOE_MERGE_ADDED, &content, err));
    if (same_content(m->ours, m->theirs) && changer(m, same_put) == m->theirs) content = m->theirs;
    /* A link's mode says nothing of a file's. */
    if (S_ISLNK(m->ours->entry.mode) == S_ISLNK(m->theirs->entry.mode))
        FLOE_TRY(choose(m, same_mode, FLOE_MERGE_MODE, &mode, err));
    FLOE_TRY(merge_labels(m, err));
    floe_merge_file *result = &m->result;
    result->entry = content->entry;
    result->entry.mode = (mode ? mode : content)->entry.mode;
    result->row_id = content->row_id;
    result->path = place->path;
    result->flags |= (m->ours->flags | m->theirs->flags) & FLOE_FILE_IN_DOUBT;
    if (result->row_id != m->ours->row_id) result->flags |= FLOE_FILE_HAS_THEIR_ID;
    FLOE_TRY(floe_merge_files_put(out, result, err));
    if (m->rules->conflicts || changer(m, same_path)) return FLOE_OK;
    result->path = m->theirs->path; /* a later version may have it at either */
    return floe_merge_files_put(out, result, err);
}

/* Another time alone is no change. */
static floe_status is_as_in_base(merging *m, const floe_merge_file *file, bool lenient, bool *out,
                                 floe_error *err) {
    *out = !m->base_in_doubt && !(file->flags & FLOE_FILE_IN_DOUBT) && same_path(m->base, file) &&
           same_content(m->base, file) && same_mode(m->base, file);
    return *out ? compare_labels(m->rules, m->base->labels, file->labels, lenient, out, err) : FLOE_OK;
}

static floe_status merge_one(merging *m, const floe_merge_file *file, floe_merge_files *out,
                             floe_error *err) {
    floe_merge_file *result = &m->result;
    bool unchanged = false;
    if (m->base) FLOE_TRY(is_as_in_base(m, file, true, &unchanged, err));
    if (unchanged) return FLOE_OK;
    if (m->base || m->base_in_doubt) {
        FLOE_TRY(conflict(m, (floe_conflict){.kind = FLOE_MERGE_DELETED}, err));
        if (m->rules->conflicts && !m->files[m->rules->preferred]) return FLOE_OK;
    }
    result->entry = file->entry;
    result->row_id = file->row_id;
    result->path = file->path;
    result->labels = file->labels;
    result->flags |= (file->flags & FLOE_FILE_IN_DOUBT) | (m->ours ? 0 : FLOE_FILE_HAS_THEIR_ID);
    return floe_merge_files_put(out, result, err);
}

static floe_status note_their_change(merging *m, floe_error *err) {
    bool unchanged = !m->base && !m->theirs;
    if (m->base && m->theirs && same_put(m->base, m->theirs))
        FLOE_TRY(is_as_in_base(m, m->theirs, false, &unchanged, err));
    m->rules->theirs_changed = !unchanged;
    return FLOE_OK;
}

floe_status floe_merge_one_file(floe_merge_rules *rules, const floe_merge_file *const files[FLOE_ROLES],
                                floe_merge_files *out, floe_error *err) {
    const floe_merge_file *preferred = files[rules->preferred];
    merging m = {rules,
                 files,
                 files[FLOE_BASE],
                 files[FLOE_OURS],
                 files[FLOE_THEIRS],
                 .result.home = preferred ? preferred->path : floe_view_of("")};
    m.base_in_doubt = rules->base_is_lost || (m.base && m.base->flags & FLOE_FILE_IN_DOUBT);
    if (!rules->theirs_changed) FLOE_TRY(note_their_change(&m, err));
    if (m.ours && m.theirs) return merge_both(&m, out, err);
    return m.ours || m.theirs ? merge_one(&m, m.ours ? m.ours : m.theirs, out, err) : FLOE_OK;
}

void floe_merge_rules_release(floe_merge_rules *rules) {
    floe_past_columns_release(&rules->past);
    free(rules->labels);
    floe_buf_release(&rules->keys);
    floe_buf_release(&rules->merged);
}
