/* What each value of each parameter asks for. */
#include "assess/x86.h"

#define NO "0 n N no No NO off Off OFF f F false False FALSE"
#define YES "1 y Y yes Yes YES on On ON t T true True TRUE"

/* Until then spectre_v2=, its twins and tsx= were looked up once, so only the last value counted. */
#define LOOKED_UP_UNTIL LINUX(6, 18)
#define PTI_LOOKED_UP_UNTIL LINUX(6, 7)

typedef enum Extra {
    KEEPS_MODE = 1 << 0,
    STOPS_SMT = 1 << 1,
    DECLARES_AFFECTED = 1 << 2,
    FINAL = 1 << 3,
} Extra;

typedef struct Value {
    const char *name;
    const char *values; /* NULL for any */
    Subject subject;
    Mode mode;
    unsigned extras;
    int since;
} Value;

static const Value values[] = {
    {"nosmt", "force", SUBJECT_SMT, MODE_FORCED, FINAL},
    {"nosmt", NULL, SUBJECT_SMT, MODE_ON},
    {"tsx", "on", SUBJECT_TSX, MODE_OFF},
    {"tsx", "off auto", SUBJECT_TSX, MODE_ON},
    {"nopti", NULL, SUBJECT_PTI, MODE_OFF},
    {"pti", "off", SUBJECT_PTI, MODE_OFF},
    {"pti", "on", SUBJECT_PTI, MODE_FORCED},
    {"pti", "auto", SUBJECT_PTI, MODE_AUTO},
    {"nospectre_v1", NULL, SUBJECT_V1, MODE_OFF},

    {"nospectre_v2", NULL, SUBJECT_V2, MODE_OFF, FINAL},
    {"spectre_v2", "off", SUBJECT_V2, MODE_OFF},
    {"spectre_v2", "on", SUBJECT_V2, MODE_FORCED},
    {"spectre_v2", "auto", SUBJECT_V2, MODE_AUTO},
    {"spectre_v2", "retpoline retpoline,generic", SUBJECT_V2, MODE_RETPOLINE},
    {"spectre_v2", "retpoline,lfence retpoline,amd", SUBJECT_V2, MODE_LFENCE},
    {"spectre_v2", "ibrs", SUBJECT_V2, MODE_IBRS},
    {"spectre_v2", "eibrs", SUBJECT_V2, MODE_EIBRS},
    {"spectre_v2", "eibrs,retpoline", SUBJECT_V2, MODE_EIBRS_RETPOLINE},
    {"spectre_v2", "eibrs,lfence", SUBJECT_V2, MODE_EIBRS_LFENCE},

    /* The mode is that of IBPB. STIBP is only ever forced by "on". */
    {"spectre_v2_user", "off", SUBJECT_IBPB, MODE_OFF},
    {"spectre_v2_user", "on", SUBJECT_IBPB, MODE_FORCED},
    {"spectre_v2_user", "auto", SUBJECT_IBPB, MODE_AUTO},
    {"spectre_v2_user", "prctl seccomp", SUBJECT_IBPB, MODE_CONDITIONAL},
    {"spectre_v2_user", "prctl,ibpb seccomp,ibpb", SUBJECT_IBPB, MODE_ALWAYS},

    {"spectre_bhi", "off", SUBJECT_BHI, MODE_OFF},
    {"spectre_bhi", "on", SUBJECT_BHI, MODE_ON},
    {"spectre_bhi", "auto", SUBJECT_BHI, MODE_AUTO},
    {"spectre_bhi", "vmexit", SUBJECT_BHI, MODE_GUESTS_ONLY, .since = LINUX(6, 11)},
    {"sysctl.kernel.unprivileged_bpf_disabled", "0", SUBJECT_EBPF, MODE_OFF},
    {"sysctl.kernel.unprivileged_bpf_disabled", "1", SUBJECT_EBPF, MODE_ON, FINAL},
    {"sysctl.kernel.unprivileged_bpf_disabled", "2", SUBJECT_EBPF, MODE_ON},

    {"retbleed", "off", SUBJECT_RETBLEED, MODE_OFF},
    {"retbleed", "auto", SUBJECT_RETBLEED, MODE_AUTO},
    {"retbleed", "unret", SUBJECT_RETBLEED, MODE_UNTRAIN},
    {"retbleed", "ibpb", SUBJECT_RETBLEED, MODE_IBPB},
    {"retbleed", "stuff", SUBJECT_RETBLEED, MODE_STUFF, .since = LINUX(6, 2)},
    {"retbleed", "nosmt", SUBJECT_RETBLEED, .extras = KEEPS_MODE | STOPS_SMT},
    {"retbleed", "force", SUBJECT_RETBLEED, .extras = KEEPS_MODE | DECLARES_AFFECTED, .since = LINUX(6, 2)},

    {"nospec_store_bypass_disable", NULL, SUBJECT_SSB, MODE_OFF, FINAL},
    {"spec_store_bypass_disable", "off", SUBJECT_SSB, MODE_OFF},
    {"spec_store_bypass_disable", "on", SUBJECT_SSB, MODE_ALWAYS},
    {"spec_store_bypass_disable", "auto", SUBJECT_SSB, MODE_AUTO},
    {"spec_store_bypass_disable", "prctl", SUBJECT_SSB, MODE_CONDITIONAL},
    {"spec_store_bypass_disable", "seccomp", SUBJECT_SSB, MODE_SECCOMP},

    {"l1tf", "off", SUBJECT_L1TF, MODE_OFF},
    {"l1tf", "flush flush,nowarn", SUBJECT_L1TF, MODE_CONDITIONAL},
    {"l1tf", "flush,nosmt", SUBJECT_L1TF, MODE_NO_SMT},
    {"l1tf", "full", SUBJECT_L1TF, MODE_ALWAYS},
    {"l1tf", "full,force", SUBJECT_L1TF, MODE_FORCED},
    {"kvm_intel.ept", NO, SUBJECT_EPT, MODE_OFF},
    {"kvm_intel.ept", YES, SUBJECT_EPT, MODE_ON},
    {"kvm_intel.vmentry_l1d_flush", "never", SUBJECT_GUEST_FLUSH, MODE_OFF},
    {"kvm_intel.vmentry_l1d_flush", "auto", SUBJECT_GUEST_FLUSH, MODE_AUTO},
    {"kvm_intel.vmentry_l1d_flush", "cond", SUBJECT_GUEST_FLUSH, MODE_CONDITIONAL},
    {"kvm_intel.vmentry_l1d_flush", "always", SUBJECT_GUEST_FLUSH, MODE_ALWAYS},
    {"kvm.nx_huge_pages", NO " never", SUBJECT_HUGE_PAGES, MODE_OFF},
    {"kvm.nx_huge_pages", YES " force", SUBJECT_HUGE_PAGES, MODE_ON},
    {"kvm.nx_huge_pages", "auto", SUBJECT_HUGE_PAGES, MODE_AUTO},

    {"mds", "off", SUBJECT_MDS, MODE_OFF},
    {"mds", "full", SUBJECT_MDS, MODE_ON},
    {"mds", "full,nosmt", SUBJECT_MDS, MODE_ON, STOPS_SMT},
    {"tsx_async_abort", "off", SUBJECT_TAA, MODE_OFF},
    {"tsx_async_abort", "full", SUBJECT_TAA, MODE_ON},
    {"tsx_async_abort", "full,nosmt", SUBJECT_TAA, MODE_ON, STOPS_SMT},
    {"mmio_stale_data", "off", SUBJECT_MMIO, MODE_OFF},
    {"mmio_stale_data", "full", SUBJECT_MMIO, MODE_ON},
    {"mmio_stale_data", "full,nosmt", SUBJECT_MMIO, MODE_ON, STOPS_SMT},
    {"reg_file_data_sampling", "off", SUBJECT_RFDS, MODE_OFF},
    {"reg_file_data_sampling", "on", SUBJECT_RFDS, MODE_ON},
    {"srbds", "off", SUBJECT_SRBDS, MODE_OFF},
    {"gather_data_sampling", "off", SUBJECT_GDS, MODE_OFF},
    {"gather_data_sampling", "force", SUBJECT_GDS, MODE_FORCED},

    {"spec_rstack_overflow", "off", SUBJECT_SRSO, MODE_OFF},
    {"spec_rstack_overflow", "microcode", SUBJECT_SRSO, MODE_MICROCODE_ONLY},
    {"spec_rstack_overflow", "safe-ret", SUBJECT_SRSO, MODE_ON},
    {"spec_rstack_overflow", "ibpb", SUBJECT_SRSO, MODE_IBPB},
    {"spec_rstack_overflow", "ibpb-vmexit", SUBJECT_SRSO, MODE_GUESTS_ONLY},
    {"indirect_target_selection", "off", SUBJECT_ITS, MODE_OFF},
    {"indirect_target_selection", "on", SUBJECT_ITS, MODE_ON},
    {"indirect_target_selection", "force", SUBJECT_ITS, MODE_ON, DECLARES_AFFECTED},
    {"indirect_target_selection", "vmexit", SUBJECT_ITS, MODE_GUESTS_ONLY},
    {"indirect_target_selection", "stuff", SUBJECT_ITS, MODE_STUFF, .since = LINUX(6, 2)},
    {"tsa", "off", SUBJECT_TSA, MODE_OFF},
    {"tsa", "on", SUBJECT_TSA, MODE_ON},
    {"tsa", "user", SUBJECT_TSA, MODE_USER_ONLY},
    {"tsa", "vm", SUBJECT_TSA, MODE_GUESTS_ONLY},
    {"vmscape", "off", SUBJECT_VMSCAPE, MODE_OFF},
    {"vmscape", "ibpb", SUBJECT_VMSCAPE, MODE_ON},
    {"vmscape", "force", SUBJECT_VMSCAPE, MODE_AUTO, DECLARES_AFFECTED},
};

