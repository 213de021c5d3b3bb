"""`baseline import`, from the JSON of the Phoronix Test Suite."""

import csv
import json

import pytest
from support import CORPORA, SOURCE, write

ON = (
    "SELinux + mds: Mitigation of Clear buffers; SMT vulnerable + meltdown: Mitigation of PTI"
    " + spectre_v2: Mitigation of Retpolines IBPB: conditional RSB filling"
)
OFF = "mds: Vulnerable; SMT vulnerable + meltdown: Vulnerable + spectre_v2: Vulnerable IBPB: disabled"
CPU = "Intel Core i7-7700K @ 4.50GHz (4 Cores / 8 Threads)"
# Those that tell no two measured states apart, and so stand in no baseline.
INCIDENTAL = set("barriers rsb_fill ibpb_on_request ssbd_on_request guest_protection srbds_microcode".split())


def system(security, cpu=CPU):
    return {
        "hardware": {"Processor": cpu},
        "software": {"Kernel": "6.12.9-1-amd64 (x86_64)"},
        "user": "secret",
        "timestamp": "2026-05-04 10:00:00",
        "data": {"security": security, "environment-variables": "TOKEN=secret"},
    }


def result(title, description, on, off, proportion="LIB", scale="Seconds", kind="BAR_GRAPH"):
    values = {name: {} if value is None else {"value": value} for name, value in (("a", on), ("b", off))}
    shape = {"scale": scale, "proportion": proportion, "display_format": kind}
    return {"title": title, "description": description, **shape, "results": values}


def export(desk, systems=None, tests=(result("GIMP", "Test: resize", 11, 10),)):
    document = {
        "title": "secret",
        "systems": systems or {"a": system(ON), "b": system(OFF)},
        "results": {str(number): test for number, test in enumerate(tests)},
    }
    return write(desk.folder / "secret.json", json.dumps(document))


def settings(text):
    pairs = (line.split(";")[0].split(" = ") for line in text.splitlines() if " = " in line)
    return {key: value.strip() for key, value in pairs}


def test_tests_are_classed_and_nothing_personal_is_copied(desk):
    tests = [
        result("GIMP", "Test: resize", 11, 10),
        result("GIMP", "Test: resize", 5, 4, scale="Joules"),
        result("Selenium", "Benchmark: Speedometer - Browser: Google Chrome", 100, 102, "HIB"),
        result("Timed FFmpeg Compilation", "Time To Compile", 103, 100),
        result("FS-Mark", "Test: Ours - Disk Target: /home/x - secret plans", 12, 10),
        result("Ours\n[run x]", "Server: 10.1.2.3 - User: secret", 2, 1),
        result("Redis", "Test: GET", None, 5),
        result("Redis", "Test: SET", "1,5", "1,2"),
        result("GIMP", "CPU Temperature Monitor", 1, 2, kind="LINE_GRAPH"),
        result("GIMP", "Install Time", 1, 2),
    ]
    done = desk.run("baseline", "import", export(desk, tests=tests))
    assert "secret" not in done.stdout and "1 of 5 tests have no known class" in done.stderr
    assert {key: value for key, value in settings(done.stdout).items() if "." in key} == {
        "imaging.gimp-resize": "10.00%",
        "browser.selenium-benchmark-speedometer-browser-google-chrome": "2.00%",
        "build.timed-ffmpeg-compilation-time-to-compile": "3.00%",
        "fileio.fs-mark-test-ours": "20.00%",
        "# CLASS.ours-run-x": "100.00%",
    }
    assert all(f"no number above zero: redis-test-{name}" in done.stdout for name in ("get", "set"))
    site = write(desk.folder / "etc/baselines/site.conf", done.stdout)
    assert desk.json("cost")["site_baselines"] == [str(site)]
    assert settings(done.stdout)["mechanisms"] == "pti verw retpolines"


