"""Problems that users of other tools have reported, each with the project and number of its report."""

import json

import pytest
from support import EIBRS, SMT_OFF, SSBD, SWITCHED_OFF, VERW, diff, kinds, make_machine, write
from test_next_boot import NEWER, RUNNING, entry, plan

SAFE_RET = {"spec_rstack_overflow": "Mitigation: Safe RET"}
RETPOLINES = {"spectre_v2": "Mitigation: Retpolines; IBPB: conditional"}


@pytest.mark.parametrize(
    "flaw, line, verdict",
    [
        ("itlb_multihit", "KVM: Mitigation: VMX unsupported", "mitigated"),  # procfs 568
        ("itlb_multihit", "KVM: Mitigation: VMX disabled", "mitigated"),  # avocado-vt 2948
        ("spectre_v2", "Vulnerable, STIBP: disabled", "vulnerable"),  # nixpkgs 45858
        ("mds", "Vulnerable; SMT vulnerable", "vulnerable"),
        ("mds", VERW, "partial"),  # linux-baseline 140
        (
            "spectre_v2",
            "Mitigation: Enhanced IBRS, IBPB: conditional, RSB filling",
            "mitigated",
        ),  # the checker's 298
        ("spec_rstack_overflow", "Vulnerable: Safe RET, no microcode", "partial"),  # secureblue 211
    ],
)
def test_lines_that_tripped_parsers(desk, flaw, line, verdict):
    write(desk.boot({flaw: line, "odd": "::"}).root / "proc/sys/kernel/ibrs_enabled", "0\n")
    flaws = desk.json()["vulnerabilities"]
    assert (flaws[flaw]["verdict"], flaws[flaw]["raw"], flaws["meltdown"]["verdict"]) == (
        verdict,
        line,
        "mitigated",
    )


def test_no_other_program_is_needed(desk):  # ohai 1760
    assert desk.json(env={"PATH": "/nonexistent"})["cpu"]["model"] == 158


def test_flat_versioned_records_with_cves(desk):  # osquery 4654, util-linux 2443, firecracker 6061
    flaws = desk.boot({"brand_new": "Not affected"}).json()["vulnerabilities"]
    assert flaws["gather_data_sampling"]["cves"] == ["CVE-2022-40982"]
    assert flaws["brand_new"] == {
        "verdict": "not-affected",
        "raw": "Not affected",
        "technique": None,
        "cves": [],
    }


def test_switched_off_is_said_and_leftover_lines_cost_nothing(desk):  # LinuxKI 58, lynis 1591, meta-nilrt 476
    desk.boot(
        {**SWITCHED_OFF, "l1tf": "Mitigation: PTE Inversion; VMX: vulnerable"}, cmdline="mitigations=off"
    )
    assert {f["action"] for f in desk.findings().values()} == {
        "remove the boot parameter mitigations=off, and reboot"
    }
    assert "cost nothing" in desk.json("cost")["message"]


def test_a_request_that_did_not_take(desk):  # the checker's 178
    [parameter] = desk.boot(RETPOLINES, cmdline="spectre_v2=ibrs", kernel="4.15.0-13-generic").json()[
        "parameters"
    ]
    assert parameter["effect"] == "ignored" and "did not take" in parameter["reason"]


def test_open_without_a_parameter_points_at_the_build(desk):  # the checker's 555
    finding = desk.boot({"indirect_target_selection": "Vulnerable"}, cpu="i7-11700K").findings().popitem()[1]
    assert "no boot parameter explains" in finding["problem"] and "CONFIG_MITIGATION_ITS" in finding["action"]


def test_a_guest_gets_no_host_advice(desk):  # qubes-issues 4262, the checker's 336
    hidden = {flaw: VERW.replace("vulnerable", "Host state unknown") for flaw in ("mds", "mmio_stale_data")}
    desk.configure("[policy]\nminimum = mitigated\n")
    desk.boot(hidden, guest=True).audit()
    assert desk.boot(hidden, guest=True, microcode="0x1").audit("change") == []
    desk.run("check")
    desk.boot({**hidden, "srbds": "Vulnerable: No microcode"}, guest=True)
    assert "BIOS" not in desk.run("status", "srbds").stdout and desk.findings()["srbds"]["remedy"] == "none"


