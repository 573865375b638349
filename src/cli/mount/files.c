/* Turns the kernel's reads, which come by offset and in pieces, into few requests. */
#include "file_system.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALL_BYTES = 1 << 20,         /* up to here a file is fetched whole, in one request */
    HELD_BYTES = 64 << 20,         /* for all small files that the kernel has not finished */
    FORMAT_1_UNIT_BYTES = 8 << 20, /* up to here one checksum covers a file of format 1 */
    LANES = 8,
    STEP_BACK = 64 << 10, /* a read this near to a lane's end belongs to that lane */
    STEP_AHEAD = 1 << 20,
    /* The kernel reads ahead by itself, which makes a look at a header seem like the start of a stream. */
    PROBE_BYTES = 256 << 10,
    STREAM_BYTES = 1 << 20
};

/* One stream through a file. With several, readers at different places keep their read-ahead. */
typedef struct {
    floe_blob *blob;
    uint64_t end;       /* of its last read, running or finished */
    uint64_t run;       /* how much it has read since it last jumped */
    uint64_t last_used; /* 0 if never */
    bool busy;
} lane;

struct cli_file {
    uint64_t number; /* first: the tree's key */
    cli_file_system *system;
    size_t openings; /* under the lock of `system` */
    floe_entry entry;

    pthread_mutex_t lock;
    pthread_cond_t lane_is_free;
    uint8_t *content; /* of a small file */
    uint64_t served;  /* of those bytes */
    lane lanes[LANES];
    uint64_t reads;
    char path[];
};

