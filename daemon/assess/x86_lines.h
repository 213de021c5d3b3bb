/* Between the x86 rules' modes and the kernel's status lines, in both directions. */
#pragma once

#include "assess/status.h"
#include "assess/x86.h"

/* Where a subject shows. Both are NULL for one that is in no single line. */
const char *x86_flaw_of(Subject subject);
const char *x86_part_of(Subject subject);

/* The mode that the flaw's status shows: MODE_AUTO if it does not tell, and MODE_FOREIGN if it tells
 * something that the rules do not know. */
Mode x86_mode_shown(Subject subject, const Status *status);

/* Whether a line would have a field for this subject. */
bool x86_is_printed(Subject subject, const X86Decisions *decisions);

/* The flaw's line, or NULL if the rules do not know the flaw. `omitted` has the subjects whose fields this
 * kernel leaves out. */
char *x86_line(const char *flaw, const X86Machine *machine, const X86Decisions *decisions, uint64_t omitted);
