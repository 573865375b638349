/* Puffin files: round trips, the reads that they take, misuse and damage. */
#include <floeberg/puffin.h>

#include "format/puffin/codec.h"
#include "support/allocations.h"
#include "support/check.h"

#include <sys/resource.h>

static const char *const codecs[] = {NULL, "lz4", "zstd"};
static const int32_t fields[] = {7, INT32_MIN, INT32_MAX};
static const floe_puffin_property properties[] = {{"z", "\"\\\n\x01\xc3\xa9\xf0\x9f\x90\xa7"}, {"", ""}};

/* A file in memory, behind a source that cannot lend and counts its reads. */
typedef struct {
    floe_buf bytes;
    size_t reads;
    floe_source *source;
    floe_puffin *puffin;
} file;

static floe_status serve(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    (void)err;
    file *f = self;
    for (size_t i = 0; i < count; i++, f->reads++)
        memcpy(ranges[i].data, f->bytes.data + ranges[i].offset, ranges[i].length);
    return FLOE_OK;
}

static void file_close(file *f) {
    floe_puffin_close(f->puffin);
    floe_source_close(f->source);
    f->puffin = NULL;
    f->source = NULL;
}

static void file_release(file *f) {
    file_close(f);
    floe_buf_release(&f->bytes);
}

static floe_status file_open(file *f, uint64_t tail_length) {
    static const floe_source_ops ops = {.size = sizeof ops, .read = serve};
    floe_puffin_options options = {sizeof options, tail_length};
    file_close(f);
    f->reads = 0;
    FLOE_TRY(floe_source_open(&ops, f, "f", f->bytes.len, &f->source, &test_error));
    return floe_puffin_open(f->source, &options, &f->puffin, &test_error);
}

/* A blob of `content` for each codec. */
static floe_status write_sample(floe_buf *out, floe_view content, unsigned flags) {
    floe_puffin_writer *writer;
    floe_status s = floe_puffin_writer_new(floe_buf_sink(out), &writer, &test_error);
    for (size_t i = 0; !s && i < FLOE_COUNT(codecs); i++) {
        floe_puffin_blob blob = {sizeof blob, "t",        fields, 3 - i, INT64_MIN, INT64_MAX,
                                 codecs[i],   properties, i,      0,     0};
        s = floe_puffin_writer_add(writer, &blob, content, &test_error);
        require(s || blob.offset + blob.length == floe_puffin_writer_length(writer));
    }
    if (!s) s = floe_puffin_writer_finish(writer, properties, 1, flags, &test_error);
    require(s || floe_puffin_writer_length(writer) == out->len);
    floe_puffin_writer_free(writer);
    return s;
}

static floe_status read_blob(const file *f, size_t index, size_t limit, floe_view wanted) {
    uint8_t *data;
    size_t length;
    floe_status s = floe_puffin_read(f->puffin, index, limit, &data, &length, &test_error);
    require(s ? !data : data && floe_view_equal((floe_view){data, length}, wanted));
    floe_free(data);
    return s;
}

/* A file of `blobs`, and `payload` as its footer. */
static void assemble(file *f, floe_view blobs, floe_view payload, unsigned flags) {
    floe_buf_clear(&f->bytes);
    floe_buf_text(&f->bytes, "PFA1");
    floe_buf_view_append(&f->bytes, blobs);
    floe_buf_text(&f->bytes, "PFA1");
    floe_buf_view_append(&f->bytes, payload);
    floe_buf_le(&f->bytes, payload.len, 4);
    floe_buf_le(&f->bytes, flags, 4);
    floe_buf_text(&f->bytes, "PFA1");
}

static void check_description(const floe_puffin_blob *blob, size_t i) {
    require(!strcmp(blob->type, "t") && blob->snapshot_id == INT64_MIN && blob->sequence_number == INT64_MAX);
    require(codecs[i] ? !strcmp(blob->codec, codecs[i]) : !blob->codec);
    require(blob->field_count == 3 - i && !memcmp(blob->fields, fields, (3 - i) * sizeof *fields));
    assert_int_equal(blob->property_count, i);
    for (size_t p = 0; p < i; p++) {
        assert_string_equal(blob->properties[p].key, properties[p].key);
        assert_string_equal(blob->properties[p].value, properties[p].value);
    }
}

