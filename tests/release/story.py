"""One machine's life, which any release can play, and the shape of what it gives out on the way."""

import json
import shutil

from desk import Desk
from support import PROGRAM, RELEASES, SMT_OFF, SWITCHED_OFF, run, write

OLD = {version: folder / "build/mitaudit" for version, folder in RELEASES.items()}
NEW = PROGRAM

CONFIG = """
[audit]
interval = 10min
[probes]
enabled = yes
interval = 2h
[policy]
minimum = partial
accept_unfixable = yes
[hooks]
timeout = 20s
[waiver srbds]
reason = a test
cpu = GenuineIntel 6/158/9
until = 2099-06-30
"""
GRUB = "menuentry Linux {\nlinux /boot/vmlinuz-6.12.9-1-amd64 root=/dev/sda1 %s\n}\n"
WEAK = {"meltdown": "Vulnerable", "srbds": "Vulnerable"}


def set_next_boot(desk, cmdline):
    write(desk.root / "boot/grub/grub.cfg", GRUB % cmdline)
    write(desk.root / "boot/vmlinuz-6.12.9-1-amd64", "kernel")
    return desk


def boot_weakened(desk):
    return set_next_boot(desk.boot(WEAK, cmdline="nopti srbds=off", microcode="0xfa"), "mitigations=off")


def live(desk):
    """Yields each step's entries. It ends with an alert open, a weaker next boot and an event that waits."""
    desk.configure(CONFIG)
    desk.hook("keep", f"test ! -e {desk.folder}/down && cat >> {desk.folder}/events")
    yield set_next_boot(desk, "").audit()
    yield desk.boot(cpu="i5-8400").audit()
    yield desk.boot(SMT_OFF, smt=False).audit()
    yield desk.alter().audit()
    desk.run("ack", "--reason", "SMT is wanted")
    yield desk.boot({"retbleed": "Mitigation: Stuffing"}, kernel="6.12.8-1-amd64").audit()
    yield desk.boot(
        {
            "spec_rstack_overflow": "Vulnerable",
            "gather_data_sampling": "Mitigation: AVX disabled, no microcode",
        }
    ).audit()
    yield desk.boot(SWITCHED_OFF, cmdline="mitigations=off").audit()
    yield desk.boot().audit()
    yield desk.boot(microcode="0xfa").audit()
    write(desk.folder / "down", "")
    yield boot_weakened(desk).audit()


def lived(folder, program):
    desk = Desk(folder, program)
    list(live(desk))
    return desk


def hook_events(desk):
    return [json.loads(line) for line in (desk.folder / "events").read_text().splitlines()]


def with_probe(program, folder, cycles=1000):
    """A copy of the program whose probe answers at once, as release 1.0.0's did."""
    probes = {
        name: {"conclusive": True, "cycles": cycles * share, "ns": cycles * share / 4, "batches": 9}
        for name, share in {"syscall": 1, "switch": 9, "socket": 12, "fault": 5, "compute": 0.4}.items()
    }
    core = {"kind": "uniform", "cpu": 0, "best_ipc": 3.93, "gate_ipc": 3.93, "probes": probes}
    answer = json.dumps({"schema": 1, "cpu_ms": 20, "context": {"seccomp": False}, "cores": [core]})
    write(folder / "mitaudit-probe", f"#!/bin/sh\necho '{answer}'\n", 0o755)
    if not (folder / "conf").exists():
        (folder / "conf").symlink_to(program.parent / "conf")
    shutil.copy(program, folder)
    for full in program.parent.glob("mitaudit-full"):
        shutil.copy(full, folder)
    return folder / program.name


def probe_rounds(program, folder):
    """Three rounds on the running machine. Gives the options that find them."""
    options = ["--state-dir", folder / "state", "--config", write(folder / "etc/mitaudit.conf", "")]
    for cycles in (900, 1000, 1400):
        run("daemon", "--once", *options, program=with_probe(program, folder / "bin", cycles))
    return options


def shape(value, path="", found=None):
    """Each path in a document, with the types that stand there."""
    found = {} if found is None else found
    types = found.setdefault(path, set())
    if value is not None:
        types.add("number" if type(value) in (int, float) else type(value).__name__)
    if isinstance(value, list):
        for item in value:
            shape(item, path + "[]", found)
    if isinstance(value, dict):
        for key, item in value.items():
            # Which mechanisms a machine pays for is a result, and may be corrected.
            shape(item, f"{path}.{'*' if path.endswith('mechanisms') else key}", found)
    return found


def breaches(old, new):
    """The paths of the old shape that are gone, or that hold another type now."""
    return {
        path: (types, new.get(path))
        for path, types in old.items()
        if path not in new or (types and types != new[path])
    }


def turned_null(old, new, path=""):
    """Where one document has a value, and its counterpart from the same input has null."""
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(old[key], new[key], f"{path}.{key}") for key in old.keys() & new.keys()]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = [(*pair, path + "[]") for pair in zip(old, new)]
    else:
        return {path} if old is not None and new is None else set()
    return set().union(*(turned_null(*pair) for pair in pairs))
