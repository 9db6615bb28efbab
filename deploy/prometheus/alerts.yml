# docs/operate/monitoring.md says what to do about each alert. Test with: promtool test rules *.test.yml

groups:
  - name: spamd
    rules:
      - alert: SpamdDown
        expr: up{job=~"spamd.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: spamd does not answer, so mail is probably waiting.

      - alert: SpamdStoreDown
        expr: spamd_store_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: spamd cannot reach its store. It scores from its copy of the model and refuses feedback.

      - alert: SpamdJournalAway
        expr: spamd_journal_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: spamd cannot write its journal. Mail goes on, but rows will be lost once the queue is full.

      - alert: SpamdUnscoredMail
        expr: |
          sum by (job, instance) (rate(spamd_messages_total{verdict="unscored"}[15m]))
            / sum by (job, instance) (rate(spamd_messages_total[15m])) > 0.01
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of mail is delivered unscored.

      - alert: SpamdRelayFailures
        expr: sum by (job, instance) (rate(spamd_relay_failures_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The next hop keeps failing, so mail is deferred.

      - alert: SpamdVirusScannerAway
        expr: sum by (job, instance) (rate(spamd_virus_scans_total{result="failed"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: clamd keeps failing, so mail is deferred or is not scanned for viruses.

      - alert: SpamdOverloaded
        expr: sum by (job, instance, reason) (rate(spamd_refusals_total{reason=~"connections|spool"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Mail is deferred for want of connections or spool space.

      # While the store is down every copy of the model is stale, and SpamdStoreDown says so.
      - alert: SpamdReplicaStale
        expr: spamd_replica_lag_seconds > 30 and spamd_store_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker's copy of the model is over 30 seconds behind the store.

      - alert: SpamdImapAccountFailing
        expr: sum by (job) (spamd_imap_accounts{state!="watching"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Moves in some IMAP accounts teach nothing. Run doctor to see which, and why.

      - alert: SpamdNoFeedback
        expr: time() - max by (job) (spamd_last_feedback_timestamp_seconds > 0) > 7 * 86400
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Nothing has been taught for seven days.

      - alert: SpamdClassImbalance
        expr: |
          max by (job) (spamd_lessons) > 10 * min by (job) (spamd_lessons)
            and max by (job) (spamd_lessons) > 1000
        for: 1h
        labels: {severity: info}
        annotations:
          summary: One class has over ten times the lessons of the other.

      - alert: SpamdCorrectionsRising
        expr: |
          sum by (job) (increase(spamd_corrections_total[6h])) >= 10
          and
            sum by (job) (increase(spamd_corrections_total[6h]))
              / sum by (job) (increase(spamd_messages_total[6h]))
            > 3 * sum by (job) (increase(spamd_corrections_total[7d] offset 6h))
              / sum by (job) (increase(spamd_messages_total[7d] offset 6h))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Users correct three times as large a share of verdicts as in the week before.

      - alert: SpamdOutgoingLimit
        expr: sum by (job) (increase(spamd_outgoing_limits_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A user has reached an hourly limit, so the account may be stolen. Run "spamd accounts".

      - alert: SpamdOutgoingSpam
        expr: sum by (job) (increase(spamd_outgoing_messages_total{verdict="spam"}[15m])) >= 10
        labels: {severity: critical}
        annotations:
          summary: Users are sending spam-like mail, so an account may be stolen. The log names the user.

      - alert: SpamdDnsFailing
        expr: >-
          sum by (job, instance) (rate(spamd_dns_questions_total{result="failed"}[10m]))
          > sum by (job, instance) (rate(spamd_dns_questions_total{result="answered"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most DNS look-ups fail, so senders are not checked.

      - alert: SpamdBlocklistLeftOut
        expr: max by (job, list) (spamd_blocklist_left_out) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A DNS list fails its test points and is left out. "spamd doctor" says why.
