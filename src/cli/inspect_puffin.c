/* Describes a Puffin file, and deletion vectors in one or alone. */
#include "inspect.h"

#include "call.h"
#include "human.h"
#include "json.h"
#include "output.h"

#include <floeberg/dv.h>
#include <floeberg/puffin.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { POSITIONS_SHOWN = 20, POSITIONS_AT_ONCE = 1024 };

/* A few bytes can stand for billions of positions, so they stream, until the output fails. */
static void print_positions_as_json(const floe_bitmap *bitmap) {
    int64_t positions[POSITIONS_AT_ONCE];
    cli_json_int("cardinality", floe_bitmap_cardinality(bitmap));
    cli_json_open("positions", '[');
    size_t n;
    for (uint64_t from = 0;
         !cli_output_check(NULL) && (n = floe_bitmap_list(bitmap, from, positions, POSITIONS_AT_ONCE));
         from = (uint64_t)positions[n - 1] + 1)
        for (size_t i = 0; i < n; i++) cli_json_int(NULL, positions[i]);
    cli_json_close(']');
}

static void print_positions_as_text(const floe_bitmap *bitmap) {
    int64_t positions[POSITIONS_SHOWN];
    uint64_t cardinality = (uint64_t)floe_bitmap_cardinality(bitmap);
    size_t n = floe_bitmap_list(bitmap, 0, positions, POSITIONS_SHOWN);
    cli_printf("    %s", cli_count(cardinality, "position").text);
    for (size_t i = 0; i < n; i++) cli_printf("%s %" PRId64, i ? "," : ":", positions[i]);
    if (cardinality > n) cli_printf(", ... up to %" PRId64, floe_bitmap_maximum(bitmap));
    cli_print("\n");
}

static void print_properties(const floe_puffin_property *properties, size_t count) {
    for (size_t i = 0; i < count; i++) {
        cli_print("    ");
        cli_print_safely(cli_view_of(properties[i].key));
        cli_print(": ");
        cli_print_safely(cli_view_of(properties[i].value));
        cli_print("\n");
    }
}

static const char *property_of(const floe_puffin_blob *blob, const char *key) {
    return floe_puffin_find_property(blob->properties, blob->property_count, key);
}

/* What the blob holds, where this release can tell. */
typedef struct {
    floe_bitmap *vector;
    bool has_length;
    size_t length; /* after decompression */
} content;

static void print_blob_as_json(const floe_puffin_blob *blob, const content *held) {
    cli_json_begin();
    cli_json_string("kind", held->vector ? "vector" : "blob");
    cli_json_string("type", blob->type);
    cli_json_uint("offset", blob->offset);
    cli_json_uint("length", blob->length);
    cli_json_string("codec", blob->codec);
    if (held->has_length) cli_json_uint("uncompressed_length", held->length);
    cli_json_int("snapshot_id", blob->snapshot_id);
    cli_json_int("sequence_number", blob->sequence_number);
    cli_json_open("fields", '[');
    for (size_t i = 0; i < blob->field_count; i++) cli_json_int(NULL, blob->fields[i]);
    cli_json_close(']');
    cli_json_open("properties", '{');
    for (size_t i = 0; i < blob->property_count; i++)
        cli_json_string(blob->properties[i].key, blob->properties[i].value);
    cli_json_close('}');
    if (held->vector) {
        cli_json_string("referenced_data_file", property_of(blob, "referenced-data-file"));
        print_positions_as_json(held->vector);
    }
    cli_json_end();
}

static void print_blob_as_text(const floe_puffin_blob *blob, const content *held) {
    cli_print("blob ");
    cli_print_safely(cli_view_of(blob->type));
    cli_printf(" at %" PRIu64 ", %s", blob->offset, cli_count(blob->length, "byte").text);
    if (blob->codec) {
        cli_print(" of ");
        cli_print_safely(cli_view_of(blob->codec));
        if (held->has_length) cli_printf(" for %s", cli_count(held->length, "byte").text);
    }
    cli_print("\n");
    print_properties(blob->properties, blob->property_count);
    if (held->vector) print_positions_as_text(held->vector);
}

