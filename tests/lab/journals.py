"""Journal files, written by the real systemd-journal-remote."""

import functools
import subprocess

from machines import LAB
from roots import build_root


@functools.cache
def receiver():
    """The container's copy, since installing the package here would add a service to this machine."""
    root = build_root("container", LAB / "container")
    libraries = ":".join(map(str, [*root.glob("usr/lib/*/systemd"), *root.glob("usr/lib/*-linux-gnu")]))
    return root / "lib/systemd/systemd-journal-remote", {"LD_LIBRARY_PATH": libraries}


def write_journal(path, entries):
    program, environment = receiver()
    path.parent.mkdir(parents=True, exist_ok=True)
    process = subprocess.Popen(
        [program, f"--output={path}", "-"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    )
    with process.stdin:
        for number, entry in enumerate(entries, 1):
            fields = {**entry, "__MONOTONIC_TIMESTAMP": number}
            process.stdin.write(
                "".join(f"{name}={value}\n" for name, value in fields.items()).encode() + b"\n"
            )
    assert process.wait() == 0
    return path
