/* floeberg completion: scripts for shells, made from the tables of commands and flags. */
#include "call.h"
#include "output.h"

/* What to offer for a value that the help calls `name`: "files", "folders", "paths" (of the store), "shells"
 * or "nothing". `name` may have the brackets and dots of an operand. */
static const char *kind_of(const char *name, bool is_operand) {
    static const struct {
        const char *name, *kind;
    } kinds[] = {{"STORE", "folders"}, {"DEST", "folders"}, {"FOLDER", "folders"},
                 {"SOURCE", "files"},  {"FILE", "files"},   {"LIST", "files"},
                 {"TABLE", "files"},   {"PATH", "paths"},   {"SHELL", "shells"}};
    name += *name == '[';
    size_t length = strcspn(name, ".] ");
    if (!is_operand && !strcmp(name, "FOLDER")) return "nothing"; /* that one is in the store */
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (!strncmp(kinds[i].name, name, length) && !kinds[i].name[length]) return kinds[i].kind;
    return "nothing";
}

static const char *kind_of_operand(const cli_command *command, size_t index) {
    return index && command->operands_are_stored ? "paths" : kind_of(command->operands[index], true);
}

/* ---- bash: the tables, and a function that reads them ---- */

static const char bash_functions[] =
    "_floeberg_paths() {\n"
    "    local store=$2 folder= path\n"
    "    [[ $store == '~/'* ]] && store=$HOME/${store:2}\n"
    "    [[ $3 == */* ]] && folder=${3%/*}\n"
    "    while IFS= read -r -d '' path; do\n"
    "        [[ $path == \"$3\"* ]] && COMPREPLY+=(\"$path\")\n"
    "    done < <(\"$1\" ls -q0 -- \"$store\" \"$folder/\" 2>/dev/null | head -zn 20000)\n"
    "    compopt -o filenames -o noquote 2>/dev/null\n"
    "    [[ ${COMPREPLY[0]-} == */ ]] && compopt -o nospace 2>/dev/null\n"
    "}\n"
    "\n"
    "# bash itself would leave $ and ` in a name for the shell to run.\n"
    "_floeberg_quote() {\n"
    "    local path\n"
    "    COMPREPLY=()\n"
    "    for path; do\n"
    "        if [[ ${COMP_WORDS[COMP_CWORD]-} != *[\\'\\\"]* ]]; then printf -v path %q \"$path\"\n"
    "        elif [[ $path == *[\\'\\\"\\`\\$\\!\\\\[:cntrl:]]* ]]; then continue\n"
    "        fi\n"
    "        COMPREPLY+=(\"$path\")\n"
    "    done\n"
    "}\n"
    "\n"
    "_floeberg() {\n"
    "    local words=() given=() word i glued= command= kind= ended= flags= operands=()\n"
    "    # bash splits words at = and :, and leaves their quotes on.\n"
    "    for ((i = 1; i <= COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]-}\n"
    "        word=${word//[\\\\\\'\\\"]/}\n"
    "        if ((i > 1)) && [[ $glued || $word == [=:] ]]; then words[-1]+=$word; else words+=(\"$word\"); "
    "fi\n"
    "        [[ $word == [=:] ]] && glued=1 || glued=\n"
    "    done\n"
    "    local current=${words[-1]} last=${word#[=:]} # the part of it that bash replaces\n"
    "    for word in \"${words[@]:0:${#words[@]}-1}\"; do\n"
    "        if [[ $kind ]]; then kind=\n"
    "        elif [[ ! $ended && $word == -- ]]; then ended=1\n"
    "        elif [[ ! $ended && $word == -?* ]]; then _floeberg_value \"$word\"\n"
    "        elif [[ $command ]]; then given+=(\"$word\")\n"
    "        elif [[ $word != help ]]; then command=$word\n"
    "        fi\n"
    "    done\n"
    "    _floeberg_command \"$command\"\n"
    "    if [[ $kind ]]; then :\n"
    "    elif [[ ! $ended && $current == --*=* ]]; then\n"
    "        _floeberg_value \"${current%%=*}\"\n"
    "        current=${current#*=}\n"
    "    elif [[ ! $ended && $current == -* ]]; then kind=flags\n"
    "    elif ((${#given[@]} < ${#operands[@]})); then kind=${operands[${#given[@]}]%...}\n"
    "    elif [[ ${operands[*]-} == *... ]]; then kind=${operands[-1]%...}\n"
    "    fi\n"
    "    COMPREPLY=()\n"
    "    case $kind in\n"
    "    commands) mapfile -t COMPREPLY < <(compgen -W \"$_floeberg_commands\" -- \"$current\") ;;\n"
    "    flags) mapfile -t COMPREPLY < <(compgen -W \"$flags\" -- \"$current\") ;;\n"
    "    shells) mapfile -t COMPREPLY < <(compgen -W 'bash zsh' -- \"$current\") ;;\n"
    "    files) compopt -o default 2>/dev/null ;;\n"
    "    folders) compopt -o dirnames 2>/dev/null ;;\n"
    "    paths)\n"
    "        _floeberg_paths \"${COMP_WORDS[0]}\" \"${given[0]}\" \"$current\"\n"
    "        _floeberg_quote \"${COMPREPLY[@]#\"${current%\"$last\"}\"}\"\n"
    "        ;;\n"
    "    esac\n"
    "    return 0\n"
    "}\n"
    "\n"
    "complete -F _floeberg floeberg\n";

