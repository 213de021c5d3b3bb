#!/usr/bin/env python3
"""Write the shipped counts as a C table: counts.py COUNTS OUTPUT"""

import sys
from pathlib import Path


def counted(line: str) -> str:
    kernel, operation, *numbers = line.split("\t")
    major, minor = map(int, kernel.split("."))
    return f"{{{major * 1000000 + minor * 1000}, PROBE_{operation.upper()}, {', '.join(numbers)}}},\n"


def main(counts: str, target: str) -> None:
    rows = [counted(line) for line in Path(counts).read_text().splitlines() if line[0].isdigit()]
    Path(target).write_text(
        '#include "cost/counts.h"\n'
        f"const CountedOperation counted_operations[] = {{\n{''.join(rows)}}};\n"
        f"const size_t counted_operation_count = {len(rows)};\n",
        encoding="ascii",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
