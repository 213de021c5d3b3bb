# Each rule counts hosts by cause, so that one bad update on many machines is one alert.
groups:
  - name: mitaudit
    rules:
      - alert: MitauditWeakened
        expr: count by (cause, update) (mitaudit_alert_info{severity="critical"})
        labels:
          severity: critical
        annotations:
          summary: "CPU protection was lost on {{ $value }} host(s): {{ $labels.update }}"
          description: 'The query mitaudit_alert_info{severity="critical"} lists them.'

      - alert: MitauditExposed
        expr: count by (cause, update) (mitaudit_alert_info{severity="warning"})
        labels:
          severity: warning
        annotations:
          summary: "The kernel reports a new gap on {{ $value }} host(s): {{ $labels.update }}"
          description: 'The query mitaudit_alert_info{severity="warning"} lists them.'

      # These also find a machine that was weak before mitaudit came, and so never had an alert.
      - alert: MitauditFinding
        expr: |
          count by (severity, remedy) (
            max by (job, instance, severity, remedy) (mitaudit_finding_info{waived="false"})
          )
        annotations:
          summary: "{{ $value }} host(s) break the CPU protection policy; the remedy is: {{ $labels.remedy }}"
          description: 'The query mitaudit_finding_info{waived="false"} lists them.'

      - alert: MitauditNextBootWeaker
        expr: count by (cause, update) (mitaudit_next_boot_weaker == 1)
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} host(s) will be less protected after a reboot: {{ $labels.update }}"
          description: The query mitaudit_next_boot_weaker == 1 lists them.

      # Only a step that the probes measured counts. It is news for three days.
      - alert: MitauditCostRose
        expr: |
          count by (update) (
            mitaudit_cost_change_ratio > 0.1
            and on (job, instance) (time() - mitaudit_cost_change_timestamp_seconds < 3 * 86400)
          )
        labels:
          severity: info
        annotations:
          summary: "Kernel operations became dearer on {{ $value }} host(s): {{ $labels.update }}"
          description: The query mitaudit_cost_change_ratio > 0.1 lists them.

      # A desktop that is switched off is not silent: its exporter is down too. The second half finds
      # a textfile that has gone. 'for' lets a machine audit after it wakes.
      - alert: MitauditSilent
        expr: |
          count by (job) (
            (time() - mitaudit_last_audit_timestamp_seconds > 3600)
            or (
              last_over_time(mitaudit_last_audit_timestamp_seconds[1d])
              and on (job, instance) (up == 1)
              unless on (job, instance) mitaudit_last_audit_timestamp_seconds
            )
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "mitaudit has stopped auditing on {{ $value }} host(s)"
          description: Run 'systemctl status mitaudit' on them.
