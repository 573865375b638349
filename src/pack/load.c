/* Fetches a sealed suffix: a guess at its length, then what the guess missed. */
#include "io/reread.h"
#include "pack/seal.h"

#include <floeberg/hot_tier.h>

enum { LEAST_GUESS = 64 << 10 };

/* `bytes` holds the last bytes of `source`. `*kept` is those that a hot tier should keep. */
static floe_status complete(floe_source *source, floe_buf *bytes, floe_sealed_decoder decode, void *context,
                            floe_view *kept, floe_error *err) {
    const char *object = floe_source_name(source);
    uint64_t file_size = floe_source_length(source);
    size_t held = bytes->len, length;
    FLOE_TRY(
        floe_pack_seal_read(floe_cursor_at(floe_buf_view(bytes), object, file_size - held), &length, err));
    size_t missing = length - (size_t)floe_min(held, length);
    uint64_t start = file_size - length;
    if (!floe_buf_extend(bytes, missing)) return floe_no_memory(err);
    if (missing) memmove(bytes->data + missing, bytes->data, held);
    FLOE_TRY(floe_source_read(source, start, missing, bytes->data, err));
    floe_view before = {bytes->data, bytes->len - length};
    floe_buf suffix = {.data = bytes->data + before.len, .len = length};
    FLOE_TRY(floe_pack_seal_check(&suffix, object, start, err));
    floe_sealed sealed = {floe_cursor_at(floe_buf_view(&suffix), object, start), before, false};
    FLOE_TRY(decode(context, &sealed, err));
    *kept = floe_buf_view(sealed.keep_before ? bytes : &suffix);
    return FLOE_OK;
}

floe_status floe_sealed_read(floe_source *source, floe_sealed_decoder decode, void *context,
                             floe_error *err) {
    floe_buf bytes = {0};
    floe_view kept;
    uint64_t file_size = floe_source_length(source);
    size_t guess = (size_t)floe_min(file_size, LEAST_GUESS);
    if (!floe_buf_extend(&bytes, guess)) return floe_no_memory(err);
    floe_status s = floe_source_read(source, file_size - guess, guess, bytes.data, err);
    if (!s) s = complete(source, &bytes, decode, context, &kept, err);
    floe_buf_release(&bytes);
    return s;
}

static floe_status load(floe_backend *backend, const char *name, unsigned flags, size_t length,
                        floe_sealed_decoder decode, void *context, floe_error *err) {
    floe_buf bytes = {0};
    floe_view kept;
    floe_source *source = NULL;
    if (!floe_buf_reserve(&bytes, length)) return floe_no_memory(err);
    floe_read guess = {.name = name,
                       .kind = FLOE_READ_TAIL,
                       .flags = flags | FLOE_READ_SUFFIX,
                       .length = length,
                       .data = bytes.data};
    floe_status s = floe_backend_read(backend, &guess, err);
    bytes.len = guess.length;
    if (!s) s = floe_backend_open_source(backend, name, guess.object_size, flags, &source, err);
    if (!s) s = complete(source, &bytes, decode, context, &kept, err);
    if (!s) floe_hot_tier_keep_suffix(backend, name, guess.object_size - kept.len, kept);
    floe_source_close(source);
    floe_buf_release(&bytes);
    return s;
}

floe_status floe_sealed_load(floe_backend *backend, const char *name, unsigned flags, size_t guess,
                             floe_sealed_decoder decode, void *context, floe_error *err) {
    floe_status s;
    /* Damage can also make a file look like another engine's. */
    do s = load(backend, name, flags, (size_t)floe_max(guess, LEAST_GUESS), decode, context, err);
    while (floe_should_reread(s == FLOE_UNSUPPORTED ? FLOE_CORRUPT : s, &flags));
    return s;
}
