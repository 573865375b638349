/* The catalog finds the true head in few requests, and makes each commit happen exactly once. */
#include "iceberg/catalog/private.h"
#include "iceberg/draft.h"
#include "iceberg/metadata_text.h"
#include "io/backend.h"
#include "support/check.h"
#include "support/places.h"
#include "support/tables.h"
#include "util/text.h"

#include <stdio.h>

static const char *version_name(uint64_t number) {
    static char name[FLOE_METADATA_NAME_SIZE];
    return floe_metadata_name(number, name);
}

static void put_text(floe_backend *storage, const char *name, const char *text) {
    if (text)
        assert_ok(floe_backend_put(storage, name, 0, floe_view_of(text), &test_error));
    else
        assert_ok(floe_backend_remove(storage, &name, 1, &test_error));
}

static void assert_hint(floe_backend *storage, uint64_t number) {
    floe_buf hint = {0};
    assert_ok(floe_backend_get(storage, FLOE_HINT_NAME, 0, 100, &hint, &test_error));
    assert_string_equal(floe_buf_string(&hint), floe_decimal((int64_t)number));
    floe_buf_release(&hint);
}

/* Commits the head again under the next number. */
static floe_status touch(test_table *t, floe_error *err) {
    floe_draft draft;
    floe_metadata *next;
    assert_ok(floe_draft_init(&draft, t->head, &t->env, &test_error));
    assert_ok(floe_draft_finish(&draft, &next, &test_error));
    floe_draft_release(&draft);
    floe_status s = floe_catalog_commit(t->catalog, next, NULL, &(floe_error){0}, err);
    floe_metadata_release(s ? next : t->head);
    if (!s) t->head = next;
    return s;
}

static void grow_to(test_table *t, uint64_t number) {
    if (!t->head) assert_ok(table_create(t, &test_error));
    while (t->head->number < number) assert_ok(touch(t, &test_error));
    faulty_reset(t->f, 0, FAIL_ONCE);
}

static void stub_out(floe_backend *storage, uint64_t number) {
    floe_buf text = {0};
    floe_metadata *old;
    assert_ok(floe_backend_get(storage, version_name(number), 0, FLOE_MIB, &text, &test_error));
    assert_ok(floe_metadata_decode(&text, number, "old", &old, &test_error));
    assert_ok(floe_metadata_stub(old->commit_id, &text, &test_error));
    put_text(storage, version_name(number), floe_buf_string(&text));
    floe_metadata_release(old);
    floe_buf_release(&text);
}

/* A place, a writer that has made some versions, and another that has done nothing yet. */
typedef struct {
    place place;
    floe_backend *storage;
    test_table *t, *other;
} rig;

static rig rig_new(place_kind kind, uint64_t versions) {
    rig r = {.place = place_new(kind)};
    r.storage = r.place.backend;
    r.t = table_new(r.storage, 1, false);
    r.other = table_new(r.storage, 2, false);
    if (versions) grow_to(r.t, versions);
    return r;
}

static void rig_free(rig *r) {
    table_free(r->t);
    table_free(r->other);
    place_free(&r->place);
}

static floe_status load_number(test_table *t, uint64_t known, uint64_t *out) {
    floe_metadata *head;
    FLOE_TRY(floe_catalog_load(t->catalog, NULL, known, &head, &test_error));
    *out = head->number;
    floe_metadata_release(head);
    return FLOE_OK;
}

static void assert_head(test_table *t, uint64_t known, uint64_t expected) {
    uint64_t number;
    assert_ok(load_number(t, known, &number));
    assert_int_equal(number, expected);
}

/* ---- Loading ---- */

typedef struct {
    const faulty *f;
    size_t trips;
} trip_counter;

static void count_trip(void *context, const faulty_call *call) {
    trip_counter *counter = context;
    counter->trips += !counter->f->reads_in_flight && call->kind != CALL_CREATE && call->kind != CALL_WRITE;
}

static void count_trips(test_table *t, trip_counter *counter) {
    *counter = (trip_counter){.f = t->f};
    faulty_reset(t->f, 0, FAIL_ONCE);
    t->f->before = count_trip;
    t->f->context = counter;
}

