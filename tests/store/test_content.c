/* The reader of files' bytes, on packs with every kind of item: what it gives, what that costs, and damage.
 */
#include "content/pack_window.h"
#include "content/prefetch.h"
#include "io/backend.h"
#include "pack/writer.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"

#include <stdio.h>

/* The first pack has small files, which compress but for every tenth, and then one of each longer kind. */
enum { SMALL = 600, RAW_BLOCKS = SMALL, OWN_PAGE, LONG_PAGE, RAW_PIECES, COMPRESSED_PIECES, FILES };
enum { MOST_BYTES = 1100000, BUDGET = 8 << 20 };

static struct {
    char *folder;
    floe_backend *disk;
    faulty *f;
    floe_content *content;
    floe_entry entries[FILES + 1]; /* the last is for one test */
    uint8_t *bytes[FILES + 1], *out[FILES + 1];
    char paths[FILES + 1][8];
    size_t pages; /* that the small files share */
    uint64_t page_bytes;
} r;

static void reopen(bool local) {
    floe_content_free(r.content);
    floe_content_options options = {r.f->backend, local ? r.disk : NULL, .plan.size = sizeof options.plan,
                                    .suffix_bytes = FLOE_MIB, .copy_threads = 2};
    assert_ok(floe_content_new(&options, &r.content, &test_error));
    faulty_reset(r.f, 0, FAIL_ONCE);
}

static void make_file(size_t i, size_t size, bool compresses) {
    uint8_t *bytes = r.bytes[i] = malloc(size + 1);
    require(bytes && (r.out[i] = malloc(size + 1)));
    test_fill(&(uint64_t){i + 1}, bytes, size);
    for (size_t at = 0; compresses && at < size; at++)
        bytes[at] = at % 64 < 56 ? (uint8_t)('a' + at % 8) : 'a' + bytes[at] % 16;
    snprintf(r.paths[i], sizeof r.paths[i], "f%zu", i);
    r.entries[i] = (floe_entry){r.paths[i], size, .checksum = floe_hash((floe_view){bytes, size})};
}

static void write_pack(uint64_t id, size_t first, size_t end, bool divided) {
    floe_pack_options options = {.stripe_bytes = divided ? 64 << 10 : 512 << 10,
                                 .divide_above = divided ? 1 << 16 : 0};
    char name[FLOE_PACK_NAME_SIZE];
    floe_upload *upload;
    floe_pack_writer *writer;
    assert_ok(floe_backend_create(r.disk, floe_pack_name(id, false, name), 0, &upload, &test_error));
    assert_ok(floe_pack_writer_new(upload, id, &options, &writer, &test_error));
    for (size_t i = first; i < end; i++) {
        r.entries[i].pack = id;
        r.entries[i].item = (uint32_t)(i - first);
        assert_ok(floe_pack_writer_add(writer, (floe_view){r.bytes[i], r.entries[i].size},
                                       r.entries[i].checksum, &test_error));
    }
    assert_ok(floe_pack_writer_finish(writer, &(floe_new_file){0}, &test_error));
    assert_ok(floe_upload_finish(upload, &test_error));
    floe_pack_writer_free(writer);
    floe_upload_free(upload);
}

static int set_up(void **state) {
    (void)state;
    r.folder = test_folder_new();
    assert_ok(floe_backend_open_local(r.folder, &r.disk, &test_error));
    r.f = faulty_new(r.disk);
    r.f->merge_gap = 1;
    for (size_t i = 0; i < SMALL; i++) make_file(i, i % 100 ? 3000 + i : 0, i % 10 != 5);
    make_file(RAW_BLOCKS, 200000, false);
    make_file(OWN_PAGE, 150000, true);
    make_file(LONG_PAGE, MOST_BYTES, true);
    make_file(RAW_PIECES, 300001, false);
    make_file(COMPRESSED_PIECES, 300001, true);
    write_pack(1, 0, RAW_PIECES, false);
    write_pack(2, RAW_PIECES, COMPRESSED_PIECES, true);
    write_pack(3, COMPRESSED_PIECES, FILES, true);
    reopen(false);
    assert_ok(floe_content_place(r.content, r.entries, FILES, NULL, &test_error));
    static const uint32_t both = FLOE_ENTRY_COMPRESSED | FLOE_ENTRY_DIVIDED;
    static const uint32_t flags[] = {0, FLOE_ENTRY_COMPRESSED, FLOE_ENTRY_COMPRESSED, FLOE_ENTRY_DIVIDED,
                                     both};
    for (size_t i = SMALL; i < FILES; i++) assert_int_equal(r.entries[i].flags, flags[i - SMALL]);
    for (const floe_entry *e = r.entries, *last = e; e < r.entries + SMALL; e++) {
        if (!floe_content_is_in_page(e) || floe_content_shares_page(last, e)) continue;
        r.pages++;
        r.page_bytes += floe_content_stored(last = e);
    }
    assert_in_range(r.pages, 16, 40);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_content_free(r.content);
    faulty_free(r.f);
    floe_backend_close(r.disk);
    test_folder_remove(r.folder);
    for (size_t i = 0; i <= FILES; i++) {
        free(r.bytes[i]);
        free(r.out[i]);
    }
    return 0;
}

