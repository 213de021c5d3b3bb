"""The service on a root file system that is full: a real ext4, with /tmp on it."""

import subprocess

import pytest
from machines import Container
from support import write
from test_service import ON_THE_CAPTURE, audit_a_capture, boot_with_nopti, restart

# Root fills it, so the reserved blocks go too.
FILL = """
journalctl --relinquish-var; sync -f /
for size in 256M 16M 1M 64K 4K; do
    while fallocate -l $size "$(mktemp /opt/filler.XXXXXX)"; do :; done
done 2>/dev/null
while mktemp -d /opt/filler.XXXXXX; do :; done >/dev/null 2>&1
"""
# It needs a temporary file, as a here-document may.
HOOK = '#!/bin/sh -e\nf=$(mktemp); jq -r .id > "$f"; echo "got $(cat "$f")"\n'


@pytest.fixture
def disk(workshop):
    image, folder = workshop / "disk", workshop / "mounted"
    folder.mkdir()
    subprocess.run(["mkfs.ext4", "-q", "-b", "4096", image, "1500M"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["mount", "-o", "loop,nobarrier", image, folder], check=True)
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_the_service_starts_and_alerts_go_out(disk):
    with Container(disk / "root") as container:
        audit_a_capture(container)
        container.start().install().await_entries("cost")
        write(container.root / "etc/mitaudit/hooks.d/tell", HOOK, 0o755)
        container.sh("systemctl stop mitaudit")
        boot_with_nopti(container)
        container.sh(FILL)
        assert "No space left" in container.sh("mkdir /tmp/more", 1)

        restart(container)
        [alert] = container.entries("change")
        alert_id = alert["MITAUDIT_ALERT_ID"]
        container.await_success(f"journalctl -u 'mitaudit-hook@*' | grep 'tell: got {alert_id}'")
        assert "was lost" in container.sh("cat /run/motd.d/mitaudit")
        assert f"alert {alert_id}" in container.sh(f"{ON_THE_CAPTURE} check", 2)
        assert "cannot save its state" in container.sh(f"runuser -u nobody -- {ON_THE_CAPTURE} check", 2)
        restart(container)
        assert {entry["MITAUDIT_TOPIC"] for entry in container.entries("trouble")} == {"disk"}
        assert container.sh("systemctl list-units --failed --no-legend 'mitaudit*'") == ""

        container.sh("rm -r /opt/filler.*; systemctl reload mitaudit")
        container.await_success(f"grep -q {alert_id} /var/lib/mitaudit/state.json")
        assert container.entries("change") == [alert]