static void the_head_is_found_whatever_the_hint(void **state) {
    (void)state;
    static const struct {
        const char *hint;
        uint64_t known;
        size_t trips, requests, listings;
    } cases[] = {{"12", 0, 2, 4, 0},
                 {"12\n", 0, 2, 4, 0},
                 {"12", 12, 1, 4, 0},
                 {NULL, 12, 2, 5, 1},
                 {"12", 11, 2, 7, 0},
                 {"12", 3, 2, 7, 0},
                 {"12", 99, 2, 7, 0},
                 {"12", UINT64_MAX, 2, 4, 0},
                 {"11", 0, 4, 8, 0},
                 {"1", 0, 8, 23, 0},
                 {NULL, 0, 3, 5, 1},
                 {"", 0, 3, 5, 1},
                 {"junk", 0, 3, 5, 1},
                 {"0", 0, 3, 5, 1},
                 {"-1", 0, 3, 5, 1},
                 {NULL, 3, 3, 8, 1},
                 {"99999999999999999999999999999999999999999999999999999999999999999999", 0, 3, 5, 1}};
    rig r = rig_new(current_place, 12);
    put_text(r.storage, "metadata/v99.metadata.json.bak", "not a version");
    for (int stubs = 0; stubs < 2; stubs++) {
        for (uint64_t n = 1; stubs && n < 12; n++) stub_out(r.storage, n);
        for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
            trip_counter counter;
            put_text(r.storage, FLOE_HINT_NAME, cases[i].hint);
            count_trips(r.other, &counter);
            assert_head(r.other, cases[i].known, 12);
            const faulty *f = r.other->f;
            /* On a disk, three more names are looked up even if the hint agrees. */
            bool more = !floe_backend_abilities(r.storage).remote && cases[i].hint &&
                        !strncmp(cases[i].hint, "12", 2) && cases[i].known != 11;
            if (counter.trips != cases[i].trips + more || f->calls != cases[i].requests + 3 * more ||
                faulty_count(f, CALL_LIST, "") != cases[i].listings)
                test_fail("case %zu took %zu round trips and %zu requests", i, counter.trips, f->calls);
        }
    }
    rig_free(&r);
}

static void any_distance_takes_few_round_trips(void **state) {
    (void)state;
    rig r = rig_new(PLACE_MEMORY, 0);
    for (uint64_t head = 1; head < 3000; head++) {
        trip_counter counter;
        uint64_t found = 1;
        put_text(r.storage, version_name(head), "{}");
        if (head > 100 && head % 37) continue;
        count_trips(r.other, &counter);
        assert_ok(floe_numbers_advance(r.other->f->backend, &found, &test_error));
        require(found == head && counter.trips <= 6);
    }
    rig_free(&r);
}

static void a_held_head_is_checked_cheaply(void **state) {
    (void)state;
    trip_counter counter;
    rig r = rig_new(PLACE_MEMORY, 3);
    const floe_metadata *held = r.t->head;
    count_trips(r.t, &counter);
    assert_ok(table_refresh(r.t, &test_error));
    require(r.t->head == held && counter.trips == 1 && r.t->f->calls == 4);
    require(faulty_bytes(r.t->f, CALL_READ, version_name(3)) == FLOE_METADATA_IDENTITY_SIZE);

    assert_ok(table_refresh(r.other, &test_error));
    grow_to(r.other, 4);
    stub_out(r.storage, 3);
    count_trips(r.t, &counter);
    assert_ok(table_refresh(r.t, &test_error));
    require(r.t->head->number == 4 && counter.trips == 2);
    rig_free(&r);
}

static void a_replaced_table_is_noticed(void **state) {
    (void)state;
    for (uint64_t versions = 2; versions <= 4; versions++) {
        rig r = rig_new(PLACE_MEMORY, 3);
        for (uint64_t n = 1; n <= 3; n++) put_text(r.storage, version_name(n), NULL);
        put_text(r.storage, FLOE_HINT_NAME, NULL);
        assert_fails(table_refresh(r.t, &test_error), FLOE_CONFLICT, "has been removed");
        grow_to(r.other, versions);
        assert_fails(table_refresh(r.t, &test_error), FLOE_CONFLICT, "replaced by another");
        rig_free(&r);
    }
}

