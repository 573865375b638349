/* The help, made from the tables of commands and flags. */
#include "help.h"

#include "output.h"

#include <stdio.h>

const char cli_help_purpose[] =
    "floeberg keeps millions of files as one versioned store, which is also an Iceberg table.";
const char cli_help_settings[] =
    "A STORE is a folder, file:///folder or s3://bucket/prefix. S3 takes the usual AWS_* variables\n"
    "and profiles. FLOEBERG_CACHE_DIR and FLOEBERG_CACHE_SIZE place and limit the hot tier.\n"
    "FLOEBERG_AUTHOR names the author of commits, in place of the login name.\n"
    "FLOEBERG_LOG=debug traces each request on standard error.";

typedef struct {
    char text[128];
} synopsis;

static synopsis synopsis_of(const cli_command *command) {
    synopsis line;
    int used = snprintf(line.text, sizeof line.text, "%s", command->name);
    for (size_t i = 0; i < CLI_MAX_OPERANDS && command->operands[i]; i++)
        used += snprintf(line.text + used, sizeof line.text - (size_t)used, " %s", command->operands[i]);
    return line;
}

static void print_flags(uint64_t set) {
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!cli_flag_is_in(id, set)) continue;
        const cli_flag *flag = &cli_flags[id];
        char letter[] = {'-', flag->letter, ',', 0}, name[64];
        snprintf(name, sizeof name, "--%s %s", flag->name, flag->value ? flag->value : "");
        cli_printf("  %3s %-22s %s\n", flag->letter ? letter : "", name, flag->help);
    }
}

static void print_command(const cli_command *command) {
    cli_printf("Usage: floeberg %s [flags]\n\n", synopsis_of(command).text);
    cli_print(command->description);
    cli_print("\n\nFlags:\n");
    print_flags(command->flags | FLAGS_OF_ALL);
    cli_print("\nExamples:\n");
    for (size_t i = 0; i < CLI_MAX_EXAMPLES && command->examples[i].arguments; i++)
        cli_printf("  # %s\n  floeberg %s %s\n", command->examples[i].purpose, command->name,
                   command->examples[i].arguments);
}

static void print_overview(const cli_command *const *commands) {
    cli_printf("%s\n\nUsage: floeberg COMMAND ARGUMENT... [flags]\n\nCommands:\n", cli_help_purpose);
    for (const cli_command *const *command = commands; *command; command++)
        cli_printf("  %-26s %s\n", synopsis_of(*command).text, (*command)->summary);
    cli_print("\nFlags go anywhere, and -- ends them. 'floeberg COMMAND --help' shows a command's own.\n");
    print_flags(FLAGS_OF_ALL | FLAG(VERSION));
    cli_printf("\n%s\n\n", cli_help_settings);
    cli_print("Examples:\n"
              "  floeberg add store /usr/include\n"
              "  floeberg cat store stdio.h\n"
              "  floeberg rm store -r linux\n"
              "  floeberg get store out --at 1\n");
}

void cli_help(const cli_call *call) {
    if (call->command)
        print_command(call->command);
    else
        print_overview(call->commands);
}

void cli_help_briefly(const cli_call *call) {
    const cli_command *command = call->command;
    if (command) {
        fprintf(stderr, "Usage: floeberg %s [flags]\nSee 'floeberg %s --help'.\n", synopsis_of(command).text,
                command->name);
        return;
    }
    fputs("Usage: floeberg COMMAND ARGUMENT... [flags]\nCommands:", stderr);
    for (const cli_command *const *each = call->commands; *each; each++)
        fprintf(stderr, " %s", (*each)->name);
    fputs("\nSee 'floeberg --help'.\n", stderr);
}
