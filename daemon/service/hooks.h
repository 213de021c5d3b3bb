/* Hands events to the admin's executables. This runs in the hook helper, never in the daemon. */
#pragma once

#include "base/json.h"

#define HOOK_LIMIT 64

/* The executables in hooks.d below this folder, without editors' and package managers' leftovers. */
int hooks_list(const char *config_folder, Strings *ret, Error *error);

/* The request is {"timeout_s": N, "deliveries": [{"key", "input", "done": [NAME]}]}. The answer has the
 * same deliveries, each with "done" brought up to date and with "failures". */
Json *hooks_deliver(const char *config_folder, Json *request);
