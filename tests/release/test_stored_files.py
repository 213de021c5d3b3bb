"""What an earlier release has stored opens whole in this one. So does the reverse, for a rollback."""

import json

import pytest
from story import NEW, OLD, boot_weakened, hook_events, lived, probe_rounds, with_probe
from support import only, run, run_json, write

pytestmark = pytest.mark.parametrize(
    "writer, reader",
    [pytest.param(old, NEW, id=f"from {version}") for version, old in OLD.items()]
    + [pytest.param(NEW, old, id=f"back to {version}") for version, old in OLD.items()],
)

HISTORY_KEYS = ("time", "event", "id", "severity", "kernel", "message", "user", "reason")


def remembered(desk):
    alerts = [
        (alert["id"], alert["severity"], alert["time"], [flaw["name"] for flaw in alert["flaws"]])
        for alert in desk.json("status")["alerts"]
    ]
    return alerts, [[item[key] for key in HISTORY_KEYS] for item in desk.json("history")["history"]]


def test_state_and_history(tmp_path, writer, reader):
    desk = lived(tmp_path, writer)
    alerts, history = remembered(desk)
    [(alert_id, _, _, flaws)] = alerts
    assert flaws == ["meltdown", "srbds"] and len(history) >= 10
    assert json.loads((desk.state / "state.json").read_text())["schema"] == 1

    desk.program = reader
    assert remembered(desk) == (alerts, history)
    taken = len(hook_events(desk))
    (tmp_path / "down").unlink()
    # 1.0.0 knows a warning by its words, and so says one of a later release again in its own.
    again = ["next-boot"] if "1.0.0" in reader.parts else []
    events = [entry["MITAUDIT_EVENT"] for entry in desk.audit()]
    assert [event for event in events if event not in ("status", "policy", "cost")] == again
    alerts_now, history_now = remembered(desk)
    assert alerts_now == alerts and history_now[: len(history)] == history
    assert len(history_now) == len(history) + len(again)
    assert [item["event"] for item in hook_events(desk)[taken:]] == ["change", "next-boot", *again]
    assert hook_events(desk)[taken]["id"] == alert_id

    assert only(boot_weakened(desk).audit(), "change") == []
    resolved = desk.boot(microcode="0xfa").audit("resolved")
    assert [entry["MITAUDIT_ALERT_ID"] for entry in resolved] == [alert_id]


def test_saved_statuses(tmp_path, writer, reader):
    desk = lived(tmp_path, writer)
    saved = write(tmp_path / "saved/desk.json", desk.run("status", "--json").stdout)
    assert run_json("diff", saved, desk.root, program=reader)["changes"] == []
    changes = run_json("diff", desk.boot(microcode="0xfa").root, saved, program=reader, status=1)["changes"]
    assert [(change["name"], change["kind"]) for change in changes] == [
        ("meltdown", "weakened"),
        ("srbds", "weakened"),
    ]
    fleet = run_json("fleet", saved.parent, program=reader)
    assert (fleet["hosts"], fleet["skipped"]) == (1, [])
    assert fleet["alerts"][0]["flaws"] == ["meltdown", "srbds"] and len(fleet["next_boot"]) == 1


def test_probe_rounds_and_site_baselines(tmp_path, writer, reader):
    options = probe_rounds(writer, tmp_path)
    cost = run_json("cost", *options, program=with_probe(reader, tmp_path / "reader", 5000))
    assert (cost["rounds"], cost["probes"]["syscall"]["cycles"]) == (3, 1000)

    write(tmp_path / "etc/baselines/site.conf", run("baseline", "export", *options, program=writer).stdout)
    [measured] = run_json("baseline", "show", *options, program=reader)["runs"]
    assert {"syscall": 1000, "switch": 9000, "socket": 12000}.items() <= measured["probes"].items()
