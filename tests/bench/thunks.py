"""Real programs with and without safe RET and retpolines, against their counts times the probed prices."""

import statistics

from accuracy import Prober, cycles
from support import SOURCE, run

HERE = SOURCE / "tests/bench/thunked"
RETURNS_IN_A_PROBE = 8
# As the kernel is built: a jump table would be an indirect branch.
PLAIN = ["-O2", "-w", "-fcf-protection=none", "-fno-jump-tables"]
THUNKED = ["-mfunction-return=thunk-extern", "-mindirect-branch=thunk-extern", "-mindirect-branch-register"]


def build(scratch):
    def gcc(*arguments):
        run(*PLAIN, *arguments, program="gcc", cwd=scratch, timeout=900)

    for name, options in [("plain", []), ("thunked", THUNKED)]:
        gcc(*options, "-r", "-o", f"{name}.o", HERE / "programs.c", "/usr/share/duktape/duktape.c")
    rest = [HERE / "thunks.S", SOURCE / "probes/gate.c", "-lm"]
    gcc("-o", "plain", "plain.o", *rest)
    gcc("-o", "mitigated", "thunked.o", *rest)
    gcc("-o", "counting", "-DCOUNT", "thunked.o", *rest)


def real_programs(scratch):
    def figures(variant, name):
        return [float(word) for word in run(name, program=scratch / variant).stdout.split()]

    def price(probe, less):
        return statistics.median(cycles(result, probe) - cycles(result, less) for result in rounds)

    build(scratch)
    rounds = [result for result in Prober().conclusive_rounds(3) if cycles(result, "safe_ret")]
    per_return, per_branch = price("safe_ret", "returns") / RETURNS_IN_A_PROBE, price("retpoline", "call")
    yield "probed prices of safe RET and a retpoline", f"{per_return:.1f} and {per_branch:.1f} cycles", ""
    for name in ("sort", "json", "regexp", "png", "jpeg"):
        _, returns, branches = figures("counting", name)
        times = [(figures("plain", name)[0], figures("mitigated", name)[0]) for _ in range(9)]
        plain, mitigated = (min(column) for column in zip(*times))
        predicted, measured = (returns * per_return + branches * per_branch) / plain, mitigated / plain - 1
        yield (
            f"{name} ({returns:.0f} returns, {branches:.0f} indirect)",
            f"predicted {predicted:.1%}, measured {measured:.1%}",
            f"within {max(0.03, measured / 3) * 100:.1f} points",
        )
