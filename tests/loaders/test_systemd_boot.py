"""Generated entries, chosen among by systemd-boot under OVMF and by us.

One boot runs all cases: the firmware's shell moves each case's files into place and starts the loader. No
kernel is real, so the loader comes back, and has left its choice in LoaderEntrySelected."""

import random
import re
import shutil
import subprocess

from boot_files import LOADER_GUID, efi_variable, next_boot, unified_image
from support import make_machine, write

LOADER = "/usr/lib/systemd/boot/efi/systemd-bootx64.efi"
VARIABLES = ["LoaderEntryOneShot", "LoaderEntryDefault", "LoaderEntryLastBooted", "LoaderEntryPreferred"]
NAMES = (
    "arch arch-fallback arch-lts arch_zen Arch-Old linux-6.9 linux-6.10 linux-6.10~rc1 linux-6.10.1 "
    "linux-6.10-1 linux-6.010a linux-6.10^1 linux6 auto-mine"
).split()


def generate(rng):
    """The partition's files and the EFI variables. Each entry's title is its file name."""
    files = {"vmlinuz": "not a kernel", "loader/entries/zz.txt": "linux /vmlinuz\n"}
    names = []
    for index, stem in enumerate(rng.sample(NAMES, rng.randint(2, 5))):
        is_usable = index == 0
        stem = "mine" if is_usable and stem == "auto-mine" else stem
        stem += rng.choice(["", "", "", "", "+2", "+0-3", "+1-2"])
        key, version = rng.choice([None, None, "arch", "debian"]), rng.choice(
            ["6.9", "6.10", "6.10-1", "6.10.1"]
        )
        if rng.random() < 0.3:
            name = stem + rng.choice([".efi", ".efi", ".EFI"])
            sections = {"linux": "not a kernel", "cmdline": "ro"}
            if is_usable or rng.random() < 0.8:
                sections["osrel"] = f'PRETTY_NAME="{name}"\nVERSION_ID={version}\n' + (
                    f"ID={key}\n" if key else ""
                )
            files[f"EFI/Linux/{name}"] = unified_image(**sections)
        else:
            name = stem + rng.choice([".conf", ".conf", ".conf", ".CONF"])
            lines = [f"title {name}", f"version\t{version}", "", "# a comment", "options ro"]
            lines += [f"sort-key {key}"] * bool(key) + rng.choice(
                [[], [f"machine-id {rng.choice('ab') * 32}"]]
            )
            lines += ["linux /vmlinuz" if is_usable or rng.random() < 0.8 else "linux /removed"]
            lines += (
                [] if is_usable else rng.choice([[], [], [], ["architecture x64"], ["architecture aa64"]])
            )
            rng.shuffle(lines)
            files[f"loader/entries/{name}"] = rng.choice(["\n", "\r\n", "\r"]).join(lines) + "\n"
        names.append(name)

    def pattern():
        name = rng.choice([name for name in names if not name.startswith("auto-")])
        uncounted = re.sub(r"\+[\d-]+\.", ".", name)
        return rng.choice(
            [name, name, name.upper(), uncounted, name.rsplit(".", 1)[0], name[:4] + "*", "*.efi", "gone"]
        )

    settings = [f"default {rng.choice([pattern(), pattern(), '@saved'])}"] * (rng.random() < 0.6)
    settings += [f"preferred {pattern()}"] * (rng.random() < 0.2)
    files["loader/loader.conf"] = "\n".join(["timeout 0", "auto-entries no", *settings]) + "\n"
    variables = {name: pattern() for name in VARIABLES if rng.random() < 0.2}
    if "LoaderEntryLastBooted" in variables:  # only the loader writes this one, and in lower case
        variables["LoaderEntryLastBooted"] = variables["LoaderEntryLastBooted"].lower()
    return files, variables


def shell_lines(number, variables):
    lines = [f"mv \\case{number}\\loader \\loader", f"mv \\case{number}\\EFI\\Linux \\EFI\\Linux"]
    for name in [*VARIABLES, "LoaderEntrySelected"]:
        lines.append(f"setvar {name} -guid {LOADER_GUID} =")
    for name, text in variables.items():
        value = (text + "\0").encode("utf-16-le").hex()
        lines.append(f"setvar {name} -guid {LOADER_GUID} -nv -bs -rt ={value}")
    return lines + [
        "\\EFI\\systemd\\systemd-bootx64.efi",
        f"setvar LoaderEntrySelected -guid {LOADER_GUID} >a \\chosen{number}",
        f"mv \\loader \\case{number}\\loader",
        f"mv \\EFI\\Linux \\case{number}\\EFI\\Linux",
    ]


def ask_systemd_boot(folder, cases):
    """The id of the entry that it selects in each case."""
    partition, disk = folder / "partition", folder / "disk"
    script = ["@echo -off", "fs0:"]
    for number, (files, variables) in enumerate(cases):
        for name, content in {**files, "EFI/Linux/README": "none"}.items():
            write(partition / f"case{number}" / name, content)
        script += shell_lines(number, variables)
    write(partition / "startup.nsh", "\r\n".join([*script, "reset -s", ""]))
    write(partition / "vmlinuz", "not a kernel")
    shutil.copy(LOADER, write(partition / "EFI/systemd/systemd-bootx64.efi", ""))
    subprocess.run(["mformat", "-i", disk, "-C", "-T", "65536", "::"], check=True)
    subprocess.run(["mcopy", "-i", disk, "-s", *partition.iterdir(), "::"], check=True)
    shutil.copy("/usr/share/OVMF/OVMF_VARS_4M.fd", folder / "variables")
    # The loader pauses for 3 s after each error. With -icount, the guest's clock runs ahead of ours.
    subprocess.run(
        "qemu-system-x86_64 -accel tcg -icount shift=10,sleep=off -machine q35 -m 256 -nic none "
        f"-vga none -display none -no-reboot -serial file:{folder}/console "
        "-drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.fd "
        f"-drive if=pflash,format=raw,file={folder}/variables "
        f"-drive if=virtio,format=raw,file={disk}".split(),
        check=True,
        timeout=300 + 10 * len(cases),
    )
    for number in range(len(cases)):
        text = subprocess.run(
            ["mtype", "-i", disk, f"::chosen{number}"], capture_output=True, text=True
        ).stdout
        yield bytes.fromhex(text.split("Bytes")[1]).decode("utf-16-le").rstrip("\0")


def test_generated_entries(tmp_path, seed, scale):
    cases = [generate(random.Random(f"{seed} {number}")) for number in range(25 * scale)]
    answered = 0
    for number, ((files, variables), selected) in enumerate(zip(cases, ask_systemd_boot(tmp_path, cases))):
        root = make_machine(tmp_path / str(number))
        for name, content in files.items():
            write(root / "efi" / name, content)
        shutil.copy(LOADER, write(root / "efi/EFI/systemd/systemd-bootx64.efi", ""))
        for name, text in {**variables, "LoaderInfo": "systemd-boot"}.items():
            efi_variable(root, name, text)
        ours = next_boot(root)
        answered += ours["known"]
        if not ours["known"]:
            assert "whole file name" in ours["reason"], root
            efi_variable(root, "LoaderEntrySelected", selected)
            ours = next_boot(root)
        assert (ours["entry"] or "").lower() == selected, root
    print(f"systemd-boot: {answered} of {len(cases)} answered, all rightly; the rest once it had booted them")
    assert answered > 0.7 * len(cases)
