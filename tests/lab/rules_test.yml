rule_files: [mitaudit.rules.yml]
evaluation_interval: 1m

tests:
  - name: one update on three hosts is one alert, another cause is another
    interval: 1m
    input_series:
      - {series: 'mitaudit_alert_info{instance="a",severity="critical",cause="kernel",update="kernel 6.9"}', values: 1x5}
      - {series: 'mitaudit_alert_info{instance="b",severity="critical",cause="kernel",update="kernel 6.9"}', values: 1x5}
      - {series: 'mitaudit_alert_info{instance="c",severity="critical",cause="kernel",update="kernel 6.9"}', values: 1x5}
      - {series: 'mitaudit_alert_info{instance="d",severity="warning",cause="kernel",update="kernel 6.8"}', values: 1x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: MitauditWeakened
        exp_alerts:
          - exp_labels: {severity: critical, cause: kernel, update: kernel 6.9}
            exp_annotations:
              summary: "CPU protection was lost on 3 host(s): kernel 6.9"
              description: 'The query mitaudit_alert_info{severity="critical"} lists them.'
      - eval_time: 2m
        alertname: MitauditExposed
        exp_alerts:
          - exp_labels: {severity: warning, cause: kernel, update: kernel 6.8}
            exp_annotations:
              summary: "The kernel reports a new gap on 1 host(s): kernel 6.8"
              description: 'The query mitaudit_alert_info{severity="warning"} lists them.'
      - {eval_time: 20m, alertname: MitauditWeakened, exp_alerts: []}

  - name: findings count hosts, not flaws, and waived ones not at all
    interval: 1m
    input_series:
      - {series: 'mitaudit_finding_info{instance="a",codename="mds",severity="critical",remedy="parameter",waived="false"}', values: 1x5}
      - {series: 'mitaudit_finding_info{instance="a",codename="meltdown",severity="critical",remedy="parameter",waived="false"}', values: 1x5}
      - {series: 'mitaudit_finding_info{instance="b",codename="mds",severity="critical",remedy="parameter",waived="false"}', values: 1x5}
      - {series: 'mitaudit_finding_info{instance="c",codename="srbds",severity="warning",remedy="microcode",waived="true"}', values: 1x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: MitauditFinding
        exp_alerts:
          - exp_labels: {severity: critical, remedy: parameter}
            exp_annotations:
              summary: "2 host(s) break the CPU protection policy; the remedy is: parameter"
              description: 'The query mitaudit_finding_info{waived="false"} lists them.'

  - name: only a weaker next boot counts
    interval: 1m
    input_series:
      - {series: 'mitaudit_next_boot_weaker{instance="a"}', values: 0x5}
      - {series: 'mitaudit_next_boot_weaker{instance="b",cause="cmdline",update="new parameter nopti"}', values: 1x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: MitauditNextBootWeaker
        exp_alerts:
          - exp_labels: {severity: warning, cause: cmdline, update: new parameter nopti}
            exp_annotations:
              summary: "1 host(s) will be less protected after a reboot: new parameter nopti"
              description: The query mitaudit_next_boot_weaker == 1 lists them.

  - name: a cost that fell, or that rose long ago, is no alert
    interval: 1m
    input_series:
      - {series: 'mitaudit_cost_change_ratio{instance="a",probe="syscall",update="ibrs switched on"}', values: 0.6x5}
      - {series: 'mitaudit_cost_change_timestamp_seconds{instance="a"}', values: 0x5}
      - {series: 'mitaudit_cost_change_ratio{instance="b",probe="syscall",update="ibrs switched off"}', values: -0.4x5}
      - {series: 'mitaudit_cost_change_timestamp_seconds{instance="b"}', values: 0x5}
      - {series: 'mitaudit_cost_change_ratio{instance="c",probe="syscall",update="pti switched on"}', values: 0.6x5}
      - {series: 'mitaudit_cost_change_timestamp_seconds{instance="c"}', values: -400000x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: MitauditCostRose
        exp_alerts:
          - exp_labels: {severity: info, update: ibrs switched on}
            exp_annotations:
              summary: "Kernel operations became dearer on 1 host(s): ibrs switched on"
              description: The query mitaudit_cost_change_ratio > 0.1 lists them.

  - name: a stuck auditor and a lost textfile are silent, a working or switched-off host is not
    interval: 1m
    input_series:
      - {series: 'mitaudit_last_audit_timestamp_seconds{job="node",instance="stuck"}', values: 0x120}
      - {series: 'mitaudit_last_audit_timestamp_seconds{job="node",instance="working"}', values: 0+60x120}
      - {series: 'mitaudit_last_audit_timestamp_seconds{job="node",instance="lost"}', values: 0+60x50 stale}
      - {series: 'mitaudit_last_audit_timestamp_seconds{job="node",instance="off"}', values: 0+60x10 stale}
      - {series: 'up{job="node",instance="stuck"}', values: 1x120}
      - {series: 'up{job="node",instance="working"}', values: 1x120}
      - {series: 'up{job="node",instance="lost"}', values: 1x120}
      - {series: 'up{job="node",instance="off"}', values: 1x10 0x109}
    alert_rule_test:
      - {eval_time: 45m, alertname: MitauditSilent, exp_alerts: []}
      - eval_time: 100m
        alertname: MitauditSilent
        exp_alerts:
          - exp_labels: {severity: warning, job: node}
            exp_annotations:
              summary: "mitaudit has stopped auditing on 2 host(s)"
              description: Run 'systemctl status mitaudit' on them.

  - name: the gate of each kernel, also once the host that tried it is off
    interval: 1m
    input_series:
      - {series: 'mitaudit_kernel_update_info{instance="a",kernel="bad",cpu="x",weakened="true"}', values: 1x5 stale}
      - {series: 'mitaudit_kernel_waiting_info{instance="b",kernel="bad",cpu="x",weakened="false"}', values: 1x60}
      - {series: 'mitaudit_kernel_waiting_info{instance="c",kernel="bad",cpu="y",weakened="false"}', values: 1x60}
      - {series: 'mitaudit_info{instance="d",kernel="good",cpu="x"}', values: 1x5 stale}
      - {series: 'mitaudit_kernel_waiting_info{instance="e",kernel="good",cpu="x",weakened="false"}', values: 1x60}
      - {series: 'mitaudit_info{instance="f",kernel="untried",cpu="x"}', values: 1x60}
      - {series: 'mitaudit_kernel_waiting_info{instance="g",kernel="untried",cpu="y",weakened="false"}', values: 1x60}
      - {series: 'mitaudit_kernel_waiting_info{instance="h",kernel="predicted",cpu="x",weakened="true"}', values: 1x20 stale}
      - {series: 'mitaudit_alert_info{instance="i",severity="critical",cause="kernel",update="kernel acknowledged"}', values: 1x5 stale}
    promql_expr_test:
      - eval_time: 15m
        expr: kernel:mitaudit_gate:status + 0
        exp_samples:
          - {labels: '{kernel="bad"}', value: 1}
          - {labels: '{kernel="good"}', value: 0}
          - {labels: '{kernel="untried"}', value: 2}
          - {labels: '{kernel="predicted"}', value: 1}
          - {labels: '{kernel="acknowledged"}', value: 1}
    alert_rule_test:
      - eval_time: 50m
        alertname: MitauditRolloutWeakens
        exp_alerts:
          - exp_labels: {severity: critical, kernel: bad, update: kernel bad}
            exp_annotations:
              summary: "Kernel bad weakens CPU protection, and is waiting on 2 host(s)"
              description: Stop its rollout. The query mitaudit_kernel_waiting_info lists them.
