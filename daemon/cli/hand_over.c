/* Loading libsystemd and all that it needs takes longer than the rest of `status`. So `mitaudit` is linked
 * without it, and with these in place of the verbs that use it. `mitaudit-full` has every verb. */
#include "cli/cli.h"

static int hand_over(const Invocation *invocation) {
    AUTO_FREE char *path = helper_program_path("mitaudit-full");

    execv(path, invocation->argv);
    return fail("cannot run %s: %s", path, strerror(errno));
}

#define HAND_OVER(verb)                      \
    int verb(const Invocation *invocation) { \
        return hand_over(invocation);        \
    }

HAND_OVER(verb_ack)
HAND_OVER(verb_baseline)
HAND_OVER(verb_cost)
HAND_OVER(verb_daemon)
HAND_OVER(verb_fleet)
HAND_OVER(verb_helper)
HAND_OVER(verb_hooks)
HAND_OVER(verb_probe)