@pytest.mark.parametrize(
    "systems, options, message",
    [
        (
            {"a": system(ON), "b": system(ON)},
            [],
            "several runs on this CPU with mitigations; name one with --on",
        ),
        ({"a": system(ON), "b": system(ON)}, ["--on", "a"], "no run on this CPU without mitigations"),
        ({"a": system(ON), "b": system(OFF, "Intel Core i7-7700 @ 4.20GHz")}, [], "'b': on another CPU"),
        ({"a": system("KPTI + Full generic retpoline"), "b": system("")}, [], "'a': no status lines"),
        (None, ["--on", "b", "--off", "a"], "no run named 'b' on this CPU with mitigations"),
        ({"c": system(ON), "b": system(OFF)}, [], "no test has a result in both runs"),
    ],
)
def test_without_a_pair_it_says_which_runs_there_are(desk, systems, options, message):
    done = desk.run("baseline", "import", export(desk, systems), *options, status=2)
    assert message in done.stderr and done.stdout == ""


def test_its_own_empty_output_file_is_no_fault_and_an_impossible_result_is_named(desk):
    write(desk.folder / "etc/baselines/phoronix.conf", "")
    done = desk.run("baseline", "import", export(desk, tests=[result("Blender", "", 3000, 100)]))
    assert "compute.blender = 2900% cannot be true; take that line out" in done.stderr
    assert "phoronix.conf: it is empty" in desk.run("cost", status=2).stderr


def test_a_named_run_and_one_without_smt(desk):
    systems = {"c": system(ON), "a": system(ON, CPU.replace(" / 8 Threads", "")), "b": system(OFF)}
    text = desk.json("baseline", "import", export(desk, systems), "--on", "a")["file"]
    assert settings(text)["mechanisms"] == "pti verw retpolines smt_off"


@pytest.mark.parametrize("content", ['<?xml version="1.0"?>\n<PhoronixTestSuite/>', '{"schema": 1}'])
def test_another_file_is_told_the_command_that_exports_it(desk, content):
    done = desk.run("baseline", "import", write(desk.folder / "composite.xml", content), status=2)
    assert "phoronix-test-suite result-file-to-json NAME" in done.stderr


@pytest.mark.corpora
@pytest.mark.parametrize("cpu", ["i5-8400", "i5-9400F"])
def test_a_published_page_gives_the_shipped_baseline(desk, cpu):
    done = desk.boot(cpu=cpu).run("baseline", "import", CORPORA / "phoronix/i5-8400-9400f.json")
    page = (SOURCE / f"conf/baselines/{cpu}.conf").read_text().split("[run 8400-9400f-jun-2019]")[1]
    ours, shipped = settings(done.stdout.split("[run ")[1]), settings(page.split("[run ")[0])
    assert ours.pop("# CLASS.ctx-clock-context-switch-time") and ours.pop("source") != shipped.pop("source")
    assert ours == shipped


@pytest.mark.corpora
def test_each_reworded_line_has_the_mechanisms_of_the_kernels(desk):
    def mechanisms(flaw, line):
        systems = {"a": system(f"meltdown: Mitigation of PTI + {flaw}: {line}"), "b": system(OFF)}
        text = desk.run("baseline", "import", export(desk, systems)).stdout
        return set(settings(text)["mechanisms"].split())

    def of_the_kernels(flaw, line):
        desk.boot(base={"meltdown": "Mitigation: PTI", flaw: line})
        return set(desk.json()["mechanisms"]) - INCIDENTAL

    def rows(name):
        with open(CORPORA / name, newline="") as file:
            return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]

    reworded = dict(rows("phoronix/status-lines.tsv"))
    cases = {
        (row[0], row[1]) for row in rows("status-lines.tsv") if row[1] in reworded and row[0] != "meltdown"
    }
    assert len(cases) > 100
    for flaw, line in cases:
        assert of_the_kernels(flaw, line) == mechanisms(flaw, reworded[line]), line
