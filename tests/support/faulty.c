/* The logging and failing backend. */
#include "support/faulty.h"

#include "io/backend.h"
#include "support/check.h"

#include <stdio.h>

typedef enum { PASS, REFUSE, LOSE_REPLY, FLIP } verdict;

/* The wrapper's own memory is no allocation of the library's, so it must not be counted or failed. */
void *__real_realloc(void *memory, size_t size);

static void *must_resize(void *memory, size_t size) {
    memory = __real_realloc(memory, size);
    require(memory);
    return memory;
}

static verdict judge(faulty *f, call_kind kind, const char *name, uint64_t offset, uint64_t length,
                     unsigned flags) {
    faulty_call call = {.kind = kind, .offset = offset, .length = length, .flags = flags};
    snprintf(call.name, sizeof call.name, "%s", name);
    if (f->before) f->before(f->context, &call);
    pthread_mutex_lock(&f->mutex);
    if (f->calls == f->log_cap) f->log = must_resize(f->log, (f->log_cap = f->calls * 2 + 64) * sizeof call);
    f->log[f->calls++] = call;
    bool hit = f->calls == f->fail_at || (f->fired && f->fault == FAIL_FOR_GOOD);
    f->fired |= hit;
    pthread_mutex_unlock(&f->mutex);
    return !hit ? PASS : f->fault == FAIL_LOST_REPLY ? LOSE_REPLY : f->fault == FAIL_FLIP ? FLIP : REFUSE;
}

/* The status of a call that got `v` and, unless it was refused, returned `s`. */
static floe_status outcome(verdict v, floe_status s, const char *name, floe_error *err) {
    if (v != REFUSE && v != LOSE_REPLY) return s;
    return floe_fail(err, FLOE_IO, "an injected fault hit %s", floe_quote(name));
}

typedef struct {
    floe_read inner;
    verdict verdict;
} wrapped_read;

static void count_in_flight(faulty *f, bool started) {
    pthread_mutex_lock(&f->mutex);
    f->reads_in_flight += started ? 1 : (size_t)-1;
    if (f->reads_in_flight > f->most_reads_in_flight) f->most_reads_in_flight = f->reads_in_flight;
    pthread_mutex_unlock(&f->mutex);
}

static floe_status read_start(void *self, floe_read *read, floe_error *err) {
    faulty *f = self;
    verdict v = judge(f, CALL_READ, read->name, read->offset, read->length, read->flags);
    if (v == REFUSE) return outcome(v, FLOE_OK, read->name, err);
    wrapped_read *w = must_resize(NULL, sizeof *w);
    *w = (wrapped_read){*read, v};
    floe_status s = floe_backend_read_start(f->inner, &w->inner, err);
    if (s) {
        free(w);
        return s;
    }
    read->state = w;
    count_in_flight(f, true);
    return FLOE_OK;
}

/* A backend need not deliver these bytes, so nobody may rely on them. */
static void spoil_unneeded(const floe_read *read) {
    uint64_t from = read->offset;
    for (const floe_range *r = read->needed;; from = r->offset + r->length, r++) {
        uint64_t to = floe_min(r->length ? r->offset : UINT64_MAX, read->offset + read->length);
        if (from < to) memset((uint8_t *)read->data + (from - read->offset), 0xee, (size_t)(to - from));
        if (!r->length) return;
    }
}

static floe_status read_wait(void *self, floe_read *read, floe_error *err) {
    faulty *f = self;
    wrapped_read *w = read->state;
    floe_status arrived = floe_backend_read_wait(f->inner, &w->inner, err);
    floe_status s = outcome(w->verdict, arrived, read->name, err);
    if (!s) *read = w->inner;
    if (!s && read->needed) spoil_unneeded(read);
    if (!s && w->verdict == FLIP && read->length) ((uint8_t *)read->data)[read->length / 2] ^= 4;
    if (s && !arrived && read->kind == FLOE_READ_WHOLE) free(w->inner.data);
    free(w);
    count_in_flight(f, false);
    return s;
}

static void read_cancel(void *self, floe_read *read) {
    wrapped_read *w = read->state;
    floe_backend_read_cancel(((faulty *)self)->inner, &w->inner);
    free(w);
    count_in_flight(self, false);
}

typedef struct {
    faulty *owner;
    floe_upload *inner;
    unsigned flags;
    char name[128];
} wrapped_upload;

static floe_status create(void *self, const char *name, unsigned flags, void **upload, floe_error *err) {
    faulty *f = self;
    FLOE_TRY(outcome(judge(f, CALL_CREATE, name, 0, 0, flags), FLOE_OK, name, err));
    floe_upload *inner;
    FLOE_TRY(floe_backend_create(f->inner, name, flags, &inner, err));
    wrapped_upload *w = *upload = must_resize(NULL, sizeof *w);
    *w = (wrapped_upload){.owner = f, .inner = inner, .flags = flags};
    snprintf(w->name, sizeof w->name, "%s", name);
    return FLOE_OK;
}

static floe_status upload_write(void *upload, floe_view bytes, floe_error *err) {
    wrapped_upload *w = upload;
    verdict v = judge(w->owner, CALL_WRITE, w->name, floe_upload_length(w->inner), bytes.len, w->flags);
    return outcome(v, v == REFUSE ? FLOE_OK : floe_upload_write(w->inner, bytes, err), w->name, err);
}

