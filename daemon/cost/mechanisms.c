/* docs/cost.md derives each weight from its published source. */
#include "cost/mechanisms.h"

#include "base/ini.h"

#define ENTRY "kernel entry"
#define BRANCH "indirect branch"
#define SWITCH "context switch"
#define WORK "kernel work"
#define PROBED(probe_id) .probe = (probe_id), .less = PROBE_COUNT, .events = 1
#define PROBED_LESS(probe_id, less_id, count) .probe = (probe_id), .less = (less_id), .events = (count)

const MechanismInfo mechanisms[MECHANISM_COUNT] = {
    [MECHANISM_PTI] = {"pti", "page table isolation", ENTRY, ROLE_ENTRY, {400, 400, 400}},
    [MECHANISM_VERW] = {"verw", "buffer clearing", ENTRY, ROLE_ENTRY, {460, 550, 610}, PROBED(PROBE_VERW)},
    [MECHANISM_VERW_TSA] =
        {"verw_tsa", "scheduler clearing", ENTRY, ROLE_ENTRY, {400, 750, 900}, PROBED(PROBE_VERW)},
    [MECHANISM_VERW_RFDS] = {"verw_rfds", "register clearing", ENTRY, ROLE_ENTRY, PROBED(PROBE_VERW)},
    [MECHANISM_VERW_ATTEMPTED] = {"verw_attempted", "buffer clearing without microcode", ENTRY, ROLE_ENTRY,
                                  PROBED(PROBE_VERW)},
    [MECHANISM_BHB_LOOP] =
        {"bhb_loop", "branch history clearing", ENTRY, ROLE_ENTRY, {100, 120, 360}, PROBED(PROBE_BHB_LOOP)},
    [MECHANISM_RETPOLINES] = {"retpolines",
                              "retpolines",
                              BRANCH,
                              ROLE_BODY,
                              {0.4, 0.4, 0.4},
                              24,
                              PROBED_LESS(PROBE_RETPOLINE, PROBE_CALL, 1)},
    [MECHANISM_RETPOLINES_AMD] = {"retpolines_amd",
                                  "retpolines",
                                  BRANCH,
                                  ROLE_BODY,
                                  {0.1, 0.2, 0.4},
                                  17,
                                  PROBED_LESS(PROBE_RETPOLINE, PROBE_CALL, 1)},
    [MECHANISM_LFENCE] = {"lfence", "fenced indirect branches", BRANCH, ROLE_BODY, {0, 0.2, 0.4}, 15},
    [MECHANISM_EIBRS] = {"eibrs", "enhanced IBRS", WORK, ROLE_BODY, {0.05, 0.15, 0.3}},
    [MECHANISM_IBRS] = {"ibrs", "legacy IBRS", WORK, ROLE_BODY, {0.9, 1.8, 3.1}},
    [MECHANISM_STUFFING] = {"stuffing", "call depth tracking", WORK, ROLE_BODY, {0.35, 0.7, 1.2}},
    [MECHANISM_SAFE_RET] = {"safe_ret", "safe RET", WORK, ROLE_BODY, {0.5, 1.0, 2.0}},
    [MECHANISM_SSBD_SECCOMP] = {"ssbd_seccomp", "SSBD for sandboxed tasks", "store and load", ROLE_SANDBOX,
                                PROBED_LESS(PROBE_STORE_SSBD, PROBE_STORE, 1)},
    [MECHANISM_STIBP_SECCOMP] = {"stibp_seccomp", "STIBP for sandboxed tasks", BRANCH, ROLE_SANDBOX,
                                 PROBED_LESS(PROBE_CALL_STIBP, PROBE_CALL, 1)},
    [MECHANISM_SMT_OFF] = {"smt_off", "SMT switched off", "parallel work", ROLE_SMT},
    [MECHANISM_BARRIERS] = {"barriers", "swapgs barriers", ENTRY, ROLE_BUNDLED},
    [MECHANISM_RSB_FILL] = {"rsb_fill", "return stack filling", SWITCH, ROLE_BUNDLED, .cycles = 110,
                            PROBED(PROBE_RSB_FILL)},
    [MECHANISM_IBPB_ON_REQUEST] = {"ibpb_on_request", "IBPB for tasks that ask", SWITCH, ROLE_BUNDLED,
                                   PROBED_LESS(PROBE_SWITCH_IBPB, PROBE_SWITCH, 2)},
    [MECHANISM_SSBD_ON_REQUEST] = {"ssbd_on_request", "SSBD for tasks that ask", "store and load",
                                   ROLE_BUNDLED, PROBED_LESS(PROBE_STORE_SSBD, PROBE_STORE, 1)},
    [MECHANISM_RETURN_THUNK] = {"return_thunk", "untrained return thunk", WORK, ROLE_UNPRICED_KERNEL},
    [MECHANISM_ITS_THUNKS] = {"its_thunks", "aligned thunks", WORK, ROLE_UNPRICED_KERNEL},
    [MECHANISM_BHI_DIS_S] = {"bhi_dis_s", "branch history control", WORK, ROLE_UNPRICED_KERNEL},
    [MECHANISM_IBPB_ALWAYS] = {"ibpb_always", "IBPB for all tasks", SWITCH, ROLE_UNPRICED_KERNEL},
    [MECHANISM_IBPB_ENTRY] = {"ibpb_entry", "IBPB on entry", ENTRY, ROLE_UNPRICED_KERNEL},
    [MECHANISM_SSBD_ALWAYS] = {"ssbd_always", "SSBD for all tasks", "store and load", ROLE_UNPRICED_USER},
    [MECHANISM_STIBP_ALWAYS] = {"stibp_always", "STIBP for all tasks", BRANCH, ROLE_UNPRICED_USER},
    [MECHANISM_GDS] = {"gds_microcode", "Downfall microcode", "gather instruction", ROLE_UNPRICED_USER},
    [MECHANISM_NO_AVX] = {"avx_off", "AVX switched off", "vector work", ROLE_UNPRICED_USER},
    [MECHANISM_SRBDS] = {"srbds_microcode", "CrossTalk microcode", "RDRAND instruction", ROLE_ELSEWHERE},
    [MECHANISM_GUESTS] = {"guest_protection", "protection from guests", "VM entry", ROLE_ELSEWHERE},
    [MECHANISM_OTHER] = {"other", "other techniques", WORK, ROLE_UNPRICED_KERNEL},
};

