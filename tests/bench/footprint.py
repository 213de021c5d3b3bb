"""What mitaudit itself costs a machine."""

import collections
import json
import os
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path

from machines import Container
from support import BUILD, PROGRAM, make_machine, run, wait_for, write


def status_field(text, name):
    return int(re.search(rf"^{name}:\s+(\d+)", text, re.M)[1])


def status_speed(scratch):
    """With a state to read, as on an installed machine. The checker gets no right to load modules."""
    state = ["--state-dir", scratch / "state"]
    run("daemon", "--once", *state)
    commands = [
        f"{PROGRAM} --state-dir {scratch}/state status",
        "lscpu",
        "setpriv --reuid=65534 spectre-meltdown-checker --batch json --sysfs-only",
    ]
    # In turns, so that a noisy spell falls on all three.
    times = [[] for _ in commands]
    for _ in range(20):
        for command, runs, seconds in zip(commands, ["50", "50", "2"], times):
            options = ["-N", "-i", "--warmup", "1", "--runs", runs, "--export-json", scratch / "times"]
            run(*options, command, program="hyperfine")
            seconds += json.loads((scratch / "times").read_text())["results"][0]["times"]
    ours, lscpu, checker = (statistics.median(seconds) * 1e3 for seconds in times)
    yield "status over lscpu", f"{ours / lscpu:.2f} ({ours:.2f} and {lscpu:.2f} ms)", "at most 1.2"
    yield "spectre-meltdown-checker over status", f"{checker / ours:.0f} ({checker:.0f} ms)", "at least 50"


def idle_daemon(scratch):
    """The installed service, with the audit and watchdog periods 60 times shorter: a minute is an hour."""
    with Container(scratch / "root") as container:
        write(
            container.root / "etc/mitaudit/mitaudit.conf.d/fast.conf",
            "[audit]\ninterval = 5s\n[probes]\ninterval = 6min\n",
        )
        write(
            container.root / "etc/systemd/system/mitaudit.service.d/fast.conf", "[Service]\nWatchdogSec=20s\n"
        )
        container.start().install().await_entries("cost")
        time.sleep(10)

        def read(unit):
            return container.sh(f"cat /proc/$(systemctl show -P MainPID {unit})/status")

        before = read("mitaudit")
        time.sleep(360)
        after, peer = read("mitaudit"), read("systemd-logind")
    wake_ups = status_field(after, "voluntary_ctxt_switches") - status_field(
        before, "voluntary_ctxt_switches"
    )
    private_kb, peer_kb = status_field(after, "RssAnon"), status_field(peer, "RssAnon")
    yield "private memory", f"{private_kb} kB ({private_kb / peer_kb:.2f} of logind's)", "at most 550 kB"
    yield "wake-ups an hour, over six scaled hours", f"{wake_ups / 6:.1f}", "at most 30"


def simulated_year(scratch):
    """The real daemon, made to audit each hour of a wall clock that is moved on. The protection flips daily
    for 150 days, which fills the history; then nothing changes."""
    root, state, calendar = make_machine(scratch / "root"), scratch / "state", write(scratch / "calendar", "")
    environment = {**os.environ, "LD_PRELOAD": BUILD / "tests/libbench-calendar.so", "CALENDAR": calendar}
    environment["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0"  # as the unit has it
    options = ["--root", root, "--state-dir", state, "--config", write(scratch / "conf", "")]
    with open(scratch / "log", "w") as log:
        daemon = subprocess.Popen([PROGRAM, "daemon", *options], stdout=log, env=environment)
    process, samples, entries = Path(f"/proc/{daemon.pid}"), {}, collections.Counter()
    try:
        wait_for((state / "heartbeat").exists)
        for hour in range(1, 365 * 24 + 1):
            day = hour // 24
            if hour % 24 == 0 and day <= 150:
                make_machine(root, {"meltdown": "Vulnerable"} if day % 2 else {}, boot=day)
            heartbeat = (state / "heartbeat").read_text()
            os.truncate(calendar, hour)
            daemon.send_signal(signal.SIGHUP)
            wait_for(lambda: (state / "heartbeat").read_text() != heartbeat, pause=0.001)
            entries[day] = (scratch / "log").read_text().count("\n") if hour % 24 == 23 else entries[day]
            if hour in (160 * 24, 365 * 24):
                time.sleep(1)
                samples[day] = (
                    status_field((process / "status").read_text(), "RssAnon"),
                    len(os.listdir(process / "fd")),
                    (state / "state.json").stat().st_size // 1024,
                )
    finally:
        daemon.terminate()
        daemon.wait()
    for index, name in enumerate(["private memory (kB)", "open descriptors", "state (kB)"]):
        yield f"{name} on days 160 and 365", f"{samples[160][index]}, {samples[365][index]}", "no growth"
    quiet = max(entries[day] - entries[day - 1] for day in range(152, 365))
    yield "most journal entries on a quiet day", str(quiet), "at most 10"
