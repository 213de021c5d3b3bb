/* What a CPU's model tells about a flaw, by the lists in the flaw files. */
#pragma once

#include "knowledge/flaw.h"
#include "machine/cpu.h"

Tristate cpu_is_among(const CpuRanges *ranges, const Cpu *cpu);

/* Yes is only likely: a capability bit that user space cannot read may still exempt the CPU. */
Tristate flaw_affects(const Flaw *flaw, const Cpu *cpu);

/* The flaw may be NULL. */
bool flaw_has_no_microcode(const Flaw *flaw, const Cpu *cpu);
