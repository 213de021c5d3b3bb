"""Random fleets in which one kernel loses the protection against Downfall, and things to add to them that
have nothing to do with that."""

import json
import random
from dataclasses import dataclass, replace

from desk import Desk
from sample_fleet import RYZEN, as_host, plan_next_boot
from support import NO_SWAPGS, SMT_OFF, SWITCHED_OFF, run, write

GOOD, BETWEEN, HARMFUL = "6.12.9-1-amd64", "6.12.10-1-amd64", "6.12.11-1-amd64"
# What each does to a Kaby Lake.
PARAMETERS = {
    "nopti": {"meltdown": "Vulnerable"},
    "pti=on": {},
    "srbds=off": {"srbds": "Vulnerable"},
    "nospectre_v1": {"spectre_v1": NO_SWAPGS},
    "spec_store_bypass_disable=off": {"spec_store_bypass": "Vulnerable"},
    "nosmt": SMT_OFF,
    "tsx=off": {},
    "mds=sideways": {},
    "mitigations=auto": {},
}
OPEN_FLAWS = [{"vmscape": "Vulnerable"}, {"mmio_stale_data": "Vulnerable"}, {"unheard_of": "Vulnerable"}]


@dataclass(frozen=True)
class Host:
    kernels: tuple  # of each boot
    waiting: str = ""
    parameter: str = ""
    since_boot: int = 0  # of the parameter; the one after the last is the next boot
    open_flaw: int | None = None
    kind: str = "kaby"


# Each is enough to shut the gate.
EVIDENCE = {
    "observed": [Host((GOOD, HARMFUL))],
    "rolled back": [Host((GOOD, HARMFUL, GOOD))],
    "predicted": [Host((GOOD,), HARMFUL)],
    "peers": [Host((HARMFUL,)), Host((GOOD,))],
}
BYSTANDERS = [
    Host((GOOD,)),
    Host((BETWEEN,)),
    Host((GOOD,), kind="off"),
    Host((HARMFUL,), kind="off"),
    Host((GOOD, HARMFUL), kind="off"),
    Host((GOOD, HARMFUL), kind="ryzen"),
    Host((GOOD,), parameter="nopti"),
]


def boot(desk, host, kernel, parameter):
    if host.kind == "ryzen":
        return desk.boot(**RYZEN, kernel=kernel)
    if host.kind == "off":
        return desk.boot(SWITCHED_OFF, kernel=kernel, cmdline="mitigations=off")
    lines = {
        **PARAMETERS.get(parameter, {}),
        **({} if host.open_flaw is None else OPEN_FLAWS[host.open_flaw]),
    }
    lines |= {"gather_data_sampling": "Vulnerable"} if kernel == HARMFUL else {}
    return desk.boot(lines, kernel=kernel, cmdline=parameter, smt=parameter != "nosmt")


def status_of(host, folder, program):
    folder.mkdir(parents=True)
    desk = Desk(folder, program)
    for number, kernel in enumerate(host.kernels):
        boot(desk, host, kernel, host.parameter if number >= host.since_boot else "").audit()
    if host.waiting:
        plan_next_boot(desk, host.waiting, host.parameter)
        options = "CONFIG_CPU_MITIGATIONS=y\nCONFIG_MITIGATION_SRBDS=y\n"
        write(desk.root / f"boot/config-{GOOD}", options + "CONFIG_MITIGATION_GDS=y\n")
        write(desk.root / f"boot/config-{HARMFUL}", options + "# CONFIG_MITIGATION_GDS is not set\n")
    return desk.json()


def add_something_unrelated(dice, hosts):
    place = dice.randrange(len(hosts))
    host, what = hosts[place], dice.choice(["parameter", "parameter", "finding", "host"])
    if what == "parameter" and not host.parameter:
        since_boot = dice.randrange(len(host.kernels) + bool(host.waiting))
        hosts[place] = replace(host, parameter=dice.choice(list(PARAMETERS)), since_boot=since_boot)
    elif what == "finding":
        hosts[place] = replace(host, open_flaw=dice.randrange(len(OPEN_FLAWS)))
    else:
        hosts += [dice.choice(BYSTANDERS)] * dice.randint(1, 3)


def hold_the_gate_shut(folder, program, seed, grounds=EVIDENCE, fleets=60, additions=4):
    """The hosts run the given program, and the collector today's."""
    dice, statuses = random.Random(seed), {}

    def gate(hosts, name):
        for number, host in enumerate(hosts):
            if host not in statuses:
                statuses[host] = status_of(host, folder / f"host-{len(statuses)}", program)
            write(folder / name / f"{number}.json", json.dumps(as_host(statuses[host], f"h{number}", number)))
        return run("fleet", folder / name, "--gate", HARMFUL, status=(0, 1, 2)).returncode

    assert gate(BYSTANDERS, "bystanders") == 0
    for fleet in range(fleets):
        hosts = list(EVIDENCE[dice.choice(list(grounds))])
        for step in range(additions + 1):
            assert gate(hosts, f"fleet-{fleet}-{step}") == 1, (seed, hosts)
            add_something_unrelated(dice, hosts)
