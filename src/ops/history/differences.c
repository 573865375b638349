/* Keeps facts about paths in a sorter, and puts those of one path together. */
#include "ops/history/differences.h"

#include "pack/pack.h"

/* A fact's first byte, and so the order in which those of a path come back. */
enum { CAME, LEFT, DIFFERS };

void floe_file_mark_store(uint8_t out[FLOE_MARK_BYTES], floe_file_mark file) {
    floe_store_le(out, file.checksum, 8);
    floe_store_le(out + 8, file.listing, 8);
    floe_store_le(out + 16, file.row, 4);
    out[20] = file.labelled;
}

floe_file_mark floe_file_mark_load(const uint8_t in[FLOE_MARK_BYTES]) {
    return (floe_file_mark){floe_load_le(in, 8), floe_load_le(in + 8, 8), floe_load_le(in + 16, 4), in[20]};
}

floe_status floe_differences_add(floe_differences *differences, floe_view path,
                                 const floe_file_mark *const files[FLOE_SIDES], floe_likeness likeness,
                                 floe_error *err) {
    uint8_t fact[2 + FLOE_SIDES * (1 + FLOE_MARK_BYTES)] = {DIFFERS, (uint8_t)likeness}, *at = fact + 2;
    for (size_t side = 0; side < FLOE_SIDES; side++) {
        differences->counts[side] += *at++ = files[side] != NULL;
        if (!files[side] || !differences->keeps_files) continue;
        floe_file_mark_store(at, *files[side]);
        at += FLOE_MARK_BYTES;
    }
    return floe_sorter_add(differences->facts, path, (floe_view){fact, (size_t)(at - fact)}, err);
}

static void decode_files(const floe_differences *differences, const uint8_t *at, floe_difference *out) {
    out->likeness = *at++;
    for (size_t side = 0; side < FLOE_SIDES; side++) {
        if (!(out->has[side] = *at++) || !differences->keeps_files) continue;
        out->files[side] = floe_file_mark_load(at);
        at += FLOE_MARK_BYTES;
    }
}

enum { FROM_AT = 1 + FLOE_MARK_BYTES };

floe_status floe_differences_add_move(floe_differences *differences, floe_view from, floe_file_mark origin,
                                      floe_view to, floe_error *err) {
    uint8_t fact[FROM_AT + FLOE_PATH_MAX];
    if (from.len > FLOE_PATH_MAX)
        return floe_fail(err, FLOE_CORRUPT, "the index has a path of %zu bytes", from.len);
    *fact = LEFT;
    FLOE_TRY(floe_sorter_add(differences->facts, from, (floe_view){fact, 1}, err));
    *fact = CAME;
    floe_file_mark_store(fact + 1, origin);
    memcpy(fact + FROM_AT, from.data, from.len);
    return floe_sorter_add(differences->facts, to, (floe_view){fact, FROM_AT + from.len}, err);
}

typedef struct {
    floe_buf path, from; /* of the latest move */
    floe_file_mark origin;
    bool left;
} move_facts;

static floe_status take_move(move_facts *move, const floe_sorted *fact, floe_error *err) {
    if (!floe_view_equal(fact->key, floe_buf_view(&move->path))) {
        FLOE_TRY(floe_buf_set(&move->path, fact->key, err));
        floe_buf_clear(&move->from);
    }
    move->left = *fact->value.data == LEFT;
    if (move->left) return FLOE_OK;
    move->origin = floe_file_mark_load(fact->value.data + 1);
    return floe_buf_set(&move->from, floe_view_from(fact->value, FROM_AT), err);
}

floe_status floe_differences_visit(floe_differences *differences, const floe_env *env,
                                   floe_difference_visitor visit, void *context, floe_error *err) {
    move_facts move = {0};
    const floe_sorted *fact;
    floe_status s = floe_sorter_rewind(differences->facts, err);
    for (uint64_t done = 1; !s && !(s = floe_sorter_next(differences->facts, &fact, err)) && fact; done++) {
        if (done % FLOE_INTERRUPT_EVERY == 0 && (s = floe_check_interrupt(env, err))) break;
        if (*fact->value.data != DIFFERS) {
            s = take_move(&move, fact, err);
            continue;
        }
        floe_difference difference = {.path = (const char *)fact->key.data};
        decode_files(differences, fact->value.data + 1, &difference);
        if (floe_view_equal(fact->key, floe_buf_view(&move.path))) {
            difference.left = move.left;
            difference.origin = move.origin;
            difference.from = move.from.len ? floe_buf_string(&move.from) : NULL;
        }
        s = visit(context, &difference, err);
    }
    floe_buf_release(&move.path);
    floe_buf_release(&move.from);
    return s;
}
