/* Standard output: buffering, failures, and text that is safe for a terminal. */
#include "output.h"

#include "process.h"
#include "report.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static uint8_t buffer[1 << 16];
static size_t buffered;
static int failure; /* the errno of the first write that failed */

bool cli_output_is_terminal(void) {
    static int answer = -1;
    if (answer < 0) answer = isatty(STDOUT_FILENO);
    return answer;
}

static void write_through(const uint8_t *data, size_t length) {
    while (length && !failure) {
        ssize_t n = write(STDOUT_FILENO, data, length);
        if (n >= 0) {
            data += n;
            length -= (size_t)n;
            if (length && cli_stop_signal()) failure = EINTR;
        } else if (!cli_may_retry(STDOUT_FILENO, POLLOUT)) {
            failure = errno;
        }
    }
    if (failure == EPIPE) cli_stop(SIGPIPE);
}

static void drain(void) {
    write_through(buffer, buffered);
    buffered = 0;
}

void cli_write(const void *data, size_t length) {
    if (length > sizeof buffer - buffered) drain();
    if (length > sizeof buffer) {
        write_through(data, length);
    } else if (length) {
        memcpy(buffer + buffered, data, length);
        buffered += length;
    }
}

void cli_print(const char *text) {
    cli_progress_hide();
    cli_write(text, strlen(text));
}

void cli_printf(const char *format, ...) {
    char line[512];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    cli_print(line);
}

void cli_print_hex(floe_view bytes) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.len; i++)
        cli_write((char[]){digits[bytes.data[i] >> 4], digits[bytes.data[i] & 15]}, 2);
}

size_t cli_printable_length(floe_view text) {
    uint8_t first = text.data[0];
    if (first < 0x80) return first >= 0x20 && first != 0x7f;
    size_t n = floe_utf8_length(text);
    bool c1_control = n == 2 && first == 0xc2 && text.data[1] < 0xa0;
    return c1_control ? 0 : n;
}

static bool is_printable(floe_view text) {
    for (size_t at = 0, n; at < text.len; at += n)
        if (!(n = cli_printable_length((floe_view){text.data + at, text.len - at}))) return false;
    return true;
}

void cli_print_safely(floe_view text) {
    cli_progress_hide();
    if (is_printable(text)) {
        cli_write(text.data, text.len);
        return;
    }
    cli_print("$'");
    for (size_t at = 0, n; at < text.len; at += n ? n : 1) {
        uint8_t c = text.data[at];
        n = cli_printable_length((floe_view){text.data + at, text.len - at});
        if (c == '\'' || c == '\\') cli_print("\\");
        if (n)
            cli_write(text.data + at, n);
        else if (c == '\n' || c == '\t')
            cli_print(c == '\n' ? "\\n" : "\\t");
        else
            cli_printf("\\x%02x", c);
    }
    cli_print("'");
}

void cli_print_path(const char *path) {
    if (cli_output_is_terminal())
        cli_print_safely(cli_view_of(path));
    else
        cli_print(path);
}

floe_status cli_output_check(floe_error *err) {
    if (!failure || cli_stop_signal()) return cli_check_stop(err);
    return floe_error_set(err, FLOE_IO, "cannot write to standard output: %s", strerror(failure));
}

floe_status cli_output_flush(floe_error *err) {
    drain();
    return failure ? cli_output_check(err) : FLOE_OK;
}

static floe_status write_to_output(void *unused, floe_view bytes, floe_error *err) {
    (void)unused;
    cli_write(bytes.data, bytes.len);
    return cli_output_check(err);
}

floe_sink cli_output_sink(void) { return (floe_sink){.write = write_to_output}; }