/* ---- The ways to read ---- */

typedef struct {
    size_t count, files[2 * FILES], visited;
    floe_entry entries[2 * FILES];
    void *data[2 * FILES];
} selection;

static void select_file(selection *s, size_t file) {
    s->files[s->count] = file;
    s->entries[s->count] = r.entries[file];
    s->data[s->count++] = memset(r.out[file], 0, r.entries[file].size);
}

/* The files before `end` that have all of `flags`. With a seed, they are shuffled. */
static selection *select_files(size_t end, uint32_t flags, uint64_t seed) {
    static selection s;
    size_t order[FILES];
    s.count = 0;
    for (size_t i = 0; i < end; i++) {
        size_t other = seed ? test_below(&seed, i + 1) : i;
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < end; i++)
        if ((r.entries[order[i]].flags & flags) == flags) select_file(&s, order[i]);
    return &s;
}

static floe_status one_by_one(selection *s) {
    for (size_t i = 0; i < s->count; i++)
        FLOE_TRY(floe_content_read_one(r.content, &s->entries[i], s->data[i], &test_error));
    return FLOE_OK;
}

static floe_status as_a_batch(selection *s) {
    return floe_content_fill(r.content, s->entries, s->count, s->data, 0, &test_error);
}

static floe_status take_visit(void *context, size_t index, floe_view bytes, floe_error *err) {
    selection *s = context;
    (void)err;
    require(index == s->visited++ && bytes.len == s->entries[index].size);
    memcpy(s->data[index], bytes.data, bytes.len);
    return FLOE_OK;
}

static floe_status by_visits(selection *s) {
    s->visited = 0;
    return floe_content_read(r.content, s->entries, s->count, NULL, take_visit, s, &test_error);
}

/* As a scan does. */
static floe_status prefetched(selection *s, uint64_t budget, size_t window) {
    floe_prefetch p = {r.content, budget, UINT64_MAX, .mixed = window == SIZE_MAX,
                       .local = r.content->options.folder};
    floe_status status = FLOE_OK;
    for (size_t i = 0; !status && i < s->count; i++) {
        bool done = false;
        status = floe_prefetch_advance(&p, i, &test_error);
        while (!status && p.queued < s->count && floe_prefetch_wants_more(&p))
            status = floe_prefetch_add(&p, s->entries + p.queued, floe_min(s->count - p.queued, window),
                                       &test_error);
        if (!status) status = floe_prefetch_read(&p, i, &s->entries[i], s->data[i], &done, &test_error);
        if (!status && !done)
            status = floe_content_fill(r.content, &s->entries[i], 1, &s->data[i], 0, &test_error);
        require(p.held + p.aside_cap <= budget);
    }
    floe_prefetch_release(&p);
    return status;
}

static floe_status in_one_window(selection *s) { return prefetched(s, BUDGET, SIZE_MAX); }
static floe_status in_short_windows(selection *s) { return prefetched(s, BUDGET, 50); }
static floe_status in_little_memory(selection *s) { return prefetched(s, 128 << 10, SIZE_MAX); }

static floe_status by_handles(selection *s) {
    floe_status status = FLOE_OK;
    for (size_t i = 0; !status && i < s->count; i++) {
        floe_blob *blob;
        FLOE_TRY(floe_content_open(r.content, &s->entries[i], &blob, &test_error));
        for (size_t got = 1; !status && got;)
            status =
                floe_blob_read(blob, (uint8_t *)s->data[i] + floe_blob_tell(blob), 5000, &got, &test_error);
        floe_blob_close(blob);
    }
    return status;
}

