"""The Debian package: install, upgrade, purge, golden images and Ansible."""

import json
import shutil
import subprocess

from machines import first_package, package
from support import only, write
from test_service import KEEPING_HOOK, ON_THE_CAPTURE, audit_a_capture, boot_with_nopti, restart

LEFTOVERS = (
    "find / -xdev -name '*mitaudit*' -not -path '/opt/*'; find /run -name '*mitaudit*'\n"
    "grep -l mitaudit /etc/passwd /etc/group /var/lib/systemd/catalog/database || true"
)


def test_install_upgrade_and_purge(container):
    audit_a_capture(container)
    container.start().install().await_entries("cost")
    container.sh("systemctl is-enabled mitaudit; journalctl --list-catalog | grep mitaudit")

    container.sh(
        "printf '[metrics]\\ndirectory = /var/lib/prometheus/node-exporter\\n' "
        ">> /etc/mitaudit/mitaudit.conf; systemctl reload mitaudit"
    )
    container.await_success("grep mitaudit_info /var/lib/prometheus/node-exporter/mitaudit.prom")
    boot_with_nopti(container)
    restart(container)
    [alert] = container.entries("change")

    old_pid = container.sh("systemctl show -P MainPID mitaudit")
    container.sh(
        "dpkg-deb -R /opt/mitaudit.deb /opt/next; sed -i '/^Version:/s/$/.1/' /opt/next/DEBIAN/control\n"
        "dpkg-deb -b /opt/next /opt/next.deb; dpkg -i /opt/next.deb"
    )
    container.await_entries("cost", 3)
    assert container.sh("systemctl show -P MainPID mitaudit") not in (old_pid, "0\n")
    assert "1 open alert" in container.entries("status")[-1]["MESSAGE"]
    assert container.entries("change") == [alert] and container.entries("trouble") == []
    assert "/var/lib/prometheus" in container.sh("mitaudit config")

    container.sh("rm -r /etc/systemd/system/mitaudit.service.d; dpkg --purge mitaudit")
    assert container.sh(LEFTOVERS) == ""
    assert container.sh("systemctl list-units --no-legend 'mitaudit*'") == ""


def test_an_open_alert_outlives_the_upgrade_from_the_first_release_and_the_way_back(container):
    audit_a_capture(container)
    container.start().install(first_package()).await_entries("cost")
    container.sh(KEEPING_HOOK)
    boot_with_nopti(container)
    restart(container)
    [alert] = container.entries("change")
    container.await_success("test -s /var/lib/mitaudit-hook/events")
    history = container.sh("mitaudit history")

    for deb in (package(), first_package(), package()):
        known = container.entries()
        container.install(deb).await_entries("cost", len(only(known, "cost")) + 1)
        container.sh('cmp /usr/bin/mitaudit "/proc/$(systemctl show -P MainPID mitaudit)/exe"')
        events = {entry.get("MITAUDIT_EVENT") for entry in container.entries()[len(known):]}
        assert events <= {None, "status", "policy", "cost"}
        assert alert["MITAUDIT_ALERT_ID"] in container.sh(f"{ON_THE_CAPTURE} check", 2)
        assert container.sh("mitaudit history") == history

    boot_with_nopti(container, off=False)
    restart(container)
    container.await_success("grep resolved /var/lib/mitaudit-hook/events")
    assert container.sh("jq -r '.event + .id' /var/lib/mitaudit-hook/events").split() == [
        event + alert["MITAUDIT_ALERT_ID"] for event in ("change", "resolved")
    ]


def test_a_golden_image(container):
    shutil.copy(package(), container.root / "opt/mitaudit.deb")
    subprocess.run(
        ["chroot", container.root, "dpkg", "-i", "/opt/mitaudit.deb"], check=True, capture_output=True
    )
    assert not (container.root / "var/lib/mitaudit").exists()
    container.start().await_entries("status")
    assert "mitaudit status FLAW" in container.sh("journalctl -x -u mitaudit")

    # Cloned after it ran: the same state under another machine id.
    container.stop()
    write(container.root / "etc/machine-id", "c" * 32 + "\n")
    [reset] = container.start().await_entries("reset")
    assert reset["PRIORITY"] == "5" and container.entries("change") == []


def test_the_ansible_example(container):
    shutil.copy(package(), container.root / "opt/mitaudit.deb")
    container.start().sh(
        "dpkg-deb -x /opt/mitaudit.deb /opt/files; cd /opt/files/usr/share/mitaudit/examples\n"
        "ansible-playbook -i desk1, -c local -e package=/opt/mitaudit.deb mitaudit.yml"
    )
    fleet = json.loads(container.sh("mitaudit fleet --json /opt/files/usr/share/mitaudit/examples/reports"))
    assert fleet["hosts"] == 1 and fleet["groups"][0]["host_names"] == ["lab"]
    assert "accept_unfixable = yes" in container.sh("mitaudit config")
