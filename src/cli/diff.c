/* floeberg diff */
#include "human.h"
#include "json.h"
#include "output.h"
#include "report.h"
#include "session.h"

#include <floeberg/history.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { SHOWN_BYTES = 40, KEYS_OF_A_FILE = 8, KEYS_OF_SUMMARY = 20 };

typedef struct {
    char text[SHOWN_BYTES + sizeof "..."];
} short_text;

typedef struct {
    short_text key;
    uint64_t changed, not_compared;
} key_count;

typedef struct {
    const cli_call *call;
    bool says_what; /* has changed in each file */
    floe_diff_summary summary;
    key_count commonest[KEYS_OF_SUMMARY];
    uint64_t keys;
} printing;

/* The start of a user's text, with a question mark for each control character. NULL was not fetched. */
static short_text shortened(const char *text) {
    short_text out = {""};
    floe_view rest = cli_view_of(text ? text : "[...]");
    size_t length = 0;
    while (rest.len) {
        size_t n = cli_printable_length(rest), step = n ? n : 1;
        if (length + step > SHOWN_BYTES) break;
        memcpy(out.text + length, n ? (const char *)rest.data : "?", step);
        length += step;
        rest = (floe_view){rest.data + step, rest.len - step};
    }
    if (rest.len) memcpy(out.text + length, "...", 3);
    return out;
}

static const char *letter_of(const floe_diff_entry *change) {
    return change->from ? "R" : cli_change_letter(change->kind);
}

static void add_what_to_json(const floe_diff_entry *change) {
    cli_json_bool("content_changed", change->content_changed);
    cli_json_open("attributes_changed", '{');
    for (size_t i = 0; i < change->attribute_count; i++) {
        cli_json_open(change->attributes[i].key, '[');
        cli_json_embed(NULL, change->attributes[i].before);
        cli_json_embed(NULL, change->attributes[i].after);
        cli_json_close(']');
    }
    cli_json_close('}');
}

static floe_status print_as_json(void *unused, const floe_diff_entry *change, floe_error *err) {
    bool replaced = change->kind == FLOE_CHANGE_REPLACED;
    (void)unused;
    cli_json_begin();
    cli_json_string("change", letter_of(change));
    cli_json_string("path", change->path);
    if (change->from) {
        cli_json_string("from", change->from);
        cli_json_bool("replaced", replaced);
    }
    if (change->from || replaced) add_what_to_json(change);
    cli_json_end();
    return cli_output_check(err);
}

static void print_what(const floe_diff_entry *change) {
    bool replaced = change->kind == FLOE_CHANGE_REPLACED;
    const char *start = !replaced                 ? NULL
                        : change->from            ? "over another file"
                        : change->content_changed ? "content"
                                                  : NULL;
    size_t printed = start != NULL, keys = 0;
    if (start) cli_printf("\t%s", start);
    for (size_t i = 0; i < change->attribute_count; i++) {
        const floe_attribute_change *one = &change->attributes[i];
        if (one->compared && ++keys <= KEYS_OF_A_FILE)
            cli_printf("%s%s: %s -> %s", printed++ ? ", " : "\t", shortened(one->key).text,
                       shortened(one->before).text, shortened(one->after).text);
    }
    if (keys > KEYS_OF_A_FILE) cli_printf(", and %s", cli_count(keys - KEYS_OF_A_FILE, "more key").text);
    if (!printed && replaced) cli_print("\ttime or mode");
}

static floe_status print_as_text(void *context, const floe_diff_entry *change, floe_error *err) {
    const printing *p = context;
    /* A path may hold a tab, so only a NUL tells the two of a move apart for certain. */
    bool nul = cli_has(p->call, FLAG_NULL);
    cli_printf("%s\t", letter_of(change));
    if (change->from) {
        cli_print_path(change->from);
        cli_write(nul ? "" : "\t", 1);
    }
    cli_print_path(change->path);
    if (p->says_what) print_what(change);
    cli_write(nul ? "" : "\n", 1);
    return cli_output_check(err);
}

static floe_status note_key(void *context, const floe_key_count *count, floe_error *err) {
    printing *p = context;
    size_t at = p->keys < KEYS_OF_SUMMARY ? (size_t)p->keys : KEYS_OF_SUMMARY;
    (void)err;
    for (; at && p->commonest[at - 1].changed < count->changed; at--)
        if (at < KEYS_OF_SUMMARY) p->commonest[at] = p->commonest[at - 1];
    if (at < KEYS_OF_SUMMARY)
        p->commonest[at] = (key_count){shortened(count->key), count->changed, count->not_compared};
    p->keys++;
    return FLOE_OK;
}

