global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard take one job to be one model: list every daemon of a store here.
  - job_name: spamd
    static_configs:
      - targets: ["spamd:9783"]
