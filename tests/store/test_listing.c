/* Writing listings and reading them back: alone, through the cache, and damaged. */
#include "pack/listing_cache.h"
#include "pack/listing_layout.h"
#include "pack/listing_writer.h"
#include "pack/pack.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"

#include <floeberg/hot_tier.h>
#include <stdio.h>

#define SOME_PACK UINT64_C(0x9e3779b97f4a7c15)

typedef struct {
    floe_backend *memory;
    faulty *spy;
    floe_env env;
    uint64_t random;
    floe_listing_writer *writer; /* has the rows of the latest listing */
    floe_new_file file;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    require(f);
    assert_ok(floe_backend_open_memory(&f->memory, &test_error));
    f->spy = faulty_new(f->memory);
    f->spy->merge_gap = 16 << 10;
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    floe_listing_writer_free(f->writer);
    faulty_free(f->spy);
    floe_backend_close(f->memory);
    free(f);
    return 0;
}

typedef struct {
    uint32_t rows, group_rows;
    bool scattered; /* any references and some lineage, where an import has consecutive items and none */
} shape;

static void fill(fixture *f, shape s) {
    floe_listing_writer_free(f->writer);
    assert_ok(
        floe_listing_writer_new(&(floe_listing_limits){.group_rows = s.group_rows}, &f->writer, &test_error));
    for (uint32_t i = 0; i < s.rows; i++) {
        char path[32], attributes[32] = "";
        snprintf(path, sizeof path, "d/%" PRIu32, i);
        if (i % 3 == 0) snprintf(attributes, sizeof attributes, "{\"n\":%" PRIu32 "}", i);
        floe_row row = {floe_view_of(path),
                        test_below(&f->random, 9999),
                        -(int64_t)i,
                        test_random(&f->random),
                        0100644,
                        floe_view_of(attributes),
                        SOME_PACK * (1 + i / 5000),
                        i % 5000,
                        -1,
                        .updated_sequence_number = -1};
        if (s.scattered) {
            row.pack = test_random(&f->random);
            row.item = (uint32_t)(test_random(&f->random) >> (33 + i / 40 % 31));
            if (i % 4 == 1) row.row_id = i;
            if (i % 5 == 1) row.updated_sequence_number = 7;
        }
        assert_ok(floe_listing_writer_add(f->writer, &row, &test_error));
    }
}

static floe_status try_store(fixture *f, floe_backend *backend, uint64_t id) {
    char name[FLOE_LISTING_NAME_SIZE];
    floe_upload *upload = NULL;
    floe_status s = floe_backend_create(backend, floe_listing_name(id, name), 0, &upload, &test_error);
    if (!s)
        s = floe_listing_writer_finish(f->writer, &(floe_listing_origin){"a b", 12, -3, 4}, upload, &f->file,
                                       &test_error);
    if (!s) s = floe_upload_finish(upload, &test_error);
    floe_upload_free(upload);
    return s;
}

static void make(fixture *f, uint64_t id, shape s) {
    fill(f, s);
    assert_ok(try_store(f, f->memory, id));
}

static void check_row(const fixture *f, const floe_listing_group *group, uint32_t index,
                      floe_columns columns) {
    floe_row got, wanted;
    floe_listing_group_row(group, index, &got);
    floe_listing_writer_row(f->writer, index, &wanted);
    if (columns & FLOE_WITH_PATH) assert_view_equal(got.path, wanted.path);
    if (columns & FLOE_WITH_ATTRIBUTES) assert_view_equal(got.attributes, wanted.attributes);
    if (columns & FLOE_WITH_REFERENCE)
        require(got.pack == wanted.pack && got.item == wanted.item &&
                group->items[index - group->first] == got.item);
    if (columns & FLOE_WITH_SIZE)
        require(got.size == wanted.size && got.modified_us == wanted.modified_us && got.mode == wanted.mode &&
                got.checksum == wanted.checksum);
    if (columns & FLOE_WITH_ROW_ID)
        require(got.row_id == wanted.row_id && got.updated_sequence_number == wanted.updated_sequence_number);
}

/* Reads listings that all have the rows of the fixture's writer. */
typedef struct {
    const fixture *f;
    const floe_wanted_rows *wanted;
    floe_columns columns;
    size_t index;
    uint32_t next;
    uint64_t rows, damaged_rows, spilled;
} reading;