static floe_status through_a_window(selection *s) {
    floe_pack_window window = {.backend = r.f->backend};
    floe_status status = FLOE_OK;
    for (size_t i = 0; !status && i < s->count; i++) {
        char name[FLOE_PACK_NAME_SIZE];
        floe_object pack;
        floe_view bytes;
        bool intact;
        status =
            floe_backend_stat(r.disk, floe_pack_name(s->entries[i].pack, false, name), &pack, &test_error);
        if (!status)
            status = floe_pack_window_read(&window, &s->entries[i], pack.size, &bytes, &intact, &test_error);
        if (!status && !intact)
            status = floe_fail(&test_error, FLOE_CORRUPT, "'%s' in %s", s->entries[i].path, name);
        if (!status) memcpy(s->data[i], bytes.data, bytes.len);
    }
    floe_pack_window_release(&window);
    return status;
}

static floe_status (*const ways[])(selection *) = {one_by_one,    as_a_batch,       by_visits,
                                                   in_one_window, in_short_windows, in_little_memory,
                                                   by_handles,    through_a_window};

static void assert_right(const selection *s) {
    for (size_t i = 0; i < s->count; i++)
        if (memcmp(s->data[i], r.bytes[s->files[i]], s->entries[i].size))
            test_fail("file %zu is wrong", s->files[i]);
}

static uint64_t requests(void) { return faulty_count(r.f, CALL_READ, "") + r.content->open_packs.requests; }
static uint64_t fetched(void) { return faulty_bytes(r.f, CALL_READ, "") + r.content->open_packs.bytes; }

/* ---- Tests ---- */

static void every_way_gives_every_kind_of_file_and_copies_too(void **state) {
    (void)state;
    for (size_t way = 0; way < FLOE_COUNT(ways); way++)
        for (uint64_t local = 0; local < 2; local++) {
            selection *s = select_files(FILES, 0, way + local);
            for (size_t i = SMALL - 50; i < FILES; i++) {
                select_file(s, i);
                s->data[s->count - 1] = calloc(r.entries[i].size + 1, 1);
            }
            reopen(local);
            assert_ok(ways[way](s));
            assert_right(s);
            while (s->count > FILES) free(s->data[--s->count]);
        }
}

static void a_file_is_one_request(void **state) {
    (void)state;
    static const size_t files[] = {1, 5, RAW_BLOCKS, OWN_PAGE, LONG_PAGE};
    for (size_t i = 0; i < FLOE_COUNT(files); i++) {
        const floe_entry *entry = &r.entries[files[i]];
        reopen(false);
        assert_ok(floe_content_read_one(r.content, entry, r.out[files[i]], &test_error));
        require(requests() == 1 && fetched() == floe_content_stored(entry));
    }
}

/* Where the cache of pages could hide a second fetch, it is turned off. */
static void a_shared_page_is_fetched_once(void **state) {
    (void)state;
    static const struct {
        floe_status (*read)(selection *);
        bool shuffled, caches;
    } cases[] = {{one_by_one, true, true},        {by_handles, true, true},
                 {as_a_batch, true, false},       {by_visits, true, false},
                 {in_one_window, true, false},    {in_short_windows, false, false},
                 {in_little_memory, false, false}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++)
        for (int local = 0; local < 2; local++) {
            reopen(local);
            if (!cases[i].caches) r.content->pages.kept.capacity = 0;
            assert_ok(cases[i].read(select_files(SMALL, FLOE_ENTRY_COMPRESSED, cases[i].shuffled)));
            if (requests() > r.pages || fetched() != r.page_bytes)
                test_fail("case %zu, %d: %" PRIu64 " requests, %" PRIu64 " bytes", i, local, requests(),
                          fetched());
        }
}

static void only_pages_with_files_to_spare_are_kept_and_not_past_a_purge(void **state) {
    (void)state;
    reopen(false);
    assert_ok(as_a_batch(select_files(FILES, 0, 0)));
    assert_int_equal(r.content->pages.kept.bytes, 0);
    assert_ok(floe_content_read_one(r.content, &r.entries[1], r.out[1], &test_error));
    require(r.content->pages.kept.bytes);

    floe_blob *blob;
    assert_ok(floe_content_open(r.content, &r.entries[2], &blob, &test_error));
    floe_content_forget(r.content, &(floe_map){0});
    faulty_reset(r.f, 0, FAIL_ONCE);
    assert_ok(floe_blob_read_range(blob, 0, 1, r.out[2], &test_error));
    floe_blob_close(blob);
    require(requests() == 1 && !r.content->pages.kept.bytes);
}

