"""How repeatable the probes are, and how well the model predicts."""

import contextlib
import json
import os
import random
import re
import statistics
import subprocess
import time

from support import BUILD, PROGRAM, make_machine, run, write

TAX = BUILD / "tests/bench-tax"
TAX_STEPS = 230
# Each replay, and what is taken off it to give a price. Those with None serve only for that.
REPLAYS = {
    **dict.fromkeys(["call", "returns", "loads", "store"]),
    **dict.fromkeys(["verw", "bhb_loop", "rsb_fill", "rdrand"], ""),
    **dict.fromkeys(["safe_ret", "return_thunk", "its_thunks", "stuffing"], "returns"),
    "retpoline": "call",
    "gather": "loads",
    "store_ssbd": "store",
}


class Prober:
    """Runs rounds as the service does, passing on the best gate so far."""

    def __init__(self):
        self.best = {}

    def round(self, *prefix, request=""):
        request += "".join(f"{kind} {ipc}\n" for kind, ipc in self.best.items())
        command = [*prefix, BUILD / "mitaudit-probe", "--request"]
        result = json.loads(run(*command[1:], program=command[0], input=request).stdout)
        for core in result["cores"]:
            self.best[core["kind"]] = max(self.best.get(core["kind"], 0), core["best_ipc"])
        return result

    def conclusive_rounds(self, count, *prefix):
        rounds = (self.round(*prefix) for _ in range(20 * count))
        found = [result for _, result in zip(range(count), filter(is_conclusive, rounds))]
        assert len(found) == count, "the machine is too busy"
        return found


def cycles(result, probe):
    return result["cores"][0]["probes"][probe]["cycles"]


def is_conclusive(result):
    return cycles(result, "syscall") and cycles(result, "switch")


def steps_found(labelled_rounds):
    lines = "".join(f"{kernel} {json.dumps(result)}\n" for kernel, result in labelled_rounds)
    return run(program=BUILD / "tests/bench-steps", input=lines).stdout.splitlines()


@contextlib.contextmanager
def stress():
    process = subprocess.Popen(["stress-ng", "--quiet", "--cpu", str(os.cpu_count()), "--timeout", "60"])
    yield
    process.terminate()
    process.wait()


def perf_bench(*arguments):
    output = run("-c", "0", "perf", "bench", *arguments, program="taskset").stdout
    return float(re.search(r"([\d.]+) usecs/op", output)[1])


def spread(values):
    return f"{max(values) / min(values):.3f} ({min(values):.4g} to {max(values):.4g})"


def repeatability(_):
    prober, rounds, peers = Prober(), [], []
    for number in range(20):
        with stress() if number % 10 in (2, 5, 8) else contextlib.nullcontext():
            rounds.append(prober.round())
            peers.append(
                (perf_bench("syscall", "basic", "-l", "1000000"), perf_bench("sched", "pipe", "-l", "20000"))
            )
    good = [result for result in rounds if is_conclusive(result)]
    yield "conclusive, of 20 rounds, 6 beside stress-ng", str(len(good)), "at least 14"
    for index, (probe, peer, target) in enumerate(
        [("syscall", "syscall basic", "1.02"), ("switch", "sched pipe", "1.05")]
    ):
        yield f"{probe}, highest over lowest (cycles)", spread(
            [cycles(r, probe) for r in good]
        ), f"at most {target}"
        yield f"  perf bench {peer} (us)", spread([peer_times[index] for peer_times in peers]), ""
    yield "most CPU time in a round", f"{max(result['cpu_ms'] for result in rounds):.0f} ms", "at most 250 ms"


def replays(_):
    """Half of the rounds are short ones, and half of each kind run beside stress-ng."""
    prober, rounds, short_ms = Prober(), [], []
    for number in range(40):
        with stress() if number % 4 >= 2 else contextlib.nullcontext():
            rounds.append(prober.round(request="short 1\n" * (number % 2)))
        short_ms += [rounds[-1]["cpu_ms"]] * (number % 2)
    available = [name for name in REPLAYS if any(cycles(result, name) for result in rounds)]
    whole = [result for result in rounds if all(cycles(result, name) for name in available)]
    yield "rounds with every replayed price, of 40", str(len(whole)), "at least 39"
    for name, less in REPLAYS.items():
        if less is not None and name in available:
            prices = [cycles(result, name) - (cycles(result, less) if less else 0) for result in whole]
            agreeing = max(sum(low <= price <= 1.2 * low for price in prices) for low in prices)
            span = f"{min(prices):.3g} to {max(prices):.3g} cycles"
            yield f"  {name}: rounds within a fifth of each other", f"{agreeing} ({span})", "at least 39"
    yield "most CPU time in a short round", f"{max(short_ms):.1f} ms", "at most 30 ms"


