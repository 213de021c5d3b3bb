"""Files as people type them, and files past every limit."""

import json
import os
import re
import resource
import subprocess

import pytest
from support import FLAWS, SOURCE, diff, run, run_json, write

CONFIG = """[audit]
interval = 10min
[probes]
enabled = no
[policy]
minimum = mitigated
[waiver mitigations=auto,nosmt,no_user_kernel,no_user_user,no_guest_host]
cpu = GenuineIntel 6/94/3
reason = see ticket #123
until = 2099-06-30
"""
BASELINE = (SOURCE / "conf/baselines/i9-9900K.conf").read_text()


def each_value(text, change):
    return re.sub(r"^([^#\[\n]+? = )(.*?)(  ;.*)?$", lambda m: m[1] + change(m[2]), text, flags=re.M)


HABITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "indented": lambda text: "\n".join(" \t" * (n % 3) + line for n, line in enumerate(text.split("\n"))),
    "capitals": lambda text: re.sub(r"^\[?[\w.-]+", lambda m: m[0].upper(), text, flags=re.M),
    "quotes": lambda text: each_value(text, lambda value: f'"{value}"'),
    "curly quotes": lambda text: each_value(text, lambda value: f"“{value}” # why"),
    "comments": lambda text: text.replace("\n", "   # a note\n"),
    "long comments": lambda text: text.replace("\n", "\n# " + "x" * 196 + " enabled = yes " * 99 + "\n"),
    "wide spacing": lambda text: each_value(text, lambda value: " " * 300 + value),
    "colons": lambda text: text.replace(" = ", ": "),
    "no-break spaces": lambda text: text.replace(" = ", "\u00a0=\u00a0"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("habit", HABITS)
def test_habits_change_nothing(desk, habit):
    expected = run_json("config", write(desk.folder / "clean", CONFIG))
    assert expected["waivers"][0]["reason"] == "see ticket #123" and expected["audit"]["interval"] == "10min"
    assert run_json("config", write(desk.folder / "typed", HABITS[habit](CONFIG))) == expected

    expected = desk.json("baseline", "show", "i9-9900K")
    write(desk.folder / "own/typed.conf", HABITS[habit](BASELINE))
    desk.configure(f"[cost]\nbaselines = {desk.folder}/own\n")
    assert desk.json("baseline", "show", "i9-9900K") == expected


def test_a_long_value_arrives_whole_and_the_output_reads_back(desk):
    reason = "because; " * 100 + "# of that"
    desk.configure(CONFIG.replace("see ticket #123", f'"{reason}"'))
    assert desk.json("config")["waivers"][0]["reason"] == reason
    assert run_json("config", write(desk.folder / "again", desk.run("config").stdout)) == desk.json("config")


def test_drop_ins_in_order(desk):
    desk.configure("[audit]\ninterval = 1min\n")
    for name, minutes in [("20-b.conf", 3), ("10-a.conf", 2), ("30-c.conf.bak", 4)]:
        write(desk.folder / "etc/mitaudit.conf.d" / name, f"[audit]\ninterval = {minutes}min\n")
    (desk.folder / "etc/mitaudit.conf.d/40-masked.conf").symlink_to("/dev/null")
    assert desk.json("config")["audit"]["interval"] == "3min"


@pytest.mark.parametrize(
    "text, message",
    [
        ("[audit]\nintervall = 5min", ":2: unknown key 'intervall'; did you mean 'interval'?"),
        ("\n[probe]\nenabled = no", ":2: unknown section 'probe'; did you mean 'probes'?"),
        ("interval = 5min", ":1: 'interval' stands before any [section]"),
        ("[audit]\ninterval", ":2: expected 'key = value'"),
        ("[audit]\ninterval = 0", ":2: interval: '0' is outside 1s to 1w"),
        ("[probes]\nenabled = maybe", ":2: enabled: 'maybe' is neither yes nor no"),
        ("[metrics]\ndirectory = here", ":2: directory: 'here' is not an absolute path"),
        ("[waiver mds]\nreason = x\nuntil = 06/07/2027", ":3: the date '06/07/2027' is ambiguous"),
        ("[waiver mds]\nreason = x\ncpu = 6/94/3", ":3: '6/94/3' is not a CPU"),
        ("[waiver mds]\nreason = x\ncpu = Skylake", ":3: 'Skylake' is not a CPU"),
        ("[waiver mds]\nreason = x\ncpu = GenuineIntel\ncpu = AuthenticAMD", ":4: a waiver has one cpu"),
        ("[waiver mitigations=of]\nreason = x", "does not know the value 'of'"),
        ("[waiver mds]", ":1: the waiver for mds needs a reason"),
        ("[waiver metldown]\nreason = x", "did you mean 'meltdown'?"),
        ("[waiver mitigation=off]\nreason = x", "did you mean 'mitigations'?"),
        ("[waiver]\nreason = x", ":1: a waiver names one flaw"),
    ],
)
def test_a_mistake_is_named_with_its_line(desk, text, message):
    assert message in run("config", desk.configure(text), status=2).stderr


@pytest.mark.parametrize("line", ["until = 1/2/27", "untill = 2020-01-01", "until 2020-01-01"])
def test_a_waiver_with_a_mistake_waives_nothing(desk, line):
    desk.boot({"meltdown": "Vulnerable"}).configure(f"[waiver meltdown]\nreason = x\n{line}\n")
    assert not desk.json(status=2)["findings"][0]["waived"]


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("6/158/12", "6/158", "needs its family, model and stepping"),
        ("retpolines", "retpolins", "did you mean 'retpolines'?"),
        ("mechanisms = ", "# ", "needs its mechanisms"),
        ("\nnetwork.", "\nnetwrok.", "did you mean 'network'?"),
        ("%", "", "with a decimal point and the percent sign"),
    ],
)
def test_a_mistake_in_a_baseline(desk, old, new, message):
    write(desk.folder / "etc/baselines/site.conf", BASELINE.replace(old, new))
    error = desk.run("baseline", "list", status=2).stderr
    assert "site.conf" in error and message in error


