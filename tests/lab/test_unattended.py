"""The manual's recipe, with the real unattended-upgrades and a repository on the container's disk."""

import re
import textwrap

import pytest
from machines import Container
from support import SOURCE, make_machine, write
from test_updates import SHOWN

KERNEL = "6.12.9-1-amd64"
SETTINGS = """
APT::Periodic::Update-Package-Lists "always";
APT::Periodic::Unattended-Upgrade "always";
Unattended-Upgrade::Origins-Pattern { "origin=site"; };
Unattended-Upgrade::Automatic-Reboot "true";
Unattended-Upgrade::Automatic-Reboot-Time "+600";
Unattended-Upgrade::OnlyOnACPower "false";
Unattended-Upgrade::Skip-Updates-On-Metered-Connections "false";
"""
# No network, battery or rate limit holds the daily run up.
AT_ONCE = "[Unit]\nConditionACPower=\nStartLimitIntervalSec=0\n[Service]\nExecStartPre=\n"
PUBLISH = """
cd /opt/repository; dpkg-deb --build /opt/tuning .; apt-ftparchive packages . >Packages
apt-ftparchive -o APT::FTPArchive::Release::Origin=site release . >/opt/Release; mv /opt/Release .
apt-get -qq update
"""


def menu(parameters):
    return f"menuentry Debian {{\nlinux /boot/vmlinuz-{KERNEL} root=/dev/vda {parameters}\n}}\n"


class Site:
    def __init__(self, machine):
        self.machine, self.version = machine, 0

    def publish(self, grub_cfg):
        """A package that rewrites the menu and asks for a reboot, as a kernel's does."""
        self.version += 1
        folder = self.machine.root / "opt/tuning"
        control = f"Package: tuning\nVersion: {self.version}\nArchitecture: all\n"
        write(folder / "DEBIAN/control", control + "Maintainer: none\nDescription: none\n")
        write(folder / "DEBIAN/postinst", "#!/bin/sh\ntouch /run/reboot-required\n", 0o755)
        write(folder / "boot/grub/grub.cfg", grub_cfg)
        self.machine.sh(PUBLISH)

    def daily_run_reboots(self):
        self.machine.sh("systemctl start apt-daily-upgrade.service")
        assert self.machine.sh("dpkg-query -W -f '${Version}' tuning") == str(self.version)
        is_scheduled = self.machine.execute("grep MODE=reboot /run/systemd/shutdown/scheduled")[0] == 0
        self.machine.sh("shutdown -c")
        return is_scheduled

    def said(self):
        entries = self.machine.entries()
        return [entry["MESSAGE"] for entry in entries if entry["SYSLOG_IDENTIFIER"] == "mitaudit-hold-reboot"]


@pytest.fixture
def site(workshop):
    with Container(workshop / "root", recipe="desktop") as machine:
        for path in machine.root.glob("etc/apt/sources.list.d/*"):
            path.unlink()
        write(machine.root / "etc/apt/sources.list", "deb [trusted=yes] file:/opt/repository ./\n")
        write(machine.root / "etc/apt/apt.conf.d/60site", SETTINGS)
        write(machine.root / "etc/systemd/system/apt-daily-upgrade.service.d/at-once.conf", AT_ONCE)
        write(machine.root / f"boot/vmlinuz-{KERNEL}", "")
        (machine.root / "opt/repository").mkdir()
        make_machine(
            machine.root / "opt/shown", {"mds": "Vulnerable; SMT vulnerable"}, cmdline="BOOT_IMAGE=/x mds=off"
        )
        machine.start().install().await_entries("status")
        # Its sandbox has a /proc of its own, and would not see the desktop.
        machine.sh("systemctl stop mitaudit; rm -r /var/lib/mitaudit/*")
        for path in SHOWN:
            machine.sh(f"mount --bind /opt/shown/{path} /{path}")
        yield Site(machine)


def test_only_a_foreseen_loss_holds_the_reboot(site):
    manual = (SOURCE / "docs/updates.md").read_text()
    site.machine.sh(textwrap.dedent(re.search(r"run as root:\n\n((    .*\n)+)", manual)[1]))
    site.publish(menu("mds=off"))
    site.machine.sh("apt-get -qq install tuning; rm /run/reboot-required")
    assert not site.daily_run_reboots() and site.said() == []

    site.publish(menu("mds=off nopti"))
    assert not site.daily_run_reboots() and not site.daily_run_reboots()
    [held] = site.said()
    assert held.startswith("The automatic reboot is held.") and "Meltdown" in held and "nopti" in held

    # Mended by hand, so that apt does not run.
    write(site.machine.root / "boot/grub/grub.cfg", menu("mds=off"))
    assert site.daily_run_reboots()
    assert site.said() == [held, "The automatic reboot is no longer held."]

    site.publish(menu(""))
    assert site.daily_run_reboots() and "strengthen" in site.machine.sh("mitaudit next-boot", 1)
    site.publish("menuentry Other {\nchainloader +1\n}\n")
    assert site.daily_run_reboots() and "Cannot tell" in site.machine.sh("mitaudit next-boot", 2)

    # With the flag still there from before.
    site.publish(menu("mitigations=off"))
    assert not site.daily_run_reboots()
    site.machine.sh("ln -sf /bin/false /usr/bin/mitaudit")
    assert site.daily_run_reboots()
