/* Packs that are cut, damaged, forged or foreign. */
#include "pack/group_writer.h"
#include "pack/seal.h"
#include "pack/verify.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/items.h"

#include <stdio.h>
#include <zstd.h>

enum { ID = 0x1234567, STRIPE = 32 << 10 };

typedef struct {
    made_items made;
    floe_buf bytes;
    floe_pack_suffix *suffix;
    uint64_t start;
} sample;

static floe_source *source_of(floe_view bytes) {
    floe_source *source;
    assert_ok(floe_source_open_memory(bytes, "sample", &source, &test_error));
    return source;
}

static floe_status read_suffix(floe_view bytes, floe_pack_suffix **out) {
    floe_source *source = source_of(bytes);
    floe_status s = floe_pack_suffix_read(source, 0, out, &test_error);
    floe_source_close(source);
    return s;
}

static floe_status try_suffix(floe_view bytes) {
    floe_pack_suffix *suffix;
    floe_status s = read_suffix(bytes, &suffix);
    require(!s == !!suffix);
    floe_pack_suffix_free(suffix);
    return s;
}

typedef enum { SMALL, WITH_BLOCKS, RAW_PIECES, COMPRESSED_PIECES, SAMPLE_KINDS } sample_kind;

static sample sample_of(sample_kind kind) {
    sample p = {0};
    uint64_t random = 1;
    /* More than 32 raw rows, so that their key columns are compressed. */
    for (size_t i = 0; kind == SMALL && i < 36; i++)
        made_items_add(&p.made, &random, i % 12 ? NOISE : TEXT, i % 12 ? i % 4 : 200);
    for (size_t i = 0; kind == WITH_BLOCKS && i < 3; i++)
        made_items_add(&p.made, &random, NOISE, i ? 17000 : 5);
    if (kind >= RAW_PIECES)
        made_items_add(&p.made, &random, kind == RAW_PIECES ? NOISE : TEXT, 2 * STRIPE + 9);
    p.bytes = made_items_pack(
        &p.made, ID,
        &(floe_pack_options){
            .page_bytes = 100, .stripe_bytes = STRIPE, .divide_above = STRIPE, .short_groups = 1});
    assert_ok(read_suffix(floe_buf_view(&p.bytes), &p.suffix));
    p.start = floe_pack_suffix_facts(p.suffix)->start;
    return p;
}

static void sample_release(sample *p) {
    made_items_release(&p->made);
    floe_buf_release(&p->bytes);
    floe_pack_suffix_free(p->suffix);
}

static void flip(sample *p, uint64_t bit) { p->bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8); }

typedef struct {
    uint64_t items; /* a bit for each */
    size_t others;
    uint64_t checked;
    floe_error last;
    floe_status answer;
} findings;

static floe_status note_damage(void *context, uint64_t item, const floe_error *damage, floe_error *err) {
    findings *found = context;
    (void)err;
    require(damage->status == FLOE_CORRUPT && strstr(damage->message, "of 'sample'"));
    if (item == FLOE_PACK_NO_ITEM) {
        found->others++;
    } else {
        require(item < 64 && !(found->items >> item & 1));
        found->items |= (uint64_t)1 << item;
    }
    found->last = *damage;
    return FLOE_OK;
}

static floe_status note_progress(void *context, uint64_t bytes, floe_error *err) {
    findings *found = context;
    found->checked += bytes;
    return found->answer ? floe_fail(err, found->answer, "stopped") : FLOE_OK;
}

/* Without `found`, the first damage is the result. */
static floe_status verify(const sample *p, const floe_pack_suffix *suffix, findings *found) {
    floe_source *source = source_of(floe_buf_view(&p->bytes));
    floe_status s = floe_pack_verify(source, suffix, found ? note_damage : NULL, found ? note_progress : NULL,
                                     found, &test_error);
    floe_source_close(source);
    return s;
}

static void every_cut_and_every_flip_in_the_suffix_is_corrupt(void **state) {
    (void)state;
    sample p = sample_of(SMALL);
    for (size_t n = 0; n < p.bytes.len; n++)
        assert_fails(try_suffix((floe_view){p.bytes.data, n}), FLOE_CORRUPT, "of 'sample'");
    for (uint64_t bit = 8 * p.start; bit < 8 * p.bytes.len; bit++) {
        flip(&p, bit);
        assert_fails(try_suffix(floe_buf_view(&p.bytes)), FLOE_CORRUPT, "of 'sample'");
        flip(&p, bit);
    }
    assert_fails(verify(&p, p.suffix, &(findings){.answer = FLOE_INTERRUPTED}), FLOE_INTERRUPTED, "stopped");
    p.bytes.len = (size_t)p.start - 1;
    assert_fails(verify(&p, p.suffix, &(findings){0}), FLOE_CORRUPT, "cut short");
    sample_release(&p);
}