static void flip(const floe_entry *entry, uint64_t offset) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_buf pack = {0};
    assert_ok(floe_backend_get(r.disk, floe_pack_name(entry->pack, false, name), 0, SIZE_MAX / 2, &pack,
                               &test_error));
    pack.data[offset] ^= 4;
    assert_ok(floe_backend_put(r.disk, name, 0, floe_buf_view(&pack), &test_error));
    floe_buf_release(&pack);
}

static void damage_names_the_file_and_its_pack_unless_it_was_on_the_way(void **state) {
    (void)state;
    static const size_t files[] = {1, 5, RAW_BLOCKS, OWN_PAGE, LONG_PAGE, RAW_PIECES, COMPRESSED_PIECES};
    for (size_t i = 0; i < FLOE_COUNT(files); i++) {
        selection *s = select_files(0, 0, 0);
        select_file(s, files[i]);
        for (size_t way = 0; way < FLOE_COUNT(ways); way++) {
            if (ways[way] == through_a_window && s->entries->flags & FLOE_ENTRY_DIVIDED) continue;
            reopen(false);
            faulty_reset(r.f, 1, FAIL_FLIP);
            assert_ok(ways[way](s));
            assert_right(s);
        }
        flip(s->entries, s->entries->offset + 200);
        for (size_t way = 0; way < 2 * FLOE_COUNT(ways); way++) {
            reopen(way % 2);
            assert_fails(ways[way / 2](s), FLOE_CORRUPT, floe_quote(s->entries->path));
            require(strstr(test_error.message, "packs/000000000000000"));
        }
        flip(s->entries, s->entries->offset + 200);
    }
}

static void a_place_that_leads_elsewhere_is_damage(void **state) {
    (void)state;
    static const uint32_t places[][2] = {{0, 4},      {UINT32_MAX, 4}, {100, 4},
                                         {1, 200000}, {1, UINT32_MAX}, {1, 5}};
    for (size_t i = 0; i < FLOE_COUNT(places); i++)
        for (size_t way = 0; way < 2 * FLOE_COUNT(ways); way++) {
            selection *s = select_files(0, 0, 0);
            select_file(s, 1);
            if (places[i][0] != 1) s->entries->place[0] = places[i][0];
            s->entries->place[1] = places[i][1];
            reopen(way % 2);
            assert_fails(ways[way / 2](s), FLOE_CORRUPT, "'f1'");
        }
}

static floe_status note_damage(void *context, size_t index, const floe_error *damage, floe_error *err) {
    (void)err;
    require(damage->status == FLOE_CORRUPT);
    *(unsigned *)context |= 1U << index;
    return FLOE_OK;
}

static void a_reference_that_leads_nowhere_is_damage(void **state) {
    (void)state;
    floe_entry entries[] = {r.entries[1], r.entries[2], r.entries[3], r.entries[RAW_PIECES], r.entries[4]};
    entries[0].pack = 9;
    entries[1].item = FILES;
    entries[2].item = 4;
    entries[3].offset = entries[4].offset = 0;
    static const char *const messages[] = {
        "'f1' refers to item 1 of packs/0000000000000009.parquet: a pack is missing",
        "'f2' refers to item 605 of packs/0000000000000001.parquet: that pack has only 603",
        "'f3' refers to item 4 of packs/0000000000000001.parquet: that item has other bytes"};
    for (size_t i = 0; i < FLOE_COUNT(messages); i++)
        assert_fails(floe_content_place(r.content, &entries[i], 1, NULL, &test_error), FLOE_CORRUPT,
                     messages[i]);

    unsigned damaged = 0;
    uint64_t loads = 0;
    floe_suffix_options options = {.loads = &loads, .context = &damaged, .damaged = note_damage};
    reopen(false);
    assert_ok(floe_content_place(r.content, entries, FLOE_COUNT(entries), &options, &test_error));
    require(damaged == 7 && loads == 3 && requests() == 3);
    require(entries[3].offset == r.entries[RAW_PIECES].offset && entries[4].offset == r.entries[4].offset);
}

