import csv
import io
import json
import os
import shutil

import pytest
import sample_fleet
from support import EIBRS, SWITCHED_OFF, run, run_json, write
from test_status import on_a_terminal


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return sample_fleet.documents(tmp_path_factory.mktemp("kinds"))


@pytest.fixture
def fleet(known, tmp_path):
    for number, kind in enumerate([*known, "healthy", "stale"]):
        host = sample_fleet.as_host(known[kind], f"{kind}{number}", number, 5 if kind == "zen" else 0)
        write(tmp_path / "fleet" / str(number) / "tmp/status.json", json.dumps(host))
    return tmp_path / "fleet"


def test_the_answers_worst_first(fleet):
    result = run_json("fleet", fleet)
    assert result["hosts"] == sum(group["hosts"] for group in result["groups"]) == 10
    assert {row["update"]: row["host_names"] for row in result["alerts"]} == {
        "new parameter mitigations=off": ["off1"],
        "kernel 6.13.2-1-amd64": ["regressed7"],
    }
    assert [(row["remedy"], row["hosts"]) for row in result["todo"]] == [
        ("parameter", 1),
        ("microcode", 2),
        ("kernel", 1),
        ("kernel", 1),
    ]
    assert {name: row["flaws"] for row in result["weaker"] for name in row["host_names"]} == {
        "off1": sorted(SWITCHED_OFF),
        "stale2": ["gather_data_sampling"],
        "stale9": ["gather_data_sampling"],
        "old3": ["gather_data_sampling", "vmscape"],
        "regressed7": ["indirect_target_selection"],
    }
    assert [host["name"] for host in result["silent"]] == ["zen5"]
    assert [(row["name"], row["host_names"]) for row in result["waivers"]] == [
        ("gather_data_sampling", ["skylake4"])
    ]
    costs = [row["slowdown"] for row in result["cost"]]
    assert costs == sorted(costs, reverse=True) and {row["evidence"] for row in result["cost"]} == {
        "modelled"
    }
    assert run_json("fleet", fleet, "--silent-after", "1w")["silent"] == []
    assert run("fleet", fleet).stdout.startswith(
        "10 hosts in 8 groups: 2 critical, 3 with warnings, 5 ok; 1 silent."
    )


def test_one_flaw(fleet):
    flaw = run_json("fleet", fleet, "--flaw", "CVE-2022-40982")["flaw"]
    assert sorted(flaw["vulnerable"]) == ["off1", "skylake4", "stale2", "stale9"]
    assert flaw["likely_unreported"] == ["old3"]
    text = run("fleet", fleet, "--flaw", "downfall").stdout
    assert "old3" in text.split("too old")[1] and "healthy" not in text
    assert "unknown flaw" in run("fleet", fleet, "--flaw", "nonsense", status=2).stderr


def test_each_host_counts_once_at_its_latest(known, tmp_path):
    for name, kind, age in [("a", "off", 3), ("b", "healthy", 1), ("c", "off", 2)]:
        write(tmp_path / name, json.dumps(sample_fleet.as_host(known[kind], name, 7, age)))
    result = run_json("fleet", tmp_path)
    assert [group["host_names"] for group in result["groups"]] == [["b"]] and result["alerts"] == []


def test_clones_and_wrong_clocks_hide_no_host(known, tmp_path):
    for file, name, number, kind, age in [
        ("a", "clone", 1, "off", 0),
        ("b", "origin", 1, "healthy", 0),
        ("c", "late", 2, "off", 0),
        ("d", "late", 2, "healthy", -3000),
    ]:
        write(tmp_path / file, json.dumps(sample_fleet.as_host(known[kind], name, number, age)))
    os.utime(tmp_path / "d", (1e9, 1e9))
    result = run_json("fleet", tmp_path)
    assert result["hosts"] == 3 and result["alerts"][0]["host_names"] == ["clone", "late"]


