/* Turns the command line into a call, and checks it against the tables. */
#include "call.h"

#include "suggest.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct {
    cli_call *call;
    char **next, **end;
} parser;

const cli_flag cli_flags[FLAG_COUNT] = {
#define CLI_FLAG(id, ...) {__VA_ARGS__},
#include "flag_table.h"
};

floe_status cli_words_add(cli_words *words, const char *word, floe_error *err) {
    if (words->count == words->capacity) {
        size_t capacity = words->capacity ? 2 * words->capacity : 8;
        const char **items = realloc(words->items, capacity * sizeof *items);
        if (!items) return cli_no_memory(err);
        words->items = items;
        words->capacity = capacity;
    }
    char *copy = strdup(word);
    if (!copy) return cli_no_memory(err);
    words->items[words->count++] = copy;
    return FLOE_OK;
}

static void release_words(cli_words *words) {
    for (size_t i = 0; i < words->count; i++) free((void *)words->items[i]);
    free(words->items);
}

static uint64_t accepted_flags(const cli_call *call) {
    return call->command ? call->command->flags | call->command->idle_flags | FLAGS_OF_ALL | FLAG(VERSION)
                         : UINT64_MAX;
}

/* What other programs call the same thing. */
static const char *command_known_as(const char *word) {
    static const char *const names[][2] = {
        {"put", "add"},     {"upload", "add"},       {"import", "add"}, {"sync", "add"},
        {"init", "add"},    {"list", "ls"},          {"read", "cat"},   {"download", "get"},
        {"extract", "get"}, {"export", "get"},       {"remove", "rm"},  {"delete", "rm"},
        {"del", "rm"},      {"move", "mv"},          {"rename", "mv"},  {"copy", "cp"},
        {"history", "log"}, {"status", "info"},      {"du", "info"},    {"check", "verify"},
        {"fsck", "verify"}, {"version", "--version"}};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!strcmp(word, names[i][0])) return names[i][1];
    return NULL;
}

/* A guess at a mistyped word must not lead anyone to these. */
static bool destroys(const char *command) {
    return !strcmp(command, "purge") || !strcmp(command, "gc") || !strcmp(command, "rm");
}

static floe_status take_command(parser *p, const char *name, floe_error *err) {
    cli_suggestion suggestion = {.typed = name, .length = strlen(name)};
    for (const cli_command *const *command = p->call->commands; *command; command++) {
        if (!strcmp(name, (*command)->name)) {
            p->call->command = *command;
            return FLOE_OK;
        }
        cli_suggestion_consider(&suggestion, (*command)->name);
    }
    if (suggestion.best && destroys(suggestion.best)) suggestion.best = NULL;
    if (!strcmp(name, "help")) {
        p->call->given |= FLAG(HELP);
        return FLOE_OK;
    }
    if (!strcmp(name, "umount") || !strcmp(name, "unmount"))
        return cli_misuse(p->call, err, "unknown command '%s'; 'fusermount3 -u FOLDER' ends a mount", name);
    cli_suggestion_consider(&suggestion, "help");
    if (command_known_as(name)) suggestion.best = command_known_as(name);
    if (!suggestion.best) return cli_misuse(p->call, err, "unknown command '%.200s'", name);
    return cli_misuse(p->call, err, "unknown command '%s'; did you mean '%s'?", name, suggestion.best);
}

/* `value` is what was attached to the flag, or NULL. */
static floe_status take_flag(parser *p, int id, const char *value, floe_error *err) {
    cli_call *call = p->call;
    const cli_flag *flag = &cli_flags[id];
    call->given |= UINT64_C(1) << id;
    if (!flag->value) return value ? cli_misuse(call, err, "--%s takes no value", flag->name) : FLOE_OK;
    if (!value && p->next < p->end) value = *p->next++;
    if (!value || (!*value && !flag->may_be_empty))
        return cli_misuse(call, err, "--%s needs a value: %s", flag->name, flag->value);
    if (call->values[id].count && !flag->repeats)
        return cli_misuse(call, err, "--%s is given twice", flag->name);
    return cli_words_add(&call->values[id], value, err);
}

static floe_status refuse_flag(cli_call *call, const char *word, floe_error *err) {
    const char *name = word + (word[1] == '-' ? 2 : 1);
    cli_suggestion suggestion = {.typed = name, .length = strcspn(name, "=")};
    for (int id = 0; id < FLAG_COUNT && suggestion.length > 1; id++)
        if (cli_flag_is_in(id, accepted_flags(call)))
            cli_suggestion_consider(&suggestion, cli_flags[id].name);
    /* One letter in the wrong case. */
    for (int id = 0; id < FLAG_COUNT && suggestion.length == 1; id++)
        if (cli_flag_is_in(id, accepted_flags(call)) && cli_flags[id].letter == tolower((unsigned char)*name))
            suggestion.best = cli_flags[id].name;
    if (suggestion.best)
        return cli_misuse(call, err, "unknown flag '%.200s'; did you mean '--%s'?", word, suggestion.best);
    return cli_misuse(call, err, "unknown flag '%.200s'; a path that starts with a dash goes after --", word);
}

/* The flag that "name" or "name=value" names, or -1. */
static int find_by_name(const char *text) {
    size_t length = strcspn(text, "=");
    for (int id = 0; id < FLAG_COUNT; id++)
        if (!strncmp(cli_flags[id].name, text, length) && !cli_flags[id].name[length]) return id;
    return -1;
}

static int find_by_letter(char letter) {
    for (int id = 0; id < FLAG_COUNT; id++)
        if (cli_flags[id].letter == letter) return id;
    return -1;
}