/* How many bytes from `offset` on are those of a raw item. */
static uint64_t raw_bytes_at(const floe_pack_item *item, uint64_t offset) {
    for (uint64_t at = 0; at < item->size && !(item->flags & FLOE_ENTRY_COMPRESSED);) {
        floe_pack_extent extent = floe_pack_item_extent(item, at);
        if (offset - extent.offset < extent.length) return extent.offset + extent.length - offset;
        at += extent.length;
    }
    return 0;
}

/* Flips a bit, and returns how many bytes of the same kind follow. */
static uint64_t check_flip(sample *p, uint64_t bit) {
    findings found = {0};
    floe_buf content = {0};
    uint64_t lost = 0, alike = 0;
    flip(p, bit);
    for (size_t i = 0; i < p->made.count; i++) {
        floe_pack_item item = p->made.items[i];
        uint64_t raw = raw_bytes_at(&item, bit / 8);
        floe_status s = read_item(floe_buf_view(&p->bytes), p->suffix, item, &content, &test_error);
        require(s || !raw);
        lost |= (uint64_t)(item.flags & FLOE_ENTRY_COMPRESSED ? s != FLOE_OK : raw != 0) << i;
        alike += raw;
    }
    assert_ok(verify(p, p->suffix, &found));
    if (found.items != lost || found.others != !lost || found.checked != p->start)
        test_fail("a flip in byte %" PRIu64 " gave: %s", bit / 8, found.last.message);
    assert_fails(verify(p, p->suffix, NULL), FLOE_CORRUPT, lost ? "item " : "damaged");
    flip(p, bit);
    floe_buf_release(&content);
    return alike;
}

static void every_flip_before_the_suffix_is_laid_to_the_items_that_it_spoils(void **state) {
    (void)state;
    for (sample_kind kind = 0; kind < SAMPLE_KINDS; kind++) {
        sample p = sample_of(kind);
        for (uint64_t bit = 0; bit < 8 * p.start; bit += kind == SMALL               ? 1
                                                         : kind == COMPRESSED_PIECES ? 83
                                                                                     : 7) {
            uint64_t alike = check_flip(&p, bit);
            if (alike > 16) bit += 8 * (alike - 8);
        }
        sample_release(&p);
    }
}

static void damage_to_a_divided_file_is_placed_to_the_block(void **state) {
    (void)state;
    sample p = sample_of(RAW_PIECES);
    floe_pack_extent second = floe_pack_item_extent(&p.made.items[0], STRIPE);
    char place[64];
    flip(&p, 8 * (second.offset + FLOE_BLOCK_BYTES + 5));
    snprintf(place, sizeof place, "block that starts at byte %" PRIu64 " ", second.offset + FLOE_BLOCK_BYTES);
    assert_fails(verify(&p, p.suffix, NULL), FLOE_CORRUPT, place);
    sample_release(&p);
}

static void the_blocks_of_another_pack_do_not_pass(void **state) {
    (void)state;
    sample p = sample_of(WITH_BLOCKS);
    floe_buf content = {0};
    p.made.items[1].pack++;
    assert_fails(read_item(floe_buf_view(&p.bytes), NULL, p.made.items[1], &content, &test_error),
                 FLOE_CORRUPT, "block");
    floe_buf_release(&content);
    sample_release(&p);
}

/* A page of `length` zeros, with a sound checksum, whose header claims another length. */
static floe_buf lying_page(size_t length, uint32_t claimed) {
    floe_buf zeros = {0}, storage = {0}, out = {0};
    floe_view page;
    floe_pack_header header;
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    require(zstd && floe_buf_extend(&zeros, length));
    memset(zeros.data, 0, length);
    assert_ok(
        floe_pack_page_compress(zstd, 1, floe_buf_view(&zeros), 1, SIZE_MAX, &storage, &page, &test_error));
    floe_cursor c = {.in = page};
    require(floe_pack_header_read(&c, &header) && floe_buf_reserve(&out, FLOE_PACK_HEADER_MAX));
    header.plain = claimed;
    out.len = floe_pack_header_write(header, out.data);
    floe_buf_view_append(&out, floe_view_from(page, c.pos));
    ZSTD_freeCCtx(zstd);
    floe_buf_release(&zeros);
    floe_buf_release(&storage);
    return out;
}

