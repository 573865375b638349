/* Fuzzes tar, gzip, zip and 7z: edits an archive, and reads it as a stream, as a file, or into a store. */
#include "edits.h"
#include "format/tar/tar.h"
#include "table/store.h"
#include "util/file.h"

#include <lzma.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { BLOCK = 512, SUM = 148, TYPE = 156, MAGIC = 257, LIMIT = 1 << 20, METHOD_XZ = 95 };
enum { START_CRC = 8, NEXT_OFFSET = 12, NEXT_SIZE = 20, NEXT_CRC = 28, START_BYTES = 32 }; /* of a 7z */

static const struct {
    const char *name, *content;
    uint32_t mode;
} members[] = {{"a", "one", 0100644},
               {"d/\xc3\xa9", "two", 0100755},
               {"l", "d/\xc3\xa9", 0120777},
               {"b\\c", "a", 0120777}};

static void make_tar(floe_buf *out) {
    for (size_t i = 0; i < FLOE_COUNT(members); i++) {
        floe_view content = floe_view_of(members[i].content), none = floe_view_of("");
        bool link = S_ISLNK(members[i].mode);
        floe_tar_header(out, &(floe_tar_member){floe_view_of(members[i].name), link ? content : none,
                                                link ? 0 : content.len, i == 1, members[i].mode});
        floe_buf_view_append(out, link ? none : content);
        floe_tar_padding(out, link ? 0 : content.len);
    }
    out->data[out->len - BLOCK + TYPE] = '1'; /* a hard link */
    memset(floe_buf_extend(out, (size_t)2 * BLOCK), 0, (size_t)2 * BLOCK);
}

static void mend_tar_sums(floe_buf *tar) {
    for (uint8_t *block = tar->data; block + BLOCK <= tar->data + tar->len; block += BLOCK) {
        unsigned sum = 0;
        if (block[MAGIC] != 'u') continue;
        memset(block + SUM, ' ', 8);
        for (size_t i = 0; i < BLOCK; i++) sum += block[i];
        snprintf((char *)block + SUM, 8, "%06o", sum);
    }
}

static void make_gzip(floe_buf *out) {
    floe_buf tar = {0};
    make_tar(&tar);
    mend_tar_sums(&tar);
    z_stream z = {.next_in = tar.data,
                  .avail_in = (uInt)tar.len,
                  .next_out = floe_buf_extend(out, tar.len),
                  .avail_out = (uInt)tar.len};
    if (deflateInit2(&z, 1, Z_DEFLATED, MAX_WBITS + 16, 8, 0) || deflate(&z, Z_FINISH) != Z_STREAM_END)
        abort();
    out->len = z.total_out;
    deflateEnd(&z);
    floe_buf_release(&tar);
}

/* The fields that a local header and a directory entry share. */
static void put_zip_fields(floe_buf *out, floe_view name, floe_view content, unsigned method,
                           floe_view packed) {
    floe_buf_le(out, 20 | 1 << 27, 4); /* the version needed, and the flag for UTF-8 */
    floe_buf_le(out, method, 2);
    floe_buf_le(out, 0x50210000, 4);
    floe_buf_le(out, crc32(0, content.data, (uInt)content.len), 4);
    floe_buf_le(out, packed.len | (uint64_t)content.len << 32, 8);
    floe_buf_le(out, name.len, 4);
}

static void make_zip(floe_buf *out) {
    floe_buf directory = {0};
    for (size_t i = 0; i < FLOE_COUNT(members); i++) {
        floe_view name = floe_view_of(members[i].name), content = floe_view_of(members[i].content);
        uint8_t xz[200];
        floe_view packed = content;
        unsigned method = i == 1 ? METHOD_XZ : 0;
        if (method) {
            packed = floe_view_at(xz, 0);
            if (lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, content.data, content.len, xz, &packed.len,
                                        sizeof xz))
                abort();
        }
        floe_buf_text(&directory, "PK\1\2\24\3");
        put_zip_fields(&directory, name, content, method, packed);
        floe_buf_le(&directory, 0, 8);
        floe_buf_le(&directory, members[i].mode | (uint64_t)out->len << 16, 6);
        floe_buf_view_append(&directory, name);
        floe_buf_text(out, "PK\3\4");
        put_zip_fields(out, name, content, method, packed);
        floe_buf_view_append(out, name);
        floe_buf_view_append(out, packed);
    }
    uint64_t start = out->len;
    floe_buf_view_append(out, floe_buf_view(&directory));
    floe_buf_text(out, "PK\5\6");
    floe_buf_le(out, (uint64_t)FLOE_COUNT(members) * 0x10001 << 32, 8);
    floe_buf_le(out, directory.len | start << 32, 8);
    floe_buf_le(out, 0, 2);
    floe_buf_release(&directory);
}

#define put_bytes(out, literal) floe_buf_append(out, literal, sizeof(literal) - 1)

/* One chunk that is stored as it is. */
static void put_lzma2(floe_buf *out, floe_view bytes) {
    floe_buf_be(out, 1 << 16 | (bytes.len - 1), 3);
    floe_buf_view_append(out, bytes);
    floe_buf_byte(out, 0);
}

/* Describes such a chunk. Numbers below 128 take one byte. */
static void put_7z_stream(floe_buf *out, size_t at, size_t length) {
    const uint8_t packs[] = {6, (uint8_t)at, 1, 9, (uint8_t)(length + 4), 0};
    const uint8_t coders[] = {7, 11, 1, 0, 1, 0x21, 0x21, 1, 0, 12, (uint8_t)length, 0};
    floe_buf_append(out, packs, sizeof packs);
    floe_buf_append(out, coders, sizeof coders);
}

