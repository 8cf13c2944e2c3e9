"""OpenTelemetry traces of runs. docs/how-to/tracing.md lists the spans."""
