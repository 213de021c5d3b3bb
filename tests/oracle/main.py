"""Boots real kernels under emulation, and checks the predictions of `next-boot` against them."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import costs
import guest
import kernels
import matrix
import score
from captures import Captures
from matrix import Boot
from support import BUILD, CORPORA

KEPT = Path(__file__).parent / "captures"
WORK = BUILD / "oracle"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev oracle", description=__doc__)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--seed", type=int, help="boot a draw from the matrix; it resumes where it stopped")
    what.add_argument(
        "--landmarks", action="store_true", help="boot the lines on which kernels have differed"
    )
    what.add_argument(
        "--replay", nargs="+", type=Path, metavar="FILE", help="the default is the kept captures"
    )
    parser.add_argument("--boots", type=int, default=240, help="how many to draw, besides the default boots")
    parser.add_argument("--kernels", nargs="+", default=list(matrix.WEIGHTS), metavar="SERIES")
    parser.add_argument("--no-hints", action="store_true", help="hide cpuinfo's flags and the build options")
    arguments = parser.parse_args()
    if arguments.boots < 1:
        parser.error("--boots must be at least 1")
    for path in arguments.replay or []:
        if not path.is_file():
            parser.error(f"{path} is no file")
    return arguments


def capture(path: Path, boots: list[Boot]) -> Captures:
    captures = Captures(path)
    wanted = [each for boot in boots for each in (Boot(boot.machine, boot.kernel), boot)]
    missing = [boot for boot in dict.fromkeys(wanted) if boot not in captures]
    images = kernels.fetch(WORK / "kernels", sorted({boot.kernel for boot in missing}))
    with tempfile.TemporaryDirectory() as folder:
        initrd = guest.make_initramfs(Path(folder), WORK / "kernels/busybox")
        for number, boot in enumerate(missing, 1):
            print(f"Boot {number} of {len(missing)}: {' '.join(boot)}", file=sys.stderr)
            kernel = images[boot.kernel]
            captures.add(boot, guest.run(boot, kernel.image, initrd), kernel.build_options)
    return captures


def conclude(outcomes: list[score.Outcome]) -> bool:
    if not outcomes:
        print("  There is nothing to compare.")
        return False
    print(f"  all: {score.summary(outcomes)}")
    for outcome in outcomes:
        if not outcome.is_right:
            print(f"  missed: {score.describe(outcome)}")
        if outcome.unexplained:
            print(f"  no parameter is named for {' '.join(sorted(outcome.unexplained))}: {outcome.name}")
    return score.is_good_enough(outcomes)


def report(captures: Captures, hints: bool) -> bool:
    print(
        f"{captures.path.name}: {len(captures.boots)} boots, and {len(captures.failed)} that hung or crashed"
    )
    outcomes = []
    for group, drawn in score.pairs_of(list(captures.boots)).items():
        pairs = [pair for pair in drawn if score.is_one_machine(captures, pair)]
        if len(pairs) < len(drawn):
            print(f"  {group} changed: {len(drawn) - len(pairs)} left out: one kernel saw no sibling threads")
        if judged := score.judge(captures, pairs, hints):
            print(f"  {group} changed: {score.summary(judged)}")
            outcomes += judged
    return conclude(outcomes) & (not hints or costs.report(captures))


def report_corpus(path: Path, hints: bool) -> bool:
    """Boots that others captured: each lists the files in which it differs from the one it is like."""
    boots = json.loads(path.read_text())
    cases = []
    for name, boot in boots.items():
        if "like" in boot:
            now = boots[boot["like"]]["files"]
            cases += [(name, now, now | boot["files"]), (f"back from {name}", now | boot["files"], now)]
    print(f"{path.name}: {len(boots)} boots")
    return conclude(score.compare_all(cases, hints))


def main() -> int:
    arguments = parse_arguments()
    name = "-".join(arguments.kernels)
    if arguments.landmarks:
        sets = [capture(WORK / f"landmarks-{name}.jsonl", matrix.landmarks(arguments.kernels))]
    elif arguments.seed is not None:
        boots = matrix.draw(arguments.seed, arguments.boots, arguments.kernels)
        sets = [capture(WORK / f"seed-{arguments.seed}-{name}.jsonl", boots)]
    else:
        sets = [Captures(path) for path in arguments.replay or sorted(KEPT.glob("*.jsonl"))]
    verdicts = [report(captures, not arguments.no_hints) for captures in sets]
    if CORPORA and not (arguments.landmarks or arguments.replay or arguments.seed is not None):
        verdicts.append(report_corpus(CORPORA / "boots.json", not arguments.no_hints))
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
