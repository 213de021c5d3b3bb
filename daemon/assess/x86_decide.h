/* Runs the steps of the x86 rules in the kernel's order. */
#pragma once

#include "assess/x86.h"

void x86_decide(const X86Machine *machine, const X86Requests *requests, X86Decisions *ret);