/* The same UUID and no snapshot: only the commit ids tell, and stubs keep them. */
static void a_restored_table_is_noticed(void **state) {
    (void)state;
    for (uint64_t versions = 2; versions <= 6; versions++) {
        rig r = rig_new(PLACE_MEMORY, 2);
        assert_ok(table_refresh(r.other, &test_error));
        grow_to(r.t, 4);
        for (uint64_t n = 3; n <= 4; n++) put_text(r.storage, version_name(n), NULL);
        put_text(r.storage, FLOE_HINT_NAME, "2");
        grow_to(r.other, versions);
        if (versions == 6) stub_out(r.storage, 4);
        assert_fails(table_refresh(r.t, &test_error), FLOE_CONFLICT, "replaced by an earlier copy");
        rig_free(&r);
    }
}

/* Whatever number a reader starts from and whatever the hint says, with one file missing. */
static void no_later_file_stays_hidden(void **state) {
    (void)state;
    enum { HEAD = 7 };
    for (uint64_t missing = 1; missing <= HEAD; missing++) {
        rig r = rig_new(PLACE_MEMORY, HEAD);
        put_text(r.storage, version_name(missing), NULL);
        for (int64_t hint = missing == HEAD ? HEAD : 0; hint <= HEAD; hint++) {
            put_text(r.storage, FLOE_HINT_NAME, floe_decimal(hint));
            for (uint64_t known = 0, number; known <= HEAD; known++) {
                floe_status s = load_number(r.other, known, &number);
                if (s ? !strstr(test_error.message, version_name(missing)) ||
                            !strstr(test_error.message, "repair")
                      : number != HEAD)
                    test_fail("without v%d, hint %d, known %d: %s", (int)missing, (int)hint, (int)known,
                              s ? test_error.message : "an old head");
            }
        }
        rig_free(&r);
    }
}

static void a_bad_head_never_gives_way_to_an_older_one(void **state) {
    (void)state;
    uint64_t number;
    rig r = rig_new(current_place, 0);
    put_text(r.storage, "notes.txt", "not a store");
    assert_fails(load_number(r.other, 0, &number), FLOE_NOT_FOUND, "there is no store at");
    grow_to(r.t, 3);
    stub_out(r.storage, 3);
    assert_fails(load_number(r.other, 0, &number), FLOE_CORRUPT, "v3.metadata.json is only a stub");
    put_text(r.storage, version_name(3), "");
    assert_fails(load_number(r.other, 2, &number), FLOE_CORRUPT, "v3.metadata.json");
    put_text(r.storage, version_name(3), NULL);
    assert_fails(table_refresh(r.t, &test_error), FLOE_CORRUPT, "v3.metadata.json, which is missing");
    put_text(r.storage, "metadata/v3.gz.metadata.json", "compressed");
    assert_fails(load_number(r.other, 0, &number), FLOE_UNSUPPORTED, "v3.gz.metadata.json");
    rig_free(&r);
}

/* Between the probe for version 4 and the read of version 3, a commit and a collection happen. */
static void overtake(void *context, const faulty_call *call) {
    rig *r = context;
    if (call->length != FLOE_METADATA_MAX || strcmp(call->name, version_name(3)) || r->t->head->number > 3)
        return;
    grow_to(r->t, 4);
    stub_out(r->storage, 3);
}

static void a_head_that_becomes_a_stub_is_stepped_over(void **state) {
    (void)state;
    rig r = rig_new(PLACE_MEMORY, 3);
    put_text(r.storage, FLOE_HINT_NAME, "1");
    r.other->f->before = overtake;
    r.other->f->context = &r;
    assert_head(r.other, 0, 4);
    rig_free(&r);
}

/* ---- Servers with habits ---- */

