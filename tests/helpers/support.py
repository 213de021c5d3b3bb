"""What the command-line, lab and benchmark scripts share: the program, and machines to show it."""

import base64
import functools
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MITAUDIT_BUILD", SOURCE / "build")).resolve()
PROGRAM = BUILD / "mitaudit"
# ./dev takes each out of the git history, into a folder of this name.
RELEASES = {version: BUILD / "release" / version for version in ("1.0.0", "1.1.0")}
# Real status lines, transitions and machines, which are not part of the project.
CORPORA = Path(os.environ["MITAUDIT_CORPORA"]) if os.environ.get("MITAUDIT_CORPORA") else None
FLAWS = "sys/devices/system/cpu/vulnerabilities"

CPUS = {
    "i5-6500": ("GenuineIntel", 6, 94, 3, "Intel(R) Core(TM) i5-6500 CPU @ 3.20GHz"),
    "i7-7700K": ("GenuineIntel", 6, 158, 9, "Intel(R) Core(TM) i7-7700K CPU @ 4.20GHz"),
    "i3-8100": ("GenuineIntel", 6, 158, 11, "Intel(R) Core(TM) i3-8100 CPU @ 3.60GHz"),
    "i5-8400": ("GenuineIntel", 6, 158, 10, "Intel(R) Core(TM) i5-8400 CPU @ 2.80GHz"),
    "i5-9400F": ("GenuineIntel", 6, 158, 10, "Intel(R) Core(TM) i5-9400F CPU @ 2.90GHz"),
    "i5-9400F-13": ("GenuineIntel", 6, 158, 13, "Intel(R) Core(TM) i5-9400F CPU @ 2.90GHz"),
    "i9-7980XE": ("GenuineIntel", 6, 85, 4, "Intel(R) Core(TM) i9-7980XE CPU @ 2.60GHz"),
    "i9-9900K": ("GenuineIntel", 6, 158, 12, "Intel(R) Core(TM) i9-9900K CPU @ 3.60GHz"),
    "i9-9900KS": ("GenuineIntel", 6, 158, 13, "Intel(R) Core(TM) i9-9900KS CPU @ 4.00GHz"),
    "i7-11700K": ("GenuineIntel", 6, 167, 1, "11th Gen Intel(R) Core(TM) i7-11700K @ 3.60GHz"),
    "celeron-m": ("GenuineIntel", 6, 13, 8, "Intel(R) Celeron(R) M processor 900MHz"),
    "5900X": ("AuthenticAMD", 25, 33, 0, "AMD Ryzen 9 5900X 12-Core Processor"),
}

SWAPGS = "Mitigation: usercopy/swapgs barriers and __user pointer sanitization"
NO_SWAPGS = "Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers"
SSBD = "Mitigation: Speculative Store Bypass disabled via prctl"
VERW = "Mitigation: Clear CPU buffers; SMT vulnerable"
IBRS = (
    "Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling; "
    "PBRSB-eIBRS: Not affected; BHI: Not affected"
)
EIBRS = "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; PBRSB-eIBRS: SW sequence; BHI: "

# A Kaby Lake desktop that is up to date, and the same with mitigations=off.
PROTECTED = {
    "gather_data_sampling": "Mitigation: Microcode",
    "itlb_multihit": "KVM: Mitigation: VMX disabled",
    "l1tf": "Mitigation: PTE Inversion",
    "mds": VERW,
    "meltdown": "Mitigation: PTI",
    "mmio_stale_data": VERW,
    "retbleed": "Mitigation: IBRS",
    "spec_store_bypass": SSBD,
    "spectre_v1": SWAPGS,
    "spectre_v2": IBRS,
    "srbds": "Mitigation: Microcode",
    "tsx_async_abort": "Mitigation: TSX disabled",
    "vmscape": "Mitigation: IBPB before exit to userspace",
    "spec_rstack_overflow": "Not affected",
}
SWITCHED_OFF = {
    **dict.fromkeys(
        [
            "gather_data_sampling",
            "meltdown",
            "mmio_stale_data",
            "retbleed",
            "spec_store_bypass",
            "srbds",
            "vmscape",
        ],
        "Vulnerable",
    ),
    "mds": "Vulnerable; SMT vulnerable",
    "spectre_v1": NO_SWAPGS,
    "spectre_v2": "Vulnerable; IBPB: disabled; STIBP: disabled; PBRSB-eIBRS: Not affected; BHI: Not affected",
}
SMT_OFF = {
    "mds": VERW.replace("vulnerable", "disabled"),
    "mmio_stale_data": VERW.replace("vulnerable", "disabled"),
    "spectre_v2": IBRS.replace(" STIBP: conditional;", ""),
}