static void upload_mark_suffix(void *upload) { floe_upload_mark_suffix(((wrapped_upload *)upload)->inner); }

static floe_status upload_finish(void *upload, floe_error *err) {
    wrapped_upload *w = upload;
    verdict v = judge(w->owner, CALL_FINISH, w->name, 0, floe_upload_length(w->inner), w->flags);
    floe_status s = outcome(v, v == REFUSE ? FLOE_OK : floe_upload_finish(w->inner, err), w->name, err);
    if (v == LOSE_REPLY && (w->flags & FLOE_IF_ABSENT)) s = floe_wrap(err, FLOE_UNKNOWN_OUTCOME, "no reply");
    return s;
}

static void upload_free(void *upload) {
    floe_upload_free(((wrapped_upload *)upload)->inner);
    free(upload);
}

static floe_status stat_object(void *self, const char *name, floe_object *out, floe_error *err) {
    faulty *f = self;
    FLOE_TRY(outcome(judge(f, CALL_STAT, name, 0, 0, 0), FLOE_OK, name, err));
    return floe_backend_stat(f->inner, name, out, err);
}

static floe_status list(void *self, const floe_list_options *options, floe_object_visitor visit,
                        void *context, floe_error *err) {
    faulty *f = self;
    verdict v = judge(f, CALL_LIST, options->prefix, 0, 0, 0);
    floe_status s = v == REFUSE ? FLOE_OK : floe_backend_list(f->inner, options, visit, context, err);
    return outcome(v, s, options->prefix, err);
}

static floe_status remove_objects(void *self, const char *const *names, size_t count, floe_error *err) {
    faulty *f = self;
    verdict v = judge(f, CALL_REMOVE, names[0], 0, count, 0);
    return outcome(v, v == REFUSE ? FLOE_OK : floe_backend_remove(f->inner, names, count, err), names[0],
                   err);
}

static floe_status list_remnants(void *self, floe_remnant_kind kind, floe_remnant_visitor visit,
                                 void *context, floe_error *err) {
    faulty *f = self;
    verdict v = judge(f, CALL_LIST, "(remnants)", 0, 0, kind);
    floe_status s = v == REFUSE ? FLOE_OK : floe_backend_list_remnants(f->inner, kind, visit, context, err);
    return outcome(v, s, "(remnants)", err);
}

static floe_status remove_remnants(void *self, floe_remnant_kind kind, const char *const *names,
                                   const char *const *ids, size_t count, floe_error *err) {
    faulty *f = self;
    verdict v = judge(f, CALL_REMOVE, names[0], 0, count, kind);
    floe_status s =
        v == REFUSE ? FLOE_OK : floe_backend_remove_remnants(f->inner, kind, names, ids, count, err);
    return outcome(v, s, names[0], err);
}

static floe_status now(void *self, int64_t *now_us, floe_error *err) {
    return floe_backend_now(((faulty *)self)->inner, now_us, err);
}

static floe_status check_if_absent(void *self, const char *existing, floe_view content, floe_error *err) {
    return floe_backend_check_if_absent(((faulty *)self)->inner, existing, content, err);
}

static uint64_t merge_gap(void *self) {
    faulty *f = self;
    return f->merge_gap ? f->merge_gap : floe_backend_merge_gap(f->inner);
}

static void close_nothing(void *self) { (void)self; }

faulty *faulty_new(floe_backend *inner) {
    static const floe_backend_ops ops = {.size = sizeof ops,
                                         .read_start = read_start,
                                         .read_wait = read_wait,
                                         .read_cancel = read_cancel,
                                         .create = create,
                                         .upload_write = upload_write,
                                         .upload_finish = upload_finish,
                                         .upload_free = upload_free,
                                         .stat = stat_object,
                                         .list = list,
                                         .remove = remove_objects,
                                         .now = now,
                                         .close = close_nothing,
                                         .upload_mark_suffix = upload_mark_suffix,
                                         .check_if_absent = check_if_absent,
                                         .merge_gap = merge_gap,
                                         .list_remnants = list_remnants,
                                         .remove_remnants = remove_remnants};
    faulty *f = must_resize(NULL, sizeof *f);
    *f = (faulty){.inner = inner, .mutex = PTHREAD_MUTEX_INITIALIZER};
    assert_ok(floe_backend_open(&ops, f, floe_backend_location(inner), &f->backend, &test_error));
    return f;
}

void faulty_free(faulty *f) {
    require(f->reads_in_flight == 0);
    floe_backend_close(f->backend);
    free(f->log);
    free(f);
}

void faulty_reset(faulty *f, size_t nth, fault_kind fault) {
    f->calls = 0;
    f->most_reads_in_flight = f->reads_in_flight;
    f->fail_at = nth;
    f->fault = fault;
    f->fired = false;
}

static uint64_t add_up(const faulty *f, call_kind kind, const char *prefix, bool bytes) {
    uint64_t sum = 0;
    for (size_t i = 0; i < f->calls; i++)
        if (f->log[i].kind == kind && !strncmp(f->log[i].name, prefix, strlen(prefix)))
            sum += bytes ? f->log[i].length : 1;
    return sum;
}

size_t faulty_count(const faulty *f, call_kind kind, const char *prefix) {
    return (size_t)add_up(f, kind, prefix, false);
}

uint64_t faulty_bytes(const faulty *f, call_kind kind, const char *prefix) {
    return add_up(f, kind, prefix, true);
}
