"""The CPUs, kernels and parameters that the oracle boots, and a seeded draw from them."""

import random
from typing import NamedTuple


class Machine(NamedTuple):
    """Emulation has no speculation controls. From 6.15 `setcpuid=` makes a kernel act as if it had."""

    cpu: str
    has: str = ""
    lacks: str = ""


class Boot(NamedTuple):
    machine: str
    kernel: str
    parameters: str = ""


SKYLAKE = "Skylake-Client-v3,-hypervisor"
ZEN2 = "EPYC-Rome,-hypervisor,+topoext"
ZEN3 = "EPYC-Milan,-hypervisor,+topoext"
INTEL = "ibrs,ibpb,stibp,ssbd,md_clear"
# A bit that has no name in cpuinfo goes by its number in the kernel's cpufeatures.h.
STIBP_ALWAYS_ON, SRBDS_CTRL, VERW_CLEAR, AUTOIBRS = 433, 585, 645, 648
IBPB_BRTYPE, SRSO_USER_KERNEL_NO, BP_SPEC_REDUCE, BHI_CTRL = 668, 670, 671, 674
AMD = f"ibpb,stibp,ssbd,{IBPB_BRTYPE}"
ZEN4 = f"{AMD},{VERW_CLEAR},{AUTOIBRS},{STIBP_ALWAYS_ON}"
EIBRS = f"{INTEL},ibrs_enhanced"
FIXED_IN_SILICON = "cpu_meltdown,l1tf,mds"

MACHINES = {
    "skylake-bare": Machine(SKYLAKE),
    "skylake-guest": Machine("Skylake-Client-v3"),
    "icelake-bare": Machine("Icelake-Server,-hypervisor"),
    "zen2-bare": Machine(ZEN2),
    "zen3-bare": Machine(ZEN3),
    "haswell": Machine("Haswell-v4,-hypervisor", f"{INTEL},flush_l1d"),
    "skylake": Machine(SKYLAKE, f"{INTEL},flush_l1d,rtm,{SRBDS_CTRL}"),
    "cometlake": Machine(f"{SKYLAKE},model=165,stepping=5", EIBRS),
    "tigerlake": Machine(f"{SKYLAKE},model=140,stepping=1", EIBRS, FIXED_IN_SILICON),
    "alderlake": Machine(f"{SKYLAKE},model=151,stepping=2", f"{EIBRS},{BHI_CTRL}", FIXED_IN_SILICON),
    "zen2": Machine(ZEN2, AMD),
    "zen3": Machine(ZEN3, f"{AMD},{VERW_CLEAR}"),
    "zen4": Machine(f"{ZEN3},model=97,stepping=2", ZEN4),
    "zen5": Machine(
        f"{ZEN3},family=26,model=68,stepping=0", f"{ZEN4},{SRSO_USER_KERNEL_NO},{BP_SPEC_REDUCE}"
    ),
}

DEBIAN_12 = ("6.1", "6.12")
# Draws favour the series that machines stay on, and the newest.
WEIGHTS = {"6.1": 2, "6.12": 3, "6.16": 1, "6.17": 2, "6.18": 2, "6.19": 1, "7.1": 1, "7.3": 4}

VALUES = {
    "mitigations": "off auto auto,nosmt",
    "pti": "on off auto",
    # retpoline,lfence can hang under emulation, and is then left out like any boot that fails.
    "spectre_v2": "on off auto retpoline retpoline,generic retpoline,lfence eibrs eibrs,retpoline "
    "eibrs,lfence ibrs",
    "spectre_v2_user": "on off auto prctl prctl,ibpb seccomp seccomp,ibpb",
    "spectre_bhi": "on off vmexit",
    "spec_store_bypass_disable": "on off auto prctl seccomp",
    "l1tf": "off flush flush,nosmt full full,force",
    "mds": "off full full,nosmt",
    "tsx_async_abort": "off full full,nosmt",
    "mmio_stale_data": "off full full,nosmt",
    "reg_file_data_sampling": "off on",
    "srbds": "off",
    "gather_data_sampling": "off force",
    "retbleed": "off auto auto,nosmt unret unret,nosmt ibpb ibpb,nosmt stuff",
    "spec_rstack_overflow": "off microcode safe-ret ibpb ibpb-vmexit",
    "indirect_target_selection": "off on vmexit stuff force",
    "tsa": "off on user vm",
    "vmscape": "off ibpb force",
}
FLAGS = "nopti nospectre_v1 nospectre_v2 nospec_store_bypass_disable nosmt nosmt=force".split()
VECTORS = "no_user_kernel no_user_user no_guest_host no_guest_guest no_cross_thread".split()
ONLY_INTEL = (
    "spectre_bhi l1tf mds tsx_async_abort mmio_stale_data reg_file_data_sampling srbds gather_data_sampling "
    "indirect_target_selection"
).split()
ONLY_AMD = ["spec_rstack_overflow", "tsa"]


def draw_name(generator, machine):
    foreign = ONLY_INTEL if machine.startswith("zen") else ONLY_AMD
    names = [*VALUES, "spectre_v2", "retbleed"]
    return generator.choices(names, [0.1 if name in foreign else 1 for name in names])[0]


def draw_value(generator, name):
    return f"{name}={generator.choice(VALUES[name].split())}"


