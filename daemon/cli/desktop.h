/* The notification on the desktop. It runs in a user's session, at login and whenever the notices change. */
#pragma once

#include "cli/cli.h"

/* Both are silent and succeed, whatever is missing: a session is no place for an error. */
int desktop_notify_at_login(const Invocation *invocation);
int desktop_notify(const Invocation *invocation);
