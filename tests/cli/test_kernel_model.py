"""The flaw files are the one home of what is known: an edit there reaches the x86 steps too."""

import json
import shutil

import pytest
from support import BUILD, EIBRS, IBRS, SOURCE, VERW, kinds, run, write
from test_next_boot import plan

NO_PTI = {"meltdown": "Vulnerable"}


def edit(desk, flaw, old="", new=""):
    """A site's copy of a shipped file. Without `old`, the new text is added at the end."""
    text = (SOURCE / f"conf/flaws/{flaw}.conf").read_text()
    assert old in text
    write(desk.folder / f"etc/flaws/{flaw}.conf", text.replace(old, new) if old else f"{text}\n{new}\n")
    desk.run("config")
    return desk


def foreseen(desk, cmdline, **more):
    result = plan(desk, cmdline, **more).json("next-boot", status=(0, 1, 2))
    return kinds(result) if result["certain"] else None


def test_a_new_switch(desk):
    edit(desk, "meltdown", new="[parameter nokaiser]\nprotection = pti\nalone = off\nexample = nokaiser")
    assert foreseen(desk, "nokaiser") == {"meltdown": "weakened"}
    desk.run("check", status=1)
    assert "nokaiser" in desk.boot(NO_PTI, cmdline="nokaiser").findings()["meltdown"]["problem"]


@pytest.mark.parametrize(
    "flaw, old, new, known, novel",
    [
        ("srbds", "values_off = off", "values_off = off never", "srbds=off", "srbds=never"),
        ("spectre_v2", "values_off = off", "values_off = off none", "spectre_v2=off", "spectre_v2=none"),
        ("mds", "values_on = full", "values_on = all,nosmt full", "mds=full,nosmt", "mds=all,nosmt"),
        ("srbds", "values_off = off", "values_off = off, none, no", "srbds=off", "srbds=none"),
        ("common", "values_off = off\nvalues_on = auto", "values_off = off none\nvalues_on = auto")
        + ("mitigations=off", "mitigations=none"),
        ("common", "", "[value mitigations=paranoid]\nsame_as = auto,nosmt")
        + ("mitigations=auto,nosmt", "mitigations=paranoid"),
        ("retbleed", "", "[value retbleed=depth]\nsame_as = stuff")
        + ("spectre_v2=retpoline retbleed=stuff,nosmt", "spectre_v2=retpoline retbleed=depth,nosmt"),
        (
            "spectre_v2",
            "",
            "[value spectre_v2=thunks]\nsame_as = retpoline",
            "spectre_v2=retpoline",
            "spectre_v2=thunks",
        ),
    ],
)
def test_a_new_value_for_a_known_mode(desk, flaw, old, new, known, novel):
    expected = foreseen(desk, known)
    assert expected and foreseen(desk, novel) is None
    assert foreseen(edit(desk, flaw, old, new), novel) == expected


def test_a_new_value_for_one_of_several_techniques_is_not_guessed(desk):
    edit(desk, "spectre_v2", "values_on = on auto retpoline ", "values_on = on auto future retpoline ")
    assert foreseen(desk, "spectre_v2=future") is None


@pytest.mark.parametrize(
    "added, message",
    [
        ("[value mds=all]\nsame_as = ful", "no [parameter] lists the value 'ful'"),
        ("[value all]\nsame_as = full", "write [value NAME=VALUE]"),
        ("[phrase Flush]\nsame_as = clear cpu buffers\nexample = Mitigation: Flush", "copy of common.conf"),
        ("[phrase Mitigation: Flush]\ntechnique = x\nexample = Mitigation: Flush", "leave 'Mitigation:' out"),
    ],
)
def test_a_slip_in_a_recipe_is_named(desk, added, message):
    write(desk.folder / "etc/flaws/mds.conf", (SOURCE / "conf/flaws/mds.conf").read_text() + added)
    assert message in desk.run("config", status=2).stderr


@pytest.mark.parametrize("name, meant", [("msd", "mds"), ("tas", "tsa")])
def test_swapped_letters_in_a_waiver_are_caught(desk, name, meant):
    desk.configure(f"[waiver {name}]\nreason = a kiosk\n")
    assert f"did you mean '{meant}'?" in desk.run("config", status=2).stderr


