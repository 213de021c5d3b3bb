import json
import shutil

import pytest
from support import EIBRS, SMT_OFF, SSBD, SWITCHED_OFF, VERW, kinds, write

RUNNING, NEWER, OLDER = "6.12.9-1-amd64", "6.12.10-1-amd64", "6.1.0-30-amd64"


def plan(desk, cmdline="", kernel=RUNNING):
    write(
        desk.root / "boot/grub/grub.cfg",
        f"menuentry Linux {{\nlinux /vmlinuz-{kernel} root=/dev/sda1 {cmdline}\n}}\n",
    )
    return desk


def entry(desk, name, options="", kernel=NEWER):
    write(desk.root / f"boot/loader/entries/{name}.conf", f"linux /vmlinuz-{kernel}\noptions ro {options}\n")


def test_cannot_tell_is_never_a_guess(desk):
    result = plan(desk, "$kernelopts").json("next-boot", status=2)
    assert "$kernelopts" in result["reason"] and result["changes"] == [] and result["kernel"] is None
    assert desk.run("next-boot", status=2).stdout.startswith("Cannot tell")
    desk.run("check")


def each(kind, names):
    return dict.fromkeys(names, kind)


@pytest.mark.parametrize(
    "lines, now, then, expected",
    [
        ({}, "", "mitigations=off", each("weakened", SWITCHED_OFF)),
        (SWITCHED_OFF, "mitigations=off", "", each("strengthened", SWITCHED_OFF)),
        (SWITCHED_OFF, "mitigations=off", "quiet mitigations=off nopti", {}),
        ({}, "", "mitigation=off -- mitigations=off", {}),
        ({}, "", "spec_rstack_overflow=off tsa=off", {}),
        ({}, "", "mds=off", {}),
        ({}, "", "mds=off mmio_stale_data=off", each("weakened", ["mds", "mmio_stale_data"])),
        ({}, "", "nospectre_v2", each("weakened", ["spectre_v2", "retbleed"])),
        ({}, "", "tsx=on", each("weakened", ["tsx_async_abort"])),
        ({}, "", "retbleed=stuff", each("method", ["retbleed", "spectre_v2"])),
        (
            {"spec_store_bypass": "Mitigation: Speculative Store Bypass disabled"},
            "spec_store_bypass_disable=on",
            "",
            each("weakened", ["spec_store_bypass"]),
        ),
        (
            {"gather_data_sampling": "Mitigation: AVX disabled, no microcode"},
            "gather_data_sampling=force",
            "",
            each("weakened", ["gather_data_sampling"]),
        ),
        ({}, "gather_data_sampling=force", "", {}),
        (
            {"spectre_v2": "Mitigation: IBRS; IBPB: always-on"},
            "spectre_v2=on",
            "",
            each("weakened", ["spectre_v2"]),
        ),
        ({"spectre_v2": "Mitigation: IBRS; IBPB: always-on"}, "spectre_v2=on", "spectre_v2_user=on", {}),
        (
            {"spectre_v2": "Mitigation: Retpolines", "retbleed": "Mitigation: Stuffing"},
            "retbleed=stuff",
            "",
            each("weakened", ["retbleed"]),
        ),
        ({}, "", "nosmt", each("strengthened", SMT_OFF)),
        (SMT_OFF, "mitigations=auto,nosmt", "", each("weakened", SMT_OFF)),
        ({"spectre_v2": EIBRS + "SW loop"}, "", "spectre_bhi=vmexit", each("weakened", ["spectre_v2"])),
        ({"gather_data_sampling": "Mitigation: Microcode (locked)"}, "", "gather_data_sampling=off", {}),
        ({"mds": VERW, "mmio_stale_data": "Not affected"}, "", "mds=off", each("weakened", ["mds"])),
    ],
)
def test_predictions_for_this_cpu(desk, lines, now, then, expected):
    desk.boot(lines, cmdline=now, smt="nosmt" not in now)
    assert kinds(plan(desk, then).json("next-boot", status=int(bool(expected)))) == expected


