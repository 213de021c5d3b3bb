"""Changes, their causes, and an alert's life."""

import os
import signal

import pytest
from support import EIBRS, FLAWS, IBRS, SMT_OFF, SWITCHED_OFF, VERW, diff, make_machine, only, write

NO_PTI = {"meltdown": "Vulnerable"}
KVM_LOADED = {
    "l1tf": "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable",
    "itlb_multihit": "KVM: Mitigation: Split huge pages",
}
KVM_OPEN = {"l1tf": "Mitigation: PTE Inversion; VMX: vulnerable", "itlb_multihit": "KVM: Vulnerable"}
NEW_KERNEL = "6.13.0-1-amd64"


def events(entries):
    return [entry["MITAUDIT_EVENT"] for entry in entries]


def test_a_first_start_and_an_unchanged_boot(desk):
    assert events(desk.audit()) == ["status", "cost"]
    assert events(desk.boot().audit()) == ["status", "cost"]
    reworded = {"spectre_v2": IBRS.replace(";", ","), "tsa": "Not affected"}
    desk.boot(reworded, kernel=NEW_KERNEL, microcode="0xfa")
    assert events(desk.audit()) == ["update", "status", "cost"]


def test_from_the_loss_to_its_resolution(audited):
    entries = audited.boot(SWITCHED_OFF, cmdline="mitigations=off").audit()
    [alert] = [entry for entry in entries if int(entry["PRIORITY"]) < 4]
    assert alert["PRIORITY"] == "2" and alert["MITAUDIT_WEAKENED"].split() == sorted(SWITCHED_OFF)
    assert "Cause: new parameter mitigations=off. To do: undo that change" in alert["MESSAGE"]
    assert alert["MESSAGE"].endswith(" to 0%.")

    # It stays open, without a second alert, while any part of it holds.
    audited.boot(SWITCHED_OFF, cmdline="mitigations=off")
    assert events(audited.audit()) == ["status", "policy", "cost"]
    assert audited.boot(NO_PTI).audit("resolved") == []
    assert [open_alert["id"] for open_alert in audited.json()["alerts"]] == [alert["MITAUDIT_ALERT_ID"]]
    audited.run("check", status=2)

    [resolved] = audited.boot().audit("resolved")
    assert resolved["MITAUDIT_ALERT_ID"] == alert["MITAUDIT_ALERT_ID"]
    audited.run("check")
    history = audited.json("history", "--since", "2020-01-01")["history"]
    assert [item["event"] for item in history] == ["change", "change", "change", "resolved"]
    assert audited.json("history", "--since", "2999-01-01")["history"] == []


@pytest.mark.parametrize(
    "lines, facts, causes, text",
    [
        (NO_PTI, {"kernel": NEW_KERNEL}, ["kernel"], "kernel 6.12.9-1-amd64 to 6.13.0-1-amd64"),
        (NO_PTI, {"kernel": NEW_KERNEL, "cmdline": "nopti"}, ["cmdline", "kernel"], "new parameter nopti"),
        (NO_PTI, {"kernel": NEW_KERNEL, "cmdline": "tsx=off"}, ["kernel", "cmdline"], "kernel"),
        (NO_PTI, {"kernel": NEW_KERNEL, "cmdline": "mitigation=off"}, ["kernel"], "kernel"),
        (NO_PTI, {"kernel": NEW_KERNEL, "microcode": "0xfa"}, ["kernel", "microcode"], "kernel"),
        (
            {"srbds": "Vulnerable: No microcode"},
            {"kernel": NEW_KERNEL, "microcode": "0x5e"},
            ["microcode", "kernel"],
            "microcode 0xf8 to 0x5e",
        ),
        (SMT_OFF, {"smt": False, "cmdline": "nosmt"}, ["cmdline", "smt"], "new parameter nosmt"),
        (SMT_OFF, {"smt": False, "boot": 1}, ["smt", "runtime"], "SMT switched off"),
        ({"spectre_v2": IBRS + " - vulnerable module loaded"}, {"boot": 1}, ["runtime"], "module"),
        (
            {"spectre_v2": IBRS + " - vulnerable module loaded"},
            {"microcode": "0xfa"},
            ["runtime", "microcode"],
            "module",
        ),
        (
            {"new": "Vulnerable: No microcode"},
            {"kernel": NEW_KERNEL, "microcode": "0xfa"},
            ["kernel", "microcode"],
            "kernel",
        ),
        (NO_PTI, {"cpu": "i5-6500", "microcode": "0x1"}, ["hardware"], "to Intel Core i5-6500"),
    ],
)
def test_the_likeliest_cause_comes_first(tmp_path, lines, facts, causes, text):
    result = diff(make_machine(tmp_path / "a"), make_machine(tmp_path / "b", lines, **{"boot": 2, **facts}))
    assert result["causes"] == causes and text in result["cause_details"][0]["text"]


