/* The flags of all commands. Parsing and help both come from flag_table.h. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
#define CLI_FLAG(id, ...) FLAG_##id,
#include "flag_table.h"
#undef CLI_FLAG
    FLAG_COUNT
} cli_flag_id;

/* Sets of flags. */
_Static_assert(FLAG_COUNT <= 64, "a set of flags is a uint64_t");
#define FLAG(name) (UINT64_C(1) << FLAG_##name)
#define FLAGS_OF_READS FLAG(AT)
#define FLAGS_OF_COMMITS (FLAG(BRANCH) | FLAG(MESSAGE) | FLAG(DRY_RUN) | FLAG(SINGLE_WRITER))
#define FLAGS_OF_TABLES                                                                                      \
    (FLAG(PATH_COLUMN) | FLAG(PATH_TEMPLATE) | FLAG(PATH_ROOT) | FLAG(GATHER) | FLAG(QUOTES) | FLAG(ENCODING))
#define FLAGS_OF_ALL (FLAG(ANONYMOUS) | FLAG(JSON) | FLAG(QUIET) | FLAG(STATS) | FLAG(HELP))

typedef struct {
    const char *name;
    const char *value; /* what the help calls its value; NULL if it takes none */
    const char *help;
    char letter;
    bool repeats;
    bool may_be_empty;
} cli_flag;

extern const cli_flag cli_flags[FLAG_COUNT];

static inline bool cli_flag_is_in(int id, uint64_t set) { return set >> id & 1; }

#endif
