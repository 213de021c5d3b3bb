"""Kills, failing disks and damaged files. No alert may be lost, and the state must always open."""

import concurrent.futures
import fcntl
import json
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from support import PROGRAM, SOURCE, make_machine, only, wait_for, write

NO_PTI = {"meltdown": "Vulnerable"}
# LeakSanitizer cannot work under ptrace, nor in a process that is killed.
NO_LEAK_CHECK = {**os.environ, "ASAN_OPTIONS": "exitcode=99:detect_leaks=0"}


def parse(output):
    return [json.loads(line) for line in output.splitlines(keepends=True) if line.endswith("\n")]


def assert_alert_survived(desk, before):
    after = desk.audit()
    ids = {entry["MITAUDIT_ALERT_ID"] for entry in only(before + after, "change")}
    assert only(after, "trouble") == []
    assert len(ids) == 1 and ids == {
        alert["id"] for alert in json.loads((desk.state / "state.json").read_text())["alerts"]
    }


def is_owed(state, event):
    return any(f"MITAUDIT_EVENT={event}" in entry["fields"] for entry in state["owed"])


def restorer(desk):
    """The machine has just lost PTI. The function returned puts the state back to before its audit."""
    shutil.copytree(desk.state, desk.folder / "before")
    desk.boot(NO_PTI)

    def restore():
        shutil.rmtree(desk.state)
        shutil.copytree(desk.folder / "before", desk.state)

    return restore


def test_a_thousand_kills(audited):
    restore = restorer(audited)
    command = [PROGRAM, "daemon", "--once", "--json", *audited.options]
    dice, kills, mid_way, span_s = random.Random(1), 0, 0, 0.01
    while kills < 1000:
        restore()
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=NO_LEAK_CHECK
        )
        time.sleep(dice.uniform(0, span_s))
        process.kill()
        output = process.communicate()[0]
        # The span follows the length of a run, so that one in ten outlives its kill on any machine.
        span_s *= 1.01 if process.returncode else 0.91
        kills += process.returncode != 0
        mid_way += is_owed(json.loads((audited.state / "state.json").read_text()), "change")
        assert_alert_survived(audited, parse(output))
    assert mid_way > 0


def test_an_entry_is_saved_as_owed_before_it_is_delivered(audited):
    """Standard output is a full pipe, so the run stops at its first delivery."""
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    os.set_blocking(writer, True)
    command = [PROGRAM, "daemon", "--once", "--json", *audited.boot(NO_PTI).options]
    with subprocess.Popen(command, stdout=writer, env=NO_LEAK_CHECK) as process:
        try:
            wait_for(lambda: is_owed(json.loads((audited.state / "state.json").read_text()), "change"))
        finally:
            process.kill()
            os.close(reader)
            os.close(writer)
    # The machine is mended before the next audit, so only the saved entry can tell of the loss.
    assert [entry["PRIORITY"] for entry in audited.boot().audit("change")] == ["2", "5"]


@pytest.mark.parametrize("fault", ["error=EIO", "signal=KILL"])
@pytest.mark.parametrize("call", ["write", "fsync", "/^rename"])
def test_a_failure_at_each_write_sync_and_rename(audited, call, fault):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    restore, trace = restorer(audited), audited.folder / "trace"
    for number in range(1, 100):
        restore()
        result = subprocess.run(
            [
                "strace",
                "-o",
                trace,
                "-e",
                f"trace={call}",
                "-e",
                f"inject={call}:{fault}:when={number}",
                PROGRAM,
                "daemon",
                "--once",
                "--json",
                *audited.options,
            ],
            capture_output=True,
            text=True,
            env=NO_LEAK_CHECK,
        )
        if "INJECTED" not in trace.read_text() and "SIGKILL +++" not in trace.read_text():
            break
        assert_alert_survived(audited, parse(result.stdout))
    assert 4 < number < 99


