/* Loads the footers and row groups that the cache lacks, in parallel.
 *
 * A visit has two stages, each a pipeline. The first loads the footer of each stretch of wanted rows that lie
 * in one listing. Its results, in order, are cut into jobs of ascending row groups for the second, whose
 * results go to the visitor. Work is done on the spot if it has nothing to wait for, or to run beside. */
#include "pack/listing_cache.h"

#include "pack/listing_layout.h"
#include "util/hash.h"
#include "util/pipeline.h"

enum {
    SLOTS = 64,
    JOB_GROUPS = 64,
    JOB_BYTES = 4 << 20,
    STAGE_BYTES = 48 << 20,
    FOOTER_ROW_BYTES = 32, /* the footer of a format 1 pack brings all of its rows */
    FOOTER_SHARE = 4,
    LEAST_FOOTER_BYTES = 1 << 20,
    SPILL_FACTOR = 24,
    /* A group under this share of the cache is quick to load again, and not worth a mapping. */
    LEAST_SPILLED_SHARE = 384
};

static void free_footer(void *footer) { floe_listing_footer_free(footer); }
static void free_group(void *group) { floe_listing_group_free(group); }

void floe_listings_init(floe_listings *listings, floe_backend *backend, const floe_env *env, size_t bytes,
                        unsigned threads) {
    *listings = (floe_listings){.backend = backend, .env = env, .threads = threads};
    floe_cache_init(&listings->footers,
                    bytes ? (size_t)floe_max(bytes / FOOTER_SHARE, LEAST_FOOTER_BYTES) : 0, free_footer);
    floe_cache_init(&listings->in_memory, bytes, free_group);
    floe_cache_init(&listings->spilled, bytes * SPILL_FACTOR, free_group);
}

void floe_listings_release(floe_listings *listings) {
    floe_cache_release(&listings->footers);
    floe_cache_release(&listings->in_memory);
    floe_cache_release(&listings->spilled);
}

void floe_listings_forget(floe_listings *listings) {
    floe_cache_clear(&listings->footers);
    floe_cache_clear(&listings->in_memory);
    floe_cache_clear(&listings->spilled);
}

/* The wanted rows from `first` to before `end`, which lie in one listing. */
typedef struct {
    size_t first, end;
    floe_listing_footer *footer;
} stretch;

typedef struct {
    size_t index;
    floe_listing_group *group; /* owned, unless it is the value of `entry` */
    floe_cache *cache;
    floe_cached *entry;
} held_group;

typedef struct {
    stretch rows;
    size_t count, missing;
    uint64_t weight;
    held_group groups[JOB_GROUPS];
} job;

typedef struct {
    floe_listings *listings;
    const floe_wanted_rows *wanted;
    size_t count;
    floe_listings_visitor visitor;
    floe_pool *pool;
    floe_pipeline *footers, *jobs; /* made when they are first needed */
} visit;

static floe_status missing_is_damage(floe_status s, floe_error *err) {
    return s == FLOE_NOT_FOUND ? floe_wrap(err, FLOE_CORRUPT, "a listing is missing") : s;
}

static bool is_idle(const floe_pipeline *pipeline) { return !pipeline || !floe_pipeline_pending(pipeline); }

/* The pool ends with the visit, so that nothing is left for a fork to break. */
static floe_status start_stage(visit *v, floe_pipeline_options options, floe_pipeline **stage,
                               floe_error *err) {
    if (*stage) return FLOE_OK;
    if (!v->pool) FLOE_TRY(floe_pool_new(v->listings->threads, v->listings->env, &v->pool, err));
    return floe_pipeline_new(v->pool, &options, stage, err);
}

/* ---- Row groups ---- */