static floe_status take_long_flag(parser *p, const char *word, floe_error *err) {
    int id = find_by_name(word + 2);
    if (id < 0) return refuse_flag(p->call, word, err);
    const char *equals = strchr(word, '=');
    return take_flag(p, id, equals ? equals + 1 : NULL, err);
}

static floe_status take_letters(parser *p, const char *word, floe_error *err) {
    /* Or "-mirror" would be the message "irror". */
    if (find_by_name(word + 1) >= 0) return refuse_flag(p->call, word, err);
    for (const char *letter = word + 1; *letter; letter++) {
        int id = find_by_letter(*letter);
        if (id < 0) return refuse_flag(p->call, word, err);
        if (cli_flags[id].value) return take_flag(p, id, letter[1] ? letter + 1 : NULL, err);
        CLI_TRY(take_flag(p, id, NULL, err));
    }
    return FLOE_OK;
}

static floe_status check_flags(cli_call *call, floe_error *err) {
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!cli_flag_is_in(id, call->given & ~accepted_flags(call))) continue;
        const cli_flag *flag = &cli_flags[id];
        if (!flag->letter)
            return cli_misuse(call, err, "%s does not take --%s", call->command->name, flag->name);
        return cli_misuse(call, err, "%s does not take -%c (--%s)", call->command->name, flag->letter,
                          flag->name);
    }
    return FLOE_OK;
}

/* An empty operand is refused: it is most often a shell variable that was not set. */
static floe_status check_operands(cli_call *call, floe_error *err) {
    const cli_command *command = call->command;
    const cli_words *given = &call->operands;
    size_t used = 0;
    for (size_t i = 0; i < CLI_MAX_OPERANDS && command->operands[i]; i++) {
        const char *form = command->operands[i], *name = form + (form[0] == '[');
        int length = (int)strcspn(name, ".]");
        if (used == given->count && name == form)
            return cli_misuse(call, err, "%s needs a %.*s", command->name, length, name);
        size_t end = name[length] == '.' ? given->count : used + 1;
        for (; used < end && used < given->count; used++)
            if (!*given->items[used]) return cli_misuse(call, err, "%.*s is empty", length, name);
    }
    if (used == given->count) return FLOE_OK;
    return cli_misuse(call, err, "too many arguments for %s: '%.200s'", command->name, given->items[used]);
}

/* A value that the help shows as "one|other" must be one of the two. */
static floe_status check_choices(cli_call *call, floe_error *err) {
    for (int id = 0; id < FLAG_COUNT; id++) {
        const char *word = cli_value(call, id), *form = cli_flags[id].value;
        const char *bar = word ? strchr(form, '|') : NULL;
        if (!bar || !strcmp(word, bar + 1)) continue;
        int length = (int)(bar - form);
        if (strncmp(word, form, (size_t)length) || word[length])
            return cli_misuse(call, err, "--%s takes %.*s or %s, not '%.200s'", cli_flags[id].name, length,
                              form, bar + 1, word);
    }
    return FLOE_OK;
}

static floe_status parse_where(cli_call *call, floe_error *err) {
    const cli_words *words = &call->values[FLAG_WHERE];
    if (!(call->where = calloc(words->count + 1, sizeof *call->where))) return cli_no_memory(err);
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *equals = strchr(word, '=');
        /* These would be read as another key, and match nothing. */
        if (!equals || equals == word || strchr("!<> ", equals[-1]))
            return cli_misuse(call, err,
                              "--where takes KEY=VALUE, with no other operator and no space before it, not "
                              "'%.200s'. --filter takes any comparison",
                              word);
        call->where[i] = (floe_condition){strndup(word, (size_t)(equals - word)), equals + 1};
        if (!call->where[i].key) return cli_no_memory(err);
    }
    return FLOE_OK;
}

static floe_status parse_filter(cli_call *call, floe_error *err) {
    if (!cli_has(call, FLAG_FILTER)) return FLOE_OK;
    floe_status s = floe_expression_parse(cli_value(call, FLAG_FILTER), NULL, &call->filter, err);
    call->misused = s == FLOE_INVALID;
    return s;
}

floe_status cli_call_parse(cli_call *call, int argc, char **argv, floe_error *err) {
    parser p = {.call = call, .next = argv + 1, .end = argv + argc};
    bool flags_ended = false;
    while (p.next < p.end) {
        const char *word = *p.next++;
        if (flags_ended || word[0] != '-' || !word[1])
            CLI_TRY(call->command ? cli_words_add(&call->operands, word, err) : take_command(&p, word, err));
        else if (!strcmp(word, "--"))
            flags_ended = true;
        else
            CLI_TRY(word[1] == '-' ? take_long_flag(&p, word, err) : take_letters(&p, word, err));
    }
    if (call->given & (FLAG(HELP) | FLAG(VERSION))) return FLOE_OK;
    if (!call->command) return cli_misuse(call, err, "no command was given");
    CLI_TRY(check_flags(call, err));
    CLI_TRY(check_operands(call, err));
    CLI_TRY(check_choices(call, err));
    CLI_TRY(parse_filter(call, err));
    return parse_where(call, err);
}

void cli_call_release(cli_call *call) {
    floe_labels_free(call->labels);
    floe_store_close(call->store);
    for (const floe_condition *each = call->where; each && each->key; each++) free((char *)each->key);
    free(call->where);
    floe_expression_free(call->filter);
    release_words(&call->paths);
    release_words(&call->operands);
    for (int id = 0; id < FLAG_COUNT; id++) release_words(&call->values[id]);
}
