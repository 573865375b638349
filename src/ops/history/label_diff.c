/* The rows of all pairs are read in the order of their listings, and their labels are sorted by path, which
 * puts the two of a pair side by side. To spare the network and the sorter's disk, that happens in up to
 * three rounds, each only for the pairs that the one before has left open:
 *
 * 1. Without heavy columns. Such a key is known to differ only if one file surely has it and the other not.
 * 2. With all columns. In both of these rounds, a long value is kept as its start and a hash.
 * 3. With whole values, for a pair in which a long one differs. */
#include "ops/history/label_diff.h"

#include "iceberg/schema.h"
#include "pack/typed_labels.h"
#include "table/attributes.h"
#include "util/hash.h"

#include <stdlib.h>

typedef enum { LIGHT, HASHED, WHOLE } round_kind;

enum { LONG_VALUE = 256, CUT_VALUE = 64, HASH_BYTES = 8 };

/* As it is sorted, it is its form, its key and its value. The last two have a length before and a NUL after.
 * A value that is CUT is followed by a hash of all of it. */
typedef enum { PLAIN, CUT, UNFETCHED, UNFETCHED_PRESENT } label_form;
typedef struct {
    label_form form;
    floe_view key, value;
    uint64_t hash;
} label;

/* One file of a pair, as it is sorted: this, and then its labels if they are compared by key. */
typedef struct {
    uint64_t side_and_labelled; /* big-endian, so that the earlier file comes first */
    uint64_t checksum, listing, row, hash;
} side_header;

typedef struct {
    floe_buf record;
    floe_file_mark file;
    uint64_t hash;
    label *labels;
    size_t count, cap;
} side;

typedef struct {
    floe_label_diff *diff, next;
    round_kind round;
    /* The later version's columns. Both sides are spelled for them, so that a conversion is no change. */
    floe_typed_columns *typed;
    bool by_key;
    side sides[FLOE_SIDES];
    floe_buf conformed, key, out;
} comparing;

/* ---- Text in records ---- */

static void put_text(floe_buf *out, floe_view text, const char *ending) {
    floe_buf_le(out, text.len + strlen(ending), 4);
    floe_buf_view_append(out, text);
    floe_buf_append(out, ending, strlen(ending) + 1);
}

static floe_view take_text(floe_view *record) {
    floe_view text = {record->data + 4, (size_t)floe_load_le(record->data, 4)};
    *record = floe_view_from(*record, 4 + text.len + 1);
    return text;
}

static uint8_t take_byte(floe_view *record) {
    *record = floe_view_from(*record, 1);
    return record->data[-1];
}

bool floe_label_change_next(floe_view *changes, floe_attribute_change *out) {
    if (!changes->len) return false;
    out->compared = take_byte(changes);
    out->key = (const char *)take_text(changes).data;
    floe_view before = take_text(changes), after = take_text(changes);
    out->before = before.len ? (const char *)before.data : NULL;
    out->after = after.len ? (const char *)after.data : NULL;
    return true;
}

/* ---- Noting each file's labels ---- */

static floe_status add_side(floe_label_diff *diff, floe_view path, floe_view record, floe_error *err) {
    if (!diff->sides)
        FLOE_TRY(floe_sorter_new(floe_store_tuning(diff->store)->sort_bytes, &diff->sides, err));
    return floe_sorter_add(diff->sides, path, record, err);
}

/* The order of the keys does not count: two branches may have set the same ones in another. */
static uint64_t hash_of(floe_view labels) {
    uint64_t sum = 0;
    for (floe_json_member m; floe_json_next_member(&labels, &m);)
        sum += floe_hash((floe_view){m.key.data, (size_t)(m.value.data + m.value.len - m.key.data)});
    return sum;
}

static side_header header_of(size_t side_index, floe_file_mark file, floe_view labels) {
    side_header header = {0, file.checksum, file.listing, file.row, hash_of(labels)};
    floe_store_be((uint8_t *)&header.side_and_labelled, side_index * 2 + file.labelled, 8);
    return header;
}

floe_status floe_label_diff_add(floe_label_diff *diff, floe_view path, const floe_file_mark files[FLOE_SIDES],
                                floe_error *err) {
    if (!files[FLOE_BEFORE].labelled && !files[FLOE_AFTER].labelled) return FLOE_OK;
    diff->questions.store = diff->store;
    for (size_t i = 0; i < FLOE_SIDES; i++) {
        side_header header = header_of(i, files[i], floe_view_of(""));
        FLOE_TRY(files[i].labelled
                     ? floe_question_add(&diff->questions, &(floe_question){path, i, files[i]}, err)
                     : add_side(diff, path, floe_view_at(&header, sizeof header), err));
    }
    return FLOE_OK;
}

static bool is_null(floe_view value) { return floe_view_equal(value, floe_view_of("null")); }

