"""Debian's microcode packages. They are not free, so they are fetched for the tests and never committed."""

import re
import subprocess
from pathlib import Path

from support import BUILD, write

FOLDER = BUILD / "microcode"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror():
    """The Debian mirror that this machine uses."""
    targets = subprocess.run(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return re.findall(r"\S+", targets)[0]


def package(name) -> Path:
    """With package lists of its own, since this machine's may lack non-free-firmware."""
    if not list(FOLDER.glob(f"{name}_*.deb")):
        sources = f"deb [signed-by={KEYRING}] {mirror()} bookworm non-free-firmware\n"
        settings = {
            "Dir::Etc::SourceList": write(FOLDER / "sources.list", sources),
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": FOLDER / "lists",
            "Dir::Cache": FOLDER / "cache",
        }
        (FOLDER / "lists/partial").mkdir(parents=True, exist_ok=True)
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        for command in (["update"], ["download", name]):
            result = subprocess.run(apt + command, cwd=FOLDER, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
    [path] = FOLDER.glob(f"{name}_*.deb")
    return path
