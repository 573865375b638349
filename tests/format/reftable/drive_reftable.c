/* Works on a stack for test_reftable_git.py.
 *
 *     drive_reftable FOLDER refs | logs | compact [BEFORE_TIME]
 *     drive_reftable FOLDER find | objects                             names or ids, one a line, on stdin
 *     drive_reftable FOLDER add BLOCK_SIZE aligned|unaligned           transactions on stdin
 *
 * A transaction is lines of `NAME delete`, `NAME symbolic TARGET`, `NAME object ID [PEELED]`,
 * `NAME log OLD NEW TIME ZONE MESSAGE` or `NAME unlog UPDATE_INDEX`, with a tab after NAME. An empty line
 * ends it. */
#include "support/check.h"

#include "util/text.h"

#include <floeberg/reftable.h>

#include <stdio.h>

enum { MOST_RECORDS = 20000 };

static void print_id(floe_view id) {
    if (id.len) putchar(' ');
    for (size_t i = 0; i < id.len; i++) printf("%02x", id.data[i]);
}

static void print_ref(const floe_reftable_ref *ref) {
    fputs((const char *)ref->name.data, stdout);
    if (ref->type == FLOE_REFTABLE_SYMBOLIC)
        printf(" %.*s", (int)ref->value.len, ref->value.data);
    else
        print_id(ref->value);
    print_id(ref->peeled);
    putchar('\n');
}

static void print_refs(floe_reftable_iter *it) {
    for (const floe_reftable_ref *ref;; print_ref(ref)) {
        assert_ok(floe_reftable_iter_next_ref(it, &ref, &test_error));
        if (!ref) return;
    }
}

static void print_logs(floe_reftable_iter *it) {
    for (const floe_reftable_log *log;;) {
        assert_ok(floe_reftable_iter_next_log(it, &log, &test_error));
        if (!log) return;
        printf("%s %" PRIu64, log->name.data, log->update_index);
        print_id(log->old_id);
        print_id(log->new_id);
        printf(" %.*s <%.*s> %" PRIu64 " %+05d %.*s", (int)log->committer.len, log->committer.data,
               (int)log->email.len, log->email.data, log->time_s, log->zone, (int)log->message.len,
               log->message.data);
        if (!log->message.len) putchar('\n');
    }
}

static char *word(char **line) { return *line ? strsep(line, " ") : ""; }

/* Decodes in place. */
static floe_view id_from(char *hex) {
    size_t length = strlen(hex) / 2;
    for (size_t i = 0; i < length; i++) {
        uint64_t byte;
        require(floe_parse_hex(floe_view_at(hex + 2 * i, 2), &byte));
        hex[i] = (char)byte;
    }
    return floe_view_at(hex, length);
}

static floe_reftable_log parse_log(floe_view name, char *line) {
    floe_reftable_log log = {
        .name = name, .committer = floe_view_of("Floe Berg"), .email = floe_view_of("floe@example.com")};
    log.old_id = id_from(word(&line));
    log.new_id = id_from(word(&line));
    log.time_s = strtoull(word(&line), NULL, 10);
    log.zone = (int16_t)strtol(word(&line), NULL, 10);
    log.message = floe_view_of(line);
    return log;
}

static floe_reftable_ref parse_ref(floe_view name, const char *verb, char *line) {
    floe_reftable_ref ref = {.name = name};
    if (!strcmp(verb, "symbolic")) {
        ref.type = FLOE_REFTABLE_SYMBOLIC;
        ref.value = floe_view_of(line);
    } else if (!strcmp(verb, "object")) {
        ref.value = id_from(word(&line));
        ref.peeled = id_from(word(&line));
        ref.type = ref.peeled.len ? FLOE_REFTABLE_PEELED : FLOE_REFTABLE_OBJECT;
    }
    return ref;
}

static floe_status add(floe_reftable_stack *stack, char *input) {
    static floe_reftable_ref refs[MOST_RECORDS];
    static floe_reftable_log logs[MOST_RECORDS];
    for (size_t ref_count = 0, log_count = 0; input;) {
        char *line = strsep(&input, "\n");
        floe_view name = floe_view_of(strsep(&line, "\t"));
        const char *verb = word(&line);
        require(ref_count < MOST_RECORDS && log_count < MOST_RECORDS);
        if (!*verb) {
            FLOE_TRY(floe_reftable_stack_add(stack, refs, ref_count, logs, log_count, &test_error));
            ref_count = log_count = 0;
        } else if (!strcmp(verb, "log")) {
            logs[log_count++] = parse_log(name, line);
        } else if (!strcmp(verb, "unlog")) {
            uint64_t update_index = strtoull(word(&line), NULL, 10);
            logs[log_count++] =
                (floe_reftable_log){.name = name, .update_index = update_index, .deleted = true};
        } else {
            refs[ref_count++] = parse_ref(name, verb, line);
        }
    }
    return FLOE_OK;
}

static void query(floe_reftable_stack *stack, const char *command, char *input) {
    floe_reftable_iter_options options = FLOE_REFTABLE_ITER_OPTIONS_INIT;
    if (!strcmp(command, "logs")) options.kind = FLOE_REFTABLE_LOGS;
    floe_reftable_iter *it;
    assert_ok(floe_reftable_stack_iter_new(stack, &options, &it, &test_error));
    if (!strcmp(command, "refs")) print_refs(it);
    if (!strcmp(command, "logs")) print_logs(it);
    while (input && *input) {
        char *line = strsep(&input, "\n");
        if (!strcmp(command, "objects")) {
            assert_ok(floe_reftable_iter_seek_object(it, id_from(line), &test_error));
            print_refs(it);
        } else {
            const floe_reftable_ref *ref;
            assert_ok(floe_reftable_iter_find(it, floe_view_of(line), &ref, &test_error));
            if (ref) print_ref(ref);
        }
    }
    floe_reftable_iter_free(it);
}

int main(int count, char **words) {
    require(count >= 3);
    floe_reftable_writer_options tables = FLOE_REFTABLE_WRITER_OPTIONS_INIT;
    if (count == 5) {
        tables.block_size = (uint32_t)strtoul(words[3], NULL, 10);
        tables.unaligned = !strcmp(words[4], "unaligned");
    }
    floe_buf input = {0};
    for (int byte; (byte = getchar()) != EOF;) floe_buf_byte(&input, (uint8_t)byte);
    floe_buf_byte(&input, 0);
    require(!input.failed);

    floe_reftable_stack_options options = {sizeof options, &tables, .lock_timeout_ms = 60000};
    floe_reftable_expiry expiry = {sizeof expiry,
                                   .before_time_s = count == 4 ? strtoull(words[3], NULL, 10) : 0};
    floe_reftable_stack *stack;
    floe_status s = floe_reftable_stack_open(words[1], &options, &stack, &test_error);
    if (!s && !strcmp(words[2], "add"))
        s = add(stack, (char *)input.data);
    else if (!s && !strcmp(words[2], "compact"))
        s = floe_reftable_stack_compact(stack, &expiry, &test_error);
    else if (!s)
        query(stack, words[2], (char *)input.data);
    floe_reftable_stack_close(stack);
    floe_buf_release(&input);
    if (s) fprintf(stderr, "%s\n", test_error.message);
    return s != FLOE_OK;
}