static void every_codec_and_footer_comes_back(void **state) {
    (void)state;
    static const size_t lengths[] = {0, 1, 65531, 65536, 300000};
    static uint8_t content[300000];
    uint64_t seed = 1;
    test_fill(&seed, content, sizeof content / 2);
    for (size_t n = 0; n < 2 * FLOE_COUNT(lengths); n++) {
        floe_view bytes = {content, lengths[n / 2]};
        file f = {0};
        assert_ok(write_sample(&f.bytes, bytes, n % 2 ? FLOE_PUFFIN_LZ4_FOOTER : 0));
        assert_ok(file_open(&f, 0));
        require(floe_puffin_footer_is_compressed(f.puffin) == n % 2);
        require(floe_puffin_blob_count(f.puffin) == 3 && !floe_puffin_blob_at(f.puffin, 3));
        for (size_t i = 0; i < 3; i++) {
            check_description(floe_puffin_blob_at(f.puffin, i), i);
            assert_ok(read_blob(&f, i, bytes.len, bytes));
            if (bytes.len)
                assert_fails(read_blob(&f, i, bytes.len - 1, bytes), FLOE_INVALID, "over the limit");
        }
        const floe_puffin_blob *last = floe_puffin_blob_at(f.puffin, 2);
        assert_int_equal(last->offset + last->length + floe_puffin_footer_length(f.puffin), f.bytes.len);
        assert_fails(read_blob(&f, 3, SIZE_MAX, bytes), FLOE_INVALID, "no blob number 3");
        size_t count;
        const floe_puffin_property *own = floe_puffin_properties(f.puffin, &count);
        assert_string_equal(floe_puffin_find_property(own, count, "z"), properties[0].value);
        require(strstr(floe_puffin_find_property(own, count, "created-by"), floe_version()));
        require(count == 2 && !floe_puffin_find_property(own, count, "y"));
        file_release(&f);
    }
}

static void the_tail_saves_reads(void **state) {
    (void)state;
    floe_view content = floe_view_of("content");
    file f = {0};
    assert_ok(write_sample(&f.bytes, content, 0));
    assert_ok(file_open(&f, 0));
    for (size_t i = 0; i < 3; i++) assert_ok(read_blob(&f, i, 100, content));
    assert_int_equal(f.reads, 1);
    uint64_t footer = floe_puffin_footer_length(f.puffin);
    for (uint64_t tail = 1; tail < f.bytes.len; tail++) {
        assert_ok(file_open(&f, tail));
        assert_int_equal(f.reads, tail < footer ? 2 : 1);
        for (size_t i = 0; i < 3; i++) assert_ok(read_blob(&f, i, 100, content));
    }
    file_release(&f);
}

static void misuse_changes_nothing(void **state) {
    (void)state;
    static const floe_puffin_property twice[] = {{"k", "1"}, {"k", "2"}}, bad[] = {{"k", "\xff"}};
    static const struct {
        floe_puffin_blob blob;
        const char *message;
    } rows[] = {
        {{.type = "t"}, "FLOE_PUFFIN_BLOB_INIT"},
        {FLOE_PUFFIN_BLOB_INIT, "type is missing"},
        {{.size = sizeof(floe_puffin_blob), .type = "\xc0\x80"}, "not UTF-8"},
        {{.size = sizeof(floe_puffin_blob), .type = "t", .codec = "gzip"}, "codec"},
        {{.size = sizeof(floe_puffin_blob), .type = "t", .properties = twice, .property_count = 2}, "twice"},
        {{.size = sizeof(floe_puffin_blob), .type = "t", .properties = bad, .property_count = 1},
         "not UTF-8"},
    };
    floe_view piece = floe_view_of("ab");
    floe_puffin_blob blob;
    floe_puffin_writer *w;
    floe_sink pieces;
    file f = {0};
    assert_fails(floe_puffin_writer_new((floe_sink){0}, &w, &test_error), FLOE_INVALID, "sink");
    assert_ok(floe_puffin_writer_new(floe_buf_sink(&f.bytes), &w, &test_error));
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        blob = rows[i].blob;
        assert_fails(floe_puffin_writer_add(w, &blob, piece, &test_error), FLOE_INVALID, rows[i].message);
    }
    assert_fails(floe_puffin_writer_end(w, &blob, &test_error), FLOE_INVALID, "no blob begun");
    assert_fails(floe_puffin_writer_finish(w, twice, 2, 0, &test_error), FLOE_INVALID, "twice");
    assert_fails(floe_puffin_writer_finish(w, NULL, 0, 2, &test_error), FLOE_INVALID, "flags");

    assert_ok(floe_puffin_writer_begin(w, &pieces, &test_error));
    assert_ok(pieces.write(pieces.self, piece, &test_error));
    assert_fails(floe_puffin_writer_finish(w, NULL, 0, 0, &test_error), FLOE_INVALID, "within a blob");
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        blob = rows[i].blob;
        assert_fails(floe_puffin_writer_end(w, &blob, &test_error), FLOE_INVALID, rows[i].message);
    }
    assert_ok(pieces.write(pieces.self, piece, &test_error));
    blob = (floe_puffin_blob){.size = sizeof blob, .type = "t"};
    assert_ok(floe_puffin_writer_end(w, &blob, &test_error));
    assert_fails(pieces.write(pieces.self, piece, &test_error), FLOE_INVALID, "no blob begun");
    assert_ok(floe_puffin_writer_finish(w, NULL, 0, 0, &test_error));
    assert_fails(floe_puffin_writer_add(w, &blob, piece, &test_error), FLOE_INVALID, "finished");
    floe_puffin_writer_free(w);

    assert_ok(file_open(&f, 0));
    require(floe_puffin_blob_count(f.puffin) == 1 && blob.offset == 4 && blob.length == 4);
    assert_ok(read_blob(&f, 0, 4, floe_view_of("abab")));
    file_release(&f);
}

