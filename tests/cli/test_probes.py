"""The real probe, and the daemon's dealings with probes that misbehave. Nothing here judges a timing."""

import ctypes
import json
import shutil

import pytest
from support import BUILD, only, run, run_json, write

PR_SET_SPECULATION_CTRL, STORE_BYPASS, FORCE_DISABLE = 53, 0, 8


@pytest.fixture
def live(desk):
    return ["--state-dir", desk.state, "--config", desk.config]


def with_probe(desk, script):
    """A copy of the program that finds this script as its probe."""
    write(desk.folder / "bin/mitaudit-probe", f"#!/bin/sh\n{script}\n", 0o755)
    shutil.copytree(BUILD / "conf", desk.folder / "bin/conf", dirs_exist_ok=True)
    return shutil.copy(BUILD / "mitaudit-full", desk.folder / "bin")


def answer(syscall):
    probes = {"syscall": {"conclusive": True, "cycles": syscall, "ns": 100}, "switch": {"cycles": 9000}}
    return json.dumps(
        {
            "schema": 1,
            "cpu_ms": 240,
            "context": {"seccomp": False},
            "cores": [{"kind": "uniform", "best_ipc": 3.93, "gate_ipc": 3.93, "probes": probes}],
        }
    )


def test_through_an_open_gate_every_operation_gives_a_figure(desk, live):
    result = run_json("probe", *live, program=with_probe(desk, f'exec {BUILD}/tests/probe-open-gate "$@"'))
    assert result["conclusive"] and isinstance(result["context"]["seccomp"], bool)
    for name in (
        "syscall",
        "read",
        "switch",
        "socket",
        "tcp",
        "fault",
        "file",
        "thread",
        "process",
        "compute",
    ):
        probe = result["probes"][name]
        assert probe["conclusive"] and probe["ns"] > 0 and probe["batches"] >= 5, name
        assert probe["cycles"] == pytest.approx(4 * probe["ns"], rel=0.01), name


def test_a_sandbox_a_refused_prctl_and_a_closed_gate():
    def forbid_switching():
        ctypes.CDLL(None).prctl(PR_SET_SPECULATION_CTRL, STORE_BYPASS, FORCE_DISABLE, 0, 0)

    # No core runs 60 no-ops a cycle.
    result = json.loads(
        run(
            "0",
            BUILD / "mitaudit-probe",
            "--request",
            program=BUILD / "tests/bench-tax",
            input="uniform 60\nperformance 60\nefficiency 60\n",
            preexec_fn=forbid_switching,
        ).stdout
    )
    probes = result["cores"][0]["probes"]
    assert result["context"]["seccomp"] and "does not let" in probes["store_ssbd"]["reason"]
    assert "not quiet" in probes["syscall"]["reason"]
    for probe in (probes[name] for name in ("syscall", "switch", "fault", "process", "compute")):
        assert (probe["conclusive"], probe["cycles"], probe["ns"]) == (False, None, None) and probe["reason"]
    assert "not quiet" not in probes["store"].get("reason", "")


def test_a_short_round_has_the_replays_and_nothing_else():
    result = json.loads(run("--request", program=BUILD / "tests/probe-open-gate", input="short 1\n").stdout)
    probes = result["cores"][0]["probes"]
    assert probes["store"]["cycles"] > 0 and "short round" in probes["syscall"]["reason"]
    assert result["cores"][0]["best_ipc"] == 0


@pytest.mark.parametrize(
    "script, cause",
    [
        ("kill -SEGV $$", "without an answer"),
        ("echo '{}'", "no timings"),
        ("yes", "larger than 1 MiB"),
    ],
)
def test_a_broken_probe_costs_one_round(desk, live, script, cause):
    output = run("daemon", "--once", "--json", *live, program=with_probe(desk, script)).stdout
    entries = [json.loads(line) for line in output.splitlines()]
    assert cause in only(entries, "trouble")[0]["MESSAGE"]
    assert [entry["MITAUDIT_ROUNDS"] for entry in only(entries, "cost")] == ["0"]


def test_rounds_are_kept_passed_on_and_exported(desk, live):
    request = desk.folder / "request"
    for cycles in (900, 1000, 1400):
        program = with_probe(desk, f"cat > {request}; echo '{answer(cycles)}'")
        run("daemon", "--once", *live, program=program)
    assert request.read_text() == "uniform 3.930\n"
    assert run_json("cost", *live)["probes"]["syscall"]["cycles"] == 1000

    write(desk.folder / "etc/baselines/site.conf", run("baseline", "export", *live).stdout)
    assert run_json("baseline", "show", *live)["runs"][0]["probes"] == {"syscall": 1000, "switch": 9000}


@pytest.mark.parametrize("audited", [False, True])
def test_a_saved_round_without_a_service(desk, live, audited):
    desk.configure("[probes]\nenabled = no\n")
    program = with_probe(desk, f"echo '{answer(900)}'")
    if audited:
        run("daemon", "--once", *live, program=program)
    assert not run_json("probe", *live, program=program)["saved"]
    assert run_json("cost", *live)["probing"] == {
        "last": None,
        "obstacle": "the configuration switches probes off",
    }
    assert "It is saved." in run("probe", "--save", *live, program=program).stdout
    cost = run_json("cost", *live)
    assert cost["probes"]["syscall"]["cycles"] == 900 and cost["probing"]["last"]


def test_a_saved_round_leaves_a_change_for_the_service_to_log(desk, live):
    desk.audit()
    before = json.loads((desk.state / "state.json").read_text())
    run("probe", "--save", *live, program=with_probe(desk, f"echo '{answer(900)}'"))
    after = json.loads((desk.state / "state.json").read_text())
    assert after["snapshot"] == before["snapshot"] and len(after["rounds"]) == 1


@pytest.mark.parametrize("script, status", [(f"sleep 1; echo '{answer(900)}'", 0), ("exit 1", 2)])
def test_a_saved_round_goes_through_the_service(desk, live, script, status):
    desk.configure("[probes]\nenabled = no\n")
    with desk.daemon(live, program=with_probe(desk, script)):
        result = run("probe", "--save", "--json", *live, status=status)
    if status:
        assert "without an answer" in result.stderr
    else:
        assert json.loads(result.stdout)["probes"]["syscall"]["cycles"] == 900
    assert run_json("cost", *live)["rounds"] == (0 if status else 1)


def test_probes_can_be_switched_off(desk, live):
    desk.configure("[probes]\nenabled = no\n")
    program = with_probe(desk, f"touch {desk.folder}/ran")
    assert "itigations" in run("daemon", "--once", *live, program=program).stdout
    run("cost", *live, program=program)
    desk.configure("")
    desk.audit(program=program)
    assert not (desk.folder / "ran").exists()
