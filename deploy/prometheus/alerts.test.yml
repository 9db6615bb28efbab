rule_files:
  - alerts.yml

evaluation_interval: 1m

tests:
  - name: a restart is quiet and an outage is not
    interval: 1m
    input_series:
      - series: up{job="spamd", instance="a"}
        values: 1 0 1 1 0x5
    alert_rule_test:
      - {eval_time: 2m, alertname: SpamdDown, exp_alerts: []}
      - eval_time: 7m
        alertname: SpamdDown
        exp_alerts:
          - exp_labels: {severity: critical, job: spamd, instance: a}
            exp_annotations:
              summary: spamd does not answer, so mail is probably waiting.

  - name: a failover is quiet and a lasting loss of the store is not
    interval: 1m
    input_series:
      - series: spamd_store_up{job="spamd", instance="a"}
        values: 1 0 1 1 0x4 1x3
    alert_rule_test:
      - {eval_time: 2m, alertname: SpamdStoreDown, exp_alerts: []}
      - eval_time: 7m
        alertname: SpamdStoreDown
        exp_alerts:
          - exp_labels: {severity: warning, job: spamd, instance: a}
            exp_annotations:
              summary: spamd cannot reach its store. It scores from its copy of the model and refuses feedback.
      - {eval_time: 10m, alertname: SpamdStoreDown, exp_alerts: []}

  - name: only the daemon with a large share of unscored mail is named
    interval: 1m
    input_series:
      - series: spamd_messages_total{job="spamd", instance="a", verdict="ham"}
        values: 0+90x40
      - series: spamd_messages_total{job="spamd", instance="a", verdict="unscored"}
        values: 0+10x40
      - series: spamd_messages_total{job="spamd", instance="b", verdict="ham"}
        values: 0+1000x40
      - series: spamd_messages_total{job="spamd", instance="b", verdict="unscored"}
        values: 0+1x40
      - series: spamd_messages_total{job="spamd", instance="idle", verdict="unscored"}
        values: 0x40
    alert_rule_test:
      - {eval_time: 10m, alertname: SpamdUnscoredMail, exp_alerts: []}
      - eval_time: 30m
        alertname: SpamdUnscoredMail
        exp_alerts:
          - exp_labels: {severity: warning, job: spamd, instance: a}
            exp_annotations:
              summary: Over 1% of mail is delivered unscored.

  - name: one relay failure is quiet and a run of them is not
    interval: 1m
    input_series:
      - series: spamd_relay_failures_total{job="spamd", instance="a", reason="connect"}
        values: 0+2x20
      - series: spamd_relay_failures_total{job="spamd", instance="b", reason="dropped"}
        values: 0x9 1x10
    alert_rule_test:
      - {eval_time: 5m, alertname: SpamdRelayFailures, exp_alerts: []}
      - eval_time: 12m
        alertname: SpamdRelayFailures
        exp_alerts:
          - exp_labels: {severity: critical, job: spamd, instance: a}
            exp_annotations:
              summary: The next hop keeps failing, so mail is deferred.

  - name: rejecting spam is no overload, but a full spool is
    interval: 1m
    input_series:
      - series: spamd_refusals_total{job="spamd", instance="a", reason="spam"}
        values: 0+50x20
      - series: spamd_refusals_total{job="spamd", instance="a", reason="spool"}
        values: 0+1x20
    alert_rule_test:
      - {eval_time: 5m, alertname: SpamdOverloaded, exp_alerts: []}
      - eval_time: 15m
        alertname: SpamdOverloaded
        exp_alerts:
          - exp_labels: {severity: critical, job: spamd, instance: a, reason: spool}
            exp_annotations:
              summary: Mail is deferred for want of connections or spool space.

  - name: a stale copy of the model is reported only while its store is up
    interval: 1m
    input_series:
      - series: spamd_replica_lag_seconds{job="spamd", instance="a"}
        values: 0+60x10
      - series: spamd_store_up{job="spamd", instance="a"}
        values: 1x10
      - series: spamd_replica_lag_seconds{job="spamd", instance="b"}
        values: 0+60x10
      - series: spamd_store_up{job="spamd", instance="b"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: SpamdReplicaStale, exp_alerts: []}
      - eval_time: 8m
        alertname: SpamdReplicaStale
        exp_alerts:
          - exp_labels: {severity: warning, job: spamd, instance: a}
            exp_annotations:
              summary: A worker's copy of the model is over 30 seconds behind the store.

  - name: one message that takes a user to a limit is enough
    interval: 1m
    input_series:
      - series: spamd_outgoing_limits_total{job="spamd", instance="a"}
        values: 0x9 1x10
    alert_rule_test:
      - {eval_time: 9m, alertname: SpamdOutgoingLimit, exp_alerts: []}
      - eval_time: 10m
        alertname: SpamdOutgoingLimit
        exp_alerts:
          - exp_labels: {severity: critical, job: spamd}
            exp_annotations:
              summary: A user has reached an hourly limit, so the account may be stolen. Run "spamd accounts".

  - name: a stray spam-like outgoing message is quiet and a run of them is not
    interval: 1m
    input_series:
      - series: spamd_outgoing_messages_total{job="spamd", instance="a", verdict="ham"}
        values: 0+50x30
      - series: spamd_outgoing_messages_total{job="spamd", instance="a", verdict="spam"}
        values: 0x9 1x10 6+5x9
    alert_rule_test:
      - {eval_time: 20m, alertname: SpamdOutgoingSpam, exp_alerts: []}
      - eval_time: 25m
        alertname: SpamdOutgoingSpam
        exp_alerts:
          - exp_labels: {severity: critical, job: spamd}
            exp_annotations:
              summary: Users are sending spam-like mail, so an account may be stolen. The log names the user.

  - name: a restart of clamd is quiet and its lasting absence is not
    interval: 1m
    input_series:
      - series: spamd_virus_scans_total{job="spamd", instance="a", result="failed"}
        values: 0 3x20 4+1x20
    alert_rule_test:
      - {eval_time: 12m, alertname: SpamdVirusScannerAway, exp_alerts: []}
      - eval_time: 38m
        alertname: SpamdVirusScannerAway
        exp_alerts:
          - exp_labels: {severity: critical, job: spamd, instance: a}
            exp_annotations:
              summary: clamd keeps failing, so mail is deferred or is not scanned for viruses.

  - name: a few slow zones are quiet and a dead resolver is not
    interval: 1m
    input_series:
      - series: spamd_dns_questions_total{job="spamd", instance="a", result="failed"}
        values: 0+5x60
      - series: spamd_dns_questions_total{job="spamd", instance="a", result="answered"}
        values: 0+20x30 600x30
    alert_rule_test:
      - {eval_time: 30m, alertname: SpamdDnsFailing, exp_alerts: []}
      - eval_time: 58m
        alertname: SpamdDnsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: spamd, instance: a}
            exp_annotations:
              summary: Most DNS look-ups fail, so senders are not checked.

  - name: a DNS list that is briefly away is quiet and one that stays away is not
    interval: 1m
    input_series:
      - series: spamd_blocklist_left_out{job="spamd", instance="a", list="bl.example"}
        values: 0x4 1x4 0x9 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: SpamdBlocklistLeftOut, exp_alerts: []}
      - eval_time: 40m
        alertname: SpamdBlocklistLeftOut
        exp_alerts:
          - exp_labels: {severity: warning, job: spamd, list: bl.example}
            exp_annotations:
              summary: A DNS list fails its test points and is left out. "spamd doctor" says why.

  - name: the journal is away for long
    interval: 1m
    input_series:
      - {series: 'spamd_journal_up{job="spamd", instance="a"}', values: 1 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: SpamdJournalAway}
      - eval_time: 8m
        alertname: SpamdJournalAway
        exp_alerts:
          - exp_labels: {job: spamd, instance: a, severity: warning}
            exp_annotations:
              summary: spamd cannot write its journal. Mail goes on, but rows will be lost once the queue is full.
