/* When two branches have merged each other's earlier versions, both of those are bases. Either alone would
 * take some change that both sides have for a new one, and so undo a later revert. So they are first merged
 * with each other, against their own bases, by the same rules. Where that conflicts, or those bases are out
 * of reach, the result is in doubt, and the two sides have to agree. */
#include "ops/merge/bases.h"

#include "ops/merge/clashes.h"
#include "ops/merge/match.h"

enum { SORT_SHARE = 8 };

typedef struct {
    const floe_ancestry *ancestry;
    floe_merge_versions *versions;
    floe_base_plan *plan;
} planning;

static floe_status add_version(planning *p, const floe_snapshot *snapshot, int *out, floe_error *err) {
    floe_merge_versions *v = p->versions;
    *out = v->states[FLOE_BASE] ? (int)v->count++ : FLOE_BASE;
    return floe_state_of(v->states[FLOE_OURS]->metadata, snapshot, &v->states[*out], err);
}

// NOLINTNEXTLINE(misc-no-recursion): at most FLOE_BASE_LEVELS deep
static floe_status plan_bases(planning *p, const floe_bases *bases, unsigned level, int *out,
                              floe_error *err) {
    int added[FLOE_COUNT(bases->versions)] = {0};
    size_t count = (size_t)floe_max(bases->count, 1);
    *out = FLOE_NO_BASE;
    if (bases->are_lost || count > FLOE_COUNT(added) || count > FLOE_MOST_VERSIONS - p->versions->count)
        return FLOE_OK;
    for (size_t i = 0; i < count; i++) FLOE_TRY(add_version(p, bases->versions[i], &added[i], err));
    *out = added[0];
    for (size_t i = 1; i < count; i++) {
        floe_bases older = {.are_lost = true};
        int base;
        if (level < FLOE_BASE_LEVELS)
            FLOE_TRY(floe_ancestry_bases(p->ancestry, bases->versions[i], bases->versions, i, &older, err));
        FLOE_TRY(plan_bases(p, &older, level + 1, &base, err));
        memcpy(p->plan->steps[p->plan->step_count], (int[]){base, *out, added[i]}, sizeof *p->plan->steps);
        *out = FLOE_MOST_VERSIONS + (int)p->plan->step_count++;
    }
    return FLOE_OK;
}

floe_status floe_base_plan_make(const floe_ancestry *ancestry, const floe_bases *bases,
                                floe_merge_versions *versions, floe_base_plan *out, floe_error *err) {
    *out = (floe_base_plan){0};
    return plan_bases(&(planning){ancestry, versions, out}, bases, 1, &out->result, err);
}

floe_status floe_base_plan_run(const floe_base_plan *plan, floe_merge_versions *v, floe_error *err) {
    floe_merge_files results[FLOE_MOST_VERSIONS] = {{0}}, none = {0};
    floe_status s = FLOE_OK;
    if (!plan->step_count) return FLOE_OK;
    for (size_t i = 0; !s && i < plan->step_count; i++) {
        floe_merge_files *inputs[FLOE_ROLES];
        for (size_t role = 0; role < FLOE_ROLES; role++) {
            int input = plan->steps[i][role];
            inputs[role] = input == FLOE_NO_BASE        ? &none
                           : input < FLOE_MOST_VERSIONS ? &v->files[input]
                                                        : &results[input - FLOE_MOST_VERSIONS];
        }
        floe_merge_rules rules = {v->store, FLOE_OURS, .base_is_lost = inputs[FLOE_BASE] == &none,
                                  .past.table = v->states[FLOE_OURS]->metadata};
        results[i].memory = floe_store_tuning(v->store)->sort_bytes / SORT_SHARE;
        s = floe_merge_match(&rules, inputs, &(bool){false}, &results[i], err);
        if (!s) s = floe_merge_clashes(&rules, true, &results[i], err);
        floe_merge_rules_release(&rules);
        for (size_t role = 0; role < FLOE_ROLES; role++) floe_merge_files_release(inputs[role]);
    }
    if (!s) v->files[FLOE_BASE] = results[plan->step_count - 1];
    for (size_t i = 0; s && i < plan->step_count; i++) floe_merge_files_release(&results[i]);
    return s;
}
