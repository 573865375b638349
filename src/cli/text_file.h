/* Reads a text file that a person saved, as a stream of UTF-8. */
#ifndef CLI_TEXT_FILE_H
#define CLI_TEXT_FILE_H

#include <floeberg/base.h>

/* "standard input" for "-". */
const char *cli_text_file_name(const char *path);

/* Hands the file, or standard input for "-", to `sink` in pieces. Unless `raw`, UTF-16 that starts with a
 * byte order mark is converted; anything else is passed on unchecked. */
floe_status cli_text_file_read(const char *path, bool raw, floe_sink sink, floe_error *err);

#endif
