/* A parallel loop. Threads claim slices in turn, so one that starts late delays nobody by much. */
#include "util/parallel_for.h"

#include "util/bytes.h"
#include "util/pool.h"

/* More threads gain little, as the memory's bandwidth runs out. */
enum { MOST_THREADS = 4, SLICES_A_THREAD = 8 };

typedef struct {
    floe_steps steps;
    void *context;
    size_t slice;
    atomic_size_t claimed;
    atomic_size_t end; /* of all steps, or the first that has failed */
} loop;

typedef struct {
    floe_task task;
    loop *loop;
} worker;

static floe_status take_slices(floe_task *task, floe_error *err) {
    loop *l = ((worker *)task)->loop;
    (void)err;
    for (;;) {
        size_t first = atomic_fetch_add(&l->claimed, l->slice), end = l->end;
        if (first >= end) return FLOE_OK;
        size_t count = (size_t)floe_min(l->slice, end - first), done = l->steps(l->context, first, count);
        while (done < count && first + done < end)
            if (atomic_compare_exchange_weak(&l->end, &end, first + done)) break;
    }
}

size_t floe_parallel_for(size_t most_threads, size_t count, size_t worth_a_thread, floe_steps steps,
                         void *context) {
    unsigned threads = (unsigned)floe_min(count / worth_a_thread, MOST_THREADS);
    if (threads > 1) threads = (unsigned)floe_min(threads, most_threads ? most_threads : floe_cpu_count());
    floe_pool *pool;
    if (threads < 2 || floe_pool_new(threads - 1, NULL, &pool, NULL)) return steps(context, 0, count);
    loop l = {steps, context, .slice = (worth_a_thread - 1) / SLICES_A_THREAD + 1, .end = count};
    worker workers[MOST_THREADS];
    for (unsigned i = 0; i < threads; i++) workers[i] = (worker){{.run = take_slices}, &l};
    for (unsigned i = 1; i < threads; i++) floe_pool_submit(pool, &workers[i].task);
    take_slices(&workers[0].task, NULL);
    for (unsigned i = 1; i < threads; i++) floe_pool_wait(pool, &workers[i].task, NULL);
    floe_pool_free(pool);
    return l.end;
}
