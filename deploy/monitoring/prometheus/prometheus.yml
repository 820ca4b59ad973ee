# Written by `make deploy-files`, from tools/vedette/deploy. See docs/deploy.md.
global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [rules.yml]
scrape_configs:
- job_name: vedette
  honor_labels: true
  static_configs:
  - targets: ['127.0.0.1:7500']
    labels: {node: simulated, service: consensus-peer}
  - targets: ['127.0.0.1:7501']
    labels: {node: simulated, service: sensor-ingest}
  - targets: ['127.0.0.1:7502']
    labels: {node: simulated, service: estimator}
  - targets: ['127.0.0.1:7503']
    labels: {node: simulated, service: threat-assessor}
  - targets: ['127.0.0.1:7504']
    labels: {node: simulated, service: alert-broker}
  - targets: ['127.0.0.1:7505']
    labels: {node: simulated, service: console}
  - targets: ['127.0.0.1:7506']
    labels: {node: simulated, service: risk-map-aggregator}
  - targets: ['127.0.0.1:7507']
    labels: {node: simulated, service: twin-controller}
- job_name: vedette-demo
  honor_labels: true
  static_configs:
  - targets: ['127.0.0.1:7520']
    labels: {node: demo-north, service: node}
  - targets: ['127.0.0.1:7540']
    labels: {node: demo-east, service: node}
  - targets: ['127.0.0.1:7560']
    labels: {node: demo-west, service: node}
