/* Fuzzes what the hot tier parses. The input is taken as a file's name, as a size, and as the numbers in an
 * object's list of pieces, which gets a valid checksum so that the parser sees it. */
#include "io/cache/copy.h"
#include "io/cache/settings.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { OBJECT_BYTES = 10000, MOST_NUMBERS = 33 };

static void parse_text(floe_view input) {
    char *text = strndup((const char *)input.data, input.len);
    if (!text) return;
    floe_view object;
    floe_hot_name_parse(text, &object);
    if (object.len > strlen(text)) abort();
    floe_hot_tier_settings settings;
    if (!floe_hot_tier_settings_load("cache", text, &settings, NULL)) floe_free(settings.directory);
    free(text);
}

/* Whatever the list says, a range read gives the object's bytes. */
static void read_with_list(floe_backend *tier, floe_hot_storage *storage, floe_view input) {
    static uint8_t content[OBJECT_BYTES], got[OBJECT_BYTES];
    for (size_t i = 0; i < sizeof content; i++) content[i] = (uint8_t)(i % 251);
    if (floe_backend_put(tier, "a", 0, (floe_view){content, sizeof content}, NULL)) abort();
    floe_hot_tier_keep_suffix(tier, "a", 0, (floe_view){content, sizeof content});

    uint64_t numbers[MOST_NUMBERS];
    size_t count = (size_t)floe_min(input.len / sizeof *numbers, MOST_NUMBERS);
    memcpy(numbers, input.data, count * sizeof *numbers);
    floe_hot_record_write(storage, FLOE_HOT_ROOT "key/0000000000000000/a.pieces", numbers, count);
    for (size_t offset = 0; offset < sizeof content; offset += sizeof content / 4) {
        floe_read read = {"a", .flags = FLOE_READ_METADATA, .offset = offset, .length = 2000, .data = got};
        if (floe_backend_read(tier, &read, NULL) || memcmp(got, content + offset, read.length)) abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    floe_view input = floe_view_at(data, size);
    floe_hot_tier_options options = FLOE_HOT_TIER_OPTIONS_INIT;
    floe_backend *cold, *tier;
    floe_hot_storage storage;
    parse_text(input);
    if (floe_backend_open_memory(&cold, NULL) || floe_backend_open_memory(&options.storage, NULL) ||
        floe_backend_open_hot_tier(cold, "key", 0, &options, &tier, NULL) ||
        floe_hot_storage_init(&storage, &options, NULL))
        abort();
    read_with_list(tier, &storage, input);
    floe_hot_storage_release(&storage);
    floe_backend_close(tier);
    floe_backend_close(options.storage);
    floe_backend_close(cold);
    return 0;
}
