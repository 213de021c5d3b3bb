/* Protections that can be switched while the system runs: SMT, a sysctl, KVM's options, a module. */
#pragma once

#include "state/state.h"

/* Whether this is the first snapshot of a boot, and differs from the saved one in something that a unit
 * may be about to set. The snapshot stays the caller's. */
bool run_time_may_settle(const State *state, Snapshot *snapshot);

/* For the first assessment of a boot. A gap that was switched on at run time, and that the lines hide
 * while KVM is idle, is no longer remembered: the reboot has undone the switch. */
void run_time_forget_gaps(State *state);
