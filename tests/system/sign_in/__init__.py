"""Signing in to hosted MCP servers, with a real authorization server."""
