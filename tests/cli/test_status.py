import os
import pty
import subprocess

import pytest
from support import FLAWS, PROGRAM, SOURCE, SWITCHED_OFF, diff, kinds, make_machine, run, run_json, write

HOSTS = SOURCE / "tests/hosts"


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [PROGRAM, *arguments],
        stdout=theirs,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment},
    )
    os.close(theirs)
    output = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            output += terminal.read(65536)
    assert process.wait() == 0
    return output.decode()


def test_the_document(desk):
    status = desk.boot(cmdline="nosmt=force mitigation=off", guest=True).json()
    assert status["host"]["name"] == "desk" and status["host"]["kernel"] == "6.12.9-1-amd64"
    assert {
        "vendor": "GenuineIntel",
        "family": 6,
        "model": 158,
        "stepping": 9,
        "microcode": "0xf8",
        "smt": True,
        "hypervisor": True,
    }.items() <= status["cpu"].items()
    assert [(p["name"], p["value"], p["effect"]) for p in status["parameters"]] == [
        ("nosmt", "force", "applied"),
        ("mitigation", "off", "ignored"),
    ]
    assert {"pti", "verw", "ibrs"} <= set(status["mechanisms"])


def test_the_rest_of_the_command_line_is_never_kept(audited):
    shown = audited.run("--json").stdout + audited.run("daemon", "--once", "--json").stdout
    assert "5ec2e7" not in shown + (audited.state / "state.json").read_text()


def test_this_machine(desk):
    status = run_json("--state-dir", desk.state, "--config", desk.config)
    assert {name: flaw["raw"] for name, flaw in status["vulnerabilities"].items()} == {
        name: open(f"/{FLAWS}/{name}").read().strip() for name in os.listdir(f"/{FLAWS}")
    }
    assert not desk.state.exists()


def test_real_boots():
    assert diff(HOSTS / "skylake-older", HOSTS / "skylake")["severity"] == "none"
    result = diff(HOSTS / "skylake", HOSTS / "skylake-off")
    assert result["causes"] == ["cmdline"]
    assert kinds(result) == dict.fromkeys(
        "mds meltdown mmio_stale_data spectre_v1 spectre_v2".split(), "weakened"
    )


@pytest.mark.parametrize(
    "cpuinfo, expected",
    [
        (
            "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd0b\nCPU revision\t: 1\n",
            {"vendor": "0x41", "model": 0xD0B, "stepping": 1, "architecture": "arm"},
        ),
        ("cpu\t\t: POWER9 (raw)\nmodel\t\t: 9006-22P\n", {"name": "POWER9 (raw)", "model": None}),
        ("microcode\t: 0xf8\n\nmicrocode\t: 0xde\n", {"microcode": "0xde"}),
    ],
)
def test_other_cpus(desk, cpuinfo, expected):
    write(desk.root / "proc/cpuinfo", cpuinfo)
    assert expected.items() <= desk.json()["cpu"].items()


def test_colour_and_bars_are_for_terminals(desk):
    assert "\033" not in desk.run().stdout and "█" not in desk.run("cost", "--all").stdout
    assert "\033[33mpartial" in on_a_terminal("--root", desk.root)
    plain = on_a_terminal("cost", "--all", "--root", desk.root, NO_COLOR="1")
    assert "█" in plain and "\033" not in plain


def test_a_hostile_line_stays_text(desk):
    write(desk.root / FLAWS / "odd", b'Vulnerable \033]0;title\007 \xff "q\\"\n')
    assert "\033" not in desk.run().stdout
    assert desk.json()["vulnerabilities"]["odd"]["raw"] == 'Vulnerable ?]0;title? ? "q\\"'


def test_output_is_the_same_in_every_locale(desk, tmp_path):
    if subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"]).returncode != 0:
        pytest.skip("the locale sources (package locales) are not installed")
    german = {**os.environ, "LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8", "TZ": "Asia/Tokyo"}
    assert subprocess.run(["printf", "%.1f", "1"], env=german, capture_output=True).stdout == b"1,0"
    for arguments in (["status"], ["cost"], ["cost", "--json"], ["check"], ["baseline", "show"]):
        assert desk.run(*arguments, env=german).stdout == desk.run(*arguments).stdout


@pytest.mark.parametrize("query", ["gather_data_sampling", "Downfall", "GDS", "cve-2022-40982"])
def test_a_flaw_by_any_name(desk, query):
    text = desk.boot(SWITCHED_OFF, cmdline="mitigations=off").run("status", query).stdout
    assert "vector registers" in text and "remove the boot parameter mitigations=off" in text


def test_explanations_admit_what_is_not_known(desk):
    desk.boot({"retbleed": None, "brand_new": "Vulnerable"})
    assert "No kernel reports this flaw" in desk.run("status", "Zenbleed").stdout
    assert "does not know the flaw, and this CPU model is likely" in desk.run("status", "retbleed").stdout
    assert "does not know this flaw" in desk.run("status", "brand_new").stdout
    assert "neither this kernel nor" in desk.run("status", "heartbleed", status=2).stderr


def test_no_explanation_advises_switching_protection_off(desk):
    for lines in ({}, SWITCHED_OFF):
        for flaw in desk.boot(lines).json()["vulnerabilities"]:
            assert "=off" not in desk.json("status", flaw)["fix"].replace("tsx=off", "")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--frob"], "unknown option '--frob'"),
        (["-x"], "unknown option '-x'"),
        (["stauts"], "did you mean 'status'"),
        (["--root"], "needs a value"),
        (["--root="], "needs a value"),
        (["--root", "/nonexistent"], "/nonexistent: No such file"),
        (["daemon", "--root", "/nonexistent"], "/nonexistent: No such file"),
        (["--root", SOURCE / "docs"], "not a machine's root"),
        (["--config", "/nonexistent.conf"], "/nonexistent.conf: No such file"),
        (["diff", "one"], "usage: mitaudit diff A B"),
        (["diff", SOURCE / "LICENSE", HOSTS / "skylake"], "LICENSE: not valid JSON at line 1"),
        (["cost", "--once"], "no option --once"),
        (["probe", "--root", HOSTS / "skylake"], "cannot be probed"),
        (["history", "--since", "03/04/2027"], "ambiguous"),
    ],
)
def test_mistakes_are_named(arguments, message):
    assert message in run(*arguments, status=2).stderr


def test_a_failed_write_is_trouble(tmp_path):
    root = make_machine(tmp_path)
    with open("/dev/full", "w") as full:
        assert [
            subprocess.run([PROGRAM, verb, "--root", root], stdout=full, stderr=subprocess.DEVNULL).returncode
            for verb in ("status", "check")
        ] == [2, 3]


@pytest.mark.parametrize(
    "words, expected",
    [
        ("ne", "next-boot"),
        ("--json fl", "fleet"),
        ("fleet --ht", "--html"),
        ("--root x baseline e", "export"),
        ("status spectre_v", "spectre_v1 spectre_v2"),
        ("baseline show i7", "i7-7700K"),
    ],
)
def test_completion(words, expected):
    script = (
        'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _mitaudit "$1"; '
        'echo "${COMPREPLY[*]}"'
    )
    assert (
        run(
            "-c", script, "-", SOURCE / "conf/mitaudit.bash", PROGRAM, *words.split(), program="bash"
        ).stdout.strip()
        == expected
    )
