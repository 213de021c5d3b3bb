"""What people read: it opens with the answer, is short and whole, and uses no word of our own."""

import json
import re

import pytest
from support import SOURCE, SWITCHED_OFF, corpus, only, run, run_json, unpack, write

LIMITS = {"status": 240, "cost": 360}
OWN_WORDS = re.compile(
    r"\b(policy|partial|modelled|calibrated|basket|neighbour|safe ret|retpolines?|thunks?|verw|e?ibrs|ibpb"
    r"|stibp|ssbd|pti|page table isolation|(buffer|scheduler) clearing|call depth)\b",
    re.I,
)
LEADS = {
    "ok": "Nothing to do.",
    "warning": "Needs attention.",
    "critical": "Act now.",
    "unknown": "Needs attention: mitaudit cannot tell.",
}
MACHINES = ["hosts.json", "cases.json", "reports.json", "later-hosts.json", "newer-hosts.json"]


def audit(root, state):
    output = run("daemon", "--once", "--json", "--root", root, "--state-dir", state, "--config", "/dev/null")
    entries = [json.loads(line) for line in output.stdout.splitlines()]
    for entry in entries:
        message = entry["MESSAGE"]
        assert len(message) <= LIMITS.get(entry["MITAUDIT_EVENT"], 480), message
        assert message.endswith(".") and "..." not in message, message
        assert message.count("(") == message.count(")"), message
    return entries


def own_words(entry):
    """What stands in a parameter or a build option is the kernel's spelling."""
    return OWN_WORDS.findall(re.sub(r"\S*[=_]\S*", "", entry["MESSAGE"]))


def assert_fits(text, columns=80):
    assert len(text.splitlines()) <= 23 and max(map(len, text.splitlines())) <= columns, text


@pytest.mark.corpora
@pytest.mark.parametrize("corpus_name", MACHINES)
def test_the_first_boot_of_every_machine(tmp_path, corpus_name):
    for name in corpus(corpus_name):
        root = unpack(corpus_name, name, tmp_path / name)
        entries = audit(root, tmp_path / f"{name}.state")
        assert [(entry["MESSAGE"], own_words(entry)) for entry in entries if own_words(entry)] == []

        options = ["--root", root, "--config", "/dev/null"]
        [status] = only(entries, "status")
        checked = run_json("check", *options, status=(0, 1, 2, 3))
        assert status["MITAUDIT_STATE"] == checked["state"].lower(), name
        assert status["MESSAGE"].startswith(LEADS[status["MITAUDIT_STATE"]])
        for verb in ("status", "cost"):
            assert_fits(run(verb, *options, env={}).stdout)


@pytest.mark.corpora
def test_every_real_boot_foreseen_booted_and_left_again(tmp_path):
    boots = {name: boot for name, boot in corpus("boots.json").items() if boot.get("like")}
    events = set()
    for name, boot in boots.items():
        usual, other = (unpack("boots.json", each, tmp_path / name / each) for each in (boot["like"], name))
        kernel = (other / "proc/sys/kernel/osrelease").read_text().strip()
        parameters = (other / "proc/cmdline").read_text().strip()
        write(usual / "boot/loader/entries/next.conf", f"linux /vmlinuz-{kernel}\noptions {parameters}\n")
        for root in (usual, other, usual):
            events |= {entry["MITAUDIT_EVENT"] for entry in audit(root, tmp_path / name / "state")}
    assert {"change", "next-boot", "policy", "resolved", "update"} <= events


@pytest.mark.corpora
def test_every_case_with_several_states(tmp_path):
    pairs = [
        (corpus_name, name.split(".")[0], name)
        for corpus_name in ("cases.json", "reports.json")
        for name in corpus(corpus_name)
        if "." in name and name.split(".")[0] in corpus(corpus_name)
    ]
    assert len(pairs) > 5
    for corpus_name, first, second in pairs:
        for name in (first, second, first):
            audit(unpack(corpus_name, name, tmp_path / name), tmp_path / f"{second}.state")


def test_many_losses_and_long_names_still_fit(desk):
    desk.audit()
    site = {f"a_flaw_with_a_long_name_{number}": "Vulnerable" for number in range(40)}
    parameters = (
        "mitigations=off nopti mds=off nospectre_v1 nospectre_v2 retbleed=off mmio_stale_data=off srbds=off"
    )
    desk.boot({**SWITCHED_OFF, **site}, cmdline=parameters, kernel="6.12.10-" + "x" * 50, microcode="0x84")
    entries = audit(desk.root, desk.state)
    assert "more flaws" in only(entries, "change")[0]["MESSAGE"]
    assert only(entries, "status")[0]["MESSAGE"].startswith("Act now. Protection against ")


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_status_and_cost_are_wrapped_to_the_terminal(desk, columns):
    for verb in ("status", "cost"):
        text = desk.run(verb, env={"COLUMNS": str(columns)}).stdout
        assert_fits(text, columns)
        assert max(map(len, text.splitlines())) > columns - 15
        assert len(desk.run(verb, "--all").stdout) > 2 * len(text)


def test_every_name_in_a_sentence_works_in_status_ack_and_a_waiver(audited):
    [alert] = audited.boot(SWITCHED_OFF, cmdline="mitigations=off").audit("change")
    shown = re.split(", | and ", re.match("Protection weakened: (.*?) are ", alert["MESSAGE"])[1])
    assert {"Downfall", "Spectre v2"} <= set(shown)
    assert sorted(audited.json("status", title)["name"] for title in shown) == sorted(SWITCHED_OFF)
    for title in shown:
        assert audited.json()["alerts"]
        audited.run("ack", title)
    audited.configure("".join(f"[waiver {title}]\nreason = accepted\n" for title in shown))
    assert audited.run("check").stdout.startswith("OK: Nothing to do.")


def test_each_flaws_title_names_that_flaw(desk):
    names = {path.stem for path in SOURCE.glob("conf/flaws/*.conf")} - {"common"}
    assert len(names) > 25
    for name in names:
        assert desk.json("status", desk.json("status", name)["title"])["name"] == name
