# Gathers the counters of every daemon behind the Service of kubernetes.yaml.
scrape_configs:
  - job_name: snag
    scrape_interval: 5s
    authorization:
      credentials_file: /run/secrets/snag/token
    dns_sd_configs:
      - {names: [snag.default.svc.cluster.local], type: A, port: 7624}
