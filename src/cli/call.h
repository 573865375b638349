/* Commands, and one call of a command as the user typed it. */
#ifndef CLI_CALL_H
#define CLI_CALL_H

#include "flags.h"

#include <floeberg/labels.h>
#include <floeberg/view.h>

#include <string.h>

/* For a call that can fail while nothing is held. */
#define CLI_TRY(call)                                                                                        \
    do {                                                                                                     \
        floe_status status_ = (call);                                                                        \
        if (status_) return status_;                                                                         \
    } while (0)

#define cli_no_memory(err) (floe_error_set(err, FLOE_NO_MEMORY, "out of memory"), FLOE_NO_MEMORY)

/* A growing list of strings, in the shape that the library takes. Starts as zeros. */
typedef struct {
    const char **items;
    size_t count, capacity;
} cli_words;

/* Copies `word`. */
floe_status cli_words_add(cli_words *words, const char *word, floe_error *err);

typedef struct cli_call cli_call;

enum { CLI_MAX_OPERANDS = 3, CLI_MAX_EXAMPLES = 5 };

typedef struct {
    const char *name;
    /* As the help shows them: "[NAME]" may be left out, and "NAME..." may repeat. */
    const char *operands[CLI_MAX_OPERANDS];
    bool operands_are_stored; /* all after STORE are paths in it, whatever they are called */
    uint64_t flags;           /* besides FLAGS_OF_ALL */
    uint64_t idle_flags; /* taken without effect, so that a script can give a group of commands the same */
    const char *summary, *description;
    struct {
        const char *arguments, *purpose;
    } examples[CLI_MAX_EXAMPLES];
    floe_status (*run)(cli_call *call, floe_error *err);
} cli_command;

struct cli_call {
    const cli_command *const *commands; /* all that there are, ended by NULL */
    const cli_command *command;         /* NULL if none was named */
    cli_words operands;
    uint64_t given; /* the set of flags */
    cli_words values[FLAG_COUNT];

    bool misused;          /* the failure is a wrong call */
    const char *advice;    /* how to go on after the failure, or NULL */
    floe_io_stats traffic; /* other than the store's */

    /* What a command has opened or read. The end of the call frees these, so a command can simply return. */
    floe_store *store;
    floe_txn *txn;
    floe_labels *labels;     /* of its TABLE */
    cli_words paths;         /* of its operands and LISTs */
    floe_condition *where;   /* one for each --where */
    floe_expression *filter; /* NULL without --filter */
};

/* Fills `call`, which starts as zeros but for `commands`. With --help or --version, operands may be missing.
 */
floe_status cli_call_parse(cli_call *call, int argc, char **argv, floe_error *err);
void cli_call_release(cli_call *call);

static inline bool cli_has(const cli_call *call, cli_flag_id id) { return cli_flag_is_in(id, call->given); }

/* NULL if the flag was not given. */
static inline const char *cli_value(const cli_call *call, cli_flag_id id) {
    return call->values[id].count ? call->values[id].items[0] : NULL;
}

/* Whether a flag whose value is one of two words, such as keep|follow, was given as `word`. */
static inline bool cli_chose(const cli_call *call, cli_flag_id id, const char *word) {
    return cli_has(call, id) && !strcmp(cli_value(call, id), word);
}

/* Whether only some files are wanted, by --where or --filter. */
static inline bool cli_selects(const cli_call *call) { return cli_has(call, FLAG_WHERE) || call->filter; }

/* Fails with exit status 2. */
#define cli_misuse(call, err, ...)                                                                           \
    ((call)->misused = true, floe_error_set(err, FLOE_INVALID, __VA_ARGS__), FLOE_INVALID)

/* Whether to tell a person what was done. */
static inline bool cli_wants_summary(const cli_call *call) {
    return !cli_has(call, FLAG_JSON) && !cli_has(call, FLAG_QUIET);
}

#endif
