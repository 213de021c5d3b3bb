# The least that Alertmanager needs: one notification for each rule and update.
route:
  receiver: admins
  group_by: [alertname, update]
  group_wait: 30s
  group_interval: 5m
receivers:
  - name: admins
    webhook_configs:
      - url: http://127.0.0.1:5001/
        send_resolved: true