def draw_single(generator, machine):
    if generator.random() < 0.15:
        return generator.choice(FLAGS)
    return draw_value(generator, draw_name(generator, machine))


def draw_vectors(generator):
    first = generator.choice(["auto", "auto", "auto", "auto,nosmt", "auto,nosmt", ""])
    return "mitigations=" + ",".join([first, *generator.sample(VECTORS, generator.randint(1, 4))])


def draw_parameters(generator, machine, kernel):
    def single():
        return draw_single(generator, machine)

    def repeat():
        name = generator.choice(["mitigations", draw_name(generator, machine), draw_name(generator, machine)])
        return [draw_value(generator, name), draw_value(generator, name)]

    def vectors():
        return draw_vectors(generator)

    # Older kernels get vectors now and then too: they must reject them.
    vector_weight = 0.2 if kernel in (*DEBIAN_12, "6.16") else 2
    shapes = [
        (3, lambda: [single()]),
        (3, lambda: [single(), single()]),
        (1, lambda: [single(), single(), single()]),
        (2, lambda: ["mitigations=off", single()]),
        (1, lambda: ["mitigations=auto,nosmt", single()]),
        (1.5, repeat),
        (vector_weight, lambda: [vectors()]),
        (vector_weight, lambda: [vectors(), single()]),
        (vector_weight / 4, lambda: [vectors(), vectors()]),
    ]
    words = generator.choices([shape for _, shape in shapes], [weight for weight, _ in shapes])[0]()
    generator.shuffle(words)
    return " ".join(words)


def runs_on(machine, kernel):
    return kernel not in DEBIAN_12 or not MACHINES[machine].has


def draw(seed, count, kernels):
    """Boots with parameters. Every fourth repeats the one before it under another kernel."""
    generator = random.Random(seed)
    boots = []
    while len(boots) < count:
        if len(boots) % 4 == 3:
            machine, before, parameters = boots[-1]
            others = [kernel for kernel in kernels if kernel != before and runs_on(machine, kernel)]
            boot = Boot(machine, generator.choice(others or [before]), parameters)
            if others and boot not in boots:
                boots.append(boot)
                continue
        kernel = generator.choices(kernels, [WEIGHTS.get(kernel, 1) for kernel in kernels])[0]
        machines = [machine for machine in MACHINES if runs_on(machine, kernel)]
        machine = generator.choices(machines, [3 if MACHINES[name].has else 1 for name in machines])[0]
        boot = Boot(machine, kernel, draw_parameters(generator, machine, kernel))
        if boot not in boots:
            boots.append(boot)
    return boots


# Where one kernel has been seen to differ from the next. A new series is booted with these first.
LANDMARKS = {
    "skylake": [
        "mitigations=off mds=full pti=on spectre_v2=ibrs spec_store_bypass_disable=on l1tf=full",
        "mitigations=off tsx_async_abort=full spectre_v2_user=on gather_data_sampling=force vmscape=ibpb",
        "mitigations=off mmio_stale_data=full spectre_v2=retpoline retbleed=stuff spectre_v2_user=prctl",
        "mitigations=off mitigations=auto mmio_stale_data=full",
        "mitigations=auto,no_guest_host,no_user_user",
        "mitigations=auto,no_user_kernel,no_guest_host,no_user_user,no_guest_guest",
        "mitigations=auto,nosmt l1tf=off mds=off tsx_async_abort=off mmio_stale_data=off",
        "spectre_v2=on",
        "spectre_v2=off",
        "spectre_v2=ibrs retbleed=off",
        "retbleed=stuff",
        "retbleed=ibpb",
        "retbleed=unret spectre_v2=retpoline",
    ],
    "cometlake": [
        "mitigations=off spectre_v2=eibrs indirect_target_selection=on spectre_bhi=on",
        "mitigations=off spectre_v2=eibrs,lfence retbleed=auto",
        "mitigations=auto,no_user_kernel,no_guest_host spectre_bhi=on spectre_v2_user=seccomp",
        "mitigations=auto,no_guest_host",
        "retbleed=off",
        "spectre_v2=retpoline indirect_target_selection=stuff",
        "spectre_v2=eibrs,retpoline indirect_target_selection=stuff",
        "spectre_v2=retpoline retbleed=stuff indirect_target_selection=off",
    ],
    "zen2": [
        "mitigations=off retbleed=unret spec_rstack_overflow=safe-ret spectre_v2=on",
        "mitigations=off retbleed=ibpb",
        "mitigations=auto,no_cross_thread,no_user_kernel,no_guest_host",
        "spec_rstack_overflow=ibpb retbleed=off",
        "spec_rstack_overflow=off retbleed=ibpb",
        "spec_rstack_overflow=off nosmt=force",
        "spectre_v2_user=off nosmt=force",
    ],
    "zen2-bare": ["nosmt=force", "spec_rstack_overflow=ibpb"],
    "zen4": [
        "mitigations=off tsa=on spec_rstack_overflow=ibpb-vmexit vmscape=ibpb",
        "spec_rstack_overflow=ibpb-vmexit vmscape=off",
    ],
    "zen5": ["mitigations=auto,no_guest_host"],
}


def landmarks(kernels):
    return [
        Boot(machine, kernel, parameters)
        for kernel in kernels
        for machine, lines in LANDMARKS.items()
        for parameters in lines
        if runs_on(machine, kernel)
    ]
