"""Compares `cost --with` on a machine's default boot with `cost` on the real boot with those parameters."""

import multiprocessing
import tempfile
from pathlib import Path
from typing import Any

from captures import Captures
from matrix import Boot
from score import Tree, tree_of
from support import run, run_json, write


def figures(cost: dict[str, Any]) -> dict[str, Any]:
    return {key: cost[key] for key in ("workloads", "operations", "not_included")}


def compare(parameters: str, now: Tree, then: Tree) -> str:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for side, tree in [("now", now), ("then", then)]:
            for path, text in tree.items():
                write(folder / side / path, text)
        if (
            "holds no mitigation"
            in run("--root", folder / "now", "cost", "--with", parameters, status=(0, 2)).stderr
        ):
            foreseen = run_json("--root", folder / "now", "cost") | {"certain": True}
        else:
            foreseen = run_json("--root", folder / "now", "cost", "--with", parameters)
        real = run_json("--root", folder / "then", "cost")
    if not foreseen["certain"]:
        return "cannot tell"
    if figures(foreseen) == figures(real):
        return "same"
    differing = " ".join(sorted(set(foreseen["mechanisms"]) ^ set(real["mechanisms"])))
    desktop = [cost["workloads"]["desktop"]["slowdown"] for cost in (foreseen, real)]
    return f"foresaw {desktop[0]} for {desktop[1]}; {differing}"


def report(captures: Captures) -> bool:
    boots = [
        boot for boot in captures.boots if boot.parameters and boot._replace(parameters="") in captures.boots
    ]
    cases = [
        (boot.parameters, tree_of(captures, Boot(boot.machine, boot.kernel)), tree_of(captures, boot))
        for boot in boots
    ]
    with multiprocessing.Pool() as pool:
        outcomes = pool.starmap(compare, cases)
    same, unsure = outcomes.count("same"), outcomes.count("cannot tell")
    print(f"  cost --with: {same} of {len(boots)} the same as on the real boot, {unsure} cannot tell")
    for boot, outcome in zip(boots, outcomes):
        if outcome not in ("same", "cannot tell"):
            print(f"  missed: {boot.machine}: {boot.kernel} '{boot.parameters}': {outcome}")
    return same + unsure == len(boots) and same >= 0.9 * len(boots)
