/* A transaction's part in resuming: it notes its packs, and takes up those of an earlier run, the leftovers.
 */
#ifndef FLOE_TXN_RESUME_H
#define FLOE_TXN_RESUME_H

#include "txn/changes.h"

/* Every call accepts NULL. */
typedef struct floe_resume floe_resume;

void floe_resume_free(floe_resume *resume);
/* Whether a journal names packs of the transaction. Another run may then commit them, so only gc removes
 * them. */
bool floe_resume_has_noted(const floe_resume *resume);
/* FLOE_CONFLICT if a version up to `head` has had one of them: the commit of a killed run can arrive late.
 * floe_txn_check_packs has to follow. */
floe_status floe_resume_check(const floe_resume *resume, const floe_state *head, floe_error *err);
/* A pack that is finished from now on is noted only if others have been, so a short import makes no file. */
void floe_resume_near_end(floe_resume *resume);
/* The work is committed or staged, or needs no commit. */
void floe_resume_done(floe_resume *resume);

#endif
