/* The completion script for zsh: a call of _arguments for each command. */
#include "completion.h"
#include "output.h"

static const char opening[] =
    "#compdef floeberg\n"
    "# zsh completion, from 'floeberg completion zsh'\n"
    "\n"
    "_floeberg_files() { _files \"$@\" }\n"
    "_floeberg_folders() { _files -/ \"$@\" }\n"
    "_floeberg_shells() { compadd \"$@\" bash zsh }\n"
    "_floeberg_nothing() { _message value }\n"
    "\n"
    "_floeberg_paths() {\n"
    "    local store=${(Q)line[1]} folder= ret=1\n"
    "    local -a found\n"
    "    [[ $store == '~/'* ]] && store=$HOME/${store:2}\n"
    "    [[ $PREFIX == */* ]] && folder=${(Q)PREFIX%/*}\n"
    "    found=(${(0)\"$($program ls -q0 -- \"$store\" \"$folder/\" 2>/dev/null | head -zn 20000)\"})\n"
    "    compadd -S '' \"$@\" -- ${(M)found:#*/} && ret=0\n"
    "    compadd \"$@\" -- ${found:#*/} && ret=0\n"
    "    return ret\n"
    "}\n"
    "\n"
    "_floeberg() {\n"
    "    local curcontext=$curcontext state state_descr line program=${(Q)words[1]}\n"
    "    local -A opt_args\n"
    "    local -a commands=(\n";

static const char ending[] =
    "    help) _describe command commands ;;\n"
    "    esac\n"
    "}\n"
    "\n"
    "if [[ $funcstack[1] == _floeberg ]]; then _floeberg \"$@\"; else compdef _floeberg floeberg; fi\n";

/* For the inside of single quotes. The `special` characters get a backslash. */
static void print_escaped(const char *text, const char *special) {
    for (; *text; text++) {
        if (*text == '\'') cli_print("'\\'");
        if (strchr(special, *text)) cli_print("\\");
        cli_write(text, 1);
    }
}

static void print_spelling(const cli_flag *flag, bool as_letter) {
    cli_printf(" \\\n        '%s", flag->repeats ? "*" : "");
    if (as_letter)
        cli_printf("-%c%s[", flag->letter, flag->value ? "+" : "");
    else
        cli_printf("--%s%s[", flag->name, flag->value ? "=" : "");
    print_escaped(flag->help, "[]\\");
    cli_print("]");
    if (flag->value) {
        cli_print(":");
        print_escaped(flag->value, ":");
        cli_printf(":_floeberg_%s", cli_completion_kind(flag->value, false));
    }
    cli_print("'");
}

static void print_flags(uint64_t set) {
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!cli_flag_is_in(id, set)) continue;
        print_spelling(&cli_flags[id], false);
        if (cli_flags[id].letter) print_spelling(&cli_flags[id], true);
    }
}

static void print_command(const cli_command *command) {
    cli_printf("    %s) _arguments -s -S", command->name);
    print_flags(command->flags | FLAGS_OF_ALL);
    for (size_t i = 0; i < CLI_MAX_OPERANDS && command->operands[i]; i++) {
        const char *form = command->operands[i];
        cli_printf(" \\\n        '%s:%s:_floeberg_%s'", strstr(form, "...") ? "*" : "", form,
                   cli_completion_kind(form, true));
    }
    cli_print(" ;;\n");
}

void cli_print_zsh_completion(const cli_command *const *commands) {
    cli_print(opening);
    for (const cli_command *const *each = commands; *each; each++) {
        cli_printf("        '%s:", (*each)->name);
        print_escaped((*each)->summary, "\\");
        cli_print("'\n");
    }
    cli_print("    )\n    _arguments -C -A '-*'");
    print_flags(FLAGS_OF_ALL | FLAG(VERSION));
    cli_print(" \\\n        ':COMMAND:->command' '*::ARGUMENT:->argument' && return\n"
              "    [[ $state == command ]] && { _describe command commands; return }\n"
              "    case $words[1] in\n");
    for (const cli_command *const *each = commands; *each; each++) print_command(*each);
    cli_print(ending);
}
