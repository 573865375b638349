/* The memory budget: shares memory among active handles, and takes it back from idle ones. */
#include "io/blob/budget.h"

#include "os/lock.h"
#include "util/bytes.h"
#include "util/error.h"

enum {
    /* A holder may have this many times what is left free. Busy holders thus tend to equal shares, and leave
     * some for a newcomer. */
    SHARE = 4,
    SEARCH_EVERY_US = FLOE_IDLE_US / 10
};

/* A holder is INSPECTED only under the budget's lock, so never at a fork. */
enum { ENTERED, LEFT, INSPECTED };

struct floe_budget {
    floe_lock lock;
    const floe_env *env;
    uint64_t limit, used;
    TAILQ_HEAD(, floe_holder) holders; /* those with a charge, oldest first */
    int64_t searched_us;               /* when idle holders last had too little to give */
    unsigned freeing;                  /* threads that are freeing other holders' segments */
    unsigned freeing_generation;       /* the child of a fork has no such threads */
};

floe_status floe_budget_new_in(const floe_env *env, uint64_t bytes, floe_budget **out, floe_error *err) {
    floe_budget *budget = *out = calloc(1, sizeof *budget);
    if (!budget) return floe_no_memory(err);
    floe_lock_init(&budget->lock);
    budget->env = env;
    budget->limit = bytes ? floe_min(bytes, UINT64_MAX / SHARE) : FLOE_DEFAULT_BUDGET;
    TAILQ_INIT(&budget->holders);
    return FLOE_OK;
}

floe_status floe_budget_new(uint64_t bytes, floe_budget **out, floe_error *err) {
    return floe_budget_new_in(NULL, bytes, out, err);
}

void floe_budget_free(floe_budget *budget) {
    if (budget) floe_lock_release(&budget->lock);
    free(budget);
}

uint64_t floe_budget_used(floe_budget *budget) {
    floe_lock_enter(&budget->lock);
    uint64_t used = budget->used;
    floe_lock_leave(&budget->lock);
    return used;
}

static bool claim(floe_holder *holder, int state) {
    int expected = LEFT;
    return atomic_compare_exchange_strong(&holder->state, &expected, state);
}

bool floe_holder_enter(floe_holder *holder) {
    if (!holder->budget) return false;
    if (!claim(holder, ENTERED)) {
        floe_lock_enter(&holder->budget->lock);
        atomic_store(&holder->state, ENTERED);
        floe_lock_leave(&holder->budget->lock);
    }
    bool emptied = holder->emptied;
    holder->emptied = false;
    return emptied;
}

void floe_holder_leave(floe_holder *holder) {
    if (!holder->budget) return;
    if (holder->charged) holder->left_us = floe_now_us(holder->budget->env);
    atomic_store_explicit(&holder->state, LEFT, memory_order_release);
}

/* ---- Under the lock ---- */

static void set_charge(floe_budget *budget, floe_holder *holder, uint64_t bytes) {
    if (bytes && !holder->charged) TAILQ_INSERT_TAIL(&budget->holders, holder, link);
    if (!bytes && holder->charged) TAILQ_REMOVE(&budget->holders, holder, link);
    budget->used = budget->used - holder->charged + bytes;
    holder->charged = bytes;
}

static uint64_t allowance(const floe_budget *budget, const floe_holder *holder) {
    uint64_t share = SHARE * (budget->limit - budget->used);
    return share > holder->charged ? (share - holder->charged) / (SHARE + 1) : 0;
}

static unsigned *freeing(floe_budget *budget) {
    if (budget->freeing_generation != floe_fork_generation()) budget->freeing = 0;
    budget->freeing_generation = floe_fork_generation();
    return &budget->freeing;
}

/* Either way round, as the clock may be set back. */
static bool apart(int64_t a_us, int64_t b_us, int64_t by_us) { return llabs(a_us - b_us) >= by_us; }

/* Empties idle holders until `needy` may have `bytes`, and returns their segments as one list. */
static floe_segment *empty_idle(floe_budget *budget, const floe_holder *needy, uint64_t bytes,
                                int64_t now_us) {
    floe_segment *taken = NULL, **tail = &taken;
    for (floe_holder *holder = TAILQ_FIRST(&budget->holders), *next; holder; holder = next) {
        next = TAILQ_NEXT(holder, link);
        if (!claim(holder, INSPECTED)) continue;
        if (apart(now_us, holder->left_us, FLOE_IDLE_US)) {
            for (*tail = holder->segments; *tail;) tail = &(*tail)->next;
            holder->segments = NULL;
            holder->emptied = holder->ever_emptied = true;
            set_charge(budget, holder, 0);
        }
        /* Its owner may close it from here on, but only after taking the lock. */
        atomic_store(&holder->state, LEFT);
        if (allowance(budget, needy) >= bytes) return taken;
    }
    budget->searched_us = now_us;
    return taken;
}

/* ---- Charging ---- */

uint64_t floe_holder_charge(floe_holder *holder, uint64_t least, uint64_t most) {
    floe_budget *budget = holder->budget;
    if (!budget) return most;
    int64_t now_us = floe_now_us(budget->env);
    floe_segment *taken = NULL;
    floe_lock_enter(&budget->lock);
    if (allowance(budget, holder) < most && apart(now_us, budget->searched_us, SEARCH_EVERY_US))
        taken = empty_idle(budget, holder, most, now_us);
    if (taken) ++*freeing(budget);
    uint64_t granted = floe_min(allowance(budget, holder), most);
    if (granted < least) granted = 0;
    set_charge(budget, holder, holder->charged + granted);
    floe_lock_leave(&budget->lock);
    if (!taken) return granted;

    floe_segments_free(taken); /* cancels reads, which must not happen under the lock */
    floe_lock_enter(&budget->lock);
    --*freeing(budget);
    floe_lock_leave(&budget->lock);
    return granted;
}

void floe_holder_refund(floe_holder *holder, uint64_t bytes) {
    if (!holder->budget || !bytes) return;
    floe_lock_enter(&holder->budget->lock);
    set_charge(holder->budget, holder, holder->charged - bytes);
    floe_lock_leave(&holder->budget->lock);
}

/* Reads that another thread is cancelling still use the blob's object name and its backend. */
void floe_holder_release(floe_holder *holder) {
    while (holder->ever_emptied) {
        floe_lock_enter(&holder->budget->lock);
        holder->ever_emptied = *freeing(holder->budget) > 0;
        floe_lock_leave(&holder->budget->lock);
        if (holder->ever_emptied) floe_sleep_us(NULL, 100, NULL);
    }
}
