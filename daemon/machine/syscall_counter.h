/* Counts every system call of the programs that this process starts. Only root may. */
#pragma once

/* A descriptor from which the count can be read as a uint64_t, or -1. Counting slows each call about as much
 * as a mitigation does, so that is measured too, to be taken off. */
int syscall_counter_open(double *ret_overhead_s);
