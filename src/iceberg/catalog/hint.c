/* Reads and writes the hint. */
#include "iceberg/catalog/private.h"

enum { MOST_WRITES = 16, WRITER_GRACE_US = 2000000, FIRST_PAUSE_US = 10000 };

uint64_t floe_hint_parse(floe_view text) {
    uint64_t number;
    while (text.len && strchr(" \r\n", text.data[text.len - 1])) text.len--;
    return floe_parse_decimal(text, &number) && number <= FLOE_METADATA_NUMBER_MAX ? number : 0;
}

floe_status floe_hint_read(floe_backend *backend, uint64_t *out, floe_error *err) {
    floe_buf text = {0};
    floe_status s = floe_backend_get(backend, FLOE_HINT_NAME, 0, FLOE_HINT_MAX, &text, err);
    *out = s ? 0 : floe_hint_parse(floe_buf_view(&text));
    floe_buf_release(&text);
    return s == FLOE_NOT_FOUND || s == FLOE_CORRUPT ? FLOE_OK : s;
}

floe_status floe_hint_await(floe_backend *backend, const floe_env *env, uint64_t head, uint64_t *hint,
                            floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_object file;
    if (!*hint || *hint >= head || floe_backend_stat(backend, floe_metadata_name(head, name), &file, NULL))
        return FLOE_OK;
    int64_t now_us = floe_now_us(env);
    /* The storage's clock may be ahead. */
    uint64_t age_us = now_us > file.modified_us ? (uint64_t)now_us - (uint64_t)file.modified_us : 0;
    for (uint64_t pause_us = FIRST_PAUSE_US;; age_us += pause_us, pause_us *= 2) {
        FLOE_TRY(floe_hint_read(backend, hint, err));
        if (*hint >= head || age_us >= WRITER_GRACE_US) return FLOE_OK;
        pause_us = floe_min(pause_us, WRITER_GRACE_US - age_us);
        FLOE_TRY(floe_sleep_us(env, (int64_t)pause_us, err));
    }
}

/* The probe must follow the write, since a slow write may land on top of a later commit's hint. */
floe_status floe_hint_write(floe_backend *backend, uint64_t newest, floe_error *err) {
    uint64_t written = 0;
    for (int i = 0; i < MOST_WRITES && written != newest; i++) {
        written = newest;
        FLOE_TRY(
            floe_backend_put(backend, FLOE_HINT_NAME, 0, floe_view_of(floe_decimal((int64_t)written)), err));
        floe_numbers_advance(backend, &newest, NULL);
    }
    return FLOE_OK;
}