def test_a_newly_reported_gap_stays_open_only_below_the_minimum(audited):
    [change] = audited.boot({"first": VERW}, kernel=NEW_KERNEL).audit("change")
    assert change["PRIORITY"] == "4" and audited.json()["alerts"] == []
    gap = {"first": VERW, "second": "Vulnerable"}
    audited.boot(gap, kernel="6.14.0").audit()
    assert [alert["severity"] for alert in audited.json()["alerts"]] == ["warning"]
    audited.run("check", status=1)
    audited.configure("[waiver second]\nreason = no fix yet\n")
    assert len(audited.audit("resolved")) == 1


def test_an_alert_is_about_the_parts_that_fell(audited):
    [first] = audited.alter({"spectre_v2": IBRS + " - vulnerable module loaded"}).audit("change")
    assert audited.boot({"spectre_v2": "Vulnerable"}).audit("resolved") == []
    resolved = audited.boot({"spectre_v2": IBRS.replace("IBPB: conditional", "IBPB: disabled")}).audit(
        "resolved"
    )
    assert first["MITAUDIT_ALERT_ID"] in [entry["MITAUDIT_ALERT_ID"] for entry in resolved]


def test_falling_microcode_and_a_vanished_file(audited):
    [change] = audited.boot({"vmscape": None}, microcode="0xde", kernel="6.1.0").audit("change")
    assert change["MITAUDIT_WEAKENED"] == "microcode vmscape"
    assert audited.boot(microcode="0xf0").audit("resolved") == []
    assert len(audited.boot().audit("resolved")) == 1


def test_kvm_coming_and_going_is_no_change_and_hides_no_loss(audited):
    for lines in (KVM_LOADED, {}, KVM_LOADED, {}, {}):
        assert events(audited.alter(lines).audit()) == ["status", "cost"]
    assert audited.boot(cmdline="l1tf=off").audit("change") == []
    [change] = audited.alter({"l1tf": KVM_OPEN["l1tf"]}, cmdline="l1tf=off").audit("change")
    assert (change["MITAUDIT_WEAKENED"], change["MITAUDIT_CAUSE"]) == ("l1tf", "cmdline")

    # Unloading KVM is no cure, but a boot without the parameter is.
    assert events(audited.alter(cmdline="l1tf=off").audit()) == ["status", "cost"]
    assert events(audited.boot(cmdline="l1tf=off tsx=off").audit()) == ["update", "status", "policy", "cost"]
    assert len(audited.boot().audit("resolved")) == 1


def test_kvm_first_seen_open_is_exposed_once(audited):
    assert audited.alter(KVM_OPEN).audit("change")[0]["MITAUDIT_EXPOSED"] == "itlb_multihit l1tf"
    for lines in ({}, KVM_OPEN):
        assert events(audited.alter(lines).audit()) == ["status", "cost"]


def test_old_kernels_misreport_an_idle_kvm(desk):
    desk.boot(KVM_LOADED, kernel="5.4.0").audit()
    assert desk.boot({"itlb_multihit": "KVM: Vulnerable"}, kernel="5.4.0").audit("change") == []
    assert desk.findings() == {}


def test_an_unreadable_file_hides_no_loss(audited):
    (audited.root / FLAWS / "meltdown").unlink()
    (audited.root / FLAWS / "meltdown").mkdir()
    assert [entry["PRIORITY"] for entry in audited.audit("change")] == ["4"]
    assert (
        audited.audit("change") == []
        and audited.json()["vulnerabilities"]["meltdown"]["verdict"] == "unknown"
    )
    assert audited.boot(NO_PTI).audit("change")[0]["PRIORITY"] == "2"


