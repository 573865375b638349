/* floeberg stat */
#include "entry.h"
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <inttypes.h>

static void print_as_json(const floe_entry *entry, const char *attributes, const char *object) {
    cli_json_begin();
    cli_entry_as_json(entry, attributes);
    cli_json_string("object", object);
    if (object)
        cli_json_uint("offset", entry->offset);
    else
        cli_json_null("offset");
    cli_json_end();
}

static void print_as_text(const floe_entry *entry, const char *attributes, const char *object) {
    cli_print("path:       ");
    cli_print_path(entry->path);
    cli_printf("\nsize:       %" PRIu64, entry->size);
    if (entry->size >= 1024) cli_printf(" (%s)", cli_size(entry->size).text);
    cli_printf("\nmodified:   %s", cli_exact_time(entry->modified_us).text);
    cli_printf("\nchecksum:   %s", cli_checksum(entry->checksum).text);
    cli_printf("\nmode:       %06" PRIo32 " (%s)", entry->mode, cli_mode(entry->mode).text);
    cli_print("\nattributes: ");
    cli_print_safely(cli_view_of(attributes));
    if (!object) {
        cli_printf("\nstored:     %s\n", !(entry->flags & FLOE_ENTRY_DIVIDED)   ? "compressed"
                                         : entry->flags & FLOE_ENTRY_COMPRESSED ? "in compressed pieces"
                                                                                : "in pieces");
        return;
    }
    cli_print("\nobject:     ");
    cli_print_path(object);
    cli_printf("\noffset:     %" PRIu64 "\n", entry->offset);
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_entry entry;
    char *attributes = NULL, *object = NULL;
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_stat(call->store, call->operands.items[1], &entry, err));
    floe_status s = floe_store_attributes(call->store, &entry, &attributes, err);
    if (!s) s = floe_store_object_location(call->store, &entry, &object, err);
    if (!s) (cli_has(call, FLAG_JSON) ? print_as_json : print_as_text)(&entry, attributes, object);
    floe_free(attributes);
    floe_free(object);
    return s;
}

const cli_command cli_stat = {
    .name = "stat",
    .operands = {"STORE", "PATH"},
    .flags = FLAGS_OF_READS,
    .summary = "describe a file, and say where its bytes lie",
    .description =
        "Describes one file. If its bytes lie together and uncompressed, they are at `offset` of `object`,\n"
        "so any HTTP client can fetch them with a range request. For a file that is compressed, or is\n"
        "stored in pieces as one of over 64 MiB is, both are null.",
    .examples =
        {
            {"store photos/cat.jpg", "for a person"},
            {"store photos/cat.jpg --json", "for a script"},
        },
    .run = run,
};