#define FREE MECHANISM_COUNT

/* The first row that fits a part decides, and NULL fits anything. A part with no row is MECHANISM_OTHER. */
static const struct {
    const char *flaw;
    const char *part;
    const char *technique;
    Mechanism mechanism;
    Mechanism also; /* 0 is none: PTI never comes second */
} signs[] = {
    {"meltdown", PART_MAIN, "PTI", MECHANISM_PTI},
    {"spectre_v1", "swapgs", NULL, MECHANISM_BARRIERS},
    {"spectre_v1", NULL, NULL, FREE},
    {"spectre_v2", PART_MAIN, "retpolines", MECHANISM_RETPOLINES},
    {"spectre_v2", PART_MAIN, "minimal retpolines", MECHANISM_RETPOLINES},
    {"spectre_v2", PART_MAIN, "LFENCE", MECHANISM_LFENCE},
    {"spectre_v2", PART_MAIN, "IBRS", MECHANISM_IBRS},
    {"spectre_v2", PART_MAIN, "eIBRS", MECHANISM_EIBRS},
    {"spectre_v2", PART_MAIN, "eIBRS and retpolines", MECHANISM_EIBRS, MECHANISM_RETPOLINES},
    {"spectre_v2", PART_MAIN, "eIBRS and LFENCE", MECHANISM_EIBRS, MECHANISM_LFENCE},
    {"spectre_v2", PART_MAIN, "CSV2", FREE},
    {NULL, "IBPB", "conditional", MECHANISM_IBPB_ON_REQUEST},
    {NULL, "IBPB", NULL, MECHANISM_IBPB_ALWAYS},
    {NULL, "STIBP", "conditional", MECHANISM_STIBP_SECCOMP},
    {NULL, "STIBP", NULL, MECHANISM_STIBP_ALWAYS},
    {NULL, "RSB filling", NULL, MECHANISM_RSB_FILL},
    {NULL, "IBRS_FW", NULL, FREE},
    {NULL, "PBRSB-eIBRS", NULL, FREE},
    {NULL, "BHI", "clearing loop", MECHANISM_BHB_LOOP},
    {NULL, "BHI", "BHI_DIS_S", MECHANISM_BHI_DIS_S},
    {NULL, "BHI", "retpolines", FREE},
    {NULL, "BHI", "guests only", MECHANISM_GUESTS},
    {NULL, PART_MAIN, "SSBD", MECHANISM_SSBD_ALWAYS},
    {NULL, PART_MAIN, "SSBD on request", MECHANISM_SSBD_ON_REQUEST},
    {NULL, "seccomp", NULL, MECHANISM_SSBD_SECCOMP},
    {NULL, "SMT", NULL, FREE},
    {"l1tf", PART_MAIN, "PTE inversion", FREE},
    {"l1tf", "VMX", "cache flushes", MECHANISM_GUESTS},
    {"l1tf", "VMX", NULL, FREE},
    {"itlb_multihit", NULL, NULL, MECHANISM_GUESTS},
    {"vmscape", NULL, NULL, MECHANISM_GUESTS},
    /* Alone, this flaw clears buffers on VM entry only. */
    {"mmio_stale_data", NULL, NULL, MECHANISM_GUESTS},
    {NULL, PART_MAIN, "VERW for guests", MECHANISM_GUESTS},
    {"tsa", PART_MAIN, "VERW attempted", MECHANISM_VERW_ATTEMPTED},
    {"tsa", PART_MAIN, NULL, MECHANISM_VERW_TSA},
    {"reg_file_data_sampling", PART_MAIN, "VERW", MECHANISM_VERW_RFDS},
    {NULL, PART_MAIN, "VERW", MECHANISM_VERW},
    {NULL, PART_MAIN, "VERW attempted", MECHANISM_VERW_ATTEMPTED},
    {NULL, PART_MAIN, "no TSX", FREE},
    {"srbds", PART_MAIN, "microcode", MECHANISM_SRBDS},
    {"gather_data_sampling", PART_MAIN, "microcode", MECHANISM_GDS},
    {"gather_data_sampling", PART_MAIN, "no AVX", MECHANISM_NO_AVX},
    {"retbleed", PART_MAIN, "IBRS", MECHANISM_IBRS},
    {"retbleed", PART_MAIN, "eIBRS", MECHANISM_EIBRS},
    {NULL, PART_MAIN, "return thunk", MECHANISM_RETURN_THUNK},
    {NULL, PART_MAIN, "stuffing", MECHANISM_STUFFING},
    {NULL, PART_MAIN, "IBPB", MECHANISM_IBPB_ENTRY},
    {NULL, PART_MAIN, "IBPB on switch", MECHANISM_IBPB_ALWAYS},
    {NULL, PART_MAIN, "IBPB on VM exit", MECHANISM_GUESTS},
    {NULL, PART_MAIN, "reduced speculation", MECHANISM_GUESTS},
    {NULL, PART_MAIN, "safe RET", MECHANISM_SAFE_RET},
    {NULL, PART_MAIN, "aligned thunks", MECHANISM_ITS_THUNKS},
    {"spec_rstack_overflow", PART_MAIN, "microcode", FREE},
    {"spec_rstack_overflow", PART_MAIN, "no SMT", FREE},
};

