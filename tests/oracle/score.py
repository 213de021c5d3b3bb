"""Compares what `next-boot` says on one boot with what `diff` finds once the other has happened."""

import multiprocessing
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from captures import Captures
from matrix import Boot
from support import FLAWS, diff, kinds, run_json, write

Tree = dict[str, str]  # a machine's files, by their paths below its root
RELEASE = "proc/sys/kernel/osrelease"


class Outcome(NamedTuple):
    name: str
    certain: bool
    predicted: dict[str, str]  # each flaw's kind of change
    happened: dict[str, str]
    unexplained: set[str]  # opened by parameters alone, and yet no finding names one

    @property
    def is_right(self) -> bool:
        return self.certain and weakened(self.predicted) == weakened(self.happened)

    @property
    def is_false_all_clear(self) -> bool:
        return self.certain and bool(weakened(self.happened)) and not weakened(self.predicted)


def weakened(changes: dict[str, str]) -> set[str]:
    return {name for name, kind in changes.items() if kind == "weakened"}


def tree_of(captures: Captures, boot: Boot) -> Tree:
    facts = captures.boots[boot]
    cpuinfo = [
        f"{key.removeprefix('cpuinfo/')}\t: {text}\n" for key, text in facts.items() if "cpuinfo/" in key
    ]
    tree = {
        "proc/cmdline": f"quiet {boot.parameters}\n",
        "proc/cpuinfo": "processor\t: 0\n" + "".join(cpuinfo),
        RELEASE: facts["osrelease"] + "\n",
    }
    for key, text in facts.items():
        if key.startswith("smt/"):
            tree[f"sys/devices/system/cpu/{key}"] = text + "\n"
        elif key != "osrelease" and "/" not in key:
            tree[f"{FLAWS}/{key}"] = text + "\n"
    if options := captures.build_options[boot.kernel]:
        tree[f"boot/config-{facts['osrelease']}"] = "\n".join(options) + "\n"
    return tree


def without_hints(tree: Tree) -> Tree:
    """As a paste would have it: no flags, no list of bugs and no build options."""
    lines = [line for line in tree["proc/cpuinfo"].splitlines(True) if not line.startswith(("flags", "bugs"))]
    kept = {path: text for path, text in tree.items() if not path.startswith("boot/")}
    return kept | {"proc/cpuinfo": "".join(lines)}


def about_to_boot(now: Tree, then: Tree) -> Tree:
    running, following = now[RELEASE].strip(), then[RELEASE].strip()
    menu = f"menuentry Next {{\nlinux /boot/vmlinuz-{following} {then['proc/cmdline']}}}\n"
    return {
        **{path: text for path, text in then.items() if path.startswith("boot/")},
        **now,
        "proc/cmdline": f"BOOT_IMAGE=/boot/vmlinuz-{running} {now['proc/cmdline']}",
        "boot/grub/grub.cfg": menu,
        f"boot/vmlinuz-{running}": "",
        f"boot/vmlinuz-{following}": "",
    }


def unexplained(root: Path, lost: set[str]) -> set[str]:
    status = run_json("--root", root)
    named = {finding["name"] for finding in status["findings"] if finding["kind"] == "parameter"}
    opened = {flaw for flaw, line in status["vulnerabilities"].items() if line["verdict"] == "vulnerable"}
    return (lost & opened) - named


def compare(name: str, now: Tree, then: Tree) -> Outcome:
    from_default = now["proc/cmdline"].split() == ["quiet"] and now[RELEASE] == then[RELEASE]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for side, tree in [("now", about_to_boot(now, then)), ("then", then)]:
            for path, text in tree.items():
                write(folder / side / path, text)
        forecast = run_json("--root", folder / "now", "next-boot", status=(0, 1, 2))
        happened = kinds(diff(folder / "now", folder / "then"))
        lost = weakened(happened) if from_default else set()
        unnamed = unexplained(folder / "then", lost) if lost else set()
    return Outcome(name, forecast["known"] and forecast["certain"], kinds(forecast), happened, unnamed)


def compare_all(cases: list[tuple[str, Tree, Tree]], hints: bool) -> list[Outcome]:
    if not hints:
        cases = [(name, without_hints(now), without_hints(then)) for name, now, then in cases]
    with multiprocessing.Pool() as pool:
        return pool.starmap(compare, cases)


def pairs_of(boots: list[Boot]) -> dict[str, list[tuple[Boot, Boot]]]:
    """Each boot against its machine's default one, and against the boots of that machine drawn before it."""
    groups: dict[str, list[tuple[Boot, Boot]]] = {"parameters": [], "kernel": [], "both": []}
    last: dict[str, Boot] = {}
    for boot in boots:
        default = Boot(boot.machine, boot.kernel)
        if boot == default:
            continue
        if default in boots:
            groups["parameters"] += [(default, boot), (boot, default)]
        if other := last.get(boot.machine):
            group = "parameters" if other.kernel == boot.kernel else "both"
            groups["kernel" if other.parameters == boot.parameters else group] += [
                (other, boot),
                (boot, other),
            ]
        last[boot.machine] = boot
    return groups


def is_one_machine(captures: Captures, pair: tuple[Boot, Boot]) -> bool:
    """Linux 6.1 finds no sibling threads on QEMU's AMD CPUs, and later kernels do."""
    return len({captures.boots[boot]["smt/control"] == "notsupported" for boot in pair}) == 1


def judge(captures: Captures, pairs: Iterable[tuple[Boot, Boot]], hints: bool = True) -> list[Outcome]:
    cases = []
    for now, then in pairs:
        name = f"{now.machine}: {now.kernel} '{now.parameters}' to {then.kernel} '{then.parameters}'"
        cases.append((name, tree_of(captures, now), tree_of(captures, then)))
    return compare_all(cases, hints)


def summary(outcomes: list[Outcome]) -> str:
    right = sum(outcome.is_right for outcome in outcomes)
    return (
        f"{right} of {len(outcomes)} right ({right / len(outcomes):.1%}), "
        f"{sum(not outcome.certain for outcome in outcomes)} cannot tell, "
        f"{sum(outcome.is_false_all_clear for outcome in outcomes)} false all-clears; "
        f"{sum(bool(weakened(outcome.happened)) for outcome in outcomes)} lost something"
    )


def describe(outcome: Outcome) -> str:
    said = " ".join(sorted(weakened(outcome.predicted))) or "nothing"
    lost = " ".join(sorted(weakened(outcome.happened))) or "nothing"
    return f"{outcome.name}: foresaw {said}{'' if outcome.certain else ' (cannot tell)'}, lost {lost}"


def is_good_enough(outcomes: list[Outcome]) -> bool:
    right = sum(outcome.is_right for outcome in outcomes)
    is_flawed = any(outcome.is_false_all_clear or outcome.unexplained for outcome in outcomes)
    return not is_flawed and right >= 0.97 * len(outcomes)
