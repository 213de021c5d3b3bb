/* The kinds of journal entry. Each id has its text in conf/mitaudit.catalog and never changes. */
#pragma once

typedef enum Event {
    EVENT_STATUS,
    EVENT_CHANGE,
    EVENT_RESOLVED,
    EVENT_POLICY,
    EVENT_COST,
    EVENT_COST_CHANGE,
    EVENT_NEXT_BOOT,
    EVENT_ACK,
    EVENT_RESET,
    EVENT_TROUBLE,
    EVENT_UPDATE,
    EVENT_WITHDRAWN,
    EVENT_COUNT,
} Event;

typedef struct EventInfo {
    const char *name;
    const char *message_id;
} EventInfo;

extern const EventInfo events[EVENT_COUNT];