@functools.cache
def corpus(name):
    return json.loads((CORPORA / name).read_text())


def write(path, content, mode=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if mode is not None:
        path.chmod(mode)
    return path


def make_machine(
    root,
    lines=None,
    *,
    base=PROTECTED,
    cpu="i7-7700K",
    kernel="6.12.9-1-amd64",
    cmdline="",
    microcode="0xf8",
    smt=True,
    smt_control=None,
    guest=False,
    boot=1,
    machine_id="a" * 32,
    name="desk",
):
    """Writes a captured machine, or rewrites one. A line of None is a file that does not exist."""
    root = Path(root)
    shutil.rmtree(root / FLAWS, ignore_errors=True)
    for flaw, line in {**base, **(lines or {})}.items():
        if line is not None:
            write(root / FLAWS / flaw, line + "\n")
    if cpu:
        vendor, family, model, stepping, title = CPUS[cpu]
        write(
            root / "proc/cpuinfo",
            f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
            f"model name\t: {title}\nstepping\t: {stepping}\nmicrocode\t: {microcode}\n"
            f"flags\t\t: fpu sse2 avx{' hypervisor' if guest else ''}\n\n",
        )
    write(root / "proc/cmdline", f"root=UUID=5ec2e7 ro quiet {cmdline}\n")
    write(root / "proc/sys/kernel/osrelease", kernel + "\n")
    write(root / "proc/sys/kernel/hostname", name + "\n")
    write(root / "proc/sys/kernel/random/boot_id", f"00000000-0000-4000-8000-{boot:012}\n")
    write(root / "etc/machine-id", machine_id + "\n")
    write(root / "sys/devices/system/cpu/smt/active", f"{int(smt)}\n")
    write(root / "sys/devices/system/cpu/smt/control", (smt_control or ("on" if smt else "off")) + "\n")
    return root


def run(*arguments, status=0, program=PROGRAM, **options):
    """Runs mitaudit and checks its exit status, which may be one of several."""
    result = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, **{"timeout": 120, **options}
    )
    allowed = status if isinstance(status, tuple) else (status,)
    assert result.returncode in allowed, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


def run_json(*arguments, **options):
    document = json.loads(run("--json", *arguments, **options).stdout)
    assert document["schema"] == 1
    return document


def diff(before, after):
    result = run("diff", "--json", before, after, status=(0, 1))
    document = json.loads(result.stdout)
    assert result.returncode == (document["severity"] != "none")
    return document


def kinds(document):
    return {change["name"]: change["kind"] for change in document["changes"]}


def only(entries, event):
    return [entry for entry in entries if entry.get("MITAUDIT_EVENT") == event]


def wait_for(condition, seconds=30, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
    return result


def days_ahead(folder, days):
    """An environment in which the program's clock is ahead."""
    with open(folder / "calendar", "w") as calendar:
        calendar.truncate(24 * days)
    preload = {"LD_PRELOAD": str(BUILD / "tests/libbench-calendar.so"), "CALENDAR": calendar.name}
    return {**os.environ, **preload, "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def unpack(corpus_name, name, root):
    """Writes one of a corpus's machines. A boot lists only the files in which it differs from another."""
    machines = corpus(corpus_name)
    machine = machines[name]
    files = {**machines[machine.get("like") or name]["files"], **machine["files"]}
    files.update({path: base64.b64decode(data) for path, data in machine.get("base64_files", {}).items()})
    for path, content in files.items():
        if content is not None:
            write(root / path, content)
    return root
