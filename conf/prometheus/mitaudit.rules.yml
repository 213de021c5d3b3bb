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

  # The same decision as `mitaudit fleet --gate KERNEL`. A week is looked back over, since the host that
  # tried the kernel may be switched off.
  - name: mitaudit-rollouts
    rules:
      - record: kernel_cpu:mitaudit_booted:count
        expr: |
          count by (kernel, cpu) (
            group by (kernel, cpu, job, instance) (last_over_time(mitaudit_info[7d]))
            or group by (kernel, cpu, job, instance) (last_over_time(mitaudit_kernel_update_info[7d]))
          )

      - record: kernel_cpu:mitaudit_untried:count
        expr: count by (kernel, cpu) (mitaudit_kernel_waiting_info) unless kernel_cpu:mitaudit_booted:count

      # The last line is for hosts with release 1.0.0, which have only their alerts.
      - record: kernel:mitaudit_weakened:count
        expr: |
          count by (kernel) (
            group by (kernel, job, instance) (
              last_over_time(mitaudit_kernel_update_info{weakened="true"}[7d])
              or mitaudit_kernel_waiting_info{weakened="true"}
              or label_replace(
                last_over_time(mitaudit_alert_info{severity="critical", cause="kernel"}[7d]),
                "kernel", "$1", "update", "kernel (.*)"
              )
            )
          )

      # 0: open, 1: shut, 2: untried. A kernel that no host has booted or has waiting has no value.
      - record: kernel:mitaudit_gate:status
        expr: |
          group by (kernel) (kernel:mitaudit_weakened:count)
          or 2 * group by (kernel) (kernel_cpu:mitaudit_untried:count)
          or 0 * group by (kernel) (kernel_cpu:mitaudit_booted:count)

      - alert: MitauditRolloutWeakens
        expr: |
          count by (kernel, update) (label_replace(mitaudit_kernel_waiting_info, "update", "kernel $1", "kernel", "(.*)"))
          and on (kernel) kernel:mitaudit_gate:status == 1
        labels:
          severity: critical
        annotations:
          summary: "Kernel {{ $labels.kernel }} weakens CPU protection, and is waiting on {{ $value }} host(s)"
          description: Stop its rollout. The query mitaudit_kernel_waiting_info lists them.
