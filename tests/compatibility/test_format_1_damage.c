/* Packs of format 1 that are cut, damaged or forged, as the adapter shows them. */
#include "compatibility/format_1_packs.h"
#include "pack/seal.h"
#include "pack/verify.h"
#include "support/check.h"

typedef struct {
    floe_buf bytes;
    floe_pack_suffix *suffix;
    uint64_t start;
} sample;

static floe_status read_suffix(floe_view bytes, floe_pack_suffix **out) {
    floe_source *source;
    assert_ok(floe_source_open_memory(bytes, "sample", &source, &test_error));
    floe_status s = floe_pack_suffix_read(source, 7, out, &test_error);
    floe_source_close(source);
    require(!s == !!*out);
    return s;
}

static sample sample_of(bool large) {
    sample p = {0};
    assert_ok(floe_buf_set(&p.bytes, format_1_sample(large), &test_error));
    assert_ok(read_suffix(floe_buf_view(&p.bytes), &p.suffix));
    const floe_pack_facts *facts = floe_pack_suffix_facts(p.suffix);
    require(facts->format_1 && facts->id == 7 && facts->items == (large ? 1 : 7) &&
            facts->weight == p.bytes.len);
    p.start = facts->start;
    return p;
}

static void sample_release(sample *p) {
    floe_buf_release(&p->bytes);
    floe_pack_suffix_free(p->suffix);
}

static void flip(sample *p, uint64_t bit) { p->bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8); }

typedef struct {
    uint64_t item;
    size_t count;
} findings;

static floe_status note_damage(void *context, uint64_t item, const floe_error *damage, floe_error *err) {
    findings *found = context;
    (void)err;
    require(damage->status == FLOE_CORRUPT);
    *found = (findings){item, found->count + 1};
    return FLOE_OK;
}

/* Without `found`, the first damage is the result. */
static floe_status verify(const sample *p, findings *found) {
    floe_source *source;
    assert_ok(floe_source_open_memory(floe_buf_view(&p->bytes), "sample", &source, &test_error));
    floe_status s = floe_pack_verify(source, p->suffix, found ? note_damage : NULL, NULL, found, &test_error);
    floe_source_close(source);
    return s;
}

static void every_cut_and_every_flip_in_the_suffix_is_corrupt(void **state) {
    (void)state;
    for (int large = 0; large < 2; large++) {
        sample p = sample_of(large);
        floe_pack_suffix *none;
        for (size_t n = 0; n < p.bytes.len; n++)
            assert_fails(read_suffix((floe_view){p.bytes.data, n}, &none), FLOE_CORRUPT, "of 'sample'");
        for (uint64_t bit = 8 * p.start; bit < 8 * p.bytes.len; bit++) {
            flip(&p, bit);
            assert_fails(read_suffix(floe_buf_view(&p.bytes), &none), FLOE_CORRUPT, "of 'sample'");
            flip(&p, bit);
        }
        p.bytes.len = (size_t)p.start - 1;
        assert_fails(verify(&p, &(findings){0}), FLOE_CORRUPT, "cut short");
        sample_release(&p);
    }
}

static void every_flip_before_the_suffix_is_laid_to_its_row(void **state) {
    (void)state;
    for (int large = 0; large < 2; large++) {
        sample p = sample_of(large);
        assert_ok(verify(&p, NULL));
        require(floe_pack_suffix_spill(p.suffix));
        for (uint64_t bit = 0; bit < 8 * p.start; bit++) {
            uint64_t owner = FLOE_PACK_NO_ITEM;
            for (size_t i = 0; i < floe_pack_suffix_items(p.suffix); i++) {
                floe_pack_item item = floe_pack_suffix_item(p.suffix, i);
                if (bit / 8 - item.offset < item.size) owner = i;
            }
            findings found = {0};
            flip(&p, bit);
            assert_ok(verify(&p, &found));
            require(found.count == 1 && found.item == owner);
            assert_fails(verify(&p, NULL), FLOE_CORRUPT, owner == FLOE_PACK_NO_ITEM ? "framing" : "'file");
            flip(&p, bit);
        }
        sample_release(&p);
    }
}

/* A checksum keeps out accidents only. Whatever passes it must still describe rows that lie in the pack. */
static void a_forged_suffix_is_refused_or_sound(void **state) {
    (void)state;
    for (int large = 0; large < 2; large++) {
        sample p = sample_of(large);
        size_t refused = 0;
        for (uint64_t bit = 8 * p.start; bit < 8 * (p.bytes.len - 128); bit++) {
            floe_pack_suffix *forged;
            flip(&p, bit);
            floe_pack_seal(&(floe_buf){.data = p.bytes.data + p.start, .len = p.bytes.len - p.start},
                           p.start);
            floe_status s = read_suffix(floe_buf_view(&p.bytes), &forged);
            require(!s || s == FLOE_CORRUPT || s == FLOE_UNSUPPORTED);
            refused += s != FLOE_OK;
            for (size_t i = 0; !s && i < floe_pack_suffix_items(forged); i++) {
                floe_pack_item item = floe_pack_suffix_item(forged, i);
                require(floe_pack_item_is_possible(&item) && floe_fits(item.offset, item.size, p.start));
            }
            floe_pack_suffix_free(forged);
            flip(&p, bit);
        }
        require(refused > 1000);
        sample_release(&p);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_and_every_flip_in_the_suffix_is_corrupt),
        cmocka_unit_test(every_flip_before_the_suffix_is_laid_to_its_row),
        cmocka_unit_test(a_forged_suffix_is_refused_or_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
