/* What a shell should offer for each operand and value that the help names. */
#include "completion.h"

const char *cli_completion_kind(const char *name, bool is_operand) {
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
