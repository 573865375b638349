/* The hot tier: a backend that wraps another, and keeps copies of its metadata on nearer storage. */
#include "io/cache/copy.h"
#include "io/cache/prune.h"
#include "io/cache/stale.h"

#include <stdlib.h>

typedef struct {
    floe_backend *cold;
    floe_hot_storage storage;
    atomic_uint_fast64_t epoch;
    char key[FLOE_HOT_KEY_MAX + 1];
} hot_tier;

/* An object, in the epoch in which work on it began. */
typedef struct {
    hot_tier *tier;
    uint64_t epoch;
    char *stem; /* from malloc. NULL if the tier can hold nothing of it */
} tier_object;

static tier_object find_object(hot_tier *tier, const char *name) {
    uint64_t epoch = tier->epoch;
    return (tier_object){tier, epoch, tier->storage.backend ? floe_hot_stem(tier->key, epoch, name) : NULL};
}

static void drop_copy(const tier_object *object) {
    if (object->stem) floe_hot_copy_drop(&object->tier->storage, object->stem);
}

/* Adds a piece to the object's copy, unless the epoch has moved on. */
static void publish_piece(const tier_object *object, floe_piece_writer *writer) {
    hot_tier *tier = object->tier;
    if (tier->epoch == object->epoch) floe_hot_copy_add(object->stem, writer);
    /* The thread that moved the epoch on may have cleaned up before these files were there. */
    if (tier->epoch != object->epoch) drop_copy(object);
}

static void keep_piece(const tier_object *object, uint64_t offset, floe_view bytes, bool suffix) {
    if (!object->stem || !bytes.len) return;
    floe_piece_writer writer;
    floe_piece_writer_begin(&writer, &object->tier->storage, object->stem,
                            (floe_piece){offset, offset + bytes.len, suffix});
    floe_piece_writer_write(&writer, bytes);
    publish_piece(object, &writer);
    floe_piece_writer_release(&writer);
}

/* ---- Reads ---- */

/* The hot part is read at the start, so that whatever it lacks, or fails to give,
 * goes to cold storage at once and as one request. */

/* A read that waits for cold storage. One that the tier has answered has no state. */
typedef struct {
    floe_read cold;
    tier_object object;
} cold_read;

/* Answers a tail or whole read in full, or leaves it as it was. */
static bool answer_from_end(floe_hot_copy *copy, floe_read *read) {
    floe_read hot = *read;
    uint64_t held = floe_hot_copy_suffix_length(copy);
    if (read->kind == FLOE_READ_TAIL && (read->flags & FLOE_READ_SUFFIX) && held)
        hot.length = (size_t)floe_min(hot.length, held);
    if (!copy->object_size || floe_read_resolve(&hot, copy->object_size, read->name, NULL)) return false;
    bool answered = !floe_hot_copy_read(copy, (floe_range){hot.offset, hot.length, hot.data}).length;
    if (answered)
        *read = hot;
    else if (read->kind == FLOE_READ_WHOLE)
        free(hot.data);
    return answered;
}

/* Answers a range read, or narrows `cold` to what is missing. */
static bool answer_range(floe_hot_copy *copy, floe_read *cold) {
    floe_range missing = floe_hot_copy_read(copy, (floe_range){cold->offset, cold->length, cold->data});
    cold->offset = missing.offset;
    cold->length = missing.length;
    cold->data = missing.data;
    return !missing.length;
}

static bool answer(const tier_object *object, floe_read *read, floe_read *cold) {
    if (read->flags & FLOE_READ_COLD) drop_copy(object);
    /* Only cold storage knows an object's tag. */
    if (!object->stem || (read->flags & FLOE_READ_COLD) || read->tag) return false;
    floe_hot_copy copy = floe_hot_copy_load(&object->tier->storage, object->stem);
    bool answered = read->kind == FLOE_READ_RANGE ? answer_range(&copy, cold) : answer_from_end(&copy, read);
    floe_hot_copy_release(&copy);
    return answered;
}

static void free_cold_read(cold_read *pending) {
    free(pending->object.stem);
    free(pending);
}

