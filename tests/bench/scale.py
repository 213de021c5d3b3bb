"""`fleet` on many saved statuses and on journals, and its page in Chromium."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import sample_fleet
from browser import open_browser, set_screen, visit
from journals import write_journal
from support import PROGRAM, RELEASES, run, run_json

RELEASED = RELEASES["1.0.0"] / "optimised/mitaudit"
ENTRIES = 100
# A journal file takes at least 8 MB of disk, so one for each of 10,000 hosts would not fit.
HOSTS_PER_FILE = 100
SEARCHES = ["desk-1", "d", "CVE-2022-40982", "6.12.9", "mitigations=off", "install a newer kernel", "nothing"]


def entries_of(hosts, known):
    """Each host has booted 50 times, with a status and a cost entry each time, in among the others."""
    start_s, pairs = time.time() - 3600, []
    for kind, name, number, _ in hosts:
        latest = {entry["MITAUDIT_EVENT"]: entry for entry in known[kind][1]}
        pairs.append(
            list(sample_fleet.journal_entries([latest["status"], latest["cost"]], name, number, start_s))
        )
    for turn in range(ENTRIES):
        for place, pair in enumerate(pairs):
            yield {**pair[turn % 2], "__REALTIME_TIMESTAMP": int((start_s + turn) * 1e6) + place}


def write_journals(scratch, count):
    known, hosts = sample_fleet.stories(scratch / "kinds"), list(sample_fleet.roster(count))
    return [
        write_journal(scratch / f"{first:06}.journal", entries_of(hosts[first:][:HOSTS_PER_FILE], known))
        for first in range(0, count, HOSTS_PER_FILE)
    ]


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
    files = write_journals(scratch, 10000)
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


def cpu_and_memory(*command):
    """CPU seconds, and the peak of resident megabytes."""
    # Through a small program, since a child's peak starts at the size of its parent.
    result = subprocess.run(
        ["/usr/bin/time", "-f", "%U %S %M", *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    user_s, system_s, peak_kb = map(float, result.stderr.split()[-3:])
    return user_s + system_s, peak_kb / 1024


def saved_statuses(scratch):
    known = sample_fleet.stories(scratch / "kinds")
    small, large = (sample_fleet.write_fleet(scratch / str(count), count, known) for count in (10000, 100000))
    outputs = ["--json", "--html", os.devnull, "--csv", os.devnull]
    commands = [(PROGRAM, small), (PROGRAM, large), (RELEASED, large), (PROGRAM, large, *outputs)]
    runs = [[cpu_and_memory(program, "fleet", *rest) for program, *rest in commands] for _ in range(2)]
    (small_s, _), (large_s, large_mb), (released_s, released_mb), (_, all_mb) = map(min, zip(*runs))
    yield "100,000 saved statuses", f"{large_s:.1f} s of CPU, {large_mb:.0f} MB", "250 MB"
    yield "the same with --json, --html and --csv", f"{all_mb:.0f} MB", "250 MB"
    yield "release 1.0.0 on the same files", f"{released_s:.1f} s of CPU, {released_mb:.0f} MB", ""
    yield "this release over 1.0.0", f"{large_s / released_s:.2f}", "at most 1"
    yield "100,000 hosts over 10,000", f"{large_s / small_s:.1f}", "at most 12"


def page_speed(scratch):
    known, page = sample_fleet.stories(scratch / "kinds"), scratch / "page.html"
    journal = write_journal(scratch / "all.journal", sample_fleet.fleet_entries(10000, known))
    assert run_json("fleet", journal, "--html", page)["hosts"] == 10000
    # Each figure ends when the frame that shows the result has been drawn.
    drawn = "requestAnimationFrame(() => setTimeout(() => arguments[1](performance.now() - start)));"
    typed = (
        "const box = document.getElementById('search'), start = performance.now();"
        "box.value = arguments[0]; box.dispatchEvent(new Event('input'));"
    )
    with open_browser() as browser:
        set_screen(browser, 1920, 1080)
        visit(browser, page)
        usable_ms = browser.execute_async_script("const start = 0;" + drawn, "")
        searches_ms = [browser.execute_async_script(typed + drawn, query) for query in SEARCHES]
    yield "the page for 10,000 hosts", f"{page.stat().st_size / 1e6:.2f} MB", "5 MB"
    yield "usable after", f"{usable_ms / 1000:.2f} s", "2 s"
    yield f"the slowest of {len(SEARCHES)} searches", f"{max(searches_ms) / 1000:.3f} s", "0.2 s"
