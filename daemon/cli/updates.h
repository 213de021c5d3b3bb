/* The two helper jobs that a package manager runs around an update. */
#pragma once

#include "cli/cli.h"

/* Prints a note of the boot files as they are. */
int note_before_update(const Invocation *invocation);

/* Takes that note on standard input. If the files have changed and the next boot is weaker, it prints one
 * line. Returns whether they have changed. */
bool warn_after_update(const Invocation *invocation);