static floe_status check_found(void *context, const floe_found_rows *found, floe_error *err) {
    reading *r = context;
    (void)err;
    if (!(r->rows + r->damaged_rows) || found->index != r->index) {
        require(found->index == r->index + (r->rows + r->damaged_rows > 0));
        r->index = found->index;
        r->next = r->wanted[r->index].first;
    }
    require(found->first == r->next && found->first < found->end && found->end <= r->wanted[r->index].end);
    r->next = found->end;
    *(found->damage ? &r->damaged_rows : &r->rows) += found->end - found->first;
    if (found->damage) return FLOE_OK;
    r->spilled += found->group->spilled != NULL;
    for (uint32_t i = found->first; i < found->end; i++) check_row(r->f, found->group, i, r->columns);
    return FLOE_OK;
}

static floe_status try_visit(const fixture *f, floe_listings *listings, const floe_wanted_rows *wanted,
                             size_t count, floe_listings_visitor visitor, reading *out) {
    *out = (reading){f, wanted, .columns = visitor.columns};
    visitor.visit = check_found;
    visitor.context = out;
    return floe_listings_visit(listings, wanted, count, visitor, &test_error);
}

/* With an empty cache. */
static floe_status try_read(fixture *f, floe_backend *backend, floe_wanted_rows wanted,
                            floe_columns columns) {
    floe_listings listings;
    reading r;
    floe_listings_init(&listings, backend, &f->env, 0, 0);
    floe_status s = try_visit(f, &listings, &wanted, 1, (floe_listings_visitor){.columns = columns}, &r);
    floe_listings_release(&listings);
    require(s || r.rows == floe_min(wanted.end, floe_listing_writer_count(f->writer)) - wanted.first);
    return s;
}

static const floe_wanted_rows all_of_1 = {1, 0, .end = FLOE_TO_LAST_ROW};

static size_t requests_of(fixture *f, floe_backend *backend, floe_wanted_rows wanted, floe_columns columns) {
    faulty_reset(f->spy, 0, FAIL_ONCE);
    assert_ok(try_read(f, backend, wanted, columns));
    return f->spy->calls;
}

static void rows_come_back(void **state) {
    static const shape shapes[] = {{1, 0, false},   {2, 1, true},      {129, 0, true},
                                   {130, 0, false}, {1500, 700, true}, {300, 2, false}};
    fixture *f = *state;
    for (const shape *s = shapes; s < shapes + FLOE_COUNT(shapes); s++) {
        floe_listing_footer *footer;
        make(f, 1, *s);
        assert_ok(try_read(f, f->memory, all_of_1, FLOE_WITH_ALL | FLOE_WITH_MAGIC));
        assert_ok(try_read(f, f->memory, all_of_1, FLOE_WITH_ATTRIBUTES));
        assert_ok(floe_listing_footer_load(f->memory, 1, s->rows, f->file.file_size, &footer, &test_error));
        require(footer->group_count == (s->group_rows ? (s->rows - 1) / s->group_rows + 1 : 1));
        assert_string_equal(footer->origin.branch, "a b");
        require(footer->origin.after == 12 && footer->origin.written_us == -3 && footer->origin.part == 4);
        assert_view_equal(footer->file.metrics, f->file.metrics);
        floe_listing_footer_free(footer);
    }
}

static void bounds_cover_all_row_groups(void **state) {
    fixture *f = *state;
    floe_metric_kind kind;
    floe_column_metrics m[FLOE_COLUMN_ROW_ID];
    make(f, 1, (shape){5002, 1000, false});
    floe_cursor c = floe_cursor_at(f->file.metrics, "", 0);
    for (size_t i = 0; i < FLOE_COUNT(m); i++) assert_ok(floe_metrics_next(&c, &kind, &m[i], &test_error));
    assert_view_equal(m[FLOE_COLUMN_PATH].lower, floe_view_of("d/0"));
    assert_view_equal(m[FLOE_COLUMN_PATH].upper, floe_view_of("d/999"));
    require((int64_t)floe_load_le(m[FLOE_COLUMN_MODIFIED].lower.data, 8) == -5001);
    require(floe_load_le(m[FLOE_COLUMN_MODIFIED].upper.data, 8) == 0);
    require(floe_load_le(m[FLOE_COLUMN_PACK].lower.data, 8) == SOME_PACK); /* which is negative */
    require(floe_load_le(m[FLOE_COLUMN_ITEM].upper.data, 4) == 4999);
    require(m[FLOE_COLUMN_ATTRIBUTES].nulls == 3334 && !m[FLOE_COLUMN_ATTRIBUTES].upper.len);
}

