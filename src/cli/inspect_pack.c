/* Describes a listing or a pack: every row, live or not, or every item. */
#include "inspect.h"

#include "entry.h"
#include "human.h"
#include "json.h"
#include "output.h"

#include <inttypes.h>

static bool is_item(const floe_entry *entry) { return !*entry->path; }
static bool is_format_1(const floe_entry *entry) { return entry->flags & FLOE_ENTRY_FORMAT_1; }

/* As `stat` gives it. A listing does not know. */
static void print_offset(const floe_entry *entry) {
    if (is_format_1(entry) ||
        (is_item(entry) && !(entry->flags & (FLOE_ENTRY_COMPRESSED | FLOE_ENTRY_DIVIDED))))
        cli_json_uint("offset", entry->offset);
    else
        cli_json_null("offset");
}

static floe_status print_as_json(void *unused, const floe_entry *entry, const char *attributes,
                                 floe_error *err) {
    (void)unused;
    cli_json_begin();
    cli_json_string("kind", is_item(entry) ? "item" : "row");
    if (is_item(entry)) {
        cli_json_uint("size", entry->size);
        cli_json_string("checksum", cli_checksum(entry->checksum).text);
        cli_json_bool("compressed", entry->flags & FLOE_ENTRY_COMPRESSED);
        cli_json_bool("divided", entry->flags & FLOE_ENTRY_DIVIDED);
    } else {
        cli_json_uint("row", entry->row);
        cli_entry_as_json(entry, attributes);
    }
    print_offset(entry);
    if (!is_format_1(entry)) {
        cli_json_int("content_pack", (int64_t)entry->pack);
        cli_json_uint("content_item", entry->item);
    }
    cli_json_end();
    return cli_output_check(err);
}

static void print_item(const floe_entry *entry) {
    cli_printf("item %-6" PRIu32 " at %-10" PRIu64 " %10s  %s%s%s\n", entry->item, entry->offset,
               cli_size(entry->size).text, cli_checksum(entry->checksum).text,
               entry->flags & FLOE_ENTRY_COMPRESSED ? "  compressed" : "",
               entry->flags & FLOE_ENTRY_DIVIDED ? "  divided" : "");
}

static void print_row(const floe_entry *entry) {
    cli_printf("row %-6" PRIu32 " ", entry->row);
    if (is_format_1(entry))
        cli_printf("at %-10" PRIu64 " ", entry->offset);
    else
        cli_printf("pack %016" PRIx64 " item %-6" PRIu32 " ", entry->pack, entry->item);
    cli_entry_as_columns(entry);
    cli_print_safely(cli_view_of(entry->path));
    cli_print("\n");
}

static floe_status print_as_text(void *source, const floe_entry *entry, const char *attributes,
                                 floe_error *err) {
    (void)attributes;
    /* Not sooner, because only the first row or item shows what the file is. */
    if (!(is_item(entry) ? entry->item : entry->row))
        cli_printf("%s, %s\n", is_item(entry) || is_format_1(entry) ? "Pack" : "Listing",
                   cli_size(floe_source_length(source)).text);
    (is_item(entry) ? print_item : print_row)(entry);
    return cli_output_check(err);
}

floe_status cli_inspect_pack(floe_source *source, bool json, floe_error *err) {
    return floe_pack_rows(source, json ? print_as_json : print_as_text, source, err);
}
