#!/usr/bin/env python3
"""Write a text file as a C string: embed.py NAME OUTPUT TEMPLATE [PART...]

A line of the template that reads /* include FILE */ is replaced by the part of that name.
"""

import json
import re
import sys
from pathlib import Path


def main(name: str, target: str, template: str, *paths: str) -> None:
    parts = {Path(path).name: Path(path).read_text(encoding="ascii") for path in paths}
    text = Path(template).read_text(encoding="ascii")
    text = re.sub(r"^/\* include (\S+) \*/\n", lambda match: parts[match[1]], text, flags=re.M)
    literals = "\n".join(json.dumps(line).replace("?", "\\?") for line in text.splitlines(keepends=True))
    Path(target).write_text(f"static const char {name}[] =\n{literals};\n", encoding="ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