typedef struct {
    floe_backend *inner;
    bool hides_absence, denies_all; /* answers 403 for what is missing and for listings; or for every read */
    bool reads_fail, refuses_conditions;
    /* What the next creations of a version do. After them, they work. */
    struct step {
        bool takes_effect;
        floe_status reply;
    } steps[4];
    size_t step, checks;
} server;

typedef struct {
    server *server;
    char name[128];
    unsigned flags;
    floe_buf bytes;
} server_upload;

static floe_status server_read_start(void *self, floe_read *read, floe_error *err) {
    (void)read;
    return ((server *)self)->reads_fail ? floe_fail(err, FLOE_IO, "no answer") : FLOE_OK;
}

static floe_status server_read_wait(void *self, floe_read *read, floe_error *err) {
    const server *sv = self;
    floe_status s = sv->denies_all ? FLOE_NOT_FOUND : floe_backend_read(sv->inner, read, err);
    return s == FLOE_NOT_FOUND && sv->hides_absence ? floe_fail(err, FLOE_DENIED, "403") : s;
}

static void server_read_cancel(void *self, floe_read *read) { (void)self, (void)read; }

static floe_status server_create(void *self, const char *name, unsigned flags, void **upload,
                                 floe_error *err) {
    if (flags && ((server *)self)->refuses_conditions) return floe_fail(err, FLOE_UNSUPPORTED, "501");
    server_upload *u = *upload = malloc(sizeof *u);
    require(u);
    *u = (server_upload){.server = self, .flags = flags};
    snprintf(u->name, sizeof u->name, "%s", name);
    return FLOE_OK;
}

static floe_status server_write(void *upload, floe_view bytes, floe_error *err) {
    return floe_buf_set(&((server_upload *)upload)->bytes, bytes, err);
}

static floe_status server_finish(void *upload, floe_error *err) {
    server_upload *u = upload;
    server *sv = u->server;
    struct step step = sv->steps[sv->step];
    if (!step.reply) return floe_backend_put(sv->inner, u->name, u->flags, floe_buf_view(&u->bytes), err);
    sv->step++;
    if (step.takes_effect) floe_backend_put(sv->inner, u->name, u->flags, floe_buf_view(&u->bytes), NULL);
    return floe_fail(err, step.reply, "a planned reply");
}

static void server_upload_free(void *upload) {
    floe_buf_release(&((server_upload *)upload)->bytes);
    free(upload);
}

static floe_status server_list(void *self, const floe_list_options *options, floe_object_visitor visit,
                               void *context, floe_error *err) {
    const server *sv = self;
    if (sv->hides_absence) return floe_fail(err, FLOE_DENIED, "403");
    return floe_backend_list(sv->inner, options, visit, context, err);
}

static floe_status server_stat(void *self, const char *name, floe_object *out, floe_error *err) {
    return floe_backend_stat(((server *)self)->inner, name, out, err);
}

static floe_status server_remove(void *self, const char *const *names, size_t count, floe_error *err) {
    return floe_backend_remove(((server *)self)->inner, names, count, err);
}

static floe_status server_now(void *self, int64_t *now_us, floe_error *err) {
    return floe_backend_now(((server *)self)->inner, now_us, err);
}

static floe_status server_check(void *self, const char *existing, floe_view content, floe_error *err) {
    server *sv = self;
    floe_object object;
    sv->checks++;
    require(!floe_backend_stat(sv->inner, existing, &object, err) && object.size == content.len);
    return sv->refuses_conditions ? floe_fail(err, FLOE_UNSUPPORTED, "501") : FLOE_OK;
}

static void server_close(void *self) { (void)self; }

static test_table *connect_to(server *sv, const char *location, bool single_writer) {
    static const floe_backend_ops ops = {.size = sizeof ops,
                                         .read_start = server_read_start,
                                         .read_wait = server_read_wait,
                                         .read_cancel = server_read_cancel,
                                         .create = server_create,
                                         .upload_write = server_write,
                                         .upload_finish = server_finish,
                                         .upload_free = server_upload_free,
                                         .stat = server_stat,
                                         .list = server_list,
                                         .remove = server_remove,
                                         .now = server_now,
                                         .close = server_close,
                                         .check_if_absent = server_check};
    floe_backend *backend;
    assert_ok(floe_backend_open(&ops, sv, location, &backend, &test_error));
    return table_new(backend, 3, single_writer);
}

static void disconnect(test_table *t) {
    floe_backend *backend = t->f->inner;
    table_free(t);
    floe_backend_close(backend);
}

static void a_403_counts_as_absent(void **state) {
    (void)state;
    static const char *const hints[] = {"30", "2", NULL};
    uint64_t number;
    rig r = rig_new(PLACE_MEMORY, 30);
    server sv = {.inner = r.storage, .hides_absence = true};
    test_table *reader = connect_to(&sv, "s3://bucket", false), *on_disk = connect_to(&sv, "/folder", false);
    assert_fails(load_number(on_disk, 0, &number), FLOE_DENIED, "403");
    for (size_t i = 0; i < FLOE_COUNT(hints); i++) {
        put_text(r.storage, FLOE_HINT_NAME, hints[i]);
        assert_head(reader, 0, 30);
    }
    assert_ok(table_refresh(reader, &test_error));
    put_text(r.storage, FLOE_HINT_NAME, "31");
    assert_fails(load_number(reader, 0, &number), FLOE_DENIED, "v31.metadata.json");
    assert_fails(table_refresh(reader, &test_error), FLOE_DENIED, "v31.metadata.json");
    sv.denies_all = true;
    assert_fails(load_number(reader, 30, &number), FLOE_DENIED, "403");
    assert_fails(table_refresh(reader, &test_error), FLOE_DENIED, "403");
    disconnect(reader);
    disconnect(on_disk);
    rig_free(&r);
}

/* ---- Committing ---- */

static void a_commit_takes_three_requests(void **state) {
    (void)state;
    trip_counter counter;
    rig r = rig_new(current_place, 9);
    count_trips(r.t, &counter);
    assert_ok(touch(r.t, &test_error));
    require(counter.trips == 3 && faulty_count(r.t->f, CALL_READ, "") == 1);
    assert_hint(r.storage, 10);
    rig_free(&r);
}

static void every_reply_is_settled(void **state) {
    (void)state;
    const struct step lost = {true, FLOE_UNKNOWN_OUTCOME}, dropped = {false, FLOE_UNKNOWN_OUTCOME};
    const struct step busy = {false, FLOE_CONFLICT}, broken = {false, FLOE_IO};
    const struct {
        server sv;
        floe_status result;
        bool committed, rival, on_disk, single_writer;
    } cases[] = {{{.steps = {lost}}, FLOE_OK, .committed = true},
                 {{.steps = {{true, FLOE_EXISTS}}}, FLOE_OK, .committed = true},
                 {{.steps = {{true, FLOE_INTERRUPTED}}}, FLOE_OK, .committed = true},
                 {{.steps = {dropped}}, FLOE_OK, .committed = true},
                 {{.steps = {dropped}, .hides_absence = true}, FLOE_OK, .committed = true},
                 {{.steps = {dropped, broken, lost}}, FLOE_OK, .committed = true},
                 {{.steps = {busy, busy}}, FLOE_OK, .committed = true},
                 {{.steps = {lost, broken}}, FLOE_OK, .committed = true},
                 {{.steps = {{true, FLOE_IO}}}, FLOE_OK, .committed = true, .single_writer = true},
                 {{.steps = {broken}}, FLOE_IO, .committed = false},
                 {{.steps = {{false, FLOE_DENIED}}}, FLOE_DENIED, .single_writer = true},
                 {{.steps = {busy, busy, busy}}, FLOE_CONFLICT, .committed = false},
                 {{.steps = {dropped}}, FLOE_CONFLICT, .rival = true},
                 {{.steps = {busy}}, FLOE_CONFLICT, .rival = true},
                 {{.refuses_conditions = true}, FLOE_CONFLICT, .rival = true, .single_writer = true},
                 {{.steps = {lost}, .reads_fail = true}, FLOE_UNKNOWN_OUTCOME, .committed = true},
                 {{.steps = {dropped, broken, broken}}, FLOE_UNKNOWN_OUTCOME, .committed = false},
                 {{.reads_fail = true}, FLOE_UNKNOWN_OUTCOME, .rival = true},
                 /* The folder could be synced neither for the version nor for the hint. */
                 {{.steps = {lost, broken}}, FLOE_UNKNOWN_OUTCOME, .committed = true, .on_disk = true},
                 {{.steps = {lost}}, FLOE_OK, .committed = true, .on_disk = true}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig r = rig_new(PLACE_MEMORY, 2);
        server sv = cases[i].sv;
        sv.inner = r.storage;
        test_table *t = connect_to(&sv, cases[i].on_disk ? "/folder" : "s3://bucket", cases[i].single_writer);
        t->head = floe_metadata_retain(r.t->head);
        if (cases[i].rival) grow_to(r.t, 3);
        floe_status s = touch(t, &test_error);
        if (s != cases[i].result) test_fail("case %zu gave status %d: %s", i, s, test_error.message);
        assert_ok(table_refresh(r.other, &test_error));
        assert_int_equal(r.other->head->number, 2 + (cases[i].committed || cases[i].rival));
        require(!strcmp(r.other->head->commit_id, r.t->head->commit_id) == !cases[i].committed);
        disconnect(t);
        rig_free(&r);
    }
}

