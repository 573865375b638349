/* Packs that are cut, damaged, forged or foreign. */
#include "pack/format1/layout.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/packs.h"

#include <stdio.h>

typedef struct {
    made_files files;
    floe_buf bytes;
    floe_pack1_suffix *suffix;
} sample;

static floe_status read_suffix(floe_view bytes, floe_pack1_suffix **out) {
    floe_source *source;
    assert_ok(floe_source_open_memory(bytes, "sample", &source, &test_error));
    floe_status s = floe_pack1_suffix_read(source, out, &test_error);
    floe_source_close(source);
    return s;
}

static floe_status try_suffix(floe_view bytes) {
    floe_pack1_suffix *suffix;
    floe_status s = read_suffix(bytes, &suffix);
    require(!s == !!suffix);
    floe_pack1_suffix_free(suffix);
    return s;
}

static sample sample_of(const size_t *sizes, size_t count, floe_pack_options options) {
    sample p = {0};
    uint64_t random = 1;
    for (size_t i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "file%zu", i);
        made_files_add(&p.files, &random, floe_view_of(path), sizes[i], floe_view_of(i % 2 ? "{}" : ""));
    }
    p.bytes = made_files_pack(&p.files, &options);
    assert_ok(read_suffix(floe_buf_view(&p.bytes), &p.suffix));
    return p;
}

static sample small_sample(bool large) {
    static const size_t sizes[] = {3, 0, 0, 5, 40, 9, 0};
    return sample_of(sizes, large ? 1 : FLOE_COUNT(sizes),
                     (floe_pack_options){.page_bytes = 32, .large = large, .lineage = !large});
}

static void sample_release(sample *p) {
    made_files_release(&p->files);
    floe_buf_release(&p->bytes);
    floe_pack1_suffix_free(p->suffix);
}

static void flip(sample *p, uint64_t bit) { p->bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8); }

typedef struct {
    uint64_t rows[4], checked;
    size_t count;
    floe_error last;
    floe_status answer;
} findings;

static floe_status note_damage(void *context, uint64_t row, const floe_error *damage, floe_error *err) {
    findings *found = context;
    (void)err;
    require(found->count < FLOE_COUNT(found->rows) && damage->status == FLOE_CORRUPT);
    found->rows[found->count++] = row;
    found->last = *damage;
    return FLOE_OK;
}

static floe_status note_progress(void *context, uint64_t bytes, floe_error *err) {
    findings *found = context;
    found->checked += bytes;
    return found->answer ? floe_fail(err, found->answer, "stopped") : FLOE_OK;
}

/* Without `found`, the first damage is the result. */
static floe_status verify(const sample *p, findings *found) {
    floe_source *source;
    assert_ok(floe_source_open_memory(floe_buf_view(&p->bytes), "sample", &source, &test_error));
    floe_status s = floe_pack1_verify(source, p->suffix, found ? note_damage : NULL,
                                      found ? note_progress : NULL, found, &test_error);
    floe_source_close(source);
    return s;
}

static void every_cut_is_corrupt(void **state) {
    (void)state;
    for (int large = 0; large < 2; large++) {
        sample p = small_sample(large);
        for (size_t n = 0; n < p.bytes.len; n++) {
            assert_fails(try_suffix((floe_view){p.bytes.data, n}), FLOE_CORRUPT, "of 'sample'");
        }
        p.bytes.len = p.suffix->start - 1;
        assert_fails(verify(&p, &(findings){0}), FLOE_CORRUPT, "cut short");
        sample_release(&p);
    }
}

static void every_flip_in_the_suffix_is_corrupt(void **state) {
    (void)state;
    for (int large = 0; large < 2; large++) {
        sample p = small_sample(large);
        for (uint64_t bit = 8 * p.suffix->start; bit < 8 * p.bytes.len; bit++) {
            flip(&p, bit);
            assert_fails(try_suffix(floe_buf_view(&p.bytes)), FLOE_CORRUPT, "of 'sample'");
            flip(&p, bit);
        }
        sample_release(&p);
    }
}

static void every_flip_before_the_suffix_is_laid_to_its_row(void **state) {
    (void)state;
    for (int large = 0; large < 2; large++) {
        sample p = small_sample(large);
        for (uint64_t bit = 0; bit < 8 * p.suffix->start; bit++) {
            uint64_t owner = UINT64_MAX;
            for (size_t i = 0; i < p.files.count; i++)
                if (bit / 8 - p.files.rows[i].offset < p.files.rows[i].size) owner = i;
            findings found = {0};
            flip(&p, bit);
            assert_ok(verify(&p, &found));
            require(found.count == 1 && found.rows[0] == owner && found.checked == p.suffix->start);
            assert_fails(verify(&p, NULL), FLOE_CORRUPT, owner == UINT64_MAX ? "framing" : "'file");
            flip(&p, bit);
        }
        sample_release(&p);
    }
}

static void a_long_file_is_checked_by_chunks(void **state) {
    (void)state;
    sample p = sample_of((size_t[]){7, 8 * FLOE_MIB + 9, 7}, 3, (floe_pack_options){0});
    findings found = {0};
    p.suffix->chunks[8] ^= 1; /* the whole file's checksum still matches */
    assert_fails(verify(&p, NULL), FLOE_CORRUPT, "the chunk that starts");
    flip(&p, 8 * p.files.rows[0].offset);
    flip(&p, 8 * (p.files.rows[1].offset + 3 * FLOE_MIB + 5));
    assert_ok(verify(&p, &found));
    require(found.count == 2 && found.rows[0] == 0 && found.rows[1] == 1);
    char place[64];
    snprintf(place, sizeof place, "at byte %" PRIu64 " ", p.files.rows[1].offset + 3 * FLOE_MIB);
    require(strstr(found.last.message, place));

    found = (findings){.answer = FLOE_INTERRUPTED};
    assert_fails(verify(&p, &found), FLOE_INTERRUPTED, "stopped");
    require(found.checked < p.suffix->start);
    sample_release(&p);
}