static void a_window_reads_ahead_and_needs_no_suffix(void **state) {
    (void)state;
    reopen(false);
    assert_ok(through_a_window(select_files(RAW_PIECES, 0, 0)));
    assert_in_range(requests(), 1, 4);

    floe_pack_window window = {.backend = r.f->backend};
    for (size_t i = RAW_BLOCKS; i < FILES; i++) {
        floe_cached *suffix;
        assert_ok(floe_suffix_cache_get(&r.content->suffix_cache, (floe_pack_wanted){.id = r.entries[i].pack},
                                        &suffix, &test_error));
        uint64_t ends[] = {floe_pack_suffix_facts(suffix->value)->start, r.entries[i].offset + 500};
        floe_suffix_cache_drop(&r.content->suffix_cache, suffix);
        for (size_t cut = 0; cut < 2; cut++) {
            floe_buf copy = {0};
            bool intact;
            assert_ok(floe_pack_window_stream(&window, &r.entries[i], ends[cut], floe_buf_sink(&copy),
                                              &intact, &test_error));
            require(intact == !cut);
            if (intact) assert_view_equal(floe_buf_view(&copy), floe_view_at(r.bytes[i], r.entries[i].size));
            floe_buf_release(&copy);
        }
    }
    floe_pack_window_release(&window);
}

typedef struct {
    floe_view rest;
    uint64_t most_memory;
} comparison;

static floe_status compare(void *self, floe_view bytes, floe_error *err) {
    comparison *c = self;
    (void)err;
    require(floe_view_starts(c->rest, bytes));
    c->rest = floe_view_from(c->rest, bytes.len);
    c->most_memory = floe_max(c->most_memory, test_heap_bytes());
    return FLOE_OK;
}

static void a_very_long_page_streams_without_being_held(void **state) {
    (void)state;
    enum { SIZE = 12 << 20, SKIPPED = 1000000 };
    make_file(FILES, SIZE, true);
    write_pack(4, FILES, FILES + 1, false);
    floe_entry *entry = &r.entries[FILES];
    assert_ok(floe_content_place(r.content, entry, 1, NULL, &test_error));
    for (int intact = 1; intact >= 0; intact--, entry->checksum++) {
        floe_blob *blob;
        comparison c = {{r.bytes[FILES] + SKIPPED, SIZE - 2 * SKIPPED}, 0};
        faulty_reset(r.f, 1, FAIL_FLIP);
        assert_ok(floe_content_open(r.content, entry, &blob, &test_error));
        uint64_t before = test_heap_bytes();
        floe_status s = floe_blob_copy(blob, SKIPPED, c.rest.len, (floe_sink){compare, &c}, &test_error);
        floe_blob_close(blob);
        assert_int_equal(r.f->calls, 2);
        require(intact ? !s && !c.rest.len && c.most_memory < before + SIZE / 2
                       : s == FLOE_CORRUPT && !c.most_memory);
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    static const size_t files[] = {1, 90, 2, 5, RAW_BLOCKS, RAW_PIECES, COMPRESSED_PIECES};
    for (size_t way = 0; way < 2 * FLOE_COUNT(ways); way++)
        for (uint64_t nth = 1, armed = false; !armed; nth++) {
            selection *s = select_files(0, 0, 0);
            for (size_t i = 0; i < FLOE_COUNT(files); i++) select_file(s, files[i]);
            reopen(way % 2);
            test_fail_allocation(nth);
            floe_status status = ways[way / 2](s);
            armed = test_fail_allocation(0);
            require(!status || (status == FLOE_NO_MEMORY && !armed));
            if (!status) assert_right(s);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_gives_every_kind_of_file_and_copies_too),
        cmocka_unit_test(a_file_is_one_request),
        cmocka_unit_test(a_shared_page_is_fetched_once),
        cmocka_unit_test(only_pages_with_files_to_spare_are_kept_and_not_past_a_purge),
        cmocka_unit_test(damage_names_the_file_and_its_pack_unless_it_was_on_the_way),
        cmocka_unit_test(a_place_that_leads_elsewhere_is_damage),
        cmocka_unit_test(a_reference_that_leads_nowhere_is_damage),
        cmocka_unit_test(a_window_reads_ahead_and_needs_no_suffix),
        cmocka_unit_test(a_very_long_page_streams_without_being_held),
        cmocka_unit_test(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