def test_a_new_wording(desk):
    expected = foreseen(desk, "spectre_v2=retpoline")
    desk.boot({"spectre_v2": IBRS.replace("IBRS;", "Restricted speculation;", 1)})
    assert expected["retbleed"] == "weakened" and foreseen(desk, "spectre_v2=retpoline") is None
    wording = "[phrase Restricted speculation]\nsame_as = IBRS\nexample = Mitigation: Restricted speculation"
    assert foreseen(edit(desk, "spectre_v2", new=wording), "spectre_v2=retpoline") == expected


@pytest.mark.parametrize("flaw", ["retbleed", "spectre_v2"])
def test_a_renamed_technique_loses_no_warning(desk, flaw):
    edit(desk, flaw, "technique = IBRS\n", "technique = legacy IBRS\n")
    assert foreseen(desk, "spectre_v2=retpoline")["retbleed"] == "weakened"


@pytest.mark.parametrize(
    "flaw, old, new, vector, before, after",
    [
        ("meltdown", "vectors = user_kernel", "vectors = user_user", "no_user_user", False, True),
        ("meltdown", "vectors = user_kernel", "vectors = user_user", "no_user_kernel", True, False),
        ("vmscape", "vectors = guest_host", "vectors = none", "no_guest_host", True, False),
        ("gather_data_sampling", "", "[protection gather_data_sampling]\nvectors = user_user", "no_user_user")
        + (False, True),
    ],
)
def test_a_changed_vector(desk, flaw, old, new, vector, before, after):
    def is_lost():
        return foreseen(desk, f"mitigations=auto,{vector}", kernel="7.3.8").get(flaw) == "weakened"

    desk.boot(kernel="7.3.8")
    assert is_lost() == before
    edit(desk, flaw, old, new)
    assert is_lost() == after


@pytest.mark.parametrize(
    "flaw, line, vectors, cmdline",
    [
        ("tsa", "Mitigation: Clear CPU buffers", "none", "mitigations=off"),
        ("spec_rstack_overflow", "Mitigation: Safe RET", "none", "mitigations=off"),
        ("spec_rstack_overflow", "Mitigation: Safe RET", "user_user")
        + ("mitigations=auto,no_user_kernel,no_guest_host",),
    ],
)
def test_a_protection_of_several_parts_follows_its_file_too(desk, flaw, line, vectors, cmdline):
    desk.boot(base={flaw: line}, cpu="5900X", kernel="7.3.8")
    assert foreseen(desk, cmdline, kernel="7.3.8") == {flaw: "weakened"}
    edit(desk, flaw, new=f"[protection {flaw}]\nvectors = {vectors}")
    assert foreseen(desk, cmdline, kernel="7.3.8") == {}


def test_bhi_keeps_its_part_for_guests_without_the_vector_of_its_file(desk):
    desk.boot(base={"spectre_v2": EIBRS + "SW loop, KVM: SW loop"}, cpu="i7-11700K", kernel="7.3.8")

    def line(vectors):
        changes = plan(desk, f"mitigations=auto,{vectors}", "7.3.8").json("next-boot", status=(0, 1))[
            "changes"
        ]
        return changes[0]["after"].split("BHI: ")[1] if changes else None

    assert (line("no_user_kernel"), line("no_user_user")) == ("Vulnerable, KVM: SW loop", None)
    edit(desk, "spectre_v2", "part = BHI\nvectors = user_kernel", "part = BHI\nvectors = user_user")
    assert (line("no_user_kernel"), line("no_user_user")) == (None, "Vulnerable, KVM: SW loop")