static void rows_can_change_until_the_end(void **state) {
    fixture *f = *state;
    floe_row row;
    fill(f, (shape){4, 0, false});
    floe_listing_writer_set_content(f->writer, 1, 5, 6, 7, 8);
    assert_ok(floe_listing_writer_amend(f->writer, 1, floe_view_of("{\"a\":1}"), &test_error));
    assert_ok(floe_listing_writer_amend(f->writer, 3, floe_view_of(""), &test_error));
    floe_listing_writer_row(f->writer, 1, &row);
    require(row.pack == 5 && row.item == 6 && row.size == 7 && row.checksum == 8);
    assert_view_equal(row.attributes, floe_view_of("{\"a\":1}"));
    floe_listing_writer_row(f->writer, 3, &row);
    require(!row.attributes.len);
    assert_ok(try_store(f, f->memory, 1));
    assert_ok(try_read(f, f->memory, all_of_1, FLOE_WITH_ALL));
}

static void long_attributes_end_listings_and_row_groups(void **state) {
    fixture *f = *state;
    floe_listing_footer *footer;
    uint8_t *text = calloc(1, FLOE_ATTRIBUTES_MAX + 1);
    floe_row row = {floe_view_of("a"), .attributes = {text, FLOE_ATTRIBUTES_MAX + 1}};
    fill(f, (shape){0});
    assert_fails(try_store(f, f->memory, 1), FLOE_INVALID, "at least one row");
    assert_fails(floe_listing_writer_add(f->writer, &row, &test_error), FLOE_INVALID, "at most 1 MiB");
    row.attributes.len--;
    while (floe_listing_writer_has_room(f->writer, &row))
        assert_ok(floe_listing_writer_add(f->writer, &row, &test_error));
    assert_ok(try_store(f, f->memory, 1));
    assert_ok(floe_listing_footer_load(f->memory, 1, 0, 0, &footer, &test_error));
    require(footer->file.rows == 15 && footer->group_count == 15);
    require(!floe_listing_is_small(NULL, footer->file.rows, floe_listing_text_bytes(footer)));
    assert_ok(try_read(f, f->memory, all_of_1, FLOE_WITH_ALL));
    floe_listing_footer_free(footer);
    free(text);
}

static void reads_take_few_requests(void **state) {
    fixture *f = *state;
    floe_backend *hot, *tier;
    floe_wanted_rows one = {1, 100000, .end = 100001};
    make(f, 1, (shape){2000, 0, false});
    require(requests_of(f, f->spy->backend, all_of_1, FLOE_WITH_ALL) == 1);

    make(f, 1, (shape){1 << 18, 0, false});
    require(f->file.file_size < 26u << 18);
    require(requests_of(f, f->spy->backend, all_of_1, FLOE_WITH_REFERENCE) == 1);
    require(faulty_bytes(f->spy, CALL_READ, "") == 64 << 10);

    assert_ok(floe_backend_open_memory(&hot, &test_error));
    floe_hot_tier_options options = {.size = sizeof options, .storage = hot};
    assert_ok(floe_backend_open_hot_tier(f->spy->backend, "key", 0, &options, &tier, &test_error));
    require(requests_of(f, tier, one, FLOE_WITH_ATTRIBUTES) == 2);
    require(faulty_bytes(f->spy, CALL_READ, "") < 80 << 10);
    require(requests_of(f, tier, one, FLOE_WITH_ATTRIBUTES) == 0);
    fill(f, (shape){9000, 0, true});
    assert_ok(try_store(f, tier, 1));
    require(requests_of(f, tier, all_of_1, FLOE_WITH_ALL) == 0);
    floe_backend_close(tier);
    floe_backend_close(hot);
}

