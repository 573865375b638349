/* Compares the rows that versions held with those that the copies of listings have.
 *
 * A file has a row for each set of labels that it had, so lost rows are sorted by path and content, and each
 * such file is counted once. */
#include "ops/repair/losses.h"

typedef struct {
    floe_evidence *evidence;
    floe_findings *out;
    floe_repair_result *counts;
    floe_sorter *lost; /* to whether only other versions have it, and the name of its pack */
    floe_buf key;
} telling;

static bool is_affected(void *unused, const floe_known_listing *listing) {
    (void)unused;
    return listing->held && (listing->needs_copy || listing->unsure);
}

static floe_status sort_lost(telling *t, const floe_row *row, bool at_head, floe_error *err) {
    char value[1 + FLOE_PACK_NAME_SIZE] = {(char)!at_head};
    floe_pack_name(row->pack, row->format_1, value + 1);
    FLOE_TRY(floe_buf_set(&t->key, row->path, err));
    floe_buf_byte(&t->key, 0);
    floe_buf_be(&t->key, row->checksum, sizeof row->checksum);
    FLOE_TRY(floe_buf_status(&t->key, err));
    if (!t->lost) FLOE_TRY(floe_sorter_new(FLOE_REPAIR_SORT_BYTES, &t->lost, err));
    return floe_sorter_add(t->lost, floe_buf_view(&t->key), floe_view_at(value, sizeof value), err);
}

static floe_status tell_of_row(void *context, const floe_known_row *r, floe_error *err) {
    telling *t = context;
    const floe_known_listing *listing = r->listing;
    bool at_head = floe_set_has(listing->at_head, r->index);
    if (!floe_listing_is_live(listing, r->index)) return FLOE_OK;
    if (listing->needs_copy && !floe_set_has(listing->kept, r->index))
        return sort_lost(t, &r->row, at_head, err);
    if (listing->found_in ? at_head : floe_set_has(listing->unsure, r->index)) {
        t->counts->files_unsure++;
        floe_findings_add(t->out, FLOE_FINDING_UNSURE, r->row.path, "%s",
                          listing->found_in ? "it has lost its name, and may have been deleted or replaced"
                                            : "it may have been deleted or replaced, or never committed");
    }
    if (!r->lost_labels) return FLOE_OK;
    t->counts->labels_lost += at_head;
    floe_findings_add(
        t->out, at_head ? FLOE_FINDING_LABELS : FLOE_FINDING_LABELS_ELSEWHERE, r->row.path, "%s",
        r->row.attributes.len ? "its labels were lost, and it has those of another version of it"
                              : "its labels are lost");
    return FLOE_OK;
}

static floe_status tell_of_lost(telling *t, floe_error *err) {
    floe_buf_clear(&t->key);
    FLOE_TRY(floe_sorter_rewind(t->lost, err));
    for (;;) {
        const floe_sorted *record;
        FLOE_TRY(floe_sorter_next(t->lost, &record, err));
        if (!record) return FLOE_OK;
        if (floe_view_equal(record->key, floe_buf_view(&t->key))) continue;
        bool elsewhere = record->value.data[0];
        ++*(elsewhere ? &t->counts->files_lost_elsewhere : &t->counts->files_lost);
        floe_findings_add(t->out, elsewhere ? FLOE_FINDING_LOST_ELSEWHERE : FLOE_FINDING_LOST,
                          floe_view_at(record->key.data, record->key.len - 1 - sizeof(uint64_t)),
                          "its content was in %s", (const char *)record->value.data + 1);
        FLOE_TRY(floe_buf_set(&t->key, record->key, err));
    }
}

static void tell_of_nameless(const telling *t, const floe_known_listing *listing) {
    uint64_t nameless[2] = {0}; /* elsewhere, and at the head */
    for (uint64_t row = 0; row < listing->rows; row++)
        if (floe_listing_is_live(listing, row) && !floe_listing_has_name(listing, row))
            nameless[floe_set_has(listing->at_head, row)]++;
    t->counts->files_lost_elsewhere += nameless[0];
    t->counts->files_lost += nameless[1];
    for (size_t at_head = 0; at_head < 2; at_head++)
        if (nameless[at_head])
            floe_findings_add(t->out, at_head ? FLOE_FINDING_LOST : FLOE_FINDING_LOST_ELSEWHERE,
                              floe_view_of(""), "%" PRIu64 " file%s in %s, of which no index has the name",
                              nameless[at_head], nameless[at_head] == 1 ? "" : "s", listing->object.name);
    if (!listing->rows)
        floe_findings_add(t->out, FLOE_FINDING_LOST, floe_view_of(""),
                          "any files in %s, of which nothing is known", listing->object.name);
}

floe_status floe_losses_tell(floe_evidence *e, floe_findings *out, floe_repair_result *counts,
                             floe_error *err) {
    telling t = {e, out, .counts = counts};
    floe_status s = floe_known_rows_visit(
        e, (floe_known_rows_visitor){is_affected, FLOE_WITH_ENTRY, tell_of_row, &t}, err);
    if (!s && t.lost) s = tell_of_lost(&t, err);
    FLOE_EACH_VALUE (const floe_known_listing, listing, &e->listings)
        if (!s && listing->held && listing->state == FLOE_LISTING_BROKEN) tell_of_nameless(&t, listing);
    floe_sorter_free(t.lost);
    floe_buf_release(&t.key);
    return s;
}
