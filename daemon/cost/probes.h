/* The daemon's view of what mitaudit-probe times. */
#pragma once

#include "base/text.h"

typedef enum ProbeId {
    PROBE_SYSCALL,
    PROBE_READ,
    PROBE_SWITCH,
    PROBE_SOCKET,
    PROBE_TCP,
    PROBE_FAULT,
    PROBE_FILE,
    PROBE_THREAD,
    PROBE_PROCESS,
    PROBE_COMPUTE,
    PROBE_VERW,
    PROBE_CALL,
    PROBE_RETPOLINE,
    PROBE_BHB_LOOP,
    PROBE_RSB_FILL,
    PROBE_RETURNS,
    PROBE_RETURN_THUNK,
    PROBE_SAFE_RET,
    PROBE_ITS_THUNKS,
    PROBE_STUFFING,
    PROBE_LOADS,
    PROBE_GATHER,
    PROBE_RDRAND,
    PROBE_STORE,
    PROBE_STORE_SSBD,
    PROBE_CALL_STIBP,
    PROBE_SWITCH_IBPB,
    PROBE_COUNT,
} ProbeId;

typedef enum ProbeKind {
    PROBE_KIND_MECHANISM, /* a mechanism's instructions, or what they are compared with */
    PROBE_KIND_OPERATION, /* work in the kernel, whose events are counted */
    PROBE_KIND_CONTROL,
} ProbeKind;

typedef struct ProbeInfo {
    const char *name;
    const char *title;
    ProbeKind kind;
    double plain_cycles; /* of an operation without mitigations */
    bool steady;         /* repeats within a few percent from round to round */
    bool is_new;         /* release 1.0.0 refuses a baseline file that names it */
} ProbeInfo;

extern const ProbeInfo probe_infos[PROBE_COUNT];

#define FOREACH_PROBE(id) for (ProbeId id = 0; (id) < PROBE_COUNT; (id)++)
#define FOREACH_OPERATION(id) \
    for (ProbeId id = operation_from(0); (id) < PROBE_COUNT; (id) = operation_from((id) + 1))

/* Both give PROBE_COUNT if there is none. */
ProbeId probe_by_name(const char *name);
ProbeId operation_from(ProbeId first);

/* NaN where there is no figure. */
typedef struct Timings {
    double cycles[PROBE_COUNT];
    double cycle_ns;
} Timings;

Timings timings_none(void);

/* What a probe ran under. Timings compare only where the filters agree; the state of speculation follows the
 * mitigations. */
typedef struct Sandbox {
    char filters[64];
    char speculation[96];
} Sandbox;

/* State and baseline files hold it as "FILTERS; SPECULATION". */
Sandbox sandbox_parse(const char *text);
char *sandbox_format(const Sandbox *sandbox);