static floe_status read_start(void *self, floe_read *read, floe_error *err) {
    hot_tier *tier = self;
    read->state = NULL;
    cold_read *pending = malloc(sizeof *pending);
    if (!pending) return floe_no_memory(err);
    *pending = (cold_read){*read, read->version ? (tier_object){0} : find_object(tier, read->name)};
    if (read->flags & FLOE_READ_METADATA) pending->cold.needed = NULL; /* all of it may be kept */
    bool answered = answer(&pending->object, read, &pending->cold);
    floe_status s = answered ? FLOE_OK : floe_backend_read_start(tier->cold, &pending->cold, err);
    if (answered || s)
        free_cold_read(pending);
    else
        read->state = pending;
    return s;
}

static floe_status read_wait(void *self, floe_read *read, floe_error *err) {
    cold_read *pending = read->state;
    if (!pending) return FLOE_OK;
    floe_read *cold = &pending->cold;
    bool from_end = read->kind != FLOE_READ_RANGE;
    floe_status s = floe_backend_read_wait(((hot_tier *)self)->cold, cold, err);
    if (!s && from_end) *read = *cold;
    if (!s && (read->flags & (FLOE_READ_METADATA | FLOE_READ_COLD | FLOE_READ_SUFFIX)) == FLOE_READ_METADATA)
        keep_piece(&pending->object, cold->offset, floe_view_at(cold->data, cold->length), from_end);
    free_cold_read(pending);
    return s;
}

static void read_cancel(void *self, floe_read *read) {
    cold_read *pending = read->state;
    if (pending) {
        floe_backend_read_cancel(((hot_tier *)self)->cold, &pending->cold);
        free_cold_read(pending);
    } else if (read->kind == FLOE_READ_WHOLE) {
        free(read->data);
        read->data = NULL;
    }
}

/* ---- Writes ---- */

/* The suffix goes to both tiers, and shows in the hot one only once the cold one
 * has the object for certain. */

typedef struct {
    floe_upload *cold;
    tier_object object;
    floe_piece_writer suffix;
    unsigned flags;
} tier_upload;

static void upload_free(void *upload) {
    tier_upload *u = upload;
    floe_piece_writer_release(&u->suffix);
    floe_upload_free(u->cold);
    free(u->object.stem);
    free(u);
}

static floe_status create(void *self, const char *name, unsigned flags, void **upload, floe_error *err) {
    hot_tier *tier = self;
    tier_upload *u = malloc(sizeof *u);
    if (!u) return floe_no_memory(err);
    *u = (tier_upload){.object = find_object(tier, name), .flags = flags};
    floe_status s = floe_backend_create(tier->cold, name, flags, &u->cold, err);
    if (s)
        upload_free(u);
    else
        *upload = u;
    return s;
}

static floe_status upload_write(void *upload, floe_view bytes, floe_error *err) {
    tier_upload *u = upload;
    FLOE_TRY(floe_upload_write(u->cold, bytes, err));
    floe_piece_writer_write(&u->suffix, bytes);
    return FLOE_OK;
}

static void upload_expect(void *upload, uint64_t length) {
    floe_upload_expect(((tier_upload *)upload)->cold, length);
}

static void upload_mark_suffix(void *upload) {
    tier_upload *u = upload;
    uint64_t start = floe_upload_length(u->cold);
    floe_upload_mark_suffix(u->cold);
    if (u->object.stem)
        floe_piece_writer_begin(&u->suffix, &u->object.tier->storage, u->object.stem,
                                (floe_piece){start, start, true});
}

static floe_status upload_finish(void *upload, floe_error *err) {
    tier_upload *u = upload;
    /* The copy of an object that is being replaced goes before, in case of a crash, and again after, in case
     * a reader has brought it back. */
    if (!(u->flags & FLOE_IF_ABSENT)) drop_copy(&u->object);
    floe_status s = floe_upload_finish(u->cold, err);
    if (s != FLOE_EXISTS) drop_copy(&u->object);
    if (!s) publish_piece(&u->object, &u->suffix);
    return s;
}

