/* Checks the structure of a stored 32-bit Roaring bitmap. */
#include "format/dv/roaring_layout.h"

/* With runs, a bitmap of fewer containers lists no offsets. */
enum { LEAST_WITH_OFFSETS = 4 };

typedef struct {
    size_t count;
    floe_view run_flags, offsets; /* empty where the bitmap has none */
    floe_view descriptions;       /* each container's key, and its cardinality less one */
} header;

static uint16_t value_at(const uint8_t *values, size_t index) {
    return (uint16_t)floe_load_le(values + 2 * index, 2);
}

static inline __attribute__((always_inline)) uint32_t sum_bits(const uint8_t *bitset) {
    uint32_t sum = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < FLOE_ROARING_BITSET_LENGTH; at += 8)
        sum += (uint32_t)__builtin_popcountll(floe_load_le(bitset + at, 8));
    return sum;
}

#ifdef __x86_64__
__attribute__((target("popcnt"))) static uint32_t sum_bits_natively(const uint8_t *bitset) {
    return sum_bits(bitset);
}
#endif

static floe_status check_bitset(floe_cursor *c, uint32_t *cardinality, floe_error *err) {
    floe_view bitset;
    FLOE_TRY(floe_cursor_take(c, FLOE_ROARING_BITSET_LENGTH, "a bitset container", &bitset, err));
#ifdef __x86_64__
    *cardinality = __builtin_cpu_supports("popcnt") ? sum_bits_natively(bitset.data) : sum_bits(bitset.data);
#else
    *cardinality = sum_bits(bitset.data);
#endif
    return FLOE_OK;
}

/* A fixed length and no early exit let the compiler use vector instructions. */
enum { STEP = 32 };
static bool step_ascends(const uint8_t *values) {
    uint16_t falls = 0;
    for (size_t i = 0; i < STEP; i++) falls |= value_at(values, i) >= value_at(values, i + 1);
    return !falls;
}

static floe_status check_array(floe_cursor *c, uint32_t count, floe_error *err) {
    uint64_t start = c->base + c->pos;
    floe_view values;
    FLOE_TRY(floe_cursor_take(c, 2 * count, "an array container", &values, err));
    size_t i = 1;
    while (i + STEP <= count && step_ascends(values.data + 2 * (i - 1))) i += STEP;
    for (; i < count; i++)
        if (value_at(values.data, i - 1) >= value_at(values.data, i))
            return floe_damaged(err, c->object, start + 2 * i, "an array container is out of order");
    return FLOE_OK;
}

static floe_status check_runs(floe_cursor *c, uint32_t *cardinality, floe_error *err) {
    uint64_t count;
    FLOE_TRY(floe_cursor_le(c, 2, "a run container", &count, err));
    uint64_t start = c->base + c->pos;
    floe_view runs;
    FLOE_TRY(floe_cursor_take(c, 4 * count, "a run container", &runs, err));
    uint32_t end = 0, sum = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t first = value_at(runs.data, 2 * i), length = value_at(runs.data, 2 * i + 1) + 1u;
        if (first < end || first + length > FLOE_ROARING_SPAN)
            return floe_damaged(err, c->object, start + 4 * i, "a run is out of order or out of range");
        end = first + length;
        sum += length;
    }
    *cardinality = sum;
    return FLOE_OK;
}

static floe_status take_header(floe_cursor *c, header *out, floe_error *err) {
    floe_cursor start = *c;
    uint64_t cookie, count;
    FLOE_TRY(floe_cursor_le(c, 4, "a Roaring cookie", &cookie, err));
    bool has_runs = (uint16_t)cookie == FLOE_ROARING_RUNS_COOKIE;
    if (has_runs)
        count = (cookie >> 16) + 1;
    else if (cookie == FLOE_ROARING_PLAIN_COOKIE)
        FLOE_TRY(floe_cursor_le(c, 4, "a count of containers", &count, err));
    else
        return floe_cursor_fail(&start, err, "a Roaring cookie is missing");
    if (count > FLOE_ROARING_SPAN) return floe_cursor_fail(&start, err, "a bitmap has too many containers");
    out->count = (size_t)count;
    bool has_offsets = !has_runs || count >= LEAST_WITH_OFFSETS;
    FLOE_TRY(floe_cursor_take(c, has_runs ? (count + 7) / 8 : 0, "a Roaring header", &out->run_flags, err));
    FLOE_TRY(floe_cursor_take(c, 4 * count, "a Roaring header", &out->descriptions, err));
    return floe_cursor_take(c, has_offsets ? 4 * count : 0, "a Roaring header", &out->offsets, err);
}

static floe_status check_container(floe_cursor *c, const header *h, size_t index, floe_error *err) {
    uint64_t start = c->base + c->pos;
    uint32_t stated = value_at(h->descriptions.data, 2 * index + 1) + 1u, found;
    if (h->run_flags.len && (h->run_flags.data[index / 8] >> index % 8 & 1))
        FLOE_TRY(check_runs(c, &found, err));
    else if (stated > FLOE_ROARING_MOST_ARRAY)
        FLOE_TRY(check_bitset(c, &found, err));
    else
        return check_array(c, stated, err);
    if (found == stated) return FLOE_OK;
    return floe_damaged(err, c->object, start, "a container of %" PRIu32 " values claims %" PRIu32, found,
                        stated);
}

floe_status floe_roaring_check(floe_cursor *c, floe_error *err) {
    size_t start = c->pos;
    header h;
    FLOE_TRY(take_header(c, &h, err));
    for (size_t i = 0; i < h.count; i++) {
        if (i && value_at(h.descriptions.data, 2 * i) <= value_at(h.descriptions.data, 2 * i - 2))
            return floe_cursor_fail(c, err, "a container is out of order");
        if (h.offsets.len && floe_load_le(h.offsets.data + 4 * i, 4) != c->pos - start)
            return floe_cursor_fail(c, err, "the header gives a wrong offset for the container");
        FLOE_TRY(check_container(c, &h, i, err));
    }
    return FLOE_OK;
}