static uint64_t key_of(const floe_listing_footer *footer, size_t index, floe_columns columns,
                       uint64_t keys_hash) {
    const uint64_t parts[] = {footer->id, index, columns, keys_hash};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

static bool find_in(floe_cache *cache, const floe_listing_footer *footer, floe_columns columns,
                    uint64_t keys_hash, held_group *h) {
    floe_cached *entry = floe_cache_get(cache, key_of(footer, h->index, columns, keys_hash));
    if (!entry) return false;
    floe_listing_group *group = entry->value;
    const floe_listing_group_place *place = &footer->groups[h->index];
    if (group->listing != footer->id || group->first != place->first || group->end != place->end ||
        group->columns != columns || group->keys_hash != keys_hash) {
        floe_cache_drop(cache, entry);
        return false;
    }
    *h = (held_group){h->index, group, cache, entry};
    return true;
}

static floe_projection projection_of(const visit *v) {
    return (floe_projection){v->visitor.columns, v->visitor.keys};
}

/* A group that has all of an entry, or all columns, serves those who want fewer. */
static bool find_group(const visit *v, const floe_listing_footer *footer, held_group *h) {
    const floe_columns more[] = {0, FLOE_WITH_ENTRY, FLOE_WITH_ALL};
    uint64_t keys_hash = floe_projection_hash(projection_of(v), footer);
    floe_columns tried = 0;
    for (size_t i = 0; i < FLOE_COUNT(more); i++) {
        floe_columns columns = floe_listing_columns_loaded(footer, v->visitor.columns | more[i]);
        if (columns != tried && (find_in(&v->listings->in_memory, footer, columns, keys_hash, h) ||
                                 (v->visitor.access == FLOE_ROWS_AT_RANDOM &&
                                  find_in(&v->listings->spilled, footer, columns, keys_hash, h))))
            return true;
        tried = columns;
    }
    return false;
}

static floe_status keep_group(const visit *v, const floe_listing_footer *footer, held_group *h,
                              floe_error *err) {
    floe_cache *memory = &v->listings->in_memory;
    floe_listing_group *group = h->group;
    size_t bytes = sizeof *group + group->bytes;
    if (!memory->capacity || v->visitor.access == FLOE_ROWS_ONCE) return FLOE_OK;
    bool spilled = v->visitor.access == FLOE_ROWS_AT_RANDOM &&
                   bytes >= memory->capacity / LEAST_SPILLED_SHARE && !floe_cache_has_room(memory, bytes) &&
                   floe_listing_group_spill(group);
    floe_cache *cache = spilled ? &v->listings->spilled : memory;
    floe_columns columns = group->columns;
    h->group = NULL;
    floe_cached *entry =
        floe_cache_put(cache, key_of(footer, h->index, columns, group->keys_hash), group, bytes);
    if (!entry) return floe_no_memory(err);
    *h = (held_group){h->index, entry->value, cache, entry};
    return FLOE_OK;
}

static floe_status load_groups(const visit *v, const floe_listing_footer *footer, held_group *groups,
                               size_t count, floe_error *err) {
    size_t indexes[JOB_GROUPS], missing = 0;
    floe_listing_group *loaded[JOB_GROUPS];
    held_group *holders[JOB_GROUPS];
    for (size_t i = 0; i < count; i++) {
        if (groups[i].group) continue;
        holders[missing] = &groups[i];
        indexes[missing++] = groups[i].index;
    }
    if (!missing) return FLOE_OK;
    floe_status s = floe_listing_groups_load_keys(v->listings->backend, footer, indexes, missing,
                                                  v->visitor.columns, v->visitor.keys, loaded, err);
    for (size_t i = 0; i < missing; i++) holders[i]->group = loaded[i];
    for (size_t i = 0; !s && i < missing; i++) s = keep_group(v, footer, holders[i], err);
    return missing_is_damage(s, err);
}

static floe_status run_job(void *context, void *slot, floe_error *err) {
    job *j = slot;
    return j->missing ? load_groups(context, j->rows.footer, j->groups, j->count, err) : FLOE_OK;
}

static void release_job(void *context, void *slot) {
    job *j = slot;
    (void)context;
    for (held_group *h = j->groups; h && h < j->groups + j->count; h++)
        if (h->entry)
            floe_cache_drop(h->cache, h->entry);
        else
            floe_listing_group_free(h->group);
    floe_listing_footer_free(j->rows.footer);
    j->rows.footer = NULL;
    j->count = j->missing = 0;
    j->weight = 0;
}

/* `*damage` tells of the group `*damaged`. The groups of a job that failed come one by one, to tell whose the
 * damage is. */
static floe_status visit_group(const visit *v, const job *j, held_group *h, size_t index,
                               const held_group **damaged, floe_error *damage, floe_error *err) {
    const floe_wanted_rows *wanted = &v->wanted[index];
    const floe_listing_group_place *place = &j->rows.footer->groups[h->index];
    if (!h->group && v->visitor.columns && *damaged != h) {
        floe_error failure;
        floe_status s = load_groups(v, j->rows.footer, h, 1, &failure);
        if (s && s != FLOE_CORRUPT) return floe_error_copy(err, &failure);
        if (s) {
            *damaged = h;
            *damage = failure;
        }
    }
    floe_found_rows found = {index,
                             (uint32_t)floe_max(wanted->first, place->first),
                             (uint32_t)floe_min(wanted->end, place->end),
                             j->rows.footer,
                             h->group,
                             *damaged == h ? damage : NULL};
    return v->visitor.visit(v->visitor.context, &found, err);
}

static floe_status take_job(void *context, void *slot, floe_status s, floe_error *err) {
    const visit *v = context;
    job *j = slot;
    const floe_listing_group_place *places = j->rows.footer->groups;
    const held_group *damaged = NULL;
    floe_error damage;
    if (s == FLOE_CORRUPT && v->visitor.past_damage) s = FLOE_OK;
    for (size_t i = j->rows.first, from = 0; !s && i < j->rows.end; i++) {
        while (places[j->groups[from].index].end <= v->wanted[i].first) from++;
        for (size_t g = from; !s && g < j->count && places[j->groups[g].index].first < v->wanted[i].end; g++)
            s = visit_group(v, j, &j->groups[g], i, &damaged, &damage, err);
    }
    release_job(context, j);
    return s;
}

/* Leaves `j` empty. */
static floe_status submit_job(visit *v, job *j, bool last, floe_error *err) {
    if (!j->count) return FLOE_OK;
    if (j->missing) FLOE_TRY(floe_check_interrupt(v->listings->env, err));
    if (v->visitor.loads) *v->visitor.loads += j->missing;
    if ((last || !j->missing) && is_idle(v->jobs)) return take_job(v, j, run_job(v, j, err), err);
    FLOE_TRY(start_stage(
        v,
        (floe_pipeline_options){SLOTS, sizeof *j, STAGE_BYTES, .context = v, run_job, take_job, release_job},
        &v->jobs, err));
    job *slot = floe_pipeline_slot(v->jobs);
    *slot = *j;
    j->rows.footer = NULL;
    j->count = 0;
    release_job(v, j);
    return floe_pipeline_submit(v->jobs, slot->weight, err);
}

/* Adds a group of wanted[index] to `j`, or else submits that and starts the next with it. */
static floe_status add_group(visit *v, job *j, const floe_listing_footer *footer, size_t index, size_t group,
                             floe_error *err) {
    size_t latest = j->count ? j->groups[j->count - 1].index : 0;
    if (!j->count || group != latest) {
        uint64_t weight = v->visitor.columns ? floe_listing_group_weight(footer, group, projection_of(v)) : 0;
        if (group < latest || j->count == JOB_GROUPS || j->weight + weight > JOB_BYTES)
            FLOE_TRY(submit_job(v, j, false, err));
        if (!j->count) j->rows = (stretch){index, index, floe_listing_footer_retain(footer)};
        held_group *h = &j->groups[j->count++];
        *h = (held_group){.index = group};
        j->weight += weight;
        j->missing += v->visitor.columns && !find_group(v, footer, h);
    }
    j->rows.end = index + 1;
    return FLOE_OK;
}

/* ---- Footers ---- */

/* `err` tells of the damage, which the visitor learns of in its turn. */
static floe_status report_damage(visit *v, size_t first, size_t end, floe_error *err) {
    if (!v->visitor.past_damage) return FLOE_CORRUPT;
    floe_error damage = *err;
    if (v->jobs) FLOE_TRY(floe_pipeline_drain(v->jobs, err));
    for (size_t i = first; i < end; i++) {
        floe_found_rows found = {i, v->wanted[i].first, v->wanted[i].end, .damage = &damage};
        FLOE_TRY(v->visitor.visit(v->visitor.context, &found, err));
    }
    return FLOE_OK;
}

static floe_status check_wanted(const floe_listing_footer *footer, const floe_wanted_rows *wanted,
                                floe_error *err) {
    FLOE_TRY(floe_listing_footer_check(footer, wanted->rows, wanted->bytes, err));
    uint32_t last = wanted->end == FLOE_TO_LAST_ROW ? wanted->first : wanted->end - 1;
    if (wanted->first <= last && last < footer->file.rows) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "%s has no row %" PRIu32, footer->file.name, last);
}

