/* floe_txn_add with an unpacker of the test's own, whose archives are scripts: a seed in a file. */
#include "support/allocations.h"
#include "support/trees.h"
#include "util/text.h"

#include <stdio.h>

enum { NAMES = 25, MEMBERS = 60 };

/* Random files and hard links, under names that repeat. */
typedef struct {
    uint64_t random;
    unsigned archive, given;
    bool exists[NAMES];
    char name[24], target[24], content[24];
    size_t position;
} script;

static bool next_of(script *s, floe_member *out) {
    if (s->given++ == MEMBERS) return false;
    unsigned name = (unsigned)test_below(&s->random, NAMES), target = (unsigned)test_below(&s->random, NAMES);
    snprintf(s->name, sizeof s->name, "%02u/%u", name, s->archive);
    snprintf(s->target, sizeof s->target, "%02u/%u", target, s->archive);
    snprintf(s->content, sizeof s->content, "content %u", (unsigned)test_below(&s->random, 3));
    *out = (floe_member){s->name, .size = s->given % 2 ? strlen(s->content) : FLOE_UNKNOWN_LENGTH,
                         .modified_us = TREE_TIME, .mode = 0100644};
    if (s->exists[target] && test_below(&s->random, 2)) out->same_as = s->target;
    s->exists[name] = true;
    s->position = 0;
    return true;
}

static bool claims_name(const char *name) { return strstr(name, ".script"); }

static floe_status claims_content(const floe_archive_input *input, bool *out, floe_error *err) {
    (void)input, (void)err;
    *out = false;
    return FLOE_OK;
}

static floe_status open_script(const floe_archive_input *input, void **reader, floe_error *err) {
    uint8_t bytes[2];
    size_t got;
    FLOE_TRY(input->read(input->self, 0, bytes, sizeof bytes, &got, err));
    if (!(*reader = malloc(sizeof(script)))) return floe_no_memory(err);
    *(script *)*reader = (script){.random = bytes[0] + 256u * bytes[1], .archive = bytes[1]};
    return FLOE_OK;
}

static floe_status next_member(void *reader, floe_member *out, floe_error *err) {
    (void)err;
    next_of(reader, out);
    return FLOE_OK;
}

static floe_status read_member(void *reader, void *data, size_t length, size_t *got, floe_error *err) {
    (void)err;
    script *s = reader;
    memcpy(data, s->content + s->position, *got = (size_t)floe_min(length, strlen(s->content) - s->position));
    s->position += *got;
    return FLOE_OK;
}

static const floe_unpacker unpacker = {sizeof unpacker, claims_name, claims_content, open_script, next_member,
                                       read_member,     free};
static const floe_add_options mirroring = {sizeof mirroring, FLOE_ADD_MIRROR, .unpacker = &unpacker};

/* Writes the archives, and returns a folder with what they hold. */
static char *write_scripts(tree_rig *r, uint8_t seed, uint8_t count) {
    char *wanted = test_folder_new();
    for (uint8_t archive = 0; archive < count; archive++) {
        char name[16], contents[NAMES][24];
        snprintf(name, sizeof name, "%u.script", archive);
        tree_put(r->tree, name, floe_view_at((uint8_t[]){seed, archive}, 2), 0100644, TREE_TIME);
        script s = {.random = seed + 256u * archive, .archive = archive};
        for (floe_member m; next_of(&s, &m);) {
            char *content = contents[strtoul(m.name, NULL, 10)];
            memmove(content, m.same_as ? contents[strtoul(m.same_as, NULL, 10)] : s.content,
                    sizeof s.content);
            tree_put(wanted, m.name, floe_view_of(content), m.mode, TREE_TIME);
        }
    }
    return wanted;
}

static const floe_tuning tiny = {.pack = {.max_rows = 9, .page_bytes = 50}, .sort_bytes = 2000};

static void the_store_follows_the_archives(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(PLACE_MEMORY, &tiny);
    for (uint8_t seed = 1; seed <= 6; seed++) {
        char *wanted = write_scripts(r, seed, seed);
        assert_ok(tree_rig_add(r, NULL, mirroring));
        tree_rig_check(r, wanted);
        assert_ok(floe_store_verify(r->store, NULL, NULL, &test_error));
        assert_ok(tree_rig_add(r, NULL, mirroring));
        assert_int_equal(r->result.version, 0);
        tree_remove(wanted);
    }
    tree_rig_free(r);
}

static void any_call_or_allocation_may_fail(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(PLACE_MEMORY, &(floe_tuning){.pack.max_rows = 20, .no_threads = true});
    tree_remove(write_scripts(r, 1, 1));
    assert_ok(tree_rig_add(r, NULL, mirroring));
    char *wanted = write_scripts(r, 2, 1), *before = place_names(r->place.backend, "");
    for (int allocations = 0; allocations < 2; allocations++)
        for (uint64_t nth = 1, finished = false; !finished; nth++) {
            floe_txn *txn;
            assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
            test_fail_allocation(allocations ? nth : 0);
            faulty_reset(r->faulty, allocations ? 0 : nth, FAIL_ONCE);
            floe_status s = floe_txn_add(txn, STRINGS(r->tree), 1, &mirroring, &test_error);
            finished = test_fail_allocation(0) || (!allocations && !r->faulty->fired);
            require(!s || (!finished && s == (allocations ? FLOE_NO_MEMORY : FLOE_IO)));
            faulty_reset(r->faulty, 0, FAIL_ONCE);
            floe_txn_free(txn);
            assert_text(place_names(r->place.backend, ""), before);
        }
    assert_ok(tree_rig_add(r, NULL, mirroring));
    tree_rig_check(r, wanted);
    free(before);
    tree_remove(wanted);
    tree_rig_free(r);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_store_follows_the_archives),
                                       cmocka_unit_test(any_call_or_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
