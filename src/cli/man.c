/* floeberg man: the help of all commands, in roff. */
#include "help.h"
#include "output.h"

/* So that nothing in it is markup, and dashes and quotes can be pasted into a shell. */
static void print_text(const char *text) {
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n')) cli_print("\\&");
        const char *glyph = *at == '\\'   ? "\\e"
                            : *at == '-'  ? "\\-"
                            : *at == '\'' ? "\\(aq"
                            : *at == '`'  ? "\\(ga"
                            : *at == '~'  ? "\\(ti"
                                          : NULL;
        cli_write(glyph ? glyph : at, glyph ? strlen(glyph) : 1);
    }
}

static void print_line(const char *before, const char *text) {
    cli_print(before);
    print_text(text);
    cli_print("\n");
}

static void print_flags(uint64_t set) {
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!cli_flag_is_in(id, set)) continue;
        const cli_flag *flag = &cli_flags[id];
        cli_print(".TP\n");
        if (flag->letter) cli_printf("\\fB\\-%c\\fR, ", flag->letter);
        cli_print("\\fB\\-\\-");
        print_text(flag->name);
        if (flag->value) cli_print(" \\fI");
        if (flag->value) print_text(flag->value);
        print_line("\\fR\n", flag->help);
    }
}

static void print_command(const cli_command *command) {
    cli_printf(".SS %s\n\\fBfloeberg %s\\fR", command->name, command->name);
    for (size_t i = 0; i < CLI_MAX_OPERANDS && command->operands[i]; i++)
        cli_printf(" %s", command->operands[i]);
    print_line("\n.PP\n", command->description);
    print_flags(command->flags);
    cli_print(".PP\n.EX\n");
    for (size_t i = 0; i < CLI_MAX_EXAMPLES && command->examples[i].arguments; i++) {
        print_line("# ", command->examples[i].purpose);
        cli_printf("floeberg %s", command->name);
        print_line(*command->examples[i].arguments ? " " : "", command->examples[i].arguments);
    }
    cli_print(".EE\n");
}

static floe_status run(cli_call *call, floe_error *err) {
    (void)err;
    cli_printf(".TH FLOEBERG 1 \"\" \"floeberg %s\"\n", floe_version());
    cli_print(".nh\n.ad l\n.SH NAME\nfloeberg \\- keep millions of files as one versioned store\n"
              ".SH SYNOPSIS\n\\fBfloeberg\\fR COMMAND ARGUMENT... [flags]\n");
    print_line(".SH DESCRIPTION\n", cli_help_purpose);
    print_line(".PP\n", cli_help_settings);
    print_line(".SH OPTIONS\n", "Flags go anywhere, and -- ends them. Every command takes these:");
    print_flags(FLAGS_OF_ALL | FLAG(VERSION));
    cli_print(".SH COMMANDS\n");
    for (const cli_command *const *each = call->commands; *each; each++) print_command(*each);
    cli_print(".SH EXIT STATUS\n0 if it is done, 1 if it failed, and 2 for a wrong call.\n");
    return FLOE_OK;
}

const cli_command cli_man = {
    .name = "man",
    .summary = "print the manual page",
    .description = "Prints the help of all commands as a manual page, in roff.",
    .examples =
        {
            {"> ~/.local/share/man/man1/floeberg.1", "install it for 'man floeberg'"},
        },
    .run = run,
};
