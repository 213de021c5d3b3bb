"""The notification, in logins under real systemd, with Xvfb and dunst."""

import json
import os
import shutil

import pytest
from machines import Container
from support import wait_for, write
from test_service import audit_a_capture, boot_with_nopti, restart

CONTACT = "Help desk <it@example.org>, R&D wing"
# What a display manager's session script does before it starts the desktop.
PREPARE = "dbus-update-activation-environment --systemd DISPLAY XDG_CURRENT_DESKTOP"
DESKTOPS = {
    "XFCE": "exec xfce4-session",
    # Plasma leaves the autostart files to systemd's generator, which this stands for.
    "KDE": "systemctl --user start desktop.target; exec sleep infinity",
}
DESKTOP_TARGET = "[Unit]\nBindsTo=graphical-session.target\nWants=xdg-desktop-autostart.target\n"


class Login:
    def __init__(self, machine, user="desk", desktop="XFCE"):
        self.machine, self.user = machine, user
        self.uid = int(machine.sh(f"id -u {user}"))
        machine.sh(
            f"systemd-run -q -p PAMName=login -p User={user} -E XDG_SESSION_TYPE=x11 -E DISPLAY=:7 "
            f"-E XDG_CURRENT_DESKTOP={desktop} sh -c '{PREPARE}; {DESKTOPS[desktop]}'"
        )
        machine.await_success(self.as_user("systemctl --user show-environment | grep DISPLAY"))

    def as_user(self, script):
        return (
            f"runuser -u {self.user} -- env XDG_RUNTIME_DIR=/run/user/{self.uid} DISPLAY=:7 sh -c '{script}'"
        )

    def sh(self, script):
        return self.machine.sh(self.as_user(script))

    def shown(self):
        return int(self.sh("dunstctl count displayed"))

    def await_shown(self, count):
        wait_for(lambda: self.shown() == count, 60, pause=0.5)

    def closed(self):
        return json.loads(self.sh("dunstctl history"))["data"][0]

    def notify_again(self):
        self.sh("systemctl --user start mitaudit-notify.service; mitaudit helper notify-at-login")

    def end(self):
        self.machine.sh(f"loginctl terminate-user {self.user}")
        self.machine.await_success(f"! pgrep -u {self.user}", 120)


@pytest.fixture
def machine(workshop):
    with Container(workshop / "root", recipe="desktop") as machine:
        audit_a_capture(machine)
        write(machine.root / "etc/systemd/user/desktop.target", DESKTOP_TARGET)
        write(machine.root / "etc/mitaudit/mitaudit.conf.d/site.conf", f"[notify]\ncontact = {CONTACT}\n")
        machine.start().install().await_entries("cost")
        machine.sh("systemd-run -q Xvfb :7 -ac -nolisten tcp -screen 0 800x300x24 -fbdir /opt")
        machine.await_success("test -S /tmp/.X11-unix/X7")
        yield machine


def boot(machine, with_loss):
    boot_with_nopti(machine, off=with_loss)
    restart(machine)


def test_a_loss_shows_at_login_and_while_logged_in_until_it_ends(machine):
    boot(machine, with_loss=True)
    login = Login(machine)
    # Before anything else has woken the server.
    machine.await_success(f"test -s /run/user/{login.uid}/mitaudit-notified")
    login.await_shown(1)
    machine.await_success("! pgrep -u desk mitaudit")
    if os.environ.get("MITAUDIT_SCREENSHOT"):
        shutil.copy(machine.root / "opt/Xvfb_screen0", os.environ["MITAUDIT_SCREENSHOT"])

    # Once in a login, even if it was clicked away, and the service starts anew.
    login.sh("dunstctl close")
    restart(machine)
    login.notify_again()
    [notification] = login.closed()
    body = notification["body"]["data"]
    assert login.shown() == 0 and "Meltdown" in body
    assert body.endswith("Help desk &lt;it@example.org&gt;, R&amp;D wing")

    login.end()
    login = Login(machine, desktop="KDE")
    login.await_shown(1)
    boot(machine, with_loss=False)
    login.await_shown(0)

    boot(machine, with_loss=True)
    login.await_shown(1)
    machine.sh("mitaudit ack")
    login.await_shown(0)
    assert machine.entries("status")[-1]["MITAUDIT_STATE"] == "critical"

    # Open, but no longer news: as on a machine that was always so.
    other = Login(machine, user="other")
    other.notify_again()
    assert other.shown() == 0


def test_silence_for_a_system_user_without_a_server_and_when_switched_off(machine):
    boot(machine, with_loss=True)
    service = Login(machine, user="service")
    assert service.shown() == 0
    service.sh("mitaudit helper notify-at-login")
    assert service.shown() == 0

    login = Login(machine)
    login.await_shown(1)
    write(machine.root / "etc/mitaudit/mitaudit.conf.d/site.conf", "[notify]\nlogin = no\n")
    machine.sh("systemctl reload mitaudit")
    login.await_shown(0)

    machine.sh("rm /etc/mitaudit/mitaudit.conf.d/site.conf $(grep -rl dunst /usr/share/dbus-1/services)")
    machine.sh("systemctl reload mitaudit")
    login.await_shown(1)
    other = Login(machine, user="other", desktop="KDE")
    assert other.sh("mitaudit helper notify-at-login") == ""
    other.notify_again()
    assert other.sh("systemctl --user list-units --failed --no-legend mitaudit\\*") == ""
    machine.await_success("! pgrep -u other mitaudit")
