"""Tools from OpenAPI specs."""