static Subject subject_of(const char *name) {
    FOREACH_ROW (row, values)
        if (streq(row->name, name))
            return row->subject;
    return SUBJECT_COUNT;
}

static void take(X86Requests *requests, const Value *row, const Parameter *parameter) {
    Decision *request = &requests->of[row->subject];

    if (requests->final & BIT(row->subject))
        return;
    /* Of two that say the same, the first is the one that decides. */
    if (!(row->extras & KEEPS_MODE) &&
        !(request->by && request->mode == row->mode && !row->extras &&
          (row->mode == MODE_OFF || streq(request->by->value, parameter->value))))
        *request = (Decision){row->mode, parameter};
    if (row->extras & STOPS_SMT && !requests->nosmt[row->subject])
        requests->nosmt[row->subject] = parameter;
    if (row->extras & DECLARES_AFFECTED)
        requests->declared_affected |= BIT(row->subject);
    if (row->extras & FINAL)
        requests->final |= BIT(row->subject);
}

static bool take_word(X86Requests *requests, const char *name, const char *word, const Parameter *parameter,
                      int version) {
    FOREACH_ROW (row, values)
        if (streq(row->name, name) && version >= row->since &&
            (!row->values || has_word(row->values, word))) {
            take(requests, row, parameter);
            return true;
        }
    return false;
}

