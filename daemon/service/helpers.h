/* The three helpers, each of which has one right that the service lacks. A helper's name is also that of
 * its socket, and of its units in units/meson.build. */
#pragma once

#include <systemd/sd-event.h>

#include "base/json.h"

/* Asks a helper for something that the daemon's sandbox forbids, without ever waiting for it.
 *
 * A request goes in, and one JSON object comes back. As a service, the helper is a socket-activated unit
 * with rights of its own; otherwise it is a child process. */

/* The answer is NULL if the job failed, and the failure then says how. */
typedef void (*JobDone)(void *userdata, Json *answer, const char *failure);

typedef struct JobOrder {
    const char *name; /* of the socket, and in messages */
    const char *const *argv;
    const char *request;
    int64_t limit_s;
    JobDone done;
    void *userdata;
    const char *sockets; /* the folder in which the helper's unit listens; NULL for a child process */
} JobOrder;

/* Zeroed, it is idle. */
typedef struct Job {
    JobOrder order;
    sd_event_source *io;
    sd_event_source *deadline;
    pid_t child;
    char *request;
    size_t sent_bytes;
    Text answer;
} Job;

static inline bool job_is_running(const Job *job) {
    return job->io != NULL;
}

/* Calls back exactly once, at once if it cannot even start. */
void job_start(Job *job, sd_event *loop, const JobOrder *order);
void job_cancel(Job *job);

/* For a command, which has nothing else to do meanwhile. */
int job_run(JobOrder order, Json **ret, Error *error);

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