static floe_status check_cardinality(const floe_puffin_blob *blob, const floe_bitmap *vector,
                                     const char *name, floe_error *err) {
    const char *claimed = property_of(blob, "cardinality");
    char actual[24];
    snprintf(actual, sizeof actual, "%" PRId64, floe_bitmap_cardinality(vector));
    if (!claimed || !strcmp(claimed, actual)) return FLOE_OK;
    return floe_error_set(err, FLOE_CORRUPT,
                          "the vector at byte %" PRIu64
                          " of %.500s has %s positions, but the footer says %.40s",
                          blob->offset, name, actual, claimed);
}

static floe_status read_content(const floe_puffin *puffin, size_t index, const char *name, content *out,
                                floe_error *err) {
    const floe_puffin_blob *blob = floe_puffin_blob_at(puffin, index);
    bool is_vector = !strcmp(blob->type, FLOE_DV_BLOB_TYPE);
    *out = (content){.has_length = true, .length = (size_t)blob->length};
    if (!is_vector && !blob->codec) return FLOE_OK;

    uint8_t *data;
    floe_status s = floe_puffin_read(puffin, index, FLOE_DV_MAX_LENGTH, &data, &out->length, err);
    out->has_length = !s;
    /* A blob that is too large, or has an unknown codec, is still described. */
    if (s) return !is_vector && (s == FLOE_INVALID || s == FLOE_UNSUPPORTED) ? FLOE_OK : s;
    if (is_vector)
        s = floe_bitmap_parse((floe_view){data, out->length}, FLOE_BITMAP_DV_BLOB, name, blob->offset,
                              &out->vector, err);
    floe_free(data);
    return s || !is_vector ? s : check_cardinality(blob, out->vector, name, err);
}

floe_status cli_inspect_puffin(floe_source *source, bool json, floe_error *err) {
    floe_puffin *puffin;
    CLI_TRY(floe_puffin_open(source, NULL, &puffin, err));
    size_t count = floe_puffin_blob_count(puffin);
    if (!json) {
        size_t property_count;
        const floe_puffin_property *properties = floe_puffin_properties(puffin, &property_count);
        cli_printf("Puffin, %s, %s%s\n", cli_size(floe_source_length(source)).text,
                   cli_count(count, "blob").text,
                   floe_puffin_footer_is_compressed(puffin) ? ", compressed footer" : "");
        print_properties(properties, property_count);
    }
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < count && !s; i++) {
        content held;
        s = read_content(puffin, i, floe_source_name(source), &held, err);
        if (!s) (json ? print_blob_as_json : print_blob_as_text)(floe_puffin_blob_at(puffin, i), &held);
        if (!s) s = cli_output_check(err);
        floe_bitmap_free(held.vector);
    }
    floe_puffin_close(puffin);
    return s;
}

static floe_status read_bitmap(floe_source *source, floe_bitmap_format format, floe_bitmap **out,
                               floe_error *err) {
    const char *name = floe_source_name(source);
    uint64_t length = floe_source_length(source);
    if (length > FLOE_DV_MAX_LENGTH)
        return floe_error_set(err, FLOE_INVALID, "'%.500s' is past the limit of %s for a vector", name,
                              cli_size(FLOE_DV_MAX_LENGTH).text);
    uint8_t *data = malloc((size_t)length);
    if (!data) return cli_no_memory(err);
    floe_status s = floe_source_read(source, 0, (size_t)length, data, err);
    if (!s) s = floe_bitmap_parse((floe_view){data, (size_t)length}, format, name, 0, out, err);
    free(data);
    return s;
}

floe_status cli_inspect_bitmap(floe_source *source, floe_bitmap_format format, bool json, floe_error *err) {
    floe_bitmap *bitmap = NULL;
    CLI_TRY(read_bitmap(source, format, &bitmap, err));
    if (json) {
        cli_json_begin();
        cli_json_string("kind", "vector");
        cli_json_null("referenced_data_file");
        print_positions_as_json(bitmap);
        cli_json_end();
    } else {
        cli_printf("%s, %s\n", format == FLOE_BITMAP_DV_BLOB ? "Deletion vector" : "64-bit Roaring bitmap",
                   cli_size(floe_source_length(source)).text);
        print_positions_as_text(bitmap);
    }
    floe_bitmap_free(bitmap);
    return cli_output_check(err);
}
