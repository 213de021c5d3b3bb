"""./dev bench [NAME...]: measures, and prints each figure beside its target. It judges nothing."""

import sys
import tempfile
from pathlib import Path

import accuracy
import footprint
import observed
import outside
import scale
import thunks
from support import BUILD

BENCHMARKS = {
    "repeat": accuracy.repeatability,
    "replays": accuracy.replays,
    "false-steps": accuracy.false_steps,
    "tax": accuracy.known_cost,
    "model": accuracy.leave_one_out,
    "observed": observed.from_counters,
    "outside": outside.later_results,
    "thunks": thunks.real_programs,
    "status": footprint.status_speed,
    "idle": footprint.idle_daemon,
    "year": footprint.simulated_year,
    "fleet": scale.fleet_speed,
    "statuses": scale.saved_statuses,
    "page": scale.page_speed,
}

if __name__ == "__main__":
    unknown = set(sys.argv[1:]) - set(BENCHMARKS)
    if unknown:
        sys.exit(f"unknown benchmark {unknown.pop()}; there are: {' '.join(BENCHMARKS)}")
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            for measure, figure, target in BENCHMARKS[name](Path(scratch)):
                print(
                    f"  {measure:58} {figure:34} {'target: ' + target if target else ''}".rstrip(), flush=True
                )