static floe_status plan_wanted(visit *v, job *j, const floe_listing_footer *footer, size_t index,
                               floe_error *err) {
    const floe_wanted_rows *wanted = &v->wanted[index];
    floe_error damage;
    if (check_wanted(footer, wanted, &damage)) {
        FLOE_TRY(submit_job(v, j, false, err));
        floe_error_copy(err, &damage);
        return report_damage(v, index, index + 1, err);
    }
    size_t g = j->count ? j->groups[j->count - 1].index : 0;
    if (wanted->first < footer->groups[g].first || wanted->first >= footer->groups[g].end)
        g = floe_listing_group_of(footer, wanted->first);
    for (; g < footer->group_count && footer->groups[g].first < wanted->end; g++)
        if (!v->visitor.wants || v->visitor.wants(v->visitor.context, footer, g))
            FLOE_TRY(add_group(v, j, footer, index, g, err));
    return FLOE_OK;
}

static floe_status load_footer(void *context, void *slot, floe_error *err) {
    const visit *v = context;
    floe_cache *cache = &v->listings->footers;
    stretch *rows = slot;
    const floe_wanted_rows *wanted = &v->wanted[rows->first];
    if (rows->footer) return FLOE_OK;
    FLOE_TRY(missing_is_damage(floe_listing_footer_load(v->listings->backend, wanted->listing, wanted->rows,
                                                        wanted->bytes, &rows->footer, err),
                               err));
    if (!cache->capacity) return FLOE_OK;
    /* The rows of format 1 are kept decoded, so their stored bytes would only take room. */
    floe_listing_footer *kept = rows->footer->format_1 ? floe_listing_footer_bare(rows->footer)
                                                       : floe_listing_footer_retain(rows->footer);
    floe_cached *entry =
        kept ? floe_cache_put(cache, kept->id, kept, floe_listing_footer_footprint(kept)) : NULL;
    floe_cache_drop(cache, entry);
    return entry ? FLOE_OK : floe_no_memory(err);
}