def test_a_cve_that_means_one_part_of_a_line(desk):
    for number, line in enumerate(["Mitigation: Enhanced IBRS", EIBRS + "Vulnerable", EIBRS + "BHI_DIS_S"]):
        desk.boot({"spectre_v2": line}, machine_id=f"{number:032}", name=f"host{number}")
        write(desk.folder / f"fleet/{number}", desk.run("--json").stdout)
        assert desk.json("status", "bhi")["verdict"] == ["unknown", "partial", "mitigated"][number]
    flaw = run_json("fleet", desk.folder / "fleet", "--flaw", "CVE-2024-2201")["flaw"]
    assert (flaw["unreported"], flaw["vulnerable"], flaw["safe"]) == (["host0"], ["host1"], ["host2"])


def test_wording_and_kvm_split_no_group(desk):
    write(desk.folder / "fleet/a", desk.run("--json").stdout)
    desk.boot(
        {
            "l1tf": "Mitigation: Page Table Inversion; VMX: cache flushes, SMT vulnerable",
            "itlb_multihit": "KVM: Mitigation: Split huge pages",
        },
        machine_id="b" * 32,
    )
    write(desk.folder / "fleet/b", desk.run("--json").stdout)
    assert [group["hosts"] for group in run_json("fleet", desk.folder / "fleet")["groups"]] == [2]


def test_damaged_and_foreign_files_are_named_and_skipped(fleet):
    bad = {
        "cut.json": '{"host": {',
        "package.json": '{"name": "x"}',
        "a.journal": "LPKSHHRH" + "x" * 999,
        "photo.png": "\x89PNG\0\0",
        "future.json": '{"schema": 9}',
        "empty.journal": "",
    }
    for name, content in bad.items():
        write(fleet / name, content)
    (fleet / "loop").symlink_to(fleet)
    result = run("fleet", "--json", fleet)
    assert json.loads(result.stdout)["hosts"] == 10 and all(name in result.stderr for name in bad)
    assert "no host was found" in run("fleet", fleet / "cut.json", status=2).stderr
    assert "No such file" in run("fleet", fleet, "/nonexistent", status=2).stderr


def test_text_from_hosts_stays_text_and_ids_stay_out(known, tmp_path):
    host = sample_fleet.as_host(known["off"], '=cmd|"/c calc"<script>\033[2J', 1)
    host["alerts"] = [{**host["alerts"][0], "cause_text": "<img src=x>"}]
    host["vulnerabilities"] = {**host["vulnerabilities"], "@<b>": {"raw": "Vulnerable"}}
    path = write(tmp_path / "host", json.dumps(host))
    page, table = (run("fleet", path, option, "-").stdout for option in ("--html", "--csv"))
    assert page.count("<script>") == 1 and "<img" not in page and "@<b>" not in page
    [row] = csv.DictReader(io.StringIO(table))
    assert row["host"] == '\'=cmd|"/c calc"<script>?[2J' and row["'@<b>"] == row["meltdown"] == "vulnerable"
    assert "\033" not in run("fleet", path).stdout and "feed0" not in page + table


def test_progress_shows_on_a_terminal_only(fleet):
    for number in range(300):
        shutil.copy(fleet / "0/tmp/status.json", fleet / f"copy{number}")
    assert "Reading file 200 of 310" in on_a_terminal("fleet", fleet) and run("fleet", fleet).stderr == ""


def test_the_textfile_is_what_status_prints(audited):
    folder = audited.folder / "metrics"
    audited.configure(f"[metrics]\ndirectory = {folder}\n")
    audited.boot({"meltdown": "Vulnerable", 'a"b\\c': "Vulnerable", "new": "Mitigation: Moat"}, cmdline="nopti")
    assert "Cannot write the metrics" in audited.audit("trouble")[0]["MESSAGE"]
    folder.mkdir()
    audited.audit()
    text = (folder / "mitaudit.prom").read_text()
    assert text.splitlines()[:-1] == audited.run("status", "--prometheus").stdout.splitlines()[:-1]
    for line in [
        'mitaudit_vulnerability_info{codename="a\\"b\\\\c",verdict="vulnerable",technique=""} 1',
        'mitaudit_cost_not_included{mechanism="new"} 1',
        'mitaudit_alerts_open{severity="critical"} 1',
        'mitaudit_findings{severity="critical"} 1',
        'mitaudit_alert_info{severity="critical",cause="cmdline",update="new parameter nopti"} 1',
    ]:
        assert line in text.splitlines()
    assert "a" * 32 not in text and [path.name for path in folder.iterdir()] == ["mitaudit.prom"]
