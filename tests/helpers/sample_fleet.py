"""Made-up fleets, for the tests, the benchmark and the picture in the README."""

import json
import random
import time
from dataclasses import dataclass, field

from desk import Desk
from support import EIBRS, PROGRAM, SSBD, SWAPGS, SWITCHED_OFF, write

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

NEW_KERNEL = "6.13.2-1-amd64"
RYZEN = {"base": ZEN, "cpu": "5900X", "microcode": "0xa201030"}
ROCKET = {"lines": ROCKET_LAKE, "cpu": "i7-11700K", "microcode": "0x64"}
REGRESSED = {
    **ROCKET,
    "lines": {**ROCKET_LAKE, "indirect_target_selection": "Vulnerable"},
    "kernel": NEW_KERNEL,
}
NO_GDS_MICROCODE = {"gather_data_sampling": "Vulnerable: No microcode"}
WAIVER = (
    "[waiver gds]\ncpu = GenuineIntel 6/94/3\nreason = no microcode exists for this CPU\nuntil = 2099-06-30\n"
)


@dataclass
class Kind:
    share: int
    boots: list  # the machine at each boot
    next_boot: dict = field(default_factory=dict)
    acknowledges: bool = False


KINDS = {
    "healthy": Kind(38, [{}]),
    "off": Kind(1, [{}, {"lines": SWITCHED_OFF, "cmdline": "mitigations=off"}]),
    "stale": Kind(4, [{"lines": NO_GDS_MICROCODE, "microcode": "0xde"}]),
    "old": Kind(
        3, [{"lines": {"gather_data_sampling": None, "vmscape": None}, "kernel": "5.15.0-60-generic"}]
    ),
    "skylake": Kind(9, [{"lines": NO_GDS_MICROCODE, "cpu": "i5-6500"}]),
    "zen": Kind(14, [RYZEN]),
    "rocket": Kind(19, [ROCKET], {"kernel": NEW_KERNEL}),
    "regressed": Kind(2, [ROCKET, REGRESSED]),
    "careless": Kind(1, [{}], {"cmdline": "nopti"}),
    "accepted": Kind(1, [ROCKET, REGRESSED], acknowledges=True),
    "updated": Kind(8, [RYZEN, {**RYZEN, "kernel": NEW_KERNEL}]),
}


def plan_next_boot(desk, kernel="6.12.9-1-amd64", cmdline=""):
    write(desk.root / "boot/grub/grub.cfg", f"menuentry Linux {{\nlinux /vmlinuz-{kernel} ro {cmdline}\n}}\n")
    write(desk.root / f"boot/vmlinuz-{kernel}", "a kernel")


def count_work(desk, hours):
    """The kernel's counters after that much CPU time of office work."""
    write(
        desk.root / "proc/stat",
        f"cpu  {hours * 290000} 0 {hours * 70000} 0 0 0 0 0 0 0\nctxt {hours * 10**7}\n",
    )
    write(desk.root / "proc/vmstat", f"pgfault {hours * 3 * 10**7}\n")


def live(kind, folder, program=PROGRAM):
    """Takes a real daemon through the kind's story. Gives its last `status --json`, and its entries."""
    folder.mkdir(parents=True)
    desk, entries = Desk(folder, program), []
    desk.configure(WAIVER)
    for machine in kind.boots:
        desk.boot(**machine)
        running = {key: machine[key] for key in ("kernel", "cmdline") if key in machine}
        plan_next_boot(desk, **{**running, **kind.next_boot})
        count_work(desk, 0)
        entries += desk.audit()
    if kind.acknowledges:
        desk.run("ack", "--reason", "the vendor's fix is due next week")
    count_work(desk, 2)
    entries += desk.audit()
    return desk.json(), entries


def stories(scratch, program=PROGRAM):
    return {name: live(kind, scratch / name, program) for name, kind in KINDS.items()}


def as_host(document, name, number, age_days=0):
    return {
        **document,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age_days * 86400)),
        "host": {**document["host"], "name": name, "machine_id": f"feed{number:028x}"},
    }


def roster(count):
    """Each host's kind, name, number and days of silence. The first hosts are one of each kind."""
    drawn = random.Random(1).choices(list(KINDS), [kind.share for kind in KINDS.values()], k=count)
    for number, kind in enumerate([*KINDS, *drawn][:count]):
        yield kind, f"desk-{number + 1}", number, 9 if number % 97 == 5 else 0


def write_fleet(folder, count, known):
    for kind, name, number, age_days in roster(count):
        write(folder / f"{name}.json", json.dumps(as_host(known[kind][0], name, number, age_days)))
    return folder


def journal_entries(entries, name, number, last_s, boot=None):
    """A daemon's entries as another host's journal would hold them, a minute apart."""
    machine_id = f"feed{number:028x}"
    for place, entry in enumerate(entries):
        entry, time_s = dict(entry), last_s - 60 * (len(entries) - 1 - place)
        if entry["MITAUDIT_EVENT"] == "status":
            status = as_host(json.loads(entry["MITAUDIT_JSON"]), name, number, (time.time() - time_s) / 86400)
            status["host"]["boot_id"] = f"{boot:032x}" if boot else status["host"]["boot_id"]
            entry.update(MITAUDIT_HOST=machine_id, MITAUDIT_JSON=json.dumps(status))
        yield {
            **entry,
            "__REALTIME_TIMESTAMP": int(time_s * 1e6),
            "_BOOT_ID": f"{boot or 1:032x}",
            "_HOSTNAME": name,
            "_MACHINE_ID": machine_id,
            "_SYSTEMD_UNIT": "mitaudit.service",
            "_UID": 994,
        }


def fleet_entries(count, known):
    now_s = time.time()
    for kind, name, number, age_days in roster(count):
        last_s = now_s - age_days * 86400 - 60 - number * 7919 % 80000
        yield from journal_entries(known[kind][1], name, number, last_s)
