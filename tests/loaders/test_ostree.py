"""Deployments that Debian's ostree stages, and the entries that it then writes at shutdown."""

import os
import random
import re
import subprocess

import pytest
from boot_files import next_boot
from support import make_machine, write

PARAMETERS = ["nopti", "mds=off", "nosmt", "tsx=on", "mitigations=off", "retbleed=off"]

# ostree stages only on a system that it has booted, which it knows by its root being a deployment. The
# mounts exist only in this command's own namespaces, and a systemctl that does nothing stands in for systemd.
BOOTED = """
cd "$1"; root=$PWD; booted=$2; shift 2
mount --bind "$booted" "$booted"
mount --bind "$root" "$booted/sysroot"
for folder in boot run; do mount --bind "$root/$folder" "$booted/$folder"; done
for folder in usr dev; do mount --rbind "/$folder" "$booted/$folder"; done
mount -t proc proc "$booted/proc"
PATH=/sysroot/tools:$PATH exec chroot "$booted" ostree admin "$@"
"""


def ostree(*arguments):
    subprocess.run(["ostree", *map(str, arguments)], check=True, capture_output=True)


def commit(root, release):
    tree = root.parent / release
    for name in ("vmlinuz", "initramfs.img"):
        write(tree / "usr/lib/modules" / release / name, f"{name} {release}")
    write(tree / "usr/lib/os-release", 'ID=os\nPRETTY_NAME="OS"\n')
    write(tree / "usr/etc/os-release", 'ID=os\nPRETTY_NAME="OS"\n')
    for folder in ("sysroot", "boot", "run", "dev", "proc", "var", "tmp"):
        (tree / folder).mkdir()
    for link in ("bin", "lib", "lib64", "sbin"):
        (tree / link).symlink_to(f"usr/{link}")
    (tree / "ostree").symlink_to("sysroot/ostree")
    ostree("commit", f"--repo={root}/ostree/repo", "--branch=os", tree)


@pytest.fixture
def root(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("staging a deployment needs root")
    yield make_machine(tmp_path / "root")
    # ostree makes its deployments immutable.
    subprocess.run(["chattr", "-f", "-i", *tmp_path.glob("root/ostree/deploy/os/deploy/*.[0-9]")])


@pytest.mark.parametrize("number", range(6))
def test_a_staged_deployment(root, seed, number):
    rng = random.Random(f"{seed} {number}")
    old, new = rng.sample(PARAMETERS, 2), rng.sample(PARAMETERS, 3)
    ostree("admin", "init-fs", "--modern", root)
    ostree("admin", "os-init", f"--sysroot={root}", "os")
    ostree("config", f"--repo={root}/ostree/repo", "set", "sysroot.bootloader", "none")
    commit(root, "6.12.9")
    ostree("admin", "deploy", f"--sysroot={root}", "--os=os", *(f"--karg={word}" for word in old), "os")
    [booted] = root.glob("ostree/deploy/os/deploy/*.0")
    write(root / "boot/grub2/grub.cfg", "blscfg\n")
    write(root / "run/ostree-booted", "")
    write(root / "tools/systemctl", "#!/bin/sh\n", 0o755)

    def admin(*arguments):
        result = subprocess.run(
            ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", BOOTED, "sh", root, booted, *arguments],
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr

    commit(root, "6.12.10")
    # The record's offsets take one byte or two, by its length.
    options = [
        [],
        [f"--karg-append={word}" for word in new],
        [f"--karg-append=padding={'x' * rng.randint(200, 600)}", f"--karg-append={new[0]}"],
    ]
    admin("deploy", "--stage", *options[number % 3], "os")
    staged = next_boot(root)
    assert (staged["loader"], staged["kernel"]) == ("ostree", "6.12.10"), staged["reason"]

    admin("finalize-staged")
    [entry] = [text for path in root.glob("boot/loader/entries/*") if "6.12.10" in (text := path.read_text())]
    written = [word for word in re.search("^options (.*)", entry, re.M)[1].split() if word in PARAMETERS]
    assert staged["typed"] == written and set(old) <= set(written)
    finalized = next_boot(root)
    assert (finalized["loader"], finalized["kernel"], finalized["typed"]) == ("grub", "6.12.10", written)