def test_a_missing_sysfs_is_no_loss(audited):
    assert [entry["PRIORITY"] for entry in audited.alter(base={}).audit("change")] == ["4"]
    audited.run("check", status=3)
    assert events(audited.alter().audit()) == ["resolved", "status", "policy", "cost"]


@pytest.mark.parametrize("facts", [{"machine_id": "b" * 32, "name": "clone"}, {"cpu": "i3-8100"}])
def test_other_hardware_starts_afresh(audited, facts):
    audited.boot({"srbds": "Vulnerable"}).audit()
    audited.boot(NO_PTI, cmdline="nopti", **facts)
    assert audited.json()["alerts"] == []
    entries = audited.audit()
    assert events(entries) == ["reset", "status", "policy", "cost"] and entries[0]["PRIORITY"] == "5"
    audited.run("check", status=2)


def test_ack_closes_the_alert_but_no_finding(audited):
    [change] = audited.boot(NO_PTI, cmdline="nopti").audit("change")
    alert_id = change["MITAUDIT_ALERT_ID"]
    assert "neither an alert's id nor a flaw" in audited.run("ack", "0123", status=2).stderr
    assert audited.json("ack", alert_id, "--reason", "a test box")["acknowledged"] == [alert_id]
    assert audited.json("ack", alert_id)["acknowledged"] == []
    assert audited.json()["alerts"] == [] and "parameter nopti" in audited.run("check", status=2).stdout
    item = audited.json("history")["history"][-1]
    assert (item["event"], item["reason"], item["kernel"]) == (
        "ack",
        "a test box",
        "6.12.9-1-amd64",
    ) and item["user"]
    assert len(audited.audit("ack")) == 1


def test_ack_of_one_flaw_leaves_the_others_open(audited):
    audited.boot({**NO_PTI, "srbds": "Vulnerable"}).audit()
    audited.run("ack", "CrossTalk")
    assert [flaw["name"] for flaw in audited.json()["alerts"][0]["flaws"]] == ["meltdown"]
    audited.run("ack", "meltdown")
    audited.run("check", status=1)


def test_root_leaves_the_files_to_their_owner(audited):
    if os.geteuid() != 0:
        pytest.skip("only root can give files away")
    audited.boot(NO_PTI).audit()
    (audited.state / "lock").unlink()
    for path in [audited.state, *audited.state.iterdir()]:
        os.chown(path, 1234, 1234)
    audited.run("ack", preexec_fn=lambda: os.umask(0o077))
    assert {path.stat().st_uid for path in audited.state.iterdir()} == {1234}
    assert (audited.state / "state.json").stat().st_mode & 0o777 == 0o644


def test_the_timer_and_a_reload_start_an_audit(desk):
    desk.boot({"spectre_v2": EIBRS + "BHI_DIS_S"})
    with desk.daemon() as daemon:
        desk.alter({"spectre_v2": "Vulnerable: eIBRS with unprivileged eBPF"})
        desk.configure("[audit]\ninterval = 1s\n")
        daemon.process.send_signal(signal.SIGHUP)
        assert "unprivileged_bpf_disabled" in daemon.await_entries("change")[0]["MESSAGE"]
        desk.alter({"spectre_v2": EIBRS + "BHI_DIS_S"})
        daemon.await_entries("resolved")
        assert (desk.state / "control").stat().st_mode & 0o077 == 0


def test_another_build_of_one_release_is_a_kernel_change(desk):
    write(desk.root / "proc/sys/kernel/version", "#1 SMP Debian 6.12.9-1\n")
    desk.audit()
    write(desk.boot(NO_PTI).root / "proc/sys/kernel/version", "#1 SMP Debian 6.12.9-2\n")
    assert only(desk.audit(), "change")[0]["MITAUDIT_CAUSE"] == "kernel"


