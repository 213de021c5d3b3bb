/* The affected models are facts from cpu_vuln_blacklist in Linux 6.12.122, arch/x86/kernel/cpu/common.c.
 * Meltdown, L1TF, MDS, TAA and store bypass have no list: a capability bit decides those, not the model.
 * The models without microcode follow Intel's guidance of April 2018 (Core 2) and its answers in
 * github.com/intel/Intel-Linux-Processor-Microcode-Data-Files/issues/99 and 100 (Skylake). */
#include "audit/flaws.h"

#include <ctype.h>
#include <stdio.h>

#define CORE_2_AND_OLDER "i:9 i:d i:e i:f i:16 i:17 i:1d"
#define FIX_BUFFER_CLEARING \
    "current microcode and the kernel's default; switching SMT off (nosmt) closes the rest"

const Flaw known_flaws[] = {
    {
        .name = "gather_data_sampling",
        .title = "Downfall",
        .aliases = "gds",
        .cves = "CVE-2022-40982",
        .effect = "read what other programs or guests on the same core left in vector registers",
        .fix = "microcode of August 2023 or later; without it, gather_data_sampling=force switches AVX off, "
               "which breaks programs that need AVX",
        .affected = "i:4e i:5e i:55 i:8e i:9e i:7e i:6a i:6c i:a5 i:a6+1 i:8c i:8d i:a7",
        .unfixable = "i:4e i:5e",
    },
    {
        .name = "ghostwrite",
        .title = "GhostWrite",
        .cves = "CVE-2024-44067",
        .effect = "write to any physical memory through faulty vector instructions of some RISC-V cores",
        .fix = "a kernel that switches those instructions off, which is its default",
    },
    {
        .name = "indirect_target_selection",
        .title = "Indirect Target Selection",
        .aliases = "its trainingsolo",
        .cves = "CVE-2024-28956",
        .effect =
            "steer the kernel's indirect branches and returns despite enhanced IBRS, and so read its memory",
        .fix = "a kernel built with CONFIG_MITIGATION_ITS, and current microcode",
        .affected = "i:55+6 i:8e+c i:9e+d i:7e i:6a i:6c i:a5 i:a6 i:8c i:8d i:a7",
    },
    {
        .name = "itlb_multihit",
        .title = "iTLB multihit",
        .aliases = "multihit",
        .cves = "CVE-2018-12207",
        .effect = "hang or reset the host from inside a virtual machine",
        .fix = "KVM's default, kvm.nx_huge_pages=auto",
    },
    {
        .name = "l1tf",
        .title = "L1 Terminal Fault",
        .aliases = "foreshadow foreshadowng",
        .cves = "CVE-2018-3615 CVE-2018-3620 CVE-2018-3646",
        .effect = "read anything in the core's level 1 cache, above all from inside a virtual machine",
        .fix = "the kernel's default; with untrusted guests also SMT off (l1tf=flush,nosmt)",
    },
    {
        .name = "mds",
        .title = "Microarchitectural Data Sampling",
        .aliases = "zombieload ridl fallout",
        .cves = "CVE-2018-12126 CVE-2018-12127 CVE-2018-12130 CVE-2019-11091",
        .effect = "sample data that the kernel or other programs on the same core have just handled",
        .fix = FIX_BUFFER_CLEARING,
        .unfixable = CORE_2_AND_OLDER,
    },
    {
        .name = "meltdown",
        .title = "Meltdown",
        .aliases = "spectrev3",
        .cves = "CVE-2017-5754",
        .effect = "read all kernel memory from an ordinary program",
        .fix = "page table isolation, which is the kernel's default",
    },
    {
        .name = "mmio_stale_data",
        .title = "MMIO Stale Data",
        .aliases = "mmio",
        .cves = "CVE-2022-21123 CVE-2022-21125 CVE-2022-21166",
        .effect = "sample stale data from the CPU's buffers, given access to a device's registers",
        .fix = FIX_BUFFER_CLEARING,
        .affected =
            "i:3f i:4f i:56 i:55 i:4e i:5e i:8e i:9e i:7e i:6a i:6c i:a5 i:a6 i:8a i:a7 i:86 i:96 i:9c",
    },
    {
        .name = "old_microcode",
        .title = "Old microcode",
        .effect = "use whatever flaws later microcode has fixed; the kernel knows of a newer revision",
        .fix = "the distribution's microcode package or a BIOS update, and a reboot",
    },
    {
        .name = "reg_file_data_sampling",
        .title = "Register File Data Sampling",
        .aliases = "rfds",
        .cves = "CVE-2023-28746",
        .effect = "read stale register values of the kernel or other programs on Atom and efficiency cores",
        .fix = "microcode of March 2024 or later and the kernel's default",
        .affected = "i:5c i:5f i:7a i:86 i:96 i:9c i:be i:ba i:97 i:9a i:b7 i:bf",
    },
    {
        .name = "retbleed",
        .title = "Retbleed",
        .cves = "CVE-2022-29900 CVE-2022-29901",
        .effect = "steer the kernel's return instructions, and so read its memory",
        .fix = "the kernel's default with current microcode, or retbleed=stuff on Intel CPUs that run "
               "retpolines",
        .affected = "i:55 i:4e i:5e i:8e i:9e i:66 i:7e i:a5 i:a6 i:8a i:a7 a:15 a:16 a:17 a:18",
    },
    {
        .name = "spec_rstack_overflow",
        .title = "Inception",
        .aliases = "srso",
        .cves = "CVE-2023-20569",
        .effect = "poison the return predictor of AMD CPUs, and so read the memory of the kernel or of other "
                  "programs",
        .fix = "Safe RET, the kernel's default, protects the kernel; programs are protected from each other "
               "only with microcode, which desktop boards often get only in a BIOS update",
        .affected = "a:17 a:18 a:19 a:1a",
    },
    {
        .name = "spec_store_bypass",
        .title = "Speculative Store Bypass",
        .aliases = "ssb ssbd spectrev4",
        .cves = "CVE-2018-3639",
        .effect = "read stale memory inside one program, such as out of a script sandbox",
        .fix = "microcode with SSBD; programs then ask for it, or spec_store_bypass_disable=on covers all",
        .unfixable = CORE_2_AND_OLDER,
    },
    {
        .name = "spectre_v1",
        .title = "Spectre variant 1",
        .aliases = "swapgs boundscheckbypass",
        .cves = "CVE-2017-5753 CVE-2019-1125",
        .effect = "make the kernel read past a bounds check, and learn what it read",
        .fix = "the kernel's barriers, which are on by default",
    },
    {
        .name = "spectre_v2",
        .title = "Spectre variant 2",
        .aliases = "spectre bhi bhb spectrebhb pbrsb branchtargetinjection branchhistoryinjection",
        .cves = "CVE-2017-5715 CVE-2022-0001 CVE-2022-0002 CVE-2022-23960 CVE-2022-26373 CVE-2024-2201",
        .effect = "steer indirect branches in the kernel or in other programs, and so read their memory",
        .fix =
            "the kernel's default with current microcode, and the sysctl kernel.unprivileged_bpf_disabled=2",
    },
    {
        .name = "srbds",
        .title = "CrossTalk",
        .aliases = "specialregisterbufferdatasampling",
        .cves = "CVE-2020-0543",
        .effect = "read the random numbers that the CPU gives to any other core",
        .fix = "microcode of June 2020 or later",
        .affected = "i:3a i:3c i:45 i:46 i:47 i:3d i:4e i:5e i:8e i:9e i:7e i:a5 i:a6+1 i:8a i:96 i:9c",
    },
    {
        .name = "tsa",
        .title = "Transient Scheduler Attacks",
        .cves = "CVE-2024-36350 CVE-2024-36357",
        .effect = "infer data that the kernel or a guest has loaded or stored, on AMD CPUs",
        .fix = "microcode, often only in a BIOS update, and a kernel built with CONFIG_MITIGATION_TSA",
        .affected = "a:19",
    },
    {
        .name = "tsx_async_abort",
        .title = "TSX Asynchronous Abort",
        .aliases = "taa zombieloadv2 zombieload2",
        .cves = "CVE-2019-11135",
        .effect = "sample other programs' data on the same core by aborting a memory transaction",
        .fix = "current microcode and tsx=off",
    },
    {
        .name = "vmscape",
        .title = "VMScape",
        .cves = "CVE-2025-40300",
        .effect = "read the memory of a program such as QEMU from inside its guest",
        .fix = "microcode with IBPB and a kernel built with CONFIG_MITIGATION_VMSCAPE",
        .affected = "i:2a i:2d i:3a i:3e i:3c i:3f i:45 i:46 i:3d i:47 i:4f i:56 i:55 i:4e i:5e i:8e i:9e "
                    "i:66 i:a5 i:a6 i:97 i:9a i:b7 i:ba i:bf i:aa i:c5 i:c6 i:b5 i:bd i:8f i:ad i:cf i:be "
                    "i:af a:17 a:18 a:19 a:1a",
    },
    {
        .name = "zenbleed",
        .title = "Zenbleed",
        .cves = "CVE-2023-20593",
        .effect = "read other programs' vector registers on AMD Zen 2",
        .fix = "microcode or a BIOS update; kernels since July 2023 work round it by themselves",
        .has_no_file = true,
    },
    {
        .name = "smt_rsb",
        .title = "Cross-Thread Return Address Predictions",
        .cves = "CVE-2022-27672",
        .effect = "steer a sibling thread's returns from a guest, on AMD Zen 1 and Zen 2",
        .fix = "kvm.mitigate_smt_rsb=1 on hosts with untrusted guests",
        .has_no_file = true,
    },
    {
        .name = "div0",
        .title = "Division by zero leak",
        .cves = "CVE-2023-20588",
        .effect = "read the result of an earlier division on AMD Zen 1",
        .fix = "a kernel of August 2023 or later, which clears the divider by itself",
        .has_no_file = true,
    },
};

