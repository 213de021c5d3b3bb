/* The daemon's view of what mitaudit-probe times. */
#pragma once

#include "base/memory.h"

typedef enum ProbeId {
    /* Kernel operations */
    PROBE_SYSCALL,
    PROBE_SWITCH,
    PROBE_SOCKET,
    PROBE_FAULT,
    PROBE_FILE,
    PROBE_THREAD,
    PROBE_PROCESS,
    /* The control */
    PROBE_COMPUTE,
    /* Mechanisms, and what they are compared with */
    PROBE_VERW,
    PROBE_CALL,
    PROBE_RETPOLINE,
    PROBE_BHB_LOOP,
    PROBE_RSB_FILL,
    PROBE_STORE,
    PROBE_STORE_SSBD,
    PROBE_CALL_STIBP,
    PROBE_SWITCH_IBPB,
    PROBE_COUNT,
} ProbeId;

typedef struct ProbeInfo {
    const char *name;
    const char *title;
    unsigned kernel_entries; /* per operation, at the least */
    bool steady;             /* repeats within a few percent from round to round */
} ProbeInfo;

extern const ProbeInfo probe_infos[PROBE_COUNT];

/* PROBE_COUNT if there is none. */
ProbeId probe_by_name(const char *name);