static void wanted_rows_come_in_their_order(void **state) {
    enum { LISTINGS = 5, ROWS = 400, WANTED = 60 };
    fixture *f = *state;
    fill(f, (shape){ROWS, 3, true});
    for (uint64_t id = 1; id <= LISTINGS; id++) assert_ok(try_store(f, f->memory, id));
    for (unsigned round = 0; round < 12; round++) {
        floe_wanted_rows wanted[WANTED];
        floe_listings listings;
        uint64_t rows = 0;
        for (size_t i = 0; i < WANTED; i++) {
            bool follows = i && test_below(&f->random, 4);
            uint32_t first = (uint32_t)(follows ? wanted[i - 1].end - 1 + test_below(&f->random, 9)
                                                : test_random(&f->random)) %
                             ROWS;
            uint32_t end = first + 1 + (uint32_t)test_below(&f->random, i % 8 ? 1 : ROWS - first);
            wanted[i] = (floe_wanted_rows){
                follows ? wanted[i - 1].listing : 1 + test_below(&f->random, LISTINGS), first, .end = end};
            rows += end - first;
        }
        floe_listings_init(&listings, f->memory, &f->env, round % 2 ? 20000 : 0, round / 2 % 2 * 3);
        for (floe_columns columns = FLOE_WITH_PATH; columns;
             columns = columns == FLOE_WITH_ALL ? 0 : FLOE_WITH_ALL) {
            reading r;
            assert_ok(try_visit(f, &listings, wanted, WANTED,
                                (floe_listings_visitor){columns, .access = round / 4}, &r));
            require(r.rows == rows);
        }
        floe_listings_release(&listings);
    }
}

static void the_cache_spares_loads(void **state) {
    static const struct {
        size_t bytes;
        floe_rows_access access;
        uint64_t loads_again;
        bool spills;
    } cases[] = {{1 << 20, FLOE_ROWS_IN_ORDER, 0, false},
                 {1 << 20, FLOE_ROWS_ONCE, 10, false},
                 {20000, FLOE_ROWS_AT_RANDOM, 0, true}};
    fixture *f = *state;
    make(f, 1, (shape){1000, 100, false});
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_listings listings;
        reading r;
        uint64_t loads = 0;
        floe_listings_visitor visitor = {FLOE_WITH_ALL, cases[i].access, .loads = &loads};
        floe_listings_init(&listings, f->spy->backend, &f->env, cases[i].bytes, 2);
        assert_ok(try_visit(f, &listings, &all_of_1, 1, visitor, &r));
        require(loads == 10 && (r.spilled > 0) == cases[i].spills);
        faulty_reset(f->spy, 0, FAIL_ONCE);
        visitor.columns = FLOE_WITH_PATH;
        assert_ok(try_visit(f, &listings, &all_of_1, 1, visitor, &r));
        require(loads == 10 + cases[i].loads_again && !f->spy->calls);
        floe_listings_forget(&listings);
        assert_ok(try_visit(f, &listings, &all_of_1, 1, visitor, &r));
        require(f->spy->calls == 1);
        floe_listings_release(&listings);
    }
}

/* ---- Damage ---- */

static void flip(fixture *f, uint64_t id, uint64_t offset, unsigned bit) {
    char name[FLOE_LISTING_NAME_SIZE];
    floe_read all = {floe_listing_name(id, name), FLOE_READ_WHOLE, .length = 1 << 24};
    assert_ok(floe_backend_read(f->memory, &all, &test_error));
    ((uint8_t *)all.data)[offset] ^= (uint8_t)(1 << bit);
    assert_ok(floe_backend_put(f->memory, name, 0, (floe_view){all.data, all.length}, &test_error));
    free(all.data);
}

static void every_byte_is_checked(void **state) {
    fixture *f = *state;
    make(f, 1, (shape){4, 2, true});
    for (uint64_t at = 0; at < f->file.file_size; at++) {
        flip(f, 1, at, at % 8);
        assert_fails(try_read(f, f->memory, all_of_1, FLOE_WITH_ALL | FLOE_WITH_MAGIC), FLOE_CORRUPT,
                     "at byte");
        flip(f, 1, at, at % 8);
    }
}