/* Two files in one stream, and a header that is a stream too. */
static void make_7z(floe_buf *out) {
    floe_buf header = {0};
    put_bytes(out, "7z\xbc\xaf\x27\x1c\0\4");
    memset(floe_buf_extend(out, START_BYTES - START_CRC), 0, START_BYTES - START_CRC);
    put_lzma2(out, floe_view_of("onetwo"));
    put_bytes(&header, "\1\4");
    put_7z_stream(&header, 0, 6);
    put_bytes(&header, "\x08\x0d\2\x09\3\x0a\1"); /* the count of files, the first size, and checksums */
    floe_buf_le(&header, crc32(0, (const uint8_t *)"one", 3) | crc32(0, (const uint8_t *)"two", 3) << 32, 8);
    put_bytes(&header, "\0\0\5\2\x11\x09\0a\0\0\0\xe9\0\0\0\0\0"); /* the names */
    size_t at = out->len - START_BYTES;
    put_lzma2(out, floe_buf_view(&header));
    size_t next = out->len;
    floe_buf_byte(out, 0x17);
    put_7z_stream(out, at, header.len);
    floe_buf_byte(out, 0);
    floe_store_le(out->data + NEXT_OFFSET, next - START_BYTES, 8);
    floe_store_le(out->data + NEXT_SIZE, out->len - next, 8);
    floe_buf_release(&header);
}

static void mend_7z_sums(floe_buf *archive) {
    uint8_t *start = archive->data;
    if (archive->len < START_BYTES) return;
    uint64_t at = floe_load_le(start + NEXT_OFFSET, 8), length = floe_load_le(start + NEXT_SIZE, 8);
    if (floe_fits(at, length, archive->len - START_BYTES))
        floe_store_le(start + NEXT_CRC, crc32(0, start + START_BYTES + at, (uInt)length), 4);
    floe_store_le(start + START_CRC, crc32(0, start + NEXT_OFFSET, START_BYTES - NEXT_OFFSET), 4);
}

static floe_status read_bytes(void *self, uint64_t offset, void *data, size_t length, size_t *got,
                              floe_error *err) {
    (void)err;
    floe_view *archive = self;
    if (offset > archive->len) abort();
    memcpy(data, archive->data + offset, *got = (size_t)floe_min(length, archive->len - offset));
    return FLOE_OK;
}

static void ignore(void *self, const char *message) { (void)self, (void)message; }

static floe_status unpack(const floe_unpacker *unpacker, floe_view archive, uint64_t length) {
    floe_archive_input input = {length, read_bytes, ignore, &archive};
    void *reader;
    floe_status s = unpacker->open(&input, &reader, NULL);
    if (s) return s;
    for (floe_member member;
         member = (floe_member){0}, !(s = unpacker->next(reader, &member, NULL)) && member.name;) {
        uint8_t start[100];
        size_t got;
        if ((s = unpacker->read(reader, start, sizeof start, &got, NULL))) break;
    }
    unpacker->close(reader);
    return s;
}

/* Whatever is accepted makes a sound store. */
static floe_status import(const floe_unpacker *unpacker, floe_view archive, bool with_options) {
    static const floe_tuning tuning = {.pack.max_rows = 3, .no_threads = true};
    char path[32];
    int fd = memfd_create("archive", 0);
    if (floe_write_all(fd, archive)) abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    floe_store_options options = {sizeof options, FLOE_STORE_CREATE, .cache_dir = "off"};
    floe_add_options adding = {sizeof adding, .unpacker = unpacker, .unpack_limit = LIMIT};
    if (with_options) {
        adding.flags = FLOE_ADD_UNPACK_INTO_FOLDERS;
        adding.name_encoding = "shift_jis";
    }
    floe_store *store;
    floe_txn *txn;
    must(floe_backend_open_memory(&options.backend, NULL));
    must(floe_store_open_tuned(NULL, &options, &tuning, &store, NULL));
    must(floe_txn_begin(store, NULL, &txn, NULL));
    floe_status s = floe_txn_add(txn, (const char *[]){path}, 1, &adding, NULL);
    if (!s) must(floe_txn_commit(txn, NULL, NULL));
    if (!s) must(floe_store_verify(store, NULL, NULL, NULL));
    floe_txn_free(txn);
    floe_store_close(store);
    floe_backend_close(options.backend);
    close(fd);
    return s;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const makers[])(floe_buf *) = {make_tar, make_gzip, make_zip, make_7z};
    const floe_unpacker *unpacker = floe_archive_unpacker();
    if (!unpacker) abort();
    if (!size) return 0;
    floe_buf archive = {0};
    void (*make)(floe_buf *) = makers[data[0] % FLOE_COUNT(makers)];
    make(&archive);
    apply_edits(&archive, floe_view_at(data + 1, size - 1));
    if (make == make_tar) mend_tar_sums(&archive);
    if (make == make_7z) mend_7z_sums(&archive);
    floe_view bytes = floe_buf_view(&archive);
    floe_status s = data[0] >> 6 == 3
                        ? import(unpacker, bytes, data[0] & 32)
                        : refused(unpack(unpacker, bytes, data[0] >> 6 ? bytes.len : FLOE_UNKNOWN_LENGTH));
    if (s != FLOE_INVALID && s != FLOE_EXISTS) refused(s);
    if (s && size == 1) abort();
    floe_buf_release(&archive);
    return 0;
}
