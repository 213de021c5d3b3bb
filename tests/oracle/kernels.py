"""Fetches Debian's kernels with an apt state of its own, so that this machine's stays as it is."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from matrix import DEBIAN_12

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PACKAGE = re.compile(r"linux-(image|binary|binary-unsigned|base)-((\d+\.\d+)\.\d\S*-cloud-amd64)")
BUILD_OPTION = re.compile(
    r"(# )?CONFIG_(MITIGATION_\w+|CPU_MITIGATIONS|RETPOLINE|RETHUNK|PAGE_TABLE_ISOLATION|CPU_\w+_ENTRY"
    r"|CPU_SRSO|GDS_FORCE_MITIGATION|X86_INTEL_TSX_MODE_\w+|BPF_UNPRIV_DEFAULT_OFF|KVM|KVM_INTEL)[= ]"
)
DECOMPRESSORS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x02\x21\x4c\x18": "lz4", b"\xfd7zX": "xz"}


class Kernel(NamedTuple):
    image: Path
    build_options: list[str]


def debian_mirror() -> str:
    """The one that this machine's apt uses for Debian's main archive."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    mirrors = subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()
    if not mirrors:
        raise SystemExit("apt knows no Debian mirror. Run apt-get update on Debian.")
    return mirrors[0].rstrip("/")


def private_apt(folder: Path, backports: bool) -> list[str]:
    mirror = debian_mirror()
    suites = [f"{mirror} bookworm", f"{mirror}-security bookworm-security"]
    suites += [f"{mirror} trixie-backports"] * backports
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text("".join(f"deb [signed-by={KEYRING}] {s} main\n" for s in suites))
    settings = {
        "Dir::Etc::sourcelist": folder / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::State::lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "APT::Sandbox::User": "root",
        "APT::Architectures": "amd64",
        "APT::Architecture": "amd64",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    subprocess.run(["apt-get", "-qq", *options, "update"], check=True)
    return options


def newest_packages(options: list[str], series: str) -> list[str]:
    """From 6.19 the image and its configuration come in packages of their own."""
    search = ["apt-cache", *options, "pkgnames", "linux-"]
    names = subprocess.run(search, capture_output=True, text=True, check=True).stdout.split()
    found = [match for name in names if (match := PACKAGE.fullmatch(name)) and match[3] == series]
    if not found:
        raise SystemExit(f"Debian no longer serves Linux {series}. Name the others with --kernels.")
    release = max((match[2] for match in found), key=lambda text: [int(n) for n in re.findall(r"\d+", text)])
    kinds = {match[1]: match[0] for match in found if match[2] == release}
    image = kinds.get("binary") or kinds.get("binary-unsigned") or kinds["image"]
    return [image, kinds["base"]] if "base" in kinds else [image]


def uncompressed(image: bytes) -> bytes:
    """Emulating the kernel's own decompressor would take longer than the rest of the boot."""
    start = (image[0x1F1] + 1) * 512 + int.from_bytes(image[0x248:0x24C], "little")
    payload = image[start:][: int.from_bytes(image[0x24C:0x250], "little") - 4]
    command = [DECOMPRESSORS[payload[:4]], "-dc"]
    return subprocess.run(command, input=payload, capture_output=True, check=True).stdout


def extract(options: list[str], packages: list[str], folder: Path) -> None:
    subprocess.run(["apt-get", "-qq", *options, "download", *packages], cwd=folder, check=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, folder / "root"], check=True)


def unpack(options: list[str], series: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        extract(options, newest_packages(options, series), folder)
        configs = [*folder.glob("root/boot/config-*"), *folder.glob("root/usr/lib/modules/*/config")]
        image = next(path for path in folder.rglob("vmlinuz*") if not path.is_symlink())
        (folder / "kernel").mkdir()
        (folder / "kernel/config").write_text(configs[0].read_text() if configs else "")
        (folder / "kernel/vmlinux").write_bytes(uncompressed(image.read_bytes()))
        shutil.move(folder / "kernel", target)


def fetch(cache: Path, wanted: list[str]) -> dict[str, Kernel]:
    """Also leaves a static busybox in the cache."""
    missing = [series for series in wanted if not (cache / series).exists()]
    if missing or not (cache / "busybox").exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            options = private_apt(Path(folder), any(series not in DEBIAN_12 for series in missing))
            # Installing it would remove the machine's own busybox.
            extract(options, ["busybox-static/bookworm"], Path(folder))
            shutil.copy(Path(folder, "root/bin/busybox"), cache)
            for series in missing:
                unpack(options, series, cache / series)
    return {
        series: Kernel(
            cache / series / "vmlinux",
            [
                line
                for line in (cache / series / "config").read_text().splitlines()
                if BUILD_OPTION.match(line)
            ],
        )
        for series in wanted
    }
