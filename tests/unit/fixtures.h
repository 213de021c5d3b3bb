/* Machines and probe rounds for tests, built in memory. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "service/auditor.h"

#define START_S INT64_C(1800000000)

#define SKYLAKE_2020                                    \
    "meltdown=Mitigation: PTI\n"                        \
    "mds=Mitigation: Clear CPU buffers; SMT disabled\n" \
    "spectre_v2=Mitigation: Retpolines; IBPB: conditional; STIBP: disabled; RSB filling\n"

/* An i7-6700, which has no baseline. The lines are "FILE=TEXT\n". */
Snapshot make_snapshot(const char *kernel, const char *cmdline, const char *lines);

/* The other operations take a fixed multiple of the system call; no mechanism is timed. */
Round make_round(const Snapshot *snapshot, double syscall_cycles);

Baselines load_shipped_baselines(void);

/* xorshift, so that a failing case comes back with its seed on every machine. */
uint64_t next_random(uint64_t *seed);