const size_t flaw_count = ELEMENTS(known_flaws);

const Flaw *flaw_by_name(const char *name) {
    FOREACH_ROW (flaw, known_flaws)
        if (streq(flaw->name, name))
            return flaw;
    return NULL;
}

/* Compares up to the end of the first or to one of `ends`, passing over case and punctuation. */
static bool has_letters(const char *name, const char *ends, const char *query) {
    for (;; name++, query++) {
        while (!strchr(ends, *name) && !isalnum((unsigned char)*name))
            name++;
        while (*query && !isalnum((unsigned char)*query))
            query++;
        if (strchr(ends, *name) || tolower((unsigned char)*name) != tolower((unsigned char)*query))
            return strchr(ends, *name) && !*query;
    }
}

static bool any_has_letters(const char *words, size_t skipped, const char *query) {
    for (const char *word = words; word; word = strchr(word + 1, ' '))
        if (has_letters(word + (*word == ' ') + skipped, " ", query))
            return true;
    return false;
}

static bool is_among(const char *aliases, const char *cves, const char *query) {
    return any_has_letters(aliases, 0, query) || any_has_letters(cves, 0, query) ||
           any_has_letters(cves, strlen("CVE-"), query);
}

const Flaw *flaw_find(const char *query) {
    FOREACH_ROW (flaw, known_flaws)
        if (has_letters(flaw->name, "", query) || has_letters(flaw->title, "", query) ||
            is_among(flaw->aliases, flaw->cves, query))
            return flaw;
    return NULL;
}