@pytest.mark.parametrize(
    "running, following, expected",
    [
        ("CONFIG_PAGE_TABLE_ISOLATION=y", "CONFIG_MITIGATION_PAGE_TABLE_ISOLATION=y", []),
        (
            "CONFIG_PAGE_TABLE_ISOLATION=y",
            "# CONFIG_MITIGATION_PAGE_TABLE_ISOLATION is not set",
            ["meltdown"],
        ),
        (None, "# CONFIG_CPU_MITIGATIONS is not set", SWITCHED_OFF),
        ("CONFIG_MITIGATION_VMSCAPE=y", "CONFIG_X86=y", ["vmscape"]),
        ("CONFIG_MITIGATION_VMSCAPE=y", None, []),
        ("CONFIG_MITIGATION_SRSO=y\nCONFIG_MITIGATION_GDS=y", "CONFIG_X86=y", []),
        (None, 'CONFIG_CMDLINE="nopti"', ["meltdown"]),
    ],
)
def test_build_options(desk, running, following, expected):
    for kernel, text in [(RUNNING, running), (NEWER, following)]:
        if text:
            write(desk.root / f"boot/config-{kernel}", text + "\n")
    assert kinds(plan(desk, kernel=NEWER).json("next-boot", status=(0, 1))) == each("weakened", expected)


def test_a_return_to_an_older_kernel(desk):
    result = plan(desk, kernel=OLDER).json("next-boot", status=1)
    assert (result["severity"], result["causes"]) == ("warning", ["kernel"]) and "older kernel" in result[
        "message"
    ]
    plan(desk.boot(kernel="6.8.0-1015-oem"), kernel="6.8.0-51-generic").run("next-boot")
    plan(desk.boot(kernel="6.8.0-101-generic"), kernel="6.8.0-51-generic").run("next-boot", status=1)


def test_the_service_warns_once(desk):
    plan(desk).audit()
    [warning] = plan(desk, "nopti").audit("next-boot")
    assert (warning["PRIORITY"], warning["MITAUDIT_WEAKENED"]) == ("4", "meltdown")
    assert "The next boot will weaken the protection against Meltdown" in desk.run("check", status=1).stdout
    assert desk.audit("next-boot") == []
    shutil.rmtree(desk.root / "boot")
    assert desk.audit("next-boot") == plan(desk, "nopti").audit("next-boot") == []

    plan(desk).run("check")
    desk.audit()
    desk.configure("[waiver nopti]\nreason = measured\n")
    assert plan(desk, "nopti").audit("next-boot") == []
    desk.run("check")


def test_doubt_is_said_and_calls_no_hook(desk):
    desk.hook("note", f"cat >>{desk.folder}/called")
    result = plan(desk, "spectre_v2=tomorrow").json("next-boot", status=2)
    assert (result["known"], result["certain"], result["changes"]) == (False, False, [])
    assert result["message"].startswith("Cannot tell") and "spectre_v2=tomorrow" in result["reason"]
    assert result["kernel"] == RUNNING and "Cannot tell" in desk.run("status").stdout
    assert desk.audit("next-boot") == [] and not (desk.folder / "called").exists()
    desk.run("check")


def test_doubt_hides_no_loss_that_is_beyond_it(desk):
    result = plan(desk, "spectre_v2=tomorrow nopti").json("next-boot", status=1)
    assert (result["known"], result["certain"], kinds(result)) == (True, False, {"meltdown": "weakened"})
    assert "spectre_v2=tomorrow" in result["message"]
    desk.boot({"spec_store_bypass": SSBD.removesuffix(" via prctl")}, cmdline="spec_store_bypass_disable=on")
    plan(desk, "spec_store_bypass_disable=always").run("next-boot", status=2)


