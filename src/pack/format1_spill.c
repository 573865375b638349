/* Moves a decoded suffix's rows from memory to a mapped temporary file. */
#include "pack/format1_layout.h"
#include "util/file.h"

bool floe_pack1_suffix_spill(floe_pack1_suffix *suffix) {
    floe_pack1_table *t = &suffix->table;
    floe_view parts[] = {floe_view_at(t->entries, t->count * sizeof *t->entries),
                         floe_view_at(t->lineage, t->lineage ? t->count * sizeof *t->lineage : 0),
                         floe_buf_view(&t->paths), floe_buf_view(&t->attributes)};
    int fd;
    floe_status s = floe_scratch_open(&fd, NULL);
    for (size_t i = 0; !s && i < FLOE_COUNT(parts); i++) s = floe_scratch_write(fd, parts[i], NULL);
    if (s) floe_close(fd);
    if (s || !(suffix->spilled = floe_mapping_open(fd))) return false;

    uint8_t *entries = (uint8_t *)suffix->spilled->bytes.data, *lineage = entries + parts[0].len;
    uint8_t *paths = lineage + parts[1].len;
    floe_pack1_table mapped = {.count = t->count,
                               .entries = (floe_pack1_entry *)entries,
                               .lineage = t->lineage ? (floe_pack1_lineage *)lineage : NULL,
                               .paths = {.data = paths, .len = parts[2].len},
                               .attributes = {.data = paths + parts[2].len, .len = parts[3].len},
                               .pages = t->pages};
    t->pages = (floe_parquet_pages){0};
    floe_pack1_table_release(t);
    *t = mapped;
    return true;
}
