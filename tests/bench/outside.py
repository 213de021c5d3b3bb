"""The estimate beside published results that the model was not fitted to.

They are not in this repository. MITAUDIT_CORPORA names the folder that has them."""

import csv
import json
import os
import statistics
from pathlib import Path

from support import SOURCE, run, run_json, write

CORPORA = Path(os.environ.get("MITAUDIT_CORPORA", SOURCE.parent / "shared/data"))
# The machines whose results set or bounded a price in conf/baselines/families. Their scores are in-sample.
SET_A_PRICE = {
    "2600x-5.19-ibpb": "IBPB's functions run cold",
    "7252-5.19-ibpb": "IBPB's functions run cold",
    "clx-guest-6.8-ibpb_on": "IBPB on Cascade Lake",
    "clx-guest-6.8-eibrs": "the top of enhanced IBRS's range",
    "epyc-7b12-6.12": "the top of STIBP's range",
    "xeon-6338-6.15": "ITS thunks",
    "i9-12900k-7.2": "Alder Lake's prices",
    "r5-5600g-6.2-ibpb": "IBPB on Zen 3",
}
NOTHING = {"slowdown": 0, "low": 0, "high": 0}


def estimates(scratch, corpus):
    hosts, config = json.loads((CORPORA / f"{corpus}-hosts.json").read_text()), write(
        scratch / "etc/conf", ""
    )
    for name, host in hosts.items():
        for path, text in {**hosts.get(host.get("like"), {}).get("files", {}), **host["files"]}.items():
            write(scratch / name / path, text)
    return {name: run_json("cost", "--root", scratch / name, "--config", config) for name in hosts}


def compare(row, costs, section, name):
    """Between two states, the ends of the ranges are paired: what is off in one is off alike in the other."""
    here = costs[row["machine"]][section][name]
    there = NOTHING if row["against"] == "off" else costs[row["against"]][section][name]
    mid, *ends = ((1 + here[key]) / (1 + there[key]) - 1 for key in ("slowdown", "low", "high"))
    published, low, high = float(row["slowdown"]), min(mid, *ends), max(mid, *ends)
    return {
        **row,
        "estimate": mid,
        "close": abs(mid - published) <= 0.03 or published / 2 <= mid <= published * 2,
        "covered": low <= published <= high and not (here.get("open_ended") or there.get("open_ended")),
        "width": high - low,
    }


def score(rows, key):
    hits = sum(row[key] for row in rows)
    return f"{hits} of {len(rows)} ({hits / len(rows):.0%})" if rows else "none"


def summarise(title, rows, key, target):
    yield title, score(rows, key), target
    yield "  without the rows that set a price", score(
        [r for r in rows if r["machine"] not in SET_A_PRICE], key
    ), ""


def later_results(scratch):
    if not (CORPORA / "published/later-results.csv").exists():
        yield "skipped: MITAUDIT_CORPORA has no published/later-results.csv", "", ""
        return
    yield from one_file(scratch, "later", "80%")
    yield from one_file(scratch, "newer", "4 of 7")
    yield from share_of_system_time(scratch)


def share_of_system_time(scratch):
    """Ordinary counters: a fault for each 4 us of system time, and a switch for each 100."""
    root, state = scratch / "r7-3700x-7.0", ["--state-dir", scratch / "state"]
    options = ["--root", root, "--config", scratch / "etc/conf", *state]
    for hours in (0, 1):
        write(root / "proc/stat", f"cpu  {hours * 300000} 0 {hours * 100000} 0 0 0 0\nctxt {hours * 10**7}\n")
        write(root / "proc/vmstat", f"pgfault {hours * 25 * 10**7}\n")
        run("daemon", "--once", *options)
    observed = run_json("cost", *options)["observed"]
    share = observed["lost_s"] / observed["system_s"]
    yield "observed cost over system time, under safe RET", f"{share:.2f}", "0.33 to 0.47"


def one_file(scratch, corpus, operations_target):
    costs = estimates(scratch, corpus)
    yield f"{corpus}-results.csv", "", ""
    with open(CORPORA / f"published/{corpus}-results.csv") as file:
        rows = list(csv.DictReader(file))
    operations = [compare(row, costs, "operations", row["operation"]) for row in rows if row["operation"]]
    programs = [compare(row, costs, "workloads", row["class"]) for row in rows if row["kind"] == "app"]

    yield from summarise(
        "operations within 3 points or a factor of two", operations, "close", operations_target
    )
    yield from summarise("applications, by class, likewise", programs, "close", "")
    yield from summarise("applications within the range", programs, "covered", "75%")
    width = statistics.median(row["width"] for row in programs)
    yield "  the ranges' median width", f"{width * 100:.1f} points", ""
    for machine in dict.fromkeys(row["machine"] for row in operations + programs):
        yield machine + (f" (in-sample: {SET_A_PRICE[machine]})" if machine in SET_A_PRICE else ""), "", ""
        for key, chosen in (("operation", operations), ("class", programs)):
            for row in (row for row in chosen if row["machine"] == machine):
                marks = ("" if row["close"] else ", far") + ("" if row["covered"] else ", outside")
                figures = f"{row['estimate']:.1%} for {float(row['slowdown']):.1%}{marks}"
                yield f"  {key} {row[key]}: {row['test']}"[:58], figures, ""