static void print_summary(const printing *p, void (*print)(const char *, ...)) {
    const floe_diff_summary *s = &p->summary;
    print("From version %" PRIu64 " to %" PRIu64 ": ", s->from_version, s->to_version);
    if (!s->added && !s->removed && !s->moved && !s->changed) {
        print("no changes\n");
        return;
    }
    print("%s added, %s removed, %s moved, %s changed\n", cli_number(s->added).text,
          cli_number(s->removed).text, cli_number(s->moved).text, cli_number(s->changed).text);
    if (s->content_changed) print("  content: %s\n", cli_count(s->content_changed, "file").text);
    if (s->attributes_changed) print("  labels: %s\n", cli_count(s->attributes_changed, "file").text);
    const key_count *end = p->commonest + (p->keys < KEYS_OF_SUMMARY ? p->keys : KEYS_OF_SUMMARY);
    for (const key_count *k = p->commonest; k < end && k->changed; k++)
        print("    %s: %s\n", k->key.text, cli_number(k->changed).text);
    if (p->keys > KEYS_OF_SUMMARY)
        print("    and %s\n", cli_count(p->keys - KEYS_OF_SUMMARY, "more key").text);
    for (const key_count *k = p->commonest; k < end; k++)
        if (k->not_compared)
            print("  not compared without -l: %s, in %s\n", k->key.text,
                  cli_count(k->not_compared, "file").text);
}

static __attribute__((format(printf, 1, 2))) void print_aside(const char *format, ...) {
    va_list args;
    va_start(args, format);
    cli_progress_hide();
    vfprintf(stderr, format, args);
    va_end(args);
}

static void begin_json_summary(void) {
    cli_json_begin();
    cli_json_open("keys", '{');
}

static floe_status print_key_as_json(void *context, const floe_key_count *count, floe_error *err) {
    printing *p = context;
    if (!p->keys++) begin_json_summary();
    cli_json_uint(count->key, count->changed);
    return cli_output_check(err);
}

static void finish_json_summary(const printing *p) {
    const floe_diff_summary *s = &p->summary;
    if (!p->keys) begin_json_summary();
    cli_json_close('}');
    cli_json_uint("from_version", s->from_version);
    cli_json_uint("to_version", s->to_version);
    cli_json_uint("added", s->added);
    cli_json_uint("removed", s->removed);
    cli_json_uint("moved", s->moved);
    cli_json_uint("changed", s->changed);
    cli_json_uint("content_changed", s->content_changed);
    cli_json_uint("attributes_changed", s->attributes_changed);
    cli_json_end();
}

static floe_status compare(printing *p, uint64_t flags, floe_diff_visitor visit,
                           floe_key_count_visitor visit_key, floe_error *err) {
    const cli_call *call = p->call;
    const cli_words *words = &call->operands;
    floe_diff_options options = {sizeof options, flags, &p->summary, visit_key, call->filter};
    if (cli_has(call, FLAG_NO_MOVES)) options.flags |= FLOE_DIFF_NO_MOVES;
    return floe_store_changes(call->store, words->items[1], words->count > 2 ? words->items[2] : NULL,
                              &options, visit, p, err);
}

static floe_status run(cli_call *call, floe_error *err) {
    bool json = cli_has(call, FLAG_JSON), is_long = cli_has(call, FLAG_LONG);
    uint64_t for_people = is_long ? FLOE_DIFF_SHORT_VALUES : FLOE_DIFF_SPARE_HEAVY;
    printing p = {call, is_long || (cli_output_is_terminal() && !cli_has(call, FLAG_NULL)),
                  .summary = FLOE_DIFF_SUMMARY_INIT};
    CLI_TRY(cli_open_store(call, 0, err));
    if (json && cli_has(call, FLAG_SUMMARY)) {
        CLI_TRY(compare(&p, FLOE_DIFF_SHORT_VALUES, NULL, print_key_as_json, err));
        finish_json_summary(&p);
    } else if (json) {
        CLI_TRY(compare(&p, FLOE_DIFF_ATTRIBUTES, print_as_json, NULL, err));
    } else if (cli_has(call, FLAG_SUMMARY)) {
        CLI_TRY(compare(&p, for_people, NULL, note_key, err));
        print_summary(&p, cli_printf);
    } else if (cli_has(call, FLAG_QUIET)) {
        CLI_TRY(compare(&p, p.says_what ? for_people : 0, print_as_text, NULL, err));
    } else {
        CLI_TRY(compare(&p, for_people, print_as_text, note_key, err));
        CLI_TRY(cli_output_flush(err));
        print_summary(&p, print_aside); /* scripts take each line of standard output for a change */
    }
    return FLOE_OK;
}

const cli_command cli_diff = {
    .name = "diff",
    .operands = {"STORE", "REF", "[REF]"},
    .flags = FLAGS_OF_READS | FLAG(LONG) | FLAG(NULL) | FLAG(NO_MOVES) | FLAG(SUMMARY) | FLAG(FILTER),
    .summary = "list the files that differ between two versions",
    .description =
        "Prints A (added), M (modified) or D (deleted), a tab and the path, for each change from the\n"
        "first REF to the second, which is main by default. A REF is a version, tag, branch or time.\n"
        "For a moved file it prints R, its old path and its new path. On a terminal, or with -l, each\n"
        "line also says what has changed, with old and new labels. A summary goes to standard error.",
    .examples =
        {
            {"store train-v1", "what has changed since that tag"},
            {"store main review", "how that branch differs from main"},
            {"store train-v1 --summary", "only how many files, and by which keys"},
            {"store 4 5 --json", "whole values, old and new, for a script"},
        },
    .run = run,
};