static void print_bash_flags(uint64_t set) {
    cli_print("flags='");
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!cli_flag_is_in(id, set)) continue;
        cli_printf(" --%s", cli_flags[id].name);
        if (cli_flags[id].letter) cli_printf(" -%c", cli_flags[id].letter);
    }
    cli_print("' ;;\n");
}

static void print_bash_commands(const cli_command *const *commands) {
    cli_print("_floeberg_commands='");
    for (const cli_command *const *each = commands; *each; each++) cli_printf("%s ", (*each)->name);
    cli_print("help'\n\n_floeberg_command() {\n    case $1 in\n    '') operands=(commands) ");
    print_bash_flags(FLAG(HELP) | FLAG(VERSION));
    for (const cli_command *const *each = commands; *each; each++) {
        cli_printf("    %s) operands=(", (*each)->name);
        for (size_t i = 0; i < CLI_MAX_OPERANDS && (*each)->operands[i]; i++) {
            const char *form = (*each)->operands[i];
            cli_printf("%s%s%s", i ? " " : "", kind_of_operand(*each, i), strstr(form, "...") ? "..." : "");
        }
        cli_print(") ");
        print_bash_flags((*each)->flags | FLAGS_OF_ALL);
    }
    cli_print("    esac\n}\n\n");
}

static void print_bash_values(void) {
    cli_print("_floeberg_value() {\n    case $1 in\n");
    for (const cli_flag *flag = cli_flags; flag < cli_flags + FLAG_COUNT; flag++) {
        if (!flag->value) continue;
        cli_printf("    --%s", flag->name);
        if (flag->letter) cli_printf(" | -%c", flag->letter);
        cli_printf(") kind=%s ;;\n", kind_of(flag->value, false));
    }
    cli_print("    esac\n}\n\n");
}

static void print_bash(const cli_command *const *commands) {
    cli_print("# bash completion, from 'floeberg completion bash'\n\n");
    print_bash_commands(commands);
    print_bash_values();
    cli_print(bash_functions);
}

/* ---- zsh: a call of _arguments for each command ---- */

static const char zsh_opening[] =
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

static const char zsh_ending[] =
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
        cli_printf(":_floeberg_%s", kind_of(flag->value, false));
    }
    cli_print("'");
}

static void print_zsh_flags(uint64_t set) {
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!cli_flag_is_in(id, set)) continue;
        print_spelling(&cli_flags[id], false);
        if (cli_flags[id].letter) print_spelling(&cli_flags[id], true);
    }
}

static void print_zsh_command(const cli_command *command) {
    cli_printf("    %s) _arguments -s -S", command->name);
    print_zsh_flags(command->flags | FLAGS_OF_ALL);
    for (size_t i = 0; i < CLI_MAX_OPERANDS && command->operands[i]; i++) {
        const char *form = command->operands[i];
        cli_printf(" \\\n        '%s:%s:_floeberg_%s'", strstr(form, "...") ? "*" : "", form,
                   kind_of_operand(command, i));
    }
    cli_print(" ;;\n");
}

static void print_zsh(const cli_command *const *commands) {
    cli_print(zsh_opening);
    for (const cli_command *const *each = commands; *each; each++) {
        cli_printf("        '%s:", (*each)->name);
        print_escaped((*each)->summary, "\\");
        cli_print("'\n");
    }
    cli_print("    )\n    _arguments -C -A '-*'");
    print_zsh_flags(FLAGS_OF_ALL | FLAG(VERSION));
    cli_print(" \\\n        ':COMMAND:->command' '*::ARGUMENT:->argument' && return\n"
              "    [[ $state == command ]] && { _describe command commands; return }\n"
              "    case $words[1] in\n");
    for (const cli_command *const *each = commands; *each; each++) print_zsh_command(*each);
    cli_print(zsh_ending);
}

static floe_status run(cli_call *call, floe_error *err) {
    const char *shell = call->operands.items[0];
    if (!strcmp(shell, "bash"))
        print_bash(call->commands);
    else if (!strcmp(shell, "zsh"))
        print_zsh(call->commands);
    else
        return cli_misuse(call, err, "SHELL is bash or zsh, not '%.200s'", shell);
    return FLOE_OK;
}

const cli_command cli_completion = {
    .name = "completion",
    .operands = {"SHELL"},
    .summary = "print a completion script for bash or zsh",
    .description =
        "Prints a script that completes commands, flags and the paths in a store. To use it, put\n"
        "'source <(floeberg completion bash)' in ~/.bashrc, or the same with zsh in ~/.zshrc, after\n"
        "compinit.",
    .examples =
        {
            {"bash > ~/.local/share/bash-completion/completions/floeberg", "for bash to load on demand"},
            {"zsh > ~/.zfunc/_floeberg", "for zsh, with ~/.zfunc in its fpath"},
        },
    .run = run,
};
