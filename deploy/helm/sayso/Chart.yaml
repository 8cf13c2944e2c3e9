apiVersion: v2
name: sayso
description: Sayso's web server, step workers and tool workers, on your own PostgreSQL and Redis.
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0"  # for the sleep before a web pod stops
