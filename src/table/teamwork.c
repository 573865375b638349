/* Threads claim slices in turn, so one that starts late or is held up delays nobody by much. */
#include "table/teamwork.h"

/* More threads gain little, as the memory's bandwidth runs out. */
enum { MOST_THREADS = 4, SLICES_A_THREAD = 8 };

typedef struct {
    floe_steps steps;
    void *context;
    size_t slice;
    atomic_size_t claimed;
    atomic_size_t end; /* of all steps, or the first that has failed */
} team;

static void *work(void *argument) {
    team *t = argument;
    for (;;) {
        size_t first = atomic_fetch_add(&t->claimed, t->slice), end = t->end;
        if (first >= end) return NULL;
        size_t count = (size_t)floe_min(t->slice, end - first), done = t->steps(t->context, first, count);
        while (done < count && first + done < end)
            if (atomic_compare_exchange_weak(&t->end, &end, first + done)) break;
    }
}

static size_t threads_for(const floe_store *store, size_t shares) {
    if (shares < 2 || store->tuning.no_threads) return 1;
    uint64_t allowed = store->options.threads ? store->options.threads : floe_cpu_count();
    return (size_t)floe_min(floe_min(shares, allowed), MOST_THREADS);
}

size_t floe_teamwork(const floe_store *store, size_t count, size_t worth_a_thread, floe_steps steps,
                     void *context) {
    size_t threads = threads_for(store, count / worth_a_thread), started = 0;
    if (threads == 1) return steps(context, 0, count);
    team t = {steps, context, .slice = (worth_a_thread - 1) / SLICES_A_THREAD + 1, .end = count};
    pthread_t helpers[MOST_THREADS];
    while (started + 1 < threads && !floe_thread_start(&helpers[started], work, &t)) started++;
    work(&t);
    while (started) pthread_join(helpers[--started], NULL);
    return t.end;
}
