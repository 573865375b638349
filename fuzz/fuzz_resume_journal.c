/* Fuzzes the journal of an import: after any edits it gives only packs that were noted, and takes more. */
#include "edits.h"
#include "ops/import/resume_journal.h"
#include "util/file.h"

#include <unistd.h>

enum { PACKS = 4 };

static const uint8_t hashes[(PACKS + 1) * FLOE_ITEM_HASH_BYTES] = "a hash for each item of a pack";

static floe_fence fence_of(uint64_t id) { return (floe_fence){id + 1, id + 2, id + 3}; }
static floe_view hashes_of(uint64_t id) { return floe_view_at(hashes, (id + 1) * FLOE_ITEM_HASH_BYTES); }

static bool note(floe_resume_journal *journal, uint64_t id) {
    return floe_resume_journal_note(journal, id, fence_of(id), hashes_of(id));
}

static size_t reopen(floe_resume_journal *journal, const char *folder) {
    floe_resume_journal_release(journal);
    must(floe_resume_journal_open(journal, folder, 1, NULL));
    for (size_t i = 0; i < journal->count; i++) {
        const floe_noted_pack *pack = &journal->earlier[i];
        floe_fence fence = fence_of(pack->id);
        floe_buf read = {0};
        if (pack->id > PACKS || memcmp(&fence, &pack->fence, sizeof fence) != 0) abort();
        if (!floe_resume_journal_hashes(journal, pack, &read)) abort();
        if (!floe_view_equal(floe_buf_view(&read), hashes_of(pack->id))) abort();
        floe_buf_release(&read);
    }
    return journal->count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = "/tmp/floeberg-fuzz-XXXXXX";
    floe_resume_journal journal;
    floe_buf bytes = {0};
    if (!mkdtemp(folder) || !floe_buf_reserve(&bytes, 4096)) abort();
    must(floe_resume_journal_open(&journal, folder, 1, NULL));
    for (uint64_t id = 0; id < PACKS; id++) note(&journal, id);
    if (floe_read_up_to(journal.fd, 0, bytes.cap, bytes.data, &bytes.len)) abort();
    apply_edits(&bytes, floe_view_at(data, size));
    if (ftruncate(journal.fd, 0) || floe_write_all(journal.fd, floe_buf_view(&bytes))) abort();

    size_t count = reopen(&journal, folder);
    if (!note(&journal, PACKS) || reopen(&journal, folder) <= count) abort();
    floe_resume_journal_remove(&journal);
    if (rmdir(journal.folder) || rmdir(folder)) abort();
    floe_resume_journal_release(&journal);
    floe_buf_release(&bytes);
    return 0;
}
