#!/usr/bin/env python3
"""Write a text file as a C string: embed.py NAME INPUT OUTPUT"""

import json
import sys
from pathlib import Path


def main(name: str, source: str, target: str) -> None:
    lines = Path(source).read_text(encoding="ascii").splitlines(keepends=True)
    literals = "\n".join(json.dumps(line).replace("?", "\\?") for line in lines)
    Path(target).write_text(f"static const char {name}[] =\n{literals};\n", encoding="ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