def test_no_x86_rules_elsewhere(desk):  # the checker's 410
    desk.boot(
        base={"meltdown": "Mitigation: RFI Flush", "spec_store_bypass": "Vulnerable"}, cmdline="mds=off"
    )
    write(desk.root / "proc/cpuinfo", "cpu\t: POWER9\n")
    assert {name: finding["remedy"] for name, finding in desk.findings().items()} == {
        "spec_store_bypass": "none"
    }
    assert desk.json()["parameters"][0]["effect"] == "ignored"


def test_microcode_that_will_never_come_can_be_accepted(desk):  # the checker's 205
    desk.boot({"spec_store_bypass": "Vulnerable"}, cpu="celeron-m")
    assert desk.findings()["spec_store_bypass"]["remedy"] == "none"
    desk.configure("[policy]\naccept_unfixable = yes\n")
    desk.run("check")
    desk.boot({"spec_store_bypass": "Vulnerable"}).run("check", status=1)


def test_safe_ret_without_microcode(desk):  # the checker's 466, secureblue 211
    desk.boot({"spec_rstack_overflow": "Vulnerable: Safe RET, no microcode"}, cpu="5900X")
    explanation = desk.json("status", "Inception")
    assert (
        "kernel protects itself" in explanation["meaning"]
        and "programs are still exposed" in explanation["meaning"]
    )
    assert "BIOS" in explanation["fix"] and "=" not in explanation["fix"]
    assert "safe_ret" in desk.json()["mechanisms"]


def test_microcode_files_on_disk_are_not_judged(desk):  # needrestart 285 and 259
    desk.run("check")
    for count in (1, 0):
        entries = desk.alter({"old_microcode": "Vulnerable"}).audit("policy")
        assert len(entries) == count and "reboot" not in json.dumps(entries)


@pytest.mark.parametrize(
    "before, after, forth, back",
    [  # fwupd 5199: both directions
        (
            {"spectre_v2": EIBRS + "BHI_DIS_S"},
            {"spectre_v2": EIBRS + "Vulnerable"},
            "weakened",
            "strengthened",
        ),  # firecracker 6013
        ({}, {"retbleed": "Mitigation: Stuffing"}, "method", "method"),  # node_exporter 2806
        ({}, {"meltdown": "Vulnerable"}, "weakened", "strengthened"),  # linux.bzl 42: a clean command line
    ],
)
def test_transitions(tmp_path, before, after, forth, back):
    a, b = make_machine(tmp_path / "a", before), make_machine(tmp_path / "b", after, kernel=NEWER)
    assert (list(kinds(diff(a, b)).values()), list(kinds(diff(b, a)).values())) == ([forth], [back])


def test_a_kernel_that_loads_no_microcode(audited):  # linux-samus 203
    [change] = audited.boot(kernel=NEWER, microcode="0x25").audit("change")
    assert "microcode 0xf8 to 0x25; also kernel" in change["MESSAGE"]


def test_microcode_is_read_on_every_audit(audited):  # clearlinux 2899
    assert audited.alter(microcode="0xfa").audit("status")[0]["MITAUDIT_MICROCODE"] == "0xfa"
    assert audited.alter().audit("change")[0]["MITAUDIT_WEAKENED"] == "microcode"


def test_the_umbrella_is_judged_by_its_result(desk):  # kspp.github.io 17
    status = desk.boot(SMT_OFF, cmdline="mitigations=auto,nosmt", smt=False).json()
    assert status["parameters"][0]["effect"] == "applied"
    assert status["vulnerabilities"]["spec_store_bypass"]["technique"] == "SSBD on request"


def test_a_renamed_build_option(desk):  # the checker's 493
    desk.boot(RETPOLINES)
    write(desk.root / f"boot/config-{RUNNING}", "CONFIG_RETPOLINE=y\n")
    write(desk.root / f"boot/config-{NEWER}", "CONFIG_MITIGATION_RETPOLINE=y\n")
    plan(desk, kernel=NEWER).run("next-boot")