def false_steps(_):
    """Only an update can be given a step, so the unchanged machine is said to get one every ten rounds."""
    prober = Prober()
    rounds = [(f"6.{number // 10}", prober.round()) for number in range(200)]
    yield "conclusive, of 200 rounds", str(sum(bool(is_conclusive(result)) for _, result in rounds)), ""
    yield "false cost-change entries over 19 pretended updates", str(len(steps_found(rounds))), "none"


def programs(scratch):
    inserts = "PRAGMA synchronous=OFF; CREATE TABLE t(x);" + "INSERT INTO t VALUES(1);" * 4000
    script = write(scratch / "inserts.sql", "DROP TABLE IF EXISTS t;" + inserts.replace(";", ";\n"))
    data = write(scratch / "data", random.Random(1).randbytes(3 << 20))
    return {
        "sqlite3, 4,000 inserts": ["sqlite3", f"/dev/shm/{scratch.name}.db", f".read {script}"],
        "find": ["find", "/usr/share", "/usr/include", "-newer", "/usr"],
        "dd, 64-byte blocks": ["dd", "if=/dev/zero", "of=/dev/null", "bs=64", "count=150000", "status=none"],
        "gzip": ["gzip", "-kf", data],
    }


def site_run(name, mechanisms, rounds):
    syscall = 3 * statistics.median(result["cores"][0]["probes"]["syscall"]["ns"] for result in rounds)
    return f"[run {name}]\nsource = ./dev bench\nmechanisms = {mechanisms}\nprobe.syscall = {syscall}\n"


def elapsed_s(command):
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def known_cost(scratch):
    prober, plain, taxed = Prober(), [TAX, "0"], [TAX, str(TAX_STEPS)]
    before, after = prober.conclusive_rounds(3, *plain), prober.conclusive_rounds(6, *taxed)
    found = steps_found([("6.1", result) for result in before] + [("6.2", result) for result in after])
    yield "cost-change entries for the added cost", str(len(found)), "detected"
    for message in found:
        yield "  " + message[:120], "", ""

    # The tax plays the one mitigation of a captured machine, priced by a site baseline from these rounds.
    # A captured machine's clock is taken to run at 3 GHz, so the times are given as cycles of that.
    root = make_machine(scratch / "root", base={"tax": "Mitigation: Tax"})
    config = write(scratch / "etc/conf", "")
    write(
        scratch / "etc/baselines/site.conf",
        "[baseline]\nname = i7-7700K\ncpu = GenuineIntel 6/158/9\n"
        + site_run("off", "none", before)
        + site_run("on", "other", after),
    )
    for name, command in programs(scratch).items():
        ask = [
            *taxed,
            PROGRAM,
            "--root",
            root,
            "--config",
            config,
            "--json",
            "cost",
            "--",
            "sh",
            "-c",
            'exec "$@" >/dev/null',
            "sh",
            *command,
        ]
        times = [(elapsed_s(plain + command), elapsed_s(taxed + command)) for _ in range(25)]
        reports = [json.loads(run(*ask[1:], program=ask[0]).stdout) for _ in range(25)]
        report = min(reports, key=lambda result: result["elapsed_s"])
        measured = min(slow for _, slow in times) / min(fast for fast, _ in times) - 1
        allowed = max(0.03, abs(measured) / 5)
        yield (
            f"{name} ({report['counts']['syscalls']} calls)",
            f"predicted {report['slowdown']:.1%}, measured {measured:.1%}",
            f"within {allowed * 100:.1f} points",
        )
    os.unlink(f"/dev/shm/{scratch.name}.db")


def leave_one_out(_):
    cells = [
        json.loads(line) for line in run(program=BUILD / "tests/bench-leave_one_out").stdout.splitlines()
    ]

    def summary(chosen):
        errors = [abs(cell["slowdown"] - cell["published"]) * 100 for cell in chosen]
        covered = statistics.mean(cell["low"] <= cell["published"] <= cell["high"] for cell in chosen)
        return f"{statistics.median(errors):.2f}, {statistics.mean(errors):.2f}, {covered:.0%}"

    yield f"all {len(cells)} cells: median error, mean error, covered", summary(cells), "1.25, 2.25, 80%"
    for name in dict.fromkeys(cell["class"] for cell in cells):
        chosen = [cell for cell in cells if cell["class"] == name]
        yield f"  {name}, {len(chosen)} cells", summary(chosen), ""