static void a_cut_after_a_stored_pack_is_corrupt(void **state) {
    (void)state;
    sample inner = small_sample(false);
    floe_buf cut = {0};
    floe_buf_text(&cut, "PAR1");
    floe_buf_view_append(&cut, floe_buf_view(&inner.bytes));
    assert_fails(try_suffix(floe_buf_view(&cut)), FLOE_CORRUPT, "the seal does not fit");
    floe_buf_release(&cut);
    sample_release(&inner);
}

static void other_parquet_is_unsupported(void **state) {
    (void)state;
    floe_parquet_column column = {.field = floe_pack_fields[FLOE_PACK_CONTENT]};
    floe_parquet_footer footer = {
        .columns = &column, .column_count = 1, .created_by = floe_view_of("parquet-mr version 1.13.1")};
    floe_buf bytes = {0};
    floe_buf_text(&bytes, "PAR1");
    floe_parquet_footer_write(&bytes, &footer, &(floe_parquet_groups){0});
    assert_fails(try_suffix(floe_buf_view(&bytes)), FLOE_UNSUPPORTED, "not a floeberg pack");
    floe_buf_release(&bytes);
}

static void reseal(sample *p) {
    floe_buf suffix = {.data = p->bytes.data + p->suffix->start, .len = p->bytes.len - p->suffix->start};
    floe_pack_seal(&suffix, p->suffix->start);
}

static void a_later_version_is_unsupported(void **state) {
    (void)state;
    static const char before[] = FLOE_PACK_VERSION_KEY "\x18\x01";
    sample p = small_sample(false);
    uint8_t *key = memmem(p.bytes.data, p.bytes.len, before, sizeof before - 1);
    require(key);
    key[sizeof before - 1] = '2';
    reseal(&p);
    assert_fails(try_suffix(floe_buf_view(&p.bytes)), FLOE_UNSUPPORTED, "version '2'");
    sample_release(&p);
}

/* A checksum keeps out accidents only. Whatever passes it must still describe rows that lie in the pack. */
static void a_forged_suffix_is_refused_or_sound(void **state) {
    (void)state;
    for (int large = 0; large < 2; large++) {
        sample p = small_sample(large);
        size_t refused = 0;
        for (uint64_t bit = 8 * p.suffix->start; bit < 8 * (p.bytes.len - 128); bit++) {
            floe_pack1_suffix *forged;
            flip(&p, bit);
            reseal(&p);
            floe_status s = read_suffix(floe_buf_view(&p.bytes), &forged);
            require(!s || s == FLOE_CORRUPT || s == FLOE_UNSUPPORTED);
            refused += s != FLOE_OK;
            for (size_t i = 0; !s && i < floe_pack1_suffix_rows(forged); i++) {
                floe_pack1_row row;
                floe_pack1_suffix_row(forged, i, &row);
                require(row.path.len && floe_fits(row.offset, row.size, p.suffix->start));
            }
            floe_pack1_suffix_free(forged);
            flip(&p, bit);
        }
        require(refused > 1000);
        sample_release(&p);
    }
}

static void a_damaged_read_is_repeated_from_cold_storage(void **state) {
    (void)state;
    sample p = small_sample(true); /* nearly all suffix, so the flip lands there */
    char name[FLOE_PACK_NAME_SIZE];
    floe_backend *memory;
    floe_pack1_suffix *suffix;
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    assert_ok(floe_backend_put(memory, floe_pack1_name(1, name), 0, floe_buf_view(&p.bytes), &test_error));
    faulty *spy = faulty_new(memory);
    faulty_reset(spy, 1, FAIL_FLIP);
    assert_ok(floe_pack1_suffix_load(spy->backend, 1, 0, &suffix, &test_error));
    require(spy->calls == 2 && !(spy->log[0].flags & FLOE_READ_COLD) && spy->log[1].flags & FLOE_READ_COLD);
    floe_pack1_suffix_free(suffix);
    assert_fails(floe_pack1_suffix_load(memory, 2, 0, &suffix, &test_error), FLOE_NOT_FOUND, "0002.parquet");
    assert_ok(floe_backend_put(memory, name, 0, floe_view_of(""), &test_error));
    assert_fails(floe_pack1_suffix_load(memory, 1, 0, &suffix, &test_error), FLOE_CORRUPT, "0001.parquet");
    faulty_free(spy);
    floe_backend_close(memory);
    sample_release(&p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_is_corrupt),
        cmocka_unit_test(every_flip_in_the_suffix_is_corrupt),
        cmocka_unit_test(every_flip_before_the_suffix_is_laid_to_its_row),
        cmocka_unit_test(a_long_file_is_checked_by_chunks),
        cmocka_unit_test(a_cut_after_a_stored_pack_is_corrupt),
        cmocka_unit_test(other_parquet_is_unsupported),
        cmocka_unit_test(a_later_version_is_unsupported),
        cmocka_unit_test(a_forged_suffix_is_refused_or_sound),
        cmocka_unit_test(a_damaged_read_is_repeated_from_cold_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
