"""Made-up fleets, for the tests, the benchmark and the picture in the README."""

import json
import random
import time

from support import EIBRS, SSBD, SWAPGS, SWITCHED_OFF, make_machine, run, run_json, write

ZEN = {
    "spectre_v1": SWAPGS,
    "spec_store_bypass": SSBD,
    "spec_rstack_overflow": "Mitigation: Safe RET",
    "spectre_v2": "Mitigation: Retpolines; IBPB: conditional; STIBP: always-on; RSB filling",
    "tsa": "Mitigation: Clear CPU buffers",
    "vmscape": "Mitigation: IBPB before exit to userspace",
    **dict.fromkeys(
        "meltdown mds l1tf srbds retbleed gather_data_sampling mmio_stale_data itlb_multihit "
        "tsx_async_abort".split(),
        "Not affected",
    ),
}
ROCKET_LAKE = {
    "spectre_v2": EIBRS + "SW loop, KVM: SW loop",
    "retbleed": "Mitigation: Enhanced IBRS",
    "indirect_target_selection": "Mitigation: Aligned branch/return thunks",
    **dict.fromkeys("meltdown mds l1tf srbds itlb_multihit tsx_async_abort".split(), "Not affected"),
}

# Share of the fleet, the machine, and what it was on the boot before.
KINDS = {
    "healthy": (40, {}, None),
    "off": (1, {"lines": SWITCHED_OFF, "cmdline": "mitigations=off"}, {}),
    "stale": (4, {"lines": {"gather_data_sampling": "Vulnerable: No microcode"}, "microcode": "0xde"}, None),
    "old": (
        3,
        {"lines": {"gather_data_sampling": None, "vmscape": None}, "kernel": "5.15.0-60-generic"},
        None,
    ),
    "skylake": (9, {"lines": {"gather_data_sampling": "Vulnerable: No microcode"}, "cpu": "i5-6500"}, None),
    "zen": (22, {"base": ZEN, "cpu": "5900X", "microcode": "0xa201030"}, None),
    "rocket": (19, {"lines": ROCKET_LAKE, "cpu": "i7-11700K", "microcode": "0x64"}, None),
    "regressed": (
        2,
        {
            "lines": {**ROCKET_LAKE, "indirect_target_selection": "Vulnerable"},
            "cpu": "i7-11700K",
            "microcode": "0x64",
            "kernel": "6.13.2-1-amd64",
        },
        {"lines": ROCKET_LAKE, "cpu": "i7-11700K", "microcode": "0x64"},
    ),
}
WAIVER = (
    "[waiver gds]\ncpu = GenuineIntel 6/94/3\nreason = no microcode exists for this CPU\nuntil = 2099-06-30\n"
)


def documents(scratch):
    """Each kind's real `status --json`."""
    result = {}
    for kind, (_, machine, earlier) in KINDS.items():
        options = [
            "--root",
            scratch / kind,
            "--state-dir",
            scratch / f"{kind}-state",
            "--config",
            write(scratch / "conf", WAIVER),
        ]
        for boot, facts in enumerate([earlier, machine]):
            if facts is not None:
                make_machine(scratch / kind, boot=boot, **facts)
                run("daemon", "--once", *options)
        result[kind] = run_json(*options)
    return result


def as_host(document, name, number, age_days=0):
    return {
        **document,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age_days * 86400)),
        "host": {**document["host"], "name": name, "machine_id": f"feed{number:028x}"},
    }


def hosts(scratch, count):
    """The first hosts are one of each kind."""
    known, dice = documents(scratch), random.Random(1)
    kinds = list(KINDS) + dice.choices(list(KINDS), [share for share, _, _ in KINDS.values()], k=count)
    for number, kind in enumerate(kinds[:count]):
        yield as_host(known[kind], f"desk-{number + 1:04}", number, 9 if number % 97 == 3 else 0)


def write_fleet(folder, count):
    for host in hosts(folder / "scratch", count):
        write(folder / "hosts" / f"{host['host']['name']}.json", json.dumps(host))
    return folder / "hosts"