static int by_number(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void drop_content(cli_file *file) {
    if (file->content) file->system->held_bytes -= file->entry.size;
    free(file->content);
    file->content = NULL;
    file->served = 0;
}

void cli_file_free(void *opaque) {
    cli_file *file = opaque;
    drop_content(file);
    for (lane *l = file->lanes; l < file->lanes + LANES; l++) floe_blob_close(l->blob);
    pthread_cond_destroy(&file->lane_is_free);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

static cli_file *file_new(cli_file_system *system, const cli_node *node) {
    size_t path_size = strlen(node->path) + 1;
    cli_file *file = calloc(1, sizeof *file + path_size);
    if (!file) return NULL;
    file->number = node->number;
    file->system = system;
    file->entry = node->entry;
    file->entry.path = memcpy(file->path, node->path, path_size);
    pthread_mutex_init(&file->lock, NULL);
    pthread_cond_init(&file->lane_is_free, NULL);
    return file;
}

floe_status cli_file_open(cli_file_system *system, uint64_t number, cli_file **out, floe_error *err) {
    cli_node node;
    CLI_TRY(cli_nodes_get(system->nodes, number, &node, err));
    cli_file *fresh = file_new(system, &node);
    if (!fresh) return cli_no_memory(err);
    pthread_mutex_lock(&system->lock);
    cli_file **found = tsearch(fresh, &system->files, by_number);
    *out = found ? *found : NULL;
    if (*out) (*out)->openings++;
    pthread_mutex_unlock(&system->lock);
    if (*out != fresh) cli_file_free(fresh);
    return *out ? FLOE_OK : cli_no_memory(err);
}

void cli_file_close(cli_file *file) {
    cli_file_system *system = file->system;
    pthread_mutex_lock(&system->lock);
    bool last = !--file->openings;
    if (last) tdelete(file, &system->files, by_number);
    pthread_mutex_unlock(&system->lock);
    if (last) cli_file_free(file);
}

static bool is_near(const lane *l, uint64_t offset) {
    return l->last_used && offset + STEP_BACK >= l->end && offset <= l->end + STEP_AHEAD;
}

/* Whether any read fetches all of the file. */
static bool is_one_unit(const floe_entry *entry) {
    if (entry->flags & FLOE_ENTRY_FORMAT_1) return entry->size <= FORMAT_1_UNIT_BYTES;
    return (entry->flags & (FLOE_ENTRY_COMPRESSED | FLOE_ENTRY_DIVIDED)) == FLOE_ENTRY_COMPRESSED;
}

/* In a file without block checksums, a lane holds the whole chunk in which it stopped. */
static bool has_chunk(const cli_file *file, const lane *l, uint64_t offset) {
    return file->entry.flags & (FLOE_ENTRY_FORMAT_1 | FLOE_ENTRY_COMPRESSED) && l->last_used &&
           (l->end - 1) / FLOE_BLOB_CHUNK_BYTES == offset / FLOE_BLOB_CHUNK_BYTES;
}

/* The lane that ends at `offset` or holds its chunk, or else an idle one near it, or else the one that has
 * been idle for longest. */
static lane *choose_lane(cli_file *file, uint64_t offset) {
    lane *same = NULL, *near = NULL, *oldest = file->lanes;
    if (is_one_unit(&file->entry)) return file->lanes;
    for (lane *l = file->lanes; l < file->lanes + LANES; l++) {
        if (l->last_used && l->end == offset) return l;
        if (has_chunk(file, l, offset)) same = l;
        if (is_near(l, offset) && !l->busy) near = l;
        if (l->busy != oldest->busy ? !l->busy : l->last_used < oldest->last_used) oldest = l;
    }
    return same ? same : near ? near : oldest;
}

static lane *take_lane(cli_file *file, uint64_t offset, size_t length) {
    lane *l;
    pthread_mutex_lock(&file->lock);
    while ((l = choose_lane(file, offset))->busy) pthread_cond_wait(&file->lane_is_free, &file->lock);
    l->run = (is_near(l, offset) ? l->run : 0) + length;
    l->end = offset + length;
    l->last_used = ++file->reads;
    l->busy = true;
    pthread_mutex_unlock(&file->lock);
    return l;
}

static void give_lane(cli_file *file, lane *l) {
    pthread_mutex_lock(&file->lock);
    l->busy = false;
    pthread_cond_broadcast(&file->lane_is_free);
    pthread_mutex_unlock(&file->lock);
}

static floe_status read_lane(cli_file *file, lane *l, uint64_t offset, size_t length, void *data,
                             floe_error *err) {
    size_t got;
    if (!l->blob) CLI_TRY(floe_blob_open_entry(file->system->store, &file->entry, &l->blob, err));
    floe_blob_set_buffer_size(l->blob, l->run <= PROBE_BYTES   ? 0
                                       : l->run < STREAM_BYTES ? l->run
                                                               : FLOE_BLOB_DEFAULT_BUFFER);
    CLI_TRY(floe_blob_seek(l->blob, (int64_t)offset, FLOE_SEEK_START, err));
    return floe_blob_read(l->blob, data, length, &got, err);
}

/* Most programs read all of a small file, which the kernel would make several round trips of. `*done` is
 * false if there is no room to hold it. */
static floe_status read_small(cli_file *file, uint64_t offset, size_t length, void *data, bool *done,
                              floe_error *err) {
    floe_status s = FLOE_OK;
    pthread_mutex_lock(&file->lock);
    if (!file->content && file->system->held_bytes < HELD_BYTES &&
        (file->content = malloc((size_t)file->entry.size))) {
        file->system->held_bytes += file->entry.size;
        s = floe_store_read_entry(file->system->store, &file->entry, file->content, err);
    }
    *done = !s && file->content;
    if (*done) memcpy(data, file->content + offset, length);
    if (!*done || (file->served += length) >= file->entry.size) drop_content(file);
    pthread_mutex_unlock(&file->lock);
    return s;
}

floe_status cli_file_read(cli_file *file, uint64_t offset, size_t length, void *data, size_t *got,
                          floe_error *err) {
    uint64_t size = file->entry.size, left = offset < size ? size - offset : 0;
    *got = length < left ? length : (size_t)left;
    if (!*got) return FLOE_OK;
    if (*got == size) return floe_store_read_entry(file->system->store, &file->entry, data, err);
    bool done = false;
    if (size <= SMALL_BYTES && !is_one_unit(&file->entry))
        CLI_TRY(read_small(file, offset, *got, data, &done, err));
    if (done) return FLOE_OK;
    lane *l = take_lane(file, offset, *got);
    floe_status s = read_lane(file, l, offset, *got, data, err);
    give_lane(file, l);
    return s;
}