const char *flaw_part(const char *query) {
    static const char *const parts[][3] = {
        {"BHI", "bhi bhb spectrebhb branchhistoryinjection",
         "CVE-2022-0001 CVE-2022-0002 CVE-2022-23960 CVE-2024-2201"},
        {"PBRSB-eIBRS", "pbrsb", "CVE-2022-26373"},
        {"swapgs", "swapgs", "CVE-2019-1125"},
    };

    FOREACH_ROW (row, parts)
        if (is_among((*row)[1], (*row)[2], query))
            return (*row)[0];
    return NULL;
}

void flaw_cves_to_json(const Flaw *flaw, Json *array) {
    AUTO_FREE char *cves = string_copy(flaw ? or_empty(flaw->cves) : "");

    FOREACH_WORD (cve, cves, " ")
        json_append_string(array, cve);
}

static bool is_listed(const char *list, const Signature *cpu) {
    const bool intel = streq(cpu->vendor, VENDOR_INTEL) && cpu->family == 6;
    const bool amd = streq(cpu->vendor, VENDOR_AMD) || streq(cpu->vendor, VENDOR_HYGON);
    AUTO_FREE char *entries = string_copy(or_empty(list));

    FOREACH_WORD (entry, entries, " ") {
        char *rest = NULL;
        const long number = strtol(entry + 2, &rest, 16);
        if (entry[0] == 'a'
                ? amd && cpu->family == number
                : intel && cpu->model == number && (!*rest || cpu->stepping >= strtol(rest, NULL, 16)))
            return true;
    }
    return false;
}

bool flaw_likely_affects(const Flaw *flaw, const Cpu *cpu) {
    /* Some members of a listed model lack the part that has the flaw. */
    if (streq(flaw->name, "gather_data_sampling") && cpu->avx == TRISTATE_NO)
        return false;
    if (streq(flaw->name, "reg_file_data_sampling") && !cpu->hybrid &&
        is_listed("i:97 i:9a i:b7 i:bf", &cpu->signature))
        return false;
    return !cpu->hypervisor && is_listed(flaw->affected, &cpu->signature);
}

bool flaw_has_no_microcode(const Flaw *flaw, const Cpu *cpu) {
    return flaw && is_listed(flaw->unfixable, &cpu->signature);
}
