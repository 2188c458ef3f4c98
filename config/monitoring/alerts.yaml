# Sample alerts for the Prometheus operator. `component` comes from the chart's ServiceMonitor.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hotplate
spec:
  groups:
    - name: hotplate
      rules:
        - alert: HotplateHasNoLeader
          expr: max by (component) (hotplate_leader) == 0 or absent(hotplate_leader)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica is working on Stacks.
        - alert: HotplateStacksFailing
          expr: sum by (state) (hotplate_stacks{state!~"Succeeded|Progressing|Deleting|Suspended|AwaitingApproval"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} Stacks are {{ $labels.state }}. `kubectl get stacks -A` shows why."
        - alert: HotplateApprovalWaiting
          expr: sum(hotplate_stacks{state="AwaitingApproval"}) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: "{{ $value }} Stacks wait for the approval of a plan."
        - alert: HotplateCloudErrors
          expr: >-
            sum by (service) (rate(hotplate_cloud_calls_total{code=~"5..|429|none"}[15m]))
            / sum by (service) (rate(hotplate_cloud_calls_total[15m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: More than a tenth of the calls to {{ $labels.service }} fail.
        - alert: HotplateCloudSlow
          expr: histogram_quantile(0.9, sum by (service, le) (rate(hotplate_cloud_call_seconds_bucket[15m]))) > 10
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A tenth of the calls to {{ $labels.service }} take over 10 seconds.
        - alert: HotplateDriftRecurs
          expr: sum(increase(hotplate_drift_total[1h])) > 3
          labels: {severity: info}
          annotations:
            summary: Checks keep finding resources that were changed outside Hotplate.
