/* Fuzzes the journal of an import: after any edits it gives only packs that were noted, and takes more. */
#include "edits.h"
#include "ops/import/resume_journal.h"
#include "util/file.h"

#include <unistd.h>

enum { PACKS = 4 };

static floe_noted_pack pack_of(uint64_t id) { return (floe_noted_pack){id, {id + 1, id + 2, id + 3}}; }

static size_t reopen(floe_resume_journal *journal, const char *folder) {
    floe_resume_journal_release(journal);
    must(floe_resume_journal_open(journal, folder, 1, NULL));
    for (size_t i = 0; i < journal->count; i++) {
        floe_noted_pack noted = pack_of(journal->earlier[i].id);
        if (noted.id > PACKS || memcmp(&noted, &journal->earlier[i], sizeof noted) != 0) abort();
    }
    return journal->count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = "/tmp/floeberg-fuzz-XXXXXX";
    floe_resume_journal journal;
    floe_buf bytes = {0};
    if (!mkdtemp(folder) || !floe_buf_reserve(&bytes, 4096)) abort();
    must(floe_resume_journal_open(&journal, folder, 1, NULL));
    for (uint64_t id = 0; id < PACKS; id++) floe_resume_journal_note(&journal, pack_of(id));
    if (floe_read_up_to(journal.fd, 0, bytes.cap, bytes.data, &bytes.len)) abort();
    apply_edits(&bytes, floe_view_at(data, size));
    if (ftruncate(journal.fd, 0) || floe_write_all(journal.fd, floe_buf_view(&bytes))) abort();

    size_t count = reopen(&journal, folder);
    if (!floe_resume_journal_note(&journal, pack_of(PACKS)) || reopen(&journal, folder) <= count) abort();
    floe_resume_journal_remove(&journal);
    if (rmdir(journal.folder) || rmdir(folder)) abort();
    floe_resume_journal_release(&journal);
    floe_buf_release(&bytes);
    return 0;
}