def as_strings(value):
    if isinstance(value, dict):
        return {key: as_strings(item) for key, item in value.items()}
    return str(value) if isinstance(value, (bool, int)) else value


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: subprocess.run(["jq", "-cSa", "."], input=text, capture_output=True, text=True).stdout,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: json.dumps(as_strings(json.loads(text))),
        lambda text: json.dumps({"ansible_facts": {"ansible_local": {"mitaudit": json.loads(text)}}}),
        lambda text: json.dumps({"changed": True, "rc": 0, "stdout": text}),
    ],
)
def test_a_saved_snapshot_survives_other_tools(desk, rewrite):
    saved = write(desk.folder / "saved", rewrite(desk.boot(cmdline="tsx=off").run("--json").stdout))
    assert diff(saved, desk.root)["changes"] == diff(saved, desk.root)["causes"] == []
    assert diff(saved, desk.boot(cmdline="tsx=off", microcode="0x1", smt=False).root)["causes"] == [
        "microcode",
        "smt",
    ]


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    # AddressSanitizer reserves terabytes of addresses.
    if "address" not in os.environ.get("MITAUDIT_SANITIZE", ""):
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))


HUGE, PIPE = object(), object()
GRUB = "root/boot/grub/grub.cfg"


@pytest.mark.parametrize(
    "path, content, verb, message",
    [
        ("etc/mitaudit.conf", HUGE, "config", "limit of 1024 KiB"),
        ("etc/mitaudit.conf", PIPE, "config", "not a regular file"),
        ("etc/mitaudit.conf", "[waiver mds]\nreason = x\n" * 2000, "config", "limit of 1024 waivers"),
        ("etc/baselines/a.conf", HUGE, "cost", "limit of 1024 KiB"),
        (
            "etc/baselines/a.conf",
            "[run a]\n" + "".join(f"build.t{n} = 1%\n" for n in range(3000)),
            "cost",
            "2000 results",
        ),
        ("state/state.json", HUGE, "status", "limit of 4096 KiB"),
        ("saved", "[" * 30000, "diff", "limit of 24 levels"),
        ("saved", '{"a":[' + "{}," * 1000000 + "{}]}", "diff", "limit of 40000 objects"),
        ("saved", '{"a":[' + "0," * 2000000 + "0]}", "diff", "limit of 300000 values"),
        ("root/proc/cmdline", HUGE, "status", "limit of 1024 KiB"),
        ("root/proc/cmdline", "nopti " * 100000, "status", "limit of 512"),
        ("root/proc/cpuinfo", HUGE, "status", "limit of 32768 KiB"),
        (f"root/{FLAWS}/mds", HUGE, "status", "limit of 64 KiB"),
        (f"root/{FLAWS}/mds", PIPE, "status", "not a regular file"),
        (GRUB, HUGE, "next-boot", "limit of 4096 KiB"),
        (GRUB, "if true; then\n" * 1000, "next-boot", "limit of 32 levels"),
        (GRUB, "a\n" * 1000000, "next-boot", "limit of 400000 words"),
        (GRUB, "function f { f; f; }\nf", "next-boot", "limit of 64 levels"),
        (GRUB, "source $prefix/grub.cfg", "next-boot", "limit of 64 levels"),
        (
            GRUB,
            "".join(f"function f{n} {{ f{n + 1}; f{n + 1}; }}\n" for n in range(40)) + "f0",
            "next-boot",
            "steps",
        ),
        (
            GRUB,
            "a=xx\n" + "a=$a$a$a$a\n" * 99 + "menuentry a { linux /a $a; }",
            "next-boot",
            "only GRUB knows",
        ),
        ("root/boot/loader/entries/a.conf", HUGE, "next-boot", "limit of 64 KiB"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "special",
)
def test_limits(desk, path, content, verb, message):
    target = write(desk.folder / path, content if isinstance(content, str) else "")
    if content is HUGE:
        os.truncate(target, 8 << 30)
    if content is PIPE:
        target.unlink()
        os.mkfifo(target)
    operands = [target, desk.root] if verb == "diff" else []
    result = desk.run(verb, *operands, status=0 if FLAWS in path else 2, preexec_fn=capped, timeout=60)
    assert message in result.stdout + result.stderr


@pytest.mark.parametrize("name", ["drip", "drip.ini", "drip.CONF", "drip.conf.txt"])
def test_a_flaw_file_under_another_name_is_named(desk, name):
    drip = (SOURCE / "tests/flaws/drip.conf").read_text()
    for unused in ("drip.conf.bak", "drip.conf.old", "drip~", "README"):
        write(desk.folder / "etc/flaws" / unused, drip)
    write(desk.folder / "etc/flaws/notes.txt", "We wait for the vendor.")
    desk.run("config")
    write(desk.folder / "etc/flaws" / name, drip)
    assert (
        f"{name}: not read, since a flaw file's name must end in .conf" in desk.run("config", status=2).stderr
    )


def test_too_many_protections_are_named(desk):
    drip = (SOURCE / "tests/flaws/drip.conf").read_text().replace("aliases = Leaky Tap\n", "")
    for number in range(128):
        text = drip.replace("drip", f"drip{number}").replace("DRIP", f"DRIP{number}")
        write(
            desk.folder / f"etc/flaws/drip{number}.conf", text.replace("2027-0001", f"2027-{number + 1000}")
        )
    assert "the limit of 128 protections" in desk.run("config", status=2).stderr
    assert "128 protections" in (SOURCE / "docs/interface.md").read_text()


def test_too_many_cgroups_are_named(desk):
    for number in range(8192):
        (desk.root / f"sys/fs/cgroup/unit{number}.service").mkdir(parents=True)
    assert desk.run("cost").stderr == ""
    (desk.root / "sys/fs/cgroup/one-more.service").mkdir()
    assert "the limit of 8192 cgroups" in desk.run("cost").stderr
