#!/usr/bin/env python3
"""Write the shipped counts and baselines as C tables: tables.py COUNTS BASELINE... OUTPUT

This reads only the plain form that the shipped files have. A unit test holds the tables to what the real
reader makes of the same files."""

import json
import re
import sys
from pathlib import Path
from typing import Dict, Iterable, List, Tuple

Section = Tuple[str, str, List[Tuple[str, str]]]

MECHANISM_CONSTANTS = {
    "gds_microcode": "GDS",
    "srbds_microcode": "SRBDS",
    "avx_off": "NO_AVX",
    "guest_protection": "GUESTS",
}
ANY_NUMBER = "{0, SIGNATURE_NUMBER_LIMIT}"


def read_sections(path: Path) -> List[Section]:
    sections: List[Section] = []
    for line in path.read_text(encoding="ascii").splitlines():
        line = re.sub(r"(^|\s)[;#].*", "", line).strip()
        if line.startswith("["):
            kind, _, argument = line.strip("[]").partition(" ")
            sections.append((kind, argument, []))
        elif line:
            key, _, value = line.partition("=")
            sections[-1][2].append((key.strip(), value.strip()))
    return sections


def text(keys: Dict[str, str], name: str) -> str:
    return json.dumps(keys[name]) if name in keys else "NULL"


def mechanism(name: str) -> str:
    return "MECHANISM_" + MECHANISM_CONSTANTS.get(name, name.upper())


def mechanism_set(names: str) -> str:
    return " | ".join(f"MECHANISM_BIT({mechanism(name)})" for name in names.split() if name != "none") or "0"


def listed(kind: str, items: Iterable[str]) -> str:
    rows = list(items)
    return f"{{({kind}[]){{\n" + ",\n".join(rows) + f"}}, {len(rows)}}}" if rows else "{NULL, 0}"


def cpu_range(words: str) -> str:
    vendor, *numbers = re.split(r"[ /]+", words.strip())
    ranges = ["{%s, %s}" % (number.split("-")[0], number.split("-")[-1]) for number in numbers]
    return '{"%s", 0, {%s}}' % (vendor, ", ".join(ranges + [ANY_NUMBER] * (3 - len(ranges))))


def result(test: str, value: str) -> str:
    kind, name = test.upper().split(".")[:2]
    what = f"WORKLOAD_COUNT, PROBE_{name}" if kind == "OPERATION" else f"WORKLOAD_{kind}, PROBE_COUNT"
    return f"{{{json.dumps(test)}, {what}, {float(value.rstrip('%')) / 100!r}}}"


def run(name: str, lines: List[Tuple[str, str]]) -> str:
    keys = dict(lines)
    return "{%s, %s, %s, %s, %s, true, %s}" % (
        json.dumps(name.lower()),
        text(keys, "kernel"),
        text(keys, "source"),
        mechanism_set(keys["mechanisms"]),
        mechanism_set(keys.get("against", "none")),
        listed("TestResult", (result(key, value) for key, value in lines if "." in key)),
    )


def prices(name: str, lines: List[Tuple[str, str]]) -> Iterable[str]:
    keys = dict(lines)
    basis = "assumption" if "assumption" in keys else "source"
    for event, value in lines:
        if event != basis:
            mid, low, high = re.findall(r"[\d.]+", value)
            yield (
                f"{{{mechanism(name)}, ON_{event.upper()}, {{{low}, {mid}, {high}}}, {text(keys, basis)}, "
                f"{str(basis == 'assumption').lower()}}}"
            )


def baseline(path: Path) -> str:
    (kind, _, head), *sections = read_sections(path)
    keys = dict(head)
    fields = {"name": text(keys, "name"), "path": json.dumps(path.name), "is_built_in": "true"}
    if kind == "family":
        fields.update(is_family="true", cpu='{"", -1, -1, -1}', like=text(keys, "like"))
        for field, key in [("members", "cpu"), ("neighbours", "neighbour")]:
            ranges = [words for name, value in head if name == key for words in value.split(",")]
            fields[field] = listed("CpuRange", map(cpu_range, ranges))
    else:
        fields["cpu"] = '{"%s", %s, %s, %s}' % tuple(re.split("[ /]", keys["cpu"]))
    fields["prices"] = listed(
        "ListedPrice",
        (row for kind, name, lines in sections if kind == "price" for row in prices(name, lines)),
    )
    fields["runs"] = listed(
        "BaselineRun", (run(name, lines) for kind, name, lines in sections if kind == "run")
    )
    return "{" + ",\n".join(f".{name} = {value}" for name, value in fields.items()) + "}"


def counted(line: str) -> str:
    kernel, operation, *numbers = line.split("\t")
    major, minor = map(int, kernel.split("."))
    return f"{{{major * 1000000 + minor * 1000}, PROBE_{operation.upper()}, {', '.join(numbers)}}}"


def table(kind: str, name: str, rows: List[str]) -> str:
    body = ",\n".join(rows)
    return f"const {kind} {name}s[] = {{\n{body}}};\nconst size_t {name}_count = {len(rows)};\n"


def main(counts: str, *rest: str) -> None:
    *files, target = rest
    rows = [counted(line) for line in Path(counts).read_text().splitlines() if line[0].isdigit()]
    Path(target).write_text(
        '#include "cost/baseline.h"\n'
        + table("CountedOperation", "counted_operation", rows)
        + table("Baseline", "built_in_baseline", [baseline(Path(name)) for name in files]),
        encoding="ascii",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
