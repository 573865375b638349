/* Prints each row of Parquet files as the JSON of its labels, and an empty line after each file. The message
 * of a failure takes the place of the remaining rows: drive_parquet FILE... */
#include "format/parquet/reader.h"
#include "ops/labels/data_rows.h"
#include "support/check.h"

#include <stdio.h>

static floe_status print_rows(floe_data_rows *rows, floe_error *err) {
    FLOE_TRY(floe_data_rows_start(rows, err));
    for (bool found;;) {
        FLOE_TRY(floe_data_rows_next(rows, &found, err));
        if (!found) return FLOE_OK;
        puts(rows->labels.len ? floe_buf_string(&rows->labels) : "{}");
    }
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        floe_source *source;
        floe_dataframe *dataframe;
        floe_lines lines = {.options.name = words[i]};
        floe_data_rows rows = {0};
        assert_ok(floe_source_open_file(words[i], &source, &test_error));
        floe_status s = floe_parquet_open(source, &dataframe, &test_error);
        if (!s) s = floe_data_rows_init(&rows, dataframe, &lines, floe_source_length(source), &test_error);
        if (!s) s = print_rows(&rows, &test_error);
        if (s) printf("error: %s\n", test_error.message);
        puts("");
        floe_data_rows_release(&rows);
        floe_dataframe_close(dataframe);
        floe_source_close(source);
    }
    return 0;
}