@pytest.mark.parametrize(
    "spoil, mend, cause",
    [
        ("cat /dev/zero > $0/filler", "rm $0/filler", "No space left"),
        ("mount -o remount,ro $0", "mount -o remount,rw $0", "Read-only"),
    ],
)
@pytest.mark.parametrize("has_runtime_folder", [True, False])
def test_a_full_or_read_only_disk(desk, monkeypatch, spoil, mend, cause, has_runtime_folder):
    if has_runtime_folder:
        monkeypatch.setenv("MITAUDIT_NOTICE_FOLDER", str(write(desk.folder / "run/motd", "").parent))
    namespace = ["unshare", "--mount"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    if subprocess.run([*namespace, "true"]).returncode != 0:
        pytest.skip("no mount namespace can be made here")
    desk.configure("[audit]\ninterval = 1s\n")
    desk.state.mkdir()
    wrapper = write(
        desk.folder / "wrapper",
        f"""#!/bin/sh
exec {' '.join(namespace)} sh -c 'mount -t tmpfs -o size=2m none $0 && exec "$@"' \\
    {desk.state} {PROGRAM} "$@"
""",
        0o755,
    )
    with desk.daemon(program=wrapper) as daemon:

        def inside(script):
            user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
            return subprocess.run(
                [
                    "nsenter",
                    "--mount",
                    *user,
                    "--target",
                    str(daemon.process.pid),
                    "sh",
                    "-c",
                    script,
                    desk.state,
                ],
                capture_output=True,
                text=True,
            )

        wait_for(lambda: inside(spoil).returncode == 0 or "No space" in cause)
        desk.alter(NO_PTI)
        daemon.await_entries("change")
        desk.alter({**NO_PTI, "srbds": "Vulnerable"})
        assert len(daemon.await_entries("change", 2)) == 2
        [trouble] = daemon.entries("trouble")
        assert cause in trouble["MESSAGE"]

        verb = f"{PROGRAM} {' '.join(map(str, desk.options))}"
        check, alerts = inside(f"{verb} check"), json.loads(inside(f"{verb} --json").stdout)["alerts"]
        assert check.returncode == 2 and "was weakened" in check.stdout
        assert [flaw["name"] for alert in alerts for flaw in alert["flaws"]] == ["meltdown", "srbds"]
        if has_runtime_folder:
            assert [alert["id"] for alert in alerts] == [
                e["MITAUDIT_ALERT_ID"] for e in daemon.entries("change")
            ]
            assert "cannot save its state" in check.stdout

        inside(mend)
        wait_for(lambda: len(json.loads(inside("cat $0/state.json").stdout)["alerts"]) == 2)
        assert len(daemon.entries("change")) == 2
        wait_for(lambda: not (desk.folder / "run/unsaved.json").exists())


def test_an_unsaved_state_holds_only_beside_the_file_that_it_replaces(audited, monkeypatch):
    monkeypatch.setenv("MITAUDIT_NOTICE_FOLDER", str(write(audited.folder / "run/motd", "").parent))
    (audited.state / ".state.json.new").mkdir()  # so that nothing can be saved
    assert len(audited.boot(NO_PTI).audit("change", status=2)) == 1
    assert audited.audit("change", status=2) == [] and len(audited.json()["alerts"]) == 1

    # One that cannot be brought up to date goes.
    (audited.folder / "run/.unsaved.json.new").mkdir()
    audited.audit(status=2)
    assert not (audited.folder / "run/unsaved.json").exists()
    (audited.folder / "run/.unsaved.json.new").rmdir()
    audited.audit(status=2)

    # Whoever does not know of it, such as an older release, saves a newer state.
    (audited.state / ".state.json.new").rmdir()
    audited.boot().audit(env={**os.environ, "MITAUDIT_NOTICE_FOLDER": ""})
    assert (audited.folder / "run/unsaved.json").exists() and audited.json()["alerts"] == []


def test_ack_names_a_disk_that_was_read_only_from_the_start(audited):
    namespace = ["unshare", "--mount"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    if subprocess.run([*namespace, "true"]).returncode != 0:
        pytest.skip("no mount namespace can be made here")
    wrapper = write(
        audited.folder / "wrapper",
        f"""#!/bin/sh
exec {' '.join(namespace)} sh -c 'mount --bind -o ro $0 $0 && exec "$@"' {audited.state} {PROGRAM} "$@"
""",
        0o755,
    )
    with audited.boot(NO_PTI).daemon(program=wrapper):
        assert "Read-only file system" in audited.run("ack", status=2, program=wrapper).stderr
    audited.run("check", status=2, program=wrapper)
    assert "Read-only file system" in audited.run("ack", status=2, program=wrapper).stderr


def test_a_second_daemon_leaves_the_first_alone(desk):
    with desk.daemon() as daemon:
        assert "locked by another mitaudit" in desk.run("daemon", status=2).stderr
        desk.alter(NO_PTI)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.await_entries("change")
        assert len(desk.json("ack")["acknowledged"]) == 1


def test_ack_during_audits(desk):
    with desk.daemon() as daemon, concurrent.futures.ThreadPoolExecutor(3) as pool:
        acks, lost = [], {}
        for number in range(15):
            lost[f"flaw{number}"] = "Vulnerable"
            desk.alter(lost)
            daemon.process.send_signal(signal.SIGHUP)
            acks += [pool.submit(desk.json, "ack") for _ in range(2)]
        wait_for(lambda: any("flaw14" in entry["MESSAGE"] for entry in daemon.entries("change")))
        closed = [alert_id for ack in acks for alert_id in ack.result()["acknowledged"]]
        still_open = [alert["id"] for alert in desk.json()["alerts"]]
        assert sorted(closed + still_open) == sorted(e["MITAUDIT_ALERT_ID"] for e in daemon.entries("change"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: "\0" * len(text),
        lambda text: "{}",
        lambda text: "[" * 9999,
        lambda text: text.replace("Mitigation: PTI", "Vulnerable"),
        lambda text: text.replace('"alerts":[]', '"alerts":7'),
        lambda text: text.replace("a" * 32, "b" * 32),
    ],
)
def test_damaged_state_hides_no_weakening(audited, damage):
    path = audited.state / "state.json"
    damaged = write(path, damage(path.read_text())).read_text()
    assert "state.json" in audited.run("status", status=2).stderr and path.read_text() == damaged

    audited.run("check", status=3)
    audited.boot(NO_PTI, cmdline="nopti").run("check", status=2)

    entries = audited.audit()
    assert [entry["PRIORITY"] for entry in only(entries, "change")] == ["2"]
    assert "the spare copy is used" in only(entries, "trouble")[0]["MESSAGE"]
    assert (audited.state / "state.json.damaged").read_text() == damaged
    assert audited.audit("trouble") == []


def test_with_no_good_copy_policy_still_tells(audited):
    for name in ("state.json", "state.json.spare"):
        write(audited.state / name, "garbage")
    entries = audited.boot(NO_PTI, cmdline="nopti").audit()
    assert "no good copy is left" in only(entries, "trouble")[0]["MESSAGE"] and only(entries, "policy")
    audited.run("check", status=2)


def test_a_newer_releases_state_is_never_overwritten(audited):
    newer = write(audited.state / "state.json", '{"schema": 2, "future": true}').read_text()
    assert "newer mitaudit" in audited.run("ack", status=2).stderr
    with audited.daemon() as daemon:
        audited.alter(NO_PTI)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.await_entries("change")
        assert len(daemon.entries("trouble")) == 1
    assert (audited.state / "state.json").read_text() == newer


def without_new_keys(new, old):
    if isinstance(old, dict):
        return {key: without_new_keys(new[key], value) for key, value in old.items()}
    if isinstance(old, list) and len(new) == len(old):
        return [without_new_keys(*pair) for pair in zip(new, old)]
    return new


def test_state_of_format_1_opens_whole(desk):
    """The fixture was written by the first release, and is never regenerated."""
    stored = SOURCE / "tests/cli/state-format-1.json"
    write(desk.state / "state.json", stored.read_bytes())
    make_machine(desk.root, NO_PTI, cmdline="nopti", boot=2)
    desk.hook("fails", "exit 1")
    assert desk.audit("change") == []
    before, after = json.loads(stored.read_text()), json.loads((desk.state / "state.json").read_text())
    for key in ("alerts", "history", "rounds", "attempts", "deliveries", "cost_change", "sequence"):
        assert before[key] and without_new_keys(after[key], before[key]) == before[key], key


def with_new_keys(value):
    """As a later release might store it. The keys of these objects are names, and no fields."""
    if isinstance(value, list):
        return [with_new_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    named = ("vulnerabilities", "best_ipc", "cycles")
    inner = {key: item if key in named else with_new_keys(item) for key, item in value.items()}
    return {**inner, "from_the_future": {"of": sorted(value)[:2], "null": None}}


def test_keys_of_a_later_release_are_written_back(audited):
    audited.hook("fails", "exit 1")
    audited.boot({**NO_PTI, "srbds": "Vulnerable"}, kernel="6.12.10").audit()
    path = audited.state / "state.json"
    stored = json.loads(write(path, json.dumps(with_new_keys(json.loads(path.read_text())))).read_text())

    audited.run("ack", "srbds")
    audited.boot({**NO_PTI, "srbds": "Vulnerable"}, kernel="6.12.10", microcode="0xde").audit()
    after = json.loads(path.read_text())
    for key in ("from_the_future", "kernel_updates", "good_kernels"):
        assert stored[key] and after[key] == stored[key], key
    for key in ("history", "deliveries"):
        assert stored[key][0] == after[key][0] and "from_the_future" not in after[key][-1], key
    for key in ("logged", "snapshot", "boot_entry", "judged"):
        assert after[key]["from_the_future"] == stored[key]["from_the_future"], key
    assert after["alerts"][0]["flaws"] == stored["alerts"][0]["flaws"][:1]
    assert ["from_the_future" in alert for alert in after["alerts"]] == [True, False]
    assert "from_the_future" not in audited.run("--json").stdout


def test_a_hook_hears_of_an_alert_that_went_with_the_state(audited):
    audited.hook("keep", f"jq -r '[.event, .id, .resolution] | @tsv' >> {audited.folder}/events")
    [alert] = audited.boot(NO_PTI).audit("change")
    for name in ("state.json", "state.json.spare"):
        write(audited.state / name, "garbage")
    audited.audit()
    audited.audit()
    alert_id = alert["MITAUDIT_ALERT_ID"]
    assert (audited.folder / "events").read_text().split() == [
        "change",
        alert_id,
        "resolved",
        alert_id,
        "dropped",
    ]


def test_a_bad_configuration_at_start_and_on_reload(desk):
    desk.boot({"srbds": "Vulnerable"}).configure(
        "[audit]\ninterval = 1s\nfrob = 1\n[waiver srbds]\nreason = ok\n"
    )
    with desk.daemon() as daemon:
        assert "mitaudit.conf:3: unknown key 'frob'" in daemon.entries("trouble")[0]["MESSAGE"]
        desk.configure("[audit]\ninterval = 1h\n[oops\n")
        daemon.process.send_signal(signal.SIGHUP)
        assert "previous configuration stays" in daemon.await_entries("trouble", 2)[1]["MESSAGE"]
        assert daemon.entries("policy") == []
        desk.alter({"srbds": "Vulnerable", **NO_PTI})
        daemon.await_entries("change")


def test_a_damaged_baseline_is_named_and_the_rest_are_used(desk):
    write(desk.folder / "etc/baselines/bad.conf", "[baseline]\nname = x\ncpu = nonsense/\n")
    assert "bad.conf" in desk.run("cost", status=2).stderr
    entries = desk.audit()
    assert "bad.conf" in only(entries, "trouble")[0]["MESSAGE"]
    assert only(entries, "cost")[0]["MITAUDIT_BASELINE"] == "i7-7700K"
