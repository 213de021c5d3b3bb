/* What a CPU's model tells about a flaw, by the lists in the flaw files. */
#pragma once

#include "machine/snapshot.h"

/* Yes is only likely: a capability bit that user space cannot read may still exempt the CPU. */
Tristate flaw_affects(const Flaw *flaw, const Cpu *cpu);

/* The [affected] section that lists this CPU, or NULL. */
const CpuGroup *flaw_group_of(const Flaw *flaw, const Cpu *cpu);
/* Whether the kernel's version shows that it knows this CPU to be affected. */
bool kernel_lists_cpu(const Flaw *flaw, const Snapshot *snapshot);
/* Whether a kernel's "Not affected" is out of date. The flaw may be NULL. */
bool denial_is_stale(const Flaw *flaw, const Snapshot *snapshot);

/* Whether no microcode with the fix was ever released for this CPU. The flaw may be NULL. */
bool flaw_has_no_microcode(const Knowledge *knowledge, const Flaw *flaw, const Cpu *cpu);
/* The first revision with the fix, or -1 if none is known for this CPU. */
int64_t fixed_revision(const Fix *fix, const Cpu *cpu);
