/* Multikey quicksort, with digits of seven bytes. Each place holds its record's present digit, so a record is
 * visited once for each digit and not for each comparison, where it would miss the cache. */
#include "util/records.h"

#include "util/env.h"

#include <stdlib.h>

/* A digit's last byte is the length of the rest of the key, or GOES_ON. */
enum { DIGIT_BYTES = 7, GOES_ON = DIGIT_BYTES + 1, FEW = 12, FETCH_AHEAD = 16 };

typedef struct {
    const uint8_t *base;
    uint64_t chance;
} sorting;

/* Places whose keys agree in their first `depth` bytes. */
typedef struct {
    floe_record_place *places;
    size_t count, depth;
} group;

static void load_digits(const sorting *s, group g) {
    for (size_t i = 0; i < g.count; i++) {
        if (i + FETCH_AHEAD < g.count) __builtin_prefetch(s->base + g.places[i + FETCH_AHEAD].offset);
        floe_view rest = floe_view_from(floe_record_decode(s->base + g.places[i].offset).key, g.depth);
        uint8_t digit[GOES_ON] = {0};
        if (rest.len >= GOES_ON)
            memcpy(digit, rest.data, GOES_ON);
        else
            memcpy(digit, rest.data, rest.len);
        digit[DIGIT_BYTES] = (uint8_t)floe_min(rest.len, GOES_ON);
        g.places[i].digit = floe_load_be(digit, GOES_ON);
    }
}

static int compare_places(const void *left, const void *right, void *context) {
    const floe_record_place *a = left, *b = right;
    const uint8_t *base = ((const sorting *)context)->base;
    if (a->digit != b->digit) return floe_order(a->digit, b->digit);
    return floe_record_compare(floe_record_decode(base + a->offset), floe_record_decode(base + b->offset));
}

static void sort_few(sorting *s, group g) {
    for (size_t i = 1; i < g.count; i++) {
        floe_record_place moving = g.places[i];
        size_t at = i;
        for (; at && compare_places(&g.places[at - 1], &moving, s) > 0; at--) g.places[at] = g.places[at - 1];
        g.places[at] = moving;
    }
}

/* Random, so that no order of input is slow. The result does not depend on it. */
static uint64_t pick_digit(sorting *s, group g) {
    s->chance = s->chance * UINT64_C(6364136223846793005) + 1;
    return g.places[(size_t)((__uint128_t)s->chance * g.count >> 64)].digit;
}

/* Moves the places whose digit is less than `bound` to the front, and counts them. It has no branch, since
 * none could be predicted. */
static size_t gather_less(floe_record_place *places, size_t count, uint64_t bound) {
    size_t less = 0;
    for (size_t i = 0; i < count; i++) {
        floe_record_place moving = places[i];
        places[i] = places[less];
        places[less] = moving;
        less += moving.digit < bound;
    }
    return less;
}

/* Calls itself only for parts of at most half the size. */
static void sort_group(sorting *s, group g) { // NOLINT(misc-no-recursion)
    while (g.count > FEW) {
        uint64_t pivot = pick_digit(s, g);
        size_t less = gather_less(g.places, g.count, pivot);
        size_t equal = gather_less(g.places + less, g.count - less, pivot + 1);
        group parts[] = {{g.places, less, g.depth},
                         {g.places + less, equal, g.depth + DIGIT_BYTES},
                         {g.places + less + equal, g.count - less - equal, g.depth}};
        if (equal > 1 && (uint8_t)pivot == GOES_ON) {
            load_digits(s, parts[1]);
        } else {
            qsort_r(parts[1].places, equal, sizeof *g.places, compare_places, s);
            parts[1].count = 0;
        }
        size_t largest = parts[1].count > parts[0].count;
        if (parts[2].count > parts[largest].count) largest = 2;
        for (size_t i = 0; i < FLOE_COUNT(parts); i++)
            if (i != largest) sort_group(s, parts[i]);
        g = parts[largest];
    }
    sort_few(s, g);
}

void floe_records_sort(floe_record_place *places, size_t count, const uint8_t *base) {
    sorting s = {base, floe_random(NULL)};
    group all = {places, count, 0};
    load_digits(&s, all);
    sort_group(&s, all);
}