static bool fits(const char *pattern, const char *value) {
    return !pattern || streq(pattern, value);
}

static MechanismSet mechanisms_of_part(const char *flaw, const Part *part) {
    if (part->level <= LEVEL_OFF)
        return 0;
    FOREACH_ROW (sign, signs)
        if (fits(sign->flaw, flaw) && fits(sign->part, part->name) && fits(sign->technique, part->technique))
            return sign->mechanism == FREE
                       ? 0
                       : MECHANISM_BIT(sign->mechanism) | (sign->also ? MECHANISM_BIT(sign->also) : 0);
    return MECHANISM_BIT(MECHANISM_OTHER);
}

/* SMT that the firmware keeps off would be off with mitigations=off too, and so costs nothing here. */
static bool smt_was_switched_off(const Snapshot *snapshot) {
    if (snapshot->cpu.smt == TRISTATE_YES || snapshot->settings.of[CONTROL_ALL].stance == STANCE_OFF)
        return false;
    if (snapshot->cpu.smt_control[0])
        return has_word("off forceoff", snapshot->cpu.smt_control);
    return snapshot->cpu.smt == TRISTATE_NO && snapshot->settings.of[CONTROL_SMT].by;
}

static MechanismSet drop_if(MechanismSet set, bool condition, Mechanism mechanism) {
    return condition ? set & ~MECHANISM_BIT(mechanism) : set;
}

