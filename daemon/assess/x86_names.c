#include "assess/x86_names.h"

static const char *const protection_names[SUBJECT_COUNT] = {
    [SUBJECT_SMT] = "smt",
    [SUBJECT_TSX] = "tsx",
    [SUBJECT_PTI] = "pti",
    [SUBJECT_V1] = "spectre_v1",
    [SUBJECT_V2] = "spectre_v2",
    [SUBJECT_EBPF] = "ebpf",
    [SUBJECT_RETBLEED] = "retbleed",
    [SUBJECT_IBPB] = "spectre_v2_user",
    [SUBJECT_STIBP] = "stibp",
    [SUBJECT_BHI] = "bhi",
    [SUBJECT_SSB] = "spec_store_bypass",
    [SUBJECT_L1TF] = "l1tf",
    [SUBJECT_EPT] = "ept",
    [SUBJECT_GUEST_FLUSH] = "vmentry_flush",
    [SUBJECT_HUGE_PAGES] = "itlb_multihit",
    [SUBJECT_MDS] = "mds",
    [SUBJECT_TAA] = "tsx_async_abort",
    [SUBJECT_MMIO] = "mmio_stale_data",
    [SUBJECT_RFDS] = "reg_file_data_sampling",
    [SUBJECT_SRBDS] = "srbds",
    [SUBJECT_SRSO] = "spec_rstack_overflow",
    [SUBJECT_GDS] = "gather_data_sampling",
    [SUBJECT_ITS] = "indirect_target_selection",
    [SUBJECT_TSA] = "tsa",
    [SUBJECT_VMSCAPE] = "vmscape",
};

Subject x86_subject_of_protection(const Protection *protection) {
    /* Against Retbleed it is STIBP that keeps the siblings apart. */
    if (streq(protection->heading.name, "retbleed_siblings"))
        return SUBJECT_STIBP;
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++)
        if (protection_names[subject] && streq(protection_names[subject], protection->heading.name))
            return subject;
    return SUBJECT_COUNT;
}

typedef enum Sense {
    WHEN_OFF_OR_GONE, /* the option is as old as its mitigation */
    WHEN_OFF,         /* older kernels mitigate without having the option */
    WHEN_ON,
} Sense;

static const struct {
    const char *name;
    Sense sense;
} options[BUILD_COUNT] = {
    [BUILD_NO_MITIGATIONS] = {"CPU_MITIGATIONS", WHEN_OFF},
    [BUILD_NO_KVM] = {"KVM"},
    [BUILD_TSX_ON] = {"X86_INTEL_TSX_MODE_ON", WHEN_ON},
    [BUILD_GDS_FORCED] = {"GDS_FORCE_MITIGATION", WHEN_ON},
    [BUILD_EBPF_ALLOWED] = {"BPF_UNPRIV_DEFAULT_OFF"},
    [BUILD_NO_PTI] = {"MITIGATION_PAGE_TABLE_ISOLATION"},
    [BUILD_NO_RETPOLINE] = {"MITIGATION_RETPOLINE"},
    [BUILD_NO_RETURN_THUNK] = {"MITIGATION_RETHUNK"},
    [BUILD_NO_UNTRAIN] = {"MITIGATION_UNRET_ENTRY"},
    [BUILD_NO_STUFFING] = {"MITIGATION_CALL_DEPTH_TRACKING"},
    [BUILD_NO_IBPB_ENTRY] = {"MITIGATION_IBPB_ENTRY"},
    [BUILD_NO_IBRS_ENTRY] = {"MITIGATION_IBRS_ENTRY"},
    [BUILD_NO_SAFE_RET] = {"MITIGATION_SRSO"},
    [BUILD_NO_ITS] = {"MITIGATION_ITS"},
    [BUILD_V1_OFF] = {"MITIGATION_SPECTRE_V1", WHEN_OFF},
    [BUILD_V2_OFF] = {"MITIGATION_SPECTRE_V2", WHEN_OFF},
    [BUILD_BHI_OFF] = {"MITIGATION_SPECTRE_BHI"},
    [BUILD_RETBLEED_OFF] = {"MITIGATION_RETBLEED", WHEN_OFF},
    [BUILD_SSB_OFF] = {"MITIGATION_SSB", WHEN_OFF},
    [BUILD_L1TF_OFF] = {"MITIGATION_L1TF", WHEN_OFF},
    [BUILD_MDS_OFF] = {"MITIGATION_MDS", WHEN_OFF},
    [BUILD_TAA_OFF] = {"MITIGATION_TAA", WHEN_OFF},
    [BUILD_MMIO_OFF] = {"MITIGATION_MMIO_STALE_DATA", WHEN_OFF},
    [BUILD_RFDS_OFF] = {"MITIGATION_RFDS"},
    [BUILD_SRBDS_OFF] = {"MITIGATION_SRBDS", WHEN_OFF},
    [BUILD_GDS_OFF] = {"MITIGATION_GDS", WHEN_OFF},
    [BUILD_TSA_OFF] = {"MITIGATION_TSA"},
    [BUILD_VMSCAPE_OFF] = {"MITIGATION_VMSCAPE"},
};

static const BuildRule *rule_of(const Knowledge *knowledge, Build build) {
    FOREACH (rule, &knowledge->builds)
        if (streq((*rule)->heading.name, options[build].name))
            return *rule;
    return NULL;
}

static Tristate state_of(const Knowledge *knowledge, const BuildOptions *configuration, Build build) {
    const BuildRule *rule = rule_of(knowledge, build);

    return rule ? build_options_have(configuration, rule) : build_option(configuration, options[build].name);
}

uint64_t x86_build_of(const Knowledge *knowledge, const BuildOptions *configuration,
                      const BuildOptions *earlier) {
    uint64_t builds = 0;

    for (Build build = BUILD_USUAL + 1; build < BUILD_COUNT; build++) {
        const Tristate state = state_of(knowledge, configuration, build);
        const bool is_gone = state == TRISTATE_UNKNOWN && options[build].sense == WHEN_OFF_OR_GONE &&
                             earlier && state_of(knowledge, earlier, build) != TRISTATE_UNKNOWN;
        if (is_gone || state == (options[build].sense == WHEN_ON ? TRISTATE_YES : TRISTATE_NO))
            builds |= BIT(build);
    }
    return builds;
}

bool x86_knows_build_option(const char *name) {
    FOREACH_ROW (option, options)
        if (streq(option->name, name))
            return true;
    return false;
}

const BuildRule *x86_lacked_option(const Knowledge *knowledge, Build build) {
    return build != BUILD_USUAL && options[build].sense != WHEN_ON ? rule_of(knowledge, build) : NULL;
}
