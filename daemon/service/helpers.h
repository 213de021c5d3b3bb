/* The three helpers, each of which has one right that the service lacks. A helper's name is also that of
 * its socket, and of its units in units/meson.build. */
#pragma once

#include "service/job.h"

typedef enum Helper {
    HELPER_PROBE, /* runs without a seccomp filter */
    HELPER_HOOK,  /* has the network */
    HELPER_BOOT,  /* reads the boot files as root */
    HELPER_COUNT,
} Helper;

/* Where the helper units listen. */
#define HELPER_SOCKETS_FOLDER "/run/mitaudit"

/* Zeroed, a helper is a child process that works on this machine with the default configuration. */
typedef struct HelperAccess {
    const char *sockets; /* the folder of the units' sockets */
    const char *config_path;
    const char *root;
} HelperAccess;

void helper_start(Helper helper, const HelperAccess *access, const char *request, Job *job, sd_event *loop,
                  JobDone done, void *userdata);

/* For a command, which has nothing else to do meanwhile. */
int helper_run(Helper helper, const HelperAccess *access, const char *request, Json **ret, Error *error);