static void damage_costs_only_its_chunk(void **state) {
    fixture *f = *state;
    floe_listing_footer *footer;
    floe_listings listings;
    reading r;
    make(f, 1, (shape){30, 10, false});
    assert_ok(try_store(f, f->memory, 3));
    assert_ok(floe_listing_footer_load(f->memory, 1, 0, 0, &footer, &test_error));
    flip(f, 1, footer->groups[1].chunks[FLOE_COLUMN_ATTRIBUTES].offset + 20, 0);
    floe_listing_footer_free(footer);
    assert_ok(try_read(f, f->memory, all_of_1, FLOE_WITH_ALL & ~FLOE_WITH_ATTRIBUTES));
    assert_fails(try_read(f, f->memory, all_of_1, FLOE_WITH_ALL), FLOE_CORRUPT,
                 "does not match column attributes");

    const floe_wanted_rows wanted[] = {
        {1, 0, .end = 30}, {2, 0, .end = 7}, {3, 0, .end = 30}, {3, 30, .end = 31}, {3, 1, .end = 2}};
    floe_listings_init(&listings, f->memory, &f->env, 1 << 20, 2);
    assert_ok(try_visit(f, &listings, wanted, FLOE_COUNT(wanted),
                        (floe_listings_visitor){FLOE_WITH_ALL, .past_damage = true}, &r));
    require(r.rows == 51 && r.damaged_rows == 18);
    floe_listings_release(&listings);
}

static void what_is_not_there_is_damage(void **state) {
    fixture *f = *state;
    make(f, 1, (shape){3, 0, false});
    assert_fails(try_read(f, f->memory, (floe_wanted_rows){2, 0, .end = 1}, FLOE_WITH_ALL), FLOE_CORRUPT,
                 "a listing is missing");
    assert_fails(try_read(f, f->memory, (floe_wanted_rows){1, 3, .end = 4}, FLOE_WITH_ALL), FLOE_CORRUPT,
                 "has no row 3");
    assert_fails(try_read(f, f->memory, (floe_wanted_rows){1, 0, 1, .rows = 4}, FLOE_WITH_ALL), FLOE_CORRUPT,
                 "is not the listing that its manifest describes");
}

static void a_flip_on_the_way_is_read_again(void **state) {
    fixture *f = *state;
    make(f, 1, (shape){9000, 0, false});
    for (size_t nth = 1; nth <= 2; nth++) {
        faulty_reset(f->spy, nth, FAIL_FLIP);
        assert_ok(try_read(f, f->spy->backend, all_of_1, FLOE_WITH_ALL));
        require(f->spy->fired);
    }
    require(f->spy->log[f->spy->calls - 1].flags & FLOE_READ_COLD);
}

static void any_allocation_may_fail(void **state) {
    fixture *f = *state;
    const floe_wanted_rows wanted[] = {{1, 0, .end = 6}, {2, 0, .end = 6}, {1, 2, .end = 3}};
    fill(f, (shape){6, 3, true});
    for (uint64_t nth = 1, armed = false; !armed; nth++) {
        floe_listings listings;
        reading r;
        floe_listings_init(&listings, f->memory, &f->env, 1 << 20, 0);
        test_fail_allocation(nth);
        floe_status s = try_store(f, f->memory, 1);
        if (!s) s = try_store(f, f->memory, 2);
        if (!s) s = try_visit(f, &listings, wanted, 3, (floe_listings_visitor){.columns = FLOE_WITH_ALL}, &r);
        armed = test_fail_allocation(0);
        require(s ? s == FLOE_NO_MEMORY && !armed : r.rows == 13);
        floe_listings_release(&listings);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(rows_come_back),
                                       TEST(bounds_cover_all_row_groups),
                                       TEST(rows_can_change_until_the_end),
                                       TEST(long_attributes_end_listings_and_row_groups),
                                       TEST(reads_take_few_requests),
                                       TEST(wanted_rows_come_in_their_order),
                                       TEST(the_cache_spares_loads),
                                       TEST(every_byte_is_checked),
                                       TEST(damage_costs_only_its_chunk),
                                       TEST(what_is_not_there_is_damage),
                                       TEST(a_flip_on_the_way_is_read_again),
                                       TEST(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
