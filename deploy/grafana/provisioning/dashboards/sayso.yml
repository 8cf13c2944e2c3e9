apiVersion: 1
providers:
  - name: sayso
    type: file
    options: {path: /etc/grafana/dashboards}