static void a_server_without_conditions_needs_a_single_writer(void **state) {
    (void)state;
    rig r = rig_new(PLACE_MEMORY, 2);
    server sv = {.inner = r.storage, .refuses_conditions = true};
    test_table *shared = connect_to(&sv, "s3://bucket", false), *alone = connect_to(&sv, "s3://bucket", true);
    assert_fails(floe_catalog_check_swap(shared->catalog, r.t->head, &test_error), FLOE_UNSUPPORTED, "501");
    assert_ok(table_refresh(alone, &test_error));
    assert_ok(floe_catalog_check_swap(alone->catalog, alone->head, &test_error));
    assert_ok(touch(alone, &test_error));
    assert_hint(r.storage, 3);
    sv.refuses_conditions = false;
    for (int i = 0; i < 2; i++) assert_ok(floe_catalog_check_swap(shared->catalog, r.t->head, &test_error));
    assert_int_equal(sv.checks, 2);
    disconnect(shared);
    disconnect(alone);
    rig_free(&r);
}

/* Just before `t` makes a call of this kind on this name, others commit five versions and stub the rest. */
typedef struct {
    rig *r;
    call_kind kind;
    const char *name;
} stall;

static void let_others_in(void *context, const faulty_call *call) {
    const stall *when = context;
    rig *r = when->r;
    if (call->kind != when->kind || strcmp(call->name, when->name) || r->other->head) return;
    assert_ok(table_refresh(r->other, &test_error));
    grow_to(r->other, r->other->head->number + 5);
    for (uint64_t n = 1; n < r->other->head->number; n++) stub_out(r->storage, n);
}

static void a_stalled_writer_does_no_harm(void **state) {
    (void)state;
    static const struct {
        call_kind kind;
        const char *name;
        size_t lost_reply;
        floe_status result;
        uint64_t head;
    } cases[] = {{CALL_FINISH, "metadata/v3.metadata.json", 0, FLOE_CONFLICT, 7},
                 {CALL_READ, "metadata/v3.metadata.json", 3, FLOE_OK, 8},
                 {CALL_FINISH, FLOE_HINT_NAME, 0, FLOE_OK, 8}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig r = rig_new(current_place, 2);
        stall when = {&r, cases[i].kind, cases[i].name};
        faulty_reset(r.t->f, cases[i].lost_reply, FAIL_LOST_REPLY);
        r.t->f->before = let_others_in;
        r.t->f->context = &when;
        assert_int_equal(touch(r.t, &test_error), cases[i].result);
        assert_hint(r.storage, cases[i].head);
        assert_head(r.other, 0, cases[i].head);
        rig_free(&r);
    }
}

enum { WRITERS = 4, COMMITS_EACH = 12 };

typedef struct {
    test_table *t;
    pthread_t thread;
    int index;
    floe_error error;
} racer;

