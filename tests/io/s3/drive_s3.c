/* Calls an S3 backend for a Python test. Each line of input is a JSON object that names a call and its
 * arguments, and each line of output is one with the status, the message and the results. */
#include "io/backend.h"
#include "support/check.h"
#include "util/file.h"

#include <jansson.h>

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static floe_backend *backend;
static json_t *arguments, *results;
static _Atomic time_t date_ahead_s;
static const char *freeing_mark;

static const char *text(const char *name) { return json_string_value(json_object_get(arguments, name)); }
static uint64_t number(const char *name) {
    return (uint64_t)json_integer_value(json_object_get(arguments, name));
}
static void give(const char *name, uint64_t value) {
    json_object_set_new(results, name, json_integer((json_int_t)value));
}

/* Takes the place of the C library's, so that a test can put the date forward. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header has reserved names
int clock_gettime(clockid_t clock, struct timespec *out) {
    int result = (int)syscall(SYS_clock_gettime, clock, out);
    if (clock == CLOCK_REALTIME) out->tv_sec += date_ahead_s;
    return result;
}

/* The backend asks this whenever it waits. A call is interrupted once the file "interrupt_on" exists. */
static bool interrupted(void *unused) {
    (void)unused;
    if (freeing_mark) floe_close(open(freeing_mark, O_WRONLY | O_CREAT, 0600));
    return text("interrupt_on") && !access(text("interrupt_on"), F_OK);
}

static floe_status call_open(floe_error *err) {
    floe_s3_options options = {.size = sizeof options,
                               .endpoint = text("endpoint"),
                               .region = text("region"),
                               .access_key_id = text("access_key_id"),
                               .secret_access_key = text("secret_access_key"),
                               .session_token = text("session_token"),
                               .profile = text("profile"),
                               .interrupted = interrupted,
                               .addressing = (floe_s3_addressing)number("addressing"),
                               .anonymous = (int)number("anonymous")};
    floe_backend_close(backend);
    return floe_backend_open_s3(text("url"), &options, &backend, err);
}

/* Writes the file "path" in pieces, "repeat" more times, and finishes unless told to "abandon". Creates the
 * file "freeing" if it has to wait while it frees the upload. */
static floe_status call_put(floe_error *err) {
    static uint8_t piece[300000];
    floe_upload *upload;
    FLOE_TRY(floe_backend_create(backend, text("name"), (unsigned)number("flags"), &upload, err));
    int fd = open(text("path"), O_RDONLY);
    floe_status s = FLOE_OK;
    for (uint64_t round = 0; round <= number("repeat"); round++)
        for (size_t at = 0, got = 1; !s && got; at += got) {
            require(!floe_read_up_to(fd, at, sizeof piece, piece, &got));
            s = floe_upload_write(upload, floe_view_at(piece, got), err);
            if (number("expect")) floe_upload_expect(upload, number("expect"));
        }
    if (!s && !number("abandon")) s = floe_upload_finish(upload, err);
    freeing_mark = text("freeing");
    floe_upload_free(upload);
    freeing_mark = NULL;
    floe_close(fd);
    return s;
}

/* Starts "count" reads that follow each other, then waits for them, and puts their bytes in the file "path".
 */
