/* Describes a pack: every row, live or not. */
#include "inspect.h"

#include "entry.h"
#include "human.h"
#include "json.h"
#include "output.h"

#include <inttypes.h>

static floe_status print_as_json(void *unused, const floe_entry *entry, const char *attributes,
                                 floe_error *err) {
    (void)unused;
    cli_json_begin();
    cli_json_string("kind", "row");
    cli_json_uint("row", entry->row);
    cli_entry_as_json(entry, attributes);
    cli_json_uint("offset", entry->offset);
    cli_json_end();
    return cli_output_check(err);
}

static floe_status print_as_text(void *pack, const floe_entry *entry, const char *attributes,
                                 floe_error *err) {
    (void)attributes;
    /* Not sooner, because only a row shows that the file is a pack. */
    if (!entry->row) cli_printf("Pack, %s\n", cli_size(floe_source_length(pack)).text);
    cli_printf("row %-6" PRIu64 " at %-10" PRIu64 " ", (uint64_t)entry->row, entry->offset);
    cli_entry_as_columns(entry);
    cli_print_safely(cli_view_of(entry->path));
    cli_print("\n");
    return cli_output_check(err);
}

floe_status cli_inspect_pack(floe_source *source, bool json, floe_error *err) {
    return floe_pack_rows(source, json ? print_as_json : print_as_text, source, err);
}
