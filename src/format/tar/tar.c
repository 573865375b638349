/* Tar headers, as POSIX gives them for the pax utility. */
#include "format/tar/tar.h"

#include <stdio.h>

enum { BLOCK = 512, RECORD = 20 * BLOCK, NAME_BYTES = 100 };
enum { NAME = 0, MODE = 100, UID = 108, GID = 116, SIZE = 124, TIME = 136, SUM = 148, TYPE = 156 };
enum { TARGET = 157, MAGIC = 257, VERSION = 263 };

/* The largest number in a field of 12 bytes. */
#define OCTAL_MAX UINT64_C(077777777777)
#define EXTENSION_NAME "././@PaxHeader"

static void zeros(floe_buf *out, size_t count) {
    uint8_t *to = floe_buf_extend(out, count);
    if (to) memset(to, 0, count);
}

/* The field's last byte stays NUL. */
static void put_octal(uint8_t *field, size_t width, uint64_t value) {
    for (size_t i = width - 1; i--; value >>= 3) field[i] = (uint8_t)('0' + (value & 7));
}

/* In four sums of 16 bits, which a block cannot overflow. */
static uint64_t sum_of(const uint8_t *block) {
    const uint64_t even_bytes = UINT64_C(0x00ff00ff00ff00ff);
    uint64_t sums = 0;
    for (size_t i = 0; i < BLOCK; i += 8) {
        uint64_t word = floe_load_le(block + i, 8);
        sums += (word & even_bytes) + (word >> 8 & even_bytes);
    }
    return (sums & 0xffff) + (sums >> 16 & 0xffff) + (sums >> 32 & 0xffff) + (sums >> 48);
}

static void fill_block(uint8_t *block, char type, const floe_tar_member *m) {
    memset(block, 0, BLOCK);
    memcpy(block + NAME, m->path.data, (size_t)floe_min(m->path.len, NAME_BYTES));
    if (m->target.len) memcpy(block + TARGET, m->target.data, (size_t)floe_min(m->target.len, NAME_BYTES));
    put_octal(block + MODE, 8, m->mode & 07777);
    put_octal(block + UID, 8, 0);
    put_octal(block + GID, 8, 0);
    put_octal(block + SIZE, 12, m->size > OCTAL_MAX ? 0 : m->size);
    put_octal(block + TIME, 12,
              m->modified_us < 0 ? 0 : floe_min((uint64_t)m->modified_us / 1000000, OCTAL_MAX));
    block[TYPE] = (uint8_t)type;
    memcpy(block + MAGIC, "ustar", sizeof "ustar");
    put_octal(block + VERSION, 3, 0);
    memset(block + SUM, ' ', 8);
    put_octal(block + SUM, 7, sum_of(block));
    block[SUM + 6] = 0;
}

static void put_block(floe_buf *out, char type, const floe_tar_member *member) {
    uint8_t *block = floe_buf_extend(out, BLOCK);
    if (block) fill_block(block, type, member);
}

/* A record starts with its own length, those digits included. */
static void put_record(floe_buf *out, const char *key, floe_view value) {
    size_t length = strlen(key) + value.len + strlen("0 =\n");
    for (size_t power = 10; length >= power; power *= 10) length++;
    floe_buf_printf(out, "%zu %s=", length, key);
    floe_buf_view_append(out, value);
    floe_buf_byte(out, '\n');
}

static void put_records(floe_buf *out, const floe_tar_member *m) {
    char number[32];
    if (m->path.len > NAME_BYTES) put_record(out, "path", m->path);
    if (m->target.len > NAME_BYTES) put_record(out, "linkpath", m->target);
    if (m->size > OCTAL_MAX) {
        snprintf(number, sizeof number, "%" PRIu64, m->size);
        put_record(out, "size", floe_view_of(number));
    }
    uint64_t us = m->modified_us < 0 ? 0 - (uint64_t)m->modified_us : (uint64_t)m->modified_us;
    if (m->modified_us < 0 || us % 1000000 || us / 1000000 > OCTAL_MAX) {
        snprintf(number, sizeof number, "%s%" PRIu64 ".%06" PRIu64, m->modified_us < 0 ? "-" : "",
                 us / 1000000, us % 1000000);
        put_record(out, "mtime", floe_view_of(number));
    }
}

static floe_tar_member extension_of(uint64_t size) {
    return (floe_tar_member){.path = floe_view_of(EXTENSION_NAME), .size = size, .mode = 0644};
}

void floe_tar_header(floe_buf *out, const floe_tar_member *member) {
    size_t start = out->len;
    if (!floe_buf_extend(out, BLOCK)) return;
    put_records(out, member);
    floe_tar_member extension = extension_of(out->len - start - BLOCK);
    if (extension.size) {
        fill_block(out->data + start, 'x', &extension);
        floe_tar_padding(out, extension.size);
    } else {
        out->len = start;
    }
    put_block(out, member->target.len ? '2' : '0', member);
}

void floe_tar_padding(floe_buf *out, uint64_t size) { zeros(out, (size_t)((0 - size) % BLOCK)); }

void floe_tar_end(floe_buf *out, uint64_t length) {
    size_t marker = (size_t)2 * BLOCK;
    zeros(out, marker + (size_t)((RECORD - (length + marker) % RECORD) % RECORD));
}

void floe_tar_break_off(floe_buf *out) {
    floe_tar_member extension = extension_of(BLOCK);
    put_block(out, 'x', &extension);
}
