#include "audit/controls.h"

#include "audit/flaws.h"
#include "audit/status.h"

#define KERNEL_OR_HOST (VECTOR_USER_KERNEL | VECTOR_GUEST_HOST)
#define MAIN PART_MAIN

const ControlInfo controls[CONTROL_COUNT] = {
    [CONTROL_V2] = {"spectre_v2", MAIN, .vectors = KERNEL_OR_HOST},
    [CONTROL_V1] = {"spectre_v1", "swapgs", .vectors = VECTOR_USER_KERNEL},
    [CONTROL_PTI] = {"meltdown", MAIN, .vectors = VECTOR_USER_KERNEL},
    [CONTROL_BHI] = {"spectre_v2", "BHI", .vectors = VECTOR_USER_KERNEL, .follows_v2 = true},
    [CONTROL_MDS] = {"mds", MAIN, .vectors = VECTOR_ANY, .shares_verw = true},
    [CONTROL_SSB] = {"spec_store_bypass", MAIN, .vectors = VECTOR_USER_USER},
    [CONTROL_V2_USER] = {"spectre_v2", "IBPB", .vectors = VECTOR_USER_USER | VECTOR_GUEST_GUEST,
                         .follows_v2 = true},
    [CONTROL_L1TF] = {"l1tf", "VMX", .vectors = KERNEL_OR_HOST},
    [CONTROL_TAA] = {"tsx_async_abort", MAIN, .vectors = VECTOR_ANY, .shares_verw = true},
    [CONTROL_MMIO] = {"mmio_stale_data", MAIN, .vectors = VECTOR_ANY, .shares_verw = true},
    [CONTROL_RFDS] = {"reg_file_data_sampling", MAIN, .vectors = VECTOR_ANY, .shares_verw = true},
    [CONTROL_SRBDS] = {"srbds", MAIN, .vectors = VECTOR_ANY},
    [CONTROL_GDS] = {"gather_data_sampling", MAIN, .vectors = VECTOR_ANY},
    [CONTROL_RETBLEED] = {"retbleed", MAIN, .vectors = KERNEL_OR_HOST},
    [CONTROL_SRSO] = {"spec_rstack_overflow", MAIN, .vectors = VECTOR_ANY},
    [CONTROL_ITS] = {"indirect_target_selection", MAIN, .vectors = KERNEL_OR_HOST, .follows_v2 = true},
    [CONTROL_TSA] = {"tsa", MAIN, .vectors = VECTOR_ANY},
    [CONTROL_VMSCAPE] = {"vmscape", MAIN, .vectors = VECTOR_GUEST_HOST},
    [CONTROL_GHOSTWRITE] = {"ghostwrite", MAIN, .vectors = VECTOR_ANY},
    [CONTROL_HUGE_PAGES] = {"itlb_multihit", MAIN, .vectors = VECTOR_ANY},
    [CONTROL_VMENTRY_FLUSH] = {"l1tf", "VMX"},
    [CONTROL_TSX] = {"tsx_async_abort", "SMT", .indirect = true},
    [CONTROL_EBPF] = {"spectre_v2", "eBPF", .indirect = true},
    [CONTROL_EPT] = {"l1tf", "VMX", .indirect = true},
};

#define X86 (1U << ARCHITECTURE_X86)
#define ARM (1U << ARCHITECTURE_ARM)
#define POWER (1U << ARCHITECTURE_POWERPC)
#define S390 (1U << ARCHITECTURE_S390)
#define ALL (~0U)
#define NO "0 n N no No NO off Off OFF f F false False FALSE"
#define YES "1 y Y yes Yes YES on On ON t T true True TRUE"
#define UNTIL_6_7 KERNEL_VERSION_OF(6, 7, 0)
#define UNTIL_6_18 KERNEL_VERSION_OF(6, 18, 0)

