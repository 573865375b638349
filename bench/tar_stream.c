/* Writes a tar stream of small, incompressible files, faster than any reader takes it.
 *
 *     tar_stream FILES
 *
 * File N is named as in name_of, and its content starts with that name. The order is scrambled, as it is in
 * the shards that people train on. */
#include "files.h"
#include "measure.h"

enum { BLOCK = 512, FILE_BYTES = 200, STRIDE = 1000003 /* a prime */ };
enum { MODE_AT = 100, SIZE_AT = 124, TIME_AT = 136, SUM_AT = 148, TYPE_AT = 156, MAGIC_AT = 257 };

static void write_member(uint64_t number) {
    uint8_t member[2 * BLOCK] = {0};
    char *header = (char *)member;
    name_of(number, header);
    memcpy(header + MODE_AT, "0000644", 8);
    snprintf(header + SIZE_AT, 12, "%011o", FILE_BYTES);
    memcpy(header + TIME_AT, "14000000000", 12);
    memset(header + SUM_AT, ' ', 8);
    header[TYPE_AT] = '0';
    memcpy(header + MAGIC_AT, "ustar\00000", 9);
    unsigned sum = 0;
    for (size_t at = 0; at < BLOCK; at++) sum += member[at];
    snprintf(header + SUM_AT, 8, "%06o", sum & 0777777);
    fill_file(number, member + BLOCK, FILE_BYTES);
    expect(fwrite(member, sizeof member, 1, stdout) == 1, "cannot write");
}

int main(int count, char **words) {
    static const uint8_t end[2 * BLOCK];
    static char buffer[1 << 16];
    expect(count == 2, "usage: tar_stream FILES");
    uint64_t files = number_argument(words[1]);
    expect(files % STRIDE, "that number of files cannot be scrambled");
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    for (uint64_t i = 0; i < files; i++) write_member(i * STRIDE % files);
    expect(fwrite(end, sizeof end, 1, stdout) == 1 && !fflush(stdout), "cannot write");
    return 0;
}
