"""The console: server-rendered pages over the same service functions as the HTTP API."""
