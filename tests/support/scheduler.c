/* Coroutines, and the word that sanitizers need of each switch between stacks. */
#include "support/scheduler.h"

#include "support/check.h"

#include <ucontext.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/common_interface_defs.h>
#define TELL_ASAN
#elif __has_feature(thread_sanitizer) || defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#define TELL_TSAN
#endif

enum { STACK_BYTES = 1 << 20 };

typedef struct {
    ucontext_t context;
    const void *stack;
    size_t stack_size;
    void *fiber;
    uint64_t next_turn;
    bool done;
} coroutine;

static coroutine io, actors[MOST_ACTORS], *running;
static uint64_t turn;
static void (*body)(size_t actor);

static void arrive(void *saved) {
    (void)saved;
#ifdef TELL_ASAN
    bool from_home = running != &io;
    __sanitizer_finish_switch_fiber(saved, from_home ? &io.stack : NULL, from_home ? &io.stack_size : NULL);
#endif
}

static void switch_to(coroutine *to) {
    coroutine *from = running;
    void *saved = NULL;
    volatile bool back = false;
    running = to;
    /* Not swapcontext, which AddressSanitizer intercepts at a high price. */
    getcontext(&from->context);
    if (back) {
        arrive(saved);
        return;
    }
    back = true;
#if defined(TELL_ASAN)
    __sanitizer_start_switch_fiber(from->done ? NULL : &saved, to->stack, to->stack_size);
#elif defined(TELL_TSAN)
    __tsan_switch_to_fiber(to->fiber, 0);
#endif
    setcontext(&to->context);
}

static void start(void) {
    arrive(NULL);
    body((size_t)(running - actors));
    running->done = true;
    switch_to(&io);
}

void scheduler_yield(uint64_t turns) {
    running->next_turn = turn + turns;
    switch_to(&io);
}

static void create(coroutine *actor) {
    static char stacks[MOST_ACTORS][STACK_BYTES];
    *actor = (coroutine){.stack = stacks[actor - actors], .stack_size = STACK_BYTES};
    getcontext(&actor->context);
    actor->context.uc_stack = (stack_t){.ss_sp = (void *)actor->stack, .ss_size = STACK_BYTES};
    makecontext(&actor->context, start, 0);
#ifdef TELL_TSAN
    io.fiber = __tsan_get_current_fiber();
    actor->fiber = __tsan_create_fiber(0);
#endif
}

/* Any actor that is due or, if none is, the one that is due first. NULL once all are done. */
static coroutine *pick(uint64_t *seed, size_t count) {
    coroutine *chosen = NULL;
    uint64_t due = 0;
    for (coroutine *a = actors; a < actors + count; a++) {
        if (a->done) continue;
        if (a->next_turn <= turn ? !test_below(seed, ++due)
                                 : !due && (!chosen || a->next_turn < chosen->next_turn))
            chosen = a;
    }
    return chosen;
}

void scheduler_run(uint64_t seed, size_t count, void (*act)(size_t actor), void (*between)(size_t actor)) {
    require(count <= MOST_ACTORS);
    body = act;
    running = &io;
    turn = 0;
    for (size_t i = 0; i < count; i++) create(&actors[i]);
    for (coroutine *actor; (actor = pick(&seed, count)); turn++) {
        turn = floe_max(turn, actor->next_turn);
        switch_to(actor);
        between((size_t)(actor - actors));
    }
#ifdef TELL_TSAN
    for (size_t i = 0; i < count; i++) __tsan_destroy_fiber(actors[i].fiber);
#endif
}