static floe_status fail_once(void *self, floe_view bytes, floe_error *err) {
    (void)bytes;
    return (*(int *)self)++ ? FLOE_OK : floe_error_set(err, FLOE_IO, "the disk is full");
}

static void a_failed_sink_fails_every_later_call(void **state) {
    (void)state;
    static const uint8_t large[100000];
    int calls = 0;
    floe_puffin_blob blob = {.size = sizeof blob, .type = "t"};
    floe_puffin_writer *w;
    assert_ok(floe_puffin_writer_new((floe_sink){fail_once, &calls}, &w, &test_error));
    assert_int_equal(floe_puffin_writer_add(w, &blob, (floe_view){large, sizeof large}, NULL), FLOE_IO);
    assert_fails(floe_puffin_writer_finish(w, NULL, 0, 0, &test_error), FLOE_IO, "the disk is full");
    assert_int_equal(calls, 1);
    floe_puffin_writer_free(w);
}

#define BLOB(more) "{'blobs':[{'type':'t','fields':[],'snapshot-id':1,'sequence-number':2," more "}]}"
#define PLACED(more) BLOB("'offset':4,'length':2," more)

/* Opens a file with two bytes of blobs, whose JSON starts at byte 10. In `json`, ' stands for ". */
static floe_status open_json(file *f, const char *json) {
    assemble(f, floe_view_of("xy"), floe_view_of(json), 0);
    for (size_t i = 0; json[i]; i++)
        if (json[i] == '\'') f->bytes.data[10 + i] = '"';
    return file_open(f, 0);
}

static void footers_are_checked(void **state) {
    (void)state;
    static const struct {
        const char *json, *message; /* NULL if it is valid */
    } rows[] = {
        {" {\n'properties' : null ,\t'bl\\u006fbs' : [ ] }\r\n", NULL},
        {"{'x':[1e3,-0.5,99999999999999999999,true,null,{'a':['\\u0000']}],'blobs':[],'y':7}", NULL},
        {PLACED("'compression-codec':null,'properties':null,'more':{}"), NULL},
        {"", "the footer is not an object at byte 10 of 'f'"},
        {"{}", "lacks \"blobs\""},
        {"{'blobs':[],'blobs':[]}", "repeats \"blobs\""},
        {"{'blobs':[]}x", "stray bytes follow the footer's JSON at byte 22"},
        {"{'blobs':[],}", "a key is not a string"},
        {"{'blobs':{}}", "blobs is not a list"},
        {"{'blobs':[1]}", "a blob is not an object at byte 20"},
        {"{'blobs':[]", "lacks a '}'"},
        {"{'blobs':[],'x':tru}", "damaged"},
        {"{'blobs':[],'x':[1,]}", "damaged"},
        {"{'blobs':[],'properties':{'a':1}}", "a property is not a string"},
        {"{'blobs':[],'properties':{'a':'','b':'','a':''}}", "repeats the property 'a'"},
        {"{'blobs':[],'properties':{'a':'\\u0000'}}", "holds a NUL"},
        {"{'blobs':[],'properties':{'a':'\\ud800'}}", "damaged"},
        {"{'blobs':[],'properties':{'a':'\xff'}}", "damaged"},
        {"{'blobs':[],'properties':{'a':'\n'}}", "damaged"},
        {"{'blobs':[{'fields':[2147483648]}]}", "over 32 bits"},
        {BLOB("'offset':4"), "a blob lacks \"length\" at byte 20"},
        {BLOB("'offset':3,'length':1"), "does not lie between"},
        {BLOB("'offset':4,'length':3"), "does not lie between"},
        {BLOB("'offset':5,'length':-1"), "length -1 does not lie between"},
        {BLOB("'offset':9223372036854775807,'length':9223372036854775807"), "does not lie between"},
        {BLOB("'offset':9223372036854775808"), "offset is not a 64-bit integer"},
        {BLOB("'offset':4.0"), "offset is not a 64-bit integer"},
        {BLOB("'offset':04"), "offset is not a 64-bit integer"},
        {BLOB("'offset':'4'"), "offset is not a 64-bit integer"},
        {PLACED("'length':1"), "repeats \"length\""},
        {PLACED("'compression-codec':1"), "compression-codec is not a string"},
    };
    file f = {0};
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        if (rows[i].message)
            assert_fails(open_json(&f, rows[i].json), FLOE_CORRUPT, rows[i].message);
        else
            assert_ok(open_json(&f, rows[i].json));
    }
    assert_ok(open_json(&f, PLACED("'compression-codec':'brotli'")));
    assert_fails(read_blob(&f, 0, 9, floe_view_of("")), FLOE_UNSUPPORTED, "unknown codec 'brotli'");
    assert_ok(open_json(&f, PLACED("'compression-codec':'zstd'")));
    assert_fails(read_blob(&f, 0, 9, floe_view_of("")), FLOE_CORRUPT, "frame is missing at byte 4");

    static char deep[100000] = "{'x':";
    memset(deep + 5, '[', sizeof deep - 6);
    assert_fails(open_json(&f, deep), FLOE_CORRUPT, "nests over 64 levels");
    assemble(&f, floe_view_of(""), floe_view_of("{}"), 0x100);
    assert_fails(file_open(&f, 0), FLOE_UNSUPPORTED, "unknown footer flags 0x100");
    file_release(&f);
}

