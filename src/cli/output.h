/* Standard output. It is buffered, and its first failure sticks: print freely, and check now and then. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <floeberg/base.h>

#include <string.h>

static inline floe_view cli_view_of(const char *text) {
    return (floe_view){(const uint8_t *)text, strlen(text)};
}

bool cli_output_is_terminal(void);

/* Bytes, such as a file's. The functions for text that follow also take the progress bar away. */
void cli_write(const void *data, size_t length);
void cli_print(const char *text);
/* For up to a line of the command's own text. A user's text goes through the two functions below. */
void cli_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_print_hex(floe_view bytes);

/* As it is or, if it holds control characters or is not UTF-8, as a shell would take it: $'a\nb'. */
void cli_print_safely(floe_view text);
/* Safely on a terminal, and byte for byte anywhere else. */
void cli_print_path(const char *path);
/* The length of the character that `text` starts with, or 0 if it is a control character or not UTF-8. */
size_t cli_printable_length(floe_view text);

/* Fails if a write has failed, or if the command is to stop. */
floe_status cli_output_check(floe_error *err);
/* Writes what is buffered. Fails if any write has. */
floe_status cli_output_flush(floe_error *err);
floe_sink cli_output_sink(void);

#endif
