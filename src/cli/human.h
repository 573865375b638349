/* Numbers, times and modes as text. Each result is a value, so it can be used right in a printf. */
#ifndef CLI_HUMAN_H
#define CLI_HUMAN_H

#include <stdint.h>

typedef struct {
    char text[64];
} cli_text;

/* "1,234" */
cli_text cli_number(uint64_t n);
/* "1 file", "1,234 files" */
cli_text cli_count(uint64_t n, const char *noun);
/* "512 B", "1.5 MiB" */
cli_text cli_size(uint64_t bytes);
/* ISO 8601 in UTC, to the second and to the microsecond. */
cli_text cli_time(int64_t time_us);
cli_text cli_exact_time(int64_t time_us);
/* "-rw-r--r--" */
cli_text cli_mode(uint32_t mode);
/* As the table has it: "XXH3:" and 16 hex digits. */
cli_text cli_checksum(uint64_t checksum);

#endif
