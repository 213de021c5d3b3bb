/* docs/cost.md derives each weight from its published source. */
#include "cost/mechanisms.h"

#define ENTRY "kernel entry"
#define BRANCH "indirect branch"
#define SWITCH "context switch"
#define WORK "kernel work"
#define PROBED(probe_id) .probe = (probe_id), .less = PROBE_COUNT, .events = 1
#define PROBED_LESS(probe_id, less_id, count) .probe = (probe_id), .less = (less_id), .events = (count)

const MechanismInfo mechanisms[MECHANISM_COUNT] = {
    [MECHANISM_PTI] = {"page table isolation", ENTRY, ROLE_ENTRY, {400, 400, 400}},
    [MECHANISM_VERW] = {"buffer clearing", ENTRY, ROLE_ENTRY, {460, 550, 610}, PROBED(PROBE_VERW)},
    [MECHANISM_VERW_TSA] = {"scheduler clearing", ENTRY, ROLE_ENTRY, {400, 750, 900}, PROBED(PROBE_VERW)},
    [MECHANISM_VERW_RFDS] = {"register clearing", ENTRY, ROLE_ENTRY, PROBED(PROBE_VERW)},
    [MECHANISM_VERW_ATTEMPTED] = {"buffer clearing without microcode", ENTRY, ROLE_ENTRY, PROBED(PROBE_VERW)},
    [MECHANISM_BHB_LOOP] =
        {"branch history clearing", ENTRY, ROLE_ENTRY, {100, 120, 360}, PROBED(PROBE_BHB_LOOP)},
    [MECHANISM_RETPOLINES] =
        {"retpolines", BRANCH, ROLE_BODY, {0.4, 0.4, 0.4}, 24, PROBED_LESS(PROBE_RETPOLINE, PROBE_CALL, 1)},
    [MECHANISM_RETPOLINES_AMD] =
        {"retpolines", BRANCH, ROLE_BODY, {0.1, 0.2, 0.4}, 17, PROBED_LESS(PROBE_RETPOLINE, PROBE_CALL, 1)},
    [MECHANISM_LFENCE] = {"fenced indirect branches", BRANCH, ROLE_BODY, {0, 0.2, 0.4}, 15},
    [MECHANISM_EIBRS] = {"enhanced IBRS", WORK, ROLE_BODY, {0.05, 0.15, 0.3}},
    [MECHANISM_IBRS] = {"legacy IBRS", WORK, ROLE_BODY, {0.9, 1.8, 3.1}},
    [MECHANISM_STUFFING] = {"call depth tracking", WORK, ROLE_BODY, {0.35, 0.7, 1.2}},
    [MECHANISM_SAFE_RET] = {"safe RET", WORK, ROLE_BODY, {0.5, 1.0, 2.0}},
    [MECHANISM_SSBD_SECCOMP] = {"SSBD for sandboxed tasks", "store and load", ROLE_SANDBOX,
                                PROBED_LESS(PROBE_STORE_SSBD, PROBE_STORE, 1)},
    [MECHANISM_STIBP_SECCOMP] = {"STIBP for sandboxed tasks", BRANCH, ROLE_SANDBOX,
                                 PROBED_LESS(PROBE_CALL_STIBP, PROBE_CALL, 1)},
    [MECHANISM_SMT_OFF] = {"SMT switched off", "parallel work", ROLE_SMT},
    [MECHANISM_BARRIERS] = {"swapgs barriers", ENTRY, ROLE_BUNDLED},
    [MECHANISM_RSB_FILL] = {"return stack filling", SWITCH, ROLE_BUNDLED, .cycles = 110,
                            PROBED(PROBE_RSB_FILL)},
    [MECHANISM_IBPB_ON_REQUEST] = {"IBPB for tasks that ask", SWITCH, ROLE_BUNDLED,
                                   PROBED_LESS(PROBE_SWITCH_IBPB, PROBE_SWITCH, 2)},
    [MECHANISM_SSBD_ON_REQUEST] = {"SSBD for tasks that ask", "store and load", ROLE_BUNDLED,
                                   PROBED_LESS(PROBE_STORE_SSBD, PROBE_STORE, 1)},
    [MECHANISM_RETURN_THUNK] = {"untrained return thunk", WORK, ROLE_UNPRICED_KERNEL},
    [MECHANISM_ITS_THUNKS] = {"aligned thunks", WORK, ROLE_UNPRICED_KERNEL},
    [MECHANISM_BHI_DIS_S] = {"branch history control", WORK, ROLE_UNPRICED_KERNEL},
    [MECHANISM_IBPB_ALWAYS] = {"IBPB for all tasks", SWITCH, ROLE_UNPRICED_KERNEL},
    [MECHANISM_IBPB_ENTRY] = {"IBPB on entry", ENTRY, ROLE_UNPRICED_KERNEL},
    [MECHANISM_SSBD_ALWAYS] = {"SSBD for all tasks", "store and load", ROLE_UNPRICED_USER},
    [MECHANISM_STIBP_ALWAYS] = {"STIBP for all tasks", BRANCH, ROLE_UNPRICED_USER},
    [MECHANISM_GDS] = {"Downfall microcode", "gather instruction", ROLE_UNPRICED_USER},
    [MECHANISM_NO_AVX] = {"AVX switched off", "vector work", ROLE_UNPRICED_USER},
    [MECHANISM_SRBDS] = {"CrossTalk microcode", "RDRAND instruction", ROLE_ELSEWHERE},
    [MECHANISM_GUESTS] = {"protection from guests", "VM entry", ROLE_ELSEWHERE},
    [MECHANISM_OTHER] = {"other techniques", WORK, ROLE_UNPRICED_KERNEL},
};

MechanismSet mechanisms_comparable(MechanismSet set) {
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        if (mechanisms[mechanism].role == ROLE_BUNDLED || mechanisms[mechanism].role == ROLE_ELSEWHERE)
            set &= ~MECHANISM_BIT(mechanism);
    return set;
}
