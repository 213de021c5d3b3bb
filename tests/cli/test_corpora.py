"""Replays corpora of real status lines, transitions and machines, which are not part of the project.

MITAUDIT_CORPORA names their folder. Without it these tests are skipped.
"""

import csv
import json
import shutil

import pytest
from support import CORPORA, FLAWS, corpus, diff, kinds, run, run_json, unpack, write

pytestmark = pytest.mark.corpora


def rows(name):
    with open(CORPORA / name, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def one_line(root, flaw, line):
    write(root / FLAWS / "other", "Not affected\n")
    if line != "(absent)":
        write(root / FLAWS / flaw, line + "\n")
    return root


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    for name in corpus("hosts.json"):
        unpack("hosts.json", name, folder / name)
    return folder


def test_every_status_line_gets_its_verdict(tmp_path):
    for number, row in enumerate(rows("status-lines.tsv")):
        status = run_json("--root", one_line(tmp_path / str(number), row["file"], row["line"]))
        assert status["vulnerabilities"][row["file"]]["verdict"] == row["verdict"], row


def test_every_binding_transition_gets_its_kind(tmp_path):
    wrong = []
    for number, row in enumerate(rows("transitions.tsv")):
        before, after = (
            one_line(tmp_path / f"{number}{side}", row["file"], row[side]) for side in ("before", "after")
        )
        kind = kinds(diff(before, after))[row["file"]]
        if row["binding"] == "yes" and kind != row["kind"]:
            wrong.append((kind, row))
        if row["kind"] == "weakened" and kinds(diff(after, before))[row["file"]] == "weakened":
            wrong.append(("weakened both ways", row))
    assert not wrong


def test_every_machine_loads(hosts):
    for name, host in corpus("hosts.json").items():
        status = run_json("--root", hosts / name)
        assert len(status["vulnerabilities"]) == sum(FLAWS in path for path in host["files"])
        saved = write(hosts / f"{name}.json", json.dumps(status))
        assert diff(saved, hosts / name)["changes"] == []
        desktop = run_json("cost", "--root", hosts / name)["workloads"]["desktop"]
        if status["cpu"]["architecture"] == "x86":
            assert desktop["low"] <= desktop["slowdown"] <= desktop["high"]
        run("check", "--root", hosts / name, status=(0, 1, 2))


@pytest.mark.parametrize(
    "before, after",
    [
        ("qemu-icelake-6.1", "qemu-icelake-6.12"),
        ("qemu-skylake-6.1", "qemu-skylake-6.1-later"),
        ("qemu-skylake-6.1", "qemu-skylake-6.12"),
        ("qemu-skylake-6.1-off", "qemu-skylake-6.12-off"),
        ("i5-7500-1", "i5-7500-2"),
        ("i7-6700-a1", "i7-6700-a2"),
        ("i7-6700-b1", "i7-6700-b2"),
        ("i5-9600k-1", "i5-9600k-2"),
        ("i5-9600k-2", "i5-9600k-3"),
        *(
            ("qemu-skylake-6.12", f"qemu-skylake-6.12-{variant}")
            for variant in "after-dashes dash-mds dash-v2 nosmt off-then-auto stuff typo v2-twice".split()
        ),
    ],
)
def test_an_update_that_takes_nothing_away_is_not_critical(hosts, before, after):
    assert diff(hosts / before, hosts / after)["severity"] != "critical"


@pytest.mark.parametrize(
    "before, after",
    [
        ("qemu-skylake-6.1", "qemu-skylake-6.1-off"),
        ("qemu-skylake-6.1", "qemu-skylake-6.1-nopti-after-dashes"),
        ("qemu-skylake-6.1", "qemu-skylake-6.12-off"),
        ("qemu-skylake-6.12-nosmt", "qemu-skylake-6.12"),
        ("qemu-skylake-6.12-stuff", "qemu-skylake-6.12"),
        ("qemu-zen2-6.12", "qemu-zen2-6.12-off"),
        *(
            ("qemu-skylake-6.12", f"qemu-skylake-6.12-{variant}")
            for variant in "off nopti nopti-after-dashes off-pti-on".split()
        ),
    ],
)
def test_a_switch_that_takes_protection_away_is_critical(hosts, before, after):
    result = diff(hosts / before, hosts / after)
    assert (result["severity"], result["causes"][0]) == ("critical", "cmdline")


@pytest.mark.parametrize(
    "host, effects",
    [
        ("6.1-nopti-after-dashes", "applied applied"),
        ("6.12-nopti-after-dashes", "ignored applied"),
        ("6.12-after-dashes", "ignored"),
        ("6.12-dash-v2", "ignored"),
        ("6.12-dash-mds", "overridden"),
        ("6.12-typo", "ignored"),
        ("6.12-off-pti-on", "applied overridden"),
        ("6.12-off-then-auto", "overridden applied"),
        ("6.12-v2-twice", "overridden applied"),
        ("6.12-stuff", "applied applied"),
        ("6.12-nosmt", "applied"),
    ],
)
def test_effects_agree_with_real_boots(hosts, host, effects):
    parameters = run_json("--root", hosts / f"qemu-skylake-{host}")["parameters"]
    assert [parameter["effect"] for parameter in parameters] == effects.split()


def case(folder, name):
    return unpack("cases.json", name, folder / name)


@pytest.mark.parametrize(
    "name, after, expected",
    [
        ("no-guest-host-opens-bhi", "no-guest-host-opens-bhi.after", {"spectre_v2": "weakened"}),
        ("ubuntu-gds-force-dropped", "ubuntu-gds-force-dropped.after", {"gather_data_sampling": "weakened"}),
        (
            "ubuntu-gds-force-dropped.add",
            "ubuntu-gds-force-dropped",
            {"gather_data_sampling": "strengthened"},
        ),
    ],
)
def test_reported_boots_are_foreseen(tmp_path, name, after, expected):
    forecast = run_json("--root", case(tmp_path, name), "next-boot", status=1)
    assert kinds(forecast) == kinds(diff(tmp_path / name, case(tmp_path, after))) == expected


def test_a_vector_is_named_as_the_cause(tmp_path):
    result = run("--root", case(tmp_path, "no-guest-host-opens-bhi.after"), "check", status=2)
    assert "Remove the boot parameter mitigations=auto,no_guest_host" in result.stdout


@pytest.mark.parametrize(
    "name, expected",
    [
        ("glued-parameter", {"spectre_v2": "ignored", "nopti": "applied"}),
        ("amd-sha-check-off", {"microcode.amd_sha_check": "applied"}),
        ("pti-on-unaffected", {"pti": "applied"}),
    ],
)
def test_reported_parameters_are_listed(tmp_path, name, expected):
    parameters = run_json("--root", case(tmp_path, name))["parameters"]
    assert {parameter["name"]: parameter["effect"] for parameter in parameters} == expected


@pytest.mark.parametrize(
    "name, flaw, remedy, advice",
    [
        ("bhi-open-no-usable-fix", "bhi", None, "spectre_bhi=on"),
        ("guest-retbleed", "retbleed", "none", "retbleed=stuff"),
        ("ivy-bridge-srbds", "srbds", "none", "no update is known"),
        ("pi4-firmware", "spec_store_bypass", "firmware", "update the firmware"),
        ("ubuntu-gds-advice", "downfall", "parameter", "gather_data_sampling=force"),
        ("zen5-not-affected-on-6.8", "tsa", "kernel", "newer kernel"),
        ("zen5-not-affected-on-6.8.without", "tsa", "kernel", "newer kernel"),
    ],
)
def test_reported_machines_get_advice_that_helps(tmp_path, name, flaw, remedy, advice):
    answer = run_json("--root", case(tmp_path, name), "status", flaw)
    assert answer["remedy"] == remedy and advice in answer["fix"]


@pytest.mark.parametrize("name", ["guest-retbleed", "ivy-bridge-srbds", "pi4-firmware"])
def test_what_the_admin_cannot_fix_can_be_accepted(tmp_path, name):
    config = write(tmp_path / "accept", "[policy]\naccept_unfixable = yes\n")
    run("--root", case(tmp_path, name), "check", status=1)
    assert run("--root", tmp_path / name, "--config", config, "check").stdout.startswith("OK")


def test_cves_without_a_file_are_answered(tmp_path):
    root = case(tmp_path, "cves-without-a-file")
    for cve, name in {"CVE-2023-23583": "reptar", "CVE-2024-45332": "branch_privilege_injection"}.items():
        answer = run_json("--root", root, "status", cve)
        assert (answer["name"], answer["verdict"]) == (name, "not-affected")


def test_a_vendors_remark_is_a_rewording(tmp_path):
    before, after = case(tmp_path, "grsec-extra-words.before"), case(tmp_path, "grsec-extra-words")
    assert kinds(diff(before, after)) == {"spectre_v1": "reworded"}


def test_reported_costs_have_their_figures(tmp_path):
    def cost(name):
        return run_json("--root", case(tmp_path, name), "cost")

    assert cost("gather-cost")["mechanisms"]["gds_microcode"]["such_code"]["low"] >= 0.5
    assert cost("zen2-retbleed-cost")["mechanisms"]["return_thunk"]["desktop"] > 0
    assert "return_thunk" not in cost("zen2-retbleed-cost.off")["mechanisms"]
    before, after = (cost(f"ibpb-on-entry-cost{end}")["workloads"]["desktop"] for end in (".before", ""))
    assert after["low"] > before["high"]


def test_waivers_approve_what_their_parameters_did_to_real_kernels(tmp_path):
    boots = corpus("boots.json")

    def weakened(before, after, waivers):
        config = write(tmp_path / "waivers", "".join(f"[waiver {name}]\nreason = x\n" for name in waivers))
        options = ["--state-dir", tmp_path / "state", "--config", config]
        shutil.rmtree(tmp_path / "state", ignore_errors=True)
        for root in (before, after):
            run("daemon", "--once", "--root", root, *options)
        alerts = json.loads((tmp_path / "state/state.json").read_text())["alerts"]
        return sorted(flaw["name"] for alert in alerts for flaw in alert["flaws"])

    losing = [name for name, boot in boots.items() if boot.get("weakened")]
    assert len(losing) > 50
    for number, name in enumerate(losing):
        before, after = (unpack("boots.json", each, tmp_path / each) for each in (boots[name]["like"], name))
        assert weakened(before, after, boots[name]["files"]["proc/cmdline"].split()[1:]) == [], name
        if number % 4 == 0:
            assert set(boots[name]["weakened"]) <= set(weakened(before, after, ["l1d_flush=on"])), name
