# The alerts that look back over hours or days.

rule_files:
  - alerts.yml

evaluation_interval: 30m

tests:
  - name: a week without feedback is reported, except on a new install
    interval: 5m
    input_series:
      - series: spamd_last_feedback_timestamp_seconds{job="spamd", instance="a"}
        values: 60x2400
      - series: spamd_last_feedback_timestamp_seconds{job="spamd-new", instance="a"}
        values: 0x2400
    alert_rule_test:
      - {eval_time: 6d, alertname: SpamdNoFeedback, exp_alerts: []}
      - eval_time: 7d2h
        alertname: SpamdNoFeedback
        exp_alerts:
          - exp_labels: {severity: info, job: spamd}
            exp_annotations:
              summary: Nothing has been taught for seven days.

  - name: lessons of one class pile up
    interval: 1m
    input_series:
      - series: spamd_lessons{job="spamd", instance="a", label="ham"}
        values: 200x200
      - series: spamd_lessons{job="spamd", instance="a", label="spam"}
        values: 1500x99 2500x100
    alert_rule_test:
      - {eval_time: 90m, alertname: SpamdClassImbalance, exp_alerts: []}
      - eval_time: 180m
        alertname: SpamdClassImbalance
        exp_alerts:
          - exp_labels: {severity: info, job: spamd}
            exp_annotations:
              summary: One class has over ten times the lessons of the other.

  - name: corrections rise, and more mail with as few mistakes is quiet
    interval: 5m
    input_series:
      - series: spamd_messages_total{job="spamd", instance="a", verdict="ham"}
        values: 0+100x360
      - series: spamd_corrections_total{job="spamd", instance="a", label="spam"}
        values: 0+1x288 298+10x71
      - series: spamd_messages_total{job="spamd-busy", instance="a", verdict="ham"}
        values: 0+100x288 29800+1000x71
      - series: spamd_corrections_total{job="spamd-busy", instance="a", label="spam"}
        values: 0+1x288 298+10x71
    alert_rule_test:
      - {eval_time: 23h, alertname: SpamdCorrectionsRising, exp_alerts: []}
      - eval_time: 29h
        alertname: SpamdCorrectionsRising
        exp_alerts:
          - exp_labels: {severity: warning, job: spamd}
            exp_annotations:
              summary: Users correct three times as large a share of verdicts as in the week before.
