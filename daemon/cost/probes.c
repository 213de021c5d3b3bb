#include "cost/probes.h"

#include <math.h>

#define OPERATION(cycles) .kind = PROBE_KIND_OPERATION, .plain_cycles = (cycles)

/* The cycles are those of an Ice Lake guest, less its one mitigation on entry. `file` was not timed there: it
 * has the 20 cycles a return of a like operation that was. */
const ProbeInfo probe_infos[PROBE_COUNT] = {
    [PROBE_SYSCALL] = {"syscall", "empty system call", OPERATION(250), .steady = true},
    [PROBE_READ] = {"read", "small read", OPERATION(590), .is_new = true},
    [PROBE_SWITCH] = {"switch", "pipe round trip", OPERATION(8100), .steady = true},
    [PROBE_SOCKET] = {"socket", "local socket round trip", OPERATION(14100), .steady = true},
    [PROBE_TCP] = {"tcp", "TCP round trip", OPERATION(12500), .is_new = true},
    [PROBE_FAULT] = {"fault", "page fault", OPERATION(2900)},
    [PROBE_FILE] = {"file", "small file", OPERATION(9300)},
    [PROBE_THREAD] = {"thread", "thread creation", OPERATION(32000)},
    [PROBE_PROCESS] = {"process", "process creation", OPERATION(218000)},
    [PROBE_COMPUTE] = {"compute", "arithmetic (control)", PROBE_KIND_CONTROL},
    [PROBE_VERW] = {"verw", "VERW"},
    [PROBE_CALL] = {"call", "indirect call"},
    [PROBE_RETPOLINE] = {"retpoline", "indirect call as a retpoline"},
    [PROBE_BHB_LOOP] = {"bhb_loop", "branch history clearing"},
    [PROBE_RSB_FILL] = {"rsb_fill", "return stack filling"},
    [PROBE_RETURNS] = {"returns", "eight small functions", .is_new = true},
    [PROBE_RETURN_THUNK] = {"return_thunk", "the same with a return thunk", .is_new = true},
    [PROBE_SAFE_RET] = {"safe_ret", "the same with safe RET", .is_new = true},
    [PROBE_ITS_THUNKS] = {"its_thunks", "the same with aligned thunks", .is_new = true},
    [PROBE_STUFFING] = {"stuffing", "the same with call depth tracking", .is_new = true},
    [PROBE_LOADS] = {"loads", "eight indexed loads", .is_new = true},
    [PROBE_GATHER] = {"gather", "the same as one gather", .is_new = true},
    [PROBE_RDRAND] = {"rdrand", "RDRAND", .is_new = true},
    [PROBE_STORE] = {"store", "store and load"},
    [PROBE_STORE_SSBD] = {"store_ssbd", "store and load with SSBD"},
    [PROBE_CALL_STIBP] = {"call_stibp", "indirect call with STIBP"},
    [PROBE_SWITCH_IBPB] = {"switch_ibpb", "pipe round trip with IBPB"},
};

ProbeId probe_by_name(const char *name) {
    ProbeId id = 0;

    while (id < PROBE_COUNT && !streq(probe_infos[id].name, name))
        id++;
    return id;
}

ProbeId operation_from(ProbeId first) {
    while (first < PROBE_COUNT && probe_infos[first].kind != PROBE_KIND_OPERATION)
        first++;
    return first;
}

Timings timings_none(void) {
    Timings timings = {.cycle_ns = NAN};

    FOREACH_ROW (cycles, timings.cycles)
        *cycles = NAN;
    return timings;
}

Sandbox sandbox_parse(const char *text) {
    AUTO_FREE char *filters = string_until(or_empty(text), ";");
    const char *rest = or_empty(text) + strlen(filters);
    Sandbox sandbox;

    STRING_SET(sandbox.filters, filters);
    STRING_SET(sandbox.speculation, *rest ? rest + 1 + (rest[1] == ' ') : "");
    return sandbox;
}

char *sandbox_format(const Sandbox *sandbox) {
    return string_format("%s%s%s", sandbox->filters, sandbox->speculation[0] ? "; " : "",
                         sandbox->speculation);
}
