"""Whatever release 1.0.0 takes or gives out, this program takes or gives out too."""

import json
import re
import subprocess
from types import SimpleNamespace

import pytest
from desk import Desk
from story import CONFIG, NEW, OLD, breaches, hook_events, live, probe_rounds, shape
from support import BUILD, SOURCE, make_machine, run, write

ANY_STATUS = (0, 1, 2, 3)
AT_EACH_STEP = ["status", "status meltdown", "status CVE-2018-12130", "check", "history", "next-boot", "cost"]
AT_THE_END = [
    "history --since 2020-01-01",
    "config",
    "baseline list",
    "baseline show",
    "baseline show i5-8400",
    "diff {saved}/0.json {root}",
    "diff {root} {root}",
    "fleet {saved}",
    "fleet {saved} --flaw meltdown --silent-after 1h",
    "fleet {saved} --html {saved}.html --csv {saved}.csv",
    "ack meltdown --reason known",
    "ack",
    # Mistakes have their exit codes too.
    "status no-such-flaw",
    "check --no-such-option",
    "diff {root}",
    "history --since never",
    "ack no-such-alert",
    "config {saved}/0.json",
    "fleet {root}/missing",
    "no-such-verb",
]
ON_THIS_MACHINE = ["probe", "cost", "baseline export", "cost -- true", "cost -- false"]


def observe(program, folder):
    seen = SimpleNamespace(statuses={}, json={}, journal={}, ids={}, metrics={})
    desk = Desk(folder / "desk", program)

    def call(label, command, options, program=program):
        words = command.format(root=desk.root, saved=folder / "saved").split()
        result = run("--json", *options, *words, status=ANY_STATUS, program=program)
        seen.statuses[label, command] = result.returncode
        if result.stdout.startswith("{"):
            shape(json.loads(result.stdout), command, seen.json)

    for step, entries in enumerate(live(desk)):
        for entry in entries:
            event = entry["MITAUDIT_EVENT"]
            seen.ids.setdefault(event, set()).add((entry["MESSAGE_ID"], entry["PRIORITY"]))
            document = json.loads(entry.get("MITAUDIT_JSON", "null"))
            shape({**entry, "MITAUDIT_JSON": document}, event, seen.journal)
        for command in AT_EACH_STEP:
            call(step, command, desk.options)
        status = desk.json("status")
        status["host"].update(name=f"desk{step}", machine_id=f"{step:032}")
        status["time"] = "2020-01-01T00:00:00Z" if step == 1 else status["time"]
        write(folder / f"saved/{step}.json", json.dumps(status))
        for name, labels in re.findall(r"^(\w+)(\{.*\})? ", desk.run("--prometheus").stdout, re.M):
            seen.metrics.setdefault(name, set()).update(re.findall(r'[{,](\w+)="', labels))
    for command in AT_THE_END:
        call("end", command, desk.options)
    options = probe_rounds(program, folder)
    for command in ON_THIS_MACHINE:
        call("live", command, options, folder / "bin/mitaudit")
    seen.hook_events = hook_events(desk)
    seen.csv_columns = (folder / "saved.csv").read_text().splitlines()[0].split(",")
    return seen


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return observe(OLD, tmp_path_factory.mktemp("old"))


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return observe(NEW, tmp_path_factory.mktemp("new"))


def test_the_comparison_sees_a_lost_key_and_another_type():
    before = shape({"a": 1, "b": [{"c": "x"}], "d": None})
    assert breaches(before, shape({"a": 2.5, "b": [{"c": None}, {"c": "y"}], "d": [], "e": 1})) == {}
    assert set(breaches(before, shape({"a": "1", "b": [{}]}))) == {".a", ".b[].c", ".d"}


def test_every_verb_and_option_is_tried_here():
    usage = run("--help", program=OLD).stdout
    tried = " ".join(AT_EACH_STEP + AT_THE_END + ON_THIS_MACHINE).split()
    tried += "daemon --once --json --prometheus --root --state-dir --config --help --version".split()
    words = set(re.findall(r"^  ([a-z][a-z-]+) ", usage, re.M) + re.findall(r"--[a-z-]+", usage))
    assert len(words) > 20 and words <= set(tried)
    assert run("--version").stdout.startswith("mitaudit 1.") and "Usage:" in run("-h").stdout


def test_exit_codes(old, new):
    assert set(old.statuses.values()) == set(ANY_STATUS)
    assert new.statuses == old.statuses


def test_json_keys_and_types(old, new):
    assert len(old.json) > 500 and breaches(old.json, new.json) == {}


def test_csv_columns(old, new):
    assert [column for column in new.csv_columns if column in old.csv_columns] == old.csv_columns


def test_journal_ids_priorities_and_fields(old, new):
    assert len(old.ids) == 9 and {event: new.ids.get(event) for event in old.ids} == old.ids
    assert breaches(old.journal, new.journal) == {}


def test_catalog_ids():
    old_ids, new_ids = (
        set(re.findall(r"^-- (\w+)", (source / "conf/mitaudit.catalog").read_text(), re.M))
        for source in (BUILD / "release/source", SOURCE)
    )
    assert len(old_ids) == 10 and old_ids <= new_ids


def test_hooks_get_the_same_keys_and_no_new_event(old, new):
    assert {item["event"] for item in new.hook_events} == {item["event"] for item in old.hook_events}
    assert breaches(shape(old.hook_events), shape(new.hook_events)) == {}


def test_metric_names_and_labels(old, new):
    assert len(old.metrics) >= 12
    assert [name for name, labels in old.metrics.items() if not labels <= new.metrics.get(name, {0})] == []
    assert set(old.metrics) <= set(new.metrics)


def test_configuration_keys(tmp_path):
    text = CONFIG + f"[metrics]\ndirectory = {tmp_path}\n[cost]\nbaselines = {OLD.parent}/conf/baselines\n"
    options = ["config", write(tmp_path / "mitaudit.conf", text), "--root", make_machine(tmp_path / "root")]
    before, after = (set(run(*options, program=program).stdout.splitlines()) for program in (OLD, NEW))
    assert len(before) > 15 and before <= after


def test_units_and_other_installed_files_keep_their_names():
    def installed(program):
        paths = json.loads(subprocess.check_output(["meson", "introspect", "--installed", program.parent]))
        return {path.rsplit("/", 1)[1] for path in paths.values()}

    assert "mitaudit-hook@.service" in installed(OLD) and installed(OLD) - installed(NEW) == set()
