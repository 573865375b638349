/* The completion script for bash: the tables, and a function that reads them. */
#include "completion.h"
#include "output.h"

static const char function[] =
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

static void print_flags(uint64_t set) {
    cli_print("flags='");
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!cli_flag_is_in(id, set)) continue;
        cli_printf(" --%s", cli_flags[id].name);
        if (cli_flags[id].letter) cli_printf(" -%c", cli_flags[id].letter);
    }
    cli_print("' ;;\n");
}

static void print_commands(const cli_command *const *commands) {
    cli_print("_floeberg_commands='");
    for (const cli_command *const *each = commands; *each; each++) cli_printf("%s ", (*each)->name);
    cli_print("help'\n\n_floeberg_command() {\n    case $1 in\n    '') operands=(commands) ");
    print_flags(FLAG(HELP) | FLAG(VERSION));
    for (const cli_command *const *each = commands; *each; each++) {
        cli_printf("    %s) operands=(", (*each)->name);
        for (size_t i = 0; i < CLI_MAX_OPERANDS && (*each)->operands[i]; i++) {
            const char *form = (*each)->operands[i];
            cli_printf("%s%s%s", i ? " " : "", cli_completion_kind(form, true),
                       strstr(form, "...") ? "..." : "");
        }
        cli_print(") ");
        print_flags((*each)->flags | FLAGS_OF_ALL);
    }
    cli_print("    esac\n}\n\n");
}

static void print_values(void) {
    cli_print("_floeberg_value() {\n    case $1 in\n");
    for (const cli_flag *flag = cli_flags; flag < cli_flags + FLAG_COUNT; flag++) {
        if (!flag->value) continue;
        cli_printf("    --%s", flag->name);
        if (flag->letter) cli_printf(" | -%c", flag->letter);
        cli_printf(") kind=%s ;;\n", cli_completion_kind(flag->value, false));
    }
    cli_print("    esac\n}\n\n");
}

void cli_print_bash_completion(const cli_command *const *commands) {
    cli_print("# bash completion, from 'floeberg completion bash'\n\n");
    print_commands(commands);
    print_values();
    cli_print(function);
}
