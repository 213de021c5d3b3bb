/* Runs one command as time(1) does, and counts how often it crosses into the kernel. */
#pragma once

#include "base/error.h"

typedef struct Usage {
    double syscalls;
    bool has_all_syscalls; /* false: there were at least so many */
    double switches;
    double preemptions;
    double faults; /* NaN if not counted */
    double system_s;
    double user_s;
} Usage;

typedef struct CommandRun {
    Usage usage; /* with that of what it has left running, up to its own end */
    double elapsed_s;
    double processes;      /* an upper bound of how many it started, with itself */
    double tick_s;         /* of the timer by which the kernel tells user time from system time */
    double machine_busy_s; /* these two are the whole machine's meanwhile, or 0 */
    double machine_system_s;
    double guest_s;    /* the part of its user time in virtual machines */
    double counting_s; /* what counting its system calls added to its time */
    int exit_status;   /* as a shell would give it; also set on failure */
    bool interrupted;  /* it died of SIGINT */
} CommandRun;

int command_run(char *const *argv, CommandRun *ret, Error *error);

/* If the command died of Ctrl-C, so does this process: only that ends a shell's loop around it. */
void command_pass_on_interrupt(const CommandRun *run);
