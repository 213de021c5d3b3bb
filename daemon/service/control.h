/* The socket in the state folder over which root asks a running daemon for something: one JSON object
 * each way. Only root and the daemon's own user can open it. */
#pragma once

#include <systemd/sd-event.h>

#include "base/json.h"

#define CONTROL_CLIENT_LIMIT 8

/* With an answer of NULL, the client waits for control_answer_waiting(). */
typedef Json *(*ControlHandler)(void *userdata, Json *request);

typedef struct ControlServer {
    ControlHandler handler;
    void *userdata;
    const char *folder;
    sd_event_source *listener;
    sd_event_source *clients[CONTROL_CLIENT_LIMIT];
    bool is_waiting[CONTROL_CLIENT_LIMIT];
    size_t next_slot;
} ControlServer;

int control_listen(ControlServer *server, sd_event *loop, Error *error);
void control_answer_waiting(ControlServer *server, Json *answer);
void control_close(ControlServer *server);

/* Fails with -ESRCH if no daemon listens, or if it went away without answering. */
int control_ask(const char *folder, Json *request, Json **ret, Error *error);
