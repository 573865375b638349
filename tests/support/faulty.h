/* A backend that wraps another, logs its calls, and fails the ones that a test picks. */
#ifndef TESTS_SUPPORT_FAULTY_H
#define TESTS_SUPPORT_FAULTY_H

#include <floeberg/backend.h>

#include <pthread.h>

typedef enum { CALL_READ, CALL_CREATE, CALL_WRITE, CALL_FINISH, CALL_STAT, CALL_LIST, CALL_REMOVE } call_kind;

typedef struct {
    call_kind kind;
    char name[128];
    uint64_t offset, length; /* of a read, as it was asked */
    unsigned flags;
} faulty_call;

typedef enum {
    FAIL_ONCE,       /* call N fails with FLOE_IO and has no effect */
    FAIL_FOR_GOOD,   /* so does every later call: a crash */
    FAIL_LOST_REPLY, /* call N takes effect, then fails; a conditional create as FLOE_UNKNOWN_OUTCOME */
    FAIL_FLIP        /* call N, if it is a read, works but comes back with one bit flipped */
} fault_kind;

/* Read and set its fields while no other thread uses the backend. */
typedef struct {
    floe_backend *backend; /* the wrapper */
    floe_backend *inner;   /* borrowed */
    faulty_call *log;
    size_t calls, log_cap;
    size_t reads_in_flight, most_reads_in_flight;
    uint64_t merge_gap; /* if not 0, replaces the inner backend's */
    /* If set, runs before each call, on the caller's thread: the place to let a rival in. */
    void (*before)(void *context, const faulty_call *call);
    void *context;
    size_t fail_at;
    fault_kind fault;
    bool fired;
    pthread_mutex_t mutex;
} faulty;

/* The wrapper has the inner backend's location, and lets nothing be mapped. */
faulty *faulty_new(floe_backend *inner);
/* Checks that no read is still in flight. */
void faulty_free(faulty *f);

/* Empties the log, and arms a fault for the Nth call from now; 0 for none. */
void faulty_reset(faulty *f, size_t nth, fault_kind fault);

/* The logged calls of one kind whose name starts with `prefix`, and the bytes that they asked for. */
size_t faulty_count(const faulty *f, call_kind kind, const char *prefix);
uint64_t faulty_bytes(const faulty *f, call_kind kind, const char *prefix);

#endif
