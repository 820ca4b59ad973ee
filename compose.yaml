# Written by `make deploy-files`, from tools/vedette/deploy. See docs/deploy.md.
name: vedette
services:
  consensus-peer:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/consensus-peer:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [vedette, service, consensus-peer, /site/site.yaml, '${VEDETTE_NODE:-simulated}', --data,
      '/data/${VEDETTE_NODE:-simulated}', --port, '7500']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7500'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/files
      target: /site/files
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/keys
      target: /site/keys
      read_only: true
      bind: {create_host_path: false}
    - data:/data
    build:
      context: .
      target: service
      args: {SERVICE: consensus-peer}
  sensor-ingest:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/sensor-ingest:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 2048m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [vedette, service, sensor-ingest, /site/site.yaml, '${VEDETTE_NODE:-simulated}', --data,
      '/data/${VEDETTE_NODE:-simulated}', --port, '7501']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7501'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/files
      target: /site/files
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/sensors
      target: /site/sensors
      read_only: true
      bind: {create_host_path: false}
    - data:/data
    build:
      context: .
      target: service
      args: {SERVICE: sensor-ingest}
  estimator:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/estimator:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 1024m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [vedette, service, estimator, /site/site.yaml, '${VEDETTE_NODE:-simulated}', --data, '/data/${VEDETTE_NODE:-simulated}',
      --port, '7502']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7502'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/files
      target: /site/files
      read_only: true
      bind: {create_host_path: false}
    - data:/data
    build:
      context: .
      target: service
      args: {SERVICE: estimator}
  threat-assessor:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/threat-assessor:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [vedette, service, threat-assessor, /site/site.yaml, '${VEDETTE_NODE:-simulated}', --data,
      '/data/${VEDETTE_NODE:-simulated}', --port, '7503']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7503'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/files
      target: /site/files
      read_only: true
      bind: {create_host_path: false}
    - data:/data
    build:
      context: .
      target: service
      args: {SERVICE: threat-assessor}
  alert-broker:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/alert-broker:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [vedette, service, alert-broker, /site/site.yaml, '${VEDETTE_NODE:-simulated}', --data, '/data/${VEDETTE_NODE:-simulated}',
      --port, '7504']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7504'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/files
      target: /site/files
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/secrets
      target: /site/secrets
      read_only: true
      bind: {create_host_path: false}
    - data:/data
    build:
      context: .
      target: service
      args: {SERVICE: alert-broker}
  console:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/console:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [vedette, service, console, /site/site.yaml, '${VEDETTE_NODE:-simulated}', --data, '/data/${VEDETTE_NODE:-simulated}',
      --port, '7505']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7505'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/files
      target: /site/files
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/console
      target: /site/console
      read_only: true
      bind: {create_host_path: false}
    - data:/data
    build:
      context: .
      target: service
      args: {SERVICE: console}
  risk-map-aggregator:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/risk-map-aggregator:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [vedette, service, risk-map-aggregator, /site/site.yaml, '${VEDETTE_NODE:-simulated}', --data,
      '/data/${VEDETTE_NODE:-simulated}', --port, '7506']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7506'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/files
      target: /site/files
      read_only: true
      bind: {create_host_path: false}
    - data:/data
    build:
      context: .
      target: service
      args: {SERVICE: risk-map-aggregator}
  twin-controller:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/twin-controller:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [vedette, service, twin-controller, /site/site.yaml, '${VEDETTE_NODE:-simulated}', --data,
      '/data/${VEDETTE_NODE:-simulated}', --port, '7507']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7507'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${VEDETTE_SITE_DIR:-./deploy/simulated}/files
      target: /site/files
      read_only: true
      bind: {create_host_path: false}
    - data:/data
    build:
      context: .
      target: service
      args: {SERVICE: twin-controller}
  simulator:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/tools:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: on-failure
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 1024m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    build: {context: ., target: tools}
    command: [python3, -m, vedette.deploy.simulator, /site/site.yaml, /data, '${VEDETTE_NODE:-simulated}']
    volumes:
    - type: bind
      source: ./deploy/simulated/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - data:/data
  demo-keys:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/tools:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: 'no'
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 1024m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    profiles: [demo]
    pull_policy: never
    command: [vedette, init, /site]
    volumes:
    - type: bind
      source: ./deploy/demo/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - demo-keys:/site/keys
  demo-simulator:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/tools:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: on-failure
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 1024m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    profiles: [demo]
    pull_policy: never
    command: [python3, -m, vedette.deploy.simulator, /site/site.yaml, /data, demo-north, demo-east, demo-west]
    volumes:
    - type: bind
      source: ./deploy/demo/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - demo-data:/data
  demo-north:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/tools:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 1024m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    profiles: [demo]
    pull_policy: never
    command: [vedette, node, /site/site.yaml, demo-north, --data, /data/demo-north, --port, '7520']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7520'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ./deploy/demo/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - demo-keys:/site/keys:ro
    - demo-data:/data
    depends_on:
      demo-keys: {condition: service_completed_successfully}
  demo-east:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/tools:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 1024m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    profiles: [demo]
    pull_policy: never
    command: [vedette, node, /site/site.yaml, demo-east, --data, /data/demo-east, --port, '7540']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7540'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ./deploy/demo/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - demo-keys:/site/keys:ro
    - demo-data:/data
    depends_on:
      demo-keys: {condition: service_completed_successfully}
  demo-west:
    image: ${VEDETTE_IMAGES:-localhost/vedette}/tools:${VEDETTE_TAG:-0.3.0}
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 1024m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    profiles: [demo]
    pull_policy: never
    command: [vedette, node, /site/site.yaml, demo-west, --data, /data/demo-west, --port, '7560']
    user: 10001:10001
    environment: {VEDETTE_PORT: '7560'}
    healthcheck:
      test: [CMD, vedette-ready]
      interval: 10s
      timeout: 3s
      start_period: 30s
    stop_grace_period: 3s
    volumes:
    - type: bind
      source: ./deploy/demo/site.yaml
      target: /site/site.yaml
      read_only: true
      bind: {create_host_path: false}
    - demo-keys:/site/keys:ro
    - demo-data:/data
    depends_on:
      demo-keys: {condition: service_completed_successfully}
  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v2.53.4
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --storage.tsdb.retention.size=2GB,
      '--web.listen-address=127.0.0.1:9090']
    volumes:
    - type: bind
      source: ${VEDETTE_MONITORING_DIR:-./deploy/monitoring}/prometheus
      target: /etc/prometheus
      read_only: true
      bind: {create_host_path: false}
    - prometheus:/prometheus
  grafana:
    profiles: [monitoring]
    image: grafana/grafana:11.6.0
    network_mode: host
    restart: unless-stopped
    read_only: true
    tmpfs: ['/tmp:size=16m']
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '3'}
    environment: {GF_SERVER_HTTP_ADDR: 127.0.0.1, GF_AUTH_ANONYMOUS_ENABLED: 'true', GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer,
      GF_AUTH_DISABLE_LOGIN_FORM: 'true', GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: 'true', GF_ANALYTICS_REPORTING_ENABLED: 'false',
      GF_ANALYTICS_CHECK_FOR_UPDATES: 'false', GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: 'false', GF_PLUGINS_PREINSTALL_DISABLED: 'true',
      GF_NEWS_NEWS_FEED_ENABLED: 'false'}
    volumes:
    - type: bind
      source: ${VEDETTE_MONITORING_DIR:-./deploy/monitoring}/grafana
      target: /etc/grafana/provisioning
      read_only: true
      bind: {create_host_path: false}
    - grafana:/var/lib/grafana
volumes:
  data: {}
  prometheus: {}
  grafana: {}
  demo-data: {}
  demo-keys: {}
