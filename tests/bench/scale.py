"""`fleet` on journals that systemd-journal-remote wrote."""

import itertools
import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import sample_fleet
from machines import LAB
from roots import build_root
from support import PROGRAM, make_machine, run

ENTRIES = 100
# A journal file takes at least 8 MB of disk, so one for each of 10,000 hosts would not fit.
HOSTS_PER_FILE = 100


def export_stream(hosts, templates, start_us):
    """Each host has booted 50 times, with a status and a cost entry each time, in among the others."""
    for number in range(ENTRIES):
        for index, host in enumerate(hosts):
            fields = dict(templates[number % 2])
            time_us = start_us + number * 1000000 + index
            if number % 2 == 0:
                identity = {**host["host"], "boot_id": f"{number:032x}"}
                fields.update(
                    MITAUDIT_HOST=identity["machine_id"], MITAUDIT_JSON=json.dumps({**host, "host": identity})
                )
            fields.update(
                __REALTIME_TIMESTAMP=time_us,
                __MONOTONIC_TIMESTAMP=time_us,
                _BOOT_ID="1" * 32,
                _HOSTNAME=host["host"]["name"],
                _SYSTEMD_UNIT="mitaudit.service",
            )
            yield "".join(f"{name}={value}\n" for name, value in fields.items()).encode() + b"\n"


def write_journals(scratch, folder, count):
    output = run("daemon", "--once", "--json", "--root", make_machine(scratch / "root")).stdout
    templates = [json.loads(line) for line in output.splitlines()]
    hosts, root = list(sample_fleet.hosts(scratch / "kinds", count)), build_root(
        "container", LAB / "container"
    )
    receiver = root / "lib/systemd/systemd-journal-remote"
    libraries = ":".join(map(str, [*root.glob("usr/lib/*/systemd"), *root.glob("usr/lib/*-linux-gnu")]))
    folder.mkdir()
    for first in range(0, count, HOSTS_PER_FILE):
        process = subprocess.Popen(
            [receiver, f"--output={folder}/{first:06}.journal", "-"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"LD_LIBRARY_PATH": libraries},
        )
        with process.stdin:
            group = list(itertools.islice(hosts, first, first + HOSTS_PER_FILE))
            process.stdin.writelines(export_stream(group, templates, int(time.time() - 3600) * 1000000))
        assert process.wait() == 0
    return sorted(folder.iterdir())


def measure(command):
    """The time, and the most private memory that sampling saw."""
    start, peak_kb = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak_kb = max(peak_kb, int(found[1]) if found else 0)
        time.sleep(0.002)
    assert process.returncode == 0
    return time.perf_counter() - start, peak_kb / 1024


def fleet_speed(scratch):
    files = write_journals(scratch, scratch / "journals", 10000)
    assert json.loads(run("fleet", "--json", *files).stdout)["hosts"] == 10000
    tenth = [path for path in files if int(path.name[:6]) < 1000]
    runs = [(measure([PROGRAM, "fleet", *tenth]), measure([PROGRAM, "fleet", *files])) for _ in range(3)]
    (small_s, _), (large_s, large_mb) = (min(results) for results in zip(*runs))
    yield "10,000 hosts with 100 entries each", f"{large_s:.2f} s, {large_mb:.0f} MB", "10 s, 200 MB"
    yield "10,000 hosts over 1,000", f"{large_s / small_s:.1f}", "at most 12"

    # journalctl, too, gets one file at a time, which is its faster way.
    journalctl = shutil.which("journalctl")
    peer_s = sum(measure([journalctl, "-o", "json", "--file", path])[0] for path in files)
    yield "journalctl -o json over fleet", f"{peer_s / large_s:.0f} ({peer_s:.0f} s)", ""