const Switch switches[] = {
    {"mitigations", CONTROL_ALL, ALL, .off = "off", .on = "auto auto,nosmt"},
    {"pti", CONTROL_PTI, X86, .off = "off", .on = "on auto", .early_until = UNTIL_6_7},
    {"nopti", CONTROL_PTI, X86 | POWER, .flag = STANCE_OFF, .early_until = UNTIL_6_7},
    {"kpti", CONTROL_PTI, ARM, .off = NO, .on = YES},
    {"no_rfi_flush", CONTROL_PTI, POWER, .flag = STANCE_OFF},
    {"no_entry_flush", CONTROL_TASK_FLUSH, POWER, .flag = STANCE_OFF},
    {"no_uaccess_flush", CONTROL_TASK_FLUSH, POWER, .flag = STANCE_OFF},
    {"nospectre_v1", CONTROL_V1, X86 | POWER, .flag = STANCE_OFF},
    {"spectre_v2", CONTROL_V2, X86 | S390, .off = "off", .narrow = "retpoline,lfence retpoline,amd",
     .on = "on auto retpoline retpoline,generic eibrs eibrs,retpoline eibrs,lfence ibrs ibrs_always "
           "retpoline,ibrs_user retpoline,force",
     .early_until = UNTIL_6_18},
    {"nospectre_v2", CONTROL_V2, ALL, .flag = STANCE_OFF, .early_until = UNTIL_6_18,
     .beats_valued_form = true},
    {"spectre_v2_user", CONTROL_V2_USER, X86, .off = "off",
     .on = "on auto prctl prctl,ibpb seccomp seccomp,ibpb", .early_until = UNTIL_6_18},
    {"spectre_bhi", CONTROL_BHI, X86, .off = "off", .narrow = "vmexit", .on = "on auto"},
    {"nospectre_bhb", CONTROL_BHI, ARM, .flag = STANCE_OFF},
    {"spec_store_bypass_disable", CONTROL_SSB, X86 | POWER, .off = "off", .on = "on auto prctl seccomp",
     .early_until = UNTIL_6_18},
    {"nospec_store_bypass_disable", CONTROL_SSB, X86 | POWER, .flag = STANCE_OFF, .early_until = UNTIL_6_18,
     .beats_valued_form = true},
    {"ssbd", CONTROL_SSB, ARM, .off = "force-off", .on = "force-on kernel"},
    {"no_stf_barrier", CONTROL_SSB, POWER, .flag = STANCE_OFF},
    {"l1tf", CONTROL_L1TF, X86, .off = "off", .on = "flush flush,nowarn flush,nosmt full full,force"},
    {"mds", CONTROL_MDS, X86, .off = "off", .on = "full full,nosmt"},
    {"tsx_async_abort", CONTROL_TAA, X86, .off = "off", .on = "full full,nosmt"},
    {"mmio_stale_data", CONTROL_MMIO, X86, .off = "off", .on = "full full,nosmt"},
    {"reg_file_data_sampling", CONTROL_RFDS, X86, .off = "off", .on = "on"},
    {"tsx", CONTROL_TSX, X86, .narrow = "on", .on = "off auto", .early_until = UNTIL_6_18},
    {"srbds", CONTROL_SRBDS, X86, .off = "off"},
    {"gather_data_sampling", CONTROL_GDS, X86, .off = "off", .on = "force"},
    {"retbleed", CONTROL_RETBLEED, X86, .off = "off", .on = "auto unret ibpb stuff nosmt force"},
    {"spec_rstack_overflow", CONTROL_SRSO, X86, .off = "off", .narrow = "microcode ibpb-vmexit",
     .on = "safe-ret ibpb"},
    {"indirect_target_selection", CONTROL_ITS, X86, .off = "off", .narrow = "vmexit", .on = "on force stuff"},
    {"tsa", CONTROL_TSA, X86, .off = "off", .narrow = "user vm", .on = "on"},
    {"vmscape", CONTROL_VMSCAPE, X86, .off = "off", .on = "ibpb force"},
    {"l1d_flush", CONTROL_TASK_FLUSH, X86, .on = "on"},
    {"kvm.nx_huge_pages", CONTROL_HUGE_PAGES, X86, .off = NO " never", .on = YES " force auto"},
    {"kvm_intel.vmentry_l1d_flush", CONTROL_VMENTRY_FLUSH, X86, .off = "never", .on = "always cond auto"},
    {"kvm_intel.ept", CONTROL_EPT, X86, .on = NO " " YES},
    {"kvm.mitigate_smt_rsb", CONTROL_SMT_RSB, X86, .off = NO, .on = YES},
    {"nosmt", CONTROL_SMT, X86 | POWER | S390 | ARM, .flag = STANCE_ON},
    {"dis_ucode_ldr", CONTROL_MICROCODE, X86, .flag = STANCE_OFF},
    {"clearcpuid", CONTROL_CPUID, X86, .narrow = "*"},
    {"setcpuid", CONTROL_CPUID, X86, .narrow = "*"},
    {"sysctl.kernel.unprivileged_bpf_disabled", CONTROL_EBPF, ALL, .off = "0", .on = "1 2"},
    /* Only some vendors' kernels know these two. The status line tells whether this one does. */
    {"noibrs", CONTROL_V2, X86, .flag = STANCE_NARROW, .yields = true},
    {"noibpb", CONTROL_V2_USER, X86, .flag = STANCE_OFF, .yields = true},
};