/* One that another engine has misspelled stays as it is. */
static floe_view key_of(comparing *c, floe_json_member member) {
    bool failed = floe_attributes_unescape(member.key, &c->key, NULL);
    c->out.failed |= c->key.failed;
    return failed ? member.key : floe_view_at(c->key.data, c->key.len - 1);
}

static void put_label(floe_buf *out, label_form form, floe_view key, floe_view value) {
    floe_view start = {value.data, form == CUT ? CUT_VALUE : value.len};
    while (form == CUT && start.len && (value.data[start.len] & 0xc0) == 0x80) start.len--;
    floe_buf_byte(out, (uint8_t)form);
    put_text(out, key, "");
    put_text(out, start, form == CUT ? "..." : "");
    if (form == CUT) floe_buf_le(out, floe_hash(value), HASH_BYTES);
}

/* A typed column that was fetched gives no null. */
static void put_unfetched(comparing *c, const floe_queued_row *queued) {
    const floe_listing_footer *footer = queued->footer;
    floe_view rest = queued->row.attributes;
    for (floe_json_member m; footer->typed && floe_json_next_member(&rest, &m);) {
        const floe_parquet_field *field =
            is_null(m.value) ? floe_typed_find(footer->typed, key_of(c, m)) : NULL;
        if (!field) continue;
        const floe_listing_group_place *group = &footer->groups[floe_listing_group_of(footer, queued->index)];
        put_label(&c->out, group->typed[field - footer->typed->fields].nulls ? UNFETCHED : UNFETCHED_PRESENT,
                  floe_view_of(field->name), floe_view_of(""));
    }
}

/* A null counts as no value, which also drops what stands for a heavy column. */
static void put_labels(comparing *c, floe_view labels) {
    for (floe_json_member m; floe_json_next_member(&labels, &m);)
        if (!is_null(m.value))
            put_label(&c->out, c->round != WHOLE && m.value.len > LONG_VALUE ? CUT : PLAIN, key_of(c, m),
                      m.value);
}

static floe_status note_row(void *context, const floe_queued_row *queued, floe_error *err) {
    comparing *c = context;
    floe_question question = floe_question_of(queued);
    FLOE_TRY(floe_labels_conform(c->typed, queued->row.attributes, FLOE_CONFORM_LENIENT, question.path,
                                 &c->conformed, err));
    side_header header = header_of(question.side, question.file, floe_buf_view(&c->conformed));
    FLOE_TRY(floe_buf_set(&c->out, floe_view_at(&header, sizeof header), err));
    if (c->by_key) put_labels(c, floe_buf_view(&c->conformed));
    if (c->round == LIGHT) put_unfetched(c, queued);
    FLOE_TRY(floe_buf_status(&c->out, err));
    return add_side(c->diff, question.path, floe_buf_view(&c->out), err);
}

/* ---- Comparing them ---- */

static int in_key_order(const void *a, const void *b) {
    return floe_view_compare(((const label *)a)->key, ((const label *)b)->key);
}

/* Sets `*index` to the side that the record is of. */
static floe_status take_side(comparing *c, floe_view record, size_t *index, floe_error *err) {
    side_header header;
    uint64_t side_and_labelled = floe_load_be(record.data, 8);
    side *s = &c->sides[ *index = side_and_labelled / 2];
    memcpy(&header, record.data, sizeof header);
    s->file = (floe_file_mark){header.checksum, header.listing, header.row, side_and_labelled % 2};
    s->hash = header.hash;
    s->count = 0;
    FLOE_TRY(floe_buf_set(&s->record, floe_view_from(record, sizeof header), err));
    for (floe_view rest = floe_buf_view(&s->record); rest.len;) {
        if (!floe_array_reserve(s->labels, s->cap, s->count + 1)) return floe_no_memory(err);
        label *l = &s->labels[s->count++];
        *l = (label){.form = take_byte(&rest)};
        l->key = take_text(&rest);
        l->value = take_text(&rest);
        if (l->form != CUT) continue;
        l->hash = floe_load_le(rest.data, HASH_BYTES);
        rest = floe_view_from(rest, HASH_BYTES);
    }
    if (s->count > 1) qsort(s->labels, s->count, sizeof *s->labels, in_key_order);
    return FLOE_OK;
}

typedef struct {
    bool differs, is_open, is_cut;
} findings;

