/* Fuzzes table metadata. The input is a byte of options, then a whole file, or else edits to a valid one,
 * which is sealed again or passed off as another engine's. What decodes must have a successor. */
#include "edits.h"
#include "iceberg/draft.h"
#include "iceberg/metadata_text.h"
#include "iceberg/schema.h"
#include "pack/schema.h"

enum { WHOLE, SEALED, FOREIGN, MODES };

static floe_error error;

static uint64_t count_up(void *self) { return ++*(uint64_t *)self; }
static int64_t stand_still(void *self) {
    (void)self;
    return 1000000;
}

static floe_status add_snapshot(const floe_metadata *base, const floe_env *env, floe_metadata **out) {
    floe_draft draft;
    json_t *summary = json_pack("{ss}", "operation", "append");
    must(floe_draft_init(&draft, base, env, &error));
    floe_snapshot_identity identity = floe_draft_identity(&draft, FLOE_MAIN_BRANCH);
    must(floe_draft_add_snapshot(&draft, &identity, "/t/metadata/list", 0, summary, &error));
    floe_status s = floe_draft_finish(&draft, out, &error);
    floe_draft_release(&draft);
    json_decref(summary);
    return s;
}

static floe_view valid_file(void) {
    static floe_metadata *versions[3];
    uint64_t random = 0;
    floe_env env = {.self = &random, .now_us = stand_still, .random = count_up};
    if (!versions[0]) {
        must(floe_metadata_create("/t", &floe_listing_schema, floe_table_properties, &env, &versions[0],
                                  &error));
        for (size_t i = 1; i < FLOE_COUNT(versions); i++)
            must(add_snapshot(versions[i - 1], &env, &versions[i]));
    }
    return floe_buf_view(&versions[2]->text);
}

static void use(const floe_metadata *m) {
    const char *value;
    floe_metadata *next;
    refused(floe_metadata_check_schema(m, &floe_listing_schema, &error));
    for (const floe_snapshot *s = m->snapshots; s && s < m->snapshots + m->snapshot_count; s++) {
        if (floe_metadata_snapshot(m, s->id) != s || floe_metadata_snapshot_at(m, s->sequence_number) != s)
            abort();
        refused(floe_snapshot_summary(s, "operation", &value, &error));
        refused(floe_snapshot_manifest_list(s, &value, &error));
    }
    uint64_t random = 0;
    floe_status s =
        add_snapshot(m, &(floe_env){.self = &random, .now_us = stand_still, .random = count_up}, &next);
    bool at_a_limit = m->last_sequence_number == INT64_MAX - 1 || strstr(error.message, "last-updated-ms");
    if (s ? !at_a_limit : !next || next->snapshot_count != m->snapshot_count + 1) abort();
    floe_metadata_release(next);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    int mode = data[0] % MODES;
    floe_view rest = {data + 1, size - 1};
    floe_buf text = {0};
    floe_metadata *m;
    must(floe_buf_set(&text, mode == WHOLE ? rest : valid_file(), &error));
    if (mode == FOREIGN) text.data[2] = 'x';
    if (mode != WHOLE) apply_edits(&text, rest);
    if (mode == SEALED && text.len >= FLOE_METADATA_IDENTITY_SIZE)
        must(floe_metadata_text_seal(&text, &error));
    if (refused(floe_metadata_decode(&text, 3, "input", &m, &error)) && mode != WHOLE && rest.len < 3)
        abort();
    if (m) use(m);
    floe_metadata_release(m);
    return 0;
}