/* ---- The other calls ---- */

/* Copies go first, so that a crash leaves none of an object that is gone. The listing afterwards finds what
 * a reader has added meanwhile. */
static floe_status remove_objects(void *self, const char *const *names, size_t count, floe_error *err) {
    hot_tier *tier = self;
    for (size_t i = 0; i < count; i++) {
        tier_object object = find_object(tier, names[i]);
        drop_copy(&object);
        free(object.stem);
    }
    floe_status s = floe_backend_remove(tier->cold, names, count, err);
    if (tier->storage.backend) floe_hot_remove_objects(&tier->storage, tier->key, tier->epoch, names, count);
    return s;
}

static void close_tier(void *self) {
    floe_hot_storage_release(&((hot_tier *)self)->storage);
    free(self);
}

static const floe_backend_ops ops = {.size = sizeof ops,
                                     .read_start = read_start,
                                     .read_wait = read_wait,
                                     .read_cancel = read_cancel,
                                     .create = create,
                                     .upload_write = upload_write,
                                     .upload_finish = upload_finish,
                                     .upload_free = upload_free,
                                     .remove = remove_objects,
                                     .close = close_tier,
                                     .upload_mark_suffix = upload_mark_suffix,
                                     .upload_expect = upload_expect};

/* NULL if the backend is not a hot tier. */
static hot_tier *tier_of(floe_backend *backend) { return floe_backend_self(backend, &ops); }

floe_status floe_backend_open_hot_tier(floe_backend *cold, const char *key, uint64_t epoch,
                                       const floe_hot_tier_options *options, floe_backend **out,
                                       floe_error *err) {
    *out = NULL;
    floe_view key_text = floe_view_of(key);
    if (!cold) return floe_fail(err, FLOE_INVALID, "a hot tier needs cold storage");
    if (!floe_hot_key_valid(key_text))
        return floe_fail(err, FLOE_INVALID,
                         "the hot tier's key %s is not 1 to %d letters, digits, '-' and '_'",
                         floe_quote_view(key_text), FLOE_HOT_KEY_MAX);
    hot_tier *tier = calloc(1, sizeof *tier);
    if (!tier) return floe_no_memory(err);
    tier->cold = cold;
    memcpy(tier->key, key_text.data, key_text.len);
    floe_status s = floe_hot_storage_init(&tier->storage, options, err);
    if (s) {
        free(tier);
        return s;
    }
    FLOE_TRY(floe_backend_new_cache(&ops, tier, cold, out, err));
    floe_hot_tier_advance(*out, epoch);
    return FLOE_OK;
}

void floe_hot_tier_advance(floe_backend *backend, uint64_t epoch) {
    hot_tier *tier = tier_of(backend);
    if (!tier || !tier->storage.backend) return;
    uint_fast64_t current = tier->epoch;
    do {
        if (epoch <= current) return;
    } while (!atomic_compare_exchange_weak(&tier->epoch, &current, epoch));
    floe_hot_remove_epochs_before(&tier->storage, tier->key, epoch);
}

void floe_hot_tier_keep_suffix(floe_backend *backend, const char *name, uint64_t offset, floe_view bytes) {
    hot_tier *tier = tier_of(backend);
    if (!tier || !name || !floe_fits(offset, bytes.len, FLOE_UNKNOWN_LENGTH)) return;
    tier_object object = find_object(tier, name);
    if (!object.stem) return;
    floe_hot_copy copy = floe_hot_copy_load(&tier->storage, object.stem);
    if (copy.object_size != offset + bytes.len || floe_hot_copy_suffix_length(&copy) < bytes.len)
        keep_piece(&object, offset, bytes, true);
    floe_hot_copy_release(&copy);
    free(object.stem);
}

floe_status floe_hot_tier_prune(floe_backend *backend, floe_hot_keeper keep, void *context, floe_error *err) {
    hot_tier *tier = tier_of(backend);
    if (!tier || !tier->storage.backend) return FLOE_OK;
    return floe_hot_remove_unwanted(&tier->storage, tier->key, tier->epoch, keep, context, err);
}
