"""./dev counts: counts each probe's events in Debian's kernels under QEMU, and writes conf/counts.tsv."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = SOURCE / "build"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# The generic flavour, which desktops run; the cloud one is built with less in its paths.
PACKAGE = "linux-image-amd64"
SUITES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie"}
HEADER = """\
# What the kernel does for one operation of each probe, with mitigations=off. './dev counts' wrote this.
# Kernels: {}.
kernel\toperation\tentries\tsyscalls\treturns\tindirect\tswitches
"""


def output(*command: str | Path, cwd: Path | None = None, feed: bytes | None = None) -> bytes:
    return subprocess.run(command, cwd=cwd, input=feed, check=True, stdout=subprocess.PIPE).stdout


def private_apt(folder: Path, suite: str) -> list[str]:
    """Options for an apt state of its own, on this machine's mirror, so that the machine's stays as it is."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    mirrors = output(*query).decode().split()
    if not mirrors:
        sys.exit("apt knows no Debian mirror. Run apt-get update on Debian.")
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources").write_text(f"deb [signed-by={KEYRING}] {mirrors[0]} {suite} main\n")
    settings = f"Etc::sourcelist={folder}/sources Etc::sourceparts=- State::lists={folder}/lists"
    settings += f" State::status={folder}/status Cache={folder}"
    options = [f"-oDir::{setting}" for setting in settings.split()] + ["-oAPT::Sandbox::User=root"]
    output("apt-get", "-qq", *options, "update")
    return options


def fetch(series: str) -> Path:
    cache = BUILD / "counts"
    cache.mkdir(exist_ok=True)
    for image in cache.glob(f"vmlinuz-{series}.*"):
        return image
    with tempfile.TemporaryDirectory() as name:
        options = private_apt(Path(name), SUITES[series])
        dependencies = output("apt-cache", *options, "depends", PACKAGE).decode()
        package = re.findall(r"Depends: (linux-image-\S+)", dependencies)[0]
        output("apt-get", "-qq", *options, "download", package, cwd=Path(name))
        archive = output("dpkg-deb", "--fsys-tarfile", next(Path(name).glob("*.deb")))
    image = cache / package.replace("linux-image", "vmlinuz")
    image.write_bytes(output("tar", "-xO", f"./boot/{image.name}", feed=archive))
    return image


def boot(image: Path) -> tuple[str, str]:
    """The guest's console and the plugin's lines. Time is counted in instructions, so ticks are rare."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "proc").mkdir()
        (folder / "init").symlink_to(BUILD / "tests/counts/counts-init")
        (folder / "initrd").write_bytes(
            output("cpio", "--quiet", "-oLH", "newc", cwd=folder, feed=b"init\nproc\n")
        )
        machine = "-accel tcg -icount shift=0,sleep=off -cpu Skylake-Client -m 512 -nodefaults -nic none"
        result = subprocess.run(
            ["qemu-system-x86_64", *machine.split(), "-display", "none", "-serial", "stdio", "-no-reboot"]
            + ["-plugin", str(BUILD / "tests/counts/libcounts-plugin.so")]
            + ["-kernel", str(image), "-initrd", str(folder / "initrd")]
            + ["-append", "console=ttyS0 quiet loglevel=0 panic=-1 cryptomgr.notests mitigations=off"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
    if "done" not in result.stdout.split() or "failed" in result.stdout:
        sys.exit(f"{image.name} did not finish counting:\n{result.stdout}\n{result.stderr[-2000:]}")
    return result.stdout, result.stderr


def count(image: Path) -> dict[str, list[float]]:
    console, plugin = boot(image)
    samples = re.findall(r"sample (\w+) (\d+) (\d+)", console)
    counted = re.findall(r"counted (\d+) (\d+) (\d+) (\d+)", plugin)
    least: dict[str, list[float]] = {}
    # A timer tick or deferred work only ever adds to a sample.
    for (name, operations, switches), events in zip(samples, counted, strict=True):
        each = [int(number) / int(operations) for number in (*events, switches)]
        least[name] = [min(pair) for pair in zip(each, least.get(name, each))]
    return least


def main() -> None:
    images = {series: fetch(series) for series in SUITES}
    text = HEADER.format(", ".join(image.name.removeprefix("vmlinuz-") for image in images.values()))
    for series, image in images.items():
        for name, events in count(image).items():
            text += "\t".join([series, name, *(f"{round(number, 1):g}" for number in events)]) + "\n"
    (SOURCE / "conf/counts.tsv").write_text(text)
    print(text, end="")


if __name__ == "__main__":
    main()
