"""One guest's life: real GRUB, real kernels, real udev and the real package."""

import json

from machines import Guest
from test_service import KEEPING_HOOK

ASK_PROBE = (
    'perl -MIO::Socket::UNIX -e \'$s = IO::Socket::UNIX->new("/run/mitaudit/probe") or die $!; '
    "$s->shutdown(1); print <$s>'"
)


def critical(guest):
    return [entry for entry in guest.entries() if int(entry["PRIORITY"]) <= 2]


def reboot(guest):
    guest.reboot()
    guest.await_entries("cost")
    assert guest.entries("trouble") == []


def test_a_machine_through_updates(workshop):
    # 6.1 does not know retbleed=stuff and 6.12 does, so that the update itself changes a line.
    with Guest(workshop, "retbleed=stuff") as guest:
        guest.boot()

        # Installed on the older kernel.
        guest.sh("dpkg -i /opt/mitaudit.deb" + KEEPING_HOOK)
        [status] = guest.await_entries("status")
        assert status["MITAUDIT_KERNEL"].startswith("6.1.")
        assert guest.entries("change") == critical(guest) == []
        probed = json.loads(guest.sh(ASK_PROBE))
        assert probed["context"]["seccomp"] is False
        # Emulation is never quiet, but a loopback that the unit had blocked would give another reason.
        probes = probed["cores"][0]["probes"]
        assert probes["tcp"].get("reason", "not quiet").count("not quiet") == 1, probes["tcp"]
        assert "does not need it" in probes["switch_ibpb"]["reason"]

        # Another flavour of the same release: a harmless update.
        guest.sh("mv /opt/cloud/* /boot/ && update-grub")
        reboot(guest)
        [update] = guest.entries("update")
        assert guest.entries("change") == [] and update["PRIORITY"] == "6"
        assert update["MITAUDIT_BEFORE"] == status["MITAUDIT_KERNEL"]
        assert update["MITAUDIT_AFTER"] == guest.sh("uname -r").strip() != status["MITAUDIT_KERNEL"]
        assert "protection unchanged" in guest.sh("mitaudit history")

        # The newer kernel.
        guest.sh("mv /opt/newer/* /boot/ && update-grub")
        assert json.loads(guest.sh("mitaudit next-boot --json", None))["kernel"].startswith("6.12.")
        assert guest.entries("next-boot") == []
        reboot(guest)
        [change] = guest.entries("change")
        assert (change["MITAUDIT_CAUSE"], critical(guest)) == ("kernel", [])
        assert change["MITAUDIT_AFTER"].startswith("6.12.")

        # The warning comes before the reboot, though only root can read the menu.
        guest.sh(
            "sed -i 's/ quiet / quiet mitigations=off /' /etc/default/grub && update-grub\n"
            "chmod 600 /boot/grub/grub.cfg; chmod 700 /boot/grub"
        )
        [warning] = guest.await_entries("next-boot")
        assert warning["PRIORITY"] == "4" and "mitigations=off" in warning["MESSAGE"]
        assert "The next boot will weaken" in guest.sh("runuser -u nobody -- mitaudit check", 1)
        assert len(guest.entries("next-boot")) == 1
        assert "the next boot will weaken" in guest.sh("cat /run/motd.d/mitaudit")

        reboot(guest)
        [alert] = critical(guest)
        assert alert["MITAUDIT_WEAKENED"] == warning["MITAUDIT_WEAKENED"]
        assert "meltdown" in alert["MITAUDIT_WEAKENED"] and alert["MITAUDIT_CAUSE"] == "cmdline"
        guest.await_success(f"grep {alert['MITAUDIT_ALERT_ID']} /var/lib/mitaudit-hook/events")
        guest.sh("mitaudit check", 2)

        guest.sh("sed -i 's/ mitigations=off//' /etc/default/grub && update-grub")
        reboot(guest)
        [resolved] = guest.entries("resolved")
        assert resolved["MITAUDIT_ALERT_ID"] == alert["MITAUDIT_ALERT_ID"]
        guest.sh("mitaudit check", 1)

        # The timer is minutes away, so only udev can bring these in time.
        count = len(guest.entries("change"))
        for state, field in [("off", "MITAUDIT_STRENGTHENED"), ("on", "MITAUDIT_WEAKENED")]:
            guest.sh(f"echo {state} > /sys/devices/system/cpu/smt/control")
            count += 1
            changes = guest.await_entries("change", count, seconds=20)
            assert len(changes) == count
            assert changes[-1]["MITAUDIT_CAUSE"] == "smt" and "mds" in changes[-1][field]

        # A clock that jumps, as it does on resume, starts an audit and raises nothing.
        guest.sh("date -s '+2 days'")
        guest.await_success(
            'test "$(jq -r .time /var/lib/mitaudit/heartbeat | cut -c1-10)" = "$(date -uI)"', 20
        )
        assert len(guest.entries("change")) == count and guest.entries("trouble") == []
