"""Debian's node_exporter, Prometheus, Alertmanager and journal upload, on a container's loopback."""

import json
import shutil

from machines import Container
from support import SOURCE, wait_for, write
from test_service import audit_a_capture, boot_with_nopti, received, restart, start_receiver

PROMETHEUS = """
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [/usr/share/mitaudit/examples/mitaudit.rules.yml]
alerting: {alertmanagers: [{static_configs: [{targets: ["127.0.0.1:9093"]}]}]}
scrape_configs: [{job_name: node, static_configs: [{targets: ["127.0.0.1:9100"]}]}]
"""
START = """
sed -E 's/(group_wait|group_interval): .*/\\1: 1s/' /usr/share/mitaudit/examples/alertmanager.yml >/opt/am.yml
systemd-run --uid prometheus prometheus-node-exporter --web.listen-address 127.0.0.1:9100 \
    --collector.disable-defaults --collector.textfile
systemd-run prometheus-alertmanager --web.listen-address 127.0.0.1:9093 --cluster.listen-address= \
    --config.file /opt/am.yml
systemd-run prometheus --web.listen-address 127.0.0.1:9090 --config.file /opt/prometheus.yml \
    --rules.alert.resend-delay 1s
"""
RULES = ["MitauditWeakened", "MitauditFinding"]


def last_words(container):
    return {item["groupLabels"]["alertname"]: item["status"] for item in received(container)}


def test_a_weakened_machine_reaches_the_receiver_and_resolves(container):
    audit_a_capture(container)
    write(container.root / "opt/prometheus.yml", PROMETHEUS)
    write(
        container.root / "etc/mitaudit/mitaudit.conf.d/metrics.conf",
        "[metrics]\ndirectory = /var/lib/prometheus/node-exporter\n",
    )
    container.start().install().sh(START)
    start_receiver(container)
    container.await_success(
        "curl -s 127.0.0.1:9090/api/v1/query -d query=mitaudit_vulnerability_info | grep mds"
    )
    assert "node_textfile_scrape_error 0" in container.sh("curl -s 127.0.0.1:9100/metrics")
    assert received(container) == []

    boot_with_nopti(container)
    restart(container)
    wait_for(lambda: last_words(container) == dict.fromkeys(RULES, "firing"), 90)
    [firing] = [item for item in received(container) if item["groupLabels"]["alertname"] == RULES[0]]
    assert firing["groupLabels"] == {"alertname": "MitauditWeakened", "update": "new parameter nopti"}
    container.sh("promtool check metrics < /var/lib/prometheus/node-exporter/mitaudit.prom")

    boot_with_nopti(container, off=False)
    restart(container)
    wait_for(lambda: last_words(container) == dict.fromkeys(RULES, "resolved"), 90)

    shutil.copy(SOURCE / "tests/lab/rules_test.yml", container.root / "usr/share/mitaudit/examples")
    container.sh("promtool test rules /usr/share/mitaudit/examples/rules_test.yml")


def test_fleet_reads_what_journal_upload_delivered(container, workshop):
    with Container(workshop / "second", "second") as second:
        audit_a_capture(second)
        second.start().install().await_entries("cost")
        boot_with_nopti(second)
        restart(second)
        second.stop()
        shutil.copytree(second.root / "var/log/journal", container.root / "opt/second")

    audit_a_capture(container)
    container.start().install().await_entries("cost")
    container.sh(
        "mkdir /opt/remote; systemd-run /lib/systemd/systemd-journal-remote "
        "--listen-http=127.0.0.1:19532 --output=/opt/remote"
    )
    upload = "/lib/systemd/systemd-journal-upload --url=http://127.0.0.1:19532 --follow=no"
    container.await_success(f"journalctl --sync; {upload}")
    container.sh(f"{upload} --directory=/opt/second")
    container.sh("head -c 5000 /opt/remote/*.journal > /opt/cut; mv /opt/cut /opt/remote/cut.journal")

    def both_hosts():
        fleet = json.loads(container.sh("mitaudit fleet --json /opt/remote 2>/dev/null"))
        return fleet if fleet["alerts"] else None

    fleet = wait_for(both_hosts, pause=0.5)
    assert fleet["hosts"] == 2
    assert [(row["update"], row["host_names"]) for row in fleet["alerts"]] == [
        ("new parameter nopti", ["second"])
    ]
    assert [(row["flaws"], row["host_names"]) for row in fleet["weaker"]] == [(["meltdown"], ["second"])]
    assert len(fleet["skipped"]) == 1 and "cut.journal" in fleet["skipped"][0]