@pytest.mark.parametrize(
    "before, after, causes",
    [
        (
            {},
            {"lines": {**NO_PTI, "srbds": "Vulnerable"}, "cmdline": "nopti"},
            {"meltdown": "cmdline", "srbds": "kernel"},
        ),
        # A parameter that asks for a protection does not explain its loss.
        ({}, {"lines": NO_PTI, "cmdline": "pti=on"}, {"meltdown": "kernel"}),
        # Nor does one that the old kernel had too.
        (
            {"cmdline": "mitigations=auto,no_user_kernel", "kernel": "6.16.0"},
            {"lines": NO_PTI, "cmdline": "mitigations=auto,no_user_kernel tsx=off", "kernel": "6.17.0"},
            {"meltdown": "kernel"},
        ),
        # The parameter takes STIBP and IBPB away, but not the main technique.
        (
            {},
            {"lines": {"spectre_v2": "Vulnerable; IBPB: disabled"}, "cmdline": "spectre_v2_user=off"},
            {"spectre_v2": "kernel"},
        ),
        # Intel's defence against Retbleed goes with the one against Spectre v2.
        (
            {},
            {
                "lines": {name: SWITCHED_OFF[name] for name in ("spectre_v2", "retbleed")},
                "cmdline": "nospectre_v2",
            },
            {"spectre_v2": "cmdline", "retbleed": "cmdline"},
        ),
        (
            {},
            {"lines": {**NO_PTI, "srbds": "Vulnerable: No microcode"}, "microcode": "0x5e"},
            {"meltdown": "kernel", "microcode": "microcode", "srbds": "microcode"},
        ),
        ({}, {"lines": {"srbds": "Vulnerable: No microcode"}, "microcode": "0xfa"}, {"srbds": "kernel"}),
        (
            {},
            {"lines": {"srbds": "Vulnerable: No microcode"}, "microcode": "0x5e", "cmdline": "dis_ucode_ldr"},
            {"microcode": "cmdline", "srbds": "cmdline"},
        ),
        (
            {"lines": SMT_OFF, "smt": False},
            {"lines": {"mds": "Vulnerable; SMT vulnerable"}},
            {"mds": "kernel", "mmio_stale_data": "smt", "spectre_v2": "smt"},
        ),
        (
            {"lines": SMT_OFF, "smt": False, "cmdline": "nosmt"},
            {"cmdline": "nosmt tsx=off"},
            dict.fromkeys(SMT_OFF, "kernel"),
        ),
        ({"lines": SMT_OFF, "smt": False, "cmdline": "nosmt"}, {}, dict.fromkeys(SMT_OFF, "cmdline")),
        (
            {},
            {"lines": {"spectre_v2": "Mitigation: Retpolines; STIBP: disabled"}, "microcode": "0x48"},
            {"microcode": "microcode", "spectre_v2": "microcode"},
        ),
        ({}, {"lines": NO_PTI, "kernel": "6.12.9-1-amd64"}, {"meltdown": None}),
    ],
)
def test_each_change_has_its_own_cause(tmp_path, before, after, causes):
    after = {"kernel": NEW_KERNEL, "boot": 2, **after}
    result = diff(make_machine(tmp_path / "a", **before), make_machine(tmp_path / "b", **after))
    assert {change["name"]: change["cause"] for change in result["changes"]} == causes
    assert set(causes.values()) - {None} <= set(result["causes"])


def test_an_alert_has_the_cause_of_its_own_flaws(audited):
    audited.configure("[waiver nopti]\nreason = wanted\n")
    audited.boot({**NO_PTI, "srbds": "Vulnerable"}, cmdline="nopti", kernel=NEW_KERNEL).audit()
    [alert] = audited.json()["alerts"]
    assert (alert["cause"], [flaw["name"] for flaw in alert["flaws"]]) == ("kernel", ["srbds"])


@pytest.mark.parametrize("beside", ["", "tsx=off"])
def test_a_parameter_that_only_the_new_kernel_knows_is_not_the_cause(desk, beside):
    parameters = "retbleed=stuff spectre_v2=retpoline"
    desk.boot({"retbleed": "Vulnerable"}, cmdline=parameters, kernel="6.1.0-47-amd64").audit()
    desk.boot({"retbleed": "Mitigation: Stuffing"}, cmdline=f"{parameters} {beside}")
    [change] = desk.audit("change")
    assert (change["MITAUDIT_STRENGTHENED"], change["MITAUDIT_CAUSE"]) == ("retbleed", "kernel")
