"""Whatever an earlier release takes or gives out, this program takes or gives out too."""

import json
import re
import subprocess
from types import SimpleNamespace

import pytest
from desk import Desk
from story import CONFIG, NEW, OLD, breaches, hook_events, live, probe_rounds, shape, turned_null
from support import RELEASES, SOURCE, corpus, make_machine, run, write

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
SINCE_1_1 = [
    "status microcode",
    "status zenbleed",
    "cost --with mitigations=off",
    "cost --with no-such-parameter",
    "hooks",
    "hooks --test keep",
    "hooks --test no-such-hook",
    "fleet {saved} --since 2020-01-01 --expect {saved}.names",
    "fleet {saved} --show todo",
    "fleet {saved} --gate 6.12.9-1-amd64",
    "fleet {saved} --gate 6.12.8-1-amd64",
    "fleet {saved} --gate 7.0",
]
# The events that the story brings about, and the ids in the catalog.
COUNTS = {"1.0.0": (9, 10), "1.1.0": (10, 11)}


def at_the_end(version):
    return (SINCE_1_1 if version != "1.0.0" else []) + AT_THE_END


def observe(program, folder, version):
    seen = SimpleNamespace(statuses={}, documents={}, json={}, journal={}, ids={}, metrics={})
    desk = Desk(folder / "desk", program)

    def call(label, command, options, program=program):
        words = command.format(root=desk.root, saved=folder / "saved").split()
        result = run("--json", *options, *words, status=ANY_STATUS, program=program)
        seen.statuses[label, command] = result.returncode
        if result.stdout.startswith("{"):
            seen.documents[f"{label}: {command}"] = json.loads(result.stdout)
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
    write(folder / "saved.names", "desk0 absent\n")
    for command in at_the_end(version):
        call("end", command, desk.options)
    options = probe_rounds(program, folder)
    for command in ON_THIS_MACHINE:
        call("live", command, options, folder / "bin/mitaudit")
    seen.hook_events = hook_events(desk)
    seen.csv_columns = (folder / "saved.csv").read_text().splitlines()[0].split(",")
    return seen


@pytest.fixture(scope="module", params=RELEASES)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def old(tmp_path_factory, version):
    return observe(OLD[version], tmp_path_factory.mktemp("old"), version)


@pytest.fixture(scope="module")
def new(tmp_path_factory, version):
    return observe(NEW, tmp_path_factory.mktemp("new"), version)


def test_the_comparison_sees_a_lost_key_and_another_type():
    before = shape({"a": 1, "b": [{"c": "x"}], "d": None})
    assert breaches(before, shape({"a": 2.5, "b": [{"c": None}, {"c": "y"}], "d": [], "e": 1})) == {}
    assert set(breaches(before, shape({"a": "1", "b": [{}]}))) == {".a", ".b[].c", ".d"}


def test_the_comparison_sees_a_value_turn_null():
    before = {"a": {"x": "text", "y": None}, "b": [{"c": 1}], "d": 1}
    assert turned_null(before, {"a": {"x": None, "y": "text"}, "b": [{"c": None}], "d": 2}) == {
        ".a.x",
        ".b[].c",
    }


def test_every_verb_and_option_is_tried_here(version):
    usage = run("--help", program=OLD[version]).stdout
    if version != "1.0.0":
        for verb in re.findall(r"^  ([a-z][a-z-]+) ", usage, re.M):
            usage += "".join(re.findall(r"^  --\S+", run(verb, "--help", program=OLD[version]).stdout, re.M))
    tried = " ".join(AT_EACH_STEP + at_the_end(version) + ON_THIS_MACHINE).split()
    tried += "daemon --once --json --prometheus --root --state-dir --config --help --version".split()
    words = set(re.findall(r"^  ([a-z][a-z-]+) ", usage, re.M) + re.findall(r"--[a-z-]+", usage))
    assert len(words) > 20 and words <= set(tried)
    assert run("--version").stdout.startswith("mitaudit 1.") and "Usage:" in run("-h").stdout


def test_exit_codes(old, new):
    assert set(old.statuses.values()) == set(ANY_STATUS)
    assert new.statuses == old.statuses