@pytest.mark.parametrize(
    "files, expected",
    [
        ({}, {"spectre_v2": "weakened"}),
        ({"usr/lib/sysctl.d/50-a.conf": "-kernel/unprivileged_bpf_disabled = 1"}, {}),
        (
            {
                "usr/lib/sysctl.d/50-a.conf": "kernel.unprivileged_bpf_disabled=1",
                "etc/sysctl.d/50-a.conf": "",
            },
            {"spectre_v2": "weakened"},
        ),
        (
            {
                "etc/sysctl.d/10-a.conf": "kernel.unprivileged_bpf_disabled=2",
                "run/sysctl.d/20-b.conf": "kernel.unprivileged_bpf_disabled=0",
            },
            {"spectre_v2": "weakened"},
        ),
    ],
)
def test_a_kernel_that_allows_ebpf_unless_a_sysctl_file_forbids_it(desk, files, expected):
    desk.boot({"spectre_v2": EIBRS + "SW loop", "retbleed": "Mitigation: Enhanced IBRS"})
    write(desk.root / f"boot/config-{RUNNING}", "CONFIG_BPF_UNPRIV_DEFAULT_OFF=y\nCONFIG_KVM=m\n")
    write(desk.root / f"boot/config-{NEWER}", "# CONFIG_BPF_UNPRIV_DEFAULT_OFF is not set\nCONFIG_KVM=y\n")
    for path, text in files.items():
        write(desk.root / path, text + "\n")
    result = plan(desk, kernel=NEWER).json("next-boot", status=len(expected))
    assert kinds(result) == expected
    assert ("built without CONFIG_BPF_UNPRIV_DEFAULT_OFF." in result["message"]) == bool(expected)


def test_the_sentence_names_a_flaw_that_comes_to_light_and_no_rewording(desk):
    desk.boot(
        {"srbds": "Vulnerable: No microcode", "indirect_target_selection": "Not affected"}, kernel="6.18.1"
    )
    result = plan(desk, "spectre_v2=off indirect_target_selection=force", "6.18.1").json(
        "next-boot", status=1
    )
    assert "; show a gap in the protection against Training Solo." in result["message"]
    result = plan(desk, "mitigations=off", "6.18.1").json("next-boot", status=1)
    assert "srbds" not in kinds(result) and "microcode" not in result["message"]


def test_a_warning_that_no_longer_holds_is_withdrawn(desk):
    desk.hook("keep", f"jq -r .event >> {desk.folder}/events")
    [warning] = plan(desk, "mitigations=off").audit("next-boot")
    [withdrawn] = plan(desk).audit("withdrawn")
    assert (withdrawn["MITAUDIT_ALERT_ID"], withdrawn["PRIORITY"]) == (warning["MITAUDIT_ALERT_ID"], "5")
    assert desk.audit("withdrawn") == []
    assert [item["event"] for item in desk.json("history")["history"]] == ["next-boot", "withdrawn"]
    assert (desk.folder / "events").read_text().split() == ["next-boot", "resolved"]


def test_a_warning_that_is_waived_is_withdrawn_as_such(desk):
    plan(desk, "nopti").audit()
    desk.configure("[waiver nopti]\nreason = wanted\n")
    assert "a waiver approves" in desk.audit("withdrawn")[0]["MESSAGE"]


def test_a_warning_that_came_true_is_not_withdrawn(desk):
    plan(desk, "nopti").audit()
    entries = plan(desk.boot({"meltdown": "Vulnerable"}, cmdline="nopti"), "nopti").audit()
    assert "withdrawn" not in [entry["MITAUDIT_EVENT"] for entry in entries]


@pytest.mark.parametrize(
    "now, then, doubted",
    [
        ("", "novel_flaw=off", "novel_flaw=off"),
        ("", "novel-flaw=off", "novel-flaw=off"),
        ("", "nonovel_flaw", "nonovel_flaw"),
        ("novel_flaw=force", "", "novel_flaw=force"),
        ("novel_flaw=off", "novel_flaw=off", None),
        ("", "other_flaw=off", None),
        ("", "-- novel_flaw=off", None),
    ],
)
def test_a_switch_that_is_named_after_an_unknown_flaw(desk, now, then, doubted):
    plan(desk.boot({"novel_flaw": "Mitigation: Something new"}, cmdline=now), then).audit()
    result = desk.json("next-boot", status=2 if doubted else 0)
    assert result["known"] == (not doubted) and (doubted or "changes no protection") in result["message"]
    stored = json.loads((desk.state / "state.json").read_text())["boot_entry"]
    assert stored.get("unknown_switches") == ([doubted] if doubted else None)
