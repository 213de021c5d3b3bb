"""Every file of Debian's microcode packages: Intel's against iucode_tool, AMD's against its changelog."""

import collections
import gzip
import json
import re
import struct
import subprocess

from microcode_packages import package
from support import run, write


def unpack(name, folder):
    subprocess.run(["dpkg-deb", "--extract", package(name), folder], check=True)
    return folder


def read_as(root, vendor, family, model, stepping, running=1, mask=0):
    """What the boot helper finds for such a CPU: in the package, and in the next boot's initramfs."""
    write(
        root / "proc/cpuinfo",
        f"processor: 0\nvendor_id: {vendor}\ncpu family: {family}\nmodel: {model}\nstepping: {stepping}\n"
        f"microcode: {running:#x}\nflags: fpu\n",
    )
    write(root / "sys/devices/system/cpu/cpu0/microcode/processor_flags", f"{mask:#x}\n")
    write(root / "boot/grub/grub.cfg", "menuentry a { linux /vmlinuz; initrd /initrd; }\n")
    found = json.loads(run("helper", "boot", "--root", root).stdout)["microcode"]
    assert found["installed"]["problem"] is None and found["next_boot"]["problem"] is None, found
    return found["installed"]["revision"], found["next_boot"]["revision"]


def signature(cpuid):
    return (cpuid >> 8 & 0xF) + (cpuid >> 20 & 0xFF), cpuid >> 4 & 0xF | cpuid >> 12 & 0xF0, cpuid & 0xF


def iucode_tool(*arguments):
    return subprocess.run(
        ["/usr/sbin/iucode_tool", *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_each_file_of_intels(tmp_path):
    files = sorted(unpack("intel-microcode", tmp_path / "package").glob("**/intel-ucode/*"))
    compared = 0
    for path in files:
        root = tmp_path / path.name
        write(root / "lib/firmware/intel-ucode" / path.name, path.read_bytes())
        (root / "boot").mkdir()
        iucode_tool("-tb", path, f"--write-earlyfw={root}/boot/initrd")
        listed = re.findall(r"sig (0x\w+), pf_mask (0x\w+), \S+, rev (0x\w+)", iucode_tool("-tb", "-L", path))
        best = collections.defaultdict(lambda: [0] * 8)
        for cpuid, mask, revision in ([int(field, 16) for field in row] for row in listed):
            for bit in range(8):
                if (mask or 0xFF) >> bit & 1:
                    best[cpuid][bit] = max(best[cpuid][bit], revision)
        assert best, path
        for cpuid, revisions in best.items():
            # One platform for each different answer, "none" included.
            for revision, bit in {revision: bit for bit, revision in enumerate(revisions)}.items():
                found = read_as(root, "GenuineIntel", *signature(cpuid), mask=1 << bit)
                assert found == (revision, revision), (path.name, hex(cpuid), bit)
                compared += 1
    print(f"Intel: {len(files)} files, {compared} answers, all as iucode_tool lists them")
    assert len(files) > 100


def patches_of(container):
    """Each CPU of one container, with its patches."""
    [table_bytes] = struct.unpack_from("<I", container, 8)
    patches, at = collections.defaultdict(list), 12 + table_bytes
    while at < len(container):
        size, revision, equivalence_id = struct.unpack_from("<4xI4xI16xH", container, at)
        patches[equivalence_id].append(revision)
        at += 8 + size
    rows = struct.iter_unpack("<I8xH2x", container[12:][:table_bytes])
    return {signature(cpuid): patches[equivalence_id] for cpuid, equivalence_id in rows if cpuid}


def test_each_container_of_amds(tmp_path):
    root = unpack("amd64-microcode", tmp_path / "package")
    containers = [path.read_bytes() for path in sorted(root.glob("**/amd-ucode/*.bin"))]
    # As Debian's initramfs hook joins them.
    write(tmp_path / "early/kernel/x86/microcode/AuthenticAMD.bin", b"".join(containers))
    (root / "boot").mkdir()
    subprocess.run(
        f"find . | cpio -o -H newc --quiet >{root}/boot/initrd", shell=True, cwd=tmp_path / "early"
    )

    cpus = {cpu: patches for container in containers for cpu, patches in patches_of(container).items()}
    for cpu, patches in cpus.items():
        for patch in patches:
            assert read_as(root, "AuthenticAMD", *cpu, running=patch) == (patch, patch), (cpu, hex(patch))

    changelog = gzip.decompress((root / "usr/share/doc/amd64-microcode/changelog.gz").read_bytes()).decode()
    announced = {}
    for row in re.findall(r"Family=(0x\w+) Model=(0x\w+) Stepping=(0x\w+): Patch=(0x\w+)", changelog):
        *cpu, patch = (int(field, 16) for field in row)
        announced.setdefault(tuple(cpu), patch)
    for cpu, patch in announced.items():
        assert read_as(root, "AuthenticAMD", *cpu, running=patch) == (patch, patch), (cpu, hex(patch))
    print(f"AMD: {len(containers)} containers for {len(cpus)} CPUs, {len(announced)} as in the changelog")
    assert len(containers) >= 5 and len(announced) >= 10