static void a_page_must_unpack_to_what_it_claims(void **state) {
    (void)state;
    enum { ALONE = FLOE_PACK_MAX_SHARED_PAGE };
    static const struct {
        size_t size, length;
        uint32_t claimed;
        const char *message;
    } cases[] = {{10, 16 << 20, 14, "more than the 14 bytes that it claims at byte 0 of 'pack'"},
                 {10, 14, 15, "less than the 15 bytes"},
                 {10, 14, INT32_MAX, "2147483647 bytes, where 262144 is the most"},
                 {ALONE, 16 << 20, ALONE + 4, "more than the 262148 bytes"},
                 {ALONE, ALONE + 3, ALONE + 4, "less than the 262148 bytes"},
                 {ALONE, ALONE + 5, ALONE + 5, "a wrong length"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_buf page = lying_page(cases[i].length, cases[i].claimed), content = {0};
        floe_pack_item item = {
            .flags = FLOE_ENTRY_COMPRESSED, .size = cases[i].size, .place = {(uint32_t)page.len, 4}};
        assert_fails(read_item(floe_buf_view(&page), NULL, item, &content, &test_error), FLOE_CORRUPT,
                     cases[i].message);
        floe_buf_release(&page);
    }
}

static void impossible_places_are_known(void **state) {
    (void)state;
    enum { C = FLOE_ENTRY_COMPRESSED, D = FLOE_ENTRY_DIVIDED };
    static const floe_pack_item items[] = {
        {.size = FLOE_LARGE_FILE_ABOVE + 1},
        {.offset = UINT64_MAX},
        {.size = 20000, .place = {9, 1 | 3 << 16}},
        {.size = 20000, .place = {9, 20000u << 16}},
        {.flags = C, .size = 10},
        {.flags = C, .size = 10, .place = {1 << 20, 4}},
        {.flags = C, .size = 10, .place = {100, FLOE_PACK_MAX_SHARED_PAGE}},
        {.flags = D, .size = 1 << 20},
        {.flags = D, .size = 1 << 20, .place = {1, 3 << 15}},
        {.flags = D, .size = FLOE_FILE_MAX + 1, .place = {1, 1 << 20}},
        {.flags = C | FLOE_ENTRY_FORMAT_1}};
    for (size_t i = 0; i < FLOE_COUNT(items); i++) require(!floe_pack_item_is_possible(&items[i]));
}

static void reseal(sample *p) {
    floe_pack_seal(&(floe_buf){.data = p->bytes.data + p->start, .len = p->bytes.len - p->start}, p->start);
}

static void other_files_are_told_from_damage(void **state) {
    (void)state;
    sample p = sample_of(SMALL);
    floe_parquet_column column = {.field = floe_content_fields[FLOE_CONTENT_BYTES]};
    floe_parquet_footer footer = {
        .columns = &column, .column_count = 1, .created_by = floe_view_of("parquet-mr version 1.13.1")};
    floe_buf bytes = {0};
    floe_buf_text(&bytes, "PAR1");
    floe_parquet_footer_write(&bytes, &footer, &(floe_parquet_groups){0});
    assert_fails(try_suffix(floe_buf_view(&bytes)), FLOE_UNSUPPORTED, "not a floeberg");

    bytes.len = 4; /* a pack that is cut right after one that it stores */
    floe_buf_view_append(&bytes, floe_buf_view(&p.bytes));
    assert_fails(try_suffix(floe_buf_view(&bytes)), FLOE_CORRUPT, "the seal does not fit");

    p.bytes.data[p.start] = 3;
    reseal(&p);
    assert_fails(try_suffix(floe_buf_view(&p.bytes)), FLOE_UNSUPPORTED, "version 3");
    floe_buf_release(&bytes);
    sample_release(&p);
}

/* A checksum keeps out accidents only. Whatever passes it must still describe items that lie in the pack. */
static void a_forged_item_table_is_refused_or_sound(void **state) {
    (void)state;
    for (sample_kind kind = 0; kind < SAMPLE_KINDS; kind++) {
        sample p = sample_of(kind);
        floe_buf content = {0};
        size_t refused = 0;
        for (uint64_t bit = 8 * p.start; bit < 8 * (p.start + 60 + p.made.count * 10); bit++) {
            floe_pack_suffix *forged;
            flip(&p, bit);
            reseal(&p);
            floe_status s = read_suffix(floe_buf_view(&p.bytes), &forged);
            require(!s || s == FLOE_CORRUPT || s == FLOE_UNSUPPORTED);
            refused += s != FLOE_OK;
            for (size_t i = 0; !s && i < floe_pack_suffix_items(forged); i++)
                read_item((floe_view){p.bytes.data, (size_t)p.start}, forged,
                          floe_pack_suffix_item(forged, i), &content, &test_error);
            if (!s) assert_ok(verify(&p, forged, &(findings){0}));
            floe_pack_suffix_free(forged);
            flip(&p, bit);
        }
        require(refused > 150);
        floe_buf_release(&content);
        sample_release(&p);
    }
}

static void a_damaged_read_is_repeated_from_cold_storage(void **state) {
    (void)state;
    made_items made = {0};
    char name[FLOE_PACK_NAME_SIZE];
    floe_backend *memory;
    floe_pack_suffix *suffix;
    floe_pack_wanted first = {.id = 1}, second = {.id = 2};
    made_items_add(&made, &(uint64_t){1}, NOISE, 3); /* nearly all suffix, so the flip lands there */
    floe_buf bytes = made_items_pack(&made, 1, NULL);
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    assert_ok(
        floe_backend_put(memory, floe_pack_name(1, false, name), 0, floe_buf_view(&bytes), &test_error));
    faulty *spy = faulty_new(memory);
    faulty_reset(spy, 1, FAIL_FLIP);
    assert_ok(floe_pack_suffix_load(spy->backend, first, 0, &suffix, &test_error));
    require(spy->calls == 2 && !(spy->log[0].flags & FLOE_READ_COLD) && spy->log[1].flags & FLOE_READ_COLD);
    floe_pack_suffix_free(suffix);
    assert_ok(floe_backend_put(memory, name, 0, floe_view_of(""), &test_error));
    assert_fails(floe_pack_suffix_load(memory, first, 0, &suffix, &test_error), FLOE_CORRUPT, "0001.parquet");
    assert_fails(floe_pack_suffix_load(memory, second, 0, &suffix, &test_error), FLOE_NOT_FOUND,
                 "0002.parquet");
    assert_ok(
        floe_backend_put(memory, floe_pack_name(2, false, name), 0, floe_buf_view(&bytes), &test_error));
    assert_fails(floe_pack_suffix_load(memory, second, 0, &suffix, &test_error), FLOE_CORRUPT,
                 "of another pack");
    faulty_free(spy);
    floe_backend_close(memory);
    floe_buf_release(&bytes);
    made_items_release(&made);
}

typedef struct {
    const made_items *made;
    uint64_t found; /* a bit for each item */
} search;

static floe_status match_value(void *context, const floe_pack_item *value, floe_view bytes, floe_error *err) {
    search *s = context;
    (void)bytes, (void)err;
    for (size_t i = 0; i < s->made->count; i++)
        if (s->made->items[i].checksum == value->checksum && s->made->items[i].offset == value->offset)
            s->found |= (uint64_t)1 << i;
    return FLOE_OK;
}

static uint64_t walk(const sample *p, size_t length) {
    search s = {.made = &p->made};
    floe_source *source = source_of((floe_view){p->bytes.data, length});
    assert_ok(floe_pack_walk(source, ID, match_value, &s, &test_error));
    floe_source_close(source);
    return s.found;
}

static void a_walk_finds_all_that_lies_before_a_cut_and_goes_on_after_damage(void **state) {
    (void)state;
    sample p = sample_of(SMALL);
    for (size_t cut = 0; cut <= p.bytes.len; cut++) {
        uint64_t whole = 0;
        for (size_t i = 0; i < p.made.count; i++)
            whole |= (uint64_t)(p.made.items[i].offset + floe_pack_item_stored(&p.made.items[i]) <= cut) << i;
        assert_int_equal(walk(&p, cut), whole);
    }
    sample_release(&p);
    p = sample_of(WITH_BLOCKS);
    memset(p.bytes.data + p.made.items[1].offset - 20, 0, 20);
    assert_int_equal(walk(&p, (size_t)p.start), 5);
    sample_release(&p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_and_every_flip_in_the_suffix_is_corrupt),
        cmocka_unit_test(every_flip_before_the_suffix_is_laid_to_the_items_that_it_spoils),
        cmocka_unit_test(damage_to_a_divided_file_is_placed_to_the_block),
        cmocka_unit_test(the_blocks_of_another_pack_do_not_pass),
        cmocka_unit_test(a_page_must_unpack_to_what_it_claims),
        cmocka_unit_test(impossible_places_are_known),
        cmocka_unit_test(other_files_are_told_from_damage),
        cmocka_unit_test(a_forged_item_table_is_refused_or_sound),
        cmocka_unit_test(a_damaged_read_is_repeated_from_cold_storage),
        cmocka_unit_test(a_walk_finds_all_that_lies_before_a_cut_and_goes_on_after_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
