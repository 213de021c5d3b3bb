#include "cost/probes.h"

#include "base/text.h"

const ProbeInfo probe_infos[PROBE_COUNT] = {
    [PROBE_SYSCALL] = {"syscall", "empty system call", 1, true},
    [PROBE_SWITCH] = {"switch", "pipe round trip", 4, true},
    [PROBE_SOCKET] = {"socket", "local socket round trip", 4, true},
    [PROBE_FAULT] = {"fault", "page fault", 1},
    [PROBE_FILE] = {"file", "small file", 4},
    [PROBE_THREAD] = {"thread", "thread creation", 4},
    [PROBE_PROCESS] = {"process", "process creation", 3},
    [PROBE_COMPUTE] = {"compute", "arithmetic (control)"},
    [PROBE_VERW] = {"verw", "VERW"},
    [PROBE_CALL] = {"call", "indirect call"},
    [PROBE_RETPOLINE] = {"retpoline", "indirect call as a retpoline"},
    [PROBE_BHB_LOOP] = {"bhb_loop", "branch history clearing"},
    [PROBE_RSB_FILL] = {"rsb_fill", "return stack filling"},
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
