/* The sysctl files that every boot applies, in the order of sysctl.d(5). */
#pragma once

#include "base/text.h"

/* The value that the files give to a name such as "kernel.sysrq", or NULL. */
char *sysctl_configured(const char *root, const char *name);