const size_t switch_count = ELEMENTS(switches);

static const struct {
    Control control;
    const char *values;
    const char *technique;
} expectations[] = {
    {CONTROL_V2, "retpoline retpoline,generic", "retpolines"},
    {CONTROL_V2, "ibrs", "IBRS"},
    {CONTROL_V2, "eibrs", "eIBRS"},
    {CONTROL_V2, "eibrs,retpoline", "eIBRS and retpolines"},
    {CONTROL_V2, "eibrs,lfence", "eIBRS and LFENCE"},
    {CONTROL_RETBLEED, "stuff", "stuffing"},
    {CONTROL_RETBLEED, "unret", "return thunk"},
    {CONTROL_RETBLEED, "ibpb", "IBPB"},
    {CONTROL_SRSO, "ibpb", "IBPB"},
    {CONTROL_ITS, "stuff", "stuffing"},
    {CONTROL_SSB, "on", "SSBD"},
};

int kernel_version(const char *release) {
    int version = 0;

    for (int scale = 1000000; scale > 0; scale /= 1000) {
        char *end = NULL;
        const long number = strtol(release, &end, 10);
        if (end == release || number < 0 || number > 999)
            return scale == 1 ? version : 0;
        version += (int)number * scale;
        release = *end == '.' ? end + 1 : "";
    }
    return version;
}

bool parameter_names_equal(const char *a, const char *b) {
    for (; *a && *b; a++, b++)
        if (*a != *b && !(strchr("-_", *a) && strchr("-_", *b)))
            return false;
    return *a == *b;
}

const Switch *switch_by_name(const char *name) {
    FOREACH_ROW (row, switches)
        if (parameter_names_equal(row->name, name))
            return row;
    return NULL;
}

static void squeeze(char *array, size_t size, const char *name) {
    size_t length = 0;

    for (; *name && length + 1 < size; name++)
        if (*name != '-' && *name != '_' && *name != '\'' && *name != '"')
            array[length++] = *name;
    array[length] = '\0';
    string_lower(array);
}

const Switch *switch_near(const char *name) {
    const Switch *nearest = NULL;
    char typed[48], right[48];
    size_t least = EDIT_DISTANCE_FAR;

    squeeze(typed, sizeof typed, name);
    FOREACH_ROW (row, switches) {
        squeeze(right, sizeof right, row->name);
        /* Short names are one letter from real parameters: nosmp, nopat, tsc, pci. So are modules'. */
        const size_t allowed = strlen(right) < 8 || strchr(right, '.') ? 0 : strlen(right) < 11 ? 1 : 2;
        const size_t distance = allowed > 0 ? edit_distance(typed, right) : !streq(typed, right);
        if (distance <= allowed && distance < least) {
            least = distance;
            nearest = row;
        }
    }
    if (least == 0)
        return nearest;

    /* "meltdown=off", "nomds", "spectre_v1=off": a flaw's name taken for its parameter. */
    const Flaw *flaw = flaw_find(starts_with(typed, "no") ? typed + 2 : typed);
    FOREACH_ROW (row, switches)
        if (flaw && streq(controls[row->control].flaw, flaw->name))
            return row;
    return nearest;
}

const char *control_expected_technique(Control control, const char *value) {
    FOREACH_ROW (row, expectations)
        if (row->control == control && has_word(row->values, value))
            return row->technique;
    return NULL;
}