def test_an_argument_lost_with_the_next_kernel(desk):  # grubby 55, amazon-eks-ami 2746
    desk.boot(SMT_OFF, cmdline="nosmt", smt=False)
    entry(desk, RUNNING, "nosmt", RUNNING)
    entry(desk, NEWER)
    assert "removed parameter nosmt" in desk.audit("next-boot")[0]["MESSAGE"]
    [change] = desk.boot().audit("change")
    assert (change["PRIORITY"], change["MITAUDIT_CAUSES"]) == ("2", "cmdline smt")


def test_etc_default_grub_is_not_believed(desk):  # installimage 39
    write(desk.root / "etc/default/grub", 'GRUB_CMDLINE_LINUX_DEFAULT="mitigations=off"\n')
    assert desk.json()["parameters"] == plan(desk).json("next-boot")["parameters"] == []


def cost(desk, workload="desktop"):
    return desk.json("cost")["workloads"][workload]["slowdown"]


def test_skylakes_three_states(desk):  # firecracker 3222, Phoronix on retbleed=stuff
    costs = [
        cost(desk.boot({**lines, "retbleed": retbleed}, cpu="i5-6500"))
        for lines, retbleed in [
            (RETPOLINES, "Vulnerable"),
            (RETPOLINES, "Mitigation: Stuffing"),
            ({}, "Mitigation: IBRS"),
        ]
    ]
    assert costs[0] < costs[1] < costs[2]


def test_gathers_are_named_apart(desk):  # dealii 15873, llvm-project 70259
    desk.boot({"gather_data_sampling": "Vulnerable: No microcode"}, microcode="0xf0").audit()
    before = cost(desk)
    assert desk.boot().audit("change")[0]["MITAUDIT_CAUSE"] == "microcode"
    result = desk.json("cost")
    assert result["mechanisms"]["gds_microcode"]["such_code"]["slowdown"] > 1 and cost(desk) == before
    assert result["mechanisms"]["gds_microcode"]["per"] == "gather instruction"


def test_avx_switched_off(desk):  # secureblue 710; no probe uses AVX
    desk.boot(
        {"gather_data_sampling": "Mitigation: AVX disabled, no microcode"},
        cmdline="gather_data_sampling=force",
    )
    assert "avx_off" in desk.json("cost")["not_included"]


def test_a_new_mitigation_on_amd(desk):  # aws-parallelcluster 6496, firebuild 1240
    [before] = desk.boot(base=RETPOLINES, cpu="5900X").audit("cost")
    desk.boot(SAFE_RET, base=RETPOLINES, cpu="5900X", kernel=NEWER)
    change, *_, after = desk.audit()
    assert (
        change["MITAUDIT_STRENGTHENED"] == "spec_rstack_overflow"
        and "safe_ret" in after["MITAUDIT_MECHANISMS"]
    )
    assert float(before["MITAUDIT_SLOWDOWN"]) + 0.03 < cost(desk) < cost(desk, "syscall") / 2


def test_the_bhi_loop_costs_by_workload(desk):  # Phoronix on the BHI fix
    desk.boot(base={"spectre_v2": EIBRS + "Vulnerable"}, cpu="i7-11700K")
    before = cost(desk, "database"), cost(desk, "compute")
    desk.boot(base={"spectre_v2": EIBRS + "SW loop, KVM: SW loop"}, cpu="i7-11700K")
    assert cost(desk, "database") - before[0] > 5 * (cost(desk, "compute") - before[1]) > 0


def test_no_gain_is_promised(desk):  # Phoronix on Tiger Lake
    desk.boot(base={"spectre_v2": "Mitigation: Enhanced IBRS", "spec_store_bypass": SSBD}, cpu="i7-11700K")
    assert desk.json("cost")["workloads"]["desktop"]["low"] <= 0


# moby 42619 and runc 2430 (sandboxes) are in test_probes.py and unit/test_cost.c; ruby-bench 531 and
# gamemode 498 (core types) in unit/test_probes.c.
