/* Asks a helper for something that the daemon's sandbox forbids, without ever waiting for it.
 *
 * A request goes in, and one JSON object comes back. As a service, the helper is a socket-activated unit
 * with rights of its own; otherwise it is a child process. */
#pragma once

#include <systemd/sd-event.h>

#include "base/json.h"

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
