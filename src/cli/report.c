/* Standard error: messages and the progress bar. */
#include "report.h"

#include "human.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { BAR_CELLS = 20, REDRAW_MS = 100 };

static bool bar_is_shown, bar_has_ended;

void cli_report(const char *format, ...) {
    floe_error escaped;
    char line[sizeof escaped.message];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    floe_error_set(&escaped, FLOE_OK, "%s", line);
    cli_progress_hide();
    fprintf(stderr, "floeberg: %s\n", escaped.message);
}

void cli_report_traffic(const cli_call *call) {
    floe_io_stats store = call->store ? floe_store_io_stats(call->store) : (floe_io_stats){0};
    fprintf(stderr, "{\"requests\":%" PRIu64 ",\"bytes_read\":%" PRIu64 ",\"bytes_written\":%" PRIu64 "}\n",
            store.requests + call->traffic.requests, store.bytes_read + call->traffic.bytes_read,
            store.bytes_written + call->traffic.bytes_written);
}

bool cli_progress_is_possible(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int terminal_columns(void) {
    struct winsize size;
    return !ioctl(STDERR_FILENO, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : 80;
}

/* Replaces the terminal's last line. One that wraps could not be erased. Nothing here is coloured, but
 * whoever sets NO_COLOR gets no other escape sequence either. */
static void draw_line(const char *text) {
    const char *no_color = getenv("NO_COLOR");
    int width = terminal_columns() - 1;
    if (no_color && *no_color)
        fprintf(stderr, "\r%-*.*s\r", width, width, text);
    else
        fprintf(stderr, "\r%.*s\x1b[K", width, text);
}

/* Writes "[####    ]  50%  ", or nothing while no total is known. */
static void draw_bar(const floe_progress *progress, char *out, size_t room) {
    uint64_t total = progress->total_bytes ? progress->total_bytes : progress->total_files;
    uint64_t done = progress->total_bytes ? progress->bytes : progress->files;
    *out = 0;
    if (!total) return;
    double share = done < total ? (double)done / (double)total : 1;
    char cells[BAR_CELLS + 1] = {0};
    memset(cells, '#', (size_t)(share * BAR_CELLS));
    snprintf(out, room, "[%-*s] %3d%%  ", BAR_CELLS, cells, (int)(share * 100));
}

void cli_progress_show(void *unused, const floe_progress *progress) {
    (void)unused;
    static int64_t started_ms, drawn_ms;
    if (bar_has_ended) return;
    int64_t now = now_ms();
    if (!started_ms) started_ms = now;
    if (bar_is_shown && now - drawn_ms < REDRAW_MS) return;

    char bar[BAR_CELLS + 32], rate[96] = "", line[512];
    draw_bar(progress, bar, sizeof bar);
    if (now - started_ms >= REDRAW_MS)
        snprintf(rate, sizeof rate, ", %s/s",
                 cli_size(progress->bytes / (uint64_t)(now - started_ms) * 1000).text);
    snprintf(line, sizeof line, "%s%s, %s%s", bar, cli_count(progress->files, "file").text,
             cli_size(progress->bytes).text, rate);
    draw_line(line);
    bar_is_shown = true;
    drawn_ms = now;
}

void cli_progress_hide(void) {
    if (!bar_is_shown) return;
    draw_line("");
    bar_is_shown = false;
}

void cli_progress_end(void) {
    cli_progress_hide();
    bar_has_ended = true;
}

void cli_warn(void *unused, const char *message) {
    (void)unused;
    cli_report("warning: %s", message);
}
