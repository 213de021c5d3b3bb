"""Today's `fleet` on the statuses of hosts that still run an earlier release."""

import json

import sample_fleet
from harmed_fleets import hold_the_gate_shut
from sample_fleet import KINDS, NEW_KERNEL
from story import OLD
from support import run_json, write


def test_the_gate_without_a_record_of_updates(tmp_path):
    for number, kind in enumerate(["rocket", "updated", "accepted", "regressed"]):
        status, _ = sample_fleet.live(KINDS[kind], tmp_path / "kinds" / kind, OLD["1.0.0"])
        write(tmp_path / kind, json.dumps(sample_fleet.as_host(status, kind, number)))

    def grounds(*kinds, status):
        result = run_json("fleet", *(tmp_path / kind for kind in kinds), "--gate", NEW_KERNEL, status=status)
        return [(row["ground"], row["flaws"]) for row in result["updates"]]

    assert grounds("updated", status=0) == [(None, [])]
    assert grounds("updated", "rocket", status=2) == [(None, []), (None, [])]
    assert grounds("regressed", status=1) == [("observed", ["indirect_target_selection"])]
    assert grounds("accepted", "rocket", status=1) == [("peers", ["indirect_target_selection"])]


def test_nothing_unrelated_opens_a_shut_gate(tmp_path):
    hold_the_gate_shut(tmp_path, OLD["1.1.0"], seed=2)