static void any_cut_or_flipped_bit_is_named_or_harmless(void **state) {
    (void)state;
    floe_view content = floe_view_of("again and again and again and again and again");
    for (unsigned flags = 0; flags <= FLOE_PUFFIN_LZ4_FOOTER; flags++) {
        file f = {0};
        assert_ok(write_sample(&f.bytes, content, flags));
        size_t length = f.bytes.len;
        for (f.bytes.len = 0; f.bytes.len < length; f.bytes.len++)
            assert_fails(file_open(&f, 0), FLOE_CORRUPT, "at byte");
        for (size_t bit = 0; bit < 8 * length; bit++) {
            f.bytes.data[bit / 8] ^= 1u << bit % 8;
            floe_status s = file_open(&f, 0);
            require(s || (bit / 8 >= 4 && bit / 8 < length - 12));
            /* Frames have checksums, so a blob that still has its codec is right or refused. */
            for (size_t i = 1; !s && i < 3; i++)
                if (floe_puffin_blob_at(f.puffin, i)->codec) s = read_blob(&f, i, FLOE_MIB, content);
            require(!s || (strstr(test_error.message, "at byte") && strstr(test_error.message, "'f'")));
            f.bytes.data[bit / 8] ^= 1u << bit % 8;
        }
        file_release(&f);
    }
}

static long peak_kib(void) {
    struct rusage usage;
    require(!getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss;
}

/* As a tree, these three million objects would take most of a gigabyte. */
static void a_small_file_cannot_claim_much_memory(void **state) {
    (void)state;
    floe_buf json = {0}, frame = {0};
    floe_buf_text(&json, "{\"blobs\":[],\"x\":[{}");
    for (int i = 0; i < 3000000; i++) floe_buf_text(&json, ",{}");
    floe_buf_text(&json, "]}");
    assert_ok(
        floe_puffin_compress(floe_puffin_codec_named("lz4"), floe_buf_view(&json), &frame, &test_error));
    file f = {0};
    assemble(&f, floe_view_of(""), floe_buf_view(&frame), 1);
    long before = peak_kib();
    assert_ok(file_open(&f, 0));
    require(peak_kib() - before < 100L * 1024);

    floe_store_le(f.bytes.data + 8 + 6, 200 * FLOE_MIB, 8); /* the frame's content length */
    assert_fails(file_open(&f, 0), FLOE_CORRUPT, "states no possible length at byte 8");
    floe_buf_release(&json);
    floe_buf_release(&frame);
    file_release(&f);
}

static void any_failed_allocation_is_reported(void **state) {
    (void)state;
    floe_view content = floe_view_of("content");
    for (unsigned flags = 0; flags <= FLOE_PUFFIN_LZ4_FOOTER; flags++)
        for (uint64_t nth = 1, done = false; !done; nth++) {
            file f = {0};
            test_fail_allocation(nth);
            floe_status s = write_sample(&f.bytes, content, flags);
            if (!s) s = file_open(&f, 20);
            for (size_t i = 0; !s && i < 3; i++) s = read_blob(&f, i, 100, content);
            if ((done = test_fail_allocation(0)))
                require(!s && nth > 20);
            else
                assert_fails(s, FLOE_NO_MEMORY, "out of memory");
            file_release(&f);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_codec_and_footer_comes_back),
        cmocka_unit_test(the_tail_saves_reads),
        cmocka_unit_test(misuse_changes_nothing),
        cmocka_unit_test(a_failed_sink_fails_every_later_call),
        cmocka_unit_test(footers_are_checked),
        cmocka_unit_test(any_cut_or_flipped_bit_is_named_or_harmless),
        cmocka_unit_test(a_small_file_cannot_claim_much_memory),
        cmocka_unit_test(any_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
