"""OpenTelemetry traces of runs. docs/tracing.md lists the spans."""