/* Most parsers pass over a value that they do not know. These forget the earlier ones. */
static void take_unknown(X86Requests *requests, Subject subject, int version) {
    const bool looked_up = (subject == SUBJECT_PTI && version < PTI_LOOKED_UP_UNTIL) ||
                           ((subject == SUBJECT_V2 || subject == SUBJECT_IBPB || subject == SUBJECT_SSB) &&
                            version < LOOKED_UP_UNTIL);

    if (subject == SUBJECT_TSX)
        requests->of[subject] = (Decision){MODE_ON};
    else if ((looked_up || subject == SUBJECT_SRBDS) && !(requests->final & BIT(subject)))
        requests->of[subject] = (Decision){MODE_AUTO};
}

bool x86_request(X86Requests *requests, const char *name, const Parameter *parameter, int version) {
    const Subject subject = subject_of(name);
    const Parameter *pti = requests->of[SUBJECT_PTI].by;
    AUTO_FREE char *list = string_copy(parameter->value);
    bool known = false;

    if (streq(name, "mitigations"))
        return umbrella_add(&requests->umbrella, parameter, version, true) == UMBRELLA_TAKEN;
    if (streq(name, "nopti") && version < PTI_LOOKED_UP_UNTIL && pti && pti->has_value)
        return true;
    if (subject == SUBJECT_RETBLEED)
        FOREACH_WORD (word, list, ",")
            known |= take_word(requests, name, word, parameter, version);
    else
        known = take_word(requests, name, list, parameter, version);
    if (!known && subject != SUBJECT_COUNT && parameter->has_value)
        take_unknown(requests, subject, version);
    return known;
}