def test_a_guessed_build_is_worded_so_and_gives_way_to_the_configuration(desk):
    def reason():
        return desk.json()["parameters"][0]["reason"]

    def configure(line):
        write(desk.root / "boot/config-6.12.9-1-amd64", f"CONFIG_CPU_MITIGATIONS=y\n{line}\n")

    plan(desk.boot(NO_PTI, cmdline="pti=on"), "pti=on")
    assert reason() == "this kernel is probably built without CONFIG_MITIGATION_PAGE_TABLE_ISOLATION"
    configure("# CONFIG_MITIGATION_PAGE_TABLE_ISOLATION is not set")
    assert reason() == "this kernel is built without CONFIG_MITIGATION_PAGE_TABLE_ISOLATION"
    configure("CONFIG_MITIGATION_PAGE_TABLE_ISOLATION=y")
    assert reason().startswith("it did not take")
    assert "built without" not in desk.audit("status")[-1]["MITAUDIT_JSON"] + desk.run("--all").stdout


@pytest.mark.parametrize("line, stops_smt", [("Not affected", False), (VERW, True)])
def test_a_sites_flaw_gives_up_smt_only_on_a_cpu_that_has_it(desk, line, stops_smt):
    drip = (SOURCE / "tests/flaws/drip.conf").read_text()
    write(desk.folder / "etc/flaws/drip.conf", drip.replace("values_on = on", "values_on = full full,nosmt"))
    assert ("mds" in foreseen(desk.boot({"drip": line}), "drip=full,nosmt")) == stops_smt


def test_debians_release_hides_no_patch_level_from_the_steps(desk):
    """From 6.1.159 on, the line for LFENCE has its fields."""
    line = "Mitigation: Retpolines; IBPB: conditional; STIBP: conditional; RSB filling"
    desk.boot(base={"spectre_v2": line}, cpu="5900X", kernel="6.1.0-42-amd64")
    for build, has_fields in (("6.1.158-1", False), ("6.1.159-1", True)):
        write(desk.root / "proc/sys/kernel/version", f"#1 SMP PREEMPT_DYNAMIC Debian {build} (2025-12-30)\n")
        result = plan(desk, "spectre_v2=retpoline,lfence", "6.1.0-42-amd64").json("next-boot", status=1)
        assert ("IBPB" in result["changes"][0]["after"]) == has_fields


def test_an_unknown_section_is_told_every_known_one(desk):
    sections = json.loads(desk.run("config", "--json").stdout).keys() - {"schema", "waivers", "files"}
    desk.configure("[qqqqqq]\n")
    known = desk.run("config", status=2).stderr.split("known are: ")[1].split()
    assert "notify" in sections and set(known) == sections | {"waiver"}


def test_the_build_reads_an_exported_baseline_as_the_program_does(tmp_path):
    baselines = shutil.copytree(SOURCE / "conf/baselines", tmp_path / "baselines")
    run_lines = "[run on]\nsource = us\nmechanisms = pti\nsandbox = a; b\nprobe.syscall = 1024\n"
    write(baselines / "site.conf", f'[baseline]\nname = "Bü; ro"\ncpu = GenuineIntel 6/158/9\n{run_lines}')

    def compile_tables(**options):
        return run(SOURCE / "conf/flaws", baselines, "/", program=BUILD / "daemon/compile-tables", **options)

    tables = write(tmp_path / "tables.c", compile_tables().stdout)
    assert '"B\\303\\274; ro"' in tables.read_text() and "0x1p+10" in tables.read_text()
    run("-fsyntax-only", "-Werror", "-D_GNU_SOURCE", "-I", SOURCE / "daemon", tables, program="cc")
    write(baselines / "site.conf", "[baseline]\nnmae = x\n")
    assert "site.conf:2: unknown key 'nmae'" in compile_tables(status=1).stderr


def test_a_shipped_file_that_changed_after_the_build_is_read(desk, tmp_path):
    program = shutil.copy2(BUILD / "mitaudit", tmp_path)
    flaws = shutil.copytree(BUILD / "conf/flaws", tmp_path / "conf/flaws")

    def title(name):
        return desk.json("status", name, program=program)["title"]

    assert title("meltdown") == "Meltdown"
    write(flaws / "meltdown.conf", (flaws / "meltdown.conf").read_text().replace("= Meltdown", "= Meltdawn"))
    shutil.copy(SOURCE / "tests/flaws/drip.conf", flaws)
    assert (title("meltdown"), title("drip")) == ("Meltdawn", "Drip")
