/* floeberg completion */
#include "completion.h"

static floe_status run(cli_call *call, floe_error *err) {
    const char *shell = call->operands.items[0];
    if (!strcmp(shell, "bash"))
        cli_print_bash_completion(call->commands);
    else if (!strcmp(shell, "zsh"))
        cli_print_zsh_completion(call->commands);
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
