/* The flags of all commands. Parsing and help both come from this one table. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include <stdbool.h>
#include <stdint.h>

/* In the order of the help. */
typedef enum {
    FLAG_PREFIX,
    FLAG_INCLUDE,
    FLAG_EXCLUDE,
    FLAG_EXCLUDE_FROM,
    FLAG_ATTRIBUTES,
    FLAG_PATH_COLUMN,
    FLAG_PATH_TEMPLATE,
    FLAG_PATH_ROOT,
    FLAG_GATHER,
    FLAG_QUOTES,
    FLAG_MIRROR,
    FLAG_CHECKSUM,
    FLAG_LINKS,
    FLAG_UNPACK,
    FLAG_UNPACK_LIMIT,
    FLAG_UNPACK_INTO_FOLDERS,
    FLAG_NAME_ENCODING,
    FLAG_RECURSIVE,
    FLAG_LONG,
    FLAG_RANGE,
    FLAG_FROM,
    FLAG_NULL,
    FLAG_WHERE,
    FLAG_ENCODING,
    FLAG_IGNORE_MISSING,
    FLAG_SPECIAL_BITS,
    FLAG_COPIES,
    FLAG_DELETE,
    FLAG_FAST_FORWARD,
    FLAG_OLDER_THAN,
    FLAG_UNCOMMITTED_OLDER_THAN,
    FLAG_ABSENT,
    FLAG_YES,
    FLAG_FOREGROUND,
    FLAG_ALLOW_OTHER,
    FLAG_AT,
    FLAG_BRANCH,
    FLAG_MESSAGE,
    FLAG_DRY_RUN,
    FLAG_SINGLE_WRITER,
    FLAG_ANONYMOUS,
    FLAG_JSON,
    FLAG_QUIET,
    FLAG_STATS,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT
} cli_flag_id;

/* Sets of flags. */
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
