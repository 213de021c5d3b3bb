"""Boots one kernel under emulation, and returns what it says of its mitigations."""

import shutil
import subprocess
from pathlib import Path

from matrix import MACHINES, Boot

TIME_LIMIT_S = 90
INIT = """#!/busybox sh
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
cd /sys/devices/system/cpu
echo
/busybox grep -H . vulnerabilities/* smt/active smt/control /proc/sys/kernel/osrelease
/busybox grep -H -m 8 -E '^(vendor_id|cpu family|model|stepping|microcode|flags|bugs)' /proc/cpuinfo
echo end:
/busybox reboot -f
"""
# Nothing here bears on mitigations. It skips work that is slow under emulation.
QUICK = (
    "console=ttyS0 quiet loglevel=0 panic=-1 reboot=t nokaslr cryptomgr.notests "
    "initcall_blacklist=tracer_init_tracefs,ftrace_check_for_weak_functions,trace_eval_init,"
    "load_system_certificate_list,init_ima,slab_sysfs_init,jent_mod_init,crypto_kdf108_init"
)


def make_initramfs(folder: Path, busybox: Path) -> Path:
    tree = folder / "initramfs"
    for name in ("proc", "sys"):
        (tree / name).mkdir(parents=True)
    shutil.copy(busybox, tree)
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    with open(folder / "initrd", "wb") as archive:
        command = [str(busybox), "cpio", "-o", "-H", "newc"]
        subprocess.run(command, input=b"proc\nsys\nbusybox\ninit\n", stdout=archive, cwd=tree, check=True)
    return folder / "initrd"


def facts_of(console: str) -> dict[str, str]:
    facts = {}
    for line in console.splitlines():
        path, _, text = line.partition(":")
        if path == "/proc/cpuinfo":
            key, _, text = text.partition(":")
            facts[f"cpuinfo/{key.strip()}"] = text.strip()
        elif path.startswith(("vulnerabilities/", "smt/", "/proc/sys/")):
            facts[path.removeprefix("/proc/sys/kernel/").removeprefix("vulnerabilities/")] = text
    return facts


def run(boot: Boot, image: Path, initrd: Path) -> dict[str, str] | None:
    """None if the kernel hung or crashed."""
    machine = MACHINES[boot.machine]
    hardware = [f"setcpuid={machine.has}"] * bool(machine.has)
    hardware += [f"clearcpuid={machine.lacks}"] * bool(machine.lacks)
    command = [
        *"qemu-system-x86_64 -accel tcg,thread=single -nodefaults -nic none -display none".split(),
        *"-serial stdio -no-reboot -m 256 -smp 2,threads=2".split(),
        *["-cpu", machine.cpu, "-kernel", str(image), "-initrd", str(initrd)],
        *["-append", " ".join([QUICK, *hardware, boot.parameters])],
    ]
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT_S,
            check=True,
        )
    except subprocess.TimeoutExpired:
        return None
    return facts_of(result.stdout) if "end:" in result.stdout.split() else None