static void *race(void *argument) {
    racer *r = argument;
    floe_status s = table_create(r->t, &r->error);
    for (int done = 0; done < COMMITS_EACH && (!s || s == FLOE_CONFLICT); done += !s) {
        char name[32];
        snprintf(name, sizeof name, "data/%d-%d", r->index, done);
        s = s ? table_refresh(r->t, &r->error) : FLOE_OK;
        if (!s) s = table_append(r->t, name, 2, &r->error);
    }
    r->error.status = s;
    return NULL;
}

static void racing_writers_all_commit(void **state) {
    (void)state;
    rig r = rig_new(current_place, 0);
    racer racers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        racers[i] = (racer){.t = table_new(r.storage, 1000003 * (uint64_t)(i + 1), false), .index = i};
        require(!pthread_create(&racers[i].thread, NULL, race, &racers[i]));
    }
    for (int i = 0; i < WRITERS; i++) require(!pthread_join(racers[i].thread, NULL));
    for (int i = 0; i < WRITERS; i++) {
        assert_ok(floe_error_copy(&test_error, &racers[i].error));
        table_free(racers[i].t);
    }
    assert_ok(table_refresh(r.other, &test_error));
    floe_files *files = table_files(r.other);
    require(files->count == WRITERS * COMMITS_EACH &&
            r.other->head->next_row_id == 2 * WRITERS * COMMITS_EACH);
    assert_hint(r.storage, 1 + WRITERS * COMMITS_EACH);
    floe_files_free(files);
    rig_free(&r);
}

static void a_listing_tells_whole_files_from_stubs(void **state) {
    (void)state;
    const floe_object objects[] = {{"metadata/v10.metadata.json", .size = 1000},
                                   {"metadata/v11.metadata.json", .size = FLOE_STUB_MAX},
                                   {"metadata/v9.gz.metadata.json", .size = 1000},
                                   {"metadata/v012.metadata.json", .size = 1000},
                                   {FLOE_HINT_NAME, .size = 1000},
                                   {"metadata/v2.metadata.json", .size = 1000}};
    for (int with_stubs = 0; with_stubs < 2; with_stubs++) {
        floe_metadata_files list = {.with_stubs = with_stubs};
        for (size_t i = 0; i < FLOE_COUNT(objects); i++)
            assert_ok(floe_metadata_files_add(&list, &objects[i], &test_error));
        floe_metadata_files_sort(&list);
        require(list.last == 11 && list.last_compressed == 9 && list.count == (with_stubs ? 3 : 2));
        require(floe_metadata_files_find(&list, 2) && !floe_metadata_files_find(&list, 9));
        require(floe_metadata_files_next(&list, 2) == 10 && floe_metadata_files_next(&list, 20) == 21);
        require(floe_metadata_files_next(&list, 10) == (with_stubs ? 11 : 12));
        floe_metadata_files_release(&list);
    }
}

int main(void) {
    const struct CMUnitTest everywhere[] = {cmocka_unit_test(a_listing_tells_whole_files_from_stubs),
                                            cmocka_unit_test(the_head_is_found_whatever_the_hint),
                                            cmocka_unit_test(a_bad_head_never_gives_way_to_an_older_one),
                                            cmocka_unit_test(a_commit_takes_three_requests),
                                            cmocka_unit_test(a_stalled_writer_does_no_harm),
                                            cmocka_unit_test(racing_writers_all_commit)};
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_distance_takes_few_round_trips),
                                       cmocka_unit_test(a_held_head_is_checked_cheaply),
                                       cmocka_unit_test(a_replaced_table_is_noticed),
                                       cmocka_unit_test(a_restored_table_is_noticed),
                                       cmocka_unit_test(no_later_file_stays_hidden),
                                       cmocka_unit_test(a_head_that_becomes_a_stub_is_stepped_over),
                                       cmocka_unit_test(a_403_counts_as_absent),
                                       cmocka_unit_test(every_reply_is_settled),
                                       cmocka_unit_test(a_server_without_conditions_needs_a_single_writer)};
    return run_in_each_place(everywhere) + cmocka_run_group_tests(tests, NULL, NULL);
}
