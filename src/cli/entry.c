/* Prints a file's entry, the same way in every command. */
#include "entry.h"

#include "human.h"
#include "json.h"
#include "output.h"

#include <inttypes.h>
#include <sys/stat.h>

void cli_entry_as_json(const floe_entry *entry, const char *attributes) {
    cli_json_string("path", entry->path);
    if (S_ISDIR(entry->mode)) {
        cli_json_null("size");
        cli_json_null("modified");
        cli_json_null("checksum");
        cli_json_uint("mode", entry->mode);
        cli_json_null("attributes");
        return;
    }
    cli_json_uint("size", entry->size);
    cli_json_string("modified", cli_exact_time(entry->modified_us).text);
    cli_json_string("checksum", cli_checksum(entry->checksum).text);
    cli_json_uint("mode", entry->mode);
    cli_json_embed("attributes", attributes ? attributes : "{}");
}

void cli_entry_as_columns(const floe_entry *entry) {
    cli_print(cli_mode(entry->mode).text);
    if (S_ISDIR(entry->mode))
        cli_printf(" %12s %20s ", "-", "-");
    else if (cli_output_is_terminal())
        cli_printf(" %12s %s ", cli_size(entry->size).text, cli_time(entry->modified_us).text);
    else
        cli_printf(" %12" PRIu64 " %s ", entry->size, cli_time(entry->modified_us).text);
}