/* One of the two may be NULL. */
static void compare_label(comparing *c, const label *before, const label *after, findings *found) {
    const label none = {PLAIN, .value = floe_view_of("null")};
    const label *a = before ? before : &none, *b = after ? after : &none, *only = before ? a : b;
    bool fetched = a->form < UNFETCHED && b->form < UNFETCHED;
    if (fetched && a->hash == b->hash && floe_view_equal(a->value, b->value)) return;
    bool compared = fetched || (!(before && after) && only->form == UNFETCHED_PRESENT);
    *(compared ? &found->differs : &found->is_open) = true;
    found->is_cut |= a->form == CUT || b->form == CUT;
    if (!(c->diff->flags & FLOE_DIFF_ATTRIBUTES)) return;
    floe_buf_byte(&c->out, compared);
    put_text(&c->out, only->key, "");
    put_text(&c->out, a->value, "");
    put_text(&c->out, b->value, "");
}

static floe_status compare_pair(comparing *c, floe_view path, floe_error *err) {
    const side *a = &c->sides[FLOE_BEFORE], *b = &c->sides[FLOE_AFTER];
    const floe_file_mark files[] = {a->file, b->file};
    findings found = {0};
    floe_buf_clear(&c->out);
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        int order = i == a->count ? 1 : j == b->count ? -1 : in_key_order(&a->labels[i], &b->labels[j]);
        compare_label(c, order <= 0 ? &a->labels[i] : NULL, order >= 0 ? &b->labels[j] : NULL, &found);
        i += order <= 0;
        j += order >= 0;
    }
    FLOE_TRY(floe_buf_status(&c->out, err));
    bool wants_whole =
        (c->diff->flags & (FLOE_DIFF_ATTRIBUTES | FLOE_DIFF_SHORT_VALUES)) == FLOE_DIFF_ATTRIBUTES;
    if ((found.is_open && !found.differs && c->diff->must_decide) || (found.is_cut && wants_whole))
        return floe_label_diff_add(&c->next, path, files, err);
    if (!found.differs && !found.is_open && a->hash == b->hash) return FLOE_OK;
    return c->diff->visit(c->diff->context, path, files, floe_buf_view(&c->out), err);
}

/* ---- Rounds ---- */

static floe_status run_round(comparing *c, floe_error *err) {
    floe_label_diff *diff = c->diff;
    diff->questions.keys = c->round == LIGHT ? &floe_light_keys : NULL;
    FLOE_TRY(floe_row_queue_drain(&diff->questions, FLOE_WITH_ATTRIBUTES, note_row, c, err));
    FLOE_TRY(floe_sorter_rewind(diff->sides, err));
    for (uint64_t done = 1;; done++) {
        const floe_sorted *record;
        size_t index;
        FLOE_TRY(floe_sorter_next(diff->sides, &record, err));
        if (!record) return FLOE_OK;
        if (done % FLOE_INTERRUPT_EVERY == 0)
            FLOE_TRY(floe_check_interrupt(floe_store_env(diff->store), err));
        FLOE_TRY(take_side(c, record->value, &index, err));
        if (index == FLOE_AFTER) FLOE_TRY(compare_pair(c, record->key, err));
    }
}

static floe_status choose_first_round(comparing *c, floe_error *err) {
    floe_state *const *states = c->diff->states;
    size_t later = floe_state_version(states[FLOE_AFTER]) > floe_state_version(states[FLOE_BEFORE]);
    bool has_lists = false, wants_keys = c->diff->flags & FLOE_DIFF_ATTRIBUTES;
    for (size_t i = 0; i < FLOE_SIDES; i++) {
        floe_typed_columns *typed;
        FLOE_TRY(floe_snapshot_typed(states[i]->metadata, states[i]->snapshot, &typed, err));
        for (size_t column = 0; column < floe_typed_count(typed); column++)
            has_lists |= typed->fields[column].list;
        if (i == later)
            c->typed = typed;
        else
            floe_typed_release(typed);
    }
    c->round = has_lists && (!wants_keys || c->diff->flags & FLOE_DIFF_SPARE_HEAVY) ? LIGHT : HASHED;
    c->by_key = wants_keys || has_lists;
    return FLOE_OK;
}

floe_status floe_label_diff_run(floe_label_diff *diff, floe_error *err) {
    comparing c = {diff, .next.store = diff->store};
    floe_status s = diff->questions.rows ? choose_first_round(&c, err) : FLOE_OK;
    for (; !s && diff->questions.rows; c.round++) {
        s = run_round(&c, err);
        floe_label_diff_release(diff);
        diff->questions = c.next.questions;
        diff->sides = c.next.sides;
        c.next = (floe_label_diff){.store = diff->store};
    }
    for (size_t i = 0; i < FLOE_SIDES; i++) {
        floe_buf_release(&c.sides[i].record);
        free(c.sides[i].labels);
    }
    floe_typed_release(c.typed);
    floe_buf_release(&c.conformed);
    floe_buf_release(&c.key);
    floe_buf_release(&c.out);
    return s;
}

void floe_label_diff_release(floe_label_diff *diff) {
    floe_row_queue_release(&diff->questions);
    floe_sorter_free(diff->sides);
    diff->sides = NULL;
}
