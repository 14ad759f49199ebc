# Tenon with Prometheus and Grafana, each published on this machine's loopback alone.
#   MODELS=/path/to/models docker compose -f deploy/compose/compose.yaml up
name: tenon
services:
  tenon:
    build: ../..
    image: localhost/tenon
    pull_policy: build
    ports: ["127.0.0.1:8001:8001"]
    volumes:
      - type: bind
        source: ${MODELS:-../../examples/models}
        target: /models
        read_only: true
    environment:
      TENON_MODEL_CONTROL_MODE: poll
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than the 30 s in which the server finishes accepted work.
    stop_grace_period: 35s
    restart: unless-stopped

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: docker.io/grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/tenon.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/tenon.yaml:ro
      - ../monitoring/dashboard.json:/etc/grafana/tenon/dashboard.json:ro
    # Anyone may look, and nobody can sign in, so the default password opens nothing.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/tenon/dashboard.json
    restart: unless-stopped

volumes:
  prometheus:
