/* A one-shot timer on the clock that counts suspend, so that what fell due meanwhile runs on resume. */
#pragma once

#include <systemd/sd-event.h>

typedef struct Timer {
    void (*expired)(void *userdata);
    void *userdata;
    sd_event_source *source;
} Timer;

int timer_init(Timer *timer, sd_event *loop, void (*expired)(void *userdata), void *userdata);
void timer_clear(Timer *timer);

/* Replaces any earlier time. A timer that was cleared stays off. */
void timer_set(Timer *timer, int64_t delay_ms);

/* Only ever brings the time forward, so that a stream of events cannot put the work off for good. */
void timer_set_at_latest(Timer *timer, int64_t delay_ms);
