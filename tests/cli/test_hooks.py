import json
import socket
import threading

from support import SOURCE, wait_for, write

NO_PTI = {"meltdown": "Vulnerable"}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_hooks_get_alerts_and_resolutions(desk):
    log = desk.folder / "events"
    desk.hook("keep it; $(true)", f"cat >> {log}")
    desk.hook("keep.dpkg-old", f"cat >> {log}")
    desk.hook("not-executable", f"cat >> {log}").chmod(0o644)
    desk.audit()
    desk.boot({"retbleed": "Mitigation: Stuffing"}).audit()
    assert lines(log) == []

    [change] = desk.boot(NO_PTI, cmdline="nopti").audit("change")
    desk.boot().audit()
    alert, resolved = lines(log)
    assert {
        "schema": 1,
        "event": "change",
        "id": change["MITAUDIT_ALERT_ID"],
        "severity": "critical",
        "causes": ["cmdline"],
        "message": change["MESSAGE"],
    }.items() <= alert.items()
    assert (alert["host"]["name"], alert["changes"][0]["after"]) == ("desk", "Vulnerable")
    assert (resolved["event"], resolved["id"]) == ("resolved", alert["id"])


def test_only_the_hook_that_failed_is_tried_again_also_after_a_reboot(audited):
    good, late, network = (audited.folder / name for name in ("good", "late", "network"))
    audited.hook("good", f"cat >> {good}")
    audited.hook("late", f"test -e {network} && cat >> {late}")
    assert "late exited with status 1" in audited.boot(NO_PTI).audit("trouble")[0]["MESSAGE"]
    network.touch()
    for _ in range(2):
        assert audited.boot(NO_PTI).audit("trouble") == []
    assert len(lines(good)) == 1 and lines(late) == lines(good)


def test_a_hook_that_hangs_holds_up_nothing(audited):
    log, pid = audited.folder / "events", audited.folder / "pid"
    audited.configure("[hooks]\ntimeout = 4s\n")
    audited.hook("a-hangs", f"sleep 1000 & echo $! > {pid}; wait")
    audited.hook("b-works", f"cat >> {log}")
    with audited.boot(NO_PTI).daemon() as daemon:
        wait_for(lambda: lines(log))
        audited.run("ack")
        assert daemon.entries("ack") and not daemon.entries("trouble")
        assert "a-hangs passed its time limit" in daemon.await_entries("trouble")[0]["MESSAGE"]
        status = audited.folder.joinpath(f"/proc/{pid.read_text().strip()}/status")
        wait_for(lambda: not status.exists() or "zombie" in status.read_text())


def serve_one_mail(listener, received):
    with listener.accept()[0] as connection, connection.makefile("rwb", buffering=0) as stream:
        stream.write(b"220 test\r\n")
        for line in stream:
            if line.startswith(b"DATA"):
                stream.write(b"354 go on\r\n")
                received.extend(iter(stream.readline, b".\r\n"))
            stream.write(b"221 bye\r\n" if line.startswith(b"QUIT") else b"250 ok\r\n")


def test_the_mail_example(audited):
    received = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=serve_one_mail, args=(listener, received), daemon=True)
        server.start()
        example = (SOURCE / "conf/hooks/mail").read_text().replace(":25", f":{listener.getsockname()[1]}")
        write(audited.folder / "etc/hooks.d/mail", example, 0o755)
        assert audited.boot(NO_PTI, cmdline="nopti").audit("trouble") == []
        server.join(30)
    mail = b"".join(received).decode()
    assert "Subject: mitaudit on desk: critical" in mail and "  before: Mitigation: PTI\r\n" in mail