static void release_footer(void *context, void *slot) {
    stretch *rows = slot;
    (void)context;
    floe_listing_footer_free(rows->footer);
    rows->footer = NULL;
}

static floe_status take_footer(void *context, void *slot, floe_status s, floe_error *err) {
    visit *v = context;
    const stretch *rows = slot;
    /* A listing whose end is overwritten can look like another program's file. */
    if (s == FLOE_UNSUPPORTED && v->visitor.past_damage)
        s = floe_wrap(err, FLOE_CORRUPT, "a listing is damaged");
    if (s == FLOE_CORRUPT) return report_damage(v, rows->first, rows->end, err);
    job j; /* its groups are many, and a hit should not pay for clearing them */
    j.rows.footer = NULL;
    j.count = 0;
    release_job(v, &j);
    for (size_t i = rows->first; !s && i < rows->end; i++) s = plan_wanted(v, &j, rows->footer, i, err);
    if (!s) s = submit_job(v, &j, rows->end == v->count, err);
    release_job(v, &j);
    release_footer(v, slot);
    return s;
}

static floe_status submit_stretch(visit *v, stretch rows, floe_error *err) {
    const floe_wanted_rows *wanted = &v->wanted[rows.first];
    floe_cached *entry = floe_cache_get(&v->listings->footers, wanted->listing);
    if (entry) rows.footer = floe_listing_footer_retain(entry->value);
    floe_cache_drop(&v->listings->footers, entry);
    if (!rows.footer) FLOE_TRY(floe_check_interrupt(v->listings->env, err));
    if ((rows.footer || rows.end == v->count) && is_idle(v->footers))
        return take_footer(v, &rows, load_footer(v, &rows, err), err);
    floe_status s = start_stage(v,
                                (floe_pipeline_options){SLOTS, sizeof rows, STAGE_BYTES, .context = v,
                                                        load_footer, take_footer, release_footer},
                                &v->footers, err);
    if (s) {
        release_footer(v, &rows);
        return s;
    }
    *(stretch *)floe_pipeline_slot(v->footers) = rows;
    uint64_t known_rows = wanted->rows ? wanted->rows : v->wanted[rows.end - 1].first;
    uint64_t weight = floe_min(known_rows, FLOE_LISTING_MAX_ROWS) * FOOTER_ROW_BYTES;
    return floe_pipeline_submit(
        v->footers, rows.footer ? 0 : floe_min(weight, wanted->bytes ? wanted->bytes : weight), err);
}

floe_status floe_listings_visit(floe_listings *listings, const floe_wanted_rows *wanted, size_t count,
                                floe_listings_visitor visitor, floe_error *err) {
    visit v = {listings, wanted, count, .visitor = visitor};
    floe_error own;
    floe_status s = FLOE_OK;
    if (!err) err = &own; /* damage is passed on with its message */
    for (size_t first = 0, end; !s && first < count; first = end) {
        for (end = first + 1; end < count && wanted[end].listing == wanted[first].listing;) end++;
        s = submit_stretch(&v, (stretch){first, end, NULL}, err);
    }
    if (!s && v.footers) s = floe_pipeline_drain(v.footers, err);
    if (!s && v.jobs) s = floe_pipeline_drain(v.jobs, err);
    floe_pipeline_free(v.footers);
    floe_pipeline_free(v.jobs);
    floe_pool_free(v.pool);
    return s;
}