static floe_status call_read(floe_error *err) {
    size_t count = (size_t)floe_max(number("count"), 1), length = (size_t)number("length");
    floe_read_kind kind = (floe_read_kind)number("kind");
    floe_read *reads = calloc(count, sizeof *reads);
    int fd = open(text("path"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(reads && fd >= 0);
    floe_status s = FLOE_OK;
    size_t started = 0;
    for (; !s && started < count; started += !s) {
        reads[started] = (floe_read){text("name"),
                                     kind,
                                     .offset = number("offset") + started * length,
                                     .length = length,
                                     .data = kind == FLOE_READ_WHOLE ? NULL : malloc(length),
                                     .tag = text("tag")};
        s = floe_backend_read_start(backend, &reads[started], err);
    }
    for (size_t i = 0; i < started; i++) {
        if (s)
            floe_backend_read_cancel(backend, &reads[i]);
        else if (!(s = floe_backend_read_wait(backend, &reads[i], err)))
            require(!floe_write_all(fd, floe_view_at(reads[i].data, reads[i].length)));
    }
    for (size_t i = 0; i < count; i++) free(reads[i].data);
    free(reads);
    floe_close(fd);
    return s;
}

static floe_status call_stat(floe_error *err) {
    floe_object object;
    FLOE_TRY(floe_backend_stat(backend, text("name"), &object, err));
    give("size", object.size);
    return FLOE_OK;
}

static floe_status note_object(void *objects, const floe_object *object, floe_error *err) {
    json_t *row = json_pack("[sIs?]", object->name, (json_int_t)object->size, object->tag);
    return json_array_append_new(objects, row) ? floe_no_memory(err) : FLOE_OK;
}

static floe_status call_list(floe_error *err) {
    floe_list_options options = {sizeof options, text("prefix"), text("after"), number("limit")};
    json_t *objects = json_array();
    json_object_set_new(results, "objects", objects);
    return floe_backend_list(backend, &options, note_object, objects, err);
}

static floe_status note_remnant(void *remnants, const floe_remnant *remnant, floe_error *err) {
    json_t *row = json_pack("[ssi]", remnant->name, remnant->id, (int)remnant->kind);
    return json_array_append_new(remnants, row) ? floe_no_memory(err) : FLOE_OK;
}

static floe_status call_remnants(floe_error *err) {
    json_t *remnants = json_array();
    json_object_set_new(results, "remnants", remnants);
    return floe_backend_list_remnants(backend, (floe_remnant_kind)number("kind"), note_remnant, remnants,
                                      err);
}

static floe_status call_remove(floe_error *err) {
    const json_t *given = json_object_get(arguments, "names");
    size_t count = json_array_size(given);
    const char **names = calloc(count + 1, sizeof *names);
    require(names);
    for (size_t i = 0; i < count; i++) names[i] = json_string_value(json_array_get(given, i));
    floe_status s = floe_backend_remove(backend, names, count, err);
    free(names);
    return s;
}

static floe_status call_check(floe_error *err) {
    return floe_backend_check_if_absent(backend, text("name"), floe_view_of(text("content")), err);
}

static floe_status call_now(floe_error *err) {
    int64_t now_us;
    FLOE_TRY(floe_backend_now(backend, &now_us, err));
    give("now_us", (uint64_t)now_us);
    return FLOE_OK;
}

static floe_status call_stats(floe_error *err) {
    (void)err;
    floe_io_stats stats = floe_backend_io_stats(backend);
    give("requests", stats.requests);
    give("bytes_read", stats.bytes_read);
    give("bytes_written", stats.bytes_written);
    give("merge_gap", floe_backend_merge_gap(backend));
    return FLOE_OK;
}

static floe_status call_skip(floe_error *err) {
    (void)err;
    date_ahead_s += (time_t)number("seconds");
    return FLOE_OK;
}

static floe_status call(floe_error *err) {
    static const struct {
        const char *name;
        floe_status (*run)(floe_error *);
    } calls[] = {{"open", call_open},         {"put", call_put},   {"read", call_read},
                 {"stat", call_stat},         {"list", call_list}, {"remove", call_remove},
                 {"check", call_check},       {"now", call_now},   {"stats", call_stats},
                 {"remnants", call_remnants}, {"skip", call_skip}};
    for (size_t i = 0; i < FLOE_COUNT(calls); i++)
        if (!strcmp(text("call"), calls[i].name)) return calls[i].run(err);
    test_fail("no call is named %s", text("call"));
}

int main(void) {
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        require((arguments = json_loads(line, 0, NULL)) && (results = json_object()));
        floe_status s = call(&test_error);
        give("status", s);
        if (s) json_object_set_new(results, "message", json_string(test_error.message));
        json_dumpf(results, stdout, JSON_COMPACT);
        require(puts("") >= 0 && !fflush(stdout));
        json_decref(arguments);
        arguments = NULL;
        json_decref(results);
    }
    free(line);
    floe_backend_close(backend);
    return 0;
}