def test_json_keys_and_types(old, new):
    # Whether anything on this machine has no price is a result.
    unpriced = {f"{command}.not_included[]" for command in ON_THIS_MACHINE if "--" in command}
    assert len(old.json) > 500 and set(breaches(old.json, new.json)) <= unpriced


def test_no_value_turns_null(old, new):
    # What a live probe finds differs from one run to the next.
    replayed = {call: document for call, document in old.documents.items() if not call.startswith("live")}
    assert turned_null(replayed, new.documents) == set()


@pytest.mark.corpora
def test_no_value_turns_null_on_a_real_machine(tmp_path, version):
    lost = set()
    for name, host in corpus("hosts.json").items():
        for path, text in host["files"].items():
            write(tmp_path / name / path, text)
        for verb in ("status", "cost"):
            options = [verb, "--json", "--root", tmp_path / name, "--config", "/dev/null"]
            before, after = (json.loads(run(*options, program=each).stdout) for each in (OLD[version], NEW))
            lost |= turned_null(before, after, verb)
    assert lost == set()


def test_csv_columns(old, new):
    assert [column for column in new.csv_columns if column in old.csv_columns] == old.csv_columns


def test_journal_ids_priorities_and_fields(old, new, version):
    assert len(old.ids) == COUNTS[version][0]
    assert {event: new.ids.get(event) for event in old.ids} == old.ids
    assert breaches(old.journal, new.journal) == {}


def test_catalog_ids(version):
    old_ids, new_ids = (
        set(re.findall(r"^-- (\w+)", (source / "conf/mitaudit.catalog").read_text(), re.M))
        for source in (RELEASES[version] / "source", SOURCE)
    )
    assert len(old_ids) == COUNTS[version][1] and old_ids <= new_ids


def test_hooks_get_the_same_keys_and_no_new_event(old, new):
    assert {item["event"] for item in new.hook_events} == {item["event"] for item in old.hook_events}
    assert breaches(shape(old.hook_events), shape(new.hook_events)) == {}


def test_metric_names_and_labels(old, new):
    assert len(old.metrics) >= 12
    assert [name for name, labels in old.metrics.items() if not labels <= new.metrics.get(name, {0})] == []
    assert set(old.metrics) <= set(new.metrics)


def test_configuration_keys(tmp_path, version):
    baselines = RELEASES[version] / "source/conf/baselines"
    text = CONFIG + f"[metrics]\ndirectory = {tmp_path}\n[cost]\nbaselines = {baselines}\n"
    options = ["config", write(tmp_path / "mitaudit.conf", text), "--root", make_machine(tmp_path / "root")]
    before, after = (set(run(*options, program=each).stdout.splitlines()) for each in (OLD[version], NEW))
    assert len(before) > 15 and before <= after


def test_the_release_before_accepts_the_shipped_configuration():
    """A rollback keeps the file that the newer package brought."""
    run("config", SOURCE / "conf/mitaudit.conf", program=list(OLD.values())[-1])


def test_units_and_other_installed_files_keep_their_names(version):
    def installed(program):
        paths = json.loads(subprocess.check_output(["meson", "introspect", "--installed", program.parent]))
        return {path.rsplit("/", 1)[1] for path in paths.values()}

    before = installed(OLD[version])
    assert "mitaudit-hook@.service" in before and before - installed(NEW) == set()


@pytest.mark.parametrize("ending, resolution", [("ack", "acknowledged"), ("reboot", None)])
def test_an_alert_that_ends_during_a_rollback_is_closed_once_at_the_hooks(
    tmp_path, version, ending, resolution
):
    desk = Desk(tmp_path)
    desk.hook("keep", f"cat >> {tmp_path}/events")
    desk.audit()
    desk.boot({"meltdown": "Vulnerable"}).audit()
    desk.program = OLD[version]
    desk.run("ack") if ending == "ack" else desk.boot()
    desk.audit()
    desk.program = NEW
    desk.audit()
    desk.audit()
    opened, closed = hook_events(desk)
    assert (closed["event"], closed["id"]) == ("resolved", opened["id"])
    assert not resolution or closed["resolution"] == resolution