MechanismSet mechanisms_active(const Snapshot *snapshot, Strings *others) {
    MechanismSet set = smt_was_switched_off(snapshot) ? MECHANISM_BIT(MECHANISM_SMT_OFF) : 0;
    const Signature *cpu = &snapshot->cpu.signature;

    FOREACH (vulnerability, &snapshot->vulnerabilities) {
        Status status;
        snapshot_known_status(snapshot, vulnerability, &status);
        for (size_t i = 0; i < status.part_count; i++) {
            const MechanismSet found = status.understood
                                           ? mechanisms_of_part(vulnerability->name, &status.parts[i])
                                           : MECHANISM_BIT(MECHANISM_OTHER);
            if (others && found == MECHANISM_BIT(MECHANISM_OTHER))
                strings_add_once(others, vulnerability->name);
            set |= found;
        }
    }

    if (set & MECHANISM_BIT(MECHANISM_RETPOLINES) &&
        (streq(cpu->vendor, VENDOR_AMD) || streq(cpu->vendor, VENDOR_HYGON)))
        set ^= MECHANISM_BIT(MECHANISM_RETPOLINES) | MECHANISM_BIT(MECHANISM_RETPOLINES_AMD);
    /* Kernels that print a bare "IBPB" issued it only for tasks that could not be dumped. */
    const Vulnerability *v2 = snapshot_find(snapshot, "spectre_v2");
    if (set & MECHANISM_BIT(MECHANISM_IBPB_ALWAYS) && v2 && strstr(or_empty(v2->raw), ", IBPB") &&
        !strstr(v2->raw, "IBPB:"))
        set = drop_if(set, true, MECHANISM_IBPB_ALWAYS) | MECHANISM_BIT(MECHANISM_IBPB_ON_REQUEST);
    /* One default put both on sandboxed tasks, and only the store bypass line tells of it. */
    set = drop_if(set, !(set & MECHANISM_BIT(MECHANISM_SSBD_SECCOMP)) || snapshot->cpu.smt == TRISTATE_NO,
                  MECHANISM_STIBP_SECCOMP);
    set = drop_if(set, set & MECHANISM_BIT(MECHANISM_SSBD_SECCOMP), MECHANISM_SSBD_ON_REQUEST);
    /* One VERW serves every flaw that asks for it. */
    set = drop_if(set, set & MECHANISM_BIT(MECHANISM_VERW), MECHANISM_VERW_RFDS);
    return drop_if(set,
                   set & (MECHANISM_BIT(MECHANISM_VERW) | MECHANISM_BIT(MECHANISM_VERW_RFDS) |
                          MECHANISM_BIT(MECHANISM_VERW_TSA)),
                   MECHANISM_VERW_ATTEMPTED);
}

MechanismSet mechanisms_comparable(MechanismSet set) {
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        set = drop_if(
            set, mechanisms[mechanism].role == ROLE_BUNDLED || mechanisms[mechanism].role == ROLE_ELSEWHERE,
            mechanism);
    return set;
}

void mechanisms_names(MechanismSet set, Strings *ret) {
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        if (set & MECHANISM_BIT(mechanism))
            strings_add(ret, mechanisms[mechanism].name);
}

char *mechanisms_format(MechanismSet set, const char *separator) {
    AUTO_STRINGS Strings names = {0};

    mechanisms_names(set, &names);
    return names.count > 0 ? strings_join(&names, separator) : string_copy("none");
}

int mechanisms_parse(const char *names, MechanismSet *ret, Error *error) {
    AUTO_FREE char *copy = string_copy(or_empty(names));
    MechanismSet set = 0;

    string_lower(copy);
    FOREACH_WORD (word, copy, " ,") {
        Mechanism mechanism = 0;
        while (mechanism < MECHANISM_COUNT && !streq(mechanisms[mechanism].name, word))
            mechanism++;
        if (mechanism < MECHANISM_COUNT) {
            set |= MECHANISM_BIT(mechanism);
        } else if (!streq(word, "none")) {
            AUTO_FREE char *known = mechanisms_format(~(MechanismSet)0, " ");
            return ini_unknown(error, "mechanism", word, known);
        }
    }
    *ret = set;
    return 0;
}
